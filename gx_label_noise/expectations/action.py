"""The checkpoint action that writes the report and the full list of suspects."""

import re
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from great_expectations.checkpoint import ValidationAction
from great_expectations.compatibility import pydantic

from gx_label_noise.audit import Audit
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations.base import LabelExpectation
from gx_label_noise.expectations.data_docs import condition
from gx_label_noise.expectations.fields import saveable
from gx_label_noise.expectations.results import Attachment
from gx_label_noise.report import page
from gx_label_noise.sources.output import write_text
from gx_label_noise.tables.layout import name_some
from gx_label_noise.tables.options import CheckOptions


class WriteLabelReportAction(ValidationAction):
    """Write an HTML report and a review file of every suspect, for each label column checked.

    GX drops expectations whose plugin was not imported, and the checkpoint then passes. It refuses to
    load an unknown action, so this one also turns a forgotten import into an error.

    Args:
        directory: Each run gets a folder of its own in it, so a review in progress is never lost.
        suspects_format: "csv" or "xlsx".
        show_columns: Columns to put beside each suspect. On SQL and Spark they are read again,
            by `id_columns`.
    """

    type: Literal["write_label_report"] = "write_label_report"
    directory: pydantic.StrictStr = "label_reports"
    suspects_format: Literal["csv", "xlsx"] = "csv"
    show_columns: list[pydantic.StrictStr] = []  # noqa: RUF012

    @pydantic.validator("directory", pre=True)
    def _path_as_text(cls, value: Any) -> Any:
        return saveable("directory", value)

    def run(self, checkpoint_result: Any, action_context: Any = None) -> dict[str, Any]:
        folder = Path(
            self.directory, checkpoint_result.run_id.run_time.strftime("%Y%m%dT%H%M%S.%fZ")
        )
        written: list[Path] = []
        for validation in checkpoint_result.run_results.values():
            for column, results in _by_column(validation.results).items():
                folder.mkdir(parents=True, exist_ok=True)
                name = re.sub(r"[^\w-]+", "_", f"{validation.suite_name}-{column}")[:60]
                for audit, result in _distinct_audits(results) or [(None, None)]:
                    stem = _free_stem(folder, name + _suffix(audit), written)
                    written += self._write(stem, column, _outcome(results, result), audit)
        return {"written": [str(path) for path in written]}

    def _write(
        self, stem: Path, column: str, outcome: page.Outcome, audit: Audit | None
    ) -> list[Path]:
        report, suspects = Path(f"{stem}.html"), Path(f"{stem}-suspects.{self.suspects_format}")
        if audit is None:
            write_text(page.render(column, outcome), report)
            return [report]
        table = audit._table
        fetched = table.origin.columns if table.layout.ids else ()
        kept = {str(name): name for name in (*table.listed_columns, *fetched)}
        if absent := [name for name in self.show_columns if name not in kept]:
            outcome.lines.append(
                f"The list of suspects leaves out {name_some(absent)} of show_columns. Check the "
                "spelling; on SQL and Spark, they also need id_columns."
            )
        try:
            html = audit._page(outcome)
        except LabelAuditError as error:
            # A separability check can pass where rows cannot be scored.
            outcome.lines.append(str(error))
            return self._write(stem, column, outcome, None)
        write_text(html, report)
        audit._export(suspects, [kept[name] for name in self.show_columns if name in kept])
        return [report, suspects]


def _kind(result: Any) -> Any:
    return result.expectation_config._get_expectation_impl()


def _by_column(results: list[Any]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for result in results:
        if issubclass(_kind(result), LabelExpectation):
            columns.setdefault(result.expectation_config.kwargs["column"], []).append(result)
    return columns


def _suffix(audit: Audit | None) -> str:
    """Tells a list of suspects from the default method's."""
    if audit is not None and audit._reference is not None:
        return "-reference"
    method = CheckOptions.method if audit is None else audit._check.method
    return "" if method == CheckOptions.method else f"-{method}"


def _free_stem(folder: Path, name: str, written: list[Path]) -> Path:
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    return folder / next(free for free in names if folder / f"{free}.html" not in written)


def _outcome(results: list[Any], shown: Any) -> page.Outcome:
    """Every check's verdict. `shown` is the result whose audit the page draws."""
    lines, states, limits = [], set(), []
    for result in results:
        given, error = (
            _kind(result)._given(result.expectation_config),
            result.exception_info.get("exception_message"),
        )
        state = "Could not check" if error else "Passed" if result.success else "Failed"
        sentence = _kind(result)._sentence(given) + condition(given["row_condition"])
        drawn = "The rest of this page is about this check." if result is shown else ""
        lines.append(f"{state}: {sentence} {error or (drawn if len(results) > 1 else '')}")
        states.add(state)
        limits += [given["max_value"]] if given.get("by") is not None else []
    passed = False if "Failed" in states else None if "Could not check" in states else True
    return page.Outcome(passed, lines, limits[0] if limits else None)


def _distinct_audits(results: list[Any]) -> Sequence[tuple[Audit | None, Any]]:
    """One audit, with its result, for each list of suspects; one with segments is preferred."""
    audits = [(audit, result) for result in results if (audit := Attachment.of(result))]
    scored = [pair for pair in audits if "_assessment" in vars(pair[0])]
    chosen = {}
    for audit, result in sorted(scored, key=lambda pair: pair[0]._by is not None):
        found, ids = audit._assessment, audit._table.layout.ids
        key = _suffix(audit), ids, found.n_assessed, found.suspects.keys.tobytes()
        chosen[key] = audit, result
    return list(chosen.values()) or audits[:1]
