"""`ConsensusDetector`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.utils.validation import check_is_fitted

from gx_label_noise.detectors.arrays import Array, as_labels, class_order, distinct_rows
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, Detector, Evidence
from gx_label_noise.detectors.consensus.noise_model import NoiseModel
from gx_label_noise.detectors.consensus.panel import Panel
from gx_label_noise.detectors.consensus.rates import part_rate
from gx_label_noise.detectors.consensus.views import Rows
from gx_label_noise.detectors.parallel import blocks, one_blas_thread, run_all
from gx_label_noise.errors import LabelAuditError

MAX_FIT_ROWS = 200_000
_MAX_FIT_CELLS = 40_000_000


class ConsensusDetector(Detector):
    """The probability that each label is wrong, from several models and a model of label noise.

    Neighbours, two kernel regressions, two forests, a logistic and a quadratic model each say which
    class a row looks like, without having seen its label, its group or its copies. A noise model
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
        if len(codes) > (most := min(MAX_FIT_ROWS, _MAX_FIT_CELLS // len(self.classes_))):
            raise LabelAuditError(
                f"At most {most:,} rows of {len(self.classes_)} classes can be fitted; got {len(codes):,}. "
                "Fit on a sample and pass the rest to score_labels, as audit_labels does."
            )
        # Rows and classes are put in an order of their own, so that neither's order or names matter.
        self._unit = float(np.abs(matrix).max()) or 1.0
        point_of = distinct_rows(self._rounded(matrix))[1]
        self._class_at = class_order(codes, point_of)
        self._rank_of = np.argsort(self._class_at)
        rows, names = self._rows(matrix, probabilities, words), _group_names(groups, len(codes))
        ties = [] if names is None else [pd.factorize(names, sort=True)[0]]
        order = np.lexsort([*ties, self._rank_of[codes], point_of])
        ranks = self._rank_of[codes[order]]
        seed = int(np.random.default_rng(self.random_state).integers(2**30))
        self._panel = panel = Panel(
            rows.take(order), point_of[order], ranks, None if names is None else names[order],
            self.classifier, seed, self.n_jobs,
        )  # fmt: skip
        with one_blas_thread():
            self._model = model = NoiseModel(panel.held_out, ranks[panel.taught], self.n_jobs)
            looks = model.looks(panel.held_out)
        panel.remember(looks)
        self._class_shares = looks.mean(axis=0)[self._rank_of]

        evidence, self._signal = self._judge(matrix, codes, groups, probabilities, words)
        self._conclude(evidence, codes, self.threshold)
        self.noise_rate_ = model.noise_rate._moved_to(self.scores_.mean())
        sums = (np.bincount(codes, self.scores_**power) for power in range(3))
        rates = [
            part_rate(n, total, squares, self.noise_rate_)[:3]
            for n, total, squares in zip(*sums, strict=True)
        ]
        self.class_noise_rates_ = pd.DataFrame(rates, self.classes_, ["estimate", "low", "high"])
        transition = model.transition[np.ix_(self._rank_of, self._rank_of)]
        self.transition_ = pd.DataFrame(transition, self.classes_, self.classes_)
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
        return self._judge(matrix, codes, groups=groups, probabilities=probabilities, words=words)[
            0
        ].score

    def _rounded(self, matrix: Array) -> Array:
        """Rounding drops the last digits, which a change of units disturbs, on the way to float32."""
        unit = 2.0 ** np.ceil(np.log2(self._unit * 1.0001))
        fine = np.round(np.clip(matrix / unit, -1e9, 1e9) * 2.0**40) / 2.0**30
        return np.asarray(fine.astype(np.float32), np.float64)

    def _rows(
        self, matrix: Array, probabilities: ArrayLike | None, words: sparse.csr_matrix | None
    ) -> Rows:
        given = None
        if probabilities is not None:
            given, shape = np.asarray(probabilities, float), (len(matrix), len(self.classes_))
            if given.shape != shape or not ((given >= 0) & (given <= 1 + 1e-6)).all():
                raise LabelAuditError(
                    f"The probabilities must be {shape[0]} x {shape[1]} numbers from 0 to 1, none missing."
                )
            given = given[:, self._class_at]
        unknown = np.full(len(matrix), -1)
        return Rows(
            self._rounded(matrix),
            unknown,
            unknown,
            None if words is None else sparse.csr_matrix(words),
            given,
        )

    def _looks(self, rows: Rows) -> Array:
        def look(part: slice) -> Array:
            return self._model.looks(self._panel.support(rows.take(part)))

        parts = run_all(
            look, blocks(len(rows.X), 4096 if len(self.classes_) <= 20 else 1024), self.n_jobs
        )
        return np.concatenate(parts or [np.empty((0, len(self.classes_)))])

    def _true_classes(
        self,
        matrix: Array,
        probabilities: ArrayLike | None = None,
        words: sparse.csr_matrix | None = None,
    ) -> Array:
        """(rows, classes) the chance of each true class, with every fitted row allowed to vouch."""
        return self._looks(self._rows(matrix, probabilities, words))[:, self._rank_of]

    def _judge(
        self,
        matrix: Array,
        codes: Array,
        groups: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
        words: sparse.csr_matrix | None = None,
    ) -> tuple[Evidence, Array]:
        rows, ranks = self._rows(matrix, probabilities, words), self._rank_of[codes]
        known, recalled, others, disputes = self._panel.recall(
            rows, ranks, _group_names(groups, len(codes))
        )
        looks = np.empty((len(codes), len(self.classes_)))
        looks[known], looks[~known] = recalled, self._looks(others)
        # Copies that disagree were labelled separately, so there each other label is a vote.
        if (disputed := np.flatnonzero(disputes.sum(axis=1))).size:
            votes = disputes[disputed].toarray()
            votes = np.maximum(votes - (np.arange(looks.shape[1]) == ranks[disputed, None]), 0)
            chances = np.log(self._model.transition + 1e-3).T
            looks[disputed] = special.softmax(np.log(looks[disputed]) + votes @ chances, axis=1)
        evidence, signal = self._model.judge(looks, ranks)
        return evidence._replace(alternative=self._class_at[evidence.alternative]), signal


def _group_names(groups: ArrayLike | None, n_rows: int) -> Array | None:
    if groups is None:
        return None
    names = np.asarray(groups, object)
    if names.shape != (n_rows,):
        raise LabelAuditError(
            f"groups must hold one value for each of {n_rows} rows; got {names.shape}."
        )
    return names
