"""The one error that means "could not check", and what messages call an option, a label and a URL."""

import json
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any

flag_of: ContextVar[Mapping[str, str] | None] = ContextVar("flag_of", default=None)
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
    return (flag_of.get() or {}).get(name, name)


def on_reading(advice: str) -> str:
    """Advice that names a flag for reading files. Python has no such arguments."""
    return advice if flag_of.get() else "Read the file yourself, and give the table."


def setting(name: str, value: Any) -> str:
    """An option with its value, as it is typed. The value may be a list or a dict."""
    if not flag_of.get():
        return f"{name}={json.dumps(value, ensure_ascii=False, default=str)}"
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{option(name)} {shlex.quote(str(each))}" for each in values)


def how_to_blank(text: str) -> str:
    """Advice for a value that means that there is no value."""
    flag = f"--missing={shlex.quote(text)}"
    if flag_of.get():
        return f"give {flag}"
    return f"make those cells null, or give {flag} on the command line"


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


class LabelAuditError(ValueError):
    """The labels could not be checked. The message names the cause and the fix.

    Attributes:
        code: The kind of cause, for programs. It becomes the code of an unchecked verdict's reason.
    """

    def __init__(self, message: str, code: str = "bad_input") -> None:
        super().__init__(without_secrets(message))
        self.code = code


def require_choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Refuse an option whose value is not one of `allowed`."""
    if not isinstance(value, str) or value not in allowed:
        choices = ", ".join(map(repr, allowed))
        raise LabelAuditError(f"{option(name)} must be one of {choices}; got {value!r}.")


def require_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        meant = float(value) if isinstance(value, Real) and 1 < float(value) <= 100 else 5
        raise LabelAuditError(
            f"{option(name)} must be a share from 0 to 1, as in {meant / 100:g} for {meant:g}%; got {value!r}."
        )


def require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise LabelAuditError(f"{option(name)} must be a whole number from {least}; got {value!r}.")


def require_parameters(name: str, given: Mapping[str, object], allowed: Collection[str]) -> None:
    """Refuse a parameter that is not one of `allowed`."""
    if unknown := sorted(given.keys() - set(allowed)):
        raise LabelAuditError(f"{name} has no {unknown[0]!r}. It has {', '.join(sorted(allowed))}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LabelAuditError(
            f"{purpose} needs the package {module}. Install it from the project's folder with: "
            f'pip install ".[{extra}]"'
        ) from error


def explained(error: Exception) -> LabelAuditError:
    """Whatever goes wrong, the reason is a message and never a traceback."""
    if isinstance(error, LabelAuditError):
        return error
    if isinstance(error, OSError):
        return LabelAuditError(str(error))
    if isinstance(error, MemoryError):
        advice = "Lower --max-fit-rows, or name fewer features."
        return LabelAuditError(f"There is not enough memory. {advice}", "too_large")
    return LabelAuditError(f"An internal error occurred: {error!r}", "internal_error")
