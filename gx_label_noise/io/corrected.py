"""Writing a copy of a data file in which only the corrected and dropped rows differ."""

import io
import json
from itertools import compress
from os import PathLike

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.io.common import get_handle

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.file_options import FileOptions, format_of
from gx_label_noise.io.files import contents, json_records
from gx_label_noise.io.output import replacing
from gx_label_noise.io.review_file import write_workbook


def write_corrected(
    source: str,
    cells: pd.DataFrame,
    labels: pd.Series,
    dropped: pd.Index,
    options: FileOptions,
    path: str | PathLike[str],
) -> None:
    """`cells` is `read_cells(source)`, `labels` holds the changed rows' new labels, and
    `dropped` the rows to leave out, all numbered from 1.
    """
    kind = options.format or format_of(source)
    if format_of(path) != kind and options.format is None:
        raise LabelAuditError(
            f"The copy keeps the input's format, {kind}. Give {path} the input's ending."
        )
    place = [str(name).strip() for name in cells.columns].index(str(labels.name))
    name, cells = cells.columns[place], cells.copy()
    cells.iloc[labels.index - 1, place] = labels.to_numpy()
    kept = ~cells.index.isin(dropped)
    with replacing(path) as scratch:
        if kind == "excel":
            write_workbook(cells[kept], scratch)
            return
        with get_handle(scratch, "wb", compression="infer", is_text=False) as out:
            if kind == "parquet":
                table = pq.read_table(io.BytesIO(contents(source)))
                field = table.field(name)
                column = pa.array(cells[name].astype(object), from_pandas=True).cast(field.type)
                pq.write_table(
                    table.set_column(table.column_names.index(name), field, column).filter(kept),
                    out.handle,
                )
            elif kind == "jsonl":
                records = json_records(contents(source), options, source)
                for row, label in labels.items():
                    records[row - 1][name] = label
                lines = "".join(
                    json.dumps(record, ensure_ascii=False) + "\n"
                    for record in compress(records, kept)
                )
                out.handle.write(lines.encode(options.encoding))
            else:
                cells[kept].to_csv(
                    out.handle,
                    sep=options.separator_for(kind),
                    index=False,
                    encoding=options.encoding,
                )
