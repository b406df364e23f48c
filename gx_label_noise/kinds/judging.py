"""What a kind of label gives the engine once it is fitted: something that judges labels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.data.labels import Census, LabelFormat
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate
from gx_label_noise.results.findings import Finding, Reading
from gx_label_noise.review.recalibration import peoples_chance


class Judgement(NamedTuple):
    """What a judge says of some rows. Every array has one entry for each row.

    Attributes:
        score: From 0 to 1; higher is more suspect.
        firm_score: The part of the score that meets the method's further demands on a suspect.
        support: From 0 to 1, how well the features alone vouch for the label.
        log_ratio: The log likelihood ratio of a wrong label to a right one.
        proposal: The best other label.
        suggests: Whether the proposal is worth showing even if the row is not suspect.
        details: Further columns that say what is wrong.
        part: The position in `Judge.parts` of the part that the row belongs to, if it has one.
        by_part: (rows, parts) how the row's doubt divides, if it belongs to every part.
        cleared: Whether the method trusts the row whatever its score, if it can.
        doubt, sureness: From 0 to 1, by a reference that has not adapted to the batch: how far it prefers
            another label, and how sure it is before it sees this one.
        plain_score: The method's own score, where people's usual errors have been added to `score`.
    """

    score: Array
    firm_score: Array
    support: Array
    log_ratio: Array
    proposal: Array
    suggests: Array
    details: Mapping[str, Array] = {}
    part: Array | None = None
    by_part: Array | None = None
    cleared: Array | None = None
    doubt: Array | None = None
    sureness: Array | None = None
    plain_score: Array | None = None

    @property
    def chance_score(self) -> Array:
        """`score`, before any errors on ambiguous rows were added to it."""
        return self.score if self.plain_score is None else self.plain_score

    @property
    def peoples_score(self) -> Array:
        """`score`, if ambiguous rows hold errors."""
        return peoples_chance(self.score, self.support)

    @classmethod
    def of_no_rows(cls) -> "Judgement":
        numbers = np.zeros(0)
        return cls(numbers, numbers, numbers, numbers, np.zeros(0, object), np.zeros(0, bool))

    @classmethod
    def of_log_odds(
        cls, log_odds: Array, rate: NoiseRate, support: Array, proposal: Array
    ) -> "Judgement":
        """From the log odds that each label is wrong. No row is suspect unless the `rate` is known."""
        score, prior = special.expit(log_odds), special.logit(np.clip(rate.estimate, 1e-4, 0.9))
        never = np.zeros(len(score), bool)
        return cls(score, score * rate.known, support, log_odds - prior, proposal, never)


class PartCounts(NamedTuple):
    """For each class or tag: its assessed rows and suspects, and sums of their scores and support."""

    rows: Array
    suspects: Array
    chance_scores: Array
    squared_scores: Array
    peoples_scores: Array
    support: Array

    def __add__(self, other: "PartCounts") -> "PartCounts":  # type: ignore[override]
        return PartCounts(*map(np.add, self, other))


@dataclass(frozen=True, eq=False, kw_only=True)
class Judge(ABC):
    """Judges the labels of any rows. It is immutable, and pickles.

    Attributes:
        noise_rate: The rate among the fitted rows by its likeliest reading, where the method has one.
        readings: Other ways to explain those rows.
        method: What results call the method, if that is not the option's value.
        prior_rate: The rate that the scores assume, where that is not simply their mean.
    """

    format: LabelFormat
    noise_rate: NoiseRate | None = None
    method: str | None = None
    prior_rate: float = 0.0
    readings: tuple[Reading, ...] = ()
    findings: tuple[Finding, ...] = ()

    @abstractmethod
    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        """Judge rows that `can_judge` accepts."""

    def can_judge(self, labels: pd.Series) -> Array:
        return self.format.is_present(labels)

    def n_judgeable(self, census: Census) -> int:
        """How many of a table's rows `can_judge` accepts."""
        return census.n_labelled

    def corrected(self, proposal: Array, chosen: Array) -> Array:
        """The proposals for some rows, given the texts that a reviewer chose for them."""
        return proposal

    @property
    def choices(self) -> list[object]:
        """The labels that a reviewer picks from. Without any, a correction is typed."""
        return []

    @property
    def parts(self) -> Array:
        """The classes or tags that have rates of their own."""
        return np.zeros(0, object)

    def count_parts(self, judgement: Judgement, suspect: Array) -> PartCounts | None:
        return None

    def count_confusions(self, judgement: Judgement) -> Array | None:
        """(parts, parts) the sum of the scores, by given and by proposed part."""
        return None

    def unassessed_by_part(self, census: Census, counts: PartCounts) -> dict[str, float]:
        """The share of each part's rows that were not assessed, where parts have rows of their own."""
        return {}


class Batch(NamedTuple):
    """A batch's sample, as a reference sees it.

    Attributes:
        features, labels: The rows that are familiar, and whose labels it can judge.
        every_label, remoteness: For all sampled rows: the label, and how much farther the row is from
            the reference than most of the reference's own rows are from each other.
    """

    format: LabelFormat
    census: Census
    features: Features
    labels: pd.Series
    every_label: pd.Series
    remoteness: Array
    n_jobs: int | None


class JudgedBatch(NamedTuple):
    """A judge that has adapted to a batch, and for the batch's sample: its scores and its `Misfit`."""

    judge: Judge
    scores: Array
    misfit: Misfit


class Knowledge(ABC):
    """What a trusted table taught about right labels. A saved model holds it."""

    def can_judge(self, labels: pd.Series, format: LabelFormat, census: Census) -> Array:
        """Which of a batch's labels it knows. It refuses a batch that shares none with it."""
        return format.is_present(labels)

    @abstractmethod
    def judge_for(self, batch: Batch) -> JudgedBatch:
        """What is right comes from the trusted table, and how labels err comes from the batch."""

    def with_names(self, name_of: Mapping[str, str]) -> "Knowledge":
        """The same, with a batch's class names in place of any codes that it learnt."""
        return self

    @property
    def sizes(self) -> list[str]:
        """Counts that describe it, such as "3 classes"."""
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit(Judge):
    """A judge that learnt from a table's own rows.

    Attributes:
        losses: For each of those rows, from 0 to 1, how poorly the features predict its label when it
            is held out. A label that is plainly wrong has a loss near 1.
        blind_loss: The mean loss of a guess that does not see the features.
        blamed: Marks the rows whose loss it puts down to a wrong label.
        shows_cause: Whether its errors have a mark that honest labels lack, such as a power of ten.
        n_copies: The rows that were not learnt from, for being copies of others or made from them.
    """

    noise_rate: NoiseRate
    losses: Array
    blind_loss: float
    blamed: Array
    shows_cause: bool = False
    n_copies: int

    @property
    def least_rate(self) -> float:
        """The low end of the lowest of its own readings."""
        return min([self.noise_rate.low, *(reading.low for reading in self.readings)])

    @property
    @abstractmethod
    def knowledge(self) -> Knowledge: ...

    @abstractmethod
    def baseline(self, features: Features, labels: pd.Series) -> Baseline:
        """How badly these fitted labels fit when they are held out, and how badly wrong ones would."""

    @abstractmethod
    def rate_with_errors(
        self, features: Features, labels: pd.Series, share: float, seed: int
    ) -> float:
        """The estimate once `share` of these fitted labels are made wrong at random, with no new fit."""
