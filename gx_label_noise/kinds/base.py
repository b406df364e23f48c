"""`Kind`: all that the engine needs from one kind of label."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.tables.labels import Census, LabelFormat
from gx_label_noise.tables.layout import Layout

LEAST_ROWS = 30
"""With fewer rows, a table of numbers or tags cannot show what its own right labels look like."""

LEFT_OUT_FOR = {
    "leak": "a leak: it gives the label away",
    "uneven_errors": "it tells where labels go wrong, not which is right",
    "in_sample_probabilities": "probabilities from a model that seems to have seen these labels",
}


class Settings(NamedTuple):
    """What a fit takes besides its rows. `classifier` is the user's own, to add as a view."""

    random_state: int | None
    n_jobs: int | None
    classifier: Any = None


@dataclass(frozen=True, eq=False)
class Screening:
    """Which columns would hide wrong labels.

    Attributes:
        left_out: Those columns, with the reason. It holds every feature if all are leaks.
        unverified: The share of rows whose labels the table gives cause to doubt, and cannot check.
        fit: The fit without `left_out`, if the screening had to make it.
    """

    left_out: Mapping[Hashable, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    unverified: float = 0.0
    fit: Any = None

    def noting(self, kind: str, message: str, unverified: float = 0.0) -> "Screening":
        findings = (*self.findings, Finding(kind, message))
        return replace(self, findings=findings, unverified=max(self.unverified, unverified))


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

    def probability_columns(self, layout: Layout, census: Census) -> list[Hashable]:
        """The columns of the user's probabilities, in the order of the classes."""
        return []

    @abstractmethod
    def copies(self, training: TrainingRows) -> list[Hashable]:
        """The columns that are the label under another name."""

    def screen(self, training: TrainingRows, screening: Screening, settings: Settings) -> Screening:
        """`screening`, with any further columns that would hide wrong labels."""
        return screening

    @abstractmethod
    def fit(self, training: TrainingRows, settings: Settings) -> Fit: ...

    def with_notes(self, fit: Fit, training: TrainingRows) -> Fit:
        """The final fit, with findings on what its rate cannot show."""
        return fit
