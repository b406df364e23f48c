"""Progress bars, off unless a caller such as the command line turns them on."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

shown: ContextVar[bool] = ContextVar("shown", default=False)


def tracked(items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
    """`items`, with a bar on standard error once they have taken half a second."""
    if not shown.get():
        return items
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(items, doing, total, leave=False, delay=0.5, bar_format=layout)
