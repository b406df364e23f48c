"""The daily gate for numbers and tags: a reference, a saved model, limits, drift and conflicts."""

import json

import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels, fit_reference, suggest_suite
from tests.gate import validate
from tests.kinds.tables import prices, tagged

pytestmark = pytest.mark.xdist_group("kinds by reference")
each_task = pytest.mark.parametrize("task", ["number", "tags"])

_with_errors, _true_prices = prices(2800)
TABLES = {"number": _with_errors.assign(label=_true_prices), "tags": tagged(2800, share=0)[0]}
TRUSTED = {task: frame[:800] for task, frame in TABLES.items()}
LATER = {task: frame[800:] for task, frame in TABLES.items()}


def renamed(lists, **names):
    return lists.map(lambda tags: [names.get(tag, tag) for tag in tags])


SPOILT = {
    "number": LATER["number"][:200].assign(label=lambda day: day["label"] * 100),
    "tags": LATER["tags"][:200].assign(
        label=lambda day: renamed(day["label"], folk="jazz", jazz="folk")
    ),
}


@pytest.fixture(scope="module")
def models():
    return {
        task: fit_reference(frame, "label", task=task, id_columns="id")
        for task, frame in TRUSTED.items()
    }


@pytest.fixture
def judged(models):
    def judge(task, batch, **options):
        options.setdefault("reference", models[task])
        return audit_labels(batch, "label", task=task, id_columns="id", **options)

    return judge


@pytest.mark.parametrize("factor", [100, 0.001, 2.2046, 7.5])
def test_a_batch_in_another_unit_fails_and_the_factor_is_named(factor, judged):
    audit = judged("number", LATER["number"][:100].assign(label=lambda day: day["label"] * factor))
    assert audit.verdict(0.05, "low").outcome == "failed"
    assert audit.noise_rate.estimate > 0.9
    assert audit.rows["unit_factor"].median() == pytest.approx(factor, rel=0.05)


def test_two_tags_swapped_whole_fail_and_are_named(judged):
    audit = judged("tags", SPOILT["tags"])
    wrong = SPOILT["tags"]["label"].map(set) != LATER["tags"]["label"][:200].map(set)
    assert audit.verdict(0.05, "low").outcome == "failed"
    assert audit.noise_rate.estimate == pytest.approx(wrong.mean(), abs=0.03)
    assert "'folk', 'jazz' " in dict(audit.findings)["faulty_tags"]
    fixed = audit.rows["suggested_label"].map(set) == LATER["tags"]["label"][:200].map(set)
    assert fixed.mean() > 0.95


@each_task
def test_a_single_wrong_row_fails_alone_and_is_suspect_among_others(task, judged):
    differs = SPOILT[task]["label"].astype(str) != LATER[task]["label"][:200].astype(str)
    row = differs.idxmax()
    assert judged(task, SPOILT[task].loc[[row]]).verdict(0.05).outcome == "failed"
    assert judged(task, LATER[task].loc[[row]]).verdict(0.05)
    among = pd.concat([SPOILT[task].loc[[row]], LATER[task][200:260]])
    assert judged(task, among).suspects.index.tolist() == [row]


@each_task
def test_at_most_one_in_forty_clean_batches_fails(task, judged):
    batches = (LATER[task][start : start + 50] for start in range(0, 2000, 50))
    assert sum(not judged(task, batch).verdict(0.05, "low") for batch in batches) <= 1


@each_task
def test_a_saved_model_gives_the_refits_result_through_every_door(task, judged, cli):
    batch = pd.concat([SPOILT[task][:30], LATER[task][200:300]])
    TRUSTED[task].to_parquet("trusted.parquet", index=False)
    batch.to_parquet("batch.parquet", index=False)
    keys = ("--label", "label", "--id", "id", "--task", task)
    assert cli("fit", "trusted.parquet", *keys, "--output", "labels.model").code == 0

    refit = judged(task, batch, reference=TRUSTED[task])
    pd.testing.assert_frame_equal(judged(task, batch, reference="labels.model").rows, refit.rows)
    estimate = pytest.approx(refit.noise_rate.estimate)
    for reference in ("labels.model", "trusted.parquet"):
        done = cli(
            "check",
            "batch.parquet",
            *keys,
            "--reference",
            reference,
            "--json",
            "--report",
            "a.html",
        )
        assert (done.code, json.loads(done.out)["noise_rate"]["estimate"]) == (1, estimate)
        gate = gxl.ExpectColumnLabelsToAgreeWithReference(
            column="label", task=task, id_columns=["id"], reference=reference, max_value=0.05
        )
        assert validate(batch, gate).result["observed_value"] == estimate


