"""Arrow tables and datasets, Polars frames and DuckDB relations: reading them, and making corrected copies."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from gx_label_noise.data.source import FrameSource, Source, StreamedSource, chunk_rows
from gx_label_noise.data.values import Cells
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.wording import name_some, spell

_BATCH_ROWS = 50_000
_DAYS = datetime.min, datetime.max
_Step = Callable[[pd.DataFrame], pd.DataFrame]


def _readable(kind: pa.DataType, *, is_nested: bool = False) -> pa.DataType:
    """The type with the same values that pandas can take. Polars keeps text and bytes as views."""
    types = pa.types
    if types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if types.is_time64(kind):
        return pa.time64("us")
    if types.is_dictionary(kind):
        values = _readable(kind.value_type)
        index = pa.int64() if types.is_unsigned_integer(kind.index_type) else kind.index_type
        return values if is_nested else pa.dictionary(index, values, kind.ordered)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        inner = _readable(kind.value_type, is_nested=True)
        return kind if inner == kind.value_type else pa.large_list(inner)
    if types.is_struct(kind):
        return pa.struct([f.with_type(_readable(f.type, is_nested=True)) for f in kind])
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return views.get(kind, kind)


def _for_pandas(column: Any) -> Any:
    kind = column.type
    if pa.types.is_union(kind):
        return pa.array([None if v is None else spell(v) for v in column.to_pylist()], pa.string())
    if pa.types.is_date32(kind) or (pa.types.is_timestamp(kind) and kind.unit != "ns"):
        # DuckDB and PostgreSQL have an infinite date, which Python lacks.
        ticks = column.cast(pa.int32() if pa.types.is_date32(kind) else pa.int64())
        first, last = (pa.scalar(day).cast(kind, safe=False).value for day in _DAYS)
        is_held = pc.and_(pc.greater_equal(ticks, first), pc.less_equal(ticks, last))
        column = pc.if_else(is_held, column, pa.scalar(None, kind))
    if (readable := _readable(kind)) == kind:
        return column
    if "dictionary<values=string_view" in str(kind):  # Arrow cannot unpack these
        plain = pa.array(column.to_pylist(), _readable(readable, is_nested=True))
        return plain.dictionary_encode() if pa.types.is_dictionary(readable) else plain
    return column.cast(readable, safe=False)


def class_names_in(schema: pa.Schema) -> dict[str, list[str]]:
    """The names that Hugging Face keeps beside its columns of classes, and of lists of them."""
    names = {}
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for column, feature in features.items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if feature.get("_type") == "ClassLabel":
                names[column] = feature["names"]
    return names


def with_one_list_of_names(dataset: Any) -> Any:
    """Parts that each have their own class names are read whole, with the codes of one list for all."""
    if not isinstance(dataset, ds.FileSystemDataset) or not class_names_in(dataset.schema):
        return dataset
    parts = [(part, class_names_in(part.physical_schema)) for part in dataset.get_fragments()]
    if all(names == parts[0][1] for _, names in parts):
        return dataset
    together = {
        column: list(dict.fromkeys(name for _, names in parts for name in names.get(column, ())))
        for column in class_names_in(dataset.schema)
    }

    def recoded(cell: Any, codes: list[int]) -> Any:
        if isinstance(cell, list):
            return [recoded(each, codes) for each in cell]
        return cell if cell is None or cell < 0 else codes[cell]

    tables = []
    for part, names in parts:
        rows = part.to_table(schema=dataset.schema)
        for column in names.keys() & together.keys():
            codes = list(map(together[column].index, names[column]))
            cells = [recoded(cell, codes) for cell in rows[column].to_pylist()]
            at = rows.schema.get_field_index(column)
            rows = rows.set_column(at, rows.field(at), pa.array(cells, rows.field(at).type))
        tables.append(rows)
    features = {c: {"_type": "ClassLabel", "names": names} for c, names in together.items()}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return ds.dataset(pa.concat_tables(tables).replace_schema_metadata(metadata))


def as_frame(rows: pa.Table | pa.RecordBatch, first: int = 0) -> pd.DataFrame:
    """No value changes: whole numbers beside a null stay whole, and times are in UTC.

    The rows are numbered from `first`. An index that pandas saved with no name is left out.
    """
    kept = [at for at, n in enumerate(rows.schema.names) if not n.startswith("__index_level_")]
    columns, names = [_for_pandas(rows[at]) for at in kept], [rows.schema.names[at] for at in kept]
    frame = pa.Table.from_arrays(columns, names).to_pandas(integer_object_nulls=True)
    return frame.set_axis(pd.RangeIndex(first, first + len(frame)))


def as_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
    """Batches of any size, as chunks of the usual one."""
    waiting: list[pa.RecordBatch] = []
    size = n_waiting = first = 0
    for batch in filter(len, batches):
        size = size or chunk_rows(as_frame(batch.slice(0, 1)))
        waiting.append(batch)
        n_waiting += len(batch)
        while n_waiting >= size:
            rows = pa.Table.from_batches(waiting)
            yield as_frame(rows.slice(0, size), first)
            waiting = rows.slice(size).to_batches()
            n_waiting -= size
            first += size
    if n_waiting:
        yield as_frame(pa.Table.from_batches(waiting), first)


class DatasetSource(StreamedSource):
    """Files that are read again for each pass. `prepare` is applied to each chunk."""

    has_index = True

    def __init__(
        self, dataset: Any, columns: Sequence[Hashable] = (), prepare: _Step = lambda chunk: chunk
    ) -> None:
        self.class_names = class_names_in(dataset.schema)
        self._dataset, self._prepare = dataset, prepare
        self.columns = columns or list(as_frame(dataset.schema.empty_table()).columns)

    def select(self, columns: Sequence[Hashable]) -> "DatasetSource":
        return DatasetSource(self._dataset, columns, self._prepare)

    def chunks(self) -> Iterator[pd.DataFrame]:
        batches = self._dataset.to_batches(
            columns=list(self.columns), batch_readahead=0, fragment_readahead=0, use_threads=False
        )
        return map(self._prepare, as_chunks(batches))


class LazySource(StreamedSource):
    """A query that is run once. Its rows are numbered as they come, which may differ between runs."""

    has_index = True

    def __init__(self, frame: nw.LazyFrame[Any]) -> None:
        self._frame, self.columns = frame, frame.collect_schema().names()

    def select(self, columns: Sequence[Hashable]) -> "LazySource":
        places = [self.columns.index(name) for name in columns]
        if nw.dependencies.is_duckdb_relation(native := self._frame.to_native()):
            # Narwhals selects by name, and DuckDB 1 parses a name that holds a quote.
            return LazySource(nw.from_native(native.project(",".join(f"#{n + 1}" for n in places))))
        return LazySource(self._frame.select(nw.nth(places)))

    def fetch(self) -> Iterator[pd.DataFrame]:
        native = self._frame.to_native()
        is_polars = self._frame.implementation.is_polars()
        parts = native.collect_batches(chunk_size=_BATCH_ROWS) if is_polars else [native]
        return as_chunks(chain.from_iterable(map(pa.RecordBatchReader.from_stream, parts)))


def is_hugging_face(table: Any) -> bool:
    return type(table).__module__ == "datasets.arrow_dataset"


def as_arrow_can_hold(table: Any) -> Any:
    """A Hugging Face Dataset as its Arrow table, and Polars' widest integers as decimals."""
    if is_hugging_face(table):
        metadata = table.features.arrow_schema.metadata
        return table.with_format("arrow")[:].replace_schema_metadata(metadata)
    is_frame = nw.dependencies.is_polars_dataframe(table)
    if not is_frame and not nw.dependencies.is_polars_lazyframe(table):
        return table
    polars = nw.dependencies.get_polars()
    widest = [name for name, kind in table.collect_schema().items() if str(kind).endswith("Int128")]
    return table.cast(dict.fromkeys(widest, polars.Decimal(38, 0)), strict=False)


