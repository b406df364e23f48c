"""Files and engines that were misread, and copies that lost something."""

import csv
import io
import zipfile
from decimal import Decimal
from pathlib import Path

import deltalake
import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.workbook.defined_name import DefinedName

from gx_label_noise import apply_review, audit_labels
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table
from gx_label_noise.data.text_files import DelimitedFile
from tests.support import table

FRAME = table(120, noise=0.1, apart=8)[0].round(2)
KEYS = ("--label", "label", "--id", "id")
prose = st.lists(
    st.sampled_from(["so", " ", ",", ";", "|", "\t", '"', "'", "\n", "\r\n", "#", "\\"])
)


def read(path, **options):
    return read_table(path, FileOptions(**options), Wanted("label")).frame


def decide(*lines):
    columns = ["id", "label", "decision", "corrected_label"]
    pd.DataFrame(lines, columns=columns).to_csv("review.csv", index=False)


def applying(cli, name, *flags):
    return cli("apply", name, *KEYS, "--review", "review.csv", "--output", f"new-{name}", *flags)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(prose.map("".join), prose.map("".join), st.just("p")), min_size=1, max_size=8
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_valid_csv_is_read_as_written(rows, separator, quoting, is_told):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("a", "b", "label"), *rows])
    file = DelimitedFile(
        text.getvalue().encode(), FileOptions(), "label", separator * is_told or None
    )
    assert list(file.cells.itertuples(index=False, name=None)) == rows


def test_tabs_with_no_quoting_are_read_and_an_open_quote_is_named(cli):
    Path("a.tsv").write_text('text\tlabel\n"Well, I say\tp\n"No" he said\tn\n')
    assert read("a.tsv")["text"].tolist() == ['"Well, I say', '"No" he said']
    Path("a.csv").write_text('text,label\n"a, b",p\n"open,n\nc,p\n')
    assert "opens in line 3" in cli("check", "a.csv", "--label", "label").err


def test_a_delta_table_gives_only_its_live_rows(cli):
    deltalake.write_deltalake("lake", table(300, noise=0)[0])
    deltalake.write_deltalake("lake", FRAME, mode="overwrite")
    assert read("lake")["id"].tolist() == FRAME["id"].tolist()
    decide(("r00000", FRAME["label"][0], "drop", ""))
    assert "would lose its log" in applying(cli, "lake").err
    assert not Path("new-lake").exists()


def test_parts_of_parquet_are_read_as_written(cli):
    pl.DataFrame({"day": [1, 2], "label": ["a", "b"]}).write_parquet("polars", partition_by="day")
    assert read("polars")["day"].tolist() == [1, 2]
    for name, kind in (("01", "category"), ("1", "str")):
        Path(f"parts/label={name}").mkdir(parents=True)
        pd.DataFrame({"x": [name]}, dtype=kind).to_parquet(f"parts/label={name}/0.parquet")
    Path("parts/README.md").write_text("About these files")
    assert read("parts").to_numpy().tolist() == [["01", "01"], ["1", "1"]]


def test_the_summary_of_a_corrected_folder_is_fresh(cli):
    rows, parts = pa.table(FRAME), []
    pq.write_to_dataset(rows, "parts", metadata_collector=parts)
    pq.write_metadata(rows.schema, "parts/_metadata", parts)
    decide(("r00000", FRAME["label"][0], "drop", ""))
    assert applying(cli, "parts").code == 0
    assert pq.read_metadata("new-parts/_metadata").num_rows == 119


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in (("id", "label"), *rows):
        book.active.append(row)
    return book


def test_hidden_sheets_escapes_merged_cells_and_strict_workbooks(cli):
    book = workbook(*[("old", "a")] * 9)
    book.active.sheet_state, sheet = "hidden", book.create_sheet("new")
    book.active = sheet
    book.save("a.xlsx")
    assert "give --sheet" in cli("check", "a.xlsx", *KEYS).err
    for row in (("id", "label"), ("one_x000D_", "a"), ("two", None), ("three", "b")):
        sheet.append(row)
    sheet.merge_cells("B2:B3")
    book.save("a.xlsx")
    assert read("a.xlsx").to_numpy().tolist() == [["one\r", "a"], ["two", "a"], ["three", "b"]]
    decide(("two", "a", "relabel", "b"))
    assert "merged cell" in applying(cli, "a.xlsx").err

    with zipfile.ZipFile("a.xlsx") as old, zipfile.ZipFile("strict.xlsx", "w") as new:
        for name in old.namelist():
            usual, strict = (
                b"schemas.openxmlformats.org/spreadsheetml/2006",
                b"purl.oclc.org/ooxml/spreadsheetml",
            )
            new.writestr(name, old.read(name).replace(usual, strict))
    assert "Strict Open XML" in cli("check", "strict.xlsx", *KEYS).err


