"""What the expectations share: their fields, their way to a verdict, and the shapes of their results."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from os import PathLike, fspath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from great_expectations.compatibility import pydantic
from great_expectations.expectations.expectation import MetaExpectation
from great_expectations.render.renderer.renderer import renderer

from gx_label_noise import errors
from gx_label_noise.audit.audit import Audit
from gx_label_noise.audit.rule import decide, name_of_bound, sections_for
from gx_label_noise.audit.sample import Sample, listed
from gx_label_noise.audit.summary import result_of
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.values import plain_value, records
from gx_label_noise.declaring import BOUNDS, METRICS, TESTS, ValueType, as_label, declared, picked
from gx_label_noise.expectations import compat, data_docs
from gx_label_noise.options import Limits, Options
from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.results.sections import ListedRow
from gx_label_noise.review.sheet import Listing

if TYPE_CHECKING:
    Parameter = dict[str, Any]
else:

    class Parameter(dict):
        """A suite parameter. GX's own type takes any dict, and makes one of "" or a list of pairs."""

        @classmethod
        def __get_validators__(cls) -> Any:
            yield cls._validate

        @classmethod
        def _validate(cls, value: Any) -> dict[str, Any]:
            if not compat.is_parameter(value):
                raise TypeError(f'or give a suite parameter, like {{"{compat.PARAMETER}": "name"}}')
            return dict(value)


Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Whole = pydantic.StrictInt
Name = pydantic.StrictStr | pydantic.StrictInt

_TYPES: dict[ValueType, Any] = {
    "column": Name | Parameter,
    "columns": list[Name] | Parameter,
    "roles": Parameter | dict[str, pydantic.StrictStr],
    "class columns": Parameter | dict[str, Name],
    "numbers": list[float] | Parameter,
    "parameters": dict[str, Any],
    "choice": pydantic.StrictStr | Parameter,
    "share": Share | Parameter,
    "whole": Whole | Parameter,
    "threads": Whole | Parameter,
    "switch": pydantic.StrictBool | Parameter,
    "file": pydantic.StrictStr | Parameter,
    "files": pydantic.StrictStr | list[pydantic.StrictStr] | Parameter,
    "day": pydantic.StrictStr | Parameter,
    "text": pydantic.StrictStr | Parameter,
}
_KIND_OF = {option.name: how.kind for option, how in declared(Options)}
_CHOICES = {"bound": BOUNDS, "metric": METRICS, "test": TESTS}
"""For the fields that take one of a few values, and are no options of an audit."""


class DeclaresOptions(MetaExpectation):
    """`class Expect...(Base, options=("method",))` gets a field for each option of those topics."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], body: dict[str, Any], options: Sequence[str] = ()
    ) -> Any:
        types = body.setdefault("__annotations__", {})
        for option, how in declared(Options, *options) if options else ():
            kind = _TYPES[how.kind]
            types[option.name] = kind | None if option.default is None else kind
            body[option.name] = option.default
        return super().__new__(cls, name, bases, body)


def saveable(name: str, value: Any) -> Any:
    """What users naturally pass, as what JSON can hold."""
    if name == "column" and isinstance(value, list | tuple):
        return as_label(list(value))
    if isinstance(value, pd.Index | pd.Series | np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, list | tuple) and any(isinstance(each, PathLike) for each in value):
        return list(map(fspath, value))
    if _KIND_OF.get(name) == "day" and isinstance(value, date):
        return value.isoformat()
    if _KIND_OF.get(name) == "columns" and isinstance(value, str):
        return [value]
    if _KIND_OF.get(name) in ("roles", "class columns") and isinstance(value, dict):
        return {str(key): item for key, item in value.items()}
    return value


def require_no_secret(name: str, value: Any) -> None:
    """GX stores every field as it is given, and repeats it in its results."""
    values = value if isinstance(value, list) else [value]
    if any(errors.has_a_secret(str(each)) for each in values):
        raise errors.LabelAuditError(
            f"{name} holds a password or a signature, which GX would store. Write a variable in its "
            "place, as in ${LABELS_URL}, and set that in the environment or in GX's config_variables.yml."
        )


def aggregate(observed: float, result: AuditResult) -> Json:
    """The observed value is null before a spot check's first review."""
    return {"observed_value": plain_value(float(observed)), "details": result.to_dict()}


