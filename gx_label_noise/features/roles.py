"""What each column is: number, category, bool, date, text, embedding, image, identifier or constant."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.data import values
from gx_label_noise.data.layout import some_cells
from gx_label_noise.data.values import as_numbers, as_seconds, as_text, kind_of, origin_of, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError

UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts written without spaces between words."""
WIDE_ROLES = ("text", "embedding", "image")
"""The roles whose one column becomes many numbers."""

_ID_NAME = re.compile(r"(^|[\W_])(id|uuid|guid|key|hash|idx|index|row|rownum|pk)$|^unnamed: \d+$")
_RECORD_WORDS = set(
    """annotator labeler labeller rater reviewer worker vendor supplier provider batch shard partition source
    src feed pipeline timestamp ts date created updated loaded ingested labeled labelled annotated""".split()
)
_STEP_WORDS = set("load run job export import ingest label annotation data file".split())
"""These are about the record only beside another word: a `job` may be an occupation."""
_QUALIFIERS = set("id name no number code key at on by day week time version".split())
# Not \w, which leaves out the vowel signs of Indic scripts.
_WORD = rf"[{UNSPACED}]|[^\s\d!-@\[-`{{-~{UNSPACED}]{{2,}}(?=[\s.,;:!?]|$)"
_SEVERAL_WORDS = rf"\S\s+\S|[{UNSPACED}]"
_BOOLS = {"true", "false", "yes", "no"}
MAX_TEXT_LENGTH = 50_000
_MOSTLY = 0.8
"""A column of text is numbers or dates if this share of its rows are. The rest are typing errors."""
_SOME = 0.2
"""A category in which this share of the rows are numbers is worth a note."""
_ENOUGH_TO_TELL = 20
_ENOUGH_FOR_A_REPEAT = 500
"""Among so many sentences in any language, some word occurs twice."""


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


def decide_role(cells: pd.Series, given: str | None, *, named: bool, sampled: float) -> Column:
    """The role of a column, from its values in distinct rows.

    Args:
        given: The user's own choice of role.
        named: Whether the user listed it as a feature; such numbers are never identifiers.
        sampled: The share of the table that `cells` comes from.
    """
    name = cells.name
    if given in ("identifier", "constant"):
        return Column(name, given, f"given the role {given}")
    if given == "image":
        return Column(name, given)
    role = given or _inferred_role(cells)
    cells = plain(cells)
    parsed, present = _parse(cells, role)

    if not present.any():
        if given and cells.notna().any():
            raise LabelAuditError(
                f"Column {name!r} was given the role {given}, but none of its cells can be read as one. "
                "Give it another role."
            )
        return Column(name, "constant", "every value is missing")
    if present.all() and (parsed == parsed[0]).all():
        return Column(name, "constant", "every row has the same value")
    if role == "identifier":
        return Column(name, role, "a different value in nearly every row")
    may_be_an_id = role == "number" and not given and not named
    if may_be_an_id and _numbers_identify(name, parsed[present], sampled):
        return Column(name, "identifier", "a different whole number in each row, as an id has")
    return Column(name, role, note=_note_on(cells, role, present))


def _inferred_role(cells: pd.Series) -> str:
    kind = kind_of(plain(cells))
    if kind == "string":
        return _string_role(plain(cells))
    if kind == "number" and isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    return "embedding" if kind == "vector" else kind


def _parse(cells: pd.Series, role: str) -> tuple[Array, Array]:
    """The values as that role reads them, and which rows have one."""
    if role == "embedding":
        vectors = values.as_vectors(cells)
        return vectors, np.asarray(np.isfinite(vectors).any(axis=1))
    if role in ("number", "date") or (role == "bool" and kind_of(cells) != "string"):
        numbers = as_seconds(cells) if role == "date" else as_numbers(cells, origin_of(cells))
        return numbers, np.isfinite(numbers)
    texts = as_text(cells)
    return texts, texts != ""


def _note_on(cells: pd.Series, role: str, present: Array) -> str | None:
    if role == "text" and max(map(len, as_text(cells))) > MAX_TEXT_LENGTH:
        return f"Of each text in column {cells.name!r}, only the first {MAX_TEXT_LENGTH:,} characters are read."
    if kind_of(cells) != "string":
        return None
    if role == "category":
        is_number = np.isfinite(as_numbers(cells))[present]
        if _SOME <= is_number.mean() < 1:
            return (
                f"Column {cells.name!r} mixes numbers with codes, in {some_cells(~is_number)}, so it "
                "is read as a category."
            )
    if role in ("number", "date") and (is_unread := ~present & (as_text(cells) != "")).any():
        lead = f"Column {cells.name!r} is read as {role}s, so other text counts as missing"
        return f"{lead}: {some_cells(is_unread)}. If it holds codes, give it the role category."
    return None


