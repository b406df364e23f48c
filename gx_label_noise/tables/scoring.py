"""A scorer judges any chunk of a table, in whichever process holds it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.choices import STATUSES, UNASSESSED
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import Evidence
from gx_label_noise.detectors.consensus.rates import NoiseRate
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.classes import Classes
from gx_label_noise.tables.encoding import Encoder
from gx_label_noise.tables.findings import Finding


class Scored(NamedTuple):
    """A chunk's evidence. Every array but `assessed` has one entry per assessed row.

    Attributes:
        assessed: (rows,) which rows were judged.
        signal: The log odds of a wrong label that the row's own values give, prior aside.
        n_novel: How many rows were left unassessed for being unlike a reference.
    """

    assessed: Array
    codes: Array
    evidence: Evidence
    signal: Array
    n_novel: int = 0

    def cleared(self, confirmed: Array) -> "Scored":
        """The same, with the labels of some rows known to be right."""
        known = confirmed[self.assessed]
        score, firm, cleared, alternative, keeps = self.evidence
        evidence = Evidence(
            score * ~known, firm * ~known, cleared | known, alternative, keeps | known
        )
        return self._replace(evidence=evidence, signal=np.where(known, -np.inf, self.signal))


class Scorer(ABC):
    """A fitted method. It pickles, and holds nothing of the table's source.

    Attributes:
        threshold: The method's own threshold.
        n_fitted: The rows that it learned from.
        sampled: Whether those were a sample.
        approximate: Whether it used an approximate graph.
        noise_rate: The rate among the fitted rows, where the method estimates one.
        n_past_budget: Rows that could be suspect, had a fixed number of suspects not been reached.
        left_out: Columns that it does not use, with the reason.
    """

    threshold: float
    doubtful_above: float
    n_fitted: int
    sampled = False
    approximate = False
    n_past_budget = 0
    noise_rate: NoiseRate | None = None

    def __init__(self, label: Hashable, classes: Classes, encoder: Encoder) -> None:
        self.label, self.classes, self.encoder = label, classes, encoder
        self.findings: list[Finding] = []
        self.left_out: dict[Hashable, str] = {}

    def __call__(self, chunk: pd.DataFrame) -> Scored:
        codes = self.classes.codes(chunk[self.label])
        matrix, filled = self.encoder.encode(chunk)
        assessed = filled & (codes >= 0)
        if not assessed.any():
            empty, flags = np.zeros(0), np.zeros(0, bool)
            return Scored(
                assessed, codes[:0], Evidence(empty, empty, flags, codes[:0], flags), empty
            )
        if not assessed.all():
            chunk, matrix, codes = chunk[assessed], matrix[assessed], codes[assessed]
        scored = self.judge(chunk, matrix, codes)
        assessed[assessed] = scored.assessed
        return scored._replace(assessed=assessed)

    @abstractmethod
    def judge(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Scored:
        """Judge rows that have a known class and at least one feature."""

    def require_known(self) -> None:
        """Refuse a verdict when the features say nothing about the label."""
        if self.noise_rate is not None and not self.noise_rate.known:
            leaks = "".join(
                f" {finding.message}" for finding in self.findings if finding.kind == "leak"
            )
            raise LabelAuditError(
                f"Cannot tell: the features say nothing about {self.label!r}, so wrong labels look "
                f"like right ones. Add features that predict it, or more rows.{leaks}"
            )

    def verdicts(self, scored: Scored, threshold: float) -> tuple[Array, Array, Array]:
        """For every row of the chunk: its score, its status, and its suggested class or -1."""
        status = scored.evidence.status(threshold, self.doubtful_above)
        suggestion = scored.evidence.suggestion(scored.codes, status)
        full = [np.full(len(scored.assessed), blank) for blank in (np.nan, UNASSESSED, -1)]
        for whole, part in zip(full, (scored.evidence.score, status, suggestion), strict=True):
            whole[scored.assessed] = part
        return full[0], full[1], full[2]

    def rows(self, chunk: pd.DataFrame, scored: Scored, threshold: float) -> pd.DataFrame:
        """label, suggested_label, score and status. An unassessed row keeps its label."""
        score, status, suggestion = self.verdicts(scored, threshold)
        return verdict_frame(chunk[self.label], self.classes, suggestion, score, status)


def verdict_frame(
    labels: pd.Series,
    classes: Classes,
    suggestion: Array,
    score: Array,
    status: Array | int,
) -> pd.DataFrame:
    values = np.where(suggestion >= 0, classes.values[suggestion], labels.to_numpy(object))
    suggested = pd.Series(values, dtype=object)
    own = set(labels.dtype.categories if labels.dtype == "category" else classes.values)
    if len(set(map(type, classes.values))) == 1 and own.issuperset(classes.values):
        suggested = suggested.astype(labels.dtype)
    columns: dict[str, Sequence[object] | Array] = {
        "label": labels.array,
        "suggested_label": suggested.array,
        "score": score,
        "status": np.array(STATUSES, object)[np.broadcast_to(status, len(labels))],
    }
    return pd.DataFrame(columns).set_axis(labels.index)
