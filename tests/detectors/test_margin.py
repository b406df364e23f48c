import time
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy import optimize
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge
from sklearn.svm import SVC, LinearSVC

from benchmarks.datasets import margin_toy
from gx_label_noise.detectors import MarginDetector, corrupt_labels
from gx_label_noise.errors import LabelAuditError
from tests.support import blobs

FIXTURE = [[-2], [-1], [1], [2], [10]], [-1, -1, 1, 1, -1]
SOLVERS = ["heuristic", "miqp", "milp", "qp", "lp", "sdp", "least_squares"]


def small(seed, classes=2):
    generator = np.random.default_rng(seed)
    y = np.arange(12) % classes
    return generator.normal(size=(12, 2)) + 1.5 * np.eye(3)[y, :2], y


def hinge_optimum(X, d, target, *, l1=False, intercept_penalised=False):
    """One head at C = 1, by a general-purpose solver that the package does not use."""
    n, p = X.shape
    rows = np.c_[d[:, None] * X, d, np.eye(n)]
    if l1:
        bounds = [(0, None)] * (2 * p) + [(None, None)] + [(0, None)] * n
        costs = np.r_[np.ones(2 * p), 0, np.ones(n)]
        return optimize.linprog(costs, -np.c_[-rows[:, :p], rows], -target, bounds=bounds).fun
    squares, costs = (
        np.r_[np.ones(p), intercept_penalised, np.zeros(n)],
        np.r_[np.zeros(p + 1), np.ones(n)],
    )
    return optimize.minimize(
        lambda x: (squares @ x**2 / 2 + costs @ x, squares * x + costs),
        costs,
        jac=True,
        method="SLSQP",
        bounds=[(None, None)] * (p + 1) + [(0, None)] * n,
        constraints=optimize.LinearConstraint(rows, target),
        tol=1e-10,
    ).fun


def squared_optimum(X, d, target):
    model = Ridge(alpha=0.5).fit(X, d * target)
    return model.coef_ @ model.coef_ / 2 + ((d * target - model.predict(X)) ** 2).sum()


@cache
def enumerate_flags(seed, classes, k, M, solver):
    X, y = small(seed, classes)
    heads = [np.where(y == code, 1.0, -1.0) for code in (np.unique(y) if y.max() > 1 else [1])]
    options = {"l1": solver == "milp", "intercept_penalised": solver == "sdp"}
    values = []
    for flagged in combinations(range(len(y)), k):
        flags = np.isin(np.arange(len(y)), flagged)
        kept, target = (~flags, np.ones(len(y))) if M is None else (flags | True, 1.0 - M * flags)
        if solver == "least_squares":
            values.append(sum(squared_optimum(X[kept], d[kept], target[kept]) for d in heads))
        else:
            values.append(
                sum(
                    hinge_optimum(X[kept], d[kept], target[kept], **options) + k * (M or 0)
                    for d in heads
                )
            )
    return min(values)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("M", [None, 2])
@pytest.mark.parametrize(("seed", "classes", "k"), [(0, 2, 2), (1, 2, 3), (2, 3, 2)])
def test_exact_solvers_equal_enumeration_and_every_bound_holds(solver, M, seed, classes, k):
    X, y = small(seed, classes)
    same_objective = {"heuristic": "miqp", "qp": "miqp", "lp": "milp"}.get(solver, solver)
    optimum = enumerate_flags(seed, classes, k, M, same_objective)
    found = MarginDetector(k, C=1.0, solver=solver, formulation=1 if M else 2, M=M).fit(X, y)
    assert found.suspect_.sum() == k
    assert found.bound_ <= optimum + 1e-5
    assert optimum - 1e-4 <= found.objective_ <= 1.5 * optimum
    assert found.optimal_ or solver not in ("miqp", "milp", "least_squares")
    if found.optimal_:
        assert found.objective_ == pytest.approx(optimum, rel=1e-4)
    if solver == "sdp":
        assert found.bound_ > k * (M or 0) * (classes if classes > 2 else 1) + 0.1


@pytest.mark.parametrize(
    ("M", "value", "row"), [(None, 0.5, 4), (2, 2, 3), (10, 0.595, 4), (11, 0.5, 4), (100, 0.5, 4)]
)
def test_the_five_point_fixture(M, value, row):
    found = MarginDetector(1, C=1.0, solver="miqp", formulation=1 if M else 2, M=M).fit(*FIXTURE)
    assert found.objective_ - (M or 0) == pytest.approx(value, abs=1e-3)
    assert found.suspect_[row] or M == 2  # there the optimum is tied


@pytest.mark.parametrize("formulation", [1, 2])
@pytest.mark.parametrize("solver", ["heuristic", "qp", "lp", "sdp", "least_squares"])
def test_the_papers_toy(formulation, solver):
    X, y, moved = margin_toy(seed=0)
    found = MarginDetector(10, C=1.0, solver=solver, formulation=formulation).fit(X, y)
    np.testing.assert_array_equal(found.suspect_, moved)
    assert (found.predict(X) != y)[moved].all()
    if solver == "heuristic":
        cleaned = SVC(kernel="linear", tol=1e-6).fit(X[~moved], y[~moved])
        np.testing.assert_allclose(found.coef_, cleaned.coef_, atol=1e-3)
        np.testing.assert_array_equal(
            found.support_, np.sort(np.flatnonzero(~moved)[cleaned.support_])
        )
        assert len(found.support_) < len(SVC(kernel="linear").fit(X, y).support_) / 2


def test_ten_classes():
    X, truth = load_digits(return_X_y=True)
    y = corrupt_labels(truth, 0.05)
    found = MarginDetector(0.05).fit(X / 16, y)
    assert found.n_suspects_ == 90
    assert (found.suspect_ & (y != truth)).sum() >= 80
    assert np.mean((found.suggested_labels_ == truth)[found.suspect_]) > 0.8
    assert found.score(X / 16, truth) > LinearSVC(C=0.1).fit(X / 16, y).score(X / 16, truth) - 0.02


def test_the_count_can_be_estimated():
    X, y, _ = blobs(600, apart=5, noise=0.05)
    assert MarginDetector().fit(X, y).n_suspects_ == pytest.approx(30, abs=4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_out_of_time_a_solver_returns_its_best_without_claiming_proof(solver):
    X, y, _ = blobs(400, apart=2, noise=0.1)
    started = time.process_time()
    found = MarginDetector(40, solver=solver, time_limit=0.05).fit(X, y)
    assert not found.optimal_
    assert found.suspect_.sum() == 40
    assert 0 <= found.bound_ < found.objective_ < np.inf
    assert time.process_time() - started < 60  # unlimited, the exact solvers would take days


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_a_size_past_a_solver_is_refused_with_the_one_to_use(solver):
    X, y, _ = blobs(50_000, features=41)
    with pytest.raises(LabelAuditError, match="Use solver='heuristic'"):
        MarginDetector(5, solver=solver).fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"n_suspects": 2},
        {"n_suspects": 1.5},
        {"n_suspects": "all"},
        {"C": 0},
        {"M": 2},
        {"formulation": 3},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(LabelAuditError, match=next(iter(options))):
        MarginDetector(**options).fit(*FIXTURE)
