"""What a statement and a trend say of a history."""

import json
import re
from pathlib import Path

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels, audit_votes, judge_history, read_history
from gx_label_noise.cli import work
from gx_label_noise.report import words
from tests.history.test_periods import day_of, review_a_day
from tests.kinds.tables import tagged
from tests.support import table

CLEAN, NOISY = table(200, noise=0, apart=8)[0], table(200, noise=0.25, apart=8)[0]


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    """A small vendor is bad on the third to the fifth day, and nothing was checked on the eighth."""
    folder = tmp_path_factory.mktemp("month")
    for number in (1, 2, 3, 4, 5, 6, 7, 9, 10):
        review_a_day(folder, number, wrong=(0, 0.4 * (3 <= number <= 5)), rows=60)
    return folder / "runs"


def test_one_bad_vendor_fails_a_period_whose_rows_keep_the_limit(month, cli):
    period = judge_history(month, max_noise_rate=0.07)
    assert period.high < 0.07
    assert (period.outcome, period.verdict.failing, period.reviews_needed) == (
        "failed",
        ("south",),
        0,
    )
    assert "segments weighed by their rows" in period.verdict.explanation
    assert period.uncovered[["batch_date", "reason"]].to_numpy().tolist() == [[day_of(8), "no run"]]
    (rise,) = period.alarm_sentences
    assert f"from {day_of(3)} to {day_of(5)}, and have fallen back" in rise
    assert cli("history", month, "--max-noise-rate", 0.07).code == 1


def test_a_statement_for_one_segment_holds_nothing_of_the_others(month, cli):
    done = cli(
        "history", month, "--max-noise-rate", 0.05, "--segment", "north", "--report", "a.html"
    )
    assert (done.code, "south" in done.out + Path("a.html").read_text()) == (0, False)
    north = judge_history(month, segment="north")
    assert (north.n_reviewed, north.n_wrong, north.n_rows, len(north.alarms)) == (540, 0, 5400, 0)
    with pytest.raises(LabelAuditError, match="'north', 'south'"):
        judge_history(month, segment="east")


def test_a_segment_sees_neither_the_files_names_nor_an_interval_of_the_batch(tmp_path, cli):
    batch = pd.concat([CLEAN[:60].assign(vendor="acme"), NOISY.assign(vendor="zenith")])
    audit = audit_labels(batch.reset_index(drop=True), "label", by="vendor", data_name="zenith.csv")
    audit.to_history(tmp_path / "runs", batch_date="2026-03-01")
    done = cli("history", tmp_path / "runs", "--segment", "acme", "--report", "a.html")
    assert (done.code, "2026-03-01" in done.out) == (0, True)
    for secret in ("zenith", words.interval(audit.result.rates.segments[0])):
        assert secret not in done.out + Path("a.html").read_text()


@pytest.mark.parametrize("width", [375, 1100])
def test_a_statement_draws_its_reviews_and_fits_the_screen(month, cli, page, width):
    cli("history", month, "--max-noise-rate", 0.07, "--report", "a.html")
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(Path("a.html").absolute().as_uri())
    assert page.inner_text("h1") == "Proved: more than 7% wrong for south"
    assert page.locator("h2").all_inner_texts()[1:3] == ["The reviews: south", "The reviews: north"]
    edges = page.eval_on_selector_all(
        "img, td", "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(edges) <= width
    drawn = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth / i.clientWidth)")
    assert max(drawn) < 1.2


def test_the_reviews_that_are_said_to_be_needed_are_about_enough(tmp_path):
    proof = review_a_day(tmp_path, 1, rows=10)
    assert f"about {proof.reviews_needed} more reviews" in proof.verdict.explanation
    period = judge_history(tmp_path / "runs")
    assert f"about {period.reviews_needed} more reviews" in period.verdict.explanation
    for number in range(2, 15):
        review_a_day(tmp_path, number, rows=10)
        if (later := judge_history(tmp_path / "runs")).outcome == "passed":
            break
    assert later.n_reviewed - 20 == pytest.approx(period.reviews_needed, abs=20)
    each = 10 + proof.reviews_needed // 2
    assert review_a_day(tmp_path, 27, rows=each + 12).outcome == "passed"
    assert review_a_day(tmp_path, 28, rows=each - 12).outcome == "undecided"


