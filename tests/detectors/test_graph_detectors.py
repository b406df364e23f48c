from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks.papers.noisy_labels import recall_and_precision
from benchmarks.published import TABLE_8, TABLE_9
from gx_label_noise.declaring import WEIGHTS
from gx_label_noise.detectors import CutEdgeDetector, RelaxationDetector, corrupt_labels
from gx_label_noise.errors import LabelAuditError
from tests.support import blobs, brute_force_weights, shared

SETS = ["bupa", "iris", "spambase", "twonorm", "waveform", "wisconsin"]


@pytest.fixture
def grid():
    generator = np.random.default_rng(3)
    return generator.integers(0, 7, (40, 2)).astype(float), generator.choice(
        3, 40, p=[0.5, 0.3, 0.2]
    )


@pytest.mark.parametrize("weights", WEIGHTS)
def test_the_three_laws_against_enumeration(grid, weights):
    X, y = grid
    exact, normal = [], []
    for row, w in enumerate(brute_force_weights(X, weights)):
        cut, chance, w = w[y != y[row]].sum(), np.mean(y != y[row]), w[w > 0]
        outcomes = np.array(list(product([0, 1], repeat=len(w))))
        exact.append(
            np.where(outcomes, chance, 1 - chance).prod(axis=1) @ (outcomes @ w <= cut + 1e-9)
        )
        normal.append(stats.norm.cdf(cut, chance * w.sum(), np.sqrt(chance * (1 - chance) * w @ w)))
    for law, expected, error in [
        ("exact", exact, 1e-9),
        ("normal", normal, 1e-9),
        ("simulation", exact, 0.04),
    ]:
        scores = CutEdgeDetector(weights=weights, law=law).fit(X, y).scores_
        np.testing.assert_allclose(scores, expected, atol=error)


def test_thetas_cut_three_groups():
    X, y, _ = blobs(300, apart=2)
    found = CutEdgeDetector(theta1=0.4, theta2=0.9).fit(X, y)
    assert found.scores_[found.status_ == "suspect"].min() > 0.9
    assert found.scores_[found.status_ == "doubtful"].min() > 0.4
    assert set(found.status_[found.scores_ <= 0.4]) == {"trusted"}


def test_a_dominant_class_is_not_suspect_for_agreeing_with_its_neighbours():
    X, y, _ = blobs(1000, apart=9, shares=[0.98, 0.02])
    found = CutEdgeDetector().fit(X, y)
    assert np.mean(found.scores_ > 0.75) > 0.9
    assert np.mean(found.status_ != "trusted") < 0.01


@pytest.mark.parametrize("alpha", [0, 0.5, 0.95])
def test_relaxation_solves_equation_26(grid, alpha):
    X, y = grid
    joined = brute_force_weights(X, "connection")
    p = 1 / joined.sum(axis=1)
    coupling = joined * (p[:, None] + p)
    system = alpha * (np.diag(coupling.sum(axis=1)) - coupling) + (1 - alpha) * np.eye(len(y))
    expected = np.linalg.solve(system, (1 - alpha) * p[:, None] * joined @ np.eye(3)[y])
    found = RelaxationDetector(alpha).fit(X, y)
    np.testing.assert_allclose(found.profiles_, expected, atol=1e-9)
    np.testing.assert_allclose(found.scores_, 1 - expected[np.arange(40), y], atol=1e-8)


@pytest.mark.parametrize("name", SETS)
def test_table_8_at_ten_percent_noise(name):
    found = recall_and_precision(CutEdgeDetector, *shared(name), 0.1, draws=100)
    # Iris has 15 wrong labels a draw. Its recall at 0.5 settles at 0.963; the paper prints 0.93.
    tolerance = {"bupa": 0.06, "iris": 0.04}.get(name, 0.02)
    np.testing.assert_allclose(found, TABLE_8[name, 0.1], atol=tolerance)


@pytest.mark.parametrize("name", SETS)
def test_table_9_at_ten_percent_noise(name):
    found = recall_and_precision(RelaxationDetector, *shared(name), 0.1, draws=100)
    np.testing.assert_allclose(found, TABLE_9[name, 0.1], atol=0.05)


@pytest.mark.parametrize("detector", [CutEdgeDetector(), RelaxationDetector()])
def test_labels_keep_the_users_values(detector):
    X, y, wrong = blobs(200, noise=0.05, apart=8)
    found = detector.fit(X, [[1, "a"][code] for code in y])
    assert found.suggested_labels_[wrong & found.suspect_].tolist() == [
        ["a", 1][code] for code in y[wrong & found.suspect_]
    ]
    assert found.suspect_[wrong].mean() >= 0.8


def test_corruption_follows_its_kind_and_seed():
    y = np.repeat([0, 1, 2], [6000, 3000, 1000])
    for kind, share in [("uniform", 0.5), ("proportional", 0.75)]:
        noisy = corrupt_labels(y, 0.3, kind=kind)
        assert np.sum(noisy != y) == 3000
        assert np.mean(noisy[(y == 0) & (noisy != 0)] == 1) == pytest.approx(share, abs=0.03)
    np.testing.assert_array_equal(corrupt_labels(y, 0.3), corrupt_labels(y, 0.3))
    assert (corrupt_labels(y, 0.3) != corrupt_labels(y, 0.3, random_state=1)).any()


def test_corruption_by_matrix():
    y = np.repeat(["a", "b"], 5000)
    noisy = corrupt_labels(y, matrix=[[0.8, 0.2], [0, 1]])
    assert np.mean(noisy[:5000] == "b") == pytest.approx(0.2, abs=0.02)
    assert set(noisy[5000:]) == {"b"}
    with pytest.raises(LabelAuditError, match="sum to 1"):
        corrupt_labels(y, matrix=[[0.8, 0.1], [0, 1]])
