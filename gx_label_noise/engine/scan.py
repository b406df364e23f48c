"""A scan statistic: among the rows that one column can single out, where are labels contradicted most?"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.data.layout import a_stretch, some_values
from gx_label_noise.data.values import as_numbers, as_seconds, as_text
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.roles import Column, is_named_for_the_record
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.wording import name_some, spell

_BINS = 24
"""A range is cut into this many equal parts, so that a spot of 4% of the rows can be seen."""
_LARGEST_SPOT = 0.6
"""Of the rows. The errors of a larger spot would be the rule, and could not be told from it."""
_LEAST_GAP = 0.1
"""A spot has at least this much more of its labels contradicted. A smaller excess hides little."""
_WHOLE = 0.95
"""An accident strikes this much of a spot, whose bins do not end exactly where it does."""
_BY_CHANCE = 1e-4
"""The share of honest tables that may show a spot, after Bonferroni's correction."""


class Partition(NamedTuple):
    """Rows cut into cells by one column. A spot is some cells or, if they are ordered, a run of them.

    Attributes:
        describe, quote: Say where some cells are: for any message, and with the column's own values.
    """

    cell: Array
    describe: Callable[[Array], str]
    quote: Callable[[Array], str] | None = None
    ordered: bool = False


class Spot(NamedTuple):
    """`gap` is the share of its labels that are contradicted, less that share elsewhere.

    Attributes:
        quoted: For a report alone, as it quotes cells.
    """

    rows: Array
    gap: float
    strength: float
    sentence: str
    quoted: str | None


def partitions_of(training: TrainingRows, column: Column) -> Iterator[Partition]:
    name, values = column.name, training.values(column.name)
    if name in training.levels:
        yield _by_level(repr(name), *training.levels[name])
    if column.role == "date":
        times = pd.Series(pd.to_datetime(np.clip(as_seconds(values), -9e9, 9e9), unit="s"))
        yield _by_range(name, times)
        yield _by_level(f"the day of {name!r}", *pd.factorize(times.dt.floor("D"), sort=True))
        yield _by_level(f"the weekday of {name!r}", *pd.factorize(times.dt.day_name(), sort=True))
        yield _by_level(f"the hour of {name!r}", *pd.factorize(times.dt.hour, sort=True))
    elif column.role == "number":
        yield _by_range(name, pd.Series(as_numbers(values)))
    elif is_named_for_the_record(name):
        yield _by_range(name, pd.Series(as_text(values)))


def _by_level(subject: str, cell: Array, names: Any) -> Partition:
    return Partition(
        cell,
        lambda cells: some_values(subject, len(cells), len(names)),
        lambda cells: f"{subject} is {name_some(list(names[cells]))}",
    )


def _by_range(name: Hashable, values: pd.Series) -> Partition:
    rank = values.rank(method="min").fillna(0).to_numpy()
    cell = np.where(rank > 0, (rank - 1) * _BINS // len(values), -1).astype(int)

    def describe(cells: Array) -> str:
        return a_stretch(repr(name), cells.min() / _BINS, (cells.max() + 1) / _BINS)

    def quote(cells: Array) -> str:
        inside = values[np.isin(cell, cells)]
        return f"{name!r} is from {spell(inside.min())} to {spell(inside.max())}"

    return Partition(cell, describe, quote, ordered=True)


def hottest(
    partitions: Iterable[Partition], marks: list[Array], n_tests: int, *, whole: bool = False
) -> Spot | None:
    """The strongest spot in any partition, by any of the ways to mark rows.

    The marks are on labels that are contradicted. With `whole` they are on labels that are alike in some
    way, which means something only if nearly all of a spot has them.
    """
    spots = (_scan(each, marked, n_tests, whole) for each in partitions for marked in marks)
    return stronger(*spots)


def stronger(*spots: Spot | None) -> Spot | None:
    return max(filter(None, spots), key=lambda spot: spot.strength, default=None)


def _scan(partition: Partition, contradicted: Array, n_tests: int, whole: bool) -> Spot | None:
    """Fisher's exact test on each possible spot."""
    cell, n_rows, total = partition.cell, len(contradicted), contradicted.sum()
    counts = [np.bincount(cell[cell >= 0], marks[cell >= 0]) for marks in (cell >= 0, contradicted)]
    n_cells = len(counts[0])
    starts, ends = np.triu_indices(n_cells) if partition.ordered else (np.arange(n_cells),) * 2
    size, marked = (np.cumsum(c)[ends] - np.cumsum(c)[starts] + c[starts] for c in counts)
    gap = marked / np.maximum(size, 1) - (total - marked) / np.maximum(n_rows - size, 1)
    z = gap * np.sqrt(size * (n_rows - size) * n_rows / max(total * (n_rows - total), 1))

    # The exact test is slow, and no spot with a z under 3 passes it.
    is_hot = (gap >= _LEAST_GAP) & (marked >= _WHOLE * size * whole)
    tried = np.flatnonzero(is_hot & (size <= _LARGEST_SPOT * n_rows) & (z > 3))
    tried = tried[np.argsort(-z[tried], kind="stable")[: 5 if partition.ordered else None]]
    if not len(tried):
        return None
    chance = stats.hypergeom.sf(marked[tried] - 1, n_rows, total, size[tried])
    significant = tried[chance * len(starts) * n_tests < _BY_CHANCE]
    if not len(significant):
        return None
    if partition.ordered:
        cells = np.arange(starts[significant[0]], ends[significant[0]] + 1)
    else:
        # Once one value is sure, others that are nearly as hot belong to the same spot.
        cells = np.sort(tried[gap[tried] >= gap[significant].min() / 2])
    rows = np.isin(cell, cells)
    if rows.all():
        return None

    here, elsewhere = contradicted[rows].mean(), contradicted[~rows].mean()
    seen = "share one value or one unit" if whole else "disagree with the other features"
    sentence = (
        f"Where {partition.describe(cells)}, {here:.0%} of the labels {seen}; "
        f"elsewhere {elsewhere:.0%} do."
    )
    strength = (here - elsewhere) * np.sqrt(rows.sum() * (~rows).sum() / (total * (n_rows - total)))
    quoted = partition.quote and f"Where {partition.describe(cells)}, {partition.quote(cells)}."
    return Spot(rows, float(here - elsewhere), float(strength), sentence, quoted)
