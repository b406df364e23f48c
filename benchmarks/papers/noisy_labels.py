"""Tables 8 and 9 and Figure 6 of Rico et al."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.datasets import load_standardised
from benchmarks.output import beside, panels, save, show
from benchmarks.published import TABLE_8, TABLE_9, THRESHOLDS
from gx_label_noise.detectors import (
    CutEdgeDetector,
    RelaxationDetector,
    build_graph,
    corrupt_labels,
)

DETECTORS = {"cut edge": CutEdgeDetector, "relaxation": RelaxationDetector}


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


def main():
    data = {name: load_standardised(name) for name, _ in TABLE_8}
    columns = [f"{figure} at {t}" for t in THRESHOLDS for figure in ("recall", "precision")]
    for title, table, detector in zip(
        ("Table 8", "Table 9"), (TABLE_8, TABLE_9), DETECTORS.values(), strict=True
    ):
        index = [f"{name}, {noise:.0%}" for name, noise in table]
        published = pd.DataFrame(np.reshape(list(table.values()), (-1, 6)), index, columns)
        cells = [
            recall_and_precision(detector, *data[name], noise, 50).ravel() for name, noise in table
        ]
        show(title, beside(published, pd.DataFrame(cells, index, columns), 2))

    figure, plots = panels(2, 3, sharex=True, sharey=True)
    found = {}
    for axes, (name, (X, y)) in zip(plots.flat, data.items(), strict=True):
        for method, detector in DETECTORS.items():
            scores, wrong = map(
                np.concatenate, zip(*noisy_scores(detector, X, y, 0.1), strict=True)
            )
            false, true, _ = roc_curve(wrong, scores)
            axes.plot(false, true, label=method)
            found.setdefault(name, {})[f"{method}: found"] = f"{np.interp(0.2, false, true):.0%}"
            found[name][f"{method}: AUC"] = f"{roc_auc_score(wrong, scores):.3f}"
        axes.plot(0.2, 0.9, "k+", label="the paper's claim")
        axes.set_title(name)
    plots[0, 0].legend()
    figure.supxlabel("Share of right labels flagged")
    figure.supylabel("Share of wrong labels found")
    save(figure, "roc")
    show("Wrong labels found at 20% false positives", pd.DataFrame(found).T)
