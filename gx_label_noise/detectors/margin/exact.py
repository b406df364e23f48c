"""The exact solvers: a quadratic program through SCIP, an L1 one through scipy's HiGHS, and least squares."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.margin import heuristic
from gx_label_noise.detectors.margin.problem import Problem, Solution, best_of
from gx_label_noise.errors import import_extra

MAX_HINGES, MAX_FEATURES = 1_000, 500
_GAP = 1e-6


def _valid_m(problem: Problem, feasible: float) -> Array:
    """(rows, heads) no optimum has a larger hinge, so an M this large is as good as ignoring it.

    R(w) is at most `feasible`, and some kept row j of the other side has a margin of at most 1, so
    row i's hinge is at most 2 + |w . (x_i - x_j)|.
    """
    apart = cdist(problem.X, problem.X, "chebyshev" if problem.l1 else "euclidean")
    by_head = [(apart * (side[:, None] != side)).max(axis=1) for side in problem.signs.T]
    reach = np.column_stack(by_head)
    return np.asarray(2 + reach * (feasible if problem.l1 else np.sqrt(2 * feasible)))


def solve_mixed_integer(problem: Problem) -> Solution:
    problem.require_at_most("rows (times classes, if over two)", problem.signs.size, MAX_HINGES)
    problem.require_at_most("features", problem.X.shape[1], MAX_FEATURES)
    smallest = int(np.bincount(problem.codes).min())
    problem.require_at_most("suspects, one fewer than its smallest class", problem.k, smallest - 1)
    first = heuristic.solve(problem)
    big_m = np.minimum(problem.shift, _valid_m(problem, first.objective))
    x, bound = _highs(problem, big_m) if problem.l1 else _scip(problem, big_m, first)
    if x is not None:  # a flag of 1e-6 times a large M is within a solver's tolerance, so fit again
        flagged = problem.mask(np.argsort(-x[-len(problem.X) :], kind="stable")[: problem.k])
        refit = replace(problem, deadline=np.inf).fit_exactly(flagged)
        first = best_of(first, refit, problem.solution_in(x))
    return first._replace(bound=bound)


def _highs(problem: Problem, big_m: Array) -> tuple[Array | None, float]:
    _, costs, rows, least = problem.formulate(big_m=big_m)
    is_flag = np.arange(len(costs)) >= len(costs) - len(problem.X)
    n_flagged = optimize.LinearConstraint(is_flag, problem.k, problem.k)
    found = optimize.milp(
        costs,
        integrality=is_flag,
        bounds=optimize.Bounds(np.where(is_flag, 0, -np.inf), np.where(is_flag, 1, np.inf)),
        constraints=[optimize.LinearConstraint(rows, least), n_flagged],
        options={"time_limit": max(problem.seconds_left, 1e-3), "mip_rel_gap": _GAP},
    )
    return found.x, found.mip_dual_bound or 0.0


def _scip(problem: Problem, big_m: Array, first: Solution) -> tuple[Array | None, float]:
    scip = import_extra("pyscipopt", "scip", "The 'miqp' solver")
    model = scip.Model()
    model.hideOutput()
    model.setParams(
        {"limits/gap": _GAP, "nlp/disable": True, "misc/catchctrlc": True, "numerics/feastol": 1e-7}
    )
    program, n_flags = problem.formulate(big_m=big_m), len(problem.X)
    x = [model.addVar(lb=None) for _ in program.costs[:-n_flags]]
    x += [model.addVar(vtype="B") for _ in range(n_flags)]
    for row, least in zip(program.rows, program.least, strict=True):
        entries = row.tocoo()
        terms = (v * x[j] for j, v in zip(entries.coords[-1], entries.data, strict=True))
        model.addCons(scip.quicksum(terms) >= least)
    model.addCons(scip.quicksum(x[-n_flags:]) == problem.k)
    # One constraint per weight is cut much more tightly than one for their sum.
    halves = {j: model.addVar() for j in np.flatnonzero(program.squares)}
    for j, half in halves.items():
        model.addCons(x[j] * x[j] <= 2 * half)
    costs = (cost * variable for cost, variable in zip(program.costs, x, strict=True))
    model.setObjective(scip.quicksum(halves.values()) + scip.quicksum(costs))

    hinges = 1 - problem.margins(first.weights, first.intercept) - big_m * first.flagged[:, None]
    weights = np.vstack([first.weights, first.intercept]).T.ravel()
    values = np.r_[weights, hinges.clip(0).T.ravel(), first.flagged]
    start = model.createSol()
    squares = values[list(halves)] ** 2 / 2
    for variable, value in zip([*x, *halves.values()], [*values, *squares], strict=True):
        model.setSolVal(start, variable, value)
    model.addSol(start)
    model.setParam("limits/time", problem.seconds_left)
    model.optimize()
    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
    found = np.array([model.getVal(variable) for variable in x]) if model.getNSols() else None
    return found, model.getDualbound()


# Branch and bound for the squared loss C * (1 - margin)², where the classifier drops out.
#
# For targets t, the best objective is t'Qt, with Q = C * (I - the ridge hat matrix). Under formulation
# 1 a flagged row's target is shifted by M, so M = 2 flips its label; under formulation 2 it is dropped.
# Either way, flagging a row is a rank-one update.

MAX_ROWS, MAX_TERMS, MAX_MEMORY = 2_000, 2_000, 100_000_000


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
        flagged = (*node.flagged, node.free[row])
        return _Node(node.value + cost, flagged, node.free[kept], form, pull)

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
                later = order[1 : 1 if left == 1 else None]
                yield self.child(node, order[0], cost[order[0]], later)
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
        cheapest = np.sort(self.costs(root, self.problem.k)[1])[: self.problem.k]
        return float(root.value + cheapest.sum())


def _ridge(problem: Problem, design: Array) -> Array:
    """The matrix that turns targets into weights and an unpenalised intercept."""
    penalty = np.diag(np.r_[np.full(design.shape[1] - 1, 1 / (2 * problem.C)), 0])
    return np.asarray(linalg.solve(design.T @ design + penalty, design.T, assume_a="pos"))


def solve_least_squares(problem: Problem) -> Solution:
    (n, p), signs = problem.X.shape, problem.signs
    problem.require_at_most("rows", n, MAX_ROWS)
    problem.require_at_most("features", p, MAX_TERMS)
    problem.require_at_most("suspects at this many rows", problem.k, MAX_MEMORY // n**2)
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
