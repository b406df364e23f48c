"""`MarginDetector`."""

import time
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from gx_label_noise.detectors.arrays import Array, class_order, distinct_rows
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, Detector, RowScores, best_other
from gx_label_noise.detectors.margin import heuristic
from gx_label_noise.detectors.margin.exact import solve_least_squares, solve_mixed_integer
from gx_label_noise.detectors.margin.problem import Problem
from gx_label_noise.detectors.margin.relaxations import FLIP, solve_linear, solve_semidefinite
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.errors import LabelAuditError, require_choice

_SOLVERS = {
    "heuristic": heuristic.solve,
    "miqp": solve_mixed_integer,
    "milp": solve_mixed_integer,
    "qp": solve_linear,
    "lp": solve_linear,
    "sdp": solve_semidefinite,
    "least_squares": solve_least_squares,
}
_PROVED_GAP = 1e-4
_SUPPORT_TOLERANCE = 1e-3
_MAX_WORK = 2_000_000_000


@dataclass(eq=False, repr=False)
class MarginDetector(ClassifierMixin, Detector):
    """Fit a linear SVM and choose the k rows that it should not have to fit (Rosales et al.).

    The score is 1 / (1 + exp(margin)). Here `suspect_` marks exactly the k flagged rows; in an audit
    or a gate a flagged row is suspect only if it also lies on the wrong side.

    Args:
        n_suspects: k: a count, a share of the rows, or "auto" to estimate it by cross-validation.
        C: The weight of the loss. The default suits standardised or 0/1 features.
        solver: "heuristic"; the exact "miqp" (needs the scip extra) and "milp" (L1 norm); the
            relaxations "qp", "lp" (L1 norm) and "sdp" (intercept penalised); or "least_squares"
            (squared loss, exact).
        formulation: 2 ignores the loss of flagged rows. 1 charges each at least M.
        M: For formulation 1. By default 2 for "qp", "lp" and "least_squares", and for the others
            1.25 times the largest hinge that the heuristic finds.
        time_limit: Seconds, after which the best solution so far is returned. None is no limit.

    Attributes:
        objective_, bound_: The value found, and a value that no solution of this solver's problem
            is below. optimal_ says whether they meet.
        n_suspects_, M_: The values used.
        coef_, intercept_: The cleaned classifier, one row per class if there are more than two.
        support_, support_vectors_: Its support vectors. Flagged rows are not among them.

    >>> found = MarginDetector(1, C=1.0).fit([[-2], [-1], [1], [2], [10]], list("nnppn"))
    >>> found.suspect_.tolist(), round(found.objective_, 3)
    ([False, False, False, False, True], 0.5)
    """

    n_suspects: int | float | str = "auto"
    _: KW_ONLY
    C: float = 0.1
    solver: str = "heuristic"
    formulation: int = 2
    M: float | None = None
    time_limit: float | None = 300.0
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> "MarginDetector":
        """Flag rows of `X` with labels `y`, and fit the classifier without them."""
        self._check_parameters()
        matrix, codes = self._inputs(X, y, ())
        point_of = distinct_rows(matrix)[1]
        class_at = class_order(codes, point_of)
        order = np.lexsort((np.argsort(class_at)[codes], point_of))
        heads = class_at[1:] if len(class_at) == 2 else class_at
        if matrix.size * len(heads) > _MAX_WORK:
            raise LabelAuditError(
                f"The margin method takes at most {_MAX_WORK:,} cells times classes; got "
                f"{matrix.size * len(heads):,}. Use the consensus method."
            )
        with one_blas_thread():
            problem = self._problem(matrix[order], np.where(codes[order, None] == heads, 1.0, -1.0))
            found = _SOLVERS[self.solver](problem)

        charged = self.formulation == 1 and self.solver != "least_squares"
        constant = self.C * problem.k * problem.shift * len(heads) if charged else 0.0
        bound = float(np.clip(found.bound, 0, found.objective))
        self.objective_, self.bound_ = found.objective + constant, bound + constant
        self.optimal_ = bool(found.objective - bound <= _PROVED_GAP * found.objective + 1e-7)
        self.n_suspects_, self.M_ = problem.k, problem.shift if self.formulation == 1 else None
        side = -1 if len(heads) == 1 and heads[0] == 0 else 1
        self.coef_ = side * found.weights.T[np.argsort(heads)]
        self.intercept_ = side * found.intercept[np.argsort(heads)]
        margins = problem.margins(found.weights, found.intercept)
        on_margin = (margins <= 1 + _SUPPORT_TOLERANCE).any(axis=1)
        self.support_ = np.sort(order[on_margin & ~found.flagged])
        self.support_vectors_ = matrix[self.support_]

        flagged = found.flagged[np.argsort(order)]
        decisions = matrix @ self.coef_.T + self.intercept_
        score = special.expit(-heuristic.class_margins(decisions, codes))
        others = best_other(heuristic.class_support(decisions), codes, class_at)
        evidence = RowScores.of(score, flagged * 1.0, others)
        self._conclude(evidence, codes, DEFAULT_THRESHOLD)
        self.evidence_ = evidence._replace(firm_score=flagged * score)
        return self

    def _check_parameters(self) -> None:
        require_choice("solver", self.solver, _SOLVERS)
        if self.formulation not in (1, 2) or (self.formulation == 2 and self.M is not None):
            raise LabelAuditError(
                f"formulation must be 1 or 2, and only 1 takes M; got {self.formulation!r} and M={self.M!r}."
            )
        for name in ("C", "M", "time_limit"):
            value = getattr(self, name)
            is_positive = isinstance(value, Real) and 0 < float(value) < np.inf
            if (value is not None or name == "C") and not is_positive:
                raise LabelAuditError(f"{name} must be a positive number; got {value!r}.")

    def _problem(self, X: Array, signs: Array) -> Problem:
        deadline = time.monotonic() + (self.time_limit or np.inf)
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        problem = Problem(X, signs, 0, self.C, deadline=deadline, seed=seed)
        problem = replace(problem, k=self._count(problem))
        if self.formulation == 1:
            shift = self.M or FLIP
            if self.M is None and self.solver not in ("qp", "lp", "least_squares"):
                first = heuristic.solve(problem)
                hinge = 1 - problem.margins(first.weights, first.intercept).min()
                shift = max(shift, 1.25 * hinge)
            problem = replace(problem, shift=float(shift))
        return replace(problem, solver=self.solver)

    def _count(self, problem: Problem) -> int:
        """Fewer than the rows outside the largest class, or flagging them all would cost nothing."""
        given, most = self.n_suspects, len(problem.X) - int(np.bincount(problem.codes).max()) - 1
        if isinstance(given, str):
            require_choice("n_suspects, unless a number,", given, ["auto"])
            return min(most, heuristic.estimate_suspects(problem))
        share = isinstance(given, Real) and not isinstance(given, Integral) and 0 <= given < 1
        count = round(given * len(problem.X)) if share else given
        if not isinstance(count, Integral) or not 0 <= count <= most:
            raise LabelAuditError(
                f"n_suspects must be a count from 0 to {most} (fewer than the rows outside the largest "
                f"class), a share that comes to such a count, or 'auto'; got {given!r}."
            )
        return int(count)

    def decision_function(self, X: ArrayLike) -> Array:
        """(rows,) for two classes, positive for the second; otherwise (rows, classes)."""
        check_is_fitted(self)
        decisions = self._matrix(X, reset=False) @ self.coef_.T + self.intercept_
        return np.asarray(decisions[:, 0] if len(self.classes_) == 2 else decisions)

    def predict(self, X: ArrayLike) -> Array:
        """The cleaned classifier's labels."""
        decisions = self.decision_function(X)
        codes = (decisions > 0) * 1 if decisions.ndim == 1 else decisions.argmax(axis=1)
        return np.asarray(self.classes_[codes])
