"""What the noise-rate, conflict and reference gates decide."""

import numpy as np
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from gx_label_noise import audit_labels
from gx_label_noise.detectors import corrupt_labels
from tests.gate import context_at, frame_definition, reason, validate
from tests.support import table

Rate, Conflict = gxl.ExpectColumnLabelNoiseRateToBeBetween, gxl.ExpectColumnLabelsToNotConflict
Agree = gxl.ExpectColumnLabelsToAgreeWithReference


def test_bound_chooses_the_figure_that_meets_the_limit():
    frame, _ = table(600, apart=2.5, noise=0.1)
    rate = audit_labels(frame, "label").noise_rate
    under, over = (rate.low + rate.estimate) / 2, (rate.estimate + rate.high) / 2
    checks = [
        Rate(column="label", max_value=limit, bound=b)
        for limit in (under, over)
        for b in ("low", "estimate", "high")
    ]
    results = validate(frame, *checks, Rate(column="label", min_value=over)).results
    assert [r.success for r in results] == [True, False, False, True, True, False, False]


def test_one_bad_vendor_is_named_and_measured():
    frame, _ = table(2000, 3, apart=3, noise=0)
    frame["vendor"] = np.resize(list("abcdefghij"), 2000)
    bad = frame["vendor"] == "c"
    frame.loc[bad, "label"] = corrupt_labels(frame.loc[bad, "label"], 0.3)
    assert validate(frame, Rate(column="label", max_value=0.08, labelled_by="records")).success
    result = validate(frame, Rate(column="label", max_value=0.08, by="vendor"))
    details = result.result["details"]
    assert not result.success
    assert details["verdict"]["failing"] == ["c"]
    assert result.result["observed_value"] == pytest.approx(0.3, abs=0.06)
    assert not next(c["used"] for c in details["columns"] if c["name"] == "vendor")


def test_a_limit_per_class():
    frame, _ = table(900, 3, noise=0)
    frame.loc[frame.index[frame["label"] == "cat"][:40], "label"] = "eel"
    assert validate(frame, Rate(column="label", max_value=0.07)).success
    details = validate(frame, Rate(column="label", max_value=0.07, by="label")).result["details"]
    assert details["verdict"]["failing"] == ["eel"]
    assert details["confusions"][0] == {
        "label": "eel",
        "suggested_label": "cat",
        "rows": pytest.approx(40, abs=4),
    }


def test_conflicts_equal_a_group_by():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": generator.integers(0, 30, 500), "b": generator.choice(["x", "y", None, "z"], 500)}
    )
    frame["label"] = np.where(generator.random(500) < 0.05, "odd", frame["a"] % 2)
    groups = [
        rows.index.tolist()
        for _, rows in frame.groupby(["a", "b"], dropna=False)
        if rows["label"].nunique() > 1
    ]
    result = validate(frame, Conflict(column="label"), result_format="COMPLETE").result
    listed = [
        sorted(row["id"]["row"] for row in conflict["rows"])
        for conflict in result["details"]["conflicts"]
    ]
    assert sorted(listed) == sorted(groups)
    assert result["observed_value"] == sum(map(len, groups)) / 500
    assert validate(frame, Conflict(column="label", mostly=0.5)).success
    assert validate(table()[0], Conflict(column="label")).success


@pytest.fixture
def halves(tmp_path):
    frame, _ = table(1200, 3, noise=0, apart=4.5)
    frame[:600].to_csv(tmp_path / "trusted.csv", index=False)
    return tmp_path / "trusted.csv", frame[600:]


def test_a_reference_catches_two_classes_swapped_whole(halves):
    path, batch = halves
    swapped = batch.assign(label=batch["label"].replace({"cat": "dog", "dog": "cat"}))
    agree = Agree(column="label", reference=path, max_value=0.03)
    assert validate(batch, agree).success
    assert validate(swapped, Rate(column="label", max_value=0.03)).success
    result = validate(swapped, agree)
    assert not result.success
    assert result.result["observed_value"] == pytest.approx(
        (batch["label"] != "eel").mean(), abs=0.02
    )


def test_rows_unlike_the_reference_are_novel_and_too_many_stop_the_check(halves):
    path, batch = halves
    agree = Agree(column="label", reference=path, max_value=0.03)
    result = validate(batch.assign(x0=batch["x0"] + 40 * (batch.index < 660)), agree)
    assert result.result["observed_value"] < 0.01
    assert result.result["details"]["verdict"]["reasons"][0]["code"] == "undecided"
    assert result.result["details"]["n_novel"] == pytest.approx(60, abs=3)
    assert "novel rows" in reason(
        validate(batch.assign(x0=batch["x0"] + 40 * (batch.index < 900)), agree)
    )


def test_overlap_and_a_shift_in_class_shares_are_not_disagreement():
    frame, _ = table(5000, apart=2, noise=0)
    batch = frame[2500:][(frame["label"] == "cat")[2500:] | (frame.index[2500:] % 5 == 0)]
    assert audit_labels(batch, "label", reference=frame[:2500]).noise_rate.estimate < 0.03


def test_a_batch_definition_as_reference_saves_as_json(halves):
    path, batch = halves
    context = context_at()
    trusted = (
        context.data_sources.add_pandas("files")
        .add_csv_asset("gold", path)
        .add_batch_definition_whole_dataframe("all")
    )
    agree = Agree(column="label", reference=trusted, max_value=0.03)
    assert agree.configuration.to_json_dict()["kwargs"]["reference"]["asset"] == "gold"
    noisy = batch.assign(label=corrupt_labels(batch["label"], 0.1))
    result = frame_definition(context).get_batch({"dataframe": noisy}).validate(agree)
    assert result.result["observed_value"] == pytest.approx(0.1, abs=0.02)


def test_a_reference_that_does_not_fit_is_explained(halves):
    path, batch = halves
    agree = Agree(column="label", reference=path, max_value=0.03)
    assert "no column 'new'" in reason(validate(batch.assign(new=batch["x0"] * 2), agree))
    assert "Spell them alike" in reason(
        validate(batch.assign(label=batch["label"].str.upper()), agree)
    )
    assert "cannot be read" in reason(
        validate(batch, Agree(column="label", reference="gone.csv", max_value=0.1))
    )


def test_a_fixed_number_of_suspects_cannot_hide_the_rest():
    def gate(noise, n_suspects):
        params = {"method": "margin", "method_params": {"n_suspects": n_suspects}}
        check = gxl.ExpectColumnLabelsToNotBeSuspicious(column="label", mostly=0.95, **params)
        return validate(table(400, noise=noise, apart=6)[0], check)

    assert gate(0, 10).success
    assert gate(0.035, 10).success
    assert "only because n_suspects stops at 10 rows" in reason(gate(0.2, 10))
    assert gate(0.2, 30).result["unexpected_count"] == 30


def test_a_percentage_is_shown_as_the_share_it_means():
    with pytest.raises(ValueError, match=r"as in 0\.95 for 95%"):
        gxl.ExpectColumnLabelsToNotBeSuspicious(column="label", mostly=95)
