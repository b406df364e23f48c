"""Against files that Label Studio 1.23 wrote. A script gave the annotations, through its API.

In the export, every twentieth task from the fourth has wrong labels, and the first forty have two
annotations. In each review, all but two suggestions were accepted; one task was skipped, and one left open.
"""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from gx_label_noise import audit_labels
from tests.support import table

FOLDER = Path(__file__).parent / "label_studio"
EXPORT = FOLDER / "export.json.gz"


def unpacked(name):
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def answer(task, name):
    results = task["annotations"][-1]["result"] if task["annotations"] else []
    value = next((each["value"] for each in results if each["from_name"] == name), {})
    return value.get("number", sorted(value.get("choices", [])))


@pytest.mark.parametrize(
    ("name", "task"), [("mood", "class"), ("topics", "tags"), ("amount", "number")]
)
def test_suspects_go_out_as_tasks_and_come_back_as_a_review(cli, name, task):
    flags = "--format", "label-studio", "--label", name, "--task", task
    cli("check", EXPORT, *flags, "--suspects", "tasks.json", "--top", 5)
    tasks = {each["data"]["n"]: each for each in json.loads(Path("tasks.json").read_text())}
    assert {number % 20 for number in tasks} == {3}
    reviewed = unpacked(f"reviewed_{name}")
    (theirs,) = next(t for t in reviewed if t["data"]["n"] == 63)["annotations"][0]["result"]
    assert tasks[63]["predictions"][0]["result"] == [theirs]

    Path("reviewed.json").write_text(json.dumps(reviewed))
    done = cli("apply", EXPORT, *flags, "--review", "reviewed.json", "--output", "fixed.json")
    assert "1 line with the decision unsure" in done.out
    fixed = json.loads(Path("fixed.json").read_text())
    changed = [new for old, new in zip(unpacked("export"), fixed, strict=True) if old != new]
    accepted = {t["data"]["n"]: answer(t, name) for t in reviewed[:-2]}
    assert {t["data"]["n"]: answer(t, name) for t in changed} == accepted
    assert "would be lost" in cli("check", EXPORT, *flags, "--suspects", "reviewed.json").err


def test_each_annotation_is_a_vote_and_a_skipped_one_is_none(cli):
    votes = json.loads(cli("votes", EXPORT, "--label", "mood", "--json").out)["votes"]
    assert (votes["n_items"], votes["n_shared_items"]) == (120, 40)
    assert sorted(each["n_votes"] for each in votes["annotators"]) == [40, 120]
    assert "'amount', 'mood', 'topics'" in cli("check", EXPORT, "--format", "label-studio").err


def test_any_tables_suspects_can_be_tasks(tmp_path):
    frame, wrong = table(120, apart=8)
    audit_labels(frame, "label", id_columns="id").export_suspects(tmp_path / "tasks.json")
    tasks = pd.json_normalize(json.loads((tmp_path / "tasks.json").read_text()))
    assert sorted(tasks["data.id"]) == frame["id"][wrong].tolist()
    assert tasks["predictions"][0][0]["result"][0]["from_name"] == "label"


def test_tasks_that_nobody_annotated_are_no_annotators_segment(cli):
    done = cli("check", EXPORT, "--label", "mood", "--by", "annotator", "--max-noise-rate", 0.3)
    assert done.code == 0
    assert "skipped 2 tasks with no annotation" in done.out
