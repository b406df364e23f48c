"""Guessing a row's label from the other rows that share its values in a few columns."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array, count_table


def cells_of(columns: Iterable[Array]) -> Array:
    """A code for each combination of the columns' codes."""
    return np.asarray(reduce(lambda a, b: pd.factorize(a * (b.max() + 1) + b)[0], columns))


def guess_by_cell(cell: Array, codes: Array) -> Array:
    """The commonest class among the other rows of each row's cell; -1 if there are none."""
    counts = count_table(cell, codes, (cell.max() + 1, codes.max() + 1))
    top, most = counts.argmax(axis=1), counts.max(axis=1)
    counts[np.arange(len(top)), top] = 0
    second, next_most = counts.argmax(axis=1), counts.max(axis=1)
    outvoted = (codes == top[cell]) & (most <= next_most)[cell]
    alone = (most + next_most == 1)[cell]
    return np.where(alone, -1, np.where(outvoted, second[cell], top[cell]))
