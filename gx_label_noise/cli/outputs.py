"""Everything that `check` writes. All of it is written whatever the outcome, so none is stale."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import click

from gx_label_noise.api.export import export_suspects
from gx_label_noise.api.reporting import report_on
from gx_label_noise.cli.failures import explained
from gx_label_noise.declaring import as_day
from gx_label_noise.engine.examination import Examination
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.history import add_run
from gx_label_noise.io.output import require_writable, write_text
from gx_label_noise.io.places import is_file
from gx_label_noise.io.review_file import clear_review, require_no_review, require_unreviewed
from gx_label_noise.naming import without_secrets
from gx_label_noise.report import ci, text
from gx_label_noise.results.check import Check, as_runs, by_label, combined

_UNFINISHED = "This run has not finished. If it is not running, it was stopped."
EXIT_CODES = {"passed": 0, "failed": 1, "unchecked": 2}


def say(content: str, *, err: bool = False) -> None:
    """A reader that stops early, as `head` does, must not change the exit code."""
    with suppress(BrokenPipeError):
        click.echo(text.printable(content), err=err)


class Run(NamedTuple):
    """Its checks, and the examination that the report and the suspects are drawn from, if any."""

    checks: Sequence[Check]
    examination: Examination | None = None
    notes: Sequence[str] = ()


class Outputs(NamedTuple):
    as_json: bool
    report: str | None
    suspects: str | None
    top: int | None
    junit: str | None
    markdown: str | None
    history: str | None

    @property
    def _summaries(self) -> list[str]:
        return [path for path in (self.report, self.junit, self.markdown) if path]

    def _usable(self, inputs: Sequence[str | None]) -> tuple["Outputs", list[LabelAuditError]]:
        """These outputs without those that must not or cannot be written, and why not."""
        usable, taken, refusals = self, list(inputs), []
        for name in ("report", "junit", "markdown", "suspects"):
            try:
                if path := getattr(self, name):
                    require_writable(path, taken)
                    (require_unreviewed if name == "suspects" else require_no_review)(path)
                    taken.append(path)
            except LabelAuditError as error:
                usable = usable._replace(**{name: None})  # type: ignore[arg-type]
                refusals.append(error)
        return usable, refusals

    def of_run(
        self,
        label: str,
        data_name: str,
        batch_date: str | None,
        inputs: Sequence[str | None],
        work: Callable[[], Run],
    ) -> int:
        """Do the work, write all that can be written whatever comes of it, and give the exit code."""
        usable, refusals = self._usable(inputs)
        usable.withdraw(label, data_name)
        day = None
        try:
            day = batch_date and as_day("batch_date", batch_date)
            if refusals:
                raise refusals[0]
            run = work()
        except Exception as error:
            run = Run([Check.not_run(label, data_name, *explained(error))])
            with suppress(LabelAuditError):  # the error may be that it holds a reviewer's notes
                usable.list_suspects(run)
        checks = [check._replace(result=check.result.dated(day)) for check in run.checks]
        return usable.finish(run._replace(checks=checks))

    def withdraw(self, label: str, data_name: str) -> None:
        """Earlier summaries are replaced at once, in case this run is stopped."""
        report, junit, markdown = (
            path if path and is_file(path) else None
            for path in (self.report, self.junit, self.markdown)
        )
        unfinished = Check.not_run(label, data_name, "unfinished", _UNFINISHED)
        self._replace(report=report, junit=junit, markdown=markdown).summarise(Run([unfinished]))

    def summarise(self, run: Run) -> None:
        if self.report:
            write_text(report_on(run.checks, run.examination, run.notes), self.report)
        if self.junit:
            write_text(ci.junit(run.checks), self.junit)
        if self.markdown:
            write_text(ci.markdown(run.checks), self.markdown)

    def list_suspects(self, run: Run) -> None:
        if self.suspects and run.examination:
            shown = run.examination.options.show_columns
            export_suspects(
                run.examination, run.examination.columns_named(shown), self.suspects, self.top
            )
        elif self.suspects:
            clear_review(self.suspects)

    def finish(self, run: Run) -> int:
        """Write the summaries and the history, print the result, and give the exit code."""
        self.summarise(run)
        for checks in by_label(run.checks).values() if self.history else ():
            for kept in as_runs(checks):
                add_run(str(self.history), kept)
        result = combined(run.checks)
        assert result.verdict is not None
        is_error = result.verdict.state == "unchecked"
        if self.as_json:
            each = [{"demand": c.demand, **c.result.to_dict()} for c in run.checks if c.demand]
            say(json.dumps(result.to_dict() | ({"checks": each} if each else {}), allow_nan=False))
        elif not is_error or any(check.verdict.state != "unchecked" for check in run.checks):
            written = [path for path in (*self._summaries, self.suspects) if path]
            lines = [
                "\n\n".join(text.render(c, has_list=bool(self.suspects)) for c in run.checks),
                *(f"Note: {n}" for n in run.notes),
            ]
            lines += ["", text.of_suite(run.checks)] if len(run.checks) > 1 else []
            say("\n".join([*lines, *(f"Wrote {without_secrets(path)}" for path in written)]))
        if is_error:
            say(f"Error: {result.verdict.explanation}", err=True)
        return EXIT_CODES[result.verdict.outcome]
