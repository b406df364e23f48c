"""Evidence over many batches: proofs, alarms and the statement."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gx_label_noise.expectations as gxl
from gx_label_noise import (
    LabelAuditError,
    audit_labels,
    draw_spot_check,
    fit_reference,
    judge_history,
    judge_spot_check,
    read_history,
)
from gx_label_noise.history.alarms import doubt_sums, watch_doubt, watch_reviews
from gx_label_noise.history.period import bounds_of
from gx_label_noise.results.sections import Reviews
from tests.gate import reason, validate
from tests.kinds.tables import prices, tagged
from tests.review.reviewer import answer, labelled
from tests.support import table


def day_of(number):
    return f"2026-03-{number:02d}"


def review_a_day(folder, number, wrong=(0, 0), lines=None, rows=20):
    """A batch of 600 rows from the north and 200 from the south, with that share of each wrong."""
    frame, truth = labelled(800)
    frame["id"] = truth.index = [f"d{number}-{name}" for name in truth.index]
    frame["vendor"] = np.where(np.arange(800) % 4, "north", "south")
    is_wrong = np.arange(800) // 4 < 200 * np.where(frame["vendor"] == "north", *wrong)
    frame.loc[is_wrong, "label"] = frame["label"].map({"ham": "spam", "spam": "ham"})
    path, how = folder / f"{number}-{sum(wrong)}.csv", {"id_columns": "id", "by": "vendor"}
    draw_spot_check(frame, "label", path, rows=rows, **how)
    answer(path, truth, lines)
    proof = judge_spot_check(frame, "label", path, **how)
    proof.to_history(folder / "runs", batch_date=day_of(number))
    return proof


def test_days_that_prove_nothing_alone_prove_the_period_and_each_segment(tmp_path):
    assert {review_a_day(tmp_path, number).outcome for number in range(1, 8)} == {"undecided"}
    period = judge_history(tmp_path / "runs")
    assert (period.outcome, period.n_reviewed, period.n_rows) == ("passed", 280, 5600)
    assert period.segments["outcome"].to_dict() == {"north": "passed", "south": "passed"}
    assert period.alarms.empty
    assert judge_history(tmp_path / "runs", since=day_of(2), until=day_of(3)).outcome == "undecided"
    with pytest.raises(LabelAuditError, match="no run in that period"):
        judge_history(tmp_path / "runs", since="2026-04-01")


def test_a_bad_vendor_is_weighed_by_its_rows_named_and_stated(tmp_path, cli):
    for number in (5, 4, 3, 2, 1):
        proof = review_a_day(tmp_path, number, wrong=(0, 1 if number > 2 else 0))
    assert proof.segments["n_reviewed"].tolist() == [20, 20]
    period = judge_history("runs")
    assert (period.outcome, period.estimate) == ("failed", pytest.approx(0.25 * 3 / 5))
    assert period.alarms.to_numpy().tolist() == [[day_of(3), "south", "reviews", day_of(3), None]]
    assert read_history("runs")["batch_date"].tolist() == list(map(day_of, range(1, 6)))

    done = cli("history", "runs", "--max-noise-rate", 0.05, "--report", "march.html")
    assert done.code == 1
    for output in (done.out, Path("march.html").read_text()):
        assert "since 2026-03-03" in output
        assert "random rows" in output
    assert cli("history", "runs", "--max-noise-rate", 0.05, "--until", day_of(1)).code == 2
    assert cli("history", "runs").code == 0


def test_a_batch_counts_once_and_one_cut_short_is_named_and_never_helps(tmp_path):
    review_a_day(tmp_path, 1, wrong=(0.5, 0.5))
    first = review_a_day(tmp_path, 1)
    first.to_history(tmp_path / "runs", batch_date=day_of(2))
    before = judge_history(tmp_path / "runs")
    assert (before.n_reviewed, before.n_wrong, len(read_history(tmp_path / "runs"))) == (40, 0, 1)

    review_a_day(tmp_path, 3, wrong=(1, 1), lines=2)
    after = judge_history(tmp_path / "runs")
    assert (after.n_reviewed, after.uncovered["batch_date"].tolist()) == (40, [day_of(3)] * 2)
    assert after.high > before.high
    assert day_of(3) in after.verdict.explanation


@pytest.mark.parametrize("sizes", [(500, 500), (100, 3000), (3000, 100)])
@pytest.mark.parametrize("first_share", [0, 0.5, 1])
def test_the_bounds_hold_by_brute_force_however_the_errors_are_spread(sizes, first_share):
    first = min(0.25 * sum(sizes) * first_share / sizes[0], 1)
    second = min((0.25 * sum(sizes) - first * sizes[0]) / sizes[1], 1)
    rate, too_low, too_high = np.dot([first, second], sizes) / sum(sizes), 0.0, 0.0
    for counts in product(range(13), repeat=2):
        if (chance := stats.binom.pmf(counts, 12, [first, second]).prod()) > 1e-5:
            draws = [Reviews(n, 12, 12, k, 0) for n, k in zip(sizes, counts, strict=True)]
            _, low, high = bounds_of(draws, 0.9)
            too_low, too_high = too_low + chance * (high < rate), too_high + chance * (low > rate)
    assert max(too_low, too_high) <= 0.1


def test_harder_rows_are_drift_and_wrong_labels_are_an_alarm(rng):
    def day(least_sure, wrong):
        sureness = rng.uniform(least_sure, least_sure + 0.2, 200)
        disagrees = rng.random(200) < np.maximum(1 - sureness, wrong)
        return doubt_sums((2 * sureness - 1) * disagrees, sureness)

    calm = [day(0.8, 0) for _ in range(9)]
    *_, harder = watch_doubt([*calm, day(0.6, 0), day(0.6, 0)], 1)
    *_, worse, again = watch_doubt([*calm, day(0.8, 0.3), day(0.8, 0.3), day(0.8, 0)], 1)
    assert (harder.state, worse[:2], again.state) == ("drift", ("alarm", 9), "calm")
    states = [step.state for step in watch_reviews([15] * 7, [0, 1, 0, 5, 4, 4, 0], 0.05, 1)]
    assert states[:3] + states[4:] == ["calm"] * 3 + ["alarm"] * 2 + ["calm"]


@pytest.mark.parametrize("task", ["class", "number", "tags"])
def test_the_features_alone_show_a_rise_and_name_its_segment_and_day(task, tmp_path, rng):
    tables = {
        "class": table(900, 3, noise=0)[0],
        "number": prices(924)[0][24:],
        "tags": tagged(900, 0)[0],
    }
    frame, runs = tables[task].drop(columns="id").reset_index(drop=True), tmp_path / "runs"
    fit_reference(frame[:400], "label", task=task).save(model := tmp_path / "a.model")

    def batch(careless=False):
        rows = frame[400:].sample(120, random_state=rng).assign(vendor=["east", "west"] * 60)
        others = rows["label"].sample(frac=1, random_state=rng).to_numpy()
        return rows.assign(label=rows["label"].mask((rows["vendor"] == "west") & careless, others))

    def gate(number):
        return gxl.ExpectColumnLabelNoiseToNotRise(
            column="label",
            task=task,
            history=runs,
            reference=model,
            by="vendor",
            batch_date=day_of(number),
        )

    assert "too short" in reason(validate(batch(), gate(1)))
    for number in range(2, 9):
        audit = audit_labels(batch(), "label", task=task, reference=model, by="vendor")
        audit.to_history(runs, batch_date=day_of(number))
    risen = validate(batch(careless=True), gate(9))
    assert (risen.success, risen.result["observed_value"] > 1) == (False, True)
    period = judge_history(runs)
    assert period.alarms.to_numpy().tolist() == [[day_of(9), "west", "features", day_of(9), None]]
    assert (period.outcome, len(period.uncovered)) == ("undecided", 9)


def test_the_command_dates_a_run_and_a_second_check_replaces_it(cli):
    table(120, noise=0)[0].to_csv("a.csv", index=False)
    for day in ("2026-03-07", "2026-03-07", "7 March"):
        done = cli("check", "a.csv", "--label", "label", "--history", "runs", "--batch-date", day)
    assert (done.code, "--batch-date must be a date" in done.err) == (2, True)
    checked, broken = read_history("runs").itertuples()
    assert (checked.batch_date, broken.outcome) == ("2026-03-07", "unchecked")
    assert isinstance(read_history("runs")["created"][0], pd.Timestamp)


def review_all_as_right(frame, path, history, **dated):
    if not path.exists():
        draw_spot_check(frame, "label", path, id_columns="id", rows=90)
        pd.read_csv(path).assign(decision="keep").to_csv(path, index=False)
    judge_spot_check(frame, "label", path, id_columns="id").to_history(history, **dated)


def test_a_spot_check_does_not_vouch_for_a_later_delivery_of_its_batch(tmp_path):
    history, day = tmp_path / "runs", {"batch_date": "2026-05-04"}
    first, second = table(150, noise=0)[0], table(150, noise=0.3)[0]
    review_all_as_right(first, tmp_path / "spot.csv", history, **day)
    for _ in range(2):
        audit_labels(first, "label", id_columns="id").to_history(history, **day)
    assert judge_history(history, max_noise_rate=0.05).outcome == "passed"

    audit_labels(second, "label", id_columns="id").to_history(history, **day)
    period = judge_history(history, max_noise_rate=0.05)
    assert period.outcome == "undecided"
    assert period.uncovered["reason"].tolist() == ["changed since its spot check"]


def test_a_batch_that_is_judged_again_without_its_date_keeps_it(tmp_path):
    history, frame = tmp_path / "runs", table(150, noise=0)[0]
    review_all_as_right(frame, tmp_path / "spot.csv", history, batch_date="2026-05-04")
    review_all_as_right(frame, tmp_path / "spot.csv", history)
    period = judge_history(history, max_noise_rate=0.05, since="2026-05-01")
    assert (period.n_reviewed, period.until) == (90, "2026-05-04")
