"""How numbers are read and spelled."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.labels import LabelFormat
from gx_label_noise.data.values import as_numbers, as_text, kind_of, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import setting
from gx_label_noise.wording import name_some, spell

_FLOAT32 = np.finfo(np.float32)
_FLOAT32_LENGTH = 11
"""No float32 needs more characters than this, so a longer text holds digits that widening made up."""


def numbers_in(labels: pd.Series) -> Array:
    """float64, with NaN for a missing label. Anything else that is no finite number is refused."""
    column = plain(labels)
    kind = kind_of(column)
    numbers = (
        np.full(len(column), np.nan) if kind in ("vector", "date", "bool") else as_numbers(column)
    )
    unread = np.flatnonzero(~np.isfinite(numbers))
    odd = [text for text in as_text(column.iloc[unread]) if text]
    if not odd:
        return numbers
    if np.isinf(numbers).any():
        fix = "an infinite number. Correct it, or make it missing."
    else:
        fix = (
            f"{name_some(list(dict.fromkeys(odd)), 3)}, which is no number. Correct it or make it missing; for "
            f"classes give {setting('task', 'class')}, and for lists {setting('task', 'tags')}."
        )
    raise LabelAuditError(f"The label {labels.name!r} holds {fix}", "not_numbers")


def _typed(text: str) -> float:
    """A spreadsheet may have saved it with a decimal comma, but a comma before three digits reads two ways."""
    has_decimal_comma = text.count(",") == 1 and len(text.strip().partition(",")[2]) != 3
    try:
        return float(text.replace(",", ".") if has_decimal_comma else text)
    except ValueError:
        return np.nan


class NumberFormat(LabelFormat):
    task = "number"
    parses_numbers = True
    suggests_estimates = True

    def texts(self, labels: pd.Series) -> Array:
        """To the 15 digits that a spreadsheet keeps."""
        return np.array(["" if np.isnan(n) else _spelled(n) for n in numbers_in(labels)], object)

    def former_keys(self, labels: pd.Series) -> Array:
        return np.array(
            ["" if np.isnan(n) else spell(float(f"{n:.15g}")) for n in numbers_in(labels)], object
        )

    def is_present(self, labels: pd.Series) -> Array:
        return np.asarray(~np.isnan(numbers_in(labels)))

    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        return f"cast({text} as double)"

    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        return np.array(
            [_spelled(_typed(t)) if np.isfinite(_typed(t)) else t for t in typed], object
        )

    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        finite = [text for text in texts if np.isfinite(_typed(text))]
        if any(isinstance(cell, Decimal) for cell in labels.dropna()[:1]):
            return {text: Decimal(text) for text in finite}
        if labels.dtype.kind in "iu":
            return {text: int(float(text)) for text in finite if float(text).is_integer()}
        return {text: float(text) for text in finite}

    def valid(self, labels: pd.Series) -> str:
        return f"Write a {'whole ' * (labels.dtype.kind in 'iu')}number, with no thousands mark."

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        return pd.Series(as_numbers(values))


def _spelled(number: float) -> str:
    """A float32 that was widened, as 0.1 is to 0.100000001490116, is spelled as a file would hold it."""
    digits = f"{number:.15g}"
    if len(digits) > _FLOAT32_LENGTH and float(_FLOAT32.tiny) < abs(number) < float(_FLOAT32.max):
        narrow = np.float32(number)
        if f"{float(narrow):.15g}" == digits and not float(narrow).is_integer():
            digits = str(narrow)
    return spell(float(digits))
