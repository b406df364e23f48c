"""The fitted consensus, an ensemble of views under a noise model, and `ConsensusDetector` around it."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.utils.validation import check_is_fitted

from gx_label_noise.detectors.arrays import Array, as_labels, class_order, distinct_rows
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, Detector, RowScores
from gx_label_noise.detectors.consensus.cascade import Cascade, Stage
from gx_label_noise.detectors.consensus.ensemble import Ensemble, fit_views
from gx_label_noise.detectors.consensus.mapping import SEEN, find_shift, share_changed
from gx_label_noise.detectors.consensus.noise_model import NoiseModel, Stacker
from gx_label_noise.detectors.consensus.views import ClassTrainingSet
from gx_label_noise.detectors.learners.rows import Arranged, Features, HeldOut, Rows
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.detectors.rates import NoiseRate, part_rate
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.saving import saved

MAX_FIT_ROWS = 200_000
"""More rows cost minutes, and change no score by much."""
_MAX_FIT_CELLS = 40_000_000
"""Rows times classes. Each view holds that many predictions."""


@saved("canonical", "magnitude", "code_of_rank")
@dataclass(frozen=True, eq=False)
class Canonical:
    """A form of the data that depends on neither the units' last digits nor the classes' names.

    Attributes:
        magnitude: The largest fitted value.
        code_of_rank: The caller's class codes, largest class first. Inside, classes go by rank.
    """

    magnitude: float
    code_of_rank: Array

    @property
    def rank_of_code(self) -> Array:
        return np.argsort(self.code_of_rank)

    def rows(self, features: Features) -> Rows:
        """In no unit, as rows that were not fitted are."""
        rows = Rows.of(features, self.magnitude)
        return replace(rows, probabilities=self._probabilities(features))

    def _probabilities(self, features: Features) -> Array | None:
        if features.probabilities is None:
            return None
        given = np.asarray(features.probabilities, float)
        shape = len(features.matrix), len(self.code_of_rank)
        if given.shape != shape or not ((given >= 0) & (given <= 1 + 1e-6)).all():
            raise LabelAuditError(
                f"The probabilities must be {shape[0]} x {shape[1]} numbers from 0 to 1, none missing."
            )
        return given[:, self.code_of_rank]


@saved("predictor", "canonical", "ensemble", "stacker", "class_shares")
@dataclass(frozen=True, eq=False)
class Predictor:
    """The part of a consensus that gives Q for rows that it has not seen.

    Attributes:
        class_shares: The true classes' estimated shares of the training rows.
    """

    canonical: Canonical
    ensemble: Ensemble
    stacker: Stacker
    class_shares: Array

    def class_probabilities(self, features: Features, n_jobs: int | None) -> Array:
        """(rows, classes) Q, with every fitted row allowed to vouch."""
        views, rows = self.ensemble.views, self.canonical.rows(features)
        every = Cascade(views, [Stage(len(views), self.stacker, 0.0)])
        return every.ask(rows, np.zeros(len(rows.X), int), n_jobs)[:, self.canonical.rank_of_code]


@dataclass(frozen=True, eq=False)
class Consensus:
    """It judges any rows, and gives a fitted row the answer that it got when it was held out."""

    predictor: Predictor
    cascade: Cascade
    fitted: HeldOut
    noise: NoiseModel
    n_jobs: int | None

    @classmethod
    def fit(
        cls,
        features: Features,
        codes: Array,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        classifier: Any = None,
    ) -> "Consensus":
        """`codes` number the classes from 0, and every class occurs."""
        n_classes = int(codes.max()) + 1
        _require_fittable(len(codes), n_classes)

        # Rows and classes are put in an order of their own, so that neither's order or names matter.
        point_of = distinct_rows(Rows.of(features, features.magnitude).X)[1]
        canonical = Canonical(features.magnitude, class_order(codes, point_of))
        ranks, rows = canonical.rank_of_code[codes], canonical.rows(features)
        arranged = Arranged.of(features, rows, ranks, random_state, n_jobs, are_classes=True)
        given = ranks[arranged.chosen]

        def learn(restored: Array | None) -> tuple[Cascade, NoiseModel, Array]:
            taught = given if restored is None else restored
            grouped = arranged.units.grouped
            training = ClassTrainingSet.of(arranged.rows, taught, grouped, arranged.seed)
            by_view = fit_views(training, classifier, n_jobs)
            held_out = list(chain(*by_view.values()))
            with one_blas_thread():
                noise = NoiseModel.fit(held_out, given, n_jobs, restored)
                cascade = Cascade.fit(by_view, noise.class_probabilities, given)
                return cascade, noise, noise.class_probabilities(held_out)

        cascade, noise, probabilities = learn(None)
        marks = given[:, None] == np.arange(n_classes)
        restored = find_shift(marks, probabilities @ noise.transition)
        is_missed = noise.noise_rate.estimate < SEEN * share_changed(marks, restored)
        if is_missed and restored.any(axis=0).all():
            cascade, noise, probabilities = learn(restored.argmax(axis=1))
        shares = probabilities.mean(axis=0)[canonical.rank_of_code]
        predictor = Predictor(canonical, Ensemble(cascade.views), noise.class_probabilities, shares)
        return cls(predictor, cascade, HeldOut.of(arranged, probabilities), noise, n_jobs)

    @property
    def canonical(self) -> Canonical:
        return self.predictor.canonical

    @property
    def noise_rate(self) -> NoiseRate:
        return self.noise.noise_rate

    @property
    def transition(self) -> Array:
        """T, by the caller's class codes."""
        ranks = self.canonical.rank_of_code
        return self.noise.transition[np.ix_(ranks, ranks)]

    def held_out(self, features: Features, codes: Array) -> Array:
        """(rows, classes) Q, with neither a row nor its unit allowed to vouch for it."""
        return self._held_out_by_rank(features, codes)[:, self.canonical.rank_of_code]

    def judge(self, features: Features, codes: Array) -> RowScores:
        ranks = self.canonical.rank_of_code[codes]
        scores = self.noise.judge(self._held_out_by_rank(features, codes), ranks)
        return scores._replace(alternative=self.canonical.code_of_rank[scores.alternative])

    def _held_out_by_rank(self, features: Features, codes: Array) -> Array:
        rows, ranks = self.canonical.rows(features), self.canonical.rank_of_code[codes]
        predict = partial(self.cascade.ask, n_jobs=self.n_jobs)
        probabilities, member = self.fitted.recall(features, rows, ranks, predict)

        # Copies that disagree were labelled separately, so there each other label is a vote.
        if (disputed := np.flatnonzero(member.copy_labels.sum(axis=1))).size:
            own_vote = np.arange(probabilities.shape[1]) == ranks[disputed, None]
            votes = np.maximum(member.copy_labels[disputed].toarray() - own_vote, 0)
            log_likelihood = votes @ np.log(self.noise.transition + 1e-3).T
            log_prior = np.log(probabilities[disputed])
            probabilities[disputed] = special.softmax(log_prior + log_likelihood, axis=1)
        return np.asarray(probabilities)


def _require_fittable(n_rows: int, n_classes: int) -> None:
    most = min(MAX_FIT_ROWS, _MAX_FIT_CELLS // n_classes)
    if n_rows > most:
        raise LabelAuditError(
            f"At most {most:,} rows of {n_classes} classes can be fitted; got {n_rows:,}. "
            "Fit on a sample and pass the rest to score_labels, as audit_labels does."
        )


@dataclass(eq=False, repr=False, kw_only=True)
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

    threshold: float = DEFAULT_THRESHOLD
    classifier: Any = None
    random_state: int | None = 0
    n_jobs: int | None = None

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
        features, seed = Features(matrix, groups, probabilities, words), self.random_state
        self._model = Consensus.fit(features, codes, seed, self.n_jobs, self.classifier)
        self._conclude(self._model.judge(features, codes), codes, self.threshold)
        rate = self._model.noise_rate.moved_to(self.scores_.mean())
        self.noise_rate_ = rate.with_support(self.evidence_.support.mean())
        sums = (np.bincount(codes, self.scores_**power) for power in range(3))
        rates = [vars(part_rate(n, a, b, self.noise_rate_)) for n, a, b in zip(*sums, strict=True)]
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
        return self._model.judge(Features(matrix, groups, probabilities, words), codes).score
