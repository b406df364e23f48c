"""Classes whose labels were made by people, rules and language models, and whose truth is known."""

import numpy as np
import pandas as pd

from benchmarks.datasets import DATA, load, names
from benchmarks.images import ENCODER, WITH_REAL_ERRORS, images, vectors_of
from benchmarks.scorecard.parts import (
    HIGHER,
    LIMIT,
    LOWER,
    NEITHER,
    ROWS,
    by_cleanlab,
    checked,
    count,
    in_parallel,
    mean,
    some_rows,
)

TITLE = "Real errors"
BY_ONE_VOTE = "weather_sentiment"


def with_truth(name):
    """The set's features, `label` and `true_label`."""
    if name in WITH_REAL_ERRORS:
        return images(name)[["image", "label", "true_label"]][:ROWS]
    if name == BY_ONE_VOTE:
        votes = pd.read_csv(DATA / "votes" / f"{name}.votes.csv.gz").sample(frac=1, random_state=0)
        labels = votes.drop_duplicates("item")[["item", "label"]]
        return load(f"{name}.items").merge(labels, on="item").drop(columns="item")
    return load(name).drop(columns="other_label", errors="ignore")


def of_set(name, seed):
    known = some_rows(with_truth(name), seed)
    frame, wrong = known.drop(columns="true_label"), known["label"] != known["true_label"]
    right, half = frame.assign(label=known["true_label"]), len(frame) // 2
    options, for_peer = {"random_state": seed}, frame
    if "image" in frame:
        options["image_encoder"] = ENCODER
        for_peer = pd.DataFrame({"vector": list(vectors_of(frame)), "label": frame["label"]})
    lines = {
        "as given": checked(frame, wrong, **options)[0] | by_cleanlab(for_peer, wrong),
        "true labels": checked(right, **options)[0]
        | by_cleanlab(_right(for_peer, right), 0 * wrong),
        "by reference": checked(frame[half:], wrong[half:], reference=right[:half], **options)[0],
    }
    about = {"table": name, "is_a_table": frame.shape[1] > 2, "truly wrong": wrong.mean()}
    return [{**about, "labels": labels, **line} for labels, line in lines.items()]


def _right(frame, right):
    return frame.assign(label=right["label"])


def cases(seed):
    for name in WITH_REAL_ERRORS:  # into the cache of vectors, with every core
        vectors_of(with_truth(name))
    sets = [*names("real_noise", "model_labels"), *WITH_REAL_ERRORS, BY_ONE_VOTE]
    return in_parallel(of_set, [(name, seed) for name in sets])


def figures(cases):
    given, right, by_reference = (
        cases[cases["labels"] == labels] for labels in ("as given", "true labels", "by reference")
    )
    bad, media = given[given["truly wrong"] > LIMIT], given[~given["is_a_table"]]
    bad_halves = by_reference[by_reference["truly wrong"] > LIMIT]
    holds = np.less_equal(given["low"], given["wrong"]) & (given["wrong"] <= given["high"])
    return {
        "Over 5% wrong: passed": count(bad["outcome"] == "passed", LOWER),
        "Over 5% wrong: passed, cleanlab": count(bad["cleanlab outcome"] == "passed", NEITHER),
        "Over 5% wrong: failed": count(bad["outcome"] == "failed", HIGHER),
        "Over 5% wrong: passed by a reference": count(bad_halves["outcome"] == "passed", LOWER),
        "True labels: failed": count(right["outcome"] == "failed", LOWER),
        "True labels: failed, cleanlab": count(right["cleanlab outcome"] == "failed", NEITHER),
        "The interval holds the rate": count(holds, HIGHER),
        "Rate error, points": mean(given["error"], LOWER, 0.1),
        "Rate error, points, cleanlab": mean(given["cleanlab error"], NEITHER),
        "Average precision": mean(given["ap"], HIGHER),
        "Average precision, cleanlab": mean(given["cleanlab ap"], NEITHER),
        "Texts and images: F1": mean(media["f1"], HIGHER),
        "Texts and images: F1, cleanlab": mean(media["cleanlab f1"], NEITHER),
    }
