"""A validation's label checks, as the actions and the alerts see them."""

from contextlib import suppress
from typing import Any

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations.base import LabelExpectation
from gx_label_noise.expectations.compat import attachment_of, expectation_class
from gx_label_noise.expectations.data_docs import error_message
from gx_label_noise.results.check import Check

REPORTS = "label_reports"
"""In a validation's `meta`: for each label column, the address of its report."""
ACTION_ERROR = "label_report_error"
"""In the same place: why the report action stopped, if it did."""


def by_column(results: list[Any]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for result in results:
        if issubclass(expectation_class(result), LabelExpectation):
            columns.setdefault(result.expectation_config.kwargs["column"], []).append(result)
    return columns


def check_of(result: Any) -> Check:
    """The verdict that the expectation got from its audit; one that raised has none."""
    kind, checked = expectation_class(result), attachment_of(result)
    demand = kind.demand(kind.given_in(result.expectation_config))
    if checked is not None:
        return Check(checked.result, demand)
    given, message = result.expectation_config.kwargs, error_message(result.exception_info) or ""
    check = Check.not_run(str(given["column"]), given.get("batch_id"), "raised", message, demand)
    with suppress(LabelAuditError):  # the date may be what was wrong
        return Check(check.result.dated(given.get("batch_date")), demand)
    return check