def beginnings(cells: pd.Series) -> Array:
    """The texts, each cut to `MAX_TEXT_LENGTH`."""
    return np.array([text[:MAX_TEXT_LENGTH] for text in as_text(cells)], object)


def snake_case(name: Hashable) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()


def is_named_for_the_record(name: Hashable) -> bool:
    """Whether the whole name says that a column is about a row's origin, as `vendor` and `load_date` do."""
    words = set(re.findall(r"[^\W\d_]+", snake_case(name)))
    says_so = words & _RECORD_WORDS or (words & _STEP_WORDS and len(words) > 1)
    return bool(says_so) and words <= _RECORD_WORDS | _STEP_WORDS | _QUALIFIERS


def _named_like_id(name: Hashable) -> bool:
    return bool(_ID_NAME.search(snake_case(name)))


def _numbers_identify(name: Hashable, numbers: Array, sampled: float) -> bool:
    """Whole numbers that never repeat, and are named, packed or spread as no measurement is."""
    distinct = np.unique(numbers)
    whole = (numbers == np.round(numbers)).all()
    if not whole or len(distinct) < max(3, 0.98 * len(numbers)):
        return False
    if _named_like_id(name):
        return True
    if len(distinct) < _ENOUGH_TO_TELL:
        return False
    gaps = np.diff(distinct)
    evenly_stepped = np.ptp(gaps) == 0
    consecutive = np.median(gaps) * sampled <= 1
    # By the birthday problem, measurements this close together would repeat a dozen times.
    too_close = len(distinct) / np.median(gaps) > 36
    uniform = _is_uniform(distinct)
    counted = (consecutive or too_close) and (uniform or len(distinct) == len(numbers))
    hashed = uniform and distinct[-1] - distinct[0] > 1e9
    return bool(evenly_stepped or counted or hashed)


def _is_uniform(ascending: Array) -> bool:
    """By the Kolmogorov-Smirnov distance, at a level of about 1 in 1,000."""
    position = (ascending - ascending[0]) / (ascending[-1] - ascending[0])
    distance = np.abs(position - np.linspace(0, 1, len(ascending))).max()
    return bool(distance < 2 / np.sqrt(len(ascending)))


def _string_role(cells: pd.Series) -> str:
    texts = pd.Series(beginnings(cells), dtype=object)
    counts = texts[texts != ""].value_counts()
    if counts.empty:
        return "category"
    distinct, shares = counts.index.to_series(), counts.to_numpy() / counts.sum()
    distinct_share = len(counts) / counts.sum()

    if shares @ distinct.str.fullmatch(values.ISO_DATE).to_numpy(bool) >= _MOSTLY:
        return "date"
    if _are_quantities(distinct, shares):
        return "number"
    if len(distinct) <= 2 and set(distinct.str.lower()) <= _BOOLS:
        return "bool"
    if _are_sentences(distinct, distinct_share) and _has_a_word_twice(texts[texts != ""]):
        return "text"
    if distinct_share > 0.95 and (len(distinct) >= _ENOUGH_TO_TELL or _named_like_id(cells.name)):
        return "identifier"
    return "category"


def _are_quantities(distinct: pd.Series, shares: Array) -> bool:
    if distinct.str.match(r"0\d").any():  # codes, such as 007
        return False
    numeric = np.isfinite(as_numbers(distinct))
    most_rows = shares @ numeric >= _MOSTLY
    most_values = numeric.sum() > _ENOUGH_TO_TELL and numeric.mean() > 0.9
    return bool(most_rows or most_values)


def _has_a_word_twice(texts: pd.Series) -> bool:
    """Without one, as in a short list of names, there is nothing to learn."""
    words = texts[:_ENOUGH_FOR_A_REPEAT].str.lower().str.findall(_WORD).map(set).explode()
    return bool(words.dropna().duplicated().any())


def _are_sentences(distinct: pd.Series, distinct_share: float) -> bool:
    """Several words that seldom repeat, or many different phrases of four words or more."""
    if distinct.str.contains(_SEVERAL_WORDS).mean() <= 0.5:
        return False
    words = distinct.str.count(_WORD).mean()
    return bool((words >= 2 and distinct_share > 0.5) or (words >= 4 and len(distinct) > 50))
