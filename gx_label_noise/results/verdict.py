"""`Verdict`: passed, failed, undecided or unchecked, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import computed_field

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.results.sections import Basis, Share

Outcome = Literal["passed", "failed", "unchecked"]
State = Literal["passed", "failed", "undecided", "unchecked"]
"""An outcome as people read it: `Outcome` counts an undecided verdict as unchecked."""
_WORST_FIRST = ("failed", "unchecked", "undecided", "passed")
Ranked = TypeVar("Ranked", Outcome, State)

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
_ON_EVERY_READING = (
    "This rests on the features: it cannot see errors that follow a rule of the features."
)
_ON_YOUR_WORD = {
    "records": (
        "This rests on the features, and on your word that the labels are recorded facts: it takes "
        "ambiguous rows for chance, and cannot see errors that follow a rule of the features."
    ),
    "people": (
        "This rests on the features, and on your word that people made the labels: it counts some of the "
        "ambiguous rows as wrong, and so overstates the rate of careful labels."
    ),
    "model": (
        "This rests on the features, which learn most of a model's errors: they can fail its labels, and "
        "never pass them."
    ),
}


@dataclass(frozen=True)
class Reason:
    """What one limit says. `code` is stable and meant for programs; `message` is for people."""

    code: str
    outcome: Outcome
    message: str

    @classmethod
    def of(cls, state: State, code: str, message: str) -> "Reason":
        """`code` names the limit. Every undecided reason has the same code."""
        if state == "undecided":
            return cls("undecided", "unchecked", message)
        return cls(code, state, message)

    @classmethod
    def on_limit(cls, code: str, is_kept: bool, message: str) -> "Reason":
        return cls(code, "passed" if is_kept else "failed", message)

    @property
    def state(self) -> State:
        return "undecided" if self.code == "undecided" else self.outcome


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether a table keeps its limits. It is true only if it passed.

    Attributes:
        outcome: "passed", "failed" or "unchecked". An undecided verdict is unchecked, with a reason
            whose code is "undecided".
        basis: What it rests on: "features", "reference", "spot_check" or "votes".
        reasons: One for each limit, or for what kept it from being checked.
        max_noise_rate, bound, by: What was asked of the noise rate.
        failing: The values of `by`, or the annotators, that are outside the limit, worst first.
    """

    outcome: Outcome
    basis: Basis | None = None
    reasons: tuple[Reason, ...] = ()
    max_noise_rate: Share | None = None
    bound: str = "estimate"  # what a verdict that was stored without one went by
    by: str | None = None
    failing: tuple[str, ...] = ()
    max_annotator_error: Share | None = None
    min_agreement: Share | None = None
    labelled_by: str | None = None

    @classmethod
    def of(cls, reasons: Iterable[Reason], **asked: Any) -> "Verdict":
        """The worst reason is the outcome."""
        reasons = tuple(reasons)
        return cls(outcome=overall(reason.outcome for reason in reasons), reasons=reasons, **asked)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rests_on(self) -> str:
        """`basis` as a sentence, with what it cannot see."""
        if self.basis == "features" and self.labelled_by:
            return _ON_YOUR_WORD[self.labelled_by]
        spans_readings = self.bound == "interval" and self.max_noise_rate is not None
        if self.basis == "features" and spans_readings:
            return _ON_EVERY_READING
        return _RESTS_ON.get(self.basis or "", "")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> State:
        """`outcome`, with "undecided" where the interval lies across the limit."""
        return overall(reason.state for reason in self.reasons) if self.reasons else self.outcome

    def __str__(self) -> str:
        return f"{self.state.upper()}: {self.explanation} {self.rests_on}".strip()

    def __bool__(self) -> bool:
        return self.passed

    @property
    def explanation(self) -> str:
        """The reasons for the outcome, as one text. A failure also says what was not checked."""
        told = {"failed": ("failed", "unchecked")}.get(self.outcome, (self.outcome,))
        return " ".join(r.message for each in told for r in self.reasons if r.outcome == each)

    def require_checked(self) -> None:
        """Raise `LabelAuditError` if the labels could not be checked. Undecided labels were checked."""
        for reason in self.reasons:
            if reason.state == self.state == "unchecked":
                raise LabelAuditError(self.explanation, reason.code)


def unchecked(code: str, message: str, basis: Basis | None = None) -> Verdict:
    """The verdict where there is no result to decide on."""
    return Verdict(outcome="unchecked", basis=basis, reasons=(Reason(code, "unchecked", message),))


def overall(outcomes: Iterable[Ranked]) -> Ranked:
    """One failure fails the whole. Otherwise one that is unchecked or undecided leaves the whole so."""
    return min(outcomes, key=_WORST_FIRST.index)
