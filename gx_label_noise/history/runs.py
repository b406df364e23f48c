"""A history: a folder with one JSON result for each run. Runs never share a file, so need no lock."""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from datetime import date, datetime, timedelta, timezone
from typing import Any

import pandas as pd

from gx_label_noise.data.keys import share_kept
from gx_label_noise.data.output import Output, make_folder
from gx_label_noise.data.places import Place, inside, is_folder, read_files
from gx_label_noise.declaring import as_day
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.options import Day, Path
from gx_label_noise.report import words
from gx_label_noise.report.text import printable, table_lines
from gx_label_noise.results import sections
from gx_label_noise.results.result import AuditResult, Reason, Verdict, unchecked
from gx_label_noise.results.sections import Record, ReviewedPart, SegmentRate, against_limit
from gx_label_noise.wording import count_of, folded, name_some, percent, spell, stretches_text

_FIGURES = ("estimate", "low", "high", "ceiling")
_COLUMNS = (
    *("created", "data_name", "label", "outcome", "basis", *_FIGURES, "max_noise_rate", "failing"),
    *("n_rows", "n_suspects", "classes", "segments", "fingerprint", "explanation", "result"),
    *("agreement", "batch_date", "state"),
)


def add_run(folder: Place, result: AuditResult) -> Place:
    """Returns the new file. Of the suspects, only the worst are kept."""
    make_folder(folder)
    worst_rows = (result.worst_rows or result.suspects or ())[: sections.KEPT_ROWS]
    kept = replace(result, suspects=None, neighbourhoods=None, worst_rows=worst_rows)
    name = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%fZ}-{secrets.token_hex(4)}.json"
    path = inside(folder, name)
    Output(path, None).write_text(json.dumps(kept.to_dict(), allow_nan=False))
    return path


def kept_runs(folder: Place, *, missing_ok: bool = False) -> list[AuditResult]:
    """All, in the order that they were kept. Hidden files, such as macOS leaves, are no runs."""
    if not is_folder(folder):
        if missing_ok:
            return []
        raise LabelAuditError(f"There is no history at {folder}. Name the folder of kept runs.")
    files = read_files(folder, "[!.]*.json")
    return with_one_spelling([_run_in(data, inside(folder, name)) for name, data in files.items()])


def runs_in(folder: Place) -> list[AuditResult]:
    """By their batch's date, without those that a later check of the batch replaced."""
    return as_listed(kept_runs(folder))


def _run_in(data: bytes, shown: object) -> AuditResult:
    try:
        return AuditResult.from_dict(json.loads(data))
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise LabelAuditError(
            f"{shown} cannot be read as a run: {str(error).splitlines()[0]} Move it out of the history."
        ) from error


# Which runs of a history are about the same batch. Only the last of them counts.
#
# A batch is known by its rows, so two batches of one day and one name both count.

_MOST_ROWS = 0.5
"""A later delivery of a batch has at least this share of its rows."""


def _has_rows_of(earlier: Record, later: Record) -> bool:
    """Runs of earlier releases have no sketch, and go by their date and name alone."""
    if not (earlier.row_sketch and later.row_sketch):
        return True
    share = share_kept(earlier.row_sketch, later.row_sketch)
    return earlier.n_rows == later.n_rows if share is None else share >= _MOST_ROWS


def _names_of(record: Record) -> Iterator[Hashable]:
    """What a later run of the batch must have too: its fingerprint, or its date and name."""
    if record.fingerprint:
        yield record.label, record.basis, record.fingerprint
    if record.batch_date:
        yield record.label, record.basis, record.batch_date, record.data_name


def last_of_each(
    runs: Sequence[AuditResult], stays: Callable[[Record], bool] = lambda _: False
) -> list[AuditResult]:
    """By date, without the runs that a later one replaced. `runs` are in the order that they were kept."""
    later, kept = defaultdict[Hashable, list[Record]](list), []
    for run in reversed(runs):
        record, names = run.record, set(_names_of(run.record))
        if stays(record) or not any(_has_rows_of(record, each) for n in names for each in later[n]):
            kept.append(run)
        # A run that gave no result has no basis, and any later run of its batch replaces it.
        for name in names | {(record.label, None, record.batch_date, record.data_name)}:
            later[name].append(record)
    kept.reverse()  # so that runs of one second stay in their order
    return sorted(kept, key=lambda run: (run.record.day, run.record.created or ""))


def as_listed(runs: Sequence[AuditResult]) -> list[AuditResult]:
    """Runs that were given no date are a log, and all stay."""
    return last_of_each(runs, stays=lambda record: record.batch_date is None)


