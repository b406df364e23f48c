"""A list of validations for the index of Data Docs, whose own table needs scripts from the network."""

import html
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlparse
from urllib.request import url2pathname

from gx_label_noise.io.output import write_text

_MOST_LISTED = 500
_LIST = """<div id="offline-index" style="margin:2em"><h2>Validation results</h2><ul>{}</ul></div>
<script>if (window.jQuery?.fn.bootstrapTable) document.getElementById("offline-index").remove();</script>
"""


def list_validations(context: Any) -> None:
    """Add it to each local site. It shows only where GX's table did not load."""
    for site in context.get_docs_sites_urls():
        address = urlparse(site["site_url"] or "")
        index = Path(url2pathname(address.path))
        if address.scheme == "file" and index.is_file():
            page = index.read_text("utf-8")
            page = re.sub(r'<div id="offline-index".*?</script>\n', "", page, flags=re.S)
            listed = _LIST.format("".join(_items(index.parent)))
            write_text(page.replace("<body>", f"<body>{listed}", 1), index)


def _items(site: Path) -> list[str]:
    """Newest first. A page's path is its suite, run name, run time and batch."""
    pages = [page.relative_to(site) for page in site.glob("validations/*/*/**/*.html")]
    newest = sorted(pages, key=lambda page: page.parts[-2], reverse=True)[:_MOST_LISTED]
    return [
        f'<li><a href="{quote(page.as_posix())}">'
        f"{html.escape(page.parts[-2])}: {html.escape('.'.join(page.parts[1:-3]))}</a></li>"
        for page in newest
    ]
