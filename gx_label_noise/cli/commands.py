"""The commands, and the exit codes: 0 passed, 1 failed, 2 could not check."""

import os
import signal
import sys
from typing import Any

import click

from gx_label_noise import progress
from gx_label_noise.cli import flags
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.options import Limits, Options, SpotCheckOptions
from gx_label_noise.version import __version__

_COULD_NOT_CHECK = 2


@click.group(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def commands() -> None:
    """Check the labels of a CSV, TSV, Parquet, JSON Lines or Excel file.

    A file may be compressed, and - reads standard input.
    """


@commands.command()
@flags.of_file
@flags.of(Limits)
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option("--report", metavar="OUT.html", help="Write the HTML report.")
@click.option(
    "--suspects", metavar="OUT.csv", help="Write the suspects for review (.csv, .xlsx or .html)."
)
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="List the N worst rows, suspect or not."
)
@click.option("--spot-check", metavar="FILE", help="Decide by this reviewed spot check alone.")
@flags.of(SpotCheckOptions, "confidence")
@flags.of(Options)
@flags.of_cells
def check(**given: Any) -> int:
    """Estimate the share of wrong labels, and list the suspects.

    Exits with 0 if the share is within the limit, 1 if it is not, and 2 if it could not be checked
    or the spot check is undecided.
    """
    from gx_label_noise.cli import work

    return work.check(**given)


@commands.command("spot-check")
@flags.of_file
@click.option("--output", required=True, metavar="OUT.html", help="A page, or .csv or .xlsx.")
@flags.of(SpotCheckOptions)
@flags.of(Limits, "max_noise_rate")
@flags.of(Options, "id_columns", "max_unassessed", "data_name")
@click.option("--show", "show_columns", multiple=True, metavar="COLUMN", help="Show only these.")
@click.option("--exclude", "exclude_columns", multiple=True, metavar="COLUMN", help="Hide these.")
@flags.of_missing
def spot_check(**given: Any) -> int:
    """Draw random rows, whose review proves or disproves a limit.

    Then give the reviewed file to check, as --spot-check.
    """
    from gx_label_noise.cli import work

    return work.spot_check(**given)


@commands.command()
@flags.of_file
@click.option("--output", metavar="OUT.json", help="Write the suite here, not to standard output.")
@flags.of(Options, "table")
@flags.of_cells
def suggest(**given: Any) -> int:
    """From a trusted table, write a GX suite with limits."""
    from gx_label_noise.cli import work

    return work.suggest(**given)


@commands.command()
@flags.of_file
@click.option("--review", required=True, metavar="FILE", help="A review or a spot check.")
@flags.of(Options, "id_columns", "allow_unknown_ids")
@click.option("--output", required=True, metavar="FILE", help="The corrected copy.")
def apply(**given: Any) -> int:
    """Write a copy of FILE with a review's rows relabelled or dropped."""
    from gx_label_noise.cli import work

    return work.apply(**given)


def run(arguments: list[str] | None = None) -> int:
    """Run a command. Whatever goes wrong, the reason is a message and never a traceback."""
    progress.shown.set(sys.stderr.isatty())
    try:
        return int(commands.main(arguments, "gx-label-noise", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        return _COULD_NOT_CHECK
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return 128 + signal.SIGINT
    except (LabelAuditError, OSError) as error:
        reason = str(error)
    except MemoryError:
        reason = "There is not enough memory. Lower --max-fit-rows, or name fewer features."
    except Exception as error:
        reason = f"An internal error occurred: {error!r}"
    click.echo(f"Error: {reason}", err=True)
    return _COULD_NOT_CHECK


def main() -> None:
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run())