def with_known_dates(runs: Sequence[AuditResult]) -> Iterator[AuditResult]:
    """A batch that is checked again without a date keeps the date that it had."""
    dates: dict[Hashable, str] = {}
    for run in runs:
        record = run.record
        if record.batch_date and record.fingerprint:
            dates[record.fingerprint] = record.batch_date
        yield run.dated(record.batch_date or dates.get(record.fingerprint))


def outdated_spot_checks(runs: Sequence[AuditResult]) -> list[Record]:
    """Those whose batch a check found changed afterwards."""
    checked = defaultdict[Hashable, list[Record]](list)
    reviewed: dict[Hashable, Record] = {}
    outdated = []
    for run in runs:
        record = run.record
        batch = record.day, record.data_name
        if run.spot_check:
            reviewed[batch] = record
        elif record.fingerprint and record.batch_date:
            # A fingerprint covers the features, so only checks of the same columns can be compared.
            alike = checked[batch, record.basis, tuple(c.name for c in record.columns if c.used)]
            last = alike[-1] if alike else record
            has_changed = last.fingerprint != record.fingerprint
            if has_changed and _has_rows_of(last, record) and batch in reviewed:
                outdated.append(reviewed[batch])
            alike.append(record)
    return outdated


def with_one_spelling(runs: Sequence[AuditResult]) -> list[AuditResult]:
    """The command line takes a label's name in any case and spacing. Its first spelling stands for the others."""
    first: dict[str, str] = {}
    renamed = []
    for run in runs:
        record = run.record
        label = first.setdefault(folded(record.label), record.label)
        is_another_column = any(column.name == label for column in record.columns)
        renamed.append(run if is_another_column else run.recorded(label=label))
    return renamed


def spelling_in(runs: Sequence[AuditResult], label: object) -> str:
    labels = {run.record.label for run in runs}
    alike = (each for each in sorted(labels) if folded(each) == folded(label))
    return str(label) if str(label) in labels else next(alike, str(label))


def _causes(verdict: Verdict) -> str:
    """The parts that fail, or the codes of what could not be checked."""
    codes = [reason.code for reason in verdict.reasons if reason.state == "unchecked"]
    return ", ".join(verdict.failing or codes)


def runs_as_text(runs: Sequence[AuditResult], most: int = 30) -> str:
    """A line for each of the last runs."""
    rows = [
        [
            run.record.day,
            run.record.data_name or "",
            (run.record.basis or "").replace("_", " "),
            "" if run.verdict is None else run.verdict.state,
            percent(run.rate.estimate) if run.rate else "",
            words.interval(run.rate) if run.rate else "",
            "" if run.verdict is None else _causes(run.verdict),
        ]
        for run in runs[-most:]
    ]
    lines = table_lines(["date", "data", "by", "outcome", "wrong", "interval", "cause"], rows)[1:]
    earlier = [f"  ... {count_of(len(runs) - most, 'earlier run')}"] if len(runs) > most else []
    if unrun := days_without(runs, runs[0].record.day, runs[-1].record.day):
        lines.append(f"There was no run {stretches_text(unrun)}.")
    return printable("\n".join([*earlier, *(line.rstrip() for line in lines)]))


def read_history(folder: Path) -> pd.DataFrame:
    """One row for each run that was kept in `folder`, by its batch's date.

    Args:
        folder: The history, as a path or a URL.

    Returns:
        A table of runs. `classes` and `segments` map each part to its estimate, and `result` is the whole
        `AuditResult`. `state` is `outcome`, with "undecided" apart from "unchecked". A run that could not
        check has no rate. For votes, the rate is that of the consensus labels.

    >>> from tempfile import mkdtemp
    >>> from sklearn.datasets import load_iris
    >>> from gx_label_noise import audit_labels
    >>> folder = mkdtemp()
    >>> audit_labels(load_iris(as_frame=True).frame, "target").to_history(folder, batch_date="2026-03-07")
    >>> read_history(folder)[["batch_date", "state"]].to_numpy().tolist()
    [['2026-03-07', 'passed']]
    """
    runs = pd.DataFrame(list(map(_row, runs_in(folder))), columns=_COLUMNS)
    runs = runs.astype(dict.fromkeys([*_FIGURES, "max_noise_rate", "agreement"], float))
    return runs.assign(created=pd.to_datetime(runs["created"], utc=True))


