"""Public tables as they are. Those of `extra/` are mostly clean; most others are outcomes of chance."""

import numpy as np

from benchmarks.datasets import names
from benchmarks.public_tables import table, untouched
from benchmarks.scorecard.parts import (
    HIGHER,
    LOWER,
    NEITHER,
    by_cleanlab,
    checked,
    count,
    in_parallel,
    mean,
    some_rows,
)

TITLE = "Untouched tables"


def of_table(task, name, source, seed):
    frame = some_rows(table(name, task), seed)
    lines = checked(frame, labellers=(None, "records"), task=task, random_state=seed)
    peer = by_cleanlab(frame, np.zeros(len(frame), bool)) if task == "class" else {}
    return [{"task": task, "table": name, "source": source, **line, **peer} for line in lines]


def cases(seed):
    tables = [("class", name, folder) for folder in ("extra", "paper") for name in names(folder)]
    tables += [(task, name, "rdatasets") for task, name, _ in untouched()]
    return in_parallel(of_table, [(*each, seed) for each in tables])


def figures(cases):
    default, records = (cases[cases["labelled_by"] == each] for each in ("", "records"))
    extra, classes = default[default["source"] == "extra"], default[default["task"] == "class"]
    return {
        "Failed": count(default["outcome"] == "failed", LOWER),
        "Undecided": count(default["outcome"] == "undecided", NEITHER),
        "Passed": count(default["outcome"] == "passed", HIGHER),
        "Passed, as records": count(records["outcome"] == "passed", HIGHER),
        "Passed, in extra/": count(extra["outcome"] == "passed", HIGHER),
        "Classes: failed": count(classes["outcome"] == "failed", LOWER),
        "Classes: failed, cleanlab": count(classes["cleanlab outcome"] == "failed", NEITHER),
        "Rows flagged, %": mean(100 * default["flagged"], LOWER, 0.05),
    }
