"""Writing rows for a person to review: as a sheet, or as a page that saves such a sheet."""

import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.audit.examination import Examination
from gx_label_noise.audit.neighbourhoods import gallery_of, in_context, shown_columns
from gx_label_noise.audit.totals import Assessment
from gx_label_noise.data.classes import Classes
from gx_label_noise.data.images import (
    MAX_PAGE_BYTES,
    MAX_PICTURED_ROWS,
    Gallery,
    without_image_bytes,
)
from gx_label_noise.data.keys import heading, row_names
from gx_label_noise.data.label_studio import ITEM, Control
from gx_label_noise.data.layout import for_reviewers
from gx_label_noise.data.output import Output
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.data.values import as_json, as_shown
from gx_label_noise.declaring import as_names
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.presentation import presentation_of
from gx_label_noise.naming import option
from gx_label_noise.options import Path, VoteOptions
from gx_label_noise.review.content import checked_columns, content_checks
from gx_label_noise.review.files import (
    as_tasks,
    guarded,
    is_for_label_studio,
    is_page,
    review_output,
    write_review,
)
from gx_label_noise.review.listing import Listing
from gx_label_noise.review.page import PageRow, ReviewPage, SavedSheet
from gx_label_noise.review.sheet import WORDS, review_sheet, with_checks
from gx_label_noise.votes.counting import CountedVotes
from gx_label_noise.wording import score_text, spell

MAX_PAGE_ROWS = 5000
_PAGE_CELLS = 600_000
"""Of the rows to review. Their neighbours' cells come on top."""


def export_suspects(
    examination: Examination, shown: Sequence[Hashable], path: Path, top: int | None = None
) -> None:
    """Every suspect, or the `top` worst rows. Columns to show that were not read are fetched by id."""
    output = review_output(path, [examination.table.origin.place])
    output.require_free()
    found, table = examination.scored, examination.table
    layout, wanted = table.layout, found.n_suspects if top is None else min(top, found.n_assessed)
    if is_page(path):
        most = min(MAX_PAGE_ROWS, max(100, _PAGE_CELLS // len(layout.read)))
        most = MAX_PICTURED_ROWS if gallery_of(found).columns else most
        rows = found.queue(min(wanted, most), layout.read)
    else:
        rows = found.suspects if top is None else found.queue(top, layout.listed)
    if unread := [name for name in shown if name not in rows.cells]:
        rows = rows.with_columns(table.origin, layout.ids, unread)
    sheet = review_sheet(rows, layout.ids, shown, layout.format, named=table.names_rows)
    if table.names_rows:
        sheet = with_checks(
            sheet, content_checks(rows.cells, layout.ids, table.origin, _checked(found))
        )
    if not is_page(path) and not is_for_label_studio(path):
        write_review(sheet, output, table.origin.columns)
        return
    if not table.names_rows:
        raise LabelAuditError(
            f"Rows of this source have no position, so a review needs {option('id_columns')}."
        )
    if not is_page(path):
        _write_tasks(found, rows, sheet, output)
        return
    columns = shown_columns(found, first=shown)
    images = gallery_of(found).within(MAX_PAGE_BYTES, len(rows))
    page = ReviewPage(
        label=str(layout.label),
        data_name=examination.options.data_name,
        columns=list(map(str, columns)),
        rows=[
            PageRow.in_context(row, *labels)
            for row, labels in zip(
                in_context(found, rows, columns, images),
                sheet[["label", "suggested_label"]].to_numpy(),
                strict=True,
            )
        ],
        n_left_out=wanted - len(rows),
        sheet=saved_sheet(sheet, [*table.census.class_counts, *found.model.judge.choices]),
        entry=presentation_of(layout.format.task).entry_for(table.source, layout),
    )
    output.write_text(page.render(path))


def _checked(found: Assessment) -> list[Hashable]:
    """A model's probabilities change with the model, and are nothing that a reviewer judges by."""
    layout, rows = found.table.layout, found.table.sample.rows
    seen = [
        n for n in shown_columns(found, layout.carried) if n not in layout.probabilities.values()
    ]
    return checked_columns(rows[seen])


def _write_tasks(found: Assessment, rows: Listing, sheet: pd.DataFrame, output: Output) -> None:
    """For a table that did not come from Label Studio, the control is named like the label column."""
    origin, layout = found.table.origin, found.table.layout
    export = origin.provenance and origin.provenance.export
    names = [ITEM] if export else [*layout.ids, *layout.for_reviewers(origin.columns)]
    cells = columns_of(rows.cells, layout.ids, origin.as_written, names)
    kind = presentation_of(layout.format.task).studio_control
    control = export.control if export else Control(str(layout.label), "", kind)
    if export:
        data = [export.data[each] for each in cells[ITEM]]
        data = [
            {key: each[key] for key in for_reviewers(each, layout.excluded, layout.carried)}
            for each in data
        ]
    else:
        data = list(map(as_json, without_image_bytes(cells, names).to_dict("records")))
    suggestions = list(map(as_json, rows.grades["alternative_label"]))
    tasks = as_tasks(sheet, data, suggestions, control, layout.format.task)
    output.write_text(json.dumps(tasks, ensure_ascii=False, indent=1))


def export_items(
    items: pd.DataFrame,
    counted: CountedVotes,
    features: Source | None,
    options: VoteOptions,
    output: Output,
) -> None:
    """Voted items, beside their features if there are any."""
    item, format, path = items.index.name, counted.format, output.path
    n_votes = heading("n_votes", [str(item)])
    cells = items.index.to_frame(index=False).assign(**{str(n_votes): items["n_votes"].array})
    if features is not None:
        allowed = for_reviewers(features.columns, as_names(options.exclude_columns))
        names = [name for name in allowed if name not in (item, n_votes)]
        cells = cells.join(columns_of(cells, [item], features, names))
    columns = list(cells.columns[1:])
    grades = items.reset_index(drop=True)[["label", "alternative_label", "score"]]
    sheet = review_sheet(
        Listing(grades, cells, np.zeros(len(cells))),
        [item],
        [] if is_page(path) else columns,
        format,
        named=True,
    )
    if features is not None:
        checked = checked_columns(cells[names])
        sheet = with_checks(sheet, content_checks(cells, [item], features, checked))
    if not is_page(path):
        write_review(sheet, output)
        return
    images = Gallery.of(cells, features.folder if features else None)
    most = MAX_PICTURED_ROWS if images.columns else MAX_PAGE_ROWS
    sheet, cells = sheet[:most], cells[:most]
    lines = zip(
        row_names(cells, [item]),
        sheet["label"],
        as_shown(cells[columns]),
        images.within(MAX_PAGE_BYTES, len(cells)).large(cells),
        sheet["suggested_label"],
        map(score_text, sheet["score"]),
        strict=True,
    )
    page = ReviewPage(
        label=str(options.label),
        data_name=options.data_name,
        columns=list(map(str, columns)),
        rows=[PageRow(*line) for line in lines],
        n_left_out=len(items) - len(sheet),
        sheet=saved_sheet(sheet, counted.choices),
        entry=presentation_of(format.task).entry._replace(tags=counted.tags),
        scope=options.data_name or "",
    )
    output.write_text(page.render(path))


def saved_sheet(sheet: pd.DataFrame, classes: Iterable[Any]) -> SavedSheet:
    names = [spell(value) for value in Classes(classes).values]
    safe, cells = guarded(sheet), guarded(pd.DataFrame({"class": names}))["class"]
    return SavedSheet(
        list(safe.columns), safe.astype(str).to_numpy().tolist(), names, cells.tolist(), WORDS
    )
