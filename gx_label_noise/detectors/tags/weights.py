"""Whether each tag belongs: the clues from the features and the row's other tags, and their weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize, special, stats
from sklearn.linear_model import LogisticRegression

from gx_label_noise.detectors.arrays import Array, look_up, mix
from gx_label_noise.detectors.rates import BY_CHANCE
from gx_label_noise.saving import saved

STRAIGHT_CLUES = np.array([0, 0, 0, 1.0, 1.0, 0, 0, 0])
"""Marks the two clues that are the kernel's and the line's plain predictions."""
N_FEATURE_CLUES = 5
"""The first clues come from the features alone."""
_FOLDS = 5
"""What tags say of each other is learnt this many times, each time without a part of the rows."""
_LEAST_CHANCE = 0.1
"""A chance is kept above this share of the tag's own frequency, so that no clue is infinite."""
_PRIOR_ROWS = 2.0
"""The smoothers' chance counts as this many rows beside the counts of whole lists."""
_RIDGE_ROWS = 5.0
"""The penalty when a tag is regressed on the others. It keeps rare pairs from looking certain."""


def list_keys(tags: Array) -> tuple[Array, Array]:
    """A key for each row's list, and (rows, tags) keys for that list with one tag switched."""
    each = mix(np.arange(tags.shape[1], dtype=np.uint64), np.ones(1))
    own = np.bitwise_xor.reduce(np.where(tags, each, np.uint64(0)), axis=1)
    return own, own[:, None] ^ each


def _log_odds(chances: Array, shares: Array) -> Array:
    """Less those of the tag's own frequency."""
    least = _LEAST_CHANCE * np.minimum(shares, 1 - shares)
    return np.asarray(special.logit(np.clip(chances, least, 1 - least)) - special.logit(shares))


def _feature_clues(smoothed: Array, shares: Array) -> Array:
    """(tags, rows, clues) from the smoothers' (rows, tags, views) predictions."""
    by_view = np.moveaxis(smoothed, -1, 0)
    # A logit stretches a linear smoother's ends, which noise would then have to pull back.
    straight = 4 * (by_view[1:] - shares)
    return np.ascontiguousarray(np.r_[_log_odds(by_view, shares), straight].T)


@saved("tag company", "shares", "lists", "slopes")
@dataclass(frozen=True, eq=False)
class Company:
    """What a row's other tags say of each tag. Each fold has what the other folds showed.

    Attributes:
        shares: Each tag's frequency.
        lists: For each fold, the sorted keys of whole lists, and how often each occurs.
        slopes: For each fold, (tags, tags) each tag's regression on the others.
    """

    shares: Array
    lists: list[tuple[Array, Array]]
    slopes: list[Array]

    @classmethod
    def fit(cls, tags: Array, smoothed: Array, folds: Array) -> "Company":
        keys, residuals = list_keys(tags)[0], tags - smoothed.mean(axis=-1)
        others = [folds % _FOLDS != fold for fold in range(_FOLDS)]
        lists = [np.unique(np.r_[keys[kept], np.uint64(0)], return_counts=True) for kept in others]
        slopes = [_on_the_others(residuals[kept]) for kept in others]
        return cls((tags.sum(axis=0) + 0.5) / (len(tags) + 1), lists, slopes)

    def clues(self, tags: Array, smoothed: Array, folds: Array) -> Array:
        """(tags, rows, clues) the features' clues, and then those of the other tags."""
        chances = smoothed.mean(axis=-1, dtype=np.float64)
        given, same, switched = chances.copy(), np.zeros(tags.shape), np.zeros(tags.shape)
        for fold, ((keys, counts), slopes) in enumerate(zip(self.lists, self.slopes, strict=True)):
            rows, counts = np.maximum(folds, 0) % _FOLDS == fold, np.append(counts, 0)
            given[rows] += (tags - chances)[rows] @ slopes
            own, others = list_keys(tags[rows])
            same[rows] = counts[look_up(keys, own), None]
            switched[rows] = counts[look_up(keys, others)]

        by_regression, base = _log_odds(given, self.shares), special.logit(self.shares)
        prior = special.expit(by_regression + base)
        with_tag = np.where(tags, same, switched) + _PRIOR_ROWS * prior
        without_tag = np.where(tags, switched, same) + _PRIOR_ROWS * (1 - prior)
        by_counts = np.log(with_tag / without_tag) - base
        of_company = np.array([by_regression, by_counts, 4 * (given - chances)]).T
        return np.concatenate([_feature_clues(smoothed, self.shares), of_company], axis=-1)


