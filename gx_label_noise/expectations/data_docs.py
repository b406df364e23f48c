"""Blocks for Data Docs. GX inserts templates and table cells as raw HTML, so all text is escaped."""

import html
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlparse
from urllib.request import url2pathname

from great_expectations.render import RenderedStringTemplateContent, RenderedTableContent

from gx_label_noise.data.output import Output
from gx_label_noise.expectations.compat import PARAMETER, is_parameter
from gx_label_noise.report import charts, words
from gx_label_noise.results.result import AuditResult, Json
from gx_label_noise.results.sections import ConflictingRow, ListedRow
from gx_label_noise.wording import count_of, exact_percent, label_text, score_text, spell

_IN_PRINT = (
    "<style>@media print { td .show-scrollbars, .fixed-table-body "
    "{ max-height: none !important; height: auto !important; overflow: visible !important } }</style>"
)
"""GX scrolls a cell that is taller than the screen, and a printer would cut it there."""


def escape(value: object) -> str:
    """GX would also read `$name` as a parameter, and doubled signs as one."""
    return html.escape(spell(value)).replace("$", "&#36;")


def _block(markup: str, tag: str, *classes: str) -> RenderedStringTemplateContent:
    template = {"template": markup, "params": {}, "tag": tag, "styling": {"classes": list(classes)}}
    return RenderedStringTemplateContent(string_template=template)


def text(content: str, tag: str = "span", *classes: str) -> RenderedStringTemplateContent:
    return _block(escape(content), tag, *classes)


def shown(value: Any, form: Callable[[Any], str] = exact_percent) -> str:
    """A field's value in a sentence. On a suite's page a parameter has no value yet."""
    return f"the parameter {value[PARAMETER]}" if is_parameter(value) else form(value)


def condition_text(given: Any) -> str:
    parts = given if isinstance(given, dict | str) else given.dict()
    if isinstance(parts, str):
        return parts
    if "conditions" in parts:
        return "(" + f" {parts['type']} ".join(map(condition_text, parts["conditions"])) + ")"
    if "column" not in parts:
        return str(parts.get("pass_through_filter", parts))
    name = parts["column"]["name"]
    if "is_null" in parts:
        return f"{name} is {'' if parts['is_null'] else 'not '}null"
    operator = getattr(parts["operator"], "value", parts["operator"])
    other = parts["other_column"]["name"] if "other_column" in parts else repr(parts["parameter"])
    return f"{name} {operator} {other}"


def error_message(info: Json) -> str | None:
    """Why a check could not run. GX nests the error of a metric under the metric's id."""
    flat = info if "raised_exception" in info else next(iter(info.values()), None)
    return str(flat["exception_message"]) if flat and flat["raised_exception"] else None


def error(info: Json) -> list[Any]:
    """That reason, without GX's traceback."""
    if (message := error_message(info)) is None:
        return []
    return [text(f"Could not check: {message}", "p", "text-danger", "font-weight-bold")]


def _worst_rows(rows: Sequence[ListedRow], *, scored: bool) -> RenderedTableContent:
    lines = []
    for rank, row in enumerate(rows, 1):
        line = [*row.id.values(), label_text(row.label), label_text(row.suggested_label)]
        number = [row.conflict] if isinstance(row, ConflictingRow) else []
        lines.append([*number, rank, *line, score_text(row.score)] if scored else line)
    header = [*rows[0].id, "Given label", "Suggested label" if scored else "Neighbours' label"]
    conflict = ["Conflict"] if isinstance(rows[0], ConflictingRow) else []
    header = [*conflict, "Rank", *header, "Score"] if scored else header
    return RenderedTableContent(
        header_row=[escape(name) for name in header],
        table=[[escape(cell) for cell in line] for line in lines],
        styling={"body": {"classes": ["table-bordered", "table-sm", "mt-3"]}},
    )


def _caption(result: AuditResult) -> str:
    """Says whether the list is whole."""
    n_listed = len(result.worst_rows or ())
    if result.conflicts:
        total, what = result.conflicts.n_conflicting, "conflicting row"
    elif result.votes:
        total, what = result.votes.n_items, "item"
    elif result.scores:
        total, what = result.scores.statuses.suspect, "suspect"
    else:
        return f"A partial list: the {count_of(n_listed, 'row')} with the most cut edges."
    if n_listed == total:
        return f"All {count_of(total, what)}, worst first."
    return f"A partial list: {n_listed:,} of {count_of(total, what)}, worst first."


