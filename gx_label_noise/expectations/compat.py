"""Every use of a private part of Great Expectations, behind names of our own.

tests/expectations/test_compat.py runs against the oldest and the newest GX that we support.
"""

import html
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from great_expectations import execution_engine as engines
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.core.config_substitutor import _ConfigurationSubstitutor
from great_expectations.datasource.fluent.interfaces import Batch
from great_expectations.exceptions import MissingConfigVariableError
from great_expectations.expectations import registry
from great_expectations.expectations.expectation import (
    ColumnAggregateExpectation,
    _format_map_output,
)
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.expectations.metrics.metric_provider import MetricProvider, metric_value
from great_expectations.render.renderer.column_section_renderer import ColumnSectionRenderer
from great_expectations.validator.exception_info import ExceptionInfo
from great_expectations.validator.metric_configuration import MetricConfiguration

from gx_label_noise.audit.sample import Samples
from gx_label_noise.data.source import FrameSource, Source
from gx_label_noise.errors import LabelAuditError, has_a_secret, without_secrets
from gx_label_noise.kinds.opening import any_source
from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.wording import label_text

SUMMARY = dict(parse_result_format("SUMMARY"))
METRIC = "column.label_batch"
ADDRESSES = ("reference", "review", "spot_check", "history", "features")
"""The fields that may hold a URL."""
_ATTRIBUTE = "label_audit"
PARAMETER = "$PARAMETER"


def is_parameter(value: Any) -> bool:
    return isinstance(value, dict) and PARAMETER in value


@dataclass(frozen=True)
class _Unsaved:
    value: Any

    def __deepcopy__(self, memo: Any) -> "_Unsaved":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unsaved, (None,)


def attachment_of(result: ExpectationValidationResult) -> Any:
    return getattr(result, _ATTRIBUTE, _Unsaved(None)).value


def stored_result(result: Any) -> AuditResult | None:
    """What one of our expectations put in GX's result, unless it could not check."""
    details = (result.result or {}).get("details")
    return AuditResult.from_dict(details) if details else None


def expectation_class(result: Any) -> Any:
    return result.expectation_config._get_expectation_impl()


def _with_variables(value: Any, get_context: Callable[[], Any]) -> Any:
    """With each ${NAME} filled in as GX fills in its own fields. With no context, from the environment."""
    if "${" not in str(value):
        return value
    try:
        if (context := get_context()) is None:
            variables = dict(os.environ)
            return _ConfigurationSubstitutor().substitute_all_config_variables(value, variables)
        return context.config_provider.substitute_config(value)
    except MissingConfigVariableError as error:
        raise LabelAuditError(
            f"A variable in {value!r} is not set. Set it in the environment or in GX's config_variables.yml."
        ) from error


def filled_in(
    model: Any, get_context: Callable[[], Any], addresses: Sequence[str] = ADDRESSES
) -> Any:
    """A copy of an expectation or action whose addresses have their variables' values. It is run, and never stored."""
    names = [name for name in addresses if name in model.__fields__]
    return model.copy(update={n: _with_variables(getattr(model, n), get_context) for n in names})


def run_actions_after(action: Any, checkpoint_result: Any, action_context: Any) -> None:
    """As the checkpoint would have, had `action` not raised."""
    checkpoint = checkpoint_result.checkpoint_config
    actions = checkpoint._sort_actions()
    for later in actions[actions.index(action) + 1 :]:
        if hasattr(action, "_data_context"):
            later._data_context = action._data_context
        later.run(checkpoint_result=checkpoint_result, action_context=action_context)


def _escape_headings() -> None:
    """Data Docs puts a column's name into its heading and its table of contents as HTML."""
    name_of = ColumnSectionRenderer._get_column_name

    def escaped(_: Any, given: Any) -> Any:
        items: list[Any] = given if isinstance(given, list) else [given]
        configurations: list[Any] = [getattr(each, "expectation_config", each) for each in items]
        types = {each.type for each in configurations}
        known = types & set(registry.list_registered_expectation_implementations())
        classes = map(registry.get_expectation_impl, known)
        is_ours = any(issubclass(each, PluginExpectation) for each in classes)
        return html.escape(str(name_of(given))) if is_ours else name_of(given)

    ColumnSectionRenderer._get_column_name = classmethod(escaped)  # type: ignore[assignment, method-assign]


_escape_headings()


def map_output(**arguments: Any) -> Json:
    """GX's usual `unexpected_*` keys, in the shape that the result format asks for."""
    return dict(_format_map_output(**arguments).get("result", {}))


def stored_types(suite: Any) -> list[str]:
    """The types of the expectations in a suite's saved form, including any that GX could not load."""
    store = suite._store
    stored = store.store_backend.get(store.key_to_tuple(store.get_key(suite.name, suite.id)))
    saved = json.loads(stored) if isinstance(stored, str) else stored
    return [expectation["type"] for expectation in saved.get("expectations", ())]


