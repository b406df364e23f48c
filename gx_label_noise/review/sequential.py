"""The sequential test behind a spot check, for rows drawn without replacement.

With N rows of which M are wrong, finding k wrong among the first n has the likelihood
L(M) = M^(k) (N - M)^(n - k), in falling factorials. The ratio of a mixture of alternatives to the
null is a supermartingale, so by Ville's inequality the risk holds however often the reviewer looks
(Waudby-Smith and Ramdas, 2020).
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gx_label_noise.detectors.arrays import Array

_FEWER = (0, 0.2, 0.4, 0.6)
_MORE = (1.5, 2, 4, 8)
"""The alternatives to a number of wrong rows, as multiples of it."""


def most_wrong(limit: float, n_rows: int) -> int:
    """The largest number of wrong rows whose share is within the limit."""
    near = math.floor(limit * n_rows)
    return max(count for count in (near - 1, near, near + 1) if count / n_rows <= limit)


@dataclass(frozen=True)
class SequentialTest:
    """What `wrong` wrong labels among the first `reviewed` of `n_rows` rows prove."""

    n_rows: int
    confidence: float

    def proves_at_most(self, most: int, reviewed: int, wrong: int) -> bool:
        if wrong + self.n_rows - reviewed <= most:
            return True
        fewer = [math.floor(most * factor) for factor in _FEWER]
        return wrong <= most and self._rejects(most + 1, fewer, reviewed, wrong)

    def proves_more_than(self, most: int, reviewed: int, wrong: int) -> bool:
        if wrong > most:
            return True
        more = [min(math.ceil(most * factor), self.n_rows) for factor in _MORE]
        possible = wrong + self.n_rows - reviewed > most
        return possible and self._rejects(most, more, reviewed, wrong)

    def high(self, reviewed: int, wrong: int) -> float:
        """The least share that is proved to be the most."""
        return _least(self.n_rows, lambda m: self.proves_at_most(m, reviewed, wrong)) / self.n_rows

    def low(self, reviewed: int, wrong: int) -> float:
        """The least share that is not ruled out."""
        least = _least(self.n_rows, lambda m: not self.proves_more_than(m, reviewed, wrong))
        return least / self.n_rows

    def reviews_to_pass(self, most: int, wrong: int) -> int | None:
        """How many reviews in all would pass if they found no further error; None if none would."""
        counts = range(wrong, self.n_rows + 1)
        place = bisect_left(counts, True, key=lambda n: self.proves_at_most(most, n, wrong))
        return counts[place] if place < len(counts) else None

    def reviews_to_decide(self, most: int, reviewed: int, wrong: int, unsure: int) -> int:
        """How many more reviews it takes if they go as those so far. Unsure rows count only against a pass."""

        def decides(n_reviews: int) -> bool:
            growth = n_reviews / max(reviewed, 1)
            passes = self.proves_at_most(most, n_reviews, round(growth * (wrong + unsure)))
            return passes or self.proves_more_than(most, n_reviews, round(growth * wrong))

        return bisect_left(range(reviewed, self.n_rows), True, key=decides)

    def boundaries(self, limit: float, most_reviewed: int) -> list[tuple[int, int]]:
        """For each number reviewed from 0: the most wrong labels that pass, and the least that fail."""
        most = most_wrong(limit, self.n_rows)
        return [self._boundary(most, reviewed) for reviewed in range(most_reviewed + 1)]

    def _boundary(self, most: int, reviewed: int) -> tuple[int, int]:
        n_passing = _least(reviewed, lambda k: not self.proves_at_most(most, reviewed, k))
        failing = _least(reviewed, lambda k: self.proves_more_than(most, reviewed, k))
        return n_passing - 1, failing

    def _rejects(self, null: int, alternatives: Sequence[int], reviewed: int, wrong: int) -> bool:
        under_null = self._log_likelihood(null, reviewed, wrong)
        logs = (self._log_likelihood(count, reviewed, wrong) for count in alternatives)
        ratios = [math.exp(min(log - under_null, 100)) for log in logs]
        return sum(ratios) / len(ratios) >= 1 / (1 - self.confidence)

    def _log_likelihood(self, n_wrong: int, reviewed: int, wrong: int) -> float:
        return _log_falling(n_wrong, wrong) + _log_falling(self.n_rows - n_wrong, reviewed - wrong)


def _least(most: int, holds: Callable[[int], bool]) -> int:
    """The count from which something holds. It is `most` + 1 if no count up to `most` will do."""
    return bisect_left(range(most + 1), True, key=holds)


def _log_falling(start: int, terms: int) -> float:
    """The log of start (start - 1) ... for that many terms."""
    return math.lgamma(start + 1) - math.lgamma(start - terms + 1) if terms <= start else -math.inf


_STAKES = np.array([0.1, 0.2, 0.3, 0.5])[:, None]
"""Shares of the wealth that are bet on each row. The best one is about the mean of the outcomes."""


def least_total(outcomes: Array, n_rows: int, risk: float) -> int:
    """The least sum of `n_rows` outcomes from -1 to 1 that the first ones do not rule out.

    It is the same test for three outcomes: a sum is ruled out once bets against it have won 1 / `risk`.
    """
    before, n_left = np.cumsum(outcomes) - outcomes, n_rows - np.arange(len(outcomes))

    def is_possible(total: int) -> bool:
        expected = (total - before) / n_left
        gains = (outcomes - expected) / np.maximum(1 + expected, 1e-12)
        log_wealth = np.log1p(_STAKES * gains).sum(axis=1)
        return bool(np.exp(log_wealth.clip(max=100)).mean() < 1 / risk)

    seen, n_unseen = int(outcomes.sum()), n_rows - len(outcomes)
    totals = range(seen - n_unseen, seen + n_unseen)
    return totals.start + bisect_left(totals, True, key=is_possible)
