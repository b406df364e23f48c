"""The HTML report: one file that needs no network."""

from collections.abc import Sequence
from typing import NamedTuple

import jinja2

from gx_label_noise.report import charts, words
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.verdict import Verdict, overall
from gx_label_noise.wording import percent, spell

MAX_BYTES = 4_500_000
_MOST_LINES = 300

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("gx_label_noise.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(words=words, most=_MOST_LINES)
_environment.filters.update(
    percent=percent,
    count="{:,.0f}".format,
    short=lambda value, most=80: (
        text if len(text := spell(value)) <= most else f"{text[:most]}\u2026"
    ),
)


class Check(NamedTuple):
    """One verdict on a page. `demand` is what its expectation asked, if it came from one."""

    verdict: Verdict
    demand: str | None = None


def render(
    label: str,
    checks: Sequence[Check],
    result: AuditResult | None = None,
    notes: Sequence[str] = (),
) -> str:
    """The report on some checks, and on the result of one of them if there is any."""
    template = _environment.get_template("report.html")
    shown = {
        "label": label,
        "outcome": overall(check.verdict.outcome for check in checks),
        "checks": checks,
        "notes": notes,
        "result": result,
        "images": _images(result) if result else {},
    }
    rows = result.neighbourhoods.rows if result and result.neighbourhoods else ()
    while True:
        page = template.render(shown, rows=rows)
        if len(page.encode(errors="replace")) <= MAX_BYTES or not rows:
            return page
        rows = rows[: len(rows) // 2]


def _images(result: AuditResult) -> dict[str, str]:
    images, rates = {}, result.rates
    if result.neighbourhoods:
        images["map"] = charts.row_map(result.neighbourhoods.map)
    if result.scores:
        images["scores"] = charts.scores(result.scores.score_histogram, result.scores.threshold)
    if result.separability:
        images["edges"] = charts.cut_edges(result.separability, None)
    if rates and rates.noise_rate.known:
        limit = None if result.verdict is None else result.verdict.max_noise_rate
        by_class = rates.by == result.record.label
        images["classes"] = charts.rates(
            rates.classes, limit if by_class else None, rates.noise_rate
        )
        if rates.segments:
            images["segments"] = charts.rates(rates.segments, limit, rates.noise_rate)
        if rates.confusions:
            images["confusions"] = charts.pairs(rates.confusions, charts.CONFUSIONS)
    return images
