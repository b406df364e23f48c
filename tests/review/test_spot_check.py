import json
from pathlib import Path

import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import (
    AuditResult,
    LabelAuditError,
    apply_review,
    draw_spot_check,
    judge_spot_check,
)
from tests.gate import checkpoint_for, context_at, reason, validate
from tests.review.reviewer import TEXT, answer, labelled

CLEAN, TRUTH = labelled()
NOISY = labelled(wrong=0.2)[0]
KEYS = ("--label", "label", "--id", "id")


@pytest.fixture(autouse=True)
def _scratch(cli):
    """`cli` moves to a scratch folder."""


def reviewed(frame, lines=None, **options):
    draw_spot_check(frame, "label", "spot.csv", id_columns="id", **options)
    return answer("spot.csv", TRUTH, lines)


def judge(frame, sheet=None, **options):
    if sheet is not None:
        sheet.to_csv("spot.csv", index=False)
    return judge_spot_check(frame, "label", "spot.csv", id_columns="id", **options)


def test_a_clean_table_passes_and_the_draw_ignores_order_and_other_columns():
    sheet = reviewed(CLEAN, 80)
    assert list(sheet) == [
        "draw",
        "id",
        "label",
        "decision",
        "corrected_label",
        "note",
        "review_format",
        "content_check",
        "planned_reviews",
    ]
    proof = judge(CLEAN[["label", "id"]].sample(frac=1, random_state=1))
    assert (proof.outcome, proof.n_reviewed, proof.n_wrong, proof.low) == ("passed", 80, 0, 0)
    assert proof.verdict.basis == "spot_check"
    assert AuditResult.from_dict(proof.result.to_dict()) == proof.result
    assert judge(CLEAN, confidence=0.999).outcome == "undecided"


def test_every_row_is_as_likely_to_be_drawn():
    places = []
    for size in range(200, 240):
        draw_spot_check(CLEAN[:size], "label", "spot.csv", id_columns="id", rows=25)
        places += [int(name[1:]) / size for name in pd.read_csv("spot.csv")["id"]]
    fifths = pd.cut(pd.Series(places), 5).value_counts()
    assert fifths.between(160, 240).all()


def test_a_noisy_table_fails_and_its_draw_cannot_be_reused():
    reviewed(NOISY, 150)
    proof = judge(NOISY)
    assert proof.outcome == "failed"
    assert proof.low < 0.2 < proof.high
    with pytest.raises(LabelAuditError, match="needs a fresh draw"):
        judge(apply_review(NOISY, "label", "spot.csv", id_columns="id"))


def test_leaving_out_the_wrong_rows_never_passes():
    sheet = reviewed(NOISY)
    wrong = sheet["decision"] == "relabel"
    blank = sheet.assign(corrected_label="")
    for changed in (sheet[~wrong], blank.assign(decision=sheet["decision"].mask(wrong, ""))):
        proof = judge(NOISY, changed)
        assert (proof.outcome, proof.n_reviewed) == ("undecided", wrong.idxmax())
        assert "skipped or deleted" in proof.verdict.explanation
    for word, outcome in (("unsure", "undecided"), ("drop", "failed")):
        assert judge(NOISY, blank.replace({"relabel": word})).outcome == outcome
    with pytest.raises(LabelAuditError, match="drawn"):
        judge(NOISY, sheet[~wrong].assign(draw=range(1, (~wrong).sum() + 1)))
    with pytest.raises(LabelAuditError, match="typed over"):
        judge(NOISY, blank.assign(decision="keep", label=TRUTH[sheet["id"]].to_numpy()))
    with pytest.raises(LabelAuditError, match="no spot check"):
        judge(NOISY, sheet.drop(columns="draw"))


