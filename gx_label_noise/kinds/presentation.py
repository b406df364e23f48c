"""How pages show one kind of label, and how a reviewer corrects it. It needs a result and no model."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pandas as pd

from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.results.sections import MappedRow, Neighbourhoods

if TYPE_CHECKING:
    from gx_label_noise.report.plotting import Chart

_FOLDERS = {"class": "classes", "number": "numbers", "tags": "tags"}


class Entry(NamedTuple):
    """How a reviewer types a correction.

    Attributes:
        hint: Shown when what was typed is not valid.
        pattern: A JavaScript regular expression for a valid number. Without one, a class must match.
        tags: The tags to pick from, in place of typing.
    """

    placeholder: str
    hint: str
    pattern: str | None = None
    tags: tuple[str, ...] = ()


class Presentation:
    """Each kind's folder has a module `presentation`, with a subclass's instance as `PRESENTATION`.

    Attributes:
        rates_title, rates_note: The heading of the chart of rates, and the line below it.
        marks_other_labels: Whether a neighbour with another label is worth marking.
        studio_control: The type of Label Studio's control for it.
    """

    entry: ClassVar[Entry]
    rates_title: ClassVar[str] = "Wrong labels"
    rates_note: ClassVar[str] = ""
    marks_other_labels: ClassVar[bool] = False
    studio_control: ClassVar[str] = "choices"

    def entry_for(self, source: Source, layout: Layout) -> Entry:
        """It takes only corrections that this table's column can hold."""
        return self.entry

    def overview(self, graded: pd.DataFrame, matrix: Array) -> dict[str, tuple[MappedRow, ...]]:
        """Fields of `Neighbourhoods` that place some graded rows on a chart. `matrix` is their features."""
        return {}

    def charts(self, shown: Neighbourhoods) -> dict[str, Callable[[], "Chart"]]:
        """What draws those fields, by each chart's name."""
        return {}


def presentation_of(task: str) -> Presentation:
    module = import_module(f"gx_label_noise.kinds.{_FOLDERS[task]}.presentation")
    presentation: Presentation = module.PRESENTATION
    return presentation
