"""Each row's expected value, how far right labels stray from it, and the chance of each repeated value."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.forest import RegressionForest, Smoothers
from gx_label_noise.detectors.learners.ridge import LinearView, principal_axes
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet
from gx_label_noise.saving import saved

_LARGEST_RESIDUAL = 8.0
"""In median residuals. Larger ones are cut, so that one wrong label does not widen its neighbours' spread."""
_POOLED_SHARE = 0.15
"""This share of each row's spread is the table's mean spread, since a leaf's own is noisy."""


class Expected(NamedTuple):
    """What the features say of each row's right label.

    Attributes:
        value, spread: Its prediction and spread on the scale, if it is not a repeated value.
        repeats: (rows, values) the chance that it is each repeated value.
    """

    value: Array
    spread: Array
    repeats: Array

    @classmethod
    def of(cls, value: Array, spread: Array) -> "Expected":
        return cls(value, spread, np.zeros((len(value), 0)))

    def take(self, chosen: Array) -> "Expected":
        return Expected(*(each[chosen] for each in self))


@saved("regression", "smoothers", "blend", "centre", "residual_sizes")
@dataclass(frozen=True, eq=False)
class Regression:
    """A blend of smoothers for the value, and a forest for the size of its residual."""

    smoothers: Smoothers
    blend: Array
    centre: float
    residual_sizes: RegressionForest

    @classmethod
    def fit(
        cls, training: TrainingSet, least_spread: float, n_jobs: int | None
    ) -> tuple["Regression", Expected]:
        """The regression, and its held-out predictions for the training rows."""
        rows, scaled, centre = training.rows, training.targets[:, 0], float(training.mean[0])
        n_trees = 100 if len(scaled) <= 5000 else 60
        smoothers, each = Smoothers.fit(training, RegressionForest(n_trees, 2, 0.7, n_jobs))
        blend, value = _blended(each[:, 0], training)

        residuals = np.abs(scaled - value)
        typical = np.quantile(residuals, 0.5, method="inverted_cdf", weights=training.weights)
        residuals = np.minimum(residuals, _LARGEST_RESIDUAL * typical + least_spread)
        forest = RegressionForest(50, 15, 1.0, n_jobs)
        sizes = replace(training, rows=_beside(rows, value), targets=residuals[:, None])
        regression = cls(smoothers, blend, centre, forest)
        return regression, Expected.of(value, regression._spread(forest.fit(sizes)[0]))

    def __call__(self, rows: Rows) -> Expected:
        value = self.centre + (self.smoothers(rows)[:, 0] - self.centre) @ self.blend
        sizes = self.residual_sizes.predict(_beside(rows, value))[0]
        return Expected.of(value, self._spread(sizes))

    def _spread(self, sizes: Array) -> Array:
        mean = self.residual_sizes.mean[0]
        return np.asarray((1 - _POOLED_SHARE) * sizes[:, 0] + _POOLED_SHARE * mean)


def _beside(rows: Rows, value: Array) -> Rows:
    """The rows with their expected value as one more feature, since spread often grows with it."""
    return replace(rows, X=np.c_[rows.X, value])


def _blended(each: Array, training: TrainingSet) -> tuple[Array, Array]:
    """The best weights, none negative, for some (rows, views) predictions, and their blend."""
    centre = training.mean[0]
    design = training.weighted(np.c_[each, training.targets] - centre, 0.5)
    blend = optimize.nnls(design[:, :-1], design[:, -1])[0]
    return blend, centre + (each - centre) @ blend


def quick_prediction(training: TrainingSet) -> Array:
    """A held-out prediction of one target, from a small forest and a line."""
    views = RegressionForest(25, 5, 0.7, 1), LinearView(principal_axes(training.rows.X, 100)[0])
    return _blended(np.hstack([view.fit(training)[0] for view in views]), training)[1]


# Values that many rows repeat: real ones, such as the zeros of a count or a cap, and defaults.
#
# Such a value is kept out of the regression, which it would distort, and gets a chance of its own.

_MOST_VALUES = 3
"""Further heaps, as at round numbers, are left to the regression."""
_LEAST_SHARE = 0.03
"""A rarer value does not distort the regression, unless it stands apart."""
_LEAST_ROWS_APART = 3
"""Fewer rows at a value that stands apart are simply wild values."""
_HEAP_RATIO = 2.0
"""A value is a heap if it has this many times the rows of each value beside it."""
_END_SHARE = 0.15
"""An end of the range with this share of the rows is a floor or a cap, heap or not."""
_LEAST_OTHER_ROWS = 10
"""The regression needs this many rows, with at least two values among them."""
_APART = 0.5
"""A value stands apart if its gap to the others is this share of their own reach on that side."""
_ZERO_APART = 0.25
"""The same for zero, the commonest default. Where zeros are real, other labels come close to them."""
_LEAST_CHANCE = 0.002
"""No row is surer than this that it does, or does not, have a repeated value."""


