"""What messages call things: an option, a label of several columns, and a URL."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any

flags: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)
"""Each option's flag. The command line sets it while a command runs."""
table_words: ContextVar[Sequence[str]] = ContextVar("table_words", default=("FILE",))
"""The file that the running command checks, with the flags that say how to read it."""
_JOINER = " + "
_PASSWORD = r"[^\s/@:]*:(?!\d+/)[^\s@]*@(?:[^\s?@]*@)*"
"""After a user's name. It may hold any mark, and is not a port."""
_USER = re.compile(rf"://(?:{_PASSWORD}|[^\s/?]*@)")
_SECRET = re.compile(
    rf"(?i)://{_PASSWORD}|://.*[?&][\w-]*(sig|token|key|secret|passw|credential)[\w-]*=[^&]"
)
_VARIABLE = re.compile(r":?\$\{\w+\}")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*")


def option(name: str) -> str:
    return (flags.get() or {}).get(name, name)


def on_reading(advice: str) -> str:
    """Advice that names a flag for reading files. Python has no such arguments."""
    return advice if flags.get() else "Read the file yourself, and give the table."


def setting(name: str, value: Any) -> str:
    """An option with its value, as it is typed. The value may be a list or a dict."""
    if not flags.get():
        return f"{name}={json.dumps(value, ensure_ascii=False, default=str)}"
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{option(name)} {shlex.quote(str(each))}" for each in values)


def how_to_blank(text: str) -> str:
    """Advice for a value that means that there is no value."""
    flag = f"--missing={shlex.quote(text)}"
    return (
        f"give {flag}"
        if flags.get()
        else f"make those cells null, or give {flag} on the command line"
    )


def joined(columns: Sequence[object]) -> str:
    """The one name of a label that several columns make together."""
    return _JOINER.join(map(str, columns))


def parts_of(label: object) -> list[str]:
    return str(label).split(_JOINER)


def source_columns(label: str) -> list[str]:
    """The headings that a label may be read from: its own, its parts', or that of the object that holds it."""
    return list(dict.fromkeys([label, *parts_of(label), label.partition(".")[0]]))


def without_secrets(text: str) -> str:
    """Without the user, password and query of any URL in it, and without bytes that are no text."""
    public = _QUERY.sub(r"\1", _USER.sub("://", text))
    return public.encode(errors="backslashreplace").decode()


def has_a_secret(text: str) -> bool:
    """Whether a URL holds a password or a signature itself, and not as a variable such as ${KEY}."""
    return bool(_SECRET.search(_VARIABLE.sub("", text)))
