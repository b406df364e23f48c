"""Alarms on a rise in wrong labels, from the runs of a history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.findings import Finding
from gx_label_noise.history.runs import last_of_each
from gx_label_noise.results.result import AuditResult, Reason, Verdict
from gx_label_noise.wording import count_of, days_text, name_some

Segment = str | None
"""None stands for all of a batch's rows."""


class Step(NamedTuple):
    """One batch. `since` is the place of the batch where a rise began, and `level` is 1 at an alarm."""

    state: Literal["baseline", "calm", "alarm", "drift"]
    since: int
    level: float = 0.0


class Alarm(NamedTuple):
    """It was raised on `batch_date`, for a rise from `since` to `until`. That is None while it lasts."""

    batch_date: str
    segment: Segment
    basis: Literal["features", "reviews"]
    since: str
    until: str | None = None


def rises(alarms: Iterable[Alarm]) -> list[str]:
    """A sentence for each rise. Alarms on one segment whose days overlap are of one rise."""
    groups: list[list[Alarm]] = []
    for alarm in sorted(alarms, key=lambda each: (each.segment or "", each.since)):
        last = groups[-1] if groups and groups[-1][0].segment == alarm.segment else []
        if any(each.until is None or each.until >= alarm.since for each in last):
            last.append(alarm)
        else:
            groups.append([alarm])
    return [_rise(group) for group in sorted(groups, key=lambda group: group[0].since)]


def _rise(alarms: Sequence[Alarm]) -> str:
    where, since = _in([alarms[0].segment]), alarms[0].since
    ends = [alarm.until for alarm in alarms if alarm.until]
    lead = f"have risen{where} since {since}"
    if len(ends) == len(alarms):
        lead = f"were higher{where} {days_text(since, max(ends))}, and have fallen back"
    first_days = {alarm.basis: alarm.batch_date for alarm in sorted(alarms, reverse=True)}
    (basis, day), *later = sorted(first_days.items(), key=lambda item: item[::-1])
    also = "".join(f", and the {other} on {when}" for other, when in later)
    return f"Wrong labels {lead}. The {basis} showed it on {day}{also}."


class Watched(NamedTuple):
    """One segment's batches under one kind of evidence, oldest first."""

    segment: Segment
    basis: Literal["features", "reviews"]
    days: list[str]
    steps: list[Step]

    def alarm_at(self, place: int) -> Alarm:
        """The alarm that is on at that batch, from its first day to its last."""
        calm = [at for at, step in enumerate(self.steps) if step.state != "alarm"]
        first = max((at + 1 for at in calm if at < place), default=0)
        until = next((self.days[at - 1] for at in calm if at > place), None)
        since = self.days[self.steps[first].since]
        return Alarm(self.days[first], self.segment, self.basis, since, until)


def _in(segments: Sequence[Segment]) -> str:
    named = [segment or "(missing)" for segment in segments if segment is not None]
    return f" for {name_some(named)}" if named else ""


def watched_by_features(runs: Sequence[AuditResult]) -> list[Watched]:
    """A run with another reference starts a new baseline."""
    series = defaultdict[tuple[str, Segment], list[tuple[str, Array]]](list)
    for run in last_of_each([run for run in runs if run.doubt]):
        assert run.doubt
        for part in run.doubt.parts:
            series[run.doubt.model, part.segment].append((run.record.day, np.array(part.sums)))
    n_watched = len({segment for _, segment in series})
    watched = []
    for (_, segment), batches in series.items():
        days, sums = zip(*batches, strict=True)
        watched.append(Watched(segment, "features", list(days), list(watch_doubt(sums, n_watched))))
    return watched


def watched_by_reviews(spot_checks: Sequence[AuditResult], limit: float) -> list[Watched]:
    """`spot_checks` are by date, with one for each batch."""
    series = defaultdict[Segment, list[tuple[str, int, int]]](list)
    for run in spot_checks:
        for part in run.reviewed_parts:
            if part.n_reviewed:
                series[part.segment].append((run.record.day, part.n_reviewed, part.n_wrong))
    watched = []
    for segment, batches in series.items():
        days, reviewed, wrong = zip(*batches, strict=True)
        steps = list(watch_reviews(reviewed, wrong, limit, len(series)))
        watched.append(Watched(segment, "reviews", list(days), steps))
    return watched


