"""A quick guess at numbers or tags: least squares, from which columns can be dropped with no new fit."""

from collections.abc import Collection, Hashable, Iterator

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.suspicion import POSSIBLE, QuickGuess, Suspicion
from gx_label_noise.wording import name_some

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
