"""Whatever goes wrong, the reason is a message and never a traceback."""

from typing import NamedTuple

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import without_secrets


class Failure(NamedTuple):
    code: str
    message: str


def explained(error: Exception) -> Failure:
    if isinstance(error, LabelAuditError):
        return Failure(error.code, str(error))
    if isinstance(error, OSError):
        return Failure("bad_input", without_secrets(str(error)))
    if isinstance(error, MemoryError):
        advice = "Lower --max-fit-rows, or name fewer features."
        return Failure("too_large", f"There is not enough memory. {advice}")
    return Failure("internal_error", without_secrets(f"An internal error occurred: {error!r}"))
