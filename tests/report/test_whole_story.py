"""Pages and messages leave out nothing that failed or was not judged, on screen and on paper."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels, audit_votes
from gx_label_noise.wording import count_of, shortened
from tests.gate import checkpoint_for, context_at
from tests.support import missing, table

pytestmark = pytest.mark.xdist_group("browser")
FRAME, WRONG = table(300, 3, noise=0.12, apart=7)


def write_suite(*checks):
    Path("suite.json").write_text(json.dumps(gx.ExpectationSuite("s", list(checks)).to_json_dict()))


def printed(page, tmp_path):
    """The text of each sheet of paper."""
    shutil.which("pdftotext") or missing("poppler-utils")
    page.pdf(path=tmp_path / "page.pdf")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    return text.split("\f")[:-1]


def test_a_report_shows_conflicts_and_names_each_label_column(cli):
    twin = FRAME[:1].assign(id="twin", label="dog" if FRAME["label"][0] != "dog" else "cat")
    frame = pd.concat([FRAME, twin])
    frame.assign(size=np.where(frame["x0"] > 0, "large", "small")).to_csv("a.csv", index=False)
    rate = {"id_columns": ["id"], "max_value": 0.05}
    write_suite(
        gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", **rate),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", exclude_columns=["x4"], **rate),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(column="size", exclude_columns=["label"], **rate),
        gxl.ExpectColumnLabelsToNotConflict(column="label", id_columns=["id"]),
    )
    cli("check", "a.csv", "--suite", "suite.json", "--report", "r.html", "--junit", "r.xml")
    report = Path("r.html").read_text()
    assert "<title>Failed: labels in label, size</title>" in report
    assert "<td>twin</td>" in report.partition("Equal rows with different labels")[2]
    assert len({case.get("name") for case in ElementTree.parse("r.xml").iter("testcase")}) == 4


def test_a_segment_that_was_not_judged_is_named_beside_one_that_fails():
    frame = FRAME.assign(
        site=np.resize(["north", "north", "north", "south", "north", "north"], 300)
    )
    frame.loc[frame["site"] == "south", "label"] = None
    verdict = audit_labels(frame, "label", by="site").verdict(0.05)
    assert verdict.outcome == "failed"
    assert "'north'" in verdict.explanation
    assert "'south'" in verdict.explanation


def test_the_trend_is_not_green_after_a_run_that_broke(cli, page, tmp_path):
    FRAME[~WRONG].to_csv("a.csv", index=False)
    for day in range(1, 4):
        flags = "--history", "runs", "--batch-date", f"2026-03-0{day}", "--bound", "ceiling"
        assert cli("check", "a.csv", "--label", "label", *flags).code == 0
    Path("suite.json").write_text("{")
    assert cli("check", "a.csv", "--suite", "suite.json", "--history", "runs").code == 2
    cli("history", "runs", "--report", "trend.html")

    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((tmp_path / "trend.html").as_uri())
    assert page.locator("h1").all_inner_texts() == ["Latest day: could not check"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    chart = page.locator("img.timeline").first.bounding_box()
    assert 0 <= chart["x"] < chart["x"] + chart["width"] <= 375  # every day is in view
    paper = " ".join(printed(page, tmp_path))
    assert "Interval" in paper
    assert "suite.json" in paper


def test_the_trend_of_votes_draws_their_agreement(cli):
    votes = pd.DataFrame({"a": FRAME["label"], "b": table(300, 3, noise=0, apart=7)[0]["label"]})
    audit_votes(votes, ["a", "b"]).to_history("runs")
    cli("history", "runs", "--report", "trend.html")
    assert "Agreement over time" in Path("trend.html").read_text()


def test_print_repeats_headings_and_opens_the_tables(page, tmp_path):
    page.set_content(audit_labels(FRAME, "label", id_columns="id").to_html())
    sheets = printed(page, tmp_path)
    with_rows = [sheet for sheet in sheets if re.search(r"r\d{5}", sheet)]
    assert len(with_rows) > 1
    assert all(re.search("Rank.*Given.*Suggested", sheet) for sheet in with_rows)
    assert "Likely class" in " ".join(sheets)


def test_numbers_sort_by_value(page, rng):
    frame = pd.DataFrame({"x": rng.uniform(-50, 50, 300)})
    frame["label"] = (
        (frame["x"] + rng.normal(0, 0.5, 300)).round(2).mask(WRONG, -frame["x"].round(1))
    )
    page.set_content(audit_labels(frame, "label", task="number").to_html())
    page.click("th[data-column=given]")
    given = list(map(float, page.locator("td.given").all_inner_texts()))
    assert given == sorted(given)
    assert given[0] < -10 < 10 < given[-1]


def test_one_tag_filters_lists_and_still_does_after_back(page, tmp_path, rng):
    marks = rng.random((300, 3)) < 0.5
    frame = pd.DataFrame(8 * marks + rng.normal(size=(300, 3)))
    marks[:24:2, 0] ^= True
    audit = audit_labels(
        frame.assign(label=[np.array(["hot", "dry", "old"])[m].tolist() for m in marks]),
        "label",
        task="tags",
    )
    audit.to_html(tmp_path / "report.html")
    (tmp_path / "other.html").write_text("elsewhere")
    page.goto((tmp_path / "report.html").as_uri())
    page.select_option("select[data-column=given]", "dry")
    n_dry = sum("dry" in tags for tags in audit.suspects["label"])
    assert 1 < page.locator("#suspects tbody tr:visible").count() == n_dry < len(audit.suspects)

    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    page.get_by_text(re.compile(r"^\d+ of \d+ rows")).wait_for()
    is_restored = page.input_value("select[data-column=given]") == "dry"
    n_visible = page.locator("#suspects tbody tr:visible").count()
    assert n_visible == (n_dry if is_restored else len(audit.suspects))


def test_data_docs_with_its_styles_prints_every_row_and_leads_to_the_report(page, tmp_path):
    shutil.which("npm") or missing("npm")
    install = ["npm", "install", "--silent", "--legacy-peer-deps", "--prefix", tmp_path]
    subprocess.run([*install, "bootstrap@4.3.1"], check=True)
    styles = tmp_path / "node_modules/bootstrap/dist/css/bootstrap.min.css"
    page.route("**/4.3.1/css/bootstrap.min.css", lambda route: route.fulfill(path=styles))
    actions = [
        gx.checkpoint.UpdateDataDocsAction(name="docs"),
        gxl.WriteLabelReportAction(name="report", directory=tmp_path / "out"),
    ]
    check = gxl.ExpectColumnLabelsToNotBeSuspicious(column="label", id_columns=["id"])
    checkpoint_for(context_at(tmp_path), [check], actions).run({"dataframe": FRAME})

    page.goto((tmp_path / "gx/uncommitted/data_docs/local_site/index.html").as_uri())
    assert page.inner_text("#offline-index li").startswith("Failed")
    page.click("#offline-index a")
    page.wait_for_url("**/validations/**")
    assert page.eval_on_selector(".row", "row => getComputedStyle(row).display") == "flex"
    assert len(set(re.findall(r"r\d{5}", " ".join(printed(page, tmp_path))))) == 20
    page.click("#label-reports a")
    assert page.inner_text("h1") == "Failed"


@pytest.mark.parametrize(
    "names",
    [
        [
            f"Department of {word} and all its related services"
            for word in ("water", "waste", "wages")
        ],
        [f"{'a' * 30}{first}{'b' * 40}{second}{'c' * 30}" for first in "xy" for second in "xy"],
    ],
)
def test_long_names_stay_apart(names):
    short = shortened(names, 24)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 24


def test_the_first_lines_give_the_verdict_the_reason_and_the_next_step(cli):
    FRAME.to_csv("a.csv", index=False)
    output = cli("check", "a.csv", "--label", "label").out
    verdict, reason, step = output.splitlines()[:3]
    assert verdict.startswith("FAILED: An estimated")
    assert "above the limit" in reason
    assert "--suspects" in step
    assert not re.search(r"\.\d{5}", output)
    assert [count_of(n, "run") for n in (1, 2)] == ["1 run", "2 runs"]


@pytest.mark.parametrize(
    "command", ["check", "apply", "fit", "history", "spot-check", "suggest", "votes"]
)
def test_every_flag_has_a_group_in_the_help(cli, command):
    rest = cli(command, "--help").out.partition("\nOther:\n")[2]
    assert rest.split() == ["-h,", "--help", "Show", "this", "message", "and", "exit."]
