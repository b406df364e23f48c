"""What each command but `check` does."""

import json
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from gx_label_noise.api.corrections import corrections_of
from gx_label_noise.api.fitting import fit_reference
from gx_label_noise.api.history import judge_history, within
from gx_label_noise.api.sources import reading_for
from gx_label_noise.api.spot_check import draw_spot_check
from gx_label_noise.cli.outputs import EXIT_CODES, say
from gx_label_noise.cli.reading import Input, file_options, typed_flags
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.data_file import Edits
from gx_label_noise.io.file_options import FileOptions, format_of
from gx_label_noise.io.files import names_in, open_file, source_in
from gx_label_noise.io.history import runs_in
from gx_label_noise.io.output import replacing, require_writable, write_text
from gx_label_noise.io.review_file import is_page, require_no_review, require_unreviewed
from gx_label_noise.options import Options
from gx_label_noise.report import text
from gx_label_noise.wording import count_of

_SHARED_WITH_CHECK = (
    *("id_columns", "by", "task", "tag_separator", "exclude_columns", "max_unassessed"),
    *("max_noise_rate", "confidence", *(each.name for each in fields(FileOptions))),
)
"""The flags of spot-check that the check of its file needs too."""


def spot_check(file: str, label: str, output: str, **given: Any) -> int:
    words = [file, "--label", label, *typed_flags(_SHARED_WITH_CHECK)]
    words += [word for path in given["second_opinion"] or () for word in ("--spot-check", path)]
    table = Input(file, file_options(given))
    require_writable(output, [file, given["extend"], *(given["second_opinion"] or ())])
    require_unreviewed(output)
    given["data_name"] = table.name(given)
    draw_spot_check(table.read(label, given, features=False), label, output, **given)

    if is_page(output):
        how = "Open it in a browser, review it from the first row on, and save."
        saved = f"{Path(output).stem}.csv"
    else:
        how = "From the first line on, write keep, relabel, drop or unsure under decision."
        saved = output
    say(
        f"Wrote {output}. {how} Then run:\ngx-label-noise check {shlex.join([*words, '--spot-check', saved])}"
    )
    return 0


def fit(file: str, label: str, output: str, **given: Any) -> int:
    table = Input(file, file_options(given))
    require_writable(output, [file])
    model = fit_reference(table.read(label, given), label, **given)
    model.save(output)
    say("\n".join([f"{model}. Wrote {output}", *(f"Note: {f.message}" for f in model.findings)]))
    return 0


def history(folder: str, report: str | None, max_noise_rate: float | None, **given: Any) -> int:
    runs = within(runs_in(folder), given["since"], given["until"])
    runs = [run for run in runs if given["label"] in (None, run.record.label)]
    if not runs:
        raise LabelAuditError(
            f"The history {folder} holds no run for that period and label. Give it to check as --history."
        )
    period = (
        None
        if max_noise_rate is None
        else judge_history(folder, max_noise_rate=max_noise_rate, **given)
    )
    say(text.of_runs(runs) if period is None else text.of_period(period))
    if report:
        from gx_label_noise.report import trend

        require_no_review(report)
        write_text(trend.render(runs, period), report)
        say(f"Wrote {report}")
    return 0 if period is None else EXIT_CODES[period.verdict.outcome]


def suggest(file: str, label: str, output: str | None, **given: Any) -> int:
    from gx_label_noise.expectations.suggest import suggest_suite

    table = Input(file, file_options(given))
    if output:
        require_writable(output, [file])
        require_no_review(output)
    found = suggest_suite(table.read(label, given), label, **given)
    say(str(found), err=not output)
    suite = json.dumps(found.suite.to_json_dict(), indent=2)
    if output:
        write_text(suite + "\n", output)
    say(f"Wrote {output}" if output else suite)
    return 0


def apply(file: str, label: str, output: str, reference: str | None, **given: Any) -> int:
    table = Input(file, file_options(given))
    _require_copyable(table, output, [file, *given["review"], reference])
    opened = open_file(file, table.layout, label)
    reading = reading_for(label, given, features=False)
    source = source_in(opened, table.layout, reading)
    more = reference and table.another(reference).read(label, {}, features=False)
    found = corrections_of(source, Options(label, (), reference=more, **given))
    edits = Edits(
        column=names_in(opened.header, [label]).index(label),
        labels=dict(
            zip(found.index[list(found.labels)].tolist(), found.labels.values(), strict=True)
        ),
        dropped=frozenset(found.index[found.dropped].tolist()),
    )
    with replacing(output) as scratch:
        opened.write_corrected(edits, scratch)

    also = f" and dropped {count_of(len(edits.dropped), 'row')}" if edits.dropped else ""
    say(f"Corrected {count_of(len(edits.labels), 'label')}{also}. Wrote {output}")
    lacking = {
        "the decision unsure, left as it is": found.n_unsure,
        "no decision": found.n_undecided,
        "an id that no row has": found.n_unknown,
    }
    for what, count in lacking.items():
        if count:
            say(f"Note: the review has {count_of(count, 'line')} with {what}.")
    if found.n_stale:
        say(f"Note: {found.on_stale_lines}")
    if found.n_estimated:
        say(
            f"Note: {count_of(found.n_estimated, 'label')} got the expected value, which is an estimate. "
            "Where the true one is known, as for a wrong unit, write it under corrected_label."
        )
    if edits.dropped and not given["id_columns"] and found.index.name is None:
        say("Note: rows have moved up, so this review does not fit the copy. Use --id next time.")
    return 0


def _require_copyable(table: Input, output: str, inputs: list[str | None]) -> None:
    if table.path == "-":
        raise LabelAuditError("apply needs a file, not standard input.")
    if Path(table.path).is_dir():
        if (
            Path(output).resolve().is_relative_to(Path(table.path).resolve())
            or Path(output).exists()
        ):
            raise LabelAuditError(
                f"The copy of a folder goes beside it, and must not exist yet; got {output}."
            )
    elif table.layout.format is None and format_of(output) != format_of(table.path):
        raise LabelAuditError(
            f"The copy keeps the input's format, {format_of(table.path)}. Give {output} the input's ending."
        )
    require_writable(output, inputs)
    require_no_review(output)
