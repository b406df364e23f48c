"""What the parts of the scorecard share. Each has a TITLE, `cases(seed)` and `figures(cases)`."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score, f1_score

from gx_label_noise import LabelAuditError
from gx_label_noise.audit.audit import Audit
from gx_label_noise.audit.sample import Samples
from gx_label_noise.data.source import FrameSource
from gx_label_noise.options import Options

LIMIT = 0.05
ROWS = 1500
HIGHER, LOWER, NEITHER = 1, -1, 0
"""Which way a figure is better. A peer's figure is only there for comparison."""


class Figure(NamedTuple):
    """`step` is the least change that means anything, and `of` the cases behind a count."""

    value: float
    direction: int
    step: float
    of: int | None = None

    def text(self, value):
        return f"{value:.3f}" if self.of is None else f"{value:.4g} of {self.of}"


def count(marks, direction):
    return Figure(int(np.sum(marks)), direction, 1, len(marks))


def mean(values, direction, step=0.005):
    return Figure(float(np.nanmean(values)), direction, step)


def in_parallel(measure, cases):
    """`measure` gives a list of lines for each case."""

    def quietly(*case):
        warnings.simplefilter("ignore")
        return measure(*case)

    found = Parallel(-1)(delayed(quietly)(*case) for case in cases)
    return pd.DataFrame([line for lines in found for line in lines])


def some_rows(frame, seed, most=ROWS):
    return frame.sample(min(most, len(frame)), random_state=seed).reset_index(drop=True)


def checked(frame, wrong=None, labellers=(None,), **options):
    """A line for each `labelled_by`, from one fit: the outcome, the rate, and how well `wrong` is found."""
    source, samples, lines = FrameSource(frame), Samples(), []
    for labelled_by in labellers:
        try:
            given = Options("label", labelled_by=labelled_by, n_jobs=1, **options)
            line = _line(Audit(source, given, samples), wrong)
        except LabelAuditError as error:
            line = {"outcome": "unchecked", "kinds": error.code}
        lines.append({"labelled_by": labelled_by or "", **line})
    return lines


def _line(audit, wrong):
    rate, verdict, flags = audit.noise_rate, audit.verdict(LIMIT), audit.rows["status"] == "suspect"
    line = {
        "outcome": verdict.state,
        **{name: getattr(rate, name) for name in ("estimate", "low", "high", "ceiling")},
        "flagged": flags.mean(),
        "kinds": " ".join(sorted({finding.kind for finding in audit.findings})),
    }
    if wrong is None:
        return line
    return line | graded(wrong, audit.rows["score"].fillna(0), flags, rate.estimate)


def graded(wrong, scores, flags, rate):
    line = {"wrong": np.mean(wrong), "error": 100 * abs(rate - np.mean(wrong))}
    if np.any(wrong):
        line |= {"ap": average_precision_score(wrong, scores), "f1": f1_score(wrong, flags)}
    return line


def by_cleanlab(frame, wrong):
    """Ten neighbours on the same features, with the share of flagged rows held to the same limit."""
    from benchmarks import peer

    dates = frame.select_dtypes("datetime").astype("int64")
    scores, flags, rate = peer.on_features(frame.assign(**dates))
    line = graded(wrong, scores, flags, rate) | {"outcome": "failed" if rate > LIMIT else "passed"}
    return {f"cleanlab {name}": value for name, value in line.items()}
