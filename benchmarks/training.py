"""Does cleaning pay? python -m benchmarks.training.

A model is trained on the given labels of four fifths of a set, and tested on the true labels of the rest.
"""

import warnings

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import load
from benchmarks.output import show
from benchmarks.real_errors import SETS
from gx_label_noise import audit_labels
from gx_label_noise.detectors import CleanedClassifier

ROWS, FOLDS = 2000, 3
MODELS = {
    "Logistic regression": LogisticRegression(max_iter=300),
    "Extra trees": ExtraTreesClassifier(40, random_state=0),
}


def encoder_for(X):
    if X.shape[1] > 1:
        return StandardScaler()
    return make_column_transformer((TfidfVectorizer(sublinear_tf=True, min_df=2), X.columns[0]))


def of_fold(makers, name, fold):
    warnings.simplefilter("ignore")
    known = load(name)[:ROWS]
    parts = list(KFold(5, shuffle=True, random_state=0).split(known))[fold]
    train, test = (known.iloc[part] for part in parts)
    X, X_test = (part.drop(columns=["label", "true_label"]) for part in (train, test))
    codes, classes = pd.factorize(train["label"], sort=True)
    weights = {
        f"sample_weight{', people' * bool(who)}": audit_labels(
            X.assign(label=codes), "label", labelled_by=who, n_jobs=1
        ).sample_weight.to_numpy()
        for who in (None, "people")
    }
    encoder = encoder_for(X).fit(X)
    matrix, test_matrix = encoder.transform(X), encoder.transform(X_test)
    lines = []
    for model_name, model in MODELS.items():
        pipeline = make_pipeline(encoder_for(X), model)
        predicted = {
            "As they are": clone(model).fit(matrix, codes).predict(test_matrix),
            "CleanedClassifier": CleanedClassifier(pipeline).fit(X, codes).predict(X_test),
            **{
                how: clone(model).fit(matrix, codes, sample_weight=each).predict(test_matrix)
                for how, each in weights.items()
            },
            "CleanLearning": CleanLearning(
                clone(model), seed=0, find_label_issues_kwargs={"n_jobs": 1}
            )
            .fit(matrix, codes)
            .predict(test_matrix),
        }
        for against in ("true_label", "label"):
            accuracy = {
                how: np.mean(classes[p] == test[against].to_numpy()) for how, p in predicted.items()
            }
            lines.append(
                {
                    "Labels by": makers,
                    "Set": name,
                    "Model": model_name,
                    "Against": against,
                    **accuracy,
                }
            )
    return lines


if __name__ == "__main__":
    cases = [
        (makers, name, fold) for makers in SETS for name in SETS[makers] for fold in range(FOLDS)
    ]
    runs = Parallel(-1)(delayed(of_fold)(*case) for case in cases)
    table = pd.DataFrame([line for lines in runs for line in lines])
    on_truth = table[table["Against"] == "true_label"]
    for rows, by in (
        (on_truth, "Set"),
        (on_truth, "Labels by"),
        (on_truth, "Model"),
        (table, "Against"),
    ):
        show(
            f"Accuracy by {by.lower()}",
            rows.groupby(by).mean(numeric_only=True).map("{:.1%}".format),
        )
