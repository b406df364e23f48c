"""The commands, and the exit codes: 0 passed, 1 failed, 2 undecided or could not check."""

import gc
import os
import signal
import sys
from collections import Counter
from typing import Any

import click

from gx_label_noise import errors, progress
from gx_label_noise.cli import flags
from gx_label_noise.options import Limits, Options, SpotCheckOptions, VoteLimits, VoteOptions
from gx_label_noise.version import __version__

_GROUPS = {
    "Say what the labels are": """--label --task --tag-separator --real-value --labelled-by --item --annotator
        --level""",
    "Set the limit": """--max-noise-rate --bound --by --min-agreement --max-annotator-error --max-unassessed
        --confidence --suite --batch-size""",
    "Write the results": """--output --report --suspects --top --show --json --junit --markdown --data-name""",
    "Describe the other columns": """--id --feature --features --exclude --group --role --text-encoder
        --image-encoder""",
    "Bring more evidence": """--reference --spot-check --review --review-is-random --allow-unknown-ids
        --prediction --probability --rows --extend --second-opinion""",
    "Keep a history": "--history --batch-date --since --until --segment",
    "Read an unusual file": """--format --separator --encoding --sheet --header-row --decimal --thousands
        --date-format --missing""",
    "Tune the method": """--method --param --threshold --graph --weights --graph-param --max-fit-rows
        --random-state --n-jobs""",
}
_GROUP_OF = {flag: title for title, flags in _GROUPS.items() for flag in flags.split()}
_REST = "Other"


class Command(click.Command):
    """Its function holds only the help. The one of that name in `work` is imported when the command runs."""

    def invoke(self, context: click.Context) -> Any:
        from gx_label_noise.cli import work

        return getattr(work, str(self.name).replace("-", "_"))(**context.params)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in (*_GROUPS, _REST)}
        order = {flag: place for place, flag in enumerate(_GROUP_OF)}
        for flag in sorted(self.get_params(context), key=lambda each: order.get(each.opts[0], 0)):
            if isinstance(flag, click.Option) and (line := flag.get_help_record(context)):
                groups[_GROUP_OF.get(flag.opts[0], _REST)].append(line)
        for title, lines in groups.items():
            if lines:
                with formatter.section(title):
                    formatter.write_dl(lines)

    def get_short_help_str(self, limit: int = 0) -> str:
        """The whole first sentence, which the list of commands then wraps."""
        return super().get_short_help_str(len(self.help or ""))

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        """Of a flag that takes one value, the last counts. That must not go unsaid."""
        for flag, times in Counter(self.make_parser(context).parse_args(list(args))[2]).items():
            if times > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                note = f"Note: {flag.opts[0]} is given {times} times, and only the last one counts."
                click.echo(note, err=True)
        return super().parse_args(context, args)


