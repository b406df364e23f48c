import json
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from benchmarks.planting import many_votes
from gx_label_noise import AuditResult, LabelAuditError, apply_review, audit_votes
from tests.gate import validate

VOTES, TRUTH, ERROR_RATES = many_votes(1200, 4, np.random.default_rng(0))
COLUMNS = {"item_column": "item", "annotator_column": "annotator"}


def crowd_of(votes, **options):
    return audit_votes(votes, "label", **COLUMNS, **options)


def test_the_consensus_beats_the_majority_and_knows_its_errors():
    crowd = crowd_of(VOTES)
    wrong = crowd.items["label"] != TRUTH
    majority = pd.crosstab(VOTES["item"], VOTES["label"]).to_numpy().argmax(axis=1)
    assert wrong.mean() < np.mean(majority != TRUTH) - 0.03
    assert crowd.items["score"].mean() == pytest.approx(wrong.mean(), abs=0.12)
    assert wrong[crowd.items["needs_vote"]].mean() > 4 * wrong[~crowd.items["needs_vote"]].mean()
    rates = crowd.annotators
    assert ((rates["low"] < ERROR_RATES) & (rates["high"] > ERROR_RATES)).mean() > 0.7
    pd.testing.assert_frame_equal(crowd_of(VOTES.sample(frac=1, random_state=1)).items, crowd.items)


@pytest.mark.parametrize("kept", [1, 0.4])
def test_alpha_equals_an_independent_implementation(kept):
    votes = VOTES.sample(frac=kept, random_state=0)
    wide = votes.pivot(index="annotator", columns="item", values="label")
    assert crowd_of(votes).agreement == pytest.approx(
        krippendorff.alpha(wide.to_numpy(), level_of_measurement="nominal")
    )


def test_features_settle_what_the_votes_leave_open(rng):
    votes = VOTES[VOTES["item"] < 500].groupby("item").head(2)
    items = pd.DataFrame(4 * np.eye(4)[TRUTH[:480]] + rng.normal(size=(480, 4))).assign(
        item=range(480)
    )
    alone, helped = (crowd_of(votes, features=features) for features in (None, items))
    assert (
        np.mean(helped.items["label"] != TRUTH[:500])
        < np.mean(alone.items["label"] != TRUTH[:500]) / 2
    )
    assert "20 items" in dict(helped.findings)["no_features"]


def test_repeats_lone_votes_and_rare_annotators_are_handled_and_reported():
    more = pd.DataFrame({"item": [5000, 5001, 5001], "annotator": [99, 0, 0], "label": [1, 1, 2]})
    crowd, plain = crowd_of(pd.concat([VOTES, VOTES[:50], more])), crowd_of(VOTES)
    assert crowd.agreement == plain.agreement
    assert {finding.kind for finding in crowd.findings} == {
        "repeated_votes",
        "single_votes",
        "few_votes",
    }
    assert crowd.items["needs_vote"][[5000, 5001]].all()
    assert crowd.annotators.loc[99, ["low", "high"]].tolist() == [0, 1]
    assert "99" not in crowd.verdict(None, 0.01).failing
    with pytest.raises(LabelAuditError, match="several votes"):
        crowd_of(VOTES.groupby("item").head(1))


@pytest.mark.parametrize("name", ["score", "label", "n_votes"])
def test_the_item_column_may_be_named_as_a_result_is(name, tmp_path):
    votes = VOTES[:400].set_axis([name, "who", "said"], axis=1)
    crowd = audit_votes(votes, "said", item_column=name, annotator_column="who")
    crowd.export_suspects(tmp_path / "items.csv", top=3)
    worst = crowd.items["score"].nlargest(3).index.tolist()
    assert pd.read_csv(tmp_path / "items.csv").iloc[:, 0].tolist() == worst
    assert [row.id[name] for row in crowd.result.worst_rows[:3]] == worst


