"""One tag under two names, as after a renaming that reached only some of the rows."""

import numpy as np

from gx_label_noise.detectors.arrays import Array

_LEAST_ROWS = 10
"""Rarer tags are hard to tell apart whatever they mean."""
_ALIKE = 0.5
"""Only tags whose predictions correlate this much are compared."""
_WELL_PREDICTED = 0.75
"""The correlation between having either tag and its prediction. Below it, no pair can be told apart."""
_TOLD_APART = 0.3
"""The correlation, among the rows with either tag, from which the features do tell which it is."""


def twins_among(tags: Array, chances: Array) -> list[tuple[int, int]]:
    """Pairs that never share a row, and that the features predict well only as one. The rarer comes second.

    Both arguments are (rows, tags), and `chances` are held out.
    """
    counts = tags.sum(axis=0)
    centred = chances - chances.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-12
    never_together = tags.T.astype(np.float32) @ tags.astype(np.float32) == 0
    are_common = np.minimum.outer(counts, counts) >= _LEAST_ROWS
    candidates = np.triu(never_together & are_common & (centred.T @ centred > _ALIKE), 1)

    twins = []
    for one, other in np.argwhere(candidates).tolist():
        either = tags[:, one] | tags[:, other]
        as_one = _correlation(either, chances[:, one] + chances[:, other])
        apart = _correlation(tags[either, one], (chances[:, one] - chances[:, other])[either])
        if as_one >= _WELL_PREDICTED and apart < _TOLD_APART:
            twins.append((one, other) if counts[one] >= counts[other] else (other, one))
    return twins


def _correlation(marks: Array, predicted: Array) -> float:
    return float(np.corrcoef(marks, predicted)[0, 1]) if marks.std() and predicted.std() else 0.0
