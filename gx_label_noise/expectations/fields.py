"""Field types for the expectations, guarded against the coercions of GX's pydantic v1 models."""

from os import PathLike, fspath
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from great_expectations.compatibility import pydantic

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
NAME_LISTS = ("feature_columns", "exclude_columns", "id_columns")


def is_parameter(value: Any) -> bool:
    return isinstance(value, dict) and PARAMETER in value


def saveable(name: str, value: Any) -> Any:
    """What users naturally pass, as what JSON can hold."""
    if isinstance(value, pd.Index | pd.Series | np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, PathLike):
        return fspath(value)
    if name in NAME_LISTS and isinstance(value, str):
        return [value]
    if name in ("roles", "probability_columns") and isinstance(value, dict):
        return {str(key): item for key, item in value.items()}
    return value
