"""Noise rates with 90% intervals: of a table, of a class and of a segment."""

from typing import NamedTuple

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array

Z_90 = float(special.ndtri(0.95))
SIGNALS = np.linspace(-12, 12, 193)
_SEGMENT_RATES = np.linspace(0.0025, 0.9975, 399) ** 2
_PRIOR_ROWS = 4
_OVERLAP_ERROR = 0.04


class NoiseRate(NamedTuple):
    """The estimated share of wrong labels, and its 90% interval.

    Where the features say nothing about the label, `known` is False and the interval is 0 to 1.
    """

    estimate: float
    low: float
    high: float
    known: bool

    def _moved_to(self, estimate: float) -> "NoiseRate":
        """The same uncertainty around another estimate. An interval that reached zero still does."""
        if not self.known:
            return self._replace(estimate=float(estimate))
        shift = float(estimate) - self.estimate
        low = max(0.0, self.low + shift) if self.low else 0.0
        return NoiseRate(float(estimate), low, min(1.0, self.high + shift), True)


def widened(estimate: float, below: float, above: float) -> NoiseRate:
    return NoiseRate(
        float(estimate), float(max(0, estimate - below)), float(min(1, estimate + above)), True
    )


def allow_for_overlap(rate: NoiseRate, looks: Array) -> NoiseRate:
    """Widen an interval that took Q as given. Q is an estimate, and errs where classes overlap."""
    error = _OVERLAP_ERROR * (1 - looks.max(axis=1).mean()) + 0.5 / len(looks)
    return widened(
        rate.estimate, rate.estimate - rate.low + error, rate.high - rate.estimate + error
    )


def mixing_error(n: float, total: float, squares: float) -> float:
    """Half the interval of the mean of `n` scores that sum to `total`, their squares to `squares`.

    It is that of a mixing proportion: the rows' doubt, over the share of information that is kept.
    """
    doubt = max(total - squares, 0.0)
    kept = max(1 - doubt / max(total * (1 - total / n), 1e-12), 0.05)
    return float(Z_90 * np.sqrt(doubt / kept) / n)


def part_rate(n: float, total: float, squares: float, overall: NoiseRate) -> NoiseRate:
    """The rate among some rows: their mean score, with their own error and their share of the table's."""
    rate, own = total / n, mixing_error(n, total, squares)
    if not overall.known:
        return overall._moved_to(rate)
    share = min(rate / max(overall.estimate, 1e-12), 2.0)
    below, above = (
        share * (overall.estimate - overall.low),
        share * (overall.high - overall.estimate),
    )
    return widened(rate, np.hypot(own, below), np.hypot(own, above))


def signal_bins(signal: Array) -> Array:
    """The nearest of `SIGNALS` to each log likelihood ratio."""
    return np.asarray(np.searchsorted((SIGNALS[1:] + SIGNALS[:-1]) / 2, signal))


def segment_rate(rows_by_signal: Array, overall: NoiseRate) -> NoiseRate:
    """A segment's rate, estimated afresh from its rows' likelihood ratios.

    Its mean score would not do: that is pulled to the table's rate, which hides a bad vendor.
    """
    if not overall.known:
        return overall
    present = rows_by_signal > 0
    counts, ratio, rates = (
        rows_by_signal[present],
        np.exp(SIGNALS[present]),
        _SEGMENT_RATES[:, None],
    )
    mixture = 1 - rates + rates * ratio
    belief = np.log(mixture) @ counts + _PRIOR_ROWS * (
        overall.estimate * np.log(_SEGMENT_RATES)
        + (1 - overall.estimate) * np.log1p(-_SEGMENT_RATES)
    )
    belief = special.softmax(belief)
    wrong = rates * ratio / mixture
    found = wrong @ counts / counts.sum()
    low, middle, high = np.interp([0.05, 0.5, 0.95], np.cumsum(belief) - belief / 2, found)
    own = Z_90 * np.sqrt(belief @ (wrong * (1 - wrong)) @ counts) / counts.sum()
    shared = np.array([overall.estimate - overall.low, overall.high - overall.estimate])
    shared *= min(middle / max(overall.estimate, 1e-12), 1.0)
    return widened(
        middle, *np.sqrt(np.array([middle - low, high - middle]) ** 2 + own**2 + shared**2)
    )


def shift_to_mean(log_odds: Array, mean: float) -> float:
    """What to add to every log odds for the probabilities to have this mean."""
    shifts = np.array([-40.0, 40.0])
    for _ in range(50):
        middle = shifts.mean()
        shifts[int(special.expit(log_odds + middle).mean() > mean)] = middle
    return float(shifts.mean())


def posterior(
    looks: Array, transition: Array, labels: Array, own: Array
) -> tuple[Array, Array, Array]:
    """The log odds that each label is wrong, the same before seeing the label, and P(true class).

    Args:
        looks: (rows, true classes) Q.
        transition: (true classes, labels) T.
        labels: Each row's column of T.
        own: Each true class's own column of T.
    """
    joint = looks * transition.T[labels]
    is_own = own == labels[:, None]
    right, wrong = (joint * is_own).sum(axis=1), (joint * ~is_own).sum(axis=1)
    expected = np.clip(looks @ (1 - transition[np.arange(len(own)), own]), 1e-9, 1 - 1e-9)
    log_odds = np.log(wrong + 1e-300) - np.log(right + 1e-300)
    return log_odds, special.logit(expected), joint / (right + wrong + 1e-300)[:, None]
