"""Columns that may be hiding wrong labels, and the quick guess that raises such suspicions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from gx_label_noise.detectors.arrays import Array, count_matrix, distinct_rows
from gx_label_noise.detectors.consensus.ensemble import ForestView
from gx_label_noise.detectors.consensus.views import ClassTrainingSet
from gx_label_noise.detectors.learners.rows import Rows
from gx_label_noise.detectors.numbers.start import normal_scores, units_apart
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.wording import name_some

LIKELY = 1.5
"""The tolerance of columns that are seldom real features: dates and blanks."""
EVEN = 1.0
"""The tolerance of columns that settle labels. They stay if they explain more rows than they could hide."""
POSSIBLE = 0.75
"""The tolerance of columns that honest tables often have, so that more proof is needed."""
UNLIKELY = -float("inf")
"""The tolerance of what looks like a real feature. It is kept, whatever the test says."""
_MOST_TERMS = 300
"""The matrix that is inverted has at most this many rows."""
_ROWS_PER_TERM = 5
"""With fewer rows for each term, the guess would learn the wrong labels."""
_RIDGE = 0.02
"""Of each term's variance. It lets columns that repeat each other be inverted."""
_CONTRADICTED_SHARE = 0.2
"""The worst fifth of the labels count as contradicted. Only where they lie matters."""
_GROSS_ERROR = 12.0
"""In median squared errors, which is 2.3 standard deviations for a normal."""
_LEAST_GROSS_SHARE = 0.04
"""Twice the share of gross errors that a normal has."""
_LEAST_EXPLAINED = 0.3
"""The other columns must explain this share of a typical row's variance to be worth a fit."""
_MOST_LEAKS = 3
"""The most columns that are suspected of being computed from the label."""
_MOST_COLUMNS = 300
_ROWS_PER_COLUMN = 5
_LEAST_HIDDEN = 0.01


class Suspicion(NamedTuple):
    """Columns that may be hiding wrong labels. `engine/screening.py` tests it by a fit without them.

    Attributes:
        kind: The kind of finding that it leads to.
        sentence: What was seen.
        tolerance: The columns are left out if the test's figure is at most this.
        rows: Where the wrong labels would be, if the columns single out some rows.
        gap: How much more of those rows' labels a quick guess contradicts than of the others'.
        unverified: The share of rows that stays in doubt if the other columns cannot judge them.
        at_most: The share that may then be wrong, which the interval must hold.
        marks_a_source: Whether the columns say when or by whom those rows were labelled.
        quoted: Those rows by their cells, which only a report may show.
    """

    kind: str
    columns: tuple[Hashable, ...]
    sentence: str
    tolerance: float
    rows: Array | None = None
    gap: float = 0.0
    unverified: float = 0.0
    at_most: float = 0.0
    marks_a_source: bool = False
    quoted: str | None = None


class QuickGuess(ABC):
    """A guess at each training row's label, with any columns left out and no new fit.

    Attributes:
        shifts_by_category: Whether one real category often moves all its labels, as a brand moves prices.
    """

    shifts_by_category = False

    @property
    @abstractmethod
    def label_groups(self) -> Array:
        """A few groups of like labels, numbered from 0."""

    @abstractmethod
    def guessed_groups(self, without: Collection[Hashable]) -> Array:
        """A few groups of rows for which the other columns guess alike."""

    @abstractmethod
    def contradicts(self, without: Collection[Hashable]) -> Array:
        """Marks the labels that the other columns speak against."""

    @abstractmethod
    def loss(self, without: Collection[Hashable]) -> float:
        """How badly the other columns predict the labels."""

    def signs_of_an_accident(self, without: Collection[Hashable]) -> list[Array]:
        """Other ways to mark rows. An accident in two rows of five contradicts the right labels too."""
        return []

    def may_hide_errors(self, names: Collection[Hashable], rows: Array) -> bool:
        """False if a better guess shows that these columns hide nothing in those rows. It spares a fit."""
        return True

    @abstractmethod
    def importance(self, name: Hashable) -> float:
        """How much a column says about the label, beyond what the other columns do."""

    def by_importance(self, names: Iterable[Hashable]) -> list[Hashable]:
        return sorted(names, key=lambda name: -round(self.importance(name), 6))

    def leaks(self) -> Iterator[Suspicion]:
        return iter(())


