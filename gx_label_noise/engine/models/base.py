"""`LabelModel`: a fitted method that judges any rows, in whichever process holds them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DOUBTFUL_ABOVE, Evidence
from gx_label_noise.detectors.consensus.rates import NoiseRate
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.results.findings import Finding
from gx_label_noise.tables.classes import Classes
from gx_label_noise.tables.target import Target
from gx_label_noise.targets.classes import ClassTarget


class Schema(NamedTuple):
    """What a model was fitted on.

    Attributes:
        classes: The strata of the rows that it can judge.
        left_out: Usable columns that it does not use, with the reason.
    """

    label: Hashable
    classes: Classes
    left_out: Mapping[Hashable, str]
    target: Target = ClassTarget()


class Judgement(NamedTuple):
    """A model's evidence on some rows. Every array but `assessed` has an entry per assessed row.

    Attributes:
        assessed: (rows,) which rows were judged.
        log_ratio: The log likelihood ratio of a wrong label to a right one.
        n_novel: How many rows were left unassessed for being unlike a reference.
        proposals: The best other label, where that is not the class `evidence.alternative`.
        details: Further columns that say what is wrong.
        by_part: (rows, parts) how each row's score divides, where a row has no one part.
    """

    assessed: Array
    codes: Array
    evidence: Evidence
    log_ratio: Array
    n_novel: int = 0
    proposals: Array | None = None
    details: Mapping[str, Array] = {}
    by_part: Array | None = None

    @classmethod
    def of_none(cls, n_rows: int) -> "Judgement":
        numbers, codes, flags = np.zeros(0), np.zeros(0, int), np.zeros(0, bool)
        evidence = Evidence(numbers, numbers, flags, codes, flags, numbers)
        return cls(np.zeros(n_rows, bool), codes, evidence, numbers)


class PartCounts(NamedTuple):
    """Sums over the assessed rows of each class or tag.

    Attributes:
        scores, squares, support: Of the scores, their squares, and the features' probabilities of the labels.
        confusion: (classes, classes) of the scores, by given label and best other class.
    """

    rows: Array
    suspects: Array
    scores: Array
    squares: Array
    support: Array
    confusion: Array

    def __add__(self, other: "PartCounts") -> "PartCounts":  # type: ignore[override]
        return PartCounts(*map(np.add, self, other))


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelModel(ABC):
    """Immutable. It pickles, and holds nothing of the table's source.

    Each adapter adds its fitted detector, and a class method `fit` that takes a table.

    Attributes:
        method: What results call it, if that is not the option's value.
        threshold, doubtful_above: The method's own cut-offs.
        n_fitted, sampled: How many rows it learned from, and whether those were a sample.
        approximate: Whether it used an approximate graph.
        noise_rate: The rate among the fitted rows, where the method estimates one.
        prior_rate: The rate that its scores assume, where that is not simply their mean.
        n_past_budget: Rows that could be suspect, had a fixed number of suspects not been reached.
        unverified: The share of rows whose labels its findings put in doubt, and it cannot check.
    """

    schema: Schema
    encoder: Encoder
    threshold: float
    method: str | None = None
    doubtful_above: float = DOUBTFUL_ABOVE
    n_fitted: int
    sampled: bool = False
    approximate: bool = False
    noise_rate: NoiseRate | None = None
    prior_rate: float = 0.0
    n_past_budget: int = 0
    unverified: float = 0.0
    findings: tuple[Finding, ...] = ()

    def judge(self, rows: pd.DataFrame) -> Judgement:
        """Rows are assessed if they have a known class and at least one feature."""
        codes = self.schema.classes.codes(self.schema.target.strata(rows[self.schema.label]))
        matrix, filled = self.encoder.encode(rows)
        assessed = filled & (codes >= 0)
        if not assessed.any():
            return Judgement.of_none(len(rows))
        if not assessed.all():
            rows, matrix, codes = rows[assessed], matrix[assessed], codes[assessed]
        found = self._judge_encoded(rows, matrix, codes)
        assessed[assessed] = found.assessed
        return found._replace(assessed=assessed)

    def proposals(self, judgement: Judgement) -> Array:
        """For each assessed row, the best other label."""
        if judgement.proposals is not None:
            return judgement.proposals
        return np.asarray(self.schema.classes.values[judgement.evidence.alternative])

    @property
    def parts(self) -> Array:
        """What rates are reported for: here, the given classes."""
        return self.schema.classes.values

    def count_parts(self, judgement: Judgement, suspect: Array) -> PartCounts:
        codes, evidence, size = judgement.codes, judgement.evidence, len(self.parts)
        weights = None, suspect, evidence.score, evidence.score**2, evidence.support
        sums = [np.bincount(codes, each, size) for each in weights]
        pairs = np.bincount(codes * size + evidence.alternative, evidence.score, size**2)
        return PartCounts._make([*sums, pairs.reshape(size, size)])

    def of_part(self, rate: NoiseRate, n_rows: int) -> NoiseRate:
        """The rate to report for a class or segment of that size."""
        return rate

    @abstractmethod
    def _judge_encoded(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Judgement: ...
