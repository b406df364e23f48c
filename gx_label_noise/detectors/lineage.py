"""Rows that are not observations of their own: copies, near copies, and rows made from others.

Where rows are scattered at random in m dimensions, the distance to the jth neighbour is less than
t times the distance to the next with probability t^(m j). A small family of near copies shows as such
a gap, whatever the units and however the rows thin out from place to place.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components, dijkstra

from gx_label_noise.detectors.arrays import Array, count_matrix, distinct_rows
from gx_label_noise.detectors.graphs.neighbours import CellIndex, Neighbours, nearest
from gx_label_noise.detectors.parallel import blocks

NEIGHBOURS = 24
"""A family of near copies may have this many rows."""
_WIDEST_RATIO = 0.6
"""A smaller gap may be significant in many dimensions, yet is only a cluster's edge."""
_MOST_DIMENSIONS = 12
"""Estimates above this are unreliable, and would make every gap significant."""
_FALSE_DISCOVERIES = 0.05
"""The share of the gaps that may be chance. A false one costs a single training row."""
_CELL_SIZE = 200
"""Rows in a cell of the index. A near copy is nearly always in its original's cell."""
_PROBES = 4
"""Cells that are searched, for a copy that fell just over a cell's edge."""
_BATCH = 1024
"""Queries whose distances are held at once."""
_PROJECTED_WIDTH = 48
"""Enough to keep distances within about a fifth, which is far finer than a gap."""


def narrowed(X: Array) -> Array:
    """A wide matrix under a fixed random projection, which keeps lines and roughly keeps distances."""
    if X.shape[1] <= _PROJECTED_WIDTH:
        return np.ascontiguousarray(X)
    return np.asarray(X @ np.random.default_rng(0).normal(size=(X.shape[1], _PROJECTED_WIDTH)))


def index_of(points: Array, n_jobs: int | None) -> CellIndex:
    return CellIndex(points, _CELL_SIZE, _PROBES, _BATCH, n_jobs)


