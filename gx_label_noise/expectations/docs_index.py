"""Additions to local Data Docs: links to the reports, and an index that needs no scripts from the network."""

import html
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlparse
from urllib.request import url2pathname

from gx_label_noise.data.output import Output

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
        page = re.sub(
            r'<div id="offline-index".*?</script>\n', "", index.read_text("utf-8"), flags=re.S
        )
        listed = _LIST.format("".join(_items(index.parent)))
        _add_to(index, page, listed)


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
