"""Judging a table by a trusted one, which shows what a table cannot show about itself."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.base import DOUBTFUL_ABOVE
from gx_label_noise.detectors.consensus.transfer import Transfer
from gx_label_noise.detectors.graphs.neighbours import nearest, nearest_others
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.classes import Classes
from gx_label_noise.tables.consensus import consensus_scorer
from gx_label_noise.tables.findings import Finding
from gx_label_noise.tables.layout import name_some
from gx_label_noise.tables.scoring import Scored, Scorer
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.table import Table
from gx_label_noise.tables.values import spell

_NOVEL_BEYOND = 1.5
"""A row is novel this many times farther from the reference than 99% of its rows are from it."""


def reference_table(table: Table, source: Source) -> Table:
    """The reference, read with the batch's features."""
    layout, names = table.layout, set(map(str, source.columns))
    if absent := [c.name for c in table.features if str(c.name) not in names]:
        raise LabelAuditError(
            f"The reference has no column {name_some(absent)}. Add it there, or list it in exclude_columns."
        )
    features = [name for name in layout.candidates if str(name) in names]
    unused = {
        c.name: c.role for c in table.columns if c.role == "identifier" and c.name in features
    }
    options = replace(
        table.options,
        feature_columns=features,
        exclude_columns=None,
        id_columns=None,
        group_column=layout.group if str(layout.group) in names else None,
        roles={
            **{n: r for n, r in layout.roles.items() if n in features},
            **dict.fromkeys(unused, "identifier"),
        },
    )
    try:
        return Table(source, options)
    except LabelAuditError as error:
        raise LabelAuditError(f"In the reference: {error}") from error


def _match_classes(table: Table, reference: Table) -> tuple[Classes, Array, list[Finding]]:
    """The classes of both tables, and the codes of the reference's among them.

    They are matched by their text, since a file's "1" is a table's 1.
    """
    counts, trusted = (
        table.sample.class_counts,
        [spell(value) for value in reference.classes.values],
    )
    if not set(trusted) & set(map(spell, counts)):
        raise LabelAuditError(
            f"The reference's classes ({name_some(trusted)}) are not the batch's "
            f"({name_some(list(counts))}). Spell them alike."
        )
    value_of = {spell(value): value for value in [*reference.classes.values, *counts]}
    rare = set(map(spell, reference.sample.class_counts)) - set(trusted)
    classes = Classes(value for name, value in value_of.items() if name not in rare)
    findings = []
    if unseen := [value for value in counts if spell(value) not in {*trusted, *rare}]:
        message = f"The reference has no class {name_some(unseen)}: unless novel, such rows count as wrong."
        findings.append(Finding("unknown_classes", message))
    if too_few := [value for value in counts if spell(value) in rare]:
        message = f"Not assessed: class {name_some(too_few)}, too small in the reference to judge."
        findings.append(Finding("small_classes", message))
    return (
        classes,
        classes.codes(pd.Series([value_of[name] for name in trusted], dtype=object)),
        findings,
    )


class ReferenceScorer(Scorer):
    """What each row looks like comes from the reference alone; how labels err, from the batch."""

    doubtful_above = DOUBTFUL_ABOVE

    def __init__(self, table: Table, reference: Table, detector: ConsensusDetector) -> None:
        self.trusted = trusted = consensus_scorer(reference, detector)
        if not trusted.noise_rate.known:
            raise LabelAuditError(
                "Cannot tell: in the reference, the features say nothing about the label. Add features that do."
            )
        self.points = distinct_rows(trusted.encoder.encode(reference.encoded.sample.rows)[0])[0]
        self.n_jobs = table.options.n_jobs
        gaps = nearest_others(self.points, 1, self.n_jobs).squared
        self.reach = float(np.quantile(gaps, 0.99)) * _NOVEL_BEYOND**2

        # From here on the trusted model reads the batch, whose names may be integers.
        by_text = {str(name): name for name in table.layout.candidates}
        trusted.encoder, trusted.group = trusted.encoder.renamed(by_text), None
        classes, own, findings = _match_classes(table, reference)
        super().__init__(table.layout.label, classes, trusted.encoder)
        self.threshold, self.n_fitted = trusted.threshold, trusted.n_fitted
        self.sampled = trusted.sampled or not table.sample.is_whole
        unused = {
            c.name: c.reason for c in reference.columns if c.role == "constant"
        } | trusted.left_out
        self.left_out = {
            by_text[str(name)]: f"in the reference, {why}" for name, why in unused.items()
        }
        self.findings = findings + [
            Finding(f.kind, f"In the reference: {f.message}") for f in trusted.findings
        ]
        self._learn_noise(table, own)

    def _learn_noise(self, table: Table, true_codes: Array) -> None:
        codes = self.classes.codes(table.sample.rows[self.label])
        sample = table.sample.take(np.flatnonzero(codes >= 0))
        chosen = sample.repeats(codes[codes >= 0], table.options.max_fit_rows)
        rows, codes = sample.rows.iloc[chosen], codes[codes >= 0][chosen]
        matrix, filled = self.encoder.encode(rows)
        familiar = filled & self._familiar(matrix)
        if not familiar.any():
            raise LabelAuditError(
                "Every row is novel: unlike anything in the reference. Check that both tables use the same units."
            )
        looks = self._looks(rows[familiar], matrix[familiar])
        shares = self.trusted.detector._class_shares
        self.transfer = Transfer(looks, shares, true_codes, codes[familiar], len(self.classes))
        self.noise_rate = self.transfer.noise_rate

    def _familiar(self, matrix: Array) -> Array:
        return np.asarray(
            nearest(matrix, self.points, 1, n_jobs=self.n_jobs).squared[:, 0] <= self.reach
        )

    def _looks(self, rows: pd.DataFrame, matrix: Array) -> Array:
        return self.trusted.detector._true_classes(matrix, **self.trusted.extras(rows))

    def judge(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Scored:
        familiar = self._familiar(matrix)
        evidence, signal = self.transfer.judge(self._looks(rows, matrix)[familiar], codes[familiar])
        return Scored(familiar, codes[familiar], evidence, signal, int(np.sum(~familiar)))