def _on_the_others(residuals: Array) -> Array:
    """(tags, tags) the ridge regression of each column on the rest, from one inverse."""
    precision = linalg.inv(residuals.T @ residuals + _RIDGE_ROWS * np.eye(residuals.shape[1]))
    return np.asarray(np.eye(len(precision)) - precision / np.diag(precision))


# From each tag's clues to the chance that it belongs, and the rates at which tags go wrong.
#
# Clues are (tags, rows, clues) and tags are (tags, rows) booleans.

_SHARED_PRECISION = 0.3
"""Of the normal prior on the weights that all tags share. It is weak, since every tag informs them."""
_OWN_PRECISION = 6.0
"""The same for a tag's departures from those. It is strong, so that a rare tag stays near them."""
_BIAS_PRECISION = 0.3
"""The same for a tag's bias. It is weak, since a tag's frequency is well known."""
_SHARPNESS = 3.0
"""The prior mean of the weights' sum. Where every row's clues are as strong, a soft model and a
sharp one with errors are equally likely, and this decides for errors."""
_PRIOR_RIGHT_ROWS = 10.0
"""The prior on the noise level counts as this many right rows, which steadies a small table."""
_PRIOR_WRONG_ROWS = 0.75
"""It also counts as this many wrong rows, so that a clean table still ranks its rows."""
_LOWEST_LEVEL = -9.0
"""In log odds: one wrong row in 8,000, which is no noise for any purpose."""
_HIGHEST_LEVEL = 3.0
"""In log odds: nearly every row has a wrong tag."""


@saved("tag weights", "slopes", "bias", "off", "on")
@dataclass(frozen=True, eq=False)
class Weights:
    """`off` and `on` are (tags, 1): the chances that each tag is left off, and put on wrongly."""

    slopes: Array
    bias: Array
    off: Array
    on: Array

    def logits(self, clues: Array) -> Array:
        return np.asarray((clues @ self.slopes[:, :, None])[:, :, 0] + self.bias[:, None])

    def chances(self, clues: Array) -> Array:
        """(tags, rows) that each tag belongs."""
        return np.asarray(special.expit(self.logits(clues)))

    def right_and_wrong(self, chances: Array, tags: Array) -> tuple[Array, Array]:
        """The joint chances of what was seen and its being right, and of its being wrong."""
        right = np.where(tags, chances * (1 - self.off), (1 - chances) * (1 - self.on))
        return right, np.where(tags, (1 - chances) * self.on, chances * self.off)


def level_prior(level: Any) -> Any:
    """The log prior of the noise level, which is the log odds that a row has a wrong tag."""
    on_wrong = _PRIOR_WRONG_ROWS * special.log_expit(level)
    return on_wrong + _PRIOR_RIGHT_ROWS * special.log_expit(-level)


def rates_at(level: float, shares: Array) -> tuple[Array, Array]:
    """`Weights.off` and `Weights.on` at a noise level, if tags are lost as often as they are gained."""
    n_present = shares.sum()
    off, on = (special.expit(level) / 2 / max(n, 1) for n in (n_present, len(shares) - n_present))
    return np.full((len(shares), 1), off), np.full((len(shares), 1), on)


