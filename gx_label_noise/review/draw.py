"""The order in which a spot check reviews a table's rows.

It follows from a fingerprint of every id and label, and from nothing else. So there is no seed to
try again with, and any correction gives a fresh draw. It is part of the spot-check format.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Census
from gx_label_noise.data.keys import (
    SKETCHED_ROWS,
    hash_cells,
    hash_text,
    id_keys,
    id_texts,
    lowest_keys,
    sketch_text,
)
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, columns_of, no_position, no_rows
from gx_label_noise.data.values import as_text, plain, stack
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.review.decisions import BY_PLACE, KEEP_THE_LABEL, Decisions
from gx_label_noise.wording import count_of, name_some

_ALL = ""
"""The one segment of a draw that has none."""
Keys = Callable[[pd.Series], Array]

_Drawn = tuple[pd.DataFrame, Array]
"""Some rows, and their places in the random order."""

_Counts = tuple[Census, int, Counter[str]]
"""A census, the sum of the rows' keys as a fingerprint, and the rows of each segment."""


_LONG_NUMBER = re.compile(r"\d{15,}|\d([.,]\d+)?[eE]\+?\d\d")
"""An id that a spreadsheet may have rounded: it keeps 15 digits, and shows fewer with an exponent."""
_SHOWN_PRECISION = 5e-3
"""A spreadsheet may save as few as three digits of such a number."""


class Draw:
    """A table's labelled rows in a random order. Only ids, labels and segments are read, a chunk at a time.

    With `by`, the segments take turns: the first row of each, then the second, and so on.

    Attributes:
        origin, source: The whole table, and its ids, labels and segments.
        n_rows, n_labelled: All the table's rows, and those that can be drawn.
        sizes: The rows that can be drawn from each segment.
        classes: Those that a reviewer picks from.
    """

    def __init__(
        self,
        source: Source,
        layout: Layout,
        max_unassessed: float,
        by: Hashable | None = None,
        keys: Keys | None = None,
        among: Source | None = None,
    ) -> None:
        """`keys` spell the labels, if not as their kind does. `among` has the rows to draw, if not all."""
        if not (layout.ids or source.has_index):
            raise no_position("a spot check")
        self.origin, self.layout, self.by = source, layout, by
        self._keys = keys or layout.kind.keys
        segments = [] if by is None else [by]
        self.source = (among or source).select(as_names([layout.label, *layout.ids, *segments]))
        counted = self.source.fold(partial(_counts_of, self.layout, self._keys, self.by), _added)
        if counted is None:
            raise no_rows()
        self.census, self.fingerprint, self.sizes = counted
        self.n_rows, self.n_labelled = self.census.n_rows, self.census.n_labelled
        self.classes = list(self.census.class_counts)
        self._require_labels(max_unassessed)
        self._require_distinct_ids()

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
        if n_rows := self.source.clashes(partial(_each_its_own, self.layout), 0)[1]:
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
            seen = written.select(names)
            keys = seen.fold(lambda chunk, _: lowest_keys(hash_cells(chunk, names)), lowest_keys)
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
            segments = pd.Series(pd.factorize(segments_of(rows, by), sort=True)[0][order])
            turn = segments.groupby(segments).cumcount().to_numpy()
            order = order[turn < each][np.lexsort([segments[turn < each], turn[turn < each]])]
            return rows.iloc[order], places[order]

        def of_chunk(chunk: pd.DataFrame, _: None) -> _Drawn:
            labelled, keys = _labelled(layout, label_keys, chunk)
            return earliest(labelled, mix(keys, fingerprint))

        def merged(a: _Drawn, b: _Drawn) -> _Drawn:
            return earliest(stack([a[0], b[0]]), np.r_[a[1], b[1]])

        layout, by, label_keys = self.layout, self.by, self._keys
        fingerprint = np.array([self.fingerprint], np.uint64)
        drawn = self.source.fold(of_chunk, merged)
        assert drawn is not None
        return drawn[0][:n_rows]


def segments_of(rows: pd.DataFrame, by: Hashable | None) -> Array:
    return np.full(len(rows), _ALL, object) if by is None else as_text(plain(rows[by]))


def _labelled(layout: Layout, keys: Keys, chunk: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The rows that have a label, and a key for each from its id and label."""
    labels = keys(chunk[layout.label])
    rows = chunk[labels != ""]
    return rows, mix(id_keys(rows, layout.ids), hash_text(labels[labels != ""]))


def _counts_of(
    layout: Layout, keys: Keys, by: Hashable | None, chunk: pd.DataFrame, _: None
) -> _Counts:
    rows, row_keys = _labelled(layout, keys, chunk)
    sizes = Counter({_ALL: len(rows)} if by is None else segments_of(rows, by))
    return layout.kind.census(chunk[layout.label]), int(row_keys.sum()), sizes


def _added(a: _Counts, b: _Counts) -> _Counts:
    return a[0].plus(b[0]), (a[1] + b[1]) % 2**64, a[2] + b[2]


def _each_its_own(layout: Layout, chunk: pd.DataFrame) -> pd.DataFrame:
    """With a label that no other row has, any two rows with one id clash."""
    own = np.random.default_rng().integers(2**63, size=len(chunk))
    return pd.DataFrame({"key": id_keys(chunk, layout.ids).view(np.int64), "label": own})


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
    seen = draw.layout.kind.keys(pd.Series(decisions.seen, dtype=object))
    typed_over = draw.layout.kind.keys(rows[draw.layout.label])[places] != seen
    decisions.refuse(typed_over, "has a label that was typed over, for", KEEP_THE_LABEL)
    return np.asarray(places)


def unrounded_ids(draw: Draw, numbers: Array, ids: list[Array]) -> list[Array]:
    """Long ids that a spreadsheet rounded become those that were drawn under their numbers."""
    is_long = [np.array([bool(_LONG_NUMBER.fullmatch(t)) for t in part], bool) for part in ids]
    places = pd.to_numeric(pd.Series(numbers), errors="coerce").to_numpy(float) - 1
    are_places = np.all((places % 1 == 0) & (places >= 0) & (places < draw.n_labelled))
    if not np.any(is_long) or not are_places:
        return ids
    drawn = id_texts(draw.first(int(places.max()) + 1).iloc[places.astype(int)], draw.layout.ids)
    restored = []
    for texts, originals, long in zip(ids, drawn.values(), is_long, strict=True):
        pointed = (pd.Series(each).str.replace(",", ".") for each in (texts, originals))
        seen, real = (pd.to_numeric(each, errors="coerce") for each in pointed)
        is_rounded = long & np.isclose(seen, real, _SHOWN_PRECISION, 0)
        restored.append(np.where(is_rounded, originals, texts))
    return restored


def planned_in(decisions: Decisions) -> int | None:
    """The reviews for each segment that were planned when the rows were first drawn."""
    planned = pd.to_numeric(pd.Series(decisions.planned), errors="coerce").dropna()
    return int(planned.min()) if len(planned) else None
