"""From a file's text to numbers, dates and vectors. Cells that are none of those keep their text."""

import json
import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gx_label_noise.data.classes import class_key
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.values import ISO_DATE, VECTOR_TEXT, levels
from gx_label_noise.errors import LabelAuditError, on_reading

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
    """The decimal mark that the first rows of a file's columns agree on, if they show one."""
    heads = [column.iloc[:_PROBED_ROWS] for column in columns]
    cells = (cell for head in heads for cell in head.to_numpy(object))
    if not any(isinstance(cell, str) and "," in cell for cell in cells):
        return None
    starts = [_present(_texts_in(head, options)) for head in heads]
    if not any(texts.str.fullmatch(r"[^,]*\d,\d[^,]{0,12}").any() for texts in starts):
        return None
    marks = {Written.among(texts).decimal for texts in starts if len(texts)} - {None}
    return marks.pop() if len(marks) == 1 else None


def _is_plainly_numeric(column: pd.Series) -> bool:
    """Most columns are, and one pass over the cells then spares all the others."""
    is_text = isinstance(column.dtype, pd.StringDtype) and len(column) and not column.hasnans
    return bool(is_text and column.str.fullmatch(_PLAINEST).all())


def typed(column: pd.Series, options: FileOptions, decimal: str | None) -> pd.Series:
    """A column as numbers, dates or vectors if that is what its text holds; else as trimmed text."""
    has_points = (options.decimal or decimal or ".") == "." and options.thousands != "."
    if has_points and not options.missing and _is_plainly_numeric(column):
        numbers = pa.array(column).cast(pa.float64()).to_numpy()
        return pd.Series(numbers, column.index, name=column.name)
    texts = _texts_in(column, options)
    if texts.empty:
        return without_missing(column, options)
    present, others = _present(texts), without_missing(_without(column, texts).dropna(), options)
    readers: list[Callable[[pd.Series], pd.Series]] = [
        lambda some: read_numbers(some, options, decimal),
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


def _vectors(texts: pd.Series) -> pd.Series:
    """As JSON or NumPy prints them."""
    spaced = texts.str.fullmatch(r"\[\s*([-+]?\d+\.\d*([eE][+-]?\d+)?\s*){2,}\]")
    if spaced.all():
        return texts.astype(object).map(lambda text: np.array(text[1:-1].split(), float))
    is_vector = texts.str.fullmatch(rf"{VECTOR_TEXT}|\[\]")
    return (texts if is_vector.all() else texts.iloc[:0]).astype(object).map(json.loads)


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
        unit_size = np.where(parts["percent"] == "%", 100, 1)
        factor = np.where(signs.str.contains("[(-]"), -1.0, 1.0) / unit_size
        return cls(parts["digits"].astype(object), pd.Series(factor, parts.index))

    def read(self, decimal: str, thousands: str | None = None) -> pd.Series:
        """The values under one notation, without the texts that it cannot read."""
        point = re.escape(decimal)
        marks = re.escape((thousands or ",.' ").translate(_TYPOGRAPHY).replace(decimal, ""))
        in_groups = rf"\d+|[1-9]\d{{0,2}}([{marks}]\d{{2,3}})*[{marks}]\d{{3}}"
        whole = rf"\d[\d{marks}]*" if thousands else in_groups
        pattern = rf"({whole})?({point}\d*)?([eE][+-]?\d+)?"
        digits = self.digits[self.digits.str.fullmatch(pattern).astype(bool)]
        plain = digits.str.replace(f"[{marks}]", "", regex=True).str.replace(decimal, ".")
        return plain.astype(float) * self.factor[plain.index]

    @property
    def decimal(self) -> str | None:
        """The mark under which more of them can be read, if either."""
        with_point, with_comma = (len(self.read(mark)) for mark in ".,")
        return None if with_point == with_comma else "." if with_point > with_comma else ","


def read_numbers(texts: pd.Series, options: FileOptions, usual: str | None) -> pd.Series:
    """The value of each text that is a number. `usual` decides where the column does not."""
    if texts.str.fullmatch(r"0\d+").any():  # codes, such as 007
        return texts.iloc[:0]
    if texts.str.len().max() > 15 and texts.str.fullmatch(r"[+-]?\d{1,100}").all():
        return pd.Series(list(map(int, texts)), texts.index, object)  # past a float's digits
    given = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
    has_points = (given or usual or ".") == "." and options.thousands != "."
    if has_points and texts.str.fullmatch(PLAIN).all():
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


_PART = r"(?:\d{1,4}(?:st|nd|rd|th)?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DATE_SHAPE = (
    rf"(?i)^(?:[a-z]{{3,9}},? )??(?P<first>{_PART})[-/., ]+(?P<second>{_PART})[-/., ]+"
    r"(?P<third>\d{1,4})\.?(?:[T ,]+(?P<time>\d{1,2}:\d\d.*))?$"
)
_ORDERS = (
    ("%Y %m %d", "%Y %b %d"),
    ("%d %m %Y", "%d %b %Y", "%d %m %y", "%d %b %y"),
    ("%m %d %Y", "%b %d %Y", "%m %d %y", "%b %d %y"),
)


def _parsed(texts: pd.Series, layout: str) -> pd.Series:
    return pd.to_datetime(texts, format=layout, errors="coerce", utc=True).dt.as_unit("us")


def read_dates(texts: pd.Series, options: FileOptions) -> pd.Series:
    """The time, in UTC, of each text that is a date."""
    is_iso = texts.str.fullmatch(ISO_DATE).astype(bool)
    dates, others = _parsed(texts.where(is_iso), "ISO8601"), texts[~is_iso].astype(object)
    if others.empty:
        return dates.dropna()
    if options.date_format:
        return dates.fillna(_parsed(others, options.date_format)).dropna()
    return dates.fillna(_of_any_order(others, texts)).dropna()


def _of_any_order(texts: pd.Series, column: pd.Series) -> pd.Series:
    parts = texts.str.extract(_DATE_SHAPE).dropna(subset="first").fillna("").astype(str)
    abbreviations = {r"^(\D{3}).*": r"\1", r"(?<=\d)\D+": ""}
    short = parts[["first", "second", "third"]].replace(abbreviations, regex=True)
    day = short["first"] + " " + short["second"] + " " + short["third"]
    by_order = ([_parsed(day, layout) for layout in layouts] for layouts in _ORDERS)
    readings = [reduce(pd.Series.fillna, attempts).dropna() for attempts in by_order]
    best, rival, _ = sorted(readings, key=len, reverse=True)
    could_be_either = len(rival) == len(best) and not rival.equals(best)
    n_dates = len(best) + len(column) - len(texts)
    if could_be_either and 2 * n_dates > len(column):
        row = best.ne(rival.reindex(best.index)).idxmax()
        raise LabelAuditError(
            f"Column {texts.name!r} holds dates, but the one in row {row} may have its day or "
            "its month first. " + on_reading("Give --date-format, as in %d/%m/%Y or %m/%d/%Y.")
        )
    times = parts["time"][best.index].replace("", "0:00")
    return best + (_parsed("1970-01-01 " + times, "mixed") - pd.Timestamp(0, tz="UTC"))
