"""Every use of a private part of Great Expectations, behind names of our own.

tests/expectations/test_compat.py runs against the oldest and the newest GX that we support.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations.expectation import (
    ColumnAggregateExpectation,
    _format_map_output,
)
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.render.renderer.renderer import renderer
from great_expectations.validator.exception_info import ExceptionInfo
from great_expectations.validator.metric_configuration import MetricConfiguration

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations.description import LabelResult
from gx_label_noise.results.result import Json

METRIC = "column.label_batch"
_ATTRIBUTE = "label_audit"


class Validated(NamedTuple):
    """What an expectation found. `attachment` is for checkpoint actions, and is never saved."""

    success: bool
    result: Json
    attachment: Any


@dataclass(frozen=True)
class _Unsaved:
    value: Any

    def __deepcopy__(self, memo: Any) -> "_Unsaved":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unsaved, (None,)


def attachment_of(result: ExpectationValidationResult) -> Any:
    return getattr(result, _ATTRIBUTE, _Unsaved(None)).value


def expectation_class(result: Any) -> Any:
    return result.expectation_config._get_expectation_impl()


def map_output(**arguments: Any) -> Json:
    """GX's usual `unexpected_*` keys, in the shape that the result format asks for."""
    found: Json = _format_map_output(**arguments).get("result", {})
    return found


def summary_format() -> Json:
    return dict(parse_result_format("SUMMARY"))


def running_context(engine: Any) -> Any:
    """The context whose batch is being validated, which need not be the one made last."""
    return engine.batch_manager.active_batch.datasource.data_context


def stored_types(suite: Any) -> list[str]:
    """The types of the expectations in a suite's saved form, including any that GX could not load."""
    store = suite._store
    stored = store.store_backend.get(store.key_to_tuple(store.get_key(suite.name, suite.id)))
    saved = json.loads(stored) if isinstance(stored, str) else stored
    return [expectation["type"] for expectation in saved.get("expectations", ())]


class PluginExpectation(ColumnAggregateExpectation, ABC):
    """Turns GX's hooks into the methods below. `given` is a configuration's fields, defaults too."""

    @abstractmethod
    def check(self, batch: Any, result_format: Json) -> Validated:
        """`batch` is the value of `METRIC`."""

    @classmethod
    @abstractmethod
    def render_demand(cls, given: Json) -> list[Any]: ...

    @classmethod
    @abstractmethod
    def render_observed(cls, details: Json) -> str: ...

    @classmethod
    @abstractmethod
    def render_evidence(cls, details: Json, given: Json) -> list[Any]: ...

    @classmethod
    @abstractmethod
    def render_error(cls, exception_info: Json) -> list[Any]: ...

    @classmethod
    def given_in(cls, configuration: Any) -> Json:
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
            return self.check(metrics[METRIC], result_format)._asdict()
        except LabelAuditError as error:
            if not (runtime_configuration or {}).get("catch_exceptions", True):
                raise
            # As GX would report it, less the traceback: the message names the cause and the fix.
            info = ExceptionInfo(exception_traceback="", exception_message=str(error))
            return {"success": False, "exception_info": info, "attachment": None}

    def _build_evr(self, raw_response: Any, **kwargs: Any) -> ExpectationValidationResult:
        """Actions see results and not data, so what they need travels on the result."""
        attachment = _Unsaved(raw_response.pop("attachment"))
        result = LabelResult(**raw_response, expectation_config=self.configuration)
        setattr(result, _ATTRIBUTE, attachment)
        return result

    @classmethod
    @renderer(renderer_type="renderer.prescriptive")
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> list[Any]:
        return cls.render_demand(cls.given_in(configuration or result.expectation_config))

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.observed_value")
    def _diagnostic_observed_value_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> str:
        details = (result.result or {}).get("details")
        return cls.render_observed(details) if details else "--"

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.unexpected_statement")
    def _diagnostic_unexpected_statement_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> list[Any]:
        return cls.render_error(result.exception_info or {})

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.unexpected_table")
    def _diagnostic_unexpected_table_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> list[Any] | None:
        details, given = (result.result or {}).get("details"), result.expectation_config
        return cls.render_evidence(details, cls.given_in(given)) if details else None
