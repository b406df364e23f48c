"""`Verdict`: passed, failed or unchecked, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import computed_field

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.options import Limits
from gx_label_noise.results.sections import Basis, Share

Outcome = Literal["passed", "failed", "unchecked"]
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "unchecked", "passed")

_RESTS_ON = {
    "features": (
        "This rests on the features: it cannot see errors on ambiguous rows, or errors that follow "
        "a rule of the features."
    ),
    "reference": (
        "This rests on the reference: it cannot see errors on ambiguous rows, or errors that the "
        "reference shares."
    ),
    "votes": "This rests on the annotators' agreement: it cannot see errors that they share.",
    "spot_check": (
        "This rests on a person's review of random rows: it cannot see errors that the reviewer "
        "makes too."
    ),
}
_ON_PEOPLE = (
    "This rests on the {}, and on your word that people made the labels: it counts some of the ambiguous "
    "rows as wrong, and so overstates the rate of careful labels."
)


@dataclass(frozen=True)
class Reason:
    """What one limit says. `code` is stable and meant for programs; `message` is for people."""

    code: str
    outcome: Outcome
    message: str


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether a table keeps its limits. It is true only if it passed.

    Attributes:
        outcome: "passed", "failed" or "unchecked".
        basis: What it rests on: "features", "reference", "spot_check" or "votes".
        reasons: One for each limit, or for what kept it from being checked.
        max_noise_rate, bound, by: What was asked of the noise rate.
        failing: The values of `by`, or the annotators, that are outside the limit, worst first.
    """

    outcome: Outcome
    basis: Basis | None = None
    reasons: tuple[Reason, ...] = ()
    max_noise_rate: Share | None = None
    bound: str = Limits.bound
    by: str | None = None
    failing: tuple[str, ...] = ()
    max_annotator_error: Share | None = None
    min_agreement: Share | None = None
    labelled_by: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rests_on(self) -> str:
        """`basis` as a sentence, with what it cannot see."""
        if self.labelled_by == "people":
            return _ON_PEOPLE.format(self.basis)
        return _RESTS_ON.get(self.basis or "", "")

    def __str__(self) -> str:
        return f"{self.outcome.upper()}: {self.explanation} {self.rests_on}".strip()

    def __bool__(self) -> bool:
        return self.passed

    @property
    def explanation(self) -> str:
        """The reasons for the outcome, as one text. A failure also says what was not checked."""
        told = {"failed": ("failed", "unchecked")}.get(self.outcome, (self.outcome,))
        return " ".join(r.message for each in told for r in self.reasons if r.outcome == each)

    def require_checked(self) -> None:
        """Raise `LabelAuditError` if the labels could not be checked."""
        for reason in self.reasons:
            if reason.outcome == self.outcome == "unchecked":
                raise LabelAuditError(self.explanation, reason.code)


def unchecked(code: str, message: str, basis: Basis | None = None) -> Verdict:
    """The verdict where there is no result to decide on."""
    return Verdict(outcome="unchecked", basis=basis, reasons=(Reason(code, "unchecked", message),))


def overall(outcomes: Iterable[Outcome]) -> Outcome:
    """One failure fails the whole; else, one that is unchecked leaves the whole unchecked."""
    return min(outcomes, key=_WORST_FIRST.index)
