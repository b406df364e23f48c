"""A result that describes itself in a few lines. Its `result` and its stored form stay whole."""

from great_expectations.core import ExpectationValidationResult

from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.wording import label_text

_KEPT_KEYS = ("observed_value", "unexpected_count")
_MOST_FINDINGS = 3
_MOST_ROWS = 3


class LabelResult(ExpectationValidationResult):
    def describe_dict(self) -> Json:
        described = dict(super().describe_dict())
        if info := described.get("exception_info"):
            described["exception_info"] = {
                k: v for k, v in info.items() if k != "exception_traceback"
            }
        if "details" in (whole := described["result"] or {}):
            kept = {key: whole[key] for key in _KEPT_KEYS if key in whole}
            described["result"] = kept | _summary(AuditResult.from_dict(whole["details"]))
        return described


def _summary(result: AuditResult) -> Json:
    assert result.verdict is not None
    rows = (
        f"{' / '.join(row.id)} {row.name} is {label_text(row.label)}, suggested {label_text(row.suggested_label)}"
        for row in (result.worst_rows or ())[:_MOST_ROWS]
    )
    sentences = {
        "verdict": result.verdict.state,
        "summary": " ".join([*words.headlines(result), result.verdict.explanation]),
        "findings": " ".join(each.message for each in result.record.findings[:_MOST_FINDINGS]),
        "worst_rows": "; ".join(rows),
    }
    return {key: text for key, text in sentences.items() if text}
