"""Columns that may be hiding wrong labels, and the quick guesses that raise such suspicions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from typing import NamedTuple

from gx_label_noise.detectors.arrays import Array

LIKELY = 1.5
"""The tolerance of columns that are seldom real features: dates and blanks."""
EVEN = 1.0
"""The tolerance of columns that settle labels. They stay if they explain more rows than they could hide."""
POSSIBLE = 0.75
"""The tolerance of columns that honest tables often have, so that more proof is needed."""
UNLIKELY = -float("inf")
"""The tolerance of what looks like a real feature. It is kept, whatever the test says."""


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
