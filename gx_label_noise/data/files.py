"""From a path to a table: the right reader, the rows that are data, and the columns that were meant."""

import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data import places
from gx_label_noise.data.arrow import DatasetSource, class_names_in
from gx_label_noise.data.cells import PLAIN, decimal_in, typed, without_missing
from gx_label_noise.data.data_file import DataFile, skipped
from gx_label_noise.data.file_options import FileOptions, format_of
from gx_label_noise.data.image_folder import ImageFolder
from gx_label_noise.data.label_studio import StudioExport, is_studio_export, tasks_in_storage
from gx_label_noise.data.layout import require_narrow
from gx_label_noise.data.parquet import DeltaTable, ParquetFile, SavedDataset
from gx_label_noise.data.source import FrameSource, Source
from gx_label_noise.data.text_files import DelimitedFile, JsonFile
from gx_label_noise.data.values import as_text
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, on_reading, parts_of, source_columns
from gx_label_noise.findings import Finding
from gx_label_noise.wording import SEQUENCES, folded, spell

if TYPE_CHECKING:
    from gx_label_noise.kinds.base import Kind

IN_MEMORY_CELLS = 20_000_000
"""Larger Parquet tables are read in batches."""
_TOTAL = re.compile(r"(grand |sub-?)?totals?|sum|average|mean|count|summe|gesamt", re.IGNORECASE)
_LAST_ROWS = 5
_UNLIMITED = ("parquet", ".parquet", ".pq")
_ARROW_READERS = {"parquet": ParquetFile, "delta": DeltaTable, "arrow": SavedDataset}


class Wanted(NamedTuple):
    """What is wanted of a file.

    Attributes:
        named: Columns that the user named. A header may differ from them in case and spacing.
        is_parsed: Whether a column is read as numbers or dates. Others keep their text.
        kind: The kind of the label. Without one, it is read as classes are.
    """

    label: str
    named: Collection[str] = ()
    is_parsed: Callable[[str], bool] = lambda _: False
    kind: "Kind | None" = None


def open_file(path: places.Place, options: FileOptions, label: str) -> DataFile:
    """The header is the row that names `label`."""
    if places.is_url(path) and (options.format or places.name_of(path).suffix) not in _UNLIMITED:
        places.require_size(path, places.size_of(path))
    copy, scratch = places.local(path)
    kind = options.format or format_of(copy if places.is_folder(copy) else path)
    name = "Standard input" if path == "-" else path
    # The readers raise a dozen kinds of error; say which file it was.
    try:
        file = _opened(copy, kind, options, label)
    except MemoryError:
        raise
    except LabelAuditError as error:
        raise LabelAuditError(f"{name}: {error}", error.code) from error
    except Exception as error:
        cause = "No such file. Check the path." if isinstance(error, FileNotFoundError) else error
        raise LabelAuditError(f"{name} cannot be read: {cause}") from error
    file.scratch = scratch
    if path != "-":
        place = Path(copy).absolute()
        file.place = path
        file.folder = place if place.is_dir() else place.parent
    return file


def _opened(path: places.Place, kind: str, options: FileOptions, label: str) -> DataFile:
    if kind == "images":
        return ImageFolder(path, options)
    if kind in _ARROW_READERS:
        return _ARROW_READERS[kind](path)
    if kind == "label-studio" and Path(path).is_dir():
        return StudioExport(tasks_in_storage(path), label, options.every_annotation)
    if kind == "excel":
        from gx_label_noise.data.workbook import MAX_EXCEL_BYTES, Workbook  # slow to import

        return Workbook(places.contents(path, MAX_EXCEL_BYTES), options, label)
    if kind in ("jsonl", "label-studio"):
        file = JsonFile(places.contents(path), options)
        is_export = kind == "label-studio" or is_studio_export(file.records, label)
        return StudioExport(file.records, label, options.every_annotation) if is_export else file
    separator = options.delimiter or ("\t" if kind == "tsv" else None)
    return DelimitedFile(places.contents(path), options, label, separator)


def names_in(header: Collection[object], named: Collection[str]) -> list[str]:
    """The header, trimmed. A name that the user gave stands in for its only near match."""
    names = [str(name).strip() for name in header]
    for given in set(named) - set(names):
        near = [at for at, name in enumerate(names) if folded(name) == folded(given)]
        if len(near) == 1 and names[near[0]] not in named:
            names[near[0]] = given
    return names


def table_in(file: DataFile, wanted: Wanted) -> tuple[pd.DataFrame, list[Finding]]:
    """The cells without blank rows, nameless blank columns, totals and repeats of the header."""
    cells, label = file.cells, wanted.label
    names = names_in(cells.columns, [label, *wanted.named])
    blank = np.column_stack([np.ones(len(cells), bool), *(_is_blank(c) for _, c in cells.items())])
    kept = [at for at, name in enumerate(names) if name or not blank[:, at + 1].all()]
    table = cells.iloc[:, kept].set_axis([names[at] or f"Unnamed: {at}" for at in kept], axis=1)
    table = table[~blank.all(axis=1)]
    label = next((name for name in source_columns(label) if name in names), label)
    if names.count(label) != 1:
        _explain_missing(label, table)
        return table, list(file.findings)
    if (wanted.kind is None or wanted.kind.unwraps_lists) and label == wanted.label:
        table = table.assign(**{label: _without_lists_of_one(table[label])})
    labels = as_text(table[label])
    is_header = labels == cells.columns[names.index(label)]
    is_header[is_header] = (table[is_header].astype(str) == list(cells.columns[kept])).all(axis=1)
    is_total = _closing_totals(table, labels)
    headers = skipped(int(is_header.sum()), "row", "repeating the header")
    totals = skipped(int(is_total.sum()), "row", "closing the table with a total")
    return table[~is_header & ~is_total], [*file.findings, *headers, *totals]


