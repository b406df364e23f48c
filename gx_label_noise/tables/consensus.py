"""The default method over a table: fitted on the sample, without the columns that hide noise."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DOUBTFUL_ABOVE
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.findings import Finding, small_class_findings
from gx_label_noise.tables.hotspots import hotspots
from gx_label_noise.tables.layout import name_some
from gx_label_noise.tables.leaks import giveaways, kept_leak_findings
from gx_label_noise.tables.scoring import Scored, Scorer
from gx_label_noise.tables.table import Table
from gx_label_noise.tables.values import as_numbers, as_text, hash_text, plain, spell

_HIDDEN_NOISE = 0.01
_AS_WELL = 1.15
_CREDIBLE = 0.4
"""Weak columns make any labels look noisy, so they are believed up to this share of chance's rate."""


class ConsensusScorer(Scorer):
    doubtful_above = DOUBTFUL_ABOVE
    noise_rate: Any

    def __init__(
        self,
        table: Table,
        detector: ConsensusDetector,
        leaks: list[Hashable],
        uneven: Sequence[Hashable] = (),
    ) -> None:
        dropped = [*leaks, *uneven]
        super().__init__(table.layout.label, table.classes, table.encoder.without(dropped))
        if not self.encoder.blocks:
            raise LabelAuditError(
                f"There is no usable feature: {name_some(leaks)} is a leak that copies the label, so "
                "it cannot show wrong labels. Add other features, or give it a role to keep it."
            )
        sample, matrix, codes = table.encoded
        if dropped:
            matrix = np.hstack(
                [matrix[:, s] for n, s in table.encoder.spans().items() if n not in dropped]
            )
        chosen = sample.repeats(codes, table.options.max_fit_rows)
        self.group = table.layout.group
        self.probabilities = self._probability_columns(table) if table.layout.probabilities else []
        rows, matrix, codes = sample.rows.iloc[chosen], matrix[chosen], codes[chosen]
        self.detector = clone(detector).fit(matrix, codes, **self.extras(rows))
        if len(self.detector.classes_) < len(self.classes):
            absent = np.setdiff1d(np.arange(len(self.classes)), self.detector.classes_)
            raise LabelAuditError(
                f"No row of class {name_some(self.classes.values[absent].tolist())} has a feature "
                "value. Add features, or filter those rows out."
            )
        self.threshold, self.noise_rate = detector.threshold, self.detector.noise_rate_
        self.n_fitted = len(chosen)
        self.sampled = not table.sample.is_whole or len(chosen) < sample.copies.sum()
        self.left_out = dict.fromkeys(leaks, "a leak: it gives the label away")
        self.left_out |= dict.fromkeys(uneven, "it tells where labels go wrong, not which is right")
        self.findings = small_class_findings(table.sample.class_counts)
        disagrees = self.detector._signal > 0
        used = [column for column in table.features if column.name not in dropped]
        self.disagreement = float(disagrees.mean())
        self.hotspots = hotspots(rows, used, codes, disagrees) if self.noise_rate.known else {}
        if leaks:
            message = (
                f"Left out as a leak: {name_some(leaks)} gives the label away, wrong labels included. "
                "If it is a real feature, give it a role to keep it."
            )
            self.findings.append(Finding("leak", message))

    def _probability_columns(self, table: Table) -> list[Hashable]:
        given = table.layout.probabilities
        if absent := [value for value in self.classes.values if spell(value) not in given]:
            raise LabelAuditError(
                f"probability_columns needs a column for each class, and has none for {name_some(absent)}."
            )
        return [given[spell(value)] for value in self.classes.values]

    def extras(self, rows: pd.DataFrame) -> dict[str, Any]:
        """What the detector takes besides the matrix."""
        extras: dict[str, Any] = {"words": self.encoder.words(rows)}
        if self.group is not None:
            names = as_text(plain(rows[self.group]))
            extras["groups"] = np.where(names == "", np.nan, hash_text(names).astype(object))
        if self.probabilities:
            extras["probabilities"] = np.column_stack(
                [as_numbers(plain(rows[n])) for n in self.probabilities]
            )
        return extras

    def judge(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Scored:
        evidence, signal = self.detector._judge(matrix, codes, **self.extras(rows))
        return Scored(np.ones(len(codes), bool), codes, evidence, signal)


def consensus_scorer(table: Table, detector: ConsensusDetector) -> ConsensusScorer:
    """Columns with hotspots are left out if the rest predict as well, and show more noise."""
    scorer = _without_leaks(table, detector)
    sentences = scorer.hotspots
    uneven = [name for name in sentences if name not in table.layout.roles]
    if 0 < len(uneven) < len(scorer.encoder.blocks):
        rest = ConsensusScorer(table, detector, list(scorer.left_out), uneven)
        if (
            rest.noise_rate.known
            and rest.noise_rate.estimate > scorer.noise_rate.estimate + _HIDDEN_NOISE
            and rest.disagreement <= scorer.disagreement * _AS_WELL
        ):
            rest.findings, scorer = scorer.findings, rest
    for name, sentence in sentences.items():
        if name in scorer.left_out:
            advice = (
                "It is left out, since it made those errors pass for overlap. Give it as by for a "
                "rate per value, or give it a role to keep it."
            )
        elif name in table.layout.roles:
            advice = "Its role keeps it as a feature, so those errors may pass for overlap."
        else:
            continue
        scorer.findings.append(Finding("uneven_errors", f"{sentence} {advice}"))
    return scorer


def _without_leaks(table: Table, detector: ConsensusDetector) -> ConsensusScorer:
    """Copies of the label are left out. So are other giveaways, if the rest show noise they hide."""
    found = giveaways(table)
    copies, strong = (
        [n for n in names if n not in table.layout.roles] for names in (found.copies, found.strong)
    )
    scorer = ConsensusScorer(table, detector, copies)
    doubted = found.copies + found.exact
    if strong and len(strong) < len(scorer.encoder.blocks):
        rest = ConsensusScorer(table, detector, copies + strong)
        if rest.noise_rate.known and rest.noise_rate.low > scorer.noise_rate.high + _HIDDEN_NOISE:
            shares = np.bincount(table.encoded.codes) / len(table.encoded.codes)
            if rest.noise_rate.high <= _CREDIBLE * (1 - shares @ shares):
                return rest
            doubted += strong
    scorer.findings += kept_leak_findings([n for n in dict.fromkeys(doubted) if n not in copies])
    return scorer
