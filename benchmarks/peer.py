"""cleanlab 2.9, as its users run it. Each function gives scores, flags and an estimated rate."""

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler


def features(frame):
    """Standardised numbers and one-hot categories; a lone text column as 64 TF-IDF components; or vectors."""
    table = frame.drop(columns="label")
    if "vector" in table:
        return np.vstack(table["vector"])
    if table.shape[1] == 1:
        words = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(table.iloc[:, 0])
        return StandardScaler().fit_transform(TruncatedSVD(64, random_state=0).fit_transform(words))
    numbers = table.select_dtypes("number")
    parts = [np.nan_to_num(StandardScaler().fit_transform(numbers))] if numbers.shape[1] else []
    if len(rest := table.columns.difference(numbers.columns)):
        parts.append(pd.get_dummies(table[rest], dummy_na=True).to_numpy(float))
    return np.hstack(parts)


def _run(frame, models):
    X, codes = features(frame), pd.factorize(frame["label"])[0]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    chances = np.mean(
        [cross_val_predict(m, X, codes, cv=folds, method="predict_proba") for m in models], axis=0
    )
    flags = find_label_issues(codes, chances, n_jobs=1)
    return 1 - get_label_quality_scores(codes, chances), flags, flags.mean()


def on_features(frame):
    """Ten neighbours: what Datalab does when it is given features."""
    return _run(frame, [KNeighborsClassifier(10)])


def four_models(frame):
    models = [
        KNeighborsClassifier(10),
        LogisticRegression(max_iter=300),
        RandomForestClassifier(random_state=0),
        HistGradientBoostingClassifier(early_stopping=True, random_state=0),
    ]
    return _run(frame, models)
