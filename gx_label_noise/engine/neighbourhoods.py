"""What the report shows beyond the summary: each suspect's neighbours, and a map of the rows."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from gx_label_noise.choices import SUSPECT
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.detectors.parallel import one_openmp_thread
from gx_label_noise.engine.assessment import Assessment
from gx_label_noise.engine.listing import Listing, listed
from gx_label_noise.results.sections import MappedRow, Neighbour, Neighbourhoods, RowInContext
from gx_label_noise.tables.hashing import hash_text
from gx_label_noise.tables.identity import row_names
from gx_label_noise.tables.values import as_numbers, as_shown, as_text, plain, stack

_NEIGHBOURS = 5
_SHOWN_COLUMNS = 8
_WITHOUT_SUSPECTS = 50
MAX_REPORTED = 10_000
_MAP_ROWS, _MAP_SUSPECTS = 1200, 100


class _Placed(NamedTuple):
    """Rows in the space that the method used. Rows with one key are copies."""

    matrix: Array
    labels: Array
    keys: Array

    @classmethod
    def of(cls, rows: pd.DataFrame, found: Assessment) -> "_Placed":
        layout = found.table.layout
        encoder, labels = found.model.encoder, layout.target.texts(rows[layout.label])
        matrix = encoder.encode(rows)[0] if len(rows) else np.empty((0, encoder.width))
        return cls(matrix, labels, mix(found.table.keys_of(rows), hash_text(labels)))


def neighbourhoods(found: Assessment, by: Hashable | None) -> Neighbourhoods:
    """The suspects, or if there are none, the worst rows."""
    suspects = found.tally.worst.suspects
    worst = suspects if len(suspects) else found.tally.worst.take(slice(_WITHOUT_SUSPECTS))
    columns = shown_columns(found, found.table.layout.carried)[:_SHOWN_COLUMNS]
    others = found.suspects.take(slice(len(worst), MAX_REPORTED))
    rows = [*in_context(found, worst, columns), *map(RowInContext, listed(others, found.table))]
    if by is not None and by != found.table.layout.label:
        segments = np.concatenate([as_text(plain(part.cells[by])) for part in (worst, others)])
        rows = [replace(r, segment=s or "(missing)") for r, s in zip(rows, segments, strict=True)]
    mapped = (
        _map(found, _Placed.of(suspects.cells, found), _Placed.of(found.table.sample.rows, found))
        if found.table.layout.target.has_classes
        else ()
    )
    return Neighbourhoods(tuple(map(str, columns)), tuple(rows), mapped, _given_and_expected(found))


def _given_and_expected(found: Assessment) -> tuple[MappedRow, ...]:
    """Some sampled rows and the worst suspects, if the labels are numbers."""
    if not found.table.layout.target.is_quantity:
        return ()
    rows = stack(
        [found.table.sample.rows.iloc[:_MAP_ROWS], found.tally.worst.suspects.cells[:_MAP_SUSPECTS]]
    )
    graded = found.grader.frame(rows, found.grader.grades_of(rows)).dropna(subset="score")
    places = as_numbers(graded["suggested_label"]).tolist(), as_numbers(graded["label"]).tolist()
    return tuple(
        map(MappedRow, *places, [""] * len(graded), (graded["status"] == "suspect").tolist())
    )


def shown_columns(found: Assessment, first: Sequence[Hashable]) -> list[Hashable]:
    """What a reviewer sees of a row: those asked for, then texts, then the others in their order."""
    table, layout = found.table, found.table.layout
    roles = {column.name: column.role for column in found.columns}
    content = set(layout.content)
    read = [name for name in table.origin.columns if name in content]
    read.sort(key=lambda name: {"text": 0, "embedding": 2}.get(roles.get(name) or "", 1))
    asked = first if len(first) < len(table.origin.columns) else ()
    return [
        name for name in dict.fromkeys([*asked, *read]) if name not in (layout.label, *layout.ids)
    ]


def in_context(found: Assessment, rows: Listing, columns: list[Hashable]) -> Iterator[RowInContext]:
    """Each row with its cells, and the nearest sampled rows other than its own copies."""
    if not len(rows):
        return
    table = found.table
    own, sample = _Placed.of(rows.cells, found), _Placed.of(table.sample.rows, found)
    copies = own.keys.view(np.int64), sample.keys.view(np.int64)
    near = nearest(own.matrix, sample.matrix, _NEIGHBOURS, groups=copies, n_jobs=table.n_jobs).rows
    places = np.unique(near[near >= 0])
    others = table.sample.rows.iloc[places]
    names = row_names(others, table.layout.ids) if table.names_rows else [""] * len(others)
    described = map(
        Neighbour, names, sample.labels[places], as_shown(others.reindex(columns=columns))
    )
    neighbour_at = dict(zip(places, described, strict=True))
    listed_rows = listed(rows, table, suggesting="alternative_label")
    for row, cells, around in zip(listed_rows, as_shown(rows.cells[columns]), near, strict=True):
        yield RowInContext(row, None, cells, tuple(neighbour_at[at] for at in around if at >= 0))


def _map(found: Assessment, worst: _Placed, sample: _Placed) -> tuple[MappedRow, ...]:
    """Some sampled rows, and the worst others if few of those are suspect."""
    suspect = found.grader.grades_of(found.table.sample.rows.iloc[:_MAP_ROWS]).status == SUSPECT
    others = np.flatnonzero(~np.isin(worst.keys, sample.keys[:_MAP_ROWS]))
    others = others[: max(0, _MAP_SUSPECTS - suspect.sum())]
    places = _flatten(np.vstack([sample.matrix[:_MAP_ROWS], worst.matrix[others]]))
    labels = np.r_[sample.labels[:_MAP_ROWS], worst.labels[others]]
    suspect = np.r_[suspect, np.ones(len(others), bool)]
    return tuple(map(MappedRow, *places.T.tolist(), labels, suspect.tolist()))


def _flatten(points: Array) -> Array:
    """t-SNE, or the points themselves if they are flat already. Jitter shows equal rows."""
    jitter = np.random.default_rng(0).normal(size=(len(points), max(2, points.shape[1])))
    points = (
        np.pad(points, [(0, 0), (0, jitter.shape[1] - points.shape[1])])
        + 0.01 * jitter * points.std()
    )
    if len(points) < 3:
        return points[:, :2]
    with one_openmp_thread():
        points = PCA(min(30, *points.shape), random_state=0).fit_transform(points)
        if points.shape[1] == 2 or len(points) < 50:
            return points[:, :2]
        return np.asarray(
            TSNE(perplexity=min(30, len(points) / 5), max_iter=450, random_state=0).fit_transform(
                points
            )
        )
