"""Where the fit starts: which rows a large accident may have struck.

A regression learns any error that many rows share, and then finds the labels right. So quick fits
first look for the two ways in which that happens: another unit, and values from other rows.
"""

from dataclasses import replace

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.rows import TrainingSet
from gx_label_noise.detectors.numbers.errors import FACTORS, is_narrow
from gx_label_noise.detectors.numbers.mixture import log_student
from gx_label_noise.detectors.numbers.regression import quick_prediction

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
        residuals = logs - quick_prediction(
            replace(training, targets=repaired, weights=usable * 1.0)
        )
        is_high = usable & (residuals > _best_cut(residuals[usable]))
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


def _best_cut(numbers: Array) -> float:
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
        right = special.expit(
            log_student(distance, 5) - np.log(spread) - unrelated - special.logit(share)
        )
        pull = right * 6 / (5 + distance**2)
        line = np.linalg.lstsq(design * np.sqrt(pull)[:, None], scores * np.sqrt(pull))[0]
        spread = max(np.sqrt(pull @ (scores - design @ line) ** 2 / (right.sum() + 1e-9)), 0.02)
        share = np.clip(1 - right.mean(), 1e-3, 0.999)
    return right, is_narrow(spread, design @ line, share)
