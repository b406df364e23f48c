"""The rows to look at, each beside its neighbours: for the report, with an overview of the table, and for a review."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gx_label_noise.audit.sample import Sample, listed
from gx_label_noise.audit.totals import Totals
from gx_label_noise.data.images import MAX_PAGE_BYTES, MAX_PICTURED_ROWS, Gallery
from gx_label_noise.data.keys import hash_text, row_names
from gx_label_noise.data.source import no_position
from gx_label_noise.data.values import as_shown, as_text, plain, stack
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.errors import require_whole
from gx_label_noise.options import Options, Path
from gx_label_noise.report import words
from gx_label_noise.results.sections import MappedRow, Neighbour, Neighbourhoods, RowInContext
from gx_label_noise.review import files
from gx_label_noise.review.page import MAX_PAGE_ROWS, write_page
from gx_label_noise.review.sheet import Listing, review_sheet, with_checks
from gx_label_noise.wording import label_text

_NEIGHBOURS = 5
"""As many as a reader takes in at a glance."""
_SHOWN_COLUMNS = 8
"""As many as fit in a line of the report."""
_WITHOUT_SUSPECTS = 50
"""The worst rows that are shown when none is suspect."""
MAX_REPORTED = 10_000
"""The most rows that a page can sort and filter quickly."""
_PICTURED_ROWS = 100
"""The rows of a report that show their images. A review page has room for more."""
_PICTURE_BYTES = 3_000_000
"""Their share of the report's size."""
_CHARTED_ROWS = 1200
"""t-SNE takes a few seconds for this many."""
_CHARTED_SUSPECTS = 100
"""Suspects are added up to this number, since a sample of a large table may hold few."""

_PAGE_CELLS = 600_000
"""Of the rows to review. Their neighbours' cells come on top."""


def _content_keys(sample: Sample, rows: pd.DataFrame) -> Array:
    """Equal for rows that are copies, label and all."""
    labels = sample.kind.texts(rows[sample.layout.label])
    return mix(sample.keys_of(rows), hash_text(labels)).view(np.int64)


def neighbourhoods(totals: Totals, by: Hashable | None) -> Neighbourhoods:
    """The suspects, or if there are none, the worst rows."""
    sample, suspects = totals.sample, totals.tally.worst.suspects
    worst = suspects if len(suspects) else totals.tally.worst.take(slice(_WITHOUT_SUSPECTS))
    columns = _shown_columns(totals, sample.layout.carried)[:_SHOWN_COLUMNS]
    if (gallery := _gallery_of(totals)).columns:
        worst = worst.take(slice(_PICTURED_ROWS))
    gallery = gallery.within(_PICTURE_BYTES, len(worst))
    others = totals.suspects.take(slice(len(worst), MAX_REPORTED))
    named, cells = listed(worst, sample, suggesting="alternative_label"), worst.cells
    context = as_shown(cells[columns]), _neighbours_of(totals, worst, columns, gallery)
    rows = list(map(RowInContext, named, [None] * len(worst), *context, gallery.large(cells)))
    rows += map(RowInContext, listed(others, sample))
    if by is not None and by != sample.layout.label:
        segments = np.concatenate([as_text(plain(part.cells[by])) for part in (worst, others)])
        rows = [replace(r, segment=s or "(missing)") for r, s in zip(rows, segments, strict=True)]
    return Neighbourhoods(tuple(map(str, columns)), tuple(rows), **_overview(totals))


def _shown_columns(totals: Totals, first: Sequence[Hashable]) -> list[Hashable]:
    """What a reviewer sees of a row: those asked for, then texts, then the others in their order."""
    sample, layout = totals.sample, totals.sample.layout
    roles = {column.name: column.role for column in totals.columns}
    content = set(layout.content)
    read = [name for name in sample.origin.columns if name in content]
    read.sort(key=lambda name: {"text": 0, "embedding": 2}.get(roles.get(name) or "", 1))
    asked = first if len(first) < len(sample.origin.columns) else ()
    return layout.for_reviewers(dict.fromkeys([*asked, *read]))


def _gallery_of(totals: Totals) -> Gallery:
    """The images among the ids, the features and the shown columns."""
    sample, layout = totals.sample, totals.sample.layout
    shown = [*layout.ids, *_shown_columns(totals, layout.carried)]
    return Gallery.of(sample.rows[shown], sample.origin.folder, sample.images)


