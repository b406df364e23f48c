"""`Kind`, the one adapter between a kind of label and the rest, and the `Judge` that its fit gives."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Census
from gx_label_noise.data.keys import hash_text
from gx_label_noise.data.source import Source
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.detectors.base import RowScores
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.findings import Finding, Reading
from gx_label_noise.kinds.guess import QuickGuess, Suspicion
from gx_label_noise.options import Options
from gx_label_noise.results.sections import MappedRow

Score = Callable[[Features, pd.Series], RowScores]
"""Scores the labels of some rows. It pickles, and so goes to wherever the rows are."""
_NO_RATE = NoiseRate(0.0, 0.0, 1.0, known=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Judge:
    """Judges the labels of any rows. Classes and tags add rates of their own parts.

    Attributes:
        noise_rate: The rate among the fitted rows by its likeliest reading. The papers' methods know none.
        readings: Other ways to explain those rows.
        method: What results call the method, if that is not the option's value.
        prior_rate: The rate that the scores assume, where that is not simply their mean.
        parts: The classes or tags that have rates of their own.
    """

    score: Score
    noise_rate: NoiseRate = _NO_RATE
    method: str | None = None
    prior_rate: float = 0.0
    readings: Sequence[Reading] = ()
    findings: Sequence[Finding] = ()
    parts: Array = field(default_factory=lambda: np.zeros(0, object))

    @property
    def least_rate(self) -> float:
        """The low end of the lowest of its readings."""
        return min([self.noise_rate.low, *(reading.low for reading in self.readings)])

    def can_judge(self, labels: pd.Series, kind: "Kind") -> Array:
        return kind.is_present(labels)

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
        shows_cause: Whether its errors have a mark that honest labels lack, such as a power of ten.
    """

    judge: Judge
    knowledge: Knowledge
    losses: Array
    blind_loss: float
    blamed: Array
    n_copies: int
    baseline: Callable[[], Baseline]
    shows_cause: bool = False

    @property
    def noise_rate(self) -> NoiseRate:
        return self.judge.noise_rate


def findings_from(readings: Iterable[Reading]) -> list[Finding]:
    return [Finding(reading.code, reading.why) for reading in readings]


LEAST_ROWS = 30
"""With fewer rows, a table of numbers or tags cannot show what its own right labels look like."""


