import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import (
    AuditResult,
    LabelAuditError,
    apply_review,
    audit_labels,
    draw_spot_check,
    judge_spot_check,
)
from tests.gate import reason, validate
from tests.kinds.tables import prices, tagged
from tests.review.reviewer import TEXT
from tests.support import f1

pytestmark = pytest.mark.xdist_group("browser")
PRICES, TRUE_PRICES = prices()
TAGGED, TRUE_TAGS = tagged()
TABLES = {"number": PRICES, "tags": TAGGED}
KEYS = ("--label", "label", "--id", "id")
each_task = pytest.mark.parametrize("task", TABLES)


@pytest.fixture(scope="module")
def audits():
    return {
        task: audit_labels(frame, "label", task=task, id_columns="id")
        for task, frame in TABLES.items()
    }


def test_wrong_units_and_defaults_are_found_with_their_expected_values(audits):
    audit = audits["number"]
    assert sorted(audit.suspects.index) == list(range(24))
    assert audit.noise_rate.low < 0.06 < audit.noise_rate.high
    assert np.median(np.abs(audit.rows["suggested_label"] / TRUE_PRICES - 1)) < 0.1
    assert (audit.rows["unit_factor"][:12] == 100).sum() >= 11
    assert audit.rows["unit_factor"][12:24].isna().all()
    assert " suspects are about 100 times" in dict(audit.findings)["unit_factor"]


def test_skew_and_uneven_spread_raise_no_alarm_and_a_copy_of_the_label_hides_nothing():
    assert audit_labels(PRICES.assign(label=TRUE_PRICES), "label", task="number").suspects.empty
    leaky = audit_labels(PRICES.assign(log=np.log1p(PRICES["label"])), "label", task="number")
    assert (leaky.verdict(0.03, "estimate").outcome, leaky.columns.loc["log", "used"]) == (
        "failed",
        False,
    )


def test_missing_and_extra_tags_are_named(audits):
    audit, wrong = audits["tags"], TAGGED["label"] != TRUE_TAGS
    assert f1(audit.rows["status"] == "suspect", wrong) > 0.9
    assert audit.noise_rate.estimate == pytest.approx(wrong.mean(), abs=0.02)
    assert audit.class_rates["estimate"].sum() == pytest.approx(audit.noise_rate.estimate, rel=1e-4)
    assert list(audit.class_rates.index) == ["folk", "jazz", "live", "rock", "solo"]
    by_features = [
        row
        for row in audit.suspects.index
        if not {"live", "solo"} & (set(TAGGED["label"][row]) ^ set(TRUE_TAGS[row]))
    ]
    found = audit.rows.loc[by_features]
    assert np.mean(found["suggested_label"].map(sorted) == TRUE_TAGS[by_features]) > 0.9
    for row in found.itertuples():
        assert set(row.suggested_label) == set(row.label) - set(row.extra_tags) | set(
            row.missing_tags
        )
    assert (TAGGED["label"].map(len) == 0).sum() > 20
    assert audit.to_dict()["n_assessed"] == 500
    assert audit_labels(tagged(share=0)[0], "label", task="tags").suspects.empty


@each_task
def test_row_order_changes_nothing_and_random_labels_cannot_pass(task, audits, rng):
    shuffled = TABLES[task].sample(frac=1, random_state=0)
    scores = (
        audit_labels(shuffled, "label", task=task, id_columns="id", n_jobs=1)
        .rows["score"]
        .sort_index()
    )
    np.testing.assert_allclose(scores, audits[task].rows["score"], atol=1e-7)
    unrelated = (
        [["a"] * int(n) for n in rng.integers(2, size=len(shuffled))]
        if task == "tags"
        else rng.normal(size=400)
    )
    assert (
        audit_labels(shuffled.assign(label=unrelated), "label", task=task).verdict().reasons[0].code
        == "cannot_tell"
    )


