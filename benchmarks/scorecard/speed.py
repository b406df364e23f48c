"""Times as ratios, of work that takes turns in one process."""

import warnings
from functools import partial

import pandas as pd
from scipy import stats

from benchmarks.scorecard.parts import LOWER, Figure
from benchmarks.speed import as_table, best_of, datalab, noisy, our_audit, real

TITLE = "Speed"
SETS = ("spambase", "satellite", "adult", "ag_news")
_STEP = 0.1
"""Of the ratio. Two runs on one machine differ by about this much."""


def cases(seed):
    warnings.simplefilter("ignore")
    ours = partial(our_audit, random_state=seed)
    tables = [("3,000 real rows", real(name, 3000), 2) for name in SETS]
    tables += [("10,000 real rows", real("letter", 10_000), 1)]
    tables += [("50,000 generated rows", as_table(*noisy(50_000)[:2]), 1)]
    lines = [(size, *best_of(rounds, (ours, datalab), frame)) for size, frame, rounds in tables]
    return pd.DataFrame(lines, columns=["size", "audit", "datalab"])


def figures(cases):
    ratios = (cases["audit"] / cases["datalab"]).groupby(cases["size"], sort=False).agg(stats.gmean)
    return {f"{size}, against Datalab": Figure(r, LOWER, _STEP * r) for size, r in ratios.items()}
