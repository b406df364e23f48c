from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_wine

from benchmarks.published import TABLE_6
from gx_label_noise.declaring import TESTS, WEIGHTS
from gx_label_noise.detectors import build_graph, separability
from tests.support import blobs, brute_force_weights, shared

TIED = ["iris", "spambase", "transfusion", "wisconsin", "yeast"]  # ties, missing rows or rounding
SAME_DATA = TABLE_6.index.drop(["ringnorm", "threenorm", "twonorm"])  # those are fresh draws


@pytest.mark.parametrize("weights", WEIGHTS)
def test_sums_and_clusters_equal_the_full_matrix_with_duplicates(weights):
    generator = np.random.default_rng(0)
    X, y = generator.integers(0, 6, (70, 2)).astype(float), generator.integers(0, 3, 70)
    w, same = brute_force_weights(X, weights), y[:, None] == y
    found = separability(X, y, weights=weights)
    assert found.uncut_weight == pytest.approx(w[same].sum() / 2)
    assert found.cut_weight == pytest.approx(w[~same].sum() / 2)
    assert found.pair_weights.loc[0, 2] == pytest.approx(w[y == 0][:, y == 2].sum())
    cut, inside = w[y == 1][:, y != 1].sum(), w[y == 1][:, y == 1].sum() / 2
    assert found.per_class[1] == pytest.approx(cut / (cut + inside))
    count, clusters = connected_components(w * same)
    assert found.n_clusters == count
    assert len(set(zip(clusters, found.clusters, strict=True))) == count


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("labels", ["aaaabb", "aaabbc", "aabbcd", "aabcde"])
def test_mean_and_variance_equal_full_enumeration(weights, labels):
    X = np.array([[0, 0], [0, 0], [1, 0], [0, 2], [3, 1], [1, 1]], float)
    shares = np.unique(list(labels), return_counts=True)[1] / 6
    every = np.array(list(product(range(len(shares)), repeat=6)))
    cuts = ((every[:, :, None] != every[:, None, :]) * brute_force_weights(X, weights)).sum(
        (1, 2)
    ) / 2
    chance = shares[every].prod(axis=1)
    found = separability(X, list(labels), weights=weights)
    assert found.mean == pytest.approx(chance @ cuts)
    assert found.variance == pytest.approx(chance @ (cuts - chance @ cuts) ** 2)


def p_values(test, shares, weights, draws=300):
    generator = np.random.default_rng(1)
    X = generator.normal(size=(120, 3))
    graph = build_graph(X)
    results = [
        separability(
            X,
            generator.choice(len(shares), 120, p=shares),
            graph,
            weights,
            test=test,
            n_draws=99,
            random_state=seed,
        )
        for seed in range(draws)
    ]
    return np.array([(r.p_value, r.p_value_two_sided) for r in results]).T


def test_permutation_p_values_are_uniform_under_random_labels():
    one_sided, _ = p_values("permutation", [0.8, 0.2], "distance")
    assert stats.kstest(one_sided - 0.005, "uniform").pvalue > 0.01


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.7, 0.2, 0.1]])
def test_no_test_rejects_more_often_than_its_level(test, shares):
    for p in p_values(test, shares, "connection"):
        assert np.sum(p <= 0.05) <= stats.binom.ppf(0.995, len(p), 0.05)


@pytest.mark.parametrize("test", TESTS)
def test_separable_classes_fall_below_the_critical_values(test):
    X, y, _ = blobs(300, apart=3)
    found, normal = separability(X, y, test=test), separability(X, y)
    low, high = found.critical_values
    assert found.cut_edge_weight < low < found.critical_value < found.expected < high
    assert found.critical_value == pytest.approx(normal.critical_value, abs=0.01)
    assert found.p_value <= 0.001


def test_draws_depend_on_neither_row_order_nor_class_names():
    X, y, _ = blobs(80, 3, apart=0.5)
    first = separability(X, y, test="permutation")
    second = separability(X[::-1], np.array(list("zyx"))[y[::-1]], test="permutation")
    assert first.p_value == second.p_value


def test_repeats_can_be_counted_once():
    X, y, _ = blobs(100, apart=1)
    rows = np.r_[np.arange(100), np.zeros(200, int)]
    assert separability(X[rows], y[rows]).repeated_share > 0.9
    once = separability(X[rows], y[rows], count_repeats_once=True)
    assert once.cut_edge_weight == pytest.approx(separability(X, y).cut_edge_weight)


def test_table_6_on_the_wine_that_scikit_learn_ships():
    X, y = load_wine(return_X_y=True)
    found = [separability(stats.zscore(X, ddof=1), y, weights=w).cut_edge_weight for w in WEIGHTS]
    assert found == pytest.approx([0.093, 0.074, 0.068], abs=0.001)


@pytest.mark.parametrize("name", SAME_DATA)
def test_table_6(name):
    tolerance = 0.012 if name in TIED else 0.001
    X, y = shared(name)
    graph = build_graph(X)
    found = [separability(X, y, graph, weights).cut_edge_weight for weights in WEIGHTS]
    assert found == pytest.approx(TABLE_6.loc[name, list(WEIGHTS)].tolist(), abs=tolerance)
