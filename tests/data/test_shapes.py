"""The shapes that labels arrive in. Each gives the result of the plain table, and takes its corrections."""

import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import (
    LabelAuditError,
    apply_review,
    audit_labels,
    draw_spot_check,
    fit_reference,
    judge_spot_check,
)
from gx_label_noise.kinds.tags import TagKind
from tests.gate import validate
from tests.support import table

FRAME, WRONG = table(120, 3, noise=0.08, apart=8, features=3)
FRAME = FRAME.round(2)
NAMES = ["eel", "cat", "dog"]
TAGS = ["hot", "dry", "old"]
TRUE_MARKS = np.random.default_rng(0).random((300, 3)) < 0.4
FEATURES = pd.DataFrame(8 * TRUE_MARKS + np.random.default_rng(1).normal(size=(300, 3))).add_prefix(
    "x"
)
MARKS = TRUE_MARKS ^ (np.arange(900).reshape(300, 3) % 41 == 7)


def accepted(path="review.csv"):
    pd.read_csv(path, dtype=str).assign(decision="relabel").to_csv(path, index=False)
    return path


def corrected_file(cli, name, *flags):
    assert cli("check", name, *flags, "--suspects", "review.csv").code == 1
    done = cli("apply", name, *flags, "--review", accepted(), "--output", f"new-{name}")
    assert done.code == 0, done.err
    return f"new-{name}"


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("['a b' 'c, d'\n \"it's\"]", ["a b", "c, d", "it's"]),
        ("[np.str_('a'), np.str_('b')]", ["a", "b"]),
        ("[3 12]", ["3", "12"]),
        ("[1 0 0 1]", ["0", "3"]),
        ("[0. 1. 1.]", ["1", "2"]),
        ("[ True False]", ["0"]),
        (np.zeros(4, int), []),
        ([0, 1], ["0", "1"]),
        ({"a": 1.0, "b": 0.0}, ["a"]),
        ('{"choices": ["a", "b"]}', ["a", "b"]),
        ("{'a', 'b'}", ["a", "b"]),
        ("a|b", ["a", "b"]),
    ],
)
def test_every_way_to_write_a_list_of_tags(cell, tags):
    assert list(TagKind("|").tags_in(pd.Series([cell], dtype=object))[0]) == tags


@pytest.mark.parametrize("cell", ["[0 1 0 ... 0 0 1]", [1, 1], {"a": 0.4, "b": 0.7}])
def test_a_list_that_reads_two_ways_is_refused(cell):
    with pytest.raises(LabelAuditError):
        TagKind("|").tags_in(pd.Series([cell], dtype=object))


@pytest.mark.parametrize("spelled", [(0, 1), ("no", "yes"), ("", "x")])
def test_a_column_for_each_tag_is_checked_and_corrected(cli, spelled):
    def sheet(marks):
        cells = pd.DataFrame(np.array(spelled)[1 * marks], columns=TAGS)
        return FEATURES.round(2).join(cells)[MARKS.any(axis=1)].to_csv(index=False)

    Path("a.csv").write_text(sheet(MARKS))
    flags = ["--task", "tags", *(word for tag in TAGS for word in ("--label", tag))]
    assert Path(corrected_file(cli, "a.csv", *flags)).read_text() == sheet(TRUE_MARKS)
    assert "--task tags" in cli("check", "a.csv", *flags[2:]).err


def test_tag_columns_and_multi_hot_lists_in_python_and_gx(tmp_path):
    wide, review = FEATURES.join(pd.DataFrame(MARKS, columns=TAGS)), tmp_path / "review.csv"
    audit = audit_labels(wide, TAGS, task="tags")
    assert (
        sorted(audit.suspects.index) == np.flatnonzero((MARKS != TRUE_MARKS).any(axis=1)).tolist()
    )
    audit.export_suspects(review)
    assert (apply_review(wide, TAGS, accepted(review), task="tags")[TAGS] == TRUE_MARKS).all(
        axis=None
    )
    check = gxl.ExpectColumnLabelNoiseRateToBeBetween(column=TAGS, task="tags", max_value=0.02)
    assert validate(wide, check).result["observed_value"] == audit.noise_rate.estimate

    lists, review = FEATURES.assign(label=list(1 * MARKS)), tmp_path / "lists.csv"
    audit_labels(lists, "label", task="tags").export_suspects(review)
    fixed = apply_review(lists, "label", accepted(review), task="tags")
    assert (np.vstack(fixed["label"]) == TRUE_MARKS).all()


def nested(labels):
    rows = zip(FRAME.to_dict("records"), labels, strict=True)
    return [
        {
            "id": row["id"],
            "input": {n: row[n] for n in ("x0", "x1", "x2")},
            "answer": {"intent": label},
        }
        for row, label in rows
    ]


