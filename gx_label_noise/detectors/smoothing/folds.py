"""Folds in which a row is never beside its copies or the rest of its group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.consensus.model import Features, rounded
from gx_label_noise.detectors.consensus.units import Units
from gx_label_noise.detectors.lineage.families import Families
from gx_label_noise.detectors.parallel import one_blas_thread

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Folds:
    """Gives any row the fold that must be left out when it is judged."""

    magnitude: float
    units: Units

    @classmethod
    def of(
        cls, features: Features, labels: Array, seed: int, n_jobs: int | None
    ) -> tuple["Folds", Array]:
        """With the rows to learn from, in an order of their own. `labels` are sortable keys."""
        magnitude = float(np.abs(features.matrix).max()) or 1.0
        matrix, groups = rounded(features.matrix, magnitude), features.group_names()
        points, point_of = distinct_rows(matrix)
        by_group = [] if groups is None else [pd.factorize(groups, sort=True)[0]]
        order = np.lexsort([*by_group, labels, point_of])
        alike = np.zeros(len(matrix), int)
        with one_blas_thread():
            times = np.array(features.times, int)
            families = Families.among(
                points, np.bincount(point_of), alike[: len(points)], times, n_jobs
            )
        groups = None if groups is None else groups[order]
        units = Units(matrix[order], point_of[order], alike, groups, families, seed)
        return cls(magnitude, units), order[units.training]

    def place(self, features: Features) -> tuple[Array, Array]:
        """The rows' matrix, and each one's fold. A row that was not fitted gets the first."""
        matrix = rounded(features.matrix, self.magnitude)
        member = self.units.membership(matrix, np.zeros(len(matrix), int), features.group_names())
        return matrix, np.maximum(member.folds, 0) % N_FOLDS
