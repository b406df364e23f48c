import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import cdist

from gx_label_noise.detectors import build_graph
from gx_label_noise.detectors.graphs import regions
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.errors import LabelAuditError
from tests.support import brute_force_edges

KINDS = ["rng", "gabriel", "knn"]


def cloud(shape, dimensions, n=260):
    generator = np.random.default_rng(dimensions)
    X = generator.normal(size=(n, dimensions))
    return {
        "gaussian": X,
        "ties and duplicates": generator.integers(0, 3, X.shape) * 0.1,
        "far tight clusters": X * 1e-3 + generator.integers(0, 3, (n, 1)) * 1e3,
        "one outlier": np.vstack([X[1:], X[:1] * 1e9]),
        "large offset": X + 1e6,
        "tiny": X * 1e-30,
    }[shape]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dimensions", [1, 2, 4, 5, 30])
@pytest.mark.parametrize(
    "shape",
    [
        "gaussian",
        "ties and duplicates",
        "far tight clusters",
        "one outlier",
        "large offset",
        "tiny",
    ],
)
def test_graphs_equal_brute_force(kind, dimensions, shape):
    X = cloud(shape, dimensions)
    graph = build_graph(X, kind, n_neighbors=4)
    np.testing.assert_array_equal(graph.edges, brute_force_edges(X, kind, k=4))
    assert graph.n_edges == len(graph.edges)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    arrays(float, st.tuples(st.integers(2, 25), st.integers(1, 7)), elements=st.integers(-3, 3)),
    st.sampled_from(KINDS),
    st.sampled_from([1.0, 0.1, 1e7 / 3]),
)
def test_any_small_grid_equals_brute_force_in_any_unit(X, kind, unit):
    found = build_graph(X * unit, kind, n_neighbors=2).edges
    np.testing.assert_array_equal(found, brute_force_edges(X, kind, k=2))


@pytest.mark.parametrize("dimensions", [3, 8])
def test_many_blocks_equal_brute_force_whatever_the_order_and_threads(dimensions, monkeypatch):
    monkeypatch.setattr(regions, "_HUBS", 100)  # so that a table this small has hubs
    X = cloud("gaussian", dimensions, n=1100).round(1)
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = np.sort(order[build_graph(X[order], n_jobs=1).edges], axis=1)
    expected = brute_force_edges(X, "rng")
    np.testing.assert_array_equal(build_graph(X, n_jobs=2).edges, expected)
    np.testing.assert_array_equal(np.unique(shuffled, axis=0), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_cosine_ignores_the_length_of_rows(kind):
    X = cloud("gaussian", 6, n=100)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    found = build_graph(X * np.arange(1, 101)[:, None], kind, metric="cosine", n_neighbors=3)
    np.testing.assert_array_equal(found.edges, brute_force_edges(unit, kind, k=3))


def test_three_equidistant_points_keep_all_their_edges():
    assert build_graph(np.eye(3)).edges.tolist() == [[0, 1], [0, 2], [1, 2]]


def test_repeated_rows_are_counted_but_not_listed():
    graph = build_graph(np.repeat([[0.0], [1.0]], 100_000, axis=0))
    assert graph.n_edges == 200_000 * 199_999 // 2
    with pytest.raises(LabelAuditError, match="at most 50,000,000"):
        _ = graph.edges


def test_nearest_skips_a_querys_own_group():
    X, groups = cloud("gaussian", 7, n=1500), np.arange(1500) % 3
    d = cdist(X, X, "sqeuclidean")
    d[groups[:, None] == groups] = np.inf
    found = nearest(X, X, 5, groups=(groups, groups))
    np.testing.assert_array_equal(found.rows, np.argsort(d, axis=1)[:, :5])


def test_the_approximate_graph_finds_most_edges_and_says_so():
    X = cloud("gaussian", 10, n=4000)
    rough = build_graph(X, approximate=True)
    exact, found = (set(map(tuple, g.edges)) for g in (build_graph(X), rough))
    assert rough.approximate
    assert found <= exact
    assert len(found) > 0.95 * len(exact)


def test_a_sparse_matrix_gives_the_dense_graph_or_a_quick_refusal():
    X = sparse.random(60, 8, density=0.5, random_state=0)
    np.testing.assert_array_equal(build_graph(X).edges, brute_force_edges(X.toarray(), "rng"))
    with pytest.raises(LabelAuditError, match="limit is 200,000,000"):
        build_graph(sparse.csr_array((100_000, 100_000)))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(3), {"kind": "RNG"}, "graph must be one of 'rng'"),
        (np.eye(3), {"kind": "knn", "n_neighbors": 0}, "n_neighbors"),
        (np.zeros((3, 2)), {"metric": "cosine"}, "Row 0 is all zeros"),
        (np.eye(3) * 1e300, {}, "overflow"),
    ],
)
def test_bad_input_names_its_cause(X, options, message):
    with pytest.raises(LabelAuditError, match=message):
        build_graph(X, **options)
