"""Which objects a saved model may hold, and the names that their fields have in the file.

Those names are the format. An attribute may be renamed freely, as long as its name in the file stays.
"""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)


SAVED_TYPES: dict[str, tuple[type, dict[str, str]]] = {}
"""By its name in the file: a class, and for each of its fields there, the attribute that holds it."""


def saved(type_name: str, *fields: str, **attribute_of_field: str) -> Callable[[Class], Class]:
    """Let a saved model hold this class, with exactly these fields.

    `@saved("kernel", "gamma", shares="mean")` writes the attribute `mean` as the field "shares".
    With none named, they are those of the dataclass.
    """

    def register(cls: Class) -> Class:
        own = fields or (() if attribute_of_field else cls.__annotations__)
        attributes = {field: field for field in own} | attribute_of_field
        SAVED_TYPES[type_name] = cls, attributes
        return cls

    return register
