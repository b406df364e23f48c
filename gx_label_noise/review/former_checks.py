"""Verifying the checks in reviews that earlier releases wrote: `row_check`, and a `content_check` of "c" parts."""

import re
from collections.abc import Hashable, Sequence
from operator import add, or_

import numpy as np
import pandas as pd

from gx_label_noise.data.keys import hash_cells, hash_text, without_far_dates
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.data.values import as_text, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.review.content import reviewed_rows
from gx_label_noise.review.decisions import BY_PLACE, Decisions
from gx_label_noise.wording import name_some

_LEAST_MOVED = 0.2
"""The share of the checked rows that must have changed. A few edited cells are no accident."""
_FOUND_ELSEWHERE = 0.8
"""The share of the changed values that must still be in their column."""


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


def _digests(texts: Array, digits: int = 8) -> list[str]:
    return [f"{key:016x}"[:digits] for key in hash_text(texts).tolist()]


def _of_cells(values: pd.Series) -> list[str]:
    return _digests(as_text(plain(values)))


def _tags(names: Sequence[Hashable]) -> list[str]:
    return _digests(np.array(list(map(str, names)), object), 4)


def require_unmoved(decisions: Decisions, source: Source, layout: Layout) -> None:
    """Refuse a spot check whose values are now in other rows."""
    is_checked = np.array([check.startswith("c") for check in decisions.content_check], bool)
    if not is_checked.any():
        return
    rows, name, ids = reviewed_rows(decisions, source, layout), decisions.name, layout.ids
    rows = rows[is_checked[decisions.lines_of(rows, layout)]]
    checks = decisions.content_check[decisions.lines_of(rows, layout)]
    then = pd.DataFrame(
        [
            {check[at + 1 : at + 5]: check[at + 5 : at + 13] for at in range(0, len(check), 13)}
            for check in checks
        ]
    )
    tags = pd.Series(_tags(source.columns), list(source.columns))
    # These tags are short, and one that two columns share says nothing of either.
    tag_of = tags[tags.isin(list(then)) & ~tags.duplicated(keep=False)].to_dict()
    if not tag_of:
        return
    now, moved = columns_of(rows, ids, source, list(tag_of)), []
    for column, tag in tag_of.items():
        lost = then[tag][then[tag].to_numpy() != _of_cells(now[column])]
        if (
            len(lost) >= _LEAST_MOVED * len(rows)
            and _share_found(lost, column, source) >= _FOUND_ELSEWHERE
        ):
            moved.append(column)
    if moved:
        raise LabelAuditError(
            f"The values of {name_some(moved)} have moved to other rows since the spot check {name} was "
            "drawn, so the reviewer saw other rows than these. Check the join or the sort that moved them.",
            "other_draw",
        )


def _share_found(digests: pd.Series, column: Hashable, source: Source) -> float:
    wanted = set(digests)
    found = source.select([column]).fold(
        lambda chunk, _: wanted & set(_of_cells(chunk[column])), or_
    )
    return float(digests.isin(found or ()).mean())
