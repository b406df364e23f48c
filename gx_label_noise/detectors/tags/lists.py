"""Whole lists that have nothing to do with their rows, as after a bad join.

Such a list is consistent with itself, so only the features can show it. A right list is drawn from the
table's own lists, tilted by the row's features. An unrelated list is drawn from them with no tilt.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.saving import saved

_POOL_LISTS = 256
"""The most distinct lists that stand for all. More change the ratios very little."""
_SLOPE_PRECISION = 0.3
"""Of the normal prior on each clue's weight. It is weak, and only settles clues that say the same."""
_BIAS_PRECISION = 1.0
"""Of the normal prior on each tag's bias, which calibrated clues do not need."""


@saved("tag lists", "pool", "log_shares", "slopes", "bias")
@dataclass(frozen=True, eq=False)
class ListModel:
    """How much likelier the features make a row's list than it is in the table as a whole.

    Attributes:
        pool, log_shares: (lists, tags) some of the table's lists, and the log of each one's share.
        slopes, bias: The weight of each clue, and each tag's bias.
    """

    pool: Array
    log_shares: Array
    slopes: Array
    bias: Array

    @classmethod
    def fit(cls, clues: Array, tags: Array) -> "ListModel":
        """`clues` are (tags, rows, clues), and `tags` (rows, tags), in a random order."""
        pool, counts = np.unique(tags, axis=0, return_counts=True)
        if len(pool) > _POOL_LISTS:
            pool, counts = np.unique(tags[:_POOL_LISTS], axis=0, return_counts=True)
        log_shares, width = np.log(counts / counts.sum()), clues.shape[-1]
        precisions = np.repeat([_SLOPE_PRECISION, _BIAS_PRECISION], [width, tags.shape[1]])

        def loss(flat: Array) -> tuple[float, Array]:
            model = cls(pool * 1.0, log_shares, flat[:width], flat[width:])
            log_ratio, mean_list = model.judge(clues, tags)
            by_tilt = (tags - mean_list).T
            gradient = np.r_[np.tensordot(by_tilt, clues, 2), by_tilt.sum(axis=1)]
            return precisions @ flat**2 / 2 - log_ratio.sum(), precisions * flat - gradient

        start = np.r_[np.full(width, 1 / width), np.zeros(tags.shape[1])]
        flat = optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}
        ).x
        return cls(pool * 1.0, log_shares, flat[:width], flat[width:])

    def judge(self, clues: Array, tags: Array) -> tuple[Array, Array]:
        """Each list's log likelihood ratio of right to unrelated, and (rows, tags) the expected list."""
        tilt = (clues @ self.slopes).T + self.bias
        own = (tilt * tags).sum(axis=1)
        # A row's own list counts as one more in the pool, which bounds its ratio.
        weights = np.c_[tilt @ self.pool.T + self.log_shares, own - np.log(4 * _POOL_LISTS)]
        log_total = special.logsumexp(weights, axis=1)
        chances = np.exp(weights - log_total[:, None])
        return own - log_total, chances[:, :-1] @ self.pool + chances[:, -1:] * tags
