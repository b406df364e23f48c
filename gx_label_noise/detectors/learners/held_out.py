"""Held-out predictions: a fitted row must get the answer that it got when its unit was left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array, count_matrix, distinct_rows, look_up
from gx_label_noise.detectors.learners.rows import Features, Rows
from gx_label_noise.detectors.learners.units import Membership, Units, are_common_values
from gx_label_noise.detectors.lineage.families import Families
from gx_label_noise.detectors.parallel import one_blas_thread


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


def arrange(
    features: Features,
    rows: Rows,
    labels: Array,
    seed: int,
    n_jobs: int | None,
    *,
    are_classes: bool = False,
) -> Arranged:
    """Find the copies and groups among `rows`. `labels` are whole numbers, equal for equal labels.

    Classes also help to tell copies from neighbours that were labelled one by one.
    """
    points, point_of = distinct_rows(rows.X)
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
    return Arranged(rows, order[units.training], keys, units)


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
        self, features: Features, rows: Rows, labels: Array, predict: Callable[[Rows], Array]
    ) -> tuple[Array, Membership]:
        """Predictions for any rows. Those that were not fitted go to `predict`, with their units."""
        member = self.units.membership(rows.X, labels, features.group_names())
        place = look_up(self.keys, member.keys)
        predictions = self.predictions[place]
        if (unseen := np.flatnonzero(place < 0)).size:
            rows = replace(rows, units=member.units, folds=member.folds)
            predictions[unseen] = predict(rows.take(unseen))
        return predictions, member
