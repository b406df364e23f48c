"""`read_history` and `judge_history`."""

from collections.abc import Hashable, Sequence
from datetime import date
from typing import Any

import pandas as pd

from gx_label_noise.declaring import as_day
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.history.period import Period
from gx_label_noise.history.runs import kept_runs, runs_in, spelling_in, with_known_dates
from gx_label_noise.naming import option
from gx_label_noise.options import Day, Limits, Path, SpotCheckOptions
from gx_label_noise.results.result import AuditResult
from gx_label_noise.wording import name_some

_FIGURES = ("estimate", "low", "high", "ceiling")
_COLUMNS = (
    *("created", "data_name", "label", "outcome", "basis", *_FIGURES, "max_noise_rate", "failing"),
    *("n_rows", "n_suspects", "classes", "segments", "fingerprint", "explanation", "result"),
    *("agreement", "batch_date", "state"),
)


def read_history(folder: Path) -> pd.DataFrame:
    """One row for each run that was kept in `folder`, by its batch's date.

    `classes` and `segments` map each part to its estimate, and `result` is the whole `AuditResult`.
    `state` is `outcome`, with "undecided" apart from "unchecked". A run that could not check has no rate.
    For votes, the rate is that of the consensus labels.
    """
    runs = pd.DataFrame(list(map(_row, runs_in(folder))), columns=_COLUMNS)
    runs = runs.astype(dict.fromkeys([*_FIGURES, "max_noise_rate", "agreement"], float))
    return runs.assign(created=pd.to_datetime(runs["created"], utc=True))


def judge_history(
    folder: Path,
    *,
    max_noise_rate: float | None = Limits.max_noise_rate,
    since: Day | None = None,
    until: Day | None = None,
    confidence: float = SpotCheckOptions.confidence,
    label: Hashable | None = None,
) -> Period:
    """Whether the spot checks in a history prove a limit for a period, and which alarms were raised.

    It may be asked after every batch: the risk of a wrong outcome stays under 1 - `confidence`.

    Args:
        since, until: The period's first and last day; by default, those of the history.
        label: The label column, if the history holds several.

    Raises:
        LabelAuditError: The history has no run in the period.
    """
    limit, settings = Limits(max_noise_rate).max_noise_rate, SpotCheckOptions(confidence=confidence)
    assert limit is not None
    runs = kept_runs(folder)
    label = None if label is None else spelling_in(runs, label)
    labels = sorted({run.record.label for run in runs} - {""})
    if len(labels) > 1 if label is None else str(label) not in labels:
        raise LabelAuditError(
            f"The history {folder} holds runs of {name_some(labels)}. Give one of them as {option('label')}."
        )
    chosen = labels if label is None else [str(label)]
    runs = list(with_known_dates([run for run in runs if run.record.label in chosen]))
    days = [run.record.day for run in within(runs, since, until)]
    if not days:
        raise LabelAuditError(
            f"The history {folder} holds no run in that period. Check the dates, "
            f"and each run's {option('batch_date')}.",
            "no_rows",
        )
    first = min(days) if since is None else as_day("since", since)
    last = max(days) if until is None else as_day("until", until)
    return Period.of(runs, first, last, limit, settings.confidence)


def within(runs: Sequence[AuditResult], since: Day | None, until: Day | None) -> list[AuditResult]:
    first, last = as_day("since", since or date.min), as_day("until", until or date.max)
    return [run for run in runs if first <= run.record.day <= last]


def _row(run: AuditResult) -> dict[str, Any]:
    verdict = run.verdict
    row = {**vars(run.record), **{name: getattr(run.rate, name, None) for name in _FIGURES}}
    if verdict is not None:
        row |= {
            name: getattr(verdict, name)
            for name in ("outcome", "state", "max_noise_rate", "failing", "explanation")
        }
    for name in ("classes", "segments"):
        row[name] = {part.name: part.estimate for part in getattr(run.rates, name, ())}
    row["batch_date"] = run.record.day
    row["agreement"] = run.votes and run.votes.agreement
    return {**row, "n_suspects": run.scores and run.scores.statuses.suspect, "result": run}
