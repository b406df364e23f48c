"""What every detector shares: its inputs, its fitted attributes and the three groups."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from gx_label_noise.choices import DOUBTFUL, STATUSES, SUSPECT, TRUSTED
from gx_label_noise.detectors.arrays import Array, as_matrix, encode_labels
from gx_label_noise.errors import LabelAuditError

DEFAULT_THRESHOLD = 0.5
DOUBTFUL_ABOVE = 0.25
_VOUCHED_FROM = 2 / 3
"""The features vouch for a label if they give it odds of two to one."""


def statuses(
    score: Array, firm_score: Array, support: Array, threshold: float, doubtful_above: float
) -> Array:
    """Each row's position in `STATUSES`. A row that the features do not vouch for is doubtful."""
    doubtful = (score > min(threshold, doubtful_above)) | (support.round(9) < _VOUCHED_FROM)
    return np.select([firm_score > threshold, doubtful], [SUSPECT, DOUBTFUL], TRUSTED)


class Evidence(NamedTuple):
    """A method's view of each row, before any threshold is applied.

    Attributes:
        score: From 0 to 1; higher is more suspect.
        firm_score: The part of the score that meets the method's further demands on a suspect.
        cleared: Rows that are trusted whatever their score.
        alternative: The code of the best class other than the row's own.
        keeps_label: Whether the row's own class is at least as good as that one.
        support: The probability that the features alone give the label. It is 1 for a method that
            has no such probability.
    """

    score: Array
    firm_score: Array
    cleared: Array
    alternative: Array
    keeps_label: Array
    support: Array

    def status(self, threshold: float, doubtful_above: float = DOUBTFUL_ABOVE) -> Array:
        """Each row's position in `STATUSES`."""
        status = statuses(self.score, self.firm_score, self.support, threshold, doubtful_above)
        return np.where(self.cleared & (status == DOUBTFUL), TRUSTED, status)

    def suggestion(self, codes: Array, status: Array) -> Array:
        """The best class; for a suspect, the best other class."""
        return np.where(self.keeps_label & (status != SUSPECT), codes, self.alternative)


def best_other(support: Array, codes: Array, order: Array | None = None) -> tuple[Array, Array]:
    """`Evidence.alternative` and `keeps_label`, from (rows, classes) support. `order` settles ties."""
    order = np.arange(support.shape[1]) if order is None else order
    rows = np.arange(len(codes))
    others = np.round(support, 9)
    own = others[rows, codes]
    others[rows, codes] = -np.inf
    alternative = order[others[:, order].argmax(axis=1)]
    return alternative, own >= others[rows, alternative]


class Detector(BaseEstimator):
    """A scikit-learn estimator that scores the labels it is fitted on.

    Attributes:
        scores_: (rows,) from 0 to 1; higher is more suspect.
        status_: (rows,) "trusted", "doubtful" or "suspect".
        suspect_: (rows,) whether the row is suspect.
        suggested_labels_: (rows,) the best class; for a suspect, the best other class.
        classes_: The sorted classes, as the user's own values.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags

    def _matrix(self, X: ArrayLike, *, reset: bool) -> Array:
        matrix = as_matrix(X)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return matrix

    def _inputs(
        self, X: ArrayLike, y: ArrayLike, fractions: Collection[str]
    ) -> tuple[Array, Array]:
        """The checked matrix and class codes. `fractions` names parameters that lie in [0, 1]."""
        for name in fractions:
            value = getattr(self, name)
            if not isinstance(value, int | float | np.number) or not 0 <= value <= 1:
                raise LabelAuditError(f"{name} must be a number from 0 to 1; got {value!r}.")
        matrix = self._matrix(X, reset=True)
        self.classes_, codes = encode_labels(y, len(matrix))
        return matrix, codes

    def _conclude(
        self, evidence: Evidence, codes: Array, threshold: float, doubtful: float = DOUBTFUL_ABOVE
    ) -> None:
        status = evidence.status(threshold, doubtful)
        self.evidence_ = evidence
        self.scores_ = evidence.score
        self.status_ = np.array(STATUSES)[status]
        self.suspect_ = status == SUSPECT
        self.suggested_labels_ = self.classes_[evidence.suggestion(codes, status)]
