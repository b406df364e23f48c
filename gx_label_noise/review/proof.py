"""`Proof`: what a spot check says of a limit."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from gx_label_noise.audit.rule import decide
from gx_label_noise.history.runs import add_run
from gx_label_noise.options import Day, Limits, Path
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.verdict import Verdict


@dataclass(frozen=True, kw_only=True)
class Proof:
    """The outcome of a spot check. It is true only if it passed.

    Attributes:
        outcome: "passed", "failed" or "undecided".
        estimate: The share of reviewed labels that were wrong; NaN before the first review.
        low, high: Bounds on the table's rate. Each holds with the confidence that was asked for.
        n_reviewed: The unbroken run of decisions from the first draw.
        n_wrong, n_unsure: Those among them that are relabel or drop, and those that are unsure.
        segments: With `by`, the same figures for each segment.
        n_compared, n_disputed: The rows that several reviewers saw, and those on which they differed.
        verdict: The same as any other check's verdict, where "undecided" is "unchecked".
        result: All of this as a stored result.
    """

    outcome: Literal["passed", "failed", "undecided"]
    estimate: float
    low: float
    high: float
    n_reviewed: int
    n_wrong: int
    n_unsure: int
    n_compared: int = 0
    n_disputed: int = 0
    verdict: Verdict = field(repr=False)
    result: AuditResult = field(repr=False)

    @classmethod
    def of(cls, result: AuditResult, limits: Limits) -> "Proof":
        found, verdict = result.spot_check, decide(result, limits)
        assert found
        return cls(
            outcome="undecided" if verdict.outcome == "unchecked" else verdict.outcome,
            estimate=math.nan if found.estimate is None else found.estimate,
            low=found.low,
            high=found.high,
            n_reviewed=found.n_reviewed,
            n_wrong=found.n_wrong,
            n_unsure=found.n_unsure,
            n_compared=found.n_compared,
            n_disputed=found.n_disputed,
            verdict=verdict,
            result=replace(result, verdict=verdict),
        )

    @property
    def segments(self) -> pd.DataFrame:
        parts = {p.segment: vars(p) for p in self.result.reviewed_parts if p.segment is not None}
        columns = ["estimate", "low", "high", "n_reviewed", "n_wrong", "n_unsure"]
        return pd.DataFrame(list(parts.values()), pd.Index(list(parts), name="segment"), columns)

    @property
    def findings(self) -> list[Finding]:
        """Notes on the table and on its reviewers."""
        return list(self.result.record.findings)

    def to_history(self, folder: Path, *, batch_date: Day | None = None) -> None:
        """Keep it for `judge_history`. It replaces any earlier spot check of the same batch."""
        add_run(folder, self.result.dated(batch_date))

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        return f"{self.outcome.upper()}: {self.verdict.explanation} {self.verdict.rests_on}"
