"""Wrong labels that a plain fit would learn, each planted in a clean public table.

An accident takes the table and a generator. Between a tenth and a third of the labels then are wrong.
"""

import numpy as np
import pandas as pd

from benchmarks.large_accidents import shifted_mapping
from gx_label_noise.detectors import corrupt_labels


def _flipped(frame, rng):
    labels = corrupt_labels(frame["label"].to_numpy(object), 0.2, random_state=rng.integers(2**30))
    return frame.assign(label=labels)


def _codes(frame):
    return pd.factorize(frame["label"], sort=True)[0]


def _in_groups(frame, rng, size, spread):
    """Each of a few rows becomes a group of close rows, which share its label."""
    rows = _flipped(frame[:60], rng)
    rows = rows.loc[rows.index.repeat(size)]
    numbers = rows.select_dtypes("number")
    jitter = spread * numbers.std().to_numpy() * rng.normal(size=numbers.shape)
    return rows.assign(**(numbers + jitter))


def visits(frame, rng):
    rows = _in_groups(frame, rng, 9, 0.25)
    return rows.assign(hof=[f"h{number}" for number in rows.index]).reset_index(drop=True)


def episodes(frame, rng):
    rows = _in_groups(frame, rng, 14, 0.25).reset_index(drop=True)
    return rows.assign(zeit=pd.date_range("2025-05-01", periods=len(rows), freq="5s"))


def many_near_copies(frame, rng):
    return _in_groups(frame, rng, 30, 0.01).reset_index(drop=True)


def copied_with_a_new_measurement(frame, rng):
    rows = pd.concat([_flipped(frame[:150], rng)] * 3, ignore_index=True)
    return rows.assign(dauer=rng.normal(size=len(rows)))


def copied_exactly(frame, rng):
    return pd.concat([_flipped(frame[:150], rng)] * 3, ignore_index=True)


def copy_of_the_label(frame, rng):
    frame = _flipped(frame, rng)
    return frame.assign(kennung="k" + frame["label"])


def pair_that_gives_the_label(frame, rng):
    frame, key = _flipped(frame, rng), rng.integers(2, size=len(frame))
    other = (_codes(frame) + key) % frame["label"].nunique()
    return frame.assign(eins=key.astype(str).astype(object) + "a", zwei=[f"b{n}" for n in other])


def sum_that_gives_the_label(frame, rng):
    frame, parts = _flipped(frame, rng), rng.normal(size=(len(frame), 2))
    rest = _codes(frame) + rng.uniform(0.1, 0.9, len(frame)) - parts.sum(axis=1)
    return frame.assign(eins=parts[:, 0], zwei=parts[:, 1], drei=rest)


def label_in_a_note(frame, rng):
    frame = _flipped(frame, rng)
    words = np.array(["checked", "twice", "by", "hand", "late", "early", "again", "sent", "filed"])
    notes = [" ".join(rng.choice(words, 6)) for _ in frame.index]
    return frame.assign(
        notiz=[f"[class{n}] {t}" for n, t in zip(_codes(frame), notes, strict=True)]
    )


def label_in_an_embedding(frame, rng):
    frame = _flipped(frame, rng)
    centres = rng.normal(size=(frame["label"].nunique(), 8))
    return frame.assign(
        vektor=list(centres[_codes(frame)] + 0.1 * rng.normal(size=(len(frame), 8)))
    )


def filled_in_with_a_default(frame, rng):
    lost, numbers = rng.random(len(frame)) < 0.2, frame.select_dtypes("number")
    label = frame["label"].mask(lost, frame["label"].value_counts().index[-1])
    return frame.assign(**numbers.mask(pd.Series(lost), 0, axis=0), label=label)


def absorbed_class(frame, rng):
    kept, lost = frame["label"].value_counts().index[:2]
    is_moved = (frame["label"] == lost) & (rng.random(len(frame)) < 0.85)
    return frame.assign(label=frame["label"].mask(is_moved, kept))


def two_cases(frame, rng):
    labels = "c" + _flipped(frame, rng)["label"]
    return frame.assign(label=labels.mask(rng.random(len(frame)) < 0.4, labels.str.upper()))


def two_cases_of_right_labels(frame, rng):
    labels = "c" + frame["label"]
    return frame.assign(label=labels.mask(rng.random(len(frame)) < 0.3, labels.str.upper()))


