"""Tags that an accident has mixed up: spread over separate groups of rows, or under two names.

When two tags are swapped in a third of the rows, the smoothers learn that mix, and the tags explain each
other. But the rows still form groups with nothing between them. So each prediction is rounded and
learnt again. Separate groups then come out sharp, while a real gradient leaves many rows at its boundary.
"""

from collections.abc import Callable

import numpy as np

from gx_label_noise.detectors.arrays import Array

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
