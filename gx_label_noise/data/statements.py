"""The SQL that is sent. SQLAlchemy quotes the names, since databases fold their case differently.

It needs no pandas, so that the dialects can be tested in a small environment.
"""

from collections.abc import Sequence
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


def header_query(table: Any) -> Any:
    """Its result has the table's column names, each marked with whether it needs quotes."""
    return sa.select(sa.text("*")).select_from(table).where(sa.text("1 = 0"))


def some_columns(table: Any, names: Sequence[Any], among: Sequence[Any] = ()) -> Any:
    """`among` are conditions from `is_among`."""
    return sa.select(*map(sa.column, names)).select_from(table).where(*among)


def is_among(name: Any, values: Sequence[str | int]) -> Any:
    """The values carry no type, so that the database reads them as the column's."""
    return sa.column(name).in_([sa.literal(value, NullType()) for value in values])
