"""The interval spans every reading that nobody has ruled out, and an undecided verdict says how to settle it."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels, audit_votes, read_history
from gx_label_noise.detectors import corrupt_labels
from tests.gate import validate
from tests.support import table

CLEAN = table(360, 3, noise=0, apart=8)[0].drop(columns="id").round(3)
OVERLAPPING = table(600, 2, noise=0, apart=2)[0].round(3)
NAMES = np.array(["cat", "dog", "eel"])


def in_groups(rng, n_groups=70, size=9, spread=0.1):
    """Groups of close rows that share a label, which is wrong in a fifth of the groups."""
    centres = table(n_groups, 3, noise=0, apart=8)[0].drop(columns="id")
    centres["label"] = corrupt_labels(centres["label"], 0.2)
    rows = centres.loc[centres.index.repeat(size)]
    features = rows.drop(columns="label")
    return (features + spread * rng.normal(size=features.shape)).assign(label=rows["label"])


def visits(rng):
    rows = in_groups(rng, spread=0.5)
    return rows.assign(farm=[f"farm-{number}" for number in rows.index]).reset_index(drop=True)


def episodes(rng):
    rows = in_groups(rng, size=14, spread=0.5).reset_index(drop=True)
    return rows.assign(seen=pd.date_range("2025-05-01", periods=len(rows), freq="5s"))


def many_near_copies(rng):
    return in_groups(rng, 50, 35, 0.02).reset_index(drop=True)


def junk_labels(rng):
    junk = pd.Series([f"order {number}" for number in range(360)])
    return CLEAN.assign(label=CLEAN["label"].mask(rng.random(360) < 0.12, junk))


def blank_with_a_default(rng):
    lost = rng.random(360) < 0.14
    return CLEAN.mask(pd.Series(lost), axis=0).assign(label=CLEAN["label"].mask(lost, "cat"))


def filled_with_a_default(rng):
    return blank_with_a_default(rng).fillna(0)


def renamed_in_part(rng):
    return CLEAN.assign(label=CLEAN["label"].mask(rng.random(360) < 0.15, "v1_" + CLEAN["label"]))


def absorbed(rng):
    lost = (CLEAN["label"] == "eel") & (rng.random(360) < 0.85)
    return CLEAN.assign(label=CLEAN["label"].mask(lost, "dog"))


def reviews(rng, n=240):
    truth = rng.integers(3, size=n)
    endings = ["an", "el", "in", "or", "us", "ax", "ey", "ip", "ow", "um", "ar", "es"]
    stems = np.array(["purr", "bark", "swim"])[truth]
    texts = [" ".join(stem + ending for ending in rng.choice(endings, 6)) for stem in stems]
    return pd.DataFrame({"text": texts, "label": NAMES[truth]})


def label_in_the_text(rng):
    frame = reviews(rng)
    frame["label"] = corrupt_labels(frame["label"], 0.2)
    return frame.assign(text="[" + frame["label"] + "] " + frame["text"])


HIDDEN = [
    visits,
    episodes,
    many_near_copies,
    junk_labels,
    blank_with_a_default,
    filled_with_a_default,
    renamed_in_part,
    absorbed,
    label_in_the_text,
]


@pytest.mark.parametrize("make", HIDDEN)
def test_errors_that_the_estimate_may_miss_lie_within_the_interval(make, rng):
    audit = audit_labels(make(rng), "label", labelled_by="people")
    assert audit.verdict().state in ("failed", "undecided")
    assert audit.noise_rate.high > 0.1


def test_groups_with_right_labels_pass(rng):
    rows = table(70, 3, noise=0, apart=8)[0].drop(columns="id")
    rows = rows.loc[rows.index.repeat(9)]
    noise = 0.5 * rng.normal(size=(len(rows), 5))
    frame = (rows.drop(columns="label") + noise).assign(label=rows["label"], farm=rows.index)
    assert audit_labels(frame.reset_index(drop=True), "label").verdict()


def test_unjudged_labels_hold_up_every_check_that_they_could_break(rng):
    audit = audit_labels(blank_with_a_default(rng), "label")
    for limit in (
        {"mostly_unsuspected": 0.95},
        {"mostly_unconflicted": 0.95},
        {"max_cut_edge_weight": 0.1},
    ):
        assert audit.verdict(None, **limit).state == "undecided"
    assert audit.verdict(0.3, mostly_unsuspected=0.7)


def rents(rng):
    frame = pd.DataFrame({"area": rng.uniform(20, 200, 400), "floor": rng.integers(9, size=400)})
    return frame.assign(label=(11 * frame["area"] * rng.lognormal(0, 0.08, 400)).round())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rent: rent.mask(rent >= 1000, rent // 1000),
        lambda rent: (
            (9 * rent).mask(9 * rent >= 1000, 9 * rent // 1000).mask(rent.index < 60, rent // 3)
        ),
        lambda rent: rent.clip(upper=1700),
        lambda rent: rent.mask(rent.index % 4 == 0, round(rent.mean())),
    ],
    ids=["cut at the comma", "mostly cut at the comma", "capped", "set to the mean"],
)
def test_numbers_that_lost_their_value_do_not_pass(spoil, rng):
    frame = rents(rng)
    assert audit_labels(frame, "label", task="number").verdict()
    spoilt = audit_labels(frame.assign(label=spoil(frame["label"])), "label", task="number")
    assert spoilt.noise_rate.high > 0.1


@pytest.mark.parametrize(("share", "parents"), [(0.2, False), (0.4, False), (0.4, True)])
def test_a_shifted_mapping_in_tags_does_not_pass(share, parents, rng):
    frame = table(400, 5, noise=0, apart=6)[0].drop(columns="id")
    codes, names = pd.factorize(frame["label"], sort=True)
    codes = (codes + (rng.random(400) < share)) % 5
    lists = [[names[code], *[f"kind {code // 2}"] * parents] for code in codes]
    audit = audit_labels(frame.assign(label=lists), "label", task="tags", labelled_by="records")
    assert audit.noise_rate.estimate == pytest.approx(share, abs=0.12)


@pytest.mark.parametrize("task", ["class", "tags"])
def test_a_tag_for_each_token_is_refused(task):
    frame = CLEAN.assign(label=[["O", "B-X", "O", "O", "O"], ["B-Y", "O"]] * 180)
    with pytest.raises(LabelAuditError, match="one tag for each token"):
        audit_labels(frame, "label", task=task)


def by_a_rule(rng):
    frame = pd.DataFrame(
        {name: rng.choice(list("abc"), 450) for name in ("plan", "region", "code")}
    )
    return frame.assign(label=(frame["plan"] == "a") | (frame["code"] == "b")), {}


def by_shop_or_amount(rng):
    frame = pd.DataFrame({"shop": rng.choice(list("ABCDE"), 500), "sum": rng.uniform(1, 99, 500)})
    return frame.assign(
        label=np.where((frame["sum"] > 30) & (frame["shop"] != "B"), "asset", "cost")
    ), {}


def tokens(rng):
    kinds = {
        "O": ["the", "met", "in", "of", "saw"],
        "PER": ["Ada", "Bo", "Cy"],
        "LOC": ["Rome", "Oslo"],
    }
    tags = rng.choice(list(kinds), 1200, p=[0.6, 0.2, 0.2])
    words = pd.Series([rng.choice(kinds[tag]) for tag in tags])
    frame = pd.DataFrame({"word": words, "before": words.shift(), "after": words.shift(-1)})
    return frame.assign(sentence=np.arange(1200) // 6, label=tags), {"group_column": "sentence"}


def a_tag_of_most_of_a_group(rng):
    has = rng.random((500, 3)) < 0.4
    frame = pd.DataFrame(8 * has + rng.normal(size=has.shape)).add_prefix("f")
    has[:, 0] &= rng.random(500) < 0.75
    return frame.assign(label=[NAMES[row].tolist() for row in has]), {"task": "tags"}


def tiny_segments(rng):
    return table(2000, 2, noise=0, apart=4)[0].assign(desk=np.arange(2000) // 4), {"by": "desk"}


def odds_that_level_off(rng):
    frame = pd.DataFrame(rng.normal(size=(1200, 3))).add_prefix("x")
    return frame.assign(label=rng.random(1200) < 0.5 + 0.28 * np.tanh(1.3 * frame["x0"])), {}


@pytest.mark.parametrize(
    "make",
    [
        by_a_rule,
        by_shop_or_amount,
        tokens,
        a_tag_of_most_of_a_group,
        tiny_segments,
        odds_that_level_off,
    ],
)
def test_honest_labels_are_not_failed(make, rng):
    frame, options = make(rng)
    assert audit_labels(frame, "label", **options).verdict().state in ("passed", "undecided")


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_well_known_clean_tables_pass(name):
    assert audit_labels(getattr(datasets, f"load_{name}")(as_frame=True).frame, "target").verdict()


def test_who_made_the_labels_decides_what_can_pass(rng):
    def states(frame, **options):
        audits = [
            audit_labels(frame, "label", labelled_by=by, **options)
            for by in (None, "records", "people", "model")
        ]
        return [audit.verdict().state for audit in audits]

    assert states(CLEAN) == ["passed", "passed", "passed", "undecided"]
    assert states(OVERLAPPING, id_columns="id") == ["undecided", "passed", "undecided", "undecided"]
    assert states(reviews(rng)) == ["undecided", "passed", "passed", "undecided"]


def test_the_verdict_follows_the_interval():
    audit = audit_labels(table(300, 3, noise=0.1, apart=4)[0], "label")
    rate = audit.noise_rate
    limits = rate.low - 1e-9, rate.low, rate.high - 1e-9, rate.high
    assert [audit.verdict(each).state for each in limits] == [
        "failed",
        "undecided",
        "undecided",
        "passed",
    ]
    undecided = audit.verdict(rate.estimate)
    assert (undecided.outcome, undecided.reasons[0].code, bool(undecided)) == (
        "unchecked",
        "undecided",
        False,
    )


def test_an_undecided_expectation_keeps_its_value_and_rows():
    frame = table(300, 3, noise=0.1, apart=4)[0]
    limit = audit_labels(frame, "label").noise_rate.estimate
    result = validate(
        frame, gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", max_value=limit)
    )
    assert (result.success, result.exception_info["raised_exception"]) == (False, False)
    assert result.result["observed_value"] == pytest.approx(limit)
    assert result.result["details"]["worst_rows"]


def test_every_output_says_undecided(cli):
    OVERLAPPING.to_csv("a.csv", index=False)
    outputs = "--report", "a.html", "--markdown", "a.md", "--junit", "a.xml", "--history", "runs"
    done = cli("check", "a.csv", "--label", "label", *outputs)
    assert (done.code, done.err, done.out.split(":")[0]) == (2, "", "UNDECIDED")
    assert "<h1>Undecided</h1>" in Path("a.html").read_text()
    assert Path("a.md").read_text().startswith("## Undecided")
    assert "UNDECIDED" in Path("a.xml").read_text()
    assert read_history("runs")["state"].tolist() == ["undecided"]
    assert "undecided" in cli("history", "runs", "--report", "trend.html").out
    assert "Latest day: undecided" in Path("trend.html").read_text()


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: OVERLAPPING,
        reviews,
        filled_with_a_default,
        lambda rng: by_shop_or_amount(rng)[0],
    ],
)
def test_each_option_that_is_offered_gets_further_when_pasted(make, rng, cli):
    make(rng).to_csv("my table.csv", index=False, sep=";")
    check = "check", "my table.csv", "--label", "label", "--separator", ";"
    explanation = cli(*check).out.splitlines()[1]
    offered = re.findall(r", add (--.*?)\.(?: |$)", explanation)
    assert offered
    for flags in offered:
        assert cli(*check, *shlex.split(flags)).code in (0, 1), flags

    drawn = cli(*shlex.split(explanation.partition("gx-label-noise ")[2]))
    assert (drawn.code, Path("spot.html").exists()) == (0, True)


def test_the_spot_check_that_is_offered_passes_after_as_many_reviews_as_it_says(
    tmp_path, monkeypatch, cli
):
    monkeypatch.chdir(tmp_path)
    explanation = audit_labels(OVERLAPPING, "label", id_columns="id").verdict(0.04).explanation
    n_reviews, call = re.search(r"about (\d+) reviews.*with: (.*)$", explanation).groups()
    exec(call.replace(".html", ".csv"), {"frame": OVERLAPPING})
    OVERLAPPING.to_csv("a.csv", index=False)
    sheet, codes = pd.read_csv("spot.csv", dtype=str), []
    for n_kept in (int(n_reviews) - 1, int(n_reviews)):
        sheet.assign(decision=np.where(sheet.index < n_kept, "keep", "")).to_csv(
            "spot.csv", index=False
        )
        flags = (
            "--label",
            "label",
            "--id",
            "id",
            "--max-noise-rate",
            0.04,
            "--spot-check",
            "spot.csv",
            "--json",
        )
        codes.append(json.loads(cli("check", "a.csv", *flags).out)["verdict"]["state"])
    assert codes == ["undecided", "passed"]


def test_agreement_on_a_sample_of_the_items_has_an_interval(rng):
    truth = rng.integers(3, size=600)
    votes = pd.DataFrame(
        {"item": item, "by": by, "label": truth[item] if rng.random() < 0.85 else rng.integers(3)}
        for item in range(600)
        for by in "ab"[: 1 + (item < 60)]
    )
    columns = {"item_column": "item", "annotator_column": "by"}
    some, shared = (
        audit_votes(each, "label", **columns) for each in (votes, votes[votes["item"] < 60])
    )
    assert some.agreement == shared.agreement
    assert some.verdict(some.agreement - 0.01).state == "undecided"
    assert shared.verdict(shared.agreement - 0.01)
    assert some.verdict(some.agreement - 0.3)
