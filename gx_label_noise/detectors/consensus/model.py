"""The fitted consensus: an ensemble of views, and a noise model over their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special

from gx_label_noise.detectors.arrays import (
    Array,
    class_order,
    count_matrix,
    distinct_rows,
    look_up,
)
from gx_label_noise.detectors.base import Evidence
from gx_label_noise.detectors.consensus.ensemble import SAVED_VIEWS, Ensemble
from gx_label_noise.detectors.consensus.noise_model import NoiseModel, Stacker
from gx_label_noise.detectors.consensus.rates import NoiseRate
from gx_label_noise.detectors.consensus.units import Units
from gx_label_noise.detectors.consensus.views import Rows, TrainingSet
from gx_label_noise.detectors.lineage.families import Families
from gx_label_noise.detectors.parallel import blocks, one_blas_thread, run_all
from gx_label_noise.errors import LabelAuditError

MAX_FIT_ROWS = 200_000
_MAX_FIT_CELLS = 40_000_000


class Features(NamedTuple):
    """All that is known of some rows besides their labels. See `ConsensusDetector.fit`.

    Attributes:
        times: The matrix's columns that encode dates, in which a copy may differ from its original.
    """

    matrix: Array
    groups: ArrayLike | None = None
    probabilities: ArrayLike | None = None
    words: sparse.csr_matrix | None = None
    times: Sequence[int] = ()

    def group_names(self) -> Array | None:
        if self.groups is None:
            return None
        names, n_rows = np.asarray(self.groups, object), len(self.matrix)
        if names.shape != (n_rows,):
            raise LabelAuditError(
                f"groups must hold one value for each of {n_rows} rows; got {names.shape}."
            )
        return names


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
        unknown = np.full(len(features.matrix), -1)
        words = None if features.words is None else sparse.csr_matrix(features.words)
        matrix = rounded(features.matrix, self.magnitude)
        return Rows(matrix, unknown, unknown, words, self._probabilities(features))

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


def rounded(matrix: Array, magnitude: float) -> Array:
    """Rounding drops the last digits, which a change of units disturbs, on the way to float32."""
    unit = 2.0 ** np.ceil(np.log2(magnitude * 1.0001))
    fine = np.round(np.clip(matrix / unit, -1e9, 1e9) * 2.0**40) / 2.0**30
    return np.asarray(fine.astype(np.float32), np.float64)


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
        return self.by_rank(self.canonical.rows(features), n_jobs)[:, self.canonical.rank_of_code]

    def by_rank(self, rows: Rows, n_jobs: int | None) -> Array:
        def of_block(block: slice) -> Array:
            return self.stacker(self.ensemble.predict(rows.take(block)))

        n_classes = len(self.class_shares)
        size = 4096 if n_classes <= 20 else 1024
        parts = run_all(of_block, blocks(len(rows.X), size), n_jobs)
        return np.concatenate(parts or [np.empty((0, n_classes))])


SAVED_KINDS: dict[str, type] = {
    "predictor": Predictor,
    "canonical": Canonical,
    "stacker": Stacker,
    **SAVED_VIEWS,
}
"""What a predictor is made of, by the names that a saved model uses."""


@dataclass(frozen=True, eq=False)
class Consensus:
    """It judges any rows, and gives a fitted row the answer that it got when it was held out.

    Attributes:
        fitted_keys, fitted_probabilities: The training rows' sorted keys, and their held-out Q.
    """

    predictor: Predictor
    units: Units
    noise: NoiseModel
    fitted_keys: Array
    fitted_probabilities: Array
    n_jobs: int | None

    @classmethod
    def fit(
        cls,
        features: Features,
        codes: Array,
        *,
        classifier: Any = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> "Consensus":
        """`codes` number the classes from 0, and every class occurs."""
        n_classes = int(codes.max()) + 1
        _require_fittable(len(codes), n_classes)
        seed = int(np.random.default_rng(random_state).integers(2**30))

        # Rows and classes are put in an order of their own, so that neither's order or names matter.
        magnitude = float(np.abs(features.matrix).max()) or 1.0
        points, point_of = distinct_rows(rounded(features.matrix, magnitude))
        canonical = Canonical(magnitude, class_order(codes, point_of))
        ranks, groups = canonical.rank_of_code[codes], features.group_names()
        by_group = [] if groups is None else [pd.factorize(groups, sort=True)[0]]
        order = np.lexsort([*by_group, ranks, point_of])
        rows, ranks = canonical.rows(features).take(order), ranks[order]
        groups = None if groups is None else groups[order]

        point_of = point_of[order]
        first_label = ranks[np.unique(point_of, return_index=True)[1]]
        with one_blas_thread():
            times = np.array(features.times, int)
            families = Families.among(points, np.bincount(point_of), first_label, times, n_jobs)
        units = Units(rows.X, point_of, ranks, groups, families, seed)
        keys = units.membership(rows.X, ranks, groups).keys[units.training]
        rows = replace(rows, units=units.of_rows, folds=units.folds).take(units.training)
        training = TrainingSet(rows, ranks[units.training], n_classes, units.grouped, seed)
        ensemble, held_out = Ensemble.fit(training, classifier, n_jobs)
        with one_blas_thread():
            noise = NoiseModel.fit(held_out, training.codes, n_jobs)
            probabilities = noise.class_probabilities(held_out)

        shares = probabilities.mean(axis=0)[canonical.rank_of_code]
        keys, probabilities = _mean_by_key(keys, probabilities)
        predictor = Predictor(canonical, ensemble, noise.class_probabilities, shares)
        return cls(predictor, units, noise, keys, probabilities, n_jobs)

    @property
    def canonical(self) -> Canonical:
        return self.predictor.canonical

    @property
    def noise_rate(self) -> NoiseRate:
        return self.noise.noise_rate

    @property
    def n_copies(self) -> int:
        """The fitted rows that were not learnt from, for being copies of others or made from them."""
        return len(self.units.of_rows) - len(self.units.training)

    @property
    def transition(self) -> Array:
        """T, by the caller's class codes."""
        ranks = self.canonical.rank_of_code
        return self.noise.transition[np.ix_(ranks, ranks)]

    def held_out(self, features: Features, codes: Array) -> Array:
        """(rows, classes) Q, with neither a row nor its unit allowed to vouch for it."""
        return self._held_out_by_rank(features, codes)[:, self.canonical.rank_of_code]

    def judge(self, features: Features, codes: Array) -> tuple[Evidence, Array, Array]:
        """The evidence on each row, its log likelihood ratio of wrong to right, and its likeliest class."""
        probabilities, code_of_rank = (
            self._held_out_by_rank(features, codes),
            self.canonical.code_of_rank,
        )
        evidence, log_ratio = self.noise.judge(probabilities, self.canonical.rank_of_code[codes])
        likeliest = code_of_rank[probabilities.round(9).argmax(axis=1)]
        return (
            evidence._replace(alternative=code_of_rank[evidence.alternative]),
            log_ratio,
            likeliest,
        )

    def _held_out_by_rank(self, features: Features, codes: Array) -> Array:
        rows, ranks = self.canonical.rows(features), self.canonical.rank_of_code[codes]
        member = self.units.membership(rows.X, ranks, features.group_names())
        place = look_up(self.fitted_keys, member.keys)
        unseen = np.flatnonzero(place < 0)
        probabilities = self.fitted_probabilities[place]
        rows = replace(rows, units=member.units, folds=member.folds)
        probabilities[unseen] = self.predictor.by_rank(rows.take(unseen), self.n_jobs)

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


def _mean_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    """The sorted distinct keys, and the mean of the rows of `values` that have each."""
    distinct, place = np.unique(keys, return_inverse=True)
    members = count_matrix(place, np.arange(len(keys)), (len(distinct), len(keys)))
    return distinct, members @ values / members.sum(axis=1)[:, None]
