"""Which of a table's tags are judged, and its lists as a matrix."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from gx_label_noise.data.classes import MIN_CLASS_ROWS, spelling_groups
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.tags.detector import MAX_TAGS
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.base import LEAST_ROWS
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import name_some

Cell = dict[str, Any]
"""One row's tags: each tag's value, by its text."""

_USUAL_SEPARATORS = "|;,/+& "


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The tags that are judged, and the texts of those that too few rows have, or lack."""

    tags: Cell
    rare: list[str]

    @classmethod
    def of(cls, label: Hashable, cells: list[Cell]) -> "Vocabulary":
        require_split(label, cells)
        counts = Counter(text for cell in cells for text in cell)
        most = len(cells) - MIN_CLASS_ROWS
        judged = sorted(text for text, n in counts.items() if MIN_CLASS_ROWS <= n <= most)
        if not 0 < len(judged) <= MAX_TAGS or len(cells) < LEAST_ROWS:
            raise LabelAuditError(
                f"The label {label!r} has {len(judged):,} tags that at least {MIN_CLASS_ROWS} rows have and as many "
                f"lack, in {len(cells):,} rows. It takes 1 to {MAX_TAGS} such tags, and at least {LEAST_ROWS} rows. "
                "Judge a small batch by a reference.",
                "few_classes",
            )
        value_of = values_in(cells)
        return cls({text: value_of[text] for text in judged}, sorted(counts.keys() - set(judged)))

    @property
    def findings(self) -> list[Finding]:
        findings = []
        if self.rare:
            named = name_some(self.rare, 25)
            message = (
                f"Tags that under {MIN_CLASS_ROWS} rows have, or lack, were not judged: {named}."
            )
            findings.append(Finding("small_classes", message))
        if groups := spelling_groups([*self.tags, *self.rare]):
            listed = "; ".join(map(name_some, groups[:10]))
            findings.append(
                Finding(
                    "spellings",
                    f"These were kept apart, but look like spellings of one tag: {listed}.",
                )
            )
        return findings

    def matrix(self, cells: list[Cell]) -> Array:
        """(rows, tags) which rows have each judged tag."""
        place_of = {text: place for place, text in enumerate(self.tags)}
        given = np.zeros((len(cells), len(self.tags)), bool)
        for row, cell in enumerate(cells):
            given[row, [place_of[text] for text in cell if text in place_of]] = True
        return given

    def marked(self, marks: Array) -> list[Any]:
        return list(compress(self.tags.values(), marks))

    def lists(self, matrix: Array) -> Array:
        return np.fromiter(map(self.marked, matrix), object, len(matrix))

    def corrected(self, cell: Cell, switch: Array) -> list[Any]:
        """A row's tags with some switched. It keeps any tags that are not judged."""
        switched = {text: self.tags[text] for text in compress(self.tags, switch)}
        return [
            tag for text, tag in (cell | switched).items() if (text in cell) != (text in switched)
        ]


def values_in(cells: list[Cell]) -> Cell:
    return {text: tag for cell in cells for text, tag in cell.items()}


def require_split(label: Hashable, cells: list[Cell], known: Cell | None = None) -> None:
    """With the wrong separator every list is read as one tag, and most errors cannot be seen."""
    if any(len(cell) > 1 for cell in cells):
        return
    texts = values_in(cells).keys()
    alone = texts | (known or {}).keys()
    for mark in _USUAL_SEPARATORS:
        joined = [t for t in texts if mark in t and set(map(str.strip, t.split(mark))) <= alone]
        if joined := sorted(set(joined) - (known or {}).keys()):
            raise LabelAuditError(
                f"No row of {label!r} has two tags, yet {name_some(joined, 3)} joins other tags by "
                f"{mark!r}. Give that as {option('tag_separator')}, or check them as classes.",
                "not_tags",
            )
