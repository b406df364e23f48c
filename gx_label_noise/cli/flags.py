"""The flags that several commands share."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from gx_label_noise.choices import ROLES
from gx_label_noise.sources.file_options import FORMATS, FileOptions
from gx_label_noise.tables.options import CheckOptions, TableOptions

Command = TypeVar("Command", bound=Callable[..., Any])


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorate in reversed(decorators):
            command = decorate(command)
        return command

    return apply


def pairs(_: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    """NAME=VALUE flags, as a dict."""
    if odd := [item for item in given if "=" not in item]:
        raise click.BadParameter(f"write it as {flag.metavar}; got {odd[0]!r}.")
    return dict(item.rsplit("=", 1) for item in given) or None


def json_pairs(
    context: click.Context, flag: click.Parameter, given: tuple[str, ...]
) -> dict[str, Any]:
    """The same, with numbers, true, false and null read as such."""

    def read(text: str) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            return text

    return {name: read(text) for name, text in (pairs(context, flag, given) or {}).items()}


def columns(*names: str, help: str) -> Callable[[Command], Command]:
    return click.option(
        *names, multiple=True, metavar="COLUMN", help=f"{help} Repeat for several.",
        callback=lambda _context, _flag, given: list(given) or None,
    )  # fmt: skip


of_file = _together(
    click.argument("file"),
    click.option("--label", required=True, metavar="COLUMN", help="The column of labels."),
    columns("--id", "id_columns", help="Names the rows; by default, their position from 1."),
    click.option("--format", type=click.Choice(FORMATS), help="By default, from the file's name."),
    click.option(
        "--separator", metavar="CHAR", help="Between cells; by default a comma, or a tab for TSV."
    ),
    click.option(
        "--encoding", default=FileOptions.encoding, metavar="NAME", help="Of a text file."
    ),
    click.option("--sheet", metavar="NAME", help="The Excel sheet; by default the first."),
    click.option(
        "--header-row",
        type=click.IntRange(1),
        default=FileOptions.header_row,
        help="The row of column names.",
    ),
)

of_features = _together(
    click.option(
        "--decimal", default=FileOptions.decimal, metavar="CHAR", help="The decimal mark."
    ),
    click.option("--thousands", metavar="CHAR", help="The mark between thousands."),
    click.option(
        "--date-format", metavar="FORMAT", help="For dates that are not ISO, as in %d/%m/%Y."
    ),
    click.option(
        "--missing", multiple=True, metavar="TEXT", help="Also means no value in a feature."
    ),
    columns("--feature", "feature_columns", help="A feature; by default, every usable column."),
    columns("--exclude", "exclude_columns", help="Never a feature."),
    click.option(
        "--group",
        "group_column",
        metavar="COLUMN",
        help="Rows of a group never vouch for each other.",
    ),
    click.option(
        "--role",
        "roles",
        multiple=True,
        callback=pairs,
        metavar="COLUMN=ROLE",
        help=f"One of {', '.join(ROLES)}.",
    ),
    click.option(
        "--max-unassessed",
        default=CheckOptions.max_unassessed,
        help="The largest share of rows left unchecked.",
    ),
    click.option(
        "--max-fit-rows",
        default=TableOptions.max_fit_rows,
        help="Larger tables are fitted on a sample.",
    ),
    click.option("--random-state", default=TableOptions.random_state, help="The seed."),
    click.option("--n-jobs", type=int, help="Threads; by default, every core."),
)

allow_unknown_ids = click.option(
    "--allow-unknown-ids", is_flag=True, help="The review may list rows that FILE lacks."
)
