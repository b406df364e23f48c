"""A column's values in plain forms that do not depend on its dtype, its engine or its chunk."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from datetime import timezone
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil.parser import isoparse
from pandas.api import types

from gx_label_noise.data.images import holds_images, in_words
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.wording import SEQUENCES, spell

Cells = dict[Hashable, dict[int, Any]]
"""New values, by column and by the row's position."""
ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?"
FAR_SECONDS = 2**63 / 1e9
"""Dates farther than this from 1970, before 1678 or after 2262, are placeholders."""
MAX_SHOWN_LENGTH = 32_000
"""About what a spreadsheet's cell holds."""
_SHOWN_NUMBERS = 8
_JSON_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?"
VECTOR_TEXT = rf"\[\s*{_JSON_NUMBER}(?:\s*,\s*{_JSON_NUMBER})*\s*\]"
NUMBERS = (Real, Decimal, np.bool_)
_NUMERIC = ("integer", "floating", "mixed-integer-float", "integer-na", "decimal", "empty")
_DATED = ("datetime", "datetime64", "date")
_KINDS = {"boolean": "bool"} | dict.fromkeys(_NUMERIC, "number") | dict.fromkeys(_DATED, "date")


def plain(column: pd.Series) -> pd.Series:
    """The same values, without categorical, sparse, period, duration or Arrow time dtypes."""
    if isinstance(column.dtype, pd.SparseDtype):
        return pd.Series(column.sparse.to_dense())
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_timestamp(dtype.pyarrow_dtype):
        # Through UTC, since a zone's rules do not reach back to placeholders such as the year 1.
        instants = pa.array(column).cast(pa.timestamp("us"), safe=False)
        return pd.Series(instants.to_numpy(zero_copy_only=False), column.index, name=column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(object)
    if column.dtype.kind == "m" or (column.dtype == object and _inferred(column) == "timedelta"):
        return pd.to_timedelta(column).dt.total_seconds()
    return column


def _inferred(column: pd.Series) -> str:
    """One cell tells the type of a typed column, which is slow to turn into objects."""
    telling = column.dropna().iloc[: None if column.dtype in (object, "category") else 1]
    return types.infer_dtype(telling.to_numpy(object), skipna=True)


def kind_of(column: pd.Series) -> str:
    """ "bool", "number", "date", "vector" or "string", for a `plain` column."""
    if column.dtype.kind in "biufM":
        return {"b": "bool", "M": "date"}.get(column.dtype.kind, "number")
    inferred = _inferred(column)
    if inferred.startswith("mixed") or inferred == "unknown-array":
        present = column.dropna().to_numpy(object)
        if all(isinstance(value, NUMBERS) for value in present):
            return "number"
        if all(_is_vector(value) for value in present):
            return "vector"
    return _KINDS.get(inferred, "string")


def _is_vector(value: object) -> bool:
    if not isinstance(value, SEQUENCES):
        return False
    return not len(value) or isinstance(value[0], NUMBERS) or value[0] is None


def large_integers(column: pd.Series) -> dict[int, int]:
    """By position, the whole numbers that a float cannot hold exactly."""
    if column.dtype.kind not in "iuO" or kind_of(column) != "number":
        return {}
    sizes = np.abs(as_numbers(column))
    places = np.flatnonzero((sizes >= 2.0**53) & (sizes < np.inf))
    values = zip(places.tolist(), column.array[places].tolist(), strict=True)
    return {at: int(v) for at, v in values if not isinstance(v, float) and v == int(v)}


def origin_of(column: pd.Series) -> int:
    """What to subtract from a column of such numbers, so that their differences survive."""
    large = large_integers(column)
    return min(large.values()) if len(large) > column.count() / 2 else 0


def as_numbers(column: pd.Series, origin: int = 0) -> Array:
    """float64, less `origin`, with NaN for whatever is not a number."""
    if origin:
        numbers = as_numbers(column) - float(origin)
        for place, value in large_integers(column).items():
            numbers[place] = value - origin
        return numbers
    if column.dtype.kind not in "biuf":
        try:
            return np.asarray(column.to_numpy(object, na_value=np.nan), np.float64)
        except (TypeError, ValueError):
            codes, found = levels(column)
            numbers = as_numbers(pd.to_numeric(pd.Series(found, dtype=object), errors="coerce"))
            return np.append(numbers, np.nan)[codes]
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy(np.float64)
    return column.astype("Float64").to_numpy(np.float64, na_value=np.nan)


def as_seconds(column: pd.Series) -> Array:
    """Seconds since 1970 in UTC. A time without a zone is taken to be in UTC."""
    is_typed = isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype)
    cells = column if is_typed else column.astype(object)
    times = pd.to_datetime(cells, utc=True, errors="coerce", format="ISO8601")
    micros = times.dt.tz_localize(None).to_numpy("datetime64[us]")
    seconds = np.where(np.isnat(micros), np.nan, micros.astype(np.int64) / 1e6)
    # pandas 2 gives up on placeholders such as 9999-12-31, and pandas 3 reads them.
    unread = np.isnan(seconds) & column.notna().to_numpy()
    if unread.any():
        codes, values = levels(column[unread])
        seconds[unread] = np.array([*map(_far_seconds, values), np.nan])[codes]
    return seconds