def _without_lists_of_one(labels: pd.Series) -> pd.Series:
    """A list of one label in every row that has any is one class per row."""
    present = labels.dropna() if labels.dtype == object else ()
    if len(present) and all(isinstance(cell, SEQUENCES) and len(cell) <= 1 for cell in present):
        return labels.map(lambda cell: cell[0] if len(cell) else None, na_action="ignore")
    return labels


def _closing_totals(table: pd.DataFrame, labels: Array) -> Array:
    """Last rows that start with a word such as Total, and whose label no other row has."""
    found = np.zeros(len(table), bool)
    for place in range(max(0, len(table) - _LAST_ROWS), len(table)):
        filled = [c.strip(" :") for c in table.iloc[place] if isinstance(c, str) and c.strip()]
        is_alone = labels[place] == "" or np.sum(labels == labels[place]) == 1
        found[place] = is_alone and any(map(_TOTAL.fullmatch, filled[:1]))
    return found


def _is_blank(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.StringDtype):
        return np.asarray(column.fillna("").str.strip().eq(""), bool)
    if column.dtype == object:
        is_spaces = np.array([isinstance(c, str) and not c.strip() for c in column], bool)
        return np.asarray(column.isna() | is_spaces)
    return np.asarray(column.isna())


def _explain_missing(label: str, table: pd.DataFrame) -> None:
    """A header that is one column, or that is a row of data, is not a misspelt name."""
    names = list(map(str, table.columns))
    if not names or table.empty:
        raise LabelAuditError("The file has no rows.", "no_rows")
    if len(names) == 1:
        raise LabelAuditError(
            f"The file was read as one column, and not as a table with {label!r}. "
            + on_reading("Give --separator, or save it with a row for each example.")
        )
    are_numbers = [re.fullmatch(PLAIN, name.replace(",", ".")) is not None for name in names]
    recur = [spell(name) in as_text(table.iloc[:200, at]) for at, name in enumerate(names)]
    looks_like_data = any(recur) or (np.mean(are_numbers) > 0.5 and "." in "".join(names))
    if label not in names and looks_like_data:
        raise LabelAuditError(
            f"The file seems to have no header: its first row looks like data. Add a first line "
            f"that names the columns, {label!r} among them. "
            + on_reading("If the header is on another line, give --header-row.")
        )


def read_table(path: places.Place, options: FileOptions, wanted: Wanted) -> Source:
    """A file's table, with its rows numbered from 1."""
    return source_in(open_file(path, options, wanted.label), options, wanted)


def source_in(file: DataFile, options: FileOptions, wanted: Wanted) -> Source:
    dataset = file.dataset if isinstance(file, ParquetFile) else None
    if dataset is not None and dataset.count_rows() * len(dataset.schema) > IN_MEMORY_CELLS:
        source: Source = DatasetSource(dataset, prepare=partial(_of_batch, options, wanted))
    else:
        source = _in_memory(file, options, wanted)
    source.folder, source.place = file.folder, file.place
    source.export, source.scratch = file.export, file.scratch
    if dataset is not None:
        source.states_types, source.class_names = True, class_names_in(dataset.schema)
    return source


def _in_memory(file: DataFile, options: FileOptions, wanted: Wanted) -> FrameSource:
    names = set(names_in(file.cells.columns, wanted.named)) - {"", wanted.label}
    require_narrow(sum(map(wanted.is_parsed, names)))  # before the work on each column
    written, findings = table_in(file, wanted)
    parsed = [c for name, c in written.items() if name != wanted.label and wanted.is_parsed(name)]
    decimal = decimal_in(parsed, options) or ("." if file.has_comma_cells else None)

    def read(column: pd.Series) -> pd.Series:
        is_label = column.name in (wanted.label, *parts_of(wanted.label))
        if is_label and wanted.kind and wanted.kind.parses_numbers:
            return typed(column, options, decimal or decimal_in([column], options))
        if is_label:
            return without_missing(column, options)
        return typed(column, options, decimal) if wanted.is_parsed(str(column.name)) else column

    source = FrameSource(pd.concat([read(cells) for _, cells in written.items()], axis=1), written)
    source.notes = findings
    return source


def _of_batch(options: FileOptions, wanted: Wanted, chunk: pd.DataFrame) -> pd.DataFrame:
    names = [name for name in chunk if name == wanted.label or wanted.is_parsed(name)]
    chunk = chunk.assign(**{name: without_missing(chunk[name], options) for name in names})
    return chunk.set_axis(chunk.index + 1)
