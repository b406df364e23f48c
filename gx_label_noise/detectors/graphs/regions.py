"""Empty-region graphs (relative neighbourhood and Gabriel) in any dimension.

For a block of rows i, one matrix product bounds d²(i, ·). A pair (i, j) is blocked for certain when
the bounds put one of j's nearest neighbours inside its region. The few pairs that survive are
decided in float64, against every row nearer to i than j is.
"""

import numpy as np
from sklearn.neighbors import KDTree

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import (
    TIE,
    Neighbours,
    Screen,
    nearest,
    nearest_others,
    squared_distance,
)
from gx_label_noise.detectors.parallel import blocks, kernel, run_all, within_kernels

_LANES = 64
_WITNESSES = 24
_HUBS = 1500


@within_kernels
def inside(to_i: float, to_j: float, length: float, gabriel: bool) -> bool:
    """Whether a point at these squared distances lies strictly inside the region of (i, j)."""
    return (to_i + to_j if gabriel else max(to_i, to_j)) < length * (1 - TIE)


@within_kernels
def _blocked_by_list(
    points: Array, index: Array, squared: Array, i: int, j: int, length: float, gabriel: bool
) -> bool:
    for rank in range(index.shape[1]):
        if squared[i, rank] >= length:
            break
        to_j = squared_distance(points, index[i, rank], points, j)
        if inside(squared[i, rank], to_j, length, gabriel):
            return True
    return False


@kernel
def _screen_block(
    upper: Array, slack: Array, first: int, index: Array, reach: Array, gabriel: bool, pairs: Array
) -> int:
    """Write each pair (lane, j) that no neighbour of j surely blocks; return how many.

    Witnesses are tried four at once, so that their rows are fetched from memory together.
    """
    lanes, last = upper.shape[1], index.shape[1] - 1
    lower = np.empty(lanes, upper.dtype)
    lane_slack = slack[first : first + lanes]
    count = 0
    for j in range(first + 1, len(upper)):
        own_slack = slack[j]
        for lane in range(lanes):
            lower[lane] = upper[j, lane] - own_slack - lane_slack[lane]
        alive = np.int32(1)
        for rank in range(0, last + 1, 4):
            a, b = upper[index[j, rank]], upper[index[j, min(rank + 1, last)]]
            c, d = upper[index[j, min(rank + 2, last)]], upper[index[j, min(rank + 3, last)]]
            to_j = reach[j, min(rank + 3, last)]
            added = to_j if gabriel else to_j - to_j
            alive = np.int32(0)
            for lane in range(lanes):
                bound = lower[lane]
                room = bound - added
                nearer = (a[lane] < room) | (b[lane] < room) | (c[lane] < room) | (d[lane] < room)
                blocked = nearer & (to_j < bound)
                lower[lane] = np.float32(np.inf) if blocked else bound
                alive = np.int32(alive | np.int32(not blocked))
            if alive == 0:
                break
        if alive != 0:
            for lane in range(min(lanes, j - first)):
                if lower[lane] != np.inf:
                    pairs[count, 0], pairs[count, 1] = lane, j
                    count += 1
    return count


@kernel
def _decide_block(
    points: Array,
    upper: Array,
    slack: Array,
    unit: float,
    first: int,
    index: Array,
    squared: Array,
    gabriel: bool,
    pairs: Array,
    nearer: Array,
) -> Array:
    """Which of the screened pairs are edges."""
    lanes = upper.shape[1]
    keep = np.zeros(len(pairs), np.bool_)
    lengths = np.zeros(len(pairs))
    radius = np.full(lanes, -np.inf, upper.dtype)
    for pair in range(len(pairs)):
        lane, j = np.int64(pairs[pair, 0]), np.int64(pairs[pair, 1])
        i = first + lane
        length = squared_distance(points, i, points, j)
        if _blocked_by_list(points, index, squared, i, j, length, gabriel):
            continue
        if _blocked_by_list(points, index, squared, j, i, length, gabriel):
            continue
        keep[pair] = True
        if length > max(squared[i, -1], squared[j, -1]):  # else a list held every possible blocker
            lengths[pair] = length
            radius[lane] = max(radius[lane], upper[j, lane] + slack[i])

    sizes = np.zeros(lanes, np.int64)
    for other in range(len(upper)):
        row, own_slack = upper[other], slack[other]
        hits = np.int32(0)
        for at in range(lanes):
            hits = np.int32(hits | np.int32(row[at] - own_slack <= radius[at]))
        if hits != 0:
            for at in range(lanes):
                nearer[at, sizes[at]] = other
                sizes[at] += row[at] - own_slack <= radius[at]

    for pair in range(len(pairs)):
        length = lengths[pair]
        if length == 0:
            continue
        lane, j = np.int64(pairs[pair, 0]), np.int64(pairs[pair, 1])
        i = first + lane
        for place in range(sizes[lane]):
            k = np.int64(nearer[lane, place])
            at_least = (upper[k, lane] - slack[k] - slack[i]) * unit
            if at_least >= length:
                continue
            to_j = squared_distance(points, k, points, j)
            if inside(at_least, to_j, length, gabriel) and inside(
                squared_distance(points, k, points, i), to_j, length, gabriel
            ):
                keep[pair] = False
                break
    return keep


