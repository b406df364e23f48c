"""Which errors a table's numbers hold, once each row has its held-out prediction."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.factors import FACTORS, common_factors, spreads_moved
from gx_label_noise.detectors.numbers.mixture import SWAPPED, VISIBLE_SPREADS, Mixture
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.numbers.repeated import Repeat
from gx_label_noise.detectors.numbers.start import is_narrow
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
_SHARES = np.linspace(0, 0.95, 40) ** 2
"""The shares of other rows' values at which the ceiling is sought."""
_RULED_OUT = 1.35
"""The fall in log likelihood at the end of a 90% interval."""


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
