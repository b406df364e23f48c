"""Exact repeats that chance cannot explain."""

import numpy as np

from gx_label_noise.detectors.arrays import Array

_BY_CHANCE = 0.02
"""A row that chance would draw less often than this, in a table of this size, repeats as a copy."""
_CLUSTERING = 10.0
"""Columns that go together, as in clusters, make chance repeats up to this many times as common."""


def are_copies(points: Array, counts: Array) -> Array:
    """For each distinct row, whether it repeats although chance would hardly repeat it.

    Chance draws each column on its own from the distinct rows. A few yes/no features repeat all the
    time, and each repeat is a real observation; twenty measurements repeat only by a bad join.
    """
    if counts.max() == 1:
        return np.zeros(len(points), bool)
    log_expected, seen = np.full(len(points), np.log(counts.sum())), set()
    for column in points.T:
        _, level, sizes = np.unique(column, return_inverse=True, return_counts=True)
        if (pattern := hash(sizes[level].tobytes())) in seen and len(sizes) < len(points) / 2:
            continue  # the same split of the rows again, such as a code beside its name
        seen.add(pattern)
        measured = len(sizes) > max(10, len(points) / 2) and points.shape[1] > 1
        log_expected += np.log((sizes[level] - measured + 1e-9) / len(points))
    is_rare = log_expected < np.log(_BY_CHANCE)
    by_chance = np.exp(log_expected[is_rare]).sum() / 2
    repeated = is_rare & (counts > 1)
    return np.asarray(repeated & (repeated.sum() > _CLUSTERING * by_chance))
