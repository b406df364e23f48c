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

from gx_label_noise.data import keys
from gx_label_noise.data.classes import Census
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, columns_of, no_position, no_rows
from gx_label_noise.data.values import as_text, plain, stack
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.options import MAX_SPOT_CHECK_ROWS, Paths, SpotCheckOptions
from gx_label_noise.review.content import as_reviewed, restored
from gx_label_noise.review.decisions import BY_PLACE, KEEP_THE_LABEL, Decisions, Panel, bad_review
from gx_label_noise.review.files import distinct_reviews, read_decisions
from gx_label_noise.wording import count_of, name_some

_ALL = ""
"""The one segment of a draw that has none."""
_Keys = Callable[[pd.Series], Array]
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
        panel, places: What its reviews say together, and each of their lines' place in the draw, from 0.
        planned: The reviews for each segment that were planned when the rows were first drawn.
    """

    panel: Panel | None = None
    places: Array = np.zeros(0, int)
    planned: int | None = None

    def __init__(
        self,
        source: Source,
        layout: Layout,
        max_unassessed: float,
        by: Hashable | None = None,
        label_keys: _Keys | None = None,
        among: Source | None = None,
    ) -> None:
        """`label_keys` spell the labels, if not as their kind does. `among` has the rows to draw, if not all."""
        if not (layout.ids or source.has_index):
            raise no_position("a spot check")
        self.origin, self.layout, self.by = source, layout, by
        self._labelled = labelled = partial(_labelled, layout, label_keys or layout.kind.keys)

        def counts_of(chunk: pd.DataFrame, _: None) -> _Counts:
            rows, row_keys = labelled(chunk)
            sizes = Counter({_ALL: len(rows)} if by is None else segments_of(rows, by))
            return layout.kind.census(chunk[layout.label]), int(row_keys.sum()), sizes

        segments = [] if by is None else [by]
        self.source = (among or source).select(as_names([layout.label, *layout.ids, *segments]))
        if (counted := self.source.fold(counts_of, _added)) is None:
            raise no_rows()
        self.census, self.fingerprint, self.sizes = counted
        self.n_rows, self.n_labelled = self.census.n_rows, self.census.n_labelled
        self.classes = list(self.census.class_counts)
        self._require_fair(max_unassessed)

    def take_reviews(self, paths: Paths | None, *, is_extended: bool = False) -> None:
        """Learn what any reviews of the draw say together. A file of another draw is refused.

        In an extension, the rows that have changed are to be reviewed again.
        """
        if paths is None:
            return
        origin, read, layout = self.origin, self.source, self.layout
        unrounded = partial(_unrounded_ids, self)
        reviews = [
            restored(read_decisions(path, origin, layout, unrounded), read, layout, self.classes)
            for path in distinct_reviews(paths)
        ]
        for review in reviews:
            _places_in(self, review)
        reviews = [as_reviewed(r, origin, read, layout, leave_out=is_extended) for r in reviews]
        self.panel = Panel.of(reviews)
        self.places = _places_in(self, self.panel.settled)
        least = pd.to_numeric(pd.Series(self.panel.settled.planned_reviews), errors="coerce").min()
        self.planned = None if pd.isna(least) else int(least)

    def n_lines(self, each: int) -> int:
        """The length of a draw of that many rows from each segment."""
        return sum(min(each, size) for size in self.sizes.values())

    def _require_fair(self, max_unassessed: float) -> None:
        unlabelled = self.n_rows - self.n_labelled
        if not self.n_labelled or unlabelled / self.n_rows > max_unassessed:
            raise LabelAuditError(
                f"{unlabelled:,} of {self.n_rows:,} rows have no label, more than {option('max_unassessed')} "
                f"({max_unassessed:g}) allows. Filter those rows out, or raise {option('max_unassessed')}.",
                "unassessed",
            )
        # Rows with one id would be drawn together, and so less often than their number calls for.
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
            lowest = written.select(names).fold(
                lambda rows, _: keys.lowest_keys(keys.hash_cells(rows, names)), keys.lowest_keys
            )
            assert lowest is not None
            return keys.sketch_text(lowest, names)

        def lowest_ids(*parts: pd.DataFrame) -> pd.DataFrame:
            rows = stack(list(parts))
            return rows.iloc[np.argsort(keys.id_keys(rows, ids))[: keys.SKETCHED_ROWS]]

        rows = self.source.fold(lambda chunk, _: lowest_ids(chunk), lowest_ids)
        assert rows is not None
        cells = keys.hash_cells(columns_of(rows, ids, written, names), names) if names else 0
        row_keys = (keys.id_keys(rows, ids) >> 32 << 32) | (cells >> 32)
        return keys.sketch_text(row_keys, [*ids, *names])

    def places_to_write(self, settings: SpotCheckOptions) -> Array:
        """The places in the draw of the lines of a new file."""
        if self.panel is not None and settings.second_opinion is not None:
            order = mix(self.places.astype(np.uint64), np.array([self.fingerprint], np.uint64))
            if not (chosen := self.panel.for_another_opinion(order)).any():
                raise LabelAuditError(
                    f"No row of {self.panel.settled.name} needs another opinion: each is settled, or not yet reviewed."
                )
            return np.sort(self.places[chosen])
        n_lines = max(self.n_lines(settings.rows), self.places.max(initial=0) + 1)
        if n_lines > MAX_SPOT_CHECK_ROWS:
            raise LabelAuditError(
                f"That is {n_lines:,} rows in all, and a spot check holds {MAX_SPOT_CHECK_ROWS:,}. "
                f"Lower {option('rows')}.",
                "too_large",
            )
        return np.arange(n_lines)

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
            rows, row_keys = labelled(chunk)
            return earliest(rows, mix(row_keys, fingerprint))

        def merged(a: _Drawn, b: _Drawn) -> _Drawn:
            return earliest(stack([a[0], b[0]]), np.r_[a[1], b[1]])

        by, labelled = self.by, self._labelled
        fingerprint = np.array([self.fingerprint], np.uint64)
        drawn = self.source.fold(of_chunk, merged)
        assert drawn is not None
        return drawn[0][:n_rows]


def segments_of(rows: pd.DataFrame, by: Hashable | None) -> Array:
    return np.full(len(rows), _ALL, object) if by is None else as_text(plain(rows[by]))


def _labelled(layout: Layout, label_keys: _Keys, chunk: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The rows that have a label, and a key for each from its id and label."""
    labels = label_keys(chunk[layout.label])
    rows = chunk[labels != ""]
    return rows, mix(keys.id_keys(rows, layout.ids), keys.hash_text(labels[labels != ""]))


