"""The one error that means "could not check"."""

from collections.abc import Collection, Mapping
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType

from gx_label_noise.naming import option, without_secrets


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
        raise LabelAuditError(
            f"{name} has no {unknown[0]!r}. It takes {', '.join(sorted(allowed))}."
        )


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
