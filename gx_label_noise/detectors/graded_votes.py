"""Votes that can partly agree: numbers on a scale, and lists of tags.

No model of the annotators is fitted. The consensus is the median or the majority, and an item's score
is the share of its votes that are far from that.
"""

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.votes import Agreement, share_interval, smoothed_dissent


def ordinal_positions(item: Array, values: Array) -> Array:
    """Krippendorff's ordinal distance is the difference of mean ranks among the votes that have a peer."""
    paired = np.sort(values[np.bincount(item)[item] > 1])
    return (np.searchsorted(paired, values, "left") + np.searchsorted(paired, values, "right")) / 2


def interval_alpha(item: Array, positions: Array) -> float:
    """Krippendorff's alpha for squared differences, which sum to variances."""
    votes = pd.Series(positions)[np.bincount(item)[item] > 1]
    by_item = votes.groupby(item[votes.index])
    return float(1 - (by_item.var() * by_item.size()).sum() / (votes.var() * len(votes)))


def masi_distances(lists: Array) -> Array:
    """Between the rows of a (lists, tags) matrix of marks: the MASI distance of Passonneau (2006)."""
    marks = lists.astype(np.float32)
    shared, sizes = (marks @ marks.T).astype(float), marks.sum(axis=1, dtype=float)
    either = sizes[:, None] + sizes - shared
    nested = shared == np.minimum.outer(sizes, sizes)
    overlap = np.select([shared == either, nested], [1, 2 / 3], 1 / 3)
    return np.asarray(
        1 - overlap * np.divide(shared, either, np.ones_like(shared), where=either > 0)
    )


def _agreement(item: Array, label: Array, runner_up: Array, vote_errors: Array) -> Agreement:
    score = smoothed_dissent(np.bincount(item, vote_errors), np.bincount(item))
    return Agreement(
        label, runner_up, score, vote_errors, *share_interval(0, score.mean(), len(score))
    )


def agree_on_numbers(
    item: Array, values: Array, positions: Array, *, is_ordinal: bool
) -> Agreement:
    """A vote counts as wrong if it is more than one standard deviation of all votes from its item's median."""
    distances = np.abs(
        positions - pd.Series(positions).groupby(item).transform("median").to_numpy()
    )
    median = pd.Series(values).groupby(item).quantile(0.5, "lower" if is_ordinal else "linear")
    farthest = pd.Series(np.abs(values - median.to_numpy()[item])).groupby(item).idxmax()
    return _agreement(
        item, median.to_numpy(), values[farthest], 1.0 * (distances > positions.std())
    )


def agree_on_tags(item: Array, marks: Array) -> Agreement:
    """An item has the tags of more than half of its votes. Its runner-up has those of any vote."""
    shares = pd.DataFrame(marks).groupby(item).mean().to_numpy()
    agreeing = np.where(marks, shares[item], 1 - shares[item])
    is_right = (np.sign(agreeing.round(9) - 0.5) + 1) / 2
    return _agreement(item, shares > 0.5, shares > 0, 1 - is_right.prod(axis=1))
