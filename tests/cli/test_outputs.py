"""The one rule for every output."""

import json
import resource
import stat
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest

from gx_label_noise import LabelAuditError, audit_labels, read_history
from tests.support import table

FRAME = table(150, noise=0.1, apart=8)[0]
KEYS = ("--label", "label", "--id", "id")
CHECK = ("check", "day.csv", *KEYS, "--max-noise-rate", 0.5)
SUMMARIES = ("--junit", "r.xml", "--markdown", "r.md")


@pytest.fixture(autouse=True)
def _day(cli):
    FRAME.to_csv("day.csv", index=False)


WRITERS = {
    "report.html": (*CHECK, "--report"),
    "junit.html": (*CHECK, "--junit"),
    "summary.html": (*CHECK, "--markdown"),
    "review.html": (*CHECK, "--suspects"),
    "review.csv": (*CHECK, "--suspects"),
    "spot.html": ("spot-check", "day.csv", *KEYS, "--output"),
    "spot.csv": ("spot-check", "day.csv", *KEYS, "--output"),
    "model.html": ("fit", "day.csv", *KEYS, "--output"),
}


def test_each_output_replaces_its_own_kind_and_nothing_else(cli):
    Path("data.csv").write_bytes(Path("day.csv").read_bytes())
    Path("mine.html").write_text("<!DOCTYPE html><title>Passed: labels in my own page</title>")
    for name, command in [*WRITERS.items()] * 2:
        assert cli(*command, name).code == 0
    for writer, other in permutations([*WRITERS, "data.csv", "mine.html"], 2):
        if writer in WRITERS and (Path(writer).suffix == Path(other).suffix or other == "data.csv"):
            before = Path(other).read_bytes()
            assert "would be lost" in cli(*WRITERS[writer], other).err, (writer, other)
            assert Path(other).read_bytes() == before


def test_swapped_paths_keep_the_data(cli):
    assert cli("check", "--report", "day.csv", "report.html", *KEYS).code == 2
    with pytest.raises(LabelAuditError, match="would be lost"):
        audit_labels(FRAME, "label").to_html("day.csv")
    assert len(pd.read_csv("day.csv")) == len(FRAME)


def test_a_suggested_suite_is_replaced_until_it_is_edited(cli):
    command = "suggest", "day.csv", *KEYS, "--output", "suite.json"
    assert [cli(*command).code, cli(*command).code] == [0, 0]
    suite = json.loads(Path("suite.json").read_text())
    suite["expectations"][0]["kwargs"]["max_value"] = 0.5
    Path("suite.json").write_text(json.dumps(suite))
    assert "would be lost" in cli(*command).err


def test_a_corrected_copy_is_replaced_only_by_one_with_all_that_it_holds(cli):
    cli(*CHECK, "--suspects", "review.csv")
    review = pd.read_csv("review.csv")

    def applied(*decisions):
        review.assign(decision=pd.Series(decisions)).to_csv("review.csv", index=False)
        return cli(
            "apply", "day.csv", *KEYS, "--review", "review.csv", "--output", "fixed.csv"
        ).code

    assert [applied("relabel"), applied("relabel", "drop"), applied("relabel", "drop")] == [0, 0, 0]
    assert applied("keep", "drop") == 2
    for other in (FRAME, FRAME[:50], FRAME.assign(x0=0)):
        other.to_csv("fixed.csv", index=False)
        assert applied("relabel") == 2


def test_nothing_goes_into_an_input_folder_or_a_history(cli):
    FRAME.assign(site=FRAME.index % 2).to_parquet("parts", partition_cols=["site"])
    for flag, path in (("--suspects", "parts/review.parquet"), ("--history", "parts/runs")):
        assert "lies in one" in cli("check", "parts", *KEYS, flag, path).err
    with pytest.raises(LabelAuditError, match="lies in one"):
        audit_labels("parts", "label").export_suspects("parts/review.parquet")
    assert "lies in one" in cli(*CHECK, "--history", "runs", "--suspects", "runs/tasks.json").err
    assert read_history("runs")["state"].tolist() == ["unchecked"]
    assert sorted(path.name for path in Path("parts").iterdir()) == ["site=0", "site=1"]


def test_outputs_are_as_private_as_their_input(cli):
    Path("day.csv").chmod(0o600)
    for name, command in WRITERS.items():
        cli(*command, name)
    cli("apply", "day.csv", *KEYS, "--review", "review.csv", "--output", "fixed.csv")
    audit_labels("day.csv", "label").to_html("python.html")
    names = [*WRITERS, "fixed.csv", "python.html"]
    assert {stat.S_IMODE(Path(name).stat().st_mode) for name in names} == {0o600}


def test_a_history_that_cannot_be_written_fails_every_summary(cli):
    Path("runs").write_text("a file, where the folder should be")
    assert cli(*CHECK, *SUMMARIES, "--history", "runs").code == 2
    assert Path("r.md").read_text().startswith("## Could not check")
    assert 'errors="1"' in Path("r.xml").read_text()


def test_a_full_disk_leaves_no_old_verdict(cli, tmp_path):
    report = (tmp_path / "r.html").as_uri()
    command = [*CHECK, *SUMMARIES, "--report", report, "--suspects", "r.xlsx"]
    assert cli(*command).code == 0
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            "from gx_label_noise.cli.commands import main; main()",
            *map(str, command),
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert Path("r.md").read_text().startswith("## Could not check")
    assert Path("r.html").read_text() == ""


def test_votes_names_the_consensus_that_it_wrote(cli):
    FRAME.assign(other=FRAME["label"]).to_csv("votes.csv", index=False)
    votes = "votes", "votes.csv", "--label", "label", "--label", "other", "--output", "items.csv"
    assert cli(*votes, "--junit", "r.xml").out.endswith("\nWrote items.csv\nWrote r.xml\n")
    assert json.loads(cli(*votes, "--json").out)["verdict"]["passed"]
    assert "Wrote" not in cli(*votes, "--item", "absent").out
