"""Field types for the expectations, guarded against the coercions of GX's pydantic v1 models."""

from collections.abc import Sequence
from datetime import date
from os import PathLike, fspath
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from great_expectations.compatibility import pydantic
from great_expectations.expectations.expectation import MetaExpectation

from gx_label_noise.declaring import ValueType, as_label, declared
from gx_label_noise.errors import LabelAuditError, has_a_secret
from gx_label_noise.options import Options

PARAMETER = "$PARAMETER"

if TYPE_CHECKING:
    Parameter = dict[str, Any]
else:

    class Parameter(dict):
        """A suite parameter. GX's own type takes any dict, and makes one of "" or a list of pairs."""

        @classmethod
        def __get_validators__(cls) -> Any:
            yield cls._validate

        @classmethod
        def _validate(cls, value: Any) -> dict[str, Any]:
            if not is_parameter(value):
                raise TypeError(f'or give a suite parameter, as in {{"{PARAMETER}": "name"}}')
            return dict(value)


Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Whole = pydantic.StrictInt
Name = pydantic.StrictStr | pydantic.StrictInt

_TYPES: dict[ValueType, Any] = {
    "column": Name | Parameter,
    "columns": list[Name] | Parameter,
    "roles": Parameter | dict[str, pydantic.StrictStr],
    "class columns": Parameter | dict[str, Name],
    "numbers": list[float] | Parameter,
    "parameters": dict[str, Any],
    "choice": pydantic.StrictStr | Parameter,
    "share": Share | Parameter,
    "whole": Whole | Parameter,
    "threads": Whole | Parameter,
    "switch": pydantic.StrictBool | Parameter,
    "file": pydantic.StrictStr | Parameter,
    "files": pydantic.StrictStr | list[pydantic.StrictStr] | Parameter,
    "day": pydantic.StrictStr | Parameter,
    "text": pydantic.StrictStr | Parameter,
}
_KIND_OF = {option.name: how.kind for option, how in declared(Options)}


class DeclaresOptions(MetaExpectation):
    """`class Expect...(Base, options=("method",))` gets a field for each option of those topics."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], body: dict[str, Any], options: Sequence[str] = ()
    ) -> Any:
        types = body.setdefault("__annotations__", {})
        for option, how in declared(Options, *options) if options else ():
            kind = _TYPES[how.kind]
            types[option.name] = kind | None if option.default is None else kind
            body[option.name] = option.default
        return super().__new__(cls, name, bases, body)


def is_parameter(value: Any) -> bool:
    return isinstance(value, dict) and PARAMETER in value


def saveable(name: str, value: Any) -> Any:
    """What users naturally pass, as what JSON can hold."""
    if name == "column" and isinstance(value, list | tuple):
        return as_label(list(value))
    if isinstance(value, pd.Index | pd.Series | np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, list | tuple) and any(isinstance(each, PathLike) for each in value):
        return list(map(fspath, value))
    if _KIND_OF.get(name) == "day" and isinstance(value, date):
        return value.isoformat()
    if _KIND_OF.get(name) == "columns" and isinstance(value, str):
        return [value]
    if _KIND_OF.get(name) in ("roles", "class columns") and isinstance(value, dict):
        return {str(key): item for key, item in value.items()}
    return value


def require_no_secret(name: str, value: Any) -> None:
    """GX stores every field as it is given, and repeats it in its results."""
    if any(has_a_secret(str(each)) for each in (value if isinstance(value, list) else [value])):
        raise LabelAuditError(
            f"{name} holds a password or a signature, which GX would store. Write a variable in its "
            "place, as in ${LABELS_URL}, and set that in the environment or in GX's config_variables.yml."
        )
