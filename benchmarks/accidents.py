"""Do large accidents fail, and honest tables pass? python -m benchmarks.accidents [large] [untouched]."""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import cross_val_predict

from benchmarks import peer
from benchmarks.large_accidents import ACCIDENTS, PLACEMENTS, SHARES, TABLES, clean_table, planted
from benchmarks.output import show
from benchmarks.public_tables import table, untouched
from gx_label_noise import LabelAuditError, audit_labels, audit_votes

LIMIT = 0.05
UNTOUCHED_ROWS = 1500
WELL_PREDICTED = 0.6
"""The share of the labels' variance that a plain forest must explain."""
CAUSES = {"uneven_errors", "leak", "unit_factor", "default_value"}
"""The kinds of finding that name an accident."""


def checked(frame, task, seed=0):
    try:
        audit = audit_labels(frame, "label", task=task, random_state=seed, n_jobs=1)
        rate, kinds = audit.noise_rate, {finding.kind for finding in audit.findings}
    except LabelAuditError as error:
        return {"outcome": "unchecked", "kinds": error.code, "named": False}
    return {
        "outcome": audit.verdict(LIMIT).outcome,
        **{name: getattr(rate, name) for name in ("estimate", "low", "high", "ceiling")},
        "flagged": len(audit.suspects) / len(frame),
        "kinds": " ".join(sorted(kinds)),
        "named": bool(kinds & CAUSES),
    }


def crowd_of(votes):
    return audit_votes(votes, "label", item_column="item", annotator_column="annotator", n_jobs=1)


def checked_votes(votes, clean):
    """The limit is the agreement that would be left if 5% of the clean votes were random."""
    crowd = crowd_of(votes)
    verdict = crowd.verdict(min_agreement=crowd_of(clean).agreement * (1 - LIMIT) ** 2)
    return {"outcome": verdict.outcome, "named": False, "ceiling": 1 - crowd.agreement}


def cleanlab_passes(frame, task):
    """Its share of flagged rows against the same limit. It is run on classes only."""
    if task != "class":
        return np.nan
    dates = frame.select_dtypes("datetime").astype("int64")
    return float(peer.on_features(frame.assign(**dates))[2] <= LIMIT)


def indicators(labels):
    """A column of 0 and 1 for each class or tag."""
    return pd.get_dummies(labels.explode()).groupby(level=0).max()


def explained(clean, task):
    """By a forest that shares no code with the product."""
    if task == "votes":
        return 1.0
    labels = clean["label"]
    targets = labels.rank().to_frame() if task == "number" else indicators(labels)
    targets, forest = (
        targets.to_numpy(float),
        ExtraTreesRegressor(30, max_features=0.5, random_state=0),
    )
    predicted = cross_val_predict(forest, peer.features(clean), targets.squeeze(), cv=5)
    return (
        1
        - ((predicted.reshape(targets.shape) - targets) ** 2).mean(axis=0).sum()
        / targets.var(axis=0).sum()
    )


def of_accident(task, half, name, n_rows, accident):
    warnings.simplefilter("ignore")
    clean, lines = clean_table(task, name, n_rows), []
    about = {
        "task": task,
        "half": half,
        "table": name,
        "rows": n_rows,
        "accident": accident.__name__,
    }
    about["explained"] = explained(clean, task)
    for (seed, placement), share in product(enumerate(PLACEMENTS), SHARES):
        frame, wrong = planted(clean, accident, placement, share, seed + len(name))
        result = checked_votes(frame, clean) if task == "votes" else checked(frame, task)
        case = {"placement": placement, "share": share, "wrong": wrong.mean()}
        lines.append({**about, **case, **result, "cleanlab": cleanlab_passes(frame, task)})
    return lines


def large(options):
    cases = [
        (task, half, name, n_rows, accident)
        for n_rows in options.rows
        for (task, half), by_size in TABLES.items()
        if task in options.tasks and half in options.halves
        for name in by_size[n_rows]
        for accident in ACCIDENTS[task]
    ]
    lines = pd.DataFrame(
        [line for some in Parallel(-1)(delayed(of_accident)(*c) for c in cases) for line in some]
    )
    series = lines.groupby(["task", "table", "rows", "accident", "placement"])
    lines["Ceiling fell"] = series["ceiling"].diff() < 0
    counted = lines[lines["wrong"] > LIMIT].assign(
        Features=lambda d: np.where(d["explained"] >= WELL_PREDICTED, "strong", "weak"),
        Tables=1,
        Passed=lambda d: d["outcome"] == "passed",
        Unnamed=lambda d: d["Passed"] & ~d["named"],
        Unchecked=lambda d: d["outcome"] == "unchecked",
    )
    groups = counted.groupby(["Features", "task", "half"])
    summary = groups[["Tables", "Passed", "Unnamed", "Unchecked", "Ceiling fell"]].sum()
    show(
        "Large accidents",
        summary.assign(**{"cleanlab passed": groups["cleanlab"].sum(min_count=1)}),
    )
    return lines


def of_untouched(task, name, half, n_seeds):
    warnings.simplefilter("ignore")
    frame = table(name, task)
    frame = frame.sample(min(UNTOUCHED_ROWS, len(frame)), random_state=0)
    first, *others = runs = [checked(frame, task, seed) for seed in range(n_seeds)]
    differs = any(run["outcome"] != first["outcome"] for run in others)
    is_sure = any(not run.get("low", 0) <= LIMIT <= run.get("high", 1) for run in runs)
    return {
        **{"task": task, "half": half, "table": name, **first},
        "Seed decides": differs,
        "... though an interval excludes the limit": differs and is_sure,
        "estimates": " ".join(f"{run.get('estimate', np.nan):.3f}" for run in runs),
        "cleanlab failed": 1 - cleanlab_passes(frame, task),
    }


def honest(options):
    cases = [case for case in untouched() if case[0] in options.tasks and case[2] in options.halves]
    lines = pd.DataFrame(
        Parallel(-1)(delayed(of_untouched)(*case, options.seeds) for case in cases)
    )
    counted = lines.assign(
        Tables=1,
        Failed=lines["outcome"] == "failed",
        Unchecked=lines["outcome"] == "unchecked",
        **{"Low above the limit": lines["low"] > LIMIT},
    )
    groups = pd.concat([counted, counted.assign(task="all")]).groupby(["half", "task"])
    names = ["Tables", "Failed", "Low above the limit", "Unchecked", "Seed decides"]
    summary = groups[[*names, "... though an interval excludes the limit"]].sum()
    summary["Rows flagged"] = groups["flagged"].mean().map("{:.2%}".format)
    show(
        "Untouched tables",
        summary.assign(**{"cleanlab failed": groups["cleanlab failed"].sum(min_count=1)}),
    )
    return lines


def main():
    parts = {"large": large, "untouched": honest}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--tasks", nargs="+", default=list(ACCIDENTS), choices=list(ACCIDENTS))
    parser.add_argument("--halves", nargs="+", default=["tuning", "held out"])
    parser.add_argument("--rows", nargs="+", type=int, default=[3000, 400], choices=[3000, 400])
    parser.add_argument("--seeds", type=int, default=5, help="for each untouched table")
    parser.add_argument(
        "--cases", help="the start of the names of CSV files for every case's result"
    )
    options = parser.parse_args()
    for name in options.parts:
        lines = parts[name](options)
        if options.cases:
            lines.to_csv(f"{options.cases}{name}.csv", index=False)


if __name__ == "__main__":
    main()
