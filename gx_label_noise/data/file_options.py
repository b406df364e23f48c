"""How a file is laid out, where the user says so. What is None is found from the file."""

import codecs
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from gx_label_noise.errors import LabelAuditError, on_reading, without_secrets

FORMATS = ("csv", "tsv", "parquet", "jsonl", "excel", "images", "delta", "arrow", "label-studio")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_SUFFIXES = {
    **{"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv"},
    **{".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel"},
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"},
}


def format_of(path: str | PathLike[str]) -> str:
    """The format that a file's name stands for. Standard input is CSV."""
    if Path(path).is_dir():
        from gx_label_noise.data.data_file import format_of_folder  # slow to import

        return format_of_folder(Path(path))
    name = Path(without_secrets(str(path)).lower())
    suffix = (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix
    if suffix not in _SUFFIXES:
        raise LabelAuditError(
            f"{path} is not named like a known format: .csv, .tsv, .parquet, .json, .jsonl or .xlsx. "
            + on_reading("Save it as one of those, or for the input give --format.")
        )
    return _SUFFIXES[suffix]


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
        marks = [m for m in (self.delimiter, self.decimal, self.thousands) if m is not None]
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
