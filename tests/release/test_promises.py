"""What every later release must keep. The files in format_1/ are never regenerated."""

import json
import shutil
from pathlib import Path

import jsonschema
import pandas as pd
import pytest

from gx_label_noise import apply_review, audit_labels
from tests.gate import context_at, frame_definition
from tests.release import surface
from tests.support import ROOT

STORED = Path(__file__).with_name("format_1")
TABLE = pd.read_csv(STORED / "table.csv")


def test_names_signatures_defaults_and_flags_are_as_pinned():
    assert set(surface.lines()) == set(surface.PINNED.read_text().splitlines())


def test_a_saved_suite_opens_whole_and_runs(tmp_path, monkeypatch):
    context = context_at(tmp_path)
    monkeypatch.chdir(STORED)
    shutil.copy("suite.json", tmp_path / "gx/expectations/labels.json")
    saved, suite = json.loads(Path("suite.json").read_text()), context.suites.get("labels")
    assert [e.configuration.to_json_dict()["kwargs"] for e in suite.expectations] == [
        e["kwargs"] for e in saved["expectations"]
    ]
    results = frame_definition(context).get_batch({"dataframe": TABLE}).validate(suite).results
    assert [result.exception_info["exception_message"] for result in results] == [None] * 5
    assert [result.success for result in results] == [True, False, False, True, False]


def test_a_saved_result_fits_the_schema_and_every_key_is_still_written():
    saved = json.loads((STORED / "result.json").read_text())
    jsonschema.validate(
        saved, json.loads((ROOT / "gx_label_noise/report/result.schema.json").read_text())
    )
    now = audit_labels(TABLE, "label", id_columns="id", by="site").to_dict()
    for key, value in saved.items():
        if key != "verdict":
            assert type(now[key]) is type(value)
            old, new = (
                (value[0], now[key][0]) if isinstance(value, list) and value else (value, now[key])
            )
            assert not isinstance(old, dict) or old.keys() <= new.keys()


@pytest.mark.parametrize("name", ["review.csv", "review.xlsx"])
def test_a_saved_review_confirms_and_corrects(name):
    assert (
        audit_labels(TABLE, "label", id_columns="id", review=STORED / name).to_dict()["n_confirmed"]
        == 1
    )
    corrected = apply_review(TABLE, "label", STORED / name, id_columns="id")
    assert (corrected["label"] != TABLE["label"]).sum() == 2
