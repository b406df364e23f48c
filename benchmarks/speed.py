"""Speed beside each peer: python -m benchmarks.speed [PART ...]."""

import contextlib
import io
import multiprocessing
import sys

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.datasets import gaussian_classes
from benchmarks.measure import alone, timed
from benchmarks.output import panels, save
from gx_label_noise import audit_labels
from gx_label_noise.detectors import build_graph, corrupt_labels, separability
from gx_label_noise.detectors.arrays import distinct_rows
from gx_label_noise.detectors.graphs.insertion import links_after_inserting

SAMPLED_POINTS = 200


def noisy(rows, features=20, classes=5, apart=3):
    X, truth = gaussian_classes(rows, classes, apart, features=features)
    y = corrupt_labels(truth, 0.1)
    return X, y, y != truth


def as_table(X, y):
    embedding = X.shape[1] == 384
    frame = (
        pd.DataFrame({"embedding": list(X.astype(np.float32))})
        if embedding
        else pd.DataFrame(X).add_prefix("x")
    )
    return frame.assign(label=y)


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


def best_of_three(works, *arguments):
    """Each work's best run. They take turns, so that a slow spell of the machine falls on all."""
    rounds = [[alone(work, *arguments) for work in works] for _ in range(3)]
    return [min(runs, key=lambda found: found.seconds) for runs in zip(*rounds, strict=True)]


def our_audit(*shape):
    X, y, wrong = noisy(*shape)
    frame = as_table(X, y)
    _ = audit_labels(as_table(*noisy(200)[:2]), "label").rows
    del X
    with timed() as watch:
        audit = audit_labels(frame, "label")
        scores, _ = audit.rows["score"], audit.noise_rate
    return {**vars(watch), "precision": average_precision_score(wrong, scores)}


def datalab(*shape):
    from cleanlab import Datalab

    multiprocessing.set_start_method("fork", force=True)  # cleanlab's workers need it on Linux
    X, y, wrong = noisy(*shape)
    with timed() as watch, contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"label": y}, label_name="label")
        lab.find_issues(features=X.astype(np.float32), issue_types={"label": {}})
    return {
        **vars(watch),
        "precision": average_precision_score(wrong, -lab.get_issues("label")["label_score"]),
    }


def our_suite(chosen):
    import great_expectations as gx

    import gx_label_noise.expectations as gxl

    checks = [
        gxl.ExpectColumnLabelsToNotBeSuspicious(column="label"),
        gxl.ExpectColumnLabelNoiseRateToBeBetween(column="label", max_value=0.05),
    ]
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    definition = (
        context.data_sources.add_pandas("a")
        .add_dataframe_asset("b")
        .add_batch_definition_whole_dataframe("c")
    )
    suite = gx.ExpectationSuite("labels", [checks[place] for place in chosen])
    for rows in (200, 100_000):
        batch = definition.get_batch({"dataframe": as_table(*noisy(rows)[:2])})
        with timed() as watch:
            found = batch.validate(suite)
        assert all(result.result for result in found.results)
    return vars(watch)


def compare(title, ours, peer, name):
    precision = (
        f", average precision {ours.precision:.3f} and {peer.precision:.3f}"
        if hasattr(peer, "precision")
        else ""
    )
    print(
        f"{title}: {ours.seconds:.2f} s in {ours.gigabytes:.2f} GB; "
        f"{name} {peer.seconds:.2f} s; ratio {ours.seconds / peer.seconds:.2f}{precision}"
    )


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


def audits():
    sizes = [3000, 10_000, 30_000, 100_000, 10**6]
    ours, peers = zip(*(best_of_three((our_audit, datalab), n) for n in sizes[:4]), strict=True)
    ours = [*ours, alone(our_audit, sizes[4])]
    for rows, found, peer in zip(sizes, ours, peers, strict=False):
        compare(f"Audit, {rows:,} rows", found, peer, "Datalab")
    compare("Audit, 1 million rows", ours[-1], ours[3], "100,000 rows")
    figure, plots = panels(1, 2, height=2.8)
    for axes, key in zip(plots, ("seconds", "gigabytes"), strict=True):
        for name, found in (("audit_labels", ours), ("Datalab, labels only", peers)):
            axes.plot(sizes[: len(found)], [getattr(each, key) for each in found], ".-", label=name)
        axes.set(xscale="log", xlabel="Rows", ylabel=key.capitalize(), ylim=(0, None))
    plots[1].legend()
    save(figure, "scaling")


def embeddings():
    shape = 50_000, 384, 100, 8
    compare(
        "50,000 x 384, 100 classes", alone(our_audit, *shape), alone(datalab, *shape), "Datalab"
    )


def sharing():
    either = min((alone(our_suite, [place]) for place in (0, 1)), key=lambda found: found.seconds)
    compare("A suite of two, 100,000 rows", alone(our_suite, [0, 1]), either, "the faster alone")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (graphs, approximate, audits, embeddings, sharing)}
    if not set(sys.argv[1:]) <= set(parts):
        raise SystemExit(f"{__doc__} The parts are {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        parts[name]()
        sys.stdout.flush()
