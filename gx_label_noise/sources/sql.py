"""A SQL table or query, streamed once."""

import json
import pickle
import re
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.types import NullType

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.sources.local import LocalSource
from gx_label_noise.tables.source import chunk_rows

_IN_MEMORY_BYTES = 2**27
_VECTOR = re.compile(r"\[\s*-?\d[-+\d\s.,eE]*\]")


class SqlSource(LocalSource):
    """Rows are kept in an anonymous temporary file, so every pass sees one snapshot of the table."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[Any]],
        rows: Any,
        columns: Sequence[Hashable] | None = None,
    ) -> None:
        super().__init__()
        self._connect, self._rows = (
            connect,
            rows.subquery() if isinstance(rows, sa.SelectBase) else rows,
        )
        if columns is None:
            with connect() as connection:
                nothing = sa.select(sa.text("*")).select_from(self._rows).where(sa.false())
                columns = list(connection.execute(nothing).keys())
        self.columns = columns

    def select(self, columns: Sequence[Hashable]) -> "SqlSource":
        return SqlSource(self._connect, self._rows, columns)

    def narrowed(self, column: Hashable, values: Sequence[str | int]) -> "SqlSource":
        among = _column(column).in_([sa.literal(value, NullType()) for value in values])
        rows = sa.select(sa.text("*")).select_from(self._rows).where(among)
        return SqlSource(self._connect, rows, self.columns)

    @cached_property
    def _spool(self) -> tuple[IO[bytes], list[int]]:
        spool, starts = SpooledTemporaryFile(_IN_MEMORY_BYTES), []  # noqa: SIM115
        weakref.finalize(self, spool.close)
        names = map(_column, self.columns)
        query = sa.select(*names).select_from(self._rows).execution_options(stream_results=True)
        with self._connect() as connection, connection.execute(query) as result:
            # The first few rows show how wide a row is: a cell may hold a whole vector.
            size = 100
            while rows := result.fetchmany(size):
                chunk = _as_frame(rows, self.columns)
                size = chunk_rows(chunk)
                starts.append(spool.tell())
                pickle.dump(chunk, spool, pickle.HIGHEST_PROTOCOL)
        return spool, starts

    def chunks(self) -> Iterator[pd.DataFrame]:
        try:
            spool, starts = self._spool
        except sa.exc.DBAPIError as error:
            raise LabelAuditError(f"The database refused the query: {error.orig}") from error
        for start in starts:
            spool.seek(start)
            yield pickle.load(spool)


def _column(name: Hashable) -> Any:
    return sa.column(sa.quoted_name(str(name), quote=True))


def _as_frame(rows: Sequence[Any], columns: Sequence[Hashable]) -> pd.DataFrame:
    """Without pandas' inference on the way in, which makes floats of integers beside a NULL."""
    chunk = pd.DataFrame(list(map(tuple, rows)), columns=list(columns), dtype=object)
    for name, column in chunk.items():
        present = column.dropna()
        if len(present) and isinstance(present.iloc[0], str) and _VECTOR.fullmatch(present.iloc[0]):
            if all(isinstance(cell, str) and _VECTOR.fullmatch(cell) for cell in present):
                chunk[name] = column.map(json.loads, na_action="ignore")  # JSON text, or pgvector
        elif len(present) == len(column):
            chunk[name] = column.infer_objects()
    return chunk