def test_defined_names_keep_their_cells_and_macros_their_suffix(cli):
    book = workbook(("a", "x"), ("b", "y"))
    book.defined_names["last"] = DefinedName("last", attr_text="Sheet!$A$3")
    book.save("a.xlsm")
    decide(("a", "x", "drop", ""))
    assert applying(cli, "a.xlsm").code == 0
    assert openpyxl.load_workbook("new-a.xlsm").active["A3"].value == "b"
    assert (
        "input's ending"
        in cli("apply", "a.xlsm", *KEYS, "--review", "review.csv", "--output", "b.xlsx").err
    )


@pytest.mark.parametrize(
    ("values", "typed", "held"),
    [
        (pa.array([3, None]), "7.9", None),
        (pa.array([3, None]), "8", 8),
        (pa.array([3, 4], pa.int8()), "300", None),
        (pa.array([Decimal("3.0"), Decimal("4.5")]), "7.95", None),
        (pa.array(["3", "4.5"]), "7.9", "7.9"),
    ],
)
def test_a_number_goes_into_parquet_exactly_or_not_at_all(cli, values, typed, held):
    pq.write_table(pa.table({"id": ["a", "b"], "label": values}), "a.parquet")
    decide(("a", "3", "relabel", typed))
    done = applying(cli, "a.parquet", "--task", "number")
    if held is None:
        assert "does not fit" in done.err
    else:
        assert pq.read_table("new-a.parquet")["label"][0].as_py() == held


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "id\tsizes\tlabel\na\t1,2\t3\nb\t3,4\t4.5\n",
            "id\tsizes\tlabel\na\t1,2\t7.9\nb\t3,4\t4.5\n",
        ),
        ("id;label\na;3\nb;4,5\n", "id;label\na;7,9\nb;4,5\n"),
        ('id,label\na,3\nb,"4,5"\n', 'id,label\na,"7,9"\nb,"4,5"\n'),
    ],
)
def test_a_number_gets_its_columns_decimal_mark(cli, before, after):
    Path("a.csv").write_text(before)
    decide(("a", "3", "relabel", "7.9"))
    assert applying(cli, "a.csv", "--task", "number").code == 0
    assert Path("new-a.csv").read_text() == after


def odd_relation():
    rows = FRAME  # noqa: F841
    return duckdb.sql(
        """SELECT * REPLACE (label::ENUM('cat', 'dog') AS label), '12:00:00+05:30'::TIMETZ AS at,
        md5(id)::UUID AS uuid, '{"a": 1}'::JSON AS json, '101'::BIT AS bits, 'infinity'::DATE AS until,
        '-infinity'::TIMESTAMP AS since, union_value(n := 1)::UNION(n INT, s TEXT) AS either FROM rows"""
    )


def test_odd_types_of_polars_arrow_and_duckdb_are_checked():
    expected = audit_labels(FRAME, "label", id_columns="id").noise_rate
    polars = pl.from_pandas(FRAME).with_columns(
        wide=pl.lit(2**100, pl.Int128), kinds=pl.lit(["a"]).cast(pl.List(pl.Categorical))
    )
    arrow = pa.table(FRAME).append_column("time", pa.array([1] * 120, pa.time64("ns")))
    for frame in (polars, polars.lazy(), arrow, odd_relation()):
        assert audit_labels(frame, "label", id_columns="id").noise_rate == pytest.approx(expected)


def test_a_corrected_duckdb_relation_keeps_every_type_and_value(cli):
    decide(("r00000", FRAME["label"][0], "keep", ""))
    before = odd_relation()
    after = apply_review(before, "label", "review.csv", id_columns="id")
    assert list(map(str, after.types)) == list(map(str, before.types))
    assert (
        after.project("COLUMNS(*)::TEXT").fetchall()
        == before.project("COLUMNS(*)::TEXT").fetchall()
    )


def test_half_characters_and_odd_names_get_a_message_or_an_escape(cli):
    Path("a.jsonl").write_text(
        '{"t": "\\ud83d\\ude00", "label": "a"}\n{"t": "\\ud83d", "label": "b"}'
    )
    assert "Line 2" in cli("check", "a.jsonl", "--label", "label").err
    FRAME.assign(note="\ufffe").to_csv(name := "caf\udce9.csv", index=False)
    done = cli("check", name, *KEYS, "--show", "note", "--suspects", "r.xlsx", "--history", "runs")
    assert done.code == 1, done.err
    assert set(read("r.xlsx")["note"]) == {"\ufffe"}
    assert "caf" in cli("history", "runs").out


def test_an_unwritable_report_leaves_no_old_pass_behind(cli):
    FRAME.to_csv("a.csv", index=False)
    command = "check", "a.csv", *KEYS, "--markdown", "out.md", "--max-noise-rate", 0.5
    assert cli(*command).code == 0
    assert cli(*command, "--report", "nowhere/report.html").code == 2
    assert "Passed" not in Path("out.md").read_text()
