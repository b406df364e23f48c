"""Noise rates with 90% intervals: of a table, a class, a segment, and a batch beside its reference."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.saving import saved

Z_90 = float(special.ndtri(0.95))
LEAST_HIDDEN = 0.01
"""Two fits differ by about this much in their rate by chance."""
INFORMED_Z = 3.3
"""The features must track the labels by this many standard errors, or the answer is "cannot tell"."""
BY_CHANCE = 1e-3
"""A batch has drifted only if chance would give such a batch less often than this."""
PRIOR_RIGHT_ROWS = 2.0
"""Against a reference, the prior counts as this many right rows, so that one row can outweigh it."""
PRIOR_WRONG_ROWS = 0.1
"""It also counts as this many wrong rows, which makes the prior rate about 5%."""
LOG_RATIOS = np.linspace(-12, 12, 193)
"""A segment's rows are counted in these bins, so that counts of chunks add up."""
_SEGMENT_RATES = np.linspace(0.0025, 0.9975, 399) ** 2
"""The rates that a segment may have. They are dense near zero, where limits lie."""
_PRIOR_ROWS = 4
"""The table's rate counts as this many rows of a segment, which steadies a tiny one."""
_OVERLAP_ERROR = 0.04
"""The share of the overlap between classes that may be mistaken for noise, or noise for it."""
_MOST_SHIFT = 40.0
"""In log odds. A larger shift would change no probability that a float can hold."""

_PEOPLES_MOST = 0.7
"""People are wrong about this often on the rows whose label the features reject outright."""
_PEOPLES_POWER = 2
"""Their errors fall off as this power of the features' doubt, since a model doubts more than people do."""


@dataclass(frozen=True)
class NoiseRate:
    """The estimated share of wrong labels, and its 90% interval.

    Attributes:
        known: False where the features say nothing about the label. The interval is then 0 to 1.
        ceiling: The rate if all that the features cannot vouch for were error. It is never below `high`.
    """

    estimate: float
    low: float
    high: float
    known: bool
    ceiling: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "ceiling", max(self.high, self.ceiling))

    @classmethod
    def around(cls, estimate: float, below: Any, above: Any) -> "NoiseRate":
        low, high = max(0, estimate - below), min(1, estimate + above)
        return cls(float(estimate), float(low), float(high), True)

    def moved_to(self, estimate: float) -> "NoiseRate":
        """The same uncertainty around another estimate. An interval that reached zero still does."""
        if not self.known:
            return replace(self, estimate=float(estimate))
        shift = float(estimate) - self.estimate
        low = max(0.0, self.low + shift) if self.low else 0.0
        return NoiseRate(float(estimate), low, min(1.0, self.high + shift), True)

    def allowing_for_overlap(self, probabilities: Array) -> "NoiseRate":
        """Widen an interval that took Q as given. Q is an estimate, and errs where classes overlap."""
        error = _OVERLAP_ERROR * (1 - probabilities.max(axis=1).mean()) + 0.5 / len(probabilities)
        below, above = self.estimate - self.low, self.high - self.estimate
        return self.around(self.estimate, below + error, above + error)

    def allowing_for_size(self, n_rows: int) -> "NoiseRate":
        """Widen it, in quadrature, by the Clopper-Pearson interval of that share of `n_rows`."""
        low, high = exact_interval(self.estimate * n_rows, n_rows - self.estimate * n_rows)
        below = np.hypot(self.estimate - self.low, self.estimate - low)
        above = np.hypot(self.high - self.estimate, high - self.estimate)
        return self.around(self.estimate, below, above)

    def with_support(self, mean_support: float) -> "NoiseRate":
        """The same, with the ceiling that follows from the mean of `RowScores.support`."""
        return replace(self, ceiling=float(np.clip(1 - mean_support, 0, 1)))


def exact_interval(n_wrong: Any, n_right: Any) -> tuple[Array, Array]:
    """Clopper and Pearson's 90% interval for a share. The counts may be fractions, and arrays."""
    low = np.where(n_wrong > 1e-3, special.betaincinv(n_wrong, n_right + 1, 0.05), 0)
    return low, np.where(n_right > 1e-3, special.betaincinv(n_wrong + 1, n_right, 0.95), 1)


def mixing_error(n: float, total: float, squares: float) -> float:
    """Half the interval of the mean of `n` scores that sum to `total`, their squares to `squares`.

    It is that of a mixing proportion: the rows' doubt, over the share of information that is kept.
    """
    doubt = max(total - squares, 0.0)
    kept = max(1 - doubt / max(total * (1 - total / n), 1e-12), 0.05)
    return float(Z_90 * np.sqrt(doubt / kept) / n)


def rate_of_batch(scores: Array, model_error: float = 0.0) -> NoiseRate:
    """The mean of a batch's scores. `model_error` is the share of it that the model may add or miss."""
    own = mixing_error(len(scores), scores.sum(), float(scores @ scores))
    error = np.hypot(own, model_error * scores.mean())
    return NoiseRate.around(scores.mean(), error, error)


