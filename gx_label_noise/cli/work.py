"""What each command does. A function has its command's name, takes its flags, and returns its exit code."""

import inspect
import json
import os
import shlex
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gx_label_noise.audit.audit import Audit, open_audit
from gx_label_noise.audit.reference import MODEL, fit_reference, is_model_file
from gx_label_noise.audit.sample import listed
from gx_label_noise.audit.summary import STORED, result_of
from gx_label_noise.cli.flags import FILE_FLAGS, is_typed
from gx_label_noise.cli.outputs import EXIT_CODES, Input, Outputs, Run, say, typed_flags
from gx_label_noise.data.data_file import DataFile, Edits
from gx_label_noise.data.file_options import FileOptions, format_of
from gx_label_noise.data.files import Wanted, names_in, open_file, read_table, source_in
from gx_label_noise.data.keys import hash_cells, heading
from gx_label_noise.data.label_studio import ANNOTATOR, ITEM, StudioExport
from gx_label_noise.data.output import SUITE, TREND, Output, OutputKind
from gx_label_noise.data.parquet import ParquetFile
from gx_label_noise.data.places import has_content, is_file, is_folder, is_url, is_within, name_of
from gx_label_noise.data.text_files import DelimitedFile, JsonFile
from gx_label_noise.errors import LabelAuditError, option, parts_of, table_words, without_secrets
from gx_label_noise.history.period import judge_history, period_as_text
from gx_label_noise.history.runs import of_segment, runs_as_text, runs_in, spelling_in, within
from gx_label_noise.kinds.opening import kind_for, wanted_for
from gx_label_noise.options import Limits, Options, VoteOptions
from gx_label_noise.results.result import Check
from gx_label_noise.results.sections import KEPT_ROWS
from gx_label_noise.review.comparison import compare_models
from gx_label_noise.review.corrections import Corrections, corrections_of
from gx_label_noise.review.files import ITEMS, is_page, review_output, write_sheet
from gx_label_noise.review.spot_check import draw_spot_check, judge_spot_check
from gx_label_noise.votes.crowd import audit_votes
from gx_label_noise.wording import count_of

_SET_BY_FLAGS = ("data_name", "show_columns", "n_jobs", "batch_date")
"""The options that a flag may set beside a suite."""


def check(file: str, label: str | None, suite: str | None, **given: Any) -> int:
    inputs = [file, suite, given["reference"], *(_files_named_in(suite) if suite else ())]
    inputs += [*(given["review"] or ()), *(given["spot_check"] or ())]
    outputs = Outputs.taken_from(given, inputs)
    table_words.set([file, *typed_flags(FILE_FLAGS)])

    def work() -> Run:
        table = Input.taken_from(given, file)
        if suite:
            run = _by_suite(table, suite, given)
        elif label is None:
            raise LabelAuditError("Give --label, or a --suite that names it.")
        elif given["spot_check"]:
            run = _by_spot_check(table, label, given, outputs)
        else:
            run = _by_audit(table, label, given, outputs)
        outputs.list_suspects(run)
        return run

    return outputs.of_run(label or "", given, work)


def _files_named_in(suite: str) -> list[str]:
    """They are inputs too. A suite that cannot be read is explained later."""
    from gx_label_noise.expectations.suites import saved_suite

    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        saved = saved_suite(suite)
        texts = [value for each in saved["expectations"] for value in each["kwargs"].values()]
        texts += (saved.get("suite_parameters") or {}).values()
        return [t for t in texts if isinstance(t, str) and (is_url(t) or os.path.exists(t))]
    return []


def _examine(table: Input, label: str, given: dict[str, Any]) -> Audit:
    options = {name: value for name, value in given.items() if name in Options.__annotations__}
    source, reference = table.read(label, options), options["reference"]
    if reference and not is_model_file(reference):
        options["reference"] = table.another(reference).read(label, options)
    return open_audit(source, Options(label, **options))


def _by_audit(table: Input, label: str, given: dict[str, Any], outputs: Outputs) -> Run:
    limits = Limits(given["max_noise_rate"], given["bound"])
    audit = _examine(table, label, given)
    verdict = audit.verdict(limits.max_noise_rate, limits.bound)
    try:  # only JSON lists every suspect, and a million of them take half a gigabyte
        result = result_of(audit, STORED, None if outputs.as_json else KEPT_ROWS)
    except LabelAuditError:
        verdict.require_checked()
        raise
    if outputs.top:
        rows = audit.scored.queue(outputs.top, audit.sample.layout.listed)
        result = replace(result, worst_rows=listed(rows, audit.sample, None, "alternative_label"))
    return [Check(replace(result, verdict=verdict), audit=audit)]


