"""Large accidents in numbers fail, and honest numbers of awkward shapes pass."""

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import LabelAuditError, audit_labels
from gx_label_noise.review.corrections import apply_review

N = 360


def parcels(seed=0):
    """What a carrier charges, with a rank for each row that says when an accident reaches it."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"kg": rng.uniform(1, 30, N), "km": rng.lognormal(5, 0.6, N), "layers": rng.normal(size=N)}
    )
    charge = (4 + 1.5 * frame["kg"] + 0.08 * frame["km"]) * rng.lognormal(0, 0.06, N)
    return frame.round(2).assign(label=charge.round(2)), rng.permutation(N) / N


def audit_of(frame, **options):
    return audit_labels(frame, "label", task="number", **options)


def message_of(audit, kind):
    return " ".join(finding.message for finding in audit.findings if finding.kind == kind)


ACCIDENTS = {
    "in pence": lambda labels: labels * 100,
    "in thousands": lambda labels: labels / 1000,
    "a default": lambda labels: 0 * labels - 9,
    "zero": lambda labels: 0 * labels,
    "other rows": lambda labels: pd.Series(np.roll(labels, 7)),
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_spreading_accident_is_counted_and_its_ceiling_rises(accident):
    frame, rank = parcels()
    ceilings = []
    for share in (0.1, 0.4):
        spoilt = frame["label"].mask(rank < share, ACCIDENTS[accident](frame["label"]))
        audit = audit_of(frame.assign(label=spoilt))
        # Zeros may be real, however many there are.
        assert audit.verdict().state == ("undecided" if accident == "zero" else "failed")
        assert audit.noise_rate.estimate == pytest.approx(share, abs=0.06)
        ceilings.append(audit.noise_rate.ceiling)
    assert ceilings[0] < ceilings[1]


def test_a_value_in_another_unit_is_converted_and_not_estimated():
    frame, rank = parcels()
    audit = audit_of(frame.assign(label=frame["label"].mask(rank < 0.2, frame["label"] * 100)))
    suspects = audit.suspects
    assert len(suspects) == 0.2 * N
    np.testing.assert_allclose(suspects["suggested_label"], frame["label"][suspects.index])


@pytest.mark.parametrize("accident", ["in pence", "a default"])
@pytest.mark.parametrize("column", ["Spedition", "gebucht"])
def test_a_column_that_marks_the_accident_is_left_out_and_named(accident, column):
    frame, rank = parcels()
    marks = {
        "Spedition": np.array(list("ABCDE"))[(5 * rank).astype(int)],
        "gebucht": pd.Timestamp("2024-01-01") + pd.to_timedelta((rank * 200).round(), "D"),
    }
    spoilt = frame["label"].mask(rank < 0.4, ACCIDENTS[accident](frame["label"]))
    audit = audit_of(frame.assign(label=spoilt, **{column: marks[column]}))
    assert audit.noise_rate.estimate == pytest.approx(0.4, abs=0.03)
    assert column in message_of(audit, "uneven_errors")


def test_a_bad_segment_is_counted_in_the_whole_table_too():
    frame, rank = parcels()
    spoilt = frame["label"].mask(rank < 0.25, frame["label"] * 100)
    audit = audit_of(frame.assign(label=spoilt, depot=(4 * rank).astype(int)), by="depot")
    assert audit.noise_rate.estimate == pytest.approx(0.25, abs=0.02)
    assert audit.verdict().failing == ("0",)


def test_a_column_computed_from_the_label_does_not_vouch_for_it():
    frame, rank = parcels()
    spoilt = frame["label"].mask(rank < 0.15, frame["label"] * 100)
    audit = audit_of(frame.assign(label=spoilt, je_kilo=spoilt / frame["kg"]))
    assert audit.noise_rate.estimate == pytest.approx(0.15, abs=0.03)
    assert "je_kilo" in message_of(audit, "leak")


def test_a_rare_category_that_moves_the_label_is_a_real_feature():
    frame, rank = parcels()
    audit = audit_of(frame.assign(express=rank < 0.12, label=frame["label"] + 45 * (rank < 0.12)))
    assert audit.noise_rate.estimate < 0.01


@pytest.mark.parametrize("level", [-2.0, -0.7, 1.0])
def test_honest_counts_pass_however_many_are_zero(level, rng):
    frame = pd.DataFrame(rng.normal(size=(500, 3))).add_prefix("x")
    audit = audit_of(
        frame.assign(label=rng.poisson(np.exp(level + frame["x0"]))), labelled_by="records"
    )
    assert audit.verdict()
    assert not message_of(audit, "unit_factor")


def test_a_pile_at_the_maximum_is_real_or_a_cap():
    frame, _ = parcels()
    capped = frame.assign(label=frame["label"].clip(upper=50))
    rate = audit_of(capped).noise_rate
    assert rate.estimate < 0.01
    assert rate.high == pytest.approx((frame["label"] > 50).mean(), abs=0.03)
    assert audit_of(capped, real_values=[50]).verdict()


def test_zeros_that_read_two_ways_give_both_figures_until_the_option_settles_it():
    frame, rank = parcels()
    frame["label"] *= rank >= 0.2
    audit = audit_of(frame)
    assert audit.noise_rate.low < 0.01 < 0.19 < audit.noise_rate.high
    assert "real_values" in message_of(audit, "default_value")
    assert audit_of(frame, real_values=[0]).noise_rate.high < 0.05


def test_shares_that_are_often_flipped_do_not_pass(rng):
    frame = pd.DataFrame(rng.normal(size=(500, 2))).add_prefix("x")
    share = (1 / (1 + np.exp(-7 * frame["x0"]))).round(2)
    assert not audit_of(frame.assign(label=share.mask(rng.random(500) < 0.3, 1 - share))).verdict()


@pytest.mark.parametrize("params", [{"threshold": 7}, {"classifier": "anything"}])
def test_parameters_that_cannot_apply_are_refused(params):
    with pytest.raises(LabelAuditError, match=next(iter(params))):
        _ = audit_of(parcels()[0], method_params=params).noise_rate


def crates(seed):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.uniform(1, 5, (500, 2)), columns=["side", "density"])
    return frame.assign(label=frame["side"] * frame["density"] * generator.lognormal(0, 0.08, 500))


@pytest.mark.parametrize("factor", [2.2046, 1 / 2.54])
def test_a_small_factor_in_four_rows_of_ten_fails(factor):
    frame = crates(0)
    frame.loc[:199, "label"] *= factor
    rate = audit_labels(frame, "label", task="number").noise_rate
    assert rate.estimate == pytest.approx(0.4, abs=0.06)


@pytest.mark.parametrize("default", [0, -1, 9])
def test_a_batch_that_is_one_value_throughout_fails_against_a_reference(default):
    batch = crates(1)[:60].assign(label=default)
    audit = audit_labels(batch, "label", task="number", reference=crates(0))
    assert audit.verdict().outcome == "failed"


def girths(rng):
    sides = rng.uniform(1, 3, (500, 3))
    frame = pd.DataFrame(sides, columns=["a", "b", "c"])
    return frame.assign(label=sides.sum(axis=1) * rng.lognormal(0, 0.03, 500))


def with_a_source(frame, source, depots):
    """With a column of days or of depots, and each row's place along it."""
    place = np.arange(len(frame)) / len(frame)
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(place * 200, "D")
    names = np.repeat(list(depots), len(frame) // len(depots))
    return frame.assign(**{source: days if source in ("weighed", "booked") else names}), place


@pytest.mark.parametrize("factor", [10, 1000])
@pytest.mark.parametrize("share", [0.35, 0.45])
@pytest.mark.parametrize("source", ["weighed", "depot"])
def test_another_unit_in_nearly_half_the_days_or_depots_fails(rng, source, share, factor):
    frame, place = with_a_source(girths(rng), source, "kdlfmanbxeqwrtzuiopy")
    frame.loc[place < share, "label"] *= factor
    audit = audit_labels(frame, "label", task="number")
    assert audit.verdict(0.05).state == "failed"
    assert audit.noise_rate.estimate == pytest.approx(share, abs=0.03)


def test_a_steady_rise_over_the_days_is_no_other_unit(rng):
    frame, place = girths(rng), np.arange(500) / 500
    frame["weighed"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(place * 200, "D")
    frame["label"] += 3 * place
    assert audit_labels(frame, "label", task="number").verdict(0.05).state == "passed"


def test_a_table_whose_units_were_all_corrected_passes_with_its_review(rng, tmp_path):
    frame = girths(rng).round(2)
    right = frame["label"].copy()
    frame.loc[rng.random(500) < 0.3, "label"] *= 100
    audit_labels(frame, "label", task="number").export_suspects(path := tmp_path / "review.csv")
    pd.read_csv(path, dtype=str).assign(decision="relabel").to_csv(path, index=False)
    fixed = apply_review(frame, "label", path, task="number")
    np.testing.assert_allclose(fixed["label"], right)
    audit = audit_labels(fixed, "label", task="number", review=path)
    assert audit.verdict(0.05).passed
    assert audit.noise_rate.estimate < 0.01


def test_another_unit_on_scattered_numbered_days_fails(rng):
    frame = girths(rng).assign(shift=np.arange(500) % 20)
    frame.loc[frame["shift"].isin([1, 2, 5, 9, 10, 14, 17, 19]), "label"] *= 100
    audit = audit_labels(frame, "label", task="number", labelled_by="records")
    assert audit.verdict(0.05).state == "failed"
    assert audit.noise_rate.estimate == pytest.approx(0.4, abs=0.02)


def gains(rng):
    """Of both signs, skewed, and only half explained by the features."""
    frame = pd.DataFrame(rng.normal(size=(500, 3))).add_prefix("x")
    sales = np.exp(0.4 * frame["x0"] + 0.2 * frame["x1"] + rng.normal(0, 0.35, 500))
    return frame.assign(label=100 * (sales - 1))


@pytest.mark.parametrize("factor", [0.1, 10, 100])
@pytest.mark.parametrize("share", [0.1, 0.4])
@pytest.mark.parametrize("source", ["booked", "branch"])
def test_another_unit_in_numbers_around_zero_does_not_pass(rng, source, share, factor):
    frame, place = with_a_source(gains(rng), source, "kdlfmanbxe")
    frame.loc[place < share, "label"] *= factor
    assert audit_of(frame, labelled_by="records").verdict(0.05).state in ("failed", "undecided")


def test_honest_skewed_numbers_pass_once_they_are_centred():
    frame = parcels()[0]
    charge = frame["label"] ** 1.5 * np.random.default_rng(1).lognormal(0, 0.2, N)
    audit = audit_of(frame.assign(label=charge - charge.median()), labelled_by="records")
    assert audit.verdict(0.05).state == "passed"


def test_the_zeros_of_a_standardised_count_are_no_default(rng):
    frame = pd.DataFrame(rng.normal(size=(500, 3))).add_prefix("x")
    counts = rng.poisson(np.exp(0.2 * frame["x0"] - 1))
    audit = audit_of(frame.assign(label=(counts - counts.mean()) / counts.std()))
    assert audit.noise_rate.estimate < 0.02
    assert audit_of(frame.assign(label=np.where(counts, counts, -1))).noise_rate.estimate > 0.5


def test_the_factor_of_one_branchs_unit_is_that_of_a_fit_without_the_branch(rng):
    frame = girths(rng).assign(branch=np.repeat(list("kdlfm"), 100))
    right = (frame["label"] - 6).round(3)
    audit = audit_of(frame.assign(label=right * np.where(frame["branch"] == "l", 100, 1)))
    converted = audit.suspects.dropna(subset="unit_factor")
    assert len(converted) > 80
    assert np.isclose(converted["suggested_label"], right[converted.index]).mean() > 0.95


@pytest.mark.parametrize("factor", [0, 0.001])
def test_a_batch_that_has_shrunk_to_zero_does_not_pass_on_weak_features(rng, factor):
    frame = pd.DataFrame(rng.normal(size=(1200, 3))).add_prefix("x")
    frame["label"] = 50 * (frame["x0"] + rng.normal(0, 2, 1200))
    trusted, batch = frame[:800], frame[800:]
    shrunk = audit_of(batch.assign(label=factor * batch["label"]), reference=trusted)
    assert not shrunk.verdict().passed
    assert not shrunk.verdict(bound="low").passed
    assert audit_of(batch, reference=trusted).verdict(bound="low").passed
