"""The likelihood of the given labels, under a model of true classes and of label noise.

A row's true class has probability Q = softmax(sum of w * support + b), with w >= 0. Its label is
drawn from that class's row of a matrix T. Overlap between classes is absorbed by Q; T is identified
by the rows where Q is sure and the label still disagrees.

T's errors are one overall rate, spread over the other classes, times a factor for each pair. The
factors have a Cauchy prior: they stay near 1 under random noise, yet let one pair stand out.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from gx_label_noise.detectors.arrays import Array

# Priors, each worth a few rows of evidence.
_WRONG_ROWS, _RIGHT_ROWS = 1.5, 8.0
_PAIR_SCALE = 0.6
# The method's assumption, that each class is unambiguous somewhere. Without it, even noise on
# separate classes would be explained just as well by an even overlap everywhere.
_CLARITY, _NO_DOUBT = 1.5, 0.02
_WEIGHT_PULL, _WEIGHT_SIZE, _BIAS_SIZE = 0.1, 0.01, 0.1
_SPREAD, _SPREAD_PULL = 0.6, 4.0
_HOLD = 40.0


class Fit(NamedTuple):
    """One setting of the parameters, and what it implies.

    Attributes:
        value: The log posterior, without the prior on the overall rate.
        mass: The share of labels that T changes.
        wrong: (rows,) the probability that each label is wrong.
    """

    x: Array
    value: float
    weights: Array
    bias: Array
    transition: Array
    mass: float
    wrong: Array


class Likelihood:
    """Over `support` of shape (views, classes, rows) and the rows' class codes."""

    def __init__(self, support: Array, codes: Array) -> None:
        self.n_views, self.n_classes, self.n_rows = support.shape
        support = np.ascontiguousarray(support, np.float64 if support.size < 1e6 else np.float32)
        self.support, self.codes = support.reshape(self.n_views, -1), codes
        self.shares = np.bincount(codes, minlength=self.n_classes) / self.n_rows
        self.rows = np.arange(self.n_rows)
        self.by_label = sparse.csr_array((np.ones(self.n_rows, support.dtype), (codes, self.rows)))
        self.off = 1 - np.eye(self.n_classes)
        self.pair_scale = _PAIR_SCALE * (1 - 1 / self.n_classes)
        # Doubt also vanishes if a rare class is explained away as noise. This cancels that gain.
        self.presence = 2 * _CLARITY * (1 - self.shares) / (self.n_classes - 1)
        # Rough standard errors. L-BFGS needs several times fewer steps in these units.
        self.units = np.r_[
            np.full(self.n_views, 0.15),
            1 / np.sqrt(0.05 * self.n_rows * self.shares + 1),
            1 / np.sqrt(0.02 * self.n_rows + 1),
            np.full(1 + self.n_classes**2, 0.3),
        ]

    def split(self, x: Array) -> tuple[Array, Array, float, float, Array]:
        """Weights, bias, the rate's log odds, the power of class size, and log pair factors."""
        end = self.n_views + self.n_classes
        pairs = x[end + 2 :].reshape(self.off.shape)
        return x[: self.n_views], x[self.n_views : end], x[end], x[end + 1], pairs

    def spread(self, power: float) -> Array:
        """Where errors go: evenly for power 0, in proportion to class size for 1."""
        base = self.off * self.shares**power
        return np.asarray(base / base.sum(axis=1, keepdims=True))

    def _evaluate(self, x: Array, hold: float | None) -> tuple[float, Array, Fit]:
        weights, bias, rate, power, pairs = self.split(x)
        real, log_shares = self.support.dtype, np.log(self.shares)
        base = self.spread(power)
        odds = base * np.exp(rate + pairs)
        odds /= np.sqrt(1 + odds**2)  # below 1: no wrong label is likelier than the right one
        transition = (odds + np.eye(self.n_classes)) / (1 + odds.sum(axis=1, keepdims=True))

        looks = (weights.astype(real) @ self.support).reshape(self.n_classes, -1)
        looks += (bias + log_shares).astype(real)[:, None]
        looks -= looks.max(axis=0)
        looks = np.exp(np.maximum(looks, -30, out=looks), out=looks)
        looks /= looks.sum(axis=0)
        true = looks * transition.astype(real)[:, self.codes]
        chance = true.sum(axis=0) + 1e-30
        true /= chance
        wrong = 1 - true[self.codes, self.rows]
        counts = (self.by_label @ true.T).T + np.diag(_RIGHT_ROWS * self.shares)

        purity = np.einsum("kn,kn->n", looks, looks)
        doubt = max(self.n_rows - purity.sum(dtype=np.float64), 0) + _NO_DOUBT
        sizes = looks.sum(axis=1, dtype=np.float64) + _NO_DOUBT
        by_looks = (self.presence / sizes).astype(real)
        by_logit = true - looks * (
            1
            - float(2 * _CLARITY / doubt) * (looks - purity)
            - by_looks[:, None]
            + by_looks @ looks
        )
        uneven, right = weights - weights.mean(), np.diag(transition)
        value = (
            np.log(chance).sum(dtype=np.float64)
            + _RIGHT_ROWS * self.shares @ np.log(right)
            - _CLARITY * np.log(doubt)
            + self.presence @ np.log(sizes)
            - np.log1p((pairs / self.pair_scale) ** 2).sum()
            - (_WEIGHT_PULL * uneven @ uneven + _WEIGHT_SIZE * weights.sum() ** 2) / 2
            - (_BIAS_SIZE * bias @ bias + _SPREAD_PULL * (power - _SPREAD) ** 2) / 2
        )
        mass = float(self.shares @ (1 - right))
        fit = Fit(x, float(value), weights, bias + log_shares, transition, mass, wrong)

        by_odds = counts - counts.sum(axis=1, keepdims=True) * transition
        by_rate = 0.0
        if hold is None:
            value += _WRONG_ROWS * special.log_expit(rate)
            by_rate = _WRONG_ROWS * special.expit(-rate)
        else:
            # Held by the square root, on which scale a rate's standard error is about constant.
            gap, stiffness = np.sqrt(mass) - np.sqrt(hold), _HOLD * self.n_rows
            value -= stiffness * gap**2 / 2
            by_odds -= (
                stiffness * gap / (2 * np.sqrt(mass)) * (self.shares * right)[:, None] * transition
            )
        by_odds *= self.off * (1 - odds**2)
        gradient = np.r_[
            self.support @ by_logit.ravel() - _WEIGHT_PULL * uneven - _WEIGHT_SIZE * weights.sum(),
            by_logit.sum(axis=1) - _BIAS_SIZE * bias,
            by_odds.sum() + by_rate,
            (by_odds * (log_shares - (base @ log_shares)[:, None])).sum()
            - _SPREAD_PULL * (power - _SPREAD),
            (by_odds - 2 * pairs / (self.pair_scale**2 + pairs**2)).ravel(),
        ]
        return float(value), gradient, fit

    def maximise(
        self, start: Array, hold: float | None = None, steps: int = 150
    ) -> tuple[float, Fit]:
        """The best fit near `start` and its objective. `hold` keeps the noise near that share."""

        def descend(scaled: Array) -> tuple[float, Array]:
            value, gradient, _ = self._evaluate(scaled * self.units, hold)
            return -value, -gradient * self.units

        sizes = [self.n_views, self.n_classes, 1, 1, self.n_classes**2]
        low = np.repeat([0, -np.inf, -16, 0, -10], sizes) / self.units
        high = np.repeat([np.inf, np.inf, 0, 1, 14], sizes) / self.units
        found = optimize.minimize(
            descend,
            np.clip(start / self.units, low, high),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(low, high),
            options={"maxiter": steps, "ftol": 1e-7 if self.support.size < 1e6 else 3e-6},
        )
        value, _, fit = self._evaluate(found.x * self.units, hold)
        return value, fit

    def starts(self) -> list[Array]:
        """Two starts from the views' confusion with the labels, and one from even noise."""
        mean = self.support.mean(axis=0).reshape(self.n_classes, -1)
        top, ordered = mean.argmax(axis=0), np.partition(mean, -2, axis=0)
        lead = ordered[-1] - ordered[-2]
        confusion = np.zeros(self.off.shape)
        for code in np.unique(top):
            sure = (top == code) & (lead >= np.median(lead[top == code]))
            confusion[code] = np.bincount(self.codes[sure], minlength=self.n_classes)
        totals = confusion.sum(axis=1)
        rate = np.clip(np.median((confusion * self.off).sum(axis=1) / (totals + 1)), 0.01, 0.2)
        even = totals[:, None] * rate * self.spread(_SPREAD)
        stands_out = self.off * (confusion > even + 3 * np.sqrt(even + 1))
        pairs = np.log((confusion + 2) / (even + 2)).clip(0, 5) * stands_out
        weights = np.full(self.n_views, 3 * np.log(self.n_classes + 1) / self.n_views)
        bias = np.zeros(self.n_classes)
        return [
            np.r_[weights, bias, np.log(rate), _SPREAD, pairs.ravel()],
            np.r_[3 * weights, bias, np.log(rate), _SPREAD, pairs.ravel()],
            np.r_[2 * weights, bias, np.log(max(rate, 0.08)), _SPREAD, 0 * pairs.ravel()],
        ]
