"""What each command does."""

import json
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import pandas as pd

from gx_label_noise.api.audit import Audit, audit_labels
from gx_label_noise.api.corrections import corrected_labels
from gx_label_noise.api.spot_check import draw_spot_check, judge_spot_check
from gx_label_noise.errors import LabelAuditError, require_share
from gx_label_noise.io.corrected import write_corrected
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.io.files import read_cells, read_table, tidy
from gx_label_noise.io.output import require_writable, write_text
from gx_label_noise.io.review_file import is_page, require_unreviewed
from gx_label_noise.options import Limits, SpotCheckOptions
from gx_label_noise.progress import tracked
from gx_label_noise.report import text
from gx_label_noise.results.proof import Proof
from gx_label_noise.results.result import AuditResult
from gx_label_noise.tables.values import as_text
from gx_label_noise.wording import count_of

_EXIT_CODES = {"passed": 0, "failed": 1, "unchecked": 2}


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


def _read_as_text(file: str, label: str, layout: FileOptions) -> pd.DataFrame:
    """For a spot check, which shows cells as they were written and needs no features."""
    return read_table(file, layout, label, lambda _: False, ())


def _name(file: str, given: dict[str, Any]) -> str:
    return str(given["data_name"] or ("standard input" if file == "-" else file))


def _audit(file: str, label: str, layout: FileOptions, given: dict[str, Any]) -> Audit:
    frame = _read(file, label, layout, given)
    if given["reference"]:
        reference = _read(given["reference"], label, layout.for_another_file(), given)
        given = {**given, "reference": reference}
    return audit_labels(frame, label, **given)


class _Outputs(NamedTuple):
    as_json: bool
    report: str | None
    suspects: str | None
    top: int | None

    def require_writable(self, inputs: list[str | None]) -> None:
        if self.report:
            require_writable(self.report, [*inputs, self.suspects])
        if self.suspects:
            require_writable(self.suspects, inputs)
            require_unreviewed(self.suspects)

    def finish(self, result: AuditResult) -> int:
        """Print a result that has its verdict, and give the exit code."""
        assert result.verdict is not None
        wrote = "".join(f"\nWrote {path}" for path in (self.report, self.suspects) if path)
        as_json = json.dumps(result.to_dict(), allow_nan=False) if self.as_json else None
        _print(as_json or text.render(result) + wrote)
        return _EXIT_CODES[result.verdict.outcome]


def check(
    file: str,
    label: str,
    max_noise_rate: float,
    bound: str,
    spot_check: str | None,
    confidence: float,
    **given: Any,
) -> int:
    layout, outputs = _file_options(given), _Outputs(*map(given.pop, _Outputs._fields))
    require_share("--max-noise-rate", max_noise_rate)
    outputs.require_writable([file, given["review"], given["reference"], spot_check])
    given["data_name"] = _name(file, given)
    if spot_check:
        proof = _judge(file, label, spot_check, max_noise_rate, confidence, layout, given)
        _write_beside(
            proof,
            outputs,
            lambda: _audit(file, label, layout, {**given, "review": given["review"] or spot_check}),
        )
        return outputs.finish(proof.result)
    audit = _audit(file, label, layout, given)
    verdict = audit.verdict(max_noise_rate, bound)
    verdict.require_checked()
    report, suspects, top = outputs.report, outputs.suspects, outputs.top
    steps: list[Callable[[], object]] = [lambda: audit.result]
    if suspects:
        steps.append(lambda: audit.export_suspects(suspects, top=top))
    if report:
        steps.append(lambda: audit.to_html(report, max_noise_rate=max_noise_rate, bound=bound))
    for step in tracked(steps, "Checking labels"):
        step()
    worst_rows = audit.worst_rows(top) if top else None
    return outputs.finish(replace(audit.result, verdict=verdict, worst_rows=worst_rows))


def _judge(
    file: str,
    label: str,
    path: str,
    limit: float,
    confidence: float,
    layout: FileOptions,
    given: dict[str, Any],
) -> Proof:
    if given["by"] is not None:
        raise LabelAuditError(
            "A spot check proves the whole table's rate, so it takes no --by. Draw one from each "
            "segment's rows."
        )
    shared = {name: given[name] for name in ("id_columns", "max_unassessed", "data_name")}
    frame = _read_as_text(file, label, layout)
    return judge_spot_check(
        frame, label, path, max_noise_rate=limit, confidence=confidence, **shared
    )


def _write_beside(proof: Proof, outputs: _Outputs, audit: Callable[[], Audit]) -> None:
    """A spot check's report, and the suspects by the scores that it recalibrates."""
    if outputs.suspects:
        audit().export_suspects(outputs.suspects, top=outputs.top)
    if outputs.report:
        from gx_label_noise.report.page import Check, render

        check = Check(proof.verdict, result=proof.result)
        write_text(render(proof.result.record.label, [check]), outputs.report)


def spot_check(file: str, label: str, output: str, **given: Any) -> int:
    layout = _file_options(given)
    require_writable(output, [file, given["extend"]])
    require_unreviewed(output)
    given["data_name"] = _name(file, given)
    draw_spot_check(_read_as_text(file, label, layout), label, output, **given)
    saved = f"{Path(output).stem}.csv" if is_page(output) else output
    ids = [word for name in given["id_columns"] or () for word in ("--id", name)]
    changed = [
        word
        for name, owner in (("max_noise_rate", Limits), ("confidence", SpotCheckOptions))
        if given[name] != getattr(owner, name)
        for word in (f"--{name.replace('_', '-')}", f"{given[name]:g}")
    ]
    command = shlex.join([file, "--label", label, *ids, *changed, "--spot-check", saved])
    how = (
        "Open it in a browser, review until it says enough, and save."
        if is_page(output)
        else "From the first line on, write keep, relabel, drop or unsure under decision."
    )
    _print(text.printable(f"Wrote {output}. {how} Then run:\ngx-label-noise check {command}"))
    return 0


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
    found = corrected_labels(table, label, review, id_columns, allow_unknown_ids)
    changed = found.labels[as_text(found.labels) != as_text(table[label])]
    dropped = table.index[found.dropped]
    write_corrected(file, cells, changed, dropped, layout, output)
    also = f" and dropped {count_of(len(dropped), 'row')}" if len(dropped) else ""
    _print(f"Corrected {count_of(len(changed), 'label')}{also}. Wrote {output}")
    lacking = {
        "the decision unsure, left as it is": found.n_unsure,
        "no decision": found.n_undecided,
        "an id that no row has": found.n_unknown,
    }
    for what, count in lacking.items():
        if count:
            _print(f"Note: the review has {count_of(count, 'line')} with {what}.")
    if len(dropped) and not id_columns:
        _print(
            "Note: rows have moved up, so this review does not fit the copy. Use --id next time."
        )
    return 0
