"""The views that predict numbers and tags: a forest, a kernel and a line, shared by all targets."""

from dataclasses import dataclass

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.forest import Forest, Lot, Plan
from gx_label_noise.detectors.learners.growing import VARIANCE, Columns, Grown, Rule, grow
from gx_label_noise.detectors.learners.ridge import KernelView, LinearView
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet, View
from gx_label_noise.detectors.learners.spaces import Projection, principal_axes
from gx_label_noise.detectors.parallel import kernel, run_all
from gx_label_noise.saving import saved

_SPLIT_TARGETS = 4
"""A tree splits on this many random mixtures of the targets, so that fifty tags cost little more than one."""
_TREE_ROWS = 4000
"""The most rows that one tree splits. Its leaves still average every row that it may see."""
_LANDMARKS = 500
"""Fewer than for classes, since the smoothers are fitted several times."""
_LINEAR_DIRECTIONS = 400
"""The line is fitted on this many principal axes at most, which bounds its time on wide tables."""
_LEAST_IMPORTANCE = 0.1
"""Of the mean importance. Every column keeps this much, since a forest overlooks faint ones."""
_STEPS = 4096
"""A tree splits on whole numbers: this many steps to a weight of 1, and to the targets' standard deviation."""


@kernel
def _leaf_sums(
    values: Array, splits: Array, cuts: Array, rows: Array, targets: Array, weights: Array
) -> Array:
    """For each leaf, the weighted sums of these rows' targets, and then the sum of their weights."""
    sums = np.zeros(((len(splits) + 1) // 2, targets.shape[1] + 1))
    for row in rows:
        node = np.uint32(0)
        while splits[node, 1] != node:
            node = splits[node, np.uint32(1 + (values[splits[node, 0], row] > cuts[node]))]
        for target in range(targets.shape[1]):
            sums[splits[node, 3], target] += weights[row] * targets[row, target]
        sums[splits[node, 3], -1] += weights[row]
    return sums


@saved("regression forest", "mean", "trees")
class RegressionForest(Forest):
    """Extremely randomised trees. `tried` is the share of the columns that each split tries."""

    def __init__(self, n_trees: int, leaf: int, tried: float, n_jobs: int | None) -> None:
        self.n_trees, self.leaf, self.tried, self.n_jobs = n_trees, leaf, tried, n_jobs
        self._importances: dict[int, Array] = {}

    def _plan(self, training: TrainingSet) -> Plan:
        # A branch ends when every split tried leaves too small a leaf, so several are always tried.
        width = training.rows.X.shape[1]
        n_tried = max(min(width, 3), min(round(self.tried * width), round(5 * width**0.5)))
        rule = Rule(VARIANCE, n_tried, least_leaf=self.leaf, least_split=2)
        return Plan(rule, False, self.n_trees, _TREE_ROWS, 1, training.seed, self.n_jobs)

    def _grow(
        self, columns: Columns, rule: Rule, lot: Lot, training: TrainingSet
    ) -> tuple[Grown, Array]:
        weights = np.ones(len(training.targets)) if training.weights is None else training.weights
        aims = training.targets - training.mean
        if aims.shape[1] > _SPLIT_TARGETS:
            aims = aims @ np.random.default_rng(lot.seed).normal(
                size=(aims.shape[1], _SPLIT_TARGETS)
            )
        steps = np.ceil(weights * _STEPS)
        whole = np.vstack([steps, steps * np.rint(aims.T * (_STEPS / (aims.std() + 1e-300)))])
        grown = grow(
            columns, lot.rows, np.zeros(0), whole.astype(np.int64, order="C"), rule, lot.seed
        )
        gains = np.bincount(grown.splits[:, 0], grown.gains, len(columns.values))
        self._importances[lot.seed] = gains / (gains.sum() or 1)

        seen, targets = (
            np.flatnonzero(lot.seen[training.rows.units]),
            np.ascontiguousarray(training.targets),
        )
        sums = _leaf_sums(columns.values, grown.splits, grown.cuts, seen, targets, weights)
        means = (sums[:, :-1] + 1e-9 * training.mean) / (sums[:, -1:] + 1e-9)
        return grown, means.astype(np.float32)

    def predict(self, rows: Rows) -> list[Array]:
        return self.mean_votes(rows)

    def weighted_space(self, X: Array) -> Projection:
        """The columns, each scaled by how much the trees gained from it."""
        importances = np.mean([each for _, each in sorted(self._importances.items())], axis=0)
        spread = X.std(axis=0)
        weights = np.sqrt(importances + _LEAST_IMPORTANCE / len(importances)) / (spread + 1e-9)
        return Projection(X.mean(axis=0), np.where(spread > 0, weights, 0))


@saved("smoothers", "views")
@dataclass(frozen=True, eq=False)
class Smoothers:
    """The fitted views. Their predictions are (rows, targets, views)."""

    views: list[View]

    @classmethod
    def fit(cls, training: TrainingSet, forest: RegressionForest) -> tuple["Smoothers", Array]:
        """The smoothers, and their held-out predictions for the training rows."""
        X, held_out = training.rows.X, forest.fit(training)
        ridges: list[View] = [
            KernelView(forest.weighted_space(X), 1.0, _LANDMARKS),
            LinearView(principal_axes(X, _LINEAR_DIRECTIONS)[0]),
        ]
        for predictions in run_all(lambda view: view.fit(training), ridges, forest.n_jobs):
            held_out += predictions
        return cls([forest, *ridges]), np.stack(held_out, axis=-1)

    def by_kernel(self, training: TrainingSet) -> Array:
        """Held-out predictions of other targets, by a new kernel in the space that the forest found."""
        kernel = next(view for view in self.views if isinstance(view, KernelView))
        return KernelView(kernel.space, 1.0, _LANDMARKS).fit(training)[0]

    def __call__(self, rows: Rows) -> Array:
        return np.stack([each for view in self.views for each in view.predict(rows)], axis=-1)
