"""What every later release must keep. Stored files are never regenerated.

format_1/ has the tables and early files of that format. A folder named for a release's commit has
the files that this very commit wrote for those tables. The last release also has its manual's programs.
"""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pandas as pd
import pytest
from great_expectations.expectations.registry import get_renderer_impl

from gx_label_noise import (
    FittedReference,
    apply_review,
    audit_labels,
    judge_spot_check,
    read_history,
)
from gx_label_noise.results.result import AuditResult, json_schema
from tests.gate import context_at, frame_definition
from tests.release.examples import run_examples
from tests.support import ROOT

HERE = Path(__file__).parent
RELEASES = ["0151a05", "3ccf31d", "ad511e5"]
TABLES = HERE / "format_1"
TABLE = pd.read_csv(TABLES / "table.csv")
TREES = pd.read_json(HERE / "3ccf31d" / "trees.jsonl", lines=True, convert_dates=False)
SCHEMA = json.loads((ROOT / "gx_label_noise/report/result.schema.json").read_text())
stored_folders = pytest.mark.parametrize(
    "stored", [TABLES, *(HERE / release for release in RELEASES)], ids=lambda folder: folder.name
)


def assert_holds(now, saved):
    """`now` has all that `saved` has, and may have more keys."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert_holds(now[key], value)
    elif isinstance(saved, list):
        for new, old in zip(now, saved, strict=True):
            assert_holds(new, old)
    else:
        assert now == saved


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, marks=[pytest.mark.xdist_group("spark")] * (path.stem == "engines"))
        for path in sorted((HERE / RELEASES[-1] / "manual").iterdir())
    ],
    ids=lambda path: path.stem,
)
def test_the_released_manuals_programs_still_run(path, cli, request):
    """Figures may change. No program may raise, and no command that worked may end in an error."""
    if path.stem == "engines":
        request.getfixturevalue("spark")
    examples = list(run_examples(path.read_text(), cli))
    assert examples
    for example in examples:
        assert "Error:" in example.shown or "Error:" not in example.printed, example.source


def test_the_shipped_schema_is_the_one_generated_from_the_result_type():
    assert json_schema() == SCHEMA


@stored_folders
def test_a_saved_suite_opens_whole_and_runs(stored, tmp_path, monkeypatch):
    context = context_at(tmp_path)
    monkeypatch.chdir(TABLES)
    shutil.copy(stored / "suite.json", tmp_path / "gx/expectations/labels.json")
    saved, suite = json.loads((stored / "suite.json").read_text()), context.suites.get("labels")
    assert [e.configuration.to_json_dict()["kwargs"] for e in suite.expectations] == [
        e["kwargs"] for e in saved["expectations"]
    ]
    results = frame_definition(context).get_batch({"dataframe": TABLE}).validate(suite).results
    assert [result.exception_info["exception_message"] for result in results] == [None] * 5
    assert [result.success for result in results] == [True, False, False, True, False]


@stored_folders
def test_a_saved_result_opens_whole_and_every_key_is_still_written(stored):
    saved = json.loads((stored / "result.json").read_text())
    jsonschema.validate(saved, SCHEMA)
    assert_holds(AuditResult.from_dict(saved).to_dict(), saved)
    how = {"id_columns": "id", "by": "site", "labelled_by": saved.get("labelled_by")}
    now = audit_labels(TABLE, "label", **how).to_dict()
    for key, value in saved.items():
        if key != "verdict":
            assert type(now[key]) is type(value)
            old, new = (
                (value[0], now[key][0]) if isinstance(value, list) and value else (value, now[key])
            )
            assert not isinstance(old, dict) or old.keys() <= new.keys()


@pytest.mark.parametrize("release", RELEASES)
def test_saved_validation_results_still_render_in_data_docs(release):
    saved = json.loads((HERE / release / "validation.json").read_text())
    for result in saved["results"]:
        configuration, details = result["expectation_config"], result["result"]["details"]
        assert_holds(AuditResult.from_dict(details).to_dict(), details)
        shown = SimpleNamespace(
            result=result["result"], expectation_config=SimpleNamespace(**configuration)
        )
        observed, evidence = (
            get_renderer_impl(configuration["type"], f"renderer.diagnostic.{name}").renderer(
                result=shown
            )
            for name in ("observed_value", "unexpected_table")
        )
        assert re.search(r"\d", observed)
        assert evidence


@pytest.mark.parametrize(
    "stored", [TABLES, HERE / "0151a05", HERE / "3ccf31d"], ids=lambda f: f.name
)
@pytest.mark.parametrize("name", ["review.csv", "review.xlsx"])
def test_a_saved_review_confirms_and_corrects(stored, name):
    assert (
        audit_labels(TABLE, "label", id_columns="id", review=stored / name).to_dict()["n_confirmed"]
        == 1
    )
    corrected = apply_review(TABLE, "label", stored / name, id_columns="id")
    assert (corrected["label"] != TABLE["label"]).sum() == 2


def test_a_saved_spot_check_model_and_history_open():
    proof = judge_spot_check(TABLE, "label", TABLES / "spot.csv", id_columns="id")
    assert (proof.outcome, proof.n_reviewed) == ("passed", 45)
    (run,) = read_history(TABLES / "history").itertuples()
    audit = audit_labels(TABLE, "label", id_columns="id", reference=TABLES / "trusted.model")
    assert audit.noise_rate.estimate == pytest.approx(run.estimate, abs=0.01)
    assert len(audit.suspects) == run.n_suspects > 0


def test_a_released_model_gives_its_scores_and_survives_being_saved_again(tmp_path):
    """It has a column of every role."""
    stored = HERE / "3ccf31d"
    batch = TREES[80:].drop(columns=["price", "tags"])
    FittedReference.load(stored / "trees.model").save(tmp_path / "again.model")
    expected = pd.read_csv(stored / "trees_scores.csv", index_col="row")
    for model in (stored / "trees.model", tmp_path / "again.model"):
        rows = audit_labels(batch, "label", id_columns="id", reference=model).rows
        assert rows["score"].tolist() == pytest.approx(expected["score"], abs=1e-5, nan_ok=True)
        assert rows["status"].tolist() == expected["status"].tolist()


@pytest.mark.parametrize(
    ("task", "label"), [("class", "label"), ("number", "price"), ("tags", "tags")]
)
def test_a_model_of_format_2_gives_its_scores_and_the_rate_in_its_history(task, label):
    stored = HERE / "ad511e5"
    features = TREES.select_dtypes("number").columns.drop("price")
    batch = TREES[80:][list(dict.fromkeys(["id", *features, label]))]
    audit = audit_labels(
        batch, label, task=task, id_columns="id", reference=stored / f"{task}.model"
    )
    expected = pd.read_csv(stored / "scores.csv", index_col="row")[task]
    assert audit.rows["score"].tolist() == pytest.approx(expected, abs=1e-5, nan_ok=True)
    kept = read_history(stored / "history").set_index("label").loc[label]
    assert audit.noise_rate.estimate == pytest.approx(kept["estimate"], abs=1e-5)
    assert audit.verdict(bound="estimate").outcome == kept["outcome"]


@pytest.mark.parametrize(
    ("table", "label", "task", "name"),
    [
        (TABLE, "label", "class", "spot.csv"),
        (TREES, "price", "number", "spot_number.csv"),
        (TREES, "tags", "tags", "spot_tags.csv"),
    ],
    ids=["class", "number", "tags"],
)
def test_a_released_spot_check_still_proves_its_rate(table, label, task, name):
    proof = judge_spot_check(table, label, HERE / "3ccf31d" / name, id_columns="id", task=task)
    assert (proof.outcome, proof.n_reviewed) == ("passed", 45 if task == "class" else 60)


def test_a_released_history_of_every_kind_of_run_opens_whole_and_is_drawn(cli):
    folder = HERE / "3ccf31d" / "history"
    runs = read_history(folder)
    assert runs["outcome"].tolist() == ["failed", "passed", "unchecked", *["passed"] * 3]
    for run, path in zip(runs["result"], sorted(folder.iterdir()), strict=True):
        saved = json.loads(path.read_text())
        jsonschema.validate(saved, SCHEMA)
        assert_holds(run.to_dict(), saved)
    assert cli("history", folder, "--report", "trend.html").code == 0
