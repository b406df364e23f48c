"""Where a trusted table has rows, and how far other rows are from them."""

from dataclasses import dataclass

import numpy as np

from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.saving import saved

_MEASURED_GAPS = 5000
"""Enough gaps to place their 99th percentile."""


@saved("territory", "points", "gaps")
@dataclass(frozen=True, eq=False)
class Territory:
    """Where the reference has rows.

    Attributes:
        gaps: The sorted distances from some of the `points` to the nearest other one.
    """

    points: Array
    gaps: Array

    @classmethod
    def around(cls, matrix: Array, n_jobs: int | None) -> "Territory":
        points = distinct_rows(matrix)[0]
        everyone = np.arange(len(points))
        some = everyone[:: 1 + len(points) // _MEASURED_GAPS]
        squared = nearest(points[some], points, 1, groups=(some, everyone), n_jobs=n_jobs).squared
        return cls(points, np.sqrt(np.sort(squared[:, 0])))

    @property
    def usual_gap(self) -> float:
        """99% of the reference's rows are this near to another."""
        return float(np.quantile(self.gaps, 0.99))

    def distances(self, matrix: Array, n_jobs: int | None) -> Array:
        return np.sqrt(nearest(matrix, self.points, 1, n_jobs=n_jobs).squared[:, 0])

    def offsets(self, matrix: Array, n_jobs: int | None) -> Array:
        """From each row's nearest point to the row."""
        return np.asarray(
            matrix - self.points[nearest(matrix, self.points, 1, n_jobs=n_jobs).rows[:, 0]]
        )