def _neighbours_of(
    totals: Totals, rows: Listing, columns: list[Hashable], gallery: Gallery
) -> list[tuple[Neighbour, ...]]:
    """For each row, the nearest sampled rows other than its own copies."""
    if not len(rows):
        return []
    sample = totals.sample
    encode = totals.model.inputs.encoder.encode
    matrix, is_placed = encode(sample.rows)  # a row with no readable value has no place
    placed = np.flatnonzero(is_placed)
    copies = _content_keys(sample, rows.cells), _content_keys(sample, sample.rows)[placed]
    own = encode(rows.cells)[0]
    near = nearest(own, matrix[placed], _NEIGHBOURS, groups=copies, n_jobs=sample.n_jobs).rows
    near = np.where(near >= 0, placed[near], -1)
    places = np.unique(near[near >= 0])
    others = sample.rows.iloc[places]
    names = row_names(others, sample.layout.ids) if sample.names_rows else [""] * len(others)
    labels = map(label_text, sample.kind.parsed(others[sample.layout.label]).astype(object))
    cells, pictures = as_shown(others.reindex(columns=columns)), gallery.small(others, _NEIGHBOURS)
    neighbour_at = dict(zip(places, map(Neighbour, names, labels, cells, pictures), strict=True))
    return [tuple(neighbour_at[at] for at in around if at >= 0) for around in near]


def _overview(totals: Totals) -> dict[str, tuple[MappedRow, ...]]:
    """What the kind's own chart shows: some sampled rows, and the worst others if few of those are suspect."""
    sample, grader = totals.sample, totals.grader
    sampled, worst = sample.rows.iloc[:_CHARTED_ROWS], totals.tally.worst.suspects.cells
    n_wanted = max(0, _CHARTED_SUSPECTS - np.sum(grader.frame(sampled)["status"] == "suspect"))
    is_new = ~np.isin(_content_keys(sample, worst), _content_keys(sample, sampled))
    rows = stack([sampled, worst[is_new][:n_wanted]])
    return sample.kind.overview(grader.frame(rows), totals.model.inputs.encoder.encode(rows)[0])


def export_suspects(
    totals: Totals, options: Options, shown: Sequence[Hashable], path: Path, top: int | None = None
) -> None:
    """Every suspect, or the `top` worst rows. Columns to show that were not read are fetched by id."""
    sample, layout, gallery = totals.sample, totals.sample.layout, _gallery_of(totals)
    output = files.review_output(path, [sample.origin.place])
    output.require_free()
    if top is not None:
        require_whole("top", top, 1)
    n_wanted = totals.n_suspects if top is None else min(top, totals.n_assessed)
    if files.is_page(path):
        most = min(MAX_PAGE_ROWS, max(100, _PAGE_CELLS // len(layout.read)))
        n_shown = min(n_wanted, MAX_PICTURED_ROWS if gallery.columns else most)
        rows = totals.queue(n_shown, layout.read)
    else:
        rows = totals.suspects if top is None else totals.queue(top, layout.listed)
    if unread := [name for name in shown if name not in rows.cells]:
        rows = rows.with_columns(sample.origin, layout.ids, unread)
    sheet = review_sheet(rows, layout.ids, shown, layout.kind, named=sample.names_rows)
    if sample.names_rows:
        # A model's output changes with the model, and is nothing that a reviewer judges by.
        of_models = (*layout.probabilities.values(), *layout.predictions)
        seen = [n for n in _shown_columns(totals, layout.carried) if n not in of_models]
        sheet = with_checks(sheet, rows.cells, layout.ids, sample.origin, sample.rows[seen])
    elif files.is_page(path) or files.is_for_label_studio(path):
        raise no_position("a review")

    if files.is_page(path):
        columns = _shown_columns(totals, first=shown)
        within = gallery.within(MAX_PAGE_BYTES, len(rows))
        write_page(
            *(output, sheet, rows.cells, layout.ids, columns, gallery),
            label=layout.label,
            data_name=options.data_name,
            classes=[*sample.census.class_counts, *totals.model.judge.choices],
            entry=layout.kind.entry(sample.source, layout.label),
            neighbours=_neighbours_of(totals, rows, columns, within),
            details=list(map(words.details, listed(rows, sample))),
            n_left_out=n_wanted - len(rows),
        )
    elif files.is_for_label_studio(path):
        files.write_tasks(rows, sheet, sample.origin, layout, output)
    else:
        files.write_review(sheet, output, sample.origin.columns)
