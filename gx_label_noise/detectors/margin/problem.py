"""The problem that the solvers share.

With hinge h = max(0, 1 - margin), minimise R(w) + C * (sum of hinges) while exactly k rows are
flagged. Under formulation 2 a flagged row's hinge is ignored. Under formulation 1 it costs
max(M, h), which is M plus a hinge that starts M later; the constant is added only at the end, since
it would swamp a solver's relative gap. Several classes are one against the rest, with shared flags.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError


class Solution(NamedTuple):
    """A classifier and its flags.

    Attributes:
        weights: (features, heads), and `intercept` (heads,). Two classes need one head.
        bound: No solution's objective is lower.
    """

    objective: float
    weights: Array
    intercept: Array
    flagged: Array
    bound: float = 0.0


def best_of(*solutions: Solution) -> Solution:
    return min(solutions, key=lambda solution: solution.objective)


class Program(NamedTuple):
    """Minimise squares @ x² / 2 + costs @ x, where rows @ x >= least.

    x holds, for each head, the weights and the intercept; then their sizes (L1 only); then each
    head's hinges; and last the flags, if they are variables.
    """

    squares: Array
    costs: Array
    rows: sparse.csr_array
    least: Array


@dataclass(frozen=True)
class Problem:
    """One instance, with the rows in their canonical order.

    Attributes:
        signs: (rows, heads) +1 for the head's class, else -1.
        shift: M under formulation 1; infinite under formulation 2.
        solver: It decides R. Under "sdp", R covers the intercept too.
        deadline: On the monotonic clock.
    """

    X: Array
    signs: Array
    k: int
    C: float
    shift: float = np.inf
    solver: str = "heuristic"
    deadline: float = np.inf
    seed: int = 0

    @property
    def l1(self) -> bool:
        """Whether R is the L1 norm, or half the squared L2 norm."""
        return self.solver in ("milp", "lp")

    @property
    def codes(self) -> Array:
        has_heads = self.signs.shape[1] > 1
        return np.asarray(self.signs.argmax(axis=1) if has_heads else self.signs[:, 0] > 0, int)

    @property
    def seconds_left(self) -> float:
        return float(np.clip(self.deadline - time.monotonic(), 0, 1e9))

    def margins(self, weights: Array, intercept: Array) -> Array:
        return np.asarray(self.signs * (self.X @ weights + intercept))

    def ranking(self, weights: Array, intercept: Array) -> Array:
        """Rows from the most worth flagging to the least."""
        margins = self.margins(weights, intercept)
        saved = np.clip(1 - margins, 0, self.shift).sum(axis=1)
        return np.lexsort((margins.min(axis=1), -saved))

    def evaluate(self, weights: Array, intercept: Array) -> Solution:
        """The best flags for this classifier, and the objective that they give."""
        flagged = self.mask(self.ranking(weights, intercept)[: self.k])
        hinges = 1 - self.margins(weights, intercept)
        hinges[flagged] -= self.shift
        size = np.abs(weights).sum() if self.l1 else (weights**2).sum() / 2
        size += (self.solver == "sdp") * (intercept**2).sum() / 2
        objective = float(size + self.C * np.maximum(hinges, 0).sum())
        return Solution(objective, weights, intercept, flagged)

    def mask(self, rows: Array) -> Array:
        chosen = np.zeros(len(self.X), bool)
        chosen[rows] = True
        return chosen

    def require_at_most(self, what: str, size: int, limit: int) -> None:
        if size > limit:
            raise LabelAuditError(
                f"The {self.solver!r} solver takes at most {limit:,} {what}; this problem has {size:,}. "
                "Use solver='heuristic'."
            )

    def formulate(self, targets: Array | float = 1.0, big_m: Array | None = None) -> Program:
        """margin + hinge + big_m * flag >= target, for each row and head."""
        (n, p), heads = self.X.shape, self.signs.shape[1]
        design = sparse.csr_array(np.column_stack([self.X, np.ones(n)]))
        margins = sparse.block_diag([sparse.diags_array(side) @ design for side in self.signs.T])
        is_weight = np.tile(np.r_[np.ones(p), self.solver == "sdp"], heads)
        each, hinges = sparse.eye_array(len(is_weight)), sparse.eye_array(n * heads)
        grid = [[margins, hinges], [None, hinges]]
        costs = [0 * is_weight, np.full(n * heads, self.C)]
        if self.l1:
            grid = [[margins, None, hinges], [None, None, hinges]]
            grid += [[each, each, None], [-each, each, None]]
            costs.insert(1, is_weight)
        if big_m is not None:
            flags = sparse.vstack([sparse.diags_array(column) for column in big_m.T])
            grid = [[*row, flags if place == 0 else None] for place, row in enumerate(grid)]
            costs.append(np.zeros(n))
        rows = sparse.block_array(grid, format="csr")
        squares, least = np.zeros(rows.shape[1]), np.zeros(rows.shape[0])
        squares[: len(is_weight)] = 0 if self.l1 else is_weight
        least[: n * heads] = np.broadcast_to(targets, (heads, n)).ravel()
        return Program(squares, np.concatenate(costs), rows, least)

    def solution_in(self, x: Array) -> Solution:
        heads, width = self.signs.shape[1], self.X.shape[1] + 1
        both = np.nan_to_num(x[: heads * width]).reshape(heads, width).T
        return self.evaluate(both[:-1], both[-1])

    def solve_conic(self, program: Program, cones: list[Any]) -> tuple[Array, float]:
        """Clarabel's x for `rows @ x - least` in `cones`, and a lower bound: 0 unless it converged."""
        squares, costs, rows, least = program
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.max_threads = 1
        settings.time_limit = max(self.seconds_left, 1e-3)
        quadratic, rows = sparse.csc_matrix(sparse.diags_array(squares)), sparse.csc_matrix(-rows)
        found = clarabel.DefaultSolver(quadratic, costs, rows, -least, cones, settings).solve()
        solved = found.status == clarabel.SolverStatus.Solved
        bound = max(0.0, found.obj_val_dual - 1e-7 * (1 + abs(found.obj_val))) if solved else 0.0
        return np.asarray(found.x), bound

    def fit_exactly(self, flagged: Array) -> Solution:
        """The best classifier for these flags, then the best flags for that classifier."""
        kept = ~flagged if np.isinf(self.shift) else np.ones(len(flagged), bool)
        targets = np.where(flagged, 1 - self.shift, 1.0)[kept]
        program = replace(self, X=self.X[kept], signs=self.signs[kept]).formulate(targets)
        x, _ = self.solve_conic(program, [clarabel.NonnegativeConeT(len(program.least))])
        return self.solution_in(x)

    def concentrate(self, start: Solution, fit: "Fit" = fit_exactly, steps: int = 20) -> Solution:
        """Fit without the flagged rows and flag again, until a set of flags repeats."""
        best, flagged = start, start.flagged
        tried: set[bytes] = set()
        while len(tried) < steps and flagged.tobytes() not in tried and self.seconds_left:
            tried.add(flagged.tobytes())
            found = fit(self, flagged)
            best, flagged = best_of(best, found), found.flagged
        return best


Fit = Callable[[Problem, Array], Solution]
