"""A table of prices and one of tags, each with its true labels."""

import numpy as np
import pandas as pd

from benchmarks.planting import wrong_tags

TAGS = np.array(["folk", "jazz", "live", "rock", "solo"])


def features(n_rows):
    generator = np.random.default_rng(3)
    frame = pd.DataFrame(generator.normal(size=(n_rows, 4)).round(3)).add_prefix("x")
    return frame.assign(id=[f"r{n:03d}" for n in range(n_rows)]), generator


def prices(n_rows=400):
    """Skewed, with a spread that grows. Of the first 24, half are in cents and half are zero."""
    frame, generator = features(n_rows)
    spread = 0.05 + 0.05 * (frame["x2"] > 0)
    truth = np.exp(
        5 + 0.6 * frame["x0"] + 0.3 * frame["x1"].abs() + spread * generator.normal(size=n_rows)
    ).round(1)
    factor = np.r_[[100] * 12, [0] * 12, [1] * (n_rows - 24)]
    return frame.assign(label=(truth * factor).round(1)), truth


def tagged(n_rows=500, share=0.1):
    """`solo` goes with `live`, which the features say nothing of."""
    frame, generator = features(n_rows)
    signs = generator.random((n_rows, 3)) < 0.35
    frame[["x0", "x1", "x2"]] += 7 * signs
    live = generator.random(n_rows) < 0.3
    truth = np.c_[signs[:, :2], live, signs[:, 2], live]
    given, true = (
        pd.Series([TAGS[row].tolist() for row in t])
        for t in (wrong_tags(truth, share, generator), truth)
    )
    return frame.round(3).assign(label=given), true
