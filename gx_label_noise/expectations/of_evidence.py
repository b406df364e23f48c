"""The expectations that rest on evidence from outside the table: a trusted table, a reviewer, or votes."""

from abc import ABC
from dataclasses import replace
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.core.batch_definition import BatchDefinition

from gx_label_noise.audit.audit import Audit
from gx_label_noise.audit.summary import result_of
from gx_label_noise.data.source import Source
from gx_label_noise.declaring import declared
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations import base
from gx_label_noise.expectations.compat import LabelBatch, batch_source, is_parameter
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.history.alarms import judged_for_a_rise
from gx_label_noise.history.runs import add_run, kept_runs
from gx_label_noise.options import Options, SpotCheckOptions, VoteOptions
from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.review.spot_check import judge_spot_check
from gx_label_noise.votes.crowd import audit_votes
from gx_label_noise.wording import count_of

_NAMES = ("data_source", "asset", "batch_definition")


class ReferenceExpectation(base.AuditExpectation, ABC):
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


def _name_of(reference: str | Json) -> str:
    return reference if isinstance(reference, str) else " / ".join(reference[n] for n in _NAMES)


class ExpectColumnLabelsToAgreeWithReference(base.RateExpectation, ReferenceExpectation):
    """Expect the labels to agree with what a trusted table says such rows are.

    The observed value is the estimated share of wrong labels. This catches what a table cannot show
    about itself, such as two classes swapped whole. Rows unlike any in the reference are novel: they
    are counted as unassessed, not as mislabelled.

    Args:
        reference: The path of a table or of a saved model, or a batch definition. That is saved, and
            may be given, as a dict of "data_source", "asset", "batch_definition" and "batch_parameters".
        max_value, bound, by: As for `ExpectColumnLabelNoiseRateToBeBetween`.
    """

    max_value: base.Share | base.Parameter | None = None

    limits: ClassVar[dict[str, str]] = {"max_value": "max_noise_rate"}

    @classmethod
    def _sentence(cls, given: Json) -> str:
        return (
            f"At most {shown(given['max_value'])} of the labels may be wrong{cls._how(given)}, "
            f"judged by the trusted table {shown(given['reference'], _name_of)}"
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

    history: pydantic.StrictStr | base.Parameter

    limits: ClassVar[dict[str, str]] = {}

    def _judged(self, audit: Audit) -> AuditResult:
        result, history = result_of(audit, {"rates"}), str(self.history)
        result = judged_for_a_rise(result, [*kept_runs(history, missing_ok=True), result])
        add_run(history, result)
        Check(result).verdict.require_checked()
        return result

    def _report(self, checked: Check, shape: base.ResultShape) -> Json:
        result, audit = checked.result, checked.audit
        assert result.doubt
        worst_rows = shape.worst_rows(audit.rated.suspects, audit.sample)
        return base.aggregate(result.doubt.level or 0, replace(result, worst_rows=worst_rows))

    @classmethod
    def _sentence(cls, given: Json) -> str:
        each = "" if given["by"] is None else f", for each {shown(given['by'], str)}"
        return (
            f"Wrong labels must not rise above their level in the history {shown(given['history'], str)}"
            f"{each}, judged by the trusted table {shown(given['reference'], _name_of)}"
        )

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.verdict is not None
        return result.verdict.explanation


_OF_A_SPOT_CHECK = ("id_columns", "max_unassessed", "task", "tag_separator", "by")
_OF_VOTES = [option.name for option, how in declared(VoteOptions) if how.topic == "table"]


class ExpectColumnLabelsToPassSpotCheck(
    base.LabelExpectation, options=(*_OF_A_SPOT_CHECK, "batch_date")
):
    """Expect a person's review of random rows to prove that few enough labels are wrong.

    The observed value is the share of reviewed labels that were wrong. It needs no features. A spot
    check that is still undecided is no success. One that was drawn from other labels could not check.

    Args:
        spot_check: The path of the reviewed file, which `draw_spot_check` starts, or a list of several.
        max_value: The most that the share of wrong labels may be.
        confidence: How sure a pass or a failure is.
        history: A folder to keep the reviews in, even while they are undecided, for `judge_history`.
    """

    spot_check: pydantic.StrictStr | list[pydantic.StrictStr] | base.Parameter
    max_value: base.Share | base.Parameter | None = None
    history: pydantic.StrictStr | base.Parameter | None = None
    confidence: base.Share | base.Parameter = SpotCheckOptions.confidence

    limits: ClassVar[dict[str, str]] = {"max_value": "max_noise_rate"}

    @pydantic.validator("confidence")
    def _usable(cls, value: float) -> float:
        if not is_parameter(value):
            SpotCheckOptions(confidence=value)
        return value

    def check(self, batch: LabelBatch, result_format: Json) -> tuple[Json, Check]:
        given = dict(self)
        options = {name: given[name] for name in (*_OF_A_SPOT_CHECK, "confidence")}
        options["data_name"] = batch.overrides.get("data_name", self.batch_id)
        options["max_noise_rate"] = given["max_value"]
        proof = judge_spot_check(batch.source, given["column"], given["spot_check"], **options)
        result = proof.result.dated(batch.overrides.get("batch_date", given["batch_date"]))
        if given["history"] is not None:
            add_run(given["history"], result)
        return base.aggregate(proof.estimate, result), Check(result)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        return (
            f"The spot check {shown(given['spot_check'], str)} must prove, with "
            f"{shown(given['confidence'])} confidence, that at most {shown(given['max_value'])} of "
            "the labels are wrong"
        )


class ExpectColumnVotesToAgree(base.LabelExpectation, options=_OF_VOTES):
    """Expect annotators to agree, in a table with one row for each vote.

    The observed value is Krippendorff's alpha.

    Args:
        column: The votes, or a list with a column for each annotator.
        item_column, annotator_column: What was voted on, and by whom.
        level: "nominal", or for numbers "ordinal" or "interval".
        min_agreement: The least that alpha may be.
        max_annotator_error: No annotator's whole 90% interval may lie above it.
        features: The path of a table with one row for each item, which holds the item column.
    """

    item_column: base.Name | base.Parameter | None = None
    annotator_column: base.Name | base.Parameter | None = None
    level: pydantic.StrictStr | base.Parameter = VoteOptions.level
    min_agreement: base.Share | base.Parameter | None = None
    max_annotator_error: base.Share | base.Parameter | None = None
    features: pydantic.StrictStr | base.Parameter | None = None

    limits: ClassVar[dict[str, str]] = {n: n for n in ("min_agreement", "max_annotator_error")}

    @pydantic.root_validator(skip_on_failure=True)
    def _refuse_unnamed_columns(cls, values: Json) -> Json:
        given = {name: values[name] for name in ("item_column", "annotator_column", "level")}
        if not any(map(is_parameter, given.values())):
            VoteOptions(values["column"], **given)
        return values

    def check(self, batch: LabelBatch, result_format: Json) -> tuple[Json, Check]:
        given, shape = dict(self), base.ResultShape(result_format)
        names = (*_OF_VOTES, "item_column", "annotator_column", "level", "features")
        options = {name: given[name] for name in names}
        data_name = batch.overrides.get("data_name", self.batch_id)
        crowd = audit_votes(batch.source, given["column"], data_name=data_name, **options)
        verdict = crowd.verdict(**{name: given[name] for name in self.limits})
        verdict.require_checked()
        n_listed = 0 if shape.excludes_values else shape.partial_count
        listed = (crowd.result.worst_rows or ())[:n_listed]
        result = replace(crowd.result, verdict=verdict, worst_rows=listed)
        return base.aggregate(crowd.agreement, result), Check(result)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        least, most = given["min_agreement"], given["max_annotator_error"]
        parts = [] if least is None else [f"an agreement of at least {shown(least, str)}"]
        if most is not None:
            parts.append(f"no annotator wrong in more than {shown(most)} of their votes")
        return f"The votes must have {' and '.join(parts)}"
