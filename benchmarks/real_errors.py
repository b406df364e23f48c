"""Labels made by people and rules: python -m benchmarks.real_errors.

Reviews are simulated from each set's true labels.
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import peer
from benchmarks.datasets import load
from benchmarks.output import show
from gx_label_noise import apply_review, audit_labels
from gx_label_noise.audit.audit import Audit
from gx_label_noise.options import Options
from gx_label_noise.review.sequential import SequentialTest

SETS = {
    "people": [
        *("ag_news", "amazon_is_book", "cifar10h", "mnist_test", "movie_reviews"),
        *("music_genre", "music_genre_majority"),
    ],
    "rules": ["trec_questions", "yoruba_news", "youtube_spam"],
}
ROWS, REVIEWS, DRAWS, LIMIT = 3000, 100, 20, 0.05


def write_review(rows, classes, path):
    """A row whose true class the table lacks is dropped."""
    is_known = rows["true_label"].isin(classes)
    decision = np.where(is_known, "", "drop")
    sheet = rows[["label"]].assign(decision=decision, corrected_label=rows["true_label"][is_known])
    sheet.rename_axis("row").to_csv(path)
    return path


def after_random_reviews(fitted, known, folder, generator):
    """Means over draws: the rate's error, whether its interval holds, and the other rows' F1."""
    wrong, lines = known["label"] != known["true_label"], []
    for draw in range(DRAWS):
        reviewed = known.sample(REVIEWS, random_state=generator)
        review = write_review(reviewed, known["label"], folder / f"{draw}.csv")
        audit = Audit(fitted.source, Options("label", review=review, n_jobs=1), fitted.samples)
        rate, rest = audit.noise_rate, audit.rows.drop(reviewed.index)
        f1 = f1_score(wrong[rest.index], rest["status"] == "suspect")
        holds = rate.low <= wrong.mean() <= rate.high
        lines.append((abs(rate.estimate - wrong.mean()), holds, f1))
    return np.mean(lines, axis=0)


def after_fixing_suspects(audit, known, folder):
    """The true rate, and the audit's, once the suspects alone have been reviewed and corrected."""
    frame = known.drop(columns="true_label")
    review = write_review(known.loc[audit.suspects.index], known["label"], folder / "suspects.csv")
    fixed = apply_review(frame, "label", review)
    rate = audit_labels(fixed, "label", review=review, n_jobs=1).noise_rate
    return (fixed["label"] != known["true_label"][fixed.index]).mean(), rate


def spot_checks(wrong, generator, draws, most=1000):
    """The outcome and length of each, for a reviewer who stops as soon as it is decided."""
    most = min(most, len(wrong))
    to_pass, to_fail = np.array(SequentialTest(len(wrong), 0.95).boundaries(LIMIT, most)[1:]).T
    found = np.array([generator.choice(wrong, most, replace=False) for _ in range(draws)]).cumsum(1)
    passes, decided = found <= to_pass, (found <= to_pass) | (found >= to_fail)
    stop = np.where(decided.any(axis=1), decided.argmax(axis=1), most - 1)
    return passes[np.arange(draws), stop], stop + 1, passes.any(axis=1)


def of_set(name, seed):
    warnings.simplefilter("ignore")
    known, generator = load(name)[:ROWS], np.random.default_rng(seed)
    frame, wrong = known.drop(columns="true_label"), known["label"] != known["true_label"]
    audit = audit_labels(frame, "label", n_jobs=1)
    scores, flags, peer_rate = peer.four_models(frame)
    with TemporaryDirectory() as folder:
        error, holds, f1 = after_random_reviews(audit, known, Path(folder), generator)
        left, fixed = after_fixing_suspects(audit, known, Path(folder))
    passed, reviews, _ = spot_checks(wrong.to_numpy(), generator, 200)
    return {
        "Wrong, %": 100 * wrong.mean(),
        "Estimate": 100 * audit.noise_rate.estimate,
        "Ceiling": 100 * audit.noise_rate.ceiling,
        "cleanlab's rate": 100 * peer_rate,
        "Wrong but trusted, %": 100 * (audit.rows["status"][wrong] == "trusted").mean(),
        "Average precision": average_precision_score(wrong, audit.rows["score"].fillna(0)),
        "cleanlab's precision": average_precision_score(wrong, scores),
        "Rate error": 100 * abs(audit.noise_rate.estimate - wrong.mean()),
        "Rate error, reviewed": 100 * error,
        "cleanlab's error": 100 * abs(peer_rate - wrong.mean()),
        "Interval holds, %": 100 * holds,
        "F1": f1_score(wrong, audit.rows["status"] == "suspect"),
        "F1, reviewed": f1,
        "cleanlab's F1": f1_score(wrong, flags),
        "Still wrong, %": 100 * left,
        "Estimate, fixed": 100 * fixed.estimate,
        "High, fixed": 100 * fixed.high,
        "Spot checks passed, %": 100 * passed.mean(),
        "Median reviews": np.median(reviews),
    }


def simulated_spot_checks(generator, n_rows=100_000):
    columns = {}
    for rate in (0, 0.01, 0.02, 0.051, 0.1, 0.2, 0.4):
        _, reviews, ever = spot_checks(np.arange(n_rows) < rate * n_rows, generator, 4000)
        columns[f"{rate:.1%}"] = [f"{np.median(reviews):.0f}", f"{ever.mean():.1%}"]
    return pd.DataFrame(columns, ["Median reviews", "Passed at any time within 1,000"])


def report(seed):
    names = [name for names in SETS.values() for name in names]
    table = pd.DataFrame(Parallel(-1)(delayed(of_set)(name, seed) for name in names), names)
    for makers, chosen in SETS.items():
        table.loc[f"Mean, {makers}"] = table.loc[chosen].mean()
    texts = table.apply(lambda c: c.map(("{:.2f}" if c.max() <= 1 else "{:.1f}").format))
    show("From the features alone", texts.iloc[:, :7])
    show(f"After {REVIEWS} random reviews", texts.iloc[:, 7:14])
    show("After fixing the suspects, and spot checks", texts.iloc[:, 14:])
    show("Spot checks by true rate", simulated_spot_checks(np.random.default_rng(seed)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    report(parser.parse_args().seed)