class PluginExpectation(ColumnAggregateExpectation, ABC):
    """Turns GX's private hooks into `check`."""

    @abstractmethod
    def check(self, batch: Any, result_format: Json) -> tuple[Json, Check]:
        """GX's `result`, and the check, which is for checkpoint actions alone. `batch` is the value of `METRIC`."""

    @classmethod
    def given_in(cls, configuration: Any) -> Json:
        """A configuration's fields, defaults too."""
        defaults = {name: field.default for name, field in cls.__fields__.items()}
        return {**defaults, **configuration.kwargs}

    def get_validation_dependencies(
        self, execution_engine: Any = None, runtime_configuration: Any = None
    ) -> Any:
        dependencies = super().get_validation_dependencies(execution_engine, runtime_configuration)
        domain = self._get_domain_kwargs()
        dependencies.set_metric_configuration(METRIC, MetricConfiguration(METRIC, domain, None))
        return dependencies

    def _validate(
        self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None
    ) -> Json:
        result_format = parse_result_format(self._get_result_format(runtime_configuration))
        # The run holds the batch for the suite's other expectations. The engine would hold it for good.
        cache = execution_engine._metric_cache
        for key in [key for key in cache if key[0] == METRIC] if isinstance(cache, dict) else ():
            cache.pop(key, None)
        try:
            batch = metrics[METRIC]
            result, checked = filled_in(self, batch.context).check(batch, result_format)
            return {"success": checked.verdict.passed, "result": result, "attachment": checked}
        except LabelAuditError as error:
            if not (runtime_configuration or {}).get("catch_exceptions", True):
                raise
            # As GX would report it, less the traceback: the message names the cause and the fix.
            info = ExceptionInfo(exception_traceback="", exception_message=str(error))
            return {"success": False, "exception_info": info, "attachment": None}

    def _build_evr(self, raw_response: Any, **kwargs: Any) -> ExpectationValidationResult:
        """Actions see results and not data, so what they need travels on the result."""
        attachment = _Unsaved(raw_response.pop("attachment"))
        configuration = self.configuration
        for name in ADDRESSES:  # a suite that an earlier release stored may hold a secret
            if has_a_secret(str(given := configuration.kwargs.get(name))):
                configuration.kwargs[name] = without_secrets(str(given))
        result = LabelResult(**raw_response, expectation_config=configuration)
        setattr(result, _ATTRIBUTE, attachment)
        return result


_KEPT_KEYS = ("observed_value", "unexpected_count")
_MOST_FINDINGS = 3
_MOST_ROWS = 3


class LabelResult(ExpectationValidationResult):
    def describe_dict(self) -> Json:
        described = dict(super().describe_dict())
        if info := described.get("exception_info"):
            info = {key: value for key, value in info.items() if key != "exception_traceback"}
            described["exception_info"] = info
        if stored := stored_result(self):
            kept = {key: value for key, value in described["result"].items() if key in _KEPT_KEYS}
            described["result"] = kept | _summary(stored)
        return described


def _summary(result: AuditResult) -> Json:
    assert result.verdict is not None
    rows = (
        f"{' / '.join(row.id)} {row.name} is {label_text(row.label)}, suggested {label_text(row.suggested_label)}"
        for row in (result.worst_rows or ())[:_MOST_ROWS]
    )
    sentences = {
        "verdict": result.verdict.state,
        "summary": " ".join([*words.headlines(result), result.verdict.explanation]),
        "findings": " ".join(each.message for each in result.record.findings[:_MOST_FINDINGS]),
        "worst_rows": "; ".join(rows),
    }
    return {key: text for key, text in sentences.items() if text}


# The one metric: a handle on the batch, through which a suite's expectations share their work.
#
# The metric itself computes nothing. GX retries a metric that raises and buries its message, while an
# error raised from an expectation is reported once and flat.

_PATH_ARGUMENTS = ("path", "filepath_or_buffer", "path_or_buf", "io")
"""What GX and pandas' readers call the file that a batch was read from."""


def engine_source(engine: engines.ExecutionEngine, records: Any) -> Source:
    """The rows that an engine returned, as a source. SQLAlchemy and Spark are optional."""
    if isinstance(engine, engines.SqlAlchemyExecutionEngine):
        from gx_label_noise.data.sql import SqlSource

        return SqlSource(engine.get_connection, records)
    if isinstance(engine, engines.SparkDFExecutionEngine):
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

    @cached_property
    def source(self) -> Source:
        return self._read()


def _label_batch(execution_engine: Any, metric_domain_kwargs: Json, **_: Any) -> LabelBatch:
    def read() -> Source:
        records = execution_engine.get_domain_records(domain_kwargs=metric_domain_kwargs)
        return engine_source(execution_engine, records)

    # The context whose batch is being validated need not be the one made last.
    batches = execution_engine.batch_manager
    return LabelBatch(read, lambda: batches.active_batch.datasource.data_context)


class LabelBatchMetric(MetricProvider):
    metric_name = METRIC
    domain_keys = ("batch_id", "column", "row_condition", "condition_parser")

    _pandas = metric_value(engine=engines.PandasExecutionEngine)(_label_batch)
    _sql = metric_value(engine=engines.SqlAlchemyExecutionEngine)(_label_batch)
    _spark = metric_value(engine=engines.SparkDFExecutionEngine)(_label_batch)
