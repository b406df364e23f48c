"""Which errors a table's numbers hold, once each row has its held-out prediction."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.mixture import SWAPPED, VISIBLE_SPREADS, Mixture
from gx_label_noise.detectors.numbers.regression import Expected, Repeat
from gx_label_noise.detectors.rates import INFORMED_Z, NoiseRate, mixing_error, widened

TAILS = 5
"""The degrees of freedom of right labels. Real residuals have heavier tails than a normal."""
_HEAVY_TAILS = 2.5
"""The same for the low end of the interval. The data hardly tell such tails from errors."""
_LIGHT_TAILS = 10
"""The same for the high end."""
_LEAST_UNIT_SPREADS = 4.0
"""A factor that moves a label by less could be a skew, or a feature that the table lacks."""
_PLAIN_GAIN = 4.0
"""The log likelihood by which other rows' values must beat heavy tails before hidden ones count."""
_MISFIT = 0.005
"""For each row, what a further part gains on honest tables, whose residuals are never exactly a t."""
_UNEXPLAINED = 0.7
"""A default is this common, beside its share of all rows, where the features least expect it."""
_MOST_DEFAULTS = 0.5
"""A value that most rows have is real, unless it stands apart."""
_WIDEST_SPREAD = 0.8
"""Of the predictions' own spread. Beyond it, right labels overlap unrelated ones too much to part them."""

_SHARES = np.linspace(0, 0.95, 40) ** 2
"""The shares of other rows' values at which the ceiling is sought."""
_RULED_OUT = 1.35
"""The fall in log likelihood at the end of a 90% interval."""


def is_narrow(spread: float, predicted: Array, unrelated: float) -> bool:
    """Whether right labels stay near their predictions, beside how far those differ from row to row.

    The more labels are set aside as `unrelated`, the easier the rest are to fit, so the more is asked.
    """
    return bool(spread <= _WIDEST_SPREAD * np.sqrt(1 - unrelated) * np.std(predicted))


def has_strong_features(mixture: Mixture, values: Array, expected: Expected) -> bool:
    scattered = expected.take(~np.isin(values, mixture.repeated))
    spread = float(np.median(mixture.spread(scattered)))
    return is_narrow(spread, scattered.value, mixture.shares[SWAPPED])


def unexplained_share(repeat: Repeat, values: Array, chances: Array) -> float:
    """How common a repeated value is among the third of the rows that least expect it."""
    least_expected = chances <= np.quantile(chances, 1 / 3)
    return min(float(np.mean(values[least_expected] == repeat.value)), repeat.excess)


def is_default(
    repeat: Repeat, unexplained: float, mixture: Mixture, values: Array, expected: Expected
) -> bool:
    """Whether the features do not explain a repeated value, and it is plainly unlike the right labels."""
    has_value = values == repeat.value
    by_chance = 2 * np.sqrt(3 * has_value.sum()) / len(values)
    if unexplained < _UNEXPLAINED * has_value.mean() - by_chance:
        return False
    if repeat.stands_apart:
        return repeat.value != 0 or has_value.mean() < _MOST_DEFAULTS
    is_far = np.median(mixture.distance(values, expected)[has_value]) > VISIBLE_SPREADS / 2
    is_unusual = (
        repeat.excess >= _UNEXPLAINED * has_value.mean() and has_value.mean() < _MOST_DEFAULTS
    )
    return bool(is_far and is_unusual and has_strong_features(mixture, values, expected))


def fitted_mixture(
    start: Mixture, values: Array, expected: Expected, defaults: Collection[float]
) -> Mixture:
    """With these defaults, and any units that many rows are in."""
    mixture = start.with_parts(np.array(defaults), np.zeros(0)).fitted(values, expected)
    plain = [f for f in FACTORS if spreads_moved(mixture, expected, f) >= _LEAST_UNIT_SPREADS]
    if len(factors := common_factors(mixture, values, expected, plain)):
        mixture = mixture.with_parts(mixture.defaults, factors).fitted(values, expected)
    return mixture


