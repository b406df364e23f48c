"""A spot check: writing the drawn rows with no score or suggestion, and what a reviewer's decisions prove."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timezone
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import label_findings
from gx_label_noise.data.images import MAX_PAGE_BYTES, MAX_PICTURED_ROWS, Gallery
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shapes import shaped_for
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.declaring import accepts, as_paths, declared, picked
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.findings import Finding
from gx_label_noise.history.runs import add_run
from gx_label_noise.kinds.opening import as_given, layout_for
from gx_label_noise.old_formats import label_keys_in_format_1
from gx_label_noise.options import (
    MAX_SPOT_CHECK_ROWS,
    Day,
    Limits,
    Options,
    Path,
    Paths,
    SpotCheckOptions,
)
from gx_label_noise.results import sections
from gx_label_noise.results.result import (
    AuditResult,
    Json,
    Reason,
    State,
    Verdict,
    new_record,
    overall,
)
from gx_label_noise.review.content import as_reviewed
from gx_label_noise.review.decisions import PANEL, Panel
from gx_label_noise.review.draw import Draw, places_in, planned_in, segments_of, unrounded_ids
from gx_label_noise.review.files import is_page, review_output, reviews_of, write_review
from gx_label_noise.review.page import write_page
from gx_label_noise.review.sequential import SequentialTest, most_wrong
from gx_label_noise.review.shares import shares_frame, true_classes
from gx_label_noise.review.sheet import DRAW, spot_check_sheet, with_checks
from gx_label_noise.wording import count_of, exact_percent, name_some


@dataclass(frozen=True, kw_only=True, repr=False)
class Proof(sections.SpotCheck):
    """The outcome of a spot check, with the figures of `SpotCheck`. It is true only if it passed.

    Attributes:
        outcome: "passed", "failed" or "undecided".
        estimate: The share of reviewed labels that were wrong; NaN before the first review.
        reviews_needed: About how many more reviews would decide it, at the rate so far; 0 once decided.
        verdict: The same as any other check's verdict, where "undecided" is "unchecked".
        result: All of this as a stored result.
    """

    outcome: State
    estimate: float
    reviews_needed: int
    verdict: Verdict
    result: AuditResult

    @property
    def segments(self) -> pd.DataFrame:
        parts = {p.segment: vars(p) for p in self.result.reviewed_parts if p.segment is not None}
        columns = ["estimate", "low", "high", "n_reviewed", "n_wrong", "n_unsure"]
        return pd.DataFrame(list(parts.values()), pd.Index(list(parts), name="segment"), columns)

    @property
    def true_class_shares(self) -> pd.DataFrame:
        """For each class: its given share, and its true share's estimate, low and high."""
        return shares_frame(self.result.true_classes)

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
    confidence = picked(SpotCheckOptions, given).confidence
    source = as_given(frame, options, features=False)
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
    result = replace(result, verdict=verdict)
    figures = figures | {"reviews_needed": _reviews_needed(result, limit or 0)}
    return Proof(**figures, outcome=verdict.state, verdict=verdict, result=result)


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
        return draw, panel_on(draw, paths, is_extended=is_extended)

    try:
        return read(draw_from(source, options))
    except LabelAuditError as error:
        if error.code != "other_draw":
            raise
        return read(draw_from(source, options, formerly=True))


def panel_on(draw: Draw, paths: Paths, *, is_extended: bool = False) -> Panel:
    """What the reviews of a draw say together. A file of another draw is refused."""
    table = draw.origin, draw.source, draw.layout
    reviews = reviews_of(paths, *table, draw.classes, partial(unrounded_ids, draw))
    for review in reviews:
        places_in(draw, review)
    return Panel.of([as_reviewed(each, *table, leave_out=is_extended) for each in reviews])


def _result(draw: Draw, panel: Panel, confidence: float, data_name: str | None) -> AuditResult:
    """In each segment, only the unbroken run of decisions from its first draw counts."""
    decisions, places = panel.settled, places_in(draw, panel.settled)
    rows = draw.first(int(places.max(initial=-1)) + 1)
    said = np.full(len(rows), "", object)
    said[places] = np.where(decisions.rejects, "wrong", decisions.decision)
    segments, planned = segments_of(rows, draw.by), planned_in(decisions)
    part = partial(_part, planned=planned, confidence=confidence, n_parts=len(draw.sizes))
    sizes = sorted(draw.sizes.items())
    parts = tuple(part(said[segments == s], None if draw.by is None else s, n) for s, n in sizes)
    found = sections.SpotCheck(
        **_together(parts),
        confidence=confidence,
        by=None if draw.by is None else str(draw.by),
        parts=parts,
        n_compared=panel.n_compared,
        n_disputed=panel.n_disputed,
    )
    # Segments are drawn equally often, and so are no sample of the table's classes.
    counted = places < (found.n_reviewed if draw.by is None else 0)
    lines = decisions.seen[counted], decisions.chosen[counted], decisions.rejects[counted]
    classes = true_classes(draw.census.class_counts, *lines) or None
    result = AuditResult(record=_record(draw, data_name), spot_check=found, true_classes=classes)
    return result.noting(panel.findings)


