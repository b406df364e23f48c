"""Several reviewers, and files that have been through other hands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import LabelAuditError, apply_review, draw_spot_check, judge_spot_check
from tests.review.reviewer import TEXT, answer, labelled

ID = {"id_columns": "id"}


def decide(path, decisions):
    sheet = pd.read_csv(path, **TEXT)
    sheet["decision"] = [*decisions, *[""] * (len(sheet) - len(decisions))]
    sheet.to_csv(path, index=False)
    return sheet


def test_a_reviewers_slips_are_settled_by_a_second_and_a_third(tmp_path):
    (frame, truth), paths = labelled(), [tmp_path / f"{n}.csv" for n in range(3)]
    draw_spot_check(frame, "label", paths[0], rows=80, **ID)
    decide(paths[0], ["drop" if n % 20 == 3 else "keep" for n in range(80)])
    outcomes = [judge_spot_check(frame, "label", paths[0], **ID)]
    for n in (1, 2):
        draw_spot_check(frame, "label", paths[n], second_opinion=paths[:n], **ID)
        blank = pd.read_csv(paths[n], **TEXT)
        assert set(blank["decision"]) == {""}
        assert {"4", "24", "44", "64"} < set(blank["draw"])
        answer(paths[n], truth)
        outcomes.append(judge_spot_check(frame, "label", paths[: n + 1], **ID))
    found = [(proof.outcome, proof.n_wrong, proof.n_unsure, proof.n_disputed) for proof in outcomes]
    assert found == [("undecided", 4, 0, 0), ("undecided", 0, 4, 4), ("passed", 0, 0, 4)]
    assert [kind for kind, _ in outcomes[2].findings] == ["disagreement"]
    assert judge_spot_check(frame, "label", [paths[0], *paths[:2]], **ID).n_unsure == 4


def test_a_reviewer_who_keeps_everything_is_named_and_passes_nothing(tmp_path):
    (frame, truth), paths = labelled(wrong=0.6), [tmp_path / "quick.csv", tmp_path / "slow.csv"]
    draw_spot_check(frame, "label", paths[0], rows=80, **ID)
    decide(paths[0], ["keep"] * 80)
    draw_spot_check(frame, "label", paths[1], second_opinion=paths[0], **ID)
    answer(paths[1], truth)
    proof = judge_spot_check(frame, "label", paths, **ID)
    assert not proof
    assert "quick.csv" in dict(proof.findings)["lenient_reviewer"]


def test_repeated_reviews_are_all_applied_and_undecided_lines_block_nothing(cli):
    labelled(6)[0].to_csv("a.csv", index=False)
    header = "id,label,decision,corrected_label\n"
    Path("one.csv").write_text(f"{header}m0000,ham,relabel,spam\nm0001,ham,,\ngone,ham,,\n")
    Path("two.csv").write_text(f"{header}m0002,ham,drop,\nm0000,ham,,\n")
    flags = ["--label", "label", "--id", "id", "--review", "one.csv", "--review", "two.csv"]
    assert cli("apply", "a.csv", *flags, "--output", "b.csv").code == 0
    assert pd.read_csv("b.csv")["label"].tolist() == ["spam", "spam", "spam", "ham", "spam"]


def test_reviewers_who_correct_differently_change_nothing(tmp_path):
    frame = pd.DataFrame({"id": list("xyz"), "label": list("abc")})
    for name in "bc":
        (tmp_path / f"{name}.csv").write_text(
            f"id,label,decision,corrected_label\nx,a,relabel,{name}\n"
        )
    assert apply_review(frame, "label", list(tmp_path.iterdir()), **ID).equals(frame)


def test_rejections_after_a_skipped_line_are_told_and_stop_a_pass(tmp_path):
    frame, path = labelled()[0], tmp_path / "spot.csv"
    draw_spot_check(frame, "label", path, rows=130, **ID)
    decide(path, ["keep"] * 80 + [""] + ["drop"] * 30)
    proof = judge_spot_check(frame, "label", path, **ID)
    assert (proof.outcome, "30 more were rejected" in str(proof)) == ("undecided", True)


def test_values_that_moved_to_other_rows_void_a_spot_check_and_scaled_ones_do_not(tmp_path, rng):
    frame, path = labelled(300)[0].assign(size=rng.random(300)), tmp_path / "spot.csv"
    draw_spot_check(frame, "label", path, rows=80, **ID)
    decide(path, ["keep"] * 80)
    assert judge_spot_check(frame.assign(size=frame["size"] * 2, more=1), "label", path, **ID)
    with pytest.raises(LabelAuditError, match="'size' has changed or moved"):
        judge_spot_check(frame.assign(size=frame["size"].shift()), "label", path, **ID)


@pytest.mark.parametrize("rounded", ["{:.0f}", "{:.5E}"])
def test_long_ids_and_float32_labels_survive_a_spreadsheet_and_a_csv_file(rounded, tmp_path, rng):
    frame = pd.DataFrame({"id": 10**17 + 7 * np.arange(200), "label": rng.random(200, np.float32)})
    path, how = tmp_path / "spot.csv", {"task": "number", **ID}
    draw_spot_check(frame, "label", path, rows=70, **how)
    sheet = decide(path, ["keep"] * 70)
    sheet.assign(id=sheet["id"].astype(float).map(rounded.format)).to_csv(path, index=False)
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert judge_spot_check(pd.read_csv(tmp_path / "a.csv"), "label", path, **how).n_reviewed == 70


def test_the_next_command_keeps_the_flags_and_an_extension_keeps_the_reviewer(cli):
    labelled(200)[0].to_csv("a.csv", index=False)
    flags = ["a.csv", "--label", "label", "--id", "id", "--missing", "NA", "--exclude", "note"]
    done = cli("spot-check", *flags, "--rows", 5, "--output", "short.csv")
    assert all(words in done.out for words in ("--missing NA", "--exclude note"))
    decide("short.csv", ["keep"] * 5).assign(reviewer="desk 2").to_csv("short.csv", index=False)
    cli("spot-check", *flags, "--rows", 6, "--extend", "short.csv", "--output", "long.csv")
    assert pd.read_csv("long.csv", **TEXT)["reviewer"].tolist() == ["desk 2"] * 5 + [""]


def test_a_mistyped_label_leaves_the_review_page_alone(cli):
    labelled(20)[0].to_csv("a.csv", index=False)
    Path("review.html").write_text("a reviewer's page")
    assert cli("check", "a.csv", "--label", "lable", "--suspects", "review.html").code == 2
    assert Path("review.html").read_text() == "a reviewer's page"