def exact_links(points: Array, gabriel: bool, n_jobs: int | None) -> Array:
    """Every pair of distinct points whose region is empty."""
    near = nearest_others(points, _WITNESSES, n_jobs)
    # A pair is screened from its later point. An outlying point's neighbours lie inwards and block
    # most of its pairs, so such points go last.
    order = np.argsort(near.squared[:, -1], kind="stable")
    place = np.argsort(order).astype(np.int32)
    ordered = Neighbours(place[near.rows[order]], near.squared[order])
    return np.asarray(order[_links_in_order(points[order], ordered, gabriel, n_jobs)])


def _aligned(length: int, dtype: type) -> Array:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    room: Array = np.empty(length + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:length]


def _witnesses(points: Array, near: Neighbours, n_jobs: int | None) -> Neighbours:
    """Each point's neighbours, after its nearest few hubs: the first points, which stay in the cache."""
    if len(points) < 4 * _HUBS:
        return near
    own = np.arange(len(points))
    hubs = nearest(points, points[:_HUBS], 8, groups=(own, own[:_HUBS]), n_jobs=n_jobs)
    return Neighbours(*map(np.hstack, zip(hubs, near, strict=True)))


def _links_in_order(points: Array, near: Neighbours, gabriel: bool, n_jobs: int | None) -> Array:
    screen = Screen(points)
    if np.mean(screen.slack(points) * screen.scale**2 > 0.02 * near.squared[:, -1]) > 0.05:
        screen = Screen(points, np.float64)  # tight clusters far apart: float32 would block nothing
    unit = screen.scale**2
    left = screen.factor(points, left=True, upper=True)
    # Twice the slack turns an upper bound into a lower one; the rest covers the tie tolerance.
    slack = (screen.slack(points) * (3 + 4 * TIE / screen.rounding)).astype(screen.dtype)
    witnesses = _witnesses(points, near, n_jobs)
    reach: Array = (witnesses.squared / unit * (1 + 1e-6)).astype(screen.dtype)

    def search(batch: list[slice]) -> Array:
        pairs = np.empty((len(points) * _LANES, 2), np.int32)
        nearer = np.empty((_LANES, len(points) + 1), np.int32)
        space = _aligned(len(points) * _LANES, screen.dtype)
        links = []
        for part in batch:
            right = screen.factor(points[part], left=False, upper=True)
            upper = space[: len(points) * len(right)].reshape(len(points), -1)
            np.matmul(left, right.T, out=upper)
            count = _screen_block(upper, slack, part.start, witnesses.rows, reach, gabriel, pairs)
            found = pairs[:count]
            keep = _decide_block(
                points, upper, slack, unit, part.start, *near, gabriel, found, nearer
            )
            links.append(found[keep] + [part.start, 0])
        return np.concatenate(links)

    parts = blocks(len(points), _LANES)
    return np.concatenate(run_all(search, [parts[b] for b in blocks(len(parts), 8)], n_jobs))


@kernel
def _listed_edges(points: Array, index: Array, squared: Array, start: int, stop: int) -> Array:
    keep = np.zeros((stop - start, index.shape[1]), np.bool_)
    for i in range(start, stop):
        for rank in range(index.shape[1]):
            j, length = np.int64(index[i, rank]), squared[i, rank]
            keep[i - start, rank] = j >= 0 and not (
                _blocked_by_list(points, index, squared, i, j, length, np.bool_(False))
                or _blocked_by_list(points, index, squared, j, i, length, np.bool_(False))
            )
    return keep


def restricted_links(points: Array, near: Neighbours, n_jobs: int | None) -> Array:
    """The relative neighbourhood edges that join a point to one of its listed neighbours."""
    parts = blocks(len(points), 4096)
    keep = run_all(lambda part: _listed_edges(points, *near, part.start, part.stop), parts, n_jobs)
    rows, ranks = np.nonzero(np.concatenate(keep))
    return np.column_stack([rows, near.rows[rows, ranks]])


# Empty-region graphs in few dimensions, in about n log n steps through a k-d tree.
#
# Each point walks the tree, nearest box first, and keeps a list of witnesses: its edges so far and the
# points that blocked others. A box is skipped when one witness blocks the edge to all of it.

