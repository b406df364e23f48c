"""Pipeline accidents that hide wrong labels. Each also makes an honest table of the same shape.

An accident takes a clean table, a generator, and the share of labels to get wrong. With a share of
0 it gives the honest table.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import NearestNeighbors

from gx_label_noise.detectors import corrupt_labels


class Case(NamedTuple):
    """A table, the options to check it with, and the kinds of finding that would name its cause."""

    frame: pd.DataFrame
    causes: tuple[str, ...]
    options: dict | None = None


def _flipped(labels, share, rng):
    return corrupt_labels(labels.to_numpy(object), share, random_state=int(rng.integers(2**30)))


def _noisy(frame, share, rng):
    return frame.assign(label=_flipped(frame["label"], share, rng))


def _measurements(frame):
    numbers = frame.drop(columns="label").select_dtypes("number")
    return numbers.loc[:, numbers.nunique() > 2]


def _times(n_rows, rng):
    return pd.Timestamp("2025-03-03") + pd.to_timedelta(rng.uniform(0, 70, n_rows), "D").round("s")


def loaded_twice(frame, rng, share):
    frame = _noisy(frame, share, rng)
    twice = pd.concat([frame, frame], ignore_index=True)
    return Case(twice.assign(loaded_at=_times(len(twice), rng)), ("near_copies",))


def augmented(frame, rng, share):
    frame = _noisy(frame, share, rng)
    frame = pd.concat([frame] * 3, ignore_index=True)
    numbers = _measurements(frame)
    jitter = rng.normal(size=numbers.shape) * 0.01 * numbers.std().to_numpy()
    return Case(frame.assign(**(numbers + jitter)), ("near_copies",))


def oversampled(frame, rng, share):
    """As SMOTE does: new rows on the lines between neighbours that share a label."""
    frame = _noisy(frame, share, rng)
    parts, names = [frame], _measurements(frame).columns
    for _, rows in frame.groupby("label") if len(names) else ():
        X = rows[names].fillna(frame[names].mean()).to_numpy(float)
        near = NearestNeighbors(n_neighbors=min(5, len(X) - 1)).fit(X).kneighbors()[1]
        start = rng.integers(len(X), size=len(X))
        end = near[start, rng.integers(near.shape[1], size=len(X))]
        made = X[start] + rng.random((len(X), 1)) * (X[end] - X[start])
        parts.append(rows.iloc[start].assign(**dict(zip(names, made.T, strict=True))))
    return Case(pd.concat(parts, ignore_index=True), ("near_copies",))


def _wrong_where(frame, rows):
    """Those rows get the next class, as a shifted mapping would give them."""
    classes = sorted(frame["label"].unique())
    following = dict(zip(classes, np.roll(classes, 1), strict=True))
    return frame["label"].mask(rows, frame["label"].map(following))


def bad_weeks(frame, rng, share):
    times = pd.Series(_times(len(frame), rng), frame.index)
    labels = _wrong_where(frame, times.rank(pct=True) > 1 - share)
    return Case(frame.assign(created=times, label=labels), ("uneven_errors",))


def bad_source(frame, rng, share):
    source = rng.choice(["north", "south", "east", "west", "api"], len(frame))
    labels = _wrong_where(frame, (source == "api") & (rng.random(len(frame)) < 5 * share))
    return Case(frame.assign(source=source, label=labels), ("uneven_errors",))


def failed_join(frame, rng, share):
    """Where the join found nothing its columns are blank, and the label took a default."""
    default = frame["label"].value_counts().index[-1]
    unmatched = rng.random(len(frame)) < min(
        0.5, (share or 0.15) / np.mean(frame["label"] != default)
    )
    joined = {name: np.where(unmatched, np.nan, rng.normal(size=len(frame))) for name in "uv"}
    labels = frame["label"].mask(unmatched & (share > 0), default)
    return Case(frame.assign(**joined, label=labels), ("uneven_errors", "leak"))


def votes_beside_label(frame, rng, share):
    """The label is the commonest of three votes, each of which strays from one reading."""
    reading = pd.Series(_flipped(frame["label"], share, rng), frame.index)
    strays = rng.integers(5, size=len(frame))
    votes = {f"vote_{n}": reading.mask(strays == n, _flipped(reading, 1, rng)) for n in range(3)}
    return Case(frame.assign(**votes, label=reading), ("leak",))


def reason_for_one_class(frame, rng, share):
    frame = _noisy(frame, share, rng)
    reasons = pd.Series(rng.choice(["late", "damaged", "other"], len(frame)), frame.index)
    return Case(
        frame.assign(reason=reasons.where(frame["label"] == frame["label"].mode()[0])), ("leak",)
    )


def own_probabilities(frame, rng, share):
    """From a model that saw the labels; in the honest table, from one that did not."""
    frame = _noisy(frame, share, rng)
    X = pd.get_dummies(frame.drop(columns="label")).to_numpy(float)
    forest = RandomForestClassifier(40, random_state=0)
    if share:
        chances = forest.fit(X, frame["label"]).predict_proba(X)
    else:
        chances = cross_val_predict(forest, X, frame["label"], cv=3, method="predict_proba")
    columns = {label: f"p_{label}" for label in sorted(frame["label"].unique())}
    frame = frame.assign(**dict(zip(columns.values(), chances.T, strict=True)))
    return Case(frame, ("in_sample_probabilities",), {"probability_columns": columns})


def two_spellings(frame, rng, share):
    frame = _noisy(frame, share, rng)
    codes = pd.Series(pd.factorize(frame["label"], sort=True)[0], frame.index).astype(str)
    labels = codes.mask(rng.random(len(frame)) < 0.4, codes + ".0")
    return Case(frame.assign(label=labels), ("spellings",))


def lost_columns(frame, rng, share):
    """A batch in which all but one of its reference's features arrive blank."""
    reference, batch = frame.iloc[::2], _noisy(frame.iloc[1::2], share, rng)
    lost = dict.fromkeys(frame.columns.drop("label")[1:], np.nan) if share else {}
    return Case(batch.assign(**lost), ("lost_columns",), {"reference": reference})


def strong_measurement(frame, rng, share):
    """It follows the label. Where labels are wrong, that makes it a leak."""
    frame = _noisy(frame, share, rng)
    reading = 10 * pd.factorize(frame["label"])[0] + rng.normal(size=len(frame))
    return Case(frame.assign(reading=reading), ("leak",))


ACCIDENTS = [
    loaded_twice,
    augmented,
    oversampled,
    bad_weeks,
    bad_source,
    failed_join,
    votes_beside_label,
    reason_for_one_class,
    own_probabilities,
    two_spellings,
    lost_columns,
    strong_measurement,
]
