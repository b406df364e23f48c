"""The review file on disk, as CSV or Excel, where no cell can run as a formula."""

import csv
import re
from os import PathLike
from pathlib import Path

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.datavalidation import DataValidation

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.file_options import FileOptions, format_of
from gx_label_noise.io.files import read_cells, tidy
from gx_label_noise.io.output import replacing
from gx_label_noise.io.review_sheet import HEADINGS, decisions_in, typed_over
from gx_label_noise.review.decisions import DECISIONS, Decisions
from gx_label_noise.wording import spell

_RISKY = re.compile(r"(?!-?\d+(\.\d+)?$)'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
_EXCEL_ROWS = 1_048_575


def _guard(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a CSV cell."""
    return f"'{cell}" if isinstance(cell, str) and _RISKY.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell[1:]) else cell


def guarded(sheet: pd.DataFrame) -> pd.DataFrame:
    return sheet.rename(columns=_guard).map(_guard)


def is_page(path: str | PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".html", ".htm")


def _format(path: str | PathLike[str]) -> str:
    if is_page(path):
        raise LabelAuditError(
            f"{path} is the page, and decisions stay in the browser until they are saved. Press "
            f"Save in it, and give the file that it downloads, {Path(path).stem}.csv."
        )
    if Path(path).suffix.lower() not in (".csv", ".xlsx"):
        raise LabelAuditError(f"A review file is .csv or .xlsx, or .html for a page; got {path}.")
    return format_of(path)


def _read_sheet(path: str | PathLike[str]) -> pd.DataFrame:
    decode = unescape if _format(path) == "excel" else _unguard
    try:
        cells = tidy(read_cells(path, FileOptions()), "decision")
    except LabelAuditError as error:
        if not Path(path).is_file():
            raise LabelAuditError(f"The review {path} does not exist.") from error
        raise LabelAuditError(
            f"The review {path} cannot be read. Save it as .xlsx, or as UTF-8 CSV with commas, and "
            "keep its header in the first row."
        ) from error
    cells = cells.loc[:, ~cells.columns.duplicated()].rename(columns=decode)
    return cells.astype(object).map(lambda cell: decode(spell(cell))).astype(object)


def read_decisions(path: str | PathLike[str], id_columns: list[str]) -> Decisions:
    return decisions_in(_read_sheet(path), str(path), id_columns)


def require_unreviewed(path: str | PathLike[str]) -> None:
    """Refuse to write suspects over a file that holds anything but an untouched export."""
    if is_page(path):
        return
    _format(path)
    if Path(path).is_file() and Path(path).stat().st_size:
        sheet = _read_sheet(path).reindex(columns=HEADINGS)
        if (sheet[["decision", "corrected_label"]] != "").any(axis=None) or typed_over(sheet).any():
            raise LabelAuditError(
                f"{path} holds a reviewer's decisions or other data. Name a new file."
            )


def write_review(sheet: pd.DataFrame, path: str | PathLike[str]) -> None:
    require_unreviewed(path)
    with replacing(path) as scratch:
        if _format(path) == "excel":
            write_workbook(sheet, scratch, choices={"decision": DECISIONS})
        else:
            # Quotes keep a cell whole where the spreadsheet splits on semicolons.
            guarded(sheet).to_csv(
                scratch, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC
            )


def write_workbook(
    table: pd.DataFrame, path: Path, choices: dict[str, tuple[str, ...]] | None = None
) -> None:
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
        if name in (choices or {}):
            rule = DataValidation(
                type="list", formula1=f'"{",".join((choices or {})[name])}"', allow_blank=True
            )
            rule.add(f"{letter}2:{letter}{len(table) + 2}")
            sheet.data_validations.append(rule)

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(
            sheet, ILLEGAL_CHARACTERS_RE.sub(lambda m: f"_x{ord(m[0]):04X}_", value) or None
        )
        text.data_type, text.number_format = "s" if value else "n", "@"
        return text

    for row in [
        table.columns,
        *table.astype(object).where(table.notna(), None).itertuples(index=False),
    ]:
        sheet.append([cell(value) for value in row])
    book.save(path)
