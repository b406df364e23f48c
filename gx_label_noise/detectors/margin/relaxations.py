"""The convex relaxations. In the QP and the LP, flags may lie between 0 and 1, and the result is rounded.

They are baselines. With an M large enough for formulation 2 they collapse to w = 0 and a bound of
0, so for that formulation they are solved at M = 2 and give no bound. Rounding takes the lowest
margins, which finds more wrong labels than the largest flags do.
"""

import clarabel
import numpy as np
from scipy import sparse

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.margin.problem import Problem, Program, Solution, best_of

MAX_CELLS = 2_000_000
FLIP = 2.0


def solve_linear(problem: Problem) -> Solution:
    size, n = problem.X.size * problem.signs.shape[1], len(problem.X)
    problem.require_at_most("cells (times classes, if over two)", size, MAX_CELLS)
    big_m = np.full(problem.signs.shape, FLIP if np.isinf(problem.shift) else problem.shift)
    squares, costs, rows, least = problem.formulate(big_m=big_m)
    flags = sparse.eye_array(n, len(costs), k=len(costs) - n)
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(least) + 2 * n)]
    rows = sparse.vstack([-sparse.csr_array(flags.sum(axis=0)[None]), rows, flags, -flags])
    least = np.r_[-problem.k, least, np.zeros(n), -np.ones(n)]
    x, bound = problem.solve_conic(Program(squares, costs, rows, least), cones)
    rounded = problem.concentrate(problem.solution_in(x))
    return rounded._replace(bound=0.0 if np.isinf(problem.shift) else bound)


# The SDP relaxation of Xu, Crammer and Schuurmans (2006), with a fixed number of flags.
#
# With a_i = sign_i * (x_i, 1), e_i = 1 - flag_i, and W standing for w w', it minimises
# trace(W)/2 + C * sum(s), where s_i >= max(0, e_i - t_i), and these are positive semidefinite:
#
#     [W w; w' 1]    and, for each row,    [1, e_i, a_i.w;  e_i, e_i, t_i;  a_i.w, t_i, a_i'W a_i]
#
# The intercept is one of the weights here, so it is penalised. The bound is that of formulation 2,
# which formulation 1 can only exceed.

MAX_FEATURES, MAX_HINGES = 30, 2_000
_ROOT_2 = np.sqrt(2)


def _head(a: Array) -> tuple[sparse.csr_array, sparse.csr_array, Array]:
    """One head's cone entries as `own @ x + shared @ e + constant`.

    x is the upper triangle of [W w; w' 1] without its last entry, then t, then s. Clarabel takes a
    triangle by columns, with entries off the diagonal multiplied by sqrt(2), and so does x.
    """
    n, width = a.shape
    column, row = np.tril_indices(width)
    quadratic = a[:, row] * a[:, column] * np.where(row == column, 1, _ROOT_2)
    size, eye, none = len(row) + width, sparse.eye_array(n), sparse.csr_array((n, n))
    linear, squared = np.c_[0 * quadratic, a], np.c_[quadratic, 0 * a]
    own = sparse.block_array(
        [
            [None, None, eye],  # s >= 0
            [None, eye, eye],  # s + t - e >= 0
            [sparse.eye_array(size + 1, size), None, None],
            *[[None, none, None]] * 3,
            [sparse.csr_array(linear), None, None],
            [None, _ROOT_2 * eye, None],
            [sparse.csr_array(squared), None, None],
        ],
        format="csr",
    )
    shared = sparse.vstack(
        [none, -eye, sparse.csr_array((size + 1, n)), none, _ROOT_2 * eye, eye, none, none, none],
        format="csr",
    )
    first = 2 * n + size + 1
    constant = np.zeros(own.shape[0])
    constant[first - 1 : first + n] = 1
    by_row = np.r_[np.arange(first), first + np.arange(6 * n).reshape(6, n).T.ravel()]
    return own[by_row], shared[by_row], constant[by_row]


def solve_semidefinite(problem: Problem) -> Solution:
    (n, p), heads = problem.X.shape, problem.signs.shape[1]
    problem.require_at_most("features", p, MAX_FEATURES)
    problem.require_at_most("rows (times classes, if over two)", n * heads, MAX_HINGES)
    design = np.column_stack([problem.X, np.ones(n)])
    of_heads = (_head(design * side[:, None]) for side in problem.signs.T)
    own, shared, constants = zip(*of_heads, strict=True)
    count = sparse.csr_array(np.ones((1, n)))
    rows = sparse.block_array([[None, count], [sparse.block_diag(own), sparse.vstack(shared)]])
    column, row = np.tril_indices(p + 1)
    head_costs = np.r_[(row == column) / 2, np.zeros(p + 1 + n), np.full(n, problem.C)]
    costs = np.r_[np.tile(head_costs, heads), np.zeros(n)]
    cones = [clarabel.NonnegativeConeT(2 * n), clarabel.PSDTriangleConeT(p + 2)]
    cones += [clarabel.PSDTriangleConeT(3)] * n
    least = -np.concatenate([[problem.k - n], *constants])
    cones = [clarabel.ZeroConeT(1), *cones * heads]
    x, bound = problem.solve_conic(Program(0 * costs, costs, rows, least), cones)

    both = np.nan_to_num(x[:-n]).reshape(heads, -1)[:, len(row) : len(row) + p + 1].T / _ROOT_2
    rounded = problem.fit_exactly(problem.mask(np.argsort(x[-n:], kind="stable")[: problem.k]))
    starts = rounded, problem.evaluate(both[:-1], both[-1])
    return best_of(*map(problem.concentrate, starts))._replace(bound=bound)
