"""How well planted errors are ranked, flagged and counted."""

import numpy as np

from benchmarks.datasets import load_cut, names, quality_names
from benchmarks.planting import with_wrong_tags, wrong_numbers
from benchmarks.public_tables import table
from benchmarks.scorecard.parts import (
    HIGHER,
    LOWER,
    NEITHER,
    by_cleanlab,
    checked,
    in_parallel,
    mean,
    some_rows,
)
from gx_label_noise.detectors import corrupt_labels

TITLE = "Planted errors"
ROWS = 1000
TAG_SETS = ("enron", "emotions", "flags", "yeast_functions")


def of_set(task, name, accident, seed):
    rng = np.random.default_rng(seed)
    clean = load_cut(name, seed, ROWS) if task == "class" else table(name, task)
    clean = some_rows(clean, seed, ROWS)
    truth = clean["label"]
    if task == "class":
        labels = corrupt_labels(truth.to_numpy(object), 0.1, random_state=seed)
    elif task == "number":
        labels = wrong_numbers(truth.to_numpy(), accident, rng)
    else:
        labels = with_wrong_tags(truth, 0.1, rng)
    frame = clean.assign(label=labels)
    wrong = (frame["label"] != truth).to_numpy()
    (line,) = checked(frame, wrong, task=task, random_state=seed)
    peer = by_cleanlab(frame, wrong) if task == "class" else {}
    return [{"task": task, "table": name, "accident": accident, **line, **peer}]


def cases(seed):
    sets = [("tags", name, "flip") for name in TAG_SETS]
    sets += [("class", name, "flip") for name in quality_names()]
    sets += [("number", n, how) for n in names("numeric") for how in ("swap", "unit", "zero")]
    return in_parallel(of_set, [(*each, seed) for each in sets])


def figures(cases):
    found = {}
    for task, kind in (("class", "Classes"), ("number", "Numbers"), ("tags", "Tags")):
        lines = cases[cases["task"] == task]
        for column, name, direction, step in (
            ("ap", "average precision", HIGHER, 0.005),
            ("f1", "F1", HIGHER, 0.005),
            ("error", "rate error, points", LOWER, 0.1),
        ):
            found[f"{kind}: {name}"] = mean(lines[column], direction, step)
            if task == "class":
                found[f"{kind}: {name}, cleanlab"] = mean(lines[f"cleanlab {column}"], NEITHER)
    return found
