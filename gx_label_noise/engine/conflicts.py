"""Rows whose features repeat under another label, found by hashing in linear time."""

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.keys import has_any_value, hash_rows, hash_text
from gx_label_noise.data.labels import LabelFormat
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.values import as_text, stack
from gx_label_noise.detectors.arrays import Array, look_up
from gx_label_noise.engine.copies import Copies
from gx_label_noise.engine.grading import Grades
from gx_label_noise.engine.images import by_content
from gx_label_noise.engine.listing import Listing
from gx_label_noise.engine.table import Table
from gx_label_noise.engine.tally import MAX_LISTED
from gx_label_noise.results.findings import Finding, blank_rows_finding
from gx_label_noise.results.plain import plain_value

MAX_CONFLICTS = 100_000
"""The most conflicts whose rows are brought into one process from a table that is not in memory."""
_LISTED_PAIRS = 20
"""Twice as many as a chart shows."""


@dataclass(frozen=True)
class ConflictSearch:
    """The conflicts of a table, and their rows.

    Attributes:
        n_compared, n_blank: The labelled rows that have a feature value, and those that have none.
        rows: The rows of the listed conflicts, largest conflict first and within it the dissenters. The
            suggestion is the conflict's commonest label, and the score the share of it that disagrees.
        number: Each listed row's conflict, counted from 1.
    """

    n_conflicts: int
    n_rows: int
    n_compared: int
    n_blank: int
    rows: Listing
    number: Array

    @property
    def findings(self) -> list[Finding]:
        found = [blank_rows_finding(self.n_blank)] if self.n_blank else []
        if len(self.rows) < self.n_rows:
            message = f"Only {len(self.rows):,} of the conflicting rows are listed."
            found.append(Finding("list_cut", message))
        return found

    def first_rows(self, conflicts: int | None, each: int | None) -> Array:
        """Positions of at most `each` rows of the first `conflicts` conflicts. None is no limit."""
        within = np.arange(len(self.number)) - np.searchsorted(self.number, self.number)
        return np.flatnonzero(
            (self.number <= (np.inf if conflicts is None else conflicts))
            & (within < (np.inf if each is None else each))
        )

    def dissent(self, format: LabelFormat) -> pd.DataFrame:
        """The commonest pairs of a row's label and its conflict's commonest label."""
        names = ["label", "suggested_label"]
        labels = (
            map(plain_value, format.parsed(self.rows.grades[name]).astype(object)) for name in names
        )
        differs = np.not_equal(*(format.keys(self.rows.grades[name]) for name in names))
        counts = Counter(compress(zip(*labels, strict=True), differs))
        pairs = [(*pair, rows) for pair, rows in counts.most_common(_LISTED_PAIRS)]
        return pd.DataFrame(pairs, columns=[*names, "rows"])


def _keyed(
    layout: Layout, features: list[Any], copies: Copies | None, digested: Any, chunk: pd.DataFrame
) -> pd.DataFrame:
    labels = layout.format.keys(chunk[layout.label])
    chunk = chunk if copies else digested(chunk)
    keys = copies.heads_of(chunk) if copies else hash_rows(chunk, features)
    keyed = pd.DataFrame({"key": keys.view(np.int64), "label": hash_text(labels).view(np.int64)})
    return keyed[(labels != "") & has_any_value(chunk, features)]


class _Picked(NamedTuple):
    """The keys and labels of the rows in listed conflicts, their cells, and a count of all rows compared."""

    keyed: pd.DataFrame
    cells: pd.DataFrame
    n_compared: int


def _pick(keyed: Any, wanted: Array, columns: list[Any], chunk: pd.DataFrame, _: None) -> _Picked:
    compared = keyed(chunk.reset_index(drop=True))
    found = compared[look_up(wanted, compared["key"].to_numpy()) >= 0]
    return _Picked(found, chunk.iloc[found.index][columns], len(compared))


def _joined(most: int | None, a: _Picked, b: _Picked) -> _Picked:
    keyed, cells = stack([a.keyed, b.keyed]), stack([a.cells, b.cells])
    return _Picked(keyed.iloc[:most], cells.iloc[:most], a.n_compared + b.n_compared)


def find_conflicts(
    table: Table, left_out: Collection[Hashable], copies: Copies | None
) -> ConflictSearch:
    """With `copies`, rows count as equal to their near copies."""
    layout = table.layout
    features = [column.name for column in table.features if column.name not in left_out]
    digested = partial(by_content, names=table.images, folder=table.origin.folder)
    keyed = partial(_keyed, layout, features, copies, digested)
    in_memory = table.source.in_memory
    clashes = table.source.clashes(keyed, table.census.n_rows if in_memory else MAX_CONFLICTS)
    columns = list(dict.fromkeys([layout.label, *layout.ids, *layout.carried]))
    pick = partial(_pick, keyed, np.sort(clashes.keys), columns)
    picked = table.source.fold(pick, partial(_joined, None if in_memory else MAX_LISTED))
    assert picked is not None
    found, cells = picked.keyed.reset_index(drop=True), picked.cells

    number = pd.Index(clashes.keys).get_indexer(found["key"]) + 1
    agreeing = found.groupby(["key", "label"])["key"].transform("size")
    # Of labels that are as common as each other, the first class wins, or else the lowest hash.
    strata = layout.format.strata(cells[layout.label], table.census)
    ranked = found.iloc[np.lexsort([found["label"], strata, -agreeing])].reset_index(names="row")
    commonest = ranked.groupby("key")["row"].first()[found["key"]].to_numpy()
    score = 1 - (agreeing / found.groupby("key")["key"].transform("size")).to_numpy(float)
    grades = Grades.of_suspects(score, cells[layout.label].to_numpy(object)[commonest]).to_frame(
        cells[layout.label], layout.format
    )
    order = np.lexsort([*(as_text(cells[name]) for name in reversed(layout.ids)), -score, number])
    rows = Listing(grades, cells, found["key"].to_numpy()).take(order)
    n_blank = table.census.n_labelled - picked.n_compared
    return ConflictSearch(
        clashes.n_keys, clashes.n_rows, picked.n_compared, n_blank, rows, number[order]
    )
