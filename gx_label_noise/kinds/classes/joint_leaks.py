"""Several columns that give the label away together, as the votes that it was counted from do."""

import warnings
from collections.abc import Hashable
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from gx_label_noise.data.classes import class_key
from gx_label_noise.features.roles import WIDE_ROLES
from gx_label_noise.kinds.classes.cells import cells_of, guess_by_cell
from gx_label_noise.kinds.classes.leaks import MIN_ROWS, SEARCHED_ROWS
from gx_label_noise.kinds.classes.rows import ClassRows

_MOST_COLUMNS = 9
"""Labels are seldom counted or summed from more columns than this."""
_MOST_PAIRED = 16
"""Every pair of this many columns is tried, which makes 120 tries."""
_NEARLY_EXACT = 0.975
"""The share of a blind guess's errors that a rule must remove. It allows for ties and rounding."""
_ROWS_PER_PARAMETER = 8
"""With fewer rows, a weighted sum can fit any labels."""
_FITTED_ROWS = 1500
"""Enough to show an exact rule, and quick to fit several times."""
_ROW_WEIGHT = 1000.0
"""Weakens the penalty, whose own parameter is `C` before scikit-learn 1.10 and `alpha` from then on."""


def find_joint_leak(training: ClassRows) -> tuple[list[Hashable], bool]:
    """The fewest columns that some rule needs to give the label, and whether each has few values."""
    training = training.first(SEARCHED_ROWS)
    if len(training.codes) < MIN_ROWS or len(training.features) < 3:
        return [], False
    narrow = [c.name for c in training.features if c.role not in (*WIDE_ROLES, "date")]
    ranked = sorted(narrow, key=lambda name: -round(training.discriminant.importance(name), 6))
    most_levels = 2 * (training.codes.max() + 1) + 6
    discrete = [
        name
        for name in ranked
        if name in training.levels and len(training.levels[name].names) <= most_levels
    ]
    found = _votes(training, discrete) or _pair(training, discrete) or _sum(training, discrete)
    found = found or _sum(training, ranked)
    return found, set(found) <= set(discrete)


def _votes(training: ClassRows, discrete: list[Hashable]) -> list[Hashable]:
    """Columns that hold classes, and whose commonest value is the label."""
    labels = np.array([class_key(value) for value in training.classes.values], object)
    votes = {}
    for name in discrete:
        cell, names = training.levels[name]
        vote = pd.Index(labels).get_indexer([class_key(text) for text in names])[cell]
        cast = vote >= 0
        holds_classes = (cast | (names[cell] == "")).all()
        if (
            holds_classes
            and np.mean(vote[cast] != training.codes[cast]) < 0.8 * training.chance_error
        ):
            votes[name] = vote[:, None] == np.arange(len(labels))
    if len(votes) < 2:
        return []
    tally = np.sum(list(votes.values()), axis=0)
    own = tally[np.arange(len(tally)), training.codes]
    return list(votes) if np.mean(own == tally.max(axis=1)) >= _NEARLY_EXACT else []


def _pair(training: ClassRows, discrete: list[Hashable]) -> list[Hashable]:
    """Two columns whose combination is the label, though neither need say anything alone."""
    for pair in combinations(discrete[:_MOST_PAIRED], 2):
        cell = cells_of(training.levels[name].codes for name in pair)
        if training.errors_removed(guess_by_cell(cell, training.codes)) >= _NEARLY_EXACT:
            return list(pair)
    return []


def _sum(training: ClassRows, ranked: list[Hashable]) -> list[Hashable]:
    """The leading columns, if a weighted sum of them decides the label."""
    training = training.first(_FITTED_ROWS)
    most = min(_MOST_COLUMNS, len(ranked), len(training.features) - 1)
    found: list[Hashable] = []
    for size in range(most, 1, -1):
        X = np.hstack([training.matrix[:, training.spans[name]] for name in ranked[:size]])
        if X.shape[1] * training.codes.max() * _ROWS_PER_PARAMETER > len(X):
            continue
        with warnings.catch_warnings():
            # An exact rule has no finite optimum.
            warnings.simplefilter("ignore", ConvergenceWarning)
            weights = np.full(len(X), _ROW_WEIGHT)
            model = LogisticRegression(max_iter=60).fit(X, training.codes, weights)
        if training.errors_removed(model.predict(X)) < _NEARLY_EXACT:
            break
        found = ranked[:size]
    return found