def alarms_in(watched: Sequence[Watched], since: str) -> list[Alarm]:
    """Those that were on at some batch from that day on. One on all rows gives way to a segment's."""
    alarmed = [(w, at) for w in watched for at, step in enumerate(w.steps) if step.state == "alarm"]
    on = [(each.alarm_at(at), each.days[at]) for each, at in alarmed if each.days[at] >= since]
    explained = {(alarm.basis, day) for alarm, day in on if alarm.segment is not None}
    shared = {a for a, day in on if a.segment is None and (a.basis, day) in explained}
    alarms = {alarm for alarm, _ in on} - shared
    return sorted(alarms, key=lambda alarm: (alarm.batch_date, alarm.basis, alarm.segment or ""))


def notes_on(watched: Sequence[Watched], since: str) -> Iterator[Finding]:
    """What the features could not watch from that day on, and where the rows became harder."""
    short = [w for w in watched if w.steps[-1].state == "baseline" and w.days[-1] >= since]
    if short:
        most = max(len(each.days) for each in short)
        message = (
            f"The history is too short to show a rise{_in([each.segment for each in short])}: it holds "
            f"{count_of(most, 'batch')} judged by this reference, and the first {LEAST_BASELINE} only set "
            "the usual level."
        )
        yield Finding("short_history", message)
    for each in watched:
        steps = zip(each.days, each.steps, strict=True)
        if days := [day for day, step in steps if step.state == "drift" and day >= since]:
            message = (
                f"The rows became harder{_in([each.segment])} on {name_some(days)}: the reference is less "
                "sure of them, whatever their labels. That is drift, and is not counted as a rise."
            )
            yield Finding("drift", message)


def judged_for_a_rise(batch: AuditResult, runs: Sequence[AuditResult]) -> AuditResult:
    """The batch, with what the features say of it beside the `runs` of a history that holds it."""
    assert batch.doubt
    record, model, day = batch.record, batch.doubt.model, batch.record.day
    earlier = [run for run in runs if run.record.label == record.label and run.record.day <= day]
    own = [run for run in earlier if run.doubt and run.doubt.model == model]
    present = {part.segment for part in batch.doubt.parts}
    watched = [each for each in watched_by_features(own) if each.segment in present]
    alarms, notes = alarms_in(watched, day), list(notes_on(watched, day))
    reasons = [Reason("rise", "failed", sentence) for sentence in rises(alarms)]
    reasons += [Reason(n.kind, "unchecked", n.message) for n in notes if n.kind == "short_history"]
    reasons = reasons or [Reason("rise", "passed", "The features show no rise in wrong labels.")]
    verdict = Verdict.of(
        reasons,
        basis="reference",
        by=batch.rates.by if batch.rates else None,
        failing=tuple(alarm.segment for alarm in alarms if alarm.segment is not None),
    )
    doubt = replace(batch.doubt, level=max(each.steps[-1].level for each in watched))
    drift = (n for n in notes if n.kind == "drift")
    return replace(batch, doubt=doubt, verdict=verdict).noting(drift)


# Has the share of wrong labels risen? From the labels' doubt under a fixed model, or from reviews.
#
# A row's doubt says how far the model prefers another label, and its sureness how sure the model is
# before it sees the label. Wrong labels raise the doubt and leave the sureness alone. Harder rows lower the
# sureness. So doubt is compared only among rows of like sureness.

LEAST_BASELINE = 7
"""A week of batches shows the usual level, and how much it moves from day to day."""
_MOST_BASELINE = 30
"""Later batches do not join the baseline, or a slow rise would become the usual level."""
_EDGES = np.array([0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.99])
"""Between the bands of sureness. They are part of the stored format."""
_PRIOR_ROWS = 5.0
"""A band's baseline leans on that of all rows by this many rows, for bands that it hardly holds."""
_LEAST_VARIANCE = 0.005
"""Of a row's doubt: one plain error in 200. A spotless baseline must not make one error an alarm."""
_ALLOWANCE = 1.0
"""In standard errors, what each batch may exceed the baseline by, free of charge."""
_ALARM = 4.0
"""The sum of the excesses that raises an alarm for one segment."""
_STILL_HIGH = 1.5
"""In standard errors. An alarm ends with the first batch that is below this."""
_HARDER = 3.5
"""The fall in sureness, in standard errors, from which the rows have become harder."""
_ALTERNATIVES = np.array([1.5, 2, 4, 8])
"""The rates that reviews may have risen to, as multiples of the limit."""
_REVIEW_ALARM = 1000.0
"""At exactly the limit, about this many reviews pass between false alarms."""


def doubt_sums(doubt: Array, sureness: Array) -> Array:
    """(4, bands) the rows, their doubt, its squares, and their sureness. Chunks add up."""
    band = np.searchsorted(_EDGES, sureness)
    terms = None, doubt, doubt**2, sureness
    return np.array([np.bincount(band, each, len(_EDGES) + 1) for each in terms], float)


