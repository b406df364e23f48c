"""Numbers, tags, votes and the text encoder, beside cleanlab: python -m benchmarks.kinds [PART ...]."""

import contextlib
import io
import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks import peer
from benchmarks.datasets import DATA, load, names
from benchmarks.output import show
from benchmarks.planting import wrong_numbers, wrong_tags
from gx_label_noise import audit_labels, audit_votes

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FOLDS = KFold(5, shuffle=True, random_state=0)


def in_parallel(measure, cases):
    def quietly(*case):
        warnings.simplefilter("ignore")
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return measure(*case)

    found = Parallel(-1)(delayed(quietly)(*case) for case in cases)
    return pd.DataFrame([line for lines in found for line in lines])


def ours(frame, task):
    audit = audit_labels(frame, "label", task=task, n_jobs=1)
    return (
        audit.rows["score"].fillna(0),
        audit.rows["status"] == "suspect",
        audit.noise_rate.estimate,
    )


def graded(tool, wrong, scores, flags, rate):
    if not wrong.any():
        return {"Tool": tool, "Flagged in untouched data, %": 100 * np.mean(flags)}
    return {
        "Tool": tool,
        "Average precision": average_precision_score(wrong, scores),
        "F1": f1_score(wrong, flags),
        "Rate error, points": 100 * abs(rate - wrong.mean()),
    }


def means(lines):
    return lines.groupby("Tool", sort=False).mean().T.map("{:.3f}".format)


def of_numbers(name, kind):
    from cleanlab import Datalab

    frame = load(name)[:1500].drop(columns="true_label", errors="ignore")
    truth = frame["label"].astype(float).to_numpy()
    frame["label"] = wrong_numbers(truth, kind, np.random.default_rng(1))
    wrong = frame["label"].to_numpy() != truth
    lab = Datalab({"label": frame["label"].to_numpy()}, label_name="label", task="regression")
    lab.find_issues(features=peer.features(frame), issue_types={"label": {}})
    found = lab.get_issues("label")
    theirs = -found["label_score"], found["is_label_issue"], found["is_label_issue"].mean()
    return [
        graded("gx-label-noise", wrong, *ours(frame, "number")),
        graded("Datalab", wrong, *theirs),
    ]


def numbers():
    cases = [(name, kind) for name in names("numeric") for kind in ("none", "swap", "unit", "zero")]
    show("Numbers", means(in_parallel(of_numbers, cases)))


def of_tags(name, share):
    from cleanlab.multilabel_classification import filter, rank

    frame = load(name)[:1000]
    truth = frame.pop("labels").fillna("").str.get_dummies("|").to_numpy(bool)
    truth = truth[:, truth.sum(axis=0) >= 10]
    given = wrong_tags(truth, share, np.random.default_rng(1))
    frame["label"] = lists = [np.flatnonzero(row).tolist() for row in given]
    wrong, X = (given != truth).any(axis=1), peer.features(frame)
    models = RandomForestClassifier(random_state=0), LogisticRegression(max_iter=300)
    chances = np.mean(
        [
            [cross_val_predict(m, X, y, cv=FOLDS, method="predict_proba")[:, 1] for y in given.T]
            for m in models
        ],
        axis=0,
    ).T
    flags = filter.find_label_issues(lists, chances, n_jobs=1)
    theirs = -rank.get_label_quality_scores(lists, chances), flags, flags.mean()
    return [
        graded("gx-label-noise", wrong, *ours(frame, "tags")),
        graded("cleanlab, two models", wrong, *theirs),
    ]


def tags():
    cases = [
        (name, share)
        for name in ("enron", "emotions", "flags", "yeast_functions")
        for share in (0.1, 0)
    ]
    show("Tags", means(in_parallel(of_tags, cases)))


