"""Suggested limits, tried on the other half of each large set: python -m benchmarks.limits."""

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.datasets import load, load_cut, quality_names
from gx_label_noise import audit_labels, suggest_suite
from gx_label_noise.detectors import corrupt_labels

SPLITS, MOST_ROWS = 2, 4000


def trial(name, seed):
    frame = load_cut(name, seed, MOST_ROWS)
    limits, other = suggest_suite(frame[::2], "label", n_jobs=1), frame[1::2]

    def passes(table):
        audit = audit_labels(table, "label", n_jobs=1)
        rate, weight = audit.noise_rate, audit.separability.cut_edge_weight
        return (
            weight <= limits.max_cut_edge_weight
            and rate.known
            and rate.estimate <= limits.max_noise_rate
        )

    noisy = other.assign(label=corrupt_labels(other["label"], 0.1, random_state=seed))
    return name, passes(other), not passes(noisy)


if __name__ == "__main__":
    names = [name for name in quality_names() if len(load(name)) >= 1000]
    trials = Parallel(-1)(delayed(trial)(name, seed) for name in names for seed in range(SPLITS))
    found = pd.DataFrame(
        trials, columns=["set", "passes the other half", "fails it with 10 more points"]
    ).set_index("set")
    print(
        f"{len(names)} sets, {len(found)} splits",
        found.sum().to_markdown(),
        "Misses:",
        found[~found.all(axis=1)].to_markdown(),
        sep="\n",
    )
