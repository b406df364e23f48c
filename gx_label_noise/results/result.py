"""`AuditResult`, its JSON form and that form's schema.

To print the schema, which ships as report/result.schema.json:
    python -m gx_label_noise.results.result
"""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timezone
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from gx_label_noise.declaring import as_day
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.findings import Finding
from gx_label_noise.old_formats import migrated_verdict
from gx_label_noise.results.sections import (
    ConflictingRow,
    Conflicts,
    CutEdges,
    Doubt,
    ListedRow,
    Neighbourhoods,
    Rate,
    Rates,
    Record,
    Reviewed,
    ReviewedPart,
    Reviews,
    Scores,
    SpotCheck,
    VoteSummary,
)
from gx_label_noise.results.verdict import Verdict, overall, unchecked
from gx_label_noise.version import __version__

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
    record: Record
    scores: Scores | None = None
    rates: Rates | None = None
    separability: CutEdges | None = None
    conflicts: Conflicts | None = None
    spot_check: SpotCheck | None = None
    votes: VoteSummary | None = None
    doubt: Doubt | None = None
    suspects: tuple[ListedRow, ...] | None = None
    worst_rows: tuple[ConflictingRow | ListedRow, ...] | None = None
    neighbourhoods: Neighbourhoods | None = None
    verdict: Verdict | None = None

    @property
    def rate(self) -> Rate | None:
        """The table's noise rate, by a spot check, by votes or by an audit, if that could tell."""
        if (found := self.spot_check) and found.estimate is not None:
            bounds = {"low": found.low, "high": found.high, "ceiling": found.high}
            return Rate(estimate=found.estimate, method="spot_check", **bounds)
        if votes := self.votes:
            bounds = {"low": votes.low, "high": votes.high, "ceiling": votes.high}
            return Rate(estimate=votes.mean_score, method="votes", **bounds)
        return self.rates.noise_rate if self.rates and self.rates.noise_rate.known else None

    @property
    def reviewed_parts(self) -> tuple[ReviewedPart, ...]:
        """A spot check's parts. One that was stored without any has one, of all its rows."""
        if not (found := self.spot_check) or found.parts:
            return found.parts if found else ()
        own = {each.name: getattr(found, each.name) for each in fields(Reviewed)}
        counts = found.n_drawn, found.n_reviewed, found.n_wrong, found.n_unsure
        planned = Reviews(self.record.n_assessed, *counts)
        return (ReviewedPart(**own, segment=None, as_planned=planned),)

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
    for name in _INLINE:
        del schema["properties"][name]
    for name, key in _INLINE.items():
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

    def of_batch(self, data_name: str) -> "Check":
        return self._replace(result=self.result.recorded(data_name=data_name))

    def dated(self, batch_date: object) -> "Check":
        return self._replace(result=self.result.dated(batch_date))

    @classmethod
    def not_run(
        cls, label: str, data_name: str | None, error: LabelAuditError, demand: str | None = None
    ) -> "Check":
        """One that gave no result: its record counts no rows."""
        verdict = unchecked(error.code, str(error))
        return cls(AuditResult(record=new_record(label, data_name), verdict=verdict), demand)


def new_record(label: Hashable, data_name: str | None, **fields: Any) -> Record:
    """Of a run that this release makes now."""
    created = datetime.now(timezone.utc).isoformat(timespec="seconds")
    run: Json = {"package_version": __version__, "created": created, "data_name": data_name}
    return Record(label=str(label), **run | fields)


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


def by_label(checks: Sequence[Check]) -> dict[str, list[Check]]:
    found: dict[str, list[Check]] = {}
    for check in checks:
        found.setdefault(check.result.record.label, []).append(check)
    return found


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
