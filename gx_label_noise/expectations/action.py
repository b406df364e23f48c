"""The checkpoint action that writes the report and the full list of suspects."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain, count
from pathlib import Path, PurePath
from typing import Any, Literal
from urllib.parse import quote, urlsplit

import great_expectations as gx
from great_expectations.checkpoint import ValidationAction
from great_expectations.compatibility import pydantic
from great_expectations.data_context.types.resource_identifiers import ValidationResultIdentifier

from gx_label_noise.audit.audit import report_on
from gx_label_noise.audit.neighbourhoods import export_suspects
from gx_label_noise.audit.sample import Sample
from gx_label_noise.data.output import Output, make_folder
from gx_label_noise.data.places import Place, inside, is_url
from gx_label_noise.errors import LabelAuditError, has_a_secret, without_secrets
from gx_label_noise.expectations import compat
from gx_label_noise.expectations.alerts import ACTION_ERROR, REPORTS, by_column, check_of
from gx_label_noise.expectations.base import require_no_secret, saveable
from gx_label_noise.expectations.data_docs import link_reports, list_validations
from gx_label_noise.history.runs import add_run
from gx_label_noise.options import Options
from gx_label_noise.results.result import Check, as_runs
from gx_label_noise.wording import name_some

_ADDRESSES = ("directory", "history", "report_url")


class WriteLabelReportAction(ValidationAction):
    """Write an HTML report and a review file of every suspect, for each label column checked.

    GX drops expectations whose plugin is not installed, and the checkpoint then passes. It refuses to
    load an unknown action, so this one turns that into an error. It also restores the results that GX
    loses when one suite checks several batches of one asset. Put it before any action that sends an alert.

    In local Data Docs, it links the run's page to the report, and gives the index a list that works offline.

    Args:
        directory: Each run gets a folder of its own in it, so a review in progress is never lost.
        suspects_format: "csv", "xlsx", "parquet", "jsonl", "json" for Label Studio, or "html" for a page.
        show_columns: Columns to put beside each suspect. On SQL and Spark they are read again,
            by `id_columns`.
        history: A folder in which to keep each run's result, for `read_history`.
        report_url: The web address at which `directory` is served, for the links in alerts and Data Docs.

    These three addresses may hold GX's variables, as in "${REPORTS}".
    """

    type: Literal["write_label_report"] = "write_label_report"
    directory: pydantic.StrictStr = "label_reports"
    suspects_format: Literal["csv", "xlsx", "html", "parquet", "jsonl", "json"] = "csv"
    show_columns: list[pydantic.StrictStr] = []  # noqa: RUF012
    history: pydantic.StrictStr | None = None
    report_url: pydantic.StrictStr | None = None

    @pydantic.validator(*_ADDRESSES, pre=True)
    def _can_be_stored(cls, value: Any, field: Any) -> Any:
        value = saveable(field.name, value)
        if field.name == "report_url" and has_a_secret(value or ""):
            return without_secrets(value)  # a link goes to everyone who gets the alert
        require_no_secret(field.name, value)
        return value

    def run(self, checkpoint_result: Any, action_context: Any = None) -> dict[str, Any]:
        """If it raises, the actions after it have still run, and were told the cause."""
        first, *_ = checkpoint_result.checkpoint_config.validation_definitions
        context = first.data_source.data_context
        try:
            filled_in = compat.filled_in(self, lambda: context, _ADDRESSES)
            return filled_in._write_all(checkpoint_result, context)  # noqa: SLF001
        except Exception as error:
            checkpoint_result.success = False
            for validation in checkpoint_result.run_results.values():
                validation.success = False
                validation.meta[ACTION_ERROR] = without_secrets(str(error))
            compat.run_actions_after(self, checkpoint_result, action_context)
            raise

    def _write_all(self, checkpoint_result: Any, context: Any) -> dict[str, Any]:
        _require_label_checks(checkpoint_result)
        restore_lost_results(checkpoint_result)
        started = checkpoint_result.run_id.run_time
        folder = inside(self.directory, started.strftime("%Y%m%dT%H%M%S.%fZ"))
        written: list[str] = []
        for identifier, validation in checkpoint_result.run_results.items():
            links: dict[str, str] = {}
            validation.meta[REPORTS] = links
            for column, results in by_column(validation.results).items():
                make_folder(folder)
                name = re.sub(r"[^\w-]+", "_", f"{validation.suite_name}-{column}")[:60]
                checks = [check_of(result).of_batch(validation.batch_id) for result in results]
                for run in as_runs(checks) if self.history else ():
                    add_run(str(self.history), run)
                for checked in _one_for_each_list(results) or [None]:
                    stem = _free_stem(folder, name + _suffix(checked), written)
                    written += self._write(stem, checks, checked)
                    links.setdefault(str(column), self._address_of(f"{stem}.html"))
            link_reports(context, identifier, links)
        list_validations(context)
        return {"written": list(map(without_secrets, written))}

    def _address_of(self, report: str) -> str:
        if self.report_url is not None:
            url = self.report_url
            served = urlsplit(without_secrets(url) if has_a_secret(url) else url)
            run_and_name = quote("/".join(PurePath(report).parts[-2:]))
            return served._replace(path=f"{served.path.rstrip('/')}/{run_and_name}").geturl()
        return without_secrets(report) if is_url(report) else Path(report).absolute().as_uri()

    def _write(self, stem: str, checks: list[Check], checked: Check | None) -> list[str]:
        report, suspects = f"{stem}.html", f"{stem}-suspects.{self.suspects_format}"
        if checked is None:
            verdicts = [check._replace(audit=None) for check in checks]
            Output(report, None).write_text(report_on(verdicts))
            return [report]
        audit = checked.audit
        shown, notes = self._columns_to_show(audit.sample)
        Output(report, None).write_text(report_on(checks, notes, checked))
        try:
            export_suspects(audit.scored, audit.options, shown, suspects)
        except LabelAuditError:
            if checked.result.scores:
                raise
            return [report]  # it says why rows cannot be scored
        return [report, suspects]

    def _columns_to_show(self, sample: Sample) -> tuple[list[Hashable], list[str]]:
        """The columns of `show_columns` that can be read, and a note on any that cannot."""
        fetched = sample.origin.columns if sample.layout.ids else ()
        at_hand = {str(name): name for name in (*sample.layout.listed, *fetched)}
        shown = [at_hand[name] for name in self.show_columns if name in at_hand]
        absent = [name for name in self.show_columns if name not in at_hand]
        note = (
            f"The list of suspects leaves out {name_some(absent)} of show_columns. Check the "
            "spelling; on SQL and Spark, they also need id_columns."
        )
        return shown, [note] if absent else []


def _require_label_checks(checkpoint_result: Any) -> None:
    """GX drops, with only a log line, an expectation that it cannot load."""
    fix = (
        "Import gx_label_noise before the suite is loaded, with a release that has those "
        "expectations. If the suite was saved since, add them again."
    )
    for definition in checkpoint_result.checkpoint_config.validation_definitions:
        suite = definition.suite
        loaded = Counter(expectation.expectation_type for expectation in suite.expectations)
        if dropped := list(Counter(compat.stored_types(suite)) - loaded):
            message = f"GX dropped {name_some(dropped)} from the suite {suite.name!r}. {fix}"
            raise LabelAuditError(message, "dropped_expectations")
    if not any(by_column(run.results) for run in checkpoint_result.run_results.values()):
        message = f"This run checked no labels: its suites hold no label expectation. {fix}"
        raise LabelAuditError(message, "dropped_expectations")


def _one_for_each_list(results: list[Any]) -> Sequence[Check | None]:
    """A check for each distinct list of suspects; one with segments is preferred."""
    everything = [found for found in map(compat.attachment_of, results) if found and found.audit]
    scored = [checked for checked in everything if checked.result.scores]
    chosen = {}
    for checked in sorted(scored, key=lambda checked: checked.audit.by is not None):
        found, ids = checked.audit.scored, checked.audit.sample.layout.ids
        chosen[_suffix(checked), ids, found.n_assessed, found.suspects.keys.tobytes()] = checked
    return list(chosen.values()) or [c for c in everything if c.result.separability][:1]


def _suffix(checked: Check | None) -> str:
    """Tells a list of suspects from the default method's."""
    if checked is None:
        return ""
    if checked.verdict.basis == "reference":
        return "-reference"
    method = checked.audit.options.method
    return "" if method == Options.method else f"-{method}"


