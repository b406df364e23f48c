"""The expectations that judge a batch by a trusted table."""

from abc import ABC
from dataclasses import replace
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.core.batch_definition import BatchDefinition

from gx_label_noise.audit.audit import Audit
from gx_label_noise.audit.summary import result_of
from gx_label_noise.data.source import Source
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations.base import (
    AuditExpectation,
    Parameter,
    RateExpectation,
    ResultShape,
    Share,
    aggregate,
)
from gx_label_noise.expectations.compat import LabelBatch, batch_source, is_parameter
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.history.alarms import judged_for_a_rise
from gx_label_noise.history.runs import add_run, kept_runs
from gx_label_noise.options import Options
from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.wording import count_of

_NAMES = ("data_source", "asset", "batch_definition")


class ReferenceExpectation(AuditExpectation, ABC):
    """One that judges by a trusted table."""

    reference: pydantic.StrictStr | dict[str, Any]

    @pydantic.validator("reference", pre=True)
    def _saveable_reference(cls, value: Any) -> Any:
        if isinstance(value, BatchDefinition):
            asset = value.data_asset
            return dict(zip(_NAMES, (asset.datasource.name, asset.name, value.name), strict=True))
        named = isinstance(value, dict) and value.keys() - {"batch_parameters"} == set(_NAMES)
        if not (named or is_parameter(value) or (isinstance(value, str) and value)):
            raise ValueError(
                "must be a file's path or a batch definition, so that the suite saves as JSON. "
                "Write a DataFrame to a Parquet file first"
            )
        return value

    def _audit_options(self, batch: LabelBatch) -> Options:
        given = self.reference
        reference = given if isinstance(given, str) else _batch_source(given, batch.context())
        return replace(super()._audit_options(batch), reference=reference)

    @classmethod
    def _reference_name(cls, given: Json) -> str:
        return shown(
            given["reference"],
            lambda r: r if isinstance(r, str) else " / ".join(r[n] for n in _NAMES),
        )


class ExpectColumnLabelsToAgreeWithReference(RateExpectation, ReferenceExpectation):
    """Expect the labels to agree with what a trusted table says such rows are.

    The observed value is the estimated share of wrong labels. This catches what a table cannot show
    about itself, such as two classes swapped whole. Rows unlike any in the reference are novel: they
    are counted as unassessed, not as mislabelled.

    Args:
        reference: The path of a table or of a saved model, or a batch definition. That is saved, and
            may be given, as a dict of "data_source", "asset", "batch_definition" and "batch_parameters".
        max_value, bound, by: As for `ExpectColumnLabelNoiseRateToBeBetween`.
    """

    max_value: Share | Parameter | None = None

    limits: ClassVar[dict[str, str]] = {"max_value": "max_noise_rate"}

    @classmethod
    def _sentence(cls, given: Json) -> str:
        return (
            f"At most {shown(given['max_value'])} of the labels may be wrong{cls._how(given)}, "
            f"judged by the trusted table {cls._reference_name(given)}"
        )

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.rates
        assert result.scores
        novel = count_of(result.scores.n_novel, "novel row")
        return f"{' '.join(reversed(words.headlines(result)))} {novel}."


def _batch_source(reference: Json, context: Any) -> Source:
    data_source, asset, definition = (reference[name] for name in _NAMES)
    if context is None:
        raise LabelAuditError(
            "A reference that is a batch definition needs its GX project. Name a file."
        )
    try:
        found = context.data_sources.get(data_source).get_asset(asset)
        batch = found.get_batch_definition(definition).get_batch(reference.get("batch_parameters"))
    except Exception as error:
        raise LabelAuditError(
            f"The reference {data_source} / {asset} / {definition} cannot be loaded: {error}"
        ) from error
    return batch_source(batch)


class ExpectColumnLabelNoiseToNotRise(ReferenceExpectation, options=("segments",)):
    """Expect the labels to be no worse than those of the earlier batches.

    It compares how far a fixed reference doubts this batch's labels with how far it doubted theirs, and
    so sees a rise in errors that no estimate shows. It needs no review, and never proves a rate. The
    observed value is the evidence of a rise, which is 1 where the alarm is raised.

    Args:
        history: The folder of earlier runs. This batch is added to it. While it holds too few batches,
            the expectation could not check.
        reference: As for `ExpectColumnLabelsToAgreeWithReference`. Another one starts a new baseline.
        by: Each of its values is compared with its own history.
    """

    history: pydantic.StrictStr | Parameter

    limits: ClassVar[dict[str, str]] = {}

    def _judged(self, audit: Audit) -> AuditResult:
        result, history = result_of(audit, {"rates"}), str(self.history)
        result = judged_for_a_rise(result, [*kept_runs(history, missing_ok=True), result])
        add_run(history, result)
        Check(result).verdict.require_checked()
        return result

    def _report(self, checked: Check, shape: ResultShape) -> Json:
        result, audit = checked.result, checked.audit
        assert result.doubt
        worst_rows = shape.worst_rows(audit.rated.suspects, audit.sample)
        return aggregate(result.doubt.level or 0, replace(result, worst_rows=worst_rows))

    @classmethod
    def _sentence(cls, given: Json) -> str:
        each = "" if given["by"] is None else f", for each {shown(given['by'], str)}"
        return (
            f"Wrong labels must not rise above their level in the history {shown(given['history'], str)}"
            f"{each}, judged by the trusted table {cls._reference_name(given)}"
        )

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.verdict is not None
        return result.verdict.explanation
