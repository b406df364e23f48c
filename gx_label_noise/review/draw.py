"""The order in which a spot check reviews a table's rows.

It follows from a fingerprint of every id and label, and from nothing else. So there is no seed to
try again with, and any correction gives a fresh draw. It is part of the spot-check format.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.keys import (
    SKETCHED_ROWS,
    hash_cells,
    hash_text,
    id_keys,
    lowest_keys,
    sketch_text,
)
from gx_label_noise.data.labels import Census
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.data.values import as_text, plain, stack
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.wording import count_of

_ALL = ""
"""The one segment of a draw that has none."""
Keys = Callable[[pd.Series], Array]


class _Drawn(NamedTuple):
    rows: pd.DataFrame
    places: Array


class Draw:
    """A table's labelled rows in a random order. Only ids, labels and segments are read, a chunk at a time.

    With `by`, the segments take turns: the first row of each, then the second, and so on.

    Attributes:
        origin, source: The whole table, and its ids, labels and segments.
        n_rows, n_labelled: All the table's rows, and those that can be drawn.
        sizes: The rows that can be drawn from each segment.
    """

    def __init__(
        self,
        source: Source,
        layout: Layout,
        max_unassessed: float,
        by: Hashable | None = None,
        *,
        formerly: bool = False,
    ) -> None:
        """`formerly` gives the draw of the first format, which differs only for some numbers."""
        if not (layout.ids or source.has_index):
            raise LabelAuditError(
                f"Rows of this source have no position, so a spot check needs {option('id_columns')}."
            )
        self.origin, self.layout, self.by = source, layout, by
        self._keys = layout.format.former_keys if formerly else layout.format.keys
        self.source = source.select(
            as_names([layout.label, *layout.ids, *([] if by is None else [by])])
        )
        counted = self.source.fold(partial(_counts_of, self.layout, self._keys, self.by), _added)
        if counted is None:
            raise LabelAuditError(
                "The table has no rows. Check the data and any filter on it.", "no_rows"
            )
        self.census, self.fingerprint, self.sizes = counted
        self.n_rows, self.n_labelled = self.census.n_rows, self.census.n_labelled
        self._require_labels(max_unassessed)
        self._require_distinct_ids()

    def segments_of(self, rows: pd.DataFrame) -> Array:
        return _segments(rows, self.by)

    def n_lines(self, each: int) -> int:
        """The length of a draw of that many rows from each segment."""
        return sum(min(each, size) for size in self.sizes.values())

    def _require_labels(self, max_unassessed: float) -> None:
        unlabelled = self.n_rows - self.n_labelled
        if not self.n_labelled or unlabelled / self.n_rows > max_unassessed:
            raise LabelAuditError(
                f"{unlabelled:,} of {self.n_rows:,} rows have no label, more than {option('max_unassessed')} "
                f"({max_unassessed:g}) allows. Filter those rows out, or raise {option('max_unassessed')}.",
                "unassessed",
            )

    def _require_distinct_ids(self) -> None:
        """Rows with one id would be drawn together, and so less often than their number calls for."""
        if n_rows := self.source.clashes(partial(_each_its_own, self.layout), 0).n_rows:
            raise LabelAuditError(
                f"{count_of(n_rows, 'row')} share an id with another, or have none, so they cannot "
                f"be drawn fairly. Give {option('id_columns')} that tell the rows apart.",
                "repeated_ids",
            )

    def row_sketch(self) -> str:
        """With ids, the rows are chosen by those, so that only a few rows' cells are read."""
        ids, written = self.layout.ids, self.origin.as_written
        names = self.layout.for_reviewers(self.origin.columns)
        names = [name for name in names if name != self.by]
        if not ids and names:
            keys = written.select(names).fold(
                lambda chunk, _: lowest_keys(hash_cells(chunk, names)), lowest_keys
            )
            assert keys is not None
            return sketch_text(keys, names)

        def lowest_ids(*parts: pd.DataFrame) -> pd.DataFrame:
            rows = stack(list(parts))
            return rows.iloc[np.argsort(id_keys(rows, ids))[:SKETCHED_ROWS]]

        rows = self.source.fold(lambda chunk, _: lowest_ids(chunk), lowest_ids)
        assert rows is not None
        cells = hash_cells(columns_of(rows, ids, written, names), names) if names else 0
        return sketch_text((id_keys(rows, ids) >> 32 << 32) | (cells >> 32), [*ids, *names])

    def first(self, n_rows: int) -> pd.DataFrame:
        """The ids, labels and segments of the first rows."""
        each = bisect_left(range(n_rows), min(n_rows, self.n_labelled), key=self.n_lines)

        def earliest(rows: pd.DataFrame, places: Array) -> _Drawn:
            order = np.argsort(places, kind="stable")
            segments = pd.Series(pd.factorize(_segments(rows, by), sort=True)[0][order])
            turn = segments.groupby(segments).cumcount().to_numpy()
            order = order[turn < each][np.lexsort([segments[turn < each], turn[turn < each]])]
            return _Drawn(rows.iloc[order], places[order])

        def of_chunk(chunk: pd.DataFrame, _: None) -> _Drawn:
            labelled, keys = _labelled(layout, label_keys, chunk)
            return earliest(labelled, mix(keys, fingerprint))

        def merged(a: _Drawn, b: _Drawn) -> _Drawn:
            return earliest(stack([a.rows, b.rows]), np.r_[a.places, b.places])

        layout, by, label_keys = self.layout, self.by, self._keys
        fingerprint = np.array([self.fingerprint], np.uint64)
        drawn = self.source.fold(of_chunk, merged)
        assert drawn is not None
        return drawn.rows[:n_rows]


def _segments(rows: pd.DataFrame, by: Hashable | None) -> Array:
    return np.full(len(rows), _ALL, object) if by is None else as_text(plain(rows[by]))


def _labelled(layout: Layout, keys: Keys, chunk: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The rows that have a label, and a key for each from its id and label."""
    labels = keys(chunk[layout.label])
    rows = chunk[labels != ""]
    return rows, mix(id_keys(rows, layout.ids), hash_text(labels[labels != ""]))


class _Counts(NamedTuple):
    """The fingerprint is the sum of the rows' keys."""

    census: Census
    fingerprint: int
    sizes: Counter[str]


def _counts_of(
    layout: Layout, keys: Keys, by: Hashable | None, chunk: pd.DataFrame, _: None
) -> _Counts:
    rows, row_keys = _labelled(layout, keys, chunk)
    sizes = Counter({_ALL: len(rows)} if by is None else _segments(rows, by))
    return _Counts(layout.format.census(chunk[layout.label]), int(row_keys.sum()), sizes)


def _added(a: _Counts, b: _Counts) -> _Counts:
    fingerprint = (a.fingerprint + b.fingerprint) % 2**64
    return _Counts(a.census.plus(b.census), fingerprint, a.sizes + b.sizes)


def _each_its_own(layout: Layout, chunk: pd.DataFrame) -> pd.DataFrame:
    """With a label that no other row has, any two rows with one id clash."""
    own = np.random.default_rng().integers(2**63, size=len(chunk))
    return pd.DataFrame({"key": id_keys(chunk, layout.ids).view(np.int64), "label": own})
