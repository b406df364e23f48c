"""The one metric: a handle on the batch, through which a suite's expectations share their work.

The metric itself computes nothing. GX retries a metric that raises and buries its message, while an
error raised from an expectation is reported once and flat.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from great_expectations.execution_engine import (
    ExecutionEngine,
    PandasExecutionEngine,
    SparkDFExecutionEngine,
    SqlAlchemyExecutionEngine,
)
from great_expectations.expectations.metrics.metric_provider import MetricProvider, metric_value

from gx_label_noise.audit import open_table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.sources.local import FrameSource
from gx_label_noise.tables.layout import plan_layout
from gx_label_noise.tables.options import TableOptions, as_names
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.table import Table

METRIC = "column.label_batch"


def source_of(engine: ExecutionEngine, records: Any) -> Source:
    """The rows that an engine returned, as a source. SQLAlchemy and Spark are optional."""
    if isinstance(engine, SqlAlchemyExecutionEngine):
        from gx_label_noise.sources.sql import SqlSource

        return SqlSource(engine.get_connection, records)
    if isinstance(engine, SparkDFExecutionEngine):
        from gx_label_noise.sources.spark import SparkSource

        return SparkSource(records)
    return FrameSource(records)


class LabelBatch:
    """A batch's rows, and the tables read from them during one validation."""

    def __init__(self, engine: ExecutionEngine, domain: dict[str, Any]) -> None:
        self._engine, self._domain = engine, domain
        self._source: Source | None = None
        self._tables: dict[str, Table | LabelAuditError] = {}

    def table(self, options: TableOptions, by: Hashable | None, carried: list[str]) -> Table:
        if self._source is None:
            records = self._engine.get_domain_records(domain_kwargs=self._domain)
            self._source = source_of(self._engine, records)
        source = self._source
        segments = () if by is None else (by,)
        # In memory every column is at hand, so checks that differ only in `by` can share a table.
        names = as_names([*carried, *(source.columns if source.has_index else segments)])
        excluded = (*as_names(options.exclude_columns), *segments)
        layout = replace(
            plan_layout(source, replace(options, exclude_columns=excluded), names), set_aside={}
        )
        key = repr((layout, options.max_fit_rows, options.random_state, options.n_jobs))
        if key not in self._tables:
            try:
                self._tables[key] = open_table(source, options, by, names)
            except LabelAuditError as error:
                self._tables[key] = error
        table = self._tables[key]
        if isinstance(table, LabelAuditError):
            raise table
        return table


class LabelBatchMetric(MetricProvider):
    metric_name = METRIC
    domain_keys = ("batch_id", "column", "row_condition", "condition_parser")

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(
        cls, execution_engine: ExecutionEngine, metric_domain_kwargs: Any, **_: Any
    ) -> LabelBatch:
        return LabelBatch(execution_engine, metric_domain_kwargs)

    @metric_value(engine=SqlAlchemyExecutionEngine)
    def _sql(
        cls, execution_engine: ExecutionEngine, metric_domain_kwargs: Any, **_: Any
    ) -> LabelBatch:
        return LabelBatch(execution_engine, metric_domain_kwargs)

    @metric_value(engine=SparkDFExecutionEngine)
    def _spark(
        cls, execution_engine: ExecutionEngine, metric_domain_kwargs: Any, **_: Any
    ) -> LabelBatch:
        return LabelBatch(execution_engine, metric_domain_kwargs)
