"""A label column: the census of its rows, its numbers, and what is worth noting about its classes."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import (
    MIN_CLASS_ROWS,
    Classes,
    by_class,
    class_key,
    for_numbers,
    judged_classes,
    require_few,
    spelling_groups,
)
from gx_label_noise.data.values import as_numbers, as_text, kind_of, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.findings import Finding
from gx_label_noise.naming import how_to_blank, setting
from gx_label_noise.wording import agreeing, name_some, not_assessed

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


def label_findings(census: Census) -> list[Finding]:
    """Missing labels, and classes that look like spellings of one."""
    found = []
    if missing := census.n_rows - census.n_labelled:
        message = not_assessed(missing, "row", "with no label")
        found.append(Finding("missing_labels", message))
    if markers := _missing_markers(census.class_counts):
        message = (
            f"{name_some(markers)} is checked as a class, though it often means that there is no label. "
            f"If it does here, {how_to_blank(markers[0])}."
        )
        found.append(Finding("missing_marker", message))
    groups = spelling_groups(census.class_counts)
    for merged, lead in (
        (False, "were kept apart, but look like"),
        (True, "were judged together, as"),
    ):
        chosen = [group for group in groups if (len(Classes(group)) == 1) == merged]
        if chosen:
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


def classes_of(census: Census) -> Classes:
    """The classes that have enough rows to be judged."""
    return judged_classes(census.label, by_class(census.class_counts))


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
