"""The model for a label that is a quantity."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.rates import moved_to
from gx_label_noise.detectors.numbers import NumberEvidence, NumberNoise
from gx_label_noise.engine.models.base import Judgement, LabelModel, PartCounts, Schema
from gx_label_noise.engine.models.consensus import SideColumns
from gx_label_noise.engine.models.unclassed import MIN_ROWS, without_leaks
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import setting
from gx_label_noise.results.findings import Finding
from gx_label_noise.targets.numbers import numbers_in
from gx_label_noise.wording import count_of

_LEAST_VALUES = 3
_SAME_ORDER = 0.9999


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberModel(LabelModel):
    """`decimals` are those that the labels are written with, and expected values are rounded to."""

    detector: NumberNoise
    side_columns: SideColumns
    decimals: int

    @classmethod
    def fit(cls, table: Table, threshold: float) -> "NumberModel":
        label, screened = table.layout.label, table.screened
        values = numbers_in(screened.rows[label])
        n_values = len(np.unique(values))
        if len(values) < MIN_ROWS or n_values < _LEAST_VALUES:
            raise LabelAuditError(
                f"The label {label!r} has {count_of(n_values, 'different value')} in "
                f"{count_of(len(values), 'row')}; it takes at least {_LEAST_VALUES} in {MIN_ROWS}. Check "
                f"the data and any row condition, or for two values give {setting('task', 'class')}.",
                "few_classes",
            )
        encoder, left_out, findings = without_leaks(table, list(_copies_of(values, table)))
        side_columns = SideColumns(table.layout.group, ())
        features = side_columns.features(
            screened.rows, table.encoder.select(screened.matrix, encoder.blocks), encoder
        )
        detector = NumberNoise.fit(
            features, values, random_state=table.random_state, n_jobs=table.n_jobs
        )
        found = detector.judge(features, values)
        return cls(
            schema=Schema(label, table.classes, left_out, table.layout.target),
            encoder=encoder,
            detector=detector,
            side_columns=side_columns,
            decimals=_decimals(values),
            threshold=threshold,
            method="regression",
            noise_rate=moved_to(detector.noise_rate, found.evidence.score.mean()),
            n_fitted=len(values),
            sampled=not table.sample.is_whole,
            findings=(*findings, *_findings(found, threshold)),
        )

    def _judge_encoded(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Judgement:
        features = self.side_columns.features(rows, matrix, self.encoder)
        found = self.detector.judge(features, numbers_in(rows[self.schema.label]))
        factor = np.where(found.evidence.score > self.doubtful_above, found.factor, np.nan)
        return Judgement(
            np.ones(len(codes), bool),
            codes,
            found.evidence,
            found.log_ratio,
            proposals=found.expected.round(self.decimals),
            details={"unit_factor": factor},
        )

    @property
    def parts(self) -> Array:
        return np.zeros(0, object)

    def count_parts(self, judgement: Judgement, suspect: Array) -> PartCounts:
        return PartCounts._make([*np.zeros((5, 0)), np.zeros((0, 0))])


def _copies_of(values: Array, table: Table) -> Iterator[Hashable]:
    """Columns that rise and fall exactly with the label, as its logarithm does."""
    screened, ranks = table.screened, stats.rankdata(values)
    for column in table.features:
        if column.role == "number":
            own = stats.rankdata(screened.matrix[:, screened.spans[column.name].start])
            if np.ptp(own) and abs(np.corrcoef(own, ranks)[0, 1]) > _SAME_ORDER:
                yield column.name


def _decimals(values: Array) -> int:
    return next(
        (n for n in range(15) if np.mean(np.isclose(values, values.round(n), 1e-7, 0)) > 0.9), 15
    )


def _findings(found: NumberEvidence, threshold: float) -> Iterator[Finding]:
    message = (
        "Only errors larger than a row's own spread are counted: typically "
        f"{float(f'{np.median(found.spread):.2g}'):g} either side of its expected value."
    )
    yield Finding("visible_errors", message)
    factors = found.factor[(found.evidence.firm_score > threshold) & ~np.isnan(found.factor)]
    for factor, count in Counter(factors.tolist()).most_common(3):
        if count >= max(3, len(factors) / 5):
            yield Finding(
                "unit_factor",
                f"{count:,} suspects are about {factor:.4g} times their expected value, as in another unit.",
            )