def _charts(result: AuditResult, given: Json) -> Iterator[tuple[str, charts.Chart]]:
    """The charts of what one expectation found, each after its description."""
    limit = given.get("max_value")
    if result.spot_check:
        title = "What the spot check proves, beside the limit"
        yield title, charts.spot_check(result.spot_check, limit)
    elif votes := result.votes:
        yield "Annotators side by side", charts.annotators(votes, given["max_annotator_error"])
    elif result.separability:
        title = "Cut edge weight, beside what random labels would give"
        used = None if result.verdict is None else result.verdict.max_cut_edge_weight
        yield title, charts.cut_edges(result.separability, used or given["max_cut_edge_weight"])
    elif result.conflicts and result.conflicts.confusions:
        title = "Dissenting rows: given label \u2192 the conflict's commonest"
        yield title, charts.pairs(result.conflicts.confusions, title)
    elif (scores := result.scores) and "mostly" in given:
        yield "The spread of scores", charts.scores(scores.score_histogram, scores.threshold)
    elif rates := result.rates:
        parts, bound = rates.segments or rates.classes, given.get("bound", "estimate")
        chart = charts.rates(parts, limit, rates.noise_rate, bound, each=rates.by is not None)
        yield "Noise rates and their intervals", chart
        if rates.confusions:
            yield "Which classes are confused", charts.pairs(rates.confusions, charts.CONFUSIONS)


def evidence(result: AuditResult, given: Json) -> list[Any]:
    """Findings, charts, the worst rows, and what was done. `given` are the expectation's fields."""
    blocks: list[Any] = [_block(_IN_PRINT, "div")]
    if (verdict := result.verdict) is not None:
        # GX marks every result without success as a failure.
        lead = "Undecided. " * (verdict.state == "undecided")
        for sentences in (lead + verdict.explanation, verdict.rests_on):
            blocks.append(text(sentences, "p", "mt-2", "mb-1"))
    for finding in result.record.findings:
        blocks.append(text(finding.message, "p", "font-weight-bold", "mt-2", "mb-1"))
    for description, chart in _charts(result, given):
        image = f'<img src="{chart.uri}" alt="{escape(description)}" style="max-width:100%">'
        blocks.append(_block(image, "div", "mt-2"))
    if result.worst_rows:
        caption = f"{_caption(result)} {words.score_meaning(result)}"
        blocks.append(text(caption, "p", "mt-2", "mb-0"))
        blocks.append(_worst_rows(result.worst_rows, scored=words.has_scores(result)))
    notes = [words.method_sentence(result), *words.left_out(result.record)]
    return [*blocks, text(" ".join(notes), "p", "text-muted", "small", "mt-2")]


_MOST_LISTED = 500
_STATUS = re.compile(r"</i>\s*(Succeeded|Failed)")
"""As the overview at the top of GX's page gives it."""
_LIST = """<div id="offline-index" style="margin:2em"><h2>Validation results</h2><ul>{}</ul></div>
<script>if (window.jQuery?.fn.bootstrapTable) document.getElementById("offline-index").remove();</script>
"""


def _local_pages(addresses: Iterable[Mapping[str, Any]]) -> list[Path]:
    urls = (urlparse(site["site_url"] or "") for site in addresses)
    pages = (Path(url2pathname(url.path)) for url in urls if url.scheme == "file")
    return [page for page in pages if page.is_file()]


def link_reports(context: Any, validation: Any, reports: Mapping[str, str]) -> None:
    """Add them to the top of a validation's page in each local site. `reports` are addresses by column."""
    for page in _local_pages(context.get_docs_sites_urls(validation)) if reports else ():
        links = (
            f'<a href="{html.escape(_seen_from(page, address))}">The full report on {html.escape(column)}</a>'
            for column, address in reports.items()
        )
        banner = f'<p id="label-reports" style="margin:1em">{" | ".join(links)}</p>'
        _add_to(page, page.read_text("utf-8"), banner)


def _add_to(path: Path, page: str, markup: str) -> None:
    """GX has just written the page, and nothing of it is lost."""
    Output(path, None).write_text(page.replace("<body>", f"<body>{markup}", 1))


def _seen_from(page: Path, address: str) -> str:
    """A link between two files is relative, so that it still works once both have been moved."""
    url = urlparse(address)
    if url.scheme != "file":
        return address
    return quote(Path(os.path.relpath(url2pathname(url.path), page.parent)).as_posix())


def list_validations(context: Any) -> None:
    """Add it to each local site. It shows only where GX's table did not load."""
    for index in _local_pages(context.get_docs_sites_urls()):
        page = index.read_text("utf-8")
        page = re.sub(r'<div id="offline-index".*?</script>\n', "", page, flags=re.S)
        _add_to(index, page, _LIST.format("".join(_items(index.parent))))


def _items(site: Path) -> list[str]:
    """Newest first. A page's path is its suite, run name, run time and batch."""
    pages = [page.relative_to(site) for page in site.glob("validations/*/*/**/*.html")]
    newest = sorted(pages, key=lambda page: page.parts[-2], reverse=True)[:_MOST_LISTED]
    return [
        f'<li>{_status(site / page)} <a href="{quote(page.as_posix())}">'
        f"{html.escape(page.parts[-2])}: {html.escape('.'.join(page.parts[1:-3]))}</a></li>"
        for page in newest
    ]


def _status(page: Path) -> str:
    text = page.read_text("utf-8")
    if (status := _STATUS.search(text)) is None:
        return ""
    if status[1] == "Failed" and "Undecided. " in text:  # other checks on the page may have failed
        return '<b style="color:#96690a">Not passed</b>'
    word, colour = ("Passed", "#22784a") if status[1] == "Succeeded" else ("Failed", "#c8372d")
    return f'<b style="color:{colour}">{word}</b>'
