"""The wait as a user feels it, and how it grows: python -m benchmarks.waits."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.datasets import load
from benchmarks.measure import alone, timed
from benchmarks.output import show
from benchmarks.planting import many_votes
from benchmarks.speed import as_table, noisy
from gx_label_noise import audit_labels, audit_votes, suggest_suite

COMMAND = Path(sys.executable).with_name("gx-label-noise")


def from_start_to_verdict(path, cache):
    """Seconds and peak gigabytes of a new process."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    with timed() as watch:
        process = subprocess.Popen(
            [COMMAND, "check", path, "--label", "label"], stdout=subprocess.DEVNULL, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1)
    return f"{watch.seconds:.1f} s", f"{usage.ru_maxrss / 1e6:.2f} GB"


def wide_table():
    frame, generator = as_table(*noisy(3000, 200)[:2]).round(3), np.random.default_rng(0)
    kinds = {f"kind{n}": generator.choice(list("abcdef"), 3000) for n in range(40)}
    days = {
        f"day{n}": pd.to_datetime(generator.integers(18_000, 20_000, 3000), unit="D")
        for n in range(10)
    }
    return pd.concat([frame, pd.DataFrame(kinds | days)], axis=1)


def commands():
    tables = {
        "First run after an install, 3,000 x 20": as_table(*noisy(3000)[:2]),
        "3,000 x 20": as_table(*noisy(3000)[:2]),
        "3,000 news texts": load("ag_news")[:3000].drop(columns="true_label"),
        "3,000 x 250 numbers, categories and dates": wide_table(),
    }
    with TemporaryDirectory() as folder:
        lines = {}
        for name, frame in tables.items():
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            lines[name] = from_start_to_verdict(path, Path(folder, "kernels"))
    show("A new process, from a CSV file to a verdict", pd.DataFrame(lines, ["Time", "Memory"]).T)


def of_kind(task, n_rows):
    generator = np.random.default_rng(0)
    if task == "votes":
        table = many_votes(n_rows // 5, 5, generator, n_annotators=500)[0]
        with timed() as watch:
            audit_votes(table, "label", item_column="item", annotator_column="annotator")
        return vars(watch)
    X, classes, _ = noisy(n_rows)
    labels = {
        "class": lambda: classes,
        "number": lambda: X[:, :5].sum(axis=1) + generator.normal(size=n_rows),
        "tags": lambda: [
            np.flatnonzero(row).tolist()
            for row in X[:, :10] + generator.normal(size=(n_rows, 10)) > 1
        ],
    }
    frame = pd.DataFrame(X).assign(label=labels[task]())
    audit_labels(frame[:300], "label", task=task).verdict()
    with timed() as watch:
        audit_labels(frame, "label", task=task).verdict()
    return vars(watch)


def growth():
    def cell(task, n_rows):
        found = alone(of_kind, task, n_rows)
        return f"{found.seconds:.2f} s, {found.gigabytes:.2f} GB"

    tasks, sizes = ("class", "number", "tags", "votes"), (3000, 30_000, 300_000)
    show(
        "Growth",
        pd.DataFrame({f"{n:,} rows": {task: cell(task, n) for task in tasks} for n in sizes}),
    )


def in_process():
    blobs = as_table(*noisy(3000)[:2])
    str(suggest_suite(blobs[:300], "label"))
    with timed() as audit:
        audit_labels(blobs, "label").to_dict()
    with timed() as suggestion:
        str(suggest_suite(blobs, "label"))
    print(
        f"\nsuggest: {suggestion.seconds:.1f} s, or {suggestion.seconds / audit.seconds:.1f} audits with J/(I+J)"
    )


if __name__ == "__main__":
    commands()
    growth()
    in_process()
