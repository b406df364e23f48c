"""`Target`: what a label is. Each kind is a module of `targets`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option

ONE_STRATUM = "all"


@dataclass(frozen=True)
class Target(ABC):
    """How one kind of label is read, sampled and written. These defaults suit labels that are no classes."""

    task: ClassVar[str]
    has_classes: ClassVar[bool] = False
    is_quantity: ClassVar[bool] = False

    @abstractmethod
    def texts(self, labels: pd.Series) -> Array:
        """Each label as a review spells it, or "" if it is missing. Labels of another kind are refused."""

    @abstractmethod
    def canonical(self, typed: Array, known: Sequence[Any]) -> Array:
        """What a reviewer typed, as `texts` would spell it. `known` are the table's strata."""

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

    def keys(self, labels: pd.Series) -> Array:
        """Texts that are equal for labels that mean the same."""
        return self.texts(labels)

    def strata(self, labels: pd.Series) -> pd.Series:
        """What the sample is stratified by, and rows are counted by. It is missing where the label is."""
        strata = np.where(self.texts(labels) != "", ONE_STRATUM, None)  # type: ignore[call-overload]
        return pd.Series(strata, labels.index, object, labels.name)

    def require_kind(self, name: Hashable, counts: Counter[Any]) -> None:  # noqa: B027
        """Refuse what only the counts of a whole table's strata show to be another kind."""

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        """Suggested labels, in the type that suits them."""
        return values

    def require_classes_for(self, what: str) -> None:
        if not self.has_classes:
            raise LabelAuditError(
                f"{what} needs one class per row, and makes no sense for {option('task')} {self.task!r}. "
                "Use the noise rate, the suspects or a spot check.",
                "not_for_task",
            )
