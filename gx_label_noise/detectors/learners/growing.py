"""Growing one decision tree, in compiled code.

scikit-learn's trees sort each column at each node, and hold the GIL between trees. These search among
bins that are made once for the forest, and count with integers, so every processor grows the same tree.
"""

from typing import Any, NamedTuple

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import kernel, within_kernels

BINS = 128
"""A searching tree tries this many cuts of a column at most. More change no score."""
_SORTED_BY_INSERTION = 24
"""With fewer rows than this, insertion is quicker than a pass over the bins."""
_ENTROPY_UNIT = 2**20
"""Entropies are kept as whole multiples of one over this."""
GINI, ENTROPY, VARIANCE = range(3)


class Columns(NamedTuple):
    """A forest's rows, column by column.

    Attributes:
        values: (columns, rows) float32.
        bins: (columns, rows) each value's bin. It is empty unless the trees search.
        lowest, highest: (columns, `BINS`) the values that each bin holds.
    """

    values: Array
    bins: Array
    lowest: Array
    highest: Array

    @classmethod
    def of(cls, X: Array, *, searched: bool) -> "Columns":
        values = np.ascontiguousarray(X.T, np.float32)
        bins = np.zeros(values.shape if searched else (0, 0), np.uint8)
        lowest, highest = np.zeros((2, len(bins), BINS), np.float32)
        for column, ordered in enumerate(np.sort(values[: len(bins)], axis=1)):
            edges = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
            if len(edges) > BINS:
                edges = np.unique(ordered[np.arange(BINS) * len(ordered) // BINS])
            bins[column] = np.searchsorted(edges, values[column], "right") - 1
            lowest[column, : len(edges)] = edges
            highest[column, : len(edges) - 1] = ordered[np.searchsorted(ordered, edges[1:]) - 1]
        return cls(values, bins, lowest, highest)


class Rule(NamedTuple):
    """How nodes are split: by which impurity, among how many columns, and down to what sizes."""

    impurity: int
    n_tried: int
    least_leaf: int
    least_split: int


class Grown(NamedTuple):
    """A tree's nodes, each before its children.

    Attributes:
        splits: (nodes, 4) feature, left child, right child and leaf number. A leaf is its own child.
        cuts, gains: (nodes,) a row goes right if its value is above the cut; and the impurity that this removes.
        spans: (nodes, 2) where each node's rows start and end in `rows`.
    """

    splits: Array
    cuts: Array
    gains: Array
    spans: Array
    rows: Array


def grow(columns: Columns, rows: Array, codes: Array, aims: Array, rule: Rule, seed: int) -> Grown:
    """A tree on these rows. `codes` are the classes; for `VARIANCE`, `aims` are a weight and weighted targets."""
    counts = np.arange(len(rows) + 1)
    purity = counts**2
    if rule.impurity == ENTROPY:
        purity = np.rint(_ENTROPY_UNIT * counts * np.log(np.maximum(counts, 1))).astype(np.int64)
    n_rows, n_classes = len(rows), int(codes.max(initial=0)) + 1
    splits, spans = np.zeros((2 * n_rows, 4), np.uint32), np.zeros((2 * n_rows, 2), np.uint32)
    cuts, gains = np.zeros((2, 2 * n_rows))
    tree = Grown(splits, cuts, gains, spans, np.sort(rows).astype(np.uint32))
    room = (
        *(np.array([seed], np.uint64), np.arange(len(columns.values))),
        *(np.zeros(n_classes, np.int64), np.zeros(max(n_classes, BINS), np.int64)),
        *(np.zeros(n_classes, np.uint16), np.zeros(n_rows, np.uint16)),
        *(np.zeros(n_rows, np.uint32), np.zeros(n_rows, np.float32)),
        *(np.zeros((len(aims), n_rows), np.int64), np.zeros(len(aims), np.int64)),
    )
    n_nodes = _grow(columns, codes.astype(np.uint16), aims, purity, rule, tree, room)
    by_node = {name: getattr(tree, name)[:n_nodes].copy() for name in tree._fields[:-1]}
    return Grown(**by_node, rows=tree.rows)


@within_kernels
def _uniform(state: Array) -> float:
    """From 0 to below 1, by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@within_kernels
def _merit(left: int, right: int, n_left: int, n_right: int, purity: Array, impurity: int) -> float:
    """Higher is purer. `left` and `right` sum `purity` over each side's class counts."""
    if impurity == ENTROPY:
        return float(left + right - purity[n_left] - purity[n_right])
    return left / n_left + right / n_right


@within_kernels
def _best_cut(
    bins: Array, rows: Array, tally: Any, node_purity: int, purity: Array, rule: Rule
) -> tuple[float, int, int]:
    """The merit of a column's best cut, and the bins on its two sides. `counts` is zero before and after."""
    labels, totals, counts, keys = tally
    n_rows, impurity, least_leaf = len(rows), rule.impurity, rule.least_leaf
    if n_rows < _SORTED_BY_INSERTION:
        for at in range(n_rows):
            key, place = np.uint32(bins[rows[at]]) << 16 | labels[at], at
            while place and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place] = key
    else:
        for row in rows:
            counts[bins[row]] += 1
        start = 0
        for each in range(BINS):
            counts[each], start = start, start + counts[each]
        for at in range(n_rows):
            own = bins[rows[at]]
            keys[np.uint32(counts[own])] = np.uint32(own) << 16 | labels[at]
            counts[own] += 1
        for each in range(BINS):
            counts[each] = 0
    if keys[0] >> 16 == keys[n_rows - 1] >> 16:
        return -np.inf, -1, -1

    best, best_at, left, right = -np.inf, 0, 0, node_purity
    for at in range(n_rows - least_leaf):
        code = keys[at] & 0xFFFF
        moved, others = np.uint32(counts[code]), np.uint32(totals[code] - counts[code])
        left += purity[moved + np.uint32(1)] - purity[moved]
        right += purity[others - np.uint32(1)] - purity[others]
        counts[code] += 1
        if at + 1 >= least_leaf and keys[at] >> 16 != keys[at + 1] >> 16:
            merit = _merit(left, right, at + 1, n_rows - at - 1, purity, impurity)
            if merit > best:
                best, best_at = merit, at
    for at in range(n_rows):
        counts[labels[at]] = 0
    return best, int(np.int64(keys[best_at]) >> 16), int(np.int64(keys[best_at + 1]) >> 16)


@within_kernels
def _class_merit(own: Array, cut: float, tally: Any, present: Array, least_leaf: int) -> float:
    """By Gini's impurity. `present` are the classes that the node has."""
    labels, totals, counts, _ = tally
    for at in range(len(own)):
        counts[labels[at]] += own[at] <= cut
    n_left = left = right = 0
    for code in present:
        n_left += counts[code]
        left += counts[code] ** 2
        right += (totals[code] - counts[code]) ** 2
        counts[code] = 0
    n_right = len(own) - n_left
    return left / n_left + right / n_right if min(n_left, n_right) >= least_leaf else -np.inf


@within_kernels
def _variance_merit(own: Array, cut: float, aims: Array, sums: Array, least_leaf: int) -> float:
    """The rows of `aims` are the node's weights, and then its weighted targets."""
    n_left = 0
    for at in range(len(own)):
        n_left += own[at] <= cut
    if min(n_left, len(own) - n_left) < least_leaf:
        return -np.inf
    merit = weight = 0.0
    for target in range(len(sums)):
        left, line = 0, aims[target]
        for at in range(len(own)):
            left += line[at] * (own[at] <= cut)
        right = sums[target] - left
        if target == 0:
            weight = float(left)
        else:
            merit += float(left) ** 2 / weight + float(right) ** 2 / (sums[0] - weight)
    return merit


@kernel
def _grow(
    columns: Columns, codes: Array, aims: Array, purity: Array, rule: Rule, tree: Grown, room: Any
) -> int:
    """Fill in `tree`, and return the number of its nodes."""
    values, bins, lowest, highest = columns
    impurity, n_tried, least_leaf, least_split = rule
    splits, cuts, gains, spans, rows = tree
    state, features, totals, counts, present, labels, keys, gathered, own_aims, sums = room
    tally = labels, totals, counts, keys  # the node's classes, and room to count and sort them
    n_all, width = len(rows), len(values)
    spans[0, 1], n_nodes, n_leaves = n_all, 1, 0

    for node in range(2 * n_all):
        if node == n_nodes:
            break
        start, end = np.int64(spans[node, 0]), np.int64(spans[node, 1])
        members, n_rows = rows[start:end], end - start

        # What the node holds, and whether it is worth splitting.
        n_present, node_purity, before = 0, 0, 0.0
        is_mixed = False
        if n_rows >= max(least_split, 2 * least_leaf) and impurity == VARIANCE:
            for target in range(len(aims)):
                total = 0
                for at in range(n_rows):
                    own_aims[target, at] = aims[target, members[at]]
                    total += own_aims[target, at]
                    is_mixed |= target > 0 and own_aims[target, at] != own_aims[target, 0]
                sums[target] = total
                before += float(total) ** 2 / sums[0] if target else 0.0
        elif n_rows >= max(least_split, 2 * least_leaf):
            for at in range(n_rows):
                labels[at] = code = codes[members[at]]
                if not totals[code]:
                    present[n_present] = code
                    n_present += 1
                totals[code] += 1
            for code in present[:n_present]:
                node_purity += purity[totals[code]]
            is_mixed = n_present > 1

        # Columns are drawn without replacement, until enough were tried and one of them varies.
        best, best_feature, best_cut, n_varied = -np.inf, 0, 0.0, 0
        for drawn in range(width if is_mixed else 0):
            if drawn >= n_tried and n_varied:
                break
            other = drawn + int(_uniform(state) * (width - drawn))
            feature = features[other]
            features[other], features[drawn] = features[drawn], feature
            if len(bins):
                own_bins = bins[feature]
                merit, below, above = _best_cut(own_bins, members, tally, node_purity, purity, rule)
                if below < 0:
                    continue
                cut = (np.float64(highest[feature, below]) + lowest[feature, above]) / 2
            else:
                column = values[feature]
                low = high = column[members[0]]
                for at in range(n_rows):
                    gathered[at] = value = column[members[at]]
                    low = value if value < low else low
                    high = value if value > high else high
                if low == high:
                    continue
                narrow = np.float32(low + _uniform(state) * (np.float64(high) - low))
                narrow = narrow if narrow < high else low
                own, cut = gathered[:n_rows], np.float64(narrow)
                if impurity == VARIANCE:
                    merit = _variance_merit(own, narrow, own_aims, sums, least_leaf)
                else:
                    merit = _class_merit(own, narrow, tally, present[:n_present], least_leaf)
            n_varied += 1
            if merit > best:
                best, best_feature, best_cut = merit, feature, cut
        for code in present[:n_present]:
            totals[code] = 0

        if best == -np.inf:
            splits[node, 1] = splits[node, 2] = node
            splits[node, 3] = n_leaves
            n_leaves += 1
            continue
        column, middle = values[best_feature], start
        for at in range(start, end):
            row = rows[at]
            rows[at], rows[middle] = rows[middle], row
            middle += column[row] <= best_cut
        splits[node, 0], splits[node, 1], splits[node, 2] = best_feature, n_nodes, n_nodes + 1
        cuts[node], gains[node] = best_cut, best - before
        spans[n_nodes, 0], spans[n_nodes, 1] = start, middle
        spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = middle, end
        n_nodes += 2
    return n_nodes