def intrinsic_dimension(distances: Array, width: int, most: int = _MOST_DIMENSIONS) -> float:
    """From how fast the distance grows between the middle neighbour and the last."""
    middle, last = distances[:, distances.shape[1] // 2 - 1], distances[:, -1]
    usable = (middle > 0) & np.isfinite(last)
    growth = np.median(np.log(last[usable] / middle[usable])) if usable.any() else np.inf
    return float(np.clip(np.log(2) / max(growth, 1e-9), 1, min(width, most)))


def gap_test(distances: Array, width: int, most: int = _MOST_DIMENSIONS) -> tuple[Array, Array]:
    """Each row's p-value for its widest gap, and how many of its neighbours lie inside that."""
    inside = np.arange(1, distances.shape[1])
    with np.errstate(invalid="ignore"):
        ratio = distances[:, :-1] / distances[:, 1:]
    ratio[~np.isfinite(distances[:, 1:]) | ~(ratio <= _WIDEST_RATIO)] = 1
    # The weights 1 / (j (j + 1)) sum to 1, which allows for trying every j.
    log_p = intrinsic_dimension(distances, width, most) * inside * np.log(ratio + 1e-300)
    log_p += np.log(inside * (inside + 1))
    widest = log_p.argmin(axis=1)
    return np.exp(np.minimum(log_p.min(axis=1), 0)), widest + 1


class NearLinks(NamedTuple):
    """The near copies among some points.

    Attributes:
        pairs: (links, 2) points that each lie inside the other's gap.
        lengths: (links,) how far apart they are.
        neighbours: Each point's nearest, linked or not.
        outsider, outsider_distance: Each point's nearest neighbour that is not linked to it.
        cells: The index that was searched.
    """

    pairs: Array
    lengths: Array
    neighbours: Neighbours
    outsider: Array
    outsider_distance: Array
    cells: CellIndex


def near_links(points: Array, n_jobs: int | None, most: int = _MOST_DIMENSIONS) -> NearLinks:
    index, (n_points, width) = index_of(points, n_jobs), points.shape
    found = index.of_points(min(NEIGHBOURS, n_points - 1))
    distances = np.sqrt(found.squared)
    p_values, n_inside = gap_test(distances, width, most)
    n_inside *= stats.false_discovery_control(p_values) <= _FALSE_DISCOVERIES
    point, rank = np.nonzero(np.arange(distances.shape[1]) < n_inside[:, None])
    other = found.rows[point, rank].astype(np.int64)
    mutual = np.isin(other * n_points + point, point * n_points + other)
    everyone = np.arange(n_points)
    return NearLinks(
        pairs=np.column_stack([point, other])[mutual],
        lengths=distances[point, rank][mutual],
        neighbours=found,
        outsider=found.rows[everyone, n_inside],
        outsider_distance=distances[everyone, n_inside],
        cells=index,
    )


_MOST_SHOWN_DIMENSIONS = 40
_TYPICAL_SHARE = 0.6


def copy_groups(X: Array, n_jobs: int | None) -> Array:
    """For each row, a number that it shares with its copies and near copies alone.

    Near copies are far closer to each other than the spacing around them explains, and than most
    rows are to anything.
    """
    points, point_of = distinct_rows(X)
    if len(points) < 4:
        return point_of
    near = near_links(points, n_jobs, _MOST_SHOWN_DIMENSIONS)
    spacing = np.median(near.outsider_distance)
    pairs = near.pairs[near.lengths <= _TYPICAL_SHARE * spacing]
    links = count_matrix(pairs[:, 0], pairs[:, 1], (len(points), len(points)))
    return np.asarray(connected_components(links, directed=False)[1][point_of])


_LINE_NEIGHBOURS = 32
"""SMOTE joins a row to one of its five nearest, and the rows that it makes come between them."""
_WIDEST_ANGLE = 0.03
"""In radians. It allows for made rows that were rounded."""
_IN_LINE_BY_CHANCE = 0.002
"""The share of real rows that may lie on such a line."""
_LEAST_COLUMNS = 3
"""A line must move in this many columns."""
_MOST_OPPOSITE = 0.1
"""If more of a row's pairs of neighbours are opposite, the data themselves lie on a line."""
_COARSEST_GRID = 4.0
"""Rounded rows fall in line by chance. A step of the grid may turn a line by at most this many angles."""
_PROBED_ROWS = 300
"""These are tried first, so that the usual table, with no made rows, costs little."""
_LEAST_SHARE = 0.015
"""Of the probed rows. It is well above `_IN_LINE_BY_CHANCE`, and fewer made rows hide nothing."""


def _between(queries: Array, points: Array, near: Neighbours) -> tuple[Array, Array]:
    """Which queries have two neighbours in opposite directions, and (those queries, 2) which."""
    distances = np.sqrt(near.squared)
    k, dimension = distances.shape[1], intrinsic_dimension(distances, points.shape[1])
    # Of k^2 / 2 pairs, about angle^(dimension - 1) are this nearly opposite by chance.
    angle = min(_WIDEST_ANGLE, (2 * _IN_LINE_BY_CHANCE / k**2) ** (1 / max(dimension - 1, 1)))
    shortest = _grid_step(points) / (_COARSEST_GRID * angle)
    ends = np.full((len(queries), 2), -1)
    for part in blocks(len(queries), 2048):
        steps = points[near.rows[part]] - queries[part, None]
        # Whole numbers put many rows in line along a column or two, so a line must be oblique.
        oblique = np.count_nonzero(steps, axis=2) >= min(_LEAST_COLUMNS, points.shape[1])
        lengths = np.where(oblique & (distances[part] >= shortest), distances[part], np.inf)
        directions = steps / lengths[:, :, None]
        opposite = directions @ directions.transpose(0, 2, 1) < -np.cos(angle)
        first, second = np.divmod(opposite.reshape(len(lengths), -1).argmax(axis=1), k)
        pairs = np.take_along_axis(near.rows[part], np.column_stack([first, second]), axis=1)
        # Where columns are multiples of each other, every row lies on one line.
        n_opposite = opposite.sum(axis=(1, 2))
        is_between = (n_opposite > 0) & (n_opposite <= _MOST_OPPOSITE * k**2)
        ends[part] = np.where(is_between[:, None], pairs, -1)
    found = np.flatnonzero(ends[:, 0] >= 0)
    return found, ends[found]


def _grid_step(points: Array) -> float:
    """What a typical column is rounded to."""
    gaps = np.diff(np.sort(points[:2000], axis=0), axis=0)
    return float(np.median(gaps.min(axis=0, where=gaps > 1e-9, initial=gaps.max())))


def _classes(codes: Array) -> list[Array]:
    """The members of each class that has enough to tell."""
    order = np.argsort(codes, kind="stable")
    return [each for each in np.split(order, np.cumsum(np.bincount(codes))[:-1]) if len(each) >= 8]


def _worth_searching(points: Array, codes: Array) -> bool:
    probed = np.zeros(len(points), bool)
    probed[:: max(1, len(points) // _PROBED_ROWS)] = True
    n_found = 0
    for members in _classes(codes):
        if (asking := members[probed[members]]).size:
            k = min(_LINE_NEIGHBOURS, len(members) - 1)
            near = nearest(points[asking], points[members], k, groups=(asking, members), n_jobs=1)
            n_found += len(_between(points[asking], points[members], near)[0])
    return bool(n_found >= max(3, _LEAST_SHARE * probed.sum()))


def nearest_originals(points: Array, codes: Array, n_jobs: int | None) -> Array:
    """For a point made from others, the original nearest along their lines; for the rest, itself."""
    everyone = np.arange(len(points))
    if not _worth_searching(points, codes):
        return everyone
    made, ends = [], []
    for members in _classes(codes):
        near = index_of(points[members], n_jobs).of_points(min(_LINE_NEIGHBOURS, len(members) - 1))
        found, between = _between(points[members], points[members], near)
        made.append(members[found])
        ends.append(members[between])
    tails, heads = np.repeat(np.concatenate(made), 2), np.concatenate(ends).ravel()
    lengths = np.linalg.norm(points[tails] - points[heads], axis=1)
    lines = sparse.csr_matrix((lengths, (heads, tails)), shape=(len(points), len(points)))
    originals = np.setdiff1d(everyone, tails)
    *_, source = dijkstra(lines, indices=originals, min_only=True, return_predecessors=True)
    return np.where(source >= 0, source, everyone)


# Families: rows that stand for one observation, and so must not vouch for each other.
#
# A copy may differ from its original in a column of its own, such as the time it was loaded. So copies
# are sought in all columns, and again without those that such a difference is likely to be in.

_MEASUREMENT_LEVELS = 20
"""A column with more values than this is a measurement, and not a code."""
_LEAST_SEARCHED_COLUMNS = 3
"""In fewer columns, rows are near each other by chance."""
_MOST_LEFT_OUT = 12
"""Among more measurements, one that differs leaves the copy near enough."""
_LEAST_POINTS = 16
"""Fewer points show no usual spacing."""
_PROBED_FOR_COPIES = 300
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


class _Catchment(NamedTuple):
    """Fitted points in some columns, and how far from each a near copy may lie."""

    columns: Array
    cells: CellIndex
    points: Array
    reach: Array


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
                near = catchment.cells.of_queries(narrowed(X[open_rows][:, catchment.columns]), 1)
                place = near.rows[:, 0]
                is_near = np.sqrt(near.squared[:, 0]) <= catchment.reach[place]
                found[open_rows] = np.where(is_near, catchment.points[place], -1)
        return found


def are_measurements(X: Array) -> Array:
    ordered = np.sort(X[:: max(1, len(X) // 1000)], axis=0)
    n_levels = (np.diff(ordered, axis=0) != 0).sum(axis=0) + 1
    return np.asarray(n_levels > min(_MEASUREMENT_LEVELS, len(ordered) / 3))


def _subspaces(width: int, untimed: Array, measured: Array) -> Iterator[Array]:
    """All columns; those but the dates; the measurements; and a few of those less each in turn."""
    yield np.arange(width)
    if _LEAST_SEARCHED_COLUMNS <= len(untimed) < width:
        yield untimed
    if _LEAST_SEARCHED_COLUMNS <= len(measured) < len(untimed):
        yield measured
    if _LEAST_SEARCHED_COLUMNS < len(measured) <= _MOST_LEFT_OUT:
        yield from (np.delete(measured, place) for place in range(len(measured)))


def _shows_more(space: Array, is_alone: Array) -> bool:
    """Whether a few probed rows show near copies here that have not been found yet."""
    everyone = np.arange(len(space))
    probed = everyone[:: max(1, len(space) // _PROBED_FOR_COPIES)]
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
    near = near_links(points, n_jobs)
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
    return pairs, _Catchment(columns, near.cells, originals[first], reach)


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
    class_sizes = np.bincount(codes)[codes[joined]]
    is_small = np.bincount(joined)[joined] * _FAMILIES_PER_CLASS <= class_sizes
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
