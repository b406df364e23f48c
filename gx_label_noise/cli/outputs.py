"""What the commands read and write. All outputs are written whatever the outcome, so none is stale."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import click

from gx_label_noise.audit.audit import report_on
from gx_label_noise.audit.neighbourhoods import export_suspects
from gx_label_noise.cli.flags import FILE_FLAGS, is_typed
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import read_table
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.output import JUNIT, MARKDOWN, REPORT, Output, OutputKind, require_outside
from gx_label_noise.data.places import has_content, is_within, remove
from gx_label_noise.data.source import Source
from gx_label_noise.declaring import as_day, as_names
from gx_label_noise.errors import LabelAuditError, explained, without_secrets
from gx_label_noise.history.runs import add_run
from gx_label_noise.kinds.opening import wanted_for
from gx_label_noise.report import text
from gx_label_noise.results.result import Check, as_runs, by_label, combined, worst_first
from gx_label_noise.review.files import clear_review, review_output
from gx_label_noise.wording import spell


def typed_flags(names: Collection[str]) -> Iterator[str]:
    """Those of the running command's flags that the user typed, each with its value."""
    context = click.get_current_context()
    for flag in context.command.params:
        if flag.name in names and is_typed(flag.name):
            given = context.params[flag.name]
            for value in given if isinstance(given, list | tuple) else [given]:
                yield from (flag.opts[0], spell(value))


class Input(NamedTuple):
    """The table that a command is about."""

    path: str
    layout: FileOptions

    @classmethod
    def taken_from(cls, given: dict[str, Any], path: str) -> "Input":
        """Take the file's options out of `given`. Those that were not typed are found from the file."""
        taken = {name: given.pop(name) for name in FILE_FLAGS if name in given}
        return cls(path, FileOptions(**{n: value for n, value in taken.items() if is_typed(n)}))

    def read(self, label: str, given: dict[str, Any], *, features: bool = True) -> Source:
        return read_table(self.path, self.layout, wanted_for(label, given, features=features))

    def another(self, path: str) -> "Input":
        return Input(path, self.layout.for_another_file())


_UNFINISHED = "This run has not finished. If it is not running, it was stopped."
EXIT_CODES = {"passed": 0, "failed": 1, "unchecked": 2}


def say(content: str, *, err: bool = False) -> None:
    """A reader that stops early, as `head` does, must not change the exit code."""
    with suppress(BrokenPipeError):
        click.echo(text.printable(content), err=err)


Run = Sequence[Check]
"""The report and the suspects are drawn from the audit of its first check, if that has one."""


_SUMMARIES: dict[str, tuple[OutputKind, Callable[[Run], str]]] = {
    "report": (REPORT, report_on),
    "junit": (JUNIT, text.junit),
    "markdown": (MARKDOWN, text.markdown),
}
"""For each flag: the kind of file, and what writes its text."""