def _far_seconds(value: object) -> float:
    with suppress(ValueError, OverflowError):
        if re.fullmatch(ISO_DATE, text := spell(value)):
            time = isoparse(text.replace(" +", "+").replace(" -", "-"))
            return float(time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp())
    return np.nan


def as_vectors(column: pd.Series, width: int | None = None) -> Array:
    """(rows, width) float64, with a row of NaN for a missing or empty vector."""
    cells = column.to_numpy(object)
    lengths = np.array([len(cell) if isinstance(cell, SEQUENCES) else 0 for cell in cells], int)
    width = width or int(lengths.max(initial=1))
    if (other := lengths[(lengths > 0) & (lengths != width)]).size:
        raise LabelAuditError(
            f"Column {column.name!r} holds vectors of lengths {other[0]} and {width}. "
            f"Give them one length, or leave the column out with {option('exclude_columns')}."
        )
    if len(cells) and lengths.all():
        return np.array(cells.tolist(), np.float64)
    vectors = np.full((len(cells), width), np.nan)
    if lengths.any():
        vectors[lengths > 0] = np.array(cells[lengths > 0].tolist(), np.float64)
    return vectors


def levels(column: pd.Series) -> tuple[Array, Array]:
    """Each row's position among the distinct values (-1 if missing or blank), and those values."""
    try:
        codes, found = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and dicts
        codes, found = pd.factorize(column.astype(object).map(spell, na_action="ignore"))
    values = np.fromiter(found.tolist(), object, len(found))
    present = np.array([not isinstance(v, str) or bool(v.strip()) for v in values], bool)
    return np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[codes], values[present]


def as_text(column: pd.Series) -> Array:
    """An object array of strings, with "" for a missing value."""
    codes, values = levels(column)
    return np.array([*map(spell, values), ""], object)[codes]


def as_shown(rows: pd.DataFrame) -> list[tuple[str, ...]]:
    """Each row's cells for a person to read, with the digits that the table holds."""
    columns = [_shown(column) for _, column in rows.items()]
    return list(zip(*columns, strict=True)) if columns else [()] * len(rows)


def _shown(column: pd.Series) -> list[str]:
    if column.dtype == object and holds_images(column):
        return list(map(in_words, column))
    if str(column.dtype).lower() in ("float32", "float16", "float[pyarrow]"):
        texts = pd.Series(column.to_numpy(np.float32, na_value=np.nan).astype(str))
        column = pd.to_numeric(texts, errors="coerce")
    if column.dtype.kind == "m":
        column = column.astype(object)
    elif kind_of(column := plain(column)) == "vector":
        column = column.map(_shown_vector, na_action="ignore")
    texts = as_text(column)
    if column.dtype.kind == "M":
        texts = np.array([text.removesuffix("T00:00:00+00:00") for text in texts], object)
    return [
        text
        if len(text) <= MAX_SHOWN_LENGTH
        else f"{text[:MAX_SHOWN_LENGTH]} [and {len(text) - MAX_SHOWN_LENGTH:,} more characters]"
        for text in texts
    ]


def _shown_vector(vector: Sequence[float]) -> str:
    more = f" and {len(vector) - _SHOWN_NUMBERS:,} more" if len(vector) > _SHOWN_NUMBERS else ""
    return ", ".join(map(str, vector[:_SHOWN_NUMBERS])) + more


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """`pd.concat` that never changes a value, as it would by making floats of large integers."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    mixed = {
        name: object
        for name, *dtypes in zip(frames[0].columns, *(f.dtypes for f in frames), strict=True)
        if any(dtype != dtypes[0] for dtype in dtypes)
    }
    return pd.concat([frame.astype(mixed) for frame in frames] if mixed else frames)


def plain_value(value: Any) -> Any:
    """A user's value as JSON: itself if it can be, null if it is missing, else its text."""
    if isinstance(value, SEQUENCES):
        return tuple(map(plain_value, value))
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, Decimal):
        value = int(value) if spell(value).lstrip("-").isdigit() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, str | int) else spell(value)


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    names = [str(name) for name in frame.columns]
    columns = [map(plain_value, column.astype(object)) for _, column in frame.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def as_json(value: Any) -> Any:
    """The same as `plain_value`, with objects and lists kept as such."""
    if isinstance(value, Mapping):
        return {str(key): as_json(inner) for key, inner in value.items()}
    return list(map(as_json, value)) if isinstance(value, SEQUENCES) else plain_value(value)
