"""What each column is: number, category, bool, date, text, embedding, identifier or constant."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.layout import name_some
from gx_label_noise.tables.values import (
    ISO_DATE,
    as_numbers,
    as_seconds,
    as_text,
    as_vectors,
    kind_of,
    plain,
)

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Scripts written without spaces between words."""

_ID_NAME = re.compile(r"(^|[\W_])(id|uuid|guid|key|hash|idx|index|row|rownum|pk)$|^unnamed: \d+$")
_MOSTLY = 0.8


@dataclass(frozen=True)
class Column:
    """What was made of one column.

    Attributes:
        role: One of the roles, or None if the column was set aside without being read.
        reason: Why it was left out; None if it is used.
        note: Something about its values that the user should know.
    """

    name: Hashable
    role: str | None
    reason: str | None = None
    note: str | None = None


def decide_role(values: pd.Series, given: str | None, *, named: bool, sampled: float) -> Column:
    """The role of a column, from its values in distinct rows.

    Args:
        given: The user's own choice of role.
        named: Whether the user listed it as a feature; such numbers are never identifiers.
        sampled: The share of the table that `values` comes from.
    """
    name, values = values.name, plain(values)
    kind = kind_of(values)
    if given in ("identifier", "constant"):
        return Column(name, given, f"given the role {given}")
    role = given or (
        _string_role(values) if kind == "string" else kind.replace("vector", "embedding")
    )
    parsed, present = _parse(values, role)
    if not present.any():
        if given and values.notna().any():
            raise LabelAuditError(
                f"Column {name!r} was given the role {given}, but holds values such as "
                f"{name_some(values.dropna().tolist()[:2])}. Give it another role."
            )
        return Column(name, "constant", "every value is missing")
    if present.all() and (parsed == parsed[0]).all():
        return Column(name, "constant", "every row has the same value")
    if (
        not given
        and role == "number"
        and not named
        and _numbers_identify(name, parsed[present], sampled)
    ):
        return Column(name, "identifier", "a different whole number in each row, as an id has")
    if role == "identifier":
        return Column(name, role, "a different value in nearly every row")
    note = None
    if kind == "string" and role in ("number", "date"):
        stray = as_text(values[~present])
        if (stray := stray[stray != ""]).size:
            examples = name_some(sorted(set(stray)), 3)
            note = (
                f"Column {name!r} is read as {role}s, so values like {examples} count as missing."
            )
    return Column(name, role, note=note)


def _parse(values: pd.Series, role: str) -> tuple[Array, Array]:
    """The values as that role reads them, and which rows have one."""
    if role == "embedding":
        vectors = as_vectors(values)
        return vectors, np.asarray(np.isfinite(vectors).any(axis=1))
    if role in ("number", "date") or (role == "bool" and kind_of(values) != "string"):
        numbers = as_seconds(values) if role == "date" else as_numbers(values)
        return numbers, np.isfinite(numbers)
    texts = as_text(values)
    return texts, texts != ""


def _named_like_id(name: Hashable) -> bool:
    return bool(_ID_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()))


def _numbers_identify(name: Hashable, numbers: Array, sampled: float) -> bool:
    """Whole numbers that never repeat, and are named, packed or spread as no measurement is."""
    if (numbers != np.round(numbers)).any():
        return False
    distinct = np.unique(numbers)
    if len(distinct) < max(3, 0.98 * len(numbers)):
        return False
    if _named_like_id(name):
        return True
    if len(distinct) < 20:
        return False
    gaps = np.diff(distinct)
    # By the birthday problem, measurements this close together would repeat a dozen times.
    packed = len(distinct) / np.median(gaps) > 36 or np.median(gaps) * sampled <= 1
    position = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    even = np.abs(position - np.linspace(0, 1, len(distinct))).max() < 2 / np.sqrt(len(distinct))
    hashed = even and distinct[-1] - distinct[0] > 1e9
    return bool((packed and (even or len(distinct) == len(numbers))) or hashed or np.ptp(gaps) == 0)


def _string_role(values: pd.Series) -> str:
    texts = pd.Series(as_text(values), dtype=object)
    counts = texts[texts != ""].value_counts()
    if counts.empty:
        return "category"
    distinct, weight = counts.index.to_series(), counts.to_numpy() / counts.sum()
    if weight @ distinct.str.fullmatch(ISO_DATE).to_numpy(bool) >= _MOSTLY:
        return "date"
    numeric = np.isfinite(as_numbers(distinct))
    zero_led = distinct.str.match(r"0\d").any()  # codes such as 007 are not quantities
    if not zero_led and (
        weight @ numeric >= _MOSTLY or (numeric.sum() > 20 and numeric.mean() > 0.9)
    ):
        return "number"
    if len(counts) <= 2 and set(distinct.str.lower()) <= {"true", "false", "yes", "no"}:
        return "bool"
    words = distinct.str.count(rf"[{UNSPACED}]|[^\W\d_]{{2,}}(?=[\s.,;:!?]|$)").mean()
    spaced = distinct.str.contains(rf"\S\s+\S|[{UNSPACED}]").mean() > 0.5
    unique_share = len(counts) / counts.sum()
    if spaced and words >= 2 and (unique_share > 0.5 or (words >= 4 and len(counts) > 50)):
        return "text"
    if unique_share > 0.95 and (len(counts) >= 20 or _named_like_id(values.name)):
        return "identifier"
    return "category"
