"""ExpectColumnLabelNoiseRateToBeBetween."""

from typing import ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.choices import BOUNDS
from gx_label_noise.errors import require_choice
from gx_label_noise.expectations import results
from gx_label_noise.expectations.base import ScoringExpectation
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Name, Parameter, Share, is_parameter
from gx_label_noise.report import charts, verdict, words
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.table import Table


class ExpectColumnLabelNoiseRateToBeBetween(ScoringExpectation):
    """Expect the estimated share of wrong labels, the observed value, to lie within limits.

    Overlap between classes does not count as noise.

    Args:
        min_value, max_value: The limits, inclusive. `min_value` is compared with the estimate.
        bound: The figure compared with `max_value`: the "estimate", or the "low" or "high" end of
            its 90% interval. "low" fails only when sure; "high" passes only when sure.
        by: A column each of whose values must keep the limits. The label column gives one per class.
    """

    min_value: Share | Parameter | None = None
    max_value: Share | Parameter | None = None
    bound: pydantic.StrictStr | Parameter = BOUNDS[0]
    by: Name | Parameter | None = None

    limits: ClassVar[tuple[str, ...]] = ("min_value", "max_value")

    @pydantic.root_validator(skip_on_failure=True)
    def _limits_in_order(cls, values: Json) -> Json:
        if not is_parameter(values["bound"]):
            require_choice("bound", values["bound"], BOUNDS)
        low, high = values["min_value"], values["max_value"]
        if isinstance(low, float | int) and isinstance(high, float | int) and low > high:
            raise ValueError(f"min_value ({low}) is above max_value ({high}).")
        return values

    def _judge(self, table: Table, result_format: Json) -> results.Outcome:
        given = dict(self)
        return results.of_noise_rate(
            self._audit(table),
            result_format,
            given["max_value"],
            given["min_value"],
            given["bound"],
        )

    @classmethod
    def _sentence(cls, given: Json) -> str:
        sides = [("at least", given["min_value"]), ("at most", given["max_value"])]
        limits = " and ".join(
            f"{side} {shown(value)}" for side, value in sides if value is not None
        )
        each = "" if given["by"] is None else f", for each {shown(given['by'], str)}"
        end = (
            ""
            if given["bound"] == BOUNDS[0]
            else f", at the {shown(given['bound'], str)} end of its interval"
        )
        return f"The share of wrong labels must be {limits}{each}{end}"

    @classmethod
    def _observed(cls, details: Json, given: Json) -> str:
        parts = f" {verdict.sentence(details['verdict'])}" if details["verdict"]["failing"] else ""
        chance = f"Of random labels, {words.percent(details['chance_rate'])} would be."
        return f"{words.noise_sentence(details['noise_rate'])} {chance}{parts}"

    @classmethod
    def _charts(cls, details: Json, given: Json) -> dict[str, str]:
        return charts.of_rates(details, given["max_value"])
