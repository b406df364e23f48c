"""Whole lists that have nothing to do with their rows, as after a bad join or a default.

Such a list is consistent with itself, so only the features can show it. A right list is drawn from the
table's own lists, tilted by the row's features. An unrelated list is drawn from them with no tilt, and
a default is always the same list. Clues are (tags, rows, clues), and tags (rows, tags).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.saving import saved

_POOL_LISTS = 192
"""The most distinct lists that stand for all. More change the ratios very little."""
_SLOPE_PRECISION = 0.3
"""Of the normal prior on each clue's weight. It is weak, and only settles clues that say the same."""
_BIAS_PRECISION = 0.3
"""Of the normal prior on each tag's bias, and on the default list's."""
_NEVER = -12.0
"""The log odds of an error in the fit that has none."""
_CLARITY = 1.5
"""As for classes: the prior that the features are sure of some lists. It decides between an even doubt
on every row and a few wrong rows, which the likelihood cannot."""


@saved("tag lists", "pool", "log_shares", "default", "slopes", "bias", "unrelated", "defaulted")
@dataclass(frozen=True, eq=False)
class ListModel:
    """How much likelier the features make a row's list than it is in the table as a whole.

    Attributes:
        pool, log_shares: (lists, tags) some of the table's lists, and the log of each one's share.
        default: The place in the pool of the list that may be a default.
        slopes: The weight of each clue.
        bias: Each tag's bias, and last the default list's.
        unrelated, defaulted: The log odds of each kind of error.
    """

    pool: Array
    log_shares: Array
    default: int
    slopes: Array
    bias: Array
    unrelated: float = _NEVER
    defaulted: float = _NEVER

    def judge(self, clues: Array, tags: Array) -> "ListEvidence":
        tilt = (clues @ self.slopes).T + self.bias[:-1]
        is_default = (tags == self.pool[self.default]).all(axis=1)
        own = (tilt * tags).sum(axis=1) + self.bias[-1] * is_default
        # A row's own list counts as one more in the pool, which bounds its ratio.
        chances = np.c_[tilt @ self.pool.T + self.log_shares, own - np.log(4 * _POOL_LISTS)]
        chances[:, self.default] += self.bias[-1]
        log_total = chances.max(axis=1)
        chances = np.exp(chances - log_total[:, None])
        log_total += np.log(totals := chances.sum(axis=1))
        chances /= totals[:, None]

        as_default = np.where(is_default, self.defaulted - self.log_shares[self.default], -np.inf)
        in_pool = tags @ self.pool.T + ~tags @ (1 - self.pool.T) == tags.shape[1]
        own_chance = (chances[:, :-1] * in_pool).sum(axis=1) + chances[:, -1]
        log_wrong = np.logaddexp(self.unrelated, as_default)
        return ListEvidence(own - log_total, log_wrong, is_default, chances, own_chance)

    def expected(self, evidence: "ListEvidence", tags: Array) -> Array:
        """(rows, tags) the mean of the lists that the features expect."""
        return np.asarray(evidence.chances[:, :-1] @ self.pool + evidence.chances[:, -1:] * tags)

    def without_errors(self) -> "ListModel":
        return replace(self, unrelated=_NEVER, defaulted=_NEVER)


class ListEvidence(NamedTuple):
    """What the features say of each list.

    Attributes:
        log_right, log_wrong: Its log likelihood if it is right, and its weight if it is wrong. Both are
            relative to the list's share of the table.
        chances: (rows, lists) that the right list is each of the pool's, and last the row's own.
        own_chance: That the right list is the one that the row has.
    """

    log_right: Array
    log_wrong: Array
    is_default: Array
    chances: Array
    own_chance: Array

    @property
    def log_odds(self) -> Array:
        """That the list is wrong. An unrelated list that happens to be the right one is not."""
        own = self.own_chance.clip(1e-12, 1 - 1e-12)
        right = np.logaddexp(self.log_right, self.log_wrong + np.log(own))
        return np.asarray(self.log_wrong + np.log1p(-own) - right)


