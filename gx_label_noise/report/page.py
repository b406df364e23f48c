"""The HTML report: one file that needs no network."""

from typing import NamedTuple

import jinja2

from gx_label_noise.report import charts, words
from gx_label_noise.report.evidence import Evidence
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.assessment import Assessment
from gx_label_noise.tables.values import spell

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
    percent=words.percent,
    count="{:,.0f}".format,
    short=lambda value, most=80: (
        text if len(text := spell(value)) <= most else f"{text[:most]}\u2026"
    ),
)


class Outcome(NamedTuple):
    """`passed` is None where the labels could not be checked. `lines` say why."""

    passed: bool | None
    lines: list[str]
    limit: float | None = None


def render(
    label: str, outcome: Outcome, result: Json | None = None, found: Assessment | None = None
) -> str:
    """The report on a summary and the assessment behind it; without them, on the outcome alone."""
    template, images, rows = _environment.get_template("report.html"), {}, []
    if result is not None and found is not None:
        evidence, known = Evidence(found), result["noise_rate"]["known"]
        rows = evidence.rows()
        images = {
            "map": charts.row_map(*evidence.map()),
            "scores": charts.scores(result["score_histogram"], result["threshold"]),
            "edges": charts.cut_edges(result["separability"], None),
        }
        for kind in ("classes", "segments"):
            if known and result[kind]:
                limit = outcome.limit if kind == "segments" or result["by"] == label else None
                images[kind] = charts.rates(result[kind], limit, result["noise_rate"])
        if known and result["confusions"]:
            images["confusions"] = charts.pairs(result["confusions"], charts.CONFUSIONS)
    while True:
        page = template.render(
            label=label, outcome=outcome, result=result, images=images, rows=rows
        )
        if len(page.encode(errors="replace")) <= MAX_BYTES or not rows:
            return page
        rows = rows[: len(rows) // 2]
