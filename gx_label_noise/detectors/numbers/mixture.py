"""How a number comes about, on a scale that makes the labels symmetric."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage, special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.rates import PRIOR_RIGHT_ROWS, PRIOR_WRONG_ROWS
from gx_label_noise.saving import saved

_COST_OF_A_BEND = 0.03
"""A bend must remove this much skew, so that labels that are nearly symmetric keep their own scale."""
_CLEARANCE = 0.5
"""Of the labels' lower half. An origin any nearer to the lowest labels would tear those off instead."""


@saved("number scale", "bend", "origin", "centre", "unit")
@dataclass(frozen=True)
class Scale:
    """asinh where that makes the labels more symmetric, then centred and scaled robustly.

    Attributes:
        bend: Labels much farther than this from `origin` are on a logarithmic scale. None is a straight scale.
        origin: Zero, or a point below labels of both signs, which a bend at zero would tear in two.
    """

    bend: float | None
    origin: float = 0.0
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, values: Array) -> "Scale":
        quantiles = np.quantile(values, [[0.1, 0.02], [0.5, 0.5], [0.9, 0.98]])
        (low, lowest), (middle, _), (high, _) = quantiles.tolist()
        origin = lowest - _CLEARANCE * (middle - lowest) if low < 0 < high else 0.0
        typical = float(np.median(np.abs(values[values != origin] - origin)))

        def skew(bend: float | None) -> float:
            low, middle, high = cls(bend, origin)(quantiles)
            lopsided = np.abs(high + low - 2 * middle) / (high - low + 1e-300)
            return float(lopsided.mean() + _COST_OF_A_BEND * (bend is not None))

        bend = min([None, typical, typical / 10, typical / 100], key=skew)
        bent = cls(bend, origin)(values)
        spread = np.ptp(np.quantile(bent, [0.16, 0.84])) / 2
        spread = spread or np.abs(bent - np.median(bent)).mean()
        return cls(bend, origin, float(np.median(bent)), float(spread))

    def __call__(self, values: Array) -> Array:
        bent = values if self.bend is None else np.arcsinh((values - self.origin) / self.bend)
        return np.asarray(np.clip((bent - self.centre) / self.unit, -1e12, 1e12))

    def back(self, scaled: Array) -> Array:
        bent = scaled * self.unit + self.centre
        if self.bend is None:
            return np.asarray(bent)
        return np.asarray(np.sinh(np.clip(bent, -600, 600)) * self.bend + self.origin)

    def log_slope(self, values: Array) -> Array:
        """The log of the scale's slope, which turns a density on the scale into one of labels."""
        stretch = 1.0 if self.bend is None else np.hypot(values - self.origin, self.bend)
        return np.full(len(values), -np.log(stretch * self.unit))


# A right label is one of the repeated values, or else a Student t around its prediction. A wrong label is
# another row's value, a wild value, a default, or a right value in another unit.

VISIBLE_SPREADS = 2.5
"""A label nearer than this to its prediction looks right whatever it is."""
_POINT_DENSITY = 10.0
"""The density that stands for all the probability at one value."""
_WILD_SPREAD = 3.0
"""The width of the Cauchy that wild values come from, in units of the labels' own spread."""
_LEAST_WIDTH = 0.3
"""The t may not be narrower than this share of the predicted spread, or it could shrink onto a few rows."""
_ROUNDING_SPREAD = 0.4
"""In steps between rounded labels. A narrower curve would give one value more than all the probability."""
_LEAST_SPREAD = 0.005
"""Of the labels' own spread. Closer agreement than this is not asked of any label."""
_HIDDEN_AT_START = 0.2
"""A share of other rows' values from which a fit reaches both none and most."""
_WIDTH_AT_START = 0.7
"""Such a share widens the predicted spread by about the inverse of this."""
_STEPS = 20
"""Of expectation-maximisation. The shares settle to a tenth of a point by then."""
_GRID = np.linspace(-12, 12, 961)
"""Where the labels' own density is tabulated, on the scale."""
SWAPPED = 1
"""The place among the parts of other rows' values."""
FIRST_CAUSE = 3
"""The place of the first part that has a known cause: a default, or another unit."""


def log_student(distance: Array, tails: float) -> Array:
    """The log density of Student's t with `tails` degrees of freedom."""
    constant = -special.betaln(tails / 2, 0.5) - np.log(tails) / 2
    return np.asarray(constant - (tails + 1) / 2 * np.log1p(distance**2 / tails))


