"""CSV, TSV and JSON files. A corrected copy keeps every other byte."""

import codecs
import csv
import io
import json
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import webencodings

from gx_label_noise.data.cells import Written, decimal_in
from gx_label_noise.data.data_file import SEARCHED_ROWS, DataFile, Edits, header_naming, n_filled
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.places import MAX_FILE_BYTES, require_width
from gx_label_noise.data.values import as_json
from gx_label_noise.errors import LabelAuditError, on_reading
from gx_label_noise.wording import spell

_SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_BATCH_CELLS = 1_000_000
_Record = tuple[list[str], int, int]
"""A row's cells, its first line, and the line after its last."""


def separator_of(lines: list[str], label: str) -> str:
    """The one by which a header names the label. If none does, the widest reading makes the best message."""

    def fit(separator: str) -> tuple[bool, int]:
        rows = list(islice(csv.reader(lines, delimiter=separator), SEARCHED_ROWS))
        place = header_naming(label, rows)
        return place is not None, len(rows[place or 0])

    return max(_SEPARATORS, key=fit)


def _has_plain_tabs(lines: list[str], separator: str) -> bool:
    """Many programs write tab-separated text with no quoting. If every line has as many tabs, none is quoted."""
    if separator != "\t" or not any('"' in line for line in lines):
        return False
    return len({line.count(separator) for line in lines if line.strip()}) == 1


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


class _TextFile(DataFile):
    """A file's text, and what it takes to write the same bytes again."""

    def __init__(self, data: bytes, options: FileOptions) -> None:
        """A byte order mark names its own encoding."""
        codec = codecs.lookup(options.encoding.lower().removesuffix("-sig"))
        given = webencodings.Encoding(codec.name, codec)
        errors = "replace" if options.lenient else "strict"
        try:
            self._text, self._encoding = webencodings.decode(data, given, errors)
        except UnicodeError as error:
            is_utf8 = codec.name == "utf-8"
            other = "cp1252 for a file from Windows" if is_utf8 else "utf-8, or another"
            raise LabelAuditError(
                f"The file is not {options.encoding} text ({error}). "
                + on_reading(f"Save it as UTF-8, or give its --encoding: {other}.")
            ) from error
        marks = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
        self._mark = next(filter(data.startswith, marks), b"")

    def _encoded(self, pieces: list[str]) -> bytes:
        return self._mark + "".join(pieces).encode(self._encoding.codec_info.name)


