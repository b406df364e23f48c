"""ExpectColumnLabelsToNotBeSuspicious."""

from typing import Any, ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations import results
from gx_label_noise.expectations.base import ScoringExpectation
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share
from gx_label_noise.report import charts, summary, words
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.options import CheckOptions
from gx_label_noise.tables.table import Table


class ExpectColumnLabelsToNotBeSuspicious(ScoringExpectation):
    """Expect no row's label to be suspect. The observed value is the share of assessed rows that are.

    Args:
        method, method_params: "consensus", "cut_edge", "relaxation" or "margin", and the
            parameters of its detector.
        threshold: Scores above it are suspect. By default 0.5, and 0.75 for "cut_edge".
        mostly: The share of assessed rows that must not be suspect.
    """

    method: pydantic.StrictStr | Parameter = CheckOptions.method
    method_params: dict[str, Any] | None = None
    threshold: Share | Parameter | None = None
    mostly: Share | Parameter = 1.0

    limits: ClassVar[tuple[str, ...]] = ("mostly",)

    def _judge(self, table: Table, result_format: Json) -> results.Outcome:
        audit, given = self._audit(table), dict(self)
        found = audit._assessment
        details = summary.of_assessment(found, given["method"])
        details["worst_rows"] = results.worst_rows(found.suspects, table, result_format)
        outcome = results.by_row(
            found.suspects, found.tally.worst, found.n_suspects, table, details,
            given["mostly"], result_format, audit,
        )  # fmt: skip
        clear = found.n_assessed - found.n_suspects - found.scorer.n_past_budget
        if outcome.success and clear / found.n_assessed < given["mostly"]:
            raise LabelAuditError(
                f"This would pass only because n_suspects stops at {found.n_suspects:,} rows; "
                f"{found.scorer.n_past_budget:,} more lie on the wrong side. Raise it above the "
                "number of rows that mostly allows, or leave it out."
            )
        return outcome

    @classmethod
    def _sentence(cls, given: Json) -> str:
        method = f"the {shown(given['method'], str).replace('_', ' ')} method"
        if given["mostly"] == 1:
            return f"No label may be suspect under {method}"
        return f"At least {shown(given['mostly'])} of the labels must be free of suspicion under {method}"

    @classmethod
    def _observed(cls, details: Json, given: Json) -> str:
        count = details["statuses"]["suspect"]
        return (
            f"{words.percent(count / details['n_assessed'])} suspect ({count:,} of {details['n_assessed']:,} rows). "
            f"Of random labels, {words.percent(details['chance_rate'])} would be wrong."
        )

    @classmethod
    def _charts(cls, details: Json, given: Json) -> dict[str, str]:
        return {
            "The spread of scores": charts.scores(details["score_histogram"], details["threshold"])
        }
