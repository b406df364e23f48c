"""Dates as people write them. Where day and month could be either way round, the user is asked."""

import pandas as pd

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.naming import on_reading
from gx_label_noise.tables.values import ISO_DATE

_PART = r"(?:\d{1,4}(?:st|nd|rd|th)?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_SHAPE = (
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
    found = (
        _parsed(others, options.date_format)
        if options.date_format
        else _of_any_order(others, texts)
    )
    return dates.fillna(found).dropna()


def _of_any_order(texts: pd.Series, column: pd.Series) -> pd.Series:
    parts = texts.str.extract(_SHAPE).dropna(subset="first").fillna("").astype(str)
    short = parts[["first", "second", "third"]].replace(
        {r"^(\D{3}).*": r"\1", r"(?<=\d)\D+": ""}, regex=True
    )
    day = short["first"] + " " + short["second"] + " " + short["third"]
    readings = []
    for first, *layouts in _ORDERS:
        found = _parsed(day, first)
        for layout in layouts:
            found = found.fillna(_parsed(day, layout))
        readings.append(found.dropna())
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
