"""`ConsensusDetector`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from gx_label_noise.detectors.arrays import Array, as_labels
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, Detector
from gx_label_noise.detectors.consensus.model import Consensus
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import moved_to, part_rate
from gx_label_noise.errors import LabelAuditError


class ConsensusDetector(Detector):
    """The probability that each label is wrong, from several models and a model of label noise.

    Neighbours, two kernel regressions, two forests, a logistic and a quadratic model each predict a
    row's class, without having seen its label, its group or its copies. A noise model
    then separates wrong labels from overlap between classes. It assumes that each class is
    unambiguous somewhere, and that errors depend on the class and not on the row.

    Args:
        threshold: Scores above it are suspect, if they stay so under a slightly lower noise rate.
        classifier: A scikit-learn classifier with `predict_proba`, to add as a view.
        n_jobs: Threads; None uses every core.

    Attributes:
        noise_rate_: A `NoiseRate`. Where it is not `known`, no row is suspect.
        class_noise_rates_: For the rows given each label: estimate, low and high.
        transition_: The chance that a row of each true class (rows) gets each label (columns).

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> y[[10, 170]] = 2, 0
    >>> found = ConsensusDetector().fit((X - X.mean(0)) / X.std(0), y)
    >>> np.flatnonzero(found.suspect_).tolist()
    [10, 170]
    """

    def __init__(
        self,
        *,
        threshold: float = DEFAULT_THRESHOLD,
        classifier: Any = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.classifier = classifier
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        probabilities: ArrayLike | None = None,
        words: sparse.csr_matrix | None = None,
    ) -> "ConsensusDetector":
        """Score the labels `y` of the rows `X`.

        Args:
            groups: (rows,) rows of one group never vouch for each other. A missing value is no group.
            probabilities: (rows, classes) out-of-sample probabilities, in sorted class order.
            words: Sparse features, such as TF-IDF, for a linear view.
        """
        matrix, codes = self._inputs(X, y, ("threshold",))
        features = Features(matrix, groups, probabilities, words)
        self._model = Consensus.fit(
            features,
            codes,
            classifier=self.classifier,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        self._conclude(self._model.judge(features, codes)[0], codes, self.threshold)
        rate = moved_to(self._model.noise_rate, self.scores_.mean())
        self.noise_rate_ = rate.with_support(self.evidence_.support.mean())
        sums = (np.bincount(codes, self.scores_**power) for power in range(3))
        rates = [
            part_rate(n, total, squares, self.noise_rate_)[:3]
            for n, total, squares in zip(*sums, strict=True)
        ]
        self.class_noise_rates_ = pd.DataFrame(rates, self.classes_, ["estimate", "low", "high"])
        self.transition_ = pd.DataFrame(self._model.transition, self.classes_, self.classes_)
        return self

    def score_labels(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        probabilities: ArrayLike | None = None,
        words: sparse.csr_matrix | None = None,
    ) -> Array:
        """The probability that each label is wrong, for any rows. Fitted rows keep their score."""
        check_is_fitted(self)
        matrix = self._matrix(X, reset=False)
        labels = as_labels(y, len(matrix))
        codes = pd.Index(self.classes_).get_indexer(pd.Index(labels))
        if (codes < 0).any():
            raise LabelAuditError(f"The class {labels[codes < 0][0]!r} was not among those fitted.")
        evidence, *_ = self._model.judge(Features(matrix, groups, probabilities, words), codes)
        return evidence.score
