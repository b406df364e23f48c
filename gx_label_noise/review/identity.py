"""Whether a review's lines still name a table's rows, once a spreadsheet or a sort has had its way."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.naming import option
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.tables.hashing import hash_cells
from gx_label_noise.tables.identity import id_texts
from gx_label_noise.tables.layout import Layout
from gx_label_noise.tables.lookup import columns_of
from gx_label_noise.tables.source import Source
from gx_label_noise.wording import spell

_NUMBER = re.compile(r"[+-]?\d{1,30}([.,]\d{1,30})?")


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
    if layout.ids or not names or not checked.any():
        return
    keys = np.array([int(c[1:], 16) for c in decisions.row_check[checked]], np.uint64)

    def of_chunk(chunk: pd.DataFrame, _: None) -> list[tuple[int, str]]:
        found = hash_cells(chunk, names)
        here = np.isin(found, keys)
        return list(
            zip(decisions.lines_of(chunk[here], layout), map(_spelled, found[here]), strict=True)
        )

    present = set(source.as_written.select(names).fold(of_chunk, add) or ())
    in_place = np.array([pair in present for pair in enumerate(decisions.row_check)])
    elsewhere = np.isin(decisions.row_check, [check for _, check in present])
    decisions.refuse(
        checked & ~in_place & (elsewhere | source.is_a_file),
        "names rows by their place, and the table has been sorted or changed since, at",
        f"Use the table as it was exported, and give {option('id_columns')} next time.",
    )


def _as_a_spreadsheet_sees(text: str) -> str:
    """Equal for texts that saving in a spreadsheet, or in another encoding, turns into each other."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return str(Fraction(text.replace(",", ".")))
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.encode("ascii", "replace").decode()


def _restored(texts: Array, originals: Iterable[str]) -> Array:
    """Each text that is no original becomes the only original that it could have come from."""
    known, candidates = set(originals), defaultdict(list)
    for original in known:
        candidates[_as_a_spreadsheet_sees(original)].append(original)

    def restore(text: str) -> str:
        if text in known or not (text.isascii() or "\ufffd" in text):
            return text
        found = candidates.get(_as_a_spreadsheet_sees(text), ())
        return found[0] if len(found) == 1 else text

    return np.array(list(map(restore, texts)), object)


def restored(
    decisions: Decisions, source: Source, layout: Layout, classes: Iterable[Any]
) -> Decisions:
    """With ids and labels spelled as the table spells them: 007 for 7, and true for TRUE."""
    names = [spell(value) for value in classes]
    seen, chosen = (_restored(texts, names) for texts in (decisions.seen, decisions.chosen))
    kept = (decisions.decision == "relabel") & (seen == chosen)
    return replace(
        decisions,
        ids=_restored_ids(decisions, source, layout.ids),
        seen=seen,
        chosen=chosen,
        decision=np.where(kept, "keep", decisions.decision),
    )


def _restored_ids(decisions: Decisions, source: Source, ids: Sequence[Hashable]) -> pd.MultiIndex:
    parts = [
        decisions.ids.get_level_values(at).to_numpy(object) for at in range(decisions.ids.nlevels)
    ]
    at_risk = any(_NUMBER.fullmatch(text) or "\ufffd" in text for part in parts for text in part)
    if not ids or not at_risk:
        return decisions.ids
    wanted = {_as_a_spreadsheet_sees(text) for part in parts for text in part}

    def of_chunk(chunk: pd.DataFrame, _: None) -> list[tuple[int, str]]:
        textual = [(at, name) for at, name in enumerate(ids) if chunk[name].dtype.kind not in "iu"]
        return [
            (at, text)
            for at, name in textual
            for text in set(id_texts(chunk, [name])[str(name)])
            if _as_a_spreadsheet_sees(text) in wanted
        ]

    found = source.fold(of_chunk, add) or []
    originals = ([text for level, text in found if level == at] for at in range(len(parts)))
    restored_ids = pd.MultiIndex.from_arrays(list(map(_restored, parts, originals)))
    return decisions.ids if restored_ids.has_duplicates else restored_ids
