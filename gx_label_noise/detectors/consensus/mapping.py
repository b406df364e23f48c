"""A shifted mapping: in many rows, every label has become the next one in some order, or one default.

A model learns such a mix, and takes it for overlap. But overlap puts the odd labels near a boundary,
and a shifted mapping spreads them evenly through each class. Labels are (rows, classes) or
(rows, tags) booleans.
"""

from functools import partial

import numpy as np
from scipy import optimize

from gx_label_noise.detectors.arrays import Array

_LEAST_PAIRS = 3
"""Fewer pairs may be classes that the features simply confuse."""
_LEAST_PAIR_WEIGHT = 0.3
"""About one row's evidence for a pair. Classes are small where this matters, so pairs are tested as one."""
_PULL = 0.6
"""A row also looks like a label by this share of the chance of the one that it is shifted to."""
_LEAST_SHARE = 0.1
"""A rarer shift does not mislead the models, which then find it themselves."""
_LEAST_ROWS = 15
"""Fewer shifted rows may be a coincidence."""
_EVEN = 0.6
"""The surer half of the rows must be shifted at least this often, beside all rows."""
_MOST_UNEXPLAINED = 0.5
"""Rows that fit neither reading, for each shifted row. Weak features leave far more."""
SEEN = 0.8
"""A fit that counts this share of the shifted rows has not learnt the shift."""
_LEAST_KEPT = 0.1
"""A label that would keep fewer of its rows is the twin of another, and no shift."""


_Shift = tuple[Array, Array, Array, Array]
"""One way in which labels may have been shifted: those that are, those that they become, each row's labels
if it was shifted, and how much each row looks like each label."""


def find_shift(labels: Array, chances: Array) -> Array:
    """The labels with any shift undone. `chances` are each label's, from held-out predictions of them as they are."""
    shifts = _each_to_the_next(labels, chances), _all_to_one(labels, chances)
    undone = (_if_even(shift, labels, chances) for shift in shifts)
    even = (each for each in undone if each is not None)
    return max(even, key=partial(share_changed, labels), default=labels)


def share_changed(labels: Array, restored: Array) -> float:
    return float(np.mean((restored != labels).any(axis=1)))


def _each_to_the_next(labels: Array, chances: Array) -> _Shift:
    """Each label that is expected and missing is paired with the one that most often stands in for it."""
    counts = (chances**2 * ~labels).T @ ((1 - chances) ** 2 * labels)
    # Two labels that stand in for each other are merely alike.
    one_way = np.maximum(counts - counts.T, 0)
    source, target = optimize.linear_sum_assignment(one_way, maximize=True)
    is_pair = one_way[source, target] >= _LEAST_PAIR_WEIGHT
    source, target = source[is_pair], target[is_pair]

    likeness, undone = chances.copy(), labels.copy()
    likeness[:, source] += _PULL * chances[:, target]
    undone[:, target] = False
    undone[:, source] |= labels[:, target]
    return source, target, undone, likeness


def _all_to_one(labels: Array, chances: Array) -> _Shift:
    """The default is the class that is likeliest where it is least expected."""
    default = np.quantile(chances, 0.25, axis=0).argmax()
    is_default = np.arange(labels.shape[1]) == default
    likeness = chances * np.where(is_default, _PULL, 1)
    other = np.where(is_default, -1, chances).argmax(axis=1)[:, None] == np.arange(labels.shape[1])
    undone = np.where(labels[:, [default]], other, labels)
    return np.flatnonzero(~is_default), np.array([default]), undone, likeness


def _if_even(shift: _Shift, labels: Array, chances: Array) -> Array | None:
    """The labels with the shift undone, if it is common, is spread evenly, and leaves little else to explain."""
    source, target, undone, likeness = shift
    is_shifted = (likeness * undone).sum(axis=1) > (likeness * labels).sum(axis=1)
    if len(source) < _LEAST_PAIRS or is_shifted.sum() < _LEAST_ROWS:
        return None
    restored = np.where(is_shifted[:, None], undone, labels)

    exposed = restored[:, source].any(axis=1)
    share = is_shifted[exposed].mean()
    sureness = (chances * restored).sum(axis=1) / np.maximum(restored.sum(axis=1), 1)
    surer = exposed & (sureness >= np.median(sureness[exposed]))
    is_even = is_shifted[surer].mean() >= _EVEN * share

    fits_neither = (likeness * restored).max(axis=1) < likeness.max(axis=1)
    explains = np.sum(fits_neither & exposed) <= _MOST_UNEXPLAINED * is_shifted.sum()
    kept = np.median(restored.sum(axis=0)[target] / labels.sum(axis=0)[target])
    if share >= _LEAST_SHARE and is_even and explains and kept >= _LEAST_KEPT:
        return restored
    return None
