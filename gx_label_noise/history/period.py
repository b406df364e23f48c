"""`Period`: what the spot checks of many batches prove together."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from gx_label_noise import wording
from gx_label_noise.declaring import as_day
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.findings import Finding, messages
from gx_label_noise.history import alarms
from gx_label_noise.history import runs as history
from gx_label_noise.history.alarms import Alarm, Segment
from gx_label_noise.options import Day, Limits, Path, SpotCheckOptions
from gx_label_noise.report.text import printable, table_lines
from gx_label_noise.results.result import AuditResult, Json, Reason, Verdict, overall
from gx_label_noise.results.sections import Reviews, Standing, against_limit
from gx_label_noise.wording import count_of, name_some, percent, stretches_text

_GROWTHS = np.geomspace(0.01, 100, 100)
"""The further reviews that are tried, as multiples of those so far. A rate at the limit is never decided."""
_A_CLEAN_DAY = Reviews(500, 20, 20, 0, 0)
"""What reviews are assumed to be like before there are any."""


class DayReviews(NamedTuple):
    """One day's reviews of a segment, or with None of a batch that has no segments."""

    day: str
    segment: Segment
    reviews: Reviews


def _sum_of(draws: Sequence[Reviews]) -> Reviews:
    complete = (draw for draw in draws if draw.is_complete)
    return Reviews(*map(sum, zip(Reviews(0, 0, 0, 0, 0), *complete, strict=True)))


def _judged(draws: Sequence[DayReviews], limit: float, confidence: float) -> dict[Segment, Json]:
    """The figures of all rows, under None, and of each segment. Any can fail, so they share that risk."""
    names = sorted({draw.segment for draw in draws if draw.segment is not None})
    n_tests = 1 + len(names) * (len(names) > 1)
    judged = {}
    for name in (None, *names):
        own = [draw.reviews for draw in draws if name in (None, draw.segment)]
        estimate, low, high = bounds_of(own, confidence, n_tests)
        rows, _, reviewed, wrong, _ = _sum_of(own)
        outcome = against_limit(low, high if reviewed else math.inf, limit)
        figures = outcome, estimate, low, high, reviewed, wrong, rows
        judged[name] = dict(zip(_FIGURES, figures, strict=True))
    return judged


def _reviews_needed(draws: Sequence[DayReviews], limit: float, confidence: float) -> int:
    """In further batches that are like those so far. A segment with no review yet is taken to be right."""
    segments = dict.fromkeys(draw.segment for draw in draws) or [None]
    sums = {name: _sum_of([d.reviews for d in draws if d.segment == name]) for name in segments}
    sums = {name: each if each.reviewed else _A_CLEAN_DAY for name, each in sums.items()}

    def decides(growth: Any) -> bool:
        grown = {name: Reviews(*(growth * n for n in each)) for name, each in sums.items()}
        more = [DayReviews("", name, reviews) for name, reviews in grown.items()]
        judged = _judged([*draws, *more], limit, confidence)
        return bool(overall(each["outcome"] for each in judged.values()) != "undecided")

    growth = _GROWTHS[bisect_left(_GROWTHS[:-1], True, key=decides)]
    return math.ceil(float(f"{growth * sum(each.reviewed for each in sums.values()):.2g}"))


Gap = tuple[str, str | None, str | None, str]
"""Rows that a period's figures do not cover, by `_OF_A_GAP`."""
_OF_A_GAP = ("batch_date", "data_name", "segment", "reason")
_FIGURES = ("outcome", "estimate", "low", "high", "n_reviewed", "n_wrong", "rows")
_UNWATCHED = "No batch was checked against a reference, so the features could raise no alarm."


