"""The `check` command: by the features or a reference, by a spot check, or by a suite."""

import json
import os
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import click
from click.core import ParameterSource

from gx_label_noise.api.audit import Audit
from gx_label_noise.api.opening import open_table
from gx_label_noise.api.spot_check import judge_spot_check
from gx_label_noise.cli.outputs import Outputs, Run
from gx_label_noise.cli.reading import Input, file_options, typed_flags
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.places import is_url, read_bytes
from gx_label_noise.engine.examination import Examination
from gx_label_noise.engine.listing import listed
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.model_file import is_model_file
from gx_label_noise.naming import option, table_words
from gx_label_noise.options import Limits, Options
from gx_label_noise.results.check import Check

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


def _examine(table: Input, label: str, given: dict[str, Any]) -> Examination:
    options = {name: value for name, value in given.items() if name in Options.__annotations__}
    source, reference = table.read(label, options), options["reference"]
    if reference and not is_model_file(reference):
        options["reference"] = table.another(reference).read(label, options)
    return open_table(source, Options(label, **options))


def _by_audit(table: Input, label: str, given: dict[str, Any], top: int | None) -> Run:
    limits = Limits(given["max_noise_rate"], given["bound"])
    examination = _examine(table, label, given)
    audit = Audit(examination)
    verdict = audit.verdict(limits.max_noise_rate, limits.bound)
    try:
        result = audit.result
    except LabelAuditError:
        verdict.require_checked()
        raise
    worst_rows = None
    if top:
        rows = examination.scored.queue(top, examination.table.layout.listed)
        worst_rows = listed(rows, examination.table, suggesting="alternative_label")
    return Run([Check(replace(result, verdict=verdict, worst_rows=worst_rows))], examination)


def _by_spot_check(table: Input, label: str, given: dict[str, Any], outputs: Outputs) -> Run:
    """The table is audited only for its suspects, whose scores the spot check recalibrates."""
    names = (
        "by",
        "task",
        "tag_separator",
        "id_columns",
        "max_unassessed",
        "data_name",
        "max_noise_rate",
        "confidence",
    )
    source, path = table.read(label, given, features=False), given["spot_check"]
    proof = judge_spot_check(source, label, path, **{name: given[name] for name in names})
    learning = {**given, "review": given["review"] or path}
    return Run(
        [Check(proof.result)], _examine(table, label, learning) if outputs.suspects else None
    )


def _by_suite(table: Input, path: str, given: dict[str, Any]) -> Run:
    from gx_label_noise.expectations.suite_file import SuiteFile

    source_of = click.get_current_context().get_parameter_source
    typed = [n for n in given if n not in _SET_BY_FLAGS and source_of(n) != ParameterSource.DEFAULT]
    if typed:
        raise LabelAuditError(
            f"The suite sets limits and options, so {option(typed[0])} would not count. Put it there."
        )
    suite = SuiteFile(path)
    found = suite.run(table.read, {name: given[name] for name in _SET_BY_FLAGS})
    return Run(found.checks, found.examination, suite.notes)
