"""What every detector shares: its inputs, its fitted attributes and the three groups."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from gx_label_noise.declaring import DOUBTFUL, STATUSES, SUSPECT, TRUSTED
from gx_label_noise.detectors.arrays import Array, as_matrix, encode_labels
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.errors import LabelAuditError

DEFAULT_THRESHOLD = 0.5
DOUBTFUL_ABOVE = 0.25
_VOUCHED_FROM = 2 / 3
"""The features vouch for a label if they give it odds of two to one."""


class RowScores(NamedTuple):
    """What a method says of some rows, before any threshold is applied. Arrays have one entry a row.

    Attributes:
        score: From 0 to 1; higher is more suspect.
        firm_score: The part of the score that meets the method's further demands on a suspect.
        alternative, keeps_label: The best other label, and whether the row's own is at least as good.
        support: From 0 to 1, how well the features alone vouch for the label.
        log_ratio: The log likelihood ratio of a wrong label to a right one.
        cleared: Rows that are trusted whatever their score.
        details: Further columns that say what is wrong.
        part: Each row's class; or for tags (rows, tags), each tag's share of the row's doubt.
        doubt, sureness: From 0 to 1, by a reference that has not adapted to the batch: how far it prefers
            another label, and how sure it is before it sees this one.
        plain_score: The method's own score, where people's usual errors have been added to `score`.
        assessed, n_novel: In an audit: which of a chunk's rows these are, and how many others were novel.
    """

    score: Array
    firm_score: Array
    alternative: Array
    keeps_label: Array
    support: Array
    log_ratio: Array
    cleared: Array | bool = False
    details: Mapping[str, Array] = {}
    part: Any = None
    doubt: Array | None = None
    sureness: Array | None = None
    plain_score: Array | None = None
    assessed: Any = None
    n_novel: int = 0

    @classmethod
    def of(cls, score: Array, firm_score: Array, other: tuple[Array, Array]) -> "RowScores":
        """For a method that has no probabilities. `other` is what `best_other` gives."""
        return cls(score, firm_score, *other, np.ones(len(score)), np.zeros(len(score)))

    @classmethod
    def of_log_odds(cls, log_odds: Array, support: Array, alternative: Array) -> "RowScores":
        """From the log odds that each label is wrong. `under` then brings in the table's rate."""
        score = special.expit(log_odds)
        return cls(score, score, alternative, np.ones(len(score), bool), support, log_odds)

    def under(self, rate: NoiseRate) -> "RowScores":
        """With the prior taken out of `log_ratio`. No row is suspect unless the rate is known."""
        prior = special.logit(np.clip(rate.estimate, 1e-4, 0.9))
        return self._replace(firm_score=self.score * rate.known, log_ratio=self.log_ratio - prior)

    @property
    def chance_score(self) -> Array:
        """`score`, before any errors on ambiguous rows were added to it."""
        return self.score if self.plain_score is None else self.plain_score

    def take(self, chosen: Array) -> "RowScores":
        fields: Any = (each[chosen] if isinstance(each, np.ndarray) else each for each in self)
        return RowScores(*fields)

    def status(self, threshold: float, doubtful_above: float = DOUBTFUL_ABOVE) -> Array:
        """Each row's position in `STATUSES`. A row that the features do not vouch for is doubtful."""
        is_unvouched = self.support.round(9) < _VOUCHED_FROM
        is_doubtful = (self.score > min(threshold, doubtful_above)) | is_unvouched
        choices = [self.firm_score > threshold, is_doubtful & ~np.asarray(self.cleared)]
        return np.select(choices, [SUSPECT, DOUBTFUL], TRUSTED)

    def suggestion(self, labels: Array, status: Array) -> Array:
        """The best label; for a suspect, the best other one."""
        return np.where(self.keeps_label & (status != SUSPECT), labels, self.alternative)


def best_other(support: Array, codes: Array, order: Array | None = None) -> tuple[Array, Array]:
    """`RowScores.alternative` and `keeps_label`, from (rows, classes) support. `order` settles ties."""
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
        self, evidence: RowScores, codes: Array, threshold: float, doubtful: float = DOUBTFUL_ABOVE
    ) -> None:
        status = evidence.status(threshold, doubtful)
        self.evidence_ = evidence
        self.scores_ = evidence.score
        self.status_ = np.array(STATUSES)[status]
        self.suspect_ = status == SUSPECT
        self.suggested_labels_ = self.classes_[evidence.suggestion(codes, status)]
