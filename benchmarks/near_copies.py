"""Near copies beside Datalab's near-duplicate check: python -m benchmarks.near_copies."""

import contextlib
import io

import numpy as np
import pandas as pd

from benchmarks.datasets import gaussian_classes, load
from benchmarks.measure import timed
from benchmarks.output import show
from gx_label_noise import audit_labels

KINDS = ("numbers", "text", "embeddings")
SHARE = 0.05


def generated(kind, n_rows, rng):
    X, labels = gaussian_classes(n_rows, 3, 4, features=384 if kind == "embeddings" else 12)
    if kind == "text":
        words = np.array(
            [
                f"{a}{b}{c}{d}"
                for a in "bdfgklmnpr"
                for b in "aeiou"
                for c in "nrstl"
                for d in "aeiou"
            ]
        )
        chances = 1 / np.arange(3, len(words) + 3)
        texts = [
            " ".join(rng.choice(words, rng.integers(20, 60), p=chances / chances.sum())) for _ in X
        ]
        return pd.DataFrame({"text": texts, "label": labels})
    frame = (
        pd.DataFrame({"vector": list(X)})
        if kind == "embeddings"
        else pd.DataFrame(X).add_prefix("x")
    )
    return frame.assign(label=labels)


def altered(column, rng):
    """Numbers move by 1% to 10% of their spread, vectors by 2% to 30%, and texts lose one or two words."""
    if column.dtype.kind == "f":
        return column + column.std() * rng.normal(size=len(column)) * rng.uniform(
            0.01, 0.1, len(column)
        )
    if isinstance(column.iloc[0], str):
        return column.str.split().map(
            lambda w: " ".join(np.delete(w, rng.integers(len(w), size=2)))
        )
    return column.map(lambda vector: vector + rng.normal(0, rng.uniform(0.02, 0.3), len(vector)))


def copied(frame, rng):
    """The table with near copies of some rows at its end, and each row's original."""
    chosen = rng.choice(len(frame), round(SHARE * len(frame)), replace=False)
    copies = frame.iloc[chosen]
    copies = copies.assign(
        **{name: altered(copies[name], rng) for name in frame.columns.drop("label")}
    )
    return pd.concat([frame, copies], ignore_index=True), np.r_[np.arange(len(frame)), chosen]


def with_copies(kind, n_rows, rng):
    return copied(generated(kind, n_rows, rng), rng)


def datalab(frame):
    from cleanlab import Datalab

    from benchmarks import peer

    X = np.array(frame["vector"].tolist()) if "vector" in frame else peer.features(frame)
    with contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"row": np.arange(len(X))})
        lab.find_issues(features=X, issue_types={"near_duplicate": {}})
    return lab.get_issues("near_duplicate")["is_near_duplicate_issue"].to_numpy()


def ours(frame):
    return frame.index.isin(audit_labels(frame, "label").near_copies.index)


def main():
    rng, lines = np.random.default_rng(0), {}
    tables = {f"Generated {kind}": generated(kind, 20_000, rng) for kind in KINDS}
    tables |= {
        name: load(name).drop(columns="true_label", errors="ignore")
        for name in ("waveform", "texture", "ag_news", "amazon_is_book")
    }
    ours(with_copies("numbers", 300, rng)[0])  # loads the compiled kernels
    for name, table in tables.items():
        frame, original = copied(
            table if "vector" in table else table.drop_duplicates(table.columns.drop("label")), rng
        )
        has_copy, lines[name] = np.bincount(original)[original] > 1, {"Rows": f"{len(frame):,}"}
        for tool, find in (("", ours), ("Datalab's ", datalab)):
            with timed() as watch:
                found = find(frame)
            figures = {
                "precision": has_copy[found].mean(),
                "recall": found[has_copy].mean(),
                "seconds": watch.seconds,
            }
            lines[name] |= {
                f"{tool}{key}".capitalize(): f"{value:.2f}" for key, value in figures.items()
            }
    show("Near copies", pd.DataFrame(lines).T)


if __name__ == "__main__":
    main()
