"""Tags, as the engine sees them."""

from collections.abc import Hashable, Iterable
from itertools import islice

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Kind, Settings
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.linear_guess import LinearGuess
from gx_label_noise.kinds.suspicion import Suspicion
from gx_label_noise.kinds.tags.format import cells_in
from gx_label_noise.kinds.tags.judges import TagFit
from gx_label_noise.kinds.tags.vocabulary import Vocabulary

_ROWS_PER_LEVEL = 10
"""A column with fewer rows for each value settles a tag by chance."""
_LEAST_TAGGED_ROWS = 20
"""A tag that fewer rows have, or lack, is settled by chance."""


class TagKind(Kind):
    def copies(self, training: TrainingRows) -> list[Hashable]:
        """Columns of a few values that settle some tag in every row, or the number of tags."""
        given = self._matrix(training)
        is_common = np.minimum(given.sum(axis=0), (~given).sum(axis=0)) >= _LEAST_TAGGED_ROWS
        n_tags = pd.Series(map(len, cells_in(training.labels, self.format)))
        settled = pd.DataFrame(given[:, is_common])
        if len(n_tags) - n_tags.value_counts().max() >= _LEAST_TAGGED_ROWS:
            settled["n_tags"] = n_tags
        return [
            name
            for name, (cell, names) in training.levels.items()
            if len(names) <= len(cell) / _ROWS_PER_LEVEL
            and (settled.groupby(cell).nunique() == 1).all().any()
        ]

    def fit(self, training: TrainingRows, settings: Settings) -> Fit:
        return TagFit.of(training, settings)

    def quick_guess(self, training: TrainingRows) -> LinearGuess:
        return LinearGuess(training, self._matrix(training) * 1.0)

    def leak_suspicions(self, training: TrainingRows) -> Iterable[Suspicion]:
        return islice(self.quick_guess(training).leaks(), 2)

    def _matrix(self, training: TrainingRows) -> Array:
        cells = cells_in(training.labels, self.format)
        return Vocabulary.of(training.layout.label, cells).matrix(cells)
