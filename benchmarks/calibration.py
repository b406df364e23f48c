"""The default method on synthetic tables whose truth is known: python -m benchmarks.calibration."""

from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist
from sklearn.metrics import average_precision_score

from benchmarks import peer
from benchmarks.datasets import gaussian_classes
from gx_label_noise import audit_labels
from gx_label_noise.detectors import corrupt_labels

ROWS = 2500


def as_table(X, labels):
    return pd.DataFrame(X).add_prefix("x").assign(label=labels)


def clean(apart, minority, seed):
    X, truth = gaussian_classes(ROWS, 2, apart, shares=[1 - minority, minority], seed=seed)
    frame = as_table(X, truth)
    audit = audit_labels(frame, "label", n_jobs=1)
    shares = len(audit.suspects) / ROWS, audit.noise_rate.estimate, peer.on_features(frame)[2]
    return apart, minority, *shares


def noisy(classes, apart, noise, seed):
    X, truth = gaussian_classes(ROWS, classes, apart, seed=seed)
    labels = corrupt_labels(truth, noise, random_state=seed)
    audit = audit_labels(as_table(X, labels), "label", n_jobs=1)
    rate = audit.noise_rate
    result = {
        "apart": apart,
        "covered": rate.low <= noise <= rate.high,
        "width": rate.high - rate.low,
    }
    scores = pd.DataFrame({"score": audit.rows["score"], "wrong": labels != truth})
    return {**result, "bias": rate.estimate - noise}, scores


def by_row(kind, seed):
    """10% of the labels go wrong, in three classes 3 apart, in a way that depends on the row."""
    X, truth = gaussian_classes(2 * ROWS, 3, 3, seed=seed)
    trusted, X, truth = as_table(X[ROWS:], truth[ROWS:]), X[:ROWS], truth[:ROWS]
    distance = cdist(X, [X[truth == code].mean(axis=0) for code in range(3)], "sqeuclidean")
    own = distance[np.arange(ROWS), truth]
    distance[np.arange(ROWS), truth] = np.inf
    lead, draw = distance.min(axis=1) - own, np.random.default_rng(seed).gumbel(size=ROWS)
    urge = {
        "At random": draw,
        "More often near a boundary": draw - lead / 4,
        "Only at a boundary": -lead,
        "By a rule of one feature": X[:, 0],
    }[kind]
    wrong = urge > np.quantile(urge, 0.9)
    other = distance.argmin(axis=1) if "boundary" in kind else (truth + 1) % 3
    frame = as_table(X, np.where(wrong, other, truth))
    alone, judged = (audit_labels(frame, "label", reference=r, n_jobs=1) for r in (None, trusted))
    peer_scores, _, peer_rate = peer.four_models(frame)
    return {
        "Wrong labels (10%)": kind,
        "Estimate": alone.noise_rate.estimate,
        "With a reference": judged.noise_rate.estimate,
        "cleanlab's": peer_rate,
        "Average precision": average_precision_score(wrong, alone.rows["score"]),
        "With a reference ": average_precision_score(wrong, judged.rows["score"].fillna(0)),
        "cleanlab's ": average_precision_score(wrong, peer_scores),
    }


def run(function, *choices):
    return Parallel(-1)(
        delayed(function)(*case, seed) for seed, case in enumerate(product(*choices))
    )


def main():
    columns = ["apart", "minority", "suspect", "estimate", "cleanlab flags"]
    found = pd.DataFrame(run(clean, [1, 2, 3, 4] * 3, [0.5, 0.02]), columns=columns)
    print("Clean tables, the worst of three each:")
    print(
        found.groupby(columns[:2]).max().map("{:.2%}".format).reset_index().to_markdown(index=False)
    )

    results, scores = zip(
        *run(noisy, [2, 4] * 4, [1.5, 2, 2.5, 3, 4], [0, 0.02, 0.05, 0.1, 0.15, 0.2]), strict=True
    )
    results, scores = pd.DataFrame(results), pd.concat(scores)
    figures = {"covered": "mean", "width": "median", "bias": "mean"}
    table = results.groupby("apart").agg(figures)
    table.loc[f"All {len(results)}"] = results.agg(figures)
    print(f"\n{table.to_markdown(floatfmt='.3f')}")

    bands = scores.groupby(
        pd.cut(scores["score"], [-1, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1]), observed=True
    )
    table = bands.agg(rows=("score", "size"), score=("score", "mean"), wrong=("wrong", "mean"))
    gap = (table["score"] - table["wrong"]).abs() @ table["rows"] / len(scores)
    print(f"\n{table.to_markdown(floatfmt='.3f')}\nExpected calibration error: {gap:.4f}")

    kinds = [
        "At random",
        "More often near a boundary",
        "Only at a boundary",
        "By a rule of one feature",
    ]
    found = pd.DataFrame(run(by_row, kinds * 3))
    print(f"\n{found.groupby('Wrong labels (10%)', sort=False).mean().to_markdown(floatfmt='.3f')}")


if __name__ == "__main__":
    main()