class Repeat(NamedTuple):
    """A repeated value.

    Attributes:
        stands_apart: Whether a wide gap parts it from all other labels, as it does -1 or 999.
        excess: The share of all rows by which it outnumbers what the values beside it suggest.
        share: The share of all rows that are wrong if it is a default or a cap.
        is_counted, is_sure: Whether the estimate takes it for one, and whether it can hardly be real.
    """

    value: float
    stands_apart: bool
    excess: float
    share: float = 0.0
    is_counted: bool = False
    is_sure: bool = False

    @classmethod
    def among(cls, values: Array, least_other_rows: int = _LEAST_OTHER_ROWS) -> list["Repeat"]:
        """The commonest first."""
        distinct, counts = np.unique(values, return_counts=True)
        padded, repeats = np.pad(counts, 2), list[Repeat]()
        for place in np.argsort(-counts, kind="stable")[: 4 * _MOST_VALUES]:
            others = values[~np.isin(values, [distinct[place], *(each.value for each in repeats)])]
            if counts[place] < _LEAST_ROWS_APART or len(repeats) == _MOST_VALUES:
                break
            are_few = len(others) < max(1, least_other_rows)
            if are_few or len(np.unique(others)) < min(2, least_other_rows):
                continue
            share, is_end = counts[place] / len(values), place in (0, len(distinct) - 1)
            near, far = padded[[place + 1, place + 3]].max(), padded[[place, place + 4]].max()
            is_heap = share >= _LEAST_SHARE and counts[place] >= _HEAP_RATIO * near
            apart = _stands_apart(distinct[place], others)
            if apart or is_heap or (is_end and share >= _END_SHARE):
                # Counts fall off by a steady ratio, which says how many zeros to expect.
                usual = 0 if apart else _HEAP_RATIO * near * max(1, near / max(far, 1))
                excess = max(0.0, counts[place] - usual) / len(values)
                repeats.append(cls(float(distinct[place]), apart, float(excess)))
        return repeats


def _stands_apart(value: float, others: Array) -> bool:
    low, middle, high = np.quantile(others, [0.01, 0.5, 0.99], method="nearest")
    edge = low if value < middle else high
    on_that_side = np.unique(others.clip(*sorted([edge, middle])))
    steps = np.diff(on_that_side if len(on_that_side) > 1 else np.unique(others)[:2])
    if not len(steps):
        return False
    gap = (value - edge) * np.sign(value - middle)
    least_gap = (_APART if value else _ZERO_APART) * abs(edge - middle)
    # Somebody types a default such as -1. The zeros of a standardised count have many digits.
    has_another_sign = value < 0 <= others.min() and value == round(value, 2)
    return bool(has_another_sign or gap > max(least_gap, 2 * steps.max()))


@saved("repeat chances", "smoothers", "blends", "shares", "floors")
@dataclass(frozen=True, eq=False)
class RepeatChances:
    """The chance that a row's right label is each repeated value.

    Attributes:
        blends: (values, views) the weight of each smoother.
        shares, floors: Each value's share of the rows, and the part of that which is a default.
    """

    smoothers: Smoothers
    blends: Array
    shares: Array
    floors: Array

    @classmethod
    def fit(
        cls, training: TrainingSet, has_value: Array, n_jobs: int | None
    ) -> tuple["RepeatChances", Array]:
        """`has_value` is (rows, values). The held-out chances come with the fit."""
        training = replace(training, targets=has_value * 1.0, weights=None)
        smoothers, each = Smoothers.fit(training, RegressionForest(60, 5, 0.7, n_jobs))
        blends = [
            optimize.nnls(each[:, at] - share, has_value[:, at] - share)[0]
            for at, share in enumerate(training.mean)
        ]
        chances = cls(smoothers, np.array(blends), training.mean, 0 * training.mean)
        return chances, chances._blended(each)

    def __call__(self, rows: Rows) -> Array:
        return self.less_defaults(self._blended(self.smoothers(rows)))

    def less_defaults(self, chances: Array) -> Array:
        rest = (chances - self.floors) / (1 - self.floors)
        return np.clip(rest, _LEAST_CHANCE, 1 - _LEAST_CHANCE)

    def _blended(self, each: Array) -> Array:
        return np.asarray(self.shares + ((each - self.shares[:, None]) * self.blends).sum(axis=-1))
