"""Empty-region graphs (relative neighbourhood and Gabriel) in any dimension.

For a block of rows i, one matrix product bounds d²(i, ·). A pair (i, j) is blocked for certain when
the bounds put one of j's nearest neighbours inside its region. The few pairs that survive are
decided in float64, against every row nearer to i than j is.
"""

import numpy as np
from sklearn.neighbors import KDTree

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import TIE, Screen, nearest, squared_distance
from gx_label_noise.detectors.parallel import blocks, kernel, run_all, within_kernels

_LANES = 64
_WITNESSES = 24
_HUBS = 1500

_Lists = tuple[Array, Array]
"""For each point, some others and its squared distances to them."""
_Block = tuple[Array, Array, float, int]
"""(points, lanes) upper bounds, each point's slack, the unit of both, and the first lane's point."""


@within_kernels
def inside(to_i: float, to_j: float, length: float, gabriel: bool) -> bool:
    """Whether a point at these squared distances lies strictly inside the region of (i, j)."""
    return (to_i + to_j if gabriel else max(to_i, to_j)) < length * (1 - TIE)


@within_kernels
def _blocked_by_lists(
    points: Array, near: _Lists, i: int, j: int, length: float, gabriel: bool
) -> bool:
    """Whether a listed neighbour of either end lies in the region of (i, j)."""
    index, squared = near
    for end, other_end in ((i, j), (j, i)):
        for rank in range(index.shape[1]):
            if squared[end, rank] >= length:
                break
            to_other = squared_distance(points, index[end, rank], points, other_end)
            if inside(squared[end, rank], to_other, length, gabriel):
                return True
    return False


@kernel
def _screen_block(block: _Block, near: _Lists, gabriel: bool, lower: Array, pairs: Array) -> int:
    """Write each pair (lane, j) that no neighbour of j surely blocks; return how many.

    Witnesses are tried four at once, so that their rows are fetched from memory together.
    """
    (upper, slack, _, first), (index, reach) = block, near
    lanes, last = upper.shape[1], index.shape[1] - 1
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
    points: Array, block: _Block, near: _Lists, gabriel: bool, pairs: Array, room: tuple[Array, ...]
) -> None:
    """Mark which of the screened pairs are edges, in the first of the working arrays in `room`."""
    upper, slack, unit, first = block
    keep, lengths, radius, sizes, nearer = room
    lanes, squared = upper.shape[1], near[1]
    for pair in range(len(pairs)):
        lane, j = np.int64(pairs[pair, 0]), np.int64(pairs[pair, 1])
        i = first + lane
        length = squared_distance(points, i, points, j)
        if _blocked_by_lists(points, near, i, j, length, gabriel):
            continue
        keep[pair] = True
        if length > max(squared[i, -1], squared[j, -1]):  # else a list held every possible blocker
            lengths[pair] = length
            radius[lane] = max(radius[lane], upper[j, lane] + slack[i])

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


def _aligned(length: int, dtype: type) -> Array:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    room: Array = np.empty(length + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:length]


def exact_links(points: Array, gabriel: bool, n_jobs: int | None) -> Array:
    """Every pair of distinct points whose region is empty."""
    own, k = np.arange(len(points)), min(_WITNESSES, len(points) - 1)
    index, squared = nearest(points, points, k, groups=(own, own), n_jobs=n_jobs)
    # A pair is screened from its later point. An outlying point's neighbours lie inwards and block
    # most of its pairs, so such points go last.
    order = np.argsort(squared[:, -1], kind="stable")
    place = np.argsort(order).astype(np.int32)
    points, index, squared = points[order], place[index[order]], squared[order]
    witnesses, to_witness = index, squared
    if len(points) >= 4 * _HUBS:
        # A point's nearest few hubs go before its neighbours: the first points, which stay in the cache.
        hubs = nearest(points, points[:_HUBS], 8, groups=(own, own[:_HUBS]), n_jobs=n_jobs)
        witnesses, to_witness = np.hstack([hubs.rows, index]), np.hstack([hubs.squared, squared])

    screen = Screen(points)
    if np.mean(screen.slack(points) * screen.scale**2 > 0.02 * squared[:, -1]) > 0.05:
        screen = Screen(points, np.float64)  # tight clusters far apart: float32 would block nothing
    unit = screen.scale**2
    left = screen.factor(points, left=True, upper=True)
    # Twice the slack turns an upper bound into a lower one; the rest covers the tie tolerance.
    slack = (screen.slack(points) * (3 + 4 * TIE / screen.rounding)).astype(screen.dtype)
    reach: Array = (to_witness / unit * (1 + 1e-6)).astype(screen.dtype)

    def search(batch: list[slice]) -> Array:
        pairs = np.empty((len(points) * _LANES, 2), np.int32)
        nearer = np.empty((_LANES, len(points) + 1), np.int32)
        space, lower = _aligned(len(points) * _LANES, screen.dtype), _aligned(_LANES, screen.dtype)
        links = []
        for part in batch:
            right = screen.factor(points[part], left=False, upper=True)
            upper = space[: len(points) * len(right)].reshape(len(points), -1)
            np.matmul(left, right.T, out=upper)
            block = upper, slack, unit, part.start
            found = pairs[: _screen_block(block, (witnesses, reach), gabriel, lower, pairs)]
            keep, lengths = np.zeros(len(found), bool), np.zeros(len(found))
            radius, sizes = np.full_like(lower, -np.inf), np.zeros(_LANES, np.int64)
            room = keep, lengths, radius, sizes, nearer
            _decide_block(points, block, (index, squared), gabriel, found, room)
            links.append(order[found[keep] + [part.start, 0]])
        return np.concatenate(links)

    parts = blocks(len(points), _LANES)
    return np.concatenate(run_all(search, [parts[b] for b in blocks(len(parts), 8)], n_jobs))


@kernel
def _mark_listed_edges(points: Array, near: _Lists, start: int, stop: int, keep: Array) -> None:
    index, squared = near
    for i in range(start, stop):
        for rank in range(index.shape[1]):
            j, length = np.int64(index[i, rank]), squared[i, rank]
            keep[i, rank] = j >= 0 and not _blocked_by_lists(points, near, i, j, length, False)


def restricted_links(points: Array, index: Array, squared: Array, n_jobs: int | None) -> Array:
    """The relative neighbourhood edges that join a point to one of its listed neighbours."""
    near, keep, parts = (index, squared), np.zeros(index.shape, bool), blocks(len(points), 4096)
    run_all(lambda at: _mark_listed_edges(points, near, at.start, at.stop, keep), parts, n_jobs)
    return np.column_stack([np.nonzero(keep)[0], index[keep]])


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
                for k in witnesses[:known]:
                    to_i = squared_distance(points, k, points, i)
                    if inside(to_i, squared_distance(points, k, points, j), length, gabriel):
                        break
                else:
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
