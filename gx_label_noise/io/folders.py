"""The files in a folder, and what kind of table they make."""

import os
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.images import image_suffixes
from gx_label_noise.wording import count_of, name_some

_FIRST_BYTES = 200


def files_under(folder: str | PathLike[str]) -> Iterator[Path]:
    """Hidden files and folders are left out. A linked folder is entered once."""
    entered = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def format_of_folder(folder: Path) -> str:
    if (folder / "_delta_log").is_dir():
        return "delta"
    if (folder / "state.json").is_file():
        return "arrow"
    files = sorted(files_under(folder))
    suffixes = Counter(file.suffix.lower() for file in files)
    if suffixes.keys() & {".parquet", ".pq", ".parq"}:
        return "parquet"
    if suffixes.keys() & image_suffixes():
        return "images"
    # Spark's parts and Label Studio's annotations have no suffix. Spark's own files start with _.
    parts = [file for file in files if not file.name.startswith("_")]
    if parts and not (folder / "dataset_dict.json").is_file():
        with parts[0].open("rb") as first:
            start = first.read(_FIRST_BYTES)
        if start.startswith(b"PAR1"):
            return "parquet"
        if parts[0].stem.isdecimal() and start.startswith(b"{") and b'"id"' in start:
            return "label-studio"
    held = ", ".join(
        count_of(n, f"{suffix or 'other'} file") for suffix, n in suffixes.most_common(3)
    )
    inside = sorted(each.name for each in folder.iterdir() if each.is_dir() and each.name[0] != ".")
    raise LabelAuditError(
        f"The folder {folder} holds {held or 'no file'}, and is no table. A folder is read if it holds Parquet "
        "parts, images, a Delta table, a saved Hugging Face data set or Label Studio's annotations. "
        + (f"Name one of its folders, {name_some(inside)}." if inside else "Name one file.")
    )