def source_of(table: Any) -> Source:
    """Any table that this process can read."""
    if isinstance(table, Source):
        return table
    if isinstance(table, pd.DataFrame):
        return FrameSource(table)
    if isinstance(table, ds.Dataset):
        return DatasetSource(with_one_list_of_names(table))
    frame = nw.from_native(table := as_arrow_can_hold(table), pass_through=True)
    if isinstance(frame, nw.LazyFrame) and not frame.implementation.is_spark_like():
        return LazySource(frame)
    if isinstance(frame, nw.DataFrame) or isinstance(table, pa.RecordBatch):
        source = FrameSource(as_frame(rows := pa.table(table)))
        source.class_names = class_names_in(rows.schema)
        return source
    raise LabelAuditError(
        "The table must be a pandas DataFrame, a Polars frame, an Arrow table or dataset, a DuckDB relation, "
        f"or one split of a Hugging Face Dataset; got {type(table).__name__}. Convert it, or pass a matrix "
        "to gx_label_noise.detectors."
    )


_EXACT_COPY = "__index_level_as_text_{}"
"""Readers pass over a column of this name."""
_LOST_IN_ARROW = ("TIME WITH TIME ZONE", "BIT", "HUGEINT", "UNION")
"""DuckDB's types that come back from Arrow with another value. They travel as text."""


