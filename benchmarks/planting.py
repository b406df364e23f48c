"""Planted errors in numbers and tags, and simulated votes."""

import numpy as np
import pandas as pd


def wrong_numbers(truth, kind, rng, share=0.06):
    """Some values swapped for another row's, put in another unit, or set to zero."""
    chosen, values = rng.random(len(truth)) < share, truth.copy()
    if kind == "swap":
        values[chosen] = rng.choice(truth, chosen.sum())
    elif kind == "unit":
        values[chosen] *= rng.choice([0.01, 0.1, 1 / 2.2, 2.2, 10, 100], chosen.sum())
    elif kind == "zero":
        values[chosen] = 0
    return values


def wrong_tags(truth, share, rng):
    """Some rows of a boolean matrix lose a tag, gain one, or have one swapped."""
    given = truth.copy()
    for row in np.flatnonzero(rng.random(len(truth)) < share):
        present, absent = np.flatnonzero(truth[row]), np.flatnonzero(~truth[row])
        for tags in [[present], [absent], [present, absent]][rng.integers(3)]:
            if len(tags):
                given[row, rng.choice(tags)] ^= True
    return given


def with_wrong_tags(lists, share, rng):
    """The same for a Series of lists. Only tags that ten rows have are touched."""
    marks = pd.get_dummies(lists.explode()).groupby(level=0).max().loc[lists.index]
    marks = marks.loc[:, marks.sum() >= 10]
    switched = wrong_tags(marks.to_numpy(bool), share, rng) != marks.to_numpy(bool)
    changes = [set(marks.columns[row]) for row in switched]
    pairs = zip(lists, changes, strict=True)
    return [sorted(set(tags) ^ change) if change else tags for tags, change in pairs]


def many_votes(n_items, each, rng, n_annotators=12, n_classes=4):
    """Simulated votes, each item's true class, and each annotator's error rate."""
    truth, error_rates = rng.integers(n_classes, size=n_items), np.linspace(0.05, 0.6, n_annotators)
    item = np.repeat(np.arange(n_items), each)
    annotator = (
        rng.integers(n_annotators, size=n_items)[item] + np.tile(np.arange(each), n_items) * 5
    ) % n_annotators
    errs = rng.random(len(item)) < error_rates[annotator]
    label = (truth[item] + errs * rng.integers(1, n_classes, len(item))) % n_classes
    return pd.DataFrame({"item": item, "annotator": annotator, "label": label}), truth, error_rates
