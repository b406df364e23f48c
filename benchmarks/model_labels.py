"""Random samples, second models, comparisons and rounds of cleaning: python -m benchmarks.model_labels.

Reviews are simulated from each set's true labels.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.datasets import load, names
from benchmarks.output import show
from benchmarks.real_errors import SETS
from benchmarks.scorecard.parts import in_parallel, some_rows
from benchmarks.scorecard.real_errors import with_truth
from gx_label_noise import apply_review, audit_labels
from gx_label_noise.detectors.rates import exact_interval
from gx_label_noise.review.sequential import least_total
from gx_label_noise.review.shares import share_of, true_classes

SIZES, DRAWS, ROUNDS, REVIEWS = (50, 200, 500), 400, 3, 100


def samples_of(name):
    """The audit's scores do not depend on the sample, so one fit serves every draw."""
    known, generator = some_rows(with_truth(name), 0), np.random.default_rng(0)
    given, right = (
        known[column].astype(str).to_numpy(object) for column in ("label", "true_label")
    )
    audit = audit_labels(known.drop(columns="true_label"), "label", n_jobs=1)
    scores, wrong, lines = audit.rows["score"].fillna(0).to_numpy(), given != right, []
    counts, shares = pd.Series(given).value_counts().to_dict(), pd.Series(right).value_counts(True)
    for size in SIZES:
        for draw in range(DRAWS):
            rows = generator.choice(len(known), min(size, len(known)), replace=False)
            rate = share_of(len(known), wrong[rows], wrong[rows], (scores[rows], scores.sum()))
            low, high = exact_interval(wrong[rows].sum(), np.sum(~wrong[rows]))
            line = {"table": name, "rows": size, "holds": rate.low <= wrong.mean() <= rate.high}
            line["width against the binomial"] = (rate.high - rate.low) / (high - low)
            if draw < 10:
                classes = true_classes(counts, given[rows], right[rows], wrong[rows])
                held = [
                    c.true.low <= shares.get(c.label, 0) + 1e-9 <= c.true.high + 2e-9
                    for c in classes
                ]
                line["a class's share holds"] = np.mean(held)
            lines.append(line)
    return lines


def samples():
    lines = in_parallel(samples_of, [(name,) for name in names("real_noise", "model_labels")])
    by_table = lines.groupby(["rows", "table"]).mean().astype(float)
    worst = by_table["holds"].groupby("rows").min()
    means = by_table.groupby("rows").mean().assign(**{"holds, worst set": worst})
    show(f"Random samples of {lines['table'].nunique()} sets", means.round(3))


def second_model_on(name):
    known = load(name)
    if "other_label" not in known:
        return []
    frame, wrong = known.drop(columns="true_label"), known["label"] != known["true_label"]
    line = {"table": name}
    for title, option in {"alone": "exclude_columns", "with it": "prediction_columns"}.items():
        audit = audit_labels(
            frame,
            "label",
            labelled_by="model",
            n_jobs=1,
            max_unassessed=1,
            **{option: "other_label"},
        )
        queue = audit.review_queue
        line[f"precision, {title}"] = average_precision_score(wrong, audit.rows["score"].fillna(0))
        is_mended = queue["alternative_label"] == known["true_label"][queue.index]
        line[f"right suggestions, {title}"] = is_mended[wrong[queue.index]].mean()
    return [line]


def second_models():
    lines = in_parallel(second_model_on, [(name,) for name in names("model_labels")])
    lines = lines.set_index("table")
    show("A second model", pd.concat([lines, lines.mean().to_frame("mean").T]).round(3))


def comparison_with(n_disputed, lead):
    """One model is right on each disputed row. The reviewer looks after every fifth review."""
    generator, lines = np.random.default_rng(0), []
    outcomes = np.where(np.arange(n_disputed) < (n_disputed + lead) // 2, 1, -1)
    for _ in range(200):
        drawn = generator.permutation(outcomes)
        for n_reviewed in range(5, n_disputed + 1, 5):
            low, least = (
                least_total(each[:n_reviewed], n_disputed, 0.025) for each in (drawn, -drawn)
            )
            if low > 0 or least > 0:
                break
        is_wrong = least > 0 or (low > 0 and not lead)
        lines.append(
            {"disputed": n_disputed, "lead": lead, "reviews": n_reviewed, "wrong": is_wrong}
        )
    return lines


def comparisons():
    lines = in_parallel(comparison_with, [(240, 86), (800, 200), (500, 100), (500, 10), (500, 0)])
    figures = lines.groupby(["disputed", "lead"]).agg({"reviews": "median", "wrong": "mean"})
    show("Comparisons: median reviews, and wrong winners", figures)


def rounds_on(name):
    known = some_rows(with_truth(name), 0)
    frame, truth, reviews, lines = known.drop(columns="true_label"), known["true_label"], [], []
    for number in range(ROUNDS + 1):
        audit = audit_labels(frame, "label", labelled_by="people", review=reviews or None, n_jobs=1)
        done = [row for review in reviews for row in review.index]
        rows = audit.review_queue.drop(index=done, errors="ignore")[:REVIEWS]
        right = truth[rows.index]
        lines.append(
            {
                "table": name,
                "round": number,
                "wrong": (frame["label"] != truth[frame.index]).mean(),
                "estimate": audit.noise_rate.estimate,
                "finds": np.sum(rows["label"] != right),
                "expected": audit.expected_finds(REVIEWS),
            }
        )
        is_known = right.isin(frame["label"])
        decisions = {
            "decision": np.where(is_known, "", "drop"),
            "corrected_label": right[is_known].astype(str),
        }
        reviews.append(rows[["label"]].assign(**decisions))
        frame = apply_review(frame, "label", reviews[-1])
    return lines


def cleaning():
    lines = in_parallel(rounds_on, [(name,) for name in SETS["people"]])
    show("Rounds of cleaning", lines.set_index(["table", "round"]).round(3))
    changes = lines.groupby("table")[["wrong", "estimate"]].diff().dropna()
    n_rising = np.sum((changes["wrong"] < 0) & (changes["estimate"] > 0))
    print(f"The estimate rose while the rate fell in {n_rising} of {len(changes)} rounds.")
    later = lines[lines["round"] > 0]
    print(f"Expected finds were off by {(later['finds'] - later['expected']).abs().mean():.1f}.")


if __name__ == "__main__":
    for part in (samples, second_models, comparisons, cleaning):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
