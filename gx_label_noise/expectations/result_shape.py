"""An expectation's result, in the shapes that GX's result formats promise."""

from dataclasses import dataclass
from typing import Any

from gx_label_noise.audit.sample import Sample, listed
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.values import plain_value, records
from gx_label_noise.expectations.compat import map_output
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.results.sections import ListedRow
from gx_label_noise.review.listing import Listing


def aggregate(observed: float, result: AuditResult) -> Json:
    """The observed value is null before a spot check's first review."""
    return {"observed_value": plain_value(float(observed)), "details": result.to_dict()}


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

    def _ids(self, sample: Sample) -> list[Any]:
        read = sample.layout.read
        names = [find_column(name, read, "an index column") for name in self.index_columns]
        return names or list(sample.layout.ids)

    def named_rows(self, rows: Listing, sample: Sample) -> tuple[ListedRow, ...]:
        return listed(rows, sample, self._ids(sample))

    def worst_rows(self, rows: Listing, sample: Sample) -> tuple[ListedRow, ...]:
        """The first few rows, for `details` and Data Docs."""
        if self.excludes_values:
            return ()
        return self.named_rows(rows.take(slice(self.partial_count)), sample)

    def by_row(
        self,
        n_unexpected: int,
        rows: Listing,
        whole_rows: Listing,
        sample: Sample,
        result: AuditResult,
    ) -> Json:
        """The result of a check with `mostly`, with GX's usual `unexpected_*` keys.

        `rows` are the worst of those that count against it, and `whole_rows` the first, with every column.
        """
        record, ids = result.record, self._ids(sample)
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
        elif sample.source.has_index:
            index = rows.cells.index.tolist()
        with_rows = self.settings["include_unexpected_rows"]
        usual = map_output(
            result_format=self.settings,
            success=bool(result.verdict),
            element_count=record.n_rows,
            nonnull_count=record.n_assessed,
            unexpected_count=n_unexpected,
            unexpected_list=labels,
            unexpected_index_list=index,
            unexpected_index_column_names=[str(name) for name in ids] or None,
            unexpected_rows=whole_rows.cells if with_rows else None,
        )
        return usual | aggregate(n_unexpected / record.n_assessed, result)
