"""How pages show classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.values import as_text
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.kinds.presentation import Entry, Presentation
from gx_label_noise.results.sections import MappedRow, Neighbourhoods


class _Classes(Presentation):
    entry = Entry("Type or pick a class", "Type enough to match one class.")
    rates_title = "Wrong labels by class"
    rates_note = "Of the rows given each label, the share that is wrong."
    marks_other_labels = True

    def overview(self, graded: pd.DataFrame, matrix: Array) -> dict[str, tuple[MappedRow, ...]]:
        from gx_label_noise.kinds.classes.row_map import flattened  # slow to import

        places, suspect = np.transpose(flattened(matrix)).tolist(), graded["status"] == "suspect"
        return {"map": tuple(map(MappedRow, *places, as_text(graded["label"]), suspect.tolist()))}

    def charts(self, shown: Neighbourhoods) -> dict[str, Callable[[], Any]]:
        from gx_label_noise.kinds.classes.row_map import row_map  # slow to import

        return {"map": partial(row_map, shown.map)} if shown.map else {}


PRESENTATION = _Classes()
