"""What each command does."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from os.path import basename
from typing import Any

import click
import pandas as pd

from gx_label_noise.api.audit import audit_labels
from gx_label_noise.api.corrections import corrected_labels
from gx_label_noise.errors import LabelAuditError, require_share
from gx_label_noise.io.corrected import write_corrected
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.io.files import read_cells, read_table, tidy
from gx_label_noise.io.output import require_writable, write_text
from gx_label_noise.io.review_file import require_unreviewed
from gx_label_noise.progress import tracked
from gx_label_noise.report import text
from gx_label_noise.tables.values import as_text
from gx_label_noise.wording import count_of


def _print(content: str, *, err: bool = False) -> None:
    """A reader that stops early, as `head` does, must not change the exit code."""
    with suppress(BrokenPipeError):
        click.echo(content, err=err)


def _file_options(given: dict[str, Any]) -> FileOptions:
    """Take the file's options out of `given`."""
    return FileOptions(
        **{f.name: given.pop(f.name) for f in fields(FileOptions) if f.name in given}
    )


def _read(file: str, label: str, layout: FileOptions, given: dict[str, Any]) -> pd.DataFrame:
    roles = given["roles"] or {}
    text_columns = {
        *(given["id_columns"] or ()),
        *(given["exclude_columns"] or ()),
        given["group_column"],
        given.get("by"),
        *(
            name
            for name, role in roles.items()
            if role in ("category", "text", "identifier", "constant")
        ),
    }
    features = given["feature_columns"]
    return read_table(
        file,
        layout,
        label,
        lambda name: name not in text_columns and (features is None or name in features),
        {*(given.get("probability_columns") or {}).values()},
    )


def check(
    file: str,
    label: str,
    max_noise_rate: float,
    bound: str,
    as_json: bool,
    report: str | None,
    suspects: str | None,
    **given: Any,
) -> int:
    layout = _file_options(given)
    require_share("--max-noise-rate", max_noise_rate)
    inputs = [file, given["review"], given["reference"]]
    if report:
        require_writable(report, [*inputs, suspects])
    if suspects:
        require_writable(suspects, inputs)
        require_unreviewed(suspects)
    frame = _read(file, label, layout, given)
    if given["reference"]:
        given["reference"] = _read(given["reference"], label, layout.for_another_file(), given)
    given["data_name"] = given["data_name"] or ("standard input" if file == "-" else basename(file))
    audit = audit_labels(frame, label, **given)
    verdict = audit.verdict(max_noise_rate, bound)
    verdict.require_checked()
    steps: list[Callable[[], object]] = [lambda: audit.result]
    if suspects:
        steps.append(lambda: audit.export_suspects(suspects))
    if report:
        steps.append(lambda: audit.to_html(report, max_noise_rate=max_noise_rate, bound=bound))
    for step in tracked(steps, "Checking labels"):
        step()
    result = replace(audit.result, verdict=verdict)
    wrote = "".join(f"\nWrote {path}" for path in (report, suspects) if path)
    _print(
        json.dumps(result.to_dict(), allow_nan=False) if as_json else text.render(result) + wrote
    )
    return 0 if verdict.passed else 1


def suggest(file: str, label: str, output: str | None, **given: Any) -> int:
    from gx_label_noise.expectations.suggest import suggest_suite

    layout = _file_options(given)
    if output:
        require_writable(output, [file])
    found = suggest_suite(_read(file, label, layout, given), label, **given)
    _print(text.printable(str(found)), err=not output)
    suite = json.dumps(found.suite.to_json_dict(), indent=2)
    if output:
        write_text(suite + "\n", output)
    _print(f"Wrote {output}" if output else suite)
    return 0


def apply(
    file: str,
    label: str,
    id_columns: list[str] | None,
    review: str,
    output: str,
    allow_unknown_ids: bool,
    **given: Any,
) -> int:
    if file == "-":
        raise LabelAuditError("apply needs a file, not standard input.")
    require_writable(output, [file, review])
    layout = _file_options(given)
    cells = read_cells(file, layout)
    table = tidy(cells, label)
    labels, undecided, unknown = corrected_labels(
        table, label, review, id_columns, allow_unknown_ids
    )
    changed = labels[as_text(labels) != as_text(table[label])]
    write_corrected(file, cells, changed, layout, output)
    _print(f"Corrected {count_of(len(changed), 'label')}. Wrote {output}")
    for count, lacking in ((undecided, "no decision"), (unknown, "an id that no row has")):
        if count:
            _print(f"Note: the review has {count_of(count, 'line')} with {lacking}.")
    return 0
