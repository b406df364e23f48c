"""CSV and TSV files."""

import csv
import io
import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.contents import MAX_FILE_BYTES, decoded, require_width
from gx_label_noise.io.data_file import SEARCHED_ROWS, DataFile, Edits, header_in, n_filled
from gx_label_noise.io.file_options import FileOptions
from gx_label_noise.naming import on_reading
from gx_label_noise.wording import spell

_SNIFFED_LINES, _SNIFFED_LENGTH = 200, 2**19
_BATCH_CELLS = 1_000_000


def sniff_separator(lines: list[str]) -> str:
    start = "".join(line.rstrip("\r\n")[:_SNIFFED_LENGTH] + "\n" for line in lines[:_SNIFFED_LINES])
    with TemporaryDirectory() as folder, duckdb.connect() as database:
        sample = Path(folder, "start.csv")
        sample.write_text(start[:_SNIFFED_LENGTH], "utf-8", "replace")
        found = database.execute(
            "SELECT Delimiter FROM sniff_csv(?, all_varchar=true, null_padding=true, ignore_errors=true)",
            [str(sample)],
        )
        return str(found.fetchall()[0][0])


class DelimitedFile(DataFile):
    """It remembers each row's lines, so that a copy keeps every other byte."""

    def __init__(
        self, data: bytes, options: FileOptions, label: str, separator: str | None
    ) -> None:
        self._decoded = decoded(data, options)
        self._lines = list(io.StringIO(self._decoded.text, newline=""))
        if not self._decoded.text.strip():
            raise LabelAuditError("The file has no rows.", "no_rows")
        require_width(max(map(self._lines[0].count, ",;\t|")) + 1)
        self._separator = separator or sniff_separator(self._lines)
        self.has_comma_cells = self._separator == ","
        self._quoted, self._spaced = True, False

        first = list(islice(self._records(0), max(SEARCHED_ROWS, options.header_row or 0)))
        place = header_in([cells for cells, *_ in first], label, options)
        if place >= len(first):
            raise LabelAuditError("The file ends before --header-row.", "no_rows")
        self.n_titles = sum(n_filled(cells) > 0 for cells, *_ in first[:place])
        header, start, _ = first[place]
        self._spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
        self._quoted = not self._has_stray_quotes(start)
        self._starts, self._ends = array("q"), array("q")
        self.cells = self._read(start)

    def _has_stray_quotes(self, start: int) -> bool:
        """Where every line holds a whole row, a quote that runs on past its line is only a character."""
        lines = [line for line in self._lines[start:] if line.strip()]
        has_open_quote = any(line.count('"') % 2 for line in lines)
        return has_open_quote and len({line.count(self._separator) for line in lines}) == 1

    def _records(self, start: int) -> Iterator[tuple[list[str], int, int]]:
        """From that line on: each row's cells, its first line, and the line after its last."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
        reader = csv.reader(
            islice(self._lines, start, None),
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE,
            skipinitialspace=self._spaced,
        )
        first = start
        for cells in reader:
            yield cells, first, start + reader.line_num
            first = start + reader.line_num

    def _read(self, start: int) -> pd.DataFrame:
        records = self._records(start)
        header = next(records)[0]
        require_width(len(header))
        rows, batches = self._rows(records, len(header)), []
        while batch := list(islice(rows, max(1, _BATCH_CELLS // len(header)))):
            batches.append(
                [pa.array(column, pa.large_string()) for column in zip(*batch, strict=True)]
            )
        columns = (
            pd.array(
                pa.chunked_array([b[at] for b in batches], pa.large_string()), "string[pyarrow]"
            )
            for at in range(len(header))
        )
        index = pd.RangeIndex(1, len(self._starts) + 1)
        return pd.DataFrame(dict(enumerate(columns)), index).set_axis(header, axis=1)

    def _rows(
        self, records: Iterator[tuple[list[str], int, int]], width: int
    ) -> Iterator[list[str]]:
        for cells, first, after in records:
            if len(cells) <= 1 and not n_filled(cells):
                continue
            if after - first > 1:
                self._require_no_swallowed_rows(first, after, width)
            if len(cells) != width:
                if n_filled(cells[width:]):
                    raise LabelAuditError(
                        f"Line {first + 1:,} has {len(cells):,} cells, and the header has {width:,}. "
                        f"Put text that holds {self._separator!r} in double quotes. "
                        + on_reading(
                            "If the cells are split by another character, give --separator."
                        )
                    )
                cells = list(islice(chain(cells, [""] * width), width))
            self._starts.append(first)
            self._ends.append(after)
            yield cells

    def _require_no_swallowed_rows(self, first: int, after: int, width: int) -> None:
        inside = [line for line in self._lines[first + 1 : after] if line.strip()]
        never_closed = sum(line.count('"') for line in self._lines[first:after]) % 2
        look_like_rows = len(inside) > 2 and {line.count(self._separator) for line in inside} == {
            width - 1
        }
        if look_like_rows or (never_closed and after == len(self._lines)):
            raise LabelAuditError(
                f"A quote that opens in line {first + 1:,} takes in the {len(inside):,} rows after "
                "it. Close it, or put that cell in quotes and double the quote inside it."
            )

    def corrected(self, edits: Edits) -> bytes:
        lines = self._lines.copy()
        for row in edits.labels.keys() | edits.dropped:
            first, after = self._starts[row - 1], self._ends[row - 1]
            record = "".join(lines[first:after])
            kept = (
                ""
                if row in edits.dropped
                else self._with_cell(record, edits.column, edits.labels[row])
            )
            lines[first:after] = [kept] + [""] * (after - first - 1)
        return self._decoded.encoded("".join(lines))

    def _with_cell(self, record: str, column: int, label: Any) -> str:
        """The cell keeps its quotes, and gains them if its new value needs them."""
        separator, padding = re.escape(self._separator), " *" * self._spaced
        cell = (r'(?:"(?:[^"]|"")*")?' if self._quoted else "") + rf"[^{separator}\r\n]*"
        found = list(re.finditer(rf"{padding}({cell})(?:{separator}|[\r\n]*\Z)", record))[column]
        has_decimal_comma = (
            isinstance(label, float) and not self.has_comma_cells and re.search(r"\d,\d", record)
        )
        value = spell(label).replace(".", ",") if has_decimal_comma else spell(label)
        needs_quotes = found[1].startswith('"') or re.search(rf'[{separator}"\r\n]', value)
        if self._quoted and needs_quotes:
            value = '"' + value.replace('"', '""') + '"'
        return record[: found.start(1)] + value + record[found.end(1) :]
