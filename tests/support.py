"""Data and brute-force oracles that several test modules share."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from benchmarks.datasets import DATA, gaussian_classes, load_standardised
from gx_label_noise.detectors import corrupt_labels

ROOT = Path(__file__).parent.parent


def missing(what):
    """Skip for want of a program, except in CI, which must have installed it."""
    if os.environ.get("CI"):
        pytest.fail(f"Not installed: {what}")
    pytest.skip(f"Not installed: {what}")


def shared(name):
    if not DATA.is_dir():
        pytest.skip(f"no public data sets at {DATA}; set GX_LABEL_NOISE_DATA")
    return load_standardised(name)


def blobs(n=400, classes=2, apart=5.0, noise=0.0, features=5, seed=0, shares=None):
    """Gaussian classes whose centres are `apart` from each other: X, given labels, which are wrong."""
    X, truth = gaussian_classes(n, classes, apart, features=features, shares=shares, seed=seed)
    y = corrupt_labels(truth, noise, random_state=seed)
    return X, y, y != truth


def table(n=400, classes=2, noise=0.08, **options):
    """The same as a DataFrame with an id and a text label, and which rows are wrong."""
    X, y, wrong = blobs(n, classes, noise=noise, **options)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.insert(0, "id", [f"r{row:05d}" for row in range(n)])
    frame["label"] = np.array(["cat", "dog", "eel", "fox", "gnu"])[y]
    return frame, wrong


def f1(flagged, wrong):
    return 2 * np.sum(flagged & wrong) / (np.sum(flagged) + np.sum(wrong))


def brute_force_edges(X, kind, k=1):
    """The definitions, applied to every pair of rows and every third row."""
    d = cdist(X, X, "sqeuclidean")
    limit = d * (1 - 1e-9)
    if kind == "knn":
        np.fill_diagonal(d, np.inf)
        joined = (d[:, None, :] < limit[:, :, None]).sum(axis=2) < k
        joined |= joined.T
    else:
        combine = np.maximum if kind == "rng" else np.add
        joined = np.array(
            [
                ~(combine(row, d) < cut[:, None]).any(axis=1)
                for row, cut in zip(d, limit, strict=True)
            ]
        )
    return np.argwhere(np.triu(joined, 1))


def brute_force_weights(X, weights):
    """The full row-by-row weight matrix of the relative neighbourhood graph."""
    d = cdist(X, X)
    joined = np.zeros(d.shape, bool)
    joined[tuple(brute_force_edges(X, "rng").T)] = True
    joined |= joined.T
    if weights == "rank":
        w = np.zeros(d.shape)
        for row, others in enumerate(joined):
            w[row, others] = 1 / rankdata(d[row, others].round(9))
        return (w + w.T) / 2
    return joined / (1 + d) if weights == "distance" else joined.astype(float)
