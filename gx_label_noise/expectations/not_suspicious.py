"""ExpectColumnLabelsToNotBeSuspicious."""

from dataclasses import replace
from typing import ClassVar

from gx_label_noise.expectations.base import AuditExpectation, Examined
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share
from gx_label_noise.expectations.result_shape import ResultShape, Unexpected
from gx_label_noise.report import charts
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.wording import percent


class ExpectColumnLabelsToNotBeSuspicious(AuditExpectation, options=("scores", "method")):
    """Expect no row's label to be suspect. The observed value is the share of assessed rows that are.

    Args:
        method, method_params: "consensus", "cut_edge", "relaxation" or "margin", and the
            parameters of its detector.
        threshold: Scores above it are suspect. By default 0.5, and 0.75 for "cut_edge".
        mostly: The share of assessed rows that must not be suspect.
    """

    mostly: Share | Parameter = 1.0

    limits: ClassVar[dict[str, str]] = {"mostly": "mostly_unsuspected"}

    def _report(self, checked: Examined, shape: ResultShape) -> Json:
        found, table = checked.examination.scored, checked.examination.table
        result = replace(checked.result, worst_rows=shape.worst_rows(found.suspects, table))
        unexpected = Unexpected(found.n_suspects, found.suspects, found.tally.worst.suspects)
        return shape.by_row(unexpected, table, result)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        method = f"the {shown(given['method'], str).replace('_', ' ')} method"
        if given["mostly"] == 1:
            return f"No label may be suspect under {method}"
        return f"At least {shown(given['mostly'])} of the labels must be free of suspicion under {method}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.scores
        count, assessed = result.scores.statuses.suspect, result.record.n_assessed
        return (
            f"{percent(count / assessed)} suspect ({count:,} of {assessed:,} rows). "
            f"Of random labels, {percent(result.scores.chance_rate)} would be wrong."
        )

    @classmethod
    def _charts(cls, result: AuditResult, given: Json) -> dict[str, str]:
        assert result.scores
        chart = charts.scores(result.scores.score_histogram, result.scores.threshold)
        return {"The spread of scores": chart.uri}
