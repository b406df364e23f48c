"""The default method, fitted on a table's sample."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.detectors.arrays import Array, as_matrix
from gx_label_noise.detectors.consensus.model import Consensus, Features
from gx_label_noise.detectors.consensus.rates import NoiseRate, moved_to
from gx_label_noise.engine.models.base import Judgement, LabelModel, Schema
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.naming import option
from gx_label_noise.results.findings import small_class_findings
from gx_label_noise.tables.classes import Classes
from gx_label_noise.tables.hashing import hash_text
from gx_label_noise.tables.values import as_numbers, as_text, plain
from gx_label_noise.wording import name_some, spell


@dataclass(frozen=True)
class SideColumns:
    """The columns that the consensus takes besides the encoded features."""

    group: Hashable | None
    probabilities: tuple[Hashable, ...]

    @classmethod
    def of(cls, table: Table, left_out: Collection[Hashable] = ()) -> "SideColumns":
        given, classes = table.layout.probabilities, table.classes.values
        if not given or set(given.values()) <= set(left_out):
            return cls(table.layout.group, ())
        if absent := [value for value in classes if spell(value) not in given]:
            raise LabelAuditError(
                f"{option('probability_columns')} needs a column for each class, and has none for {name_some(absent)}."
            )
        return cls(table.layout.group, tuple(given[spell(value)] for value in classes))

    def features(self, rows: pd.DataFrame, matrix: Array, encoder: Encoder) -> Features:
        groups = probabilities = None
        if self.group is not None:
            names = as_text(plain(rows[self.group]))
            groups = np.where(names == "", np.nan, hash_text(names).astype(object))
        if self.probabilities:
            probabilities = self.given_probabilities(rows)
        return Features(matrix, groups, probabilities, encoder.words(rows), encoder.times)

    def given_probabilities(self, rows: pd.DataFrame) -> Array:
        return np.column_stack([as_numbers(plain(rows[name])) for name in self.probabilities])


@dataclass(frozen=True, eq=False, kw_only=True)
class ConsensusModel(LabelModel):
    """The fitted consensus, with what it made of its own training rows.

    Attributes:
        scores, likeliest: Each training row's score, and the code of the class that it most
            resembles before its label is seen.
        disagrees: Whether its features speak against its label.
    """

    detector: Consensus
    side_columns: SideColumns
    noise_rate: NoiseRate
    scores: Array
    likeliest: Array
    disagrees: Array

    @classmethod
    def fit(
        cls, table: Table, settings: ConsensusDetector, left_out: Mapping[Hashable, str]
    ) -> "ConsensusModel":
        """Fit with the parameters of `settings`, on every feature but those `left_out`."""
        encoder, side_columns = table.encoder.without(left_out), SideColumns.of(table, left_out)
        rows, codes = table.screened.rows, table.screened.codes
        _require_every_class(table.classes, codes)
        matrix = as_matrix(table.encoder.select(table.screened.matrix, encoder.blocks))
        features = side_columns.features(rows, matrix, encoder)
        detector = Consensus.fit(
            features,
            codes,
            classifier=settings.classifier,
            random_state=settings.random_state,
            n_jobs=settings.n_jobs,
        )
        evidence, log_ratio, likeliest = detector.judge(features, codes)
        return cls(
            schema=Schema(table.layout.label, table.classes, left_out),
            encoder=encoder,
            detector=detector,
            side_columns=side_columns,
            threshold=settings.threshold,
            noise_rate=moved_to(detector.noise_rate, evidence.score.mean()),
            scores=evidence.score,
            likeliest=likeliest,
            disagrees=log_ratio > 0,
            n_fitted=len(codes),
            sampled=bool(
                not table.sample.is_whole or len(codes) < table.encoded.sample.copies.sum()
            ),
            findings=tuple(small_class_findings(table.class_counts)),
        )

    def features(self, rows: pd.DataFrame, matrix: Array) -> Features:
        return self.side_columns.features(rows, matrix, self.encoder)

    def _judge_encoded(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Judgement:
        evidence, log_ratio, _ = self.detector.judge(self.features(rows, matrix), codes)
        return Judgement(np.ones(len(codes), bool), codes, evidence, log_ratio)


def _require_every_class(classes: Classes, codes: Array) -> None:
    absent = np.setdiff1d(np.arange(len(classes)), codes)
    if len(absent):
        raise LabelAuditError(
            f"No row of class {name_some(classes.values[absent].tolist())} has a feature "
            "value. Add features, or filter those rows out.",
            "no_features",
        )
