"""From a failed gate to a corrected copy."""

import csv
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import apply_review, audit_labels
from tests.gate import validate
from tests.support import table

NAMES = {"cat": "=SUM(A1)", "dog": "007", "eel": "-1"}
TRUTH = table(150, 3, noise=0, apart=8)[0].replace(NAMES)
FRAME = table(150, 3, noise=0.1, apart=8)[0].replace(NAMES)
FRAME["id"] = [["=a", "'=b", "@c", "+d", "00", "\t", "-e;=f"][n % 7] + str(n) for n in range(150)]
KEYS = ("--label", "label", "--id", "id")
TEXT = {"dtype": str, "keep_default_na": False}


def edit(path, change):
    """As a reviewer would: open the file, change some cells and save it."""
    if path.endswith(".xlsx"):
        book = openpyxl.load_workbook(path)
        for number, decision in enumerate(change(pd.read_excel(path, **TEXT))["decision"], 2):
            book.active.cell(number, 5, decision)
        book.save(path)
    else:
        change(pd.read_csv(path, **TEXT)).to_csv(path, index=False)


@pytest.fixture
def exported(cli):
    FRAME.to_csv("data.csv", index=False)
    assert cli("check", "data.csv", *KEYS, "--suspects", "review.csv", "--show", "x0").code == 1
    return cli


def test_no_exported_cell_can_run(exported):
    exported("check", "data.csv", *KEYS, "--suspects", "review.xlsx")
    with open("review.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert len(rows) == 16
    assert rows[0][-1] == "x0"
    assert not [cell for row in rows for cell in row[:3] if cell[0] in "=+@-\t" and cell != "-1"]
    sheet = openpyxl.load_workbook("review.xlsx").active
    assert {cell.data_type for row in sheet["A2:C16"] for cell in row} == {"s"}


@pytest.mark.parametrize("review", ["review.csv", "review.xlsx"])
@pytest.mark.parametrize("data", ["data.csv", "data.tsv.gz", "data.parquet", "data.jsonl"])
def test_corrections_give_back_the_truth_and_change_nothing_else(cli, data, review):
    write, read = {
        "data.csv": (lambda: FRAME.to_csv(data, index=False), lambda p: pd.read_csv(p, **TEXT)),
        "data.tsv.gz": (
            lambda: FRAME.to_csv(data, sep="\t", index=False),
            lambda p: pd.read_csv(p, sep="\t", **TEXT),
        ),
        "data.parquet": (
            lambda: FRAME.astype({"label": "category"}).to_parquet(data),
            pd.read_parquet,
        ),
        "data.jsonl": (
            lambda: FRAME.to_json(data, orient="records", lines=True),
            lambda p: pd.read_json(p, lines=True, dtype=False),
        ),
    }[data]
    write()
    keys, before = KEYS if review.endswith("csv") else KEYS[:2], Path(data).read_bytes()
    cli("check", data, *keys, "--suspects", review)
    edit(review, lambda sheet: sheet.assign(decision="relabel"))
    done = cli("apply", data, *keys, "--review", review, "--output", f"fixed-{data}")
    assert done.out.startswith("Corrected 15 labels"), done.err
    fixed = read(f"fixed-{data}")
    assert fixed["label"].tolist() == TRUTH["label"].tolist()
    assert fixed.drop(columns="label").equals(read(data).drop(columns="label"))
    assert Path(data).read_bytes() == before
    assert cli("check", f"fixed-{data}", *keys, "--review", review).code == 0


def test_an_excel_table_is_corrected_too(cli):
    frame = table(150, noise=0.1, apart=8)[0]
    frame.to_excel("data.xlsx", index=False)
    cli("check", "data.xlsx", *KEYS, "--suspects", "review.csv")
    edit("review.csv", lambda sheet: sheet.assign(corrected_label=sheet["suggested_label"]))
    assert (
        cli("apply", "data.xlsx", *KEYS, "--review", "review.csv", "--output", "fixed.xlsx").code
        == 0
    )
    pd.testing.assert_frame_equal(pd.read_excel("fixed.xlsx"), table(150, noise=0, apart=8)[0])


def test_confirmed_rows_stop_counting_until_their_label_changes(exported):
    edit("review.csv", lambda sheet: sheet.assign(decision=" Confirmed"))
    passed = json.loads(
        exported("check", "data.csv", *KEYS, "--review", "review.csv", "--json").out
    )
    assert passed["verdict"]["passed"]
    assert (passed["n_confirmed"], passed["suspects"]) == (15, [])
    gate = gxl.ExpectColumnLabelsToNotBeSuspicious(
        column="label", id_columns=["id"], review="review.csv"
    )
    assert validate(FRAME, gate).success

    row = FRAME.index[FRAME["label"] != TRUTH["label"]][0]
    (third,) = set(NAMES.values()) - {FRAME["label"][row], TRUTH["label"][row]}
    changed = FRAME.assign(label=FRAME["label"].mask(FRAME.index == row, third))
    assert audit_labels(
        changed, "label", id_columns="id", review="review.csv"
    ).suspects.index.tolist() == [row]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda sheet: sheet.assign(id=["ghost", *sheet["id"][1:]], decision="keep"),
            "unknown id, which no row of the table has: 'ghost'",
        ),
        (lambda sheet: pd.concat([sheet, sheet[:1]]), "more than once"),
        (lambda sheet: sheet.assign(corrected_label="cow"), "unknown class 'cow'"),
        (lambda sheet: sheet.assign(decision="maybe"), "Write keep"),
        (
            lambda sheet: sheet.assign(
                decision="confirm", corrected_label=sheet["suggested_label"]
            ),
            "both confirms and corrects",
        ),
        (lambda sheet: sheet.assign(label=sheet["suggested_label"]), "was typed over"),
        (lambda sheet: sheet.drop(columns="id"), "no column 'id'"),
        (lambda sheet: sheet.assign(review_format="2"), "later format"),
    ],
)
def test_a_faulty_review_is_explained_and_nothing_is_written(exported, change, message):
    edit("review.csv", change)
    for command in (["check"], ["apply", "--output", "fixed.csv"]):
        done = exported(*command, "data.csv", *KEYS, "--review", "review.csv")
        assert done.code == 2
        assert message in done.err
    assert not Path("fixed.csv").exists()


