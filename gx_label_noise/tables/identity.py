"""What names a row: its id columns, or else its index."""

from collections.abc import Hashable, Sequence

import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.tables.values import as_text, plain


def id_values(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, pd.Series]:
    if ids:
        return {str(name): rows[name] for name in ids}
    index = rows.index
    names = [
        name or ("row" if index.nlevels == 1 else f"row_{at}")
        for at, name in enumerate(index.names)
    ]
    return {str(name): index.get_level_values(at).to_series() for at, name in enumerate(names)}


def id_texts(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, Array]:
    return {name: as_text(plain(values)) for name, values in id_values(rows, ids).items()}


def heading(name: Hashable, taken: Sequence[str]) -> Hashable:
    """A user's column name, set apart from our own headings."""
    return f"{name}_column" if name in taken else name
