"""The forests that vote on classes.

A node's vote is shrunk towards the votes of its ancestors (hierarchical shrinkage), which keeps a leaf
from repeating one wrong label.
"""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.views import ClassTrainingSet, log_of
from gx_label_noise.detectors.learners.forest import ROUND, Forest, Lot, Plan
from gx_label_noise.detectors.learners.rows import Rows
from gx_label_noise.detectors.parallel import kernel
from gx_label_noise.saving import saved

_SHRINKAGE_ROWS = 10.0
"""A split among this many rows is believed by half."""
_FIFTHS_LEFT_OUT = 2
"""More than one, so that fewer trees give each row enough votes."""
_TRIAL_TREES = {True: 2 * ROUND, False: 4 * ROUND}
"""The trees of a small forest, by whether they search. A searching tree costs about twice as much."""
_TRIAL_ROWS = 6000
"""The most rows in a small forest's tree. That is enough to show whether trees help."""
_MOST_NODE_VALUES = 20_000_000
"""Leaves grow so that a forest holds about this many numbers at most, which bounds its memory."""


@kernel
def _shrink(left: Array, right: Array, values: Array, sizes: Array, shrunk: Array) -> None:
    for node in range(len(left)):
        if left[node] >= 0:
            kept = 1 / (1 + _SHRINKAGE_ROWS / sizes[node])
            for child in (left[node], right[node]):
                for code in range(values.shape[1]):
                    step = values[child, code] - values[node, code]
                    shrunk[child, code] = shrunk[node, code] + kept * step


@saved("forest", "searched", "trees", shares="mean")
class ForestView(Forest):
    """Extremely randomised trees, or (`searched`) trees that search for their cuts."""

    def __init__(self, *, searched: bool, small: bool = False) -> None:
        self.searched, self.small = searched, small

    def _plan(self, training: ClassTrainingSet) -> Plan:
        (n_rows, width), n_classes = training.rows.X.shape, training.n_classes
        # Small tables get more trees. Large or wide ones get fewer, and fewer rows for each.
        effort = 2 if n_rows <= 1000 else 1 if n_rows <= 5000 else 0.6
        effort /= 1 if n_classes <= 40 else 3
        n_trees = ROUND * round((15 if self.searched else 25) * effort)
        most_rows = int((16_000 if self.searched else 64_000) / np.sqrt(max(width, 16)))
        most_rows = min(most_rows, _TRIAL_ROWS) if self.small else most_rows
        grower = self._grower(min(most_rows, n_rows), width, n_classes, n_trees)
        n_trees = min(n_trees, _TRIAL_TREES[self.searched]) if self.small else n_trees
        return Plan(grower, n_trees, most_rows, _FIFTHS_LEFT_OUT, training.seed + self.searched)

    def _grower(self, n_rows: int, width: int, n_classes: int, n_trees: int) -> Any:
        leaf = int(np.ceil(max(n_rows * n_classes * n_trees / _MOST_NODE_VALUES, n_rows / 4000)))
        if self.searched:
            rule = "entropy" if n_classes < 5 else "gini"
            tried = min(width, int(1.3 * width**0.5))
            return DecisionTreeClassifier(
                criterion=rule, max_features=tried, min_samples_leaf=max(2, leaf)
            )
        return ExtraTreeClassifier(
            max_features=min(width, int(2 * width**0.5)), min_samples_split=4 * leaf
        )

    def _grow(self, grower: Any, X: Array, lot: Lot, training: ClassTrainingSet) -> Array:
        grower.fit(np.asfortranarray(X[lot.rows]), training.codes[lot.rows], check_input=False)
        tree = grower.tree_
        shares = np.zeros((tree.node_count, training.n_classes))
        shares[:, grower.classes_] = tree.value[:, 0]
        shrunk, sizes = shares.copy(), tree.weighted_n_node_samples.copy()
        _shrink(tree.children_left.copy(), tree.children_right.copy(), shares, sizes, shrunk)
        return shrunk if self.searched else np.hstack([shrunk, shares])

    def predict(self, rows: Rows) -> list[Array]:
        shrunk, *plain = self.mean_votes(rows, 1 if self.searched else 2)
        return [log_of(np.maximum(shrunk, 0)), *plain]
