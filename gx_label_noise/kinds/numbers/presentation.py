"""How pages show numbers."""

from collections.abc import Callable
from functools import partial
from operator import or_
from typing import Any

import pandas as pd

from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import as_numbers
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.kinds.presentation import Entry, Presentation
from gx_label_noise.results.sections import MappedRow, Neighbourhoods


class _Numbers(Presentation):
    entry = Entry("Type a number", "Type a number, as in 12.5.", r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$")
    studio_control = "number"

    def entry_for(self, source: Source, layout: Layout) -> Entry:
        label = layout.label
        if source.select([label]).fold(lambda chunk, _: chunk[label].dtype.kind in "iu", or_):
            return Entry(
                "Type a whole number", "Type a whole number, as in 12.", r"^-?\d{1,18}(\.0*)?$"
            )
        return self.entry

    def overview(self, graded: pd.DataFrame, matrix: Array) -> dict[str, tuple[MappedRow, ...]]:
        graded = graded.dropna(subset="score")
        expected, given = (
            as_numbers(graded[name]).tolist() for name in ("suggested_label", "label")
        )
        places = zip(expected, given, graded["status"], strict=True)
        rows = (MappedRow(x, y, "", status == "suspect") for x, y, status in places)
        return {"given_and_expected": tuple(rows)}

    def charts(self, shown: Neighbourhoods) -> dict[str, Callable[[], Any]]:
        from gx_label_noise.kinds.numbers.chart import given_and_expected  # slow to import

        rows = shown.given_and_expected
        return {"expected": partial(given_and_expected, rows)} if rows else {}


PRESENTATION = _Numbers()
