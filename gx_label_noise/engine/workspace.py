"""The costly results that several checks of one table share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from gx_label_noise.engine.table import Table

Result = TypeVar("Result")


class Workspace:
    """A table, with the graphs, models and tallies that were made from it so far."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """`compute()`, remembered under `key`."""
        if key not in self._results:
            self._results[key] = compute()
        result: Result = self._results[key]
        return result
