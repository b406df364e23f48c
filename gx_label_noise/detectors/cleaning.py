"""Changing labels, always on a copy: acting on a detector's suspects, and adding seeded noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.decomposition import TruncatedSVD
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, has_fit_parameter, validate_data

from gx_label_noise.detectors.arrays import Array, as_labels, encode_labels
from gx_label_noise.detectors.base import Detector
from gx_label_noise.detectors.consensus.detector import ConsensusDetector
from gx_label_noise.errors import LabelAuditError, require_choice

_DENSE_WIDTH = 500
"""A sparse matrix up to this wide holds categories, and not words."""
_REDUCED_WIDTH = 64
"""As an audit reduces a text."""


def _copy_rows(data: Any, rows: Array) -> Any:
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.iloc[rows].copy()
    if hasattr(data, "schema"):  # a frame of Polars or Arrow
        return _safe_indexing(data, rows)
    if isinstance(data, list | tuple) and data and isinstance(data[0], str):
        return [data[row] for row in rows]
    return (data.tocsr() if sparse.issparse(data) else np.asarray(data))[rows]


def _fit_encoded(detector: Any, X: Any, labels: Array) -> Any:
    """A text's thousands of sparse columns are reduced, and the default detector also sees them whole."""
    if not sparse.issparse(X) or X.shape[1] <= _DENSE_WIDTH:
        dense = X.toarray() if sparse.issparse(X) else X
        return detector.fit(np.nan_to_num(StandardScaler().fit_transform(dense)), labels)
    words = normalize(X)
    reduced = normalize(TruncatedSVD(_REDUCED_WIDTH, random_state=0).fit_transform(words))
    if isinstance(detector, ConsensusDetector):
        return detector.fit(reduced, labels, words=words)
    return detector.fit(reduced, labels)


def _is_raw(X: Any) -> bool:
    """Whether it holds texts, categories or gaps, which no detector takes."""
    try:
        check_array(X, accept_sparse=True, dtype=float)
    except (ValueError, TypeError):
        return True
    return False


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of its arguments to `fit`, and the estimator that they go to."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = _last_step(step)
    return f"{name}__{prefix}", last


@dataclass(eq=False, repr=False)
class LabelCleaner(BaseEstimator):
    """Cleans training data with any detector. `fit_resample` suits an imbalanced-learn pipeline.

    A class whose every row is suspect is left as it is, so that no class disappears.

    Args:
        detector: By default a `ConsensusDetector`. It is cloned, and its fit is `detector_`.
        action: "drop" the suspects, "relabel" them as suggested, or "weight" them by 1 - score.

    >>> from gx_label_noise.detectors import RelaxationDetector
    >>> X, y = [[float(x)] for x in range(14)], list("aaabaaaabbbbbb")
    >>> "".join(LabelCleaner(RelaxationDetector(0.9), "relabel").fit_resample(X, y)[1])
    'aaaaaaaabbbbbb'
    """

    detector: Detector | None = None
    action: str = "drop"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> "LabelCleaner":
        """Find the suspects."""
        self.clean(X, y)
        return self

    def clean(self, X: ArrayLike, y: ArrayLike, encoded: Any = None) -> tuple[Any, Any, Array]:
        """Cleaned copies of `X` and `y`, and each remaining row's weight.

        Where `X` is raw, `encoded` holds its rows as the numbers that the detector is to see.
        """
        require_choice("action", self.action, ("drop", "relabel", "weight"))
        if not isinstance(self.detector, Detector | None):
            raise LabelAuditError(
                f"detector must be one of this package's detectors; got {self.detector!r}."
            )
        labels = as_labels(y)
        detector: Any = clone(ConsensusDetector() if self.detector is None else self.detector)
        self.detector_ = (
            detector.fit(X, labels) if encoded is None else _fit_encoded(detector, encoded, labels)
        )
        validate_data(self, X, skip_check_array=True)
        codes = pd.factorize(labels)[0]
        suspect = detector.suspect_ & (np.bincount(codes, ~detector.suspect_) > 0)[codes]
        rows = np.flatnonzero(~suspect) if self.action == "drop" else np.arange(len(labels))
        cleaned = _copy_rows(y if isinstance(y, pd.Series) else labels, rows)
        if self.action == "relabel":
            cleaned[suspect] = detector.suggested_labels_[suspect]
        weights = np.where(suspect & (self.action == "weight"), 1 - detector.scores_, 1.0)
        return _copy_rows(X, rows), cleaned, weights[rows]

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        """Cleaned copies of `X` and `y`."""
        if self.action == "weight":
            raise LabelAuditError(
                "fit_resample cannot return weights. Use clean, or CleanedClassifier."
            )
        return self.clean(X, y)[:2]


