"""ExpectColumnLabelNoiseToNotRise."""

from dataclasses import replace
from typing import ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.engine.examination import Examination
from gx_label_noise.engine.summary import result_of
from gx_label_noise.expectations.agree_with_reference import ReferenceExpectation
from gx_label_noise.expectations.base import Examined
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter
from gx_label_noise.expectations.result_shape import ResultShape, aggregate
from gx_label_noise.io.history import add_run, kept_runs
from gx_label_noise.report import charts
from gx_label_noise.results.alarms import rise_in
from gx_label_noise.results.result import AuditResult, Json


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

    def _judged(self, examination: Examination) -> Examined:
        result, history = result_of(examination, {"rates"}), str(self.history)
        rise = rise_in(result, [*kept_runs(history, missing_ok=True), result])
        record = replace(result.record, findings=(*result.record.findings, *rise.findings))
        assert result.doubt
        doubt = replace(result.doubt, level=rise.level)
        result = replace(result, record=record, doubt=doubt, verdict=rise.verdict)
        add_run(history, result)
        rise.verdict.require_checked()
        return Examined(result, rise.verdict, examination)

    def _report(self, checked: Examined, shape: ResultShape) -> Json:
        result, examination = checked.result, checked.examination
        assert result.doubt
        worst_rows = shape.worst_rows(examination.rated.suspects, examination.table)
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

    @classmethod
    def _charts(cls, result: AuditResult, given: Json) -> dict[str, str]:
        assert result.rates
        return charts.of_rates(result.rates, None, "estimate")
