"""A SQL table or query, streamed once."""

import json
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pandas as pd
import sqlalchemy as sa

from gx_label_noise.data import statements
from gx_label_noise.data.source import StreamedSource, chunk_rows
from gx_label_noise.data.values import VECTOR_TEXT
from gx_label_noise.errors import LabelAuditError

_VECTOR = re.compile(VECTOR_TEXT)


class SqlSource(StreamedSource):
    """Every pass sees one snapshot of the table."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[Any]],
        rows: Any,
        columns: Sequence[Hashable] | None = None,
        conditions: Sequence[Any] = (),
    ) -> None:
        self._connect = connect
        self._table = statements.as_table(rows)
        self._conditions = conditions
        if columns is None:
            with connect() as connection:
                columns = list(connection.execute(statements.header_query(self._table)).keys())
        self._names = {name: name for name in columns}
        self.columns = list(map(str, columns))

    def select(self, columns: Sequence[Hashable]) -> "SqlSource":
        names = [self._names[name] for name in columns]
        return SqlSource(self._connect, self._table, names, self._conditions)

    def narrowed(self, column: Hashable, values: Sequence[str | int]) -> "SqlSource":
        if len(values) > statements.MOST_VALUES:
            return self
        among = statements.is_among(self._names[column], values)
        return SqlSource(self._connect, self._table, list(self._names), [among])

    def fetch(self) -> Iterator[pd.DataFrame]:
        query = statements.some_columns(self._table, list(self._names), self._conditions)
        try:
            with self._connect() as connection:
                if connection.dialect.name == "postgresql" and not connection.in_transaction():
                    _leave_autocommit(connection)
                with connection.execute(query.execution_options(stream_results=True)) as result:
                    # The first few rows show how wide a row is: a cell may hold a whole vector.
                    size = 100
                    while rows := result.fetchmany(size):
                        yield (chunk := _as_frame(rows, self.columns))
                        size = chunk_rows(chunk)
        except sa.exc.DBAPIError as error:
            raise LabelAuditError(f"The database refused the query: {error.orig}") from error


def _leave_autocommit(connection: Any) -> None:
    """PostgreSQL streams only inside a transaction. The pool puts the setting back."""
    if getattr(connection.connection.dbapi_connection, "autocommit", False):
        connection.execution_options(isolation_level="READ COMMITTED")


def _as_frame(rows: Sequence[Any], columns: Sequence[Hashable]) -> pd.DataFrame:
    """Without pandas' inference on the way in, which makes floats of integers beside a NULL."""
    chunk = pd.DataFrame(list(map(tuple, rows)), columns=list(columns), dtype=object)
    for name, column in chunk.items():
        present = column.dropna()
        if present.empty:
            continue
        if isinstance(present.iloc[0], memoryview):
            chunk[name] = column.map(bytes, na_action="ignore")
        elif all(isinstance(cell, str) and _VECTOR.fullmatch(cell) for cell in present):
            chunk[name] = column.map(json.loads, na_action="ignore")  # JSON text, or pgvector
        elif len(present) == len(column):
            chunk[name] = column.infer_objects()
    return chunk
