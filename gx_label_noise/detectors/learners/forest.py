"""A forest whose trees each leave out some fifths of the units, and vote only on those.

The trees are plain arrays, so that a saved model needs no pickle.
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.growing import Columns, Grown, Rule
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet, View
from gx_label_noise.detectors.parallel import kernel, run_all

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
def add_votes(
    X: Array, units: Array, seen: Array, splits: Array, cuts: Array, leaves: Array, votes: Array
) -> None:
    """Add one tree's leaves to the rows whose unit it has not seen. The last column counts trees."""
    rows, nodes = np.zeros(_ROWS_ABREAST, np.uint32), np.zeros(_ROWS_ABREAST, np.uint32)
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
        for tree in self.trees:
            add_votes(X, rows.units, *tree, votes)
        sums, n_trees = np.hsplit(votes[:, :-1], n_predictions), votes[:, -1:]
        return [(each + _PRIOR_TREES * self.mean) / (n_trees + _PRIOR_TREES) for each in sums]
