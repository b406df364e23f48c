"""Parquet files, and folders of them."""

import io
import shutil
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pandas.io.common import infer_compression

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.contents import contents, require_width
from gx_label_noise.io.data_file import DataFile, Edits
from gx_label_noise.sources.arrow import as_frame, edited

_FORMAT = ds.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}


class ParquetFile(DataFile):
    """A folder's parts are read in the order of their paths, and its partitions become columns."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path, self._data = Path(path), None
        if path == "-" or infer_compression(str(path), "infer"):
            self._data = contents(path)
            part = _FORMAT.make_fragment(pa.py_buffer(self._data))
            self.dataset = ds.FileSystemDataset([part], part.physical_schema, _FORMAT)
        else:
            self.dataset = _dataset_at(self._path.resolve(strict=True))
        require_width(len(self.dataset.schema))

    @cached_property
    def cells(self) -> pd.DataFrame:
        return as_frame(self.dataset.to_table(), first=1)

    @property
    def header(self) -> list[str]:
        return list(self.dataset.schema.names)

    def corrected(self, edits: Edits) -> bytes:
        return self._corrected_part(self._data or self._path.read_bytes(), edits, 1)

    def write_corrected(self, edits: Edits, path: Path) -> None:
        if not self._path.is_dir():
            super().write_corrected(edits, path)
            return
        shutil.copytree(self._path, path)
        first = 1
        for part in self.dataset.get_fragments():
            after = first + part.metadata.num_rows
            if any(first <= row < after for row in edits.labels.keys() | edits.dropped):
                copy = path / Path(part.path).relative_to(self._path.resolve())
                copy.write_bytes(self._corrected_part(copy.read_bytes(), edits, first))
                copy.with_name(f".{copy.name}.crc").unlink(missing_ok=True)  # Hadoop's checksum
            first = after

    def _corrected_part(self, data: bytes, edits: Edits, first: int) -> bytes:
        """`first` is the number of its first row."""
        file, name = _opened(data), self.dataset.schema.names[edits.column]
        if name not in file.schema_arrow.names and edits.labels:
            raise LabelAuditError(
                f"{name!r} names the folders, so a corrected row would have to move. Save the table "
                "with the label as a column."
            )
        out = io.BytesIO()
        with pq.ParquetWriter(out, file.schema_arrow, **_written_like(file)) as writer:
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group)
                labels = {
                    n - first: v for n, v in edits.labels.items() if 0 <= n - first < len(rows)
                }
                dropped = [n - first for n in edits.dropped if 0 <= n - first < len(rows)]
                writer.write_table(edited(rows, name, labels, dropped), max(1, len(rows)))
                first += len(rows)
            writer.add_key_value_metadata(file.metadata.metadata or {})
        return out.getvalue()


def _dataset_at(path: Path) -> Any:
    """Parts may differ in which columns they have, and in how wide their numbers are."""
    layout = {"format": _FORMAT, "partitioning": "hive" if path.is_dir() else None}
    found = ds.dataset(path, **layout)
    if not found.files:
        raise LabelAuditError(f"{path} holds no Parquet file.", "no_rows")
    schemas = [found.schema, *(part.physical_schema for part in found.get_fragments())]
    return ds.dataset(path, pa.unify_schemas(schemas, promote_options="permissive"), **layout)


def _opened(data: bytes) -> Any:
    """Spark's INT96 times overflow as nanoseconds, and other writers' lose digits as microseconds."""
    coarse, fine = (
        pq.ParquetFile(pa.py_buffer(data), coerce_int96_timestamp_unit=unit)
        for unit in ("us", "ns")
    )
    names = [c.path.split(".")[0] for c in coarse.schema if c.physical_type == "INT96"]
    if not names:
        return fine
    times = coarse.read(names)
    return fine if fine.read(names).cast(times.schema, safe=False).equals(times) else coarse


def _written_like(file: Any) -> dict[str, Any]:
    columns = list(file.schema)
    settings = {
        "store_schema": False,  # it is among the metadata that is copied, if the file had it
        "use_deprecated_int96_timestamps": any(c.physical_type == "INT96" for c in columns),
        "use_compliant_nested_type": not any(".list.item" in c.path for c in columns),
        "store_decimal_as_integer": any(
            c.logical_type.type == "DECIMAL" and c.physical_type.startswith("INT") for c in columns
        ),
    }
    if not file.num_row_groups:
        return settings
    codec = file.metadata.row_group(0).column(0).compression
    return {**settings, "compression": _CODECS.get(codec, codec)}
