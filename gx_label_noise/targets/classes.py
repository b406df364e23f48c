"""One class per row."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.tables.classes import label_keys, require_classes, typed_like
from gx_label_noise.tables.resaved import restored_texts
from gx_label_noise.tables.target import Target
from gx_label_noise.tables.values import as_text, levels
from gx_label_noise.wording import name_some, spell


class ClassTarget(Target):
    task = "class"
    has_classes = True

    def texts(self, labels: pd.Series) -> Array:
        return as_text(labels)

    def keys(self, labels: pd.Series) -> Array:
        return label_keys(labels)

    def strata(self, labels: pd.Series) -> pd.Series:
        return labels

    def require_kind(self, name: Hashable, counts: Counter[Any]) -> None:
        require_classes(name, counts)

    def canonical(self, typed: Array, known: Sequence[Any]) -> Array:
        return restored_texts(typed, map(spell, known))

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
