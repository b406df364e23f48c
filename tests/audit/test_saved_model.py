import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels, fit_reference
from gx_label_noise.detectors import corrupt_labels
from tests.gate import validate
from tests.support import table

pytestmark = pytest.mark.xdist_group("saved model")
ROWS = table(4000, 4, noise=0, apart=4.5, features=6)[0]
KNOWN = ROWS[ROWS["label"] != "fox"]
TRUSTED, LATER = KNOWN[:800], KNOWN[800:]


@pytest.fixture(scope="module")
def model():
    return fit_reference(TRUSTED, "label", id_columns="id")


def judged(batch, reference, **options):
    return audit_labels(batch, "label", id_columns="id", reference=reference, **options)


def kinds(audit):
    return {finding.kind for finding in audit.findings}


def test_every_kind_of_column_gives_the_refits_result_through_every_door(cli, rng):
    frame = KNOWN[:500].assign(
        city=rng.choice(["Oslo", "Lima", None], 500),
        seen=pd.to_datetime(rng.integers(1.6e9, 1.7e9, 500), unit="s"),
        vector=list(rng.normal(size=(500, 3))),
        story=[
            f"a {name} " + " ".join(rng.choice(["ran", "sat", "up", "off", "far"], 6))
            for name in KNOWN["label"][:500].sample(frac=1, random_state=0)
        ],
    )
    trusted, batch = (
        frame[:400],
        frame[400:].assign(label=corrupt_labels(frame["label"][400:], 0.15)),
    )
    trusted.to_parquet("trusted.parquet", index=False)
    batch.to_parquet("batch.parquet", index=False)
    keys = ("--label", "label", "--id", "id")
    assert cli("fit", "trusted.parquet", *keys, "--output", "labels.model").code == 0
    refit, saved = judged(batch, trusted), judged(batch, "labels.model")
    pd.testing.assert_frame_equal(saved.rows, refit.rows)
    assert saved.noise_rate == pytest.approx(refit.noise_rate)
    done = cli("check", "batch.parquet", *keys, "--reference", "labels.model", "--json")
    assert json.loads(done.out)["noise_rate"]["estimate"] == pytest.approx(
        refit.noise_rate.estimate
    )
    gate = gxl.ExpectColumnLabelsToAgreeWithReference(
        column="label", id_columns=["id"], reference="labels.model", max_value=0.05
    )
    assert validate(batch, gate).result["observed_value"] == pytest.approx(
        refit.noise_rate.estimate
    )


def test_a_damaged_foreign_or_later_file_is_explained(model, tmp_path):
    model.save(path := tmp_path / "labels.model")
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        header, numbers = archive.read("model.json"), archive.read("arrays.bin")

    def rewritten(old, new):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model.json", header.replace(old, new, 1))
            archive.writestr("arrays.bin", numbers)
        return path.read_bytes()

    flipped = bytes([whole[len(whole) // 2] ^ 1]).join(
        [whole[: len(whole) // 2], whole[len(whole) // 2 + 1 :]]
    )
    cases = {
        "damaged": [
            b"",
            whole[:-500],
            flipped,
            rewritten(b'"forest"', b'"os.system"'),
            rewritten(b'"<f8"', b'"|O"'),
            rewritten(b'"gamma"', b'"other"'),
        ],
        "later format": [rewritten(b'"format_version": 3', b'"format_version": 4')],
    }
    for cause, contents in cases.items():
        for content in contents:
            path.write_bytes(content)
            assert cause in judged(LATER[:20], path).verdict().explanation


def test_small_batches_get_wide_intervals_and_few_false_alarms(model):
    one = judged(LATER[:1], model)
    assert one.verdict(0.05, "low")
    assert one.noise_rate.high > 0.9
    assert "<h1>Passed" in one.to_html(bound="low")
    assert one.to_dict()["n_assessed"] == 1
    assert judged(LATER[LATER["label"] == "cat"][:30], model).verdict(0.05)
    batches = (LATER[start : start + 50] for start in range(0, 2000, 50))
    assert sum(not judged(batch, model).verdict(0.05, "low") for batch in batches) <= 1
    widths = [
        rate.high - rate.low
        for rate in (judged(LATER[:n], model).noise_rate for n in (10, 100, 1000))
    ]
    assert widths[0] > 3 * widths[1] > 3 * widths[2]


def test_by_and_bound_work_with_a_reference(model):
    batch = LATER[:300].assign(vendor=np.resize(["a", "b", "c"], 300))
    batch["label"] = batch["label"].mask(
        batch["vendor"] == "b", corrupt_labels(batch["label"], 0.4)
    )
    assert judged(batch, model, by="vendor").verdict(0.05, "low").failing == ("b",)


@pytest.mark.parametrize("n_shifted", [90, 300])
def test_the_column_whose_unit_changed_is_named(n_shifted, model):
    batch = LATER[:300].copy()
    batch.iloc[:n_shifted, batch.columns.get_loc("x4")] += 500
    verdict = judged(batch, model).verdict()
    assert verdict.outcome == "unchecked"
    assert "lies in 'x4'" in verdict.explanation


def test_no_column_is_blamed_when_all_have_moved(model):
    batch = LATER[:300].copy()
    batch.iloc[:90, batch.columns.str.startswith("x")] += 500
    explanation = judged(batch, model).verdict().explanation
    assert "90 novel rows" in explanation
    assert "lies in" not in explanation


def test_a_trusted_table_that_is_noisy_itself_is_noted(cli):
    for share in (0, 0.2):
        TRUSTED.assign(label=corrupt_labels(TRUSTED["label"], share)).to_csv("a.csv", index=False)
        done = cli("fit", "a.csv", "--label", "label", "--id", "id", "--output", f"{share}.model")
        assert ("trusted labels look wrong themselves" in done.out) == (share > 0)


def test_drift_is_named_and_is_not_noise(model):
    new_class = pd.concat([LATER[:300], ROWS[ROWS["label"] == "fox"][:50]])
    shifted = LATER[:300].assign(x0=LATER["x0"][:300] + 30 * (np.arange(300) < 40))
    mixed = LATER[(LATER["label"] == "cat") | (np.arange(len(LATER)) % 8 == 0)][:300]
    for batch, kind, state in (
        (new_class, "unknown_classes", "undecided"),
        (shifted, "novel_rows", "undecided"),
        (mixed, "class_mix", "passed"),
    ):
        audit = judged(batch, model)
        assert audit.noise_rate.estimate < 0.02
        assert audit.verdict(0.05).state == state
        assert kind in kinds(audit)
    noisy = judged(LATER[:300].assign(label=corrupt_labels(LATER["label"][:300], 0.2)), model)
    assert noisy.verdict(0.05).outcome == "failed"
    assert not kinds(noisy) & {"class_mix", "drift", "unknown_classes"}


def test_a_new_label_on_familiar_rows_cannot_pass(model):
    batch = LATER[:300].assign(label=LATER["label"][:300].mask(np.arange(300) < 45, "unknown"))
    verdict = judged(batch, model).verdict(0.05)
    assert verdict.outcome == "unchecked"
    assert "wrong or renamed label" in verdict.explanation


def test_a_batch_must_have_what_the_model_uses(model):
    assert judged(LATER[:50].drop(columns="x1"), model).verdict().reasons[0].code == "lost_columns"
    assert "'x2'" in judged(LATER[:50].assign(x2=0), model).verdict().explanation
    with pytest.raises(LabelAuditError, match="Fit it again"):
        judged(LATER[:50], model, exclude_columns="x1").rows  # noqa: B018