def _free_stem(folder: Place, name: str, written: list[str]) -> str:
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    stems = (str(inside(folder, each)) for each in names)
    return next(stem for stem in stems if f"{stem}.html" not in written)


# Validations that a checkpoint ran and then lost.
#
# GX keeps a checkpoint's results by suite and batch id, and two files of one asset can have the same id.
# The later result then replaces the earlier one, and the checkpoint passes if that one did.


def restore_lost_results(checkpoint_result: Any) -> None:
    """Run each lost validation again, and let it count in the checkpoint's result."""
    results = checkpoint_result.run_results
    kept = {result.meta.get("validation_id"): (key, result) for key, result in results.items()}
    for definition in checkpoint_result.checkpoint_config.validation_definitions:
        if definition.id in kept:
            continue
        suite_name = definition.suite.name
        key, later = next(each for each in kept.values() if each[1].suite_name == suite_name)
        parameters = later.meta.get("batch_parameters")
        if "dataframe" in (parameters or {}):  # both checked the one frame that the run was given
            continue
        batch = definition.batch_definition.get_batch(parameters)
        shape = checkpoint_result.checkpoint_config.result_format
        result = batch.validate(_as_run(later), result_format=shape)
        result.batch_id = f"{batch.id}-{definition.name}"
        result.meta = later.meta | result.meta | {"validation_id": definition.id}
        suite = key.expectation_suite_identifier
        results[ValidationResultIdentifier(suite, key.run_id, result.batch_id)] = result
    checkpoint_result.success = all(result.success for result in results.values())


def _as_run(validation: Any) -> Any:
    """Its suite, with the values that the run gave to any parameters."""
    expectations = [result.expectation_config.to_domain_obj() for result in validation.results]
    copies = [each.copy(update={"id": None, "batch_id": None}) for each in expectations]
    return gx.ExpectationSuite(validation.suite_name, copies)
