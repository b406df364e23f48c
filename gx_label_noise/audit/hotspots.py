"""Columns that tell where labels go wrong: a bad week, a careless vendor, the blanks of a failed join.

As a feature, such a column lets the model learn the errors, which then pass for signal or overlap. It
shows as a hot spot: rows that it singles out, whose labels the other columns contradict far more often
than elsewhere. A real feature can do that too, by overriding the others. So each suspicion's tolerance
says how much the column looks like one about the record, and not about the thing recorded.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from gx_label_noise.audit import spots
from gx_label_noise.data.values import as_numbers
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.consensus.ensemble import ForestView
from gx_label_noise.detectors.consensus.views import ClassTrainingSet
from gx_label_noise.detectors.learners.rows import Rows
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.detectors.rates import LEAST_HIDDEN
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.features.roles import WIDE_ROLES, Column, is_named_for_the_record
from gx_label_noise.kinds.guess import LIKELY, POSSIBLE, UNLIKELY, QuickGuess, Suspicion
from gx_label_noise.wording import agreeing, name_some, percent

_EPOCHS = ((1e9, 2.2e9), (1e12, 2.2e12))
"""Seconds and milliseconds since 1970, from 2001 to 2039."""
_MOST_MEASUREMENTS = 12
"""Only the most important measurements are scanned, since errors that a model learns make a column important."""
_SAME_MIX = 0.1
"""Two sets of rows have the same mix if at most this share must move to match them, beyond chance."""
_LEANING_MIX = 0.3
"""The same for rows that all have one label. The guess has learnt that label, and leans to it there."""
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
_SPIKE = 4
"""That value has this many times the rows of any other."""
_MOSTLY_ONE_LABEL = 0.9
"""The share of those rows that must have one label. A few rows have that value of their own."""
_ONE_LABEL = 0.97
"""The share of a spot that must have one label, as a default would give them."""
_GLARING = 0.4
"""A spot with this much more of its labels contradicted is reported even if no fit can count its errors."""
_BY_CHANCE = 1e-6
"""The chance with which so many rows may share a label. It is small, since every column is tried."""
_UNINFORMED = 0.6
"""Columns can hardly judge labels if their quick guess keeps this share of a blind guess's loss."""
_MOST_TESTS = 3
"""Each test costs a fit."""


def find_hotspots(
    training: TrainingRows, by_a_fit: list[Array], n_jobs: int | None
) -> list[Suspicion]:
    """The likeliest first. `by_a_fit` marks the labels that any fit with every column contradicts."""
    records = [column.name for column in training.features if _is_a_record(training, column)]
    numbers = (c.name for c in training.features if c.role == "number" and c.name not in records)
    guess = training.once(QuickGuess)
    measurements = guess.by_importance(numbers)
    scanned = {*records, *training.levels, *measurements[:_MOST_MEASUREMENTS]}
    gaps = _gaps(training)
    n_tests, raised = len(scanned) + len(gaps), []
    sizes = training.layout.kind.log_sizes(training)
    has_commonest_label = training.codes == np.bincount(training.codes).argmax()

    for column in (column for column in training.features if column.name in scanned):
        # One record column can stand in for another, so none may help the guess.
        without = {column.name, *records}
        marks = [guess.contradicts(without), *by_a_fit]
        partitions = list(spots.partitions_of(training, column))
        spot = spots.shifted(partitions, guess.residuals(without), n_tests)
        spot = spot or spots.stretched(partitions, sizes, n_tests)
        spot = spot or spots.hottest(partitions, marks, n_tests, has_commonest_label)
        if not spot:
            continue
        spot = spot._replace(columns=(column.name,))
        tolerance = LIKELY if column.name in records else _tolerance(training, spot, without)
        raised += [] if tolerance is None else [spot._replace(tolerance=tolerance)]
    defaults = []
    for gap in gaps:
        where = f"{name_some(gap.columns)} {agreeing(len(gap.columns), 'is', 'are')} {gap.sentence}"
        partition = spots.Partition(np.where(gap.rows, 0, -1), lambda _, where=where: where)  # type: ignore[misc]
        marks = [guess.contradicts({*gap.columns, *records})]
        if _may_be_a_default(training, gap, guess):
            share = float(gap.rows.mean())
            sentence = f"In {percent(share)} of the rows {where}, and they all have one label."
            defaults.append(gap._replace(sentence=sentence, at_most=share))
        elif spot := spots.hottest([partition], marks, n_tests):
            raised.append(spot._replace(columns=gap.columns, tolerance=gap.tolerance))

    raised.sort(key=lambda spot: (-spot.tolerance, -round(spot.strength, 6)))
    likeliest = _merged(raised, records, training)[:_MOST_TESTS]
    return defaults[:_MOST_TESTS] + [s for s in likeliest if _is_worth_a_fit(s, training, n_jobs)]


