"""A corrected copy differs only where it was corrected, and no output destroys a person's work."""

import csv
import io
import json
import os
import zipfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gx_label_noise import LabelAuditError, apply_review, audit_labels
from gx_label_noise.data.data_file import Edits
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.text_files import DelimitedFile, JsonFile
from tests.support import table

KEYS = ("--label", "label", "--id", "id")
TEXT = {"dtype": str, "keep_default_na": False}
FRAME = table(120, noise=0.1, apart=8)[0].round(3)
quick = settings(max_examples=120, deadline=None, derandomize=True)
cells = st.text('a1.0é ,;"', max_size=5)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


@st.composite
def edited_rows(draw):
    """Rows of three cells, new labels for some, and others to drop."""
    rows = draw(st.lists(st.tuples(cells, cells.map("k{}".format), cells), min_size=1, max_size=6))
    numbers = st.integers(1, len(rows))
    dropped = draw(st.frozensets(numbers))
    labels = (
        draw(st.dictionaries(numbers.filter(lambda n: n not in dropped), cells.map("n{}".format)))
        if len(dropped) < len(rows)
        else {}
    )
    after = [(a, labels.get(n, b), c) for n, (a, b, c) in enumerate(rows, 1) if n not in dropped]
    return rows, Edits(1, labels, dropped), after


@quick
@given(edited_rows(), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]), ENCODINGS)
def test_a_csv_copy_is_the_file_that_the_corrected_rows_would_give(
    case, separator, ending, encoding
):
    def saved(rows):
        text = io.StringIO()
        text.write(f"A title{ending}{ending}")
        writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL)
        writer.writerows([("a", "label", "c", "d"), *((*row, "two\nlines") for row in rows)])
        return text.getvalue().encode(encoding)

    rows, edits, after = case
    assert DelimitedFile(saved(rows), FileOptions(), "label", separator).corrected(edits) == saved(
        after
    )


@quick
@given(edited_rows(), st.booleans(), ENCODINGS)
def test_a_json_copy_keeps_every_other_byte(case, as_list, encoding):
    def saved(rows):
        texts = [[json.dumps(cell, ensure_ascii=False) for cell in row] for row in rows]
        objects = [
            f'{{"a":{{"label": {a}}}, "label" :{b},"c":[{c}],"n":1.10000000000000000001}}'
            for a, b, c in texts
        ]
        return (
            "[\n" + ",\n".join(objects) + "\n]" if as_list else "\r\n".join(objects) + "\r\n"
        ).encode(encoding)

    rows, edits, after = case
    assert JsonFile(saved(rows), FileOptions()).corrected(edits) == saved(after)


def decide(*lines):
    pd.DataFrame(lines, columns=["id", "label", "decision", "corrected_label"]).to_csv(
        "review.csv", index=False
    )


def applied(cli, name, *flags):
    done = cli("apply", name, *KEYS, "--review", "review.csv", "--output", f"new-{name}", *flags)
    assert done.code == 0, done.err
    return f"new-{name}"


@pytest.mark.parametrize("as_spark", [False, True])
def test_parquet_keeps_its_schema_metadata_and_values(cli, as_spark):
    def saved(path, labels):
        label = pa.DictionaryArray.from_arrays(
            pa.array(labels, pa.int8()), ["mid", "low", "top"], ordered=True
        )
        columns = {
            "id": list("abc"),
            "label": label.dictionary_decode() if as_spark else label,
            "until": [datetime(9999, 12, 31, 1, 2, 3, 4), None, datetime(1, 1, 1)],
            "price": [Decimal("1.10"), None, Decimal("7.00")],
            "count": [2**62 + 1, None, 3],
        }
        rows = pa.table(columns, metadata={"owner": "billing"})
        options = {"use_deprecated_int96_timestamps": as_spark, "compression": "zstd"}
        pq.write_table(rows, path, row_group_size=2, **options)
        return pq.ParquetFile(path, coerce_int96_timestamp_unit="us")

    before, expected = saved("a.parquet", [2, 0, 1]), saved("expected.parquet", [2, 0, 2])
    decide(("c", "low", "relabel", "top"))
    copy = pq.ParquetFile(applied(cli, "a.parquet"), coerce_int96_timestamp_unit="us")
    assert copy.read().equals(expected.read(), check_metadata=True)
    assert (copy.schema, copy.metadata.metadata) == (before.schema, before.metadata.metadata)
    assert copy.metadata.row_group(1).column(0).compression == "ZSTD"


def test_a_folder_of_parts_is_checked_and_corrected(cli, monkeypatch):
    FRAME.assign(site=["n", "s"] * 60).to_parquet("parts", partition_cols=["site"])
    Path("parts/_SUCCESS").touch()
    whole = json.loads(cli("check", "parts", *KEYS, "--json").out)
    monkeypatch.setattr("gx_label_noise.data.files.IN_MEMORY_CELLS", 0)
    batched = json.loads(cli("check", "parts", *KEYS, "--json", "--suspects", "review.csv").out)
    assert whole["suspects"] == batched["suspects"]
    pd.read_csv("review.csv").assign(decision="relabel").to_csv("review.csv", index=False)
    copy = pd.read_parquet(applied(cli, "parts")).sort_values("id")
    assert copy["label"].tolist() == table(120, noise=0, apart=8)[0]["label"].tolist()


