"""A history knows a batch by its rows."""

import pandas as pd
import pytest

from gx_label_noise import (
    audit_labels,
    draw_spot_check,
    judge_history,
    judge_spot_check,
    read_history,
)
from tests.review.reviewer import TEXT, labelled
from tests.support import table

DAY = "2026-05-04"


def test_two_frames_of_one_day_both_count_and_a_corrected_one_replaces_its_own(tmp_path):
    frame, wrong = table(600, noise=0.2, apart=8)
    morning, evening = frame[:300], frame[300:][~wrong[300:]]
    for batch in (morning, evening):
        audit_labels(batch.reset_index(drop=True), "label").to_history(tmp_path, batch_date=DAY)
    assert read_history(tmp_path)["outcome"].tolist() == ["failed", "passed"]
    assert len(judge_history(tmp_path).uncovered) == 1
    audit_labels(morning[~wrong[:300]], "label").to_history(tmp_path, batch_date=DAY)
    assert read_history(tmp_path)["outcome"].tolist() == ["passed", "passed"]


@pytest.mark.parametrize("ids", ["id", None])
def test_a_failed_spot_check_stays_beside_another_batch_with_its_ids(tmp_path, ids):
    def keep(frame, name, decisions):
        draw_spot_check(frame, "label", path := tmp_path / name, rows=100, id_columns=ids)
        pd.read_csv(path, **TEXT).assign(decision=decisions).to_csv(path, index=False)
        judge_spot_check(frame, "label", path, id_columns=ids).to_history(
            tmp_path / "runs", batch_date=DAY
        )
        period = judge_history(tmp_path / "runs")
        return period.outcome, period.n_reviewed

    morning, evening = (
        labelled(500)[0].assign(note=[f"{word} {n}" for n in range(500)]) for word in ("am", "pm")
    )
    assert keep(morning, "a.csv", ["keep", "drop"] * 50) == ("failed", 100)
    assert keep(evening, "b.csv", "keep") == ("failed", 200)
    assert keep(morning[20:], "c.csv", "keep") == ("passed", 200)


def test_a_labels_name_in_another_case_is_the_same_label(cli):
    table(200, noise=0, apart=8)[0].to_csv("a.csv", index=False)
    for label, day in (("label", DAY), ("Label", "2026-05-05")):
        cli("check", "a.csv", "--label", label, "--history", "runs", "--batch-date", day)
    assert set(read_history("runs")["label"]) == {"label"}
    assert judge_history("runs", label="LABEL").label == "label"


def test_a_labels_name_with_other_spacing_is_the_same_label(cli):
    table(200, noise=0, apart=8)[0].rename(columns={"label": "pet kind"}).to_csv(
        "a.csv", index=False
    )
    for label, day in (("pet kind", DAY), ("Pet_Kind", "2026-05-05")):
        cli("check", "a.csv", "--label", label, "--history", "runs", "--batch-date", day)
    assert read_history("runs")["label"].tolist() == ["pet kind"] * 2