class DelimitedFile(_TextFile):
    """It remembers each row's lines, so that a copy keeps every other byte."""

    def __init__(
        self, data: bytes, options: FileOptions, label: str, separator: str | None = None
    ) -> None:
        super().__init__(data, options)
        self._lines = list(io.StringIO(self._text, newline=""))
        if not self._text.strip():
            raise LabelAuditError("The file has no rows.", "no_rows")
        require_width(max(map(self._lines[0].count, _SEPARATORS)) + 1)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
        self._separator = separator or separator_of(self._lines, label)
        self.has_comma_cells = self._separator == ","
        self._quoted = not _has_plain_tabs(self._lines, self._separator)
        self._spaced = False
        self._decimal = "," if options.thousands == "." else options.decimal
        first = list(islice(self._records(0), max(SEARCHED_ROWS, options.header_row or 0)))
        place = self._find_header([cells for cells, *_ in first], label, options)
        if place >= len(first):
            raise LabelAuditError("The file ends before --header-row.", "no_rows")
        header, start, _ = first[place]
        self._spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
        self._starts, self._ends = array("q"), array("q")
        self.cells = self._read(start)

    def _records(self, start: int) -> Iterator[_Record]:
        """From that line on."""
        reader = csv.reader(
            islice(self._lines, start, None),
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE,
            skipinitialspace=self._spaced,
            strict=True,
        )
        first = start
        try:
            for cells in reader:
                cells = cells if self._quoted else list(map(_unquoted, cells))
                yield cells, first, start + reader.line_num
                first = start + reader.line_num
        except csv.Error as error:
            raise LabelAuditError(
                f"A quote that opens in line {first + 1:,} is not closed at the end of a cell ({error}). "
                "Close it, or put that cell in quotes and double the quote inside it."
            ) from error

    def _read(self, start: int) -> pd.DataFrame:
        records = self._records(start)
        header = next(records)[0]
        require_width(len(header))
        rows, batches = self._rows(records, len(header)), []
        while batch := list(islice(rows, max(1, _BATCH_CELLS // len(header)))):
            by_column = zip(*batch, strict=True)
            batches.append([pa.array(column, pa.large_string()) for column in by_column])
        parts = ([batch[at] for batch in batches] for at in range(len(header)))
        arrays = (pa.chunked_array(each, pa.large_string()) for each in parts)
        columns = (pd.array(each, "string[pyarrow]") for each in arrays)
        index = pd.RangeIndex(1, len(self._starts) + 1)
        return pd.DataFrame(dict(enumerate(columns)), index).set_axis(header, axis=1)

    def _rows(self, records: Iterator[_Record], width: int) -> Iterator[list[str]]:
        for cells, first, after in records:
            if len(cells) <= 1 and not n_filled(cells):
                continue
            if len(cells) > width and n_filled(cells[width:]):
                raise LabelAuditError(
                    f"Line {first + 1:,} has {len(cells):,} cells, and the header has {width:,}. "
                    f"Put text that holds {self._separator!r} in double quotes. "
                    + on_reading("If the cells are split by another character, give --separator.")
                )
            self._starts.append(first)
            self._ends.append(after)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]

    def corrected(self, edits: Edits) -> bytes:
        lines = self._lines.copy()
        for row in edits.labels.keys() | edits.dropped:
            first, after = self._starts[row - 1], self._ends[row - 1]
            record = "".join(lines[first:after])
            lines[first:after] = [""] * (after - first)
            if row not in edits.dropped:
                lines[first] = self._with_cell(record, edits.column, edits.labels[row])
        return self._encoded(lines)

    def _decimal_beside(self, column: int) -> str:
        """The column's own decimal mark, or if it shows none, the one that it was read with."""
        own = Written.among(self.cells.iloc[:, column].str.strip()).decimal
        return own or decimal_in((each for _, each in self.cells.items()), FileOptions()) or "."

    def _with_cell(self, record: str, column: int, label: Any) -> str:
        """The cell keeps its quotes, and gains them if its new value needs them."""
        separator, padding = re.escape(self._separator), " *" * self._spaced
        cell = (r'(?:"(?:[^"]|"")*")?' if self._quoted else "") + rf"[^{separator}\r\n]*"
        found = list(re.finditer(rf"{padding}({cell})(?:{separator}|[\r\n]*\Z)", record))[column]
        value = "" if label is None else spell(label)
        if isinstance(label, float):
            self._decimal = self._decimal or self._decimal_beside(column)
            value = value.replace(".", self._decimal)
        needs_quotes = self._quoted and re.search(rf'[{separator}"\r\n]', value)
        if needs_quotes or _QUOTED.fullmatch(found[1].rstrip()):
            value = '"' + value.replace('"', '""') + '"'
        return record[: found.start(1)] + value + record[found.end(1) :]


# The standard reader, since pandas' turns "007" and large ids into numbers.
_value_at = json.JSONDecoder().raw_decode
_BETWEEN = re.compile(r"[\s,:]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _has_half_a_character(record: Any) -> bool:
    return bool(re.search("[\ud800-\udfff]", json.dumps(record, ensure_ascii=False)))


def _after_gap(text: str, place: int) -> int:
    gap = _BETWEEN.match(text, place)
    assert gap
    return gap.end()


def _holds_a_table(record: dict[str, Any]) -> bool:
    """As pandas saves one by default: each key leads to a whole column."""
    return bool(record) and all(isinstance(value, dict | list) for value in record.values())


class JsonFile(_TextFile):
    """It remembers where each object lies, so that a copy keeps every other byte."""

    def __init__(self, data: bytes, options: FileOptions) -> None:
        super().__init__(data, options)
        self._spans: list[tuple[int, int]] = []
        self.records = records = list(self._objects())
        if len(records) == 1 and _holds_a_table(records[0]) and "annotations" not in records[0]:
            raise LabelAuditError(
                "It holds one object, and not a row for each example. Save a list of objects, as "
                'pandas does with orient="records".'
            )
        require_width(len(set().union(*records)))
        self.cells = pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1), dtype=object)

    def _objects(self) -> Iterator[dict[str, Any]]:
        text = self._text.rstrip()
        place, end = _after_gap(text, 0), len(text)
        if text.startswith("[", place) and text.endswith("]"):
            place, end = _after_gap(text, place + 1), end - 1
        while place < end:
            try:
                record, after = _value_at(text, place)
                if not isinstance(record, dict):
                    raise json.JSONDecodeError("each row must be one, in braces", text, place)
                if _SURROGATE.search(text, place, after) and _has_half_a_character(record):
                    why = "it holds half of a character, such as \\ud83d; mend or remove that"
                    raise json.JSONDecodeError(why, text, place)
            except json.JSONDecodeError as error:
                raise LabelAuditError(
                    f"Line {error.lineno:,} is not one JSON object: {error.msg}."
                ) from error
            self._spans.append((place, after))
            yield record
            place = _after_gap(text, after)

    def corrected(self, edits: Edits) -> bytes:
        """Each kept object is followed by what followed it, and the last by the file's own ending."""
        text, name, spans = self._text, self.cells.columns[edits.column], self._spans
        pieces = [text[: spans[0][0]]]
        following = [start for start, _ in spans[1:]] + [len(text)]
        for row, ((start, end), next_start) in enumerate(zip(spans, following, strict=True), 1):
            if row not in edits.dropped:
                record = text[start:end]
                if row in edits.labels:
                    record = _with_value(record, name, as_json(edits.labels[row]))
                pieces += [record, text[end:next_start]]
        return self._encoded([*(pieces[:-1] or pieces), text[spans[-1][1] :]])


def _with_value(record: str, name: str, value: Any) -> str:
    """A label that was a list of one stays so, and text stays as escaped as the rest."""
    place = _after_gap(record, 1)
    while record[place] != "}":
        key, after_key = _value_at(record, place)
        start = _after_gap(record, after_key)
        old, end = _value_at(record, start)
        if key == name:
            new = [value] if isinstance(old, list) and not isinstance(value, list) else value
            written = json.dumps(new, ensure_ascii="\\u" in record)
            record, end = record[:start] + written + record[end:], start + len(written)
        place = _after_gap(record, end)
    return record
