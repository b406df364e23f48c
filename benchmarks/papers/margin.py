"""Table 1 and the toy of Rosales et al. Its medical texts are not public, so these stand in."""

import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.datasets import gaussian_classes, load, margin_toy
from benchmarks.output import show
from gx_label_noise.detectors import MarginDetector, corrupt_labels

SEEDS, NOISE = 8, 0.02


def bags_of_words(generator, n=4000):
    """103 yes/no words, of which ten favour one class."""
    y, common = generator.integers(0, 2, n), generator.uniform(0.02, 0.2, 103)
    chance = np.tile(common, (2, 1))
    chance[:, :10] = np.where(np.arange(10) % 2 == [[0], [1]], 0.55, 0.05)
    return (generator.random((n, 103)) < chance[y]) * 1.0, y


def spam_words(generator):
    frame = load("spambase").sample(frac=1, random_state=generator)
    return (frame.iloc[:, :54] > 0).to_numpy(float), pd.factorize(frame["label"])[0]


def compare(source, rows, seed):
    """Support vectors and test error without and with flags, with C tuned on 500 equally noisy rows."""
    X, truth = source(np.random.default_rng(seed))
    train, tune, test = np.split(np.arange(len(X)), [rows, rows + 500])
    y, tune_y = (corrupt_labels(truth[part], NOISE, random_state=seed) for part in (train, tune))
    found = []
    for k in (0, NOISE):
        models = [MarginDetector(k, C=C).fit(X[train], y) for C in (0.1, 1, 10)]
        best = max(models, key=lambda model: model.score(X[tune], tune_y))
        errors = (100 - 100 * model.score(X[test], truth[test]) for model in (best, models[-1]))
        found.append([len(best.support_), *errors])
    return found


def toy(formulation, seed):
    X, y, moved = margin_toy(seed)
    plain, found = (MarginDetector(k, C=1.0, formulation=formulation).fit(X, y) for k in (0, 10))
    return (found.suspect_ == moved).all(), len(plain.support_), len(found.support_)


def main():
    table = {}
    for title, source, rows in [
        ("bags of words", bags_of_words, 219),
        ("bags of words", bags_of_words, 584),
        ("spambase as yes/no", spam_words, 584),
    ]:
        before, after = np.mean(
            Parallel(-1)(delayed(compare)(source, rows, s) for s in range(SEEDS)), axis=0
        )
        table[f"{title}, {rows} rows"] = [
            f"{a:.1f} to {b:.1f}" for a, b in zip(before, after, strict=True)
        ]
    columns = ["Support vectors", "Error %, tuned C", "Error %, C = 10"]
    show("Plain SVM to formulation 2", pd.DataFrame.from_dict(table, "index", columns=columns))

    runs = {
        f"Formulation {f}": np.mean([toy(f, seed) for seed in range(20)], axis=0) for f in (1, 2)
    }
    cells = {
        name: [f"{hit * 20:.0f} of 20", f"{a:.0f} to {b:.0f}"] for name, (hit, a, b) in runs.items()
    }
    show(
        "The toy",
        pd.DataFrame.from_dict(
            cells, "index", columns=["All ten moved points found", "Support vectors"]
        ),
    )

    X, truth = gaussian_classes(100_000, 2, 4, features=50)
    y = corrupt_labels(truth, NOISE)
    for count in (NOISE, "auto"):
        started = time.perf_counter()
        flagged = MarginDetector(count).fit(X, y).suspect_
        seconds = time.perf_counter() - started
        print(
            f"\nHeuristic, 100,000 x 50, n_suspects={count}: {seconds:.0f} s, "
            f"precision {(y != truth)[flagged].mean():.2f}"
        )
