"""Training rows with their classes, for the searches for misleading columns."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.classes.discriminant import Discriminant
from gx_label_noise.tables.classes import Classes, by_class, judged_classes
from gx_label_noise.tables.labels import Census


def classes_of(census: Census) -> Classes:
    """The classes that have enough rows to be judged."""
    return judged_classes(census.label, by_class(census.class_counts))


class Suspicion(NamedTuple):
    """Columns that may be hiding wrong labels. A fit without them decides.

    Attributes:
        sentence: What was seen, for a finding.
        rows: Where the wrong labels would be, if the columns single out some rows.
        by_design: Whether honest columns often look like this, so that more proof is needed.
    """

    columns: tuple[Hashable, ...]
    sentence: str
    rows: Array | None = None
    by_design: bool = False


@dataclass(frozen=True, eq=False)
class ClassRows(TrainingRows):
    @classmethod
    def of(cls, training: TrainingRows) -> "ClassRows":
        if isinstance(training, cls):
            return training
        return cls(*(getattr(training, field.name) for field in fields(training)))

    @cached_property
    def classes(self) -> Classes:
        return classes_of(self.census)

    @cached_property
    def codes(self) -> Array:
        return self.classes.codes(self.labels)

    @cached_property
    def discriminant(self) -> Discriminant:
        return Discriminant(self.matrix, self.codes, self.spans)

    @property
    def chance_error(self) -> float:
        """The share of labels that a random guess would get wrong."""
        shares = np.bincount(self.codes) / len(self.codes)
        return float(1 - shares @ shares)

    def errors_removed(self, guess: Array) -> float:
        """The share of the commonest-class guess's errors that `guess` does not make."""
        baseline = len(self.codes) - np.bincount(self.codes).max()
        return float(1 - np.sum(guess != self.codes) / baseline)
