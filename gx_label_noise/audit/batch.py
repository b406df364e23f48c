"""The model that judges one batch by a trusted table. Rows unlike the reference's are not assessed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special, stats

from gx_label_noise.audit.model import LabelModel
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.trusted import Territory, Trusted
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rates import (
    BY_CHANCE,
    Misfit,
    NoiseRate,
    allow_for_size,
    shift_to_mean,
)
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.findings import AMBIGUOUS_ROWS, Finding, Reading, messages
from gx_label_noise.kinds.judge import Batch, Judge
from gx_label_noise.wording import name_some

_NOVEL_BEYOND = 1.5
"""A row is novel this many times farther from the reference than 99% of its rows are from it."""
_DRIFTED_SHARE = 0.1
"""A batch has drifted once this share of its rows is novel, or lies at the reference's edge."""
_SHARE_AT_THE_EDGE = 0.02
"""1% of the reference's own rows lie at its edge. A batch may have twice that with no drift."""
_PLAIN_FALL = 2.0
"""In standard errors of the labels' support. One batch in forty that is like the reference falls so far."""
_PLAIN_RISE = 3.5
"""The same for a rise. It is larger, since the whole reference predicts a little better than held out."""
_COMPARED_ROWS = 1000
"""Enough novel rows to see which column sets them apart."""
_MOST_OF_THE_DISTANCE = 0.75
"""A column is named if it holds this share of the novel rows' squared distance, so at most one is."""
_TYPICAL_GAP_QUANTILE = 0.7
"""Rows typically nearer than this share of the reference's own gaps look like the reference's own."""


def fit_to_batch(sample: Sample, trusted: Trusted, threshold: float) -> LabelModel:
    label, kind, drawn = sample.layout.label, sample.layout.kind, sample.drawn
    inputs, territory = trusted.inputs_for(sample), trusted.territory
    knowledge = trusted.knowledge.with_names(sample.origin.names_of_codes(label))
    strata = kind.strata(drawn.rows[label], sample.census)
    rows = drawn.rows.iloc[drawn.repeats(strata, sample.options.max_fit_rows)]
    matrix, filled = inputs.encoder.encode(rows)
    usable = filled & knowledge.can_judge(rows[label], kind, sample.census)

    distances = territory.distances(matrix, sample.n_jobs)
    reach, on_drift = _reach(distances[usable], territory)
    judged = usable & (distances <= reach)
    novel, on_column = usable & ~judged, []
    if novel.mean() >= _DRIFTED_SHARE:
        on_column = _shifted_column(matrix[novel], inputs.encoder, territory, sample.n_jobs)
    if not judged.any():
        advice = on_column[0].message if on_column else "Check that both tables use the same units."
        raise LabelAuditError(
            f"Every row is novel: unlike anything in the reference. {advice}", "unassessed"
        )

    judge, scores, misfit = knowledge.judge_for(
        Batch(
            kind=kind,
            census=sample.census,
            features=inputs.features(rows[judged], matrix[judged]),
            labels=rows[label][judged],
            every_label=rows[label],
            remoteness=distances - np.quantile(territory.gaps, _TYPICAL_GAP_QUANTILE),
            n_jobs=sample.n_jobs,
        )
    )
    rate = _rate_of(judge.noise_rate, misfit, trusted)
    is_lowered = rate.estimate < judge.noise_rate.estimate
    # The batch's own finding on what is visible replaces the reference's.
    inherited = [f for f in trusted.findings if f.kind != "visible_errors"]
    return LabelModel(
        label=label,
        inputs=inputs,
        judge=judge,
        left_out={
            column.name: f"in the reference, {trusted.left_out.get(str(column.name), 'not a feature')}"
            for column in sample.columns
            if column.role and column.name not in inputs.encoder.blocks
        },
        is_novel=partial(territory.is_beyond, reach, sample.n_jobs),
        shift=shift_to_mean(special.logit(scores), rate.estimate) if is_lowered else 0.0,
        threshold=threshold,
        noise_rate=rate,
        n_fitted=trusted.n_fitted,
        reference_key=trusted.key,
        sampled=trusted.sampled or not drawn.is_whole,
        readings=tuple(_readings(judge, misfit, trusted, rate)),
        findings=(
            *judge.findings,
            *on_drift,
            *on_column,
            *(Finding(f.kind, f"In the reference: {f.message}") for f in inherited),
        ),
    )


def _rate_of(adapted: NoiseRate, misfit: Misfit, trusted: Trusted) -> NoiseRate:
    """Errors count only as far as both show them: the judge that adapted to the batch, and the baseline."""
    if trusted.baseline is None:  # then as much as the reference's own overlap may be no error
        rate = allow_for_size(adapted, len(misfit.wrong))
        return replace(rate, low=max(0.0, rate.low - trusted.own_rate))
    plain, n_rows = trusted.baseline.rate_of(misfit), len(misfit.wrong)
    estimate = min(adapted.estimate, plain.estimate)
    # Wrong rows come in whole numbers, which matters in a tiny batch.
    high = max(np.floor(plain.high * n_rows) / n_rows, estimate)
    return NoiseRate(estimate, min(adapted.low, plain.low), float(high), True)


def _readings(judge: Judge, misfit: Misfit, trusted: Trusted, rate: NoiseRate) -> Iterator[Reading]:
    """The judge's readings give the share of rows that they doubt, which comes on top of the rate."""
    for reading in judge.readings:
        yield replace(reading, low=rate.low, high=min(1.0, rate.high + reading.high))
    change, most = (
        trusted.baseline.change_in_support(misfit, rate.estimate) if trusted.baseline else (0, 0)
    )
    if not -_PLAIN_FALL <= change <= _PLAIN_RISE:
        how = "less than for the reference's own" if change < 0 else "as if a model had made them"
        why = f"The features vouch for these labels {how}."
        yield Reading(code=AMBIGUOUS_ROWS, why=why, low=rate.low, high=most)
    for message in messages(trusted.findings, "noisy_reference"):
        high = min(1.0, rate.high + trusted.own_rate)
        yield Reading(code="noisy_reference", why=message, low=rate.low, high=high)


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
