"""Tables whose signal lies in a few yes/no or category columns and nowhere else.

"80% of the rows with a good record say yes" may be chance, or 20% noise. Only a second source of
evidence on the same rows could tell which.
"""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.kinds.classes.cells import cells_of, guess_by_cell
from gx_label_noise.kinds.classes.rows import ClassRows

_MOST_CARRIERS = 3
"""More columns than this make enough combinations to vouch for each other."""
_MOST_TRIED = 8
"""The most important columns, among which the carriers are sought."""
_AS_GOOD = 0.9
"""The carriers must remove this share of the errors that the whole model removes."""
_LITTLE = 0.25
"""The other columns may remove at most this share of what the carriers do."""


def lone_carriers(training: ClassRows, disagrees: Array) -> list[Hashable]:
    """Those columns, if the table is one of these. `disagrees` is where the model doubts a label."""
    codes, discriminant = training.codes, training.discriminant
    baseline = len(codes) - np.bincount(codes).max()
    by_model = 1 - min(disagrees.sum(), np.sum(discriminant.guess() != codes)) / baseline
    others = sorted(training.levels, key=lambda name: -round(discriminant.importance(name), 6))
    others = others[:_MOST_TRIED]

    def by_cells(names: Sequence[Hashable]) -> float:
        cell = cells_of(training.levels[name].codes for name in names)
        return training.errors_removed(guess_by_cell(cell, codes))

    for size in range(1, min(_MOST_CARRIERS, len(others)) + 1):
        carriers = max(combinations(others, size), key=by_cells)
        removed = by_cells(carriers)
        by_the_rest = training.errors_removed(discriminant.guess(carriers))
        if removed > 0 and removed >= _AS_GOOD * by_model and by_the_rest <= _LITTLE * removed:
            return list(carriers)
    return []
