"""The ceiling, the queue, and what an audit learns from decisions."""

import json

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import LabelAuditError, apply_review, audit_labels, draw_spot_check
from tests.review.reviewer import TEXT, answer
from tests.support import f1, table


def hesitant_labels():
    """Each label is drawn from the class probabilities, so errors fall on ambiguous rows alone."""
    generator = np.random.default_rng(5)
    frame = pd.DataFrame(generator.normal(size=(1500, 4))).add_prefix("x")
    frame.insert(0, "id", [f"r{n}" for n in range(1500)])
    truth = pd.Series(np.where(frame["x0"] > 0, "yes", "no"), frame["id"])
    frame["label"] = np.where(frame["x0"] + generator.logistic(0, 0.25, 1500) > 0, "yes", "no")
    return frame, truth


FRAME, TRUTH = hesitant_labels()
WRONG = FRAME["label"] != TRUTH.to_numpy()


@pytest.fixture(scope="module")
def audit():
    return audit_labels(FRAME, "label", id_columns="id", data_name="my labels.csv")


def test_the_ceiling_sees_what_the_estimate_cannot(audit):
    rate = audit.noise_rate
    assert rate.estimate < 0.05 < WRONG.mean() < rate.ceiling
    assert (audit.rows["status"][WRONG] == "trusted").mean() < 0.1
    assert (audit.class_rates["ceiling"] > 0.1).all()
    assert audit.verdict(0.05, "ceiling").outcome == "failed"
    assert audit.verdict(0.05).state == "undecided"
    verdict = audit.verdict(0.05, "estimate")
    assert [reason.code for reason in verdict.reasons] == ["noise_rate", "ceiling"]
    assert (
        "draw_spot_check(frame, 'label', 'spot.html', id_columns=[\"id\"])" in verdict.explanation
    )
    assert "cannot see errors on ambiguous rows" in verdict.rests_on
    assert [reason.code for reason in audit.verdict(0.5).reasons] == ["noise_rate"]


def test_the_queue_holds_every_row_and_top_exports_its_start(audit, tmp_path):
    queue = audit.review_queue
    assert sorted(queue.index) == list(FRAME.index)
    assert queue["score"].round(9).is_monotonic_decreasing
    assert (queue["alternative_label"] != queue["label"]).all()
    for top in (40, 1200):
        audit.export_suspects(tmp_path / "top.csv", top=top)
        sheet = pd.read_csv(tmp_path / "top.csv")
        assert sheet["id"].tolist() == queue["id"][:top].tolist()
        assert sheet["suggested_label"].tolist() == queue["alternative_label"][:top].tolist()
    assert WRONG[queue.index[:40]].mean() > 0.9
    with pytest.raises(LabelAuditError, match="top must be a whole number"):
        audit.export_suspects(tmp_path / "top.csv", top=0)


def test_random_reviews_recalibrate_the_rate_and_the_other_rows(audit, tmp_path):
    draw_spot_check(FRAME, "label", tmp_path / "spot.csv", id_columns="id", rows=120)
    rest = ~FRAME["id"].isin(answer(tmp_path / "spot.csv", TRUTH)["id"])
    learnt = audit_labels(FRAME, "label", id_columns="id", review=tmp_path / "spot.csv")
    assert learnt.noise_rate.estimate == pytest.approx(WRONG.mean(), abs=0.05)
    assert learnt.noise_rate.low > 0.05
    before, after = (f1(a.rows["status"][rest] == "suspect", WRONG[rest]) for a in (audit, learnt))
    assert before < 0.3 < 0.7 < after


def test_fixing_the_worst_rows_does_not_make_the_rest_look_clean(audit, tmp_path):
    audit.export_suspects(tmp_path / "top.csv", top=15)
    answer(tmp_path / "top.csv", TRUTH)
    fixed = apply_review(FRAME, "label", tmp_path / "top.csv", id_columns="id")
    after = audit_labels(fixed, "label", id_columns="id", review=tmp_path / "top.csv")
    assert after.noise_rate.high > (fixed["label"] != TRUTH.to_numpy()).mean() > 0.1


def test_reviews_that_find_nothing_raise_no_alarm_on_overlap(tmp_path):
    frame = table(800, noise=0, apart=2)[0]
    audit_labels(frame, "label", id_columns="id").export_suspects(tmp_path / "top.csv", top=10)
    answer(tmp_path / "top.csv", frame.set_index("id")["label"])
    audit = audit_labels(frame, "label", id_columns="id", review=tmp_path / "top.csv")
    assert audit.verdict(0.05, "estimate")


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl", "xlsx"])
def test_apply_carries_out_each_decision(cli, ending):
    frame = table(80, 3, noise=0, apart=9)[0].round(3)
    write, read = {
        "csv": (frame.to_csv, pd.read_csv),
        "parquet": (frame.to_parquet, pd.read_parquet),
        "jsonl": (
            lambda path, index: frame.to_json(path, orient="records", lines=True),
            lambda path: pd.read_json(path, lines=True),
        ),
        "xlsx": (frame.to_excel, pd.read_excel),
    }[ending]
    write(f"data.{ending}", index=False)
    keys = ("--label", "label", "--id", "id")
    done = cli("check", f"data.{ending}", *keys, "--suspects", "top.csv", "--top", 4, "--json")
    sheet = pd.read_csv("top.csv", **TEXT)
    assert [row["id"]["id"] for row in json.loads(done.out)["worst_rows"]] == sheet["id"].tolist()
    sheet.assign(decision=["keep", "relabel", "drop", "unsure"]).to_csv("top.csv", index=False)
    done = cli("apply", f"data.{ending}", *keys, "--review", "top.csv", "--output", f"new.{ending}")
    assert "Corrected 1 label and dropped 1 row" in done.out
    assert "1 line with the decision unsure" in done.out

    expected = frame.set_index("id").drop(sheet["id"][2])
    expected.loc[sheet["id"][1], "label"] = sheet["suggested_label"][1]
    for copy in (read(f"new.{ending}"), apply_review(frame, "label", "top.csv", id_columns="id")):
        pd.testing.assert_frame_equal(copy.set_index("id"), expected)
    assert cli("check", f"new.{ending}", *keys, "--review", "top.csv").code == 0
