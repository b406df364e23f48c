"""`Period`: what the spot checks of many batches prove together."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from gx_label_noise.detectors.period import Reviews, bounds_of
from gx_label_noise.results.alarms import (
    Alarm,
    alarms_in,
    notes_on,
    watched_by_features,
    watched_by_reviews,
)
from gx_label_noise.results.batches import last_of_each, outdated_spot_checks
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import ReviewedPart
from gx_label_noise.results.verdict import Reason, Verdict, against_limit
from gx_label_noise.wording import count_of, exact_percent, name_some, percent

Outcome = Literal["passed", "failed", "undecided"]


class Share(NamedTuple):
    """The share of wrong labels among some `rows`, by the reviews that stand for them."""

    outcome: Outcome
    estimate: float
    low: float
    high: float
    n_reviewed: int
    n_wrong: int
    rows: int

    @classmethod
    def of(cls, parts: Sequence[ReviewedPart], limit: float, confidence: float) -> "Share":
        draws = [part.as_planned for part in parts]
        estimate, low, high = bounds_of(draws, confidence)
        complete = [draw for draw in draws if draw.is_complete]
        total = Reviews(*(sum(draw[at] for draw in complete) for at in range(len(Reviews._fields))))
        outcome = against_limit(low, high if complete else math.inf, limit)
        return cls(outcome, estimate, low, high, total.reviewed, total.wrong, total.rows)


class Gap(NamedTuple):
    """Rows that a period's figures do not cover."""

    batch_date: str
    data_name: str | None
    segment: str | None
    reason: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Period:
    """The outcome for all rows of the reviewed batches. It is true only if it passed.

    Attributes:
        outcome: "passed", "failed" or "undecided".
        estimate, low, high: The share of wrong labels, with batches weighed by their rows. Each bound
            holds with the confidence that was asked for. The estimate is NaN before the first review.
        n_reviewed, n_wrong, n_rows: The reviews that count, the wrong labels among them, and the rows
            that they stand for.
        segments: The same for each segment.
        alarms: A line for each rise: batch_date, segment, basis ("reviews" or "features"), and since.
        uncovered: A line for each batch that was skipped or cut short: batch_date, data_name, segment, reason.
        findings: Notes on drift, on too short a history, and on the reviewers.
        verdict: The same as any other check's verdict, where "undecided" is "unchecked".
    """

    label: str
    since: str
    until: str
    outcome: Outcome
    estimate: float
    low: float
    high: float
    n_reviewed: int
    n_wrong: int
    n_rows: int
    confidence: float
    segments: pd.DataFrame = field(repr=False)
    alarms: pd.DataFrame = field(repr=False)
    uncovered: pd.DataFrame = field(repr=False)
    findings: list[Finding] = field(repr=False)
    verdict: Verdict = field(repr=False)

    @classmethod
    def of(
        cls, runs: Sequence[AuditResult], since: str, until: str, limit: float, confidence: float
    ) -> "Period":
        """`runs` are one label column's, in the order that they were kept. Earlier ones set the baseline."""
        runs = [run for run in runs if run.record.day <= until]
        changed = outdated_spot_checks(runs)
        latest = last_of_each([run for run in runs if run.spot_check])
        outdated = {(r.record.day, r.record.data_name) for r in latest if r.record in changed}
        spot_checks = [run for run in latest if run.record not in changed]
        reviewed = [run for run in spot_checks if run.record.day >= since]
        parts = [part for run in reviewed for part in run.reviewed_parts]
        whole = Share.of(parts, limit, confidence)
        names = sorted({part.segment for part in parts if part.segment is not None})
        segments = {
            name or "(missing)": Share.of(
                [p for p in parts if p.segment == name], limit, confidence
            )
            for name in names
        }

        by_features = watched_by_features(runs)
        alarms = alarms_in([*by_features, *watched_by_reviews(spot_checks, limit)], since)
        counted = [run for run in last_of_each(runs) if not run.spot_check or run in spot_checks]
        inside = [run for run in counted if run.record.day >= since]
        gaps = [
            gap._replace(reason="changed since its spot check") if gap[:2] in outdated else gap
            for gap in dict.fromkeys(_gaps(inside, reviewed))
        ]
        return cls(
            label=runs[0].record.label,
            since=since,
            until=until,
            **{name.replace("rows", "n_rows"): value for name, value in whole._asdict().items()},
            confidence=confidence,
            segments=pd.DataFrame(
                segments.values(), pd.Index(segments, name="segment"), Share._fields
            ),
            alarms=pd.DataFrame(alarms, columns=Alarm._fields, dtype=object),
            uncovered=pd.DataFrame(gaps, columns=Gap._fields, dtype=object),
            findings=[
                *notes_on(by_features, since),
                *_on_reviewers(reviewed),
                *_on_unwatched(inside),
            ],
            verdict=_verdict(whole, segments, gaps, limit, confidence),
        )

    @property
    def alarm_sentences(self) -> list[str]:
        return [str(Alarm(*line)) for line in self.alarms.itertuples(index=False)]

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        lead = f"{self.outcome.upper()}: from {self.since} to {self.until}."
        return " ".join([lead, self.verdict.explanation, *self.alarm_sentences])


