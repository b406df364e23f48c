"""What a user should know about a table besides its verdict: findings, and the readings behind an interval."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gx_label_noise.detectors.rates import NoiseRate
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


# Readings, and the one place where they become an interval.
#
# A reading is a way to explain a table's rows: ambiguous rows are chance or errors, a column is a real
# feature or a leak, a pile of equal labels is real or a default. The rows often cannot tell which is
# true. So the estimate takes the likeliest reading, and the interval spans all that nobody has ruled out.

CHANCE = "chance"
"""The code of the reading that takes all ambiguous rows for chance."""
AMBIGUOUS_ROWS = "ambiguous_rows"
"""The code of every reading that finds errors where the features are unsure. Records rule those out."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """One way to explain the judged rows, with the 90% interval of the noise rate if it is true.

    Attributes:
        code: What it is about, for programs.
        why: One sentence on why it may be true.
        unverified: The share of rows that it gives good cause to doubt, and that nothing could check.
        ruled_out_by: The steps by which a user says that it is false, each as a sentence.
        confirmed_by: The step by which a user says that it is true.
    """

    code: str
    why: str
    low: float
    high: float
    unverified: float = 0.0
    ruled_out_by: tuple[str, ...] = ()
    confirmed_by: str | None = None

    @classmethod
    def of(cls, rate: NoiseRate, code: str, why: str, **steps: Any) -> "Reading":
        """The reading under which the rate is this one."""
        return cls(code=code, why=why, low=rate.low, high=rate.high, **steps)


def unchecked_rows(code: str, why: str, rate: NoiseRate, share: float) -> Reading:
    """The reading that a share of the rows is wrong too, which `rate` could not check."""
    high = min(1.0, rate.high + share)
    return Reading(code=code, why=why, low=rate.low, high=high, unverified=float(share))


def interval_of(readings: Sequence[Reading], unjudged: float = 0.0) -> tuple[float, float]:
    """The low and high end of the interval that spans these readings.

    `unjudged` is the share of the labels that could not be judged. They may all be right, or all wrong.

    >>> as_chance = Reading(code="chance", why="", low=0.0, high=0.02)
    >>> as_errors = Reading(code="ambiguous_rows", why="", low=0.04, high=0.1)
    >>> interval_of([as_chance, as_errors], unjudged=0.5)
    (0.0, 0.55)
    """
    low, high = min(each.low for each in readings), max(each.high for each in readings)
    return float(low * (1 - unjudged)), float(min(1.0, high * (1 - unjudged) + unjudged))