def _is_worth_a_fit(spot: Suspicion, training: TrainingRows, n_jobs: int | None) -> bool:
    """A line also errs wherever labels curve. Small forests with and without the columns do not.

    They see numbers and tags only in coarse groups, so there they clear only a measurement's faint spot.
    """
    is_faint = spot.gap < _LEAST_OVERRIDE and training.levels.keys().isdisjoint(spot.columns)
    fewer, can_clear = training.without(spot.columns), training.census.class_counts or is_faint
    if spot.tolerance == LIKELY or spot.at_most or not (fewer.features and can_clear):
        return True
    groups = training.once(QuickGuess).label_groups
    without, with_all = run_all(partial(_forest_errs, groups), [fewer, training], n_jobs)
    lost = 1.0 * without - with_all
    excess = lost[spot.rows].mean() - lost[~spot.rows].mean()
    return bool(excess * spot.rows.mean() > LEAST_HIDDEN)


def _forest_errs(codes: Array, training: TrainingRows) -> Array:
    features = training.for_detector()
    rows = replace(Rows.of(features, features.magnitude), units=distinct_rows(features.matrix)[1])
    known = ClassTrainingSet.of(rows, codes, False, 0)
    return np.asarray(ForestView(searched=False, small=True).fit(known)[0].argmax(axis=1) != codes)


def _is_a_record(training: TrainingRows, column: Column) -> bool:
    if column.role in WIDE_ROLES:
        return False
    return is_named_for_the_record(column.name) or is_a_time(training, column)


def is_a_time(training: TrainingRows, column: Column) -> bool:
    if column.role != "number":
        return column.role == "date"
    numbers = as_numbers(training.values(column.name))
    return any(low < np.nanmin(numbers) and np.nanmax(numbers) < high for low, high in _EPOCHS)


def _tolerance(training: TrainingRows, spot: Suspicion, without: set[Hashable]) -> float | None:
    """For a column that is no time, and not named for the record. None if it is plainly a real feature."""
    guess, is_a_source = training.once(QuickGuess), _has_many_levels(training, spot.columns[0])
    has_a_default = is_a_source and _have_one_label(training, spot.rows)
    same_mix = _LEANING_MIX if has_a_default else _SAME_MIX
    if _mix_gap(guess.guessed_groups(without), spot.rows) > same_mix:
        return None
    if is_a_source and not training.layout.kind.shifts_by_category:
        return POSSIBLE
    if has_a_default:
        return LIKELY
    if _mix_gap(guess.label_groups, spot.rows, _MOST_BY_CHANCE) <= _SAME_MIX:
        return POSSIBLE
    return UNLIKELY if spot.gap >= _LEAST_OVERRIDE else None


def _has_many_levels(training: TrainingRows, name: Hashable) -> bool:
    is_a_category = any(c.name == name and c.role == "category" for c in training.features)
    levels = training.levels.get(name)
    return is_a_category and levels is not None and len(levels[1]) >= _MANY_LEVELS


def _have_one_label(training: TrainingRows, rows: Array, least: float = _ONE_LABEL) -> bool:
    return bool(np.bincount(training.codes[rows]).max() >= least * rows.sum())