def test_a_model_of_another_kind_names_its_task(models):
    batch = LATER["number"][:50].assign(label=np.resize(["a", "b"], 50))
    verdict = audit_labels(batch, "label", id_columns="id", reference=models["number"]).verdict()
    assert 'fitted with task="number"' in verdict.explanation


@each_task
def test_drifted_features_are_named_and_are_not_noise(task, judged):
    batch = LATER[task][:300].copy()
    batch.iloc[:40, batch.columns.get_loc("x3")] += 50
    audit = judged(task, batch)
    assert audit.noise_rate.estimate < 0.02
    assert "novel rows" in audit.verdict(0.05).explanation
    assert audit.verdict(0.05).state == "undecided"
    assert audit.to_dict()["n_novel"] >= 40


def test_a_small_rise_of_all_prices_is_drift(judged):
    audit = judged("number", LATER["number"][:300].assign(label=lambda day: day["label"] * 1.08))
    assert audit.verdict(0.05)
    assert "above what the reference expects" in dict(audit.findings)["label_drift"]
    assert "label_drift" not in dict(judged("number", LATER["number"][:300]).findings)


def test_another_mix_of_tags_passes_and_a_renamed_tag_does_not(judged):
    later = LATER["tags"]
    mostly_live = later[later["label"].map(lambda tags: "live" in tags) | (later.index % 6 == 0)]
    assert judged("tags", mostly_live[:300]).verdict(0.05)
    audit = judged("tags", later[:200].assign(label=lambda day: renamed(day["label"], rock="Rock")))
    assert not audit.verdict(0.05)
    assert "'Rock'" in dict(audit.findings)["unknown_classes"]


@each_task
def test_each_segment_is_held_to_the_limit(task, judged):
    batch = pd.concat(
        [SPOILT[task][:60].assign(vendor="b"), LATER[task][200:400].assign(vendor="a")]
    )
    assert judged(task, batch, by="vendor").verdict(0.05, "low").failing == ("b",)


@each_task
def test_suggested_limits_pass_a_like_table_and_catch_noise(task, cli):
    suggestion = suggest_suite(TRUSTED[task][:400], "label", task=task, id_columns="id")
    assert suggestion.max_cut_edge_weight is None
    assert suggestion.sensitivity["caught"][[0.0, 0.2, 1.0]].tolist() == [0, 3, 3]
    (gate,) = suggestion.suite.expectations
    assert validate(LATER[task][:400], gate).success
    assert not validate({"number": prices(200), "tags": tagged(400, 0.2)}[task][0], gate).success

    LATER[task][:400].to_parquet("a.parquet")
    suggestion.save("suite.json")
    assert cli("check", "a.parquet", "--suite", "suite.json").code == 0


@pytest.mark.parametrize(
    ("task", "same", "other"),
    [("number", (5, 5.0), 500), ("tags", (["a", "b"], ["b", "a"]), ["a"])],
)
def test_equal_rows_with_different_labels_conflict(task, same, other):
    frame = (
        TABLES[task].iloc[[0, 0, 0, 1, 1, *range(2, 60)]].drop(columns="id").reset_index(drop=True)
    )
    frame["label"] = pd.Series([*same, other, *same, *frame["label"][5:]], dtype=object)
    checked = validate(frame, gxl.ExpectColumnLabelsToNotConflict(column="label", task=task))
    details = checked.result["details"]
    assert (checked.success, details["n_conflicts"], details["n_conflicting"]) == (False, 1, 3)
    worst = details["worst_rows"][0]
    assert (worst["id"], worst["label"]) == ({"row": 2}, other)
    assert worst["suggested_label"] in same
    assert len(details["confusions"]) == 1
