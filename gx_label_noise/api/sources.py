"""From whatever table a user gives to a source of rows."""

from functools import singledispatch
from typing import Any

from gx_label_noise.sources.arrow import source_of
from gx_label_noise.tables.source import Source


def is_spark_frame(table: Any) -> bool:
    """Spark Connect's frames have a class of their own."""
    return type(table).__module__.startswith("pyspark.sql") and hasattr(table, "mapInArrow")


@singledispatch
def any_source(table: Any) -> Source:
    """A Spark DataFrame too. The expectations register GX's batches."""
    if is_spark_frame(table):
        from gx_label_noise.sources.spark import SparkSource

        return SparkSource(table)
    return source_of(table)
