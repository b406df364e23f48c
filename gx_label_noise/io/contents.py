"""A file's bytes and text, within the limits on its size."""

import codecs
import sys
import zipfile
from contextlib import ExitStack
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import webencodings
from pandas.io.common import get_handle, infer_compression

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.naming import on_reading
from gx_label_noise.wording import name_some

MAX_FILE_BYTES = 2**30
MAX_FILE_COLUMNS = 50_000


def require_width(n_columns: int) -> None:
    """pandas takes minutes to build a frame of a million columns, however few its rows."""
    if n_columns > MAX_FILE_COLUMNS:
        raise LabelAuditError(
            f"The file has {n_columns:,} columns, past the limit of {MAX_FILE_COLUMNS:,}. "
            "Save it with one row per example, and with fewer columns."
        )


def require_size(path: str | PathLike[str], n_bytes: int, limit: int = MAX_FILE_BYTES) -> None:
    if n_bytes > limit:
        raise LabelAuditError(
            f"{path} is past the limit of {limit >> 20:,} MB. Save it as Parquet, which is read in batches.",
            "too_large",
        )


def contents(path: str | PathLike[str], limit: int = MAX_FILE_BYTES) -> bytes:
    """The file's bytes, decompressed as its name says."""
    if path != "-":
        require_size(path, Path(path).stat().st_size, limit)
    with ExitStack() as stack:
        # An open file, since pandas would fetch a path that looks like a URL.
        raw = stack.enter_context(sys.stdin.buffer if path == "-" else Path(path).open("rb"))  # noqa: SIM115
        method, pieces = infer_compression(str(path), "infer"), []
        if method == "zip":
            unpacked = stack.enter_context(_only_member(raw, str(path)))
        else:
            handles = get_handle(raw, "rb", compression=method, is_text=False)
            unpacked = stack.enter_context(handles).handle
        while piece := unpacked.read(2**24):
            pieces.append(piece)
            require_size(path, sum(map(len, pieces)), limit)
    return b"".join(pieces)


def _only_member(raw: IO[bytes], name: str) -> Any:
    """Archivers add folders and hidden files of their own."""
    archive = zipfile.ZipFile(raw)
    files = [
        member
        for member in archive.namelist()
        if not member.endswith("/") and not PurePosixPath(member).name.startswith(".")
    ]
    if len(files) != 1:
        raise LabelAuditError(f"{name} must hold one file, and holds {name_some(files) or 'none'}.")
    return archive.open(files[0])


class Decoded(NamedTuple):
    """A file's text, and what it takes to write the same bytes again."""

    text: str
    mark: bytes
    codec: str

    def encoded(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def decoded(data: bytes, options: FileOptions) -> Decoded:
    """A byte order mark names its own encoding."""
    codec = codecs.lookup(options.encoding.lower().removesuffix("-sig"))
    try:
        text, used = webencodings.decode(
            data,
            webencodings.Encoding(codec.name, codec),
            "replace" if options.lenient else "strict",
        )
    except UnicodeError as error:
        other = "cp1252 for a file from Windows" if codec.name == "utf-8" else "utf-8, or another"
        raise LabelAuditError(
            f"The file is not {options.encoding} text ({error}). "
            + on_reading(f"Save it as UTF-8, or give its --encoding: {other}.")
        ) from error
    marks = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
    return Decoded(text, next(filter(data.startswith, marks), b""), used.codec_info.name)
