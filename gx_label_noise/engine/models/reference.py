"""Judging a table by a trusted one, which shows what a table cannot show about itself.

Drift is kept apart from noise: rows unlike the reference's, and classes that it lacks, are not
assessed, and the classes' shares are estimated afresh.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.rates import NoiseRate, allow_for_size
from gx_label_noise.detectors.consensus.transfer import Transfer
from gx_label_noise.engine.models.base import Judgement, LabelModel, Schema
from gx_label_noise.engine.models.consensus import SideColumns
from gx_label_noise.engine.models.trusted import Territory, Trusted
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.results.findings import Finding, messages
from gx_label_noise.tables.classes import (
    Classes,
    class_key,
    label_keys,
    typed_like,
)
from gx_label_noise.wording import count_of, name_some

_NOVEL_BEYOND = 1.5
"""A row is novel this many times farther from the reference than 99% of its rows are from it."""
_BY_CHANCE = 1e-3
_DRIFTED_SHARE, _CHANGED_MIX = 0.1, 0.1
_COMPARED_ROWS, _MOST_OF_THE_DISTANCE = 1000, 0.75
_APART = 0.7
"""A new class is one of its own if its rows are typically farther than this share of the reference's."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ReferenceModel(LabelModel):
    """Each row's class probabilities come from the reference alone; how labels err, from the batch.

    Attributes:
        reach: Rows farther than this from every row of the reference are novel.
    """

    trusted: Trusted
    side_columns: SideColumns
    reach: float
    transfer: Transfer
    n_jobs: int | None

    @classmethod
    def fit(cls, table: Table, trusted: Trusted, threshold: float) -> "ReferenceModel":
        encoder, side_columns = trusted.reading(table)
        classes, true_codes = _shared_classes(table, trusted)
        labels = table.sample.rows[table.layout.label]
        rows = table.sample.rows.iloc[
            table.sample.repeats(Classes(labels).codes(labels), table.max_fit_rows)
        ]
        matrix, filled = encoder.encode(rows)
        codes = classes.codes(rows[table.layout.label])
        distances = trusted.territory.distances(matrix, table.n_jobs)

        usable = filled & (codes >= 0)
        reach, drift = _reach(distances[usable], trusted.territory)
        judged = usable & (distances <= reach)
        novel = usable & ~judged
        shifted: list[Finding] = []
        if novel.mean() >= _DRIFTED_SHARE:
            shifted = _shifted_column(matrix[novel], encoder, trusted.territory, table.n_jobs)
        if not judged.any():
            advice = shifted[0].message if shifted else "Check that both tables use the same units."
            raise LabelAuditError(
                f"Every row is novel: unlike anything in the reference. {advice}", "unassessed"
            )
        features = side_columns.features(rows[judged], matrix[judged], encoder)
        probabilities = trusted.predictor.class_probabilities(features, table.n_jobs)
        transfer = Transfer(
            probabilities, trusted.predictor.class_shares, true_codes, codes[judged], len(classes)
        )
        rate = transfer.noise_rate
        if messages(trusted.findings, "chance_or_noise"):
            rate = rate._replace(low=0.0)
        unknown, unverified = _unknown_classes(
            table, trusted, label_keys(rows[table.layout.label]), distances
        )
        changed_mix = _changed_mix(trusted, transfer, int(judged.sum()))
        findings = [*unknown, *drift, *shifted, *changed_mix]
        findings += [Finding(f.kind, f"In the reference: {f.message}") for f in trusted.findings]
        left_out = {
            column.name: f"in the reference, {trusted.left_out.get(str(column.name), 'not a feature')}"
            for column in table.columns
            if column.role and column.name not in encoder.blocks
        }
        return cls(
            schema=Schema(table.layout.label, classes, left_out),
            encoder=encoder,
            trusted=trusted,
            side_columns=side_columns,
            reach=reach,
            transfer=transfer,
            n_jobs=table.n_jobs,
            threshold=threshold,
            noise_rate=rate,
            n_fitted=trusted.n_fitted,
            sampled=trusted.sampled or not table.sample.is_whole,
            unverified=unverified,
            findings=tuple(findings),
        )

    def of_part(self, rate: NoiseRate, n_rows: int) -> NoiseRate:
        return allow_for_size(rate, n_rows)

    def _judge_encoded(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Judgement:
        familiar = self.trusted.territory.distances(matrix, self.n_jobs) <= self.reach
        features = self.side_columns.features(rows, matrix, self.encoder)
        probabilities = self.trusted.predictor.class_probabilities(features, self.n_jobs)[familiar]
        evidence, log_ratio = self.transfer.judge(probabilities, codes[familiar])
        return Judgement(familiar, codes[familiar], evidence, log_ratio, int(np.sum(~familiar)))


def _shared_classes(table: Table, trusted: Trusted) -> tuple[Classes, Array]:
    """The reference's classes in the batch's own values, and the code of each among them.

    They are matched by their text, since a file's "1" is a table's 1.
    """
    value_of = {class_key(value): value for value in table.class_counts}
    if not value_of.keys() & set(map(class_key, trusted.classes)):
        raise LabelAuditError(
            f"The reference's classes ({name_some(trusted.classes)}) are not the batch's "
            f"({name_some(list(table.class_counts))}). Spell them alike, or add those to the reference.",
            "unassessed",
        )
    own = list(table.class_counts)
    values = [value_of.get(class_key(v), typed_like(own, class_key(v))) for v in trusted.classes]
    classes = Classes(values)
    return classes, classes.codes(pd.Series(values, dtype=object))


def _reach(distances: Array, territory: Territory) -> tuple[float, list[Finding]]:
    """In a batch that has drifted, rows at the edge of the reference are novel too."""
    usual, reach = territory.usual_gap, _NOVEL_BEYOND * territory.usual_gap
    near = distances[distances <= reach]
    n_at_edge = int(np.sum(near > usual))
    if (
        n_at_edge < _DRIFTED_SHARE * len(near)
        or stats.binom.sf(n_at_edge - 1, len(near), 0.02) > _BY_CHANCE
    ):
        return reach, []
    message = (
        f"The features have drifted: {np.mean(distances > usual):.0%} of the rows lie where only 1% of "
        "the reference's do. Those rows are novel, and not counted as wrong."
    )
    return usual, [Finding("drift", message)]


def _shifted_column(
    novel: Array, encoder: Encoder, territory: Territory, n_jobs: int | None
) -> list[Finding]:
    """The one column, if any, that holds most of the novel rows' distance from the reference."""
    squared = (territory.offsets(novel[:_COMPARED_ROWS], n_jobs) ** 2).sum(axis=0)
    return [
        Finding(
            "novel_rows",
            f"Most of the difference from the reference lies in {name_some([name])}: check its unit and its source.",
        )
        for name, span in encoder.spans().items()
        if squared[span].sum() > _MOST_OF_THE_DISTANCE * squared.sum()
    ]


def _unknown_classes(
    table: Table, trusted: Trusted, labels: Array, distances: Array
) -> tuple[list[Finding], float]:
    """The findings on classes that cannot be judged, and the share of rows that may be wrong in them."""
    known, rare = (
        set(map(class_key, values)) for values in (trusted.classes, trusted.rare_classes)
    )
    counts = {class_key(value): n for value, n in table.class_counts.items()}
    findings, far = [], np.quantile(trusted.territory.gaps, _APART)
    if too_few := sorted(counts.keys() & rare):
        message = f"Not assessed: class {name_some(too_few)}, too small in the reference to judge."
        findings.append(Finding("small_classes", message))
    new = sorted(counts.keys() - known - rare)
    alike = [name for name in new if name in labels and np.median(distances[labels == name]) <= far]
    if new:
        message = (
            f"Not assessed: {count_of(sum(counts[name] for name in new), 'row')} of the new class "
            f"{name_some(new)}, which the reference lacks. If it is real, add it there."
        )
        if alike:
            message += (
                f" The rows of {name_some(alike)} look like the reference's own, so it may be a "
                "wrong or renamed label."
            )
        findings.append(Finding("unknown_classes", message))
    return findings, sum(counts[name] for name in alike) / sum(counts.values())


def _changed_mix(trusted: Trusted, transfer: Transfer, n_rows: int) -> Iterator[Finding]:
    """By the classes that the rows really have, so that wrong labels do not look like it."""
    before, now = trusted.predictor.class_shares, transfer.true_shares
    statistic = n_rows * ((now - before) ** 2 / before).sum() * (1 - trusted.contradicted) ** 2
    if (
        np.abs(now - before).sum() / 2 > _CHANGED_MIX
        and stats.chi2.sf(statistic, len(now) - 1) < _BY_CHANCE
    ):
        most = int(np.argmax(now - before))
        message = (
            f"The mix of classes has changed: {name_some([trusted.classes[most]])} is {now[most]:.0%} of "
            f"the rows, and {before[most]:.0%} of the reference's. That is not counted as wrong labels."
        )
        yield Finding("class_mix", message)
