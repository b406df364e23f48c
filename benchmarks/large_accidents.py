"""Large accidents in every kind of label, and the tables that they are planted in.

An accident takes labels and a generator, and gives every row a wrong label. A placement then chooses
the rows that keep it. Columns get names that are not English, so that no name gives the accident away.
"""

import numpy as np
import pandas as pd

from benchmarks.datasets import DATA
from benchmarks.public_tables import table

SHARES = (0.1, 0.2, 0.4)
PLACEMENTS = ("at random", "by segment", "by date")
TABLES = {
    ("class", "tuning"): {3000: ["optdigits"], 400: ["texture", "twonorm", "dslabs/olive:area"]},
    ("class", "held out"): {3000: ["penbased"], 400: ["authorship", "banknote", "soybean"]},
    ("number", "tuning"): {
        3000: ["diamonds"],
        400: ["air_quality_co", "modeldata/biomass:HHV", "openintro/nycflights:arr_delay"],
    },
    ("number", "held out"): {
        3000: ["modeldata/deliveries:time_to_delivery"],
        400: ["computers", "openintro/bdims:wgt", "modeldata/car_prices:Price"],
    },
    ("tags", "tuning"): {
        3000: ["optdigits in pairs"],
        400: ["texture with parents", "banknote in pairs", "emotions"],
    },
    ("tags", "held out"): {
        3000: ["penbased with parents"],
        400: ["authorship in pairs", "satellite with parents", "yeast_functions"],
    },
    ("votes", "tuning"): {3000: ["dog", "rte"], 400: ["dog", "rte"]},
    ("votes", "held out"): {
        3000: ["amazon_is_book", "weather_sentiment"],
        400: ["amazon_is_book", "web"],
    },
}


def _with_tags(name):
    """Public tables of tags are few and weak, so tables of classes also lend their features.

    In pairs, two rows stand side by side and each lends a tag. With parents, a class is a tag, and so is
    the group of classes that it belongs to.
    """
    source, _, how = name.partition(" ")
    if not how:
        return table(name, "tags")
    frame = table(source, "class").sample(frac=1, random_state=0).reset_index(drop=True)
    classes = frame.pop("label")
    if how == "with parents":
        parents = pd.factorize(classes, sort=True)[0] // 3
        return frame.assign(
            label=[[c, f"group {p}"] for c, p in zip(classes, parents, strict=True)]
        )
    other = np.random.default_rng(0).permutation(len(frame))
    pairs = frame.join(frame.iloc[other].reset_index(drop=True), rsuffix="_2")
    return pairs.assign(
        label=[[f"a{a}", f"b{b}"] for a, b in zip(classes, classes[other], strict=True)]
    )


def clean_table(task, name, n_rows):
    if task == "votes":
        votes = pd.read_csv(DATA / "votes" / f"{name}.votes.csv.gz", dtype={"label": str})
        items = votes["item"].drop_duplicates().sample(frac=1, random_state=0)
        return votes.set_index("item").loc[items].reset_index()[:n_rows]
    frame = _with_tags(name) if task == "tags" else table(name, task)
    frame = frame.sample(min(n_rows, len(frame)), random_state=0).reset_index(drop=True)
    names = frame.columns.drop("label")
    return frame.rename(columns={name: f"merkmal_{place}" for place, name in enumerate(names)})


def other_rows(labels, rng):
    return pd.Series(np.roll(labels.to_numpy(), 1 + rng.integers(len(labels) - 1)))


def shifted_mapping(labels, rng):
    known = sorted(labels.explode().dropna().unique())
    following = dict(zip(known, np.roll(known, 1).tolist(), strict=True))
    return labels.map(
        lambda cell: [*map(following.get, cell)] if isinstance(cell, list) else following[cell]
    )


def careless(labels, rng):
    known = np.array(sorted(labels.unique()), object)
    return pd.Series(
        known[
            (np.searchsorted(known, labels) + rng.integers(1, len(known), len(labels))) % len(known)
        ]
    )


def default_class(labels, rng):
    return pd.Series([labels.value_counts().index[-1]] * len(labels))


def other_unit(labels, rng):
    return labels * rng.choice([1000, 100, 10, 0.01, 0.001])


def default_number(labels, rng):
    return pd.Series([rng.choice([0.0, -99.0, 999.0])] * len(labels))


def emptied(labels, rng):
    return pd.Series([[]] * len(labels))


ACCIDENTS = {
    "class": [careless, shifted_mapping, default_class],
    "number": [other_unit, default_number, other_rows],
    "tags": [other_rows, shifted_mapping, emptied],
    "votes": [careless, shifted_mapping, default_class],
}


def planted(clean, accident, placement, share, seed):
    """The table with the accident, and which rows it made wrong. A larger share holds a smaller one's rows."""
    rng = np.random.default_rng(seed)
    spoilt, rank, frame = (
        accident(clean["label"], rng),
        rng.permutation(len(clean)) / len(clean),
        clean.copy(),
    )
    if placement == "by segment" and "annotator" in clean:
        order = rng.permutation(clean["annotator"].unique())
        place = pd.Index(order).get_indexer(clean["annotator"])
        rank = np.argsort(np.argsort(place, kind="stable")) / len(clean)
    elif placement == "by segment":
        frame["proveedor"] = np.array(list("QWERTZUIOP"))[(rank * 10).astype(int)]
    elif placement == "by date":
        frame["erfasst_am"] = pd.Timestamp("2025-06-30") - pd.to_timedelta(
            (rank * 90).round(3), "D"
        )
    frame["label"] = clean["label"].mask(rank < share, spoilt)
    spelled = (
        labels.map(lambda c: sorted(c) if isinstance(c, list) else c)
        for labels in (frame["label"], clean["label"])
    )
    return frame, np.not_equal(*spelled).to_numpy(bool)