def _gaps(runs: Sequence[AuditResult], reviewed: Sequence[AuditResult]) -> Iterator[Gap]:
    """A spot check is of a batch with its date and name, or of that day's only batch."""
    with_reviews = Counter((run.record.day, run.record.data_name) for run in reviewed)
    others = Counter[tuple[str, str | None]]()
    for basis in {run.record.basis for run in runs if not run.spot_check}:
        # One batch may be checked on several bases.
        others |= Counter(
            (r.record.day, r.record.data_name)
            for r in runs
            if r.record.basis == basis and not r.spot_check
        )
    for run in runs:
        batch = day, _ = run.record.day, run.record.data_name
        for part in run.reviewed_parts:
            if not (draw := part.as_planned).is_complete:
                yield Gap(
                    *batch,
                    part.segment,
                    f"cut short at {draw.reviewed:,} of {draw.planned:,} reviews",
                )
        n_unreviewed, n_unmatched = (
            sum(each[0] == day for each in batches.elements())
            for batches in (others - with_reviews, with_reviews - others)
        )
        if others[batch] > with_reviews[batch] and n_unreviewed > n_unmatched:
            yield Gap(*batch, None, "no spot check")


def _verdict(
    whole: Share, segments: dict[str, Share], gaps: Sequence[Gap], limit: float, confidence: float
) -> Verdict:
    most, sure = exact_percent(limit), f"with {exact_percent(confidence)} confidence"
    counted = (
        f"Of {count_of(whole.n_reviewed, 'reviewed label')}, {whole.n_wrong:,} were wrong, so from "
        f"{percent(whole.low)} to {percent(whole.high)} of the {count_of(whole.rows, 'row')} are."
    )
    sentences = {
        "passed": [counted, f"That proves, {sure}, that at most {most} are wrong."],
        "failed": [counted, f"That proves, {sure}, that more than {most} are wrong."],
        "undecided": [counted, f"That neither proves nor disproves the limit of {most}."],
    }[whole.outcome]
    if not whole.n_reviewed:
        sentences = [
            "No batch has a finished spot check in the history, and only reviews prove a rate."
        ]
    failing = tuple(name for name, share in segments.items() if share.outcome == "failed")
    if failing:
        sentences.append(f"More than {most} are wrong for {name_some(failing)}.")
    if gaps:
        days = list(dict.fromkeys(gap.batch_date for gap in gaps))
        sentences.append(
            f"Not covered: {count_of(len(gaps), 'batch')} or part of one, on {name_some(days)}."
        )
    reason = Reason.of(whole.outcome, "period", " ".join(sentences))
    return Verdict(
        outcome=reason.outcome,
        basis="spot_check",
        reasons=(reason,),
        max_noise_rate=limit,
        failing=failing,
    )


def _on_reviewers(reviewed: Sequence[AuditResult]) -> Iterator[Finding]:
    checks = [run.spot_check for run in reviewed if run.spot_check]
    if n_compared := sum(check.n_compared for check in checks):
        n_disputed = sum(check.n_disputed for check in checks)
        message = f"Reviewers disagreed on {n_disputed:,} of the {count_of(n_compared, 'row')} that several saw."
        yield Finding("disagreement", message)
    for run in reviewed:
        for kind, message in run.record.findings:
            if kind == "lenient_reviewer":
                yield Finding(kind, f"On {run.record.day}: {message}")


def _on_unwatched(runs: Sequence[AuditResult]) -> Iterator[Finding]:
    if not any(run.doubt for run in runs):
        message = "No batch was checked against a reference, so the features could raise no alarm."
        yield Finding("no_reference", message)
