"""Columns that tell where labels go wrong: a bad week, a careless vendor, the blanks of a failed join.

As a feature, such a column lets the model learn the errors, which then pass for signal or overlap.
It shows as a hot spot: rows that it singles out, whose labels the other columns contradict far more
often than elsewhere. A real feature can do that too, by overriding the others, so a column is
suspected only if it is also about the record and not the thing recorded.
"""

import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.roles import Column, snake_case
from gx_label_noise.kinds.classes.rows import ClassRows, Suspicion
from gx_label_noise.tables.values import as_numbers, as_seconds, as_text
from gx_label_noise.wording import name_some, spell

_RECORD_WORDS = re.compile(
    r"(^|[\W_])(time|timestamp|ts|date|day|week|month|quarter|year|epoch|created|updated|loaded|"
    r"ingested|batch|lot|run|job|load|shard|part|partition|file|export|version|release|source|src|"
    r"origin|feed|system|pipeline|vendor|supplier|provider|site|team|shift|annotator|labell?er|"
    r"rater|reviewer|worker|operator)s?($|[\W_\d])"
)
_EPOCHS = ((1e9, 2.2e9), (1e12, 2.2e12))
_BINS = 24
_LARGEST_SPOT = 0.6
_LEAST_GAP, _BY_CHANCE = 0.1, 1e-4
_SAME_MIX = 0.25
_MANY_LEVELS = 4
_SAME_BLANKS = 0.9
_FILLED, _ONE_LABEL = 0.03, 0.97


class _Partition(NamedTuple):
    """Rows cut into cells by one column. A spot is one cell or, if they are ordered, a run of them."""

    cell: Array
    describe: Callable[[Array], str]
    ordered: bool = False


class _Spot(NamedTuple):
    rows: Array
    strength: float
    sentence: str


def find_hotspots(training: ClassRows, disagrees: Array) -> list[Suspicion]:
    """`disagrees` marks the rows whose labels the model contradicts when it has every column."""
    records = [c.name for c in training.features if _is_about_the_record(training, c)]
    blank_groups = _blank_groups(training)
    candidates = [c for c in training.features if c.name in records or c.name in training.levels]
    n_tests = len(candidates) + len(blank_groups)
    found = []
    for column in candidates:
        is_record = column.name in records
        # One record column can stand in for another, so none may help the guess.
        guess = training.discriminant.guess({column.name, *records})
        contradicted = [guess != training.codes, disagrees]
        spot = _hottest(list(_partitions(training, column, is_record)), contradicted, n_tests)
        if spot is None:
            continue
        if is_record or _says_nothing_else(training, column.name, spot.rows, guess):
            found.append(Suspicion((column.name,), spot.sentence, spot.rows, not is_record))
    for names, blank in blank_groups:
        where = f"{name_some(names)} {'is' if len(names) == 1 else 'are'} blank"
        partition = _Partition(np.where(blank, 0, -1), lambda _, where=where: where)  # type: ignore[misc]
        guess = training.discriminant.guess({*names, *records})
        if spot := _hottest([partition], [guess != training.codes], n_tests):
            found.append(Suspicion(tuple(names), spot.sentence, spot.rows))
    for name, (value, rows) in _filled_in(training).items():
        partition = _Partition(np.where(rows, 0, -1), lambda _, where=f"{name!r} is {value}": where)  # type: ignore[misc]
        guess = training.discriminant.guess({name, *records})
        if spot := _hottest([partition], [guess != training.codes], n_tests + 1):
            found.append(Suspicion((name,), spot.sentence, spot.rows, by_design=True))
    return found


def _filled_in(training: ClassRows) -> dict[Hashable, tuple[str, Array]]:
    """Measurements in which many rows have one value and one label, as where blanks were filled with 0."""
    found = {}
    for column in training.features:
        if column.role == "number" and column.name not in training.levels:
            numbers = as_numbers(training.values(column.name))
            values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
            if len(counts) > 1 and counts.max() >= max(
                _FILLED * len(numbers), 5 * np.sort(counts)[-2]
            ):
                rows = numbers == values[counts.argmax()]
                if np.bincount(training.codes[rows]).max() >= _ONE_LABEL * rows.sum():
                    found[column.name] = spell(values[counts.argmax()]), rows
    return found


def may_have_hotspots(training: ClassRows) -> bool:
    about_the_record = (_is_about_the_record(training, column) for column in training.features)
    return bool(training.levels or training.blanks or any(about_the_record) or _filled_in(training))


def _is_about_the_record(training: ClassRows, column: Column) -> bool:
    if column.role in ("text", "embedding"):
        return False
    if column.role == "date" or _RECORD_WORDS.search(snake_case(column.name)):
        return True
    if column.role != "number":
        return False
    numbers = as_numbers(training.values(column.name))
    return any(low < np.nanmin(numbers) and np.nanmax(numbers) < high for low, high in _EPOCHS)


