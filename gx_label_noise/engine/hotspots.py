"""Columns that tell where labels go wrong: a bad week, a careless vendor, the blanks of a failed join.

As a feature, such a column lets the model learn the errors, which then pass for signal or overlap. It
shows as a hot spot: rows that it singles out, whose labels the other columns contradict far more often
than elsewhere. A real feature can do that too, by overriding the others. So each suspicion's tolerance
says how much the column looks like one about the record, and not about the thing recorded.
"""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.engine.scan import Partition, Spot, hottest, partitions_of, stronger
from gx_label_noise.features.roles import WIDE_ROLES, Column, is_named_for_the_record
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.suspicion import LIKELY, POSSIBLE, UNLIKELY, QuickGuess, Suspicion
from gx_label_noise.tables.values import as_numbers
from gx_label_noise.wording import name_some, spell

_EPOCHS = ((1e9, 2.2e9), (1e12, 2.2e12))
"""Seconds and milliseconds since 1970, from 2001 to 2039."""
_MOST_MEASUREMENTS = 12
"""Only the most important measurements are scanned, since errors that a model learns make a column important."""
_SAME_MIX = 0.1
"""Two sets of rows have the same mix if at most this share must move to match them, beyond chance."""
_MOST_BY_CHANCE = 0.12
"""Where chance moves more of the labels' mix than this, as among fifty tags, no likeness has been shown."""
_MANY_LEVELS = 4
"""With this many values, a real feature would hardly matter at only some of them."""
_LEAST_OVERRIDE = 0.3
"""A likely real feature is worth a fit only if this much more of its spot is contradicted."""
_SAME_ROWS = 0.9
"""Columns come from one join if this share of the rows in which either is blank has both blank."""
_SAME_SPOT = 0.5
"""Spots that share this much of their rows have one cause, and their columns stand in for each other."""
_LEAST_FILLED = 0.03
"""The least share of rows at one value of a measurement that may be filled-in blanks."""
_ONE_LABEL = 0.97
"""The share of those rows that must have one label, as a default would give them."""
_GLARING = 0.4
"""A spot with this much more of its labels contradicted is reported even if no fit can count its errors."""
_MOST_TESTS = 3
"""Each test costs a fit."""


def find_hotspots(training: TrainingRows, guess: QuickGuess, fit: Fit) -> list[Suspicion]:
    """The likeliest first. `fit` has every column of `training`."""
    records = [column.name for column in training.features if _is_a_record(training, column)]
    measurements = [
        c.name for c in training.features if c.role == "number" and c.name not in records
    ]
    measurements.sort(key=lambda name: -round(guess.importance(name), 6))
    scanned = {*records, *training.levels, *measurements[:_MOST_MEASUREMENTS]}
    gaps = [*_blank_groups(training), *_filled_in(training)]
    n_tests, raised = len(scanned) + len(gaps), []
    labels = pd.factorize(training.layout.format.keys(training.labels), sort=True)[0]
    has_commonest_label = labels == np.bincount(labels).argmax()

    for column in (column for column in training.features if column.name in scanned):
        # One record column can stand in for another, so none may help the guess.
        without = {column.name, *records}
        partitions = list(partitions_of(training, column))
        spot = hottest(partitions, [guess.contradicts(without), fit.losses > 0.5], n_tests)
        signs = [has_commonest_label, *guess.signs_of_an_accident(without)]
        if spot := stronger(spot, hottest(partitions, signs, n_tests, whole=True)):
            tolerance = (
                LIKELY
                if column.name in records
                else _tolerance(training, column, spot, guess, without)
            )
            if tolerance is not None:
                raised.append((spot, [column.name], tolerance))
    for names, rows, where, tolerance in gaps:
        partition = Partition(np.where(rows, 0, -1), lambda _, where=where: where)  # type: ignore[misc]
        if spot := hottest([partition], [guess.contradicts({*names, *records})], n_tests):
            raised.append((spot, names, tolerance))

    raised.sort(key=lambda each: (-each[2], -round(each[0].strength, 6)))
    return [
        each
        for each in _merged(raised, records)[:_MOST_TESTS]
        if each.tolerance == LIKELY
        or each.at_most
        or guess.may_hide_errors(each.columns, each.rows)  # type: ignore[arg-type]
    ]


def _is_a_record(training: TrainingRows, column: Column) -> bool:
    if column.role in WIDE_ROLES:
        return False
    if column.role == "date" or is_named_for_the_record(column.name):
        return True
    if column.role != "number":
        return False
    numbers = as_numbers(training.values(column.name))
    return any(low < np.nanmin(numbers) and np.nanmax(numbers) < high for low, high in _EPOCHS)


