"""Arrow tables and datasets, Polars frames and DuckDB relations. All arrive as Arrow batches."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.source import Source, chunk_rows
from gx_label_noise.tables.streamed import FrameSource, SpooledSource, StreamedSource

_BATCH_ROWS = 50_000


def _readable(kind: pa.DataType) -> pa.DataType:
    """The type with the same values that pandas can take. Polars keeps text and bytes as views."""
    types = pa.types
    if types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        inner = _readable(kind.value_type)
        return kind if inner == kind.value_type else pa.large_list(inner)
    if types.is_struct(kind):
        return pa.struct([field.with_type(_readable(field.type)) for field in kind])
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(
        kind, kind
    )


def as_frame(rows: pa.Table | pa.RecordBatch, first: int = 0) -> pd.DataFrame:
    """No value changes: whole numbers beside a null stay whole, and times are in UTC.

    The rows are numbered from `first`. An index that pandas saved with no name is left out.
    """
    columns, names = [], []
    for name, column in zip(rows.schema.names, rows.columns, strict=True):
        if not name.startswith("__index_level_"):
            readable = _readable(column.type)
            columns.append(column if readable == column.type else column.cast(readable))
            names.append(name)
    frame = pa.Table.from_arrays(columns, names).to_pandas(integer_object_nulls=True)
    return frame.set_axis(pd.RangeIndex(first, first + len(frame)))


def as_chunks(batches: Iterable[pa.RecordBatch], first: int = 0) -> Iterator[pd.DataFrame]:
    """Batches of any size, as chunks of the usual one."""
    waiting: list[pa.RecordBatch] = []
    size = n_waiting = 0
    for batch in filter(len, batches):
        size = size or chunk_rows(as_frame(batch.slice(0, 1)))
        waiting.append(batch)
        n_waiting += len(batch)
        while n_waiting >= size:
            rows = pa.Table.from_batches(waiting)
            yield as_frame(rows.slice(0, size), first)
            waiting = rows.slice(size).to_batches()
            n_waiting = n_waiting - size
            first = first + size
    if n_waiting:
        yield as_frame(pa.Table.from_batches(waiting), first)


class DatasetSource(StreamedSource):
    """Files that are read again for each pass. `prepare` is applied to each chunk."""

    has_index = True

    def __init__(
        self,
        dataset: Any,
        columns: Sequence[Hashable] | None = None,
        *,
        first: int = 0,
        prepare: Callable[[pd.DataFrame], pd.DataFrame] = lambda chunk: chunk,
        folder: Path | None = None,
    ) -> None:
        super().__init__()
        self.folder = folder
        self._dataset, self._first, self._prepare = dataset, first, prepare
        self.columns = columns or list(as_frame(dataset.schema.empty_table()).columns)

    def select(self, columns: Sequence[Hashable]) -> "DatasetSource":
        return DatasetSource(self._dataset, columns, first=self._first, prepare=self._prepare)

    def chunks(self) -> Iterator[pd.DataFrame]:
        batches = self._dataset.to_batches(
            columns=list(self.columns), batch_readahead=0, fragment_readahead=0, use_threads=False
        )
        return map(self._prepare, as_chunks(batches, self._first))


class LazySource(SpooledSource):
    """A query that is run once. Its rows are numbered as they come, which may differ between runs."""

    has_index = True

    def __init__(self, frame: nw.LazyFrame[Any]) -> None:
        super().__init__()
        self._frame, self.columns = frame, frame.collect_schema().names()

    def select(self, columns: Sequence[Hashable]) -> "LazySource":
        return LazySource(
            self._frame.select(nw.nth([self.columns.index(name) for name in columns]))
        )

    def fetch(self) -> Iterator[pd.DataFrame]:
        return as_chunks(_batches_of(self._frame))


def _batches_of(frame: nw.LazyFrame[Any]) -> Iterator[pa.RecordBatch]:
    native = frame.to_native()
    is_polars = frame.implementation.is_polars()
    for part in native.collect_batches(chunk_size=_BATCH_ROWS) if is_polars else [native]:
        yield from pa.RecordBatchReader.from_stream(part)


def source_of(table: Any) -> Source:
    """Any table that this process can read."""
    if isinstance(table, Source):
        return table
    if isinstance(table, pd.DataFrame):
        return FrameSource(table)
    if isinstance(table, ds.Dataset):
        return DatasetSource(table)
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame) and not frame.implementation.is_spark_like():
        return LazySource(frame)
    if isinstance(frame, nw.DataFrame) or isinstance(table, pa.RecordBatch):
        return FrameSource(as_frame(pa.table(table)))
    raise LabelAuditError(
        "The table must be a pandas DataFrame, a Polars frame, an Arrow table or dataset, or a DuckDB "
        f"relation; got {type(table).__name__}. Convert it, or pass a matrix to gx_label_noise.detectors."
    )


def collected(table: Any) -> pa.Table:
    """A table that is not pandas', whole."""
    source_of(table)
    if isinstance(table, ds.Dataset):
        return table.to_table()
    frame = nw.from_native(table, pass_through=True)
    return pa.table(frame.collect().to_native() if isinstance(frame, nw.LazyFrame) else table)


def of_the_kind(rows: pa.Table, like: Any) -> Any:
    """Those rows in the library that `like` is from, and as lazy."""
    frame = nw.from_native(like, pass_through=True)
    if isinstance(like, ds.Dataset | pa.RecordBatch | pa.Table):
        return rows
    if frame.implementation.is_duckdb():
        return nw.from_native(rows).lazy("duckdb").to_native()
    eager = nw.from_arrow(rows, backend=frame.implementation)
    return (eager.lazy() if isinstance(frame, nw.LazyFrame) else eager).to_native()


def edited(
    rows: pa.Table, name: str, labels: Mapping[int, Any], dropped: Sequence[int]
) -> pa.Table:
    """With new labels at some positions, and without the rows at others. The schema is the same."""
    if labels:
        column = _with_values(rows[name].combine_chunks(), labels)
        rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), column)
    ends = sorted(dropped)
    spans = zip([0, *(end + 1 for end in ends)], [*ends, len(rows)], strict=True)
    return pa.concat_tables([rows.slice(start, end - start) for start, end in spans])


def _with_values(column: pa.Array, values: Mapping[int, Any]) -> pa.Array:
    """A dictionary keeps its order, and gains at its end the classes that it lacks."""
    if pa.types.is_dictionary(column.type):
        classes = list(dict.fromkeys([*column.dictionary.to_pylist(), *values.values()]))
        codes = _with_values(column.indices, {at: classes.index(v) for at, v in values.items()})
        dictionary = pa.array(classes, column.type.value_type)
        return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=column.type.ordered)
    cells, is_list = column.to_pylist(), pa.types.is_nested(column.type)
    for place, value in values.items():
        value = value.item() if isinstance(value, np.generic) else value
        cells[place] = [value] if is_list and not isinstance(value, list) else value
    return pa.array(cells, column.type)
