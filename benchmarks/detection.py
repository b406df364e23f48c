"""Recall and precision as Tables 8 and 9 of Rico et al. define them."""

import numpy as np

from benchmarks.published import THRESHOLDS
from gx_label_noise.detectors import build_graph, corrupt_labels


def noisy_scores(detector, X, y, noise, draws=20):
    """For each draw of noise, the scores and which labels are wrong."""
    graph = build_graph(X)
    for seed in range(draws):
        noisy = corrupt_labels(y, noise, random_state=seed)
        yield detector(graph=graph).fit(X, noisy).scores_, noisy != y


def recall_and_precision(detector, X, y, noise, draws=20):
    """(thresholds, 2), averaged over draws. The paper's threshold t flags scores above 1 - t."""
    results = []
    for scores, wrong in noisy_scores(detector, X, y, noise, draws):
        flags = [scores > 1 - threshold for threshold in THRESHOLDS]
        results.append([(f[wrong].mean(), (f & wrong).sum() / max(1, f.sum())) for f in flags])
    return np.mean(results, axis=0)
