import gzip
import json
import os
import pty
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

from gx_label_noise import audit_labels
from gx_label_noise.data.places import contents
from tests.support import ROOT, table

COMMAND = Path(sys.executable).with_name("gx-label-noise")
SCHEMA = json.loads((ROOT / "gx_label_noise/report/result.schema.json").read_text())
FRAME = table(120, 3, noise=0.1)[0].round(3).replace({"cat": "NA", "dog": "007", "eel": "café"})
FRAME = FRAME.assign(
    id=[f"{n:04d}" for n in range(120)],
    day=pd.date_range("2024-01-01", periods=120).strftime("%Y-%m-%d"),
)
CSV = FRAME.to_csv(index=False)
CHECK = ("--label", "label", "--id", "id", "--json")


@pytest.fixture(scope="module")
def expected():
    return audit_labels(FRAME, "label", id_columns="id").to_dict()


def same(found, expected):
    found = json.loads(found)
    assert found["noise_rate"] == pytest.approx(expected["noise_rate"], abs=1e-6)
    named = [
        sorted((s["id"]["id"], s["label"]) for s in result["suspects"])
        for result in (found, expected)
    ]
    assert named[0] == named[1] != []
    assert [part["label"] for part in found["classes"]] == ["007", "NA", "café"]


def zipped_on_a_mac(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("rows.csv", CSV)
        archive.writestr("__MACOSX/._rows.csv", "\0")


def two_sheets(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["notes"]]).to_excel(book, sheet_name="notes")
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2)


