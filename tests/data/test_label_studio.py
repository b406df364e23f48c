"""Against files that Label Studio 1.23 wrote. A script gave the annotations, through its API.

In the export, every twentieth task from the fourth has wrong labels, and the first forty have two
annotations. In each review, all but two suggestions were accepted; one task was skipped, and one left open.
"""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from gx_label_noise import apply_review, audit_labels
from tests.features.shapes import drawn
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
    assert "predictions" not in tasks  # one that names no part of the form is refused on import
    assert (tasks["data.suggested_label"] != tasks["data.given_label"]).all()


def test_tasks_that_nobody_annotated_are_no_annotators_segment(cli):
    done = cli("check", EXPORT, "--label", "mood", "--by", "annotator", "--max-noise-rate", 0.3)
    assert done.code == 0
    assert "skipped 2 tasks with no annotation" in done.out


def chose(*choices, **more):
    """An annotation."""
    result = {
        "from_name": "kind",
        "to_name": "body",
        "type": "choices",
        "value": {"choices": list(choices)},
    }
    return {"result": [result], **more}


def exported(annotations_of, frame=None):
    frame = table(60, noise=0, apart=8)[0] if frame is None else frame
    tasks = [
        {"id": n, "data": {"x0": row.x0, "x1": row.x1}, "annotations": annotations_of(n, row.label)}
        for n, row in enumerate(frame.itertuples(), 1)
    ]
    Path("export.json").write_text(json.dumps(tasks))
    return tasks


def test_choices_for_each_region_are_refused(cli):
    def in_a_span(_, label):
        annotation = chose(label)
        annotation["result"][0]["value"] |= {"start": 0, "end": 4}
        return [annotation]

    for annotations_of in (in_a_span, lambda _, label: [{"result": chose(label)["result"] * 2}]):
        exported(annotations_of)
        for command in ("check", "votes"):
            assert "a row for each region" in cli(command, "export.json", "--label", "kind").err


@pytest.mark.parametrize("mark", [{"last_action": "rejected"}, {"reviews": [{"accepted": False}]}])
@pytest.mark.usefixtures("cli")
def test_a_rejected_annotation_is_no_label(mark):
    rejected = chose("eel", updated_at="2026-02-02", **mark)
    exported(lambda n, label: [chose(label, updated_at="2026-02-01")] * (n > 2) + [rejected])
    rows = audit_labels("export.json", "kind").rows
    assert set(rows["label"].dropna()) == {"cat", "dog"}
    assert rows.index[rows["status"] == "unassessed"].tolist() == [1, 2]


def test_most_answers_to_a_review_task_decide(tmp_path):
    frame, path = table(120, apart=8)[0], tmp_path / "tasks.json"
    audit_labels(frame, "label", id_columns="id").export_suspects(path, top=2)
    tasks = json.loads(path.read_text())
    for task, votes in zip(
        tasks, (["suggested", "suggested", "given"], ["given", "suggested"]), strict=True
    ):
        task["annotations"] = [chose(task["data"][f"{vote}_label"]) for vote in votes]
        for annotation in task["annotations"]:
            annotation["result"][0]["from_name"] = "label"
    path.write_text(json.dumps(tasks))
    fixed = apply_review(frame, "label", path, id_columns="id")
    assert frame["id"][fixed["label"] != frame["label"]].tolist() == [tasks[0]["data"]["id"]]


def test_nested_choices_are_classes_and_go_back_as_paths(cli):
    frame, wrong = table(120, apart=8, features=2)
    exported(lambda _, label: [chose(["pet", label])], frame)
    cli("check", "export.json", "--label", "kind", "--suspects", "tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    (result,) = tasks[0]["predictions"][0]["result"]
    assert (len(tasks), result["to_name"], result["value"]["choices"][0][0]) == (
        wrong.sum(),
        "body",
        "pet",
    )


@pytest.mark.usefixtures("cli")
def test_a_target_storage_reads_as_the_export_does():
    Path("storage").mkdir()
    for task in exported(lambda _, label: [chose(label)]):
        (annotation,) = task.pop("annotations")
        Path("storage", str(task["id"] + 100)).write_text(
            json.dumps({"id": 1, **annotation, "task": task})
        )
    assert audit_labels("storage", "kind").rows.equals(audit_labels("export.json", "kind").rows)


@pytest.mark.parametrize(
    "address", ["/data/upload/7/a%20b.png", "/data/local-files/?d=upload/7/a%20b.png"]
)
def test_images_that_label_studio_serves_are_found_beside_the_export(cli, address, rng):
    Path("upload/7").mkdir(parents=True)
    drawn("disc", rng).save("upload/7/a b.png")
    tasks = [
        {"id": n, "data": {"image": address}, "annotations": [chose(f"c{n % 2}")]} for n in range(4)
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert cli("spot-check", "export.json", "--label", "kind", "--output", "spot.html").code == 0
    assert Path("spot.html").read_text().count("data:image/jpeg") == 4
