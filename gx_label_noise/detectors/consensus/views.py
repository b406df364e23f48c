"""The views of classes: the neighbours' vote, models with few parameters, and those that users bring.

A prediction is a (rows, classes) array of probabilities or of log probabilities. A view may give one
of each.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize, special
from sklearn.base import clone
from sklearn.linear_model import Ridge

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.detectors.learners.ridge import Projection
from gx_label_noise.detectors.learners.rows import FOLDS, Rows, TrainingSet, View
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
    def of(cls, rows: Rows, codes: Array, grouped: bool, seed: int) -> "ClassTrainingSet":
        one_hot = np.asarray(codes[:, None] == np.arange(codes.max() + 1), np.float64)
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

    def __init__(self, space: Projection, *, small: bool = False, n_jobs: int | None = 1) -> None:
        self.space, self.most_rows, self.n_jobs = space, _TRIAL_ROWS if small else None, n_jobs

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        # Equal distances go to the lower index, and the training set lists equal rows by class.
        shuffled = np.random.default_rng(training.seed).permutation(len(training.codes))
        order = shuffled[: self.most_rows]
        self.points = self.space(training.rows.X[order])
        self.units = training.rows.units[order]
        self.codes = training.codes[order]
        self.shares = training.mean
        return self.predict(training.rows, self.n_jobs)

    def predict(self, rows: Rows, n_jobs: int | None = 1) -> list[Array]:
        most = _NEIGHBOURS if self.most_rows is None else _TRIAL_NEIGHBOURS
        k, n_classes = min(most, len(self.points)), len(self.shares)
        units = (rows.units, self.units)
        found = nearest(self.space(rows.X), self.points, k, groups=units, n_jobs=n_jobs).rows
        cells = (np.arange(len(found))[:, None] * n_classes + self.codes[found]).ravel()
        votes = []
        for weights in (0.75 ** np.arange(k), 1 - np.arange(k) / k):
            cast = (weights * (found >= 0)).ravel()
            mass: Array = np.bincount(cells, cast, len(found) * n_classes)
            mass = mass.reshape(-1, n_classes) + 1e-6 * self.shares
            votes.append(mass / mass.sum(axis=1, keepdims=True))
        return [votes[0], log_of(votes[1])]


class ProbabilityView(View):
    """Probabilities that the user brings."""

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        if rows.probabilities is None:
            raise LabelAuditError("The detector was fitted with probabilities. Pass them here too.")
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
            unset = [name for name, value in model.get_params().items() if value is None]
            seeds = [name for name in unset if name.endswith("random_state")]
            model.set_params(**dict.fromkeys(seeds, training.seed))
            several = len(np.unique(training.codes[kept])) > 1
            X, codes = training.rows.X[kept], training.codes[kept]
            self.models.append(model.fit(X, codes) if several else None)
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        found = np.tile(self.shares, (len(rows.X), 1))
        for fold, model in enumerate(self.models):
            members = rows.in_fold(fold, 5)
            if model is not None and len(members):
                found[members] = 0
                found[np.ix_(members, model.classes_)] = model.predict_proba(rows.X[members])
        return [found, log_of(found, 1e-4)]


_SLOW_FOLDS = 5
_LARGE_DIMENSIONS = 192
"""A large table's line keeps this many principal axes, which bounds the cost of each step."""
_ROWS_A_WEIGHT = 10
"""The line settles on this many rows for each of its weights, so a longer table is thinned."""
_LEAST_ROWS = 4000
"""It is never thinned below this, for the sake of rare classes."""
_ASSUMED_NOISE = 0.1
"""The share of wrong labels that the line expects. It only has to stop them from pulling without bound."""
_QUADRATIC_DIMENSIONS = 40
"""Each class has a covariance of this size, which a few hundred rows can still fill."""
_DEGREES_OF_FREEDOM = 8
"""Of each class's Student t. A normal would let one far row outweigh every other view."""


