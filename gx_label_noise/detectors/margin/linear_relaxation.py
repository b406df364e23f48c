"""The QP and LP relaxations: flags may lie between 0 and 1, and the result is rounded.

They are baselines. With an M large enough for formulation 2 they collapse to w = 0 and a bound of
0, so for that formulation they are solved at M = 2 and give no bound. Rounding takes the lowest
margins, which finds more wrong labels than the largest flags do.
"""

import clarabel
import numpy as np
from scipy import sparse

from gx_label_noise.detectors.margin.problem import (
    Problem,
    Solution,
    classifier_in,
    concentrate,
    formulate,
    solve_conic,
)

MAX_CELLS = 2_000_000
FLIP = 2.0


def solve(problem: Problem) -> Solution:
    size, n = problem.X.size * problem.signs.shape[1], len(problem.X)
    problem.require_at_most(
        "lp" if problem.l1 else "qp", "cells (times classes, if over two)", size, MAX_CELLS
    )
    big_m = np.full(problem.signs.shape, FLIP if np.isinf(problem.shift) else problem.shift)
    squares, costs, rows, least = formulate(
        problem, problem.X, problem.signs, np.ones(big_m.shape), big_m
    )
    flags = sparse.eye_array(n, len(costs), k=len(costs) - n)
    x, bound = solve_conic(
        problem,
        squares,
        costs,
        sparse.vstack([sparse.csr_array(flags.sum(axis=0)[None]), -rows, -flags, flags]),
        np.r_[problem.k, -least, np.zeros(n), np.ones(n)],
        [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(least) + 2 * n)],
    )
    rounded = concentrate(problem, problem.evaluate(*classifier_in(x, problem)))
    return rounded._replace(bound=0.0 if np.isinf(problem.shift) else bound)
