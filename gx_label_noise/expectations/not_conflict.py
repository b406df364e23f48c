"""ExpectColumnLabelsToNotConflict."""

from collections import Counter
from typing import ClassVar

from gx_label_noise.expectations import results
from gx_label_noise.expectations.base import LabelExpectation
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share
from gx_label_noise.report import charts, summary, words
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.assessment import require_assessed
from gx_label_noise.tables.conflicts import find_conflicts
from gx_label_noise.tables.findings import count_of
from gx_label_noise.tables.table import Table


class ExpectColumnLabelsToNotConflict(LabelExpectation):
    """Expect rows with equal features to have one label.

    The observed value is the share of labelled rows whose features repeat under another label.
    `details["conflicts"]` lists the rows of each conflict.

    Args:
        mostly: The share of labelled rows that must be in no conflict.
    """

    mostly: Share | Parameter = 1.0

    limits: ClassVar[tuple[str, ...]] = ("mostly",)

    def _judge(self, table: Table, result_format: Json) -> results.Outcome:
        given, labelled = dict(self), table.sample.class_counts.total()
        require_assessed(labelled, table.sample.n_rows, given["max_unassessed"], table.findings)
        found = table.once("conflicts", lambda: find_conflicts(table))
        details = summary.record(
            table, table.columns, table.findings + found.findings,
            n_assessed=labelled, sample_rows=None, approximate=False,
        )  # fmt: skip
        few = result_format["partial_unexpected_count"]
        whole = result_format["result_format"] == "COMPLETE"
        chosen = found.first_rows(None if whole else few, None if whole else 5 * few)
        rows = results.named_rows(found.rows.take(chosen), table, result_format)
        conflicts: dict[int, list[Json]] = {}
        for row, number in zip(rows, found.number[chosen].tolist(), strict=True):
            conflicts.setdefault(number, []).append(row)
        sizes = Counter(found.number.tolist())
        details |= {
            "n_conflicts": found.n_conflicts,
            "n_conflicting": found.n_rows,
            "conflicts": [
                {"n_rows": sizes[number], "rows": rows} for number, rows in conflicts.items()
            ],
            "confusions": summary.records(found.dissent()),
            "worst_rows": [
                {"conflict": n, **row} for n, rows in conflicts.items() for row in rows[:5]
            ][:few],
        }
        return results.by_row(
            found.rows,
            found.rows,
            found.n_rows,
            table,
            details,
            given["mostly"],
            result_format,
            None,
        )

    @classmethod
    def _sentence(cls, given: Json) -> str:
        allowance = (
            "" if given["mostly"] == 1 else f", for at least {shown(given['mostly'])} of the rows"
        )
        return f"Rows with equal features must have the same label{allowance}"

    @classmethod
    def _observed(cls, details: Json, given: Json) -> str:
        rows, conflicts = (
            count_of(details["n_conflicting"], "row"),
            count_of(details["n_conflicts"], "conflict"),
        )
        return f"{words.percent(details['n_conflicting'] / details['n_assessed'])}: {rows} in {conflicts}."

    @classmethod
    def _charts(cls, details: Json, given: Json) -> dict[str, str]:
        title = "Dissenting rows: given label \u2192 the conflict's commonest"
        return {title: charts.pairs(details["confusions"], title)} if details["confusions"] else {}
