"""Writing the rows of a spot check, with no score or suggestion."""

from collections.abc import Hashable
from datetime import datetime, timezone

import numpy as np
import pandas as pd

from gx_label_noise.audit.export import saved_sheet
from gx_label_noise.data.images import MAX_PAGE_BYTES, MAX_PICTURED_ROWS, Gallery
from gx_label_noise.data.keys import row_names
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.data.values import as_shown
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.presentation import presentation_of
from gx_label_noise.naming import option
from gx_label_noise.options import MAX_SPOT_CHECK_ROWS, Limits, Options, Path, SpotCheckOptions
from gx_label_noise.review.content import checked_columns, content_checks
from gx_label_noise.review.decisions import PANEL, Panel
from gx_label_noise.review.draw import Draw
from gx_label_noise.review.files import is_page, review_output, write_review
from gx_label_noise.review.page import PageRow, ReviewPage, Stopping
from gx_label_noise.review.sequential import SequentialTest
from gx_label_noise.review.sheet import DRAW, spot_check_sheet, with_checks
from gx_label_noise.review.spot_check import places_in, planned_in

_PROBED_ROWS = 20
"""Enough to tell images from the names of files that are elsewhere."""


def export_draw(
    draw: Draw,
    source: Source,
    options: Options,
    settings: SpotCheckOptions,
    limits: Limits,
    earlier: Panel | None,
    path: Path,
) -> None:
    """The first rows of a draw, with any `earlier` decisions; or the rows that need another opinion."""
    output = review_output(path, [source.place], is_spot_check=True)
    output.require_free()
    layout, is_second = draw.layout, settings.second_opinion is not None
    places = _places(draw, settings, earlier)
    rows = draw.first(int(places.max()) + 1).iloc[places]
    columns = _shown_columns(draw, source)
    content = columns_of(rows, layout.ids, source, columns)
    sheet = spot_check_sheet(rows, layout, content.iloc[:, :0] if is_page(path) else content)
    sheet[DRAW] = places + 1
    sheet = with_checks(sheet, content_checks(rows, layout.ids, source, checked_columns(content)))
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
        stopping = Stopping(limit, settings.confidence, boundaries)
    names, labels = row_names(rows, layout.ids), layout.format.texts(rows[layout.label])
    pictures = _pictures(pd.concat([rows[list(layout.ids)], content], axis=1), source)
    page = ReviewPage(
        label=str(layout.label),
        data_name=options.data_name,
        columns=list(map(str, columns)),
        rows=[
            PageRow(*row) for row in zip(names, labels, as_shown(content), pictures, strict=True)
        ],
        sheet=saved_sheet(sheet, draw.census.class_counts),
        entry=presentation_of(layout.format.task).entry_for(draw.source, layout),
        scope=f"{draw.fingerprint:016x} {draw.by} {settings.second_opinion}",
        is_spot_check=True,
        stopping=stopping,
    )
    output.write_text(page.render(path))


def _pictures(rows: pd.DataFrame, source: Source) -> list[tuple[str, ...]]:
    images = Gallery.of(rows, source.folder)
    first_rows = images.within(MAX_PAGE_BYTES, 1).small(rows[:_PROBED_ROWS], 1)
    if len(rows) > MAX_PICTURED_ROWS and any(first_rows):
        raise LabelAuditError(
            f"A page holds the images of {MAX_PICTURED_ROWS:,} rows, and this draw has {len(rows):,}. "
            f"Lower {option('rows')}.",
            "too_large",
        )
    return images.within(MAX_PAGE_BYTES, len(rows)).large(rows)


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
