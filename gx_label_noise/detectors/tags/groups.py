"""Tags that belong to a separate group of rows, and that an accident has spread over other groups.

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
