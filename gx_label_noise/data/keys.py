"""What tells rows apart: their ids, and 64-bit keys that are equal for equal values on any engine."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from textwrap import wrap

import numpy as np
import pandas as pd

from gx_label_noise.data import values
from gx_label_noise.detectors.arrays import Array, hash_matrix, mix
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.wording import spell


def hash_text(texts: Iterable[str] | Array) -> Array:
    return np.asarray(pd.util.hash_array(np.asarray(texts, object), categorize=False))


def text_digests(texts: Iterable[str] | Array, digits: int) -> Array:
    """The first hexadecimal digits of each text's key."""
    return np.array([f"{key:016x}"[:digits] for key in hash_text(texts).tolist()], object)


def _hash_numbers(numbers: Array) -> Array:
    """0 stands for a missing value of any type."""
    bits = (numbers + 0.0).view(np.uint64)
    return np.where(np.isnan(numbers), np.uint64(0), ~bits)


def _hash_column(column: pd.Series) -> Array:
    kind = values.kind_of(column)
    if kind == "vector":
        with suppress(LabelAuditError):  # vectors of several lengths are hashed as text
            vectors = values.as_vectors(column)
            return hash_matrix(np.where(gaps := np.isnan(vectors), 0, vectors)) * ~gaps.all(axis=1)
    if kind == "date":
        return _hash_numbers(values.as_seconds(column))
    if kind in ("bool", "number"):
        keys = _hash_numbers(values.as_numbers(column))
        for place, value in values.large_integers(column).items():
            keys[place] ^= np.uint64((value - int(float(value))) % 2**64)  # what a float loses
        return keys
    codes, distinct = values.levels(column)
    texts = pd.Series([spell(value) for value in distinct], dtype=object)
    keys = hash_text(texts.to_numpy())
    # SQLite returns dates as text, and a mixed column may be all numbers in another chunk.
    dated = texts.str.fullmatch(values.ISO_DATE).to_numpy(bool)
    keys[dated] = _hash_numbers(values.as_seconds(texts[dated]))
    numeric = np.array([isinstance(value, values.NUMBERS) for value in distinct], bool)
    keys[numeric] = _hash_numbers(distinct[numeric].astype(np.float64))
    return np.append(keys, np.uint64(0))[codes]


def has_any_value(rows: pd.DataFrame, columns: Iterable[Hashable]) -> Array:
    found = np.zeros(len(rows), bool)
    for name in columns:
        found[~found] = _hash_column(values.plain(rows[name][~found])) != 0
    return found


def hash_cells(rows: pd.DataFrame, columns: Iterable[Hashable]) -> Array:
    """The sum of the hashes of each row's cells, so that the columns' order does not matter."""
    keys = np.zeros(len(rows), np.uint64)
    for name in columns:
        keys += mix(_hash_column(values.plain(rows[name])), hash_text([str(name)]))
    return keys


def seeded(keys: Array, seed: int) -> Array:
    return mix(keys, np.array([seed]))


def hash_rows(rows: pd.DataFrame, columns: Iterable[Hashable], seed: int = 0) -> Array:
    """A 64-bit key per row, from its values in `columns`."""
    return seeded(hash_cells(rows, columns), seed)


def index_headings(index: pd.Index) -> list[str]:
    unnamed = ["row"] if index.nlevels == 1 else [f"row_{at}" for at in range(index.nlevels)]
    return [str(name or other) for name, other in zip(index.names, unnamed, strict=True)]


def id_values(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, pd.Series]:
    if ids:
        return {str(name): rows[name] for name in ids}
    names = index_headings(rows.index)
    return {name: rows.index.get_level_values(at).to_series() for at, name in enumerate(names)}


def id_texts(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, Array]:
    return {name: values.as_text(values.plain(part)) for name, part in id_values(rows, ids).items()}


def id_keys(rows: pd.DataFrame, ids: Sequence[Hashable]) -> Array:
    """A 64-bit key for each row's name."""
    return reduce(mix, map(hash_text, id_texts(rows, ids).values()))


def row_names(rows: pd.DataFrame, ids: Sequence[Hashable]) -> list[str]:
    return [" / ".join(parts) for parts in zip(*id_texts(rows, ids).values(), strict=True)]


def heading(name: Hashable, taken: Sequence[str]) -> Hashable:
    """A user's column name, set apart from our own headings."""
    return f"{name}_column" if name in taken else name


# A sketch of a table's rows, which shows whether a later table has the same ones.
#
# It holds the lowest of the rows' 64-bit keys. They are a random sample, and the same sample in any table
# that has those rows, whatever their order or labels.

SKETCHED_ROWS = 24
"""Enough to tell most of the rows from few of them."""


def lowest_keys(*keys: Array) -> Array:
    return np.unique(np.concatenate(keys))[:SKETCHED_ROWS]


def sketch_text(keys: Array, columns: Iterable[Hashable]) -> str:
    """After a key for the columns, since keys of other columns cannot be compared."""
    of_columns = hash_text(sorted(map(str, columns))).sum(keepdims=True)
    return "".join(f"{key:016x}" for key in [*of_columns.tolist(), *keys.tolist()])


def share_kept(earlier: str, later: str) -> float | None:
    """About how many of the earlier table's rows the later one has. None if they cannot be compared."""
    (columns, *then), (columns_now, *now) = wrap(earlier, 16), wrap(later, 16)
    if columns != columns_now:
        return None
    # The later table may have higher keys, which its sketch does not show.
    if len(now) == SKETCHED_ROWS:
        then = [key for key in then if key <= now[-1]]
    return len(set(then) & set(now)) / max(len(then), 1)
