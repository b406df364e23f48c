"""What the smaller commands do."""

import json
import shlex
from dataclasses import fields
from typing import Any

from gx_label_noise.api.fitting import fit_reference
from gx_label_noise.api.history import judge_history, within
from gx_label_noise.api.spot_check import draw_spot_check
from gx_label_noise.cli.outputs import EXIT_CODES, say
from gx_label_noise.cli.reading import Input, file_options, typed_flags
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.output import SUITE, TREND, Output, sealed
from gx_label_noise.data.places import name_of
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.history import runs_in
from gx_label_noise.io.model_file import MODEL
from gx_label_noise.io.review_file import is_page, review_output
from gx_label_noise.naming import without_secrets
from gx_label_noise.report import text
from gx_label_noise.results.batches import spelling_in

_SHARED_WITH_CHECK = (
    *("id_columns", "by", "task", "tag_separator", "exclude_columns", "max_unassessed"),
    *("max_noise_rate", "confidence", *(each.name for each in fields(FileOptions))),
)
"""The flags of spot-check that the check of its file needs too."""


def spot_check(file: str, label: str, output: str, **given: Any) -> int:
    words = [file, "--label", label, *typed_flags(_SHARED_WITH_CHECK)]
    words += [word for path in given["second_opinion"] or () for word in ("--spot-check", path)]
    table = Input(file, file_options(given))
    inputs = [file, *(given["extend"] or ()), *(given["second_opinion"] or ())]
    review_output(output, inputs, is_spot_check=True).require_free()
    given["data_name"] = table.name(given)
    draw_spot_check(table.read(label, given, features=False), label, output, **given)

    if is_page(output):
        how = "Open it in a browser, review it from the first row on, and save."
        saved = f"{name_of(output).stem}.csv"
    else:
        how = "From the first line on, write keep, relabel, drop or unsure under decision."
        saved = output
    arguments = shlex.join(map(without_secrets, [*words, "--spot-check", saved]))
    say(f"Wrote {without_secrets(output)}. {how} Then run:\ngx-label-noise check {arguments}")
    return 0


def fit(file: str, label: str, output: str, **given: Any) -> int:
    table = Input(file, file_options(given))
    Output(output, MODEL, [file]).require_free()
    model = fit_reference(table.read(label, given), label, **given)
    model.save(output)
    say(
        "\n".join(
            [
                f"{model}. Wrote {without_secrets(output)}",
                *(f"Note: {f.message}" for f in model.findings),
            ]
        )
    )
    return 0


def history(folder: str, report: str | None, max_noise_rate: float | None, **given: Any) -> int:
    runs = within(runs_in(folder), given["since"], given["until"])
    if given["label"] is not None:
        runs = [run for run in runs if run.record.label in ("", spelling_in(runs, given["label"]))]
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

        Output(report, TREND, [folder]).write_text(trend.render(runs, period))
        say(f"Wrote {without_secrets(report)}")
    return 0 if period is None else EXIT_CODES[period.verdict.outcome]


def suggest(file: str, label: str, output: str | None, **given: Any) -> int:
    from gx_label_noise.expectations.suggest import suggest_suite

    table = Input(file, file_options(given))
    if output:
        Output(output, SUITE, [file]).require_free()
    found = suggest_suite(table.read(label, given), label, **given)
    say(str(found), err=not output)
    suite = json.dumps(sealed(found.suite.to_json_dict()), indent=2)
    if output:
        Output(output, SUITE, [file]).write_text(suite + "\n")
    say(f"Wrote {without_secrets(output)}" if output else suite)
    return 0
