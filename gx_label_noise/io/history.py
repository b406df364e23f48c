"""A history: a folder with one JSON result for each run. Runs never share a file, so need no lock."""

import json
import secrets
from dataclasses import replace
from datetime import datetime, timezone
from os import PathLike

from gx_label_noise.data.output import Output, make_folder
from gx_label_noise.data.places import Place, inside, is_folder, read_files
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.results.batches import as_listed, with_one_spelling
from gx_label_noise.results.result import AuditResult

_KEPT_ROWS = 100


def add_run(folder: Place, result: AuditResult) -> None:
    """Of the suspects, only the worst are kept."""
    make_folder(folder)
    worst_rows = (result.worst_rows or result.suspects or ())[:_KEPT_ROWS]
    kept = replace(result, suspects=None, neighbourhoods=None, worst_rows=worst_rows)
    path = inside(
        folder, f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%fZ}-{secrets.token_hex(4)}.json"
    )
    Output(path, None).write_text(json.dumps(kept.to_dict(), allow_nan=False))


def kept_runs(folder: str | PathLike[str], *, missing_ok: bool = False) -> list[AuditResult]:
    """All, in the order that they were kept. Hidden files, such as macOS leaves, are no runs."""
    if not is_folder(folder):
        if missing_ok:
            return []
        raise LabelAuditError(
            f"There is no history at {folder}. Name the folder that runs were kept in."
        )
    files = read_files(folder, "[!.]*.json")
    return with_one_spelling([_run_in(data, inside(folder, name)) for name, data in files.items()])


def runs_in(folder: str | PathLike[str]) -> list[AuditResult]:
    """By their batch's date, without those that a later check of the batch replaced."""
    return as_listed(kept_runs(folder))


def _run_in(data: bytes, shown: object) -> AuditResult:
    try:
        return AuditResult.from_dict(json.loads(data))
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise LabelAuditError(
            f"{shown} cannot be read as a run: {str(error).splitlines()[0]} Move it out of the history."
        ) from error
