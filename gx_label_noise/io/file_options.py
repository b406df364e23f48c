"""How a file is laid out. Nothing is guessed from its contents."""

import codecs
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from gx_label_noise.errors import LabelAuditError

FORMATS = ("csv", "tsv", "parquet", "jsonl", "excel")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
_SUFFIXES = {
    **{"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv"},
    **{".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel"},
    **{".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"},
}


def format_of(path: str | PathLike[str]) -> str:
    """The format that a file's name stands for. Standard input is CSV."""
    name = Path(str(path).lower())
    suffix = (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix
    if suffix not in _SUFFIXES:
        raise LabelAuditError(
            f"{path} is not named like a known format. Use .csv, .tsv, .parquet, .jsonl or .xlsx, "
            "or for the input give --format."
        )
    return _SUFFIXES[suffix]


@dataclass(frozen=True)
class FileOptions:
    format: str | None = None
    separator: str | None = None
    decimal: str = "."
    thousands: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    encoding: str = "utf-8"
    sheet: str | None = None
    header_row: int = 1

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding)
        except LookupError as error:
            raise LabelAuditError(
                f"{self.encoding!r} is not an encoding. Try utf-8 or cp1252."
            ) from error
        marks = self.separator_for("csv"), self.decimal, self.thousands or " "
        if any(len(mark) != 1 for mark in marks) or self.decimal == self.thousands:
            raise LabelAuditError(
                "--separator, --decimal and --thousands each take one character (or \\t for a tab), "
                "and the last two must differ."
            )

    def separator_for(self, kind: str) -> str:
        return (self.separator or ("\t" if kind == "tsv" else ",")).replace("\\t", "\t")

    def for_another_file(self) -> "FileOptions":
        """A second file is written in the same way, but has its own format and sheet."""
        return replace(self, format=None, sheet=None)

    @property
    def text_encoding(self) -> str:
        """UTF-8 may start with the mark that Excel writes."""
        return "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
