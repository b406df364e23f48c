"""Verdicts on classes that must not rest on a guess, a name, a seed or a processor."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels
from gx_label_noise.detectors import NoiseRate
from gx_label_noise.detectors.consensus.mapping import find_shift
from tests.gate import validate
from tests.support import blobs, table


def message_of(audit, kind):
    return " ".join(finding.message for finding in audit.findings if finding.kind == kind)


def frame_of(X, labels):
    return pd.DataFrame(X).add_prefix("x").assign(label=labels)


@pytest.mark.parametrize("share", [0.22, 0.4])
def test_a_shifted_mapping_among_many_small_classes_is_no_overlap(share, rng):
    X, truth, _ = blobs(380, 11, apart=9, features=11)
    shifted = rng.random(380) < share
    audit = audit_labels(frame_of(X, np.where(shifted, (truth + 1) % 11, truth)), "label")
    assert audit.noise_rate.estimate == pytest.approx(shifted.mean(), abs=0.04)


def test_neighbouring_grades_that_overlap_are_no_shift(rng):
    position, centres = rng.uniform(0, 6, 900), np.arange(6) + 0.5
    chances = np.exp(-((position[:, None] - centres) ** 2) / 0.5)
    chances /= chances.sum(axis=1, keepdims=True)
    labels = rng.multinomial(1, chances) > 0
    assert (find_shift(labels, chances) == labels).all()


def test_jittered_copies_in_few_columns_do_not_vouch_for_each_other(rng):
    X, labels, wrong = blobs(140, 3, apart=8, noise=0.12, features=3)
    copies = np.vstack([X + 0.07 * rng.normal(size=X.shape) for _ in range(4)])
    audit = audit_labels(frame_of(copies, np.tile(labels, 4)), "label")
    assert audit.noise_rate.estimate == pytest.approx(wrong.mean(), abs=0.03)


@pytest.mark.parametrize("n_columns", [2, 3])
def test_a_small_clear_table_can_be_gated_on_its_low_end_and_has_no_copies(n_columns):
    X, labels, wrong = blobs(160, 2, apart=8, noise=0.1, features=n_columns)
    audit = audit_labels(frame_of(X.round(1), labels), "label")
    assert 0.05 < audit.noise_rate.low <= wrong.mean()
    assert not message_of(audit, "near_copies")


def calls():
    """Long calls mean churn, whatever the other columns say."""
    X, labels, _ = blobs(700, 2, apart=5, features=3)
    minutes = np.random.default_rng(1).uniform(0, 300, 700).round(1)
    return frame_of(X, np.where(minutes > 255, 1, labels)), minutes


def test_a_word_in_a_columns_name_changes_no_figure():
    frame, minutes = calls()
    plain, *others = (
        audit_labels(frame.assign(**{name: minutes}), "label")
        for name in ("minutes", "batch_size_minutes", "a_day_total")
    )
    assert plain.noise_rate.estimate < 0.02
    for other in others:
        assert vars(other.noise_rate) == pytest.approx(vars(plain.noise_rate), abs=1e-12)


def test_a_whole_name_chooses_the_reading_and_the_interval_spans_both():
    frame, minutes = calls()
    as_feature, as_record = (
        audit_labels(frame.assign(**{name: minutes}), "label") for name in ("minutes", "batch")
    )
    assert as_feature.noise_rate.estimate < 0.02 < 0.05 < as_record.noise_rate.estimate
    for audit in (as_feature, as_record):
        assert audit.noise_rate.low < 0.01 < as_record.noise_rate.estimate < audit.noise_rate.high
        assert "two ways" in message_of(audit, "uneven_errors")
        assert "roles" in audit.verdict().explanation
    settled = audit_labels(frame.assign(batch=minutes), "label", roles={"batch": "number"})
    assert settled.noise_rate.high < 0.05


def test_a_period_that_spoils_every_fit_is_not_passed():
    X, labels, _ = blobs(400, 2, apart=4, features=12)
    day = pd.Timestamp("2024-05-01") + pd.to_timedelta(np.arange(400) // 4, "D")
    audit = audit_labels(frame_of(X, labels ^ (np.arange(400) < 170)).assign(datum=day), "label")
    assert not audit.verdict()
    assert "datum" in message_of(audit, "uneven_errors")


def test_the_seed_does_not_decide_the_verdict_on_an_outcome_of_chance(rng):
    frame = pd.DataFrame(
        {
            "deck": rng.integers(3, size=600),
            "sex": rng.integers(2, size=600),
            "age": rng.integers(70, size=600),
        }
    )
    chance = np.array([[0.35, 0.15, 0.13], [0.96, 0.9, 0.5]])[frame["sex"], frame["deck"]]
    frame["label"] = rng.random(600) < chance
    audits = [audit_labels(frame, "label", random_state=seed) for seed in range(3)]
    assert all(audit.noise_rate.low < 0.05 for audit in audits)
    same = len({audit.verdict().outcome for audit in audits}) == 1
    assert same or all(audit.noise_rate.high > 0.05 for audit in audits)


def test_segments_do_not_drop_the_limit_on_the_whole():
    frame, wrong = table(900, noise=0.1, apart=8)
    trusted, day = frame[240:][~wrong[240:]], frame[:240].assign(shop=np.arange(240) % 40)
    audit = audit_labels(day, "label", reference=trusted, by="shop", id_columns="id")
    assert audit.noise_rate.low > 0.05
    assert audit.verdict(bound="low").outcome == "failed"


@pytest.mark.parametrize(
    ("condition", "use"),
    [
        ("site != 1 and label != 1", {"exclude_columns": ["site"]}),
        ("serial > 120 and site > 0", {"by": "site"}),
    ],
)
def test_a_suites_row_condition_keeps_the_rows_that_gx_keeps(condition, use, cli):
    X, labels, _ = blobs(300, 3)
    frame = frame_of(X, labels).assign(site=np.arange(300) // 2 % 3, serial=np.arange(300))
    frame.to_csv("a.csv", index=False)
    expectation = gxl.ExpectColumnLabelNoiseRateToBeBetween(
        column="label",
        max_value=0.05,
        id_columns=["serial"],
        row_condition=condition,
        condition_parser="pandas",
        **use,
    )
    in_gx = validate(pd.read_csv("a.csv"), expectation).result["details"]["n_rows"]
    Path("suite.json").write_text(
        json.dumps(gx.ExpectationSuite("s", [expectation]).to_json_dict())
    )
    done = cli("check", "a.csv", "--suite", "suite.json", "--json")
    assert json.loads(done.out)["n_rows"] == in_gx == len(frame.query(condition))


@pytest.mark.parametrize("marker", ["NA", "#N/A", "-1"])
def test_a_class_that_usually_means_no_label_is_named_with_the_flag(marker, cli):
    X, labels, _ = blobs(120, 3)
    frame_of(X, np.where(np.arange(120) < 9, marker, labels.astype(str))).to_csv(
        "a.csv", index=False
    )
    findings = json.loads(cli("check", "a.csv", "--label", "label", "--json").out)["findings"]
    assert any(f["kind"] == "missing_marker" and "--missing" in f["message"] for f in findings)


def test_a_few_blank_labels_are_unassessed_and_no_reason_to_refuse():
    frame, _ = table(175, noise=0)
    frame.loc[:5, "label"] = ["", " ", "", "", "  ", ""]
    audit = audit_labels(frame, "label")
    assert audit.verdict()
    assert (audit.rows["status"][:6] == "unassessed").all()


def test_rates_with_different_ceilings_differ():
    rate = NoiseRate(0.02, 0.01, 0.03, True)
    assert rate.ceiling == 0.03
    assert replace(rate.with_support(0.7), low=0.0).ceiling == pytest.approx(0.3)
    assert rate.with_support(0.7) != rate


def test_a_vocabulary_that_is_cut_among_ties_is_the_same_without_vector_instructions():
    program = """
import zlib, numpy as np, pandas as pd
from gx_label_noise.features import blocks
blocks._MOST_TERMS = 300
rng = np.random.default_rng(0)
texts = pd.Series([" ".join(f"w{n}" for n in rng.integers(900, size=12)) for _ in range(300)])
words = blocks.Text(texts).words(texts)
print(words.shape[1], zlib.crc32(np.sort(words.indices).tobytes()), zlib.crc32(words.indptr.tobytes()))
"""
    plain, without = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | more, text=True)
        for more in ({}, {"NPY_DISABLE_CPU_FEATURES": "X86_V3"})
    )
    assert plain == without
    assert plain.split()[0] == "300"
