"""The noise in one table's labels, given what a trusted table says its rows are.

With Q fixed by the reference, T is free: a class may be wrong in every row, as when two are swapped.
"""

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.base import Evidence, best_other
from gx_label_noise.detectors.rates import (
    PRIOR_RIGHT_ROWS,
    PRIOR_WRONG_ROWS,
    allow_for_overlap,
    mixing_error,
    posterior,
    widened,
)

_SOFTENING = 0.002
"""This much of the class shares is mixed into Q, since no reference is ever quite sure of a row."""


class Transfer:
    """Fits the table's class shares and T by expectation-maximisation.

    Args:
        probabilities: (rows, true classes) Q, from the reference.
        shares: The true classes' shares in the reference.
        own: Each true class's label code. Other codes are labels that the reference lacks.
        codes: The rows' label codes, below `n_labels`.
    """

    def __init__(
        self, probabilities: Array, shares: Array, own: Array, codes: Array, n_labels: int
    ) -> None:
        self.own, self.shares, self.reweigh = own, shares, np.ones(len(own))
        is_own = own[:, None] == np.arange(n_labels)
        prior = np.where(is_own, PRIOR_RIGHT_ROWS, PRIOR_WRONG_ROWS / (n_labels - 1))
        by_label = count_matrix(codes, np.arange(len(codes)), (n_labels, len(codes)))
        true, last = probabilities, np.inf
        for _ in range(500):
            counts = (by_label @ true).T + prior
            self.transition = counts / counts.sum(axis=1, keepdims=True)
            self.reweigh = counts.sum(axis=1) / counts.sum() / shares
            log_odds, _, true = posterior(
                self._adjusted(probabilities), self.transition, codes, own
            )
            wrong = special.expit(log_odds)
            if abs(wrong.mean() - last) < 1e-6:
                break
            last = wrong.mean()
        self.true_shares = true.mean(axis=0)
        error = mixing_error(len(wrong), wrong.sum(), wrong @ wrong)
        self.noise_rate = allow_for_overlap(widened(wrong.mean(), error, error), probabilities)

    def _adjusted(self, probabilities: Array) -> Array:
        adjusted = (probabilities + _SOFTENING * self.shares) * self.reweigh
        return np.asarray(adjusted / adjusted.sum(axis=1, keepdims=True))

    def judge(self, probabilities: Array, codes: Array) -> tuple[Evidence, Array]:
        """The evidence on each row, and its log likelihood ratio of wrong to right."""
        adjusted = self._adjusted(probabilities)
        log_odds, log_ratio, true = posterior(adjusted, self.transition, codes, self.own)
        belief = np.full((len(codes), self.transition.shape[1]), -1e9)
        belief[:, self.own] = np.log(true + 1e-300)
        score = special.expit(log_odds)
        support = (adjusted * (self.own == codes[:, None])).sum(axis=1)
        cleared = np.zeros(len(codes), bool)
        return Evidence(score, score, cleared, *best_other(belief, codes), support), log_ratio
