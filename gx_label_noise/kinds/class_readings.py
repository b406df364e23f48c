"""Other ways to read a table's classes than the one that their fitted rate takes."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations

import numpy as np

from gx_label_noise.data.classes import Classes
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.findings import AMBIGUOUS_ROWS, Reading
from gx_label_noise.kinds.class_leaks import errors_removed, guess_by_columns
from gx_label_noise.kinds.guess import QuickGuess
from gx_label_noise.wording import name_some, percent

_LEAST_NOTED_RATE = 0.005
"""Below this rate it does not matter whether the errors may be chance."""
_CONCENTRATED = 1.5
"""A class has a place of its own if it is this many times commoner around its rows than in the table."""
_MOST_PREDICTORS = 3
"""More columns than this make enough combinations to vouch for each other."""
_MOST_TRIED = 8
"""The most important columns, among which the sole predictors are sought."""
_AS_GOOD = 0.9
"""The sole predictors must remove this share of the errors that the whole model removes."""
_LITTLE = 0.25
"""The other columns may remove at most this share of what the sole predictors do."""


def read_absorbed_classes(
    classes: Classes, codes: Array, label_chances: Array, rate: NoiseRate
) -> Iterator[Reading]:
    """A class that lost most of its rows to another still has a place of its own, where it is outnumbered.

    `label_chances` are those that each row has the label that it has, rightly or not.
    """
    sizes = np.bincount(codes)
    at_home = np.bincount(codes, label_chances) / sizes
    is_absorbed = (at_home < 0.5) & (at_home >= _CONCENTRATED * sizes / sizes.sum())
    if is_absorbed.any() and rate.known:
        lost = float(np.max(sizes * (1 / at_home - 1), where=is_absorbed, initial=0) / sizes.sum())
        why = (
            f"Most of the rows that look like {name_some(classes.values[is_absorbed].tolist())} have another "
            f"label. If that is no chance, about {percent(lost)} are wrong."
        )
        yield Reading(code=AMBIGUOUS_ROWS, why=why, low=rate.low, high=min(lost, 1.0))


def read_sole_predictors(
    training: TrainingRows, disagrees: Array, rate: NoiseRate
) -> Iterator[Reading]:
    """That 80% of the rows with a good record say yes may be chance, or 20% noise.

    Only a second source of evidence on the same rows could tell which.
    """
    matters = rate.known and rate.estimate >= _LEAST_NOTED_RATE and not training.probabilities
    if matters and training.levels and (columns := _find_sole_predictors(training, disagrees)):
        why = (
            f"Only {name_some(columns)} says anything about the label, so labels that differ among rows "
            "with the same value may be chance and not errors."
        )
        yield Reading(code="chance_or_noise", why=why, low=0.0, high=rate.high - rate.estimate)


def _find_sole_predictors(training: TrainingRows, disagrees: Array) -> list[Hashable]:
    """Up to three columns of few values that hold all the signal. `disagrees` is where a fit doubts a label."""
    codes, guess = training.codes, training.once(QuickGuess)
    by_model = max(errors_removed(guess.contradicts(()), codes), errors_removed(disagrees, codes))
    candidates = guess.by_importance(training.levels)[:_MOST_TRIED]

    def by_cells(names: Sequence[Hashable]) -> float:
        return errors_removed(guess_by_columns(training, names) != codes, codes)

    for size in range(1, min(_MOST_PREDICTORS, len(candidates)) + 1):
        columns = max(combinations(candidates, size), key=by_cells)
        removed, by_the_rest = by_cells(columns), errors_removed(guess.contradicts(columns), codes)
        if removed > 0 and removed >= _AS_GOOD * by_model and by_the_rest <= _LITTLE * removed:
            return list(columns)
    return []
