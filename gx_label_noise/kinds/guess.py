"""Columns that may be hiding wrong labels, and the quick guess that raises such suspicions."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special, stats

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.features.encoding import TrainingRows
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
_MOST_DIRECTIONS = 40
"""Many classes are told apart along this many directions, which bounds the cost of each guess."""


class Suspicion(NamedTuple):
    """Columns that may be hiding wrong labels. `audit/screening.py` tests it by a fit without them.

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
        strength: Of a hot spot, in standard errors.
    """

    kind: str
    columns: tuple[Hashable, ...]
    sentence: str
    tolerance: float
    rows: Any = None
    gap: float = 0.0
    unverified: float = 0.0
    at_most: float = 0.0
    marks_a_source: bool = False
    quoted: str | None = None
    strength: float = 0.0


class QuickGuess:
    """Least squares, from which any columns can be dropped with no new fit. It chooses which are worth a real one.

    Numbers and tags are fitted to the columns' ranks, so that a straight line can follow any rising
    curve. For classes, the guess is that of linear discriminant analysis.
    """

    def __init__(self, training: TrainingRows) -> None:
        self._with_few_values = set(training.levels)
        targets = training.layout.kind.targets(training)
        usable = np.r_[tuple(training.spans.values())]
        X, self._codes = training.matrix[:, usable], None
        if targets is None:
            self._codes = codes = training.codes
            self._members = count_matrix(codes, np.arange(len(X)), (codes.max() + 1, len(X)))
            targets = np.diag(np.sqrt(len(X) / np.bincount(self._codes)))[self._codes]
        else:
            X = special.ndtri(stats.rankdata(X.round(9), axis=0) / (len(X) + 1))
        X, targets = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12), targets - targets.mean(axis=0)
        covariances = X.T @ targets / len(X)
        if self._codes is not None:
            targets = targets @ linalg.svd(covariances, full_matrices=False)[2][:_MOST_DIRECTIONS].T
        most = min(_MOST_TERMS, max(10, len(X) // _ROWS_PER_TERM))
        kept = np.sort(np.argsort(-(covariances**2).sum(axis=1).round(9), kind="stable")[:most])
        self._places = {
            name: np.flatnonzero((usable[kept] >= span.start) & (usable[kept] < span.stop))
            for name, span in training.spans.items()
        }
        X = X[:, kept]
        self._precision = linalg.inv(X.T @ X / len(X) + _RIDGE * np.eye(len(kept)))
        self._targets, self._rows = targets, X @ self._precision
        self._leverage = (X * self._rows).sum(axis=1) / len(X)
        self._fitted = X @ (self._rows.T @ targets) / len(X)

    def _reduced(self, without: Collection[Hashable]) -> tuple[Array, Array]:
        """Two (rows, terms) factors of the part of the hat matrix that these columns add."""
        places = np.concatenate([np.zeros(0, int), *(self._places[name] for name in without)])
        rows, block = self._rows[:, places], self._precision[np.ix_(places, places)]
        return rows, rows @ np.linalg.inv(block) / len(rows)

    def _predicted(self, without: Collection[Hashable], *, held_out: bool = True) -> Array:
        """Each row's centred targets, by the other columns. If `held_out`, also by the other rows alone."""
        rows, weights = self._reduced(without)
        fitted = self._fitted - rows @ (weights.T @ self._targets)
        if not held_out:
            return np.asarray(fitted)
        leverage = (self._leverage - (rows * weights).sum(axis=1))[:, None].clip(0, 0.9)
        return np.asarray((fitted - leverage * self._targets) / (1 - leverage))

    def _errors(self, without: Collection[Hashable]) -> Array:
        return np.asarray(((self._targets - self._predicted(without)) ** 2).sum(axis=1))

    def _log_chances(self, without: Collection[Hashable], *, held_out: bool = False) -> Array:
        """(rows, classes) less a constant, from a normal cloud of predictions around each class's mean one.

        Holding a row out leans against its label, which drowns what little a large accident leaves.
        """
        assert self._codes is not None
        predicted, sizes = self._predicted(without, held_out=held_out), np.bincount(self._codes)
        means = self._members @ predicted / sizes[:, None]
        scatter = (predicted.T @ predicted - (means.T * sizes) @ means) / len(predicted)
        slopes = np.linalg.solve(scatter + 1e-6 * np.eye(len(scatter)), means.T)
        return np.asarray(predicted @ slopes + (np.log(sizes) - (means * slopes.T).sum(axis=1) / 2))

    def chances(self, without: Collection[Hashable], *, held_out: bool = False) -> Array:
        return np.asarray(special.softmax(self._log_chances(without, held_out=held_out), axis=1))

    @property
    def label_groups(self) -> Array:
        """A few groups of like labels, numbered from 0."""
        return _groups(self._targets) if self._codes is None else self._codes

    def guessed_groups(self, without: Collection[Hashable]) -> Array:
        """The group that the other columns guess for each row."""
        if self._codes is None:
            return _groups(self._predicted(without))
        return np.asarray(self._log_chances(without).round(8).argmax(axis=1))

    def contradicts(self, without: Collection[Hashable]) -> Array:
        """Marks the labels that the other columns speak against."""
        if self._codes is not None:
            return np.asarray(self.guessed_groups(without) != self._codes)
        errors = self._errors(without).round(9)
        return np.asarray(errors > np.quantile(errors, 1 - _CONTRADICTED_SHARE))

    def residuals(self, without: Collection[Hashable]) -> Array | None:
        """How far each label lies above the other columns' guess, if the labels are numbers."""
        if self._codes is not None or self._targets.shape[1] > 1:
            return None
        return np.asarray((self._targets - self._predicted(without))[:, 0].round(9))

    def loss(self, without: Collection[Hashable]) -> float:
        """How badly the other columns predict the labels."""
        if self._codes is None:
            return float(self._errors(without).mean())
        return float(1 - self.chances(without)[np.arange(len(self._codes)), self._codes].mean())

    def by_importance(self, names: Iterable[Hashable]) -> list[Hashable]:
        """First the column that says most about the label, beyond what all the others do."""

        def importance(name: Hashable) -> float:
            rows, weights = self._reduced([name])
            slopes = weights.T @ self._targets
            return round(float(np.sum(slopes * (rows.T @ rows @ slopes))) / len(rows), 6)

        return sorted(names, key=importance, reverse=True)

    def leaks(self) -> Iterator[Suspicion]:
        """The leading columns, if they explain the labels that are gross errors to all the others."""
        ranked = self.by_importance(self._places)
        by_chance, with_all = np.median((self._targets**2).sum(axis=1)), self._errors(())
        tried = [[name] for name in ranked[:_MOST_LEAKS]]
        for names in [*tried, *(ranked[:n] for n in range(2, _MOST_LEAKS + 1))]:
            # The search for hot spots deals with columns of a few values.
            if len(names) >= len(ranked) or not self._with_few_values.isdisjoint(names):
                continue
            errors = self._errors(names)
            is_gross = errors > _GROSS_ERROR * np.median(errors)
            is_informed = np.median(errors) <= (1 - _LEAST_EXPLAINED) * by_chance
            explains = with_all[is_gross].sum() < errors[is_gross].sum() / 2
            if is_informed and explains and is_gross.mean() >= _LEAST_GROSS_SHARE:
                named = name_some(names)
                sentence = f"{named} agrees with the labels that the other columns contradict."
                yield Suspicion("leak", tuple(names), sentence, POSSIBLE)


def _groups(centred: Array) -> Array:
    """By the target that lies farthest from its mean, and on which side."""
    return np.asarray(np.c_[centred, -centred].round(9).argmax(axis=1))
