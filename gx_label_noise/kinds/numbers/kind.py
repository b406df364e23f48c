"""Numbers, as the engine sees them."""

from collections.abc import Hashable, Iterable
from itertools import islice

import numpy as np
from scipy import stats

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import LEAST_ROWS, Kind, Settings
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.numbers.format import numbers_in
from gx_label_noise.kinds.numbers.guess import NumberGuess
from gx_label_noise.kinds.numbers.judges import NumberFit
from gx_label_noise.kinds.suspicion import Suspicion
from gx_label_noise.naming import setting
from gx_label_noise.wording import count_of

_LEAST_VALUES = 3
"""Two values are classes."""
_SAME_ORDER = 0.9999
"""The rank correlation of a column that copies the label. It allows for ties that rounding made."""


class NumberKind(Kind):
    def copies(self, training: TrainingRows) -> list[Hashable]:
        """Columns that rise and fall exactly with the label, as its logarithm does."""
        ranks, copies = stats.rankdata(numbers_in(training.labels)), []
        for column in training.features:
            if column.role == "number" and np.ptp(ranks):
                own = stats.rankdata(training.matrix[:, training.spans[column.name].start])
                if np.ptp(own) and abs(np.corrcoef(own, ranks)[0, 1]) > _SAME_ORDER:
                    copies.append(column.name)
        return copies

    def fit(self, training: TrainingRows, settings: Settings) -> Fit:
        values = numbers_in(training.labels)
        n_values = len(np.unique(values))
        if len(values) < LEAST_ROWS or n_values < _LEAST_VALUES:
            raise LabelAuditError(
                f"The label {training.layout.label!r} has {count_of(n_values, 'different value')} in "
                f"{count_of(len(values), 'row')}; it takes at least {_LEAST_VALUES} in {LEAST_ROWS}. Check the data "
                f"and any filter on it, give a reference, or for two values give {setting('task', 'class')}.",
                "few_classes",
            )
        return NumberFit.of(training, values, settings)

    def quick_guess(self, training: TrainingRows) -> NumberGuess:
        return NumberGuess(training, numbers_in(training.labels))

    def leak_suspicions(self, training: TrainingRows) -> Iterable[Suspicion]:
        return islice(self.quick_guess(training).leaks(), 2)
