"""How a number comes about: right, or wrong in one of several ways.

A right label is a Student t around its prediction. A wrong one is another row's value, a wild value,
a default, or a right value in another unit.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.numbers.scale import Scale
from gx_label_noise.saving import saved

VISIBLE_SPREADS = 2.5
"""A label nearer than this to its prediction looks right whatever it is, and is not counted."""
_POINT_DENSITY = 10.0
"""The density that stands for a default, which has all its probability at one value."""
_WILD_SPREAD = 3.0
"""The width of the Cauchy that wild values come from, in units of the labels' own spread."""
_LEAST_WIDTH = 0.3
"""The t may not be narrower than this share of the predicted spread, or it could shrink onto a few rows."""
_STEPS = 25
"""Of expectation-maximisation. The shares settle to a tenth of a point well before that."""
_GRID = np.linspace(-12, 12, 961)
"""Where the labels' own density is tabulated, on the scale."""


def log_student(distance: Array, tails: float) -> Array:
    """The log density of Student's t with `tails` degrees of freedom."""
    constant = -special.betaln(tails / 2, 0.5) - np.log(tails) / 2
    return np.asarray(constant - (tails + 1) / 2 * np.log1p(distance**2 / tails))


@saved("number mixture", "scale", "density", "tails", "width", "defaults", "factors", "shares")
@dataclass(frozen=True, eq=False)
class Mixture:
    """The parts of the mixture, and their shares.

    Attributes:
        density: The labels' own density on `_GRID`.
        tails, width: The t's degrees of freedom, and its width in predicted spreads.
        defaults, factors: The default values, and the factors of other units.
        shares: Of right labels, other rows' values, wild values, each default and each factor.
    """

    scale: Scale
    density: Array
    tails: float
    width: float
    defaults: Array
    factors: Array
    shares: Array

    @classmethod
    def start(cls, scale: Scale, values: Array, tails: float) -> "Mixture":
        counts = np.histogram(scale(values), len(_GRID), (_GRID[0], _GRID[-1]))[0] / len(values)
        step, bandwidth = _GRID[1] - _GRID[0], 0.9 * len(values) ** -0.2
        density = ndimage.gaussian_filter1d(counts, bandwidth / step) / step
        nothing = np.zeros(0)
        return cls(scale, density, tails, 1.0, nothing, nothing, nothing).with_parts(
            nothing, nothing
        )

    def with_parts(self, defaults: Array, factors: Array) -> "Mixture":
        """The same with these defaults and units, and shares to start a fit from."""
        wrong = np.full(2 + len(defaults) + len(factors), 0.02)
        return replace(self, defaults=defaults, factors=factors, shares=np.r_[0.95, wrong])

    def fitted(
        self, values: Array, expected: Expected, prior_rows: Array | float = 0.5
    ) -> "Mixture":
        """The shares and the width that fit best, by expectation-maximisation."""
        mixture = self
        for _ in range(_STEPS):
            parts = mixture.chances_of_parts(values, expected)
            squared = mixture.distance(values, expected) ** 2
            pull = (self.tails + 1) / (self.tails + squared)
            stretch = np.sqrt(np.average(pull * squared, weights=parts[0] + 1e-12))
            counts = parts.sum(axis=1) + prior_rows
            width = max(mixture.width * stretch, _LEAST_WIDTH)
            mixture = replace(mixture, width=float(width), shares=counts / counts.sum())
        return mixture

    def with_fitted_shares(self, values: Array, expected: Expected, prior_rows: Array) -> "Mixture":
        """The same, but the width stays."""
        log_densities, shares = self.log_densities(values, expected), self.shares
        for _ in range(4 * _STEPS):
            parts = special.softmax(log_densities + np.log(shares)[:, None], axis=0)
            shares = (parts.sum(axis=1) + prior_rows) / (len(values) + prior_rows.sum())
        return replace(self, shares=shares)

    def distance(self, values: Array, expected: Expected) -> Array:
        """From each label to its prediction, in spreads."""
        gap = np.abs(self.scale(values) - expected.value)
        return np.asarray(gap / (self.width * expected.spread))

    def log_right(self, values: Array, expected: Expected) -> Array:
        log_density = log_student(self.distance(values, expected), self.tails)
        return np.asarray(log_density - np.log(self.width * expected.spread))

    def log_in_unit(self, values: Array, expected: Expected, factor: float) -> Array:
        """The log density of right labels that were multiplied by `factor`. Zero has no unit."""
        stretch = self.scale.log_slope(values / factor) - self.scale.log_slope(values)
        log_density = self.log_right(values / factor, expected) + stretch - np.log(factor)
        return np.where(values == 0, -np.inf, log_density)

    def log_densities(self, values: Array, expected: Expected) -> Array:
        """(parts, rows) of each label under each part, on the scale."""
        scaled, distance = self.scale(values), self.distance(values, expected)
        visible = -np.logaddexp(0, -6 * np.log(distance / VISIBLE_SPREADS + 1e-9))
        swapped = np.log(np.interp(scaled, _GRID, self.density, 0, 0) + 1e-30)
        wild = log_student(scaled / _WILD_SPREAD, 1) - np.log(_WILD_SPREAD)
        defaults = [np.where(values == d, np.log(_POINT_DENSITY), -np.inf) for d in self.defaults]
        return np.array(
            [
                self.log_right(values, expected),
                *(part + visible for part in (swapped, wild, *defaults)),
                *(self.log_in_unit(values, expected, factor) for factor in self.factors),
            ]
        )

    def log_parts(self, values: Array, expected: Expected) -> Array:
        return np.asarray(np.log(self.shares)[:, None] + self.log_densities(values, expected))

    def chances_of_parts(self, values: Array, expected: Expected) -> Array:
        return np.asarray(special.softmax(self.log_parts(values, expected), axis=0))

    def log_odds(self, values: Array, expected: Expected) -> Array:
        """That each label is wrong."""
        right, *wrong = self.log_parts(values, expected)
        return np.asarray(special.logsumexp(wrong, axis=0) - right)


def defaults_among(values: Array, scale: Scale) -> Array:
    """The lowest or highest value, if a few rows repeat it and it stands apart, as 0 or 999 may."""
    distinct, counts = np.unique(values, return_counts=True)
    gaps, counts = np.diff(scale(distinct)), counts[[0, -1]]
    if len(gaps) < 10:
        return distinct[:0]
    stands_apart = gaps[[0, -1]] > max(5 * np.median(gaps), 0.1)
    return np.asarray(
        distinct[[0, -1]][stands_apart & (counts >= 3) & (counts <= 0.2 * len(values))]
    )
