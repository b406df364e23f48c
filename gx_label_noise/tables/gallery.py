"""Images for a page. Each is decoded and written anew, so no other kind of file can reach a page."""

import base64
import io
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gx_label_noise.tables.images import (
    Scale,
    UnreadableImage,
    content_of,
    decoded,
    holds_images,
    scale_of,
)

MAX_PAGE_BYTES = 24_000_000
"""Of all the images on a review page."""
MAX_PAGE_ROWS = 1000
"""With more, each row's share of those bytes would be too small to judge an image by."""
_LARGE_SIDE = 640
"""Enough to fill most of a screen when it is enlarged."""
_SMALL_SIDE = 128
_QUALITY = 75
_NEIGHBOURS_SHARE = 0.4
"""Of a row's bytes, for all of its neighbours together."""


class Gallery(NamedTuple):
    """A table's columns of images, and how many bytes a page has for each row."""

    columns: Sequence[Hashable]
    folder: Path | None
    scale: Scale | None
    row_bytes: float = 0

    @classmethod
    def of(
        cls, rows: pd.DataFrame, folder: Path | None, known: Sequence[Hashable] = ()
    ) -> "Gallery":
        """`known` hold images whatever their cells look like."""
        names = [name for name in rows if name in known or holds_images(rows[name])]
        return cls(names, folder, scale_of((rows[name] for name in names), folder))

    def within(self, page_bytes: float, n_rows: int) -> "Gallery":
        return self._replace(row_bytes=page_bytes / max(1, n_rows))

    def large(self, rows: pd.DataFrame) -> list[tuple[str, ...]]:
        """For each row, its images as data URIs. One that cannot be read is "", so that a page can say so."""
        return self._of_rows(rows, _LARGE_SIDE, self.row_bytes * (1 - _NEIGHBOURS_SHARE))

    def small(self, rows: pd.DataFrame, n_in_a_row: int) -> list[tuple[str, ...]]:
        uris = self._of_rows(rows, _SMALL_SIDE, self.row_bytes * _NEIGHBOURS_SHARE / n_in_a_row)
        return [tuple(filter(None, of_row)) for of_row in uris]

    def _of_rows(self, rows: pd.DataFrame, side: int, most_bytes: float) -> list[tuple[str, ...]]:
        if not self.columns:
            return [()] * len(rows)
        each = most_bytes / len(self.columns)
        uris = ([self._uri(cell, side, each) for cell in rows[name]] for name in self.columns)
        return [
            tuple(uri for uri in of_row if uri is not None) for of_row in zip(*uris, strict=True)
        ]

    def _uri(self, cell: Any, side: int, most_bytes: float) -> str | None:
        try:
            if (content := content_of(cell)) is None:
                return None
            image = decoded(content, self.folder, side, self.scale)
        except UnreadableImage:
            return ""
        image.info.clear()  # a comment would be written again
        while side:
            image.thumbnail((side, side))
            image.save(jpeg := io.BytesIO(), "JPEG", quality=_QUALITY, optimize=True)
            uri = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
            if len(uri) <= most_bytes:
                return uri
            side = max(image.size) * 3 // 4
        return ""