def _by_spot_check(table: Input, label: str, given: dict[str, Any], outputs: Outputs) -> Run:
    """The table is audited only for its suspects, whose scores the spot check recalibrates."""
    names = list(inspect.signature(judge_spot_check).parameters)[3:]
    source, path = table.read(label, given, features=False), given["spot_check"]
    proof = judge_spot_check(source, label, path, **{name: given[name] for name in names})
    learning = {**given, "review": given["review"] or path}
    audit = _examine(table, label, learning) if outputs.suspects else None
    return [Check(proof.result, audit=audit)]


def _by_suite(table: Input, path: str, given: dict[str, Any]) -> Run:
    from gx_label_noise.expectations.suites import run_suite

    if typed := [name for name in given if name not in _SET_BY_FLAGS and is_typed(name)]:
        raise LabelAuditError(
            f"The suite sets limits and options, so {option(typed[0])} would not count. Put it there."
        )
    return run_suite(path, table.read, {name: given[name] for name in _SET_BY_FLAGS})


_TASKS = {"nominal": "class", "ordinal": "number", "interval": "number", "tags": "tags"}
"""How a file's cells are read for each scale."""


def votes(file: str, label: str, output: str | None, **given: Any) -> int:
    limits = {name: given.pop(name) for name in ("min_agreement", "max_annotator_error")}
    inputs = [file, given["features"]]
    outputs = Outputs.taken_from(given, [*inputs, output])

    def work() -> Run:
        if output:
            Output(output, ITEMS, inputs).require_free()
        layout = replace(Input.taken_from(given, file).layout, every_annotation=True)
        opened = open_file(file, layout, label)
        if isinstance(opened, StudioExport):
            given["item_column"] = given["item_column"] or ITEM
            given["annotator_column"] = given["annotator_column"] or ANNOTATOR
        item, scale = given["item_column"], VoteOptions(label, **given).scale
        if given["features"]:
            wanted = Wanted(item or "row", (), lambda n: n != item)
            given["features"] = read_table(given["features"], layout.for_another_file(), wanted)
        named = [*parts_of(label), *filter(None, [item, given["annotator_column"]])]
        kind = kind_for(_TASKS[scale], given["tag_separator"])
        source = source_in(opened, layout, Wanted(label, named, kind=kind))
        crowd = audit_votes(source, label, **given)
        verdict = crowd.verdict(**limits)
        if output:
            items = crowd.items.map(lambda c: json.dumps(c) if isinstance(c, list) else c)
            name_of_items = heading(items.index.name, items.columns)
            sheet = items.rename_axis(name_of_items).reset_index()
            write_sheet(sheet, Output(output, ITEMS, inputs))
        if outputs.suspects:
            crowd.export_suspects(outputs.suspects, top=outputs.top)
        return [Check(replace(crowd.result, verdict=verdict))]

    return outputs.of_run(label, given, work, output)


_SHARED_WITH_CHECK = (
    *("id_columns", "by", "task", "tag_separator", "exclude_columns", "max_unassessed"),
    *("max_noise_rate", "confidence", *FILE_FLAGS),
)
"""The flags of spot-check that the check of its file needs too."""


def spot_check(file: str, label: str, output: str, **given: Any) -> int:
    words = [file, "--label", label, *typed_flags(_SHARED_WITH_CHECK)]
    words += [word for path in given["second_opinion"] or () for word in ("--spot-check", path)]
    table = Input.taken_from(given, file)
    inputs = [file, *(given["extend"] or ()), *(given["second_opinion"] or ())]
    review_output(output, inputs, is_spot_check=True).require_free()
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


def compare(file: str, label: str, output: str | None, rows: int, **given: Any) -> int:
    table = Input.taken_from(given, file)
    if output:
        review_output(output, [file, *(given["review"] or ())], is_spot_check=True).require_free()
    source, models = table.read(label, given, features=False), given.pop("prediction_columns")
    comparison = compare_models(source, label, models, **given)
    say(str(comparison))
    if output:
        comparison.draw(output, rows=rows)
        saved = f"{name_of(output).stem}.csv" if is_page(output) else without_secrets(output)
        step = f"Review it, and run this again with --review {saved} in place of --output."
        say(f"Wrote {without_secrets(output)}. {step}")
    elif not given["review"] and comparison.n_disagreements:
        say("Add --output judge.html to draw them.")
    has_answer = comparison.winner is not None or comparison.low == comparison.high
    return EXIT_CODES["passed" if output or has_answer else "unchecked"]


