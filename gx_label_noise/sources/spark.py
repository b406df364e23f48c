"""A Spark DataFrame. Rows are summarised on the executors; the driver gets only the summary."""

import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, types
from pyspark.sql import functions as F

from gx_label_noise.choices import STATUSES
from gx_label_noise.detectors.parallel import single_threaded
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.sample import stack
from gx_label_noise.tables.source import Annotator, Clashes, Part, Source, chunk_rows
from gx_label_noise.tables.tally import Counting
from gx_label_noise.tables.values import spell

_MERGERS = 16
Kinds = dict[Hashable, str]


def _column(name: Hashable) -> Any:
    return F.col("`" + str(name).replace("`", "``") + "`")


def _restore(kinds: Kinds, batch: pd.DataFrame) -> pd.DataFrame:
    """Undo `SparkSource._for_pandas`."""
    columns = {}
    for place, (name, kind) in enumerate(kinds.items()):
        values = batch[f"value{place}"]
        if kind != "plain" and (absent := batch[f"absent{place}"]).any():
            values = values.astype("Int64").mask(absent)
        columns[name] = pd.to_datetime(values, unit="us", utc=True) if kind == "time" else values
    return pd.DataFrame(columns)


def _chunks(kinds: Kinds, batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Arrow's small batches, joined into chunks of the usual size."""
    waiting: list[pd.DataFrame] = []
    for batch in filter(len, batches):
        waiting.append(_restore(kinds, batch))
        if sum(map(len, waiting)) >= chunk_rows(waiting[0]):
            yield stack(waiting).reset_index(drop=True)
            waiting = []
    if waiting:
        yield stack(waiting).reset_index(drop=True)


def _reduced(merge: Callable[[Any, Any], Any], parts: Iterator[Any]) -> Iterator[pd.DataFrame]:
    """One pickled part, if there is any. A refusal travels as a value, so that its message stays whole."""
    try:
        with single_threaded():
            first = next(parts, None)
            total = None if first is None else reduce(merge, parts, first)
    except LabelAuditError as error:
        total = error
    if total is not None:
        yield pd.DataFrame({"part": [pickle.dumps(total)]})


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

    def _for_pandas(self) -> tuple[list[Any], Kinds]:
        """Columns that reach pandas unchanged.

        Integers beside a null would arrive as floats, and times in the session's zone.
        """
        columns, kinds = [], {}
        for place, name in enumerate(self.columns):
            kind, column = self.frame.schema[str(name)].dataType, _column(name)
            kinds[name] = "plain"
            if isinstance(kind, VectorUDT):
                column = F.when(column.isNotNull(), vector_to_array(column))
            elif isinstance(kind, types.IntegralType | types.TimestampType):
                kinds[name] = "time" if isinstance(kind, types.TimestampType) else "integer"
                columns.append(column.isNull().alias(f"absent{place}"))
                column = F.coalesce(
                    F.unix_micros(column) if kinds[name] == "time" else column, F.lit(0)
                )
            columns.append(column.alias(f"value{place}"))
        return columns, kinds

    def fold(
        self,
        summarise: Callable[[pd.DataFrame, Any], Part],
        merge: Callable[[Part, Part], Part],
        annotate: Annotator | None = None,
    ) -> Part | None:
        columns, kinds = self._for_pandas()

        def of_rows(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            chunks = _chunks(kinds, batches)
            return _reduced(
                merge, (summarise(c, annotate(c) if annotate else None) for c in chunks)
            )

        def of_parts(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            return _reduced(
                merge, (_unpickled(part) for batch in batches for part in batch["part"])
            )

        parts = self.frame.select(columns).mapInPandas(of_rows, "part binary")
        many = self.frame.rdd.getNumPartitions() > _MERGERS
        for mergers in (_MERGERS, 1) if many else (1,):
            parts = parts.repartition(mergers).mapInPandas(of_parts, "part binary")
        found = parts.collect()
        return _unpickled(found[0]["part"]) if found else None

    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        columns, kinds = self._for_pandas()
        keys = self.frame.select(columns).mapInPandas(
            lambda batches: map(keyed, _chunks(kinds, batches)), "key long, label long"
        )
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

    def scored(self, counting: Counting, prefix: str) -> DataFrame:
        """The whole DataFrame with three more columns. Its own never pass through Python."""
        names = [prefix + name for name in ("suggested_label", "score", "status")]
        if taken := {name.lower() for name in names} & {
            name.lower() for name in self.frame.columns
        }:
            raise LabelAuditError(f"The table already has a column {min(taken)!r}. Give a prefix.")
        columns, kinds = self._for_pandas()
        judge = _judge(counting, kinds)
        label, work = _column(counting.layout.label), f"_{prefix}verdict"
        kind = self.frame.schema[str(counting.layout.label)].dataType
        classes = F.array(
            *(F.lit(spell(value)).cast(kind) for value in counting.scorer.classes.values)
        )
        code, score, status = (_column(work)[part] for part in ("code", "score", "status"))
        values = [
            F.when(code >= 0, F.get(classes, code)).otherwise(label),
            F.when(~F.isnan(score), score),
            F.get(F.array(*map(F.lit, STATUSES)), status),
        ]
        judged = self.frame.withColumn(work, judge(F.struct(*columns)))
        return judged.withColumns(dict(zip(names, values, strict=True))).drop(work)


def _judge(counting: Counting, kinds: Kinds) -> Any:
    def judge(batch: pd.DataFrame) -> pd.DataFrame:
        chunk = _restore(kinds, batch)
        with single_threaded():
            scored = counting.reviewed(chunk, counting.scorer(chunk))[0]
        score, status, code = counting.scorer.verdicts(scored, counting.threshold)
        return pd.DataFrame({"code": code, "score": score, "status": status})

    return F.pandas_udf(judge, "code int, score double, status int")  # type: ignore[call-overload]
