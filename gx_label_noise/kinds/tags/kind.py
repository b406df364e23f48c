"""Tags, as the engine sees them."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Kind, Settings
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.tags.format import cells_in
from gx_label_noise.kinds.tags.judges import TagFit
from gx_label_noise.kinds.tags.vocabulary import Vocabulary

_ROWS_PER_LEVEL = 10
"""A column with fewer rows for each value settles a tag by chance."""
_LEAST_TAGGED_ROWS = 20
"""A tag that fewer rows have, or lack, is settled by chance."""


class TagKind(Kind):
    def copies(self, training: TrainingRows) -> list[Hashable]:
        """Columns of a few values that settle some tag in every row."""
        cells = cells_in(training.labels, self.format)
        given = Vocabulary.of(training.layout.label, cells).matrix(cells)
        common = given[:, np.minimum(given.sum(axis=0), (~given).sum(axis=0)) >= _LEAST_TAGGED_ROWS]
        return [
            name
            for name, (cell, names) in training.levels.items()
            if len(names) <= len(cell) / _ROWS_PER_LEVEL
            and pd.DataFrame(common).groupby(cell).mean().isin([0, 1]).all().any()
        ]

    def fit(self, training: TrainingRows, settings: Settings) -> Fit:
        return TagFit.of(training, settings)
