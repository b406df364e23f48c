"""Polars, Arrow and DuckDB give what pandas gives."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from gx_label_noise import apply_review, audit_labels, draw_spot_check
from gx_label_noise.data.arrow import as_chunks
from tests.data.engines import ID, LABEL, awkward_table

pytestmark = pytest.mark.xdist_group("arrow")
FRAME = awkward_table()[600:].reset_index(drop=True)
ROWS = pa.Table.from_pandas(FRAME).replace_schema_metadata()
KINDS = {
    "arrow": lambda: ROWS,
    "dataset": lambda: ds.dataset(ROWS),
    "polars": lambda: pl.from_arrow(ROWS).with_columns(pl.col("vendor").cast(pl.Categorical)),
    "lazy": lambda: pl.from_arrow(ROWS).lazy(),
    "duckdb": lambda: duckdb.from_arrow(ROWS),
}


@pytest.fixture(scope="module")
def expected():
    return audit_labels(FRAME, LABEL, id_columns=ID)


@pytest.mark.parametrize("kind", KINDS)
def test_the_audit_the_draw_and_the_corrections(kind, expected, tmp_path):
    table = KINDS[kind]()
    audit = audit_labels(table, LABEL, id_columns=ID)
    assert audit.result.record.fingerprint == expected.result.record.fingerprint
    pd.testing.assert_frame_equal(
        audit.rows[["score", "status"]], expected.rows[["score", "status"]]
    )
    for name, rows in (("ours.csv", table), ("pandas.csv", FRAME)):
        draw_spot_check(rows, LABEL, tmp_path / name, id_columns=ID, rows=20)
    assert (tmp_path / "ours.csv").read_text() == (tmp_path / "pandas.csv").read_text()

    audit.export_suspects(path := tmp_path / "review.csv", top=3)
    pd.read_csv(path, dtype=str).assign(decision=["relabel", "drop", "keep"]).to_csv(
        path, index=False
    )
    fixed = apply_review(table, LABEL, path, id_columns=ID)
    assert type(fixed) is (pa.Table if kind == "dataset" else type(table))
    labels = pa.table(fixed.collect() if kind == "lazy" else fixed)[LABEL]
    assert (
        labels.to_pylist()
        == pa.array(apply_review(FRAME, LABEL, path, id_columns=ID)[LABEL]).to_pylist()
    )


def test_batches_of_any_size_become_numbered_chunks():
    rows = pa.table({"n": range(120_001)})
    for size in (7_000, 120_001):
        chunks = list(as_chunks(rows.to_batches(size)))
        assert list(map(len, chunks)) == [50_000, 50_000, 20_001]
        assert all((chunk.index == chunk["n"]).all() for chunk in chunks)
