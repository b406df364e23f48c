"""Things a user should know about a table, besides the verdict."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from gx_label_noise.naming import how_to_blank
from gx_label_noise.tables.classes import (
    MIN_CLASS_ROWS,
    Classes,
    class_key,
    for_numbers,
    spelling_groups,
)
from gx_label_noise.tables.labels import Census
from gx_label_noise.wording import agreeing, name_some, not_assessed, percent

_MOST_NOISE_TO_TRUST = 0.05
"""The default limit: a trusted table should at least pass the gate that it sets."""
_MISSING_MARKER = re.compile(
    r"(?i)n/?a|<na>|nan|null|\\n|\?|#n/a|#(div/0|null|num|ref|value)!|#name\?"
)

UNASSESSED_KINDS = (
    "missing_labels",
    "small_classes",
    "no_features",
    "unreadable_images",
    "novel_rows",
    "numeric_label",
    "unknown_classes",
    "drift",
)
"""The kinds of finding that say why rows were not assessed."""


class Finding(NamedTuple):
    """A note in plain words. `kind` is a stable code for programs; `message` is for people."""

    kind: str
    message: str

    @property
    def code(self) -> str:
        """`kind`, under the name that a verdict's reasons use."""
        return self.kind


def messages(findings: Iterable[Finding], *kinds: str) -> list[str]:
    return [finding.message for finding in findings if finding.kind in kinds]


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


def noisy_reference_findings(least_rate: float) -> list[Finding]:
    """`least_rate` is the low end of a trusted table's own interval."""
    if least_rate <= _MOST_NOISE_TO_TRUST:
        return []
    message = (
        f"At least {percent(least_rate)} of the trusted labels look wrong themselves. Review and "
        "correct them first."
    )
    return [Finding("noisy_reference", message)]


def blank_rows_finding(n_rows: int) -> Finding:
    return Finding("no_features", not_assessed(n_rows, "row", "with no feature values"))
