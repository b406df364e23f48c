"""The commands that give a verdict: `check`, by the features, a reference, a spot check or a suite; and `votes`."""

import inspect
import json
import os
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import click
from click.core import ParameterSource

from gx_label_noise.audit.audit import Audit, open_audit
from gx_label_noise.audit.model_file import is_model_file
from gx_label_noise.audit.sample import listed
from gx_label_noise.cli.outputs import Input, Outputs, Run, file_options, typed_flags
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, open_file, read_table, source_in
from gx_label_noise.data.keys import heading
from gx_label_noise.data.label_studio import ANNOTATOR, ITEM, StudioExport
from gx_label_noise.data.output import Output
from gx_label_noise.data.places import is_url, read_bytes
from gx_label_noise.errors import LabelAuditError, option, parts_of, table_words
from gx_label_noise.kinds.opening import kind_for
from gx_label_noise.options import Limits, Options, VoteOptions
from gx_label_noise.results.result import Check
from gx_label_noise.review.files import ITEMS, write_sheet
from gx_label_noise.review.spot_check import judge_spot_check
from gx_label_noise.votes.crowd import audit_votes

_SET_BY_FLAGS = ("data_name", "show_columns", "n_jobs", "batch_date")
"""The options that a flag may set beside a suite."""


def check(file: str, label: str | None, suite: str | None, **given: Any) -> int:
    inputs = [file, suite, given["reference"], *_files_named_in(suite)]
    inputs += [*(given["review"] or ()), *(given["spot_check"] or ())]
    outputs = Outputs.taken_from(given, inputs)
    name = given["data_name"] = given["data_name"] or ("standard input" if file == "-" else file)

    table_words.set([file, *typed_flags([each.name for each in fields(FileOptions)])])

    def work() -> Run:
        table = Input(file, file_options(given))
        if suite:
            run = _by_suite(table, suite, given)
        elif label is None:
            raise LabelAuditError("Give --label, or a --suite that names it.")
        elif given["spot_check"]:
            run = _by_spot_check(table, label, given, outputs)
        else:
            run = _by_audit(table, label, given, outputs.top)
        outputs.list_suspects(run)
        return run

    return outputs.of_run(label or "", name, given["batch_date"], work)


def _files_named_in(suite: str | None) -> list[str]:
    """They are inputs too. A suite that cannot be read is explained later."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        saved = json.loads(read_bytes(suite or ""))
        texts = [value for each in saved["expectations"] for value in each["kwargs"].values()]
        texts += (saved.get("suite_parameters") or {}).values()
        return [
            text
            for text in texts
            if isinstance(text, str) and (is_url(text) or os.path.exists(text))
        ]
    return []


def _examine(table: Input, label: str, given: dict[str, Any]) -> Audit:
    options = {name: value for name, value in given.items() if name in Options.__annotations__}
    source, reference = table.read(label, options), options["reference"]
    if reference and not is_model_file(reference):
        options["reference"] = table.another(reference).read(label, options)
    return open_audit(source, Options(label, **options))


def _by_audit(table: Input, label: str, given: dict[str, Any], top: int | None) -> Run:
    limits = Limits(given["max_noise_rate"], given["bound"])
    audit = _examine(table, label, given)
    verdict = audit.verdict(limits.max_noise_rate, limits.bound)
    try:
        result = audit.result
    except LabelAuditError:
        verdict.require_checked()
        raise
    worst_rows = None
    if top:
        rows = audit.scored.queue(top, audit.sample.layout.listed)
        worst_rows = listed(rows, audit.sample, suggesting="alternative_label")
    return [Check(replace(result, verdict=verdict, worst_rows=worst_rows), audit=audit)]


def _by_spot_check(table: Input, label: str, given: dict[str, Any], outputs: Outputs) -> Run:
    """The table is audited only for its suspects, whose scores the spot check recalibrates."""
    names = list(inspect.signature(judge_spot_check).parameters)[3:]
    source, path = table.read(label, given, features=False), given["spot_check"]
    proof = judge_spot_check(source, label, path, **{name: given[name] for name in names})
    learning = {**given, "review": given["review"] or path}
    return [
        Check(proof.result, audit=_examine(table, label, learning) if outputs.suspects else None)
    ]


def _by_suite(table: Input, path: str, given: dict[str, Any]) -> Run:
    from gx_label_noise.expectations.suite_file import run_suite

    source_of = click.get_current_context().get_parameter_source
    typed = [n for n in given if n not in _SET_BY_FLAGS and source_of(n) != ParameterSource.DEFAULT]
    if typed:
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
    name = given["data_name"] = given["data_name"] or ("standard input" if file == "-" else file)

    def work() -> Run:
        if output:
            Output(output, ITEMS, inputs).require_free()
        table = Input(file, replace(file_options(given), every_annotation=True))
        opened = open_file(file, table.layout, label)
        if isinstance(opened, StudioExport):
            given["item_column"] = given["item_column"] or ITEM
            given["annotator_column"] = given["annotator_column"] or ANNOTATOR
        item, scale = given["item_column"], VoteOptions(label, **given).scale
        if given["features"]:
            layout = table.another(given["features"]).layout
            given["features"] = read_table(
                given["features"], layout, Wanted(item or "row", (), lambda n: n != item)
            )
        named = [*parts_of(label), *filter(None, [item, given["annotator_column"]])]
        kind = kind_for(_TASKS[scale], given["tag_separator"])
        source = source_in(opened, table.layout, Wanted(label, named, kind=kind))
        crowd = audit_votes(source, label, **given)
        verdict = crowd.verdict(**limits)
        if output:
            items = crowd.items.map(
                lambda cell: json.dumps(cell) if isinstance(cell, list) else cell
            )
            name_of_items = heading(items.index.name, items.columns)
            write_sheet(
                items.rename_axis(name_of_items).reset_index(), Output(output, ITEMS, inputs)
            )
        if outputs.suspects:
            crowd.export_suspects(outputs.suspects, top=outputs.top)
        return [Check(replace(crowd.result, verdict=verdict))]

    return outputs.of_run(label, name, given["batch_date"], work)
