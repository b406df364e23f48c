"""Alarms on a rise in wrong labels, from the runs of a history."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rises import LEAST_BASELINE, Step, watch_doubt, watch_reviews
from gx_label_noise.results.batches import last_of_each
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.verdict import Reason, Verdict, overall
from gx_label_noise.wording import count_of, name_some

Segment = str | None
"""None stands for all of a batch's rows."""


class Alarm(NamedTuple):
    """It was raised on `batch_date`, for a rise that began on `since`."""

    batch_date: str
    segment: Segment
    basis: Literal["features", "reviews"]
    since: str

    def __str__(self) -> str:
        return (
            f"Wrong labels have risen{_in([self.segment])} since {self.since}. The {self.basis} "
            f"showed it on {self.batch_date}."
        )


class Watched(NamedTuple):
    """One segment's batches under one kind of evidence, oldest first."""

    segment: Segment
    basis: Literal["features", "reviews"]
    days: list[str]
    steps: list[Step]

    def alarm_at(self, place: int) -> Alarm:
        """The alarm that is on at that batch, as it was first raised."""
        while place and self.steps[place - 1].state == "alarm":
            place -= 1
        return Alarm(self.days[place], self.segment, self.basis, self.days[self.steps[place].since])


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
    return [
        Watched(
            segment,
            "features",
            [day for day, _ in batches],
            list(watch_doubt([sums for _, sums in batches], n_watched)),
        )
        for (_, segment), batches in series.items()
    ]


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
    on = [
        (each, place)
        for each in watched
        for place, step in enumerate(each.steps)
        if step.state == "alarm" and each.days[place] >= since
    ]
    explained = {each.alarm_at(place) for each, place in on if each.segment is not None}
    days = {(each.basis, each.days[place]) for each, place in on if each.segment is not None}
    of_all = [
        (each.alarm_at(place), each.days[place]) for each, place in on if each.segment is None
    ]
    shared = {alarm for alarm, day in of_all if (alarm.basis, day) in days}
    alarms = explained | {alarm for alarm, _ in of_all} - shared
    return sorted(alarms, key=lambda alarm: (alarm.batch_date, alarm.basis, alarm.segment or ""))


def notes_on(watched: Sequence[Watched], since: str) -> Iterator[Finding]:
    """What the features could not watch from that day on, and where the rows became harder."""
    short = [
        each for each in watched if each.steps[-1].state == "baseline" and each.days[-1] >= since
    ]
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


class Rise(NamedTuple):
    """What the features say of a history's last batch. `level` reaches 1 where an alarm is raised."""

    verdict: Verdict
    level: float
    findings: list[Finding]


def rise_in(batch: AuditResult, runs: Sequence[AuditResult]) -> Rise:
    """`runs` are those of a history that holds the batch."""
    assert batch.doubt
    record, model, day = batch.record, batch.doubt.model, batch.record.day
    own = [
        run
        for run in runs
        if run.doubt
        and (run.record.label, run.doubt.model) == (record.label, model)
        and run.record.day <= day
    ]
    present = {part.segment for part in batch.doubt.parts}
    watched = [each for each in watched_by_features(own) if each.segment in present]
    alarms, notes = alarms_in(watched, day), list(notes_on(watched, day))
    reasons = [Reason("rise", "failed", str(alarm)) for alarm in alarms]
    reasons += [Reason(n.kind, "unchecked", n.message) for n in notes if n.kind == "short_history"]
    reasons = reasons or [Reason("rise", "passed", "The features show no rise in wrong labels.")]
    verdict = Verdict(
        outcome=overall(reason.outcome for reason in reasons),
        basis="reference",
        reasons=tuple(reasons),
        by=batch.rates.by if batch.rates else None,
        failing=tuple(alarm.segment for alarm in alarms if alarm.segment is not None),
    )
    level = max(each.steps[-1].level for each in watched)
    return Rise(verdict, level, [note for note in notes if note.kind == "drift"])
