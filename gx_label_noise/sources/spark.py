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

from gx_label_noise.choices import STATUSES
from gx_label_noise.detectors.parallel import single_threaded
from gx_label_noise.engine.grading import Grader, Grades
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.source import Annotator, Clashes, Part, Source, chunk_rows
from gx_label_noise.wording import spell

_MERGERS = 16


def _column(name: Hashable) -> Any:
    return F.col("`" + str(name).replace("`", "``") + "`")


def _as_frame(names: Sequence[Hashable], rows: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """No value changes: whole numbers beside a null stay whole, and times keep their zone."""
    return rows.to_pandas(integer_object_nulls=True).set_axis(list(names), axis=1)


def _chunks(names: Sequence[Hashable], batches: Iterable[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
    """Arrow's small batches, joined into chunks of the usual size."""
    waiting: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        waiting.append(batch)
        if sum(map(len, waiting)) >= chunk_rows(_as_frame(names, waiting[0].slice(0, 1))):
            yield _as_frame(names, pa.Table.from_batches(waiting))
            waiting = []
    if waiting:
        yield _as_frame(names, pa.Table.from_batches(waiting))


def _reduced(merge: Callable[[Any, Any], Any], parts: Iterator[Any]) -> Iterator[pa.RecordBatch]:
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
    def __init__(self, frame: DataFrame, columns: Sequence[Hashable] | None = None) -> None:
        self.frame, self.columns = frame, frame.columns if columns is None else columns

    def select(self, columns: Sequence[Hashable]) -> "SparkSource":
        return SparkSource(self.frame, columns)

    def narrowed(self, column: Hashable, values: Sequence[str | int]) -> "SparkSource":
        return SparkSource(self.frame.where(_column(column).isin(list(values))), self.columns)

    def _read(self) -> list[Any]:
        """The columns to read, under plain names, and with ML vectors as arrays."""
        columns = []
        for place, name in enumerate(self.columns):
            column = _column(name)
            if isinstance(self.frame.schema[str(name)].dataType, VectorUDT):
                column = F.when(column.isNotNull(), vector_to_array(column))
            columns.append(column.alias(f"value{place}"))
        return columns

    def fold(
        self,
        summarise: Callable[[pd.DataFrame, Any], Part],
        merge: Callable[[Part, Part], Part],
        annotate: Annotator | None = None,
    ) -> Part | None:
        names = self.columns

        def of_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            chunks = _chunks(names, batches)
            return _reduced(
                merge, (summarise(c, annotate(c) if annotate else None) for c in chunks)
            )

        def of_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            pickles = (part for batch in batches for part in batch["part"].to_pylist())
            return _reduced(merge, map(_unpickled, pickles))

        parts = self.frame.select(self._read()).mapInArrow(of_rows, "part binary")
        many = self.frame.rdd.getNumPartitions() > _MERGERS
        for mergers in (_MERGERS, 1) if many else (1,):
            parts = parts.repartition(mergers).mapInArrow(of_parts, "part binary")
        found = parts.collect()
        return _unpickled(found[0]["part"]) if found else None

    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        names = self.columns

        def of_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for chunk in _chunks(names, batches):
                yield pa.RecordBatch.from_pandas(keyed(chunk), preserve_index=False)

        keys = self.frame.select(self._read()).mapInArrow(of_rows, "key long, label long")
        groups = keys.groupBy("key").agg(
            F.count("*").alias("rows"), (F.min("label") != F.max("label")).alias("mixed")
        )
        found = groups.where("mixed").persist()
        try:
            n_keys, n_rows = found.agg(F.count("*"), F.sum("rows")).collect()[0]
            listed = found.orderBy(F.desc("rows"), "key").limit(most).collect()
        finally:
            found.unpersist()
        return Clashes(n_keys, n_rows or 0, np.array([row["key"] for row in listed], np.int64))

    def graded(self, grader: Grader, prefix: str) -> DataFrame:
        """The whole DataFrame with three more columns. Its own never pass through Python."""
        names = [prefix + name for name in ("suggested_label", "score", "status")]
        present = {name.lower() for name in self.frame.columns}
        if taken := [name for name in names if name.lower() in present]:
            raise LabelAuditError(f"The table already has a column {taken[0]!r}. Give a prefix.")
        label, work = grader.layout.label, f"_{prefix}grades"
        kind = self.frame.schema[str(label)].dataType
        classes = [F.lit(spell(value)).cast(kind) for value in grader.model.schema.classes.values]
        score, status, suggestion = (_column(work)[part] for part in Grades._fields)
        values = [
            F.when(suggestion >= 0, F.get(F.array(*classes), suggestion)).otherwise(_column(label)),
            F.when(~F.isnan(score), score),
            F.get(F.array(*map(F.lit, STATUSES)), status),
        ]
        graded = self.frame.withColumn(work, _grading(grader, self.columns)(*self._read()))
        return graded.withColumns(dict(zip(names, values, strict=True))).drop(work)


def _grading(grader: Grader, names: Sequence[Hashable]) -> Any:
    def grade(*columns: pa.Array) -> pa.Array:
        chunk = _as_frame(names, pa.table(list(columns), list(map(str, names))))
        with single_threaded():
            score, status, suggestion = grader.grades_of(chunk)
        parts = [score, status.astype(np.int32), suggestion.astype(np.int32)]
        return pa.StructArray.from_arrays(parts, Grades._fields)

    return F.arrow_udf(grade, "score double, status int, suggestion int")  # type: ignore[call-overload]
