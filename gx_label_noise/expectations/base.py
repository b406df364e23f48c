"""What the expectations share: their options, their way to a verdict and their place in Data Docs."""

import json
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from great_expectations.compatibility import pydantic

from gx_label_noise.audit.audit import Audit
from gx_label_noise.audit.examination import Examination
from gx_label_noise.audit.opening import examine
from gx_label_noise.audit.rule import name_of_bound, sections_for
from gx_label_noise.audit.summary import result_of
from gx_label_noise.choices import BOUNDS
from gx_label_noise.declaring import declared
from gx_label_noise.errors import require_choice, require_share
from gx_label_noise.expectations import data_docs
from gx_label_noise.expectations.compat import ADDRESSES, PluginExpectation, Validated
from gx_label_noise.expectations.fields import (
    DeclaresOptions,
    Parameter,
    is_parameter,
    require_no_secret,
    saveable,
)
from gx_label_noise.expectations.metric import LabelBatch
from gx_label_noise.expectations.result_shape import ResultShape, aggregate
from gx_label_noise.naming import without_secrets
from gx_label_noise.options import Limits, Options
from gx_label_noise.report import charts
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.results.verdict import Verdict


class Checked(NamedTuple):
    """An expectation's verdict and what it rests on, for the checkpoint action."""

    result: AuditResult
    verdict: Verdict


class Examined(NamedTuple):
    """The same, with the examination that more can be drawn from."""

    result: AuditResult
    verdict: Verdict
    examination: Examination


def _options(values: Json) -> Options:
    """The options that these fields set. Suite parameters are left for GX to fill in later."""
    names = [option.name for option, _ in declared(Options) if option.name in values]
    given = {name: values[name] for name in names if not is_parameter(values[name])}
    return Options(values["column"], **given)


class LabelExpectation(PluginExpectation, ABC, metaclass=DeclaresOptions):
    """Any expectation on labels."""

    limits: ClassVar[dict[str, str]]
    """Each field that sets a limit, with its name in `Audit.verdict`. At least one must be given."""

    @pydantic.root_validator(pre=True)
    def _accept_natural_values(cls, values: Json) -> Json:
        values = {name: saveable(name, value) for name, value in values.items()}
        # One with an id is stored already, and GX would drop it without a word if it were refused.
        for name in ADDRESSES if values.get("id") is None else ():
            require_no_secret(name, values.get(name))
        return values

    @pydantic.root_validator(skip_on_failure=True)
    def _refuse_what_cannot_run(cls, values: Json) -> Json:
        given = {name: values[name] for name in cls.limits if values[name] is not None}
        if cls.limits and not given:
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
        _options(values)
        return values

    @classmethod
    @abstractmethod
    def _sentence(cls, given: Json) -> str:
        """What is expected, in plain words."""

    @classmethod
    @abstractmethod
    def _observed(cls, result: AuditResult) -> str:
        """What was found."""

    @classmethod
    @abstractmethod
    def _charts(cls, result: AuditResult, given: Json) -> dict[str, str]:
        """Images by their description."""

    @classmethod
    def demand(cls, given: Json) -> str:
        return without_secrets(cls._sentence(given)) + data_docs.condition(given["row_condition"])

    @classmethod
    def render_demand(cls, given: Json) -> list[Any]:
        return [data_docs.text(cls.demand(given))]

    @classmethod
    def render_observed(cls, details: Json) -> str:
        result = AuditResult.from_dict(details)
        is_undecided = result.verdict is not None and result.verdict.state == "undecided"
        return data_docs.escape("Undecided. " * is_undecided + cls._observed(result))

    @classmethod
    def render_evidence(cls, details: Json, given: Json) -> list[Any]:
        result = AuditResult.from_dict(details)
        return data_docs.evidence(result, cls._charts(result, given))

    @classmethod
    def render_error(cls, exception_info: Json) -> list[Any]:
        return data_docs.error(exception_info)


class AuditExpectation(LabelExpectation, ABC, options=("table", "batch_date")):
    """One that audits the table. Its options are those of `audit_labels`; see docs/reference.md."""

    def _audit_options(self, batch: LabelBatch) -> Options:
        return _options(dict(self))

    def _verdict_limits(self) -> Json:
        given = {name: getattr(self, own) for own, name in self.limits.items()}
        return {"max_noise_rate": None, **given}

    def check(self, batch: LabelBatch, result_format: Json) -> Validated:
        shape = ResultShape(result_format)
        settings: Json = {"show_columns": shape.index_columns, "data_name": self.batch_id}
        options = replace(self._audit_options(batch), **settings | batch.overrides)
        checked = self._judged(examine(batch.table(options), options))
        return Validated(checked.verdict.passed, self._report(checked, shape), checked)

    def _judged(self, examination: Examination) -> Examined:
        limits = self._verdict_limits()
        verdict = Audit(examination).verdict(**limits)
        verdict.require_checked()
        result = replace(result_of(examination, sections_for(Limits(**limits))), verdict=verdict)
        return Examined(result, verdict, examination)

    @abstractmethod
    def _report(self, checked: Examined, shape: ResultShape) -> Json:
        """GX's `result`: the observed value, the details, and any unexpected rows."""


class RateExpectation(AuditExpectation, ABC, options=("scores", "segments")):
    """An expectation on the noise rate. With `by`, the worst part's is the observed value."""

    bound: pydantic.StrictStr | Parameter = Limits.bound

    @pydantic.validator("bound")
    def _known_bound(cls, value: Any) -> Any:
        if not is_parameter(value):
            require_choice("bound", value, BOUNDS)
        return value

    def _verdict_limits(self) -> Json:
        return {**super()._verdict_limits(), "bound": self.bound}

    @classmethod
    def _how(cls, given: Json) -> str:
        """The end of its sentence."""
        by, bound = given["by"], given["bound"]
        each = "" if by is None else f", for each {data_docs.shown(by, str)}"
        return each + (
            "" if bound == Limits.bound else f", by {data_docs.shown(bound, name_of_bound)}"
        )

    def _report(self, checked: Examined, shape: ResultShape) -> Json:
        rates, examination = checked.result.rates, checked.examination
        assert rates
        worst_rows = shape.worst_rows(examination.rated.suspects, examination.table)
        observed = max((part.estimate for part in rates.parts), default=rates.noise_rate.estimate)
        return aggregate(observed, replace(checked.result, worst_rows=worst_rows))

    @classmethod
    def _charts(cls, result: AuditResult, given: Json) -> dict[str, str]:
        assert result.rates
        return charts.of_rates(result.rates, given["max_value"], given["bound"])
