"""Things a user should know about a table, besides the verdict."""

from collections import Counter
from typing import Any, NamedTuple

from gx_label_noise.tables.classes import MIN_CLASS_ROWS, Classes, spelling_groups
from gx_label_noise.tables.layout import name_some


class Finding(NamedTuple):
    """A note in plain words. `kind` is stable and meant for programs; `message` is for people."""

    kind: str
    message: str


def count_of(count: int, noun: str) -> str:
    """ "1 row", "2 rows", "3 classes"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def label_findings(counts: Counter[Any], n_rows: int) -> list[Finding]:
    """Missing labels, and classes that look like spellings of one."""
    found = []
    if missing := n_rows - counts.total():
        message = f"Not assessed: {count_of(missing, 'row')} with no label."
        found.append(Finding("missing_labels", message))
    if groups := spelling_groups(counts):
        listed = "; ".join(name_some(group) for group in groups[:10])
        found.append(
            Finding("spellings", f"Kept apart, but likely spellings of one class: {listed}.")
        )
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
