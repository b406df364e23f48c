"""Hidden errors never pass, and an honest table of the same shape does."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import pipeline_accidents as accidents
from gx_label_noise import LabelAuditError, audit_labels
from tests.support import table

CLEAN = table(450, classes=3, noise=0, apart=6, features=6, seed=3)[0].drop(columns="id")
every_accident = pytest.mark.parametrize("accident", accidents.ACCIDENTS)


def audit_of(case, **options):
    return audit_labels(case.frame, "label", **(case.options or {}), **options)


def kinds(audit):
    return {finding.kind for finding in audit.findings}


@every_accident
def test_hidden_errors_do_not_pass_and_their_cause_is_named(accident, rng):
    case = accident(CLEAN, rng, 0.15)
    audit = audit_of(case)
    verdict = audit.verdict(0.05)
    assert not verdict.passed
    if verdict.state != "unchecked" and audit.noise_rate.estimate > 0.05:
        assert audit.noise_rate.estimate == pytest.approx(0.15, abs=0.06)
        assert kinds(audit) & set(case.causes)
    elif verdict.state == "undecided":
        assert {reading.code for reading in audit.result.rates.readings} & set(case.causes)
    else:
        assert verdict.reasons[-1].code in case.causes


@every_accident
def test_an_honest_table_of_the_same_shape_passes(accident, rng):
    assert audit_of(accident(CLEAN, rng, 0)).verdict(0.05)


def test_a_role_overrules_the_screening_and_the_graph_follows_it(rng):
    case = accidents.votes_beside_label(CLEAN, rng, 0.15)
    votes = [name for name in case.frame if name.startswith("vote")]
    screened, kept = audit_of(case), audit_of(case, roles=dict.fromkeys(votes, "category"))
    assert not screened.columns.loc[votes, "used"].any()
    assert kept.columns.loc[votes, "used"].all()
    without = audit_of(case, exclude_columns=votes).separability.cut_edge_weight
    assert screened.separability.cut_edge_weight == without > kept.separability.cut_edge_weight


@pytest.mark.parametrize("n_rows", [40, 2000])
def test_a_strong_measurement_beside_weak_ones_is_no_leak(n_rows, rng):
    frame = table(n_rows, noise=0, apart=1.5)[0]
    frame["assay"] = 9 * (frame["label"] == "cat") + rng.normal(size=n_rows)
    audit = audit_labels(frame, "label")
    assert audit.verdict(0.05)
    assert audit.columns.loc["assay", "used"]


def test_a_class_in_two_cases_cannot_pass(rng):
    frame = table(500, noise=0.07)[0]
    frame["label"] = frame["label"].mask(rng.random(500) < 0.4, frame["label"].str.title())
    verdict = audit_labels(frame, "label").verdict(0.05)
    assert not verdict
    assert verdict.outcome == "failed" or "spell them alike" in verdict.explanation


def test_a_segment_that_was_never_judged_is_not_within_the_limit():
    frame = CLEAN.assign(vendor=np.where(np.arange(450) < 40, "new", "old"))
    frame.loc[frame["vendor"] == "new", CLEAN.columns[:-1]] = np.nan
    verdict = audit_labels(frame, "label", by="vendor").verdict(0.05)
    assert (verdict.outcome, verdict.reasons[-1].code) == ("unchecked", "unjudged_parts")
    assert "'new'" in verdict.explanation


def test_a_batch_whose_columns_changed_type_is_not_judged():
    batch = CLEAN.iloc[:100].copy()
    batch[CLEAN.columns[:5]] = batch[CLEAN.columns[:5]].map("{:.2f} kg".format)
    verdict = audit_labels(batch, "label", reference=CLEAN.iloc[100:]).verdict(0.05)
    assert [reason.code for reason in verdict.reasons] == ["lost_columns"]


def test_a_reviewers_rejections_count_in_the_rate(tmp_path):
    rejected = CLEAN.iloc[:90]
    other = rejected["label"].map({"cat": "dog", "dog": "eel", "eel": "cat"})
    review = {"label": rejected["label"], "decision": "correct", "corrected_label": other}
    pd.DataFrame(review).rename_axis("row").to_csv(tmp_path / "review.csv")
    audit = audit_labels(CLEAN, "label", review=tmp_path / "review.csv")
    assert audit.noise_rate.low >= 0.2
    assert audit.verdict(0.05).outcome == "failed"


def test_where_chance_may_explain_the_labels_the_interval_reaches_no_noise(rng):
    insured = rng.random(3000) < 0.5
    frame = pd.DataFrame({"insured": insured, "age": rng.normal(40, 9, 3000)})
    frame["label"] = np.where(rng.random(3000) < np.where(insured, 0.85, 0.2), "paid", "unpaid")
    assert audit_labels(frame, "label").noise_rate.low == 0


def test_small_clean_batches_of_overlapping_classes_are_not_surely_noisy():
    batches = (table(100, noise=0, apart=2, seed=seed)[0] for seed in range(20))
    assert sum(audit_labels(batch, "label").noise_rate.low > 0.05 for batch in batches) <= 1


def test_labels_and_probabilities_alone_are_checked_unless_in_sample(rng):
    truth = rng.random(600) < 0.5
    chance = 1 / (1 + np.exp(3 - 6 * truth + rng.normal(size=600)))
    frame = pd.DataFrame({"label": truth ^ (np.arange(600) < 72), "p": chance, "q": 1 - chance})
    options = {"probability_columns": {True: "p", False: "q"}}
    assert audit_labels(frame, "label", **options).noise_rate.estimate == pytest.approx(
        0.12, abs=0.02
    )
    seen = frame.assign(p=0.2 + 0.6 * frame["label"], q=0.8 - 0.6 * frame["label"])
    assert audit_labels(seen, "label", **options).verdict(0.05).outcome == "unchecked"
    with pytest.raises(LabelAuditError, match="must be a dict"):
        audit_labels(frame, "label", probability_columns="p")


def test_measurements_that_alone_tell_one_class_apart_are_no_leak(rng):
    kind = rng.choice(["ash", "elm", "oak"], 400, p=[0.45, 0.2, 0.35])
    marks = {"leaf": kind == "elm", "bark": kind == "ash", "girth": kind == "oak"}
    frame = pd.DataFrame({name: 7 * mark + rng.normal(size=400) for name, mark in marks.items()})
    frame = frame.assign(height=4 * (kind == "oak") + rng.normal(size=400), age=rng.random(400))
    assert audit_labels(frame.assign(label=kind), "label").verdict(0.05)


def test_a_failed_join_that_was_filled_with_zero(rng):
    unmatched = rng.random(450) < 0.25
    frame = CLEAN.assign(spend=np.where(unmatched, 0, rng.normal(size=450)))
    assert audit_labels(frame, "label").verdict(0.05)
    audit = audit_labels(frame.assign(label=frame["label"].mask(unmatched, "cat")), "label")
    assert audit.noise_rate.estimate > 0.1
    assert "'spend' is at one value" in dict(audit.findings)["uneven_errors"]


def test_a_templated_note_that_names_the_label_is_a_leak(rng):
    frame = table(450, 3, noise=0.12, apart=7)[0]
    frame["note"] = [
        f"closed as {label} by desk {rng.integers(999)} today" for label in frame["label"]
    ]
    audit = audit_labels(frame, "label")
    assert (audit.verdict(0.05, "estimate").outcome, audit.columns.loc["note", "used"]) == (
        "failed",
        False,
    )
