import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.pipeline
from imblearn.pipeline import make_pipeline as resampling_pipeline
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from gx_label_noise import audit_labels
from gx_label_noise.detectors import (
    CleanedClassifier,
    ConsensusDetector,
    CutEdgeDetector,
    LabelCleaner,
    MarginDetector,
    RelaxationDetector,
    corrupt_labels,
)
from gx_label_noise.errors import LabelAuditError
from tests.support import blobs, table


@pytest.mark.parametrize(
    "detector", [ConsensusDetector(), CutEdgeDetector(), RelaxationDetector(), MarginDetector()]
)
def test_each_action_works_on_a_copy(detector):
    X, y, wrong = blobs(300, 3, apart=7, noise=0.1)
    X, y = pd.DataFrame(X, index=np.arange(300)[::-1]), pd.Series(y, index=np.arange(300)[::-1])
    before = X.copy(), y.copy()
    kept, _ = LabelCleaner(detector, "drop").fit_resample(X, y)
    assert wrong[299 - kept.index].mean() < 0.03
    _, relabelled = LabelCleaner(detector, "relabel").fit_resample(X, y)
    assert (relabelled != blobs(300, 3, apart=7)[1]).mean() < 0.04
    _, same, weights = LabelCleaner(detector, "weight").clean(X, y)
    assert same.equals(y)
    assert weights[wrong].mean() < 0.4 < 0.9 < weights[~wrong].mean()
    assert X.equals(before[0])
    assert y.equals(before[1])


def test_the_cut_edge_method_relabels_from_neighbours_that_are_not_suspect():
    """Row 0 has two suspect neighbours of class c and one sound neighbour of class a."""
    arms = [np.outer(np.arange(1, 9), [np.cos(turn), np.sin(turn)]) for turn in (0, 2.1, 4.2)]
    y = ["b", *"aaaaaaaa", *"cbbbbbbb", *"cbbbbccc"]
    found = CutEdgeDetector().fit(np.vstack([[0, 0], *arms]), y)
    assert found.suspect_[[0, 9, 17]].all()
    assert found.suggested_labels_[0] == "a"


def test_cleaning_helps_in_a_pipeline_a_grid_search_and_a_resampler():
    X, y, _ = blobs(900, noise=0.2)
    test_X, test_y = X[600:], blobs(900)[1][600:]
    nearest = KNeighborsClassifier(1)
    pipeline = make_pipeline(StandardScaler(), CleanedClassifier(nearest, RelaxationDetector()))
    grid = {
        "cleanedclassifier__action": ["drop", "relabel"],
        "cleanedclassifier__detector__alpha": [0.3, 0.7],
    }
    plain = nearest.fit(X[:600], y[:600]).score(test_X, test_y)
    for model in (
        GridSearchCV(pipeline, grid, cv=3, error_score="raise"),
        resampling_pipeline(LabelCleaner(), nearest),
    ):
        assert model.fit(X[:600], y[:600]).score(test_X, test_y) > plain + 0.1


def test_weights_reach_the_estimator_or_are_refused():
    X, y, _ = blobs(300, noise=0.2)
    weighted = CleanedClassifier(LogisticRegression(), action="weight").fit(X, y)
    assert (
        weighted.predict_proba(X).max(axis=1).mean()
        > 0.95
        > LogisticRegression().fit(X, y).predict_proba(X).max(axis=1).mean()
    )
    with pytest.raises(LabelAuditError, match="takes no sample_weight"):
        CleanedClassifier(KNeighborsClassifier(), action="weight").fit(X, y)
    with pytest.raises(LabelAuditError, match="cannot return weights"):
        LabelCleaner(action="weight").fit_resample(X, y)


def messages(n_rows, rng):
    words = {"a": "refund money charge bill", "b": "parcel late courier box"}
    truth = rng.choice(list(words), n_rows)
    texts = [
        " ".join([*rng.choice(words[t].split(), 3), *map("w{}".format, rng.integers(900, size=6))])
        for t in truth
    ]
    return texts, truth


@pytest.mark.parametrize("action", ["drop", "weight"])
def test_around_a_pipeline_raw_texts_and_frames_are_cleaned(action, rng):
    texts, truth = messages(200, rng)
    given = corrupt_labels(truth, 0.1, random_state=0)
    frame = pd.DataFrame({"text": texts, "shop": rng.choice(["n", "s"], 200)})
    columns = make_column_transformer((TfidfVectorizer(), "text"), (OneHotEncoder(), ["shop"]))
    for X, encoder in ((texts, TfidfVectorizer()), (frame, columns)):
        pipeline = sklearn.pipeline.make_pipeline(
            encoder, DecisionTreeClassifier(min_impurity_decrease=0.002)
        )
        cleaned = CleanedClassifier(pipeline, action=action).fit(X, given)
        assert cleaned.score(X, truth) > 0.98 > 0.93 > pipeline.fit(X, given).score(X, truth)


def test_an_audits_weights_follow_the_frame_and_fall_on_wrong_labels():
    frame, wrong = table(150, apart=8)
    frame = frame.assign(label=frame["label"].mask(frame.index == 0)).set_index("id")[::-1]
    weights = audit_labels(frame, "label").sample_weight
    assert weights.index.equals(frame.index)
    assert ((weights[::-1] < 0.1) == (wrong | (np.arange(150) == 0))).all()


def test_a_raw_polars_frame_goes_through_a_pipeline():
    frame, wrong = table(200, noise=0.1, apart=8)
    raw = pl.from_pandas(frame.drop(columns=["id", "label"]).assign(site=["a", "b"] * 100))
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    try:
        encode.fit(raw)
    except AttributeError:
        pytest.skip("This scikit-learn cannot read this Polars, even without the plugin.")
    cleaned = CleanedClassifier(make_pipeline(encode, LogisticRegression())).fit(
        raw, frame["label"]
    )
    assert (cleaned.predict(raw) != frame["label"]).tolist() == wrong.tolist()
