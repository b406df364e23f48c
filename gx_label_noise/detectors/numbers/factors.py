"""Labels in another unit: the factor that they were multiplied by."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.mixture import VISIBLE_SPREADS, Mixture
from gx_label_noise.detectors.numbers.regression import Expected

_LARGER = np.array([10, 100, 1000, 1e6, 2.2046, 2.54, 1.609, 3.281, 12, 60])
FACTORS = np.r_[_LARGER, 1 / _LARGER]
"""Powers of ten, and the factors of pounds, inches, miles, feet, dozens and minutes."""
_UNUSUAL_FACTOR_COST = 4.0
"""In log likelihood. Powers of ten are by far the commonest slips, so they win a near tie."""
_LEAST_GAIN = 8.0
"""The log likelihood that a unit must add. Chance gives that to one of twenty factors once in 1,000 tables."""
_MOST_UNITS = 3
"""Further units are still wrong, as wild values."""
_SHARES = np.linspace(0.05, 0.999, 14)[:, None] ** 2
"""The shares of rows that a unit is tried at."""


def is_power_of_ten(factors: Array | float) -> Array:
    return np.asarray(np.log10(factors).round(9) % 1 == 0)


def _cost(factors: Array) -> Array:
    return np.asarray(_UNUSUAL_FACTOR_COST * ~is_power_of_ten(factors))


def spreads_moved(mixture: Mixture, expected: Expected, factor: float) -> float:
    """How far that factor would move a typical right label."""
    return float(np.median(mixture.distance(mixture.scale.back(expected.value) * factor, expected)))


def common_factors(
    mixture: Mixture, values: Array, expected: Expected, candidates: Iterable[float]
) -> Array:
    """The candidates that explain many labels better than the mixture does, best first."""
    tried = np.fromiter(candidates, float)
    chosen: list[float] = []
    log_density = special.logsumexp(mixture.log_parts(values, expected), axis=0)
    in_unit = [mixture.log_in_unit(values, expected, factor) for factor in tried]
    while len(tried) and len(chosen) < _MOST_UNITS:
        ratios = (np.exp(np.minimum(each - log_density, 100)) for each in in_unit)
        gains = np.array([np.log1p(_SHARES * (ratio - 1)).sum(axis=1) for ratio in ratios])
        gains -= _cost(tried)[:, None]
        best, place = np.unravel_index(gains.argmax(), gains.shape)
        if gains[best, place] < _LEAST_GAIN or tried[best] in chosen:
            break
        share = _SHARES[place, 0]
        log_density = np.logaddexp(log_density + np.log1p(-share), in_unit[best] + np.log(share))
        chosen.append(tried[best])
    return np.array(chosen)


def factor_of_each(mixture: Mixture, values: Array, expected: Expected) -> Array:
    """The factor that best brings each label back near its expected value, or NaN if none does."""
    factors = np.r_[mixture.factors, FACTORS]
    costs = np.r_[np.full(len(mixture.factors), -_UNUSUAL_FACTOR_COST), _cost(FACTORS)]
    distances = mixture.distance(values / factors[:, None], expected)
    best = (distances**2 / 2 + costs[:, None]).argmin(axis=0)
    remaining = distances[best, np.arange(len(values))]

    fits = (remaining < 2 * VISIBLE_SPREADS) & (remaining < mixture.distance(values, expected) / 3)
    # Near zero every factor fits, and so none means anything.
    telling = mixture.distance(0 * values, expected) > VISIBLE_SPREADS
    is_common = (best < len(mixture.factors)) & (values != 0)
    return np.where(fits & (telling | is_common), factors[best], np.nan)
