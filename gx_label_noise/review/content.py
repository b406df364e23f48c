"""A row's identity: what its reviewer saw.

Each line of a review carries a check of its row. The gate, `apply`, `review` and the page all go by it, so
ids that now name other rows, and values that a bad join has moved, take nobody's decision with them.

A program may still add, drop or rescale columns between a review and its use. So a check has a part for
each column: a digest of its name, one of the cell, and for a number its rank among the review's lines.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data import values
from gx_label_noise.data.classes import as_resaved, may_be_rewritten, restored_texts
from gx_label_noise.data.images import UnreadableImage, content_of, digest_of, holds_images
from gx_label_noise.data.keys import hash_cells, id_texts, text_digests
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import option
from gx_label_noise.old_formats import require_in_place, require_unmoved
from gx_label_noise.review.decisions import BY_PLACE, Decisions
from gx_label_noise.wording import BYTES, name_some

_PART = re.compile(r"k([0-9a-f]{8})([0-9a-f]{4})([0-9a-f]{2}|tt|nn|ii)")
"""It starts with a letter, so that no spreadsheet takes it for a number. sheet.js reads it too."""
_TEXT, _BLANK, _IMAGE = "tt", "nn", "ii"
_RANKS = 256
_CHECKED_COLUMNS = 16
"""Those that best tell rows apart. More would add little but length."""
_ROWS_TO_CHOOSE_BY = 200
_DIGITS = 6
"""A float32 keeps these through a text file."""
_LEAST_IN_ORDER = 4
"""Other rows' numbers would fall in the same order by chance once in 24 times, in each column."""
_AS_READERS_TAKE = {
    **dict.fromkeys(["NA", "N/A", "#N/A", "<NA>", "NAN", "NULL", "NONE"], ""),
    "TRUE": "1",
    "FALSE": "0",
}


def checked_columns(rows: pd.DataFrame) -> list[Hashable]:
    """Of the columns that a reviewer is given. Nobody reads a vector, so one counts only if nothing else can."""
    rows = rows[:_ROWS_TO_CHOOSE_BY]
    variety = {name: len(np.unique(hash_cells(rows, [name]))) for name in rows}
    readable = [name for name in rows if values.kind_of(values.plain(rows[name])) != "vector"]
    names = readable if any(variety[name] > 1 for name in readable) else list(rows)

    def telling(name: Hashable) -> tuple[int, bool]:
        return variety[name], rows[name].dtype.kind not in "iuf"

    return sorted(names, key=telling, reverse=True)[:_CHECKED_COLUMNS]


def content_checks(
    rows: pd.DataFrame, ids: Sequence[Hashable], source: Source, names: Sequence[Hashable]
) -> list[str]:
    """For each of some rows of `source`, by its cells in those columns."""
    checks = np.full(len(rows), "", object)
    if names and len(rows):
        for name, column in columns_of(rows, ids, source.as_written, names).items():
            digests, _, ranks = _cells_of(column, source.folder)
            checks += f"k{_tag(name)}" + digests + ranks
    return list(checks)


def changed_columns(
    decisions: Decisions, origin: Source, read: Source, layout: Layout
) -> dict[Hashable, Array]:
    """For each column of `origin` that differs from what was reviewed, the lines where it does."""
    parts = [{tag: rest for tag, *rest in _PART.findall(c)} for c in decisions.content_check]
    tags = {tag for line in parts for tag in line}
    names = [name for name in origin.columns if _tag(name) in tags and name != layout.label]
    if not names or (rows := decisions.rows_in(read, layout)).empty:
        return {}
    lines, changed = decisions.lines_of(rows, layout), {}
    for name, column in columns_of(rows, layout.ids, origin.as_written, names).items():
        then = [parts[line].get(_tag(name), ["", ""]) for line in lines]
        differs = _differing(_cells_of(column, origin.folder), *np.array(then, object).T)
        if differs.any():
            changed[name] = np.isin(np.arange(len(decisions)), lines[differs])
    return changed


def _differing(now: tuple[Array, Array, Array], digests: Array, ranks: Array) -> Array:
    """Which cells are not those that had these digests and ranks."""
    new_digests, numbers, new_ranks = now
    was_a_number, is_a_number = ~np.isin(ranks, ["", _TEXT, _BLANK, _IMAGE]), np.isfinite(numbers)
    # Text that has been parsed or encoded since, or the other way round, cannot be compared.
    is_retyped = (was_a_number & (new_ranks == _TEXT)) | ((ranks == _TEXT) & is_a_number)
    # Nor can an image whose path leads to no file from here.
    is_out_of_reach = (ranks == _IMAGE) & (new_ranks == _TEXT)
    differs = (digests != "") & (new_digests != digests) & ~is_retyped & ~is_out_of_reach
    if _are_in_order(numbers[was_a_number], ranks[was_a_number]):
        differs &= ~is_a_number  # rescaled, and perhaps with its blanks filled in
    return np.asarray(differs, bool)


def _are_in_order(numbers: Array, ranks: Array) -> bool:
    if len(numbers) < _LEAST_IN_ORDER or not np.isfinite(numbers).all():
        return False
    by_rank = pd.Series(numbers).groupby(ranks)
    lowest, highest = by_rank.min().to_numpy(), by_rank.max().to_numpy()
    is_flattened = 2 * len(np.unique(lowest)) <= len(lowest)
    return bool(np.all(highest[:-1] <= lowest[1:]) and not is_flattened)


