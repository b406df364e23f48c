"""What a reviewer's decisions on a draw prove."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.keys import id_texts
from gx_label_noise.data.labels import label_findings
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.results.result import AuditResult, bare_record
from gx_label_noise.results.sections import Record, Reviewed, ReviewedPart, Reviews, SpotCheck
from gx_label_noise.review.decisions import BY_PLACE, KEEP_THE_LABEL, Decisions, Panel
from gx_label_noise.review.draw import Draw
from gx_label_noise.review.sequential import SequentialTest
from gx_label_noise.wording import name_some

_LONG_NUMBER = re.compile(r"\d{15,}|\d([.,]\d+)?[eE]\+?\d\d")
"""An id that a spreadsheet may have rounded: it keeps 15 digits, and shows fewer with an exponent."""
_SHOWN_PRECISION = 5e-3
"""A spreadsheet may save as few as three digits of such a number."""


def places_in(draw: Draw, decisions: Decisions) -> Array:
    """Each line's place in the draw, from 0. A file that is not this draw's is refused."""
    if decisions.draw is None:
        raise LabelAuditError(
            f"{decisions.name} has no column 'draw', so it is no spot check: chosen rows prove "
            f"nothing about a rate. Draw one, or give this file as {option('review')}.",
            "bad_review",
        )
    drawn_by = set(decisions.drawn_by) - {""}
    if len(decisions) and drawn_by != ({str(draw.by)} if draw.by is not None else set()):
        fix = (
            f"Give {name_some(sorted(drawn_by))} as"
            if drawn_by
            else "It has no segments, so leave out"
        )
        raise LabelAuditError(
            f"The spot check {decisions.name} was drawn in another way. {fix} {option('by')}.",
            "bad_review",
        )
    numbers = pd.to_numeric(pd.Series(decisions.draw), errors="coerce")
    decisions.refuse(
        ((numbers % 1 != 0) | (numbers < 1) | numbers.duplicated(keep=False)).to_numpy(),
        "has a number under draw that is missing or repeated, for",
        "Keep that column as it was drawn.",
    )
    places = numbers.to_numpy(float).clip(max=draw.n_labelled + 1).astype(np.int64) - 1
    rows = draw.first(int(places.max(initial=0)) + 1)
    ids = pd.MultiIndex.from_arrays(list(id_texts(rows, draw.layout.ids).values()))
    misplaced = ids.get_indexer(decisions.ids) != places
    if misplaced.sum() > len(places) / 2:
        raise LabelAuditError(
            f"The spot check {decisions.name} was drawn from other labels or ids than this table "
            "has. Any change to them, corrections included, needs a fresh draw."
            + f" {BY_PLACE}"
            * (not draw.layout.ids),
            "other_draw",
        )
    decisions.refuse(
        misplaced,
        "has lines that were not drawn under that number:",
        "Keep draw and the ids as they were drawn.",
    )
    seen = draw.layout.format.keys(pd.Series(decisions.seen, dtype=object))
    decisions.refuse(
        draw.layout.format.keys(rows[draw.layout.label])[places] != seen,
        "has a label that was typed over, for",
        KEEP_THE_LABEL,
    )
    return np.asarray(places)


def unrounded_ids(draw: Draw, numbers: Array, ids: list[Array]) -> list[Array]:
    """Long ids that a spreadsheet rounded become those that were drawn under their numbers."""
    is_long = [
        np.array([bool(_LONG_NUMBER.fullmatch(text)) for text in part], bool) for part in ids
    ]
    places = pd.to_numeric(pd.Series(numbers), errors="coerce").to_numpy(float) - 1
    if not np.any(is_long) or not np.all(
        (places % 1 == 0) & (places >= 0) & (places < draw.n_labelled)
    ):
        return ids
    drawn = id_texts(draw.first(int(places.max()) + 1).iloc[places.astype(int)], draw.layout.ids)
    restored = []
    for texts, originals, long in zip(ids, drawn.values(), is_long, strict=True):
        seen, real = (
            pd.to_numeric(pd.Series(t).str.replace(",", "."), errors="coerce")
            for t in (texts, originals)
        )
        restored.append(
            np.where(long & np.isclose(seen, real, _SHOWN_PRECISION, 0), originals, texts)
        )
    return restored


def planned_in(decisions: Decisions) -> int | None:
    """The reviews for each segment that were planned when the rows were first drawn."""
    planned = pd.to_numeric(pd.Series(decisions.planned), errors="coerce").dropna()
    return int(planned.min()) if len(planned) else None


def spot_check_result(
    draw: Draw, panel: Panel, confidence: float, data_name: str | None
) -> AuditResult:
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
    record = _record(draw, data_name)
    record = replace(record, findings=(*record.findings, *panel.findings))
    return AuditResult(record=record, spot_check=found)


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
        task=draw.layout.format.task,
        basis="spot_check",
        n_rows=draw.n_rows,
        n_assessed=draw.n_labelled,
        findings=tuple(label_findings(draw.census)),
    )
