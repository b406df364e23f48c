"""ExpectColumnLabelsToNotConflict."""

from collections import Counter
from dataclasses import replace
from typing import ClassVar

from gx_label_noise.expectations.base import AuditExpectation, Examined
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.expectations.fields import Parameter, Share
from gx_label_noise.expectations.result_shape import ResultShape, Unexpected
from gx_label_noise.report import charts
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.results.sections import Conflict, ConflictingRow, ListedRow
from gx_label_noise.wording import count_of, percent

_ROWS_SHOWN = 5


class ExpectColumnLabelsToNotConflict(AuditExpectation, options=("conflicts",)):
    """Expect rows with equal features to have one label.

    The observed value is the share of labelled rows whose features repeat under another label.
    `details["conflicts"]` lists the rows of each conflict.

    Args:
        mostly: The share of labelled rows that must be in no conflict.
        near: Whether near copies count as equal. On a column that names the split, this finds rows
            that leak between training and test.
    """

    mostly: Share | Parameter = 1.0

    limits: ClassVar[dict[str, str]] = {"mostly": "mostly_unconflicted"}

    def _report(self, checked: Examined, shape: ResultShape) -> Json:
        found, table = checked.examination.conflicts, checked.examination.table
        few = shape.partial_count
        chosen = found.first_rows(
            *((None, None) if shape.is_complete else (few, _ROWS_SHOWN * few))
        )
        chosen = chosen[:0] if shape.excludes_values else chosen
        named = shape.named_rows(found.rows.take(chosen), table)
        by_conflict: dict[int, list[ListedRow]] = {}
        for row, number in zip(named, found.number[chosen].tolist(), strict=True):
            by_conflict.setdefault(number, []).append(row)

        sizes = Counter(found.number.tolist())
        conflicts = tuple(Conflict(sizes[n], tuple(rows)) for n, rows in by_conflict.items())
        worst_rows = [
            ConflictingRow(**vars(row), conflict=number)
            for number, rows in by_conflict.items()
            for row in rows[:_ROWS_SHOWN]
        ]
        assert checked.result.conflicts
        result = replace(
            checked.result,
            conflicts=replace(checked.result.conflicts, conflicts=conflicts),
            worst_rows=tuple(worst_rows[:few]),
        )
        return shape.by_row(Unexpected(found.n_rows, found.rows, found.rows), table, result)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        allowance = (
            "" if given["mostly"] == 1 else f", for at least {shown(given['mostly'])} of the rows"
        )
        return f"Rows with {'equal or nearly ' * bool(given['near'])}equal features must have the same label{allowance}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        found = result.conflicts
        assert found
        share = percent(found.n_conflicting / result.record.n_assessed)
        return f"{share}: {count_of(found.n_conflicting, 'row')} in {count_of(found.n_conflicts, 'conflict')}."

    @classmethod
    def _charts(cls, result: AuditResult, given: Json) -> dict[str, str]:
        assert result.conflicts
        title = "Dissenting rows: given label \u2192 the conflict's commonest"
        confusions = result.conflicts.confusions
        return {title: charts.pairs(confusions, title).uri} if confusions else {}
