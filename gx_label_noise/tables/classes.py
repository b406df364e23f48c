"""The label column: whether it holds classes, and which of them can be judged."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import MAX_CLASSES, Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.values import levels
from gx_label_noise.wording import SEQUENCES, name_some, spell

MIN_CLASS_ROWS = 5
_MAX_FRACTIONAL_CLASSES = 20


class Classes:
    """A list of classes as the user's own values, sorted by their text."""

    def __init__(self, values: Iterable[Any]) -> None:
        ordered = sorted(values, key=_sort_key)
        self.values = np.fromiter(ordered, object, len(ordered))
        self._code_of = {value: code for code, value in enumerate(ordered)}

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, labels: pd.Series) -> Array:
        """Each label's position in `values`; -1 if it is missing or not among them."""
        found, values = levels(labels)
        return np.array([*(self._code_of.get(value, -1) for value in values), -1])[found]


def _sort_key(value: Any) -> tuple[bool, float, str]:
    numeric = isinstance(value, int | float | Decimal)
    return not numeric, float(value) if numeric else 0.0, spell(value)


def _not_classes(name: Hashable, found: str) -> LabelAuditError:
    return LabelAuditError(
        f"Column {name!r} is not one class per row: {found}. "
        "Name the column that holds the classes, or bin or split this one first."
    )


def count_labels(labels: pd.Series) -> Counter[Any]:
    """Rows per class, refusing at once a column that cannot be classes."""
    if labels.dtype.kind == "O" and not isinstance(labels.dtype, pd.StringDtype):
        cells = labels.to_numpy(object)
        if any(
            issubclass(kind, (*SEQUENCES, set, frozenset, dict)) for kind in set(map(type, cells))
        ):
            raise _not_classes(labels.name, "its cells hold lists of labels")
    codes, values = levels(labels)
    require_few(labels.name, len(values))
    return Counter(dict(zip(values, np.bincount(codes[codes >= 0]).tolist(), strict=True)))


def require_few(name: Hashable, n_values: int) -> None:
    if n_values > MAX_CLASSES:
        raise _not_classes(
            name, f"it has at least {n_values:,} values, past the limit of {MAX_CLASSES:,} classes"
        )


def require_classes(name: Hashable, counts: Counter[Any]) -> None:
    """Refuse labels that are all missing, all the same, mostly unique or continuous."""
    if not counts:
        raise LabelAuditError(f"Every label in column {name!r} is missing. Name a filled column.")
    if len(counts) == 1:
        raise LabelAuditError(
            f"Column {name!r} holds one class only, {name_some(list(counts))}; at least two are "
            "needed. Check the data and any row condition."
        )
    singles = sum(count == 1 for count in counts.values())
    fractional = sum(bool(re.fullmatch(r"-?\d*\.\d+", spell(value))) for value in counts)
    if fractional > _MAX_FRACTIONAL_CLASSES and len(counts) > counts.total() / 20:
        raise _not_classes(name, f"it looks continuous, with {len(counts):,} different numbers")
    if singles > max(counts.total() / 2, MIN_CLASS_ROWS):
        raise _not_classes(name, f"{singles:,} of its {counts.total():,} labels are unique")


def judged_classes(name: Hashable, counts: Counter[Any]) -> Classes:
    """The classes with enough rows to say what they look like."""
    classes = Classes(value for value, count in counts.items() if count >= MIN_CLASS_ROWS)
    if len(classes) < 2:
        raise LabelAuditError(
            f"Column {name!r} has fewer than two classes with at least {MIN_CLASS_ROWS} rows, among "
            f"{counts.total():,} labelled rows. Bring more rows, or check that it is one class per row."
        )
    return classes


def spelling_groups(values: Iterable[Any]) -> list[list[Any]]:
    """Classes that differ only in case, spacing or Unicode form."""
    groups = defaultdict(list)
    for value in sorted(values, key=_sort_key):
        folded = unicodedata.normalize("NFKC", spell(value)).casefold()
        groups[re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", "", folded)].append(value)
    return [group for group in groups.values() if len(group) > 1]
