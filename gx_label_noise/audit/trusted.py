"""What is learnt from a trusted table, which is all that a saved model holds, and how it judges a batch."""

import hashlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special, stats

from gx_label_noise import findings
from gx_label_noise.audit.model import LabelModel, fit_consensus
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import screen_columns
from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.detectors.rates import BY_CHANCE, Baseline, Misfit, NoiseRate, shift_to_mean
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder, Inputs
from gx_label_noise.findings import AMBIGUOUS_ROWS, Finding, Reading, messages
from gx_label_noise.kinds.base import Batch, Judge, Knowledge
from gx_label_noise.options import Options
from gx_label_noise.saving import saved
from gx_label_noise.wording import name_some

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

    def distances(self, matrix: Array, n_jobs: int | None) -> Array:
        return np.sqrt(nearest(matrix, self.points, 1, n_jobs=n_jobs).squared[:, 0])

    def is_beyond(self, reach: float, n_jobs: int | None, matrix: Array) -> Array:
        return self.distances(matrix, n_jobs) > reach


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


@saved("trusted")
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
        numbers = [column.name for column in sample.features if column.role == "number"]
        return cls(
            label=str(sample.layout.label),
            task=sample.layout.kind.task,
            columns=list(map(str, sample.origin.columns)),
            left_out={str(name): reason for name, reason in unused.items()},
            recognised={str(n): float(encoder.recognises(rows, n).mean()) for n in encoder.blocks},
            measured=[str(name) for name in numbers if _is_spread(rows[name])],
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
            findings=[*model.findings, *findings.noisy_reference_findings(least_rate)],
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

    batch = Batch(
        kind=kind,
        census=sample.census,
        features=inputs.features(rows[judged], matrix[judged]),
        labels=rows[label][judged],
        every_label=rows[label],
        remoteness=distances - np.quantile(territory.gaps, _TYPICAL_GAP_QUANTILE),
        n_jobs=sample.n_jobs,
    )
    judge, scores, misfit = knowledge.judge_for(batch)
    rate = _rate_of(judge.noise_rate, misfit, trusted)
    is_lowered = rate.estimate < judge.noise_rate.estimate
    # The batch's own finding on what is visible replaces the reference's.
    inherited = [f for f in trusted.findings if f.kind != "visible_errors"]
    return LabelModel(
        layout=sample.layout,
        inputs=inputs,
        judge=replace(judge, noise_rate=rate),
        left_out={
            column.name: f"in the reference, {trusted.left_out.get(str(column.name), 'not a feature')}"
            for column in sample.columns
            if column.role and column.name not in inputs.encoder.blocks
        },
        is_novel=partial(territory.is_beyond, reach, sample.n_jobs),
        shift=shift_to_mean(special.logit(scores), rate.estimate) if is_lowered else 0.0,
        threshold=threshold,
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
        rate = adapted.allowing_for_size(len(misfit.wrong))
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
    baseline = trusted.baseline
    change, most = baseline.change_in_support(misfit, rate.estimate) if baseline else (0, 0)
    if not -_PLAIN_FALL <= change <= _PLAIN_RISE:
        how = "less than for the reference's own" if change < 0 else "as if a model had made them"
        why = f"The features vouch for these labels {how}."
        yield Reading(code=AMBIGUOUS_ROWS, why=why, low=rate.low, high=most)
    for message in messages(trusted.findings, "noisy_reference"):
        high = min(1.0, rate.high + trusted.own_rate)
        yield Reading(code="noisy_reference", why=message, low=rate.low, high=high)


def _reach(distances: Array, territory: Territory) -> tuple[float, list[Finding]]:
    """In a batch that has drifted, rows at the edge of the reference are novel too."""
    usual = float(np.quantile(territory.gaps, 0.99))  # 99% of its rows are this near to another
    reach = _NOVEL_BEYOND * usual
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
    novel, points = novel[:_COMPARED_ROWS], territory.points
    closest = points[nearest(novel, points, 1, n_jobs=n_jobs).rows[:, 0]]
    squared = ((novel - closest) ** 2).sum(axis=0)
    spans = encoder.spans().items()
    names = [n for n, span in spans if squared[span].sum() > _MOST_OF_THE_DISTANCE * squared.sum()]
    message = f"Most of the difference from the reference lies in {name_some(names)}: check its unit and its source."
    return [Finding("novel_rows", message)] if names else []