@dataclass(frozen=True, kw_only=True, eq=False)
class Period:
    """The outcome for the reviewed batches. It is true only if all their rows, and every segment, passed.

    Attributes:
        outcome: "passed", "failed" or "undecided".
        estimate, low, high: The share of wrong labels, with batches weighed by their rows. Each bound
            holds with the confidence that was asked for. The estimate is NaN before the first review.
        n_reviewed, n_wrong, n_rows: The reviews that count, the wrong labels among them, and the rows
            that they stand for.
        reviews_needed: About how many more reviews would decide it, at the rates so far; 0 once decided.
        segments: The same figures for each segment.
        alarms: A line for each rise: batch_date, segment, basis ("reviews" or "features"), since and until.
        uncovered: A line for each batch or day that was skipped or cut short: batch_date, data_name, segment, reason.
        findings: Notes on drift, on too short a history, and on the reviewers.
        verdict: The same as any other check's verdict, where "undecided" is "unchecked".
    """

    label: str
    since: str
    until: str
    outcome: Standing
    estimate: float
    low: float
    high: float
    n_reviewed: int
    n_wrong: int
    n_rows: int
    reviews_needed: int
    confidence: float
    draws: Sequence[DayReviews] = field(repr=False)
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
        changed = history.outdated_spot_checks(runs)
        latest = history.last_of_each([run for run in runs if run.spot_check])
        outdated = {(r.record.day, r.record.data_name) for r in latest if r.record in changed}
        spot_checks = [run for run in latest if run.record not in changed]
        reviewed = [run for run in spot_checks if run.record.day >= since]
        parts = [(run.record.day, part) for run in reviewed for part in run.reviewed_parts]
        draws = [DayReviews(day, part.segment, part.as_planned) for day, part in parts]
        judged = _judged(draws, limit, confidence)
        outcome = overall(each["outcome"] for each in judged.values())
        n_more = _reviews_needed(draws, limit, confidence) if outcome == "undecided" else 0
        whole: Json = judged.pop(None) | {"outcome": outcome, "reviews_needed": n_more}
        segments = {name or "(missing)": figures for name, figures in judged.items()}

        by_features = alarms.watched_by_features(runs)
        by_reviews = alarms.watched_by_reviews(spot_checks, limit)
        raised = alarms.alarms_in([*by_features, *by_reviews], since)
        recent = [run for run in history.last_of_each(runs) if run.record.day >= since]
        inside = [run for run in recent if not run.spot_check or run in spot_checks]
        gaps = [
            (*gap[:3], "changed since its spot check") if gap[:2] in outdated else gap
            for gap in dict.fromkeys(_gaps(inside, reviewed))
        ]
        unrun = history.days_without(inside, since, until)
        verdict = _verdict(whole, segments, limit, confidence, _on_gaps(gaps, unrun))
        for first, last in unrun:
            gaps.append((first, None, None, "no run" + f" until {last}" * (last != first)))
        gaps.sort(key=lambda gap: gap[0])
        notes = [*alarms.notes_on(by_features, since), *_on_reviewers(reviewed)]
        if not any(run.doubt for run in inside):
            notes.append(Finding("no_reference", _UNWATCHED))
        return cls(
            label=max(run.record.label for run in runs),
            draws=draws,
            since=since,
            until=until,
            **{name.replace("rows", "n_rows"): value for name, value in whole.items()},
            confidence=confidence,
            segments=pd.DataFrame(segments.values(), pd.Index(segments, name="segment"), _FIGURES),
            alarms=pd.DataFrame(raised, columns=Alarm._fields, dtype=object),
            uncovered=pd.DataFrame(gaps, columns=_OF_A_GAP, dtype=object),
            findings=notes,
            verdict=verdict,
        )

    @property
    def alarm_sentences(self) -> list[str]:
        return alarms.rises(Alarm(*line) for line in self.alarms.itertuples(index=False))

    def as_of(self, day: str) -> dict[Segment, Json]:
        """The figures of all rows and of each segment, by the reviews up to that day."""
        limit = self.verdict.max_noise_rate or 0.0
        return _judged([draw for draw in self.draws if draw.day <= day], limit, self.confidence)

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __str__(self) -> str:
        lead = f"{self.outcome.upper()}: from {self.since} to {self.until}."
        return " ".join([lead, self.verdict.explanation, *self.alarm_sentences])


