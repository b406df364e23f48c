"""What is learnt from a trusted table. It is all that a saved model holds."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.consensus.model import Predictor
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.engine.models.consensus import SideColumns
from gx_label_noise.engine.models.screened import fit_screened
from gx_label_noise.engine.table import Table
from gx_label_noise.engine.workspace import Workspace
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.results.findings import Finding, noisy_reference_findings
from gx_label_noise.results.plain import plain_value

_MOST_LOST = 0.2
"""A batch has lost a column if this much more of it is blank or unreadable than in the reference."""
_MEASURED_GAPS = 5000


def _is_spread(column: pd.Series) -> bool:
    shares = column.value_counts(normalize=True)
    return bool(len(shares) > 60 and shares.iloc[0] < 0.3)


def _is_stuck(column: pd.Series) -> bool:
    return bool(column.count() >= 20 and column.nunique() == 1)


@dataclass(frozen=True, eq=False)
class Territory:
    """Where the reference has rows.

    Attributes:
        gaps: The sorted distances from some of the `points` to the nearest other one.
    """

    points: Array
    gaps: Array

    @classmethod
    def around(cls, matrix: Array, n_jobs: int | None) -> "Territory":
        points = distinct_rows(matrix)[0]
        everyone = np.arange(len(points))
        some = everyone[:: 1 + len(points) // _MEASURED_GAPS]
        squared = nearest(points[some], points, 1, groups=(some, everyone), n_jobs=n_jobs).squared
        return cls(points, np.sqrt(np.sort(squared[:, 0])))

    @property
    def usual_gap(self) -> float:
        """99% of the reference's rows are this near to another."""
        return float(np.quantile(self.gaps, 0.99))

    def distances(self, matrix: Array, n_jobs: int | None) -> Array:
        return np.sqrt(nearest(matrix, self.points, 1, n_jobs=n_jobs).squared[:, 0])

    def offsets(self, matrix: Array, n_jobs: int | None) -> Array:
        """From each row's nearest point to the row."""
        return np.asarray(
            matrix - self.points[nearest(matrix, self.points, 1, n_jobs=n_jobs).rows[:, 0]]
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Trusted:
    """Columns go by their names as text. Its fields are part of the saved model's format.

    Attributes:
        classes, rare_classes: Those that it can predict, and those with too few rows for that.
        columns, left_out: All that the table had, and the reasons for not using some.
        recognised: For each feature, the share of rows that have a readable value.
        measured: The features that hold many different numbers.
        probabilities: The columns of the user's own probabilities.
        contradicted: The share of its own labels that the features speak against.
    """

    label: str
    classes: list[Any]
    rare_classes: list[Any]
    columns: list[str]
    left_out: dict[str, str]
    recognised: dict[str, float]
    measured: list[str]
    probabilities: list[str]
    text_encoder: str | None
    encoder: Encoder
    predictor: Predictor
    territory: Territory
    contradicted: float
    n_fitted: int
    sampled: bool
    findings: list[Finding]

    @classmethod
    def fit(cls, table: Table, settings: ConsensusDetector) -> "Trusted":
        table.layout.target.require_classes_for("A reference")
        model, rows = fit_screened(Workspace(table), settings), table.sample.rows
        if not model.noise_rate.known:
            raise LabelAuditError(
                "Cannot tell: the features say nothing about the label. Add features that do.",
                "cannot_tell",
            )
        encoder, classes = model.encoder, table.classes.values.tolist()
        unused = {c.name: c.reason for c in table.columns if c.reason} | dict(model.schema.left_out)
        return cls(
            label=str(table.layout.label),
            classes=classes,
            rare_classes=[value for value in table.class_counts if value not in classes],
            columns=list(map(str, table.origin.columns)),
            left_out={str(name): reason for name, reason in unused.items()},
            recognised={str(n): float(encoder.recognises(rows, n).mean()) for n in encoder.blocks},
            measured=[
                str(c.name)
                for c in table.features
                if c.role == "number" and _is_spread(rows[c.name])
            ],
            probabilities=list(map(str, model.side_columns.probabilities)),
            text_encoder=table.text_encoder,
            encoder=encoder.renamed({str(name): str(name) for name in encoder.blocks}),
            predictor=model.detector.predictor,
            territory=Territory.around(encoder.encode(table.encoded.sample.rows)[0], table.n_jobs),
            contradicted=float(model.disagrees.mean()),
            n_fitted=model.n_fitted,
            sampled=model.sampled,
            findings=[*model.findings, *noisy_reference_findings(model.noise_rate.low)],
        )

    def lost_in(self, batch: Table) -> list[str]:
        """The features that the batch lacks, or has mostly blank, in another type or stuck at one value."""
        rows, lost = batch.sample.rows.rename(columns=str), []
        segments = set(map(str, batch.layout.carried)) & set(map(str, batch.layout.set_aside))
        for name, there in self.recognised.items():
            if name not in rows or (name in self.measured and _is_stuck(rows[name])):
                lost.append(name)
            elif name not in segments:
                here = self.encoder.recognises(rows, name)
                # A small batch may be blank by chance.
                by_chance = 3 * np.sqrt(there * (1 - there) / len(here))
                lost += [name] * bool(here.mean() < there * (1 - _MOST_LOST) - by_chance)
        return lost

    def reading(self, batch: Table) -> tuple[Encoder, SideColumns]:
        """How to encode a batch, whose names may be integers."""
        by_text: dict[str, Hashable] = {str(name): name for name in batch.layout.read}
        given = tuple(by_text[name] for name in self.probabilities)
        return self.encoder.renamed(by_text), SideColumns(None, given)

    def for_saving(self) -> "Trusted":
        """With classes as JSON can hold them."""
        classes, rare = (list(map(plain_value, some)) for some in (self.classes, self.rare_classes))
        return replace(self, classes=classes, rare_classes=rare)
