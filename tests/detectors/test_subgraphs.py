from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from gx_label_noise.declaring import GRAPHS
from gx_label_noise.detectors import build_graph
from gx_label_noise.errors import LabelAuditError
from tests.support import brute_force_edges


def edges(X, kind):
    return set(map(tuple, build_graph(X, kind).edges.tolist()))


@pytest.mark.parametrize("dimensions", [2, 3, 5])
def test_the_graphs_nest_in_general_position(dimensions):
    X = np.random.default_rng(dimensions).normal(size=(200, dimensions))
    nested = [
        edges(X, kind) for kind in ("nearest", "mst", "rng", "urquhart", "gabriel", "delaunay")
    ]
    assert all(inner <= outer for inner, outer in pairwise(nested))
    assert len(set(map(len, nested))) >= 5
    assert nested[0] == set(map(tuple, brute_force_edges(X, "knn", 1)))
    assert nested[1] == {
        tuple(sorted(pair))
        for pair in zip(*minimum_spanning_tree(cdist(X, X)).nonzero(), strict=True)
    }


def test_delaunay_and_urquhart_equal_the_empty_circle_rule():
    X = np.random.default_rng(0).normal(size=(25, 2))
    sides, longest = set(), set()
    for a, b, c in combinations(range(25), 3):
        centre = np.linalg.solve(2 * (X[[b, c]] - X[a]), (X[[b, c]] ** 2).sum(axis=1) - X[a] @ X[a])
        if np.linalg.norm(X - centre, axis=1).min() > np.linalg.norm(X[a] - centre) - 1e-9:
            sides |= {(a, b), (a, c), (b, c)}
            longest.add(
                max(
                    [(a, b), (a, c), (b, c)],
                    key=lambda side: np.linalg.norm(X[side[0]] - X[side[1]]),
                )
            )
    assert edges(X, "delaunay") == sides
    assert edges(X, "urquhart") == sides - longest


def test_ties_on_a_square():
    square, sides = [[0, 0], [0, 1], [1, 0], [1, 1]], {(0, 1), (0, 2), (1, 3), (2, 3)}
    assert edges(square, "nearest") == edges(square, "mst") == edges(square, "urquhart") == sides
    assert len(edges(square, "delaunay") - sides) == 1


@pytest.mark.parametrize("kind", GRAPHS)
def test_ties_and_duplicates_do_not_depend_on_row_order(kind):
    X = np.random.default_rng(0).integers(0, 6, (50, 2))
    assert edges(X, kind) == {(49 - j, 49 - i) for i, j in edges(X[::-1], kind)}


def test_delaunay_takes_flat_data_and_refuses_many_dimensions():
    assert edges(np.outer([0, 3, 1], np.ones(9)), "delaunay") == {(0, 2), (1, 2)}
    with pytest.raises(LabelAuditError, match="got 50 rows in 9"):
        build_graph(np.random.default_rng(0).normal(size=(50, 9)), "delaunay")
