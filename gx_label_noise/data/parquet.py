"""Parquet files, and folders of them."""

import io
import json
import re
import secrets
import shutil
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pandas.io.common import infer_compression

from gx_label_noise.data.arrow import as_frame, edited, with_one_list_of_names
from gx_label_noise.data.data_file import DataFile, Edits, files_under
from gx_label_noise.data.places import Place, contents, require_width
from gx_label_noise.errors import LabelAuditError, import_extra, option

# By default Arrow holds whole row groups of a file, and the next ones.
_BY_PAGES = {"pre_buffer": False, "use_buffered_stream": True, "buffer_size": 2**20}
_FORMAT = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us", **_BY_PAGES)
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}


class ParquetFile(DataFile):
    """A folder's parts are read in the order of their paths, and its partitions become columns."""

    def __init__(self, path: Place) -> None:
        self._path, self._data = Path(path), None
        if path == "-" or infer_compression(str(path), "infer"):
            self._data = contents(path)
            part = _FORMAT.make_fragment(pa.py_buffer(self._data))
            self.dataset = ds.FileSystemDataset([part], part.physical_schema, _FORMAT)
        else:
            self.dataset = with_one_list_of_names(_dataset_at(self._path.resolve(strict=True)))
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
        if isinstance(self.dataset, ds.InMemoryDataset):
            raise LabelAuditError(
                "The parts number their classes differently. Correct one part at a time, with "
                f"{option('id_columns')} and {option('allow_unknown_ids')}."
            )
        shutil.copytree(self._path, path)
        first = 1
        for part in self.dataset.get_fragments():
            after = first + part.metadata.num_rows
            if any(first <= row < after for row in edits.labels.keys() | edits.dropped):
                copy = path / Path(part.path).relative_to(self._path.resolve())
                copy.write_bytes(self._corrected_part(copy.read_bytes(), edits, first))
                copy.with_name(f".{copy.name}.crc").unlink(missing_ok=True)  # Hadoop's checksum
            first = after
        if (path / "_metadata").exists():
            _rewrite_summary(path)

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
                writer.write_table(_edited_part(rows, name, edits, first), max(1, len(rows)))
                first += len(rows)
            writer.add_key_value_metadata(file.metadata.metadata or {})
        return out.getvalue()


class DeltaTable(ParquetFile):
    """Its live rows, as its own library reads them."""

    def __init__(self, path: Place) -> None:
        library = import_extra("deltalake", "delta", "A Delta table")
        table = library.DeltaTable(str(path))
        # Plain Parquet files are read in batches.
        if table.protocol().min_reader_version == 1:
            self.dataset = table.to_pyarrow_dataset()
            return
        # Only its query engine applies deletion vectors and column mapping. One partition keeps the order.
        engine = library.QueryBuilder().register("live", table)
        engine.execute("set datafusion.execution.target_partitions = 1")
        rows = pa.table(engine.execute("select * from live").read_all())
        self.dataset = ds.dataset(rows.cast(pa.schema(table.schema().to_arrow())))

    def write_corrected(self, edits: Edits, path: Path) -> None:
        raise LabelAuditError(
            "A copy of a Delta table would lose its log. Correct it in Python with apply_review and id_columns, "
            "and write the result with deltalake."
        )


class SavedDataset(ParquetFile):
    """What Hugging Face's `save_to_disk` writes: Arrow streams, in the order that state.json lists them."""

    def __init__(self, path: Place) -> None:
        self._path = Path(path)
        self._state = json.loads((self._path / "state.json").read_bytes())
        names = (Path(each["filename"]).name for each in self._state["_data_files"])
        maps = {name: pa.memory_map(str(self._path / name)) for name in names}
        self._parts = {name: pa.ipc.open_stream(each).read_all() for name, each in maps.items()}
        self.dataset = ds.dataset(pa.concat_tables(self._parts.values()))

    def write_corrected(self, edits: Edits, path: Path) -> None:
        shutil.copytree(self._path, path, ignore=shutil.ignore_patterns("*.arrow"))
        first = 1
        for name, rows in self._parts.items():
            with pa.ipc.new_stream(str(path / name), rows.schema) as stream:
                stream.write_table(_edited_part(rows, self.header[edits.column], edits, first))
            first += len(rows)
        # With the original's fingerprint, the library would take its cached results for the copy's.
        state = self._state | {"_fingerprint": secrets.token_hex(8)}
        (path / "state.json").write_text(json.dumps(state))


def _edited_part(rows: pa.Table, name: str, edits: Edits, first: int) -> pa.Table:
    """`first` is the number of its first row."""
    labels = {n - first: v for n, v in edits.labels.items() if 0 <= n - first < len(rows)}
    dropped = [n - first for n in edits.dropped if 0 <= n - first < len(rows)]
    return edited(rows, {name: labels}, dropped)


def _rewrite_summary(folder: Path) -> None:
    """`_metadata` repeats every part's row groups."""
    parts = {file: pq.read_metadata(file) for file in _parts_in(folder)}
    for file, part in parts.items():
        part.set_file_path(file.relative_to(folder).as_posix())
    summary, *others = parts.values()
    for part in others:
        summary.append_row_groups(part)
    summary.write_metadata_file(folder / "_metadata")
    (folder / "._metadata.crc").unlink(missing_ok=True)


def _parts_in(folder: Path) -> list[Path]:
    """Spark's parts may have no suffix. Beside parts that have one, other files are no parts."""
    names = {file: file.relative_to(folder).parts for file in files_under(folder)}
    files = [file for file, parts in names.items() if not any(p.startswith("_") for p in parts)]
    named = [file for file in files if file.suffix.lower() in (".parquet", ".pq", ".parq")]
    return sorted(named + [file for file in files if not file.suffix] or files, key=str)


def _partitions(folder: Path, files: list[Path]) -> dict[str, pa.DataType]:
    """A partition is a number only if that loses nothing, as it would of 01."""
    values = defaultdict(set)
    for file in files:
        folders = file.relative_to(folder).parent.parts
        for key, is_pair, value in (n.partition("=") for n in folders):
            if is_pair:
                values[unquote(key)].add(value)
    is_whole = re.compile(r"0|-?[1-9]\d{0,8}|__HIVE_DEFAULT_PARTITION__").fullmatch
    return {k: pa.int32() if all(map(is_whole, v)) else pa.string() for k, v in values.items()}


def _dataset_at(path: Path) -> Any:
    """Parts may differ in their columns, in the width of their numbers, and in whether text is categorical."""
    if not path.is_dir():
        return ds.dataset(path, format=_FORMAT)
    if not (files := _parts_in(path)):
        raise LabelAuditError(f"{path} holds no Parquet file.", "no_rows")
    names = list(map(str, files))
    schemas = [part.physical_schema for part in ds.dataset(names, format=_FORMAT).get_fragments()]
    if any(schema != schemas[0] for schema in schemas):
        schemas = [pa.schema(map(_as_values, each), each.metadata) for each in schemas]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    # Polars writes a partition's column into the parts too.
    keys = _partitions(path, files).items()
    partitions = pa.schema((k, t) for k, t in keys if k not in schema.names)
    return ds.dataset(
        names,
        pa.schema([*schema, *partitions], schema.metadata),
        _FORMAT,
        partitioning=ds.partitioning(partitions, flavor="hive"),
        partition_base_dir=str(path),
    )


def _as_values(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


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
