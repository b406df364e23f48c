"""What is learnt from a trusted table, which is all that a saved model holds, and which batches it can judge."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.audit.model import fit_consensus
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import screen_columns
from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.detectors.rates import Baseline
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.training import Inputs
from gx_label_noise.findings import Finding, noisy_reference_findings
from gx_label_noise.kinds.judge import Knowledge
from gx_label_noise.options import Options
from gx_label_noise.saving import saved

_MEASURED_GAPS = 5000
"""Enough gaps to place their 99th percentile."""


@saved("territory", "points", "gaps")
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

    def is_beyond(self, reach: float, n_jobs: int | None, matrix: Array) -> Array:
        return self.distances(matrix, n_jobs) > reach

    def offsets(self, matrix: Array, n_jobs: int | None) -> Array:
        """From each row's nearest point to the row."""
        return np.asarray(
            matrix - self.points[nearest(matrix, self.points, 1, n_jobs=n_jobs).rows[:, 0]]
        )


_MOST_LOST = 0.2
"""A batch has lost a column if this much more of it is blank or unreadable than in the reference."""
_LEAST_MEASURED_VALUES = 60
"""A column with more values than this, and no common one, cannot be constant in a batch by chance."""
_COMMON_SHARE = 0.3
"""A value that this share of the rows have is a common one."""
_LEAST_STUCK_ROWS = 20
"""A smaller batch may repeat one value because its rows belong together."""


def _is_spread(column: pd.Series) -> bool:
    shares = column.value_counts(normalize=True)
    return bool(len(shares) > _LEAST_MEASURED_VALUES and shares.iloc[0] < _COMMON_SHARE)


def _is_stuck(column: pd.Series) -> bool:
    return bool(column.count() >= _LEAST_STUCK_ROWS and column.nunique() == 1)


@saved(
    "trusted",
    *("label", "task", "columns", "left_out", "recognised", "measured", "probabilities"),
    *(
        "text_encoder",
        "image_encoder",
        "encoder",
        "knowledge",
        "territory",
        "loss",
        "own_rate",
        "baseline",
        "n_fitted",
        "sampled",
        "findings",
    ),
)
@dataclass(frozen=True, eq=False, kw_only=True)
class Trusted:
    """Columns go by their names as text.

    Attributes:
        columns, left_out: All the columns that the table had, and the reasons for not using some.
        recognised: For each feature, the share of rows that have a readable value.
        measured: The features that hold many different numbers.
        probabilities: The columns of the user's own probabilities.
        loss: How poorly the features predict its own labels.
        own_rate: The most that its own noise rate may be.
        baseline: How well right labels fit. Models that were saved before format 3 have none.
    """

    label: str
    task: str
    columns: list[str]
    left_out: dict[str, str]
    recognised: dict[str, float]
    measured: list[str]
    probabilities: list[str]
    text_encoder: str | None
    image_encoder: str | None
    encoder: Encoder
    knowledge: Knowledge
    territory: Territory
    loss: float
    own_rate: float
    baseline: Baseline | None
    n_fitted: int
    sampled: bool
    findings: list[Finding]

    @classmethod
    def fit(cls, sample: Sample, options: Options) -> "Trusted":
        model, fit = fit_consensus(sample, screen_columns(sample), options, DEFAULT_THRESHOLD)
        judge, encoder, rows = fit.judge, model.inputs.encoder, sample.rows
        if not judge.noise_rate.known:
            raise LabelAuditError(
                "Cannot tell: the features say nothing about the label. Add features that do.",
                "cannot_tell",
            )
        least_rate = min([judge.noise_rate.low, *(reading.low for reading in model.readings)])
        unused = {c.name: c.reason for c in sample.columns if c.reason} | dict(model.left_out)
        return cls(
            label=str(sample.layout.label),
            task=sample.layout.kind.task,
            columns=list(map(str, sample.origin.columns)),
            left_out={str(name): reason for name, reason in unused.items()},
            recognised={str(n): float(encoder.recognises(rows, n).mean()) for n in encoder.blocks},
            measured=[
                str(c.name)
                for c in sample.features
                if c.role == "number" and _is_spread(rows[c.name])
            ],
            probabilities=list(map(str, model.inputs.probabilities)),
            text_encoder=sample.text_encoder,
            image_encoder=sample.image_encoder,
            encoder=encoder.renamed({str(name): str(name) for name in encoder.blocks}),
            knowledge=fit.knowledge,
            territory=Territory.around(encoder.encode(sample.judgeable.rows)[0], sample.n_jobs),
            loss=float(fit.losses.mean()),
            own_rate=judge.noise_rate.high,
            baseline=fit.baseline(),
            n_fitted=model.n_fitted,
            sampled=model.sampled,
            findings=[*model.findings, *noisy_reference_findings(least_rate)],
        )

    @property
    def key(self) -> str:
        """The same for a table and its saved model. Figures are rounded, since processors differ a little."""
        figures = [f"{each:.3g}" for each in (self.loss, self.own_rate, self.territory.gaps.mean())]
        described = repr([self.task, self.n_fitted, sorted(self.recognised), figures])
        return hashlib.sha256(described.encode(errors="replace")).hexdigest()[:16]

    def lost_in(self, batch: Sample) -> list[str]:
        """The features that the batch lacks, or has mostly blank, in another type or stuck at one value."""
        rows, lost = batch.rows.rename(columns=str), []
        segments = set(map(str, batch.layout.carried)) & set(map(str, batch.layout.set_aside))
        for name, there in self.recognised.items():
            if name not in rows or (name in self.measured and _is_stuck(rows[name])):
                lost.append(name)
            elif name not in segments:
                here = self.encoder.recognises(rows, name)
                # A small batch may be blank by chance.
                by_chance = 3 * np.sqrt(there * (1 - there) / len(here))
                if here.mean() < there * (1 - _MOST_LOST) - by_chance:
                    lost.append(name)
        return lost

    def inputs_for(self, batch: Sample) -> Inputs:
        """How to encode a batch, whose names may be integers."""
        by_text: dict[str, Hashable] = {str(name): name for name in batch.layout.read}
        given = tuple(by_text[name] for name in self.probabilities)
        encoder = self.encoder.renamed(by_text).with_models(batch.sentences, batch.pictures)
        return Inputs(encoder, None, given)
