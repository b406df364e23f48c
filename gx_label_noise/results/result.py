"""`AuditResult`, the `Verdict` on it, their JSON form and that form's schema.

To print the schema, which ships as report/result.schema.json:
    python -m gx_label_noise.results.result
"""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timezone
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError, computed_field

from gx_label_noise.declaring import as_day
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.findings import Finding
from gx_label_noise.old_formats import migrated_verdict
from gx_label_noise.results import sections
from gx_label_noise.results.sections import Basis, Share
from gx_label_noise.version import __version__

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
    "random_review": (
        "This rests on the review, and on your word that its rows were drawn at random and have not been "
        "corrected in the table: it cannot see errors that the reviewer makes too."
    ),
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
        basis: What it rests on: "features", "reference", "spot_check", "random_review" or "votes".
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
    max_cut_edge_weight: Share | None = None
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


Json = dict[str, Any]
Section = Literal["scores", "rates", "separability", "conflicts", "suspects", "neighbourhoods"]

FORMAT_VERSION = 1
_INLINE = {
    "record": "package_version",
    "scores": "method",
    "rates": "noise_rate",
    "conflicts": "n_conflicts",
}
"""Sections whose keys lie at the top of the JSON form, each with a key that shows it is there."""


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """What was found in one table. Every output is drawn from this alone.

    A section is None where it was not asked for. `worst_rows` are the first rows to look at, for
    outputs that have no room for all.
    """

    format_version: Literal[1] = 1
    record: sections.Record
    scores: sections.Scores | None = None
    rates: sections.Rates | None = None
    separability: sections.CutEdges | None = None
    conflicts: sections.Conflicts | None = None
    spot_check: sections.SpotCheck | None = None
    votes: sections.VoteSummary | None = None
    true_classes: tuple[sections.TrueClass, ...] | None = None
    progress: sections.Progress | None = None
    doubt: sections.Doubt | None = None
    suspects: tuple[sections.ListedRow, ...] | None = None
    worst_rows: tuple[sections.ConflictingRow | sections.ListedRow, ...] | None = None
    neighbourhoods: sections.Neighbourhoods | None = None
    verdict: Verdict | None = None

    @property
    def rate(self) -> sections.Rate | None:
        """The table's noise rate, by a spot check, by votes or by an audit, if that could tell."""
        if (found := self.spot_check) and found.estimate is not None:
            bounds = {"low": found.low, "high": found.high, "ceiling": found.high}
            return sections.Rate(estimate=found.estimate, method="spot_check", **bounds)
        if votes := self.votes:
            bounds = {"low": votes.low, "high": votes.high, "ceiling": votes.high}
            return sections.Rate(estimate=votes.mean_score, method="votes", **bounds)
        return self.rates.noise_rate if self.rates and self.rates.noise_rate.known else None

    @property
    def reviewed_parts(self) -> tuple[sections.ReviewedPart, ...]:
        """A spot check's parts. One that was stored without any has one, of all its rows."""
        if not (found := self.spot_check) or found.parts:
            return found.parts if found else ()
        own = {each.name: getattr(found, each.name) for each in fields(sections.Reviewed)}
        counts = found.n_drawn, found.n_reviewed, found.n_wrong, found.n_unsure
        planned = sections.Reviews(self.record.n_assessed, *counts)
        return (sections.ReviewedPart(**own, segment=None, as_planned=planned),)

    def recorded(self, **fields: Any) -> "AuditResult":
        """The same, with other values in its record."""
        return replace(self, record=replace(self.record, **fields))

    def dated(self, batch_date: object) -> "AuditResult":
        """The same, of the batch of that day. With None it keeps its date."""
        day = self.record.batch_date if batch_date is None else as_day("batch_date", batch_date)
        return self.recorded(batch_date=day)

    def noting(self, findings: Iterable[Finding]) -> "AuditResult":
        return self.recorded(findings=(*self.record.findings, *findings))

    def to_dict(self) -> Json:
        """Plain JSON values; see docs/formats.md."""
        flat: Json = {}
        for name, section in _adapter().dump_python(self, mode="json").items():
            if section is not None:
                flat |= section if name in _INLINE else {name: section}
        return flat

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "AuditResult":
        """Open what `to_dict` gave, in this release or an earlier one."""
        if stored.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise LabelAuditError("This result is in a later format. Upgrade gx-label-noise.")
        nested = dict(stored)
        nested |= {name: stored if key in stored else None for name, key in _INLINE.items()}
        if verdict := stored.get("verdict"):
            nested["verdict"] = migrated_verdict(verdict)
        try:
            return _adapter().validate_python(nested)
        except ValidationError as error:
            raise LabelAuditError(f"This is not a stored result: {error}") from error


