"""Corrected copies of Arrow tables, and of the frames that arrive as Arrow. No column changes its type."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.sources.arrow import as_arrow_can_hold, is_hugging_face, source_of
from gx_label_noise.wording import name_some, spell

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


def corrected_like(
    like: Any, rows: pa.Table, cells: Mapping[Hashable, Mapping[int, Any]], dropped: Sequence[int]
) -> Any:
    """The `collected` rows of `like` with those changes, in its library and as lazy."""
    for name, values in cells.items():
        rows = edited(rows, str(name), values, ())
    rows = edited(rows, "", {}, dropped)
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
    return copy.cast(
        {n: kind for n, kind in like.collect_schema().items() if "Int128" in str(kind)}
    )


def edited(
    rows: pa.Table, name: str, labels: Mapping[int, Any], dropped: Sequence[int]
) -> pa.Table:
    """With new labels at some positions, and without the rows at others. The schema is the same."""
    if labels:
        column = _with_values(rows[name].combine_chunks(), name, labels)
        rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), column)
    ends = sorted(dropped)
    spans = zip([0, *(end + 1 for end in ends)], [*ends, len(rows)], strict=True)
    return pa.concat_tables([rows.slice(start, end - start) for start, end in spans])


def _with_values(column: pa.Array, name: str, values: Mapping[int, Any]) -> pa.Array:
    """A dictionary keeps its order, and gains at its end the classes that it lacks."""
    if pa.types.is_dictionary(column.type):
        classes = list(dict.fromkeys([*column.dictionary.to_pylist(), *values.values()]))
        codes = _with_values(
            column.indices, name, {at: classes.index(v) for at, v in values.items()}
        )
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
