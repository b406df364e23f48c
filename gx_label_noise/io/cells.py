"""From a file's text to numbers, dates and vectors. A column that is nearly numbers is an error."""

import json

import numpy as np
import pandas as pd

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.tables.classes import class_key
from gx_label_noise.tables.values import ISO_DATE, levels
from gx_label_noise.wording import spell

_MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat", "?", "-", "\\n")
_NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[Ii]nf(inity)?)"
_NEARLY_NUMBER = (
    "[(+\\-\u2212]?[$\u20ac\u00a3]? ?-?\\d[\\d.,' \u00a0\u202f]*"  # a sign, currency and marks
    "([eE][+-]?\\d+)?[ \u00a0]?[%$\u20ac\u00a3)-]?"
)
_MONTH = r"(\d{1,2}|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?)"
_OTHER_DATE = (
    rf"({_MONTH}[-/. ]{_MONTH},?[-/. ](\d{{4}}|\d\d)|\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}})([T ,].*)?"
)


def without_missing(column: pd.Series, options: FileOptions) -> pd.Series:
    """Blank where the user has said that a value means none."""
    if not options.missing:
        return column
    given = set(map(class_key, options.missing))
    codes, values = levels(column)
    absent = np.array([*(class_key(value).strip() in given for value in values), False])[codes]
    return column.astype(object).mask(absent) if absent.any() else column


def typed(column: pd.Series, options: FileOptions) -> pd.Series:
    """A column as numbers, dates or vectors if that is what its text holds; else as trimmed text."""
    if column.dtype == object:  # from Excel or JSON, where each cell has its own type
        is_text = column.map(lambda cell: isinstance(cell, str)).astype(bool)
        if not is_text.any():
            return column
        mark = options.decimal
        column = column.map(
            lambda c: spell(c).replace(".", mark) if isinstance(c, float) else spell(c),
            na_action="ignore",
        )
    elif not isinstance(column.dtype, pd.StringDtype):
        return column
    text = column.astype("string[pyarrow]").fillna("").str.strip()
    text = text.mask(text.isin(options.missing), "")
    present = text[~text.str.lower().isin(_MISSING)]
    for parse in (_numbers, _dates, _vectors):
        if len(present) and (parsed := parse(present, options)) is not None:
            return parsed.reindex(column.index).rename(column.name)
    return text


def _refuse(odd: pd.Series, holds: str, fix: str) -> LabelAuditError:
    return LabelAuditError(
        f"Column {odd.name!r} holds {holds}, but row {odd.index[0]} has {odd.iloc[0][:40]!r}. {fix} "
        f"If it is not meant as {holds}, give --role '{odd.name}=category' or --exclude it."
    )


def _mostly(matches: pd.Series, text: pd.Series) -> bool:
    return bool(
        matches.mean() > 0.5
        or (matches.any() and text[matches].nunique() > 0.8 * text.nunique() > 8)
    )


def _numbers(text: pd.Series, options: FileOptions) -> pd.Series | None:
    plain = text.str.replace(options.thousands, "", regex=False) if options.thousands else text
    if options.decimal != ".":  # a full stop is then no part of a number
        plain = plain.str.replace(".", "#", regex=False).str.replace(
            options.decimal, ".", regex=False
        )
    valid = plain.str.fullmatch(_NUMBER)
    if valid.all():
        if text.str.fullmatch(r"0\d+").any():
            return None
        if plain.str.fullmatch(r"[+-]?\d+").all() and plain.str.len().max() > 15:
            return pd.Series(list(map(int, plain)), plain.index, object)  # past a float's digits
        return plain.astype(np.float64)
    nearly = ~valid & text.str.fullmatch(_NEARLY_NUMBER) & ~text.str.fullmatch(_OTHER_DATE)
    nearly &= ~text.str.fullmatch(r"\d+(\.\d+){3}")  # an IP address
    if not _mostly(valid | nearly, text):
        return None
    if nearly.any():
        fix = "Give --decimal or --thousands for its marks, or remove its symbols."
        raise _refuse(text[nearly], "numbers", fix)
    raise _refuse(
        text[~valid], "numbers", "Correct it, or give it as --missing if it means no value."
    )


def _dates(text: pd.Series, options: FileOptions) -> pd.Series | None:
    iso = text.str.fullmatch(ISO_DATE)
    if not _mostly(iso | text.str.fullmatch(_OTHER_DATE, case=False), text):
        return None
    layout = "ISO8601" if iso.all() else options.date_format or "ISO8601"
    dates = pd.to_datetime(text, format=layout, errors="coerce", utc=True)
    if (odd := dates.isna() | (~iso & (layout == "ISO8601"))).any():
        raise _refuse(
            text[odd], "dates", "Write them as 2024-01-31, or give --date-format, as in %d/%m/%Y."
        )
    return dates


def _vectors(text: pd.Series, _: FileOptions) -> pd.Series | None:
    if not text.str.fullmatch(r"\[[-+\d\s.,eE]*\]").all():
        return None
    try:
        return text.astype(object).map(json.loads)
    except json.JSONDecodeError as error:
        raise _refuse(
            text, "vectors", "Write each as a JSON list, as in [0.1, 0.2], or use Parquet."
        ) from error
