"""Families: rows that stand for one observation, and so must not vouch for each other.

A copy may differ from its original in a column of its own, such as the time it was loaded. So copies
are sought in all columns, and again without those that such a difference is likely to be in.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from gx_label_noise.detectors.arrays import Array, count_matrix, distinct_rows
from gx_label_noise.detectors.graphs.neighbours import CellIndex, nearest
from gx_label_noise.detectors.lineage.near import (
    NEIGHBOURS,
    gap_test,
    index_of,
    narrowed,
    near_links,
    nearest_originals,
)

_MEASUREMENT_LEVELS = 20
"""A column with more values than this is a measurement, and not a code."""
_LEAST_COLUMNS = 3
"""In fewer columns, rows are near each other by chance."""
_MOST_LEFT_OUT = 12
"""Among more measurements, one that differs leaves the copy near enough."""
_LEAST_POINTS = 16
"""Fewer points show no usual spacing."""
_PROBED_ROWS = 300
"""These are tried first in a further set of columns, so that the usual table costs little."""
_PROBE_LEVEL = 1e-3
"""The p-value at which a probed row has a gap. Chance gives under one such row."""
_LEAST_GAIN = 0.02
"""The share of probed rows that must show new copies. Fewer would hide nothing."""
_ALWAYS_AGREE = 0.02
"""Copies whose labels differ this seldom inherited them, however pure the classes are."""
_FAMILIES_PER_CLASS = 5
"""A group with more than one such part of its class is a cluster, and no family."""
_COMMON = 0.05
"""If this share of the rows has copies, rows that were not fitted are searched for them too."""
_THE_RULE = 0.25
"""If this share has near copies, so do the rows in dense places, where no gap shows."""
_REACH = 1.5
"""A copy may lie this many times as far from its original as nine in ten do."""


@dataclass(frozen=True, eq=False)
class _Catchment:
    """Finds the fitted point that another row is a near copy of, in some columns."""

    columns: Array
    index: CellIndex
    points: Array
    reach: Array

    def point_of(self, X: Array) -> Array:
        found = self.index.of_queries(narrowed(X[:, self.columns]), 1)
        place = found.rows[:, 0]
        return np.where(np.sqrt(found.squared[:, 0]) <= self.reach[place], self.points[place], -1)


@dataclass(frozen=True, eq=False)
class Families:
    """The families of some distinct points.

    Attributes:
        head: The point that stands for each point's family; itself, if it is alone.
        is_copy: Whether the rows at each point are in a family, and not observations of their own.
    """

    head: Array
    is_copy: Array
    catchments: tuple[_Catchment, ...]

    @classmethod
    def among(
        cls, points: Array, counts: Array, codes: Array, times: Array, n_jobs: int | None
    ) -> "Families":
        """Find them.

        Args:
            points, counts, codes: The distinct rows, how often each occurs, and a label of each.
            times: The columns that encode dates.
        """
        everyone, exact = np.arange(len(points)), are_copies(points, counts)
        # A point that repeats by chance is several observations, and so no copy of anything.
        eligible = np.flatnonzero(exact | (counts == 1))
        if len(eligible) < _LEAST_POINTS:
            return cls(everyone, exact, ())
        untimed = np.setdiff1d(np.arange(points.shape[1]), times)
        measured = untimed[are_measurements(points[eligible][:, untimed])]

        head, catchments = everyone.copy(), []
        if len(measured) >= 2:
            lines = narrowed(points[eligible][:, measured])
            head[eligible] = eligible[nearest_originals(lines, codes[eligible], n_jobs)]
        originals = eligible[head[eligible] == eligible]
        for number, columns in enumerate(_subspaces(points.shape[1], untimed, measured)):
            space = narrowed(points[originals][:, columns])
            is_alone = (np.bincount(head) == 1)[head[originals]]
            if number == 0 or _shows_more(space, is_alone):
                pairs, catchment = _copies_in(space, codes[originals], columns, originals, n_jobs)
                head = _joined(head, originals[pairs], codes)
                catchments += [catchment] if catchment else []
        is_copy = exact | (np.bincount(head)[head] > 1)
        return cls(head, is_copy, tuple(catchments))

    @classmethod
    def of_strangers(cls, n_points: int) -> "Families":
        """No point is a copy."""
        return cls(np.arange(n_points), np.zeros(n_points, bool), ())

    def point_of(self, X: Array) -> Array:
        """For rows that were not fitted: the fitted point that each is a near copy of, or -1."""
        found = np.full(len(X), -1)
        for catchment in self.catchments:
            if (open_rows := np.flatnonzero(found < 0)).size:
                found[open_rows] = catchment.point_of(X[open_rows])
        return found


def are_measurements(X: Array) -> Array:
    ordered = np.sort(X[:: max(1, len(X) // 1000)], axis=0)
    n_levels = (np.diff(ordered, axis=0) != 0).sum(axis=0) + 1
    return np.asarray(n_levels > min(_MEASUREMENT_LEVELS, len(ordered) / 3))


def _subspaces(width: int, untimed: Array, measured: Array) -> Iterator[Array]:
    """All columns; those but the dates; the measurements; and a few of those less each in turn."""
    yield np.arange(width)
    if _LEAST_COLUMNS <= len(untimed) < width:
        yield untimed
    if _LEAST_COLUMNS <= len(measured) < len(untimed):
        yield measured
    if _LEAST_COLUMNS < len(measured) <= _MOST_LEFT_OUT:
        yield from (np.delete(measured, place) for place in range(len(measured)))


def _shows_more(space: Array, is_alone: Array) -> bool:
    """Whether a few probed rows show near copies here that have not been found yet."""
    everyone = np.arange(len(space))
    probed = everyone[:: max(1, len(space) // _PROBED_ROWS)]
    k = min(NEIGHBOURS, len(space) - 1)
    near = nearest(space[probed], space, k, groups=(probed, everyone), n_jobs=1)
    has_gap = gap_test(np.sqrt(near.squared), space.shape[1])[0] < _PROBE_LEVEL
    return bool(np.sum(has_gap & is_alone[probed]) >= max(4, _LEAST_GAIN * len(probed)))


def _copies_in(
    space: Array, codes: Array, columns: Array, originals: Array, n_jobs: int | None
) -> tuple[Array, _Catchment | None]:
    """(links, 2) rows of `space` that are equal or near copies, and how to find more of them."""
    nothing = np.zeros((0, 2), int), None
    points, point_of = distinct_rows(space)
    if len(points) < _LEAST_POINTS:
        return nothing
    first, counts = np.unique(point_of, return_index=True)[1], np.bincount(point_of)
    exact = are_copies(points, counts)
    repeats = np.flatnonzero(exact[point_of] & (first[point_of] != np.arange(len(space))))
    index = index_of(points, n_jobs)
    near = near_links(index, len(points), points.shape[1])
    linked = (exact | (counts == 1))[near.pairs].all(axis=1)
    equal_pairs = np.column_stack([repeats, first[point_of[repeats]]])
    pairs = np.vstack([equal_pairs, first[near.pairs[linked]]])
    if not len(pairs) or not _labels_are_inherited(codes, pairs, first[near.outsider[point_of]]):
        return nothing
    if len(np.unique(pairs)) < _COMMON * len(space):
        return pairs, None
    usual = np.quantile(np.r_[near.lengths[linked], np.zeros(len(repeats))], 0.9)
    reach = np.minimum(_REACH * usual, near.outsider_distance / 2)
    if len(np.unique(near.pairs)) >= _THE_RULE * len(points):
        point, rank = np.nonzero(near.neighbours.squared <= (_REACH * usual) ** 2)
        close = first[np.column_stack([point, near.neighbours.rows[point, rank]])]
        pairs = np.vstack([pairs, close[codes[close[:, 0]] == codes[close[:, 1]]]])
    return pairs, _Catchment(columns, index, originals[first], reach)


def _labels_are_inherited(codes: Array, pairs: Array, outsider: Array) -> bool:
    """Rows that were labelled one by one disagree as other neighbours do, and are real evidence."""
    rows, others = pairs.T
    among_copies = np.mean(codes[rows] != codes[others])
    among_neighbours = np.mean(codes[rows] != codes[outsider[rows]])
    return bool(among_copies <= max(_ALWAYS_AGREE, among_neighbours / 2))


def _joined(head: Array, pairs: Array, codes: Array) -> Array:
    """`head` with these pairs in one family. A group that is much of its class is a cluster, not that."""
    if not len(pairs):
        return head
    links = count_matrix(head[pairs[:, 0]], head[pairs[:, 1]], (len(head), len(head)))
    component = connected_components(links, directed=False)[1]
    first = np.unique(component, return_index=True)[1]
    joined = first[component[head]]
    is_small = (
        np.bincount(joined)[joined] * _FAMILIES_PER_CLASS <= np.bincount(codes)[codes[joined]]
    )
    return np.where(is_small, joined, head)


_BY_CHANCE = 0.02
"""A row that chance would draw less often than this, in a table of this size, repeats as a copy."""
_CLUSTERING = 10.0
"""Columns that go together, as in clusters, make chance repeats up to this many times as common."""


def are_copies(points: Array, counts: Array) -> Array:
    """For each distinct row, whether it repeats although chance would hardly repeat it.

    Chance draws each column on its own from the distinct rows. A few yes/no features repeat all the
    time, and each repeat is a real observation; twenty measurements repeat only by a bad join.
    """
    if counts.max() == 1:
        return np.zeros(len(points), bool)
    log_expected, seen = np.full(len(points), np.log(counts.sum())), set()
    for column in points.T:
        _, level, sizes = np.unique(column, return_inverse=True, return_counts=True)
        if (pattern := hash(sizes[level].tobytes())) in seen and len(sizes) < len(points) / 2:
            continue  # the same split of the rows again, such as a code beside its name
        seen.add(pattern)
        measured = len(sizes) > max(10, len(points) / 2) and points.shape[1] > 1
        log_expected += np.log((sizes[level] - measured + 1e-9) / len(points))
    is_rare = log_expected < np.log(_BY_CHANCE)
    by_chance = np.exp(log_expected[is_rare]).sum() / 2
    repeated = is_rare & (counts > 1)
    return np.asarray(repeated & (repeated.sum() > _CLUSTERING * by_chance))
