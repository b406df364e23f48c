"""An order for a table's columns that depends on their values, and on neither their names nor places.

Forests draw columns by their position, so the order must not change when a column is renamed.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.roles import Column
from gx_label_noise.tables.values import as_numbers, as_seconds, as_text, as_vectors, plain


def in_order_of_values(rows: pd.DataFrame, columns: Sequence[Column]) -> list[Column]:
    """By role, then by the shape of the column's distribution, and then by its ties to the others."""
    ranks = [_ranks(plain(rows[column.name]), column.role) for column in columns]
    together = sum(each * np.abs(each).mean() for each in ranks)

    def key(place: int) -> tuple[str, float, float]:
        shape, ties = np.mean(ranks[place] ** 3), np.mean(ranks[place] * together**3)
        # Some engines hold booleans as numbers.
        return (
            str(columns[place].role).replace("bool", "number"),
            round(float(shape), 9),
            round(float(ties), 9),
        )

    return [columns[place] for place in sorted(range(len(columns)), key=key)]


def _ranks(values: pd.Series, role: str | None) -> Array:
    """A number for each row, from -0.5 to 0.5, that no change of units or of spelling moves."""
    if role in ("number", "bool", "date"):
        numbers = as_seconds(values) if role == "date" else as_numbers(values)
    elif role == "embedding":
        numbers = as_vectors(values)[:, 0]
    elif role == "image":
        numbers = np.zeros(len(values))
    elif role == "text":
        numbers = np.array([len(text) for text in as_text(values)])
    else:
        codes = pd.factorize(as_text(values))[0]
        numbers = np.bincount(codes)[codes]
    return np.asarray(pd.Series(numbers).rank(pct=True, na_option="top") - 0.5)
