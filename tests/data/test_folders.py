"""Folders that Hugging Face and Delta write, and others."""

import json
from pathlib import Path

import datasets
import deltalake
import great_expectations as gx
import pandas as pd
import pyarrow.dataset as ds
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels
from tests.support import table

FRAME = table(120, 3, noise=0.05, apart=8)[0]


def with_codes(frame, names):
    coded = datasets.Dataset.from_dict(
        frame.assign(label=frame["label"].map(names.index)).to_dict("list")
    )
    return coded.cast_column("label", datasets.ClassLabel(names=names))


def test_each_part_keeps_its_own_class_names(tmp_path):
    with_codes(FRAME[:50], ["cat", "dog", "eel"]).to_parquet(tmp_path / "a.parquet")
    with_codes(FRAME[50:], ["eel", "cat", "dog"]).to_parquet(tmp_path / "b.parquet")
    for given in (tmp_path, ds.dataset(tmp_path)):
        assert audit_labels(given, "label").rows["label"].tolist() == FRAME["label"].tolist()


def test_a_row_condition_keeps_the_class_names(cli):
    with_codes(FRAME, ["eel", "cat", "dog"]).to_parquet("a.parquet")
    expectation = gxl.ExpectColumnLabelNoiseRateToBeBetween(
        column="label", max_value=0.5, row_condition="x0 > -1000", condition_parser="pandas"
    )
    Path("suite.json").write_text(
        json.dumps(gx.ExpectationSuite("s", [expectation]).to_json_dict())
    )
    found = json.loads(cli("check", "a.parquet", "--suite", "suite.json", "--json").out)
    assert {each["label"] for each in found["classes"]} == {"cat", "dog", "eel"}


def test_a_saved_data_set_is_read_and_its_splits_are_named(tmp_path):
    rows = with_codes(FRAME, ["eel", "cat", "dog"])
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(tmp_path, num_shards={"train": 3})
    with pytest.raises(LabelAuditError, match="Name one of its folders, 'test', 'train'"):
        audit_labels(tmp_path, "label")
    assert (
        audit_labels(tmp_path / "train", "label").rows["label"].tolist() == FRAME["label"].tolist()
    )


def test_a_corrected_copy_of_a_saved_data_set_loads(cli):
    with_codes(FRAME, ["eel", "cat", "dog"]).save_to_disk("saved", num_shards=3)
    cli("check", "saved", "--label", "label", "--suspects", "r.csv")
    pd.read_csv("r.csv").assign(decision="relabel").to_csv("r.csv", index=False)
    assert (
        cli("apply", "saved", "--label", "label", "--review", "r.csv", "--output", "fixed").code
        == 0
    )
    fixed = datasets.load_from_disk("fixed")
    truth = table(120, 3, noise=0, apart=8)[0]["label"].tolist()
    assert fixed.features["label"].int2str(list(fixed["label"])) == truth


def test_an_unknown_folder_is_refused_with_what_it_holds(tmp_path):
    for name in ("a.csv", "b.csv", "notes.docx"):
        (tmp_path / name).write_text("label\ncat\n")
    with pytest.raises(LabelAuditError, match=r"holds 2 \.csv files, 1 \.docx file"):
        audit_labels(tmp_path, "label")


def test_a_delta_table_with_deletion_vectors_gives_its_live_rows(tmp_path):
    deltalake.write_deltalake(
        tmp_path, FRAME, configuration={"delta.enableDeletionVectors": "true"}
    )
    deltalake.DeltaTable(tmp_path).delete("id < 'r00010'")
    assert "deletionVectors" in deltalake.DeltaTable(tmp_path).protocol().reader_features
    assert audit_labels(tmp_path, "label").rows["label"].tolist() == FRAME["label"][10:].tolist()


def test_a_delta_table_with_column_mapping_has_its_own_names(tmp_path):
    deltalake.write_deltalake(tmp_path, FRAME, configuration={"delta.columnMapping.mode": "name"})
    assert "label" not in pd.read_parquet(next(tmp_path.rglob("*.parquet")))
    assert audit_labels(tmp_path, "label").rows["label"].tolist() == FRAME["label"].tolist()


@pytest.mark.usefixtures("cli")
def test_a_lone_code_that_excel_took_for_a_number_is_one_tag():
    cells = FRAME["label"].map({"cat": 7, "dog": "7,12", "eel": 12})
    FRAME.assign(label=cells).to_excel("a.xlsx", index=False)
    rates = audit_labels(Path("a.xlsx"), "label", task="tags", tag_separator=",").result.rates
    assert {str(tag.name) for tag in rates.classes} == {"7", "12"}
