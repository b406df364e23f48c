"""Things a user should know about a table, besides the verdict."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from gx_label_noise.tables.classes import MIN_CLASS_ROWS, Classes, spelling_groups
from gx_label_noise.wording import count_of, name_some

UNASSESSED_KINDS = ("missing_labels", "small_classes", "no_features", "novel_rows")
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


def label_findings(counts: Counter[Any], n_rows: int) -> list[Finding]:
    """Missing labels, and classes that look like spellings of one."""
    found = []
    if missing := n_rows - counts.total():
        message = f"Not assessed: {count_of(missing, 'row')} with no label."
        found.append(Finding("missing_labels", message))
    if groups := spelling_groups(counts):
        listed = "; ".join(name_some(group) for group in groups[:10])
        message = f"Kept apart, but likely spellings of one class: {listed}."
        found.append(Finding("spellings", message))
    return found


def small_class_findings(counts: Counter[Any]) -> list[Finding]:
    small = Classes(value for value, count in counts.items() if count < MIN_CLASS_ROWS).values
    if not len(small):
        return []
    message = (
        f"Not assessed: {count_of(sum(counts[value] for value in small), 'row')} in classes too small "
        f"to judge (under {MIN_CLASS_ROWS} rows): {name_some(small.tolist(), 25)}."
    )
    return [Finding("small_classes", message)]
