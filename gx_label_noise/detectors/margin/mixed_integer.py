"""The exact mixed-integer programs: quadratic through SCIP, and L1 through scipy's HiGHS."""

from dataclasses import replace

import numpy as np
from scipy import optimize
from scipy.spatial.distance import cdist

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.margin import heuristic
from gx_label_noise.detectors.margin.problem import (
    Problem,
    Program,
    Solution,
    best_of,
    classifier_in,
    fit_exactly,
    formulate,
)
from gx_label_noise.errors import import_extra

MAX_HINGES, MAX_FEATURES = 1_000, 500
_GAP = 1e-6


def _valid_m(problem: Problem, feasible: float) -> Array:
    """(rows, heads) no optimum has a larger hinge, so an M this large is as good as ignoring it.

    R(w) is at most `feasible`, and some kept row j of the other side has a margin of at most 1, so
    row i's hinge is at most 2 + |w . (x_i - x_j)|.
    """
    apart = cdist(problem.X, problem.X, "chebyshev" if problem.l1 else "euclidean")
    reach = np.column_stack(
        [(apart * (side[:, None] != side)).max(axis=1) for side in problem.signs.T]
    )
    return np.asarray(2 + reach * (feasible if problem.l1 else np.sqrt(2 * feasible)))


def solve(problem: Problem) -> Solution:
    name = "milp" if problem.l1 else "miqp"
    problem.require_at_most(
        name, "rows (times classes, if over two)", problem.signs.size, MAX_HINGES
    )
    problem.require_at_most(name, "features", problem.X.shape[1], MAX_FEATURES)
    problem.require_at_most(
        name,
        "suspects, one fewer than its smallest class",
        problem.k,
        int(np.bincount(problem.codes).min()) - 1,
    )
    first = heuristic.solve(problem)
    big_m = np.minimum(problem.shift, _valid_m(problem, first.objective))
    program = formulate(problem, problem.X, problem.signs, np.ones(big_m.shape), big_m)
    x, bound = _highs(problem, program) if problem.l1 else _scip(problem, program, first, big_m)
    if x is not None:  # a flag of 1e-6 times a large M is within a solver's tolerance, so fit again
        flagged = problem.mask(np.argsort(-x[-len(problem.X) :], kind="stable")[: problem.k])
        refit = fit_exactly(replace(problem, deadline=np.inf), flagged)
        first = best_of(first, refit, problem.evaluate(*classifier_in(x, problem)))
    return first._replace(bound=bound)


def _highs(problem: Problem, program: Program) -> tuple[Array | None, float]:
    is_flag = np.arange(len(program.costs)) >= len(program.costs) - len(problem.X)
    found = optimize.milp(
        program.costs,
        integrality=is_flag,
        bounds=optimize.Bounds(np.where(is_flag, 0, -np.inf), np.where(is_flag, 1, np.inf)),
        constraints=[
            optimize.LinearConstraint(program.rows, program.least),
            optimize.LinearConstraint(is_flag, problem.k, problem.k),
        ],
        options={"time_limit": max(problem.seconds_left, 1e-3), "mip_rel_gap": _GAP},
    )
    return found.x, found.mip_dual_bound or 0.0


def _scip(
    problem: Problem, program: Program, first: Solution, big_m: Array
) -> tuple[Array | None, float]:
    scip = import_extra("pyscipopt", "scip", "The 'miqp' solver")
    model = scip.Model()
    model.hideOutput()
    model.setParams(
        {"limits/gap": _GAP, "nlp/disable": True, "misc/catchctrlc": True, "numerics/feastol": 1e-7}
    )
    n_flags = len(problem.X)
    x = [model.addVar(lb=None) for _ in program.costs[:-n_flags]]
    x += [model.addVar(vtype="B") for _ in range(n_flags)]
    for row, least in zip(program.rows, program.least, strict=True):
        terms = row.tocoo()
        model.addCons(
            scip.quicksum(v * x[j] for j, v in zip(terms.coords[-1], terms.data, strict=True))
            >= least
        )
    model.addCons(scip.quicksum(x[-n_flags:]) == problem.k)
    # One constraint per weight is cut much more tightly than one for their sum.
    halves = {j: model.addVar() for j in np.flatnonzero(program.squares)}
    for j, half in halves.items():
        model.addCons(x[j] * x[j] <= 2 * half)
    costs = (cost * variable for cost, variable in zip(program.costs, x, strict=True))
    model.setObjective(scip.quicksum(halves.values()) + scip.quicksum(costs))

    hinges = 1 - problem.margins(first.weights, first.intercept) - big_m * first.flagged[:, None]
    values = np.r_[
        np.vstack([first.weights, first.intercept]).T.ravel(),
        hinges.clip(0).T.ravel(),
        first.flagged,
    ]
    start = model.createSol()
    for variable, value in zip(
        [*x, *halves.values()], [*values, *(values[list(halves)] ** 2 / 2)], strict=True
    ):
        model.setSolVal(start, variable, value)
    model.addSol(start)
    model.setParam("limits/time", problem.seconds_left)
    model.optimize()
    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
    found = np.array([model.getVal(variable) for variable in x]) if model.getNSols() else None
    return found, model.getDualbound()