def _mix_gap(groups: Array, rows: Array, most_by_chance: float = 1.0) -> float:
    """The total variation distance between the groups inside and outside, less what chance gives."""
    inside, outside = (np.bincount(groups[r], minlength=groups.max() + 1) for r in (rows, ~rows))
    gap = np.abs(inside / inside.sum() - outside / outside.sum()).sum() / 2
    variance = outside / outside.sum() * (1 / inside.sum() + 1 / outside.sum())
    by_chance = 0.6 * np.sqrt(variance).sum()
    return float(gap - min(by_chance, most_by_chance))


def _merged(
    raised: list[Suspicion], records: list[Hashable], training: TrainingRows
) -> list[Suspicion]:
    """One suspicion for each cause. Of those that look like real features, only the strongest."""
    suspicions: list[Suspicion] = []
    for spot in raised:
        for place, other in enumerate(suspicions):
            if np.sum(spot.rows & other.rows) >= _SAME_SPOT * np.sum(spot.rows | other.rows):
                columns = as_names([*other.columns, *spot.columns])
                suspicions[place] = other._replace(columns=columns)
                break
        else:
            if spot.tolerance > UNLIKELY or all(other.tolerance > UNLIKELY for other in suspicions):
                suspicions.append(_with_doubts(spot, records, training))
    return suspicions


def _with_doubts(spot: Suspicion, records: list[Hashable], training: TrainingRows) -> Suspicion:
    """Only a name says for sure that a column has no business predicting the label. A date nearly does."""
    name, share = spot.columns[0], float(spot.rows.mean())
    is_glaring = spot.tolerance > UNLIKELY and spot.gap >= _GLARING
    is_in_doubt = is_named_for_the_record(name) or (name in records and is_glaring)
    # A time marks a source. Another column may be a real feature that decides the label, but would hardly scramble it.
    is_time = any(c.name == name and is_a_time(training, c) for c in training.features)
    may_be_a_source = name in records or _has_many_levels(training, name)
    is_scrambled = not _have_one_label(training, spot.rows, _MOSTLY_ONE_LABEL)
    return spot._replace(
        unverified=share * spot.gap * is_in_doubt,
        at_most=share * (is_glaring or is_in_doubt),
        marks_a_source=is_time or (may_be_a_source and is_scrambled),
    )


def _gaps(training: TrainingRows) -> list[Suspicion]:
    """Columns that are blank, or filled in with one value, in the same rows, as those of a failed join are."""
    blank = [
        Suspicion(spots.KIND, (n,), "blank", LIKELY, rows) for n, rows in training.blanks.items()
    ]
    gaps: list[Suspicion] = []
    for gap in [*blank, *_filled_in(training)]:
        for place, other in enumerate(gaps):
            shared, either = gap.rows & other.rows, gap.rows | other.rows
            if gap.sentence == other.sentence and shared.sum() >= _SAME_ROWS * either.sum():
                gaps[place] = other._replace(columns=other.columns + gap.columns, rows=shared)
                break
        else:
            gaps.append(gap)
    return gaps


def _filled_in(training: TrainingRows) -> Iterator[Suspicion]:
    """Measurements in which many rows have one value and one label, as where blanks were filled with 0."""
    for column in training.features:
        if column.role == "number" and column.name not in training.levels:
            numbers = as_numbers(training.values(column.name))
            values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
            if len(counts) < 2 or counts.max() < _SPIKE * np.sort(counts)[-2]:
                continue
            rows = numbers == values[counts.argmax()]
            if rows.mean() >= _LEAST_FILLED and _have_one_label(training, rows, _MOSTLY_ONE_LABEL):
                yield Suspicion(spots.KIND, (column.name,), "at one value", POSSIBLE, rows)


def _may_be_a_default(training: TrainingRows, gap: Suspicion, guess: QuickGuess) -> bool:
    """Whether its rows share a label beyond chance, and the other columns are too weak to contradict it."""
    is_rare = gap.rows.mean() < _LEAST_FILLED
    if is_rare or not _have_one_label(training, gap.rows, _MOSTLY_ONE_LABEL):
        return False
    counts = np.bincount(training.codes[gap.rows])
    share = np.mean(training.codes == counts.argmax())
    if stats.binom.sf(counts.max() - 1, counts.sum(), share) > _BY_CHANCE:
        return False
    return guess.loss(without=gap.columns) > _UNINFORMED * guess.loss(without=list(training.spans))
