"""The expectations that rest on people: a reviewer's spot check, and annotators' votes."""

from dataclasses import replace
from typing import ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.declaring import declared
from gx_label_noise.expectations.base import (
    LabelExpectation,
    Name,
    Parameter,
    ResultShape,
    Share,
    aggregate,
)
from gx_label_noise.expectations.compat import LabelBatch, is_parameter
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.history.runs import add_run
from gx_label_noise.options import SpotCheckOptions, VoteOptions
from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Check, Json
from gx_label_noise.review.spot_check import judge_spot_check
from gx_label_noise.votes.crowd import audit_votes

_OF_A_SPOT_CHECK = ("id_columns", "max_unassessed", "task", "tag_separator", "by")
_OF_VOTES = [option.name for option, how in declared(VoteOptions) if how.topic == "table"]


class ExpectColumnLabelsToPassSpotCheck(
    LabelExpectation, options=(*_OF_A_SPOT_CHECK, "batch_date")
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

    spot_check: pydantic.StrictStr | list[pydantic.StrictStr] | Parameter
    max_value: Share | Parameter | None = None
    history: pydantic.StrictStr | Parameter | None = None
    confidence: Share | Parameter = SpotCheckOptions.confidence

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
        return aggregate(proof.estimate, result), Check(result)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        return (
            f"The spot check {shown(given['spot_check'], str)} must prove, with "
            f"{shown(given['confidence'])} confidence, that at most {shown(given['max_value'])} of "
            "the labels are wrong"
        )

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.spot_check
        return words.spot_check_sentence(result.spot_check)


class ExpectColumnVotesToAgree(LabelExpectation, options=_OF_VOTES):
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

    item_column: Name | Parameter | None = None
    annotator_column: Name | Parameter | None = None
    level: pydantic.StrictStr | Parameter = VoteOptions.level
    min_agreement: Share | Parameter | None = None
    max_annotator_error: Share | Parameter | None = None
    features: pydantic.StrictStr | Parameter | None = None

    limits: ClassVar[dict[str, str]] = {
        name: name for name in ("min_agreement", "max_annotator_error")
    }

    @pydantic.root_validator(skip_on_failure=True)
    def _refuse_unnamed_columns(cls, values: Json) -> Json:
        given = {name: values[name] for name in ("item_column", "annotator_column", "level")}
        if not any(map(is_parameter, given.values())):
            VoteOptions(values["column"], **given)
        return values

    def check(self, batch: LabelBatch, result_format: Json) -> tuple[Json, Check]:
        given, shape = dict(self), ResultShape(result_format)
        names = (*_OF_VOTES, "item_column", "annotator_column", "level", "features")
        options = {name: given[name] for name in names}
        data_name = batch.overrides.get("data_name", self.batch_id)
        crowd = audit_votes(batch.source, given["column"], data_name=data_name, **options)
        verdict = crowd.verdict(**{name: given[name] for name in self.limits})
        verdict.require_checked()
        n_listed = 0 if shape.excludes_values else shape.partial_count
        listed = (crowd.result.worst_rows or ())[:n_listed]
        result = replace(crowd.result, verdict=verdict, worst_rows=listed)
        return aggregate(crowd.agreement, result), Check(result)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        least, most = given["min_agreement"], given["max_annotator_error"]
        parts = [] if least is None else [f"an agreement of at least {shown(least, str)}"]
        if most is not None:
            parts.append(f"no annotator wrong in more than {shown(most)} of their votes")
        return f"The votes must have {' and '.join(parts)}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        return " ".join(words.headlines(result))