class ResultShape:
    """A run's result format. One that `excludes_values` may name rows, but must not show their labels."""

    def __init__(self, settings: Json) -> None:
        self.settings = settings
        self.is_complete = settings.get("result_format") == "COMPLETE"
        self.excludes_values = bool(settings.get("exclude_unexpected_values"))
        self.partial_count = int(settings["partial_unexpected_count"])
        self.index_columns = list(settings.get("unexpected_index_column_names") or [])

    def _ids(self, sample: Sample) -> list[Any]:
        read = sample.layout.read
        names = [find_column(name, read, "an index column") for name in self.index_columns]
        return names or list(sample.layout.ids)

    def named_rows(self, rows: Listing, sample: Sample) -> tuple[ListedRow, ...]:
        return listed(rows, sample, self._ids(sample))

    def worst_rows(self, rows: Listing, sample: Sample) -> tuple[ListedRow, ...]:
        """The first few rows, for `details` and Data Docs."""
        if self.excludes_values:
            return ()
        return self.named_rows(rows.take(slice(self.partial_count)), sample)

    def by_row(self, checked: Check, n_unexpected: int, rows: Listing, whole_rows: Listing) -> Json:
        """The result of a check with `mostly`, with GX's usual `unexpected_*` keys.

        `rows` are the worst of those that count against it, and `whole_rows` the first, with every column.
        """
        result, sample = checked.result, checked.audit.sample
        record, ids = result.record, self._ids(sample)
        labels = [plain_value(label) for label in rows.grades["label"].astype(object)]
        if not self.is_complete:
            rows = rows.take(slice(self.partial_count))
        index: list[Any] | None = None
        if ids and self.excludes_values:
            by_column = {str(n): list(map(plain_value, rows.cells[n].astype(object))) for n in ids}
            index = [by_column] if len(rows) else []
        elif ids:
            named = zip(records(rows.cells[ids]), labels, strict=False)
            index = [{**name, record.label: label} for name, label in named]
        elif sample.source.has_index:
            index = rows.cells.index.tolist()
        with_rows = self.settings["include_unexpected_rows"]
        usual = compat.map_output(
            result_format=self.settings,
            success=bool(result.verdict),
            element_count=record.n_rows,
            nonnull_count=record.n_assessed,
            unexpected_count=n_unexpected,
            unexpected_list=labels,
            unexpected_index_list=index,
            unexpected_index_column_names=[str(name) for name in ids] or None,
            unexpected_rows=whole_rows.cells if with_rows else None,
        )
        return usual | aggregate(n_unexpected / record.n_assessed, result)


def _options(values: Json) -> Options:
    """The options that these fields set. Suite parameters are left for GX to fill in later."""
    given = {name: value for name, value in values.items() if not compat.is_parameter(value)}
    return picked(Options, given, values["column"])