class LinearGuess(QuickGuess):
    """`targets` are (rows, targets) numbers that stand for the labels."""

    def __init__(self, training: TrainingRows, targets: Array) -> None:
        self._with_few_values = set(training.levels)
        self._targets = targets - targets.mean(axis=0)
        usable = np.concatenate(
            [np.arange(span.start, span.stop) for span in training.spans.values()]
        )
        X = training.ranked[:, usable]
        X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12)
        strength = ((X.T @ self._targets / len(X)) ** 2).sum(axis=1).round(9)
        most = min(_MOST_TERMS, max(10, len(X) // _ROWS_PER_TERM))
        kept = np.sort(np.argsort(-strength, kind="stable")[:most])
        self._places = {
            name: np.flatnonzero((usable[kept] >= span.start) & (usable[kept] < span.stop))
            for name, span in training.spans.items()
        }
        X = X[:, kept]
        self._precision = linalg.inv(X.T @ X / len(X) + _RIDGE * np.eye(len(kept)))
        self._rows = X @ self._precision
        self._X = X
        self._leverage = (X * self._rows).sum(axis=1) / len(X)
        self._predicted = self.fitted(self._targets)

    def _reduced(self, without: Collection[Hashable]) -> tuple[Array, Array]:
        """Two (rows, terms) factors of the part of the hat matrix that these columns add."""
        places = np.concatenate([np.zeros(0, int), *(self._places[name] for name in without)])
        rows, block = self._rows[:, places], self._precision[np.ix_(places, places)]
        return rows, rows @ np.linalg.inv(block) / len(rows)

    def held_out(self, targets: Array, fitted: Array, without: Collection[Hashable]) -> Array:
        """The prediction of each row's centred targets from the other rows and the other columns."""
        rows, weights = self._reduced(without)
        leverage = (self._leverage - (rows * weights).sum(axis=1))[:, None].clip(0, 0.9)
        fitted = fitted - rows @ (weights.T @ targets)
        return np.asarray((fitted - leverage * targets) / (1 - leverage))

    def fitted(self, targets: Array) -> Array:
        """The fit to some centred targets, with all the rows and columns."""
        return np.asarray(self._X @ (self._rows.T @ targets) / len(targets))

    def predicted(self, without: Collection[Hashable]) -> Array:
        return self.held_out(self._targets, self._predicted, without)

    def errors(self, without: Collection[Hashable]) -> Array:
        """Each row's squared error."""
        return np.asarray(((self._targets - self.predicted(without)) ** 2).sum(axis=1))

    @property
    def label_groups(self) -> Array:
        return _groups(self._targets)

    def guessed_groups(self, without: Collection[Hashable]) -> Array:
        return _groups(self.predicted(without))

    def contradicts(self, without: Collection[Hashable]) -> Array:
        errors = self.errors(without).round(9)
        return np.asarray(errors > np.quantile(errors, 1 - _CONTRADICTED_SHARE))

    def loss(self, without: Collection[Hashable]) -> float:
        return float(self.errors(without).mean())

    def importance(self, name: Hashable) -> float:
        rows, weights = self._reduced([name])
        return float(((rows @ (weights.T @ self._targets)) ** 2).sum(axis=1).mean())

    def leaks(self) -> Iterator[Suspicion]:
        """The leading columns, if they explain the labels that are gross errors to all the others."""
        ranked = sorted(self._places, key=lambda name: -round(self.importance(name), 6))
        by_chance, with_all = np.median((self._targets**2).sum(axis=1)), self.errors(())
        tried = [[name] for name in ranked[:_MOST_LEAKS]]
        for names in [*tried, *(ranked[:n] for n in range(2, _MOST_LEAKS + 1))]:
            # The search for hot spots deals with columns of a few values.
            if len(names) >= len(ranked) or not self._with_few_values.isdisjoint(names):
                continue
            errors = self.errors(names)
            is_gross = errors > _GROSS_ERROR * np.median(errors)
            is_informed = np.median(errors) <= (1 - _LEAST_EXPLAINED) * by_chance
            explains = with_all[is_gross].sum() < errors[is_gross].sum() / 2
            if is_informed and explains and is_gross.mean() >= _LEAST_GROSS_SHARE:
                sentence = (
                    f"{name_some(names)} agrees with the labels that the other columns contradict."
                )
                yield Suspicion("leak", tuple(names), sentence, POSSIBLE)


def _groups(centred: Array) -> Array:
    """By the target that lies farthest from its mean, and on which side."""
    return np.asarray(np.c_[centred, -centred].round(9).argmax(axis=1))


class NumberGuess(LinearGuess):
    """It guesses the labels' ranks."""

    shifts_by_category = True

    def __init__(self, training: TrainingRows, values: Array) -> None:
        super().__init__(training, normal_scores(values)[:, None])
        self._has_a_unit = values != 0
        logs = np.log(np.abs(np.where(self._has_a_unit, values, 1)))
        self._logs = np.where(self._has_a_unit, logs - logs.mean(), 0)[:, None]
        self._fitted_logs = self.fitted(self._logs)

    def signs_of_an_accident(self, without: Collection[Hashable]) -> list[Array]:
        residuals = self._logs - self.held_out(self._logs, self._fitted_logs, without)
        split = units_apart(residuals[:, 0], self._has_a_unit)
        return [split.smaller] if split else []


class Discriminant:
    """`spans` says where each named column lies in `matrix`."""

    def __init__(self, matrix: Array, codes: Array, spans: Mapping[Hashable, slice]) -> None:
        n_rows, sizes = len(codes), np.bincount(codes)
        members = count_matrix(codes, np.arange(n_rows), (len(sizes), n_rows))
        means = members @ matrix / np.maximum(sizes, 1)[:, None] - matrix.mean(axis=0)
        spread = matrix.std(axis=0) + 1e-12
        explained = sizes @ (means / spread) ** 2

        usable = np.concatenate([np.arange(span.start, span.stop) for span in spans.values()])
        most = min(_MOST_COLUMNS, max(10, n_rows // _ROWS_PER_COLUMN))
        kept = np.sort(usable[np.argsort(-explained[usable].round(6), kind="stable")[:most]])
        self._places = {
            name: np.flatnonzero((kept >= span.start) & (kept < span.stop))
            for name, span in spans.items()
        }
        X = (matrix[:, kept] - matrix[:, kept].mean(axis=0)) / spread[kept]
        means = means[:, kept] / spread[kept]
        within = (X.T @ X - means.T @ (means * sizes[:, None])) / n_rows
        self._precision = linalg.inv(within + _RIDGE * np.eye(len(kept)))
        self._rows, self._means = X @ self._precision, means @ self._precision
        self._shares = sizes / n_rows
        offsets = np.log(self._shares + 1e-12) - (self._means * means).sum(axis=1) / 2
        self._scores = X @ self._means.T + offsets

    def _terms(self, names: Iterable[Hashable]) -> tuple[Array, Array]:
        """Where these columns are, and the class means' weights on what they add to the others."""
        places = np.concatenate([np.zeros(0, int), *(self._places[name] for name in names)])
        block = self._precision[np.ix_(places, places)]
        return places, np.linalg.solve(block, self._means[:, places].T)

    def probabilities(self, without: Iterable[Hashable] = ()) -> Array:
        """(rows, classes)"""
        places, weights = self._terms(without)
        offsets = (self._means[:, places] * weights.T).sum(axis=1) / 2
        scores = self._scores - (self._rows[:, places] @ weights - offsets)
        return np.asarray(special.softmax(scores, axis=1))

    def guess(self, without: Iterable[Hashable] = ()) -> Array:
        return np.asarray(self.probabilities(without).argmax(axis=1))

    def importance(self, name: Hashable) -> float:
        """How far apart a column sets the classes, beyond what the other columns do."""
        places, weights = self._terms([name])
        return float(self._shares @ (self._means[:, places] * weights.T).sum(axis=1))


def _forest_contradicts(training: TrainingRows) -> Array:
    features, everyone = training.for_detector(), np.arange(len(training))
    rows = replace(
        Rows.of(features, features.magnitude),
        units=distinct_rows(features.matrix)[1],
        folds=everyone,
    )
    known = ClassTrainingSet.of(rows, training.codes, training.codes.max() + 1, False, 0)
    return np.asarray(
        ForestView(searched=False, small=True).fit(known)[0].argmax(axis=1) != training.codes
    )


class ClassGuess(QuickGuess):
    def __init__(self, training: TrainingRows) -> None:
        self._training = training
        self._codes, self._discriminant = (
            training.codes,
            Discriminant(training.matrix, training.codes, training.spans),
        )
        self.probabilities = self._discriminant.probabilities

    @property
    def label_groups(self) -> Array:
        return self._codes

    def guessed_groups(self, without: Collection[Hashable]) -> Array:
        return self._discriminant.guess(without)

    def contradicts(self, without: Collection[Hashable]) -> Array:
        return np.asarray(self._discriminant.guess(without) != self._codes)

    def loss(self, without: Collection[Hashable]) -> float:
        chances = self._discriminant.probabilities(without)
        return float(1 - chances[np.arange(len(chances)), self._codes].mean())

    def may_hide_errors(self, names: Collection[Hashable], rows: Array) -> bool:
        """A line also errs wherever the classes curve. Small forests with and without the columns do not."""
        fewer = self._training.without(names)
        if not fewer.features:
            return True
        lost = 1.0 * _forest_contradicts(fewer) - _forest_contradicts(self._training)
        return bool((lost[rows].mean() - lost[~rows].mean()) * rows.mean() > _LEAST_HIDDEN)

    def importance(self, name: Hashable) -> float:
        return self._discriminant.importance(name)