def test_excel_keeps_its_other_sheets_titles_and_formulas(cli):
    book = openpyxl.Workbook()
    book.active.title = "notes"
    book.active["A1"] = "=SUM(rows!C3:C5)"
    sheet = book.create_sheet("rows")
    for row in (
        ["Week 12"],
        ["id", "label", "n"],
        ["a", "cat", 1],
        ["b", "=dog", 2],
        ["c", "cat", 3],
    ):
        sheet.append(row)
    sheet["B4"].data_type = "s"
    book.save("a.xlsx")
    decide(("a", "cat", "relabel", "'=dog"), ("b", "'=dog", "drop", ""))
    copy = applied(cli, "a.xlsx")
    found = openpyxl.load_workbook(copy)["rows"]
    assert list(found.values)[2:] == [("a", "=dog", 1), (None, None, None), ("c", "cat", 3)]
    assert (found["A1"].value, found["B3"].data_type) == ("Week 12", "s")
    old, new = zipfile.ZipFile("a.xlsx"), zipfile.ZipFile(copy)
    assert [n for n in old.namelist() if old.read(n) != new.read(n)] == ["xl/worksheets/sheet2.xml"]


def test_a_class_that_only_the_reference_has(cli):
    Path("a.csv").write_text("id,label\na,1\nb,1\n")
    Path("trusted.csv").write_text("id,label\nz,2\n")
    decide(("a", "1", "relabel", "2"))
    assert (
        Path(applied(cli, "a.csv", "--reference", "trusted.csv")).read_text()
        == "id,label\na,2\nb,1\n"
    )
    frame, trusted = pd.read_csv("a.csv"), pd.read_csv("trusted.csv")
    assert apply_review(frame, "label", "review.csv", id_columns="id", reference=trusted)[
        "label"
    ].tolist() == [2, 1]


def test_rows_named_by_place_must_not_have_moved(cli):
    frame = FRAME.drop(columns="id").sort_values("label", kind="stable", ignore_index=True)
    resorted = frame.sort_values(["label", "x0"], ignore_index=True)
    frame.to_csv("a.csv", index=False)
    cli("check", "a.csv", "--label", "label", "--suspects", "review.csv")
    pd.read_csv("review.csv").assign(decision="keep").to_csv("review.csv", index=False)
    resorted.to_csv("a.csv", index=False)
    done = cli("apply", "a.csv", "--label", "label", "--review", "review.csv", "--output", "b.csv")
    assert "If the rows were sorted" in done.err
    assert "give --id" in done.err

    audit_labels(frame, "label").export_suspects("python.csv")
    pd.read_csv("python.csv").assign(decision="keep").to_csv("python.csv", index=False)
    with pytest.raises(LabelAuditError, match="give id_columns"):
        apply_review(resorted, "label", "python.csv")
    assert len(apply_review(frame.assign(more=1), "label", "python.csv")) == 120


def test_a_review_that_a_spreadsheet_saved_again(cli):
    Path("a.csv").write_text("id,label\n007,true\n08,false\ncafé,true\n", "utf-8")
    lines = [
        "Id;Label;Decision;Corrected_label;review_format",
        "7;TRUE;keep;;1,0",
        "8;FALSE;;TRUE;1,0",
        "café;TRUE;drop;;1",
    ]
    Path("review.csv").write_text("\r\n".join(lines), "cp1252")
    assert Path(applied(cli, "a.csv")).read_text() == "id,label\n007,true\n08,true\n"


def test_notes_and_sheets_are_never_overwritten(cli):
    FRAME.to_csv("a.csv", index=False)
    for name in ("review.csv", "review.xlsx"):
        assert cli("check", "a.csv", *KEYS, "--suspects", name).code == 1
    pd.read_csv("review.csv").assign(remarks="ask the lab").to_csv("review.csv", index=False)
    book = openpyxl.load_workbook("review.xlsx")
    book.create_sheet("mine")
    book.save("review.xlsx")
    before = [Path(name).read_bytes() for name in ("review.csv", "review.xlsx")]
    for flag in ("--suspects", "--report", "--markdown"):
        for name in ("review.csv", "review.xlsx"):
            assert "Name a new file" in cli("check", "a.csv", *KEYS, flag, name).err
    assert (
        "Name a new file"
        in cli("apply", "a.csv", *KEYS, "--review", "review.xlsx", "--output", "review.csv").err
    )
    assert before == [Path(name).read_bytes() for name in ("review.csv", "review.xlsx")]


def test_a_report_keeps_its_mode_and_link_and_never_yesterdays_verdict(cli):
    FRAME.to_csv("a.csv", index=False)
    audit_labels(table(60)[0], "label").to_html(Path("real.html"))
    os.chmod("real.html", 0o600)
    Path("link.html").symlink_to("real.html")
    assert cli("check", "a.csv", "--label", "absent", "--report", "link.html").code == 2
    assert "<h1>Could not check</h1>" in Path("real.html").read_text()
    assert (Path("link.html").is_symlink(), os.stat("real.html").st_mode & 0o777) == (True, 0o600)
