"""The ensemble of views: which ones a table gets, fitted side by side.

Forests, kernels and neighbours cost the most. On all but small tables they are first tried at a
fraction of their size, and are fitted in full only if they then add to the parametric views.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.forest import ForestView
from gx_label_noise.detectors.consensus.parametric import LogisticView, QuadraticView, WordView
from gx_label_noise.detectors.consensus.views import (
    ClassifierView,
    ClassTrainingSet,
    NeighbourView,
    ProbabilityView,
)
from gx_label_noise.detectors.learners.ridge import KernelView
from gx_label_noise.detectors.learners.rows import Rows, View
from gx_label_noise.detectors.learners.spaces import (
    Projection,
    principal_axes,
    relevant_space,
    width_for,
)
from gx_label_noise.detectors.parallel import one_blas_thread, run_all
from gx_label_noise.saving import saved

_WHITENING_RIDGE = 0.03
"""Added to each axis's variance, so that whitening does not blow up axes that hold only rounding."""
_TRIED_FROM_ROWS = 1500
"""With fewer rows the full views cost little more than their trial."""
_LEAST_GAIN = 0.003
"""The share of the labels' variance that the small views must explain, beyond what chance would."""
_COMPARED_CELLS = 200_000
"""The trial is judged on this many predictions, which fix that share to well under itself."""


class _Spaces(NamedTuple):
    axes: Projection
    variances: Array
    relevant: Projection

    @classmethod
    def of(cls, training: ClassTrainingSet) -> "_Spaces":
        rows = training.rows
        with one_blas_thread():
            return cls(*principal_axes(rows.X), relevant_space(rows.X, training.codes, rows.units))


def _flexible_views(training: ClassTrainingSet, spaces: _Spaces, *, small: bool) -> list[View]:
    """Slowest first, so that the threads finish together."""
    forests = ForestView(searched=True, small=small), ForestView(searched=False, small=small)
    if small:
        return [
            *forests,
            KernelView(spaces.relevant, 0.5, 150),
            NeighbourView(spaces.relevant, small=True),
        ]
    leading = spaces.variances[: width_for(len(training.codes))]
    whitened = spaces.axes.scaled(1 / np.sqrt(leading + _WHITENING_RIDGE))
    kernels = KernelView(spaces.relevant, width=0.5), KernelView(whitened, width=1.0)
    return [*forests, *kernels, NeighbourView(spaces.relevant)]


def _other_views(training: ClassTrainingSet, spaces: _Spaces, classifier: Any) -> list[View]:
    return [
        *([] if classifier is None else [ClassifierView(classifier)]),
        *([] if training.rows.words is None else [WordView()]),
        LogisticView(spaces.axes, spaces.variances),
        QuadraticView(spaces.axes, spaces.variances),
        *([] if training.rows.probabilities is None else [ProbabilityView()]),
    ]


def _adds_to(base: list[Array], more: list[Array], training: ClassTrainingSet) -> bool:
    """By least squares on the labels, with one weight for each prediction."""
    rows = slice(None, None, 1 + len(training.codes) * training.n_classes // _COMPARED_CELLS)

    def centred(values: Array) -> Array:
        values = values[rows] - values[rows].mean(axis=0)
        return np.asarray((values - values.mean(axis=1, keepdims=True)).ravel())

    target, design = centred(training.targets), np.column_stack(list(map(centred, base + more)))

    def error(columns: Array) -> float:
        weights = linalg.lstsq(columns.T @ columns, columns.T @ target)[0]
        return float(((target - columns @ weights) ** 2).sum())

    by_chance = 2 * len(more) / len(training.codes[rows]) / (training.n_classes - 1)
    with one_blas_thread():
        without = error(design[:, : len(base)])
        return (1 - by_chance) * without - error(design) > _LEAST_GAIN * float(target @ target)


@saved("ensemble", "views")
@dataclass(frozen=True)
class Ensemble:
    """Fitted views."""

    views: list[View]

    @classmethod
    def fit(
        cls, training: ClassTrainingSet, classifier: Any, n_jobs: int | None
    ) -> tuple["Ensemble", list[Array]]:
        """The ensemble, and its predictions for the training rows with each one's unit held out."""
        spaces, small = _Spaces.of(training), len(training.codes) >= _TRIED_FROM_ROWS

        def fitted(views: list[View]) -> list[list[Array]]:
            return run_all(lambda view: view.fit(training), views, n_jobs)

        others = _other_views(training, spaces, classifier)
        flexible = _flexible_views(training, spaces, small=small)
        by_view = fitted([*others, *flexible])
        base, more = (
            list(chain(*part)) for part in (by_view[: len(others)], by_view[len(others) :])
        )
        if small and _adds_to(base, more, training):
            flexible = _flexible_views(training, spaces, small=False)
            more = list(chain(*fitted(flexible)))
        return cls([*others, *flexible]), base + more

    def predict(self, rows: Rows) -> list[Array]:
        return [prediction for view in self.views for prediction in view.predict(rows)]
