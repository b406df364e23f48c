"""The daily gate: python -m benchmarks.daily [PART ...]."""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.datasets import load, load_cut, quality_names
from benchmarks.measure import timed
from benchmarks.output import show
from benchmarks.speed import as_table, noisy
from gx_label_noise import LabelAuditError, audit_labels, fit_reference
from gx_label_noise.detectors import StreamingSeparability, corrupt_labels, separability

LIMIT = 0.05
DRIFT_KINDS = {"novel_rows", "drift", "class_mix", "unknown_classes"}


def best_of_three(work):
    times = []
    for _ in range(3):
        with timed() as watch:
            work()
        times.append(watch.seconds)
    return min(times)


def saved_model():
    frame = as_table(*noisy(20_200)[:2])
    trusted, batch = frame[:20_000], frame[20_000:]
    with TemporaryDirectory() as folder:
        fit_reference(trusted, "label").save(path := Path(folder, "labels.model"))
        saved, refit = (
            best_of_three(lambda r=r: audit_labels(batch, "label", reference=r).verdict())
            for r in (path, trusted)
        )
        size = path.stat().st_size / 1e6
    print(
        f"200 rows by a model of {size:.0f} MB: {saved:.2f} s; by a refit {refit:.2f} s; ratio {saved / refit:.3f}"
    )


def streaming():
    X, y, _ = noisy(30_900)
    stream, starts = (
        StreamingSeparability().partial_fit(X[:29_700], y[:29_700]),
        iter(range(29_700, 30_900, 300)),
    )

    def add():
        rows = slice(start := next(starts), start + 300)
        return stream.partial_fit(X[rows], y[rows]).separability_

    add()  # loads the compiled kernels
    update, rebuild = (
        best_of_three(add),
        best_of_three(lambda: separability(X[:30_300], y[:30_300])),
    )
    print(
        f"Adding 1% to 30,000 rows: {update:.2f} s; a rebuild {rebuild:.2f} s; ratio {update / rebuild:.3f}"
    )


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
    parts = {part.__name__: part for part in (saved_model, streaming, drift)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
