"""The share of wrong labels in a batch, if a trusted table's labels are right by definition.

A model that adapts to a batch can take the overlap of weak features for errors. This takes no such
risk. It measures how badly the trusted labels fit when they are held out, and how badly wrong labels
would. A batch's misfit then lies between the two, in proportion to its errors (Forman, 2008).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rates import Z_90, NoiseRate
from gx_label_noise.saving import saved

_TUNED_RATE = 0.1
"""The misfit is the chance of a wrong label at this rate, so it is sharpest near the usual limits."""
_RATES = np.linspace(0, 1, 1001) ** 2
"""The rates that a batch may have. They are dense near zero, where limits lie."""
_AMBIGUOUS_COST = 1 / 3
"""An error on an ambiguous row costs about this share of the support that a random error costs."""


class Misfit(NamedTuple):
    """For each row, by a reference that has not adapted to it: the chance that its label is wrong, and its support."""

    wrong: Array
    support: Array

    @classmethod
    def of(cls, log_ratio: Array, support: Array) -> "Misfit":
        """`log_ratio` is the log likelihood ratio of a wrong label to a right one."""
        return cls(special.expit(special.logit(_TUNED_RATE) + log_ratio), support)


@saved("baseline", "n_rows", "right", "wrong")
@dataclass(frozen=True, eq=False)
class Baseline:
    """`right` and `wrong` are (2, 2): for each part of a `Misfit`, its mean and its variance."""

    n_rows: int
    right: Array
    wrong: Array

    @classmethod
    def of(cls, right: Misfit, wrong: Misfit) -> "Baseline":
        """From the trusted table's held-out rows, with their own labels and with wrong ones."""
        moments = (
            np.array([[part.mean(), part.var()] for part in each]) for each in (right, wrong)
        )
        return cls(len(right.wrong), *moments)

    def rate_of(self, batch: Misfit) -> NoiseRate:
        """The share of these very rows that is wrong."""
        (right, right_variance), (wrong, wrong_variance) = self.right[0], self.wrong[0]
        # A few rows may show no misfit by luck, so they count as if half a row of them had it all.
        right_variance += 0.5 / self.n_rows
        of_rows = (1 - _RATES) * right_variance + _RATES * wrong_variance
        error = np.sqrt(of_rows * (1 / len(batch.wrong) + 1 / self.n_rows))
        # Luck may make a batch fit better than the reference, and counts up to one standard error.
        seen = np.clip(batch.wrong.mean(), right - error[0], max(right, wrong))
        z = (seen - right - _RATES * (wrong - right)) / error

        possible = _RATES[np.abs(z) <= max(Z_90, np.abs(z).min())]
        weights = stats.norm.pdf(z) / error  # even on this grid, the prior favours low rates
        estimate = np.clip(weights @ _RATES / weights.sum(), possible[0], possible[-1])
        return NoiseRate(float(estimate), float(possible[0]), float(possible[-1]), True)

    def change_in_support(self, batch: Misfit, rate: float) -> tuple[float, float]:
        """In standard errors, and as the most errors that would explain it: `rate`, and more on ambiguous rows.

        People's errors lower the support. A model's raise it, since they follow the features.
        """
        (right, variance), wrong = self.right[1], self.wrong[1, 0]
        error = np.sqrt((variance + 0.5 / self.n_rows) * (1 / len(batch.support) + 1 / self.n_rows))
        change = batch.support.mean() - right
        unexplained = max(change, -change - rate * (right - wrong), 0) + Z_90 * error
        most = rate + unexplained / max(_AMBIGUOUS_COST * (right - wrong), 1e-9)
        return float(change / error), float(min(1.0, most))