def _says_nothing_else(training: ClassRows, name: Hashable, spot: Array, guess: Array) -> bool:
    """Whether a column behaves like a vendor's, whatever it is called.

    Either its spot has the usual mix of labels, or it has several values whose rows look alike.
    """
    if _mix_gap(training.codes, spot) <= _SAME_MIX:
        return True
    n_levels = len(training.levels[name].names)
    return n_levels >= _MANY_LEVELS and _mix_gap(guess, spot) <= _SAME_MIX / 2


def _mix_gap(codes: Array, spot: Array) -> float:
    """The total variation distance between the classes inside and outside, less what chance gives."""
    inside, outside = (np.bincount(codes[r], minlength=codes.max() + 1) for r in (spot, ~spot))
    gap = np.abs(inside / inside.sum() - outside / outside.sum()).sum() / 2
    by_chance = 0.4 * np.sqrt(outside / outside.sum() / inside.sum()).sum()
    return float(gap - by_chance)


def _blank_groups(training: ClassRows) -> list[tuple[list[Hashable], Array]]:
    """Columns that are blank in nearly the same rows, as those of one join are, and those rows."""
    groups: list[tuple[list[Hashable], Array]] = []
    for name, blank in training.blanks.items():
        for names, rows in groups:
            if np.sum(blank & rows) >= _SAME_BLANKS * np.sum(blank | rows):
                names.append(name)
                rows &= blank
                break
        else:
            groups.append(([name], blank.copy()))
    return groups


def _partitions(training: ClassRows, column: Column, is_record: bool) -> Iterator[_Partition]:
    name, values = column.name, training.values(column.name)
    if name in training.levels:
        yield _by_level(repr(name), *training.levels[name])
    if column.role == "date":
        times = pd.Series(pd.to_datetime(np.clip(as_seconds(values), -9e9, 9e9), unit="s"))
        yield _by_range(name, times)
        yield _by_level(f"the day of {name!r}", *pd.factorize(times.dt.floor("D"), sort=True))
        yield _by_level(f"the weekday of {name!r}", *pd.factorize(times.dt.day_name(), sort=True))
        yield _by_level(f"the hour of {name!r}", *pd.factorize(times.dt.hour, sort=True))
    elif is_record:
        yield _by_range(
            name, pd.Series(as_numbers(values) if column.role == "number" else as_text(values))
        )


def _by_level(subject: str, cell: Array, names: Any) -> _Partition:
    return _Partition(cell, lambda cells: f"{subject} is {name_some(list(names[cells]))}")


def _by_range(name: Hashable, values: pd.Series) -> _Partition:
    rank = values.rank(method="min").fillna(0).to_numpy()
    cell = np.where(rank > 0, (rank - 1) * _BINS // len(values), -1).astype(int)

    def describe(cells: Array) -> str:
        inside = values[np.isin(cell, cells)]
        return f"{name!r} is from {spell(inside.min())} to {spell(inside.max())}"

    return _Partition(cell, describe, ordered=True)


def _hottest(partitions: list[_Partition], contradicted: list[Array], n_tests: int) -> _Spot | None:
    spots = (_scan(p, marks, n_tests) for p in partitions for marks in contradicted)
    return max(filter(None, spots), key=lambda spot: spot.strength, default=None)


def _scan(partition: _Partition, contradicted: Array, n_tests: int) -> _Spot | None:
    """A scan statistic: Fisher's exact test on each possible spot, with Bonferroni's correction."""
    cell, n_rows, total = partition.cell, len(contradicted), contradicted.sum()
    counts = [np.bincount(cell[cell >= 0], marks[cell >= 0]) for marks in (cell >= 0, contradicted)]
    n_cells = len(counts[0])
    starts, ends = np.triu_indices(n_cells) if partition.ordered else (np.arange(n_cells),) * 2
    size, odd = (np.cumsum(c)[ends] - np.cumsum(c)[starts] + c[starts] for c in counts)
    gap = odd / np.maximum(size, 1) - (total - odd) / np.maximum(n_rows - size, 1)
    tried = np.flatnonzero((gap >= _LEAST_GAP) & (size <= _LARGEST_SPOT * n_rows))
    chance = stats.hypergeom.sf(odd[tried] - 1, n_rows, total, size[tried])
    significant = tried[chance * len(starts) * n_tests < _BY_CHANCE]
    if not len(significant):
        return None
    if partition.ordered:
        best = significant[(gap * np.sqrt(size * (n_rows - size)))[significant].argmax()]
        cells = np.arange(starts[best], ends[best] + 1)
    else:
        cells = significant
    rows = np.isin(cell, cells)
    if rows.all():
        return None
    here, elsewhere = contradicted[rows].mean(), contradicted[~rows].mean()
    sentence = (
        f"Where {partition.describe(cells)}, {here:.0%} of the labels disagree with the other "
        f"features; elsewhere {elsewhere:.0%} do."
    )
    z = (here - elsewhere) * np.sqrt(rows.sum() * (~rows).sum() / (total * (n_rows - total)))
    return _Spot(rows, z, sentence)
