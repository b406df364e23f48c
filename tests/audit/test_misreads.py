"""Values that are easy to misread, and arguments that are easy to get wrong."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels
from gx_label_noise.features.roles import MAX_TEXT_LENGTH
from tests.audit.results import notes
from tests.gate import validate
from tests.support import table

FRAME = table(200, noise=0.08)[0].drop(columns="id")
SCRIPTS = {
    "Tamil": (["நல்ல", "அருமை", "சிறந்த"], ["மோசம்", "கெட்ட", "சலிப்பு"], list("கசடதபறயரலவ"), " "),
    "Thai": (["ดีมาก", "สนุก", "ชอบ"], ["แย่", "เบื่อ", "เกลียด"], list("กขคงจฉชซญฐ"), ""),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script_is_text(script, rng):
    good, bad, letters, space = SCRIPTS[script]
    labels = rng.random(150) < 0.5
    texts = [
        space.join([*rng.choice(good if label else bad, 3), "".join(rng.choice(letters, 4))])
        for label in labels
    ]
    audit = audit_labels(pd.DataFrame({"review": texts, "label": labels}), "label")
    assert audit.columns.loc["review", "role"] == "text"
    assert audit.verdict(0.05, "estimate")


def test_a_huge_text_is_cut_and_says_so(rng):
    texts = [" ".join(rng.choice(["red", "green", "blue", "grey", "pink"], 9)) for _ in range(200)]
    frame = FRAME.assign(text=["some word " * MAX_TEXT_LENGTH, *texts[1:]])
    assert "only the first" in notes(audit_labels(frame, "label").to_dict(), "unread_values")[0]


def test_missing_applies_to_the_label(cli):
    FRAME.assign(label=FRAME["label"].mask(FRAME.index < 12, "-9")).to_csv("a.csv", index=False)
    done = cli("check", "a.csv", "--label", "label", "--missing", "-9", "--json")
    assert json.loads(done.out)["statuses"]["unassessed"] == 12


def test_quotes_that_never_close_swallow_no_rows(cli):
    sizes = np.where(FRAME.index % 50 == 3, '"5 inch', "none")
    lines = FRAME.assign(size=sizes).astype(str).agg("\t".join, axis=1)
    with open("a.tsv", "w") as file:
        file.write("\n".join(["\t".join([*FRAME.columns, "size"]), *lines]))
    assert json.loads(cli("check", "a.tsv", "--label", "label", "--json").out)["n_rows"] == 200


def test_a_reference_supplies_the_classes_of_a_batch_that_has_one():
    trusted = table(300, noise=0)[0].drop(columns="id")
    batch = trusted.iloc[:60].assign(label="cat")
    audit = audit_labels(batch, "label", reference=trusted.iloc[60:])
    dogs = np.mean(trusted["label"].iloc[:60] == "dog")
    assert audit.noise_rate.estimate == pytest.approx(dogs, abs=0.05)


def test_huge_integers_and_blank_rows_do_not_conflict():
    serial = pd.array([2**60 + step for step in range(40)] + [None] * 4, "Int64")
    frame = pd.DataFrame({"serial": serial, "label": ["a", "b"] * 22})
    gate = gxl.ExpectColumnLabelsToNotConflict(column="label", feature_columns=["serial"])
    result = validate(frame, gate)
    assert result.result["unexpected_count"] == 0
    assert result.result["missing_count"] == 4


def test_categorical_integers_and_placeholder_dates(rng):
    seconds = np.r_[-62_135_596_800, rng.integers(1.6e9, 1.7e9, 199)]
    seen = pd.arrays.ArrowExtensionArray(pa.array(seconds, pa.timestamp("s", "Europe/Paris")))
    frame = FRAME.assign(zone=pd.Categorical(rng.choice([10, 20, 75], 200)), seen=seen)
    roles = audit_labels(frame, "label").columns["role"]
    assert roles[["zone", "seen"]].tolist() == ["category", "date"]


def test_labels_of_another_kind_name_their_task(rng):
    area = rng.uniform(0.5, 8.5, 200)
    rooms = (area + rng.normal(0, 0.6, 200)).round().clip(1, 8).astype(int)
    result = audit_labels(FRAME.assign(area=area, label=rooms), "label").to_dict()
    assert 'task="number"' in notes(result, "numeric_label")[0]
    tags = rng.choice(["rock", "jazz", "folk", "rock;jazz", "jazz;folk"], 200)
    with pytest.raises(LabelAuditError, match='task="tags"'):
        audit_labels(FRAME.assign(label=tags), "label")


@pytest.mark.parametrize("label", [FRAME["label"], list(FRAME["label"])], ids=type)
def test_values_in_place_of_a_name_get_the_fix(label):
    with pytest.raises(LabelAuditError, match="name of one column"):
        audit_labels(FRAME, label)


def test_parameters_are_copied_and_each_figure_names_its_method():
    params = {"n_suspects": 5}
    audit = audit_labels(FRAME, "label", method="margin", method_params=params)
    params["n_suspects"] = 50
    result = audit.to_dict()
    assert len(result["suspects"]) == 5
    assert (result["method"], result["noise_rate"]["method"]) == ("margin", "consensus")


def test_a_solver_that_runs_out_of_time_says_so():
    params = {"solver": "milp", "n_suspects": 30, "time_limit": 0.05}
    hard = table(400, noise=0.2, apart=1.5)[0]
    audit = audit_labels(hard, "label", method="margin", method_params=params)
    assert "time_limit" in [finding.kind for finding in audit.findings]