def test_votes_that_are_no_classes_are_refused_in_their_own_terms():
    said = np.linspace(0.01, 0.9, 400)
    with pytest.raises(LabelAuditError, match=r"Each vote must be one class.*level="):
        crowd_of(VOTES[:400].assign(label=said))


def test_the_expectation_and_the_command(cli):
    crowd = crowd_of(VOTES)
    gate = gxl.ExpectColumnVotesToAgree(
        column="label", **COLUMNS, min_agreement=0.2, max_annotator_error=0.5
    )
    found = validate(VOTES, gate)
    assert (found.success, found.result["observed_value"]) == (False, crowd.agreement)
    assert found.result["details"]["verdict"]["failing"][0] == "11"

    VOTES.to_csv("votes.csv", index=False)
    command = "votes", "votes.csv", "--label", "label", "--item", "item", "--annotator", "annotator"
    assert cli(*command).out.startswith("FAILED: The agreement")
    outputs = (
        "--output",
        "items.csv",
        "--suspects",
        "review.csv",
        "--top",
        5,
        "--report",
        "out.html",
    )
    done = cli(*command, "--min-agreement", 0.2, "--json", *outputs)
    assert done.code == 0
    assert AuditResult.from_dict(json.loads(done.out)).votes.agreement == pytest.approx(
        crowd.agreement
    )
    assert "Annotators side by side" in Path("out.html").read_text()
    pd.read_csv("review.csv").assign(decision="relabel").to_csv("review.csv", index=False)
    items = pd.read_csv("items.csv")
    assert (
        apply_review(items, "label", "review.csv", id_columns="item")["label"] != items["label"]
    ).sum() == 5
    assert "Give --annotator" in cli(*command[:-2]).err
    assert (
        cli(
            *command, "--suspects", "review.html", "--features", "items.csv", "--exclude", "label"
        ).code
        == 1
    )


def test_agreement_on_a_few_shared_items_does_not_pass():
    alone = pd.DataFrame(
        {"item": range(120), "annotator": np.arange(120) % 3, "label": np.arange(120) % 2}
    )
    verdict = crowd_of(pd.concat([alone, alone[:4].assign(annotator=9)])).verdict(min_agreement=0.6)
    assert (verdict.outcome, verdict.reasons[0].code) == ("unchecked", "little_overlap")


def test_an_expert_who_saw_only_the_disputed_items_is_not_failed(rng):
    truth, is_hard = rng.integers(3, size=500), np.arange(500) < 120
    errs = rng.random((4, 500)) < np.where(is_hard, 0.55, 0.04)
    said = pd.DataFrame(((truth + errs * rng.integers(1, 3, errs.shape)) % 3).T).assign(
        expert=pd.Series(truth[is_hard])
    )
    votes = (
        said.rename(columns=str)
        .rename_axis(index="item", columns="annotator")
        .stack()
        .dropna()
        .astype(int)
    )
    crowd = crowd_of(votes.rename("label").reset_index())
    assert crowd.annotators.loc["expert", "low"] < 0.15
    assert "expert" not in crowd.verdict(max_annotator_error=0.2).failing


def test_the_share_of_wrong_consensus_labels_has_an_interval_that_holds_it():
    crowd = crowd_of(VOTES)
    summary = crowd.result.votes
    assert summary.low < np.mean(crowd.items["label"] != TRUTH) < summary.high < 0.4


def test_a_tied_item_needs_another_vote():
    tied = pd.DataFrame({"item": 5000, "annotator": [0, 11], "label": [1, 2]})
    assert crowd_of(pd.concat([VOTES, tied])).items.loc[5000, "needs_vote"]


def test_beside_faultless_peers_an_annotator_has_their_plain_error_rate():
    truth = np.arange(240) % 4
    sloppy = np.where(np.arange(240) < 12, (truth + 1) % 4, truth)
    crowd = audit_votes(pd.DataFrame({"a": truth, "b": sloppy, "c": truth}), ["a", "b", "c"])
    assert crowd.annotators["error_rate"]["b"] == pytest.approx(0.05, abs=0.01)