class Outputs(NamedTuple):
    """The flags that ask for outputs, and the `inputs` that the run reads."""

    as_json: bool
    report: str | None
    suspects: str | None
    top: int | None
    junit: str | None
    markdown: str | None
    history: str | None
    inputs: Sequence[str | None]

    @classmethod
    def taken_from(cls, given: dict[str, Any], inputs: Sequence[str | None]) -> "Outputs":
        flags = {name: given.pop(name) for name in cls._fields if name != "inputs"}
        return cls(**flags, inputs=inputs)

    def output(self, name: str) -> Output:
        path, inputs = getattr(self, name), [*self.inputs, self.history]
        if name == "suspects":
            return review_output(path, inputs)
        return Output(path, _SUMMARIES[name][0], inputs)

    @property
    def summaries(self) -> list[str]:
        return [name for name in _SUMMARIES if getattr(self, name)]

    def _usable(self) -> tuple["Outputs", list[LabelAuditError]]:
        """These outputs without those that must not or cannot be written, and why not."""
        usable, taken, refusals = self, list(self.inputs), []
        for name in ("history", *_SUMMARIES, "suspects"):
            try:
                if name == "history" and self.history:
                    # A suite may read the history that the run is kept in.
                    others = [i for i in self.inputs if i and not is_within(i, self.history)]
                    require_outside(self.history, others)
                elif path := getattr(self, name):
                    self._replace(inputs=taken).output(name).require_free()
                    taken.append(path)
            except LabelAuditError as error:
                usable = usable._replace(**{name: None})  # type: ignore[arg-type]
                refusals.append(error)
        return usable, refusals

    def of_run(
        self, label: str, given: dict[str, Any], work: Callable[[], Run], own: str | None = None
    ) -> int:
        """Do the work, write all that can be written whatever comes of it, and give the exit code.

        `own` is a file that the work itself writes.
        """
        usable, refusals = self._usable()
        data_name, batch_date = given["data_name"], given["batch_date"]
        unfinished = Check.not_run(label, data_name, LabelAuditError(_UNFINISHED, "unfinished"))
        for name in usable.summaries:
            if has_content(getattr(usable, name)):  # in case this run is stopped
                usable.withdraw(name, [unfinished])
        day = mark = None
        try:
            day = batch_date and as_day("batch_date", batch_date)
            mark = usable.history and add_run(usable.history, unfinished.result.dated(day))
            if refusals:
                raise refusals[0]
            run = [check.dated(day) for check in work()]
            for name in usable.summaries:
                usable.summarise(name, run)
            usable.keep(run)
        except Exception as error:
            run = [Check.not_run(label, data_name, explained(error)).dated(day)]
            usable.record_failure(run)
        if mark:  # it stays only if this run is stopped
            remove(mark)
        return usable.conclude(run, own)

    def record_failure(self, run: Run) -> None:
        """The error may be that one of these cannot be written, which must not stop the others."""
        for name in self.summaries:
            self.withdraw(name, run)
        for write in (self.list_suspects, self.keep):
            with suppress(LabelAuditError):
                write(run)

    def withdraw(self, name: str, run: Run) -> None:
        """An earlier verdict does not stay, even if nothing can take its place."""
        try:
            self.summarise(name, run)
        except LabelAuditError:
            with suppress(LabelAuditError):
                self.output(name).discard()

    def summarise(self, name: str, run: Run) -> None:
        self.output(name).write_text(_SUMMARIES[name][1](run))

    def list_suspects(self, run: Run) -> None:
        if self.suspects and (audit := run[0].audit):
            asked = as_names(audit.options.show_columns)
            shown = [find_column(name, audit.sample.layout.read, "shown") for name in asked]
            shown += [] if audit.by in (None, *shown) else [audit.by]
            export_suspects(audit.scored, audit.options, shown, self.suspects, self.top)
        elif self.suspects:
            clear_review(self.output("suspects"))

    def keep(self, run: Run) -> None:
        for checks in by_label(run).values() if self.history else ():
            for kept in as_runs(checks):
                add_run(str(self.history), kept)

    def conclude(self, run: Run, own: str | None) -> int:
        """Print the result, and give the exit code."""
        result = combined(run)
        assert result.verdict is not None
        is_error = result.verdict.state == "unchecked"
        if self.as_json:
            each = [{"demand": c.demand, **c.result.to_dict()} for c in run if c.demand]
            say(json.dumps(result.to_dict() | ({"checks": each} if each else {}), allow_nan=False))
        elif not is_error or any(check.verdict.state != "unchecked" for check in run):
            written = filter(None, [own, *(getattr(self, n) for n in (*_SUMMARIES, "suspects"))])
            blocks = [text.render(c, has_list=bool(self.suspects)) for c in worst_first(run)]
            blocks += [text.of_suite(run)] if len(run) > 1 else []
            say("\n\n".join(blocks) + "".join(f"\nWrote {without_secrets(p)}" for p in written))
        if is_error:
            say(f"Error: {result.verdict.explanation}", err=True)
        return EXIT_CODES[result.verdict.outcome]
