"""`draw_spot_check`: writing the rows of a spot check, with no score or suggestion."""

from collections.abc import Hashable
from datetime import datetime, timezone
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.images import MAX_PAGE_BYTES, MAX_PICTURED_ROWS, Gallery
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.declaring import accepts, declared, picked
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.opening import as_given
from gx_label_noise.naming import option
from gx_label_noise.options import MAX_SPOT_CHECK_ROWS, Limits, Options, Path, SpotCheckOptions
from gx_label_noise.review.decisions import PANEL, Panel
from gx_label_noise.review.draw import Draw, places_in, planned_in
from gx_label_noise.review.files import is_page, review_output, write_review
from gx_label_noise.review.page import write_page
from gx_label_noise.review.sequential import SequentialTest
from gx_label_noise.review.sheet import DRAW, spot_check_sheet, with_checks
from gx_label_noise.review.spot_check import draw_from, reviewed_draw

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
    options, paths = (
        picked(Options, given, label, ()),
        settings.second_opinion if settings.extend is None else settings.extend,
    )
    source = as_given(frame, options, features=False)
    if paths is None:
        draw, earlier = draw_from(source, options), None
    else:
        draw, earlier = reviewed_draw(
            source, options, paths, is_extended=settings.extend is not None
        )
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
    sheet["planned_reviews"] = (earlier and planned_in(earlier.settled)) or (
        "" if is_second else settings.rows
    )
    if draw.by is not None:
        sheet["drawn_by"] = str(draw.by)
    if is_second:
        sheet["second_opinion"] = "yes"
    elif earlier is not None:
        _carry_over(earlier, draw, sheet)
    if not is_page(path):
        write_review(sheet, output, source.columns)
        return

    stopping, limit = None, limits.max_noise_rate
    if draw.by is None and not is_second and limit is not None:
        boundaries = SequentialTest(draw.n_labelled, settings.confidence).boundaries(
            limit, len(rows)
        )
        stopping = {"limit": limit, "confidence": settings.confidence, "boundaries": boundaries}
    rows = pd.concat([rows[list(layout.ids)], content], axis=1)
    write_page(
        *(output, sheet, rows, layout.ids, columns, _gallery_of(rows, source)),
        label=layout.label,
        data_name=options.data_name,
        classes=draw.census.class_counts,
        entry=layout.kind.entry(draw.source, layout.label),
        scope=f"{draw.fingerprint:016x} {draw.by} {settings.second_opinion}",
        stopping=stopping,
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
    """The segment is hidden unless it is asked for, so that a vendor's name sways nobody."""
    layout = draw.layout
    return layout.for_reviewers(layout.carried or [n for n in source.columns if n != draw.by])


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
