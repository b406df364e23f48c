"""Excel workbooks. A copy changes one sheet's XML in place, so formulas keep their values."""

import io
import re
import warnings
import zipfile
from contextlib import closing
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from lxml import etree
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.datavalidation import DataValidation

from gx_label_noise.data.data_file import SEARCHED_ROWS, DataFile, Edits, header_naming, n_filled
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.places import require_width
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.findings import Finding
from gx_label_noise.wording import name_some, spell

MAX_EXCEL_BYTES = 2**27
_PLACED = re.compile(
    rb"<(\w+:)?(f|mergeCell|hyperlink|tablePart|legacyDrawing|drawing|"
    rb"conditionalFormatting|dataValidation|definedName)[ >/]"
)
"""What refers to cells by their place, and would go wrong if rows moved."""
_HOLDS_PLACES = re.compile(r"worksheets/|/workbook\.xml")
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell ref=\"([A-Z]+\d+:[A-Z]+\d+)\"")
_STRICT = b"purl.oclc.org/ooxml"


def _unescaped(cell: Any) -> Any:
    """Excel writes a carriage return as _x000D_."""
    return unescape(cell) if isinstance(cell, str) and "_x" in cell else cell


class Workbook(DataFile):
    """The sheet that was asked for, or else the longest visible one that has the label."""

    def __init__(self, data: bytes, options: FileOptions, label: str) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        if _STRICT in self._archive.read("xl/workbook.xml"):
            raise LabelAuditError(
                "It is saved as Strict Open XML, which cannot be read. Save it as an Excel Workbook."
            )
        with warnings.catch_warnings():
            # It warns of styles and rules that it skips.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            with closing(book):
                for each in book.worksheets:
                    each.reset_dimensions()  # some writers state them wrongly
                sheet = _chosen_sheet(book, label, options)
                rows = [list(map(_unescaped, row)) for row in sheet.values]
        place = self._find_header(rows, label, options)
        if not any(map(n_filled, rows[place:])):
            raise LabelAuditError("The file has no rows.", "no_rows")
        require_width(width := max(map(len, rows)))
        if len(book.sheetnames) > 1:
            message = f"The reader took the sheet {sheet.title!r}, of {name_some(book.sheetnames)}."
            self.findings = [*self.findings, Finding("skipped_lines", message)]
        self._header_row, self._part = place + 1, _part_of(sheet.title, self._archive)
        padded = [row + [None] * (width - len(row)) for row in rows[place:]]
        cells = pd.DataFrame(padded, dtype=object)
        self._merged = self._merged_rows()
        for column, first, last in self._merged:
            if first < len(cells) and column < cells.shape[1]:
                cells.iloc[first : last + 1, column] = cells.iat[first, column]
        cells = cells.mask(cells.isna(), "")
        self.cells = cells.iloc[1:].set_axis([spell(name) for name in cells.iloc[0]], axis=1)

    def _merged_rows(self) -> list[tuple[int, int, int]]:
        """Cells that span several rows below the header: their column, and their first and last row."""
        ranges = _MERGED.findall(self._archive.read(self._part))
        bounds: list[Any] = [range_boundaries(each.decode()) for each in ranges]
        return [
            (left - 1, top - self._header_row, bottom - self._header_row)
            for left, top, _, bottom in bounds
            if self._header_row < top < bottom
        ]

    def corrected(self, edits: Edits) -> bytes:
        """A dropped row is left blank if anything in the workbook refers to cells by their place."""
        for column, first, last in self._merged:
            changed = edits.dropped | (edits.labels.keys() if column == edits.column else set())
            if any(first <= row <= last for row in changed):
                raise LabelAuditError(
                    f"Rows {first + self._header_row} to {last + self._header_row} share a merged cell, so one "
                    "of them cannot be changed alone. Unmerge and fill those cells first."
                )
        book = self._archive
        sheets = (book.read(name) for name in book.namelist() if _HOLDS_PLACES.search(name))
        can_move = not any(map(_PLACED.search, sheets))
        with zipfile.ZipFile(written := io.BytesIO(), "w") as out:
            for member in book.infolist():
                content = book.read(member)
                if member.filename == self._part:
                    content = self._edited(content, edits, can_move)
                out.writestr(copy(member), content)  # writing changes a member's offset and sizes
        return written.getvalue()

    def _edited(self, content: bytes, edits: Edits, can_move: bool) -> bytes:
        sheet, number, n_gone = _parsed(content), 0, 0
        for row in list(sheet.iter("{*}row")):
            number = int(row.get("r", number + 1))
            if (place := number - self._header_row) in edits.dropped:
                _empty(row)
                n_gone += can_move
                if can_move:
                    row.getparent().remove(row)
                continue
            if place in edits.labels:
                _set(_cell_in(row, edits.column, number), edits.labels[place])
            if n_gone:
                _renumber(row, number - n_gone)
        return bytes(etree.tostring(sheet, xml_declaration=True, encoding="UTF-8", standalone=True))


