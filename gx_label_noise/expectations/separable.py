"""ExpectColumnLabelsToBeSeparable."""

from dataclasses import replace
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic

from gx_label_noise.audit import Audit
from gx_label_noise.choices import METRICS, TESTS
from gx_label_noise.errors import require_choice
from gx_label_noise.expectations import results
from gx_label_noise.expectations.base import LabelExpectation
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share, Whole, is_parameter
from gx_label_noise.report import charts, summary, words
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.findings import small_class_findings
from gx_label_noise.tables.leaks import leak_findings
from gx_label_noise.tables.options import CheckOptions
from gx_label_noise.tables.structure import most_cut_rows, structure_findings
from gx_label_noise.tables.table import Table

_PASSED_ON = ("metric", "n_neighbors", "test", "count_repeats_once")


class ExpectColumnLabelsToBeSeparable(LabelExpectation):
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
    graph: pydantic.StrictStr | Parameter = CheckOptions.graph
    weights: pydantic.StrictStr | Parameter = CheckOptions.weights
    metric: pydantic.StrictStr | Parameter | None = None
    n_neighbors: Whole | Parameter | None = None
    test: pydantic.StrictStr | Parameter | None = None
    count_repeats_once: pydantic.StrictBool | Parameter | None = None

    limits: ClassVar[tuple[str, ...]] = ("max_cut_edge_weight", "max_p_value")

    @pydantic.validator("metric", "test")
    def _known(cls, value: Any, field: Any) -> Any:
        if value is not None and not is_parameter(value):
            require_choice(field.name, value, METRICS if field.name == "metric" else TESTS)
        return value

    def _judge(self, table: Table, result_format: Json) -> results.Outcome:
        given = dict(self)
        params = {name: given[name] for name in _PASSED_ON if given[name] is not None}
        check = replace(self._check_options(), separability_params=params)
        audit = Audit(table, check)
        audit._require_assessed(table.n_graph_rows, table.findings)
        found = audit.separability
        measured = summary.of_separability(found, table.n_graph_rows)
        findings = table.findings + small_class_findings(table.sample.class_counts)
        details = summary.record(
            table, table.columns, findings + leak_findings(table) + structure_findings(found),
            n_assessed=table.n_graph_rows, approximate=found.approximate,
            sample_rows=found.n_rows if measured["sampled"] else None,
        )  # fmt: skip
        pairs = zip(
            (found.cut_edge_weight, found.p_value), map(given.get, self.limits), strict=True
        )
        success = all(limit is None or value <= limit for value, limit in pairs)
        details["separability"] = measured
        details["worst_rows"] = (
            [] if success else results.worst_rows(most_cut_rows(table, check), table, result_format)
        )
        return results.aggregate(success, found.cut_edge_weight, details, audit)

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
    def _observed(cls, details: Json, given: Json) -> str:
        found = details["separability"]
        chance = "< 0.0001" if found["p_value"] < 1e-4 else f"= {found['p_value']:.2g}"
        return f"{words.separability_sentence(found)} p {chance}."

    @classmethod
    def _charts(cls, details: Json, given: Json) -> dict[str, str]:
        image = charts.cut_edges(details["separability"], given["max_cut_edge_weight"])
        return {"Cut edge weight, beside what random labels would give": image}
