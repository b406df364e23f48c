"""`Kind`: all that the engine needs from one kind of label."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from gx_label_noise.data.labels import Census, LabelFormat
from gx_label_noise.data.layout import Layout
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.suspicion import QuickGuess, Suspicion
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding

LEAST_ROWS = 30
"""With fewer rows, a table of numbers or tags cannot show what its own right labels look like."""


class Settings(NamedTuple):
    """What a fit takes besides its rows: the options of these names."""

    random_state: int | None
    n_jobs: int | None
    classifier: Any = None
    real_values: tuple[float, ...] = ()


@dataclass(frozen=True)
class Kind(ABC):
    """The defaults suit labels that are not classes."""

    format: LabelFormat

    def judged_strata(self, labels: pd.Series, census: Census) -> Array:
        """Like `LabelFormat.strata`, but -1 also where a table cannot judge the label by itself."""
        return self.format.strata(labels, census)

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
            f"{self.format.task!r}. Use the noise rate, the suspects or a spot check.",
            "not_for_task",
        )

    def probability_columns(self, layout: Layout, labels: pd.Series) -> list[Hashable]:
        """The columns of the user's probabilities, in the order of the classes among `labels`."""
        return []

    def training_rows(self, training: TrainingRows) -> TrainingRows:
        """The same rows, in the form that this kind's other methods take."""
        return training

    @abstractmethod
    def copies(self, training: TrainingRows) -> list[Hashable]:
        """The columns that are the label under another name."""

    def near_copies(self, training: TrainingRows) -> list[Hashable]:
        """The columns that each predict the label almost perfectly."""
        return []

    @abstractmethod
    def quick_guess(self, training: TrainingRows) -> QuickGuess: ...

    @abstractmethod
    def leak_suspicions(self, training: TrainingRows) -> Iterable[Suspicion]:
        """Columns that may have been computed from the label, the likeliest first."""

    def probability_suspicions(self, training: TrainingRows) -> Iterable[Suspicion]:
        return ()

    @abstractmethod
    def fit(self, training: TrainingRows, settings: Settings) -> Fit: ...