class Entry(NamedTuple):
    """How a reviewer types a correction.

    Attributes:
        hint: Shown when what was typed is not valid.
        pattern: A JavaScript regular expression for a valid number. Without one, a class must match.
        tags: The tags to pick from, in place of typing.
    """

    placeholder: str
    hint: str
    pattern: str | None = None
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind(ABC):
    """How one kind of label is read, fitted and corrected. The defaults suit all kinds but classes.

    Attributes:
        task: The value of the option `task`.
        noun: What messages call one label's value.
        parses_numbers: Whether a file's cells are read as numbers, with their decimal mark.
        unwraps_lists: Whether a file's list of one value stands for that value.
        suggests_estimates: Whether a suggested label is an estimate, and so seldom exactly right.
        shifts_by_category: Whether one real category often moves all its labels, as a brand moves prices.
        counts_unseen: Whether its rate also counts the errors that look like right labels.
        studio_control: The type of Label Studio's control for it.
    """

    task: ClassVar[str]
    noun: ClassVar[str] = "label"
    parses_numbers: ClassVar[bool] = False
    unwraps_lists: ClassVar[bool] = False
    suggests_estimates: ClassVar[bool] = False
    shifts_by_category: ClassVar[bool] = False
    counts_unseen: ClassVar[bool] = True
    studio_control: ClassVar[str] = "choices"

    # Reading and spelling

    @abstractmethod
    def texts(self, labels: pd.Series) -> Array:
        """Each label as a review spells it, or "" if it is missing. Labels of another kind are refused."""

    @abstractmethod
    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        """What a reviewer typed, as `texts` would spell it. `classes` are the table's, if it has any."""

    @abstractmethod
    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        """The value that each text stands for among such `labels`, without those that are not valid.

        `allowed` are further labels that were suggested, or that a reference has.
        """

    @abstractmethod
    def valid(self, labels: pd.Series) -> str:
        """A sentence on what a correction may be."""

    @abstractmethod
    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        """Suggested values, in the type that suits these labels."""

    @abstractmethod
    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        """Spark SQL for the suggested label, from SQL for its text, for whether it has one, and for the label."""

    def parsed(self, labels: pd.Series) -> pd.Series:
        """The labels as a result lists them."""
        return self.suggestions(labels.astype(object), labels).set_axis(labels.index)

    def keys(self, labels: pd.Series) -> Array:
        """Texts that are equal for labels that mean the same."""
        return self.texts(labels)

    def hashes(self, labels: pd.Series) -> Array:
        return hash_text(self.keys(labels))

    def is_present(self, labels: pd.Series) -> Array:
        return np.asarray(self.texts(labels) != "")

    def census(self, labels: pd.Series) -> Census:
        return Census(labels.name, len(labels), int(self.is_present(labels).sum()), Counter())

    def require_kind(self, census: Census) -> None:  # noqa: B027
        """Refuse labels that only a whole table's counts show to be of another kind."""

    def strata(self, labels: pd.Series, census: Census) -> Array:
        """The part of the sample that each row belongs to, from 0. It is -1 for a missing label."""
        return self.is_present(labels) - 1

    def stratum_sizes(self, census: Census) -> Array:
        return np.array([census.n_labelled])

    def sample_keys(self, content: Array, hashes: Array) -> Array:
        """Within a stratum, rows with one key are merged. So rows with different labels need different keys."""
        return mix(content, hashes)

    def chance_rate(self, census: Census, sampled: pd.Series) -> float:
        """The share of labels that would be wrong if they were shuffled."""
        shares = pd.Series(self.keys(sampled)).value_counts(normalize=True).to_numpy()
        return float(max(0, 1 - shares @ shares))

    # Screening, fitting and showing

    @staticmethod
    @abstractmethod
    def fit(training: TrainingRows, options: Options) -> Fit: ...

    def targets(self, training: TrainingRows) -> Array | None:
        """(rows, targets) numbers that stand for the labels in a `QuickGuess`. Classes need none."""
        return None

    def log_sizes(self, training: TrainingRows) -> Array | None:
        """For numbers around zero, their log sizes less the median one. Zeros have none."""
        return None

    @abstractmethod
    def find_copies(self, training: TrainingRows) -> list[Hashable]:
        """The columns that are the label under another name."""

    def find_near_copies(self, training: TrainingRows) -> list[Hashable]:
        """The columns that each predict the label almost perfectly."""
        return []

    def find_leaks(self, training: TrainingRows) -> Iterable[Suspicion]:
        """Columns that may have been computed from the label, the likeliest first."""
        return islice(training.once(QuickGuess).leaks(), 2)

    @abstractmethod
    def entry(self, source: Source, label: Hashable) -> Entry:
        """It takes only corrections that this table's column can hold."""

    def overview(self, graded: pd.DataFrame, matrix: Array) -> dict[str, tuple[MappedRow, ...]]:
        """Fields of `Neighbourhoods` that place some graded rows on a chart. `matrix` is their features."""
        return {}

    def judged_strata(self, labels: pd.Series, census: Census) -> Array:
        """Like `Kind.strata`, but -1 also where a table cannot judge the label by itself."""
        return self.strata(labels, census)

    def n_judgeable(self, census: Census) -> int:
        """How many of a table's rows have a label that it can judge by itself."""
        return census.n_labelled

    def findings(self, census: Census) -> list[Finding]:
        """Notes on a table's labels that need no fit."""
        return []

    def on_unjudgeable(self, census: Census) -> list[Finding]:
        """Notes on the labelled rows that `n_judgeable` leaves out."""
        return []

    def require_classes_for(self, purpose: str) -> None:
        """Refuse a check that has no meaning without classes."""
        raise LabelAuditError(
            f"{purpose} needs one class per row, and makes no sense for {option('task')} "
            f"{self.task!r}. Use the noise rate, the suspects or a spot check.",
            "not_for_task",
        )
