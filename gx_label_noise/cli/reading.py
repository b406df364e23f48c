"""Reading the files that a command names, as its flags say."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from typing import Any

import click
from click.core import ParameterSource

from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import read_table
from gx_label_noise.data.source import Source
from gx_label_noise.kinds.opening import wanted_for
from gx_label_noise.wording import spell


def file_options(given: dict[str, Any]) -> FileOptions:
    """Take the file's options out of `given`. Those that were not typed are found from the file."""
    source_of = click.get_current_context().get_parameter_source
    taken = {f.name: given.pop(f.name) for f in fields(FileOptions) if f.name in given}
    return FileOptions(
        **{n: v for n, v in taken.items() if source_of(n) != ParameterSource.DEFAULT}
    )


def typed_flags(names: Collection[str]) -> Iterator[str]:
    """Those of the running command's flags that the user typed, each with its value."""
    context = click.get_current_context()
    for flag in context.command.params:
        if (
            flag.name in names
            and context.get_parameter_source(flag.name) != ParameterSource.DEFAULT
        ):
            given = context.params[flag.name]
            for value in given if isinstance(given, list | tuple) else [given]:
                yield from (flag.opts[0], spell(value))


@dataclass(frozen=True)
class Input:
    """The table that a command is about."""

    path: str
    layout: FileOptions

    def read(self, label: str, given: dict[str, Any], *, features: bool = True) -> Source:
        return read_table(self.path, self.layout, wanted_for(label, given, features=features))

    def another(self, path: str) -> "Input":
        return Input(path, self.layout.for_another_file())

    def name(self, given: dict[str, Any]) -> str:
        return str(given.get("data_name") or ("standard input" if self.path == "-" else self.path))
