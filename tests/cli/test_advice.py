"""Each message that names a flag is followed, and the run then gets further.

The steps of an undecided verdict are followed in tests/audit/test_readings.py.
"""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import table

FRAME = table(120, noise=0, apart=8, features=2)[0]
CSV = FRAME.to_csv(index=False)
N = np.arange(120)
TAGS = FRAME["label"].map({"cat": "cat|pet", "dog": "dog"})
VOTES = pd.DataFrame({"item": N // 3, "who": N % 3, "label": (N // 3 + (N % 7 == 0)) % 5})
COMMAS = pd.DataFrame(
    {"size": (FRAME["x0"] * 9).round().astype(int), "sum": np.where(N % 2, "1,250", "730")}
)
COMMAS = COMMAS.assign(label=FRAME["label"]).to_csv(index=False, sep=";")
BY_VOTES = "votes a.csv --item item --annotator who"


def case(content, said, follow=None, command="check a.csv", before=(), name="a.csv"):
    """`said` is in the message. `follow` adds a value where only the user can know it."""
    return pytest.param(
        content, name, before, command, said, follow or said, id=f"{command} {follow or said}"
    )


@pytest.fixture
def cli(cli):
    """Every table here calls its label "label"."""

    def run(command, *more):
        return cli(
            command,
            *more,
            *([] if "--label" in more or command == "history" else ["--label", "label"]),
        )

    return run


def decided(name):
    pd.read_csv(name).assign(decision="keep").to_csv(name, index=False)


CASES = [
    case(CSV.replace(",", ":"), "--separator", "--separator :"),
    case(CSV.replace("cat", "café").encode("cp1252"), "--encoding: cp1252", "--encoding cp1252"),
    case(CSV, "--format", "--format csv", "check a.dat", name="a.dat"),
    case("1.5,2.5,3.5,4.5\n" * 101 + CSV, "--header-row", "--header-row 102"),
    case(COMMAS, "--thousands ,"),
    case(COMMAS, "--decimal ,"),
    case(
        FRAME.assign(day=[f"0{1 + n % 9}/0{1 + n % 4}/2026" for n in N]),
        "%d/%m/%Y",
        "--date-format %d/%m/%Y",
    ),
    case(FRAME.assign(label=FRAME["label"].mask(N < 12, "N/A")), "--missing=N/A"),
    case(FRAME.assign(label=FRAME["x0"] * 2), "--task number"),
    case(FRAME.assign(label=TAGS.str.split("|").map(json.dumps)), "--task tags"),
    case(FRAME.assign(label=TAGS), "--tag-separator '|'", command="check a.csv --task tags"),
    case(FRAME.assign(label=TAGS), "--task tags", command="check a.csv --tag-separator |"),
    case(FRAME, "--task class", command="check a.csv --task tags"),
    case(FRAME, "--task class", command="check a.csv --task number"),
    case(
        FRAME.assign(label=1 * (FRAME["label"] == "cat")),
        "--task class",
        command="check a.csv --task number",
    ),
    case(
        FRAME.assign(label=FRAME["x0"] * 2), "--task number", command="check a.csv --real-value 0"
    ),
    case(
        FRAME.assign(a=FRAME["x0"] > 2, b=FRAME["x1"] > 2),
        "--task tags",
        command="check a.csv --label a --label b",
    ),
    case(
        FRAME.assign(label=FRAME["label"].mask(N < 50)),
        "raise --max-unassessed",
        "--max-unassessed 0.5",
    ),
    case(
        FRAME.assign(label=FRAME["label"].mask(N < 50)),
        "raise --max-unassessed",
        "--max-unassessed 0.5",
        "spot-check a.csv --output s.csv",
    ),
    case(
        FRAME[["id", "label"]].assign(size=np.argsort(np.argsort(FRAME["x0"] - FRAME["x1"]))),
        "role in --role",
        "--role size=number",
    ),
    case(FRAME[["label"]].assign(copy=FRAME["label"]), "role in --role", "--role copy=category"),
    case(FRAME.assign(copy=FRAME["label"]), "role in --role", "--role copy=category"),
    case(
        FRAME.assign(v=[json.dumps([0.5] * (2 + n % 2)) for n in N]),
        "out with --exclude",
        "--exclude v",
    ),
    case(
        FRAME.assign(w=[f"w{n}" for n in N]),
        "out with --exclude",
        "--exclude w",
        "check a.csv --role w=text",
    ),
    case(
        FRAME.assign(id=N // 2, part=N % 2),
        "--id that tell",
        "--id part",
        "spot-check a.csv --id id --output s.csv",
    ),
    case(
        table(120, apart=8)[0].assign(id=0, part=N),
        "--id that are unique",
        "--id part",
        "check a.csv --id id",
    ),
    case(
        FRAME,
        "--by",
        "--by x1",
        "check a.csv --spot-check s.csv",
        ["spot-check a.csv --by x1 --output s.csv"],
    ),
    case(
        FRAME.assign(label=FRAME["x0"] * 2),
        "--task number",
        command="check a.csv --reference m.model",
        before=["fit a.csv --task number --output m.model"],
    ),
    case(
        FRAME.assign(other=FRAME["label"][::-1].array),
        "one of them as --label",
        "--label other",
        "history runs --max-noise-rate 0.05",
        ["check a.csv --history runs", "check a.csv --label other --history runs"],
    ),
    case(VOTES.assign(label=VOTES["label"] + N / 997), "--level interval", command=BY_VOTES),
    case(
        VOTES.assign(label=VOTES["label"].mask(N % 3 == 0)),
        "--max-unassessed",
        "--max-unassessed 0.5",
        BY_VOTES,
    ),
]


@pytest.mark.parametrize(("content", "name", "before", "command", "said", "follow"), CASES)
def test_following_the_advice_gets_further(cli, content, name, before, command, said, follow):
    text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    for each in before:
        cli(*shlex.split(each))
    first = cli(*shlex.split(command))
    (advice, *_) = (line for line in (first.err + first.out).splitlines() if said in line)
    second = cli(*shlex.split(command), *shlex.split(follow))
    assert advice not in second.err + second.out
    assert "Error" not in second.err


@pytest.mark.parametrize(
    ("content", "command", "said", "better"),
    [
        (
            FRAME,
            "check a.csv --reference a.csv --method margin",
            "leave --method out",
            "check a.csv --reference a.csv",
        ),
        (
            FRAME.assign(
                label=TAGS.str.replace("|", ";")
                .mask(N % 4 == 0, "pet")
                .mask(N % 4 == 1, "cat")
                .mask(N % 8 == 2, "dog;pet")
            ),
            "check a.csv --task tags --tag-separator |",
            "Give that as --tag-separator",
            "check a.csv --task tags --tag-separator ';'",
        ),
        (
            FRAME.assign(p=0.5),
            "check a.csv --probability cat=p",
            "a column for each class",
            "check a.csv --probability cat=p --probability dog=p",
        ),
        (
            pd.concat([FRAME, *[FRAME[:1]] * 100]),
            "check a.csv --method cut_edge",
            "count_repeats_once",
            "check a.csv --method cut_edge --graph-param count_repeats_once=true",
        ),
        (
            table(24_000, features=2)[0].assign(part=np.arange(24_000) % 8),
            "spot-check a.csv --by part --rows 3000 --output s.csv",
            "Lower --rows",
            "spot-check a.csv --by part --rows 100 --output s.csv",
        ),
        (
            FRAME.assign(word=np.resize(["a b", "a c"], 120)),
            "check a.csv --role word=number",
            "another role",
            "check a.csv --role word=category",
        ),
        (
            VOTES.assign(label=N // 15 + (N % 3 == 0)),
            BY_VOTES,
            "--level ordinal",
            f"{BY_VOTES} --level ordinal",
        ),
        (
            VOTES.assign(label=np.array(["a", "b", "a|b", "b|c", "c"])[VOTES["label"]]),
            BY_VOTES,
            "--tag-separator",
            f"{BY_VOTES} --tag-separator |",
        ),
        (
            FRAME.assign(p=0.5),
            "check a.csv --reference m.model --probability cat=p --probability dog=p",
            "Give the table",
            "check a.csv --reference a.csv --probability cat=p --probability dog=p",
        ),
        (
            FRAME.join(pd.DataFrame(np.zeros((120, 10_000), int)).add_prefix("z")),
            "check a.csv",
            "Name fewer in --feature",
            "check a.csv --feature x0 --feature x1",
        ),
    ],
)
def test_advice_to_change_a_flag_gets_further(cli, content, command, said, better):
    content.to_csv("a.csv", index=False)
    if "m.model" in command:
        cli("fit", "a.csv", "--output", "m.model")
    first, second = cli(*shlex.split(command)), cli(*shlex.split(better))
    assert said in first.err + first.out
    assert said not in second.out
    assert "Error" not in second.err


def test_advice_about_reviews_gets_further(cli):
    FRAME.to_csv("a.csv", index=False)
    check = "check", "a.csv", "--id", "id"
    cli(*check, "--suspects", "r.csv", "--top", 3)
    decided("r.csv")
    assert "give this file as --review" in cli(*check, "--spot-check", "r.csv").err
    assert not cli(*check, "--review", "r.csv").err
    FRAME[FRAME["id"] != pd.read_csv("r.csv")["id"][0]].to_csv("a.csv", index=False)
    assert "set --allow-unknown-ids" in cli(*check, "--review", "r.csv").err
    assert not cli(*check, "--review", "r.csv", "--allow-unknown-ids").err

    printed = cli("spot-check", "a.csv", "--id", "id", "--output", "s.csv").out
    decided("s.csv")
    assert cli(*shlex.split(printed.splitlines()[-1])[1:]).code == 0


def test_advice_about_a_reference_gets_further(cli):
    FRAME.assign(x2=FRAME["x0"] - FRAME["x1"]).to_csv("more.csv", index=False)
    FRAME.to_csv("less.csv", index=False)
    check = "check", "more.csv", "--reference", "less.csv"
    assert "--exclude" in cli(*check).err
    assert not cli(*check, "--exclude", "x2").err

    FRAME[["id", "x0", "label"]].to_csv("less.csv", index=False)
    FRAME.assign(x1=0, x0=N % 7).to_csv("lost.csv", index=False)
    FRAME.assign(x0=N % 7).to_csv("whole.csv", index=False)
    check = "check", "lost.csv", "--reference", "whole.csv"
    assert "list it in --exclude" in cli(*check).err
    assert "--exclude" not in cli(*check, "--exclude", "x1").err.partition("Draw it")[0]

    cli("fit", "more.csv", "--output", "m.model")
    assert (
        "fit the model again with it in --exclude"
        in cli("check", "less.csv", "--reference", "m.model").err
    )
    cli("fit", "more.csv", "--exclude", "x1", "--exclude", "x2", "--output", "m.model")
    assert not cli("check", "less.csv", "--reference", "m.model").err


def test_advice_about_a_workbook_gets_further(cli):
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="rows", index=False)
        book.sheets["rows"].sheet_state = "hidden"
    assert "give --sheet" in cli("check", "a.xlsx").err
    assert not cli("check", "a.xlsx", "--sheet", "rows").err