def within(runs: Sequence[AuditResult], since: Day | None, until: Day | None) -> list[AuditResult]:
    first, last = as_day("since", since or date.min), as_day("until", until or date.max)
    return [run for run in runs if first <= run.record.day <= last]


def stretches(days: Iterable[str]) -> list[tuple[str, str]]:
    """The first and last day of each unbroken run of days."""
    spans: list[list[str]] = []
    for day in sorted(set(days)):
        if spans and date.fromisoformat(day) - date.fromisoformat(spans[-1][1]) == timedelta(1):
            spans[-1][1] = day
        else:
            spans.append([day, day])
    return [(first, last) for first, last in spans]


def days_without(runs: Sequence[AuditResult], since: str, until: str) -> list[tuple[str, str]]:
    """The stretches of a period in which no run was kept."""
    first, last = date.fromisoformat(since).toordinal(), date.fromisoformat(until).toordinal()
    every_day = {date.fromordinal(number).isoformat() for number in range(first, last + 1)}
    return stretches(every_day - {run.record.day for run in runs})


def of_segment(runs: Sequence[AuditResult], segment: object) -> list[AuditResult]:
    """What the runs say of one segment, with nothing of the others. Runs that gave no result stay."""
    name = "" if segment == "(missing)" else spell(segment)
    current = set(map(id, last_of_each(runs)))
    # A file's name may speak of any segment.
    files = dict.fromkeys(run.record.data_name for run in runs if run.record.data_name)
    alias: dict[str | None, str] = {file: f"file {n}" for n, file in enumerate(files, 1)}
    runs = [run for run in runs if not run.spot_check or id(run) in current]
    runs = [run.recorded(data_name=alias.get(run.record.data_name)) for run in runs]
    own = [narrowed for run in runs if (narrowed := _narrowed(run, name)) is not None]
    if not any(run.record.n_rows for run in own):
        names = sorted({str(part.segment) for run in runs for part in _parts_of(run)} - {"None"})
        fix = f"It has {name_some(names, 12)}" if names else f"Keep its runs with {option('by')}"
        raise LabelAuditError(f"The history holds no run with the segment {name!r}. {fix}.")
    return own


def _parts_of(run: AuditResult) -> Sequence[ReviewedPart | SegmentRate]:
    return run.rates.segments if run.rates else run.reviewed_parts


def _narrowed(run: AuditResult, name: str) -> AuditResult | None:
    """A finding or an error may speak of any segment, so none is kept."""
    record, asked = replace(run.record, findings=()), run.verdict
    if not record.n_rows:
        return AuditResult(record=record, verdict=unchecked("no_result", "The run gave no result."))
    part = next((part for part in _parts_of(run) if part.segment == name), None)
    if part is None or asked is None:
        return None
    limit, spot_check, doubt = asked.max_noise_rate, None, None
    if isinstance(part, SegmentRate):
        # Its interval inherits the whole batch's, and would give away the other segments' errors.
        n_rows, state = part.rows, part.state(limit, asked.bound)
        message = "By the features, for this segment's rows."
    else:
        assert run.spot_check
        message = f"The interval is {words.interval(part)}."
        n_rows, state = part.as_planned.rows, against_limit(part.low, part.high, limit or 0)
        figures = {each.name: getattr(part, each.name) for each in fields(sections.Reviewed)}
        confidence = run.spot_check.confidence
        spot_check = sections.SpotCheck(**figures, confidence=confidence, parts=(part,))
    if run.doubt:
        own = tuple(each for each in run.doubt.parts if each.segment == name)
        doubt = sections.Doubt(run.doubt.model, own)
    state = "failed" if (name or "(missing)") in asked.failing else state
    reason = Reason.of(state, "part_rate", message)
    verdict = Verdict.of([reason], basis=asked.basis, max_noise_rate=limit, bound=asked.bound)
    record = replace(record, n_rows=n_rows)
    return AuditResult(record=record, spot_check=spot_check, doubt=doubt, verdict=verdict)


def _row(run: AuditResult) -> dict[str, Any]:
    row = {**vars(run.record), **{name: getattr(run.rate, name, None) for name in _FIGURES}}
    if run.verdict is not None:
        for name in ("outcome", "state", "max_noise_rate", "failing", "explanation"):
            row[name] = getattr(run.verdict, name)
    for name in ("classes", "segments"):
        row[name] = {part.name: part.estimate for part in getattr(run.rates, name, ())}
    row["batch_date"] = run.record.day
    row["agreement"] = run.votes and run.votes.agreement
    return {**row, "n_suspects": run.scores and run.scores.statuses.suspect, "result": run}
