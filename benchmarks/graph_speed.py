"""The proximity graphs beside their peers: python -m benchmarks.graph_speed."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.measure import alone, timed
from benchmarks.speed import compare, noisy
from gx_label_noise.detectors import build_graph, separability
from gx_label_noise.detectors.arrays import distinct_rows
from gx_label_noise.detectors.streaming import links_after_inserting

SAMPLED_POINTS = 200


def our_graph(rows, features=20, approximate=False):
    X, y, _ = noisy(rows, features, min(5, features))
    build_graph(X[:900], approximate=approximate)  # loads the compiled kernels
    with timed() as watch:
        graph = build_graph(X, approximate=approximate)
    keys = graph.links @ [rows, 1] if rows <= 200_000 else None
    found = {**vars(watch), "keys": keys, "weight": separability(X, y, graph).cut_edge_weight}
    return {
        **found,
        "share_of_edges": share_of_true_edges(X, graph) if keys is None and approximate else None,
    }


def share_of_true_edges(X, graph):
    """The exact edges of some points are those that they would get if they were inserted last."""
    points = distinct_rows(X)[0]
    some = np.random.default_rng(0).choice(len(points), SAMPLED_POINTS, replace=False)
    true = np.sort(links_after_inserting(points, np.empty((0, 2), int), some, False, None), axis=1)
    return np.isin(true @ [len(points), 1], graph.links @ [len(points), 1]).mean()


def brute_force(rows):
    X = noisy(rows)[0]
    with timed() as watch:
        NearestNeighbors(n_neighbors=24, algorithm="brute").fit(X).kneighbors()
    return vars(watch)


def hnsw(rows):
    import faiss

    X = noisy(rows)[0].astype(np.float32)
    with timed() as watch:
        index = faiss.IndexHNSWFlat(20, 16)
        index.hnsw.efSearch = 32
        index.add(X)
        index.search(X, 25)
    return vars(watch)


def graphs():
    compare(
        "Exact RNG, 50,000 rows",
        alone(our_graph, 50_000),
        alone(brute_force, 50_000),
        "brute force",
    )
    for features in (2, 3, 4):
        small, large = (alone(our_graph, rows, features).seconds for rows in (50_000, 500_000))
        print(
            f"Exact RNG, {features} dimensions: {small:.2f} s for 50,000 rows, {large:.1f} s for 500,000"
        )


def approximate():
    exact, rough = alone(our_graph, 100_000), alone(our_graph, 100_000, 20, True)
    found, false = (
        np.isin(exact.keys, rough.keys).mean(),
        1 - np.isin(rough.keys, exact.keys).mean(),
    )
    print(
        f"Restricted RNG, 100,000 rows: {found:.1%} of edges, {false:.2%} false, "
        f"J/(I+J) off by {rough.weight - exact.weight:.4f}"
    )
    ours = alone(our_graph, 10**6, 20, True)
    compare("Restricted RNG, 1 million rows", ours, alone(hnsw, 10**6), "faiss HNSW")
    print(f"It holds {ours.share_of_edges:.1%} of the true edges of {SAMPLED_POINTS} random rows")


if __name__ == "__main__":
    graphs()
    approximate()