def _added(a: _Counts, b: _Counts) -> _Counts:
    return a[0].plus(b[0]), (a[1] + b[1]) % 2**64, a[2] + b[2]


def _each_its_own(layout: Layout, chunk: pd.DataFrame) -> pd.DataFrame:
    """With a label that no other row has, any two rows with one id clash."""
    own = np.random.default_rng().integers(2**63, size=len(chunk))
    return pd.DataFrame({"key": keys.id_keys(chunk, layout.ids).view(np.int64), "label": own})


def _places_in(draw: Draw, decisions: Decisions) -> Array:
    """Each line's place in the draw, from 0. A file that is not this draw's is refused."""
    if decisions.draw is None:
        raise bad_review(
            f"{decisions.name} has no column 'draw', so it is no spot check: chosen rows prove "
            f"nothing about a rate. Draw one, or give this file as {option('review')}."
        )
    drawn_by = set(decisions.drawn_by) - {""}
    if len(decisions) and drawn_by != ({str(draw.by)} if draw.by is not None else set()):
        fix = "It has no segments, so leave out"
        if drawn_by:
            fix = f"Give {name_some(sorted(drawn_by))} as"
        raise bad_review(
            f"The spot check {decisions.name} was drawn in another way. {fix} {option('by')}."
        )
    numbers = pd.to_numeric(pd.Series(decisions.draw), errors="coerce")
    decisions.refuse(
        ((numbers % 1 != 0) | (numbers < 1) | numbers.duplicated(keep=False)).to_numpy(),
        "has a number under draw that is missing or repeated, for",
        "Keep that column as it was drawn.",
    )
    places = numbers.to_numpy(float).clip(max=draw.n_labelled + 1).astype(np.int64) - 1
    rows = draw.first(int(places.max(initial=0)) + 1)
    ids = pd.MultiIndex.from_arrays(list(keys.id_texts(rows, draw.layout.ids).values()))
    misplaced = ids.get_indexer(decisions.ids) != places
    if misplaced.sum() > len(places) / 2:
        by_place = "" if draw.layout.ids else f" {BY_PLACE}"
        raise LabelAuditError(
            f"The spot check {decisions.name} was drawn from other labels or ids than this table "
            f"has. Any change to them, corrections included, needs a fresh draw.{by_place}",
            "other_draw",
        )
    fix = "Keep draw and the ids as they were drawn."
    decisions.refuse(misplaced, "has lines that were not drawn under that number:", fix)
    seen = draw.layout.kind.keys(pd.Series(decisions.seen, dtype=object))
    typed_over = draw.layout.kind.keys(rows[draw.layout.label])[places] != seen
    decisions.refuse(typed_over, "has a label that was typed over, for", KEEP_THE_LABEL)
    return np.asarray(places)


def _unrounded_ids(draw: Draw, numbers: Array, ids: list[Array]) -> list[Array]:
    """Long ids that a spreadsheet rounded become those that were drawn under their numbers."""
    is_long = [np.array([bool(_LONG_NUMBER.fullmatch(t)) for t in part], bool) for part in ids]
    places = pd.to_numeric(pd.Series(numbers), errors="coerce").to_numpy(float) - 1
    are_places = np.all((places % 1 == 0) & (places >= 0) & (places < draw.n_labelled))
    if not np.any(is_long) or not are_places:
        return ids
    rows = draw.first(int(places.max()) + 1).iloc[places.astype(int)]
    drawn = keys.id_texts(rows, draw.layout.ids)
    unrounded = []
    for texts, originals, long in zip(ids, drawn.values(), is_long, strict=True):
        pointed = (pd.Series(each).str.replace(",", ".") for each in (texts, originals))
        seen, real = (pd.to_numeric(each, errors="coerce") for each in pointed)
        is_rounded = long & np.isclose(seen, real, _SHOWN_PRECISION, 0)
        unrounded.append(np.where(is_rounded, originals, texts))
    return unrounded
