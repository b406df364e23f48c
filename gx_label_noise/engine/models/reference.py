"""Judging a table by a trusted one, which shows what a table cannot show about itself."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.consensus.transfer import Transfer
from gx_label_noise.detectors.graphs.neighbours import nearest, nearest_others
from gx_label_noise.engine.models.base import Judgement, LabelModel, Schema
from gx_label_noise.engine.models.consensus import ConsensusModel
from gx_label_noise.engine.models.trusted import fit_trusted
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.options import Options
from gx_label_noise.results.findings import Finding, messages
from gx_label_noise.tables.classes import Classes, class_key
from gx_label_noise.tables.source import Source
from gx_label_noise.wording import name_some

_NOVEL_BEYOND = 1.5
"""A row is novel this many times farther from the reference than 99% of its rows are from it."""


class Reference(NamedTuple):
    """A trusted table, not yet read. References with one `key` are the same."""

    key: Hashable
    load: Callable[[], Source]


def _match_classes(table: Table, reference: Table) -> tuple[Classes, Array, list[Finding]]:
    """The classes of both tables, and the codes of the reference's among them.

    They are matched by their text, since a file's "1" is a table's 1.
    """
    counts = table.class_counts
    trusted = [class_key(value) for value in reference.classes.values]
    if not set(trusted) & set(map(class_key, counts)):
        raise LabelAuditError(
            f"The reference's classes ({name_some(trusted)}) are not the batch's "
            f"({name_some(list(counts))}). Spell them alike."
        )
    value_of = {class_key(value): value for value in [*reference.classes.values, *counts]}
    rare = set(map(class_key, reference.class_counts)) - set(trusted)
    classes = Classes(value for name, value in value_of.items() if name not in rare)
    findings = []
    if unseen := [value for value in counts if class_key(value) not in {*trusted, *rare}]:
        message = f"The reference has no class {name_some(unseen)}: unless novel, such rows count as wrong."
        findings.append(Finding("unknown_classes", message))
    if too_few := [value for value in counts if class_key(value) in rare]:
        message = f"Not assessed: class {name_some(too_few)}, too small in the reference to judge."
        findings.append(Finding("small_classes", message))
    codes = classes.codes(pd.Series([value_of[name] for name in trusted], dtype=object))
    return classes, codes, findings


@dataclass(frozen=True, eq=False)
class Territory:
    """Where the reference has rows: within the squared distance `reach` of one of `points`."""

    points: Array
    reach: float
    n_jobs: int | None

    @classmethod
    def around(cls, matrix: Array, n_jobs: int | None) -> "Territory":
        points = distinct_rows(matrix)[0]
        gaps = nearest_others(points, 1, n_jobs).squared
        return cls(points, float(np.quantile(gaps, 0.99)) * _NOVEL_BEYOND**2, n_jobs)

    def holds(self, matrix: Array) -> Array:
        squared = nearest(matrix, self.points, 1, n_jobs=self.n_jobs).squared[:, 0]
        return np.asarray(squared <= self.reach)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReferenceModel(LabelModel):
    """Each row's class probabilities come from the reference alone; how labels err, from the batch."""

    trusted: ConsensusModel
    territory: Territory
    transfer: Transfer

    @classmethod
    def fit(
        cls, table: Table, options: Options, source: Source, settings: ConsensusDetector
    ) -> "ReferenceModel":
        reference, trusted = fit_trusted(table, options, source, settings)
        matrix = trusted.encoder.encode(reference.encoded.sample.rows)[0]
        territory = Territory.around(matrix, table.n_jobs)

        # From here on the trusted model reads the batch, whose names may be integers.
        by_text = {str(name): name for name in table.layout.content}
        trusted = replace(
            trusted,
            encoder=trusted.encoder.renamed(by_text),
            side_columns=replace(trusted.side_columns, group=None),
        )
        classes, true_codes, findings = _match_classes(table, reference)
        findings += [Finding(f.kind, f"In the reference: {f.message}") for f in trusted.findings]
        constant = {c.name: c.reason for c in reference.columns if c.role == "constant"}
        left_out = {
            by_text[str(name)]: f"in the reference, {reason}"
            for name, reason in {**constant, **trusted.schema.left_out}.items()
            if str(name) in by_text
        }
        probabilities, codes = _familiar_sample(table, classes, trusted, territory)
        shares = trusted.detector.class_shares
        transfer = Transfer(probabilities, shares, true_codes, codes, len(classes))
        rate = transfer.noise_rate
        if messages(trusted.findings, "chance_or_noise"):
            rate = rate._replace(low=0.0)
        return cls(
            schema=Schema(table.layout.label, classes, left_out),
            encoder=trusted.encoder,
            trusted=trusted,
            territory=territory,
            transfer=transfer,
            threshold=trusted.threshold,
            noise_rate=rate,
            n_fitted=trusted.n_fitted,
            sampled=trusted.sampled or not table.sample.is_whole,
            findings=tuple(findings),
        )

    def _judge_encoded(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Judgement:
        familiar = self.territory.holds(matrix)
        features = self.trusted.features(rows, matrix)
        probabilities = self.trusted.detector.class_probabilities(features)[familiar]
        evidence, log_ratio = self.transfer.judge(probabilities, codes[familiar])
        return Judgement(familiar, codes[familiar], evidence, log_ratio, int(np.sum(~familiar)))


def _familiar_sample(
    table: Table, classes: Classes, trusted: ConsensusModel, territory: Territory
) -> tuple[Array, Array]:
    """The class probabilities and label codes of the batch's sampled rows that are not novel."""
    codes = classes.codes(table.sample.rows[table.layout.label])
    sample, codes = table.sample.take(np.flatnonzero(codes >= 0)), codes[codes >= 0]
    chosen = sample.repeats(codes, table.max_fit_rows)
    rows, codes = sample.rows.iloc[chosen], codes[chosen]
    matrix, filled = trusted.encoder.encode(rows)
    familiar = filled & territory.holds(matrix)
    if not familiar.any():
        raise LabelAuditError(
            "Every row is novel: unlike anything in the reference. Check that both tables use the same units.",
            "unassessed",
        )
    features = trusted.features(rows[familiar], matrix[familiar])
    return trusted.detector.class_probabilities(features), codes[familiar]
