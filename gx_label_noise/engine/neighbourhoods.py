"""What the report shows beyond the summary: each suspect's neighbours, and a map of the rows."""

from collections.abc import Iterator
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
from gx_label_noise.engine.listing import listed
from gx_label_noise.results.sections import MappedRow, Neighbour, Neighbourhoods, RowInContext
from gx_label_noise.tables.hashing import hash_text
from gx_label_noise.tables.identity import id_texts
from gx_label_noise.tables.values import as_text, plain

_NEIGHBOURS = 5
_SHOWN_COLUMNS = 6
_MAP_ROWS, _MAP_SUSPECTS = 1200, 100


class _Placed(NamedTuple):
    """Rows in the space that the method used. Rows with one key are copies."""

    matrix: Array
    labels: Array
    keys: Array

    @classmethod
    def of(cls, rows: pd.DataFrame, found: Assessment) -> "_Placed":
        encoder, labels = found.model.encoder, as_text(rows[found.table.layout.label])
        matrix = encoder.encode(rows)[0] if len(rows) else np.empty((0, encoder.width))
        return cls(matrix, labels, mix(found.table.keys_of(rows), hash_text(labels)))


def neighbourhoods(found: Assessment) -> Neighbourhoods:
    sample = _Placed.of(found.table.sample.rows, found)
    worst = _Placed.of(found.tally.worst.cells, found)
    return Neighbourhoods(tuple(_in_context(found, worst, sample)), _map(found, worst, sample))


def _in_context(found: Assessment, worst: _Placed, sample: _Placed) -> Iterator[RowInContext]:
    """Each row with a few of its values, and the nearest sampled rows other than its own copies."""
    table, listing = found.table, found.tally.worst
    if not len(listing):
        return
    copies = worst.keys.view(np.int64), sample.keys.view(np.int64)
    near = nearest(worst.matrix, sample.matrix, _NEIGHBOURS, groups=copies, n_jobs=table.n_jobs)
    ids = id_texts(table.sample.rows, table.layout.ids).values() if table.names_rows else ()
    used = [c for c in found.columns if c.reason is None and c.role != "embedding"]
    shown = sorted(used, key=lambda column: column.role != "text")[:_SHOWN_COLUMNS]
    values = {str(c.name): _as_shown(plain(listing.cells[c.name])) for c in shown}
    for place, row in enumerate(listed(listing, table)):
        neighbours = (
            Neighbour(" / ".join(part[other] for part in ids), sample.labels[other])
            for other in near.rows[place]
            if other >= 0
        )
        cells = tuple((name, texts[place]) for name, texts in values.items())
        yield RowInContext(row, cells, tuple(neighbours))


def _as_shown(cells: pd.Series) -> Array:
    return as_text(
        cells.map("{:.5g}".format, na_action="ignore") if cells.dtype.kind == "f" else cells
    )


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
    with one_openmp_thread():
        points = PCA(min(30, *points.shape), random_state=0).fit_transform(points)
        if points.shape[1] == 2 or len(points) < 50:
            return points[:, :2]
        return np.asarray(
            TSNE(perplexity=min(30, len(points) / 5), max_iter=450, random_state=0).fit_transform(
                points
            )
        )
