"""What a kind of label gives the audit once it is fitted: something that judges labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.labels import Census
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import RowScores
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate
from gx_label_noise.findings import Finding, Reading

if TYPE_CHECKING:
    from gx_label_noise.kinds.base import Kind

Score = Callable[[Features, pd.Series], RowScores]
"""Scores the labels of some rows. It pickles, and so goes to wherever the rows are."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Judge:
    """Judges the labels of any rows. Classes and tags add rates of their own parts.

    Attributes:
        noise_rate: The rate among the fitted rows by its likeliest reading.
        readings: Other ways to explain those rows.
        method: What results call the method, if that is not the option's value.
        prior_rate: The rate that the scores assume, where that is not simply their mean.
        parts: The classes or tags that have rates of their own.
    """

    kind: "Kind"
    score: Score
    noise_rate: NoiseRate
    method: str | None = None
    prior_rate: float = 0.0
    readings: Sequence[Reading] = ()
    findings: Sequence[Finding] = ()
    parts: Array = field(default_factory=lambda: np.zeros(0, object))

    @property
    def least_rate(self) -> float:
        """The low end of the lowest of its readings."""
        return min([self.noise_rate.low, *(reading.low for reading in self.readings)])

    def can_judge(self, labels: pd.Series) -> Array:
        return self.kind.is_present(labels)

    def n_judgeable(self, census: Census) -> int:
        """How many of a table's rows `can_judge` accepts."""
        return census.n_labelled

    def corrected(self, alternative: Array, chosen: Array) -> Array:
        """The labels to suggest for some rows, given the texts that a reviewer chose for them."""
        return alternative

    @property
    def choices(self) -> list[object]:
        """The labels that a reviewer picks from. Without any, a correction is typed."""
        return []

    def count_parts(self, scores: RowScores, suspect: Array) -> Array | None:
        """(parts, 6) each one's rows and suspects, and the sums of four figures over its rows.

        Those are the score by chance, its square, the score if people err, and the support.
        """
        return None

    def count_confusions(self, scores: RowScores) -> Array | None:
        """(parts, parts) the sum of the scores, by given and by suggested part."""
        return None

    def unassessed_by_part(self, census: Census, n_assessed: Array) -> dict[str, float]:
        """The share of each part's rows that were not assessed, where parts have rows of their own."""
        return {}


class Batch(NamedTuple):
    """A batch's sample, as a reference sees it.

    Attributes:
        features, labels: The rows that are familiar, and whose labels it can judge.
        every_label, remoteness: For all sampled rows: the label, and how much farther the row is from
            the reference than most of the reference's own rows are from each other.
    """

    kind: "Kind"
    census: Census
    features: Features
    labels: pd.Series
    every_label: pd.Series
    remoteness: Array
    n_jobs: int | None


class Knowledge(ABC):
    """What a trusted table taught about right labels. A saved model holds it."""

    def can_judge(self, labels: pd.Series, kind: "Kind", census: Census) -> Array:
        """Which of a batch's labels it knows. It refuses a batch that shares none with it."""
        return kind.is_present(labels)

    @abstractmethod
    def judge_for(self, batch: Batch) -> tuple[Judge, Array, Misfit]:
        """A judge that has adapted to how the batch's labels err, its scores of them, and their misfit."""

    def with_names(self, name_of: Mapping[str, str]) -> "Knowledge":
        """The same, with a batch's class names in place of any codes that it learnt."""
        return self

    @property
    def sizes(self) -> list[str]:
        """Counts that describe it, such as "3 classes"."""
        return []


class Fit(NamedTuple):
    """A judge that learnt from a table's own rows, and what it made of those rows.

    Attributes:
        losses: For each row, from 0 to 1, how poorly the features predict its label when it is held
            out. A label that is plainly wrong has a loss near 1.
        blind_loss: The mean loss of a guess that does not see the features.
        blamed: Marks the rows whose loss it puts down to a wrong label.
        n_copies: The rows that were not learnt from, for being copies of others or made from them.
        baseline: Says how badly these labels fit when they are held out, and how badly wrong ones would.
        rate_with_errors: Gives the estimate once a share of the labels is made wrong, by a seed.
        shows_cause: Whether its errors have a mark that honest labels lack, such as a power of ten.
    """

    judge: Judge
    knowledge: Knowledge
    losses: Array
    blind_loss: float
    blamed: Array
    n_copies: int
    baseline: Callable[[], Baseline]
    rate_with_errors: Callable[[float, int], float]
    shows_cause: bool = False

    @property
    def noise_rate(self) -> NoiseRate:
        return self.judge.noise_rate


def findings_from(readings: Iterable[Reading]) -> list[Finding]:
    return [Finding(reading.code, reading.why) for reading in readings]
