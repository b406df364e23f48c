"""How tags are read and spelled. An empty list is a label; only a null is missing."""

import ast
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option, setting
from gx_label_noise.tables.labels import LabelFormat
from gx_label_noise.wording import SEQUENCES, name_some, spell

_COLLECTIONS = (*SEQUENCES, set, frozenset)


def _listed(text: str) -> Any:
    """A list as JSON or Python writes it, or None."""
    if text.lstrip().startswith("[") and len(text) < 100_000:
        for read in (json.loads, ast.literal_eval):
            try:
                return list(read(text.strip()))
            except (ValueError, SyntaxError, TypeError, RecursionError):
                continue
    return None


def _written(tags: Iterable[Any]) -> str:
    return json.dumps(sorted(map(spell, tags)), ensure_ascii=False)


@dataclass(frozen=True)
class TagFormat(LabelFormat):
    """Cells are lists, lists written as text, or text that `separator` splits."""

    separator: str | None = None
    task = "tags"

    def tags_in(self, labels: pd.Series) -> list[dict[str, Any] | None]:
        """For each row, its tags by their text; None if the label is missing."""
        cells = labels.to_numpy(object)
        return [
            None if absent else self._tags(cell, labels.name)
            for cell, absent in zip(cells, pd.isna(cells), strict=True)
        ]

    def _tags(self, cell: Any, name: object) -> dict[str, Any] | None:
        if isinstance(cell, str):
            if not cell.strip() and self.separator is None:
                return None
            cell = self._split(cell, self.separator)
        if not isinstance(cell, _COLLECTIONS):
            raise LabelAuditError(
                f"The label {name!r} holds {name_some([cell])}, which is no list of tags. For text such as "
                f"rock|jazz, give {option('tag_separator')}; for one class per row, {setting('task', 'class')}.",
                "not_tags",
            )
        tags = [tag.item() if isinstance(tag, np.generic) else tag for tag in cell]
        if any(isinstance(tag, (*_COLLECTIONS, dict)) or pd.isna(tag) for tag in tags):
            raise LabelAuditError(
                f"The label {name!r} holds a list with a nested list or a null in it, {str(tags)[:60]}. Make "
                "each cell one flat list of tags.",
                "not_tags",
            )
        return {spell(tag): tag for tag in tags}

    @staticmethod
    def _split(text: str, separator: str | None) -> Any:
        if (listed := _listed(text)) is not None:
            return listed
        return (
            text if separator is None else list(filter(None, map(str.strip, text.split(separator))))
        )

    def texts(self, labels: pd.Series) -> Array:
        return np.array(
            ["" if tags is None else _written(tags) for tags in self.tags_in(labels)], object
        )

    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        """Without a separator of the table's, a reviewer may split tags with |."""
        return np.array(
            [text and _written(self._split(text, self.separator or "|")) for text in typed], object
        )

    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        known, like = self._known(labels), labels.dropna().iloc[0]
        wanted = {text: json.loads(text) for text in texts}
        return {
            text: self._like(like, [known[t] for t in tags])
            for text, tags in wanted.items()
            if set(tags) <= known.keys()
        }

    def _like(self, cell: Any, tags: list[Any]) -> Any:
        if not isinstance(cell, str):
            return type(cell)(tags) if isinstance(cell, tuple | set | frozenset) else tags
        if self.separator is None or _listed(cell) is not None:
            return repr(tags) if cell.startswith("['") else json.dumps(tags, ensure_ascii=False)
        return self.separator.join(map(spell, tags))

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        lists = (None if tags is None else list(tags.values()) for tags in self.tags_in(values))
        return pd.Series(np.fromiter(lists, object, len(values)))

    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        list_type = label_type if label_type.startswith("array") else "array<string>"
        return f"cast(from_json({text}, 'array<string>') as {list_type})"

    def _known(self, labels: pd.Series) -> dict[str, Any]:
        return {text: tag for tags in self.tags_in(labels) for text, tag in (tags or {}).items()}

    def valid(self, labels: pd.Series) -> str:
        return (
            f"The tags are {name_some(sorted(self._known(labels)), 20)}. Separate them with "
            f"{self.separator or '|'!r}, or write [] for none."
        )


def cells_in(labels: pd.Series, format: LabelFormat) -> list[dict[str, Any]]:
    """For rows that have a label: their tags, by their text."""
    assert isinstance(format, TagFormat)
    return [tags or {} for tags in format.tags_in(labels)]
