"""Units: the sets of rows that must not vouch for each other."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gx_label_noise.detectors.arrays import Array, count_matrix, hash_matrix, look_up, mix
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


class Membership(NamedTuple):
    """How any rows relate to the fitted ones.

    Attributes:
        units, folds: The fitted unit that must not vouch for each row and its fold, or -1.
        keys: Equal for rows that must get one answer: those alike in features, label and unit.
        copy_labels: (rows, classes) the labels of each row's copies, where those disagree.
    """

    units: Array
    folds: Array
    keys: Array
    copy_labels: sparse.csr_array


class Units:
    """The units of the fitted rows, which are given in a canonical order.

    Attributes:
        of_rows, folds: Each fitted row's unit, and its fold.
        training: The rows to learn from. Of copies with one label, only the first is.
        grouped: Whether a unit may hold rows that differ.
    """

    def __init__(
        self, X: Array, point_of: Array, codes: Array, groups: Array | None, seed: int
    ) -> None:
        n_classes = int(codes.max()) + 1
        first_at_point = np.unique(point_of, return_index=True)[1]
        is_copy = are_copies(X[first_at_point], np.bincount(point_of))[point_of]
        group_of, names = pd.factorize(np.full(len(codes), None) if groups is None else groups)
        units = join_units(point_of, is_copy, group_of)
        fold_of_unit = assign_folds(units, codes, seed)
        repeats_a_label = pd.Series(point_of * n_classes + codes).duplicated().to_numpy()

        self.of_rows, self.folds = units, fold_of_unit[units]
        self.training = np.flatnonzero(~(is_copy & repeats_a_label))
        self.grouped = len(names) > 0

        # In each of these tables the last entry answers for a row that is not found.
        self._fold_of_unit = np.append(fold_of_unit, -1)
        self._groups = pd.Index(names, dtype=object)
        self._unit_of_group = np.full(len(names) + 1, -1)
        self._unit_of_group[group_of[group_of >= 0]] = units[group_of >= 0]
        self._points, first, point = np.unique(
            hash_matrix(X), return_index=True, return_inverse=True
        )
        has_one_unit = is_copy | (np.bincount(point) == 1)[point]
        self._unit_of_point = np.append(np.where(has_one_unit, units, -1)[first], -1)
        self._is_copy = np.append(is_copy[first], False)
        labels = count_matrix(point[is_copy], codes[is_copy], (len(first) + 1, n_classes))
        disagree = np.diff(labels.indptr) > 1
        self._copy_labels = (sparse.diags_array(disagree * 1.0) @ labels).tocsr()

    def membership(self, X: Array, codes: Array, groups: Array | None) -> Membership:
        hashes = hash_matrix(X)
        point = look_up(self._points, hashes)
        group = np.full(len(X), -1)
        if groups is not None:
            group = self._groups.get_indexer(pd.Index(groups, dtype=object))
        units = np.where(group >= 0, self._unit_of_group[group], self._unit_of_point[point])
        keys = mix(mix(hashes, codes), np.where(self._is_copy[point], -1, group))
        return Membership(units, self._fold_of_unit[units], keys, self._copy_labels[point])
