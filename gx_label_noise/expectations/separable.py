"""ExpectColumnLabelsToBeSeparable."""

from dataclasses import replace
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.choices import METRICS, TESTS
from gx_label_noise.engine.graphs import most_cut_rows
from gx_label_noise.errors import require_choice
from gx_label_noise.expectations.base import AuditExpectation, Examined
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share, Whole, is_parameter
from gx_label_noise.expectations.metric import LabelBatch
from gx_label_noise.expectations.result_shape import ResultShape, aggregate
from gx_label_noise.options import Options
from gx_label_noise.report import charts, words
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.results.sections import ListedRow

_PASSED_ON = ("metric", "n_neighbors", "test", "count_repeats_once")


class ExpectColumnLabelsToBeSeparable(AuditExpectation, options=("graph",)):
    """Expect neighbouring rows to share a label. The observed value is the cut edge weight J/(I+J).

    It rises with wrong labels and with overlap between classes alike.

    Args:
        max_cut_edge_weight: The most that J/(I+J) may be.
        max_p_value: The most that the chance of so low a value under random labels may be.
        graph, weights, metric, n_neighbors, test, count_repeats_once: See `detectors.separability`.
            Left out, the last four take its defaults.
    """

    max_cut_edge_weight: Share | Parameter | None = None
    max_p_value: Share | Parameter | None = None
    metric: pydantic.StrictStr | Parameter | None = None
    n_neighbors: Whole | Parameter | None = None
    test: pydantic.StrictStr | Parameter | None = None
    count_repeats_once: pydantic.StrictBool | Parameter | None = None

    limits: ClassVar[dict[str, str]] = {
        name: name for name in ("max_cut_edge_weight", "max_p_value")
    }

    @pydantic.validator("metric", "test")
    def _known(cls, value: Any, field: Any) -> Any:
        if value is not None and not is_parameter(value):
            require_choice(field.name, value, METRICS if field.name == "metric" else TESTS)
        return value

    def _audit_options(self, batch: LabelBatch) -> Options:
        params = {name: value for name, value in self if name in _PASSED_ON and value is not None}
        return replace(super()._audit_options(batch), separability_params=params)

    def _report(self, checked: Examined, shape: ResultShape) -> Json:
        examination = checked.examination
        worst_rows: tuple[ListedRow, ...] = ()
        if not checked.verdict.passed:
            rows = most_cut_rows(examination.table, examination.options)
            worst_rows = shape.worst_rows(rows, examination.table)
        result = replace(checked.result, worst_rows=worst_rows)
        return aggregate(examination.separability.cut_edge_weight, result)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        parts = []
        if given["max_cut_edge_weight"] is not None:
            parts.append(f"a cut edge weight of at most {shown(given['max_cut_edge_weight'], str)}")
        if given["max_p_value"] is not None:
            parts.append(
                f"a p-value against random labels of at most {shown(given['max_p_value'], str)}"
            )
        return f"Neighbouring rows must tend to share a label, with {' and '.join(parts)}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        found = result.separability
        assert found
        chance = "< 0.0001" if found.p_value < 1e-4 else f"= {found.p_value:.2g}"
        return f"{words.separability_sentence(found)} p {chance}."

    @classmethod
    def _charts(cls, result: AuditResult, given: Json) -> dict[str, str]:
        assert result.separability
        image = charts.cut_edges(result.separability, given["max_cut_edge_weight"])
        return {"Cut edge weight, beside what random labels would give": image.uri}