def _excess(batch: Array, baseline: Array, bands: Array | slice = slice(None)) -> float:
    """A batch's doubt, less that of the baseline's rows of like sureness, in standard errors."""
    pooled = baseline[1:3].sum(axis=1, keepdims=True) / baseline[0].sum()
    known = baseline[0] + _PRIOR_ROWS
    mean, square = (baseline[1:3] + _PRIOR_ROWS * pooled) / known
    variance = np.maximum(square - mean**2, _LEAST_VARIANCE) * batch[0] * (1 + batch[0] / known)
    return float((batch[1] - batch[0] * mean)[bands].sum() / np.sqrt(variance[bands].sum() + 1e-12))


def _is_harder(batch: Array, baseline: Array) -> bool:
    n_rows, n_known = batch[0].sum(), baseline[0].sum()
    mean = baseline[3].sum() / n_known
    by_band = baseline[3] / np.maximum(baseline[0], 1)
    variance = baseline[0] @ (by_band - mean) ** 2 / n_known + _LEAST_VARIANCE / 10
    fall = mean - batch[3].sum() / n_rows
    return bool(fall > _HARDER * np.sqrt(variance * (1 / n_rows + 1 / n_known)))


def _usual_scatter(batches: Sequence[Array]) -> float:
    """Batches may differ by more than their rows would, as when each has other annotators."""
    whole = np.sum(batches, axis=0)
    excesses = [_excess(batch, whole - batch) for batch in batches]
    return max(1.0, float(np.std(excesses, ddof=1)))


def watch_doubt(batches: Sequence[Array], n_watched: int) -> Iterator[Step]:
    """A CUSUM over `doubt_sums`, oldest first. `n_watched` segments share the risk of a false alarm."""
    threshold = _ALARM + np.log(n_watched) / (2 * _ALLOWANCE)
    baseline, excesses, is_on = list(batches[:LEAST_BASELINE]), list[float](), False
    yield from (Step("baseline", place) for place in range(len(baseline)))
    for place in range(LEAST_BASELINE, len(batches)):
        batch, usual = batches[place], np.sum(baseline, axis=0)
        excess, is_harder = _excess(batch, usual), _is_harder(batch, usual)
        if is_harder:
            # The model may misjudge such rows, so only those that it is surest of count.
            excess = min(excess, _excess(batch, usual, np.cumsum(usual[0]) > usual[0].sum() / 2))
        excesses.append(excess / _usual_scatter(baseline))
        level = (sum(excesses) - _ALLOWANCE * len(excesses)) / threshold
        if is_on and excesses[-1] < _STILL_HIGH:
            level, excesses = 0.0, []
        is_on = level >= 1
        if is_on:
            yield Step("alarm", place - _likeliest_length(excesses) + 1, level)
            continue
        yield Step("drift" if is_harder else "calm", place, max(level, 0.0))
        if level <= 0:
            passed = [] if is_harder else batches[place + 1 - len(excesses) : place + 1]
            baseline, excesses = [*baseline, *passed][:_MOST_BASELINE], []


def _likeliest_length(excesses: Sequence[float]) -> int:
    """How many of the last batches a rise to some steady level explains best."""
    lengths = np.arange(1, len(excesses) + 1)
    return int(lengths[np.argmax(np.cumsum(excesses[::-1]) / np.sqrt(lengths))])


def watch_reviews(
    reviewed: Sequence[int], wrong: Sequence[int], limit: float, n_watched: int
) -> Iterator[Step]:
    """The Shiryaev-Roberts sum over each batch's reviews, for a rate above the limit."""
    usual = float(np.clip(limit, 1e-4, 0.99))
    risen = np.minimum(_ALTERNATIVES * usual, (1 + usual) / 2)
    # One line for each batch at which the rise may have begun.
    log_sums, is_on = np.zeros((0, len(risen))), False
    for place, (n_reviewed, n_wrong) in enumerate(zip(reviewed, wrong, strict=True)):
        log_ratio = n_wrong * np.log(risen / usual)
        log_ratio += (n_reviewed - n_wrong) * np.log((1 - risen) / (1 - usual))
        if is_on and log_ratio.max() < 0:
            log_sums = log_sums[:0]
        log_sums = np.vstack([log_sums, np.full(len(risen), np.log(n_reviewed))]) + log_ratio
        by_start = special.logsumexp(log_sums, axis=1) - np.log(len(risen))
        log_level = special.logsumexp(by_start) - np.log(_REVIEW_ALARM * n_watched)
        is_on = log_level >= 0
        since = place + 1 - len(by_start) + int(by_start.argmax())
        yield Step("alarm" if is_on else "calm", since, float(np.exp(min(log_level, 50))))