@each_task
def test_the_expectations_and_the_report(task, audits, page):
    fields = {"column": "label", "task": task, "id_columns": ["id"]}
    rate, rows = validate(
        TABLES[task],
        gxl.ExpectColumnLabelNoiseRateToBeBetween(**fields, max_value=0.03),
        gxl.ExpectColumnLabelsToNotBeSuspicious(**fields),
    ).results
    assert rate.result["observed_value"] == pytest.approx(audits[task].noise_rate.estimate)
    assert rows.result["unexpected_count"] == len(audits[task].suspects)
    assert (
        AuditResult.from_dict(json.loads(json.dumps(audits[task].to_dict()))) == audits[task].result
    )
    for senseless in (
        gxl.ExpectColumnLabelsToBeSeparable(**fields, max_p_value=0.1),
        gxl.ExpectColumnLabelsToNotBeSuspicious(**fields, method="margin"),
    ):
        assert "makes no sense for task" in reason(validate(TABLES[task], senseless))
    page.set_content(audits[task].to_html())
    assert "by class" not in page.inner_text("body")
    assert {"number": "Given against expected", "tags": "Wrong labels by tag"}[
        task
    ] in page.inner_text("body")
    assert {"number": "unit factor: 100", "tags": "missing tags: "}[task] in page.inner_text(
        "#suspects"
    )


@each_task
def test_a_file_is_checked_reviewed_and_corrected(task, audits, cli):
    frame, flags = TABLES[task], [*KEYS, "--task", task]
    if task == "tags":
        frame, flags = (
            frame.assign(label=frame["label"].str.join("|")),
            [*flags, "--tag-separator", "|"],
        )
    frame.to_csv("a.csv", index=False)
    assert (
        cli("check", "a.csv", *flags, "--max-noise-rate", 0.02, "--suspects", "review.csv").code
        == 1
    )
    sheet = pd.read_csv("review.csv", **TEXT)
    assert sheet["id"].tolist() == audits[task].suspects["id"].tolist()
    sheet.assign(decision="relabel").to_csv("review.csv", index=False)
    applied = cli("apply", "a.csv", *flags, "--review", "review.csv", "--output", "b.csv")
    assert applied.code == 0
    assert (f"{len(sheet)} labels got the suggested value" in applied.out) == (task == "number")
    lines = zip(*(Path(name).read_text().splitlines() for name in ("a.csv", "b.csv")), strict=True)
    assert sum(old != new for old, new in lines) == len(sheet)
    assert (
        cli("check", "b.csv", *flags, "--review", "review.csv", "--labelled-by", "records").code
        == 0
    )
    fixed = apply_review(TABLES[task], "label", "review.csv", task=task, id_columns="id")["label"]
    row = audits[task].suspects.iloc[0]
    assert fixed[row.name] == (
        sorted(row["suggested_label"]) if task == "tags" else row["suggested_label"]
    )
    sheet.assign(corrected_label="polka").to_csv("review.csv", index=False)
    assert (
        "polka" in cli("apply", "a.csv", *flags, "--review", "review.csv", "--output", "b.csv").err
    )


@pytest.mark.parametrize(
    ("task", "typed", "value"),
    [("number", "-12.5", -12.5), ("tags", '["rock", "folk"]', ["folk", "rock"])],
)
def test_a_spot_check_in_the_browser(task, typed, value, page, tmp_path):
    frame, options = TABLES[task], {"task": task, "id_columns": "id"}
    draw_spot_check(frame, "label", tmp_path / "spot.html", rows=5, **options)
    page.goto((tmp_path / "spot.html").as_uri())
    first = page.inner_text("#place").split()[-1]
    for text in ("nonsense", typed) if task == "number" else ():
        page.fill("#chosen", text)
        page.keyboard.press("Enter")
    if task == "tags":
        for box in page.locator("#tags input").all():
            box.set_checked(box.get_attribute("value") in value)
        page.click("#chooser button")
    page.keyboard.press("k")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path := tmp_path / "spot.csv")
    proof = judge_spot_check(frame, "label", path, **options)
    assert (proof.n_reviewed, proof.n_wrong) == (2, 1)
    assert apply_review(frame, "label", path, **options).set_index("id")["label"][first] == value


