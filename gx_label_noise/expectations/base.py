"""What the expectations share: their common fields, their table and their place in Data Docs."""

import json
from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, ClassVar, TypeVar

from great_expectations.compatibility import pydantic
from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations.expectation import ColumnAggregateExpectation
from great_expectations.expectations.expectation_configuration import parse_result_format
from great_expectations.render.renderer.renderer import renderer
from great_expectations.validator.metric_configuration import MetricConfiguration

from gx_label_noise.audit import Audit
from gx_label_noise.expectations import data_docs
from gx_label_noise.expectations.fields import Name, Parameter, Share, Whole, is_parameter, saveable
from gx_label_noise.expectations.metric import METRIC
from gx_label_noise.expectations.results import Attachment, Outcome, index_columns
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.options import CheckOptions, TableOptions, require_share
from gx_label_noise.tables.table import Table

Options = TypeVar("Options", TableOptions, CheckOptions)


def _options(kind: type[Options], values: Json) -> Options:
    """The options that these fields set. Suite parameters are left for GX to fill in later."""
    values = {**values, "label": values["column"]}
    names = [field.name for field in fields(kind) if field.name in values]
    return kind(**{name: values[name] for name in names if not is_parameter(values[name])})


class LabelExpectation(ColumnAggregateExpectation, ABC):
    """The fields are those of `audit_labels`; docs/reference.md lists them."""

    feature_columns: list[Name] | Parameter | None = None
    exclude_columns: list[Name] | Parameter | None = None
    id_columns: list[Name] | Parameter | None = None
    group_column: Name | Parameter | None = None
    roles: Parameter | dict[str, pydantic.StrictStr] | None = None
    max_unassessed: Share | Parameter = CheckOptions.max_unassessed
    max_fit_rows: Whole | Parameter = TableOptions.max_fit_rows
    random_state: Whole | Parameter = TableOptions.random_state
    n_jobs: Whole | Parameter | None = None

    limits: ClassVar[tuple[str, ...]]
    """The fields that set a limit. Each is a share, and at least one must be given."""

    @pydantic.root_validator(pre=True)
    def _accept_natural_values(cls, values: Json) -> Json:
        return {name: saveable(name, value) for name, value in values.items()}

    @pydantic.root_validator(skip_on_failure=True)
    def _refuse_what_cannot_run(cls, values: Json) -> Json:
        given = {name: values[name] for name in cls.limits if values[name] is not None}
        if not given:
            raise ValueError(
                f"Give {' or '.join(cls.limits)}: with no limit this could never fail."
            )
        for name, value in given.items():
            if not is_parameter(value):
                require_share(name, value)
        try:
            json.dumps(values.get("method_params"))
        except TypeError as error:
            raise ValueError(
                "method_params must save as JSON. To add your own model, give probability_columns."
            ) from error
        _options(TableOptions, values)
        _options(CheckOptions, values)
        return values

    def get_validation_dependencies(
        self, execution_engine: Any = None, runtime_configuration: Any = None
    ) -> Any:
        dependencies = super().get_validation_dependencies(execution_engine, runtime_configuration)
        domain = self._get_domain_kwargs()
        dependencies.set_metric_configuration(METRIC, MetricConfiguration(METRIC, domain, None))
        return dependencies

    def _check_options(self) -> CheckOptions:
        return _options(CheckOptions, dict(self))

    def _validate(
        self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None
    ) -> Json:
        result_format = parse_result_format(self._get_result_format(runtime_configuration))
        options, by = _options(TableOptions, dict(self)), self._check_options().by
        outcome = self._judge(
            metrics[METRIC].table(options, by, index_columns(result_format)), result_format
        )
        return {
            "success": bool(outcome.success),
            "result": outcome.result,
            "attachment": outcome.attachment,
        }

    @abstractmethod
    def _judge(self, table: Table, result_format: Json) -> Outcome:
        """Compare what the table shows with this expectation's limits."""

    def _build_evr(self, raw_response: Any, **kwargs: Any) -> ExpectationValidationResult:
        """Actions see results and not data, so the audit travels on the result, unsaved."""
        attachment: Attachment = raw_response.pop("attachment")
        result = super()._build_evr(raw_response, **kwargs)
        attachment.attach_to(result)
        return result

    @classmethod
    @abstractmethod
    def _sentence(cls, given: Json) -> str:
        """What is expected, in plain words."""

    @classmethod
    @abstractmethod
    def _observed(cls, details: Json, given: Json) -> str:
        """What was found."""

    @classmethod
    @abstractmethod
    def _charts(cls, details: Json, given: Json) -> dict[str, str]:
        """Images by their description."""

    @classmethod
    def _given(cls, configuration: Any) -> Json:
        defaults = {name: field.default for name, field in cls.__fields__.items()}
        return {**defaults, **configuration.kwargs}

    @classmethod
    @renderer(renderer_type="renderer.prescriptive")
    def _prescriptive_renderer(
        cls,
        configuration: Any = None,
        result: Any = None,
        runtime_configuration: Any = None,
        **_: Any,
    ) -> list[Any]:
        given = cls._given(configuration or result.expectation_config)
        return [data_docs.text(cls._sentence(given) + data_docs.condition(given["row_condition"]))]

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.observed_value")
    def _diagnostic_observed_value_renderer(
        cls,
        configuration: Any = None,
        result: Any = None,
        runtime_configuration: Any = None,
        **_: Any,
    ) -> str:
        details = (result.result or {}).get("details")
        return data_docs.escape(
            cls._observed(details, cls._given(result.expectation_config)) if details else "--"
        )

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.unexpected_statement")
    def _diagnostic_unexpected_statement_renderer(
        cls,
        configuration: Any = None,
        result: Any = None,
        runtime_configuration: Any = None,
        **_: Any,
    ) -> list[Any]:
        return data_docs.error(result.exception_info or {})

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.unexpected_table")
    def _diagnostic_unexpected_table_renderer(
        cls,
        configuration: Any = None,
        result: Any = None,
        runtime_configuration: Any = None,
        **_: Any,
    ) -> list[Any] | None:
        details = (result.result or {}).get("details")
        if not details:
            return None
        return data_docs.evidence(
            details, cls._charts(details, cls._given(result.expectation_config))
        )


class ScoringExpectation(LabelExpectation, ABC):
    """An expectation that rests on a score for each row."""

    probability_columns: Parameter | dict[str, Name] | None = None
    review: pydantic.StrictStr | Parameter | None = None
    allow_unknown_ids: pydantic.StrictBool | Parameter = CheckOptions.allow_unknown_ids

    def _audit(self, table: Table, reference: Any = None) -> Audit:
        check = self._check_options()
        audit = Audit(table, check, reference, dict(self)["review"])
        if check.method == "consensus":
            audit._require_known()
        return audit
