"""An expectation's result, in the shapes that GX's result formats promise."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from great_expectations.expectations.expectation import _format_map_output

from gx_label_noise.audit import Audit
from gx_label_noise.choices import BOUNDS
from gx_label_noise.report import summary, verdict
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.layout import find_column
from gx_label_noise.tables.listing import Listing
from gx_label_noise.tables.table import Table

_ATTRIBUTE = "label_audit"


@dataclass(frozen=True)
class Attachment:
    """The audit behind a result, for checkpoint actions. It is never copied or saved."""

    audit: Audit | None

    def __deepcopy__(self, memo: Any) -> "Attachment":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Attachment, (None,)

    def attach_to(self, result: Any) -> None:
        setattr(result, _ATTRIBUTE, self)

    @staticmethod
    def of(result: Any) -> Audit | None:
        return getattr(result, _ATTRIBUTE, Attachment(None)).audit


class Outcome(NamedTuple):
    success: bool
    result: Json
    attachment: Attachment


def index_columns(result_format: Json) -> list[str]:
    return list(result_format.get("unexpected_index_column_names") or [])


def _ids(table: Table, result_format: Json) -> list[Any]:
    names = [
        find_column(name, table.layout.read, "an index column")
        for name in index_columns(result_format)
    ]
    return names or list(table.layout.ids)


def named_rows(rows: Listing, table: Table, result_format: Json) -> list[Json]:
    return summary.listed(rows, table, _ids(table, result_format))


def worst_rows(rows: Listing, table: Table, result_format: Json) -> list[Json]:
    """The first few rows, for `details` and Data Docs."""
    return named_rows(
        rows.take(slice(result_format["partial_unexpected_count"])), table, result_format
    )


def aggregate(success: bool, observed: float, details: Json, audit: Audit | None) -> Outcome:
    return Outcome(
        success, {"observed_value": float(observed), "details": details}, Attachment(audit)
    )


def by_row(
    rows: Listing, whole_rows: Listing, count: int, table: Table, details: Json,
    mostly: float, result_format: Json, audit: Audit | None,
) -> Outcome:  # fmt: skip
    """The result of a check with `mostly`, with GX's usual `unexpected_*` keys.

    Args:
        rows: The unexpected rows, worst first; `count` says how many there are in all.
        whole_rows: The first of them, with every column that was read.
    """
    assessed, ids = details["n_assessed"], _ids(table, result_format)
    success = (assessed - count) / assessed >= mostly
    labels = [summary.plain_value(label) for label in rows.verdicts["label"].astype(object)]
    if result_format["result_format"] != "COMPLETE":
        rows = rows.take(slice(result_format["partial_unexpected_count"]))
    index: list[Any] | None = None
    if ids:
        names = summary.records(rows.cells[ids])
        index = [
            {**name, details["label"]: label} for name, label in zip(names, labels, strict=False)
        ]
    elif table.source.has_index:
        index = rows.cells.index.tolist()
    result = _format_map_output(
        result_format=result_format,
        success=success,
        element_count=details["n_rows"],
        nonnull_count=assessed,
        unexpected_count=count,
        unexpected_list=labels,
        unexpected_index_list=index,
        unexpected_index_column_names=[str(name) for name in ids] or None,
        unexpected_rows=whole_rows.cells if result_format["include_unexpected_rows"] else None,
    ).get("result", {})
    return Outcome(
        success,
        {**result, "observed_value": count / assessed, "details": details},
        Attachment(audit),
    )


def of_noise_rate(
    audit: Audit,
    result_format: Json,
    max_value: float | None,
    min_value: float | None = None,
    bound: str = BOUNDS[0],
) -> Outcome:
    """The result of a check on the noise rate. With `by`, the worst part's rate is the observed value."""
    found = audit._consensus
    details = {**summary.of_assessment(found, "consensus"), **summary.of_rates(found, audit._by)}
    details["verdict"] = verdict.decide(details, max_value, min_value, bound)
    details["worst_rows"] = worst_rows(found.suspects, found.table, result_format)
    observed = max(
        rate["estimate"] for rate in verdict.parts_of(details) or [details["noise_rate"]]
    )
    return aggregate(details["verdict"]["passed"], observed, details, audit)