def part_rate(
    n: float, total: float, squares: float, overall: NoiseRate, n_parts: int = 1
) -> NoiseRate:
    """The rate among some rows: their mean score, with their own error and their share of the table's.

    The low ends of `n_parts` such rates hold all together.
    """
    rate, own = total / n, mixing_error(n, total, squares)
    if not overall.known:
        return overall.moved_to(rate)
    share = min(rate / max(overall.estimate, 1e-12), 2.0)
    below = share * (overall.estimate - overall.low)
    above = share * (overall.high - overall.estimate)
    return NoiseRate.around(rate, np.hypot(own * _stretch(n_parts), below), np.hypot(own, above))


def _stretch(n_parts: int) -> float:
    """Bonferroni's correction, as a factor on a normal interval's width."""
    return float(-special.ndtri(0.05 / n_parts) / Z_90)


def ratio_bins(log_ratio: Array) -> Array:
    """The nearest of `LOG_RATIOS` to each log likelihood ratio."""
    return np.asarray(np.searchsorted((LOG_RATIOS[1:] + LOG_RATIOS[:-1]) / 2, log_ratio))


def segment_rate(rows_by_ratio: Array, overall: NoiseRate, n_segments: int) -> NoiseRate:
    """A segment's rate, estimated afresh from its rows' likelihood ratios.

    Its mean score would not do: that is pulled to the table's rate, which hides a bad vendor. The low
    ends of all `n_segments` hold together, or one of many clean segments would fail by chance.
    """
    if not overall.known:
        return overall
    present = rows_by_ratio > 0
    counts, ratio = rows_by_ratio[present], np.exp(LOG_RATIOS[present])
    rates = _SEGMENT_RATES[:, None]

    # The posterior over a grid of rates, with a prior worth a few rows at the table's rate.
    mixture = 1 - rates + rates * ratio
    log_prior = _PRIOR_ROWS * (
        overall.estimate * np.log(_SEGMENT_RATES)
        + (1 - overall.estimate) * np.log1p(-_SEGMENT_RATES)
    )
    weights = special.softmax(np.log(mixture) @ counts + log_prior)

    wrong = rates * ratio / mixture
    share_wrong = wrong @ counts / counts.sum()
    low, median, high = weighted_quantiles(share_wrong, weights, 0.05 / n_segments)
    which_rows = Z_90 * np.sqrt(weights @ (wrong * (1 - wrong)) @ counts) / counts.sum()
    from_table = np.array([overall.estimate - overall.low, overall.high - overall.estimate])
    from_table *= min(median / max(overall.estimate, 1e-12), 1.0)
    from_grid = np.array([median - low, high - median])
    from_rows = which_rows * np.array([_stretch(n_segments), 1])
    return NoiseRate.around(median, *np.sqrt(from_grid**2 + from_rows**2 + from_table**2))


def weighted_quantiles(ascending: Array, weights: Array, lowest: float = 0.05) -> Array:
    """The `lowest` point, the median and the 95% point."""
    below = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.asarray(np.interp([lowest, 0.5, 0.95], below, ascending))


def shift_to_mean(log_odds: Array, mean: float) -> float:
    """What to add to every log odds for the probabilities to have this mean, within +-40."""

    def excess(shift: float) -> float:
        return float(special.expit(log_odds + shift).mean() - mean)

    if excess(-_MOST_SHIFT) > 0:
        return -_MOST_SHIFT
    if excess(_MOST_SHIFT) <= 0:
        return _MOST_SHIFT
    return float(optimize.brentq(excess, -_MOST_SHIFT, _MOST_SHIFT, xtol=1e-13))


def peoples_chance(score: Array, support: Array) -> Array:
    """The chance that each label is wrong, if ambiguous rows hold as many errors as people usually make."""
    return np.maximum(score, _PEOPLES_MOST * (1 - support) ** _PEOPLES_POWER)


def posterior(
    probabilities: Array, transition: Array, labels: Array, own: Array
) -> tuple[Array, Array, Array]:
    """Combine each row's class probabilities with its label.

    Args:
        probabilities: (rows, true classes) Q.
        transition: (true classes, labels) T.
        labels: Each row's column of T.
        own: Each true class's own column of T.

    Returns:
        The log odds that each label is wrong; the same less the prior's, which is the log likelihood
        ratio; and (rows, true classes) the probability of each class, given the label.
    """
    joint = probabilities * transition.T[labels]
    is_own = own == labels[:, None]
    right, wrong = (joint * is_own).sum(axis=1), (joint * ~is_own).sum(axis=1)
    error_rates = 1 - transition[np.arange(len(own)), own]
    prior = np.clip(probabilities @ error_rates, 1e-9, 1 - 1e-9)
    log_odds = np.log(wrong + 1e-300) - np.log(right + 1e-300)
    true_class = joint / (right + wrong + 1e-300)[:, None]
    return log_odds, log_odds - special.logit(prior), true_class


# The share of wrong labels in a batch, if a trusted table's labels are right by definition.
#
# A model that adapts to a batch can take the overlap of weak features for errors. This takes no such
# risk. It measures how badly the trusted labels fit when they are held out, and how badly wrong labels
# would. A batch's misfit then lies between the two, in proportion to its errors (Forman, 2008).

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
        moments = (np.array([[p.mean(), p.var()] for p in each]) for each in (right, wrong))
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
