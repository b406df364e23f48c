"""A run's checks, and the one result that stands for them all."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from typing import NamedTuple

from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import Record
from gx_label_noise.results.verdict import Verdict, overall, unchecked
from gx_label_noise.version import __version__


class Check(NamedTuple):
    """A result with its verdict. `demand` is what its expectation asked, if it came from one."""

    result: AuditResult
    demand: str | None = None

    @property
    def verdict(self) -> Verdict:
        assert self.result.verdict is not None
        return self.result.verdict

    def of_batch(self, data_name: str) -> "Check":
        record = replace(self.result.record, data_name=data_name)
        return self._replace(result=replace(self.result, record=record))

    @classmethod
    def not_run(
        cls, label: str, data_name: str | None, code: str, message: str, demand: str | None = None
    ) -> "Check":
        """One that gave no result: its record counts no rows."""
        record = bare_record(label, data_name)
        return cls(AuditResult(record=record, verdict=unchecked(code, message)), demand)


def bare_record(label: str, data_name: str | None) -> Record:
    return Record(
        package_version=__version__,
        created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        data_name=data_name,
        label=label,
        random_state=0,
        n_rows=0,
        n_assessed=0,
        sampled=False,
        sample_rows=None,
        approximate_graph=False,
        columns=(),
        findings=(),
    )


def combined(checks: Sequence[Check]) -> AuditResult:
    """The result that says most about the rate, with the outcome and the reasons of all."""

    def says(check: Check) -> tuple[bool, ...]:
        result = check.result
        has_limit, by = check.verdict.max_noise_rate is not None, check.verdict.by
        return has_limit, by is not None, result.rates is not None, result.record.n_rows > 0

    leading = max(checks, key=says)
    verdict = replace(
        leading.verdict,
        outcome=overall(check.verdict.outcome for check in checks),
        reasons=tuple(
            dict.fromkeys(reason for check in checks for reason in check.verdict.reasons)
        ),
    )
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