def _cells_of(column: pd.Series, folder: Path | None) -> tuple[Array, Array, Array]:
    """A column's digests, numbers and ranks, which are the same in any file, frame or engine."""
    cells = values.plain(column)
    if values.kind_of(cells) == "vector":
        cells = cells.map(lambda vector: vector[0] if len(vector) else None, na_action="ignore")
    texts = pd.Series(list(map(_tidied, values.as_text(cells))), dtype=object)
    numbers = values.as_numbers(texts.where(texts != "")).copy()
    is_a_date = texts.str.fullmatch(values.ISO_DATE).to_numpy(bool)
    numbers[is_a_date] = np.floor(values.as_seconds(texts[is_a_date]))
    is_a_number, spelled = np.isfinite(numbers), texts.to_numpy(object, copy=True)
    spelled[is_a_number] = list(map(_spelled, numbers[is_a_number]))

    distinct, places = np.unique(numbers[is_a_number], return_inverse=True)
    digests, ranks = text_digests(spelled, 4), np.where(spelled == "", _BLANK, _TEXT).astype(object)
    ranks[is_a_number] = [f"{place * _RANKS // len(distinct):02x}" for place in places]
    # An image counts by its bytes, since tomorrow's files may have today's names.
    for place, content in enumerate(map(content_of, column) if holds_images(column) else ()):
        with suppress(UnreadableImage):
            if isinstance(content, (str, *BYTES)):
                digests[place], ranks[place] = digest_of(content, folder).hex()[:4], _IMAGE
    return digests, numbers, ranks


def _tidied(text: str) -> str:
    """Case and spacing change no meaning. A vector's first number stands for it."""
    if re.fullmatch(values.VECTOR_TEXT, text):
        text = re.split(r"[,\]]", text[1:], maxsplit=1)[0]
    text = " ".join(text.upper().split())
    return _AS_READERS_TAKE.get(text, text)


def _spelled(number: float) -> str:
    return f"{number + 0:.0f}" if number.is_integer() else f"{number:.{_DIGITS}g}"


def _tag(name: Hashable) -> str:
    """Long enough that no other column of a wide table has the same one."""
    return str(text_digests([str(name)], 8)[0])


def as_reviewed(
    decisions: Decisions, origin: Source, read: Source, layout: Layout, *, leave_out: bool
) -> Decisions:
    """Refuse decisions on rows that hold other content now, or else `leave_out` those decisions."""
    require_in_place(decisions, origin, layout)
    require_unmoved(decisions, origin, layout)
    changed = changed_columns(decisions, origin, read, layout)
    if not changed:
        return decisions
    is_other = np.any(list(changed.values()), axis=0) & (decisions.decision != "")
    if leave_out:
        return decisions.without(is_other)
    fix = "Use the table that was reviewed, or delete those lines."
    if decisions.draw is not None:
        fix = f"Use the table that was drawn from, or have those rows reviewed again with {option('extend')}."
    by_place = f" If the rows were sorted, give {option('id_columns')} next time. {BY_PLACE}"
    decisions.refuse(
        is_other,
        f"is of other rows than the table has now: {name_some(list(changed))} has changed or moved, for",
        fix + by_place * (not layout.ids),
    )
    return decisions


def restored(
    decisions: Decisions, source: Source, layout: Layout, classes: Sequence[Any]
) -> Decisions:
    """With ids and labels spelled as the table spells them: 007 for 7, and true for TRUE."""
    texts: tuple[Array, ...] = decisions.seen, decisions.suggested, decisions.chosen
    name_of = source.names_of_codes(layout.label)
    if name_of and set(decisions.seen).isdisjoint(name_of.values()):  # it was written with codes
        texts = tuple(np.array([name_of.get(t, t) for t in each], object) for each in texts)
    seen, suggested, chosen = (layout.kind.canonical(typed, classes) for typed in texts)
    kept = (decisions.decision == "relabel") & (seen == chosen)
    return replace(
        decisions,
        is_by_place=not layout.ids,
        ids=_restored_ids(decisions, source, layout.ids),
        seen=seen,
        suggested=suggested,
        chosen=chosen,
        decision=np.where(kept, "keep", decisions.decision),
    )


def _restored_ids(decisions: Decisions, source: Source, ids: Sequence[Hashable]) -> pd.MultiIndex:
    levels = range(decisions.ids.nlevels)
    parts = [decisions.ids.get_level_values(at).to_numpy(object) for at in levels]
    at_risk = any(may_be_rewritten(text) for part in parts for text in part)
    if not ids or not at_risk:
        return decisions.ids
    wanted = {as_resaved(text) for part in parts for text in part}

    def of_chunk(chunk: pd.DataFrame) -> Iterator[tuple[int, str]]:
        for at, name in enumerate(ids):
            if chunk[name].dtype.kind not in "iu":
                texts = set(id_texts(chunk, [name])[str(name)])
                yield from ((at, text) for text in texts if as_resaved(text) in wanted)

    found = source.collect(of_chunk)
    originals = ([text for level, text in found if level == at] for at in levels)
    restored_ids = pd.MultiIndex.from_arrays(list(map(restored_texts, parts, originals)))
    return decisions.ids if restored_ids.has_duplicates else restored_ids
