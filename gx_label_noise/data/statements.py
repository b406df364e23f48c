"""The SQL that is sent. SQLAlchemy quotes the names, since databases fold their case differently."""

from collections.abc import Hashable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import NullType

MOST_VALUES = 1000
"""Oracle's limit on a list."""


def as_table(rows: Any) -> Any:
    """A table, query or text, as something to select from. A query needs an alias."""
    if isinstance(rows, sa.TextClause):
        rows = rows.columns()
    return rows.subquery() if isinstance(rows, sa.SelectBase) else rows


def no_rows(table: Any) -> Any:
    """Its result has the table's column names, each marked with whether it needs quotes."""
    return sa.select(sa.text("*")).select_from(table).where(sa.text("1 = 0"))


def some_columns(table: Any, names: Sequence[Hashable], among: Sequence[Any] = ()) -> Any:
    """`among` are conditions from `is_among`."""
    return sa.select(*map(_column, names)).select_from(table).where(*among)


def is_among(name: Hashable, values: Sequence[str | int]) -> Any:
    """The values carry no type, so that the database reads them as the column's."""
    return _column(name).in_([sa.literal(value, NullType()) for value in values])


def _column(name: Any) -> Any:
    return sa.column(name)
