"""Units: the sets of rows that must not vouch for each other."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.consensus.views import FOLDS
from gx_label_noise.errors import LabelAuditError

_BY_CHANCE = 0.02
MIN_UNITS = 4


def are_copies(points: Array, counts: Array) -> Array:
    """For each distinct row, whether it repeats although chance would hardly repeat it.

    Chance draws each column on its own from the distinct rows. A few yes/no features repeat all the
    time, and each repeat is a real observation; twenty measurements repeat only by a bad join.
    """
    if counts.max() == 1:
        return np.zeros(len(points), bool)
    log_expected, seen = np.full(len(points), np.log(counts.sum())), set()
    for column in points.T:
        _, level, sizes = np.unique(column, return_inverse=True, return_counts=True)
        if (pattern := hash(sizes[level].tobytes())) in seen and len(sizes) < len(points) / 2:
            continue  # the same split of the rows again, such as a code beside its name
        seen.add(pattern)
        measured = len(sizes) > max(10, len(points) / 2) and points.shape[1] > 1
        log_expected += np.log((sizes[level] - measured + 1e-9) / len(points))
    return np.asarray((counts > 1) & (log_expected < np.log(_BY_CHANCE)))


def join_units(point_of: Array, is_copy: Array, group_of: Array) -> Array:
    """Each row's unit: rows are joined by a shared group (-1 is none) and by being copies."""
    rows, n = np.arange(len(point_of)), len(point_of)
    tails = np.r_[rows[is_copy], rows[group_of >= 0]]
    heads = np.r_[n + point_of[is_copy], 2 * n + point_of.max() + group_of[group_of >= 0]]
    size = int(heads.max(initial=n)) + 1
    joined = connected_components(count_matrix(tails, heads, (size, size)), directed=False)[1][:n]
    units = np.unique(joined, return_inverse=True)[1]
    if units.max() + 1 < MIN_UNITS and (group_of >= 0).any():
        raise LabelAuditError(
            f"The rows fall into {units.max() + 1} groups, counting groups that share a copied row as "
            f"one. Each is judged by the others, so at least {MIN_UNITS} are needed. Use a finer group."
        )
    return units.astype(np.int64)


def assign_folds(units: Array, codes: Array, seed: int) -> Array:
    """Each unit's fold, dealt out class by class."""
    first = np.unique(units, return_index=True)[1]
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), codes[first]))
    return np.asarray(np.argsort(order) % FOLDS)