class ListLikelihood:
    """Its parameters are one flat array: the slopes, the biases, and the two log odds of error."""

    def __init__(self, clues: Array, tags: Array) -> None:
        """The rows are in a random order."""
        pool, counts = np.unique(tags, axis=0, return_counts=True)
        if len(pool) > _POOL_LISTS:
            pool, counts = np.unique(tags[:_POOL_LISTS], axis=0, return_counts=True)
        self.clues, self.tags, self.width = clues, tags, clues.shape[-1]
        sizes = [self.width, tags.shape[1] + 1, 2]
        self.precisions = np.repeat([_SLOPE_PRECISION, _BIAS_PRECISION, 0], sizes)
        # The empty list is the usual default, and sorts first. Otherwise the commonest list may be one.
        is_empty_list = not pool[0].any() and counts[0] > 0.03 * counts.sum()
        default = 0 if is_empty_list else int(counts.argmax())
        self._pool = pool * 1.0, np.log(counts / counts.sum()), default

    def model(self, flat: Array) -> ListModel:
        slopes, bias = flat[: self.width], flat[self.width : -2]
        return ListModel(*self._pool, slopes, bias, *flat[-2:].tolist())

    def loss(self, flat: Array) -> tuple[float, Array]:
        """The negative log posterior, and its gradient."""
        model, tags = self.model(flat), self.tags
        evidence = model.judge(self.clues, tags)
        log_seen, chances = np.logaddexp(evidence.log_right, evidence.log_wrong), evidence.chances
        right, log_norm = np.exp(evidence.log_right - log_seen), special.logsumexp([0, *flat[-2:]])
        purity = (chances**2).sum(axis=1, keepdims=True)
        impurity = len(tags) - purity.sum() + 0.02 * len(tags)
        value = (log_seen - log_norm).sum() - _CLARITY * np.log(impurity)

        # The derivatives by the logit of each list of the pool, and of the row's own list.
        by_logit = chances * (2 * _CLARITY / impurity * (chances - purity) - right[:, None])
        by_own = by_logit[:, -1] + right
        by_tilt = (by_logit[:, :-1] @ model.pool + by_own[:, None] * tags).T
        by_default = by_logit[:, model.default].sum() + by_own @ evidence.is_default
        unrelated = np.exp(model.unrelated - log_seen).sum()
        expected = len(tags) * np.exp(flat[-2:] - log_norm)
        by_errors = [unrelated, (1 - right).sum() - unrelated] - expected
        by_slopes = np.tensordot(by_tilt, self.clues, 2)
        gradient = np.r_[by_slopes, by_tilt.sum(axis=1), by_default, by_errors]
        return float(self.precisions @ flat**2 / 2 - value), self.precisions * flat - gradient

    def best(self, *, with_errors: bool) -> tuple[ListModel, float]:
        """The best model, and its log posterior."""
        slope, errors = (2.5, [-2.0, -3.0]) if with_errors else (1.0, [_NEVER] * 2)
        slopes = np.full(self.width, slope / self.width)
        start = np.r_[slopes, np.zeros(self.tags.shape[1] + 1), errors]
        # In these steps every parameter moves the likelihood about as much.
        step = np.where(np.arange(len(start)) < self.width, 0.3, 1.0)
        bounds = [(None, None)] * (len(start) - 2) + [(_NEVER, 1.0 if with_errors else _NEVER)] * 2

        def loss(moves: Array) -> tuple[float, Array]:
            value, gradient = self.loss(moves * step)
            return value, gradient * step

        options = {"maxiter": 50, "ftol": 1e-6}
        best = optimize.minimize(loss, start / step, jac=True, bounds=bounds, options=options)
        return self.model(best.x * step), -best.fun


# Tags that an accident has mixed up: spread over separate groups of rows, or under two names.
#
# When two tags are swapped in a third of the rows, the smoothers learn that mix, and the tags explain each
# other. But the rows still form groups with nothing between them. So each prediction is rounded and
# learnt again. Separate groups then come out sharp, while a real gradient leaves many rows at its boundary.