def test_a_nested_field_is_named_with_dots(cli):
    frame, truth = pd.DataFrame(nested(FRAME["label"])), table(120, 3, 0, apart=8, features=3)[0]
    plain = audit_labels(FRAME, "label", id_columns="id")
    check = gxl.ExpectColumnLabelsToNotBeSuspicious(column="answer.intent", id_columns=["id"])
    assert validate(frame, check).result["unexpected_count"] == len(plain.suspects) == WRONG.sum()

    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet")
    assert "--label answer.intent" in cli("check", "a.jsonl", "--label", "answer").err
    assert "Did you mean 'answer.intent'" in cli("check", "a.jsonl", "--label", "answer.intnet").err
    flags = "--label", "answer.intent", "--id", "id"
    lines = Path(corrected_file(cli, "a.jsonl", *flags)).read_text().splitlines()
    assert list(map(json.loads, lines)) == nested(truth["label"])
    Path("review.csv").unlink()
    copy = pd.read_parquet(corrected_file(cli, "a.parquet", *flags))
    assert copy.to_dict("records") == nested(truth["label"])


CODED = FRAME.assign(label=FRAME["label"].map(NAMES.index))


def dataset(frame):
    return datasets.Dataset.from_pandas(frame).cast_column(
        "label", datasets.ClassLabel(names=NAMES)
    )


def test_a_hugging_face_dataset_keeps_its_class_names_and_stays_valid(cli):
    given = dataset(CODED.assign(label=CODED["label"].mask(FRAME.index < 3, -1)))
    audit = audit_labels(given.shuffle(0), "label", id_columns="id")
    assert sorted(audit.class_rates.index) == sorted(NAMES)
    assert (audit.rows["status"] == "unassessed").sum() == 3

    given.to_parquet("a.parquet")
    copy = datasets.Dataset.from_parquet(
        corrected_file(cli, "a.parquet", "--label", "label", "--id", "id"), cache_dir="cache"
    )
    assert set(pd.read_csv("review.csv")["label"]) <= set(NAMES)
    truth = table(120, 3, 0, apart=8, features=3)[0]["label"].map(NAMES.index)
    for fixed in (copy, apply_review(given, "label", "review.csv", id_columns="id")):
        assert fixed.features == given.features
        assert list(fixed["label"]) == [-1] * 3 + truth.tolist()[3:]


def test_what_was_stored_with_codes_still_fits_the_named_classes(tmp_path):
    named, options = dataset(CODED), {"id_columns": "id"}
    audit_labels(CODED, "label", **options).export_suspects(review := tmp_path / "review.csv")
    expected = apply_review(CODED, "label", accepted(review), **options)["label"].tolist()
    assert list(apply_review(named, "label", review, **options)["label"]) == expected

    draw_spot_check(CODED, "label", spot := tmp_path / "spot.csv", rows=20, **options)
    pd.read_csv(spot).assign(decision="keep").to_csv(spot, index=False)
    assert judge_spot_check(named, "label", spot, **options).n_reviewed == 20

    model = fit_reference(CODED[~WRONG], "label", **options)
    by_codes = audit_labels(CODED, "label", reference=model, **options).rows
    for batch, reference in (
        (named, model),
        (named, CODED[~WRONG]),
        (CODED, dataset(CODED[~WRONG].reset_index(drop=True))),
    ):
        rows = audit_labels(batch, "label", reference=reference, **options).rows
        assert rows["status"].equals(by_codes["status"])


def test_a_review_can_be_a_frame_or_parquet_or_json_lines(tmp_path):
    audit, truth = audit_labels(FRAME, "label"), table(120, 3, 0, apart=8, features=3)[0]
    audit.export_suspects(tmp_path / "a.parquet")
    audit.export_suspects(tmp_path / "a.jsonl")
    lines = pd.read_json(tmp_path / "a.jsonl", lines=True, dtype=False)
    assert lines["row"].astype(int).tolist() == audit.suspects.index.tolist()
    pd.read_parquet(tmp_path / "a.parquet").assign(decision="relabel").to_parquet(
        tmp_path / "a.parquet"
    )
    for review in (
        tmp_path / "a.parquet",
        lines.assign(decision="relabel"),
        audit.suspects.assign(decision="relabel"),
    ):
        assert apply_review(FRAME, "label", review)["label"].equals(truth["label"])
    with pytest.raises(LabelAuditError, match="would be lost"):
        audit.export_suspects(tmp_path / "a.parquet")


def test_no_repeated_flag_is_dropped_in_silence(cli):
    FRAME.to_csv("a.csv", index=False)
    done = cli("check", "a.csv", "--label", "label", "--by", "x0", "--by", "label")
    assert "--by is given 2 times" in done.err
