"""A quick guess at numbers, which also knows what another unit looks like."""

from collections.abc import Collection, Hashable

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.start import normal_scores, units_apart
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.linear_guess import LinearGuess


class NumberGuess(LinearGuess):
    """It guesses the labels' ranks."""

    shifts_by_category = True

    def __init__(self, training: TrainingRows, values: Array) -> None:
        super().__init__(training, normal_scores(values)[:, None])
        self._has_a_unit = values != 0
        logs = np.log(np.abs(np.where(self._has_a_unit, values, 1)))
        self._logs = np.where(self._has_a_unit, logs - logs.mean(), 0)[:, None]
        self._fitted_logs = self.fitted(self._logs)

    def signs_of_an_accident(self, without: Collection[Hashable]) -> list[Array]:
        residuals = self._logs - self.held_out(self._logs, self._fitted_logs, without)
        split = units_apart(residuals[:, 0], self._has_a_unit)
        return [split.smaller] if split else []