MAX_TREE_DIMENSIONS = 4
_TREE_WITNESSES = 96
_DEPTH = 128


@within_kernels
def _to_box(points: Array, i: int, boxes: Array, node: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        x = points[i, axis]
        gap = max(boxes[node, 0, axis] - x, x - boxes[node, 1, axis], 0.0)
        total += gap * gap
    return total


@within_kernels
def _shadowed(
    points: Array, i: int, boxes: Array, node: int, witnesses: Array, gabriel: bool
) -> bool:
    """Whether one witness k blocks the edge from i to every x in the box."""
    nearest, farthest = _to_box(points, i, boxes, node), 0.0
    if nearest == 0:
        return False
    for axis in range(points.shape[1]):
        x = points[i, axis]
        farthest += max(x - boxes[node, 0, axis], boxes[node, 1, axis] - x) ** 2
    for k in witnesses:
        to_i, gain = 0.0, 0.0  # gain - to_i is the least of d²(i, x) - d²(k, x), linear in x
        for axis in range(points.shape[1]):
            step = points[k, axis] - points[i, axis]
            to_i += step * step
            gain += 2 * step * (boxes[node, 0 if step > 0 else 1, axis] - points[i, axis])
        margin = gain - to_i * (2 if gabriel else 1)
        if margin > 2 * TIE * farthest and to_i < nearest * (1 - 2 * TIE):
            return True
    return False


@within_kernels
def _find_blocker(
    points: Array, i: int, j: int, boxes: Array, spans: Array, gabriel: bool, stack: Array
) -> int:
    length = squared_distance(points, i, points, j)
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        to_i, to_j = _to_box(points, i, boxes, node), _to_box(points, j, boxes, node)
        if not inside(to_i, to_j, length, gabriel):
            continue
        if 2 * node + 1 < len(boxes):
            stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node + 2
            depth += 2
            continue
        for k in range(spans[node, 0], spans[node, 1]):
            to_i = squared_distance(points, k, points, i)
            to_j = squared_distance(points, k, points, j)
            if inside(to_i, to_j, length, gabriel):
                return k
    return -1


@kernel
def _walk(
    points: Array, boxes: Array, spans: Array, gabriel: bool, start: int, stop: int, links: Array
) -> int:
    """Write the edges i < j of points start to stop while there is room; return how many exist."""
    stack, inner = np.empty(_DEPTH, np.int64), np.empty(_DEPTH, np.int64)
    witnesses = np.empty(_TREE_WITNESSES, np.int64)
    count = 0
    for i in range(start, stop):
        stack[0], depth, known = 0, 1, 0
        while depth:
            depth -= 1
            node = stack[depth]
            if spans[node, 1] <= i or _shadowed(points, i, boxes, node, witnesses[:known], gabriel):
                continue
            if 2 * node + 1 < len(boxes):
                near, far = 2 * node + 1, 2 * node + 2
                if _to_box(points, i, boxes, far) < _to_box(points, i, boxes, near):
                    near, far = far, near
                stack[depth], stack[depth + 1] = far, near
                depth += 2
                continue
            for j in range(max(spans[node, 0], i + 1), spans[node, 1]):
                length = squared_distance(points, i, points, j)
                blocked = False
                for k in witnesses[:known]:
                    to_i = squared_distance(points, k, points, i)
                    if inside(to_i, squared_distance(points, k, points, j), length, gabriel):
                        blocked = True
                        break
                if blocked:
                    continue
                blocker = _find_blocker(points, i, j, boxes, spans, gabriel, inner)
                if blocker < 0:
                    if count < len(links):
                        links[count, 0], links[count, 1] = i, j
                    count += 1
                known = min(known + 1, _TREE_WITNESSES)
                witnesses[known - 1] = j if blocker < 0 else blocker
    return count


def tree_links(points: Array, gabriel: bool, n_jobs: int | None) -> Array:
    """Every pair of distinct points whose region is empty."""
    _, order, nodes, bounds = KDTree(points, leaf_size=6).get_arrays()
    ordered = points[order]
    boxes = np.ascontiguousarray(bounds.transpose(1, 0, 2))
    spans = np.column_stack([nodes["idx_start"], nodes["idx_end"]])

    def search(part: slice) -> Array:
        room = 16 * (part.stop - part.start)
        while True:
            links = np.empty((room, 2), np.int64)
            room = _walk(ordered, boxes, spans, gabriel, part.start, part.stop, links)
            if room <= len(links):
                return np.asarray(order[links[:room]])

    return np.concatenate(run_all(search, blocks(len(points), 4096), n_jobs))