class TagLikelihood:
    """Of the tags seen, with priors. One noise level sets the rates of every tag.

    Its parameters are one flat array: shared slopes, each tag's own slopes and bias, and the level.
    """

    def __init__(self, clues: Array, tags: Array, shares: Array) -> None:
        self.clues, self.tags, self.shares = clues, tags, shares
        n_tags, n_rows, width = clues.shape
        self.sizes = [width, n_tags * width, n_tags, 1]
        self.start = self._each(_SHARPNESS / width, 0, 0, -3)
        self.precisions = self._each(_SHARED_PRECISION, _OWN_PRECISION, _BIAS_PRECISION, 0)
        # So that every parameter moves the likelihood about as much.
        self.step = self._each(n_tags**-0.5, 1, 1, 3) * 5 / np.sqrt(n_rows)

    def _each(self, *values: float) -> Array:
        return np.repeat(np.array(values, float), self.sizes)

    def weights(self, flat: Array) -> Weights:
        shared, own, bias, level = np.split(flat, np.cumsum(self.sizes)[:-1])
        slopes = shared + own.reshape(len(self.shares), -1)
        return Weights(slopes, bias + special.logit(self.shares), *rates_at(level[0], self.shares))

    def loss(self, moves: Array) -> tuple[float, Array]:
        """The negative log posterior and its gradient, at `start + moves * step`."""
        moved = moves * self.step
        weights, logit = self.weights(self.start + moved), self.start[-1] + moved[-1]
        chances, off, on = weights.chances(self.clues), weights.off, weights.on
        seen, level = on + chances * (1 - off - on), special.expit(logit)
        by_seen = np.where(self.tags, 1 / seen, -1 / (1 - seen))
        by_logit = by_seen * (1 - off - on) * chances * (1 - chances)
        by_slope = (by_logit[:, None, :] @ self.clues)[:, 0]
        by_level = (by_seen * (seen - chances)).sum() * (1 - level)
        by_level += _PRIOR_WRONG_ROWS * (1 - level) - _PRIOR_RIGHT_ROWS * level
        gradient = np.r_[by_slope.sum(axis=0), by_slope.ravel(), by_logit.sum(axis=1), by_level]
        loss = np.log(np.abs(by_seen)).sum() + self.precisions @ moved**2 / 2 - level_prior(logit)
        return float(loss), (self.precisions * moved - gradient) * self.step

    def best(self, flat: Array, highest_level: float) -> tuple[Array, float]:
        """The best parameters near `flat`, and their log likelihood without the level's prior."""
        lows = self._each(-np.inf, -np.inf, -np.inf, _LOWEST_LEVEL)
        highs = self._each(np.inf, np.inf, np.inf, highest_level)
        bounds = optimize.Bounds(*((ends - self.start) / self.step for ends in (lows, highs)))
        moves, options = (flat - self.start) / self.step, {"maxiter": 80, "ftol": 1e-7}
        found = optimize.minimize(self.loss, moves, jac=True, bounds=bounds, options=options)
        flat = self.start + found.x * self.step
        return flat, -found.fun - level_prior(flat[-1])


def maximum_likelihood(clues: Array, tags: Array, shares: Array) -> tuple[Weights, float]:
    """The weights, and by how many standard errors they beat the best ones with next to no noise."""
    likelihood = TagLikelihood(clues, tags, shares)
    flat, with_noise = likelihood.best(likelihood.start, _HIGHEST_LEVEL)
    without = likelihood.best(flat, _LOWEST_LEVEL + 1)[1]
    return likelihood.weights(flat), float(np.sqrt(2 * max(with_noise - without, 0)))


_LEAST_GROUP_ROWS = 25
"""Each side of a cut needs this many agreeing rows, or chance could make the cut."""
_MOSTLY = 0.6
"""The least share of a side that must agree with it, or the tag's meaning is in doubt."""
_NEARLY_ALWAYS = 0.92
"""A side that agrees this often shows that the features can be sure of the tag."""
_LEAST_GAP = 4.0
"""In standard deviations, between two groups' means. A cut uniform signal gives 3.5, a normal one 2.7."""
_OFTEN = 0.8
"""A side that agrees less often than this may be a kind of row that has the tag by chance."""
_WIDE_GAP = 5.5
"""Such a side needs this gap. Real tags that most rows of a kind have reach about 5."""
_STEP_LOG_ODDS = 6.0
"""A typical row on either side of a cut gets these log odds, which make an exception suspect."""
_STEP_MISSES = 0.003
"""The share of right labels that fall on the wrong side of even a good cut."""
_STEP_LOSS = 0.012
"""The log likelihood that a cut may lose for each row, by the few rows that lie near it."""


