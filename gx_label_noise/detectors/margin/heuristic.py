"""The multi-start heuristic: alternate between fitting and flagging, from several first guesses."""

import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.svm import LinearSVC

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.margin.problem import Fit, Problem, Solution, best_of

_TINY, _SMALL = 1_000, 100_000
"""Rows x features x heads up to which every fit is exact, and up to which the search is thorough."""
_FOLDS, _CLEARLY_WRONG = 5, -0.5
_lock = threading.Lock()  # liblinear draws from one random stream per process


def fit_svm(problem: Problem, kept: Array, C: float) -> tuple[Array, Array]:
    """liblinear, on centred rows since it penalises the intercept."""
    X, codes, heads = problem.X[kept], problem.codes[kept], problem.signs.shape[1]
    weights, intercept = np.zeros((X.shape[1], max(heads, 2))), -np.ones(max(heads, 2))
    present, centre = np.unique(codes), X.mean(axis=0)
    if len(present) == 1:
        intercept[present] = 1
    else:
        X -= centre
        model = LinearSVC(loss="hinge", C=C, tol=0.05, max_iter=300, random_state=problem.seed)
        with _lock, warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(X, codes)
        sides = np.array([-1, 1]) if len(present) == 2 else 1
        weights[:, present] = model.coef_.T * sides
        intercept[present] = (model.intercept_ - model.coef_ @ centre) * sides
    return weights[:, -heads:], intercept[-heads:]


def _fit_quickly(problem: Problem, flagged: Array) -> Solution:
    return problem.evaluate(*fit_svm(problem, ~flagged, problem.C))


def _starts(problem: Problem, thorough: bool) -> Iterator[Solution]:
    everyone, C = np.ones(len(problem.X), bool), problem.C
    for divisor in (10, 1, 100):
        yield problem.evaluate(*fit_svm(problem, everyone, C / divisor))
    if not thorough:
        return
    for divisor in (1, 100):
        ridge = RidgeCV([divisor / (2 * C)], store_cv_results=True).fit(problem.X, problem.signs)
        errors = ridge.cv_results_.reshape(len(problem.X), -1).sum(axis=1)
        yield _fit_quickly(problem, problem.mask(np.argsort(-errors, kind="stable")[: problem.k]))
    for divisor in (1, 10):
        ranking = problem.ranking(*fit_svm(problem, everyone, C / divisor))
        worst = ranking[: min(2 * problem.k, len(everyone) - 2)]
        yield problem.evaluate(*fit_svm(problem, ~problem.mask(worst), C / divisor))
    generator = np.random.default_rng(problem.seed)
    for parts in (2, 4, 2, 4, 2, 4, 2):
        order = np.lexsort((generator.random(len(everyone)), problem.codes))
        yield problem.evaluate(*fit_svm(problem, problem.mask(order[::parts]), C))


def solve(problem: Problem) -> Solution:
    size = problem.X.size * problem.signs.shape[1]
    thorough = size <= _SMALL and problem.k > 0
    fit = Problem.fit_exactly if size <= _TINY else _fit_quickly
    found: list[Solution] = []
    for start in _starts(problem, thorough):
        if not any(np.array_equal(start.flagged, other.flagged) for other in found):
            found.append(problem.concentrate(start, fit, steps=8 if thorough else 3))
        if not problem.seconds_left:
            break
    best = best_of(*found)
    for _ in range(5 if thorough else 0):
        found.append(_swap(problem, best, fit))
        if found[-1].objective >= best.objective * (1 - 1e-3):
            break
        best = found[-1]
    if size > _SMALL:
        return best
    distinct = {s.flagged.tobytes(): s for s in sorted(found, key=lambda s: -s.objective)}
    leaders = sorted(distinct.values(), key=lambda s: s.objective)[:5]
    return best_of(*(problem.concentrate(leader) for leader in leaders))


def _swap(problem: Problem, best: Solution, fit: Fit) -> Solution:
    """Trade each of the least suspect flagged rows for each of the most suspect kept ones."""
    order, k = problem.ranking(best.weights, best.intercept), problem.k
    for leaving, joining in product(order[max(0, k - 3) : k], order[k : k + 5]):
        flagged = problem.mask(order[:k])
        flagged[[leaving, joining]] = False, True
        if problem.seconds_left:
            best = best_of(best, fit(problem, flagged))
    return best


def estimate_suspects(problem: Problem) -> int:
    """Rows that a plain SVM, fitted without them, puts well on the wrong side.

    This overcounts where classes overlap: it is a budget for review, not a noise rate.
    """
    problem = replace(problem, C=0.1)
    order = np.lexsort((np.random.default_rng(problem.seed).random(len(problem.X)), problem.codes))
    count = 0
    for fold in range(_FOLDS):
        held = problem.mask(order[fold::_FOLDS])
        if held.any():
            weights, intercept = fit_svm(problem, ~held, problem.C)
            margin = class_margins(problem.X[held] @ weights + intercept, problem.codes[held])
            count += int(np.sum(margin < _CLEARLY_WRONG))
    return count


def class_support(decisions: Array) -> Array:
    """(rows, classes), from (rows, heads)."""
    return np.column_stack([-decisions, decisions]) if decisions.shape[1] == 1 else decisions


def class_margins(decisions: Array, codes: Array) -> Array:
    """Half the lead of a row's own class over the next: the usual margin, for two classes."""
    support = class_support(decisions)
    is_own = codes[:, None] == np.arange(support.shape[1])
    return np.asarray(support[is_own] - np.where(is_own, -np.inf, support).max(axis=1)) / 2
