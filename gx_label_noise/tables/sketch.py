"""A sketch of a table's rows, which shows whether a later table has the same ones.

It holds the lowest of the rows' 64-bit keys. They are a random sample, and the same sample in any table
that has those rows, whatever their order or labels.
"""

from collections.abc import Hashable, Iterable
from textwrap import wrap

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.tables.hashing import hash_text

SKETCHED_ROWS = 24
"""Enough to tell most of the rows from few of them."""


def lowest(*keys: Array) -> Array:
    return np.unique(np.concatenate(keys))[:SKETCHED_ROWS]


def spelled(keys: Array, columns: Iterable[Hashable]) -> str:
    """After a key for the columns, since keys of other columns cannot be compared."""
    of_columns = hash_text(sorted(map(str, columns))).sum(keepdims=True)
    return "".join(f"{key:016x}" for key in [*of_columns.tolist(), *keys.tolist()])


def share_kept(earlier: str, later: str) -> float | None:
    """About how many of the earlier table's rows the later one has. None if they cannot be compared."""
    (columns, *then), (columns_now, *now) = wrap(earlier, 16), wrap(later, 16)
    if columns != columns_now:
        return None
    if (
        len(now) == SKETCHED_ROWS
    ):  # the later table may have higher keys, which its sketch does not show
        then = [key for key in then if key <= now[-1]]
    return len(set(then) & set(now)) / max(len(then), 1)
