"""The clues to whether each tag belongs: from the features, and from the row's other tags."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from gx_label_noise.detectors.arrays import Array, look_up, mix
from gx_label_noise.saving import saved

STRAIGHT_CLUES = np.array([0, 0, 0, 1.0, 1.0, 0, 0, 0])
"""Marks the two clues that are the kernel's and the line's plain predictions."""
N_FEATURE_CLUES = 5
"""The first clues come from the features alone."""
_FOLDS = 5
"""What tags say of each other is learnt this many times, each time without a part of the rows."""
_LEAST_CHANCE = 0.1
"""A chance is kept above this share of the tag's own frequency, so that no clue is infinite."""
_PRIOR_ROWS = 2.0
"""The smoothers' chance counts as this many rows beside the counts of whole lists."""
_RIDGE_ROWS = 5.0
"""The penalty when a tag is regressed on the others. It keeps rare pairs from looking certain."""


def list_keys(tags: Array) -> tuple[Array, Array]:
    """A key for each row's list, and (rows, tags) keys for that list with one tag switched."""
    each = mix(np.arange(tags.shape[1], dtype=np.uint64), np.ones(1))
    own = np.bitwise_xor.reduce(np.where(tags, each, np.uint64(0)), axis=1)
    return own, own[:, None] ^ each


def _log_odds(chances: Array, shares: Array) -> Array:
    """Less those of the tag's own frequency."""
    least = _LEAST_CHANCE * np.minimum(shares, 1 - shares)
    return np.asarray(special.logit(np.clip(chances, least, 1 - least)) - special.logit(shares))


def feature_clues(smoothed: Array, shares: Array) -> Array:
    """(tags, rows, clues) from the smoothers' (rows, tags, views) predictions."""
    by_view = np.moveaxis(smoothed, -1, 0)
    # A logit stretches a linear smoother's ends, which noise would then have to pull back.
    straight = 4 * (by_view[1:] - shares)
    return np.ascontiguousarray(np.r_[_log_odds(by_view, shares), straight].T)


@saved("tag company", "shares", "lists", "slopes")
@dataclass(frozen=True, eq=False)
class Company:
    """What a row's other tags say of each tag. Each fold has what the other folds showed.

    Attributes:
        shares: Each tag's frequency.
        lists: For each fold, the sorted keys of whole lists, and how often each occurs.
        slopes: For each fold, (tags, tags) each tag's regression on the others.
    """

    shares: Array
    lists: list[tuple[Array, Array]]
    slopes: list[Array]

    @classmethod
    def fit(cls, tags: Array, smoothed: Array, folds: Array) -> "Company":
        keys, residuals = list_keys(tags)[0], tags - smoothed.mean(axis=-1)
        others = [folds % _FOLDS != fold for fold in range(_FOLDS)]
        return cls(
            shares=(tags.sum(axis=0) + 0.5) / (len(tags) + 1),
            lists=[
                np.unique(np.r_[keys[kept], np.uint64(0)], return_counts=True) for kept in others
            ],
            slopes=[_on_the_others(residuals[kept]) for kept in others],
        )

    def clues(self, tags: Array, smoothed: Array, folds: Array) -> Array:
        """(tags, rows, clues) the features' clues, and then those of the other tags."""
        chances = smoothed.mean(axis=-1, dtype=np.float64)
        given, same, switched = chances.copy(), np.zeros(tags.shape), np.zeros(tags.shape)
        for fold, ((keys, counts), slopes) in enumerate(zip(self.lists, self.slopes, strict=True)):
            rows, counts = np.maximum(folds, 0) % _FOLDS == fold, np.append(counts, 0)
            given[rows] += (tags - chances)[rows] @ slopes
            own, others = list_keys(tags[rows])
            same[rows] = counts[look_up(keys, own), None]
            switched[rows] = counts[look_up(keys, others)]

        by_regression, base = _log_odds(given, self.shares), special.logit(self.shares)
        prior = special.expit(by_regression + base)
        with_tag = np.where(tags, same, switched) + _PRIOR_ROWS * prior
        without_tag = np.where(tags, switched, same) + _PRIOR_ROWS * (1 - prior)
        by_counts = np.log(with_tag / without_tag) - base
        of_company = np.array([by_regression, by_counts, 4 * (given - chances)]).T
        return np.concatenate([feature_clues(smoothed, self.shares), of_company], axis=-1)


def _on_the_others(residuals: Array) -> Array:
    """(tags, tags) the ridge regression of each column on the rest, from one inverse."""
    precision = linalg.inv(residuals.T @ residuals + _RIDGE_ROWS * np.eye(residuals.shape[1]))
    return np.asarray(np.eye(len(precision)) - precision / np.diag(precision))
