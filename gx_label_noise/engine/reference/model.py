"""The model that judges one batch by a trusted table. Rows unlike the reference's are not assessed."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rates import BY_CHANCE, NoiseRate, allow_for_size
from gx_label_noise.engine.model import Model
from gx_label_noise.engine.reference.territory import Territory
from gx_label_noise.engine.reference.trusted import Trusted
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.kinds.judging import Batch
from gx_label_noise.results.findings import Finding, messages
from gx_label_noise.wording import name_some

_NOVEL_BEYOND = 1.5
"""A row is novel this many times farther from the reference than 99% of its rows are from it."""
_DRIFTED_SHARE = 0.1
"""A batch has drifted once this share of its rows is novel, or lies at the reference's edge."""
_SHARE_AT_THE_EDGE = 0.02
"""1% of the reference's own rows lie at its edge. A batch may have twice that with no drift."""
_COMPARED_ROWS = 1000
"""Enough novel rows to see which column sets them apart."""
_MOST_OF_THE_DISTANCE = 0.75
"""A column is named if it holds this share of the novel rows' squared distance, so at most one is."""
_TYPICAL_GAP_QUANTILE = 0.7
"""Rows typically nearer than this share of the reference's own gaps look like the reference's own."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ReferenceModel(Model):
    """Rows farther than `reach` from every row of the reference are novel."""

    territory: Territory
    reach: float
    n_jobs: int | None

    def _is_novel(self, matrix: Array) -> Array:
        return self.territory.distances(matrix, self.n_jobs) > self.reach

    def of_part(self, rate: NoiseRate, n_rows: int) -> NoiseRate:
        return allow_for_size(rate, n_rows)


def fit_to_batch(table: Table, trusted: Trusted, threshold: float) -> ReferenceModel:
    label, format, sample = table.layout.label, table.layout.format, table.sample
    inputs, territory = trusted.inputs_for(table), trusted.territory
    strata = format.strata(sample.rows[label], table.census)
    rows = sample.rows.iloc[sample.repeats(strata, table.max_fit_rows)]
    matrix, filled = inputs.encoder.encode(rows)
    usable = filled & trusted.knowledge.can_judge(rows[label], format, table.census)

    distances = territory.distances(matrix, table.n_jobs)
    reach, on_drift = _reach(distances[usable], territory)
    judged = usable & (distances <= reach)
    novel, on_column = usable & ~judged, []
    if novel.mean() >= _DRIFTED_SHARE:
        on_column = _shifted_column(matrix[novel], inputs.encoder, territory, table.n_jobs)
    if not judged.any():
        advice = on_column[0].message if on_column else "Check that both tables use the same units."
        raise LabelAuditError(
            f"Every row is novel: unlike anything in the reference. {advice}", "unassessed"
        )

    judge = trusted.knowledge.judge_for(
        Batch(
            format=format,
            census=table.census,
            features=inputs.features(rows[judged], matrix[judged]),
            labels=rows[label][judged],
            every_label=rows[label],
            remoteness=distances - np.quantile(territory.gaps, _TYPICAL_GAP_QUANTILE),
            n_jobs=table.n_jobs,
        )
    )
    rate = judge.noise_rate
    assert rate is not None
    # The batch's own finding on what is visible replaces the reference's.
    inherited = [f for f in trusted.findings if f.kind != "visible_errors"]
    if messages(inherited, "chance_or_noise"):  # then so may as much of the batch's rate be
        rate = rate._replace(low=max(0.0, rate.low - trusted.own_rate))
    return ReferenceModel(
        label=label,
        inputs=inputs,
        judge=judge,
        left_out={
            column.name: f"in the reference, {trusted.left_out.get(str(column.name), 'not a feature')}"
            for column in table.columns
            if column.role and column.name not in inputs.encoder.blocks
        },
        territory=territory,
        reach=reach,
        n_jobs=table.n_jobs,
        threshold=threshold,
        noise_rate=rate,
        n_fitted=trusted.n_fitted,
        reference_key=trusted.key,
        sampled=trusted.sampled or not sample.is_whole,
        unverified=judge.unverified,
        findings=(
            *judge.findings,
            *on_drift,
            *on_column,
            *(Finding(f.kind, f"In the reference: {f.message}") for f in inherited),
        ),
    )


def _reach(distances: Array, territory: Territory) -> tuple[float, list[Finding]]:
    """In a batch that has drifted, rows at the edge of the reference are novel too."""
    usual, reach = territory.usual_gap, _NOVEL_BEYOND * territory.usual_gap
    near = distances[distances <= reach]
    n_at_edge = int(np.sum(near > usual))
    by_chance = stats.binom.sf(n_at_edge - 1, len(near), _SHARE_AT_THE_EDGE)
    if n_at_edge < _DRIFTED_SHARE * len(near) or by_chance > BY_CHANCE:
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