def cut_at_the_comma(frame, rng):
    scaled = (frame["label"] * 1000 / frame["label"].quantile(0.75)).round()
    return frame.assign(label=scaled.mask(scaled >= 1000, scaled // 1000))


def small_factor(frame, rng):
    return frame.assign(label=frame["label"] * np.where(rng.random(len(frame)) < 0.35, 2.2046, 1))


def computed_from_the_label(frame, rng):
    labels = frame["label"].mask(rng.random(len(frame)) < 0.15, rng.permutation(frame["label"]))
    return frame.assign(label=labels, steuer=labels * rng.lognormal(0, 0.03, len(frame)))


def copy_of_the_number(frame, rng):
    frame = computed_from_the_label(frame, rng)
    return frame.assign(steuer=frame["label"] * 0.19)


def two_tags_swapped(frame, rng):
    one, other = frame["label"].explode().value_counts().index[:2]
    swapped = frame["label"].map(lambda tags: [{one: other, other: one}.get(t, t) for t in tags])
    return frame.assign(label=frame["label"].mask(rng.random(len(frame)) < 0.35, swapped))


def one_tag_dropped(frame, rng):
    tag = frame["label"].explode().value_counts().index[0]
    without = frame["label"].map(lambda tags: [each for each in tags if each != tag])
    return frame.assign(label=frame["label"].mask(rng.random(len(frame)) < 0.3, without))


def one_tag_renamed(frame, rng):
    tag = frame["label"].explode().value_counts().index[0]
    renamed = frame["label"].map(lambda tags: ["neu" if each == tag else each for each in tags])
    return frame.assign(label=frame["label"].mask(rng.random(len(frame)) < 0.45, renamed))


def count_of_the_tags(frame, rng):
    frame = one_tag_dropped(frame, rng)
    return frame.assign(anzahl=frame["label"].map(len))


def tags_shifted_in_part(frame, rng):
    shifted = shifted_mapping(frame["label"], rng)
    return frame.assign(label=frame["label"].mask(rng.random(len(frame)) < 0.3, shifted))


ACCIDENTS = {
    "class": [
        visits,
        episodes,
        many_near_copies,
        copied_with_a_new_measurement,
        copied_exactly,
        copy_of_the_label,
        pair_that_gives_the_label,
        sum_that_gives_the_label,
        label_in_a_note,
        label_in_an_embedding,
        filled_in_with_a_default,
        absorbed_class,
        two_cases,
        two_cases_of_right_labels,
    ],
    "number": [cut_at_the_comma, small_factor, computed_from_the_label, copy_of_the_number],
    "tags": [
        two_tags_swapped,
        one_tag_dropped,
        one_tag_renamed,
        count_of_the_tags,
        tags_shifted_in_part,
    ],
}
TABLES = {
    "class": ["banknote", "wisconsin", "authorship", "penguins", "wine"],
    "number": ["air_quality_co", "computers", "concrete", "openintro/bdims:wgt"],
    "tags": [
        "banknote in pairs",
        "twonorm in pairs",
        "authorship in pairs",
        "texture with parents",
    ],
}


def outcome_of_one_column(rng):
    """Right labels: most rows with a good record say yes, and nothing else matters."""
    frame = (
        pd.DataFrame(rng.normal(size=(1500, 3))).add_prefix("x").assign(good=rng.random(1500) < 0.5)
    )
    return frame.assign(label=rng.random(1500) < np.where(frame["good"], 0.88, 0.1))


def tag_that_most_of_a_group_has(rng):
    has = rng.random((1500, 4)) < 0.4
    frame = pd.DataFrame(7 * has + rng.normal(size=has.shape)).add_prefix("x")
    has[:, 0] &= rng.random(1500) < 0.7
    return frame.assign(label=[np.flatnonzero(row).tolist() for row in has])


def tags_swapped_between_separate_groups(rng):
    has = rng.random((420, 4)) < 0.4
    frame = pd.DataFrame(6.5 * has + rng.normal(size=has.shape)).add_prefix("x")
    has = np.where(rng.random((420, 1)) < 0.3, has[:, [1, 0, 2, 3]], has)
    return frame.assign(label=[np.flatnonzero(row).tolist() for row in has])


def label_before_a_wordy_text(rng):
    truth, endings = (
        rng.integers(3, size=240),
        ["an", "el", "in", "or", "us", "ax", "ey", "ip", "ow"],
    )
    texts = [
        " ".join(stem + end for end in rng.choice(endings, 6))
        for stem in np.array(["purr", "bark", "swim"])[truth]
    ]
    frame = _flipped(pd.DataFrame({"label": np.array(["cat", "dog", "eel"])[truth]}), rng)
    return frame.assign(text="[" + frame["label"] + "] " + texts)


MADE = [
    ("class", outcome_of_one_column, False),
    ("tags", tag_that_most_of_a_group_has, False),
    ("tags", tags_swapped_between_separate_groups, True),
    ("class", label_before_a_wordy_text, True),
]
"""Shapes that no public table has: each one's task, and whether it has wrong labels."""
