"""Things a user should know about a table, besides the verdict."""

from collections.abc import Iterable
from typing import NamedTuple

from gx_label_noise.wording import not_assessed, percent

_MOST_NOISE_TO_TRUST = 0.05
"""The default limit: a trusted table should at least pass the gate that it sets."""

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
