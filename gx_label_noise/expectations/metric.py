"""The one metric: a handle on the batch, through which a suite's expectations share their work.

The metric itself computes nothing. GX retries a metric that raises and buries its message, while an
error raised from an expectation is reported once and flat.
"""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.datasource.fluent.interfaces import Batch
from great_expectations.execution_engine import (
    ExecutionEngine,
    PandasExecutionEngine,
    SparkDFExecutionEngine,
    SqlAlchemyExecutionEngine,
)
from great_expectations.expectations.metrics.metric_provider import MetricProvider, metric_value

from gx_label_noise.audit.sample import Samples
from gx_label_noise.data.source import FrameSource, Source
from gx_label_noise.expectations.compat import METRIC, running_context
from gx_label_noise.kinds.opening import any_source
from gx_label_noise.results.result import Json

_PATH_ARGUMENTS = ("path", "filepath_or_buffer", "path_or_buf", "io")
"""What GX and pandas' readers call the file that a batch was read from."""


def engine_source(engine: ExecutionEngine, records: Any) -> Source:
    """The rows that an engine returned, as a source. SQLAlchemy and Spark are optional."""
    if isinstance(engine, SqlAlchemyExecutionEngine):
        from gx_label_noise.data.sql import SqlSource

        return SqlSource(engine.get_connection, records)
    if isinstance(engine, SparkDFExecutionEngine):
        from gx_label_noise.data.spark import SparkSource

        return SparkSource(records)
    batch = engine.batch_manager.active_batch
    spec = batch.batch_spec if batch else {}
    given = {**spec, **spec.get("reader_options", {})}
    paths = [given[name] for name in _PATH_ARGUMENTS if isinstance(given.get(name), str | Path)]
    return FrameSource(records, folder=Path(paths[0]).absolute().parent if paths else None)


@any_source.register
def batch_source(batch: Batch) -> Source:
    data: Any = batch.data
    records = data.selectable if hasattr(data, "selectable") else data.dataframe
    return engine_source(data.execution_engine, records)


@any_source.register
def _(definition: BatchDefinition) -> Source:
    return batch_source(definition.get_batch())


class LabelBatch:
    """A batch's rows, and the samples taken from them during one validation.

    Args:
        context: Gives the GX context that is running, if there is one.
        overrides: Options of the audit that are set for the whole run.
    """

    def __init__(
        self,
        read: Callable[[], Source],
        context: Callable[[], Any] = lambda: None,
        overrides: Json | None = None,
    ) -> None:
        self._read, self.context = read, context
        self.overrides = {name: v for name, v in (overrides or {}).items() if v is not None}
        self.samples = Samples(are_shared=True)

    @classmethod
    def on(cls, engine: ExecutionEngine, domain: Json) -> "LabelBatch":
        def read() -> Source:
            return engine_source(engine, engine.get_domain_records(domain_kwargs=domain))

        return cls(read, partial(running_context, engine))

    @cached_property
    def source(self) -> Source:
        return self._read()


class LabelBatchMetric(MetricProvider):
    metric_name = METRIC
    domain_keys = ("batch_id", "column", "row_condition", "condition_parser")

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **given: Any) -> LabelBatch:
        return LabelBatch.on(given["execution_engine"], given["metric_domain_kwargs"])

    @metric_value(engine=SqlAlchemyExecutionEngine)
    def _sql(cls, **given: Any) -> LabelBatch:
        return LabelBatch.on(given["execution_engine"], given["metric_domain_kwargs"])

    @metric_value(engine=SparkDFExecutionEngine)
    def _spark(cls, **given: Any) -> LabelBatch:
        return LabelBatch.on(given["execution_engine"], given["metric_domain_kwargs"])
