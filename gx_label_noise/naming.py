"""What messages call an option: its argument in Python, and its flag on the command line."""

import shlex
from collections.abc import Mapping
from contextvars import ContextVar

flags: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)
"""Each option's flag. The command line sets it while a command runs."""


def option(name: str) -> str:
    return (flags.get() or {}).get(name, name)


def on_reading(advice: str) -> str:
    """Advice that names a flag for reading files. Python has no such arguments."""
    return advice if flags.get() else "Read the file yourself, and give the table."


def setting(name: str, value: str) -> str:
    """An option with its value, as it is typed."""
    return f"{option(name)} {value}" if flags.get() else f'{name}="{value}"'


def how_to_blank(text: str) -> str:
    """Advice for a value that means that there is no value."""
    flag = f"--missing={shlex.quote(text)}"
    return (
        f"give {flag}"
        if flags.get()
        else f"make those cells null, or give {flag} on the command line"
    )