@cache
def _adapter() -> TypeAdapter[AuditResult]:
    return TypeAdapter(AuditResult)


def json_schema() -> Json:
    """The schema of `AuditResult.to_dict`."""
    schema = _adapter().json_schema(mode="serialization")
    needs = {}
    schema["$defs"]["Verdict"]["required"] = ["passed"]  # see from_dict
    for name, key in _INLINE.items():
        del schema["properties"][name]
        section = schema["$defs"].pop(name.title())
        schema["properties"] |= section["properties"]
        needs[key] = section["required"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": f"gx-label-noise result, format {FORMAT_VERSION}",
        "required": ["format_version", _INLINE["record"]],
        "dependentRequired": needs,
    }


class Check(NamedTuple):
    """A result with its verdict.

    Attributes:
        demand: What its expectation asked, if it came from one.
        audit: The `Audit` that it came from, if any. A report and a list of suspects draw more from that.
    """

    result: AuditResult
    demand: str | None = None
    audit: Any = None

    @property
    def verdict(self) -> Verdict:
        assert self.result.verdict is not None
        return self.result.verdict

    def having(self, **changes: Any) -> "Check":
        return self._replace(result=replace(self.result, **changes))

    def of_batch(self, data_name: str) -> "Check":
        return self._replace(result=self.result.recorded(data_name=data_name))

    def dated(self, batch_date: object) -> "Check":
        return self._replace(result=self.result.dated(batch_date))

    @classmethod
    def not_run(
        cls, label: object, data_name: str | None, error: LabelAuditError, demand: str | None = None
    ) -> "Check":
        """One that gave no result: its record counts no rows."""
        verdict = unchecked(error.code, str(error))
        return cls(AuditResult(record=new_record(label, data_name), verdict=verdict), demand)


def new_record(label: Hashable, data_name: str | None, **fields: Any) -> sections.Record:
    """Of a run that this release makes now."""
    created = datetime.now(timezone.utc).isoformat(timespec="seconds")
    run: Json = {"package_version": __version__, "created": created, "data_name": data_name}
    return sections.Record(label=str(label), **run | fields)


def combined(checks: Sequence[Check]) -> AuditResult:
    """The result that says most about the rate, with the outcome and the reasons of all."""

    def says(check: Check) -> tuple[bool, ...]:
        result = check.result
        has_limit, by = check.verdict.max_noise_rate is not None, check.verdict.by
        return has_limit, by is not None, result.rates is not None, result.record.n_rows > 0

    leading = max(checks, key=says)
    outcome = overall(check.verdict.outcome for check in checks)
    reasons = dict.fromkeys(reason for check in checks for reason in check.verdict.reasons)
    verdict = replace(leading.verdict, outcome=outcome, reasons=tuple(reasons))
    doubts = [check.result.doubt for check in checks if check.result.doubt]
    doubt = max(doubts, key=lambda each: len(each.parts), default=None)
    day = next(filter(None, (check.result.record.batch_date for check in checks)), None)
    return replace(leading.result, verdict=verdict, doubt=doubt).dated(day)


def as_runs(checks: Sequence[Check]) -> list[AuditResult]:
    """What a history keeps of one label column's checks: their combined result, and every spot check."""
    whole = combined(checks)
    spot_checks = (c.result for c in checks if c.result.spot_check not in (None, whole.spot_check))
    return [*(result.dated(whole.record.batch_date) for result in spot_checks), whole]


def worst_first(checks: Sequence[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: _WORST_FIRST.index(check.verdict.state))


def by_label(checks: Sequence[Check]) -> dict[str, list[Check]]:
    found: dict[str, list[Check]] = {}
    for check in checks:
        found.setdefault(check.result.record.label, []).append(check)
    return found


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
