"""Large accidents in every kind of label, and accidents of a pipeline that hide wrong classes."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import cross_val_predict

from benchmarks import peer, pipeline_accidents
from benchmarks.datasets import load_cut
from benchmarks.large_accidents import ACCIDENTS, PLACEMENTS, SHARES, TABLES, clean_table, planted
from benchmarks.scorecard.parts import (
    HIGHER,
    LIMIT,
    LOWER,
    NEITHER,
    by_cleanlab,
    checked,
    count,
    in_parallel,
)
from gx_label_noise import audit_votes

TITLE = "Accidents"
ROWS = 400
KINDS = {"class": "classes", "number": "numbers", "tags": "tags", "votes": "votes"}
WELL_PREDICTED = 0.6
"""The share of the labels' variance that a plain forest must explain."""
WITH_WEAK_FEATURES = {
    "class": ["pima", "adult", "carData/Chile:vote", "modeldata/credit_data:Status"],
    "number": ["wage", "AER/CPS1985:wage", "MASS/nlschools:lang"],
    "tags": ["flags"],
}
IN_A_PIPELINE = ("wisconsin", "dermatology", "banknote", "penguins", "authorship")


def crowd_of(votes):
    return audit_votes(votes, "label", item_column="item", annotator_column="annotator", n_jobs=1)


def checked_votes(votes, clean):
    """The limit is the agreement that would be left if 5% of the clean votes were random."""
    crowd = crowd_of(votes)
    verdict = crowd.verdict(min_agreement=crowd_of(clean).agreement * (1 - LIMIT) ** 2)
    return {"outcome": verdict.state}


def indicators(labels):
    """A column of 0 and 1 for each class or tag."""
    return pd.get_dummies(labels.explode()).groupby(level=0).max()


def explained(clean, task):
    """By a forest that shares no code with the product."""
    if task == "votes":
        return 1.0
    labels = clean["label"]
    targets = labels.rank().to_frame() if task == "number" else indicators(labels)
    targets, forest = (
        targets.to_numpy(float),
        ExtraTreesRegressor(30, max_features=0.5, random_state=0),
    )
    predicted = cross_val_predict(forest, peer.features(clean), targets.squeeze(), cv=5)
    return (
        1
        - ((predicted.reshape(targets.shape) - targets) ** 2).mean(axis=0).sum()
        / targets.var(axis=0).sum()
    )


def of_large(task, name, place, seed):
    """Each accident at each share. The placements take turns, so three seeds try them all."""
    clean, lines = clean_table(task, name, ROWS), []
    about = {"task": task, "table": name, "strong": explained(clean, task) >= WELL_PREDICTED}
    for (turn, accident), (step, share) in product(enumerate(ACCIDENTS[task]), enumerate(SHARES)):
        placement = PLACEMENTS[(place + turn + step + seed) % len(PLACEMENTS)]
        frame, wrong = planted(clean, accident, placement, share, seed + place)
        if wrong.mean() > LIMIT:
            case = {"accident": accident.__name__, "placement": placement}
            ours = (
                checked_votes(frame, clean)
                if task == "votes"
                else checked(frame, wrong, task=task)[0]
            )
            lines.append(
                about | case | ours | (by_cleanlab(frame, wrong) if task == "class" else {})
            )
    return lines


def of_pipeline(name, seed):
    clean, lines = load_cut(name, seed, ROWS), []
    for accident, share in product(pipeline_accidents.ACCIDENTS, (0.15, 0)):
        case = accident(clean, np.random.default_rng(seed), share)
        about = {"task": "pipeline", "table": name, "accident": accident.__name__, "wrong": share}
        lines.append(about | checked(case.frame, **case.options or {})[0])
    return lines


def cases(seed):
    tables = [
        (task, name)
        for (task, _), by_size in TABLES.items()
        if task in KINDS
        for name in by_size[ROWS]
    ]
    tables += [(task, name) for task, names in WITH_WEAK_FEATURES.items() for name in names]
    work = [(of_pipeline, name, seed) for name in IN_A_PIPELINE]
    work += [(of_large, *each, place, seed) for place, each in enumerate(tables)]
    return in_parallel(lambda measure, *case: measure(*case), work)


def figures(cases):
    large, pipeline = cases[cases["task"] != "pipeline"], cases[cases["task"] == "pipeline"]
    strong, weak = (large[large["strong"] == each] for each in (True, False))
    classes = strong[strong["task"] == "class"]
    bad, honest = pipeline[pipeline["wrong"] > 0], pipeline[pipeline["wrong"] == 0]
    return {
        **{
            f"Strong features, {kind}: passed": count(
                strong["outcome"][strong["task"] == task] == "passed", LOWER
            )
            for task, kind in KINDS.items()
        },
        "Strong features, classes: passed, cleanlab": count(
            classes["cleanlab outcome"] == "passed", NEITHER
        ),
        "Strong features: failed": count(
            strong["outcome"][strong["task"] != "votes"] == "failed", HIGHER
        ),
        "Weak features: passed": count(weak["outcome"] == "passed", LOWER),
        "Hidden by a pipeline: passed": count(bad["outcome"] == "passed", LOWER),
        "The same pipelines, right labels: failed": count(honest["outcome"] == "failed", LOWER),
        "The same pipelines, right labels: passed": count(honest["outcome"] == "passed", HIGHER),
    }
