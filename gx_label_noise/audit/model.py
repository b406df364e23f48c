"""`Model`: a fitted method that scores any rows, in whichever process holds them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DOUBTFUL_ABOVE
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.features.training import Inputs
from gx_label_noise.kinds.judging import Judge, Judgement
from gx_label_noise.results.findings import Finding, Reading


class ChunkScores(NamedTuple):
    """Which of a chunk's rows were assessed, the judgement on those, and how many others were novel."""

    assessed: Array
    judgement: Judgement
    n_novel: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """It is immutable, pickles, and holds nothing of the table's source.

    Attributes:
        left_out: Usable columns that it does not use, with the reason.
        threshold, doubtful_above: The method's own cut-offs.
        n_fitted, sampled: How many rows it learned from, and whether those were a sample.
        approximate: Whether it used an approximate graph.
        n_past_budget: Rows that could be suspect, had a fixed number of suspects not been reached.
        noise_rate, readings: The rate by the likeliest reading of the fitted rows, and the other readings.
        reads_media: Whether texts or images say more about the label than the other columns do.
        reference_key: Tells the reference that it judges by from any other.
    """

    label: Hashable
    inputs: Inputs
    judge: Judge
    left_out: Mapping[Hashable, str]
    threshold: float
    doubtful_above: float = DOUBTFUL_ABOVE
    n_fitted: int
    sampled: bool = False
    approximate: bool = False
    noise_rate: NoiseRate | None = None
    n_past_budget: int = 0
    readings: tuple[Reading, ...] = ()
    reads_media: bool = False
    reference_key: str = ""
    findings: tuple[Finding, ...] = ()

    @property
    def weighs_ambiguity(self) -> bool:
        """Whether it must guess what ambiguous rows hold. A reference shows that."""
        return self.noise_rate is not None and self.noise_rate.known and not self.reference_key

    def score(self, rows: pd.DataFrame) -> ChunkScores:
        """A row is assessed if it has a feature and a label that can be judged, and is not novel."""
        matrix, filled = self.inputs.encoder.encode(rows)
        usable = filled & self.judge.can_judge(rows[self.label])
        assessed = usable & ~self._is_novel(matrix)
        n_novel = int(usable.sum() - assessed.sum())
        if not assessed.any():
            return ChunkScores(assessed, Judgement.of_no_rows(), n_novel)
        if not assessed.all():
            rows, matrix = rows[assessed], matrix[assessed]
        judgement = self.judge.judge(self.inputs.features(rows, matrix), rows[self.label])
        return ChunkScores(assessed, judgement, n_novel)

    def _is_novel(self, matrix: Array) -> Array:
        """Only a reference can show that a row is unlike any that it knows."""
        return np.zeros(len(matrix), bool)
