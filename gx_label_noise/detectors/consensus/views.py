"""What a view is, the neighbours' vote, and the views that users bring.

A view is one base learner of the ensemble. It predicts a row's class without having seen the label
of that row or of any row in its unit (its group, or its copies). A prediction is a (rows, classes)
array of probabilities or log probabilities, and a view may give one of each.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.spaces import Projection
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.errors import LabelAuditError

FOLDS = 10
_NEIGHBOURS = 40
_SMALL_ROWS, _SMALL_NEIGHBOURS = 2000, 16


@dataclass(frozen=True)
class Rows:
    """Rows to be judged.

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

    def take(self, chosen: Array | slice) -> "Rows":
        return Rows(*(None if part is None else part[chosen] for part in vars(self).values()))  # type: ignore[arg-type]

    def in_fold(self, fold: int, of: int = FOLDS) -> Array:
        """The rows to be judged by the model that left out `fold`. Unseen units go to fold 0."""
        return np.flatnonzero(np.maximum(self.folds, 0) % of == fold)


@dataclass(frozen=True)
class TrainingSet:
    """The rows that views learn from, with their class codes."""

    rows: Rows
    codes: Array
    n_classes: int
    grouped: bool
    seed: int

    @property
    def one_hot(self) -> Array:
        return np.asarray(self.codes[:, None] == np.arange(self.n_classes), np.float64)

    @property
    def shares(self) -> Array:
        return np.asarray(np.bincount(self.codes, minlength=self.n_classes) / len(self.codes))


class View(ABC):
    @abstractmethod
    def fit(self, training: TrainingSet) -> list[Array]:
        """Fit, and return the held-out predictions for the training rows."""

    @abstractmethod
    def predict(self, rows: Rows) -> list[Array]:
        """The predictions for other rows."""


def log_of(probabilities: Array, floor: float = 0.04) -> Array:
    """Logs, floored so that a view that is wrongly certain cannot decide alone."""
    return np.asarray(np.log(probabilities + floor / np.sqrt(probabilities.shape[1])))


class NeighbourView(View):
    """Votes of the nearest rows of other units: one led by the closest few, and one broad."""

    def __init__(self, space: Projection, *, small: bool = False) -> None:
        self.space, self.most_rows = space, _SMALL_ROWS if small else None

    def fit(self, training: TrainingSet) -> list[Array]:
        # Equal distances go to the lower index, and the training set lists equal rows by class.
        order = np.random.default_rng(training.seed).permutation(len(training.codes))[
            : self.most_rows
        ]
        self.points = self.space(training.rows.X[order])
        self.units, self.codes, self.shares = (
            training.rows.units[order],
            training.codes[order],
            training.shares,
        )
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        most = _NEIGHBOURS if self.most_rows is None else _SMALL_NEIGHBOURS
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

    def fit(self, training: TrainingSet) -> list[Array]:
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

    def fit(self, training: TrainingSet) -> list[Array]:
        self.shares, self.models = training.shares, []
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
