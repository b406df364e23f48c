"""Batches that drift, against a saved model: python -m benchmarks.daily."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.datasets import load, load_cut, quality_names
from benchmarks.output import show
from gx_label_noise import LabelAuditError, audit_labels, fit_reference
from gx_label_noise.detectors import corrupt_labels

LIMIT = 0.05
DRIFT_KINDS = {"novel_rows", "drift", "class_mix", "unknown_classes"}


def batches(trusted, later, rng):
    """Each kind of batch, with the reference that it is judged by."""
    model, some = fit_reference(trusted, "label", n_jobs=1), later[:300]
    for start in range(0, min(len(later), 1000) - 49, 50):
        yield "Untouched, 50 rows", later[start : start + 50], model
    yield "Untouched", some, model
    largest = later["label"] == later["label"].mode()[0]
    yield (
        "Changed class mix",
        later[
            largest ^ (rng.random(len(later)) < 0.15)
            if largest.mean() < 0.5
            else ~largest | (rng.random(len(later)) < 0.15)
        ][:300],
        model,
    )
    numbers = some.select_dtypes("number").loc[:, lambda table: table.nunique() > 2]
    if numbers.shape[1]:
        moved = (np.arange(len(some)) < 0.15 * len(some))[:, None] * 4 * numbers.std().to_numpy()
        yield (
            "15% of rows shifted by 4 deviations",
            some.assign(**(numbers + moved * rng.choice([-1, 1], numbers.shape[1]))),
            model,
        )
    if trusted["label"].nunique() > 3:
        new = trusted["label"].value_counts().index[2]
        rows = pd.concat([some[some["label"] != new], later[later["label"] == new][:30]])
        yield (
            "A new class",
            rows,
            fit_reference(trusted[trusted["label"] != new], "label", n_jobs=1),
        )
    yield "15% wrong, no drift", some.assign(label=corrupt_labels(some["label"], 0.15)), model


def of_set(name):
    warnings.simplefilter("ignore")
    frame, lines = load_cut(name, rows=4000), []
    half = len(frame) // 2
    for kind, batch, model in batches(frame[:half], frame[half:], np.random.default_rng(0)):
        audit = audit_labels(batch, "label", reference=model, n_jobs=1)
        outcome = audit.verdict(LIMIT).state
        try:
            estimate, named = (
                audit.noise_rate.estimate,
                bool({f.kind for f in audit.findings} & DRIFT_KINDS),
            )
        except LabelAuditError:
            estimate, named = np.nan, True
        lines.append(
            {
                "Batch": kind,
                "Passed": outcome == "passed",
                "Failed": outcome == "failed",
                "Drift named": named,
                "Mean estimate": estimate,
            }
        )
    return lines


def drift():
    sets = [name for name in quality_names() if len(load(name)) >= 1000]
    lines = pd.DataFrame(
        [line for found in Parallel(-1)(map(delayed(of_set), sets)) for line in found]
    )
    groups = lines.groupby("Batch", sort=False)
    counts = groups[["Passed", "Failed", "Drift named"]].sum()
    counts.insert(0, "Batches", groups.size())
    show(
        f"Batches of {len(sets)} sets",
        counts.assign(**{"Mean estimate": groups["Mean estimate"].mean().map("{:.1%}".format)}),
    )


if __name__ == "__main__":
    drift()
