"""The HTML report, one file that needs no network; and the templates of every page, in which all text is escaped."""

from collections.abc import Sequence

import jinja2

from gx_label_noise import wording
from gx_label_noise.errors import without_secrets
from gx_label_noise.report import charts, words
from gx_label_noise.results.result import AuditResult, Check, by_label, overall, worst_first

environment = jinja2.Environment(
    loader=jinja2.PackageLoader("gx_label_noise.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.globals.update(words=words)
environment.filters.update(
    percent=wording.percent,
    exact_percent=wording.exact_percent,
    count="{:,.0f}".format,
    count_of=wording.count_of,
    tags=lambda label: list(map(wording.spell, label)) if isinstance(label, tuple) else [],
    score=wording.score_text,
    label=wording.label_text,
    short=wording.cut_short,
    without_secrets=without_secrets,
)


MAX_BYTES = 4_500_000
_MOST_LINES = 300
_CHIP_WIDTH = 30


def render(
    checks: Sequence[Check], result: AuditResult | None = None, notes: Sequence[str] = ()
) -> str:
    """The report on some checks, and on the result of one of them if there is any."""
    template, checks = environment.get_template("report.html"), worst_first(checks)
    record = (result or checks[0].result).record
    shown = {
        "labels": list(by_label(checks)),
        "outcome": overall(check.verdict.outcome for check in checks),
        "state": words.STATES[overall(check.verdict.state for check in checks)],
        "checks": checks,
        "notes": notes,
        "record": record,
        "kind": words.KINDS[record.task],
        "result": result,
        "is_leading": result is not None and _has_the_worst_verdict(result, checks),
        "images": _images(result, checks),
        "most": _MOST_LINES,
    }
    rows = result.neighbourhoods.rows if result and result.neighbourhoods else ()
    n_in_context = sum(bool(row.neighbours) for row in rows)
    labels = sorted({other.label for row in rows for other in row.neighbours})
    shown["chips"] = dict(zip(labels, wording.shortened(labels, _CHIP_WIDTH), strict=True))
    while True:
        page = template.render(shown, rows=rows, n_in_context=n_in_context)
        if len(page.encode(errors="replace")) <= MAX_BYTES or not rows:
            return page
        if n_in_context > len(rows) // 20:
            n_in_context = n_in_context * 2 // 3
        else:
            rows = rows[: len(rows) // 2]


def _has_the_worst_verdict(result: AuditResult, checks: Sequence[Check]) -> bool:
    """Else its figure would head a report that failed for another reason."""
    return result.verdict is None or result.verdict.state == checks[0].verdict.state


def _images(result: AuditResult | None, checks: Sequence[Check]) -> dict[str, str]:
    """A chart draws only the limit of the check that it is about."""
    drawn = {}
    if result is not None:
        verdict = result.verdict
        limit = None if verdict is None else verdict.max_noise_rate
        bound = "estimate" if verdict is None else verdict.bound
        drawn = charts.of_result(result, limit, bound)
    for place, check in enumerate(checks):
        if check.result.spot_check:
            limit = check.verdict.max_noise_rate
            drawn[f"spot check {place}"] = charts.spot_check(check.result.spot_check, limit)
        if check.result.votes:
            limit = check.verdict.max_annotator_error
            drawn[f"votes {place}"] = charts.annotators(check.result.votes, limit)
    return {name: chart.uri for name, chart in drawn.items()}
