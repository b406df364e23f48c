"""Forests whose trees each leave out some fifths of the units, and the smoothers of numbers and tags.

The trees are plain arrays, so that a saved model needs no pickle.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners import ridge
from gx_label_noise.detectors.learners.growing import VARIANCE, Columns, Grown, Rule, grow
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet, View
from gx_label_noise.detectors.parallel import kernel, run_all
from gx_label_noise.saving import saved

ROUND = 5
"""The units are dealt into this many parts, and in a round of trees each part is left out equally."""
_ROWS_ABREAST = 8
"""Rows that descend a tree together, to hide each step's wait for memory."""
_PRIOR_TREES = 1e-6
"""The targets' mean counts as this many trees, so that a row on which no tree votes gets the mean."""


class Tree(NamedTuple):
    """A grown tree.

    Attributes:
        seen: Which units it learnt from. The last entry, False, is for rows in no unit.
        splits: (nodes, 4) feature, left child, right child and leaf number. A leaf is its own child.
        cuts: (nodes,) a row goes right if its value is above the cut.
        leaves: (leaves, columns) their votes.
    """

    seen: Array
    splits: Array
    cuts: Array
    leaves: Array


@kernel
def add_votes(X: Array, units: Array, tree: tuple[Array, ...], lanes: Array, votes: Array) -> None:
    """Add one tree's leaves to the rows whose unit it has not seen. The last column counts trees."""
    seen, splits, cuts, leaves = tree
    rows, nodes = lanes[0], lanes[1]
    filled = 0
    for row in range(len(X)):
        rows[filled] = row
        filled += not seen[units[row]]
        if filled < _ROWS_ABREAST and row < len(X) - 1:
            continue

        for lane in range(_ROWS_ABREAST):
            nodes[lane] = 0
        moved = True
        while moved:
            moved = False
            for lane in range(_ROWS_ABREAST):
                node = nodes[lane]
                goes_right = X[rows[lane], splits[node, 0]] > cuts[node]
                nodes[lane] = splits[node, np.uint32(1 + goes_right)]
                moved |= nodes[lane] != node
        for lane in range(filled):
            leaf, target = splits[nodes[lane], 3], rows[lane]
            for column in range(leaves.shape[1]):
                votes[target, column] += leaves[leaf, column]
            votes[target, -1] += 1
        filled = 0


class Plan(NamedTuple):
    """How a forest is grown.

    Attributes:
        searched: Whether a tree searches for its cuts, or draws them at random.
        most_rows: The most rows that one tree splits.
        n_left_out: Of the `ROUND` parts of the units, how many each tree leaves out.
    """

    rule: Rule
    searched: bool
    n_trees: int
    most_rows: int
    n_left_out: int
    seed: int
    n_jobs: int | None = 1


class Lot(NamedTuple):
    """What one tree is dealt: the units that it may see, the rows that it splits, and a seed."""

    seen: Array
    rows: Array
    seed: int


def _lots(training: TrainingSet, plan: Plan) -> Iterator[Lot]:
    units, counts = training.rows.units, True if training.weights is None else training.weights > 0
    generator = np.random.default_rng(plan.seed)
    for number in range(plan.n_trees):
        if number % ROUND == 0:
            part = generator.permutation(units.max() + 1) % ROUND
        seen = (part - number) % ROUND >= plan.n_left_out
        rows = generator.permutation(np.flatnonzero(seen[units] & counts))[: plan.most_rows]
        if len(rows):
            yield Lot(seen, rows, int(generator.integers(2**31)))


class Forest(View):
    """A subclass says which trees to grow, and what their nodes vote."""

    mean: Array
    trees: list[Tree]

    @abstractmethod
    def _plan(self, training: Any) -> Plan: ...

    @abstractmethod
    def _grow(self, columns: Columns, rule: Rule, lot: Lot, training: Any) -> tuple[Grown, Array]:
        """A tree, and its (leaves, columns) votes: one or more for each target."""

    def fit(self, training: TrainingSet) -> list[Array]:
        plan = self._plan(training)
        columns = Columns.of(training.rows.X, searched=plan.searched)

        def tree_of(lot: Lot) -> Tree:
            grown, votes = self._grow(columns, plan.rule, lot, training)
            return Tree(np.append(lot.seen, False), grown.splits, grown.cuts, votes)

        self.mean, self.trees = training.mean, run_all(tree_of, _lots(training, plan), plan.n_jobs)
        return self.predict(training.rows)

    def mean_votes(self, rows: Rows, n_predictions: int = 1) -> list[Array]:
        X, size = np.ascontiguousarray(rows.X, np.float32), len(self.mean)
        votes = np.zeros((len(X), size * n_predictions + 1), np.float32)
        lanes = np.zeros((2, _ROWS_ABREAST), np.uint32)
        for tree in self.trees:
            add_votes(X, rows.units, tuple(tree), lanes, votes)
        sums, n_trees = np.hsplit(votes[:, :-1], n_predictions), votes[:, -1:]
        return [(each + _PRIOR_TREES * self.mean) / (n_trees + _PRIOR_TREES) for each in sums]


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
            mixtures = np.random.default_rng(lot.seed).normal(size=(aims.shape[1], _SPLIT_TARGETS))
            aims = aims @ mixtures
        steps = np.ceil(weights * _STEPS)
        whole = np.vstack([steps, steps * np.rint(aims.T * (_STEPS / (aims.std() + 1e-300)))])
        aims = whole.astype(np.int64, order="C")
        grown = grow(columns, lot.rows, np.zeros(0), aims, rule, lot.seed)
        gains = np.bincount(grown.splits[:, 0], grown.gains, len(columns.values))
        self._importances[lot.seed] = gains / (gains.sum() or 1)

        seen = np.flatnonzero(lot.seen[training.rows.units])
        targets = np.ascontiguousarray(training.targets)
        sums = _leaf_sums(columns.values, grown.splits, grown.cuts, seen, targets, weights)
        means = (sums[:, :-1] + 1e-9 * training.mean) / (sums[:, -1:] + 1e-9)
        return grown, means.astype(np.float32)

    def predict(self, rows: Rows) -> list[Array]:
        return self.mean_votes(rows)

    def weighted_space(self, X: Array) -> ridge.Projection:
        """The columns, each scaled by how much the trees gained from it."""
        importances = np.mean([each for _, each in sorted(self._importances.items())], axis=0)
        spread = X.std(axis=0)
        weights = np.sqrt(importances + _LEAST_IMPORTANCE / len(importances)) / (spread + 1e-9)
        return ridge.Projection(X.mean(axis=0), np.where(spread > 0, weights, 0))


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
            ridge.KernelView(forest.weighted_space(X), 1.0, _LANDMARKS),
            ridge.LinearView(ridge.principal_axes(X, _LINEAR_DIRECTIONS)[0]),
        ]
        for predictions in run_all(lambda view: view.fit(training), ridges, forest.n_jobs):
            held_out += predictions
        return cls([forest, *ridges]), np.stack(held_out, axis=-1)

    def by_kernel(self, training: TrainingSet) -> Array:
        """Held-out predictions of other targets, by a new kernel in the space that the forest found."""
        kernel = next(view for view in self.views if isinstance(view, ridge.KernelView))
        return ridge.KernelView(kernel.space, 1.0, _LANDMARKS).fit(training)[0]

    def __call__(self, rows: Rows) -> Array:
        return np.stack([each for view in self.views for each in view.predict(rows)], axis=-1)
