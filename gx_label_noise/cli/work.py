"""The commands that write one file: a spot check, a model, a suite, a trend or a corrected copy."""

import json
import shlex
from collections import Counter
from collections.abc import Hashable
from dataclasses import fields
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gx_label_noise.audit.model_file import MODEL
from gx_label_noise.audit.reference import fit_reference
from gx_label_noise.cli.outputs import EXIT_CODES, Input, file_options, say, typed_flags
from gx_label_noise.data.data_file import DataFile, Edits
from gx_label_noise.data.delimited import DelimitedFile
from gx_label_noise.data.file_options import FileOptions, format_of
from gx_label_noise.data.files import names_in, open_file, source_in
from gx_label_noise.data.json_rows import JsonFile
from gx_label_noise.data.keys import hash_cells
from gx_label_noise.data.output import SUITE, TREND, Output, OutputKind, sealed
from gx_label_noise.data.parquet import ParquetFile
from gx_label_noise.data.places import is_file, is_folder, is_url, is_within, name_of
from gx_label_noise.errors import LabelAuditError, without_secrets
from gx_label_noise.history.period import judge_history, period_as_text
from gx_label_noise.history.runs import runs_as_text, runs_in, spelling_in, within
from gx_label_noise.kinds.opening import wanted_for
from gx_label_noise.options import Options
from gx_label_noise.review.corrections import Corrections, corrections_of
from gx_label_noise.review.files import is_page, review_output
from gx_label_noise.review.spot_check import draw_spot_check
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
    say(runs_as_text(runs) if period is None else period_as_text(period))
    if report:
        from gx_label_noise.history import trend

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


def apply(file: str, label: str, output: str, reference: str | None, **given: Any) -> int:
    table = Input(file, file_options(given))
    _require_copyable(table, output)
    copy = Output(output, None, [file, *given["review"], reference])
    copy.require_free()
    opened = open_file(file, table.layout, label)
    wanted = wanted_for(label, given, features=False)
    source = source_in(opened, table.layout, wanted)
    more = reference and table.another(reference).read(
        label, {"task": given["task"]}, features=False
    )
    found = corrections_of(source, Options(label, (), reference=more, **given))
    with copy.replacing() as scratch:
        _write_copy(opened, table.layout, label, found, scratch)
        is_earlier = partial(_is_an_earlier_copy, opened, scratch, table.layout, label)
        copy._replace(kind=OutputKind("corrected copy", is_earlier)).require_free()

    also = f" and dropped {count_of(len(found.dropped), 'row')}" if found.dropped else ""
    say(f"Corrected {count_of(len(found.labels), 'label')}{also}. Wrote {without_secrets(output)}")
    lacking = {
        "the decision unsure, left as it is": found.n_unsure,
        "no decision": found.n_undecided,
        "an id that no row has": found.n_unknown,
        "a decision on other content than its row has now, left as it is": found.n_changed,
    }
    for what, count in lacking.items():
        if count:
            say(f"Note: the review has {count_of(count, 'line')} with {what}.")
    if found.n_undecided:
        say(
            "To decide a line, write keep, relabel or drop under decision, and apply the review again."
        )
    for finding in opened.findings if is_folder(file) else ():
        say(f"Note: {finding.message} The copy leaves out what was skipped.")
    if not found.has_checks:
        say(
            "Note: the review has no content_check, so nothing shows that its ids still name the same rows."
        )
    if found.n_stale:
        say(f"Note: {found.on_stale_lines}")
    if found.n_estimated:
        say(
            f"Note: {count_of(found.n_estimated, 'label')} got the expected value, which is an estimate. "
            "Where the true one is known, as for a wrong unit, write it under corrected_label."
        )
    if found.dropped and not given["id_columns"] and found.index.name is None:
        say("Note: rows have moved up, so this review does not fit the copy. Use --id next time.")
    return 0


def _write_copy(
    file: DataFile, layout: FileOptions, label: str, found: Corrections, path: Path
) -> None:
    """An editor changes one column, so a label of several takes a pass for each. Rows go in the last."""
    *earlier, last = [name for name, cells in found.cells.items() if cells] or list(found.cells)[:1]

    def edits(name: Hashable, dropped: list[int]) -> Edits:
        rows, cells = found.index[list(found.cells[name])].tolist(), found.cells[name].values()
        column = names_in(file.header, [str(name)]).index(str(name))
        return Edits(
            column, dict(zip(rows, cells, strict=True)), frozenset(found.index[dropped].tolist())
        )

    with TemporaryDirectory() as folder:
        for number, name in enumerate(earlier):
            file.write_corrected(edits(name, []), step := Path(folder, f"{number}{path.name}"))
            file = open_file(step, layout, label)
        file.write_corrected(edits(last, found.dropped), path)


def _is_an_earlier_copy(
    original: DataFile, new: Path, layout: FileOptions, label: str, old: Path
) -> bool:
    """Whether `old` has some of the corrections that `new` has, and nothing else of its own.

    The cells of a workbook or an export are not all that it holds, so there we cannot tell.
    """
    if type(original) not in (DelimitedFile, JsonFile, ParquetFile):
        return False
    files = original, open_file(new, layout, label), open_file(old, layout, label)
    if any(file.header != original.header or file.n_titles for file in files):
        return False
    before, after, between = (
        Counter(
            hash_cells(
                file.cells.set_axis(range(len(file.header)), axis=1), range(len(file.header))
            ).tolist()
        )
        for file in files
    )
    is_on_the_way = before & after <= between <= before | after and between.total() >= after.total()
    return is_on_the_way and between != before


def _require_copyable(table: Input, output: str) -> None:
    if table.path == "-":
        raise LabelAuditError("apply needs a file, not standard input.")
    suffixes = {name_of(path).suffix.lower() for path in (table.path, output)}
    if is_folder(table.path):
        if is_within(output, table.path) or is_folder(output) or is_file(output):
            raise LabelAuditError(
                f"The copy of a folder goes beside it, and must not exist yet; got {output}."
            )
        if is_url(table.path) and ".csv" in suffixes:
            raise LabelAuditError("The copy of a folder in a store is a folder. Name one.")
    elif suffixes == {".xlsx", ".xlsm"} or (
        table.layout.format is None and format_of(output) != format_of(table.path)
    ):
        raise LabelAuditError(
            f"The copy keeps the input's format, {format_of(table.path)}. Give {output} the input's ending."
        )