@pytest.mark.parametrize(
    ("task", "cell", "cause"),
    [
        ("number", np.inf, "an infinite number"),
        ("number", "cheap", "'cheap', which is no number"),
        ("number", [1, 2], 'task="tags"'),
        ("tags", "rock;jazz", "give tag_separator"),
        ("tags", 3.5, "no list of tags"),
        ("tags", [["rock"]], "a nested list"),
    ],
)
def test_a_label_of_the_wrong_kind(task, cell, cause):
    labels = TABLES[task]["label"].astype(object)
    labels.at[7] = cell
    with pytest.raises(LabelAuditError, match=cause):
        audit_labels(TABLES[task].assign(label=labels), "label", task=task)


def one_column_a_tag(generator, apart, n_tags):
    has = generator.random((200, n_tags)) < 0.45
    return has, pd.DataFrame(apart * has + generator.normal(size=has.shape)).add_prefix("x")


def as_lists(has):
    return [[f"tag{n}" for n in np.flatnonzero(row)] for row in has]


@pytest.mark.parametrize("seed", range(4))
def test_a_few_plain_errors_are_found_and_overlap_is_never_surely_noise(seed):
    generator = np.random.default_rng(seed)
    has, frame = one_column_a_tag(generator, 8, 2)
    has[:4, 0] ^= True
    found = audit_labels(frame.assign(tags=as_lists(has)), "tags", task="tags")
    assert set(found.suspects.index) <= set(found.review_queue.index[:4]) == {0, 1, 2, 3}
    assert len(found.suspects) >= 3
    has, frame = one_column_a_tag(generator, 1.5, 3)
    overlapping = audit_labels(frame.assign(tags=as_lists(has)), "tags", task="tags")
    assert overlapping.noise_rate.low < 0.02


def test_polars_lists_and_structs_of_text_give_the_pandas_result(rng):
    has, frame = one_column_a_tag(rng, 3, 2)
    frame = frame.assign(tags=as_lists(has))
    table = pl.DataFrame(frame.to_dict("list")).with_columns(origin=pl.struct(name=pl.lit("a")))
    expected = audit_labels(frame, "tags", task="tags").rows["score"]
    for given in (table, table.lazy()):
        found = audit_labels(given, "tags", task="tags", exclude_columns="origin")
        assert found.rows["score"].tolist() == expected.tolist()


def test_a_fault_that_drops_one_tag_is_found_and_named(rng):
    has = rng.random((900, 5)) < 0.4
    frame = pd.DataFrame(6 * has + rng.normal(size=has.shape))
    dropped = has[:, 2] & (rng.random(900) < 0.3)
    has[dropped, 2] = False
    audit = audit_labels(frame.assign(tags=as_lists(has)), "tags", task="tags")
    assert np.mean((audit.rows["status"] == "suspect") == dropped) > 0.985
    assert audit.class_rates["estimate"]["tag2"] == pytest.approx(dropped.mean(), abs=0.02)


@pytest.mark.parametrize("share", [0.06, 0.12, 0.2])
def test_a_fault_that_both_drops_and_adds_one_tag_is_found(share, rng):
    has = rng.random((700, 4)) < 0.5
    frame = pd.DataFrame(6 * has + rng.normal(size=has.shape))
    switched = rng.random(700) < share
    has[switched, 1] ^= True
    audit = audit_labels(frame.assign(tags=as_lists(has)), "tags", task="tags")
    assert audit.noise_rate.estimate == pytest.approx(switched.mean(), abs=0.02)
    assert f1(audit.rows["status"] == "suspect", switched) > 0.9
    assert "'tag1'" in dict(audit.findings)["chance_or_noise"]


def test_the_wrong_separator_is_refused_and_the_right_one_named():
    frame = TAGGED.assign(label=TAGGED["label"].str.join("; "))
    verdict = audit_labels(frame, "label", task="tags", tag_separator="|").verdict()
    assert verdict.outcome == "unchecked"
    assert "by ';'. Give that as tag_separator" in verdict.explanation
    one_each = TAGGED.assign(label=np.where(frame["label"].str.contains("rock"), "rock/pop", "r&b"))
    assert audit_labels(one_each, "label", task="tags", tag_separator="|").noise_rate.known