def judge_history(
    folder: Path,
    *,
    max_noise_rate: float | None = Limits.max_noise_rate,
    since: Day | None = None,
    until: Day | None = None,
    confidence: float = SpotCheckOptions.confidence,
    label: Hashable | None = None,
    segment: object = None,
) -> Period:
    """Whether the spot checks in a history prove a limit for a period, and which alarms were raised.

    It may be asked after every batch: the risk of a wrong outcome stays under 1 - `confidence`.

    Args:
        folder: The history, as a path or a URL.
        max_noise_rate, confidence: The limit, and how sure a pass or a failure is.
        since, until: The period's first and last day; by default, those of the history.
        label: The label column, if the history holds several.
        segment: One value of `by`. The period then holds nothing of the others.

    Returns:
        The outcome for the reviewed batches, with the bounds, segments, gaps and alarms.

    Raises:
        LabelAuditError: The history has no run in the period.

    >>> from tempfile import mkdtemp
    >>> from gx_label_noise import draw_spot_check, judge_spot_check
    >>> pets, folder = pd.DataFrame({"label": ["cat", "dog"] * 500}), mkdtemp()
    >>> draw_spot_check(pets, "label", f"{folder}/spot.csv", rows=150)
    >>> reviewed = pd.read_csv(f"{folder}/spot.csv").assign(decision="keep")
    >>> judge_spot_check(pets, "label", reviewed).to_history(folder)
    >>> judge_history(folder).outcome
    'passed'
    """
    limit, settings = Limits(max_noise_rate).max_noise_rate, SpotCheckOptions(confidence=confidence)
    assert limit is not None
    runs = history.kept_runs(folder)
    label = None if label is None else history.spelling_in(runs, label)
    labels = sorted({run.record.label for run in runs} - {""})
    if len(labels) > 1 if label is None else str(label) not in labels:
        raise LabelAuditError(
            f"The history {folder} holds runs of {name_some(labels)}. Give one of them as {option('label')}."
        )
    chosen = labels if label is None else [str(label)]
    runs = list(history.with_known_dates([r for r in runs if r.record.label in (*chosen, "")]))
    runs = runs if segment is None else history.of_segment(runs, segment)
    days = [run.record.day for run in history.within(history.as_listed(runs), since, until)]
    if not days:
        raise LabelAuditError(
            f"The history {folder} holds no run in that period. Check the dates, "
            f"and each run's {option('batch_date')}.",
            "no_rows",
        )
    first = min(days) if since is None else as_day("since", since)
    last = max(days) if until is None else as_day("until", until)
    return Period.of(runs, first, last, limit, settings.confidence)


def _gaps(runs: Sequence[AuditResult], reviewed: Sequence[AuditResult]) -> Iterator[Gap]:
    """A spot check is of a batch with its date and name, or of that day's only batch."""
    with_reviews = Counter((run.record.day, run.record.data_name) for run in reviewed)
    others = Counter[tuple[str, str | None]]()
    for basis in {run.record.basis for run in runs if not run.spot_check}:
        # One batch may be checked on several bases.
        alike = [r.record for r in runs if r.record.basis == basis and not r.spot_check]
        others |= Counter((record.day, record.data_name) for record in alike)
    n_checked = Counter(day for day, _ in others.elements())
    n_reviewed = Counter(run.record.day for run in reviewed)
    for run in runs:
        batch = day, _ = run.record.day, run.record.data_name
        for part in run.reviewed_parts:
            if not (draw := part.as_planned).is_complete:
                why = f"cut short at {draw.reviewed:,} of {draw.planned:,} reviews"
                yield (*batch, part.segment, why)
        if others[batch] > with_reviews[batch] and n_checked[day] > n_reviewed[day]:
            yield *batch, None, "no spot check" if run.record.n_rows else "the run gave no result"


