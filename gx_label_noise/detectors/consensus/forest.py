"""Forests whose trees each leave out two fifths of the units, and vote only on those.

scikit-learn grows the trees. Their predictions are then shrunk towards those of each node's
ancestors (hierarchical shrinkage), which keeps a leaf from repeating one wrong label.
"""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.views import Rows, TrainingSet, View, log_of
from gx_label_noise.detectors.parallel import kernel

_SHRINKAGE = 10.0
_ROUND = 5
_SMALL = {True: 2 * _ROUND, False: 4 * _ROUND}
"""The trees of a small forest, by whether they search."""
_SMALL_ROWS = 6000
_ABREAST = 8
_NODE_VALUES = 20_000_000


@kernel
def _shrink(left: Array, right: Array, values: Array, sizes: Array, shrunk: Array) -> None:
    for node in range(len(left)):
        if left[node] >= 0:
            kept = 1 / (1 + _SHRINKAGE / sizes[node])
            for child in (left[node], right[node]):
                for code in range(values.shape[1]):
                    step = values[child, code] - values[node, code]
                    shrunk[child, code] = shrunk[node, code] + kept * step


@kernel
def _vote(
    X: Array, units: Array, seen: Array, splits: Array, cuts: Array, leaves: Array, votes: Array
) -> None:
    """Add one tree's leaves to the rows whose unit it has not seen. The last column counts trees."""
    rows, nodes, filled = np.zeros(_ABREAST, np.uint32), np.zeros(_ABREAST, np.uint32), 0
    for row in range(len(X)):
        rows[filled] = row
        filled += not seen[units[row]]
        if filled < _ABREAST and row < len(X) - 1:
            continue
        # Several rows descend at once, to hide each step's wait for memory. A leaf leads to itself.
        for lane in range(_ABREAST):
            nodes[lane] = 0
        moved = True
        while moved:
            moved = False
            for lane in range(_ABREAST):
                node = nodes[lane]
                nodes[lane] = splits[
                    node, np.uint32(1 + (X[rows[lane], splits[node, 0]] > cuts[node]))
                ]
                moved |= nodes[lane] != node
        for lane in range(filled):
            leaf, target = splits[nodes[lane], 3], rows[lane]
            for column in range(leaves.shape[1]):
                votes[target, column] += leaves[leaf, column]
            votes[target, -1] += 1
        filled = 0


class ForestView(View):
    """Extremely randomised trees, or (`searched`) trees that search for their cuts."""

    def __init__(self, *, searched: bool, small: bool = False) -> None:
        self.searched, self.small = searched, small

    def _grower(self, n_rows: int, width: int, n_classes: int, n_trees: int) -> Any:
        leaf = int(np.ceil(max(n_rows * n_classes * n_trees / _NODE_VALUES, n_rows / 4000)))
        if self.searched:
            rule = "entropy" if n_classes < 5 else "gini"
            tried = min(width, int(1.3 * width**0.5))
            return DecisionTreeClassifier(
                criterion=rule, max_features=tried, min_samples_leaf=max(2, leaf)
            )
        return ExtraTreeClassifier(
            max_features=min(width, int(2 * width**0.5)), min_samples_split=4 * leaf
        )

    # On a small table, checking a tree's settings takes longer than growing it.
    @config_context(skip_parameter_validation=True)
    def fit(self, training: TrainingSet) -> list[Array]:
        X, units = training.rows.X.astype(np.float32), training.rows.units
        self.shares, self.trees = training.shares, []
        generator = np.random.default_rng(training.seed + self.searched)
        # Small tables get more trees. Large or wide ones get fewer, and fewer rows for each.
        effort = (2 if len(X) <= 1000 else 1 if len(X) <= 5000 else 0.6) / (
            1 if training.n_classes <= 40 else 3
        )
        n_trees = _ROUND * round((15 if self.searched else 25) * effort)
        most = int((16_000 if self.searched else 64_000) / np.sqrt(max(X.shape[1], 16)))
        most = min(most, _SMALL_ROWS) if self.small else most
        grower = self._grower(min(most, len(X)), X.shape[1], training.n_classes, n_trees)
        grower.random_state = np.random.RandomState()
        for number in range(min(n_trees, _SMALL[self.searched]) if self.small else n_trees):
            if number % _ROUND == 0:
                part = generator.permutation(units.max() + 1) % _ROUND
            seen = (part - number) % _ROUND >= 2
            rows = generator.permutation(np.flatnonzero(seen[units]))[:most]
            if len(rows):
                grower.random_state.seed(generator.integers(2**31))
                grower.fit(np.asfortranarray(X[rows]), training.codes[rows], check_input=False)
                self.trees.append(
                    (np.append(seen, False), *self._compact(grower.tree_, grower.classes_))
                )
        return self.predict(training.rows)

    def _compact(self, tree: Any, classes: Array) -> tuple[Array, Array, Array]:
        """Per node (feature, left child, right child, leaf number), the cuts, and the leaves' votes."""
        left, right = tree.children_left.copy(), tree.children_right.copy()
        values = np.zeros((len(left), len(self.shares)))
        values[:, classes] = tree.value[:, 0]
        shrunk, is_leaf = values.copy(), left < 0
        _shrink(left, right, values, tree.weighted_n_node_samples.copy(), shrunk)
        children = np.where(is_leaf, np.arange(len(left)), [left, right])
        splits = [np.maximum(tree.feature, 0), *children, np.maximum(np.cumsum(is_leaf) - 1, 0)]
        leaves = shrunk[is_leaf] if self.searched else np.hstack([shrunk[is_leaf], values[is_leaf]])
        return (
            np.column_stack(splits).astype(np.uint32),
            tree.threshold.copy(),
            leaves.astype(np.float32),
        )

    def predict(self, rows: Rows) -> list[Array]:
        X, size = np.ascontiguousarray(rows.X, np.float32), len(self.shares)
        votes = np.zeros((len(X), size * (1 if self.searched else 2) + 1), np.float32)
        for tree in self.trees:
            _vote(X, rows.units, *tree, votes)
        shrunk, *plain = (
            (votes[:, start : start + size] + 1e-6 * self.shares) / (votes[:, -1:] + 1e-6)
            for start in range(0, votes.shape[1] - 1, size)
        )
        return [log_of(np.maximum(shrunk, 0)), *plain]
