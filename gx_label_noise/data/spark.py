"""A Spark DataFrame. Rows are summarised on the executors; the driver gets only the summary."""

import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from gx_label_noise.data.arrow import as_chunks
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Annotator, Clashes, Merger, Part, Source, Summariser
from gx_label_noise.detectors.parallel import single_threaded
from gx_label_noise.errors import LabelAuditError

_PARTS_PER_MERGER = 16


def _quoted(name: Hashable) -> str:
    return "`" + str(name).replace("`", "``") + "`"


def _column(name: Hashable) -> Any:
    return F.col(_quoted(name))


def _chunks(names: Sequence[Hashable], batches: Iterable[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
    return (chunk.set_axis(list(names), axis=1) for chunk in as_chunks(batches))


def _for_arrow(column: Any, kind: Any) -> Any:
    """In a type that Arrow and pandas can hold."""
    if isinstance(kind, VectorUDT):
        return F.when(column.isNotNull(), vector_to_array(column))
    if isinstance(kind, T.YearMonthIntervalType):
        return column.cast("interval month").cast("long")
    if isinstance(kind, T.DayTimeIntervalType):
        return column.cast("interval second").cast("decimal(30,6)").cast("double")
    return column.cast("string") if kind.simpleString() == "interval" else column


def _for_pandas(column: Any, kind: Any) -> Any:
    """The same for a pandas function, which is given times without their zone."""
    if isinstance(kind, T.TimestampType):
        return F.date_format(column, "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX")
    if isinstance(kind, T.TimestampNTZType):
        return column.cast("string")
    return _for_arrow(column, kind)


def _reduced(merge: Merger[Any], parts: Iterator[Any]) -> Iterator[pa.RecordBatch]:
    """One pickled part, if there is any. A refusal travels as a value, so that its message stays whole."""
    try:
        with single_threaded():
            first = next(parts, None)
            total = None if first is None else reduce(merge, parts, first)
    except LabelAuditError as error:
        total = error
    if total is not None:
        yield pa.record_batch({"part": [pickle.dumps(total)]})


def _unpickled(part: bytes) -> Any:
    value = pickle.loads(part)
    if isinstance(value, LabelAuditError):
        raise value
    return value


class SparkSource(Source):
    is_distributed = True

    def __init__(self, frame: DataFrame, columns: Sequence[Hashable] | None = None) -> None:
        self.frame, self.columns = frame, frame.columns if columns is None else columns

    def select(self, columns: Sequence[Hashable]) -> "SparkSource":
        return SparkSource(self.frame, columns)

    def narrowed(self, column: Hashable, values: Sequence[str | int]) -> "SparkSource":
        return SparkSource(self.frame.where(_column(column).isin(list(values))), self.columns)

    def _read(self, convert: Callable[[Any, Any], Any] = _for_arrow) -> list[Any]:
        """The columns to read, under plain names."""
        return [
            convert(_column(name), self.frame.schema[str(name)].dataType).alias(f"value{place}")
            for place, name in enumerate(self.columns)
        ]

    def fold(
        self, summarise: Summariser[Part], merge: Merger[Part], annotate: Annotator | None = None
    ) -> Part | None:
        names = self.columns

        def of_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            chunks = _chunks(names, batches)
            summaries = (summarise(c, annotate(c) if annotate else None) for c in chunks)
            return _reduced(merge, summaries)

        def of_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            pickles = (part for batch in batches for part in batch["part"].to_pylist())
            return _reduced(merge, map(_unpickled, pickles))

        parts = self.frame.select(self._read()).mapInArrow(of_rows, "part binary")
        # Spark joins these groups again while they are small, so few partitions cost one task.
        merger = F.floor(F.spark_partition_id() / _PARTS_PER_MERGER)
        parts = parts.withColumn("merger", merger).repartition("merger")
        parts = parts.mapInArrow(of_parts, "part binary").repartition(1)
        found = parts.mapInArrow(of_parts, "part binary").collect()
        return _unpickled(found[0]["part"]) if found else None

    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        names = self.columns

        def of_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for chunk in _chunks(names, batches):
                yield pa.RecordBatch.from_pandas(keyed(chunk), preserve_index=False)

        keys = self.frame.select(self._read()).mapInArrow(of_rows, "key long, label long")
        is_mixed = F.min("label") != F.max("label")
        groups = keys.groupBy("key").agg(F.count("*").alias("rows"), is_mixed.alias("mixed"))
        found = groups.where("mixed").persist()
        try:
            n_keys, n_rows = found.agg(F.count("*"), F.sum("rows")).collect()[0]
            listed = found.orderBy(F.desc("rows"), "key").limit(most).collect()
        finally:
            found.unpersist()
        return n_keys, n_rows or 0, np.array([row["key"] for row in listed], np.int64)

    def graded(
        self, layout: Layout, grades_of: Callable[..., pd.DataFrame], prefix: str
    ) -> DataFrame:
        """The whole DataFrame with three more columns. Its own never pass through Python."""
        names = [prefix + name for name in ("suggested_label", "score", "status")]
        present = {name.lower() for name in self.frame.columns}
        if taken := [name for name in names if name.lower() in present]:
            raise LabelAuditError(f"The table already has a column {taken[0]!r}. Give a prefix.")
        label, work = layout.label, f"_{prefix}grades"
        score, status = (_column(work)[part] for part in ("score", "status"))
        suggestion = layout.kind.spark_suggestion(
            text=f"{_quoted(work)}.suggestion",
            suggests=f"{_quoted(work)}.suggests",
            label=_quoted(label),
            label_type=self.frame.schema[str(label)].dataType.simpleString(),
        )
        values = [F.expr(suggestion), F.when(~F.isnan(score), score), status]
        # pandas would round a large id beside a null.
        read = [
            c.cast("string") if n in layout.ids else c
            for n, c in zip(self.columns, self._read(_for_pandas), strict=True)
        ]
        graded = self.frame.withColumn(work, _grading(layout, grades_of, self.columns)(*read))
        return graded.withColumns(dict(zip(names, values, strict=True))).drop(work)


def _grading(
    layout: Layout, grades_of: Callable[..., pd.DataFrame], names: Sequence[Hashable]
) -> Any:
    def grade(*columns: pd.Series) -> pd.DataFrame:
        with single_threaded():
            grades = grades_of(pd.concat(columns, axis=1).set_axis(list(names), axis=1))
        given, suggested = (layout.kind.texts(grades[n]) for n in ("label", "suggested_label"))
        suggestion = pd.Series(suggested, grades.index).where(suggested != "")
        suggests = suggested != given
        return grades[["score", "status"]].assign(suggestion=suggestion, suggests=suggests)

    return F.pandas_udf(grade, "score double, status string, suggestion string, suggests boolean")  # type: ignore[call-overload]
