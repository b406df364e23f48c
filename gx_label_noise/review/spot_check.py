"""`judge_spot_check`: what a reviewer's decisions on a draw prove. With segments, each must keep the limit."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.labels import label_findings
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shaped import shaped_for
from gx_label_noise.data.source import Source
from gx_label_noise.declaring import accepts, as_paths, declared, picked
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.findings import Finding
from gx_label_noise.history.runs import add_run
from gx_label_noise.kinds.opening import as_given, layout_for
from gx_label_noise.naming import option
from gx_label_noise.old_formats import label_keys_in_format_1
from gx_label_noise.options import Day, Limits, Options, Path, Paths, SpotCheckOptions
from gx_label_noise.results.result import AuditResult, Json, bare_record
from gx_label_noise.results.sections import Record, Reviewed, ReviewedPart, Reviews, SpotCheck
from gx_label_noise.results.verdict import Reason, State, Verdict, against_limit, overall
from gx_label_noise.review.content import as_reviewed
from gx_label_noise.review.decisions import Panel
from gx_label_noise.review.draw import Draw, places_in, planned_in, unrounded_ids
from gx_label_noise.review.files import reviews_of
from gx_label_noise.review.sequential import SequentialTest, most_wrong
from gx_label_noise.wording import count_of, exact_percent, name_some


@dataclass(frozen=True, kw_only=True, repr=False)
class Proof(SpotCheck):
    """The outcome of a spot check, with the figures of `SpotCheck`. It is true only if it passed.

    Attributes:
        outcome: "passed", "failed" or "undecided".
        estimate: The share of reviewed labels that were wrong; NaN before the first review.
        verdict: The same as any other check's verdict, where "undecided" is "unchecked".
        result: All of this as a stored result.
    """

    outcome: State
    estimate: float
    verdict: Verdict
    result: AuditResult

    @property
    def segments(self) -> pd.DataFrame:
        parts = {p.segment: vars(p) for p in self.result.reviewed_parts if p.segment is not None}
        columns = ["estimate", "low", "high", "n_reviewed", "n_wrong", "n_unsure"]
        return pd.DataFrame(list(parts.values()), pd.Index(list(parts), name="segment"), columns)

    @property
    def findings(self) -> list[Finding]:
        """Notes on the table and on its reviewers."""
        return list(self.result.record.findings)

    def to_history(self, folder: Path, *, batch_date: Day | None = None) -> None:
        """Keep it for `judge_history`. It replaces any earlier spot check of the same batch."""
        add_run(folder, self.result.dated(batch_date))

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        return f"{self.outcome.upper()}: {self.verdict.explanation} {self.verdict.rests_on}"

    def __repr__(self) -> str:
        return f"<Proof, {self.outcome}: {self.n_wrong:,} wrong of {self.n_reviewed:,} reviewed>"


@accepts(
    *declared(Options, "id_columns", "task", "tag_separator", "by", "max_unassessed", "data_name"),
    *declared(Limits, "max_noise_rate"),
    *declared(SpotCheckOptions, "confidence"),
)
def judge_spot_check(frame: Any, label: Hashable, path: Paths, **given: Any) -> Proof:
    """Whether a reviewed spot check proves that a table keeps the limit.

    It may be asked after every review: the risk of a wrong outcome stays under 1 - `confidence`.

    Args:
        frame, label: The table that the rows were drawn from, and its column of labels.
        path: The reviewed file, or several reviewers' files.

    Returns:
        The outcome, with the bounds on the table's rate.

    Raises:
        LabelAuditError: The file was drawn from other labels, or its lines were changed.

    >>> from tempfile import mkdtemp
    >>> from gx_label_noise import draw_spot_check
    >>> pets, path = pd.DataFrame({"label": ["cat", "dog"] * 500}), f"{mkdtemp()}/spot.csv"
    >>> draw_spot_check(pets, "label", path, rows=80)
    >>> judge_spot_check(pets, "label", pd.read_csv(path).assign(decision="keep"))
    <Proof, passed: 0 wrong of 80 reviewed>
    """
    options, limit = picked(Options, given, label, ()), picked(Limits, given).max_noise_rate
    confidence, source = (
        picked(SpotCheckOptions, given).confidence,
        as_given(frame, options, features=False),
    )
    draw, panel = reviewed_draw(source, options, as_paths("spot_check", path))
    result = _result(draw, panel, confidence, options.data_name)
    assert result.spot_check
    verdict = Verdict.of(
        [_on_spot_check(result, limit or 0)],
        basis="spot_check",
        max_noise_rate=limit,
        bound=Limits.bound,
        by=result.spot_check.by,
        failing=_disproved(result, limit or 0),
    )
    figures: Json = vars(result.spot_check) | (
        {} if result.spot_check.n_reviewed else {"estimate": math.nan}
    )
    return Proof(
        **figures, outcome=verdict.state, verdict=verdict, result=replace(result, verdict=verdict)
    )


def draw_from(source: Source, options: Options, *, formerly: bool = False) -> Draw:
    """The first format drew by codes, where a table has class names."""
    source = shaped_for(source, options, class_names=not formerly)
    by = None if options.by is None else find_column(options.by, source.columns, option("by"))
    layout = layout_for(source, replace(options, by=None))
    keys = partial(label_keys_in_format_1, layout.kind) if formerly else None
    return Draw(source, layout, options.max_unassessed, by, keys)


def reviewed_draw(
    source: Source, options: Options, paths: Paths, *, is_extended: bool = False
) -> tuple[Draw, Panel]:
    """The draw that the files were made from, and what they say together.

    In an extension, the rows that have changed are to be reviewed again.
    """

    def read(draw: Draw) -> tuple[Draw, Panel]:
        classes, restore = draw.census.class_counts, partial(unrounded_ids, draw)
        reviews = reviews_of(paths, draw.origin, draw.source, draw.layout, classes, restore)
        for review in reviews:
            places_in(draw, review)
        table = draw.origin, draw.source, draw.layout
        return draw, Panel.of(
            [as_reviewed(each, *table, leave_out=is_extended) for each in reviews]
        )

    try:
        return read(draw_from(source, options))
    except LabelAuditError as error:
        if error.code != "other_draw":
            raise
        return read(draw_from(source, options, formerly=True))


def _result(draw: Draw, panel: Panel, confidence: float, data_name: str | None) -> AuditResult:
    """In each segment, only the unbroken run of decisions from its first draw counts."""
    decisions, places = panel.settled, places_in(draw, panel.settled)
    rows = draw.first(int(places.max(initial=-1)) + 1)
    said = np.full(len(rows), "", object)
    said[places] = np.where(decisions.rejects, "wrong", decisions.decision)
    segments, planned = draw.segments_of(rows), planned_in(decisions)
    parts = tuple(
        _part(
            said[segments == name],
            None if draw.by is None else name,
            size,
            planned,
            confidence,
            len(draw.sizes),
        )
        for name, size in sorted(draw.sizes.items())
    )
    found = SpotCheck(
        **_together(parts),
        confidence=confidence,
        by=None if draw.by is None else str(draw.by),
        parts=parts,
        n_compared=panel.n_compared,
        n_disputed=panel.n_disputed,
    )
    return AuditResult(record=_record(draw, data_name), spot_check=found).noting(panel.findings)


def _part(
    said: Array,
    segment: str | None,
    n_rows: int,
    planned: int | None,
    confidence: float,
    n_parts: int,
) -> ReviewedPart:
    """Any segment can fail the batch, so they share the risk of that. A pass needs every one."""
    n_reviewed = int(np.argmax(np.append(said, "") == ""))
    run, later = said[:n_reviewed], said[n_reviewed:]
    n_wrong, n_unsure, n_later = _count(run, "wrong"), _count(run, "unsure"), _count(later, "wrong")
    test = SequentialTest(n_rows, confidence)
    high = test.high(n_reviewed, n_wrong + n_unsure)
    if n_later:  # a skipped line must not hide the rejections that follow it
        seen = said[: np.flatnonzero(said != "")[-1] + 1]
        high = max(high, test.high(len(seen), len(seen) - _count(seen, "keep")))
    n_planned = min(planned or len(said), n_rows)
    first = said[:n_planned]
    return ReviewedPart(
        segment=segment,
        as_planned=Reviews(
            n_rows,
            n_planned,
            len(first) - _count(first, ""),
            _count(first, "wrong"),
            _count(first, "unsure"),
        ),
        n_drawn=len(said),
        n_reviewed=n_reviewed,
        n_wrong=n_wrong,
        n_unsure=n_unsure,
        n_uncounted=len(later) - _count(later, ""),
        n_uncounted_wrong=n_later,
        estimate=n_wrong / n_reviewed if n_reviewed else None,
        low=SequentialTest(n_rows, 1 - (1 - confidence) / n_parts).low(n_reviewed, n_wrong),
        high=high,
    )


def _count(said: Array, word: str) -> int:
    return int(np.sum(said == word))


def _together(parts: Sequence[ReviewedPart]) -> dict[str, Any]:
    """The fields of `Reviewed` for the whole table, with segments weighed by their rows."""
    counts = [each.name for each in fields(Reviewed) if each.name.startswith("n_")]
    sizes, seen = [p.as_planned.rows for p in parts], [p for p in parts if p.estimate is not None]
    wrong = sum((part.estimate or 0) * part.as_planned.rows for part in seen)
    return {
        **{name: sum(getattr(part, name) for part in parts) for name in counts},
        "estimate": wrong / sum(part.as_planned.rows for part in seen) if seen else None,
        "low": float(np.average([part.low for part in parts], weights=sizes))
        if parts[1:]
        else parts[0].low,
        "high": max(part.high for part in parts),
    }


def _record(draw: Draw, data_name: str | None) -> Record:
    return replace(
        bare_record(str(draw.layout.label), data_name),
        fingerprint=f"{draw.fingerprint:016x}",
        row_sketch=draw.row_sketch(),
        id_columns=tuple(map(str, draw.layout.ids)),
        task=draw.layout.kind.task,
        basis="spot_check",
        n_rows=draw.n_rows,
        n_assessed=draw.n_labelled,
        findings=tuple(label_findings(draw.census)),
    )


def _on_spot_check(result: AuditResult, limit: float) -> Reason:
    found, parts, most = result.spot_check, result.reviewed_parts, exact_percent(limit)
    assert found
    unsure = f" and {found.n_unsure:,} unsure" if found.n_unsure else ""
    counted = f"Of {count_of(found.n_reviewed, 'reviewed label')}: {found.n_wrong:,} wrong{unsure}."
    if found.n_uncounted_wrong:
        counted += f" After a skipped line, {found.n_uncounted_wrong:,} more were rejected."
    proved = f"{counted} That proves, with {exact_percent(found.confidence)} confidence, that"
    state = overall(against_limit(part.low, part.high, limit) for part in parts)
    if state == "passed":
        each = f" for each {found.by}" if found.by else ""
        return Reason("spot_check", "passed", f"{proved} at most {most} are wrong{each}.")
    if state == "failed":
        where = f" for {found.by} {name_some(_disproved(result, limit))}" if found.by else ""
        return Reason("spot_check", "failed", f"{proved} more than {most} are wrong{where}.")
    lead = f"{counted} That neither proves nor disproves the limit of {most}."
    return Reason("undecided", "unchecked", " ".join([lead, *_to_decide(found, parts[0], limit)]))


def _disproved(result: AuditResult, limit: float) -> tuple[str, ...]:
    """The segments that surely break the limit, worst first."""
    parts = sorted(result.reviewed_parts, key=lambda part: -part.low)
    return tuple(p.segment or "(missing)" for p in parts if p.segment is not None and p.low > limit)


def _to_decide(found: SpotCheck, part: ReviewedPart, limit: float) -> Iterator[str]:
    if found.by:
        if n_open := found.n_drawn - found.n_reviewed:
            yield f"Finish the other {count_of(n_open, 'line')}, or they will not count towards a period."
        yield "Keep it in a history, where the batches' reviews add up."
        return
    n_rows = part.as_planned.rows
    test, most = SequentialTest(n_rows, found.confidence), most_wrong(limit, n_rows)
    enough = test.reviews_to_pass(most, found.n_wrong + found.n_unsure + found.n_uncounted_wrong)
    if enough is None and found.n_unsure:
        yield f"Settle the rows marked unsure, or ask for a {option('second_opinion')}."
        yield "They count as wrong towards a pass."
        return
    yield f"Go on from draw {found.n_reviewed + 1:,}."
    if found.n_uncounted:
        yield f"It is skipped or deleted, so {count_of(found.n_uncounted, 'later decision')} cannot count."
    if enough is not None:
        yield f"If no more are wrong, {count_of(enough, 'review')} in all will pass."
        if enough > found.n_drawn:
            yield "The file has too few lines for that: draw more rows, and extend it."
