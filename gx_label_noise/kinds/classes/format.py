"""How classes are read and spelled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import (
    Classes,
    by_class,
    count_labels,
    label_keys,
    require_classes,
    typed_like,
)
from gx_label_noise.data.keys import hash_cells
from gx_label_noise.data.labels import Census, LabelFormat
from gx_label_noise.data.values import as_text, levels
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.tables.resaved import restored_texts
from gx_label_noise.wording import name_some, spell


class ClassFormat(LabelFormat):
    task = "class"
    noun = "class"
    unwraps_lists = True

    def texts(self, labels: pd.Series) -> Array:
        return as_text(labels)

    def keys(self, labels: pd.Series) -> Array:
        return label_keys(labels)

    def hashes(self, labels: pd.Series) -> Array:
        return hash_cells(labels.to_frame(labels.name), [labels.name])

    def parsed(self, labels: pd.Series) -> pd.Series:
        return labels

    def census(self, labels: pd.Series) -> Census:
        counts = count_labels(labels)
        return Census(labels.name, len(labels), counts.total(), counts)

    def require_kind(self, census: Census) -> None:
        require_classes(census.label, census.class_counts)

    def strata(self, labels: pd.Series, census: Census) -> Array:
        return Classes(census.class_counts).codes(labels)

    def stratum_sizes(self, census: Census) -> Array:
        sizes = by_class(census.class_counts)
        return np.array([sizes[value] for value in Classes(sizes).values])

    def sample_keys(self, content: Array, hashes: Array) -> Array:
        """Each class is a stratum, so the rows of one content can share a key, and are sampled together."""
        return content

    def chance_rate(self, census: Census, sampled: pd.Series) -> float:
        shares = self.stratum_sizes(census) / census.n_labelled
        return max(0.0, 1 - float(shares @ shares))

    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        """A class that has no suggestion stays as it was."""
        return f"if({suggests}, coalesce(cast({text} as {label_type}), {label}), {label})"

    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        return restored_texts(typed, map(spell, classes))

    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        classes = list(levels(labels)[1])
        return {text: typed_like(classes, text) for text in allowed} | {
            spell(c): c for c in classes
        }

    def valid(self, labels: pd.Series) -> str:
        return f"The classes are {name_some(sorted(set(as_text(labels)) - {''}), 20)}."

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        """In the labels' dtype, unless a reference has brought a class that it cannot hold."""
        classes = levels(values)[1]
        if len(set(map(type, classes))) > 1:
            return values
        if labels.dtype == "category" and not set(labels.dtype.categories) >= set(classes):
            return values
        return values.astype(labels.dtype)
