"""Two models on a test set whose labels favour the worse one."""

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import LabelAuditError, compare_models, judge_spot_check
from gx_label_noise.cli.commands import run
from gx_label_noise.review.sequential import least_total
from tests.review.reviewer import TEXT, answer

ROWS = np.arange(1000)
TRUTH = pd.Series(np.resize(["a", "b", "c"], 1000), [f"r{n}" for n in ROWS])
OTHER = TRUTH.map({"a": "b", "b": "c", "c": "a"})
TEST = pd.DataFrame(
    {
        "text": [f"text {n}" for n in ROWS],
        "label": TRUTH.mask(ROWS < 150, OTHER),
        "parrot": TRUTH.mask(ROWS < 120, OTHER),
        "sound": TRUTH.mask(ROWS >= 960, OTHER).mask(ROWS == 0),
    }
).reset_index(names="id")
GAP = (TEST["parrot"] == TRUTH.array).mean() - (TEST["sound"] == TRUTH.array).mean()


def compared(review=None, frame=TEST):
    return compare_models(frame, "label", ["parrot", "sound"], id_columns="id", review=review)


def test_the_truly_better_model_wins(tmp_path):
    assert (TEST["parrot"] == TEST["label"]).mean() > (TEST["sound"] == TEST["label"]).mean()
    before = compared()
    assert (before.winner, before.n_disagreements, before.low, before.high) == (
        None,
        160,
        -0.16,
        0.16,
    )
    before.draw(path := tmp_path / "judge.csv")
    sheet = answer(path, TRUTH, 60)
    assert set(sheet["id"]) == set(TEST["id"][TEST["parrot"] != TEST["sound"]])
    early = compared(path)
    assert (early.winner, early.n_reviewed) == ("sound", 60)
    assert early.low < GAP < early.high < 0
    assert str(early).startswith("DECIDED: 'sound' leads 'parrot' by ")

    early.draw(longer := tmp_path / "longer.csv")
    assert compared(longer).n_reviewed == 60
    answer(longer, TRUTH)
    whole = compared(longer)
    assert (whole.low, whole.gap, whole.high) == pytest.approx((GAP, GAP, GAP))
    with pytest.raises(LabelAuditError, match="drawn from other labels"):
        judge_spot_check(TEST, "label", path, id_columns="id")


@pytest.mark.parametrize("name", ["judge.csv", "judge.html"])
def test_the_reviewer_sees_nothing_of_the_models(tmp_path, name):
    compared().draw(tmp_path / name)
    written = (tmp_path / name).read_text()
    assert "text 7" in written
    assert "parrot" not in written
    assert "sound" not in written


def test_skipped_or_unsure_rows_name_no_winner(tmp_path):
    compared().draw(path := tmp_path / "judge.csv")
    sheet = answer(path, TRUTH)
    favours_sound = sheet["decision"] == "relabel"
    sheet.assign(decision=sheet["decision"].where(favours_sound, "")).to_csv(path, index=False)
    assert compared(path).n_reviewed == favours_sound.argmin()
    assert "later decisions cannot count" in str(compared(path))
    sheet.loc[favours_sound, ["decision", "corrected_label"]] = "unsure", ""
    sheet.to_csv(path, index=False)
    assert compared(path).winner is None
    assert "Give a label to the 120" in str(compared(path))


def test_equal_models_are_seldom_told_apart_however_often_one_looks():
    generator, outcomes = np.random.default_rng(0), np.resize([1, -1, 1, -1, 0], 200)
    draws = [generator.permutation(outcomes) for _ in range(150)]
    wins = [any(least_total(d[:n], 200, 0.1) > 0 for n in range(10, 201, 10)) for d in draws]
    assert 0 < np.mean(wins) <= 0.1


def test_what_cannot_be_compared_is_refused():
    assert str(compared(frame=TEST.assign(sound=TEST["parrot"]))).startswith("TIED")
    with pytest.raises(LabelAuditError, match="'sound' has none of the table's classes"):
        compared(frame=TEST.assign(sound=1))
    with pytest.raises(LabelAuditError, match="two different columns"):
        compare_models(TEST, "label", ["parrot", "parrot"])


def test_the_command_draws_and_then_judges(tmp_path, capsys):
    TEST.to_csv(table := tmp_path / "test.csv", index=False)
    command = ["compare", str(table), "--label", "label", "--id", "id"]
    command += ["--prediction", "parrot", "--prediction", "sound"]
    path = str(tmp_path / "judge.csv")
    assert run([*command, "--output", path]) == 0
    assert "parrot" not in pd.read_csv(path, **TEXT)
    answer(path, TRUTH, 5)
    assert run([*command, "--review", path]) == 2
    assert "Go on from draw 6" in capsys.readouterr().out
    answer(path, TRUTH, 80)
    assert run([*command, "--review", path]) == 0
