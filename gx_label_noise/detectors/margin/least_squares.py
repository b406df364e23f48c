"""Branch and bound for the squared loss C * (1 - margin)², where the classifier drops out.

For targets t, the best objective is t'Qt, with Q = C * (I - the ridge hat matrix). Under formulation
1 a flagged row's target is shifted by M, so M = 2 flips its label; under formulation 2 it is dropped.
Either way, flagging a row is a rank-one update.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.margin.problem import Problem, Solution

MAX_ROWS, MAX_FEATURES, MAX_MEMORY = 2_000, 2_000, 100_000_000


class _Node(NamedTuple):
    """`form` and `pull` are Q and Qt over the rows that are still `free`."""

    value: float
    flagged: tuple[int, ...]
    free: Array
    form: Array
    pull: Array


class _Search:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.drops = problem, np.isinf(problem.shift)
        self.best = np.inf
        self.flagged: tuple[int, ...] = ()

    def costs(self, node: _Node, left: int) -> tuple[Array, Array]:
        """What flagging each row adds now, and the least it can add among `left` flags."""
        diagonal, M = np.diag(node.form), self.problem.shift
        others = -np.abs(node.form) if self.drops else node.form.copy()
        np.fill_diagonal(others, np.inf)
        shared = np.partition(others, left - 1, axis=1)[:, : left - 1].sum(axis=1)
        if not self.drops:
            cost = M * M * diagonal - 2 * M * node.pull[:, 0]
            return cost, cost + M * M * shared
        gain, room = (node.pull**2).sum(axis=1), diagonal + shared
        return -gain / diagonal, np.where(room > 0, -gain / np.maximum(room, 1e-200), -np.inf)

    def child(self, node: _Node, row: int, cost: float, kept: Array) -> _Node:
        column, form = node.form[kept, row, None], node.form[np.ix_(kept, kept)]
        if self.drops:
            pull = node.pull[kept] - column * node.pull[row] / node.form[row, row]
            form -= column * column.T / node.form[row, row]
        else:
            pull = node.pull[kept] - self.problem.shift * column
        return _Node(
            node.value + cost, (*node.flagged, node.free[row]), node.free[kept], form, pull
        )

    def children(self, node: _Node) -> Iterator[_Node]:
        """Flag each row in turn, cheapest first, leaving out those already tried."""
        left = self.problem.k - len(node.flagged)
        cost, least = self.costs(node, left)
        order = np.argsort(cost, kind="stable")
        while len(order) >= left:
            rest = np.sort(least[order])[: left - 1].sum()
            hopeful = ~(node.value + least[order] + rest >= self.best)
            if not hopeful.all():
                order = order[hopeful]
            elif node.value + np.sort(least[order])[:left].sum() >= self.best:
                return
            else:
                yield self.child(
                    node, order[0], cost[order[0]], order[1 : 1 if left == 1 else None]
                )
                order = order[1:]

    def run(self, root: _Node) -> float:
        """Search until done or out of time, and return a lower bound. The first dive always ends."""
        stack = [iter([root])]
        while stack and (self.problem.seconds_left or np.isinf(self.best)):
            node = next(stack[-1], None)
            if node is None:
                stack.pop()
            elif len(node.flagged) < self.problem.k:
                stack.append(self.children(node))
            elif node.value < self.best:
                self.best, self.flagged = node.value, node.flagged
        if not stack or self.problem.k == 0:
            return float(self.best)
        return float(
            root.value + np.sort(self.costs(root, self.problem.k)[1])[: self.problem.k].sum()
        )


def _ridge(problem: Problem, design: Array) -> Array:
    """The matrix that turns targets into weights and an unpenalised intercept."""
    penalty = np.diag(np.r_[np.full(design.shape[1] - 1, 1 / (2 * problem.C)), 0])
    return np.asarray(linalg.solve(design.T @ design + penalty, design.T, assume_a="pos"))


def solve(problem: Problem) -> Solution:
    (n, p), signs = problem.X.shape, problem.signs
    problem.require_at_most("least_squares", "rows", n, MAX_ROWS)
    problem.require_at_most("least_squares", "features", p, MAX_FEATURES)
    problem.require_at_most(
        "least_squares", "suspects at this many rows", problem.k, MAX_MEMORY // n**2
    )
    design = np.column_stack([problem.X, np.ones(n)])
    form = problem.C * (np.eye(n) - design @ _ridge(problem, design))
    search, pull = _Search(problem), form @ signs
    value = float((signs * pull).sum())
    if not search.drops:  # a shift scales a row's signs, so they can be folded into Q
        form, pull = form * (signs @ signs.T), (pull * signs).sum(axis=1, keepdims=True)
    bound = search.run(_Node(value, (), np.arange(n), form, pull))

    flagged = problem.mask(np.array(search.flagged, int))
    if search.drops:
        both = _ridge(problem, design[~flagged]) @ signs[~flagged]
    else:
        both = _ridge(problem, design) @ (signs * (1 - problem.shift * flagged[:, None]))
    return Solution(float(search.best), both[:-1], both[-1], flagged, bound)
