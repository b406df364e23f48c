"""What the report shows beyond the summary: each suspect's neighbours, and an overview of the rows."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.audit.totals import Assessment
from gx_label_noise.choices import SUSPECT
from gx_label_noise.data.images import Gallery
from gx_label_noise.data.keys import hash_text, row_names
from gx_label_noise.data.values import as_shown, as_text, plain, stack
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.kinds.presentation import presentation_of
from gx_label_noise.results.sections import MappedRow, Neighbour, Neighbourhoods, RowInContext
from gx_label_noise.review.listing import Listing, listed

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


class _Placed(NamedTuple):
    """Rows in the space that the method used. Rows with one key are copies.

    Attributes:
        is_placed: False for a row with no feature value, or with an image that cannot be read.
    """

    matrix: Array
    labels: Array
    keys: Array
    is_placed: Array

    @classmethod
    def of(cls, rows: pd.DataFrame, found: Assessment) -> "_Placed":
        layout = found.table.layout
        encoder, labels = found.model.inputs.encoder, layout.format.texts(rows[layout.label])
        no_rows = np.empty((0, encoder.width)), np.empty(0, bool)
        matrix, is_placed = encoder.encode(rows) if len(rows) else no_rows
        return cls(matrix, labels, mix(found.table.keys_of(rows), hash_text(labels)), is_placed)


def neighbourhoods(found: Assessment, by: Hashable | None) -> Neighbourhoods:
    """The suspects, or if there are none, the worst rows."""
    suspects = found.tally.worst.suspects
    worst = suspects if len(suspects) else found.tally.worst.take(slice(_WITHOUT_SUSPECTS))
    columns = shown_columns(found, found.table.layout.carried)[:_SHOWN_COLUMNS]
    if (gallery := gallery_of(found)).columns:
        worst = worst.take(slice(_PICTURED_ROWS))
    gallery = gallery.within(_PICTURE_BYTES, len(worst))
    others = found.suspects.take(slice(len(worst), MAX_REPORTED))
    rows = [
        *in_context(found, worst, columns, gallery),
        *map(RowInContext, listed(others, found.table)),
    ]
    if by is not None and by != found.table.layout.label:
        segments = np.concatenate([as_text(plain(part.cells[by])) for part in (worst, others)])
        rows = [replace(r, segment=s or "(missing)") for r, s in zip(rows, segments, strict=True)]
    return Neighbourhoods(tuple(map(str, columns)), tuple(rows), **_overview(found))


def shown_columns(found: Assessment, first: Sequence[Hashable]) -> list[Hashable]:
    """What a reviewer sees of a row: those asked for, then texts, then the others in their order."""
    table, layout = found.table, found.table.layout
    roles = {column.name: column.role for column in found.columns}
    content = set(layout.content)
    read = [name for name in table.origin.columns if name in content]
    read.sort(key=lambda name: {"text": 0, "embedding": 2}.get(roles.get(name) or "", 1))
    asked = first if len(first) < len(table.origin.columns) else ()
    return layout.for_reviewers(dict.fromkeys([*asked, *read]))


def gallery_of(found: Assessment) -> Gallery:
    """The images among the ids, the features and the shown columns."""
    table, layout = found.table, found.table.layout
    shown = [*layout.ids, *shown_columns(found, layout.carried)]
    return Gallery.of(table.sample.rows[shown], table.origin.folder, table.images)


def in_context(
    found: Assessment, rows: Listing, columns: list[Hashable], gallery: Gallery
) -> Iterator[RowInContext]:
    """Each row with its cells, and the nearest sampled rows other than its own copies."""
    if not len(rows):
        return
    table = found.table
    own, sample = _Placed.of(rows.cells, found), _Placed.of(table.sample.rows, found)
    placed = np.flatnonzero(sample.is_placed)
    copies = own.keys.view(np.int64), sample.keys[placed].view(np.int64)
    near = nearest(
        own.matrix, sample.matrix[placed], _NEIGHBOURS, groups=copies, n_jobs=table.n_jobs
    ).rows
    near = np.where(near >= 0, placed[near], -1)
    places = np.unique(near[near >= 0])
    others = table.sample.rows.iloc[places]
    names = row_names(others, table.layout.ids) if table.names_rows else [""] * len(others)
    described = map(
        Neighbour,
        names,
        sample.labels[places],
        as_shown(others.reindex(columns=columns)),
        gallery.small(others, _NEIGHBOURS),
    )
    neighbour_at = dict(zip(places, described, strict=True))
    listed_rows = listed(rows, table, suggesting="alternative_label")
    lines = zip(
        listed_rows, as_shown(rows.cells[columns]), near, gallery.large(rows.cells), strict=True
    )
    for row, cells, around, pictures in lines:
        neighbours = tuple(neighbour_at[at] for at in around if at >= 0)
        yield RowInContext(row, None, cells, neighbours, pictures)


def _overview(found: Assessment) -> dict[str, tuple[MappedRow, ...]]:
    """What the kind's own chart shows: some sampled rows, and the worst others if few of those are suspect."""
    table, grader = found.table, found.grader
    sampled, worst = table.sample.rows.iloc[:_CHARTED_ROWS], found.tally.worst.suspects.cells
    n_wanted = max(0, _CHARTED_SUSPECTS - np.sum(grader.grades_of(sampled).status == SUSPECT))
    is_new = ~np.isin(_Placed.of(worst, found).keys, _Placed.of(sampled, found).keys)
    rows = stack([sampled, worst[is_new][:n_wanted]])
    graded, matrix = grader.frame(rows, grader.grades_of(rows)), _Placed.of(rows, found).matrix
    return presentation_of(table.layout.format.task).overview(graded, matrix)
