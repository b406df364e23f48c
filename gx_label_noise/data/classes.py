"""The label column: its census, its classes or numbers, and what is worth noting about them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.shapes import as_object, require_one_label, speaker_of, text_key_of
from gx_label_noise.data.values import NUMBERS, as_numbers, as_text, kind_of, levels, plain
from gx_label_noise.detectors.arrays import MAX_CLASSES, Array
from gx_label_noise.errors import LabelAuditError, how_to_blank, setting
from gx_label_noise.findings import Finding
from gx_label_noise.wording import SEQUENCES, agreeing, name_some, not_assessed, spell

MIN_CLASS_ROWS = 5
_MAX_FRACTIONAL_CLASSES = 20
_NUMBER = r"-?\d*\.?\d+"
_MANY_NUMBERS = 15
_EXAMPLES = 200
_LIST_TEXT = r"""[\[{(]\s*(["'].*["'][\s,]+["'].*["']|([01]\.?0?[\s,]+){2,}[01]\.?0?)[\s\]})]+"""
"""Several quoted labels or three marks in brackets, with or without commas."""
_COLLECTIONS = (*SEQUENCES, set, frozenset, dict)
_TO_AN_ANSWER = ("body", "choices", "message", "content", "text")


def for_numbers() -> str:
    return f"For a quantity, give {setting('task', 'number')}."


def for_tags() -> str:
    return f"For several labels in a row, give {setting('task', 'tags')}."


def class_key(value: Any) -> str:
    """Equal for the values of one class. A file that mixes 1 and 1.0 has one class there."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", spell(value))


def typed_like(classes: Sequence[Any], text: str) -> Any:
    """A class that a table lacks, in the type of those that it has."""
    kinds = set(map(type, classes))
    if kinds == {bool}:
        return {"True": True, "False": False}.get(text, text)
    if kinds in ({int}, {float}):
        with suppress(ValueError):
            return kinds.pop()(text)
    return text


def label_keys(labels: pd.Series) -> Array:
    """Each label's `class_key`, or "" if it is missing."""
    codes, values = levels(labels)
    return np.array([*map(class_key, values), ""], object)[codes]


class Classes:
    """A list of classes as the user's own values, sorted by their text."""

    def __init__(self, values: Iterable[Any]) -> None:
        by_key: dict[str, Any] = {}
        for value in sorted(values, key=_sort_key):
            by_key.setdefault(class_key(value), value)
        self.values = np.fromiter(by_key.values(), object, len(by_key))
        self._code_of = {key: code for code, key in enumerate(by_key)}

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, labels: pd.Series) -> Array:
        """Each label's position in `values`; -1 if it is missing or not among them."""
        found, values = levels(labels)
        return np.array([*(self._code_of.get(class_key(value), -1) for value in values), -1])[found]


def _sort_key(value: Any) -> tuple[bool, float, str]:
    numeric = isinstance(value, int | float | Decimal)
    return not numeric, float(value) if numeric else 0.0, spell(value)


def not_classes(name: Hashable, found: str, fix: str = "") -> LabelAuditError:
    return LabelAuditError(
        f"Column {name!r} is not one class per row: {found}. "
        + (fix or "Name the column that holds the classes."),
        "not_classes",
    )


def holds_collections(labels: pd.Series) -> bool:
    if labels.dtype.kind != "O" or isinstance(labels.dtype, pd.StringDtype):
        return False
    kinds = set(map(type, labels.to_numpy(object)))
    return any(issubclass(kind, _COLLECTIONS) for kind in kinds)


def _is_an_object(cell: Any) -> bool:
    inner = cell[0] if isinstance(cell, list) and cell else cell
    return isinstance(inner, dict) and bool(inner)


def _collections_like(cell: Any, name: Hashable) -> tuple[str, str]:
    """What the cells hold, and how to check them."""
    path, is_listed = str(name), not isinstance(cell, dict)
    if isinstance(cell, dict) and all(isinstance(value, NUMBERS) for value in cell.values()):
        return "its cells mark several labels", for_tags()
    while isinstance(cell := as_object(cell), (*SEQUENCES, dict)) and len(cell):
        step: Any = _likeliest_key(cell) if isinstance(cell, dict) else -bool(speaker_of(cell[0]))
        is_listed &= not isinstance(cell, dict)
        path, cell = f"{path}.{step}", cell[step]
    if is_listed:
        advice = f"{for_tags()} If they are annotators' answers, check the votes."
        return ("its cells hold lists of labels", advice)
    return "its cells hold objects", f"Name a field with dots, as in {setting('label', path)}."


def _likeliest_key(cell: dict[str, Any]) -> str:
    """The way to the answer in a chat, or in a batch's results. Else the first."""
    if speaker_of(cell):
        return text_key_of(cell)
    return next((key for key in _TO_AN_ANSWER if key in cell), next(iter(cell)))


def count_labels(labels: pd.Series) -> Counter[Any]:
    """Rows per class, refusing at once a column that cannot be classes."""
    if holds_collections(labels):
        for cell in labels.iloc[:_EXAMPLES]:
            require_one_label(labels.name, cell)
        cell = next(cell for cell in labels if isinstance(cell, _COLLECTIONS))
        raise not_classes(labels.name, *_collections_like(cell, labels.name))
    codes, values = levels(labels)
    written = [as_object(value) for value in values[:_EXAMPLES]]
    for cell in written:
        require_one_label(labels.name, cell)
    # A language model's answers, of which some may be no JSON.
    if 2 * len(objects := [cell for cell in written if _is_an_object(cell)]) > len(written):
        raise not_classes(labels.name, *_collections_like(objects[0], labels.name))
    require_few(labels.name, values)
    return Counter(dict(zip(values, np.bincount(codes[codes >= 0]).tolist(), strict=True)))


def require_few(name: Hashable, values: Collection[Any]) -> None:
    if len(values) > MAX_CLASSES:
        found = f"it has at least {len(values):,} values, past the limit of {MAX_CLASSES:,} classes"
        is_numeric = all(re.fullmatch(_NUMBER, spell(value)) for value in values)
        raise not_classes(name, found, for_numbers() if is_numeric else "")


def holds_tags(values: Collection[Any], separators: str = ",;|") -> bool:
    """Lists written as text: in brackets, or as other labels joined by a separator."""
    texts = {value for value in values if isinstance(value, str)}
    if any(re.fullmatch(_LIST_TEXT, t, re.DOTALL) for t in texts):
        return True
    if not separators:
        return False
    parts = [set(re.split(rf"\s*[{separators}]\s*", text.strip("[]{} "))) for text in texts]
    alone = {part for several in parts if len(several) == 1 for part in several}
    return sum(len(several) > 1 and several <= alone for several in parts) >= 2


def unlike_classes(counts: Counter[Any]) -> tuple[str, str] | None:
    """For labels that are mostly unique, continuous or lists: what was found, and the task to give."""
    if holds_tags(counts):
        return "its cells hold lists of labels, written as text", for_tags()
    singles = sum(count == 1 for count in counts.values())
    fractional = sum(bool(re.fullmatch(r"-?\d*\.\d+", spell(value))) for value in counts)
    if fractional > _MAX_FRACTIONAL_CLASSES and len(counts) > counts.total() / 20:
        return f"it looks continuous, with {len(counts):,} different numbers", for_numbers()
    if singles > max(counts.total() / 2, MIN_CLASS_ROWS):
        is_numeric = all(re.fullmatch(_NUMBER, spell(value)) for value in counts)
        found = f"{singles:,} of its {counts.total():,} labels are unique, as ids are"
        return found, for_numbers() if is_numeric else ""
    return None


def _whole_numbers(values: Iterable[Any]) -> Array | None:
    keys = [class_key(value) for value in values]
    whole = all(re.fullmatch(r"-?(0|[1-9]\d*)", key) for key in keys)
    return np.array(keys, float) if whole else None


def has_many_whole_numbers(counts: Counter[Any]) -> bool:
    """Many whole numbers that grow rare towards an end, as those of a count or an age do."""
    numbers = _whole_numbers(counts)
    if numbers is None or len(numbers) < _MANY_NUMBERS:
        return False
    sizes = np.array(list(counts.values()))[np.argsort(numbers)]
    return bool(np.ptp(sizes) > 0 and np.corrcoef(sizes[1:], sizes[:-1])[0, 1] > 0.5)


def confuses_neighbours(classes: Classes, codes: Array, guess: Array) -> bool:
    """Whether the classes are whole numbers that the features often miss, but not by much."""
    numbers, missed = _whole_numbers(classes.values), guess != codes
    if numbers is None or len(numbers) < 6 or missed.mean() < 0.15:
        return False
    rank, shares = np.argsort(np.argsort(numbers)), np.bincount(codes) / len(codes)
    by_chance = shares @ np.abs(rank[:, None] - rank) @ shares / (1 - shares @ shares)
    return bool(np.abs(rank[guess] - rank[codes])[missed].mean() - 1 < 0.5 * (by_chance - 1))


def _bare(text: str) -> str:
    """Signs and marks between digits stay, since A+ is not A- and 1-2 is not 12."""
    folded = unicodedata.normalize("NFKC", text).casefold().strip()
    if re.fullmatch(r"[+-]?(\d{1,30}([.,]\d{0,30})?|\.\d{1,30})", folded):
        return str(Fraction(folded.replace(",", ".").removesuffix(".")))
    marks = "[.,;:!?'\"`/()\u2018\u2019\u201c\u201d]"
    hyphen = r"(?<=[^\W\d])\s*[-\u2010-\u2015]\s*(?=\w)|(?<=\d)-(?=[^\W\d])"
    ignored = rf"{hyphen}|[\s_\u200b\ufeff]+|(?<!\d){marks}|{marks}(?!\d)"
    return re.sub(ignored, "", folded) or folded


def spelling_groups(values: Iterable[Any]) -> list[list[Any]]:
    """Values that differ only in case, spacing, punctuation, Unicode form or number format."""
    groups = defaultdict(list)
    for value in sorted(values, key=_sort_key):
        groups[_bare(class_key(value))].append(value)
    return [group for group in groups.values() if len(group) > 1]


_TYPED_NUMBER = re.compile(r"[+-]?\d{1,30}([.,]\d{1,30})?")


def may_be_rewritten(text: str) -> bool:
    return bool(_TYPED_NUMBER.fullmatch(text) or "\ufffd" in text or text in ("TRUE", "FALSE"))


def as_resaved(text: str) -> str:
    """Equal for texts that saving could turn into each other."""
    text = text.strip()
    if _TYPED_NUMBER.fullmatch(text):
        return str(Fraction(text.replace(",", ".")))
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.encode("ascii", "replace").decode()


def restored_texts(texts: Array, originals: Iterable[str]) -> Array:
    """Each text that is no original becomes the only original that it could have come from."""
    known, candidates = set(originals), defaultdict(list)
    for original in known:
        candidates[as_resaved(original)].append(original)

    def restored(text: str) -> str:
        if text in known or not (text.isascii() or "\ufffd" in text):
            return text
        found = candidates.get(as_resaved(text), ())
        return found[0] if len(found) == 1 else text

    return np.array(list(map(restored, texts)), object)


_MISSING_MARKER = re.compile(
    r"(?i)n/?a|<na>|nan|null|\\n|\?|#n/a|#(div/0|null|num|ref|value)!|#name\?"
)


class Census(NamedTuple):
    """A table's rows, its rows with a label, and the rows of each class if it has classes."""

    label: Hashable
    n_rows: int
    n_labelled: int
    class_counts: Counter[Any]

    def plus(self, other: "Census") -> "Census":
        counts = self.class_counts + other.class_counts
        require_few(self.label, counts)
        n_labelled = self.n_labelled + other.n_labelled
        return Census(self.label, self.n_rows + other.n_rows, n_labelled, counts)

    @property
    def class_sizes(self) -> Counter[Any]:
        """`class_counts`, with the values that spell one class counted together."""
        value_of = {class_key(value): value for value in Classes(self.class_counts).values}
        sizes: Counter[Any] = Counter()
        for value, count in self.class_counts.items():
            sizes[value_of[class_key(value)]] += count
        return sizes

    @property
    def judged_classes(self) -> Classes:
        """The classes with enough rows to say what they look like."""
        counts = self.class_sizes
        self.require_two_classes()
        classes = Classes(value for value, count in counts.items() if count >= MIN_CLASS_ROWS)
        if len(classes) < 2:
            raise LabelAuditError(
                f"Column {self.label!r} has fewer than two classes with at least {MIN_CLASS_ROWS} rows, among "
                f"{counts.total():,} labelled rows. Bring more rows, or check that it is one class per row."
                + (f" {for_numbers()}" if has_many_whole_numbers(counts) else ""),
                "few_classes",
            )
        return classes

    def require_two_classes(self) -> None:
        if len(counts := self.class_sizes) == 1:
            raise LabelAuditError(
                f"Column {self.label!r} holds one class only, {name_some(list(counts))}; at least two are "
                "needed. Check the data and any filter on it, or give a reference.",
                "few_classes",
            )

    def n_rows_in(self, classes: Classes) -> int:
        known = classes.codes(pd.Series(list(self.class_counts), dtype=object)) >= 0
        return int(np.sum(list(self.class_counts.values()), where=known))


def label_findings(census: Census) -> list[Finding]:
    """Missing labels, and classes that look like spellings of one."""
    found = []
    if missing := census.n_rows - census.n_labelled:
        found.append(Finding("missing_labels", not_assessed(missing, "row", "with no label")))
    if markers := _missing_markers(census.class_counts):
        message = (
            f"{name_some(markers)} is checked as a class, though it often means that there is no label. "
            f"If it does here, {how_to_blank(markers[0])}."
        )
        found.append(Finding("missing_marker", message))
    groups = spelling_groups(census.class_counts)
    leads = {False: "were kept apart, but look like", True: "were judged together, as"}
    for merged, lead in leads.items():
        if chosen := [group for group in groups if (len(Classes(group)) == 1) == merged]:
            listed = "; ".join(name_some(group) for group in chosen[:10])
            found.append(Finding("spellings", f"These {lead} spellings of one class: {listed}."))
    return found


def _missing_markers(classes: Iterable[Any]) -> list[str]:
    """Classes such as NA and Excel's errors, and -1 beside classes that count from 0."""
    texts = sorted(set(map(class_key, classes)))
    markers = [text for text in texts if _MISSING_MARKER.fullmatch(text.strip())]
    others = set(texts) - {"-1", *markers}
    counts_from_zero = len(others) > 1 and "0" in others and all(map(str.isdigit, others))
    return markers + ["-1"] * ("-1" in texts and counts_from_zero)


def quantity_finding(label: Hashable) -> Finding:
    message = (
        f"The labels in {label!r} look like a quantity, yet each value is checked as a class of its "
        f"own. {for_numbers()}"
    )
    return Finding("numeric_label", message)


def small_class_findings(counts: Counter[Any]) -> list[Finding]:
    small = Classes(value for value, count in counts.items() if count < MIN_CLASS_ROWS).values
    if not len(small):
        return []
    n_rows = sum(counts[value] for value in small)
    message = (
        f"{not_assessed(n_rows, 'row', f'in classes of under {MIN_CLASS_ROWS} rows')} "
        f"{agreeing(len(small), 'That class is', 'Those classes are')} {name_some(small.tolist(), 25)}."
    )
    return [Finding("small_classes", message)]


def numbers_in(labels: pd.Series) -> Array:
    """float64, with NaN for a missing label. Anything else that is no finite number is refused."""
    column = plain(labels)
    kind = kind_of(column)
    is_other = kind in ("vector", "date", "bool")
    numbers = np.full(len(column), np.nan) if is_other else as_numbers(column)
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
