"""Suites, histories and summaries for CI."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import great_expectations as gx
import numpy as np
import pytest
from great_expectations.expectations.row_conditions import Column

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels, read_history
from gx_label_noise.detectors import corrupt_labels
from gx_label_noise.history.runs import add_run
from tests.gate import checkpoint_for, context_at
from tests.support import table

HOSTILE = "<b>@all|[x](http://a.b)"
CLEAN = table(200, noise=0, apart=7)[0].assign(vendor=np.resize(["north", HOSTILE], 200))
NOISY = CLEAN.assign(
    label=CLEAN["label"].mask(CLEAN["vendor"] == HOSTILE, corrupt_labels(CLEAN["label"], 0.3))
)
KEYS = {"column": "label", "id_columns": ["id"]}
RATE = gxl.ExpectColumnLabelNoiseRateToBeBetween
OUTPUTS = (
    "--junit",
    "out.xml",
    "--markdown",
    "out.md",
    "--report",
    "out.html",
    "--suspects",
    "out.csv",
    "--history",
    "runs",
)


def save_suite(*expectations, **more):
    Path("suite.json").write_text(
        json.dumps(gx.ExpectationSuite("s", list(expectations), **more).to_json_dict())
    )


def test_a_suite_file_decides_and_every_output_says_so(cli):
    checks = [
        RATE(**KEYS, max_value={"$PARAMETER": "most"}, by="vendor"),
        RATE(**KEYS, max_value=0.05, row_condition=Column("vendor") == "north"),
        gxl.ExpectColumnLabelsToNotConflict(column="absent"),
        gx.expectations.ExpectColumnValuesToNotBeNull(column="id"),
    ]
    save_suite(*checks, suite_parameters={"most": 0.05})
    NOISY.to_csv("day.csv", index=False)
    done = cli("check", "day.csv", "--suite", "suite.json", *OUTPUTS)
    assert done.code == 1, done.err
    assert "Not run: 1 expectation" in done.out
    assert "Suite FAILED: 1 of 3 checks passed." in done.out
    cases = ElementTree.parse("out.xml").findall(".//testcase")
    assert [case[0].tag for case in cases] == ["failure", "system-out", "error"]
    assert HOSTILE in cases[0][0].get("message")
    summary = Path("out.md").read_text()
    assert summary.startswith("## Failed")
    assert not any(raw in summary for raw in ("<b>", "@all", "[x](", "http://"))
    assert "<h1>Failed</h1>" in Path("out.html").read_text()
    assert len(Path("out.csv").read_text().splitlines()) > 20
    assert (
        "--max-noise-rate would not count"
        in cli("check", "day.csv", "--suite", "suite.json", "--max-noise-rate", 0.5).err
    )


def test_a_suite_that_checks_no_label_or_names_an_unknown_type_cannot_pass(cli):
    CLEAN.to_csv("day.csv", index=False)
    save_suite(gx.expectations.ExpectColumnValuesToNotBeNull(column="id"))
    assert "holds no label expectation" in cli("check", "day.csv", "--suite", "suite.json").err
    Path("suite.json").write_text(
        '{"expectations": [{"type": "expect_labels_of_tomorrow", "kwargs": {}}]}'
    )
    assert "cannot be loaded" in cli("check", "day.csv", "--suite", "suite.json").err


def test_every_output_is_written_when_it_could_not_check(cli):
    done = cli("check", "gone.csv", "--label", "label", "--json", *OUTPUTS)
    assert (done.code, json.loads(done.out)["verdict"]["outcome"]) == (2, "unchecked")
    assert "gone.csv" in ElementTree.parse("out.xml").find(".//error").get("message")
    assert all("Could not check" in Path(name).read_text() for name in ("out.md", "out.html"))
    assert len(Path("out.csv").read_text().splitlines()) == 1
    assert read_history("runs")["outcome"].tolist() == ["unchecked"]


@pytest.mark.xdist_group("browser")
def test_the_history_shows_which_day_and_vendor_went_bad(cli, page, tmp_path):
    for name, frame in (
        ("monday.csv", CLEAN),
        ("tuesday.csv", NOISY),
        ("wednesday.csv", CLEAN[:0]),
    ):
        frame.to_csv(name, index=False)
        cli("check", name, "--label", "label", "--id", "id", "--by", "vendor", "--history", "runs")
    action = gxl.WriteLabelReportAction(name="a", directory="out", history=Path("runs"))
    checks = [
        gxl.ExpectColumnLabelsToNotConflict(**KEYS),
        RATE(**KEYS, max_value=0.05, by="vendor"),
    ]
    checkpoint_for(context_at(), checks, [action]).run({"dataframe": CLEAN})

    runs = read_history("runs")
    assert runs["outcome"].tolist() == ["passed", "failed", "unchecked", "passed"]
    assert runs["estimate"].isna().tolist() == [False, False, True, False]
    assert runs["failing"][1] == (HOSTILE,)
    assert runs["segments"][1][HOSTILE] > 0.2
    listed = cli("history", "runs", "--report", "trend.html").out.splitlines()
    assert any("tuesday.csv" in line and HOSTILE in line for line in listed)
    assert any("wednesday.csv" in line and "no_rows" in line for line in listed)
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((tmp_path / "trend.html").as_uri())
    assert (
        f"tuesday.csv: The limit is 5%. The labels are outside the limit for vendor '{HOSTILE}'"
        in page.inner_text("header")
    )
    assert (
        page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 300)") == [True] * 3
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    Path("runs/stray.json").write_text("[1")
    with pytest.raises(LabelAuditError, match=r"stray\.json"):
        read_history("runs")


def test_runs_side_by_side_lose_nothing(tmp_path):
    result = audit_labels(CLEAN, "label").result
    add_run(tmp_path / "runs", result)

    def add_and_read(_):
        add_run(tmp_path / "runs", result)
        return len(read_history(tmp_path / "runs"))

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(add_and_read, range(24))) == 25


def test_a_file_that_the_suite_names_is_an_input(cli):
    CLEAN.to_csv("trusted.csv", index=False)
    save_suite(
        gxl.ExpectColumnLabelsToAgreeWithReference(**KEYS, reference="trusted.csv", max_value=0.1)
    )
    assert (
        "never overwritten"
        in cli("check", "a.csv", "--suite", "suite.json", "--junit", "trusted.csv").err
    )
