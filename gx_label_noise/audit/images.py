"""A table's columns of images: which they are, their vectors, and those that cannot be read."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from gx_label_noise.data.images import UnreadableImage, content_of, decoded, digest_of, scale_of
from gx_label_noise.data.keys import row_names
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, setting
from gx_label_noise.features.pretrained import IMAGES, Pictures
from gx_label_noise.findings import Finding
from gx_label_noise.wording import name_some, not_assessed

NAMED_IMAGES = 20
"""The unreadable images that a finding names. `Audit.rows` shows all of them as unassessed."""
_OUTLINE_SIDE = 12
"""A crop of a twentieth then shifts an image by about half a pixel."""
_DECODED_SIDE = 20 * _OUTLINE_SIDE
OUTLINE_WIDTH = 3 * _OUTLINE_SIDE**2


def how_to_encode(names: Sequence[Hashable]) -> str:
    return (
        f"Column {name_some(names)} holds images, which need a pretrained model. "
        f"Give {setting('image_encoder', IMAGES.example)}, which is downloaded once. "
        'It runs with the extra that pip install ".[images]" adds.'
    )


def described_problems(
    rows: pd.DataFrame, problems: Sequence[tuple[int, Hashable, str]], ids: Sequence[Hashable]
) -> list[str]:
    """Each image that cannot be read, by its row's name and in that order."""
    names = row_names(rows, ids) if problems else []
    return sorted(f"that of row {names[place]} {problem}" for place, _, problem in problems)


def on_unreadable_images(n_images: int, named: Sequence[str]) -> Finding:
    listed = "; ".join(named) + f"; and {n_images - len(named):,} more" * (n_images > len(named))
    lead = not_assessed(n_images, "image", "that cannot be read").removesuffix(".")
    return Finding("unreadable_images", f"{lead}: {listed}.")


def require_some_readable(
    pictures: Pictures, rows: pd.DataFrame, name: Hashable, ids: Sequence[Hashable]
) -> None:
    results = pictures(rows[name])
    if any(isinstance(each, np.ndarray) for each in results):
        return
    problems = [(at, name, each) for at, each in enumerate(results) if isinstance(each, str)]
    examples = "; ".join(described_problems(rows, problems, ids)[:3]) or "every cell is blank"
    raise LabelAuditError(
        f"No image of column {name!r} can be read: {examples}. A cell holds an image, or the path of a "
        f"file, which starts from {pictures.folder or 'the working folder'} unless it is absolute.",
        "no_features",
    )


def by_content(rows: pd.DataFrame, names: Sequence[Hashable], folder: Path | None) -> pd.DataFrame:
    """With a digest in place of each image, so that equal images are equal whatever their paths."""

    def digest(cell: Any) -> str | None:
        with suppress(UnreadableImage):
            content = content_of(cell)
            return None if content is None else digest_of(content, folder).hex()
        return None

    rows = rows.copy(deep=False)
    for name in names:
        rows[name] = list(map(digest, rows[name]))
    return rows


def outlines(cells: pd.Series, folder: Path | None) -> Array:
    """(rows, `OUTLINE_WIDTH`) each image as a few blurred pixels; NaN if it cannot be read.

    Resizing, compression and a slight crop hardly move these. A model's vector follows the sharpness,
    and is as near to another photograph of the same thing.
    """
    pixels = np.zeros((len(cells), _OUTLINE_SIDE, _OUTLINE_SIDE, 3))
    scale = scale_of([cells], folder)
    for place, content in enumerate(map(content_of, cells)):
        try:
            if content is not None:
                image = decoded(content, folder, _DECODED_SIDE, scale)
                pixels[place] = np.asarray(image.resize(pixels.shape[1:3], Image.Resampling.BOX))
        except UnreadableImage:
            pixels[place] = np.nan
    blurred = ndimage.gaussian_filter(pixels, (0, 1, 1, 0), mode="nearest").reshape(len(cells), -1)
    centred = blurred - blurred.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9))
