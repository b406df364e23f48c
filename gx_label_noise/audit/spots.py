"""Spots: some values or a stretch of one column, in which marked labels gather beyond chance."""

from collections.abc import Callable, Hashable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.data.layout import a_stretch, some_values
from gx_label_noise.data.values import as_numbers, as_seconds, as_text
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.features.roles import Column, is_named_for_the_record
from gx_label_noise.kinds.guess import UNLIKELY, Suspicion
from gx_label_noise.wording import name_some, spell

KIND = "uneven_errors"
_BINS = 24
"""A range is cut into this many equal parts, so that a spot of 4% of the rows can be seen."""
_LARGEST_SPOT = 0.6
"""Of the rows. The errors of a larger spot would be the rule, and could not be told from it."""
_LEAST_GAP = 0.1
"""A spot has at least this much more of its labels contradicted. A smaller excess hides little."""
_WHOLE = 0.95
"""An accident strikes this much of a spot, whose bins do not end exactly where it does."""
_SPOT_BY_CHANCE = 1e-4
"""The share of honest tables that may show a spot, after Bonferroni's correction."""
_LEAST_SHIFTED = 0.7
"""A shifted spot has this much more of its labels on one side. Doubling them gives 0.7 to 1, and a mild trend 0.5."""
_LEAST_STRETCH = np.log(5)
"""Of the typical size of numbers around zero. Ten times is the least usual slip, and chance moves it by half."""
_ONE_STEP = 0.85
"""The spot explains this share of what all cells do beyond chance: 0.75 of a trend, and 0.81 of a season."""


class Partition(NamedTuple):
    """Rows cut into cells by one column. A spot is some cells or, if they are ordered, a run of them.

    Attributes:
        describe, quote: Say where some cells are: for any message, and with the column's own values.
    """

    cell: Array
    describe: Callable[[Array], str]
    quote: Callable[[Array], str] | None = None
    ordered: bool = False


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
    def quote(cells: Array) -> str:
        return f"{subject} is {name_some(list(names[cells]))}"

    return Partition(cell, lambda cells: some_values(subject, len(cells), len(names)), quote)


def _by_range(name: Hashable, values: pd.Series) -> Partition:
    rank = values.rank(method="min").fillna(0).to_numpy()
    cell = np.where(rank > 0, (rank - 1) * _BINS // len(values), -1).astype(int)

    def describe(cells: Array) -> str:
        return a_stretch(repr(name), np.mean(cell < cells.min()), np.mean(cell <= cells.max()))

    def quote(cells: Array) -> str:
        inside = values[np.isin(cell, cells)]
        return f"{name!r} is from {spell(inside.min())} to {spell(inside.max())}"

    return Partition(cell, describe, quote, ordered=True)


def hottest(
    partitions: list[Partition], contradicted: list[Array], n_tests: int, alike: Array | None = None
) -> Suspicion | None:
    """The strongest spot in any partition, by any of the ways to mark labels that are contradicted.

    Marks on labels that are `alike` mean something only if nearly all of a spot has them.
    """
    ways = [(marks, "disagree with the other features", 0.0) for marks in contradicted]
    ways += [] if alike is None else [(alike, "share one value", _WHOLE)]
    spots = (_scan(each, n_tests, *way) for way, each in product(ways, partitions))
    return max(filter(None, spots), key=lambda spot: spot.strength, default=None)


def shifted(partitions: list[Partition], errors: Array | None, n_tests: int) -> Suspicion | None:
    """A large spot in another unit draws the guess halfway, so that only the side of an error shows it."""
    steps = () if errors is None else _steps(partitions, errors, n_tests)
    return next((spot for spot, _ in steps if spot.gap >= _LEAST_SHIFTED), None)


def stretched(partitions: list[Partition], sizes: Array | None, n_tests: int) -> Suspicion | None:
    """Another unit leaves numbers around zero on their side. All of the smaller part is taken to have it."""
    sides = () if sizes is None else (sizes, -sizes)
    steps = (step for side in sides for step in _steps(partitions, side, n_tests))
    spots = (spot._replace(gap=1.0) for spot, height in steps if height >= _LEAST_STRETCH)
    return min(spots, key=lambda spot: spot.rows.sum(), default=None)


def _steps(
    partitions: list[Partition], values: Array, n_tests: int
) -> Iterator[tuple[Suspicion, float]]:
    """Spots in which the values lie on their rarer side of zero, by one step. With its height."""
    marks, known = (values > 0) ^ (np.mean(values > 0) > 0.5), pd.Series(values)
    for partition in partitions:
        if spot := _scan(partition, n_tests, marks, "are out of scale"):
            by_spot, by_cell = known.groupby(spot.rows), known.groupby(partition.cell)
            of_spot, of_cells = (each.transform("mean").var() for each in (by_spot, by_cell))
            by_chance = (known.var() - of_cells) * by_cell.ngroups / len(known)
            if of_spot >= _ONE_STEP * (of_cells - by_chance):
                yield spot, abs(by_spot.median().diff().iloc[-1])


def _scan(
    partition: Partition, n_tests: int, marks: Array, seen: str, least: float = 0.0
) -> Suspicion | None:
    """Fisher's exact test on each spot with the `least` share of marks. `seen` says what those labels do."""
    cell, n_rows, total = partition.cell, len(marks), marks.sum()
    counts = [np.bincount(cell + 1, weights)[1:] for weights in (None, marks)]
    n_cells = len(counts[0])
    starts, ends = np.triu_indices(n_cells) if partition.ordered else (np.arange(n_cells),) * 2
    size, marked = (np.cumsum(c)[ends] - np.cumsum(c)[starts] + c[starts] for c in counts)
    gap = marked / np.maximum(size, 1) - (total - marked) / np.maximum(n_rows - size, 1)
    z = gap * np.sqrt(size * (n_rows - size) * n_rows / max(total * (n_rows - total), 1))

    # The exact test is slow, and no spot with a z under 3 passes it.
    is_hot = (gap >= _LEAST_GAP) & (marked >= least * size)
    tried = np.flatnonzero(is_hot & (size <= _LARGEST_SPOT * n_rows) & (z > 3))
    tried = tried[np.argsort(-z[tried], kind="stable")[: 5 if partition.ordered else None]]
    if not len(tried):
        return None
    chance = stats.hypergeom.sf(marked[tried] - 1, n_rows, total, size[tried])
    significant = tried[chance * len(starts) * n_tests < _SPOT_BY_CHANCE]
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

    here, elsewhere = marks[rows].mean(), marks[~rows].mean()
    where = f"Where {partition.describe(cells)}"
    sentence = f"{where}, {here:.0%} of the labels {seen}; elsewhere {elsewhere:.0%} do."
    strength = (here - elsewhere) * np.sqrt(rows.sum() * (~rows).sum() / (total * (n_rows - total)))
    quoted = partition.quote and f"{where}, {partition.quote(cells)}."
    gap = float(here - elsewhere)
    return Suspicion(KIND, (), sentence, UNLIKELY, rows, gap, quoted=quoted, strength=strength)