def counting_hidden(mixture: Mixture, values: Array, expected: Expected) -> Mixture:
    """Where other rows' values are plain to see, those that happen to look right are counted too."""
    with_hidden = mixture.with_many_hidden().fitted(values, expected)
    if not has_strong_features(with_hidden, values, expected):
        return mixture
    no_swaps = replace(mixture, density=0 * mixture.density)
    rivals = (replace(no_swaps, tails=t).fitted(values, expected) for t in (_HEAVY_TAILS, TAILS))
    rival = max(each.log_likelihood(values, expected) for each in rivals)
    is_plain = with_hidden.log_likelihood(values, expected) > rival + _PLAIN_GAIN + _MISFIT * len(
        values
    )
    return with_hidden if is_plain else mixture


def most_unrelated(mixture: Mixture, values: Array, expected: Expected) -> float:
    """The largest share of other rows' values, visible or not, that the labels do not rule out."""
    log_densities = replace(mixture, counts_hidden=True).log_densities(values, expected)
    others = np.delete(mixture.shares, SWAPPED)[:, None]
    rest = special.logsumexp(np.delete(log_densities, SWAPPED, 0), 0, others / others.sum())
    ratio = np.exp(np.minimum(log_densities[SWAPPED] - rest, 100))
    fits = np.log1p(_SHARES[:, None] * (ratio - 1)).sum(axis=1)
    return float(_SHARES[fits >= fits.max() - _RULED_OUT][-1])


def rate_of(mixture: Mixture, values: Array, expected: Expected) -> NoiseRate:
    """The interval spans heavier and lighter tails for right labels."""
    scores = special.expit(mixture.log_odds(values, expected))
    if not _can_tell(mixture, values, expected, scores):
        return NoiseRate(float(scores.mean()), 0.0, 1.0, False)
    heavy, light = (
        special.expit(
            replace(mixture, tails=tails).fitted(values, expected).log_odds(values, expected)
        )
        for tails in (_HEAVY_TAILS, _LIGHT_TAILS)
    )
    estimate, error = scores.mean(), mixing_error(len(scores), scores.sum(), float(scores @ scores))
    below = max(estimate - heavy.mean(), 0) + error
    return widened(estimate, below, max(light.mean() - estimate, 0) + error + 0.5 / len(scores))


def _can_tell(mixture: Mixture, values: Array, expected: Expected, scores: Array) -> bool:
    """The features must say something about the labels, and some labels must be able to look wrong."""
    is_scattered = ~np.isin(values, mixture.repeated)
    in_one_unit = is_scattered & ~mixture.has_a_cause(values, expected)
    pairs = [(values[rows], expected.value[rows]) for rows in (is_scattered, in_one_unit)]
    pairs += [(values == v, expected.repeats[:, at]) for at, v in enumerate(mixture.repeated)]
    if max(_association(*pair) for pair in pairs) < INFORMED_Z:
        return False
    ends = (np.full(len(values), end) for end in (values.min(), values.max()))
    farthest = np.maximum(*(mixture.surprise(end, expected) for end in ends))
    return bool(np.median(farthest) >= VISIBLE_SPREADS or (scores > 0.5).any())


def _association(values: Array, predicted: Array) -> float:
    """Their rank correlation, in standard errors."""
    ranks = stats.rankdata([values, predicted], axis=1)
    return (
        float(np.corrcoef(ranks)[0, 1] * np.sqrt(len(values)))
        if np.ptp(ranks, axis=1).all()
        else 0.0
    )


_LARGER = np.array([10, 100, 1000, 1e6, 2.2046, 2.54, 1.609, 3.281, 12, 60])
FACTORS = np.r_[_LARGER, 1 / _LARGER]
"""Powers of ten, and the factors of pounds, inches, miles, feet, dozens and minutes."""
_UNUSUAL_FACTOR_COST = 4.0
"""In log likelihood. Powers of ten are by far the commonest slips, so they win a near tie."""
_LEAST_GAIN = 8.0
"""The log likelihood that a unit must add. Chance gives that to one of twenty factors once in 1,000 tables."""
_MOST_UNITS = 3
"""Further units are still wrong, as wild values."""
_UNIT_SHARES = np.linspace(0.05, 0.999, 14)[:, None] ** 2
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
        gains = np.array([np.log1p(_UNIT_SHARES * (ratio - 1)).sum(axis=1) for ratio in ratios])
        gains -= _cost(tried)[:, None]
        best, place = np.unravel_index(gains.argmax(), gains.shape)
        if gains[best, place] < _LEAST_GAIN or tried[best] in chosen:
            break
        share = _UNIT_SHARES[place, 0]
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