@pytest.mark.parametrize(
    ("name", "write", "flags"),
    [
        ("a.csv", CSV.encode(), []),
        ("a.csv.gz", gzip.compress(CSV.encode()), []),
        ("a.csv.zip", lambda p: FRAME.to_csv(p, index=False), []),
        ("a.TSV", CSV.replace(",", "\t").encode(), []),
        ("a.dat", CSV.encode(), ["--format", "csv"]),
        ("a.parquet", lambda p: FRAME.set_index("id").to_parquet(p), []),
        ("a.jsonl", lambda p: FRAME.to_json(p, orient="records", lines=True), []),
        ("a.xlsx", lambda p: FRAME.to_excel(p, index=False), []),
        ("a.xlsx", two_sheets, ["--sheet", "data", "--header-row", 3]),
        ("a.xlsx", two_sheets, []),
        ("a.json", lambda p: FRAME.to_json(p, orient="records", indent=1), []),
        (
            "a.jsonl",
            lambda p: FRAME.assign(label=[[x] for x in FRAME["label"]]).to_json(
                p, orient="records", lines=True
            ),
            [],
        ),
        ("a.zip", zipped_on_a_mac, []),
        ("a.csv", CSV.replace(",", ";").replace(".", ",").encode("utf-16"), []),
        ("a.csv", f"Export, week 3,,,,,,\n{CSV}Total,1,2,3,4,5,,\n".encode(), []),
        ("a.csv", (CSV.replace("\n", ",\r\n\r\n") + ",,,,,,,,\r\n").encode("utf-8-sig"), []),
        (
            "a.csv",
            CSV.replace(",", ";").replace(".", ",").encode("cp1252"),
            ["--separator", ";", "--decimal", ",", "--encoding", "cp1252"],
        ),
        ("a.csv", f"Export\n\n{CSV}".encode(), ["--header-row", 3]),
        (
            "a.csv",
            FRAME.assign(day=pd.to_datetime(FRAME["day"]).dt.strftime("%d/%m/%Y"))
            .to_csv(index=False)
            .encode(),
            ["--date-format", "%d/%m/%Y"],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_way_of_saving_gives_the_frames_result(cli, expected, name, write, flags):
    write(name) if callable(write) else Path(name).write_bytes(write)
    done = cli("check", name, *CHECK, *flags)
    assert done.code == 1, done.err
    same(done.out, expected)
    jsonschema.validate(json.loads(done.out), SCHEMA)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (CSV.replace(",", " ").encode(), [], "--separator"),
        (CSV.split("\n", 1)[1].encode(), [], "seems to have no header"),
        (
            CSV.replace("0004,", "0004,so, ").encode(),
            [],
            "Line 6 has 9 cells, and the header has 8",
        ),
        (CSV.encode("cp1252"), [], "--encoding: cp1252"),
        (CSV.encode(), ["--encoding", "ascii"], "--encoding: utf-8"),
        (CSV.encode(), ["--exclude", "absent"], "(given as --exclude)"),
        (CSV.encode(), ["--max-fit-rows", "5"], "--max-fit-rows must be"),
        (CSV.replace("2024-01-05", "05/01/2024").encode(), [], "--date-format"),
        (CSV.replace("x2", "x1").encode(), [], "Several columns are named 'x1'"),
        (b"", [], "no rows"),
        (b"id,x,label\n", [], "no rows"),
        (CSV.encode(), ["--max-noise-rate", "5"], "share from 0 to 1"),
        (CSV.encode(), ["--report", "a.csv"], "never overwritten"),
        (CSV.encode(), ["--report", "nowhere/a.html"], "cannot be written"),
        (CSV.encode(), ["--suspects", "out.txt"], ".csv or .xlsx"),
        (CSV.encode(), ["--method", "relaxation", "--param", "alfa=0.2"], "has no 'alfa'"),
        (CSV.encode(), ["--format", "parquet"], "cannot be read"),
        (CSV.encode(), ["--colour"], "No such option"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_exits_2_with_the_fix(cli, content, flags, message):
    Path("a.csv").write_bytes(content)
    done = cli("check", "a.csv", *CHECK, *flags)
    assert done.code == 2
    assert message in done.err
    assert Path("a.csv").read_bytes() == content


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0" * 2**22))
    with pytest.raises(ValueError, match="past the limit of 1 MB"):
        contents(tmp_path / "a.csv.gz", 2**20)


@pytest.mark.parametrize(
    ("name", "width", "message"),
    [
        ("a.csv", 10_001, "10,001 feature columns and the limit is 10,000"),
        ("a.csv", 10**6, "1,000,001 columns, past the limit of 50,000"),
        ("a.jsonl", 10**5, "100,001 columns, past the limit of 50,000"),
    ],
)
def test_a_wide_file_is_refused_before_its_cells_are_parsed(cli, name, width, message):
    row = {"label": "a", **{f"c{n}": "$1" for n in range(width)}}
    as_csv = ",".join(row) + "\n" + ",".join(row.values())
    Path(name).write_text(as_csv if name == "a.csv" else json.dumps(row), "utf-8")
    assert message in cli("check", name, "--label", "label").err


def test_a_url_that_cannot_be_reached_is_named(cli):
    assert "gone.csv" in cli("check", "memory://labels/gone.csv", "--label", "y").err


def test_the_summary_prints_the_limit_and_names_rows_by_position(cli, expected):
    Path("a.csv").write_text(FRAME.drop(columns="id").to_csv(index=False), "utf-8")
    failed, passed = (
        cli("check", "a.csv", "--label", "label", *more) for more in ([], ["--max-noise-rate", 0.2])
    )
    assert (failed.code, passed.code) == (1, 0)
    assert failed.out.startswith("FAILED")
    assert "The limit is 5%" in failed.out
    assert "The limit is 20%" in passed.out
    rows = json.loads(cli("check", "a.csv", "--label", "label", "--json").out)["suspects"]
    assert {row["id"]["row"] for row in rows} == {
        int(row["id"]["id"]) + 1 for row in expected["suspects"]
    }


def test_margin_a_reference_and_segments_reach_the_audit(cli):
    FRAME.assign(site=np.resize(["north", "south"], 120)).to_csv("a.csv", index=False)
    FRAME.assign(label=FRAME["label"].replace({"NA": "007", "007": "NA"})).to_parquet(
        "swapped.parquet"
    )
    found = json.loads(
        cli(
            "check",
            "a.csv",
            *CHECK,
            "--by",
            "site",
            "--method",
            "margin",
            "--param",
            "n_suspects=3",
        ).out
    )
    assert len(found["suspects"]) == 3
    assert [part["segment"] for part in found["segments"]] == ["north", "south"]
    judged = json.loads(
        cli("check", "a.csv", *CHECK, "--exclude", "site", "--reference", "swapped.parquet").out
    )
    assert judged["noise_rate"]["estimate"] > 0.5


def test_standard_input(expected):
    done = subprocess.run([COMMAND, "check", "-", *CHECK], input=CSV.encode(), capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
    same(done.stdout, expected)


def test_help_loads_no_numerical_library():
    script = "import sys, gx_label_noise.cli.commands as c; c.run(['check', '-h']); sys.exit('numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0
    assert "--max-noise-rate" in done.stdout


def test_a_terminal_shows_progress_and_a_stopped_run_leaves_no_old_verdict(tmp_path):
    audit_labels(table(60)[0], "label").to_html(tmp_path / "out.html")
    table(250_000, features=5)[0].to_parquet(tmp_path / "a.parquet")
    reader, terminal = pty.openpty()
    os.set_blocking(reader, False)
    arguments = [COMMAND, "check", "a.parquet", "--label", "label", "--report", "out.html"]
    arguments += ["--max-fit-rows", "300"]
    default_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    process = subprocess.Popen(
        arguments,
        cwd=tmp_path,
        stderr=terminal,
        preexec_fn=default_sigint,
        env={**os.environ, "TQDM_NCOLS": "80", "TQDM_NROWS": "24"},
    )
    shown, interrupted = b"", False
    while process.poll() is None:
        time.sleep(0.05)
        with suppress(BlockingIOError):
            shown += os.read(reader, 9999)
        if b"%|" in shown and not interrupted:
            process.send_signal(signal.SIGINT)
            interrupted = True
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.parquet", "out.html"]
    assert "has not finished" in (tmp_path / "out.html").read_text()


def test_sigterm_leaves_no_partial_file(tmp_path):
    script = """
import os, signal, time
from gx_label_noise.cli import commands
from gx_label_noise.data.output import Output

def stopped_while_writing():
    with Output("copy.csv", None).replacing() as scratch:
        scratch.write_text("half")
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(9)

commands.run = stopped_while_writing
commands.main()
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 143
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("top", "rest"), [(3, None), (25, "... and 15 more in the list")])
def test_the_rows_that_are_not_shown_are_those_left_in_the_list(cli, top, rest):
    Path("day.csv").write_text(CSV)
    out = cli("check", "day.csv", "--label", "label", "--top", top, "--suspects", "s.csv").out
    assert len(pd.read_csv("s.csv")) == top
    assert rest in out if rest else "... and" not in out


def test_json_lists_every_suspect_where_the_summary_only_counts_them(cli):
    table(1500, 3, noise=0.2)[0].to_csv("day.csv", index=False)
    found = json.loads(cli("check", "day.csv", *CHECK).out)
    assert len(found["suspects"]) > 200
    assert f"... and {len(found['suspects']) - 10} more" in cli("check", "day.csv", *CHECK[:-1]).out