def _verdict(
    whole: Json, segments: dict[str, Json], limit: float, confidence: float, on_gaps: Iterable[str]
) -> Verdict:
    outcome, n_reviewed, has_segments = whole["outcome"], whole["n_reviewed"], len(segments) > 1
    deciding = tuple(name for name, share in segments.items() if share["outcome"] == outcome)
    where = f" for {name_some(deciding)}" if deciding else ""
    if outcome == "passed":
        where = " in every segment" * has_segments
    text = "No batch has a finished spot check in the history, and only reviews prove a rate."
    if n_reviewed:
        text = (
            f"Of {count_of(n_reviewed, 'reviewed label')}, {whole['n_wrong']:,} were wrong. "
            f"With batches{' and segments' * has_segments} weighed by their rows, "
            f"from {percent(whole['low'])} to {percent(whole['high'])} of the {count_of(whole['rows'], 'row')} "
            f"are wrong. {wording.conclusion(outcome, limit, confidence, where)}"
        )
    if n_more := whole["reviews_needed"]:
        pace = "At these rates" if n_reviewed else "If the labels are right,"
        most_tried = 0.95 * _GROWTHS[-1] * max(n_reviewed, _A_CLEAN_DAY.reviewed)
        how_many = "more than" if n_more >= most_tried else "about"
        more_reviews = count_of(n_more, "more review")
        text += f" {pace} it needs {how_many} {more_reviews}, in further batches."
    reason = Reason.of(outcome, "period", " ".join([text, *on_gaps]))
    failing = deciding if outcome == "failed" else ()
    return Verdict.of([reason], basis="spot_check", max_noise_rate=limit, failing=failing)


def _on_gaps(gaps: Sequence[Gap], unrun: Sequence[tuple[str, str]]) -> Iterator[str]:
    if days := list(dict.fromkeys(day for day, *_ in gaps)):
        yield f"Not covered: {count_of(len(gaps), 'batch')} or part of one, on {name_some(days)}."
    if unrun:
        yield f"There was no run {stretches_text(unrun)}."


def _on_reviewers(reviewed: Sequence[AuditResult]) -> Iterator[Finding]:
    checks = [run.spot_check for run in reviewed if run.spot_check]
    if n_compared := sum(check.n_compared for check in checks):
        n_disputed = sum(check.n_disputed for check in checks)
        yield Finding("disagreement", wording.on_disputes(n_disputed, n_compared))
    for run in reviewed:
        for message in messages(run.record.findings, "lenient_reviewer"):
            yield Finding("lenient_reviewer", f"On {run.record.day}: {message}")


# Bounds on the share of wrong labels in many batches, from a few reviews of each.
#
# Each review is a bet against the batch's own, unknown rate p. A stake t pays (1 - t x) / (1 - t p), where x
# is 1 for a wrong label, so the product of all bets has a mean of 1. If each stake is in proportion to the
# rows that its review stands for, that product depends on the rates only through the overall one. By Ville's
# inequality the bounds then hold however often one looks (Waudby-Smith and Ramdas, 2024).

_STEPS = np.arange(-16, 9)
"""Stakes are tried at these powers of `_RATIO`, beside the one that suits the first batch."""
_RATIO = 1.4
"""Between stakes. The best one is then never far from one that was tried."""
_PRIOR = 1 / (1 + (_STEPS / 2) ** 2)
"""Each stake's weight. Its tails are heavy, since later batches may be far larger or smaller."""
_STAKE_ON_FEWER = 0.6
"""Of a review in the first batch. It is the best stake if the rate is 0.4 of the limit."""
_STAKE_ON_MORE = 1.5
"""The same for the lower bound, and a rate of 2.5 times the limit."""
_HIGHEST_STAKE = 0.95
"""At 1, a single wrong label would lose everything."""