def test_a_spot_check_by_segment_gives_its_count_beside_the_weighed_share(tmp_path):
    proof = review_a_day(tmp_path, 1, wrong=(0, 1), rows=10)
    assert words.headlines(proof.result)[0].startswith(
        "Reviewers rejected 10 of 20 labels. With each vendor weighed by its rows, that is 25.0%"
    )


def test_a_day_is_as_bad_as_its_worst_run_and_a_stopped_or_missing_one_shows(
    cli, page, monkeypatch
):
    for day, name, frame in ((1, "a", CLEAN), (4, "b", NOISY), (4, "c", CLEAN[:150])):
        audit = audit_labels(frame, "label", id_columns="id", data_name=name)
        audit.to_history("runs", batch_date=day_of(day))
    CLEAN.to_csv("d.csv", index=False)

    def stop(*_):
        raise SystemExit(143)

    monkeypatch.setattr(work, "_by_audit", stop)
    with pytest.raises(SystemExit):
        cli("check", "d.csv", "--label", "label", "--history", "runs", "--batch-date", day_of(2))
    assert read_history("runs")["state"].tolist() == ["passed", "unchecked", "failed", "passed"]
    assert f"no run on {day_of(3)}" in cli("history", "runs", "--report", "trend.html").out
    page.goto(Path("trend.html").absolute().as_uri())
    header = page.inner_text("header.failed")
    for said in ("Latest day: failed", f"Not finished on {day_of(2)}", f"no run on {day_of(3)}"):
        assert said in header


def test_the_trend_names_the_bad_days_and_no_undecided_spot_check(cli, page, tmp_path):
    for day, frame in enumerate([CLEAN, NOISY, NOISY[1:], CLEAN[1:]], 1):
        audit_labels(frame, "label", id_columns="id").to_history("runs", batch_date=day_of(day))
        review_a_day(tmp_path, day, rows=5)
    cli("history", "runs", "--report", "trend.html")
    page.goto(Path("trend.html").absolute().as_uri())
    header = page.inner_text("header.passed")
    assert f"Failed from {day_of(2)} to {day_of(3)}" in header
    assert "Undecided" not in header


def test_a_failed_report_does_not_lead_with_a_check_that_passed(cli, page):
    keys = {"column": "label", "id_columns": ["id"]}
    overlapping = table(200, noise=0, apart=4)[0]
    overlapping.to_csv("a.csv", index=False)
    checks = [
        gxl.ExpectColumnLabelNoiseRateToBeBetween(**keys, max_value=0.3),
        gxl.ExpectColumnLabelsToBeSeparable(**keys, max_cut_edge_weight=0.001),
    ]
    Path("suite.json").write_text(json.dumps(gx.ExpectationSuite("a", checks).to_json_dict()))
    done = cli("check", "a.csv", "--suite", "suite.json", "--report", "a.html")
    assert done.out.startswith("FAILED")
    page.goto(Path("a.html").absolute().as_uri())
    assert "cut edge weight" in page.locator("header .lead").first.inner_text()
    assert "Score" not in page.inner_text(".failed-check")


def test_the_report_on_votes_marks_the_open_items_and_names_a_careless_annotator(page, rng):
    truth = rng.integers(3, size=80)
    careless = np.where(np.arange(80) < 64, (truth + 1) % 3, truth)
    unsure = np.where(np.arange(80) < 5, (truth + 2) % 3, truth)
    votes = pd.DataFrame({"ana": truth, "ben": truth, "cy": unsure, "di": careless}, dtype=object)
    votes.loc[76:, ["ben", "cy", "di"]] = None
    crowd = audit_votes(votes, list(votes))
    page.set_content(crowd.to_html(min_agreement=0.1))
    assert "Annotator 'di' is wrong in about" in page.inner_text("header")
    assert (
        page.get_by_text("Another vote", exact=True).count() == crowd.items["needs_vote"].sum() > 0
    )


def test_neighbours_show_their_tags_as_words():
    page = audit_labels(tagged(200, 0.1)[0], "label", task="tags", id_columns="id").to_html()
    chips = re.findall(r'<span class="chip[^>]*>([^<]*)', page)
    assert chips
    assert not any("[" in chip for chip in chips)
