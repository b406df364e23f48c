"""Cells that hold an image: a path, encoded bytes, a Hugging Face {bytes, path} pair or a PIL image."""

import base64
import hashlib
import io
import math
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from os import PathLike, fspath
from os.path import isfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from PIL import Image, ImageOps

from gx_label_noise.data.places import is_url
from gx_label_noise.wording import BYTES, is_pil_image, spell

MAX_PIXELS = 80_000_000
"""Decoding this many takes 240 MB."""
MAX_BYTES = 2**27
_NO_PHOTOGRAPHS = {"EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
"""Pillow knows these, and needs an outside program or a handler to decode them."""
_PROBED_CELLS = 200
_LEAST_SHARE = 0.5
"""A column holds images if this share of its filled cells look like one. The others are named later."""


class UnreadableImage(Exception):
    """Its message completes the sentence "The image ..."."""


Scale = tuple[float, float]
"""In images of more than 8 bits, the values that become black and white."""


@cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in Image.OPEN if name not in _NO_PHOTOGRAPHS)


@cache
def image_suffixes() -> tuple[str, ...]:
    return tuple(end for end, name in Image.registered_extensions().items() if name in _formats())


def content_of(cell: Any) -> Any:
    """A PIL image, bytes or the text of a path. None for a blank cell."""
    if isinstance(cell, Mapping):
        return content_of(cell.get("bytes")) or content_of(cell.get("path"))
    if isinstance(cell, str | PathLike):
        return str(fspath(cell)).strip() or None
    if isinstance(cell, BYTES):
        return cell if len(cell) else None
    return cell if is_pil_image(cell) else None


def looks_like_image(cell: Any) -> bool:
    """By its type, its header or its suffix. No file is opened."""
    content = content_of(cell)
    if isinstance(content, str):
        return content.lower().endswith(image_suffixes())
    if isinstance(content, BYTES):
        with suppress(UnreadableImage), _opened(content, None):
            return True
        return False
    return content is not None


def _probed(column: pd.Series) -> list[Any]:
    if column.dtype.kind in "biufMm":
        return []
    cells = column.dropna().iloc[:_PROBED_CELLS]
    return [cell for cell in cells if not isinstance(cell, str) or cell.strip()]


def holds_images(column: pd.Series) -> bool:
    cells = _probed(column)
    return bool(cells) and sum(map(looks_like_image, cells)) >= _LEAST_SHARE * len(cells)


def names_only_absent_files(column: pd.Series, folder: Path | None) -> bool:
    """Such a column may be mere file names, beside features that were made from the files."""
    contents = map(content_of, _probed(column))
    return all(isinstance(each, str) and not isfile(Path(folder or "", each)) for each in contents)


def _bytes_of(content: Any, folder: Path | None) -> bytes:
    too_large = UnreadableImage(f"is larger than {MAX_BYTES >> 20} MB")
    if isinstance(content, BYTES):
        if len(content) > MAX_BYTES:
            raise too_large
        return bytes(content)
    if is_url(content):
        raise UnreadableImage("is a URL, which is never fetched")
    # Path.is_file raises for a name that is too long, or a folder that is closed to us.
    if not isfile(file := Path(folder or "", content)):
        raise UnreadableImage("is missing")
    if file.stat().st_size > MAX_BYTES:
        raise too_large
    try:
        return file.read_bytes()
    except OSError as error:
        raise UnreadableImage(f"cannot be opened ({error.strerror})") from error


def digest_of(content: Any, folder: Path | None) -> bytes:
    """Equal for equal content, whatever a file is called."""
    data = spell(content).encode() if is_pil_image(content) else _bytes_of(content, folder)
    return hashlib.sha256(data).digest()


@contextmanager
def _opened(content: Any, folder: Path | None) -> Iterator[Image.Image]:
    """Only its header has been read. Pillow's decoders raise errors of every kind."""
    data = None if is_pil_image(content) else io.BytesIO(_bytes_of(content, folder))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # on large images, and on odd metadata
            image = content if data is None else Image.open(data, formats=_formats())
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"has more than {MAX_PIXELS:,} pixels") from error
    except MemoryError:
        raise
    except Exception as error:
        raise UnreadableImage("is truncated, or is not an image") from error


def decoded(
    content: Any, folder: Path | None, side: int, scale: Scale | None = None
) -> Image.Image:
    """Upright and in 8-bit RGB, with the shorter side reduced to about `side` pixels if it is far longer."""
    with _opened(content, folder) as opened:
        image = _as_rgb(ImageOps.exif_transpose(opened), scale)
    return image.reduce(max(1, min(image.size) // side))


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def scale_of(columns: Iterable[pd.Series], folder: Path | None) -> Scale | None:
    """One for a whole set, so that a dim image stays dimmer than a bright one. None if all have 8 bits."""
    extremes: list[Any] = []
    for content in (content_of(cell) for column in columns for cell in _probed(column)):
        with suppress(UnreadableImage), _opened(content or b"", folder) as image:
            extremes += image.convert("F").getextrema() if _is_deep(image) else ()
    extremes = list(filter(math.isfinite, extremes))
    if not extremes or min(extremes) == max(extremes):
        return None
    darkest, brightest = min(extremes), max(extremes)
    if darkest >= 0 and all(value.is_integer() for value in extremes):
        return 0.0, float(2 ** int(brightest).bit_length() - 1)  # the sensor's range
    return min(darkest, 0.0), brightest


def _as_rgb(image: Image.Image, scale: Scale | None) -> Image.Image:
    """Pillow's own conversion clips 16-bit values at 255, and drops transparency."""
    if _is_deep(image):
        image = image.convert("F")
        brightest: Any = image.getextrema()[1]
        # Saved models that have no scale were fitted on each image's own.
        usual_top = next((top for top in (1, 255, 65_535) if brightest <= top), brightest)
        black, white = scale or (0, usual_top)
        image = image.point(lambda value: (value - black) * (255 / (white - black)))
    if not image.has_transparency_data:
        return image.convert("RGB")
    ground = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(ground, image.convert("RGBA")).convert("RGB")


def in_words(cell: Any) -> str:
    """What stands for the cell in a sheet or a message: its path, if it has one."""
    content = content_of(cell)
    path = cell.get("path") if isinstance(cell, Mapping) else content
    return path if isinstance(path, str) else "(image)" * (content is not None)


def without_image_bytes(rows: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
    """Those columns, with `in_words` of each image."""
    rows = rows[list(names)].copy()
    for name in names:
        if rows[name].dtype == object and holds_images(rows[name]):
            rows[name] = list(map(in_words, rows[name]))
    return rows


MAX_PAGE_BYTES = 24_000_000
"""Of all the images on a review page."""
MAX_PICTURED_ROWS = 1000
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
        by_row = zip(*uris, strict=True)
        return [tuple(uri for uri in of_row if uri is not None) for of_row in by_row]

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