def fit(file: str, label: str, output: str, **given: Any) -> int:
    table = Input.taken_from(given, file)
    Output(output, MODEL, [file]).require_free()
    model = fit_reference(table.read(label, given), label, **given)
    model.save(output)
    say(f"{model}. Wrote {without_secrets(output)}")
    for finding in model.findings:
        say(f"Note: {finding.message}")
    return 0


def history(folder: str, report: str | None, max_noise_rate: float | None, **given: Any) -> int:
    runs = runs_in(folder)
    if given["segment"] is not None:
        runs = of_segment(runs, given["segment"])
    runs = within(runs, given["since"], given["until"])
    if given["label"] is not None:
        runs = [run for run in runs if run.record.label in ("", spelling_in(runs, given["label"]))]
    if not runs:
        raise LabelAuditError(
            f"The history {folder} holds no run for that period and label. Give it to check as --history."
        )
    period = None
    if max_noise_rate is not None:
        period = judge_history(folder, max_noise_rate=max_noise_rate, **given)
    say(runs_as_text(runs) if period is None else period_as_text(period))
    if report:
        from gx_label_noise.history import trend

        Output(report, TREND, [folder]).write_text(trend.render(runs, period, given["segment"]))
        say(f"Wrote {without_secrets(report)}")
    return 0 if period is None else EXIT_CODES[period.verdict.outcome]


def suggest(file: str, label: str, output: str | None, **given: Any) -> int:
    from gx_label_noise.expectations.contract import model_of, suggest_suite

    table = Input.taken_from(given, file)
    table_words.set([file, *typed_flags(FILE_FLAGS)])
    if output and has_content(output):
        Output(output, SUITE, [file]).require_free()
    contract = suggest_suite(table.read(label, given), label, **given)
    say(str(contract), err=not output)
    model = model_of(output or "label_quality.json")
    if output:
        contract.save(output)
    else:
        contract.model.save(model)
        say(contract.to_json(model))
    written = " and ".join(map(without_secrets, filter(None, [output, model])))
    say(f"Wrote {written}. Keep the suite and the model in one folder.", err=not output)
    return 0


def apply(file: str, label: str, output: str, reference: str | None, **given: Any) -> int:
    table = Input.taken_from(given, file)
    _require_copyable(table, output)
    copy = Output(output, None, [file, *given["review"], reference])
    copy.require_free()
    opened = open_file(file, table.layout, label)
    source = source_in(opened, table.layout, wanted_for(label, given, features=False))
    task = {"task": given["task"]}
    more = reference and table.another(reference).read(label, task, features=False)
    found = corrections_of(source, Options(label, (), reference=more, **given))
    with copy.replacing() as scratch:
        _write_copy(opened, table.layout, label, found, scratch)
        is_earlier = partial(_is_an_earlier_copy, opened, scratch, table.layout, label)
        copy._replace(kind=OutputKind("corrected copy", is_earlier)).require_free()

    also = f" and dropped {count_of(len(found.dropped), 'row')}" if found.dropped else ""
    say(f"Corrected {count_of(len(found.labels), 'label')}{also}. Wrote {without_secrets(output)}")
    for what, count in found.n_unapplied.items():
        if count:
            say(f"Note: the review has {count_of(count, 'line')} with {what}.")
    if found.n_unapplied["no decision"]:
        say("To decide a line, write keep, relabel or drop under decision, and apply it again.")
    for finding in opened.findings if is_folder(file) else ():
        say(f"Note: {finding.message} The copy leaves out what was skipped.")
    if not found.has_checks:
        say("Note: the review has no content_check to show that its ids still name the same rows.")
    if found.on_stale_lines:
        say(f"Note: {found.on_stale_lines}")
    if found.n_estimated:
        say(
            f"Note: {count_of(found.n_estimated, 'label')} got the suggested value. Unless it converts a unit, "
            "that is an estimate. Where the true one is known, write it under corrected_label."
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
        gone = frozenset(found.index[dropped].tolist())
        return Edits(column, dict(zip(rows, cells, strict=True)), gone)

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
    places = range(len(original.header))
    cells = (file.cells.set_axis(places, axis=1) for file in files)
    before, after, between = (Counter(hash_cells(each, places).tolist()) for each in cells)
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
