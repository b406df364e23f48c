"""What every kind of file or folder offers: its cells as they are written, and a corrected copy."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pandas.io.common import get_handle

from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.images import image_suffixes
from gx_label_noise.errors import LabelAuditError, source_columns
from gx_label_noise.findings import Finding
from gx_label_noise.wording import count_of, folded, name_some, spell

SEARCHED_ROWS = 100


class Edits(NamedTuple):
    """Changes to rows, which are named as in the index of `DataFile.cells`.

    Attributes:
        column: The label column's place among the cells.
    """

    column: int
    labels: dict[Any, Any]
    dropped: frozenset[Any]


class DataFile(ABC):
    """A file that has been read.

    Attributes:
        cells: Nothing is converted. The index is each row's position below the header, from 1.
        folder: Where the relative paths in its cells start. None is the working folder.
        place: The path or URL that it was read from.
        export: For Label Studio's export: its control, and each task's data by its id.
        scratch: The temporary copy of a URL, which goes when nothing refers to it.
        findings: What the reader passed over or chose, for the user to know.
        n_titles: How many rows that are not blank stand above the header.
        has_comma_cells: Whether commas separate the cells, and so are unlikely to mark decimals.
    """

    cells: pd.DataFrame
    folder: Path | None = None
    place: str | PathLike[str] | None = None
    export: Any = None
    scratch: Any = None
    findings: Sequence[Finding] = ()
    n_titles = 0
    has_comma_cells = False

    @property
    def header(self) -> Sequence[str]:
        return list(self.cells.columns)

    @abstractmethod
    def corrected(self, edits: Edits) -> bytes:
        """The file's bytes, with only those changes."""

    def write_corrected(self, edits: Edits, path: Path) -> None:
        """Compressed as the name of `path` says."""
        data = self.corrected(edits)
        with get_handle(path, "wb", compression="infer", is_text=False) as out:
            out.handle.write(data)

    def _find_header(self, rows: Sequence[Sequence[Any]], label: str, options: FileOptions) -> int:
        """Its place among a file's first rows. Where none names the label, the first full one."""
        if options.header_row is not None:
            place = options.header_row - 1
        elif (named := header_naming(label, rows[:SEARCHED_ROWS])) is not None:
            place = named
        else:
            place = next(_full_rows(rows[:SEARCHED_ROWS]), 0)
        self.n_titles = sum(n_filled(row) > 0 for row in rows[:place])
        self.findings = skipped(self.n_titles, "line", "above the header")
        return place


def skipped(count: int, noun: str, which: str) -> list[Finding]:
    """A note on what a reader passed over, if there was any."""
    message = f"The reader skipped {count_of(count, noun)} {which}."
    return [Finding("skipped_lines", message)] if count else []


def n_filled(row: Iterable[Any]) -> int:
    return sum(cell is not None and bool(spell(cell).strip()) for cell in row)


def _full_rows(rows: Sequence[Sequence[Any]]) -> Iterator[int]:
    widest = max(map(n_filled, rows), default=0)
    return (place for place, row in enumerate(rows) if 2 * n_filled(row) > widest)


def header_naming(label: str, rows: Sequence[Sequence[Any]]) -> int | None:
    """The first row that names the label and is about as full as the table's rows, as no title is."""
    names = set(map(folded, source_columns(label)))
    return next((at for at in _full_rows(rows) if names.intersection(map(folded, rows[at]))), None)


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
    commonest = suffixes.most_common(3)
    held = ", ".join(count_of(n, f"{suffix or 'other'} file") for suffix, n in commonest)
    inside = sorted(each.name for each in folder.iterdir() if each.is_dir() and each.name[0] != ".")
    raise LabelAuditError(
        f"The folder {folder} holds {held or 'no file'}, and is no table. A folder is read if it holds Parquet "
        "parts, images, a Delta table, a saved Hugging Face data set or Label Studio's annotations. "
        + (f"Name one of its folders, {name_some(inside)}." if inside else "Name one file.")
    )
