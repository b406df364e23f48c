"""False passes and false fails under pipeline accidents: python -m benchmarks.hidden_errors."""

import argparse
import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from joblib import Parallel, delayed

from benchmarks import peer
from benchmarks.datasets import load, load_cut, quality_names
from benchmarks.output import show
from benchmarks.pipeline_accidents import ACCIDENTS
from gx_label_noise import LabelAuditError, audit_labels

LIMIT, WRONG, ROWS = 0.05, 0.15, 1000


def ours(frame, options=None):
    """The outcome, and the kinds of finding and reason that came with it."""
    try:
        audit = audit_labels(frame, "label", n_jobs=1, **(options or {}))
    except LabelAuditError as error:
        return "unchecked", {error.code}
    verdict = audit.verdict(LIMIT)
    findings = () if verdict.outcome == "unchecked" else audit.findings
    return verdict.outcome, {found.code for found in (*findings, *verdict.reasons)}


def cleanlabs(frame, options=None):
    """Its flagged share against the same limit, from the user's probabilities if there are any."""
    if columns := (options or {}).get("probability_columns"):
        codes = pd.factorize(frame["label"], sort=True)[0]
        rate = find_label_issues(codes, frame[list(columns.values())].to_numpy(), n_jobs=1).mean()
    else:
        dates = frame.select_dtypes("datetime")
        rate = peer.on_features(frame.assign(**dates.astype("int64")))[2]
    return "passed" if rate <= LIMIT else "failed"


def of_set(name, seed):
    """Nothing if the untouched set does not pass, or is too noisy to tell a false fail."""
    warnings.simplefilter("ignore")
    clean = load_cut(name, seed, ROWS)
    if not audit_labels(clean, "label", n_jobs=1).verdict(LIMIT / 2):
        return []
    lines = []
    for accident in ACCIDENTS:
        for share in (WRONG, 0):
            case = accident(clean, np.random.default_rng(seed), share)
            outcome, codes = ours(case.frame, case.options)
            lines.append(
                {
                    "set": name,
                    "accident": accident.__name__.replace("_", " "),
                    "honest": share == 0,
                    "outcome": outcome,
                    "named": bool(codes & set(case.causes)),
                    "cleanlab": cleanlabs(case.frame, case.options),
                }
            )
    return lines


def summarise(lines):
    bad, honest = lines[~lines["honest"]], lines[lines["honest"]]
    passed = bad["outcome"] == "passed"
    return pd.Series(
        {
            "Tables": len(bad),
            "False passes": passed.sum(),
            "... with no finding": (passed & ~bad["named"]).sum(),
            "cleanlab's false passes": (bad["cleanlab"] == "passed").sum(),
            "False fails": (honest["outcome"] != "passed").sum(),
            "cleanlab's false fails": (honest["cleanlab"] != "passed").sum(),
        }
    )


def small_batch(name, seed):
    batch = load(name).sample(100, random_state=seed)
    try:
        return audit_labels(batch, "label", n_jobs=1).noise_rate.low > LIMIT
    except LabelAuditError:
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", help="a CSV file for every case's result")
    options = parser.parse_args()
    found = Parallel(-1)(delayed(of_set)(name, options.seed) for name in quality_names())
    lines = pd.DataFrame([line for of_one in found for line in of_one])
    if options.cases:
        lines.to_csv(options.cases, index=False)
    table = pd.DataFrame({k: summarise(g) for k, g in lines.groupby("accident", sort=False)}).T
    table.loc["All"] = table.sum()
    show("Accidents", table)

    large = [name for name in quality_names() if len(load(name)) >= 1000]
    batches = [(name, options.seed + draw) for name in large for draw in range(20)]
    sure = pd.Series(Parallel(-1)(delayed(small_batch)(*batch) for batch in batches))
    worst = sure.groupby([name for name, _ in batches]).sum().max()
    print(f"\nUntouched batches of 100 rows with low above 5%: {sure.sum()} of {len(sure)}")
    print(f"The most in one set: {worst} of 20")


if __name__ == "__main__":
    main()
