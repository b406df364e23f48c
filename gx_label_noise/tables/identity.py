"""What names a row: its id columns, or else its index."""

from collections.abc import Hashable, Sequence
from functools import reduce

import pandas as pd

from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.tables.hashing import hash_text
from gx_label_noise.tables.values import as_text, plain


def index_headings(index: pd.Index) -> list[str]:
    unnamed = ["row"] if index.nlevels == 1 else [f"row_{at}" for at in range(index.nlevels)]
    return [str(name or other) for name, other in zip(index.names, unnamed, strict=True)]


def id_values(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, pd.Series]:
    if ids:
        return {str(name): rows[name] for name in ids}
    index = rows.index
    names = index_headings(index)
    return {str(name): index.get_level_values(at).to_series() for at, name in enumerate(names)}


def id_texts(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, Array]:
    return {name: as_text(plain(values)) for name, values in id_values(rows, ids).items()}


def id_keys(rows: pd.DataFrame, ids: Sequence[Hashable]) -> Array:
    """A 64-bit key for each row's name."""
    return reduce(mix, map(hash_text, id_texts(rows, ids).values()))


def row_names(rows: pd.DataFrame, ids: Sequence[Hashable]) -> list[str]:
    return [" / ".join(parts) for parts in zip(*id_texts(rows, ids).values(), strict=True)]


def heading(name: Hashable, taken: Sequence[str]) -> Hashable:
    """A user's column name, set apart from our own headings."""
    return f"{name}_column" if name in taken else name
