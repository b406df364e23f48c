"""An expectation's result, in the shapes that GX's result formats promise."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gx_label_noise.audit.sample import Table
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.values import plain_value, records
from gx_label_noise.expectations.compat import map_output
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.results.sections import ListedRow
from gx_label_noise.review.listing import Listing, listed


def aggregate(observed: float, result: AuditResult) -> Json:
    """The observed value is null before a spot check's first review."""
    return {"observed_value": plain_value(float(observed)), "details": result.to_dict()}


class Unexpected(NamedTuple):
    """The rows that count against `mostly`.

    Attributes:
        rows: Worst first. There may be fewer than `n_rows`.
        whole_rows: The first of them, with every column that was read.
    """

    n_rows: int
    rows: Listing
    whole_rows: Listing


@dataclass(frozen=True)
class ResultShape:
    """A run's result format."""

    settings: Json

    @property
    def is_complete(self) -> bool:
        return bool(self.settings["result_format"] == "COMPLETE")

    @property
    def excludes_values(self) -> bool:
        """Whether the result may name rows, but must not show their labels."""
        return bool(self.settings.get("exclude_unexpected_values"))

    @property
    def partial_count(self) -> int:
        return int(self.settings["partial_unexpected_count"])

    @property
    def index_columns(self) -> list[str]:
        return list(self.settings.get("unexpected_index_column_names") or [])

    def _ids(self, table: Table) -> list[Any]:
        read = table.layout.read
        names = [find_column(name, read, "an index column") for name in self.index_columns]
        return names or list(table.layout.ids)

    def named_rows(self, rows: Listing, table: Table) -> tuple[ListedRow, ...]:
        return listed(rows, table, self._ids(table))

    def worst_rows(self, rows: Listing, table: Table) -> tuple[ListedRow, ...]:
        """The first few rows, for `details` and Data Docs."""
        if self.excludes_values:
            return ()
        return self.named_rows(rows.take(slice(self.partial_count)), table)

    def by_row(self, unexpected: Unexpected, table: Table, result: AuditResult) -> Json:
        """The result of a check with `mostly`, with GX's usual `unexpected_*` keys."""
        record, rows, ids = result.record, unexpected.rows, self._ids(table)
        labels = [plain_value(label) for label in rows.grades["label"].astype(object)]
        if not self.is_complete:
            rows = rows.take(slice(self.partial_count))
        index: list[Any] | None = None
        if ids and self.excludes_values:
            by_column = {str(n): list(map(plain_value, rows.cells[n].astype(object))) for n in ids}
            index = [by_column] if len(rows) else []
        elif ids:
            named = zip(records(rows.cells[ids]), labels, strict=False)
            index = [{**name, record.label: label} for name, label in named]
        elif table.source.has_index:
            index = rows.cells.index.tolist()
        with_rows = self.settings["include_unexpected_rows"]
        usual = map_output(
            result_format=self.settings,
            success=bool(result.verdict),
            element_count=record.n_rows,
            nonnull_count=record.n_assessed,
            unexpected_count=unexpected.n_rows,
            unexpected_list=labels,
            unexpected_index_list=index,
            unexpected_index_column_names=[str(name) for name in ids] or None,
            unexpected_rows=unexpected.whole_rows.cells if with_rows else None,
        )
        return usual | aggregate(unexpected.n_rows / record.n_assessed, result)