def _best_step(signal: Array, has_tag: Array) -> tuple[float, float, float, float]:
    """The cut that best parts the rows with a tag from those without, the tag's share below and above, and the fit."""
    order = np.argsort(signal, kind="stable")
    n_below = np.arange(1, len(order))
    tagged_below = np.cumsum(has_tag[order])[:-1]
    sides = (tagged_below, n_below), (has_tag.sum() - tagged_below, len(order) - n_below)
    fits = np.add(*(special.xlogy(k, k / n) + special.xlogy(n - k, 1 - k / n) for k, n in sides))
    best = int(np.argmax(fits))
    below, above = ((k[best] + 0.25) / (n[best] + 0.5) for k, n in sides)
    return signal[order[best : best + 2]].mean(), below, above, fits[best]


def _divides(has_tag: Array, signal: Array, is_above: Array) -> bool:
    """Whether both groups are large and mostly agree with the tag, and are no faint gradient cut in two.

    A fault that only drops the tag, or only adds it, leaves one group that nearly always agrees. One
    that does both leaves neither, so the groups must then have a gap between them.
    """
    counts = np.bincount(2 * has_tag + is_above, minlength=4).reshape(2, 2)
    agreeing = np.diag(counts)
    of_group, of_label = (agreeing / np.maximum(counts.sum(axis=axis), 1) for axis in (0, 1))
    if agreeing.min() < _LEAST_GROUP_ROWS or min(*of_group, *of_label) < _MOSTLY:
        return False
    gap = _gap(signal, is_above)
    if of_group.min() < _OFTEN and gap < _WIDE_GAP:
        return False
    return bool(gap >= _LEAST_GAP or of_group.max() >= _NEARLY_ALWAYS)


def _gap(signal: Array, is_above: Array) -> float:
    """Between the two groups' means, in standard deviations."""
    above, below = signal[is_above], signal[~is_above]
    return float((above.mean() - below.mean()) / np.sqrt((above.var() + below.var()) / 2 + 1e-30))


def _fit_of_a_gradient(clues: Array, has_tag: Array) -> float:
    """The log likelihood of a logistic regression on one tag's (rows, clues)."""
    chances = LogisticRegression(solver="newton-cholesky").fit(clues, has_tag).predict_proba(clues)
    return float(np.log(chances[np.arange(len(clues)), has_tag * 1]).sum())


def with_own_rates(weights: Weights, clues: Array, tags: Array) -> tuple[Weights, Array, Array]:
    """A tag that the features settle gets rates of its own, since a fault may strike that tag alone.

    The features settle it if one cut of their clues explains it as well as the weights do: its rows
    then form two groups with no gradient between, and each one's exceptions are errors. Where the
    groups have a gap, the row's other tags get no say, since two swapped tags explain each other.

    Returns:
        The weights; marks on those tags; and marks on the ones that go wrong more often than the rest.
    """
    settled, faulty = np.zeros((2, len(tags)), bool)
    slopes, bias, off, on = map(np.copy, (weights.slopes, weights.bias, weights.off, weights.on))
    fitted = np.log(np.add(*weights.right_and_wrong(weights.chances(clues), tags))).sum(axis=1)
    allowance = clues.shape[-1] / 2 + _STEP_LOSS * tags.shape[1]
    for tag, has_tag in enumerate(tags):
        signal = clues[tag] @ STRAIGHT_CLUES
        cut, below, above, log_likelihood = _best_step(signal, has_tag)
        is_above = signal > cut
        if not _divides(has_tag, signal, is_above):
            continue
        rival = fitted[tag]
        if _gap(signal, is_above) >= _LEAST_GAP:
            rival = min(rival, _fit_of_a_gradient(clues[tag, :, :N_FEATURE_CLUES], has_tag))
        if log_likelihood <= rival - allowance:
            continue
        usual = off[tag, 0] * is_above.sum() + on[tag, 0] * (~is_above).sum()
        n_exceptions, n_usual = np.sum(has_tag != is_above), usual + _STEP_MISSES * len(signal)
        settled[tag], faulty[tag] = True, stats.poisson.sf(n_exceptions - 1, n_usual) < BY_CHANCE
        steepness = 2 * _STEP_LOG_ODDS / (signal[is_above].mean() - signal[~is_above].mean())
        slopes[tag], bias[tag] = steepness * STRAIGHT_CLUES, -steepness * cut
        off[tag], on[tag] = 1 - above, below
    return Weights(slopes, bias, off, on), settled, faulty
