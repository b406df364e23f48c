"""How a file is laid out, where the user says so. What is None is found from the file."""

import codecs
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import on_reading, without_secrets
from gx_label_noise.tables.images import image_suffixes
from gx_label_noise.wording import count_of, name_some

FORMATS = ("csv", "tsv", "parquet", "jsonl", "excel", "images", "delta", "arrow", "label-studio")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_FIRST_BYTES = 200
_SUFFIXES = {
    **{"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv"},
    **{".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel"},
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"},
}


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


def format_of(path: str | PathLike[str]) -> str:
    """The format that a file's name stands for. Standard input is CSV."""
    if Path(path).is_dir():
        return _format_of_folder(Path(path))
    name = Path(without_secrets(str(path)).lower())
    suffix = (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix
    if suffix not in _SUFFIXES:
        raise LabelAuditError(
            f"{path} is not named like a known format: .csv, .tsv, .parquet, .json, .jsonl or .xlsx. "
            + on_reading("Save it as one of those, or for the input give --format.")
        )
    return _SUFFIXES[suffix]


def _format_of_folder(folder: Path) -> str:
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


@dataclass(frozen=True)
class FileOptions:
    """`lenient` text may hold bytes that its encoding lacks. With `every_annotation`, a row is a vote."""

    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    encoding: str = "utf-8"
    sheet: str | None = None
    header_row: int | None = None
    lenient: bool = False
    every_annotation: bool = False

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding)
        except LookupError as error:
            raise LabelAuditError(
                f"--encoding {self.encoding!r} is not an encoding. Try utf-8 or cp1252."
            ) from error
        marks = [
            mark for mark in (self.delimiter, self.decimal, self.thousands) if mark is not None
        ]
        if any(len(mark) != 1 for mark in marks) or self.decimal == (self.thousands or ""):
            raise LabelAuditError(
                "--separator, --decimal and --thousands each take one character (or \\t for a tab), "
                "and the last two must differ."
            )

    @property
    def delimiter(self) -> str | None:
        return self.separator and self.separator.replace("\\t", "\t")

    def for_another_file(self) -> "FileOptions":
        """A second file is written in the same way, but has its own format and sheet."""
        return replace(self, format=None, sheet=None, every_annotation=False)
