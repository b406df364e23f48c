"""How well each method finds wrong labels: python -m benchmarks.quality [--only METHOD ...]."""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score

from benchmarks import peer, real_errors
from benchmarks.datasets import load_cut, quality_names
from gx_label_noise import audit_labels
from gx_label_noise.declaring import METHODS
from gx_label_noise.detectors import corrupt_labels

PEERS = {"cleanlab on features": peer.on_features, "cleanlab, four models": peer.four_models}
RANDOM = {"5%": 0.05, "10%": 0.1, "25%": 0.25}


def planted(name, case, seed):
    frame = load_cut(name, seed)
    truth = frame["label"].to_numpy(object)
    labels = truth.copy()
    if case in RANDOM:
        labels = corrupt_labels(truth, RANDOM[case], random_state=seed + round(100 * RANDOM[case]))
    elif case == "one-way":
        largest, second = frame["label"].value_counts().index[:2]
        members = np.flatnonzero(truth == largest)
        labels[np.random.default_rng(seed).choice(members, len(members) // 4, replace=False)] = (
            second
        )
    elif case == "vendor":
        frame = frame.assign(vendor=np.random.default_rng(seed).choice(list("ABCDE"), len(truth)))
        careless, careful = (corrupt_labels(truth, rate, random_state=seed) for rate in (0.3, 0.02))
        labels = np.where(frame["vendor"] == "E", careless, careful)
    return frame.assign(label=labels), labels != truth


def detect(method, frame):
    """Scores, flags, the estimated rate, and whether the method could tell."""
    if method in PEERS:
        return *PEERS[method](frame), True
    audit = audit_labels(frame, "label", method=method, n_jobs=1)
    scores, flags = audit.rows["score"].fillna(0), (audit.rows["status"] == "suspect").to_numpy()
    if method == "consensus":
        return scores, flags, audit.noise_rate.estimate, audit.noise_rate.known
    return scores, flags, flags.mean(), True


def measure(name, case, methods, seed):
    warnings.simplefilter("ignore")
    frame, wrong = planted(name, case, seed)
    results = []
    for method in methods:
        scores, flags, rate, known = detect(method, frame)
        result = {
            "set": name,
            "case": case,
            "method": method,
            "known": known,
            "flagged": flags.mean(),
        }
        result |= {"rate": rate, "actual": wrong.mean(), "error": abs(rate - wrong.mean())}
        if wrong.any():
            result["ap"] = average_precision_score(wrong, scores)
            result["f1"] = 2 * (flags & wrong).sum() / (flags.sum() + wrong.sum())
        results.append(result)
    return results


def summarise(rows):
    vendor, rows = rows[rows["case"] == "vendor"], rows[rows["case"] != "vendor"]
    return pd.Series(
        {
            "Average precision": f"{rows['ap'].mean():.3f}",
            "... random noise alone": f"{rows['ap'][rows['case'].isin(RANDOM)].mean():.3f}",
            "... one-way noise alone": f"{rows['ap'][rows['case'] == 'one-way'].mean():.3f}",
            "F1 of the flag": f"{rows['f1'].mean():.3f}",
            "Noise-rate error, points": f"{100 * rows['error'].mean():.2f}",
            "Flagged in untouched data": f"{rows['flagged'][rows['case'] == 'untouched'].mean():.2%}",
            '"Cannot tell" answers': f"{(~rows['known']).sum()} of {len(rows)}",
            "One careless vendor: average precision": f"{vendor['ap'].mean():.3f}",
            "... noise-rate error, points": f"{100 * vendor['error'].mean():.2f}",
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[*METHODS, *PEERS], choices=[*METHODS, *PEERS])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", help="a CSV file for every case's result")
    parser.add_argument("--no-real", dest="real", action="store_false", help="planted errors only")
    options = parser.parse_args()
    kinds = "untouched", *RANDOM, "one-way", "vendor"
    cases = [(name, case) for name in quality_names() for case in kinds]
    found = Parallel(-1)(delayed(measure)(*case, options.only, options.seed) for case in cases)
    results = pd.DataFrame([row for rows in found for row in rows])
    if options.cases:
        results.to_csv(options.cases, index=False)

    table = {method: summarise(rows) for method, rows in results.groupby("method", sort=False)}
    print(pd.DataFrame(table).to_markdown(disable_numparse=True), end="\n\n")
    if options.real:
        real_errors.report(options.seed)


if __name__ == "__main__":
    main()
