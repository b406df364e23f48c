"""The problem that the solvers share.

With hinge h = max(0, 1 - margin), minimise R(w) + C * (sum of hinges) while exactly k rows are
flagged. Under formulation 2 a flagged row's hinge is ignored. Under formulation 1 it costs
max(M, h), which is M plus a hinge that starts M later; the constant is added only at the end, since
it would swamp a solver's relative gap. Several classes are one against the rest, with shared flags.
"""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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


@dataclass(frozen=True)
class Problem:
    """One instance, with the rows in their canonical order.

    Attributes:
        signs: (rows, heads) +1 for the head's class, else -1.
        shift: M under formulation 1; infinite under formulation 2.
        l1: Whether R is the L1 norm, or half the squared L2 norm.
        intercept_penalised: Whether R covers the intercept too, as the SDP needs.
        deadline: On the monotonic clock.
    """

    X: Array
    signs: Array
    k: int
    C: float
    shift: float = np.inf
    l1: bool = False
    intercept_penalised: bool = False
    deadline: float = np.inf
    seed: int = 0

    @property
    def codes(self) -> Array:
        return np.asarray(
            self.signs.argmax(axis=1) if self.signs.shape[1] > 1 else self.signs[:, 0] > 0, int
        )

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
        size += self.intercept_penalised * (intercept**2).sum() / 2
        return Solution(
            float(size + self.C * np.maximum(hinges, 0).sum()), weights, intercept, flagged
        )

    def mask(self, rows: Array) -> Array:
        chosen = np.zeros(len(self.X), bool)
        chosen[rows] = True
        return chosen

    def require_at_most(self, solver: str, what: str, size: int, limit: int) -> None:
        if size > limit:
            raise LabelAuditError(
                f"The {solver!r} solver takes at most {limit:,} {what}; this problem has {size:,}. "
                "Use solver='heuristic'."
            )


def best_of(*solutions: Solution) -> Solution:
    return min(solutions, key=lambda solution: solution.objective)
