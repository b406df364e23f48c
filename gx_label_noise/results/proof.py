"""`Proof`: what a spot check says of a limit."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from gx_label_noise.options import Limits
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.rule import decide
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
            verdict=verdict,
            result=replace(result, verdict=verdict),
        )

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        return f"{self.outcome.upper()}: {self.verdict.explanation} {self.verdict.rests_on}"
