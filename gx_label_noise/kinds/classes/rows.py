"""Training rows with their classes, for the searches for misleading columns."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from gx_label_noise.data.classes import Classes, by_class, judged_classes
from gx_label_noise.data.labels import Census
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.classes.discriminant import Discriminant
from gx_label_noise.kinds.classes.leaks import SEARCHED_ROWS, Giveaways, find_giveaways


def classes_of(census: Census) -> Classes:
    """The classes that have enough rows to be judged."""
    return judged_classes(census.label, by_class(census.class_counts))


@dataclass(frozen=True, eq=False)
class ClassRows(TrainingRows):
    @classmethod
    def of(cls, training: TrainingRows) -> "ClassRows":
        if isinstance(training, cls):
            return training
        return cls(*(getattr(training, field.name) for field in fields(training)))

    @cached_property
    def classes(self) -> Classes:
        """Those that have enough rows to be judged, and a feature value in some of them."""
        judged = classes_of(self.census)
        return Classes(judged.values[np.unique(judged.codes(self.labels))])

    @cached_property
    def giveaways(self) -> Giveaways:
        searched = self.first(None if self.is_whole else SEARCHED_ROWS)
        return find_giveaways(searched, self.codes[: len(searched)])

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
