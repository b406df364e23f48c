"""The ensemble of views: which ones a table gets, fitted side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.forest import ForestView
from gx_label_noise.detectors.consensus.kernel import KernelView
from gx_label_noise.detectors.consensus.parametric import LogisticView, QuadraticView, WordView
from gx_label_noise.detectors.consensus.spaces import (
    Projection,
    principal_axes,
    relevant_space,
    width_for,
)
from gx_label_noise.detectors.consensus.views import (
    ClassifierView,
    NeighbourView,
    ProbabilityView,
    Rows,
    TrainingSet,
    View,
)
from gx_label_noise.detectors.parallel import one_blas_thread, run_all

_WHITENING_RIDGE = 0.03


def _choose_views(training: TrainingSet, classifier: Any) -> list[View]:
    """Slowest first, so that the threads finish together."""
    rows = training.rows
    with one_blas_thread():
        axes, variances = principal_axes(rows.X)
        relevant = relevant_space(rows.X, training.codes, rows.units)
    leading = variances[: width_for(len(rows.X))]
    whitened = axes.scaled(1 / np.sqrt(leading + _WHITENING_RIDGE))
    return [
        *([] if classifier is None else [ClassifierView(classifier)]),
        *([] if rows.words is None else [WordView()]),
        ForestView(searched=True),
        ForestView(searched=False),
        LogisticView(axes, variances),
        KernelView(relevant, width=0.5),
        KernelView(whitened, width=1.0),
        NeighbourView(relevant),
        QuadraticView(axes, variances),
        *([] if rows.probabilities is None else [ProbabilityView()]),
    ]


@dataclass(frozen=True)
class Ensemble:
    """Fitted views."""

    views: list[View]

    @classmethod
    def fit(
        cls, training: TrainingSet, classifier: Any, n_jobs: int | None
    ) -> tuple["Ensemble", list[Array]]:
        """The ensemble, and its predictions for the training rows with each one's unit held out."""
        views = _choose_views(training, classifier)
        by_view = run_all(lambda view: view.fit(training), views, n_jobs)
        return cls(views), [prediction for several in by_view for prediction in several]

    def predict(self, rows: Rows) -> list[Array]:
        return [prediction for view in self.views for prediction in view.predict(rows)]


SAVED_VIEWS: dict[str, type] = {
    "ensemble": Ensemble,
    "projection": Projection,
    "forest": ForestView,
    "kernel": KernelView,
    "logistic": LogisticView,
    "neighbours": NeighbourView,
    "quadratic": QuadraticView,
    "words": WordView,
}