def _part_of(title: str, book: zipfile.ZipFile) -> str:
    sheets = _parsed(book.read("xl/workbook.xml")).iter("{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = _parsed(book.read("xl/_rels/workbook.xml.rels"))
    target = str(next(each.get("Target") for each in links if each.get("Id") == link))
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _chosen_sheet(book: Any, label: str, options: FileOptions) -> Any:
    if options.sheet is not None:
        if options.sheet not in book.sheetnames:
            raise LabelAuditError(f"--sheet must be one of {name_some(book.sheetnames, 20)}.")
        return book[options.sheet]

    def claim(sheet: Any) -> int:
        rows = list(islice(sheet.values, SEARCHED_ROWS))
        return 0 if header_naming(label, rows) is None else len(rows)

    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    chosen = max(visible or book.worksheets, key=claim)
    if not claim(chosen) and (hidden := [each.title for each in book.worksheets if claim(each)]):
        raise LabelAuditError(
            f"Only the hidden sheet {name_some(hidden)} has a column {label!r}. To check it, give --sheet."
        )
    return chosen


def _parsed(content: bytes) -> Any:
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False, huge_tree=True))


def _cell_in(row: Any, column: int, number: int) -> Any:
    address = f"{get_column_letter(column + 1)}{number}"
    for place, cell in enumerate(row.iterfind("{*}c")):
        if cell.get("r") == address or (cell.get("r") is None and place == column):
            if cell.find("{*}f") is not None:
                raise LabelAuditError(
                    f"The label in cell {address} is a formula, which a correction would destroy. "
                    "Paste the column as values first."
                )
            return cell
    raise LabelAuditError(f"The sheet has no cell {address} to correct.")


def _set(cell: Any, value: Any) -> None:
    namespace = cell.tag.removesuffix("c")
    cell[:] = []
    if value is None:
        cell.attrib.pop("t", None)
    elif isinstance(value, bool | int | float):
        cell.set("t", "b" if isinstance(value, bool) else "n")
        etree.SubElement(cell, f"{namespace}v").text = spell(value * 1)
    else:
        cell.set("t", "inlineStr")
        text = etree.SubElement(etree.SubElement(cell, f"{namespace}is"), f"{namespace}t")
        text.text = spell(value)
        text.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _empty(row: Any) -> None:
    """Formulas stay, since other cells may share them, but lose their values."""
    for cell in row.iterfind("{*}c"):
        cell[:] = cell.findall("{*}f")
        cell.attrib.pop("t", None)


def _renumber(row: Any, number: int) -> None:
    row.set("r", str(number))
    for cell in row.iterfind("{*}c[@r]"):
        cell.set("r", f"{cell.get('r').rstrip('0123456789')}{number}")


_EXCEL_ROWS = 1_048_575
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def write_workbook(table: pd.DataFrame, path: Path, choices: dict[str, tuple[str, ...]]) -> None:
    """Every string becomes a text cell, which Excel neither runs nor turns into a number."""
    if len(table) > _EXCEL_ROWS:
        raise LabelAuditError(
            f"Excel holds {_EXCEL_ROWS:,} rows and there are {len(table):,}. Write a .csv."
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    sheet.freeze_panes = "A2"
    for place, name in enumerate(table.columns, 1):
        letter = get_column_letter(place)
        sheet.column_dimensions[letter].width = 18
        if name in choices:
            listed = f'"{",".join(choices[name])}"'
            rule = DataValidation(type="list", formula1=listed, allow_blank=True)
            rule.add(f"{letter}2:{letter}{len(table) + 2}")
            sheet.data_validations.append(rule)

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", value) or None)
        text.data_type, text.number_format = "s" if value else "n", "@"
        return text

    cells = table.astype(object).where(table.notna(), None)
    for row in [table.columns, *cells.itertuples(index=False)]:
        sheet.append([cell(value) for value in row])
    # openpyxl leaves its archive open if the disk fills, and Python then prints a traceback.
    book.save(content := io.BytesIO())
    path.write_bytes(content.getvalue())
