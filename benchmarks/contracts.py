"""Contracts from half of a table, run on batches of the other half: python -m benchmarks.contracts [SEED] [CSV]."""

import sys
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.large_accidents import (
    clean_table,
    default_class,
    default_number,
    emptied,
    other_rows,
    shifted_mapping,
)
from benchmarks.output import show
from benchmarks.scorecard.parts import in_parallel, some_rows
from benchmarks.scorecard.references import TABLES, UNITS, flipped
from gx_label_noise import LabelAuditError, suggest_suite
from gx_label_noise.data.source import FrameSource
from gx_label_noise.expectations.suites import run_suite
from gx_label_noise.results.result import overall

MOST_ROWS = 3000
TEXTS = ("trec_questions", "youtube_spam")
SIZES = {30: 3, 100: 5, 500: 3}
"""The most clean batches of each size."""


def other_unit(labels, rng):
    return labels * rng.choice(UNITS)


WHOLE = {
    "class": [shifted_mapping, default_class, other_rows],
    "number": [other_unit, default_number, other_rows],
    "tags": [shifted_mapping, emptied, other_rows],
}


def batches(task, later, rng):
    """Each kind of batch, and its rows. A table with fewer than 500 left gives them all."""
    for size, most in SIZES.items():
        for start in range(0, max(len(later) - size, 0) + 1, size)[:most]:
            batch = later[start : start + size].reset_index(drop=True)
            yield f"Clean, {size} rows", batch
            if size == 500:
                yield (
                    "15% flipped, 500 rows",
                    batch.assign(label=flipped(task, batch["label"], rng)),
                )
        for accident in WHOLE[task] if size >= 100 else ():
            name = "Shuffled" if accident is other_rows else "Remapped, one default or another unit"
            yield f"{name}, {size} rows", batch.assign(label=accident(batch["label"], rng))


def of_table(task, name, seed):
    frame = some_rows(clean_table(task, name.replace("+", " "), 10_000), seed, MOST_ROWS)
    half, lines = len(frame) // 2, []
    try:
        contract = suggest_suite(frame[:half], "label", task=task, n_jobs=1)
    except LabelAuditError:
        return [{"table": name, "batch": "No contract", "outcome": "unchecked"}]
    with TemporaryDirectory() as folder:
        contract.save(path := f"{folder}/suite.json")
        for kind, batch in batches(task, frame[half:], np.random.default_rng(seed)):
            checks = run_suite(
                path, lambda *_, rows=batch: FrameSource(rows), {"data_name": name, "n_jobs": 1}
            )
            rate = next(filter(None, (check.result.rate for check in checks)), None)
            line = {
                "table": name,
                "batch": kind,
                "limit": contract.max_noise_rate,
                "high": rate and rate.high,
            }
            stopping = [
                r.code for check in checks for r in check.verdict.reasons if r.outcome != "passed"
            ]
            lines.append(
                line
                | {"outcome": overall(c.verdict.state for c in checks), "by": " ".join(stopping)}
            )
    return lines


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    tables = [(task, name, seed) for task, names in TABLES.items() for name in names.split()]
    cases = in_parallel(of_table, tables[::-1] + [("class", name, seed) for name in TEXTS])
    if sys.argv[2:]:
        cases.to_csv(sys.argv[2], index=False)
    show(
        f"Contracts of {cases['table'].nunique()} tables",
        pd.crosstab(cases["batch"], cases["outcome"]),
    )
    print(
        "\nLimits on the noise rate:",
        cases.groupby("table")["limit"].first().describe().round(3).to_dict(),
    )
