"""Which errors a table's numbers hold, once each row has its held-out prediction."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.rows import TrainingSet
from gx_label_noise.detectors.numbers.mixture import SWAPPED, VISIBLE_SPREADS, Mixture, log_student
from gx_label_noise.detectors.numbers.regression import Expected, Repeat, quick_prediction
from gx_label_noise.detectors.rates import INFORMED_Z, NoiseRate, mixing_error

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


def pile_of(
    repeat: Repeat, chances: Array, mixture: Mixture, values: Array, expected: Expected
) -> Repeat:
    """A repeated value is a default if the features do not explain it, and it is plainly unlike the right labels."""
    has_value = values == repeat.value
    share, by_chance = float(has_value.mean()), 2 * np.sqrt(3 * has_value.sum()) / len(values)
    # How common it is among the third of the rows that least expect it.
    least_expected = chances <= np.quantile(chances, 1 / 3)
    unexplained = min(float(has_value[least_expected].mean()), repeat.excess)
    if repeat.stands_apart:
        is_unlike = repeat.value != 0 or share < _MOST_DEFAULTS
    else:
        is_far = np.median(mixture.distance(values, expected)[has_value]) > VISIBLE_SPREADS / 2
        is_unusual = repeat.excess >= _UNEXPLAINED * share and share < _MOST_DEFAULTS
        is_unlike = is_far and is_unusual and has_strong_features(mixture, values, expected)
    if is_unlike and unexplained >= _UNEXPLAINED * share - by_chance:
        is_sure = repeat.stands_apart and repeat.value != 0
        return repeat._replace(share=share, is_counted=True, is_sure=is_sure)
    # The features expect a cap just where it cuts labels off. Zero is where many quantities end.
    may_be_a_cap = repeat.value != 0 and repeat.value in (values.min(), values.max())
    return repeat._replace(share=repeat.excess if may_be_a_cap else unexplained)


def fitted_mixture(
    start: Mixture, values: Array, expected: Expected, defaults: Collection[float]
) -> Mixture:
    """With these defaults, and any units that many rows are in."""
    mixture = start.with_parts(np.array(defaults), np.zeros(0)).fitted(values, expected)
    plain = FACTORS[spreads_moved(mixture, expected, FACTORS) >= _LEAST_UNIT_SPREADS]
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
    by_chance = _MISFIT * len(values)
    is_plain = with_hidden.log_likelihood(values, expected) > rival + _PLAIN_GAIN + by_chance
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
    rivals = (replace(mixture, tails=tails) for tails in (_HEAVY_TAILS, _LIGHT_TAILS))
    fits = (rival.fitted(values, expected) for rival in rivals)
    heavy, light = (special.expit(each.log_odds(values, expected)) for each in fits)
    estimate, error = scores.mean(), mixing_error(len(scores), scores.sum(), float(scores @ scores))
    below = max(estimate - heavy.mean(), 0) + error
    above = max(light.mean() - estimate, 0) + error + 0.5 / len(scores)
    return NoiseRate.around(estimate, below, above)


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
    if np.ptp(ranks, axis=1).all():
        return float(np.corrcoef(ranks)[0, 1] * np.sqrt(len(values)))
    return 0.0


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


def spreads_moved(mixture: Mixture, expected: Expected, factors: Array) -> Array:
    """How far each factor would move a typical right label."""
    right = mixture.scale.back(expected.value)
    return np.array([np.median(mixture.distance(right * factor, expected)) for factor in factors])


def common_factors(mixture: Mixture, values: Array, expected: Expected, tried: Array) -> Array:
    """The factors among `tried` that explain many labels better than the mixture does, best first."""
    chosen: list[float] = []
    log_density = special.logsumexp(mixture.log_parts(values, expected), axis=0)
    in_unit = [mixture.log_in_unit(values, expected, factor) for factor in tried]
    while len(tried) and len(chosen) < _MOST_UNITS:
        ratios = (np.exp(np.minimum(each - log_density, 100)) for each in in_unit)
        gains = np.array([np.log1p(_UNIT_SHARES * (ratio - 1)).sum(axis=1) for ratio in ratios])
        gains -= _UNUSUAL_FACTOR_COST * ~is_power_of_ten(tried)[:, None]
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
    costs = _UNUSUAL_FACTOR_COST * np.r_[-np.ones(len(mixture.factors)), ~is_power_of_ten(FACTORS)]
    distances = mixture.distance(values / factors[:, None], expected)
    best = (distances**2 / 2 + costs[:, None]).argmin(axis=0)
    remaining = distances[best, np.arange(len(values))]

    fits = (remaining < 2 * VISIBLE_SPREADS) & (remaining < mixture.distance(values, expected) / 3)
    # Near zero every factor fits, and so none means anything.
    telling = mixture.distance(0 * values, expected) > VISIBLE_SPREADS
    is_common = (best < len(mixture.factors)) & (values != 0)
    return np.where(fits & (telling | is_common), factors[best], np.nan)


# Where the fit starts: which rows a large accident may have struck.
#
# A regression learns any error that many rows share, and then finds the labels right. So quick fits
# first look for the two ways in which that happens: another unit, and values from other rows.

_LEAST_UNIT_GAP = np.log(1.5)
"""Just below the smallest known factor, that of miles."""
_WIDE_GAP = np.log(6)
"""Honest labels seldom fall into groups this far apart. A narrower gap needs more evidence."""
_NARROW_TOLERANCE = 0.05
"""A narrow gap must match a factor's to this share of itself, since small factors lie close together."""
_LEAST_VALUES = 30
"""With fewer different labels, as ratings have, a narrow gap is only the step between two of them."""
_FIRST_SEPARATION = 3.0
"""In standard deviations. A narrow gap that is less plain at first is not worth further rounds."""
_SHRUNK = 0.7
"""Until the rows are repaired, the regression takes up some of that gap."""
_LEAST_ROWS = 20
"""Fewer rows fall into two groups by chance."""
_UNIT_TOLERANCE = 0.25
"""Two groups are in different units if the log of their ratio is this near to that of a known factor."""
_LEAST_SEPARATION = 4.0
"""In standard deviations. One group that is cut in two gives at most 3.5."""
_UNIT_ROUNDS = 3
"""Each round repairs the rows found so far, which sharpens the next round's regression."""
_MOST_ROUNDS = 6
"""Of the search for unrelated values. It settles in about four when 40% of the rows are wrong."""
_LEAST_UNRELATED = 0.06
"""A smaller share of unrelated values does not mislead the regression."""


