"""What the views of classes learn from, the neighbours' vote, and the views that users bring.

A prediction is a (rows, classes) array of probabilities or of log probabilities. A view may give one
of each.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet, View
from gx_label_noise.detectors.learners.spaces import Projection
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.saving import saved

_NEIGHBOURS = 40
"""Enough for a broad vote. The close vote gives the first few most of its weight."""
_TRIAL_ROWS = 2000
"""The rows that a small neighbour view holds, so that trying it costs little."""
_TRIAL_NEIGHBOURS = 16
"""Among fewer rows, this many neighbours reach about as far."""


@dataclass(frozen=True, kw_only=True)
class ClassTrainingSet(TrainingSet):
    """Its targets are one column of 0 and 1 for each class."""

    codes: Array

    @classmethod
    def of(
        cls, rows: Rows, codes: Array, n_classes: int, grouped: bool, seed: int
    ) -> "ClassTrainingSet":
        one_hot = np.asarray(codes[:, None] == np.arange(n_classes), np.float64)
        return cls(rows, one_hot, grouped, seed, codes=codes)

    @property
    def n_classes(self) -> int:
        return int(self.targets.shape[1])

    def error(self, predicted: Array) -> float:
        """The Brier score, less a constant."""
        clipped = np.clip(predicted, 0, 1)
        return float((clipped**2).sum() - 2 * clipped[np.arange(len(clipped)), self.codes].sum())


def log_of(probabilities: Array, floor: float = 0.04) -> Array:
    """Logs, floored so that a view that is wrongly certain cannot decide alone."""
    return np.asarray(np.log(probabilities + floor / np.sqrt(probabilities.shape[1])))


@saved("neighbours", "space", "most_rows", "points", "units", "codes", "shares")
class NeighbourView(View):
    """Votes of the nearest rows of other units: one led by the closest few, and one broad."""

    def __init__(self, space: Projection, *, small: bool = False) -> None:
        self.space, self.most_rows = space, _TRIAL_ROWS if small else None

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        # Equal distances go to the lower index, and the training set lists equal rows by class.
        order = np.random.default_rng(training.seed).permutation(len(training.codes))[
            : self.most_rows
        ]
        self.points = self.space(training.rows.X[order])
        self.units = training.rows.units[order]
        self.codes = training.codes[order]
        self.shares = training.mean
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        most = _NEIGHBOURS if self.most_rows is None else _TRIAL_NEIGHBOURS
        k, n_classes = min(most, len(self.points)), len(self.shares)
        found = nearest(
            self.space(rows.X), self.points, k, groups=(rows.units, self.units), n_jobs=1
        ).rows
        cells = (np.arange(len(found))[:, None] * n_classes + self.codes[found]).ravel()
        votes = []
        for weights in (0.75 ** np.arange(k), 1 - np.arange(k) / k):
            mass: Array = np.bincount(
                cells, (weights * (found >= 0)).ravel(), len(found) * n_classes
            )
            mass = mass.reshape(-1, n_classes) + 1e-6 * self.shares
            votes.append(mass / mass.sum(axis=1, keepdims=True))
        return [votes[0], log_of(votes[1])]


class ProbabilityView(View):
    """Probabilities that the user brings."""

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        if rows.probabilities is None:
            raise LabelAuditError(
                "The detector was fitted with probabilities, so pass them here too."
            )
        return [rows.probabilities, log_of(rows.probabilities, 1e-4)]


class ClassifierView(View):
    """The user's own scikit-learn classifier, cross-validated five ways."""

    def __init__(self, classifier: Any) -> None:
        if not hasattr(classifier, "predict_proba"):
            raise LabelAuditError(f"classifier needs a predict_proba method; got {classifier!r}.")
        self.classifier = classifier

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        self.shares, self.models = training.mean, []
        for fold in range(5):
            kept = training.rows.folds % 5 != fold
            model = clone(self.classifier)
            seeds = [
                k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
            ]
            model.set_params(**dict.fromkeys(seeds, training.seed))
            several = len(np.unique(training.codes[kept])) > 1
            self.models.append(
                model.fit(training.rows.X[kept], training.codes[kept]) if several else None
            )
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        found = np.tile(self.shares, (len(rows.X), 1))
        for fold, model in enumerate(self.models):
            members = rows.in_fold(fold, 5)
            if model is not None and len(members):
                found[members] = 0
                found[np.ix_(members, model.classes_)] = model.predict_proba(rows.X[members])
        return [found, log_of(found, 1e-4)]
