"""Whether a review's lines still name a table's rows, once a spreadsheet or a sort has had its way."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.naming import option
from gx_label_noise.review.decisions import BY_PLACE, Decisions
from gx_label_noise.tables.hashing import hash_cells, without_far_dates
from gx_label_noise.tables.identity import id_texts
from gx_label_noise.tables.layout import Layout
from gx_label_noise.tables.lookup import columns_of
from gx_label_noise.tables.resaved import as_resaved, may_be_rewritten, restored_texts
from gx_label_noise.tables.source import Source


def row_checks(rows: pd.DataFrame, source: Source, label: Hashable) -> list[str]:
    """For rows that only their place names: a digest of each one's cells, but for its label."""
    names = [name for name in source.as_written.columns if name != label]
    if not names or not len(rows):
        return [""] * len(rows)
    return list(map(_spelled, hash_cells(columns_of(rows, (), source.as_written, names), names)))


def _spelled(key: int) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"r{key:016x}"


def require_in_place(decisions: Decisions, source: Source, layout: Layout) -> None:
    """Refuse lines whose rows have moved. A file's rows must also be unchanged.

    A program may well add or scale columns between a review and its use.
    """
    names = [name for name in source.as_written.columns if name != layout.label]
    checked = np.array([bool(re.fullmatch("r[0-9a-f]{16}", c)) for c in decisions.row_check], bool)
    checked &= (decisions.decision != "") | (decisions.draw is not None)
    if layout.ids or not names or not checked.any():
        return
    keys = np.array([int(c[1:], 16) for c in decisions.row_check[checked]], np.uint64)

    def of_chunk(chunk: pd.DataFrame, _: None) -> list[tuple[int, str]]:
        found = hash_cells(chunk, names)
        if (formerly := without_far_dates(chunk)) is not chunk:
            found = np.where(np.isin(found, keys), found, hash_cells(formerly, names))
        here = np.isin(found, keys)
        return list(
            zip(decisions.lines_of(chunk[here], layout), map(_spelled, found[here]), strict=True)
        )

    present = set(source.as_written.select(names).fold(of_chunk, add) or ())
    in_place = np.array([pair in present for pair in enumerate(decisions.row_check)])
    elsewhere = np.isin(decisions.row_check, [check for _, check in present])
    # A folder's images and an export's tasks have names of their own.
    is_numbered_file = source.is_a_file and not source.index_names
    decisions.refuse(
        checked & ~in_place & (elsewhere | is_numbered_file),
        "names rows by their place, and the table has been sorted or changed since, at",
        f"Use the table as it was exported, and give {option('id_columns')} next time. {BY_PLACE}",
    )


def restored(
    decisions: Decisions, source: Source, layout: Layout, classes: Iterable[Any]
) -> Decisions:
    """With ids and labels spelled as the table spells them: 007 for 7, and true for TRUE."""
    known = list(classes)
    texts: tuple[Array, ...] = decisions.seen, decisions.suggested, decisions.chosen
    name_of = source.names_of_codes(layout.label)
    if name_of and set(decisions.seen).isdisjoint(name_of.values()):  # it was written with codes
        texts = tuple(np.array([name_of.get(t, t) for t in each], object) for each in texts)
    seen, suggested, chosen = (layout.format.canonical(typed, known) for typed in texts)
    kept = (decisions.decision == "relabel") & (seen == chosen)
    return replace(
        decisions,
        ids=_restored_ids(decisions, source, layout.ids),
        seen=seen,
        suggested=suggested,
        chosen=chosen,
        decision=np.where(kept, "keep", decisions.decision),
    )


def _restored_ids(decisions: Decisions, source: Source, ids: Sequence[Hashable]) -> pd.MultiIndex:
    parts = [
        decisions.ids.get_level_values(at).to_numpy(object) for at in range(decisions.ids.nlevels)
    ]
    at_risk = any(may_be_rewritten(text) for part in parts for text in part)
    if not ids or not at_risk:
        return decisions.ids
    wanted = {as_resaved(text) for part in parts for text in part}

    def of_chunk(chunk: pd.DataFrame, _: None) -> list[tuple[int, str]]:
        textual = [(at, name) for at, name in enumerate(ids) if chunk[name].dtype.kind not in "iu"]
        return [
            (at, text)
            for at, name in textual
            for text in set(id_texts(chunk, [name])[str(name)])
            if as_resaved(text) in wanted
        ]

    found = source.fold(of_chunk, add) or []
    originals = ([text for level, text in found if level == at] for at in range(len(parts)))
    restored_ids = pd.MultiIndex.from_arrays(list(map(restored_texts, parts, originals)))
    return decisions.ids if restored_ids.has_duplicates else restored_ids