def _typical_step(scaled: Array) -> float:
    """From a label to the next value that occurs. Few are larger, since a bent scale makes them uneven."""
    distinct, counts = np.unique(scaled, return_counts=True)
    steps = np.repeat(np.diff(distinct), np.maximum(counts[:-1], counts[1:]))
    return float(np.quantile(steps, 0.75)) if len(steps) else 1.0


def _density(scaled: Array, least_bandwidth: float) -> Array:
    """On `_GRID`. Silverman's bandwidth blurs labels with several peaks, so narrower ones are tried too."""
    counts = np.histogram(scaled, len(_GRID), (_GRID[0], _GRID[-1]))[0] / len(scaled)
    step, usual = _GRID[1] - _GRID[0], 0.9 * len(scaled) ** -0.2

    def smoothed(bandwidth: float) -> Array:
        return np.asarray(ndimage.gaussian_filter1d(counts, bandwidth / step) / step)

    def held_out_fit(bandwidth: float) -> float:
        own = 1 / (np.sqrt(2 * np.pi) * bandwidth * len(scaled))
        return float(counts @ np.log(np.maximum(smoothed(bandwidth) - own, 1 / len(scaled))))

    bandwidths = np.maximum(usual / np.array([1, 2, 4]), max(least_bandwidth, step))
    return smoothed(max(bandwidths, key=held_out_fit))