def test_lines_may_be_sorted_and_a_longer_draw_keeps_the_decisions():
    sheet = reviewed(CLEAN, rows=40)
    assert "draw more rows" in judge(CLEAN, sheet.sort_values("id")).verdict.explanation
    with pytest.raises(LabelAuditError, match="would be lost"):
        draw_spot_check(CLEAN, "label", "spot.csv", id_columns="id")
    draw_spot_check(CLEAN, "label", "more.xlsx", id_columns="id", rows=90, extend="spot.csv")
    longer = pd.read_excel("more.xlsx", **TEXT)
    assert longer["decision"].tolist() == ["keep"] * 40 + [""] * 50
    assert longer["id"][:40].tolist() == sheet["id"].tolist()


def test_a_table_that_is_reviewed_whole_gets_its_exact_rate():
    frame = labelled(20, wrong=0.05)[0]
    reviewed(frame)
    proof = judge(frame)
    assert (proof.outcome, proof.low, proof.estimate, proof.high) == ("passed", 0.05, 0.05, 0.05)
    assert judge(frame, max_noise_rate=0.049).outcome == "failed"


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (CLEAN.assign(id=CLEAN["id"].mask(CLEAN.index > 1500)), {}, "499 rows share an id"),
        (CLEAN.assign(label=CLEAN["label"].mask(CLEAN.index > 999)), {}, "have no label"),
        (CLEAN[:0], {}, "no rows"),
        (CLEAN, {"confidence": 95}, "share from 0 to 1"),
        (CLEAN, {"confidence": 1}, "below 1"),
        (CLEAN, {"rows": 10**6}, "at most 10,000"),
    ],
)
def test_what_cannot_be_drawn_fairly_is_refused(frame, options, cause):
    with pytest.raises(LabelAuditError, match=cause):
        draw_spot_check(frame, "label", "spot.csv", id_columns="id", **options)


def test_an_id_named_like_our_own_column():
    frame = CLEAN.rename(columns={"id": "draw", "note": "decision"})
    draw_spot_check(frame, "label", "spot.csv", id_columns="draw", rows=80)
    pd.read_csv("spot.csv").assign(decision="Keep ").to_csv("spot.csv", index=False)
    assert judge_spot_check(frame, "label", "spot.csv", id_columns="draw")


def test_the_command_line_exits_by_outcome_and_agrees_with_python(cli):
    CLEAN.to_csv("mail.csv", index=False)
    drawn = cli("spot-check", "mail.csv", *KEYS, "--output", "spot.csv")
    command = drawn.out.splitlines()[-1].split()[1:]
    answer("spot.csv", TRUTH, 30)
    undecided = cli(*command)
    assert (undecided.code, undecided.out.split(":")[0]) == (2, "UNDECIDED")
    answer("spot.csv", TRUTH, 80)
    passed = cli(*command, "--json", "--report", "report.html")
    assert passed.code == 0
    assert json.loads(passed.out)["spot_check"]["high"] == judge(CLEAN).high
    assert "review of random rows" in Path("report.html").read_text()
    assert "leave out --by" in cli(*command, "--by", "note").err
    assert "Press Save" in cli(*command[:-1], "spot.html").err


def test_the_expectation_passes_fails_and_cannot_check(tmp_path):
    gate = gxl.ExpectColumnLabelsToPassSpotCheck(
        column="label", id_columns=["id"], spot_check=tmp_path / "spot.csv", max_value=0.05
    )
    reviewed(NOISY, 3)
    undecided = validate(NOISY, gate)
    assert (undecided.success, undecided.exception_info["raised_exception"]) == (False, False)
    assert "neither proves nor disproves" in undecided.describe_dict()["result"]["summary"]
    wrong = answer("spot.csv", TRUTH, 100)["decision"].eq("relabel").sum()
    found = validate(NOISY, gate)
    assert (found.success, found.result["observed_value"]) == (False, wrong / 100)
    assert "other labels" in reason(validate(CLEAN, gate))

    Path("spot.csv").unlink()
    reviewed(CLEAN, 80)
    action = gxl.WriteLabelReportAction(name="report", directory="out")
    assert checkpoint_for(context_at(tmp_path), [gate], [action]).run({"dataframe": CLEAN}).success
    assert "That proves" in next(Path("out").glob("*/*.html")).read_text()
