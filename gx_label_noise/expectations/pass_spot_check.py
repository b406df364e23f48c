"""ExpectColumnLabelsToPassSpotCheck."""

from typing import ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.api.spot_check import judge_spot_check
from gx_label_noise.expectations.base import Checked, LabelExpectation
from gx_label_noise.expectations.compat import Validated
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share, is_parameter
from gx_label_noise.expectations.metric import LabelBatch
from gx_label_noise.expectations.result_shape import aggregate
from gx_label_noise.io.history import add_run
from gx_label_noise.options import SpotCheckOptions
from gx_label_noise.report import charts, words
from gx_label_noise.results.result import AuditResult, Json


class ExpectColumnLabelsToPassSpotCheck(
    LabelExpectation,
    options=("id_columns", "max_unassessed", "task", "tag_separator", "by", "batch_date"),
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

    def check(self, batch: LabelBatch, result_format: Json) -> Validated:
        given = dict(self)
        proof = judge_spot_check(
            batch.source,
            given["column"],
            given["spot_check"],
            id_columns=given["id_columns"],
            by=given["by"],
            task=given["task"],
            tag_separator=given["tag_separator"],
            max_noise_rate=given["max_value"],
            confidence=given["confidence"],
            max_unassessed=given["max_unassessed"],
            data_name=batch.overrides.get("data_name", self.batch_id),
        )
        result = proof.result.dated(batch.overrides.get("batch_date", given["batch_date"]))
        if given["history"] is not None:
            add_run(given["history"], result)
        return Validated(
            proof.verdict.passed, aggregate(proof.estimate, result), Checked(result, proof.verdict)
        )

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

    @classmethod
    def _charts(cls, result: AuditResult, given: Json) -> dict[str, str]:
        assert result.spot_check
        chart = charts.spot_check(result.spot_check, given["max_value"])
        return {"What the spot check proves, beside the limit": chart.uri}