def does_not_fit(values: Sequence[Any], column: Hashable, kind: Any) -> LabelAuditError:
    return LabelAuditError(
        f"The corrected label {name_some(values)} does not fit the column {column!r}, which holds {kind}. "
        "Change the correction, or widen the column first.",
        "bad_review",
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _carried_as_text(relation: Any) -> dict[str, str]:
    types = zip(relation.columns, map(str, relation.types), strict=True)
    return {
        name: _EXACT_COPY.format(place)
        for place, (name, kind) in enumerate(types)
        if any(lost in kind for lost in _LOST_IN_ARROW) and not kind.startswith("ENUM")
    }


def collected(table: Any) -> pa.Table:
    """A table that is not pandas', whole."""
    source_of(table)
    if isinstance(table, ds.Dataset):
        return table.to_table()
    if nw.dependencies.is_duckdb_relation(table):
        copies = (f"{_quoted(n)}::VARCHAR AS {copy}" for n, copy in _carried_as_text(table).items())
        return pa.table(table.project(", ".join(["*", *copies])))
    frame = nw.from_native(table := as_arrow_can_hold(table), pass_through=True)
    return pa.table(frame.collect().to_native() if isinstance(frame, nw.LazyFrame) else table)


def corrected_like(like: Any, rows: pa.Table, cells: Cells, dropped: Sequence[int]) -> Any:
    """The `collected` rows of `like` with those changes, in its library and as lazy."""
    rows = edited(rows, cells, dropped)
    if isinstance(like, ds.Dataset | pa.RecordBatch | pa.Table):
        return rows
    if is_hugging_face(like):
        return type(like)(rows, info=like.info.copy(), split=like.split)
    if nw.dependencies.is_duckdb_relation(like):
        as_text = {n: copy for n, copy in _carried_as_text(like).items() if n not in cells}
        casts = (
            f"CAST({as_text.get(name, _quoted(name))} AS {kind}) AS {_quoted(name)}"
            for name, kind in zip(like.columns, like.types, strict=True)
        )
        return nw.from_native(rows).lazy("duckdb").to_native().project(", ".join(casts))
    frame = nw.from_native(like)
    eager = nw.from_arrow(rows, backend=frame.implementation)
    copy = (eager.lazy() if isinstance(frame, nw.LazyFrame) else eager).to_native()
    if not frame.implementation.is_polars():
        return copy
    widest = {n: kind for n, kind in like.collect_schema().items() if "Int128" in str(kind)}
    return copy.cast(widest)


def edited(rows: pa.Table, cells: Cells, dropped: Sequence[int]) -> pa.Table:
    """With new labels at some positions, and without the rows at others. The schema is the same."""
    changed = {str(name): labels for name, labels in cells.items() if labels}
    for name, labels in changed.items():
        column = _with_values(rows[name].combine_chunks(), name, labels)
        rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), column)
    ends = sorted(dropped)
    spans = zip([0, *(end + 1 for end in ends)], [*ends, len(rows)], strict=True)
    return pa.concat_tables([rows.slice(start, end - start) for start, end in spans])


def _with_values(column: pa.Array, name: str, values: Mapping[int, Any]) -> pa.Array:
    """A dictionary keeps its order, and gains at its end the classes that it lacks."""
    if pa.types.is_dictionary(column.type):
        classes = list(dict.fromkeys([*column.dictionary.to_pylist(), *values.values()]))
        new_codes = {at: classes.index(v) for at, v in values.items()}
        codes = _with_values(column.indices, name, new_codes)
        dictionary = pa.array(classes, column.type.value_type)
        return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=column.type.ordered)
    cells = column.to_pylist()
    for place, value in values.items():
        cells[place] = _as_held(value, cells[place], name, column.type)
    return pa.array(cells, column.type)


def _as_held(value: Any, old: Any, name: str, kind: pa.DataType) -> Any:
    """Arrow would cut 7.9 to 7 without a word."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(old, list) and not isinstance(value, list):
        value = [value]
    elif isinstance(old, str) and value is not None:
        value = spell(value)
    if "dictionary" in str(kind):
        return value
    try:
        held = pa.array([value], kind).to_pylist()[0]
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise does_not_fit([value], name, kind) from error
    if pa.types.is_integer(kind) and held != value:
        raise does_not_fit([value], name, kind)
    return held
