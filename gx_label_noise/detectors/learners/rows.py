"""What a view is, and the rows that it learns from and predicts.

A view is one base learner. It predicts a row's targets without having seen the label of that row, or
of any row in the same unit (the row's group, or its copies).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gx_label_noise.detectors import arrays
from gx_label_noise.detectors.arrays import Array, count_matrix, hash_matrix, look_up, mix
from gx_label_noise.detectors.lineage import Families, are_measurements
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.errors import LabelAuditError

FOLDS = 10
"""Divisible by 2 and 5, so that a slow view can merge folds."""


class Features(NamedTuple):
    """All that is known of some rows besides their labels. See `ConsensusDetector.fit`.

    Attributes:
        times: The matrix's columns that encode dates, in which a copy may differ from its original.
    """

    matrix: Array
    groups: ArrayLike | None = None
    probabilities: ArrayLike | None = None
    words: sparse.csr_matrix | None = None
    times: Sequence[int] = ()

    @property
    def magnitude(self) -> float:
        return float(np.abs(self.matrix).max()) or 1.0

    def group_names(self) -> Array | None:
        if self.groups is None:
            return None
        names, n_rows = np.asarray(self.groups, object), len(self.matrix)
        if names.shape != (n_rows,):
            raise LabelAuditError(
                f"groups must hold one value for each of {n_rows} rows; got {names.shape}."
            )
        return names


@dataclass(frozen=True)
class Rows:
    """Rows to be predicted.

    Attributes:
        units: The fitted unit that must not vouch for each row, or -1.
        folds: That unit's fold, or -1.
        words: Sparse features for the linear view.
        probabilities: The user's own out-of-sample probabilities.
    """

    X: Array
    units: Array
    folds: Array
    words: sparse.csr_matrix | None = None
    probabilities: Array | None = None

    @classmethod
    def of(cls, features: Features, magnitude: float) -> "Rows":
        """Rows in no unit. `magnitude` is the largest value among the fitted rows.

        Rounding drops the last digits, which a change of units disturbs, on the way to float32.
        """
        scale = 2.0 ** np.ceil(np.log2(magnitude * 1.0001))
        X, no_unit = features.matrix / scale, np.full(len(features.matrix), -1)
        np.rint(np.multiply(X.clip(-1e9, 1e9, out=X), 2.0**40, out=X), out=X)
        words = None if features.words is None else sparse.csr_matrix(features.words)
        return cls(np.multiply(X.astype(np.float32), 2.0**-30, out=X), no_unit, no_unit, words)

    def take(self, chosen: Array | slice) -> "Rows":
        return Rows(*(None if part is None else part[chosen] for part in vars(self).values()))  # type: ignore[arg-type]

    def in_fold(self, fold: int, of: int = FOLDS) -> Array:
        """The rows to be judged by the model that left out `fold`. Unseen units go to fold 0."""
        return np.flatnonzero(np.maximum(self.folds, 0) % of == fold)


@dataclass(frozen=True)
class TrainingSet:
    """The rows that views learn from.

    Attributes:
        targets: (rows, targets) the numbers to predict.
        grouped: Whether a unit may hold rows that are far apart.
        weights: Low for rows that are probably wrong. Without weights, every row counts once.
    """

    rows: Rows
    targets: Array
    grouped: bool
    seed: int
    weights: Array | None = None

    @cached_property
    def mean(self) -> Array:
        return np.asarray(np.average(self.targets, axis=0, weights=self.weights))

    @cached_property
    def unit_sums(self) -> tuple[Array, Array]:
        """For each row, its unit's weighted sum of centred targets, and its unit's weight."""
        units = self.rows.units
        members = count_matrix(units, np.arange(len(units)), (units.max() + 1, len(units)))
        targets = members @ self.weighted(self.targets - self.mean)
        return targets[units], np.bincount(units, self.weights)[units]

    def weighted(self, values: Array, power: float = 1.0) -> Array:
        """(rows, columns) values, each row multiplied by its weight to that power."""
        return values if self.weights is None else values * self.weights[:, None] ** power

    def error(self, predicted: Array) -> float:
        """What a view minimises when it chooses a setting."""
        return float(self.weighted((predicted - self.targets) ** 2).sum())


class View(ABC):
    @abstractmethod
    def fit(self, training: Any) -> list[Array]:
        """Fit on a `TrainingSet`, and return one or more (rows, targets) held-out predictions."""

    @abstractmethod
    def predict(self, rows: Rows) -> list[Array]:
        """The same predictions for other rows."""


# Units, the sets of rows that must not vouch for each other, and the predictions made without them.
#
# A fitted row must later get the answer that it got when its unit was left out.

MIN_UNITS = 4


def join_units(family: Array, is_copy: Array, group_of: Array) -> Array:
    """Each row's unit: rows are joined by a shared group (-1 is none) and by a shared family."""
    rows, n = np.arange(len(family)), len(family)
    tails = np.r_[rows[is_copy], rows[group_of >= 0]]
    heads = np.r_[n + family[is_copy], 2 * n + family.max() + group_of[group_of >= 0]]
    size = int(heads.max(initial=n)) + 1
    joined = connected_components(count_matrix(tails, heads, (size, size)), directed=False)[1][:n]
    units = np.unique(joined, return_inverse=True)[1]
    if units.max() + 1 < MIN_UNITS and (group_of >= 0).any():
        raise LabelAuditError(
            f"The rows fall into {units.max() + 1} groups, counting groups that share a copied row as "
            f"one. Each is judged by the others, so at least {MIN_UNITS} are needed. Use a finer group."
        )
    return units.astype(np.int64)


