"""The one error that means "could not check"."""

from collections.abc import Collection
from importlib import import_module
from types import ModuleType


class LabelAuditError(ValueError):
    """The labels could not be checked. The message names the cause and the fix."""


def require_choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Refuse an option whose value is not one of `allowed`."""
    if not isinstance(value, str) or value not in allowed:
        choices = ", ".join(map(repr, allowed))
        raise LabelAuditError(f"{name} must be one of {choices}; got {value!r}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LabelAuditError(
            f"{purpose} needs the package {module}. Install it from the project's folder with: "
            f'pip install ".[{extra}]"'
        ) from error