@saved("number mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    """The parts of the mixture, and their shares.

    Attributes:
        density: The density on `_GRID` of the labels that are not `repeated`.
        least_spread: What rounding alone adds to the spread, as with counts and ratings.
        tails, width: The t's degrees of freedom, and its width in predicted spreads.
        defaults, factors: The default values, and the factors of other units.
        shares: Of right labels, other rows' values, wild values, each default and each factor.
        counts_hidden: Whether other rows' values count even where they happen to look right.
    """

    scale: Scale
    density: Array
    repeated: Array
    repeated_shares: Array
    least_spread: float
    tails: float
    width: float = 1.0
    defaults: Array = field(default_factory=lambda: np.zeros(0))
    factors: Array = field(default_factory=lambda: np.zeros(0))
    shares: Array = field(default_factory=lambda: np.array([0.95, 0.03, 0.02]))
    counts_hidden: bool = False

    @classmethod
    def start(cls, scale: Scale, values: Array, repeated: Array, tails: float) -> "Mixture":
        """`values` are the labels from which another row's value may come."""
        has_value = values[:, None] == repeated
        scaled = scale(values[~has_value.any(axis=1)])
        least_spread = max(_ROUNDING_SPREAD * _typical_step(scaled), _LEAST_SPREAD)
        density = _density(scaled, least_spread) * len(scaled) / len(values)
        return cls(scale, density, repeated, has_value.mean(axis=0), least_spread, tails)

    def with_parts(self, defaults: Array, factors: Array) -> "Mixture":
        """The same with these defaults and units, and shares to start a fit from."""
        shares = np.r_[self.shares[:FIRST_CAUSE], np.full(len(defaults) + len(factors), 0.05)]
        return replace(self, defaults=defaults, factors=factors, shares=shares / shares.sum())

    def with_many_hidden(self) -> "Mixture":
        """A start with a narrow t, since a wide one holds other rows' values and never lets them go."""
        shares = self.shares + _HIDDEN_AT_START * (np.arange(len(self.shares)) == SWAPPED)
        width = min(self.width, 1.0) * _WIDTH_AT_START
        return replace(self, counts_hidden=True, shares=shares / shares.sum(), width=width)

    def fitted(self, values: Array, expected: Expected) -> "Mixture":
        """The shares and the width that fit best, by expectation-maximisation."""
        mixture, is_scattered = self, ~np.isin(values, self.repeated)
        for _ in range(_STEPS):
            parts = special.softmax(mixture.log_parts(values, expected), axis=0)
            squared = mixture.distance(values, expected) ** 2
            pull = (self.tails + 1) / (self.tails + squared)
            stretch = np.sqrt(np.average(pull * squared, weights=parts[0] * is_scattered + 1e-30))
            counts = parts.sum(axis=1) + 0.5
            width = max(mixture.width * stretch, _LEAST_WIDTH)
            mixture = replace(mixture, width=float(width), shares=counts / counts.sum())
        return mixture

    def with_fitted_shares(self, values: Array, expected: Expected) -> "Mixture":
        """The same against a reference: the width stays, and the prior counts as a few rows."""
        n_errors = len(self.shares) - 1
        prior_rows = np.r_[PRIOR_RIGHT_ROWS, np.full(n_errors, PRIOR_WRONG_ROWS / n_errors)]
        log_densities, shares = self.log_densities(values, expected), self.shares
        for _ in range(5 * _STEPS):
            parts = special.softmax(log_densities + np.log(shares)[:, None], axis=0)
            shares = (parts.sum(axis=1) + prior_rows) / (len(values) + prior_rows.sum())
        return replace(self, shares=shares)

    def spread(self, expected: Expected) -> Array:
        """The width of each row's t, on the scale."""
        return np.asarray(np.hypot(self.width * expected.spread, self.least_spread))

    def distance(self, values: Array, expected: Expected) -> Array:
        """From each label to the predicted value, in spreads."""
        gap = np.abs(self.scale(values) - expected.value)
        return np.asarray(gap / self.spread(expected))

    def _chance_of_its_sort(self, values: Array, expected: Expected) -> tuple[Array, Array]:
        """Which labels are repeated values, and the chance of that value, or else of having none of them."""
        has_value = values[..., None] == self.repeated
        is_repeated, of_none = has_value.any(axis=-1), np.prod(1 - expected.repeats, axis=-1)
        of_value = (expected.repeats * has_value).sum(axis=-1)
        return is_repeated, np.where(is_repeated, of_value, of_none)

    def surprise(self, values: Array, expected: Expected) -> Array:
        """`distance`, where a repeated value is as far as a normal's tail of the same chance."""
        is_repeated, chance = self._chance_of_its_sort(values, expected)
        by_chance, distance = -special.ndtri(chance / 2), self.distance(values, expected)
        nearer = np.minimum(by_chance, distance)
        return np.where(is_repeated, nearer, np.maximum(by_chance, distance))

    def log_right(self, values: Array, expected: Expected) -> Array:
        is_repeated, chance = self._chance_of_its_sort(values, expected)
        scattered = log_student(self.distance(values, expected), self.tails)
        scattered -= np.log(self.spread(expected))
        # A heap also holds the scattered labels that round to it, which seldom exceed a fiftieth.
        heaped = np.log(_POINT_DENSITY * chance + np.exp(scattered) / 5)
        return np.where(is_repeated, heaped, np.log(chance) + scattered)

    def log_in_unit(self, values: Array, expected: Expected, factor: float) -> Array:
        """The log density of right labels that were multiplied by `factor`. Zero has no unit."""
        stretch = self.scale.log_slope(values / factor) - self.scale.log_slope(values)
        log_density = self.log_right(values / factor, expected) + stretch - np.log(factor)
        return np.where((values == 0) | np.isin(values, self.repeated), -np.inf, log_density)

    def log_densities(self, values: Array, expected: Expected) -> Array:
        """(parts, rows) of each label under each part, on the scale."""
        scaled, has_value = self.scale(values), values[:, None] == self.repeated
        is_repeated, surprise = has_value.any(axis=1), self.surprise(values, expected)
        visible = -np.logaddexp(0, -6 * np.log(surprise / VISIBLE_SPREADS + 1e-9))
        swapped = np.interp(scaled, _GRID, self.density, 0, 0)
        swapped = np.where(is_repeated, _POINT_DENSITY * has_value @ self.repeated_shares, swapped)
        wild = log_student(scaled / _WILD_SPREAD, 1) - np.log(_WILD_SPREAD)
        return np.array(
            [
                self.log_right(values, expected),
                np.log(swapped + 1e-30) + visible * (not self.counts_hidden),
                np.where(is_repeated, -np.inf, wild + visible),
                *(np.where(values == d, np.log(_POINT_DENSITY), -np.inf) for d in self.defaults),
                *(self.log_in_unit(values, expected, factor) for factor in self.factors),
            ]
        )

    def log_parts(self, values: Array, expected: Expected) -> Array:
        return np.asarray(np.log(self.shares)[:, None] + self.log_densities(values, expected))

    def has_a_cause(self, values: Array, expected: Expected) -> Array:
        """Marks the labels that a default or another unit explains best."""
        return np.asarray(self.log_parts(values, expected).argmax(axis=0) >= FIRST_CAUSE)

    def log_likelihood(self, values: Array, expected: Expected) -> float:
        return float(special.logsumexp(self.log_parts(values, expected), axis=0).sum())

    def log_odds(self, values: Array, expected: Expected) -> Array:
        """That each label is wrong."""
        right, *wrong = self.log_parts(values, expected)
        return np.asarray(special.logsumexp(wrong, axis=0) - right)
