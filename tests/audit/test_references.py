"""A trusted reference is trusted: its overlap is no error, and what differs from it does not pass."""

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import audit_labels, fit_reference
from gx_label_noise.detectors import corrupt_labels
from gx_label_noise.detectors.rates import Baseline, Misfit

TAGS = np.array(["red", "round", "ripe"])


def weak_table(task, n=3000):
    """Labels that the features only make likely."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(n, 3))).add_prefix("x")
    marks = rng.random((n, 3)) < 0.5 + 0.35 * np.tanh(2 * frame.to_numpy())
    labels = {
        "class": np.where(marks[:, 0], "stays", "leaves"),
        "number": (50 * np.exp(0.3 * frame["x0"] + 0.3 * rng.normal(size=n))).round(1),
        "tags": [TAGS[row].tolist() for row in marks],
    }
    return frame.assign(label=labels[task])


SPOILT = {
    "class": [
        lambda labels: labels.map({"stays": "leaves", "leaves": "stays"}),
        lambda labels: corrupt_labels(labels, 0.15),
        lambda labels: "stays",
    ],
    "number": [lambda labels: labels * 2.2, lambda labels: labels / 1.6, lambda labels: 50.0],
    "tags": [
        lambda lists: lists.map(
            lambda tags: [{"red": "ripe", "ripe": "red"}.get(t, t) for t in tags]
        ),
        lambda lists: np.roll(lists, 1),
    ],
}


@pytest.mark.parametrize("task", SPOILT)
def test_with_weak_features_clean_batches_do_not_fail_and_spoilt_ones_do_not_pass(task):
    frame = weak_table(task)
    model = fit_reference(frame[:1000], "label", task=task)

    def audit_of(batch):
        return audit_labels(batch, "label", task=task, reference=model)

    clean = [audit_of(frame[start : start + 250]) for start in range(1000, 3000, 250)]
    assert "failed" not in [audit.verdict().outcome for audit in clean]
    assert np.mean([audit.noise_rate.estimate for audit in clean]) < 0.08
    batch = frame[1000:1500]
    for spoil in SPOILT[task]:
        assert not audit_of(batch.assign(label=spoil(batch["label"]))).verdict()


def test_labels_that_a_model_made_do_not_pass_for_fitting_too_well():
    frame = weak_table("class")
    batch = frame[1000:].assign(label=np.where(frame["x0"][1000:] > 0, "stays", "leaves"))
    verdict = audit_labels(batch, "label", reference=frame[:1000]).verdict()
    assert "as if a model had made them" in verdict.explanation


@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_the_baselines_interval_holds_the_rate_nine_times_in_ten(rate, rng):
    def misfit(n_rows, share):
        # Normals one apart in each direction have this log likelihood ratio.
        log_ratio = 2 * (
            rng.normal(size=n_rows) + np.where(np.arange(n_rows) < share * n_rows, 1, -1)
        )
        return Misfit.of(log_ratio, np.ones(n_rows))

    rates = [
        Baseline.of(misfit(1000, 0), misfit(1000, 1)).rate_of(misfit(500, rate)) for _ in range(400)
    ]
    assert np.mean([each.low <= rate <= each.high for each in rates]) == pytest.approx(
        0.91, abs=0.04
    )
