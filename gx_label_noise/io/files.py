"""Reading CSV, TSV, Parquet, JSON Lines and Excel files, with pandas' readers."""

import csv
import io
import json
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
from pandas.io.common import get_handle

from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.cells import typed, without_missing
from gx_label_noise.io.file_options import FileOptions, format_of
from gx_label_noise.tables.layout import require_narrow
from gx_label_noise.wording import name_some, spell

MAX_FILE_BYTES = 2**30
MAX_EXCEL_BYTES = 2**27
MAX_PARQUET_CELLS = 250_000_000
MAX_FILE_COLUMNS = 50_000


@contextmanager
def _explained(name: str, options: FileOptions) -> Iterator[None]:
    """The readers raise a dozen kinds of error; say which file it was and which option may help."""
    try:
        yield
    except (LabelAuditError, MemoryError):
        raise
    except UnicodeError as error:
        raise LabelAuditError(
            f"{name} is not {options.encoding} text. Save it as UTF-8, or give --encoding "
            "(cp1252 or utf-16 for a file from Windows)."
        ) from error
    except pd.errors.EmptyDataError as error:
        raise LabelAuditError(f"{name} has no rows.") from error
    except pd.errors.ParserError as error:
        raise LabelAuditError(
            f"{name} cannot be split into columns: {str(error).strip()}. Give --separator or "
            "--header-row if the file uses another separator or has lines above its header."
        ) from error
    except Exception as error:
        raise LabelAuditError(f"{name} cannot be read: {error}") from error


def _too_large(name: str, limit: str) -> LabelAuditError:
    return LabelAuditError(
        f"{name} is past the limit of {limit}. Check a part of it, or load it into a database or "
        "Spark and use the expectations."
    )


def _require_width(n_columns: int) -> None:
    """pandas takes minutes to build a frame of a million columns, however few its rows."""
    if n_columns > MAX_FILE_COLUMNS:
        raise LabelAuditError(
            f"The file has {n_columns:,} columns, past the limit of {MAX_FILE_COLUMNS:,}. "
            "Save it with one row per example, and with fewer columns."
        )


def contents(path: str | PathLike[str], limit: int = MAX_FILE_BYTES) -> bytes:
    """The file's bytes, decompressed as its name says."""
    too_large = _too_large(str(path), f"{limit >> 20:,} MB")
    if path != "-" and Path(path).stat().st_size > limit:
        raise too_large
    # An open file, since pandas would fetch a path that looks like a URL.
    with sys.stdin.buffer if path == "-" else open(path, "rb") as raw:
        method = pd.io.common.infer_compression(str(path), "infer")
        with get_handle(raw, "rb", compression=method, is_text=False) as handles:
            pieces = []
            while piece := handles.handle.read(2**24):
                pieces.append(piece)
                if sum(map(len, pieces)) > limit:
                    raise too_large
    return b"".join(pieces)


def read_cells(path: str | PathLike[str], options: FileOptions) -> pd.DataFrame:
    """A file's table with nothing converted: text stays text, and blank rows stay.

    The index is each row's position below the header, from 1.
    """
    kind = options.format or format_of(path)
    with _explained("Standard input" if path == "-" else str(path), options):
        data = contents(path, MAX_EXCEL_BYTES if kind == "excel" else MAX_FILE_BYTES)
        if kind == "parquet":
            file = pq.ParquetFile(io.BytesIO(data))
            _require_width(file.metadata.num_columns)
            if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
                raise _too_large(str(path), f"{MAX_PARQUET_CELLS:,} cells")
            cells = file.read().to_pandas(integer_object_nulls=True)
            cells = cells.reset_index(drop=not any(cells.index.names))
        elif kind == "jsonl":
            records = json_records(data, options, str(path))
            _require_width(len(set().union(*records)))
            cells = pd.DataFrame(records, dtype=object)
        else:
            shared: dict[str, Any] = {
                "header": None,
                "skiprows": options.header_row - 1,
                "na_filter": False,
            }
            if kind == "excel":
                cells = pd.read_excel(
                    io.BytesIO(data), options.sheet or 0, dtype=object, engine="openpyxl", **shared
                )
            else:
                lines = io.TextIOWrapper(io.BytesIO(data), options.text_encoding)
                header = next(islice(lines, options.header_row - 1, None), "")
                _require_width(header.count(options.separator_for(kind)) + 1)
                cells = _read_delimited(data, options, kind, **shared)
            if cells.empty:
                raise pd.errors.EmptyDataError
            # The header is read as a row, since pandas would rename repeated names.
            cells = cells.iloc[1:].set_axis([spell(name) for name in cells.iloc[0]], axis=1)
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _read_delimited(data: bytes, options: FileOptions, kind: str, **shared: Any) -> pd.DataFrame:
    """Where every line holds a whole row, a quote that runs on past its line is only a character."""
    separator, text = options.separator_for(kind), data.decode(options.text_encoding)
    lines = [line for line in text.split("\n")[options.header_row - 1 :] if line.strip()]
    has_open_quote = '"' in text and any(line.count('"') % 2 for line in lines)
    literal = has_open_quote and len({line.count(separator) for line in lines}) == 1
    cells = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        dtype="string[pyarrow]",
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        **shared,
    )
    if has_open_quote and not literal:
        _require_no_swallowed_rows(cells, separator)
    return cells


