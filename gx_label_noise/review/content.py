"""Whether the drawn rows still hold what the reviewer saw.

A program may add, scale or parse columns between a review and its use, and that is no fault. But values
that have moved to other rows, as after a bad join, leave labels that nobody has reviewed.
"""

from collections.abc import Hashable, Sequence
from operator import or_

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.hashing import hash_text
from gx_label_noise.tables.lookup import columns_of
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.values import as_text, plain
from gx_label_noise.wording import name_some

CHECKED_ROWS = 15
"""An accident that moves values moves most of them, so the first lines show it."""
_CHECKED_COLUMNS = 12
"""Those with the most distinct values. Each takes 13 characters of a cell."""
_LEAST_MOVED = 0.2
"""The share of the checked rows that must have changed. A few edited cells are no accident."""
_FOUND_ELSEWHERE = 0.8
"""The share of the changed values that must still be in their column."""


def _digests(texts: Array, digits: int = 8) -> list[str]:
    return [f"{key:016x}"[:digits] for key in hash_text(texts).tolist()]


def _of_cells(values: pd.Series) -> list[str]:
    return _digests(as_text(plain(values)))


def _tags(names: Sequence[Hashable]) -> list[str]:
    return _digests(np.array(list(map(str, names)), object), 4)


def content_checks(content: pd.DataFrame) -> list[str]:
    """For the first rows: a digest of each cell after one of its column's name. No spreadsheet reads it."""
    digests = {name: _of_cells(content[name][:CHECKED_ROWS]) for name in content.columns}
    names = sorted(digests, key=lambda name: -len(set(digests[name])))[:_CHECKED_COLUMNS]
    cells = [
        [f"c{tag}{each}" for each in digests[n]] for n, tag in zip(names, _tags(names), strict=True)
    ]
    checks = list(map("".join, zip(*cells, strict=True)))
    return checks + [""] * (len(content) - len(checks))


def require_unmoved(
    name: str, checks: Array, rows: pd.DataFrame, ids: Sequence[Hashable], source: Source
) -> None:
    """`rows` are the drawn rows that `checks` were written for."""
    rows, checks = rows[checks != ""], checks[checks != ""]
    then = pd.DataFrame(
        [
            {check[at + 1 : at + 5]: check[at + 5 : at + 13] for at in range(0, len(check), 13)}
            for check in checks
        ]
    )
    tag_of = {
        n: tag for n, tag in zip(source.columns, _tags(source.columns), strict=True) if tag in then
    }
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
