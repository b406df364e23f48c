"""Empty-region graphs in few dimensions, in about n log n steps through a k-d tree.

Each point walks the tree, nearest box first, and keeps a list of witnesses: its edges so far and the
points that blocked others. A box is skipped when one witness blocks the edge to all of it.
"""

import numpy as np
from sklearn.neighbors import KDTree

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import TIE, squared_distance
from gx_label_noise.detectors.graphs.regions import inside
from gx_label_noise.detectors.parallel import blocks, kernel, run_all

MAX_DIMENSIONS = 4
_WITNESSES = 96
_DEPTH = 128


@kernel
def _to_box(points: Array, i: int, boxes: Array, node: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        x = points[i, axis]
        gap = max(boxes[node, 0, axis] - x, x - boxes[node, 1, axis], 0.0)
        total += gap * gap
    return total


@kernel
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


@kernel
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
    witnesses = np.empty(_WITNESSES, np.int64)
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
                known = min(known + 1, _WITNESSES)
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
