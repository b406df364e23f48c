"""Writing a sheet as an Excel workbook."""

import io
import re
from pathlib import Path

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from gx_label_noise.errors import LabelAuditError

_EXCEL_ROWS = 1_048_575
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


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
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", value) or None)
        text.data_type, text.number_format = "s" if value else "n", "@"
        return text

    for row in [
        table.columns,
        *table.astype(object).where(table.notna(), None).itertuples(index=False),
    ]:
        sheet.append([cell(value) for value in row])
    # openpyxl leaves its archive open if the disk fills, and Python then prints a traceback.
    book.save(content := io.BytesIO())
    path.write_bytes(content.getvalue())