def test_neither_the_input_nor_a_reviewers_work_is_overwritten(exported):
    assert exported("check", "data.csv", *KEYS, "--suspects", "review.csv").code == 1
    edit("review.csv", lambda sheet: sheet.assign(decision="confirm"))
    assert "would be lost" in exported("check", "data.csv", *KEYS, "--suspects", "review.csv").err
    Path("link.csv").symlink_to("data.csv")
    assert (
        "never overwritten"
        in exported(
            "apply", "data.csv", *KEYS, "--review", "review.csv", "--output", "link.csv"
        ).err
    )


def test_edits_to_the_label_column_are_neither_ignored_nor_overwritten(exported):
    edit("review.csv", lambda sheet: sheet.assign(label="other"))
    done = exported("apply", "data.csv", *KEYS, "--review", "review.csv", "--output", "fixed.csv")
    assert "and the table give different labels" in done.err
    assert "Name a new file" in exported("check", "data.csv", *KEYS, "--suspects", "review.csv").err
    edit("review.csv", lambda sheet: sheet.assign(label=sheet["suggested_label"]))
    assert "Name a new file" in exported("check", "data.csv", *KEYS, "--suspects", "review.csv").err


def test_apply_counts_the_lines_that_it_could_not_use(exported):
    ghost = {"decision": ["relabel"] * 13 + ["", ""], "id": lambda s: ["ghost", *s["id"][1:]]}
    edit("review.csv", lambda sheet: sheet.assign(**ghost))
    flags = "--review", "review.csv", "--output", "fixed.csv", "--allow-unknown-ids"
    assert exported("apply", "data.csv", *KEYS, *flags).out.splitlines() == [
        "Corrected 12 labels. Wrote fixed.csv",
        "Note: the review has 2 lines with no decision.",
        "Note: the review has 1 line with an id that no row has.",
        "To decide a line, write keep, relabel or drop under decision, and apply it again.",
    ]


def test_ids_that_a_review_could_not_use_are_named_before_it_starts():
    for ids, expected in ((FRAME["id"], []), ("same", ["repeated_ids"])):
        found = audit_labels(FRAME.assign(id=ids), "label", id_columns="id").findings
        assert [finding.kind for finding in found] == expected


def test_in_python_labels_keep_their_type_and_ids_must_be_unique(tmp_path):
    frame, _ = table(150, noise=0.1, apart=8)
    frame, path = frame.assign(label=(frame["label"] == "cat") * 1), str(tmp_path / "review.csv")
    audit_labels(frame, "label", id_columns="id").export_suspects(path)
    edit(path, lambda sheet: sheet.assign(decision="relabel"))
    fixed = apply_review(frame, "label", path, id_columns="id")
    assert fixed["label"].equals((table(150, noise=0, apart=8)[0]["label"] == "cat") * 1)
    assert (
        len(apply_review(frame[:50], "label", path, id_columns="id", allow_unknown_ids=True)) == 50
    )
    with pytest.raises(ValueError, match="repeated in the table"):
        apply_review(pd.concat([frame, frame]), "label", path, id_columns="id")


def test_only_a_spot_check_says_that_it_draws_rows_for_each_segment(cli):
    def help_of(command):
        return " ".join(cli(command, "--help").out.split())

    assert "--rows INTEGER How many rows to draw. [default: 500]" in help_of("compare")
    assert "How many rows to draw, for each segment." in help_of("spot-check")
