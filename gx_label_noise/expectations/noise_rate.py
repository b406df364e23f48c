"""ExpectColumnLabelNoiseRateToBeBetween."""

from typing import ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.expectations.base import RateExpectation
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share
from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.results.rule import outside_the_limit
from gx_label_noise.wording import percent


class ExpectColumnLabelNoiseRateToBeBetween(RateExpectation):
    """Expect the estimated share of wrong labels, the observed value, to lie within limits.

    Overlap between classes does not count as noise.

    Args:
        min_value, max_value: The limits, inclusive. `min_value` is compared with the estimate.
        bound: What is compared with `max_value`. By default the whole 90% "interval": one that lies
            across the limit is undecided, and no success. Otherwise one figure: the "estimate", the
            interval's "low" or "high" end, or the "ceiling", which also counts as wrong all that the
            features cannot vouch for.
        by: A column each of whose values must keep the limits. The label column gives one per class.
    """

    min_value: Share | Parameter | None = None
    max_value: Share | Parameter | None = None

    limits: ClassVar[dict[str, str]] = {
        "min_value": "min_noise_rate",
        "max_value": "max_noise_rate",
    }

    @pydantic.root_validator(skip_on_failure=True)
    def _limits_in_order(cls, values: Json) -> Json:
        low, high = values["min_value"], values["max_value"]
        if isinstance(low, float | int) and isinstance(high, float | int) and low > high:
            raise ValueError(f"min_value ({low}) is above max_value ({high}).")
        return values

    @classmethod
    def _sentence(cls, given: Json) -> str:
        sides = [("at least", given["min_value"]), ("at most", given["max_value"])]
        limits = " and ".join(
            f"{side} {shown(value)}" for side, value in sides if value is not None
        )
        return f"The share of wrong labels must be {limits}{cls._how(given)}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.rates
        assert result.scores
        overall = words.noise_sentence(result.rates.noise_rate)
        chance = f"Of random labels, {percent(result.scores.chance_rate)} would be."
        if not result.rates.parts:
            return f"{overall} {chance}"
        return f"{words.worst_part_sentence(result)}{_failing(result)} Over all rows: {overall[0].lower()}{overall[1:]}"


def _failing(result: AuditResult) -> str:
    verdict = result.verdict
    return (
        f" {outside_the_limit(verdict.by, verdict.failing)}"
        if verdict is not None and verdict.failing
        else ""
    )