def bounds_of(
    draws: Sequence[Reviews], confidence: float, n_tests: int = 1
) -> tuple[float, float, float]:
    """The estimate, low and high end of the rate among the rows of the complete draws.

    `draws` are in the order of time. One that was cut short counts only against a pass. The low
    ends of `n_tests` such intervals hold together.
    """
    complete = [draw for draw in draws if draw.is_complete]
    if not complete:
        return np.nan, 0.0, 1.0
    first = next(draw for draw in draws if draw.planned)
    per_row = _RATIO ** _STEPS[:, None].astype(float) * first.planned / first.rows
    rows, planned, _, wrong, unsure = np.array(complete, float).T
    estimate, enough = float(rows @ (wrong / planned) / rows.sum()), -np.log1p(-confidence)

    against_more = _evidence_against_more(draws, _STAKE_ON_FEWER * per_row)
    against_fewer = _evidence_against_fewer(complete, _STAKE_ON_MORE * per_row)
    high = _crossing(lambda rate: against_more(rate) - enough)
    low = _crossing(lambda rate: enough + np.log(n_tests) - against_fewer(rate))
    # Whatever the bets say, the reviewed rows themselves are known.
    least, most = wrong.sum() / rows.sum(), 1 - (planned - wrong - unsure).sum() / rows.sum()
    return estimate, float(max(low, least)), float(min(high, most))


def _crossing(rising: Callable[[float], float]) -> float:
    """Where a rising function of the rate passes zero."""
    if rising(0.0) >= 0 or rising(1.0) <= 0:
        return float(rising(0.0) < 0)
    return float(optimize.brentq(rising, 0, 1, xtol=1e-6))


def _mixed(log_wealth: Array) -> float:
    return float(special.logsumexp(log_wealth, b=_PRIOR / _PRIOR.sum()))


def _evidence_against_more(draws: Sequence[Reviews], per_row: Array) -> Callable[[float], float]:
    """The log wealth, at its lowest among all the ways to spread at least that rate over the batches."""
    rows, planned, reviewed, wrong, unsure = np.array([d for d in draws if d.planned], float).T
    stakes = np.minimum(per_row * rows / planned, _HIGHEST_STAKE)
    lost = np.log1p(-stakes) @ (wrong + unsure)

    # Where a stake was capped, a wrong row costs less, so wrong rows would hide there first.
    thinnest_first = np.argsort(planned / rows, kind="stable")
    counted = thinnest_first[(reviewed >= planned)[thinnest_first]]
    rows, planned, stakes = rows[counted], planned[counted], stakes[:, counted]

    def log_wealth(rate: float) -> float:
        rates = np.clip((rate * rows.sum() - (np.cumsum(rows) - rows)) / rows, 0, 1)
        # By Jensen's inequality, -log(1 - t p) sums to at least this.
        return _mixed(lost - planned.sum() * np.log1p(-stakes @ (planned * rates) / planned.sum()))

    return log_wealth


def _evidence_against_fewer(draws: Sequence[Reviews], per_row: Array) -> Callable[[float], float]:
    """The same for at most that rate, where a bet pays (1 + t x) / (1 + t p)."""
    rows, planned, _, wrong, _ = np.array(draws, float).T
    won = np.log1p(per_row * rows / planned) @ wrong
    mean_stake = per_row[:, 0] * rows.sum() / planned.sum()
    return lambda rate: _mixed(won - planned.sum() * np.log1p(mean_stake * rate))


def segment_lines(period: Period) -> list[list[str]]:
    """Each segment's name, outcome, reviews, wrong labels, estimate and bounds."""
    return [
        [
            str(name),
            share["outcome"],
            f"{share['n_reviewed']:,}",
            f"{share['n_wrong']:,}",
            percent(share["estimate"]) if share["n_reviewed"] else "",
            f"{percent(share['low'])} to {percent(share['high'])}",
        ]
        for name, share in period.segments.iterrows()
    ]


def period_as_text(period: Period) -> str:
    header = ["segment", "outcome", "reviewed", "wrong", "estimate", "bounds"]
    segments = table_lines(header, segment_lines(period)) if len(period.segments) else []
    lines = [
        f"{period.outcome.upper()}: labels in {period.label!r}, from {period.since} to {period.until}.",
        period.verdict.explanation,
        *segments,
        "",
        *(f"Alarm: {sentence}" for sentence in period.alarm_sentences),
        *[period.verdict.rests_on] * bool(period.n_reviewed),
        *(f"Note: {finding.message}" for finding in period.findings),
    ]
    return printable("\n".join(lines))