@saved("logistic", "space", "intercept", "weights")
class LogisticView(View):
    """Logistic regression that expects some wrong labels, so that they do not flatten it."""

    def __init__(self, axes: Projection, variances: Array) -> None:
        self.axes, self.variances = axes, variances

    def _design(self, X: Array) -> Array:
        return np.column_stack([self.space(X), np.full(len(X), self.intercept)])

    def _penalty(self, training: ClassTrainingSet) -> float:
        """Ridge regression's best penalty by leave-one-out, on the logistic loss's scale."""
        scores, target = self.axes(training.rows.X), training.targets - training.mean
        penalties = 10.0 ** np.arange(0, 4.6, 0.5)
        shrinks = 1 / (self.variances[:, None] * len(scores) + penalties)
        moments, leverages = scores.T @ target, scores**2 @ shrinks + 1 / len(scores)
        errors = []
        for shrink, leverage in zip(shrinks.T, leverages.T, strict=True):
            residuals = target - scores @ (moments * shrink[:, None])
            errors.append(((residuals / (1.001 - leverage[:, None])) ** 2).sum())
        return float(max(0.1 * penalties[np.argmin(errors)] / training.n_classes, 0.1))

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        size = training.n_classes
        if large := training.rows.X.size * size > 2e7:  # fewer directions, folds and steps
            self.variances = self.variances[: max(_LARGE_DIMENSIONS, size)]
            self.axes = self.axes.scaled(np.ones(len(self.variances)))
        penalty = self._penalty(training)
        curvature = 0.2 * len(training.codes) / size
        scale = 1 / np.sqrt(self.variances * curvature + penalty)  # makes the Hessian near identity
        self.space, self.intercept = self.axes.scaled(scale), 1 / np.sqrt(curvature)
        design, ridge = self._design(training.rows.X), np.r_[penalty * scale**2, 1e-3]
        design = design.astype(np.float32 if large else np.float64)
        self.weights = []
        for fold in range(3 if large else _SLOW_FOLDS):
            kept = np.flatnonzero(training.rows.folds % (3 if large else _SLOW_FOLDS) != fold)
            enough = max(_LEAST_ROWS, _ROWS_A_WEIGHT * design.shape[1] * size)
            kept = kept[:: max(1, len(kept) // enough)]
            codes, steps = training.codes[kept], 12 if large else 40
            self.weights.append(_fit_logistic(design[kept], codes, training.mean, ridge, steps))
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        design = self._design(rows.X)
        logits = np.empty((len(design), len(self.weights[0])))
        for fold, weights in enumerate(self.weights):
            members = rows.in_fold(fold, len(self.weights))
            logits[members] = design[members] @ weights.T
        found = special.softmax(logits, axis=1)
        return [found, log_of(found, 5e-5)]


def _fit_logistic(design: Array, codes: Array, shares: Array, ridge: Array, steps: int) -> Array:
    rows, by_chance = np.arange(len(codes)), _ASSUMED_NOISE * shares[codes]

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(len(shares), -1)
        chances = weights.astype(design.dtype) @ design.T
        chances = np.exp(np.maximum(chances - chances.max(axis=0), -30))
        chances /= chances.sum(axis=0)
        right = (1 - _ASSUMED_NOISE) * chances[codes, rows]
        chances[codes, rows] -= 1
        chances *= (right / (right + by_chance)).astype(design.dtype)
        value = (ridge * weights**2).sum() / 2 - np.log(right + by_chance + 1e-300).sum()
        return float(value), (chances @ design + ridge * weights).ravel()

    start = np.zeros(len(shares) * design.shape[1])
    options = {"maxiter": steps, "ftol": 1e-6}
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(len(shares), -1))


@saved("quadratic", "space", "densities")
class QuadraticView(View):
    """One multivariate t density per class, its scatter shrunk towards the pooled scatter."""

    def __init__(self, axes: Projection, variances: Array) -> None:
        self.space = axes.scaled(1 / np.sqrt(variances[:_QUADRATIC_DIMENSIONS] + 0.01))

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        points = self.space(training.rows.X)
        width, self.densities = points.shape[1], []
        for fold in range(FOLDS if training.n_classes <= 100 else 2):
            kept = training.rows.folds % (FOLDS if training.n_classes <= 100 else 2) != fold
            members = [points[kept & (training.codes == c)] for c in range(training.n_classes)]
            centres = [part.sum(axis=0) / max(1, len(part)) for part in members]
            scatters = [(part - c).T @ (part - c) for part, c in zip(members, centres, strict=True)]
            shared = sum(scatters) / max(1, kept.sum()) + 0.02 * np.eye(width)
            densities = []
            for part, centre, scatter in zip(members, centres, scatters, strict=True):
                root = linalg.cholesky((scatter + width * shared) / (len(part) + width))
                log_scale = np.log(len(part) + 1e-3) - np.log(np.diag(root)).sum()
                densities.append((centre, linalg.inv(root), log_scale))
            self.densities.append(densities)
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        points = self.space(rows.X)
        logits = np.empty((len(points), len(self.densities[0])))
        for fold, densities in enumerate(self.densities):
            members = rows.in_fold(fold, len(self.densities))
            part = points[members]
            for code, (centre, whiten, log_scale) in enumerate(densities if len(members) else ()):
                white = (part - centre) @ whiten
                squared = np.einsum("ij,ij->i", white, white)
                power = (points.shape[1] + _DEGREES_OF_FREEDOM) / 2
                logits[members, code] = log_scale - power * np.log1p(squared / _DEGREES_OF_FREEDOM)
        return [log_of(special.softmax(logits, axis=1), 0.005)]


@saved("words", "models")
class WordView(View):
    """Ridge regression on sparse features, such as the full TF-IDF of a text."""

    def fit(self, training: ClassTrainingSet) -> list[Array]:
        words, target = training.rows.words, training.targets
        assert words is not None
        folds = FOLDS if words.nnz * training.n_classes < 5e6 else 3
        self.models = []
        for fold in range(folds):
            kept = training.rows.folds % folds != fold
            model = Ridge(1.0, solver="sparse_cg", tol=1e-2).fit(words[kept], target[kept])
            self.models.append((model.coef_.T.astype(np.float32), model.intercept_))
        return self.predict(training.rows)

    def predict(self, rows: Rows) -> list[Array]:
        if rows.words is None:
            raise LabelAuditError("The detector was fitted with words, so pass them here too.")
        found = np.empty((len(rows.X), len(self.models[0][1])))
        for fold, (weights, intercept) in enumerate(self.models):
            members = rows.in_fold(fold, len(self.models))
            found[members] = rows.words[members] @ weights + intercept
        return [found]
