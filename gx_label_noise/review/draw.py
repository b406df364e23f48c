"""The order in which a spot check reviews a table's rows.

It follows from a fingerprint of every id and label, and from nothing else. So there is no seed to
try again with, and any correction gives a fresh draw. It is part of the spot-check format.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.tables.hashing import hash_text
from gx_label_noise.tables.identity import id_keys
from gx_label_noise.tables.labels import Census
from gx_label_noise.tables.layout import Layout
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.values import stack
from gx_label_noise.wording import count_of


class _Drawn(NamedTuple):
    rows: pd.DataFrame
    places: Array


class Draw:
    """A table's labelled rows in a random order. Only ids and labels are read, a chunk at a time.

    Attributes:
        source: The ids and labels.
        n_rows, n_labelled: All the table's rows, and those that can be drawn.
    """

    def __init__(self, source: Source, layout: Layout, max_unassessed: float) -> None:
        if not (layout.ids or source.has_index):
            raise LabelAuditError(
                f"Rows of this source have no position, so a spot check needs {option('id_columns')}."
            )
        self.layout, self.source = layout, source.select([layout.label, *layout.ids])
        counted = self.source.fold(partial(_census_of, layout), _added)
        if counted is None:
            raise LabelAuditError(
                "The table has no rows. Check the data and any row condition.", "no_rows"
            )
        self.census, self.fingerprint = counted
        self.n_rows, self.n_labelled = self.census.n_rows, self.census.n_labelled
        self._require_labels(max_unassessed)
        self._require_distinct_ids()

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

    def first(self, n_rows: int) -> pd.DataFrame:
        """The ids and labels of the first rows."""

        def earliest(rows: pd.DataFrame, places: Array) -> _Drawn:
            order = np.argsort(places, kind="stable")[:n_rows]
            return _Drawn(rows.iloc[order], places[order])

        def of_chunk(chunk: pd.DataFrame, _: None) -> _Drawn:
            labelled, keys = _labelled(layout, chunk)
            return earliest(labelled, mix(keys, fingerprint))

        def merged(a: _Drawn, b: _Drawn) -> _Drawn:
            return earliest(stack([a.rows, b.rows]), np.r_[a.places, b.places])

        layout, fingerprint = self.layout, np.array([self.fingerprint], np.uint64)
        drawn = self.source.fold(of_chunk, merged)
        assert drawn is not None
        return drawn.rows


def _labelled(layout: Layout, chunk: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The rows that have a label, and a key for each from its id and label."""
    labels = layout.format.keys(chunk[layout.label])
    rows = chunk[labels != ""]
    return rows, mix(id_keys(rows, layout.ids), hash_text(labels[labels != ""]))


def _census_of(layout: Layout, chunk: pd.DataFrame, _: None) -> tuple[Census, int]:
    """With the sum of the rows' keys, which is the fingerprint."""
    return layout.format.census(chunk[layout.label]), int(_labelled(layout, chunk)[1].sum())


def _added(a: tuple[Census, int], b: tuple[Census, int]) -> tuple[Census, int]:
    return a[0].plus(b[0]), (a[1] + b[1]) % 2**64


def _each_its_own(layout: Layout, chunk: pd.DataFrame) -> pd.DataFrame:
    """With a label that no other row has, any two rows with one id clash."""
    own = np.random.default_rng().integers(2**63, size=len(chunk))
    return pd.DataFrame({"key": id_keys(chunk, layout.ids).view(np.int64), "label": own})
