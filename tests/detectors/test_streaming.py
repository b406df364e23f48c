import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gx_label_noise import LabelAuditError
from gx_label_noise.detectors import StreamingSeparability, build_graph, separability
from tests.support import blobs, brute_force_edges


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from(["rng", "gabriel"]),
    st.integers(1, 6),
    st.lists(st.integers(1, 25), min_size=2, max_size=5),
    st.integers(0, 10**6),
)
def test_edges_equal_the_definitions_after_every_batch_with_ties_and_duplicates(
    kind, width, sizes, seed
):
    X = np.random.default_rng(seed).integers(3, size=(sum(sizes), width)) / 10
    stream = StreamingSeparability(kind)
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        stream.partial_fit(X[end - size : end], np.arange(size) % 2)
        np.testing.assert_array_equal(
            stream.graph_.edges.reshape(-1, 2), brute_force_edges(X[:end], kind)
        )


def test_the_measure_equals_a_rebuilds():
    X, y, _ = blobs(1500, 3, apart=2, features=12)
    stream = StreamingSeparability(weights="distance")
    for rows in np.split(np.arange(1500), [900, 1400, 1401]):
        stream.partial_fit(X[rows], y[rows])
    np.testing.assert_array_equal(stream.graph_.edges, build_graph(X).edges)
    assert stream.separability_.z == pytest.approx(separability(X, y, weights="distance").z)
    with pytest.raises(LabelAuditError, match="3 columns"):
        stream.partial_fit(X[:2, :3], y[:2])
    assert stream.separability_.n_rows == 1500