def are_common_values(points: Array, families: Families, point_of: Array, groups: Array) -> bool:
    """Whether the rows that repeat hold no measurement and recur in most groups, as words do in sentences."""
    group_of = pd.factorize(groups)[0]
    repeated = families.is_copy[point_of] & (group_of >= 0)
    if not repeated.any() or are_measurements(points[point_of[repeated]]).any():
        return False
    places = pd.DataFrame({"family": families.head[point_of], "group": group_of})
    places = places[repeated].drop_duplicates()
    shared = places[places["family"].duplicated(keep=False)]
    return bool(shared["group"].nunique() > (group_of.max() + 1) / 2)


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
        training: The rows to learn from. Of a family's rows with one label, only one is.
        grouped: Whether a unit may hold rows that are far apart.
    """

    def __init__(
        self,
        X: Array,
        point_of: Array,
        codes: Array,
        groups: Array | None,
        families: Families,
        seed: int,
    ) -> None:
        n_classes = int(codes.max()) + 1
        family, is_copy = families.head[point_of], families.is_copy[point_of]
        group_of, names = pd.factorize(np.full(len(codes), None) if groups is None else groups)
        units = join_units(family, is_copy, group_of)
        fold_of_unit = assign_folds(units, codes, seed)
        heads_first = np.argsort(family != point_of, kind="stable")
        repeats_a_label = np.empty(len(codes), bool)
        pairs = (family * n_classes + codes)[heads_first]
        repeats_a_label[heads_first] = pd.Index(pairs).duplicated()

        self.of_rows, self.folds = units, fold_of_unit[units]
        self.training = np.flatnonzero(~(is_copy & repeats_a_label))
        self.grouped = len(names) > 0

        first_row = np.unique(point_of, return_index=True)[1]
        hashes = hash_matrix(X[first_row])
        self._families, self._by_hash = families, np.argsort(hashes)
        self._sorted_hashes = hashes[self._by_hash]
        self._groups = pd.Index(names, dtype=object)

        # In each of these tables the last entry answers for a row that is not found.
        self._fold_of_unit = np.append(fold_of_unit, -1)
        self._unit_of_group = np.full(len(names) + 1, -1)
        self._unit_of_group[group_of[group_of >= 0]] = units[group_of >= 0]
        has_one_unit = families.is_copy | (np.bincount(point_of) == 1)
        self._unit_of_point = np.append(np.where(has_one_unit, units[first_row], -1), -1)
        self._is_copy = np.append(families.is_copy, False)
        self._head = np.append(families.head, -1)
        self._hash_of_point = np.append(hashes, np.uint64(0))
        labels = count_matrix(family[is_copy], codes[is_copy], (len(hashes) + 1, n_classes))
        disagree = np.diff(labels.indptr) > 1
        self._copy_labels = (sparse.diags_array(disagree * 1.0) @ labels).tocsr()

    def membership(self, X: Array, codes: Array, groups: Array | None) -> Membership:
        hashes = hash_matrix(X)
        place = look_up(self._sorted_hashes, hashes)
        point = np.where(place >= 0, self._by_hash[place], -1)
        point[place < 0] = self._families.point_of(X[place < 0])
        head = self._head[point]
        group = np.full(len(X), -1)
        if groups is not None:
            group = self._groups.get_indexer(pd.Index(groups, dtype=object))
        units = np.where(group >= 0, self._unit_of_group[group], self._unit_of_point[point])
        hashes = np.where(point >= 0, self._hash_of_point[head], hashes)
        keys = mix(mix(hashes, codes), np.where(self._is_copy[point], -1, group))
        return Membership(units, self._fold_of_unit[units], keys, self._copy_labels[head])


class Arranged(NamedTuple):
    """The rows to learn from, in an order that does not depend on the table's.

    Attributes:
        chosen: Each row's position among the rows that were given.
        keys: Each row's key in `Units.membership`.
    """

    rows: Rows
    chosen: Array
    keys: Array
    units: Units
    seed: int

    @classmethod
    def of(
        cls,
        features: Features,
        rows: Rows,
        labels: Array,
        random_state: int | None,
        n_jobs: int | None,
        *,
        are_classes: bool = False,
    ) -> "Arranged":
        """Find the copies and groups among `rows`. `labels` are whole numbers, equal for equal labels.

        Classes also help to tell copies from neighbours that were labelled one by one.
        """
        seed = int(np.random.default_rng(random_state).integers(2**30))
        points, point_of = arrays.distinct_rows(rows.X)
        groups = features.group_names()
        by_group = [] if groups is None else [pd.factorize(groups, sort=True)[0]]
        order = np.lexsort([*by_group, labels, point_of])
        rows, labels, point_of = rows.take(order), labels[order], point_of[order]
        groups = None if groups is None else groups[order]

        codes = np.unique(labels, return_inverse=True)[1]
        class_of_point = codes[np.unique(point_of, return_index=True)[1]] * are_classes
        with one_blas_thread():
            times = np.array(features.times, int)
            families = Families.among(points, np.bincount(point_of), class_of_point, times, n_jobs)
        if groups is not None and are_common_values(points, families, point_of, groups):
            families = Families.of_strangers(len(points))
        units = Units(rows.X, point_of, codes, groups, families, seed)
        keys = units.membership(rows.X, labels, groups).keys[units.training]
        rows = replace(rows, units=units.of_rows, folds=units.folds).take(units.training)
        return cls(rows, order[units.training], keys, units, seed)

    def teaching(self, targets: Array, weights: Array | None = None) -> TrainingSet:
        return TrainingSet(self.rows, targets * 1.0, self.units.grouped, self.seed, weights)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The training rows' held-out predictions, by their sorted keys."""

    units: Units
    keys: Array
    predictions: Array

    @classmethod
    def of(cls, arranged: Arranged, predictions: Array) -> "HeldOut":
        """Rows with one key get the mean of their (rows, columns) predictions."""
        keys, place = np.unique(arranged.keys, return_inverse=True)
        members = count_matrix(place, np.arange(len(place)), (len(keys), len(place)))
        means = members @ predictions / members.sum(axis=1)[:, None]
        return cls(arranged.units, keys, means.astype(predictions.dtype))

    @property
    def n_copies(self) -> int:
        """The fitted rows that were not learnt from, for being copies of others or made from them."""
        return len(self.units.of_rows) - len(self.units.training)

    def recall(
        self, features: Features, rows: Rows, labels: Array, predict: Callable[[Rows, Array], Array]
    ) -> tuple[Array, Membership]:
        """Predictions for any rows. Those that were not fitted go to `predict`, with their units and labels."""
        member = self.units.membership(rows.X, labels, features.group_names())
        place = look_up(self.keys, member.keys)
        predictions = self.predictions[place]
        if (unseen := np.flatnonzero(place < 0)).size:
            rows = replace(rows, units=member.units, folds=member.folds)
            predictions[unseen] = predict(rows.take(unseen), labels[unseen])
        return predictions, member