@dataclass(eq=False, repr=False)
class CleanedClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Trains `estimator` on cleaned data. Rows given to `predict` are never cleaned.

    Around a `Pipeline`, `X` may be a raw frame or texts: the detector then sees what the last step sees.
    `detector` and `action` are those of `LabelCleaner`. The fits are `estimator_` and `detector_`.
    """

    estimator: Any
    detector: Detector | None = None
    action: str = "drop"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> "CleanedClassifier":
        """Clean the rows, then fit a clone of the estimator."""
        weighs = self.action == "weight"
        prefix, last = _last_step(self.estimator)
        if weighs and not has_fit_parameter(last, "sample_weight"):
            raise LabelAuditError(
                f"{type(last).__name__} takes no sample_weight. Use action='drop' or 'relabel'."
            )
        cleaner = LabelCleaner(self.detector, self.action)
        encoded = None
        if prefix and len(self.estimator) > 1 and _is_raw(X):
            encoded = clone(self.estimator[:-1]).fit_transform(X, y)
        rows, labels, weights = cleaner.clean(X, y, encoded)
        validate_data(self, X, skip_check_array=True)
        self.detector_ = cleaner.detector_
        weighing = {f"{prefix}sample_weight": weights} if weighs else {}
        self.estimator_ = clone(self.estimator).fit(rows, labels, **weighing)
        self.classes_ = self.estimator_.classes_
        return self

    def _ask(self, method: str, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(getattr(self.estimator_, method)(X))

    def predict(self, X: ArrayLike) -> Array:
        return self._ask("predict", X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Array:
        return self._ask("predict_proba", X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: ArrayLike) -> Array:
        return self._ask("decision_function", X)


def corrupt_labels(
    y: ArrayLike,
    rate: float | None = None,
    *,
    kind: str = "proportional",
    matrix: ArrayLike | None = None,
    random_state: int | None = 0,
) -> Array:
    """A copy of `y` in which some labels are moved to another class.

    Args:
        y: (rows,) labels.
        rate: The share of rows to move; exactly `round(rate * rows)` are.
        kind: The new class is drawn "proportional" to class size, or "uniform".
        matrix: Instead of `rate`: (classes, classes) in sorted class order, where entry (a, b) is
            the chance that a row of class a is labelled b.

    Returns:
        (rows,) the new labels.

    >>> y = np.repeat(["a", "b"], 50)
    >>> int((corrupt_labels(y, 0.1) != y).sum())
    10
    """
    require_choice("kind", kind, ("proportional", "uniform"))
    classes, codes = encode_labels(y)
    generator = np.random.default_rng(random_state)
    if matrix is not None and rate is None:
        chances, rows = np.asarray(matrix, float), np.arange(len(codes))
        square = chances.shape == (len(classes),) * 2
        if not square or (chances < 0).any() or not np.allclose(chances.sum(axis=1), 1):
            raise LabelAuditError(
                f"matrix must be {len(classes)} x {len(classes)}, with rows of chances that sum to 1."
            )
    elif matrix is None and rate is not None and 0 <= rate <= 1:
        sizes = np.bincount(codes) if kind == "proportional" else np.ones(len(classes))
        chances = sizes * (1 - np.eye(len(classes)))
        rows = generator.choice(len(codes), round(rate * len(codes)), replace=False)
    else:
        raise LabelAuditError(f"Give either a rate from 0 to 1 or a matrix; got rate={rate!r}.")
    moved = codes.copy()
    for code, chance in enumerate(chances):
        members = rows[codes[rows] == code]
        moved[members] = generator.choice(len(classes), len(members), p=chance / chance.sum())
    return np.asarray(classes[moved])
