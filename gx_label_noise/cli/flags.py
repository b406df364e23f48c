"""The flags that several commands share."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from gx_label_noise.data.file_options import FORMATS, FileOptions, format_of
from gx_label_noise.declaring import ValueType, declared
from gx_label_noise.errors import joined

Command = TypeVar("Command", bound=Callable[..., Any])
Given = tuple[str, ...]
"""The values of a flag that may be repeated."""
FILE_FLAGS = [each.name for each in fields(FileOptions)]


def is_typed(name: str) -> bool:
    """Whether the user gave this flag of the running command."""
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorate in reversed(decorators):
            command = decorate(command)
        return command

    return apply


def _pairs(_: click.Context, flag: click.Parameter, given: Given) -> dict[str, str] | None:
    """NAME=VALUE flags, as a dict."""
    if odd := [item for item in given if "=" not in item]:
        raise click.BadParameter(f"write it as {flag.metavar}; got {odd[0]!r}.")
    return dict(item.rsplit("=", 1) for item in given) or None


def _json_pairs(context: click.Context, flag: click.Parameter, given: Given) -> dict[str, Any]:
    """The same, with numbers, true, false and null read as such."""

    def read(text: str) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            return text

    return {name: read(text) for name, text in (_pairs(context, flag, given) or {}).items()}


def _names(_: click.Context, __: click.Parameter, given: Given) -> list[str] | None:
    return list(given) or None


def _data_name(context: click.Context, _: click.Parameter, given: str | None) -> str | None:
    file = context.params.get("file")
    return given or ("standard input" if file == "-" else file)


_KINDS: dict[ValueType, dict[str, Any]] = {
    "column": {"metavar": "COLUMN"},
    "columns": {"metavar": "COLUMN", "multiple": True, "callback": _names},
    "roles": {"metavar": "COLUMN=ROLE", "multiple": True, "callback": _pairs},
    "class columns": {"metavar": "CLASS=COLUMN", "multiple": True, "callback": _pairs},
    "parameters": {"metavar": "NAME=VALUE", "multiple": True, "callback": _json_pairs},
    "numbers": {"metavar": "NUMBER", "type": float, "multiple": True, "callback": _names},
    "choice": {},
    "share": {"type": float},
    "whole": {"type": int},
    "threads": {"type": int},
    "switch": {"is_flag": True},
    "file": {"metavar": "FILE"},
    "files": {"metavar": "FILE", "multiple": True, "callback": _names},
    "day": {"metavar": "DATE"},
    "text": {"metavar": "TEXT"},
}


def of(owner: type, *wanted: str) -> Callable[[Command], Command]:
    """The flags of the declared options with these topics or names."""
    flags = []
    for option, how in declared(owner, *wanted):
        if how.flag is None:
            continue
        settings = {"help": how.help, **_KINDS[how.kind]}
        if option.name.endswith("_encoder"):
            settings["metavar"] = "MODEL"
        if option.name == "data_name":
            settings["callback"] = _data_name
        if how.choices:
            settings["type"] = click.Choice(how.choices)
        if settings.get("multiple"):
            settings["help"] += " Repeat for several."
        if option.default is not None:
            settings["default"] = option.default
        usual = "--" + re.sub("_columns?$", "", option.name).replace("_", "-")
        flags.append(click.option(how.flag or usual, option.name, **settings))
    return _together(*flags)


def value(flag: str, metavar: str, help: str, **settings: Any) -> Callable[[Command], Command]:
    """A flag that is no declared option."""
    return click.option(flag, metavar=metavar, help=help, **settings)


def files(flag: str, help: str, *, required: bool = False) -> Callable[[Command], Command]:
    return value(flag, help=f"{help} Repeat for several.", required=required, **_KINDS["files"])


def _label(context: click.Context, _: click.Parameter, given: Given) -> str | None:
    """A folder of images has only one column that could be meant, and so have most exports."""
    if given:
        return joined(list(dict.fromkeys(given)))
    file, format = context.params.get("file") or "", context.params.get("format")
    if os.path.isdir(file) and format is None:
        format = format_of(file)
    if format in ("images", "label-studio"):
        return "label"
    if context.command.name != "check":  # there, a suite may name it
        raise click.MissingParameter
    return None


of_table = _together(
    value(
        "--label",
        "COLUMN",
        "The column of labels, or a nested field as in answer.intent. Repeat it for a column for each "
        "tag or annotator.",
        multiple=True,
        callback=_label,
    ),
    click.argument("file", is_eager=True),
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        is_eager=True,
        help="By default, from the file's name.",
    ),
    value("--separator", "CHAR", "Between cells; by default, found from the file."),
    value("--encoding", "NAME", "Of a text file.", default=FileOptions.encoding),
    value("--sheet", "NAME", "The Excel sheet; by default the longest with the label."),
    click.option(
        "--header-row",
        type=click.IntRange(1),
        help="The row of column names; by default, the one that names the label.",
    ),
)

_missing = value("--missing", "TEXT", "Also means no value, in a feature or label.", multiple=True)

of_cells = _together(
    value("--decimal", "CHAR", "The decimal mark, where it is ambiguous."),
    value("--thousands", "CHAR", "The mark between thousands."),
    value("--date-format", "FORMAT", "For ambiguous dates, as in %d/%m/%Y."),
    _missing,
)

_columns = partial(click.option, multiple=True, metavar="COLUMN")
of_drawn_rows = _together(
    _columns("--show", "show_columns", help="Show only these."),
    _columns("--exclude", "exclude_columns", help="Hide these."),
    _missing,
)

of_outputs = _together(
    value("--junit", "OUT.xml", "Write the verdicts as JUnit XML."),
    value("--markdown", "OUT.md", "Write a summary for a pull request."),
    value("--history", "FOLDER", "Keep the result among earlier runs."),
    click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON."),
    value("--report", "OUT.html", "Write the HTML report."),
    value(
        "--suspects",
        "OUT.csv",
        "Write the suspects for review (.csv, .xlsx, .html, .parquet, .jsonl, or .json for Label Studio).",
    ),
    value("--top", "N", "List the N worst rows, suspect or not.", type=click.IntRange(1)),
)
