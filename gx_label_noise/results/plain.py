"""Users' values as JSON can hold them."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.wording import SEQUENCES, spell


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