def _require_no_swallowed_rows(cells: pd.DataFrame, separator: str) -> None:
    for _, column in cells.items():
        for row, cell in column[column.str.count("\n") > 2].items():
            if {line.count(separator) for line in cell.split("\n")[1:-1]} == {cells.shape[1] - 1}:
                raise LabelAuditError(
                    f"A quote that opens in row {row} takes in the {cell.count(chr(10)):,} rows after "
                    "it. Close it, or put that cell in quotes and double the quote inside it."
                )


def json_records(data: bytes, options: FileOptions, name: str) -> list[Any]:
    """The standard reader, since pandas' turns "007" and large ids into numbers."""
    records = []
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), options.text_encoding), 1):
        if line.strip():
            try:
                records.append(json.loads(line))
            except json.JSONDecodeError as error:
                raise LabelAuditError(
                    f"Line {number} of {name} is not one JSON object: {error.msg}."
                ) from error
            if not isinstance(records[-1], dict):
                raise LabelAuditError(
                    f"Line {number} of {name} is not one JSON object, as JSON Lines needs."
                )
    return records


def tidy(cells: pd.DataFrame, label: str | None = None) -> pd.DataFrame:
    """Without blank rows and nameless blank columns, and with the names' spaces trimmed."""
    blank = pd.DataFrame({at: _is_blank(column) for at, (_, column) in enumerate(cells.items())})
    names = [str(name).strip() for name in cells.columns]
    kept = [at for at, name in enumerate(names) if name or not blank[at].all()]
    table = cells.iloc[:, kept].set_axis([names[at] or f"Unnamed: {at}" for at in kept], axis=1)
    table = table[~blank.all(axis=1)] if kept else table
    if label is not None and label not in table.columns:
        _explain_missing(label, table)
    return table


def _is_blank(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").str.strip().eq("").astype(bool)
    if column.dtype == object:
        return column.isna() | column.map(
            lambda cell: isinstance(cell, str) and not cell.strip()
        ).astype(bool)
    return column.isna()


def _explain_missing(label: str, table: pd.DataFrame) -> None:
    """A header that is one column, or that stands lower down, is not a misspelt name."""
    if table.columns.empty:
        raise LabelAuditError("The file has no rows.")
    if len(table.columns) == 1:
        raise LabelAuditError(
            f"The file was read as one column, {name_some(list(table.columns))}. Give --separator "
            "if it uses another separator, or --header-row if there are lines above its header."
        )
    if (
        table.head(20)
        .map(lambda cell: isinstance(cell, str) and cell.strip() == label)
        .to_numpy()
        .any()
    ):
        raise LabelAuditError(
            f"The header with {label!r} is not the file's first row. Give --header-row."
        )


def read_table(
    path: str | PathLike[str],
    options: FileOptions,
    label: str,
    is_feature: Callable[[str], bool],
    probabilities: Collection[str],
) -> pd.DataFrame:
    """A file's table. Only features and probabilities are parsed; other columns keep their text."""
    cells = read_cells(path, options)
    names = {str(name).strip() for name in cells.columns} - {"", label, *probabilities}
    require_narrow(sum(map(is_feature, names)))  # before the work on each column

    def parsed(column: pd.Series) -> pd.Series:
        if column.name == label:
            return without_missing(column, options)
        is_parsed = column.name in probabilities or is_feature(str(column.name))
        return typed(column, options) if is_parsed else column

    return pd.concat([parsed(column) for _, column in tidy(cells, label).items()], axis=1)


def read_like(path: str | PathLike[str], table: Table) -> pd.DataFrame:
    """A reference file, parsed where `table` holds numbers, dates or vectors."""
    parsed = {
        str(c.name) for c in table.columns if c.role in ("number", "bool", "date", "embedding")
    }
    given = set(map(str, table.layout.probabilities.values()))
    return read_table(path, FileOptions(), str(table.layout.label), parsed.__contains__, given)