_ROUNDS = 2
"""The first rounding errs on many rows when two in five are wrong, and the second on hardly any."""
_LEAST_GROUP_ROWS = 15
"""Fewer rows may stand apart by chance."""
_LEAST_EXCEPTIONS = 0.15
"""For each row of the smaller group. Fewer exceptions do not mislead the smoothers."""
_LEAST_KEPT = 0.5
"""The rounded predictions must keep this share of the rows that have the tag, and of those that lack it."""
_TOGETHER = 0.5
"""This share of a tag's exceptions must come with another tag's. Tags that are chance seldom do."""
_NEAR = 0.2
"""A prediction this close to one half is at the boundary."""
_MOST_AT_THE_BOUNDARY = 0.2
"""For each row of the smaller group. A gradient leaves twice as many or more."""


def by_group(tags: Array, chances: Array, learn: Callable[[Array], Array]) -> Array:
    """The tags, with each one that belongs to a separate group given to all of that group and no other.

    All arrays are (rows, tags). `chances` are held out, and so is what `learn` predicts of some tags.
    """
    tried = np.flatnonzero(_is_worth_trying(tags, chances > 0.5))
    if not len(tried):
        return tags
    chances = chances[:, tried]
    for _ in range(_ROUNDS):
        chances = learn(chances > 0.5)
    rounded = chances > 0.5
    at_the_boundary = np.sum(np.abs(chances - 0.5) < _NEAR, axis=0)
    is_separate = at_the_boundary <= _MOST_AT_THE_BOUNDARY * _smaller_group(rounded)
    chosen = is_separate & _is_worth_trying(tags[:, tried], rounded)
    exceptions = (tags[:, tried] != rounded) & chosen
    with_another = exceptions & (exceptions.sum(axis=1, keepdims=True) > 1)
    chosen &= with_another.sum(axis=0) >= _TOGETHER * exceptions.sum(axis=0)
    grouped = tags.copy()
    grouped[:, tried[chosen]] = rounded[:, chosen]
    return grouped


def _smaller_group(marks: Array) -> Array:
    return np.asarray(np.minimum(marks.sum(axis=0), (~marks).sum(axis=0)))


def _is_worth_trying(tags: Array, rounded: Array) -> Array:
    """Marks the tags that have two large groups, and many exceptions to them."""
    smaller = _smaller_group(rounded)
    with_it, without = (tags & rounded).sum(axis=0), (~tags & ~rounded).sum(axis=0)
    keeps = np.minimum(with_it / tags.sum(axis=0), without / (~tags).sum(axis=0)) >= _LEAST_KEPT
    has_exceptions = (tags != rounded).sum(axis=0) >= _LEAST_EXCEPTIONS * smaller
    return np.asarray((smaller >= _LEAST_GROUP_ROWS) & keeps & has_exceptions)


_LEAST_ROWS = 10
"""Rarer tags are hard to tell apart whatever they mean."""
_ALIKE = 0.5
"""Only tags whose predictions correlate this much are compared."""
_WELL_PREDICTED = 0.75
"""The correlation between having either tag and its prediction. Below it, no pair can be told apart."""
_TOLD_APART = 0.3
"""The correlation, among the rows with either tag, from which the features do tell which it is."""


def twins_among(tags: Array, chances: Array) -> list[tuple[int, int]]:
    """Pairs that never share a row, and that the features predict well only as one. The rarer comes second.

    Both arguments are (rows, tags), and `chances` are held out.
    """
    counts = tags.sum(axis=0)
    centred = chances - chances.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-12
    never_together = tags.T.astype(np.float32) @ tags.astype(np.float32) == 0
    are_common = np.minimum.outer(counts, counts) >= _LEAST_ROWS
    candidates = np.triu(never_together & are_common & (centred.T @ centred > _ALIKE), 1)

    twins = []
    for one, other in np.argwhere(candidates).tolist():
        either = tags[:, one] | tags[:, other]
        as_one = _correlation(either, chances[:, one] + chances[:, other])
        apart = _correlation(tags[either, one], (chances[:, one] - chances[:, other])[either])
        if as_one >= _WELL_PREDICTED and apart < _TOLD_APART:
            twins.append((one, other) if counts[one] >= counts[other] else (other, one))
    return twins


def _correlation(marks: Array, predicted: Array) -> float:
    return float(np.corrcoef(marks, predicted)[0, 1]) if marks.std() and predicted.std() else 0.0