def _tolerance(
    training: TrainingRows, column: Column, spot: Spot, guess: QuickGuess, without: set[Hashable]
) -> float | None:
    """By the column's values alone. None if it is plainly about the thing recorded."""
    if _mix_gap(guess.guessed_groups(without), spot.rows) > _SAME_MIX:
        return None
    levels = training.levels.get(column.name)
    is_a_source = column.role == "category" and levels and len(levels.names) >= _MANY_LEVELS
    if is_a_source and not guess.shifts_by_category:
        return POSSIBLE
    if is_a_source and _have_one_label(training, spot.rows):
        return LIKELY
    if _mix_gap(guess.label_groups, spot.rows, _MOST_BY_CHANCE) <= _SAME_MIX:
        return POSSIBLE
    return UNLIKELY if spot.gap >= _LEAST_OVERRIDE else None


def _have_one_label(training: TrainingRows, rows: Array) -> bool:
    labels = pd.Series(training.layout.format.keys(training.labels[rows]))
    return bool(labels.value_counts().max() >= _ONE_LABEL * rows.sum())


def _mix_gap(groups: Array, rows: Array, most_by_chance: float = 1.0) -> float:
    """The total variation distance between the groups inside and outside, less what chance gives."""
    inside, outside = (np.bincount(groups[r], minlength=groups.max() + 1) for r in (rows, ~rows))
    gap = np.abs(inside / inside.sum() - outside / outside.sum()).sum() / 2
    by_chance = (
        0.6 * np.sqrt(outside / outside.sum() * (1 / inside.sum() + 1 / outside.sum())).sum()
    )
    return float(gap - min(by_chance, most_by_chance))


def _merged(
    raised: list[tuple[Spot, list[Hashable], float]], records: list[Hashable]
) -> list[Suspicion]:
    """One suspicion for each cause. Of those that look like real features, only the strongest."""
    suspicions: list[Suspicion] = []
    for spot, names, tolerance in raised:
        for place, other in enumerate(suspicions):
            assert other.rows is not None
            if np.sum(spot.rows & other.rows) >= _SAME_SPOT * np.sum(spot.rows | other.rows):
                suspicions[place] = other._replace(
                    columns=tuple(dict.fromkeys([*other.columns, *names]))
                )
                break
        else:
            if tolerance > UNLIKELY or all(other.tolerance > UNLIKELY for other in suspicions):
                suspicions.append(_suspicion(spot, names, tolerance, names[0] in records))
    return suspicions


def _suspicion(spot: Spot, names: list[Hashable], tolerance: float, is_a_record: bool) -> Suspicion:
    """Only a name says for sure that a column has no business predicting the label. A date nearly does."""
    share, is_glaring = float(spot.rows.mean()), tolerance > UNLIKELY and spot.gap >= _GLARING
    is_in_doubt = is_named_for_the_record(names[0]) or (is_a_record and is_glaring)
    return Suspicion(
        "uneven_errors",
        tuple(names),
        spot.sentence,
        tolerance,
        spot.rows,
        unverified=share * spot.gap * is_in_doubt,
        at_most=share * (is_glaring or is_in_doubt),
    )


def _blank_groups(training: TrainingRows) -> list[tuple[list[Hashable], Array, str, float]]:
    """Columns that are blank in nearly the same rows, as those of one join are."""
    groups: list[tuple[list[Hashable], Array]] = []
    for name, blank in training.blanks.items():
        for names, rows in groups:
            if np.sum(blank & rows) >= _SAME_ROWS * np.sum(blank | rows):
                names.append(name)
                rows &= blank
                break
        else:
            groups.append(([name], blank.copy()))
    return [
        (names, rows, f"{name_some(names)} {'is' if len(names) == 1 else 'are'} blank", LIKELY)
        for names, rows in groups
    ]


def _filled_in(training: TrainingRows) -> Iterator[tuple[list[Hashable], Array, str, float]]:
    """Measurements in which many rows have one value and one label, as where blanks were filled with 0."""
    for column in training.features:
        if column.role == "number" and column.name not in training.levels:
            numbers = as_numbers(training.values(column.name))
            values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
            if len(counts) > 1 and counts.max() >= max(
                _LEAST_FILLED * len(numbers), 5 * np.sort(counts)[-2]
            ):
                rows = numbers == values[counts.argmax()]
                if _have_one_label(training, rows):
                    yield (
                        [column.name],
                        rows,
                        f"{column.name!r} is {spell(values[counts.argmax()])}",
                        POSSIBLE,
                    )