def of_votes(name, most):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    votes = pd.read_csv(DATA / "votes" / f"{name}.votes.csv.gz", dtype={"label": str})
    votes = (
        votes.drop_duplicates(["item", "annotator"])
        .sample(frac=1, random_state=0)
        .groupby("item")
        .head(most)
    )
    items = pd.read_csv(
        DATA / "votes" / f"{name}.items.csv.gz", dtype={"true_label": str}
    ).set_index("item", drop=False)
    items = items.loc[np.sort(votes["item"].unique())].rename_axis(None)
    truth, has_features = items.pop("true_label"), items.shape[1] > 1
    crowd = audit_votes(
        votes,
        "label",
        item_column="item",
        annotator_column="annotator",
        features=items if has_features else None,
        n_jobs=1,
    )

    codes, classes = pd.factorize(votes["label"], sort=True)
    wide = votes.assign(label=codes).pivot(index="item", columns="annotator", values="label")
    counts = pd.crosstab(votes["item"], codes).to_numpy()
    majority = (counts + np.random.default_rng(0).random(counts.shape) / 2).argmax(axis=1)
    chances = np.tile(counts.sum(axis=0) / counts.sum(), (len(counts), 1))
    if has_features:
        X = peer.features(items.drop(columns="item").assign(label=0))
        models = RandomForestClassifier(random_state=0), LogisticRegression(max_iter=300)
        chances = np.mean(
            [cross_val_predict(m, X, majority, cv=FOLDS, method="predict_proba") for m in models],
            axis=0,
        )
    theirs = get_label_quality_multiannotator(wide, chances, verbose=False)["label_quality"]
    error, peer_error = (
        np.mean(crowd.items["label"] != truth),
        np.mean(classes[theirs["consensus_label"].astype(int)] != truth),
    )
    return [
        {
            "Tool": ("With features" if has_features else "Without features")
            + ", 3 votes an item" * (most == 3),
            "Majority wrong": np.mean(classes[majority] != truth),
            "Consensus wrong": error,
            "CROWDLAB wrong": peer_error,
            "Mean score off by": abs(crowd.items["score"].mean() - error),
            "Interval holds": float(crowd.result.votes.low <= error <= crowd.result.votes.high),
            "Interval's width": crowd.result.votes.high - crowd.result.votes.low,
            "CROWDLAB's off by": abs(1 - theirs["consensus_quality_score"].mean() - peer_error),
        }
    ]


def votes():
    sets = [name.removesuffix(".votes") for name in names("votes") if name.endswith(".votes")]
    lines = in_parallel(of_votes, [(name, most) for most in (1000, 3) for name in sets])
    show("Votes", means(pd.concat([lines, lines.assign(Tool="All")])).T)


def with_one_vote(name):
    """Each item labelled by one of its annotators, at random."""
    items, votes = (pd.read_csv(DATA / "votes" / f"{name}.{p}.csv.gz") for p in ("items", "votes"))
    one = votes.sample(frac=1, random_state=0).drop_duplicates("item")
    return items.merge(one[["item", "label"]]).drop(columns="item")


def of_text(name):
    known = load(name)[:2000] if name in names("real_noise") else with_one_vote(name)
    frame, wrong = known.drop(columns="true_label"), known["label"] != known["true_label"]
    scores = {
        "Words alone": audit_labels(frame, "label", n_jobs=1).rows["score"],
        "With the encoder": audit_labels(frame, "label", text_encoder=ENCODER, n_jobs=1).rows[
            "score"
        ],
        "cleanlab, four models": pd.Series(peer.four_models(frame)[0]),
    }
    return [
        {
            "Tool": name,
            **{k: average_precision_score(wrong, s.fillna(0)) for k, s in scores.items()},
        }
    ]


def text():
    sets = "ag_news", "amazon_is_book", "trec_questions", "weather_sentiment", "youtube_spam"
    lines = in_parallel(of_text, [(name,) for name in sets])
    show("Average precision on short texts", means(pd.concat([lines, lines.assign(Tool="Mean")])).T)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (numbers, tags, votes, text)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
