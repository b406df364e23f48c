"""Numbers as people write them: with either decimal mark, thousands, currency signs and units."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.naming import on_reading

PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[Ii]nf(inity)?)"
_TYPOGRAPHY = str.maketrans("\u00a0\u202f\u2009\u2212\u2019", "   -'")
_CURRENCY = "(?:[A-Z]{0,2}[$\u00a3\u00a5\u20a9\u20aa\u20ab\u20ac\u20b9\u20ba\u20bd])"
_SHAPE = (
    rf"^'?(?P<open>\()?(?P<sign>[+-])?(?:{_CURRENCY} ?|(?P<code>[A-Z]{{3}}) )?(?P<inner>[(+-])? ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][+-]?\d+)?)"
    rf"(?: ?(?P<percent>%)| ?{_CURRENCY}| (?P<unit>[A-Za-z]{{1,3}}))?(?P<close>[)-])?$"
)


class Written(NamedTuple):
    """A column's distinct texts that look like numbers: their digits and marks, and a factor."""

    digits: pd.Series
    factor: pd.Series

    @classmethod
    def among(cls, texts: pd.Series) -> "Written":
        distinct = texts.astype(object).drop_duplicates()
        distinct = distinct.set_axis(pd.Index(distinct, dtype=object))
        plain = distinct.str.translate(_TYPOGRAPHY)
        parts = plain.str.extract(_SHAPE).dropna(subset="digits").fillna("")
        unit = parts["code"] + parts["unit"]
        if unit.nunique() > 1:  # 5 kg and 5 g are not one number
            parts = parts[unit == unit.mode()[0]]
        signs = parts["open"] + parts["sign"] + parts["inner"] + parts["close"]
        factor = np.where(signs.str.contains("[(-]"), -1.0, 1.0) / np.where(
            parts["percent"] == "%", 100, 1
        )
        return cls(parts["digits"].astype(object), pd.Series(factor, parts.index))

    def read(self, decimal: str, thousands: str | None = None) -> pd.Series:
        """The values under one notation, without the texts that it cannot read."""
        point = re.escape(decimal)
        marks = re.escape((thousands or ",.' ").translate(_TYPOGRAPHY).replace(decimal, ""))
        whole = (
            rf"\d[\d{marks}]*"
            if thousands
            else rf"\d+|[1-9]\d{{0,2}}([{marks}]\d{{2,3}})*[{marks}]\d{{3}}"
        )
        digits = self.digits[
            self.digits.str.fullmatch(rf"({whole})?({point}\d*)?([eE][+-]?\d+)?").astype(bool)
        ]
        plain = digits.str.replace(f"[{marks}]", "", regex=True).str.replace(decimal, ".")
        return plain.astype(float) * self.factor[plain.index]

    @property
    def decimal(self) -> str | None:
        """The mark under which more of them can be read, if either."""
        with_point, with_comma = (len(self.read(mark)) for mark in ".,")
        return None if with_point == with_comma else "." if with_point > with_comma else ","


def usual_decimal(columns: Iterable[pd.Series]) -> str | None:
    """The mark that a file's first rows agree on."""
    marks = {Written.among(texts).decimal for texts in columns if len(texts)} - {None}
    return marks.pop() if len(marks) == 1 else None


def read_numbers(texts: pd.Series, options: FileOptions, usual: str | None) -> pd.Series:
    """The value of each text that is a number. `usual` decides where the column does not."""
    given = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
    if (
        (given or usual or ".") == "."
        and options.thousands != "."
        and texts.str.fullmatch(PLAIN).all()
    ):
        return texts.astype(np.float64)
    written = Written.among(texts)
    decimal = given or written.decimal or usual or _either(written, texts)
    return texts.astype(object).map(written.read(decimal, options.thousands)).dropna()


def _either(written: Written, texts: pd.Series) -> str:
    """A point, unless a comma could be either mark and that would change more than the unit."""
    with_point, with_comma = (written.read(mark) for mark in ".,")
    ratios = (with_point / with_comma).dropna().round(6)
    has_comma = written.digits[ratios.index].str.contains(",")
    if ratios.nunique() > 1 and has_comma.any():
        odd = has_comma.idxmax()
        raise LabelAuditError(
            f"Column {texts.name!r} has a number in row {texts.eq(odd).idxmax()} whose comma may "
            "mark decimals or thousands. "
            + on_reading("Give --decimal , or --thousands , to say which.")
        )
    return "."
