"""A quantity for each row: how it is read, spelled and shown."""

from collections.abc import Hashable, Sequence
from decimal import Decimal
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.data.classes import numbers_in
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import as_numbers
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.errors import normal_scores
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.kinds.base import Entry, Kind
from gx_label_noise.kinds.number_judge import fit_numbers
from gx_label_noise.results.sections import MappedRow
from gx_label_noise.wording import spell

_SAME_ORDER = 0.9999
"""The rank correlation of a column that copies the label. It allows for ties that rounding made."""
_FLOAT32 = np.finfo(np.float32)
_FLOAT32_LENGTH = 11
"""No float32 needs more characters than this, so a longer text holds digits that widening made up."""


class NumberKind(Kind):
    task = "number"
    parses_numbers = True
    suggests_estimates = True
    shifts_by_category = True
    studio_control = "number"

    def texts(self, labels: pd.Series) -> Array:
        """To the 15 digits that a spreadsheet keeps."""
        return np.array(["" if np.isnan(n) else _spelled(n) for n in numbers_in(labels)], object)

    def is_present(self, labels: pd.Series) -> Array:
        return np.asarray(~np.isnan(numbers_in(labels)))

    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        return f"cast({text} as double)"

    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        read = [_spelled(_typed(text)) if np.isfinite(_typed(text)) else text for text in typed]
        return np.array(read, object)

    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        finite = [text for text in texts if np.isfinite(_typed(text))]
        if any(isinstance(cell, Decimal) for cell in labels.dropna()[:1]):
            return {text: Decimal(text) for text in finite}
        if labels.dtype.kind in "iu":
            return {text: int(float(text)) for text in finite if float(text).is_integer()}
        return {text: float(text) for text in finite}

    def valid(self, labels: pd.Series) -> str:
        return f"Write a {'whole ' * (labels.dtype.kind in 'iu')}number, with no thousands mark."

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        return pd.Series(as_numbers(values))

    fit = staticmethod(fit_numbers)

    def targets(self, training: TrainingRows) -> Array:
        return normal_scores(numbers_in(training.labels))[:, None]

    def find_copies(self, training: TrainingRows) -> list[Hashable]:
        """Columns that rise and fall exactly with the label, as its logarithm does."""
        ranks, copies = stats.rankdata(numbers_in(training.labels)), []
        for column in training.features:
            if column.role == "number" and np.ptp(ranks):
                own = stats.rankdata(training.matrix[:, training.spans[column.name].start])
                if np.ptp(own) and abs(np.corrcoef(own, ranks)[0, 1]) > _SAME_ORDER:
                    copies.append(column.name)
        return copies

    def entry(self, source: Source, label: Hashable) -> Entry:
        if source.select([label]).fold(lambda chunk, _: chunk[label].dtype.kind in "iu", or_):
            pattern = r"^-?\d{1,18}(\.0*)?$"
            return Entry("Type a whole number", "Type a whole number, as in 12.", pattern)
        pattern = r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$"
        return Entry("Type a number", "Type a number, as in 12.5.", pattern)

    def overview(self, graded: pd.DataFrame, matrix: Array) -> dict[str, tuple[MappedRow, ...]]:
        graded = graded.dropna(subset="score")
        expected, given = (as_numbers(graded[n]).tolist() for n in ("suggested_label", "label"))
        places = zip(expected, given, graded["status"], strict=True)
        rows = (MappedRow(x, y, "", status == "suspect") for x, y, status in places)
        return {"given_and_expected": tuple(rows)}


def _typed(text: str) -> float:
    """A spreadsheet may have saved it with a decimal comma, but a comma before three digits reads two ways."""
    has_decimal_comma = text.count(",") == 1 and len(text.strip().partition(",")[2]) != 3
    try:
        return float(text.replace(",", ".") if has_decimal_comma else text)
    except ValueError:
        return np.nan


def _spelled(number: float) -> str:
    """A float32 that was widened, as 0.1 is to 0.100000001490116, is spelled as a file would hold it."""
    digits = f"{number:.15g}"
    if len(digits) > _FLOAT32_LENGTH and float(_FLOAT32.tiny) < abs(number) < float(_FLOAT32.max):
        narrow = np.float32(number)
        if f"{float(narrow):.15g}" == digits and not float(narrow).is_integer():
            digits = str(narrow)
    return spell(float(digits))
