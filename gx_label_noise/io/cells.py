"""From a file's text to numbers, dates and vectors. Cells that are none of those keep their text."""

import json
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.dates import read_dates
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.io.numbers import read_numbers, usual_decimal
from gx_label_noise.tables.classes import class_key
from gx_label_noise.tables.values import VECTOR_TEXT, levels
from gx_label_noise.wording import SEQUENCES

_MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat", "?", "-", "\\n")
_PROBED_ROWS = 300
"""Enough to show what a column holds."""
_LEAST_SHARE = 0.2
"""With fewer numbers or dates than this, a column keeps its text."""
_PLAINEST = r"-?(0|[1-9]\d{0,13})(\.\d+)?([eE][+-]?\d{1,2})?"
"""No code such as 007, and no id that is too long for a float."""


def without_missing(column: pd.Series, options: FileOptions) -> pd.Series:
    """Blank where the user has said that a value means none."""
    if not options.missing:
        return column
    given = set(map(class_key, options.missing))
    codes, values = levels(column)
    absent = np.array([*(class_key(value).strip() in given for value in values), False])[codes]
    return column.astype(object).mask(absent) if absent.any() else column


def without_lists_of_one(labels: pd.Series) -> pd.Series:
    """A list of one label in every row that has any is one class per row."""
    present = labels.dropna() if labels.dtype == object else ()
    if len(present) and all(isinstance(cell, SEQUENCES) and len(cell) <= 1 for cell in present):
        return labels.map(lambda cell: cell[0] if len(cell) else None, na_action="ignore")
    return labels


def _texts_in(column: pd.Series, options: FileOptions) -> pd.Series:
    """The trimmed cells that are text. In Excel and JSON, each cell has its own type."""
    if not isinstance(column.dtype, pd.StringDtype):
        is_text = column.dtype == object and np.array([isinstance(c, str) for c in column], bool)
        column = column[is_text & np.ones(len(column), bool)]
    texts = column.astype("string[pyarrow]").fillna("").str.strip()
    return texts.mask(texts.isin(options.missing), "")


def _present(texts: pd.Series) -> pd.Series:
    return texts[~texts.str.lower().isin(_MISSING)]


def decimal_in(columns: Iterable[pd.Series], options: FileOptions) -> str | None:
    """The decimal mark of a file's columns, if they show one."""
    heads = [column.iloc[:_PROBED_ROWS] for column in columns]
    if not any(
        isinstance(cell, str) and "," in cell for head in heads for cell in head.to_numpy(object)
    ):
        return None
    starts = [_present(_texts_in(head, options)) for head in heads]
    if not any(texts.str.fullmatch(r"[^,]*\d,\d[^,]{0,12}").any() for texts in starts):
        return None
    return usual_decimal(starts)


def _is_plainly_numeric(column: pd.Series) -> bool:
    """Most columns are, and one pass over the cells then spares all the others."""
    is_text = isinstance(column.dtype, pd.StringDtype) and len(column) and not column.hasnans
    return bool(is_text and column.str.fullmatch(_PLAINEST).all())


def typed(column: pd.Series, options: FileOptions, decimal: str | None) -> pd.Series:
    """A column as numbers, dates or vectors if that is what its text holds; else as trimmed text."""
    has_points = (options.decimal or decimal or ".") == "." and options.thousands != "."
    if has_points and not options.missing and _is_plainly_numeric(column):
        return pd.Series(
            pa.array(column).cast(pa.float64()).to_numpy(), column.index, name=column.name
        )
    texts = _texts_in(column, options)
    if texts.empty:
        return without_missing(column, options)
    present, others = _present(texts), without_missing(_without(column, texts).dropna(), options)
    readers: list[Callable[[pd.Series], pd.Series]] = [
        lambda some: _numbers(some, options, decimal),
        lambda some: read_dates(some, options),
        _vectors,
    ]
    for read in readers if len(present) else ():
        probed = present.iloc[:: 1 + len(present) // _PROBED_ROWS]
        if not probed.str.contains(r"\d").any():
            break
        found = read(present) if _is_worth_reading(read, probed) else present.iloc[:0]
        if len(found) >= _LEAST_SHARE * len(present):
            return _joined([found, others, _without(present, found)], column)
    return _joined([others, present], column) if len(others) else texts.reindex(column.index)


def _without(column: pd.Series, part: pd.Series) -> pd.Series:
    return column.iloc[:0] if len(part) == len(column) else column.drop(part.index)


def _is_worth_reading(read: Callable[[pd.Series], pd.Series], probed: pd.Series) -> bool:
    """What is ambiguous in a few rows may be settled by the rest."""
    try:
        return len(read(probed)) > 0
    except LabelAuditError:
        return True


def _joined(parts: list[pd.Series], column: pd.Series) -> pd.Series:
    first, *more = [part for part in parts if len(part)]
    whole = pd.concat([part.astype(object) for part in (first, *more)]) if more else first
    return whole.reindex(column.index).rename(column.name)


def _numbers(texts: pd.Series, options: FileOptions, decimal: str | None) -> pd.Series:
    if texts.str.fullmatch(r"0\d+").any():  # codes, such as 007
        return texts.iloc[:0]
    if texts.str.len().max() > 15 and texts.str.fullmatch(r"[+-]?\d{1,100}").all():
        return pd.Series(list(map(int, texts)), texts.index, object)  # past a float's digits
    return read_numbers(texts, options, decimal)


def _vectors(texts: pd.Series) -> pd.Series:
    """As JSON or NumPy prints them."""
    spaced = texts.str.fullmatch(r"\[\s*([-+]?\d+\.\d*([eE][+-]?\d+)?\s*){2,}\]")
    if spaced.all():
        return texts.astype(object).map(lambda text: np.array(text[1:-1].split(), float))
    is_vector = texts.str.fullmatch(rf"{VECTOR_TEXT}|\[\]")
    return (texts if is_vector.all() else texts.iloc[:0]).astype(object).map(json.loads)