def _part(
    said: Array,
    segment: str | None,
    n_rows: int,
    planned: int | None,
    confidence: float,
    n_parts: int,
) -> sections.ReviewedPart:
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
    return sections.ReviewedPart(
        segment=segment,
        as_planned=sections.Reviews(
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


def _together(parts: Sequence[sections.ReviewedPart]) -> dict[str, Any]:
    """The fields of `Reviewed` for the whole table, with segments weighed by their rows."""
    counts = [each.name for each in fields(sections.Reviewed) if each.name.startswith("n_")]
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


def _record(draw: Draw, data_name: str | None) -> sections.Record:
    return new_record(
        draw.layout.label,
        data_name,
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
    state = overall(sections.against_limit(part.low, part.high, limit) for part in parts)
    if state == "passed":
        each = f" for each {found.by}" if found.by else ""
        return Reason("spot_check", "passed", f"{proved} at most {most} are wrong{each}.")
    if state == "failed":
        where = f" for {found.by} {name_some(_disproved(result, limit))}" if found.by else ""
        return Reason("spot_check", "failed", f"{proved} more than {most} are wrong{where}.")
    lead = f"{counted} That neither proves nor disproves the limit of {most}."
    if n_more := _reviews_needed(result, limit):
        lead += f" At this rate it needs about {count_of(n_more, 'more review')}."
    return Reason("undecided", "unchecked", " ".join([lead, *_to_decide(found, parts[0], limit)]))


def _reviews_needed(result: AuditResult, limit: float) -> int:
    """Every segment must pass, and one that fails decides it."""
    assert result.spot_check
    if _disproved(result, limit):
        return 0
    to_pass, to_fail = list[int](), list[int]()
    for part in (each for each in result.reviewed_parts if each.low <= limit < each.high):
        n_rows = part.as_planned.rows
        test = SequentialTest(n_rows, result.spot_check.confidence)
        counts = part.n_reviewed, part.n_wrong, part.n_unsure
        n_more = max(1, test.reviews_to_decide(most_wrong(limit, n_rows), *counts))
        (to_fail if (part.estimate or 0) > limit else to_pass).append(n_more)
    return min(to_fail, default=sum(to_pass))


def _disproved(result: AuditResult, limit: float) -> tuple[str, ...]:
    """The segments that surely break the limit, worst first."""
    parts = sorted(result.reviewed_parts, key=lambda part: -part.low)
    return tuple(p.segment or "(missing)" for p in parts if p.segment is not None and p.low > limit)


def _to_decide(
    found: sections.SpotCheck, part: sections.ReviewedPart, limit: float
) -> Iterator[str]:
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


_PROBED_ROWS = 20
"""Enough to tell images from the names of files that are elsewhere."""


@accepts(
    *declared(Options, "id_columns", "task", "tag_separator", "by", "max_unassessed", "data_name"),
    *declared(Options, "show_columns", "exclude_columns"),
    *declared(Limits, "max_noise_rate"),
    *declared(SpotCheckOptions),
)
def draw_spot_check(frame: Any, label: Hashable, path: Path, **given: Any) -> None:
    """Write random rows for a person to review in order, until the limit is proved or disproved.

    Args:
        frame: Any table that `audit_labels` takes, a Spark DataFrame, or a GX batch or batch definition.
            The reviewer sees its `show_columns`, or else all but its `exclude_columns`.
        label: Its column of labels.
        path: The .html, .csv or .xlsx file to write. Give the reviewed file to `judge_spot_check`.

    >>> from tempfile import mkdtemp
    >>> path = f"{mkdtemp()}/spot.csv"
    >>> draw_spot_check(pd.DataFrame({"label": ["cat", "dog"] * 500}), "label", path, rows=80)
    >>> len(pd.read_csv(path))
    80
    """
    settings, limits = picked(SpotCheckOptions, given), picked(Limits, given)
    options = picked(Options, given, label, ())
    paths = settings.second_opinion if settings.extend is None else settings.extend
    source = as_given(frame, options, features=False)
    if paths is None:
        draw, earlier = draw_from(source, options), None
    else:
        is_extended = settings.extend is not None
        draw, earlier = reviewed_draw(source, options, paths, is_extended=is_extended)
    write_draw(draw, earlier, path, options, settings, limits.max_noise_rate)


def write_draw(
    draw: Draw,
    earlier: Panel | None,
    path: Path,
    options: Options,
    settings: SpotCheckOptions,
    limit: float | None,
) -> None:
    """A sheet or a page, with any `earlier` decisions. A page says when the `limit` is decided."""
    source = draw.origin
    output = review_output(path, [source.place], is_spot_check=True)
    output.require_free()
    layout, is_second = draw.layout, settings.second_opinion is not None
    places = _places(draw, settings, earlier)
    rows = draw.first(int(places.max()) + 1).iloc[places]
    columns = _shown_columns(draw, source)
    content = columns_of(rows, layout.ids, source, columns)
    sheet = spot_check_sheet(rows, layout, content.iloc[:, :0] if is_page(path) else content)
    sheet[DRAW] = places + 1
    sheet = with_checks(sheet, rows, layout.ids, source, content)
    # An extension was decided on after seeing reviews, so a period counts only the first plan.
    first_plan = earlier and planned_in(earlier.settled)
    sheet["planned_reviews"] = (first_plan) or ("" if is_second else settings.rows)
    if draw.by is not None:
        sheet["drawn_by"] = str(draw.by)
    if is_second:
        sheet["second_opinion"] = "yes"
    elif earlier is not None:
        _carry_over(earlier, draw, sheet)
    if not is_page(path):
        write_review(sheet, output, source.columns)
        return

    stopping = None
    if draw.by is None and not is_second and limit is not None:
        test = SequentialTest(draw.n_labelled, settings.confidence)
        boundaries = test.boundaries(limit, len(rows))
        stopping = {"limit": limit, "confidence": settings.confidence, "boundaries": boundaries}
    rows = pd.concat([rows[list(layout.ids)], content], axis=1)
    write_page(
        *(output, sheet, rows, layout.ids, columns, _gallery_of(rows, source)),
        label=layout.label,
        data_name=options.data_name,
        classes=draw.classes,
        entry=layout.kind.entry(draw.source, layout.label),
        scope=f"{draw.fingerprint:016x} {draw.by} {settings.second_opinion}",
        stopping=stopping,
        is_comparison=bool(layout.predictions),
    )


def _gallery_of(rows: pd.DataFrame, source: Source) -> Gallery:
    images = Gallery.of(rows, source.folder)
    first_rows = images.within(MAX_PAGE_BYTES, 1).small(rows[:_PROBED_ROWS], 1)
    if len(rows) > MAX_PICTURED_ROWS and any(first_rows):
        raise LabelAuditError(
            f"A page holds the images of {MAX_PICTURED_ROWS:,} rows, and this draw has {len(rows):,}. "
            f"Lower {option('rows')}.",
            "too_large",
        )
    return images


def _places(draw: Draw, settings: SpotCheckOptions, earlier: Panel | None) -> Array:
    """The places in the draw of the lines to write."""
    seen = np.zeros(0, int) if earlier is None else places_in(draw, earlier.settled)
    if earlier is not None and settings.second_opinion is not None:
        order = mix(seen.astype(np.uint64), np.array([draw.fingerprint], np.uint64))
        if not (chosen := earlier.for_another_opinion(order)).any():
            raise LabelAuditError(
                f"No row of {earlier.settled.name} needs another opinion: each is settled, or not yet reviewed."
            )
        return np.sort(seen[chosen])
    n_lines = max(draw.n_lines(settings.rows), seen.max(initial=0) + 1)
    if n_lines > MAX_SPOT_CHECK_ROWS:
        raise LabelAuditError(
            f"That is {n_lines:,} rows in all, and a spot check holds {MAX_SPOT_CHECK_ROWS:,}. Lower {option('rows')}.",
            "too_large",
        )
    return np.arange(n_lines)


def _shown_columns(draw: Draw, source: Source) -> list[Hashable]:
    """The segment is hidden unless it is asked for, so that a vendor's name sways nobody. Models always are."""
    layout = draw.layout
    names = layout.carried or [name for name in source.columns if name != draw.by]
    return layout.for_reviewers(name for name in names if name not in layout.predictions)


def _carry_over(earlier: Panel, draw: Draw, sheet: pd.DataFrame) -> None:
    done, places = earlier.settled, places_in(draw, earlier.settled)
    is_settled = earlier.n_opinions > 1
    cells = {
        "decision": np.where(done.decision == "disputed", "relabel", done.decision),
        "corrected_label": done.corrections,
        "reviewer": np.where(is_settled, PANEL, done.reviewer),
        # It is later than any opinion, so it takes their place in the browser too.
        "reviewed_at": np.where(
            is_settled, f"{datetime.now(timezone.utc):%FT%T.%f}"[:-3] + "Z", done.time
        ),
    }
    for name, values in cells.items():
        sheet[name] = ""
        sheet.loc[places, name] = values
