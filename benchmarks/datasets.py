"""The public data sets, found through GX_LABEL_NOISE_DATA."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("GX_LABEL_NOISE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def names(*folders):
    found = [p for folder in folders for p in sorted((DATA / folder).glob("*.csv.gz"))]
    if not found:
        raise SystemExit(f"No data sets in {DATA}. Set GX_LABEL_NOISE_DATA to their folder.")
    return [path.name.removesuffix(".csv.gz") for path in found]


def load(name):
    (path,) = DATA.glob(f"*/{name}.csv.gz")
    text = {"label": str, "true_label": str}
    return pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])


def load_standardised(name):
    """As in the paper: constant columns dropped, the rest standardised."""
    frame = load(name)
    X = frame.drop(columns="label").to_numpy(float)
    X = X[:, X.std(axis=0) > 0]
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), frame["label"].to_numpy(object)


def quality_names():
    return [name for name in names("paper", "extra") if name != "arcene"]


def load_cut(name, seed=0, rows=3000):
    """At most `rows` random rows, without the classes that have fewer than 10 of them."""
    frame = load(name)
    frame = frame.sample(min(rows, len(frame)), random_state=seed)
    sizes = frame["label"].map(frame["label"].value_counts())
    return frame[sizes >= 10].reset_index(drop=True)


def gaussian_classes(n, classes, apart, *, features=10, shares=None, seed=0):
    """Unit Gaussians whose centres are all `apart` from each other, in random directions."""
    generator = np.random.default_rng(seed)
    truth = generator.choice(classes, n, p=shares)
    centres = np.linalg.qr(generator.normal(size=(features, features)))[0][:classes]
    return generator.normal(size=(n, features)) + centres[truth] * apart / np.sqrt(2), truth


def margin_toy(seed, per_class=100):
    """Rosales et al.'s toy: two Gaussians, with five points of each moved to the other's centre."""
    generator = np.random.default_rng(seed)
    y = np.repeat([-1, 1], per_class)
    moved = np.tile(np.arange(per_class) < 5, 2)
    X = generator.normal(size=(len(y), 2)) * np.where(moved, 0.3, 1)[:, None]
    X[:, 0] += 2.5 * np.where(moved, -y, y)
    return X, y, moved