def in_another_unit(training: TrainingSet, values: Array) -> Array:
    """Marks the smaller of two groups of rows that differ by a known factor, if there are such groups."""
    assert training.weights is not None
    usable, nobody = (values != 0) & (training.weights > 0), np.zeros(len(values), bool)
    if usable.sum() < _LEAST_ROWS:
        return nobody
    logs = np.log(np.abs(np.where(usable, values, 1)))
    is_high, gap, may_be_narrow = nobody, 0.0, len(np.unique(values)) >= _LEAST_VALUES
    for _ in range(_UNIT_ROUNDS):
        repaired = (logs - gap * is_high)[:, None]
        repaired_set = replace(training, targets=repaired, weights=usable * 1.0)
        residuals = logs - quick_prediction(repaired_set)
        is_high = usable & (residuals > best_cut(residuals[usable]))
        groups = residuals[is_high], residuals[usable & ~is_high]
        if min(map(len, groups)) < 3:
            return nobody
        gap = float(np.median(groups[0]) - np.median(groups[1]))
        spread = 1.48 * np.median(np.concatenate([np.abs(g - np.median(g)) for g in groups]))
        is_plain = gap >= max(_SHRUNK * _LEAST_UNIT_GAP, _FIRST_SEPARATION * spread)
        if gap < _SHRUNK * _WIDE_GAP and not (is_plain and may_be_narrow):
            return nobody

    tolerance = _UNIT_TOLERANCE if gap >= _WIDE_GAP else _NARROW_TOLERANCE * gap
    is_a_unit = np.abs(np.log(FACTORS) - gap).min() < tolerance
    smaller = min(usable & ~is_high, is_high, key=np.count_nonzero)
    return smaller if is_a_unit and gap >= _LEAST_SEPARATION * spread else nobody


def best_cut(numbers: Array) -> float:
    """The cut that leaves the least variance within its two sides (Otsu's method)."""
    ordered = np.sort(numbers - numbers.mean())
    n_below = np.arange(1, len(ordered))
    best = np.argmax(np.cumsum(ordered)[:-1] ** 2 / (n_below * (len(ordered) - n_below)))
    return float(ordered[best : best + 2].mean() + numbers.mean())


def normal_scores(values: Array) -> Array:
    """The ranks, spread as a standard normal is. No unit or wild value can stretch them."""
    return np.asarray(special.ndtri(stats.rankdata(values) / (len(values) + 1)))


def related_to_features(training: TrainingSet, values: Array) -> Array:
    """The training weights, lowered for rows whose values seem unrelated, if many are and that is plain."""
    assert training.weights is not None
    usable, scores = training.weights > 0, np.zeros(len(values))
    scores[usable] = normal_scores(values[usable])
    weights, share = training.weights, 0.0
    for _ in range(_MOST_ROUNDS):
        predicted = quick_prediction(replace(training, targets=scores[:, None], weights=weights))
        last_share, weights = share, training.weights.copy()
        right, narrow = _chances_of_right(scores[usable], predicted[usable])
        weights[usable] *= right.round(3)
        share = 1 - right.mean()
        if share < _LEAST_UNRELATED / 2 or share > 0.8 or abs(share - last_share) < 0.01:
            break
    is_plain = _LEAST_UNRELATED <= share <= 0.8 and narrow
    return weights if is_plain else training.weights


def _chances_of_right(scores: Array, predicted: Array) -> tuple[Array, bool]:
    """A t around a straight line through the predictions, beside a standard normal. With whether it is narrow.

    The line undoes the shrinkage that unrelated values cause in the predictions.
    """
    design = np.c_[np.ones(len(scores)), predicted]
    line, share, spread = np.array([0.0, 1.0]), 0.2, 0.3
    unrelated = stats.norm.logpdf(scores)
    for _ in range(30):
        distance = (scores - design @ line) / spread
        related = log_student(distance, 5) - np.log(spread)
        right = special.expit(related - unrelated - special.logit(share))
        pull = right * 6 / (5 + distance**2)
        line = np.linalg.lstsq(design * np.sqrt(pull)[:, None], scores * np.sqrt(pull))[0]
        spread = max(np.sqrt(pull @ (scores - design @ line) ** 2 / (right.sum() + 1e-9)), 0.02)
        share = np.clip(1 - right.mean(), 1e-3, 0.999)
    return right, is_narrow(spread, design @ line, share)
