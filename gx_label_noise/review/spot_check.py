"""A spot check: writing the drawn rows with no score or suggestion, and what a reviewer's decisions prove."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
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
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.findings import Finding
from gx_label_noise.history.runs import add_run
from gx_label_noise.kinds.opening import as_given, layout_for
from gx_label_noise.old_formats import label_keys_in_format_1
from gx_label_noise.options import Day, Limits, Options, Path, Paths, SpotCheckOptions
from gx_label_noise.results import sections
from gx_label_noise.results.result import AuditResult, Reason, State, Verdict, new_record, overall
from gx_label_noise.review.decisions import PANEL, Panel
from gx_label_noise.review.draw import Draw, segments_of
from gx_label_noise.review.files import is_page, review_output, write_review
from gx_label_noise.review.page import write_page
from gx_label_noise.review.sequential import SequentialTest, most_wrong
from gx_label_noise.review.shares import shares_frame, true_classes
from gx_label_noise.review.sheet import DRAW, spot_check_sheet, with_checks
from gx_label_noise.wording import conclusion, count_of, name_some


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
    draw = _draw_from(source, options, as_paths("spot_check", path))
    assert draw.panel
    found = _counted(draw, draw.panel, confidence)
    verdict = Verdict.of(
        [_on_spot_check(found, limit or 0)],
        basis="spot_check",
        max_noise_rate=limit,
        bound=Limits.bound,
        by=found.by,
        failing=_disproved(found, limit or 0),
    )
    # Segments are drawn equally often, and so are no sample of the table's classes.
    counted = draw.places < (found.n_reviewed if draw.by is None else 0)
    decisions = draw.panel.settled
    lines = decisions.seen[counted], decisions.chosen[counted], decisions.rejects[counted]
    classes = true_classes(draw.census.class_counts, *lines) or None
    record = new_record(
        draw.layout.label,
        options.data_name,
        fingerprint=f"{draw.fingerprint:016x}",
        row_sketch=draw.row_sketch(),
        id_columns=tuple(map(str, draw.layout.ids)),
        task=draw.layout.kind.task,
        basis="spot_check",
        n_rows=draw.n_rows,
        n_assessed=draw.n_labelled,
        findings=(*label_findings(draw.census), *draw.panel.findings),
    )
    result = AuditResult(record=record, spot_check=found, true_classes=classes, verdict=verdict)
    figures: dict[str, Any] = vars(found) | {"reviews_needed": _reviews_needed(found, limit or 0)}
    figures["estimate"] = found.estimate if found.n_reviewed else math.nan
    return Proof(**figures, outcome=verdict.state, verdict=verdict, result=result)


def _draw_from(
    source: Source, options: Options, paths: Paths | None, *, is_extended: bool = False
) -> Draw:
    """The draw that any files were made from, with what they say together."""

    def drawn(*, formerly: bool) -> Draw:
        """The first format drew by codes, where a table has class names."""
        shaped = shaped_for(source, options, class_names=not formerly)
        by = None if options.by is None else find_column(options.by, shaped.columns, option("by"))
        layout = layout_for(shaped, replace(options, by=None))
        keys = partial(label_keys_in_format_1, layout.kind) if formerly else None
        draw = Draw(shaped, layout, options.max_unassessed, by, keys)
        draw.take_reviews(paths, is_extended=is_extended)
        return draw

    try:
        return drawn(formerly=False)
    except LabelAuditError as error:
        if error.code != "other_draw":
            raise
        return drawn(formerly=True)


def _counted(draw: Draw, panel: Panel, confidence: float) -> sections.SpotCheck:
    """In each segment, only the unbroken run of decisions from its first draw counts.

    For the whole table, the segments are weighed by their rows.
    """
    rows = draw.first(int(draw.places.max(initial=-1)) + 1)
    said, segments = np.full(len(rows), "", object), segments_of(rows, draw.by)
    said[draw.places] = np.where(panel.settled.rejects, "wrong", panel.settled.decision)
    parts = tuple(_part(draw, s, said[segments == s], confidence) for s in sorted(draw.sizes))
    counts = [each.name for each in fields(sections.Reviewed) if each.name.startswith("n_")]
    sizes, seen = [p.as_planned.rows for p in parts], [p for p in parts if p.estimate is not None]
    wrong = sum((part.estimate or 0) * part.as_planned.rows for part in seen)
    lows = [part.low for part in parts]
    return sections.SpotCheck(
        **{name: sum(getattr(part, name) for part in parts) for name in counts},
        estimate=wrong / sum(part.as_planned.rows for part in seen) if seen else None,
        low=float(np.average(lows, weights=sizes)) if len(parts) > 1 else lows[0],
        high=max(part.high for part in parts),
        confidence=confidence,
        by=None if draw.by is None else str(draw.by),
        parts=parts,
        n_compared=panel.n_compared,
        n_disputed=panel.n_disputed,
    )


def _part(draw: Draw, segment: str, said: Array, confidence: float) -> sections.ReviewedPart:
    """Any segment can fail the batch, so they share the risk of that. A pass needs every one."""
    n_rows, n_reviewed = draw.sizes[segment], int(np.argmax(np.append(said, "") == ""))
    run, later = Counter(said[:n_reviewed]), Counter(filter(None, said[n_reviewed:]))
    test = SequentialTest(n_rows, confidence)
    high = test.high(n_reviewed, run["wrong"] + run["unsure"])
    if later["wrong"]:  # a skipped line must not hide the rejections that follow it
        seen = Counter(said[: np.flatnonzero(said != "")[-1] + 1])
        high = max(high, test.high(seen.total(), seen.total() - seen["keep"]))
    n_planned = min(draw.planned or len(said), n_rows)
    first = Counter(filter(None, said[:n_planned]))
    of_a_failure = SequentialTest(n_rows, 1 - (1 - confidence) / len(draw.sizes))
    planned = sections.Reviews(n_rows, n_planned, first.total(), first["wrong"], first["unsure"])
    return sections.ReviewedPart(
        segment=None if draw.by is None else segment,
        as_planned=planned,
        n_drawn=len(said),
        n_reviewed=n_reviewed,
        n_wrong=run["wrong"],
        n_unsure=run["unsure"],
        n_uncounted=later.total(),
        n_uncounted_wrong=later["wrong"],
        estimate=run["wrong"] / n_reviewed if n_reviewed else None,
        low=of_a_failure.low(n_reviewed, run["wrong"]),
        high=high,
    )


def _on_spot_check(found: sections.SpotCheck, limit: float) -> Reason:
    unsure = f" and {found.n_unsure:,} unsure" if found.n_unsure else ""
    counted = f"Of {count_of(found.n_reviewed, 'reviewed label')}: {found.n_wrong:,} wrong{unsure}."
    if found.n_uncounted_wrong:
        counted += f" After a skipped line, {found.n_uncounted_wrong:,} more were rejected."
    state = overall(sections.against_limit(part.low, part.high, limit) for part in found.parts)
    where = ""
    if found.by and state == "passed":
        where = f" for each {found.by}"
    elif found.by and state == "failed":
        where = f" for {found.by} {name_some(_disproved(found, limit))}"
    sentences = [counted, conclusion(state, limit, found.confidence, where)]
    if state == "undecided":
        sentences += _to_decide(found, limit)
    return Reason.of(state, "spot_check", " ".join(sentences))


def _reviews_needed(found: sections.SpotCheck, limit: float) -> int:
    """Every segment must pass, and one that fails decides it."""
    if _disproved(found, limit):
        return 0
    to_pass, to_fail = list[int](), list[int]()
    for part in (each for each in found.parts if each.low <= limit < each.high):
        n_rows = part.as_planned.rows
        test = SequentialTest(n_rows, found.confidence)
        counts = part.n_reviewed, part.n_wrong, part.n_unsure
        n_more = max(1, test.reviews_to_decide(most_wrong(limit, n_rows), *counts))
        (to_fail if (part.estimate or 0) > limit else to_pass).append(n_more)
    return min(to_fail, default=sum(to_pass))


def _disproved(found: sections.SpotCheck, limit: float) -> tuple[str, ...]:
    """The segments that surely break the limit, worst first."""
    parts = sorted(found.parts, key=lambda part: -part.low)
    return tuple(p.segment or "(missing)" for p in parts if p.segment is not None and p.low > limit)


def _to_decide(found: sections.SpotCheck, limit: float) -> Iterator[str]:
    if n_more := _reviews_needed(found, limit):
        yield f"At this rate it needs about {count_of(n_more, 'more review')}."
    if found.by:
        if n_open := found.n_drawn - found.n_reviewed:
            yield f"Finish the other {count_of(n_open, 'line')}, or they will not count towards a period."
        yield "Keep it in a history, where the batches' reviews add up."
        return
    n_rows = found.parts[0].as_planned.rows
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
    draw = _draw_from(source, options, paths, is_extended=settings.extend is not None)
    write_draw(draw, path, options, settings, limits.max_noise_rate)


def write_draw(
    draw: Draw, path: Path, options: Options, settings: SpotCheckOptions, limit: float | None
) -> None:
    """A sheet or a page, with any earlier decisions. A page says when the `limit` is decided."""
    source, layout, is_second = draw.origin, draw.layout, settings.second_opinion is not None
    output = review_output(path, [source.place], is_spot_check=True)
    output.require_free()
    places = draw.places_to_write(settings)
    rows = draw.first(int(places.max()) + 1).iloc[places]
    # The segment is hidden unless it is asked for, so that a vendor's name sways nobody. Models always are.
    names = layout.carried or [name for name in source.columns if name != draw.by]
    columns = layout.for_reviewers(name for name in names if name not in layout.predictions)
    content = columns_of(rows, layout.ids, source, columns)
    sheet = spot_check_sheet(rows, layout, content.iloc[:, :0] if is_page(path) else content)
    sheet[DRAW] = places + 1
    sheet = with_checks(sheet, rows, layout.ids, source, content)
    # An extension was decided on after seeing reviews, so a period counts only the first plan.
    sheet["planned_reviews"] = draw.planned or ("" if is_second else settings.rows)
    if draw.by is not None:
        sheet["drawn_by"] = str(draw.by)
    if is_second:
        sheet["second_opinion"] = "yes"
    elif draw.panel is not None:
        _carry_over(draw.panel, draw.places, sheet)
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


def _carry_over(earlier: Panel, places: Array, sheet: pd.DataFrame) -> None:
    done, is_settled = earlier.settled, earlier.n_opinions > 1
    # It is later than any opinion, so it takes their place in the browser too.
    now = f"{datetime.now(timezone.utc):%FT%T.%f}"[:-3] + "Z"
    cells = {
        "decision": np.where(done.decision == "disputed", "relabel", done.decision),
        "corrected_label": done.corrections,
        "reviewer": np.where(is_settled, PANEL, done.reviewer),
        "reviewed_at": np.where(is_settled, now, done.reviewed_at),
    }
    for name, values in cells.items():
        sheet[name] = ""
        sheet.loc[places, name] = values
