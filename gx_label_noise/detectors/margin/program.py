"""The problem as sparse matrices, and its convex forms solved by Clarabel."""

from collections.abc import Callable
from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.margin.problem import Problem, Solution, best_of


class Program(NamedTuple):
    """Minimise squares @ x² / 2 + costs @ x, where rows @ x >= least.

    x holds, for each head, the weights and the intercept; then their sizes (L1 only); then each
    head's hinges; and last the flags, if they are variables.
    """

    squares: Array
    costs: Array
    rows: sparse.csr_array
    least: Array


def formulate(
    problem: Problem, X: Array, signs: Array, targets: Array, big_m: Array | None = None
) -> Program:
    """margin + hinge + big_m * flag >= target, for each row and head."""
    (n, p), heads = X.shape, signs.shape[1]
    design = sparse.csr_array(np.column_stack([X, np.ones(n)]))
    margins = sparse.block_diag([sparse.diags_array(column) @ design for column in signs.T])
    is_weight = np.tile(np.r_[np.ones(p), problem.intercept_penalised], heads)
    each, hinges = sparse.eye_array(len(is_weight)), sparse.eye_array(n * heads)
    grid = [[margins, hinges], [None, hinges]]
    costs = [0 * is_weight, np.full(n * heads, problem.C)]
    if problem.l1:
        grid = [
            [margins, None, hinges],
            [None, None, hinges],
            [each, each, None],
            [-each, each, None],
        ]
        costs.insert(1, is_weight)
    if big_m is not None:
        flags = sparse.vstack([sparse.diags_array(column) for column in big_m.T])
        grid = [[*row, flags if place == 0 else None] for place, row in enumerate(grid)]
        costs.append(np.zeros(n))
    rows = sparse.block_array(grid, format="csr")
    squares, least = np.zeros(rows.shape[1]), np.zeros(rows.shape[0])
    squares[: len(is_weight)] = 0 if problem.l1 else is_weight
    least[: n * heads] = targets.T.ravel()
    return Program(squares, np.concatenate(costs), rows, least)


def classifier_in(x: Any, problem: Problem) -> tuple[Array, Array]:
    heads, width = problem.signs.shape[1], problem.X.shape[1] + 1
    both = np.nan_to_num(np.asarray(x)[: heads * width]).reshape(heads, width).T
    return both[:-1], both[-1]


def solve_conic(
    problem: Problem, squares: Array, costs: Array, rows: Any, limits: Array, cones: list[Any]
) -> tuple[Array, float]:
    """Clarabel's x for `limits - rows @ x` in `cones`, and a lower bound: 0 unless it converged."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = 1
    settings.time_limit = max(problem.seconds_left, 1e-3)
    quadratic = sparse.csc_matrix(sparse.diags_array(squares))
    found = clarabel.DefaultSolver(
        quadratic, costs, sparse.csc_matrix(rows), limits, cones, settings
    ).solve()
    solved = found.status == clarabel.SolverStatus.Solved
    return np.asarray(found.x), max(
        0.0, found.obj_val_dual - 1e-7 * (1 + abs(found.obj_val))
    ) if solved else 0.0


def fit_exactly(problem: Problem, flagged: Array) -> Solution:
    """The best classifier for these flags, then the best flags for that classifier."""
    kept = ~flagged if np.isinf(problem.shift) else np.ones(len(flagged), bool)
    targets = np.where(flagged, 1 - problem.shift, 1.0)[kept, None] * np.ones(
        problem.signs.shape[1]
    )
    squares, costs, rows, least = formulate(problem, problem.X[kept], problem.signs[kept], targets)
    x, _ = solve_conic(
        problem, squares, costs, -rows, -least, [clarabel.NonnegativeConeT(len(least))]
    )
    return problem.evaluate(*classifier_in(x, problem))


def concentrate(
    problem: Problem,
    start: Solution,
    fit: Callable[[Problem, Array], Solution] = fit_exactly,
    steps: int = 20,
) -> Solution:
    """Fit without the flagged rows and flag again, until a set of flags repeats."""
    best, flagged = start, start.flagged
    tried: set[bytes] = set()
    while len(tried) < steps and flagged.tobytes() not in tried and problem.seconds_left:
        tried.add(flagged.tobytes())
        found = fit(problem, flagged)
        best, flagged = best_of(best, found), found.flagged
    return best