class LabelExpectation(compat.PluginExpectation, ABC, metaclass=DeclaresOptions):
    """Any expectation on labels."""

    limits: ClassVar[dict[str, str]]
    """Each field that sets a limit, with its name in `Audit.verdict`. At least one must be given."""

    @pydantic.root_validator(pre=True)
    def _accept_natural_values(cls, values: Json) -> Json:
        values = {name: saveable(name, value) for name, value in values.items()}
        # One with an id is stored already, and GX would drop it without a word if it were refused.
        for name in compat.ADDRESSES if values.get("id") is None else ():
            require_no_secret(name, values.get(name))
        return values

    @pydantic.validator(*_CHOICES, check_fields=False)
    def _known(cls, value: Any, field: Any) -> Any:
        if value is not None and not compat.is_parameter(value):
            errors.require_choice(field.name, value, _CHOICES[field.name])
        return value

    @pydantic.root_validator(skip_on_failure=True)
    def _refuse_what_cannot_run(cls, values: Json) -> Json:
        given = {name: values[name] for name in cls.limits if values[name] is not None}
        if cls.limits and not given:
            raise ValueError(f"Give {' or '.join(cls.limits)}: with no limit this cannot fail.")
        for name, value in given.items():
            if not compat.is_parameter(value):
                errors.require_share(name, value)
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
    def _observed(cls, result: AuditResult) -> str:
        """What was found."""
        return " ".join(words.headlines(result))

    @classmethod
    def demand(cls, given: Json) -> str:
        sentence, condition = errors.without_secrets(cls._sentence(given)), given["row_condition"]
        among = f", among rows where {data_docs.condition_text(condition)}" if condition else ""
        return f"{sentence}{among}."

    @classmethod
    @renderer(renderer_type="renderer.prescriptive")
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> list[Any]:
        given = cls.given_in(configuration or result.expectation_config)
        return [data_docs.text(cls.demand(given))]

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.observed_value")
    def _diagnostic_observed_value_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> str:
        if (stored := compat.stored_result(result)) is None:
            return "--"
        is_undecided = stored.verdict is not None and stored.verdict.state == "undecided"
        return data_docs.escape("Undecided. " * is_undecided + cls._observed(stored))

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.unexpected_statement")
    def _diagnostic_unexpected_statement_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> list[Any]:
        return data_docs.error(result.exception_info or {})

    @classmethod
    @renderer(renderer_type="renderer.diagnostic.unexpected_table")
    def _diagnostic_unexpected_table_renderer(
        cls, configuration: Any = None, result: Any = None, *_: Any, **__: Any
    ) -> list[Any] | None:
        if (stored := compat.stored_result(result)) is None:
            return None
        return data_docs.evidence(stored, cls.given_in(result.expectation_config))


class AuditExpectation(LabelExpectation, ABC, options=("table", "batch_date")):
    """One that audits the table. Its options are those of `audit_labels`; see docs/reference.md."""

    def _audit_options(self, batch: compat.LabelBatch) -> Options:
        return _options(dict(self))

    def _verdict_limits(self, audit: Audit) -> Json:
        given = {name: getattr(self, own) for own, name in self.limits.items()}
        return {"max_noise_rate": None, **given}

    def check(self, batch: compat.LabelBatch, result_format: Json) -> tuple[Json, Check]:
        shape = ResultShape(result_format)
        settings: Json = {"show_columns": shape.index_columns, "data_name": self.batch_id}
        options = replace(self._audit_options(batch), **settings | batch.overrides)
        audit = Audit(batch.source, options, batch.samples)
        checked = Check(self._judged(audit), audit=audit)
        return self._report(checked, shape), checked

    def _judged(self, audit: Audit) -> AuditResult:
        """The sections that the limits need, with the verdict. What could not be checked raises."""
        limits = Limits(**self._verdict_limits(audit))
        result = result_of(audit, sections_for(limits))
        (verdict := decide(result, limits)).require_checked()
        return replace(result, verdict=verdict)

    @abstractmethod
    def _report(self, checked: Check, shape: ResultShape) -> Json:
        """GX's `result`: the observed value, the details, and any unexpected rows."""


class RateExpectation(AuditExpectation, ABC, options=("scores", "segments")):
    """An expectation on the noise rate. With `by`, the worst part's is the observed value."""

    bound: pydantic.StrictStr | Parameter = Limits.bound

    def _verdict_limits(self, audit: Audit) -> Json:
        return {**super()._verdict_limits(audit), "bound": self.bound}

    @classmethod
    def _how(cls, given: Json) -> str:
        """The end of its sentence."""
        by, bound = given["by"], given["bound"]
        each = "" if by is None else f", for each {data_docs.shown(by, str)}"
        figure = "" if bound == Limits.bound else f", by {data_docs.shown(bound, name_of_bound)}"
        return each + figure

    def _report(self, checked: Check, shape: ResultShape) -> Json:
        rates, audit = checked.result.rates, checked.audit
        assert rates
        worst_rows = shape.worst_rows(audit.rated.suspects, audit.sample)
        observed = max((part.estimate for part in rates.parts), default=rates.noise_rate.estimate)
        return aggregate(observed, replace(checked.result, worst_rows=worst_rows))
