"""`read_history`."""

from typing import Any

import pandas as pd

from gx_label_noise.io.history import runs_in
from gx_label_noise.options import Path
from gx_label_noise.results.result import AuditResult

_FIGURES = ("estimate", "low", "high", "ceiling")
_COLUMNS = (
    *("created", "data_name", "label", "outcome", "basis", *_FIGURES, "max_noise_rate", "failing"),
    *("n_rows", "n_suspects", "classes", "segments", "fingerprint", "explanation", "result"),
    "agreement",
)


def read_history(folder: Path) -> pd.DataFrame:
    """One row for each run that was kept in `folder`, oldest first.

    `classes` and `segments` map each part to its estimate, and `result` is the whole `AuditResult`.
    A run that could not check has no rate. For votes, the rate is that of the consensus labels.
    """
    runs = pd.DataFrame(list(map(_row, runs_in(folder))), columns=_COLUMNS)
    runs = runs.astype(dict.fromkeys([*_FIGURES, "max_noise_rate", "agreement"], float))
    return runs.assign(created=pd.to_datetime(runs["created"], utc=True))


def _row(run: AuditResult) -> dict[str, Any]:
    verdict = run.verdict
    row = {**vars(run.record), **{name: getattr(run.rate, name, None) for name in _FIGURES}}
    if verdict is not None:
        row |= {
            name: getattr(verdict, name)
            for name in ("outcome", "max_noise_rate", "failing", "explanation")
        }
    for name in ("classes", "segments"):
        row[name] = {part.name: part.estimate for part in getattr(run.rates, name, ())}
    row["agreement"] = run.votes and run.votes.agreement
    return {**row, "n_suspects": run.scores and run.scores.statuses.suspect, "result": run}