_COULD_NOT_CHECK = 2
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@click.group(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def commands() -> None:
    """Check the labels of a CSV, TSV, Parquet, JSON or Excel file, or of a folder of Parquet files or images.

    A file may be compressed or a URL, and - reads standard input.
    """


@commands.command(cls=Command)
@flags.of_table
@flags.of(Limits)
@flags.value("--suite", "FILE", "Run the label expectations of this GX suite.")
@flags.of_outputs
@flags.files("--spot-check", "Decide by this reviewed spot check alone.")
@flags.of(SpotCheckOptions, "confidence")
@flags.of(Options)
@flags.of_cells
def check() -> None:
    """Estimate the share of wrong labels, and list the suspects.

    Exits with 0 if the share is surely within the limit, 1 if it is surely above it, and 2 if that is
    undecided or could not be checked.
    """


@commands.command(cls=Command)
@flags.of_table
@flags.value("--output", "OUT.model", "The saved model.", required=True)
@flags.of(Options, "table")
@flags.of_cells
def fit() -> None:
    """From a trusted table, save a model that check takes as --reference."""


@commands.command(cls=Command)
@click.argument("folder")
@click.option("--max-noise-rate", type=float, help="Prove or disprove this limit for the period.")
@flags.value("--since", "DATE", "The period's first day.")
@flags.value("--until", "DATE", "The period's last day.")
@flags.of(SpotCheckOptions, "confidence")
@flags.value("--label", "COLUMN", "The column of labels, if the history has several.")
@flags.value("--segment", "VALUE", "Show this value of --by, and nothing of the others.")
@flags.value("--report", "OUT.html", "Write a page on the period.")
def history() -> None:
    """List the runs that check kept with --history.

    With a limit, their spot checks add up to a proof, and it exits as check does.
    """


@commands.command(cls=Command)
@flags.of_table
@flags.of(VoteOptions)
@flags.of(VoteLimits)
@flags.value("--output", "OUT.csv", "Write each item's consensus (.csv or .xlsx).")
@flags.of_outputs
@flags.of_cells
def votes() -> None:
    """Find the consensus and the agreement in a table with a row for each vote,
    or with a column for each annotator.

    Exits as check does.
    """


@commands.command("spot-check", cls=Command)
@flags.of_table
@flags.value("--output", "OUT.html", "A page, or .csv or .xlsx.", required=True)
@flags.of(SpotCheckOptions)
@flags.of(Limits, "max_noise_rate")
@flags.of(Options, "id_columns", "task", "tag_separator", "max_unassessed", "data_name", "by")
@flags.of_drawn_rows
def spot_check() -> None:
    """Draw random rows, whose review proves or disproves a limit.

    Then give the reviewed file to check, as --spot-check.
    """


@commands.command(cls=Command)
@flags.of_table
@flags.of(Options, "id_columns", "prediction_columns", "data_name")
@flags.value("--output", "OUT.html", "Write the rows to review: a page, .csv or .xlsx.")
@flags.files("--review", "That file, once it is reviewed.")
@flags.of(SpotCheckOptions, "confidence")
@click.option("--rows", default=SpotCheckOptions.rows, help="How many rows to draw.")
@flags.of_drawn_rows
def compare() -> None:
    """Find which of two models is truly better, by a review of the rows on which they differ.

    Give --prediction twice. Exits with 0 once it has written --output or has an answer, and otherwise with 2.
    """


@commands.command(cls=Command)
@flags.of_table
@flags.value("--output", "OUT.json", "Write the suite here, and its model beside it.")
@flags.value("--batch-size", "ROWS", "Of a usual batch; by default, 500.", type=int)
@flags.of(Options, "table")
@flags.of_cells
def suggest() -> None:
    """From a trusted table, write a data contract: a GX suite, and the model that it judges by."""


@commands.command(cls=Command)
@flags.of_table
@flags.files("--review", "A review or a spot check.", required=True)
@flags.of(Options, "id_columns", "task", "tag_separator", "allow_unknown_ids")
@flags.value("--reference", "FILE", "A table with further classes to allow.")
@flags.value("--output", "FILE", "The corrected copy.", required=True)
def apply() -> None:
    """Write a copy of FILE with a review's rows relabelled or dropped."""


def run(arguments: list[str] | None = None) -> int:
    """Run a command. Whatever goes wrong, the reason is a message and never a traceback."""
    progress.shown.set(sys.stderr.isatty())
    every_flag = (flag for command in commands.commands.values() for flag in command.params)
    in_python = errors.flag_of.set({str(flag.name): flag.opts[0] for flag in every_flag})
    try:
        return int(commands.main(arguments, "gx-label-noise", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        return _COULD_NOT_CHECK
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return 128 + signal.SIGINT
    except Exception as error:
        reason = str(errors.explained(error))
    finally:
        errors.flag_of.reset(in_python)
    click.echo(f"Error: {reason}", err=True)
    return _COULD_NOT_CHECK


def main() -> None:
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    # The libraries make half a million lasting objects as they load, which each full collection walks.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # As an exit, so that partial files are cleared away.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    code = run()
    gc.freeze()  # nor need they be walked on the way out
    sys.exit(code)
