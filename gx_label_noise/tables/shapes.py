"""Columns that are made from others: a nested field, tags from yes/no columns, and class names from codes."""

import json
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.images import looks_like_image
from gx_label_noise.tables.values import levels
from gx_label_noise.wording import SEQUENCES, name_some, spell

Cells = dict[Hashable, dict[int, Any]]
"""New values, by column and by the row's position."""
_ANSWERS = {"1": "0", "true": "false", "yes": "no", "y": "n", "t": "f", "x": ""}
"""Each way to write yes, with the no that goes with it."""


def _objects(values: Iterable[Any], like: pd.DataFrame) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(like)), like.index, object)


class Shape(ABC):
    """How one column is made from those that it `needs`, and how a correction goes back into them."""

    needs: tuple[Hashable, ...]

    @abstractmethod
    def values(self, rows: pd.DataFrame) -> pd.Series: ...

    @abstractmethod
    def written_back(self, rows: pd.DataFrame, labels: Mapping[int, Any]) -> Cells: ...


def as_object(cell: Any) -> Any:
    """A CSV file or a database holds a nested value as JSON text."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def fields_in(cell: Any) -> Iterator[tuple[str, ...]]:
    """The path to each value inside an object. A list or an image is one value."""
    if isinstance(cell, Mapping) and not ("bytes" in cell and looks_like_image(cell)):
        for key, inner in cell.items():
            yield from ((str(key), *path) for path in list(fields_in(inner)) or [()])


@dataclass(frozen=True)
class Field(Shape):
    """A step that is a number picks from a list."""

    needs: tuple[Hashable]
    steps: tuple[str, ...]

    def values(self, rows: pd.DataFrame) -> pd.Series:
        cells = rows[self.needs[0]]
        return _objects((self._inside(as_object(cell), self.steps) for cell in cells), rows)

    @staticmethod
    def _inside(value: Any, steps: Sequence[str]) -> Any:
        for step in steps:
            if isinstance(value, SEQUENCES) and step.isdecimal() and int(step) < len(value):
                value = value[int(step)]
            else:
                value = value.get(step) if isinstance(value, Mapping) else None
        return value

    def written_back(self, rows: pd.DataFrame, labels: Mapping[int, Any]) -> Cells:
        (column,), (*steps, last), cells = self.needs, self.steps, {}
        for place, label in labels.items():
            old = rows[column].iloc[place]
            parent = self._inside(new := deepcopy(as_object(old)), steps)
            parent[last if isinstance(parent, Mapping) else int(last)] = label
            cells[place] = json.dumps(new, ensure_ascii=False) if isinstance(old, str) else new
        return {column: cells}


def _answers(column: pd.Series) -> Array:
    """1 for yes, 0 for no, and -1 for a blank."""
    codes, values = levels(column)
    texts = [spell(value).strip().lower().removesuffix(".0") for value in values]
    if odd := [text for text in texts if text not in {*_ANSWERS, *_ANSWERS.values()}]:
        raise LabelAuditError(
            f"Column {column.name!r} is given as one tag, but holds {name_some(odd, 3)}. Each cell must be "
            "1 or 0, true or false, yes or no, x or blank. For annotators' columns, check the votes.",
            "not_tags",
        )
    return np.array([*(text in _ANSWERS for text in texts), -1], int)[codes]


@dataclass(frozen=True)
class YesNoColumns(Shape):
    """A blank means no in a row that has only marks and blanks. Any other blank leaves the row unlabelled."""

    needs: tuple[Hashable, ...]

    def values(self, rows: pd.DataFrame) -> pd.Series:
        answers = np.column_stack([_answers(rows[name]) for name in self.needs])
        is_marked = (answers == 1).any(axis=1) & (answers != 0).all(axis=1)
        is_labelled, names = is_marked | (answers >= 0).all(axis=1), np.array(self.needs, object)
        lists = (
            list(map(str, names[marks])) if labelled else None
            for marks, labelled in zip(answers == 1, is_labelled, strict=True)
        )
        return _objects(lists, rows)

    def written_back(self, rows: pd.DataFrame, labels: Mapping[int, Any]) -> Cells:
        """Yes and no are spelled as the column spells them elsewhere, or else as another column does."""
        answers = {name: _answers(rows[name]) for name in self.needs}

        def spelled(name: Hashable, answer: bool) -> Any:
            examples = (
                rows[each][answers[each] == answer].tolist() for each in (name, *self.needs)
            )
            return next((found[0] for found in examples if found), None)

        cells: Cells = {}
        for name, old in answers.items():
            yes, no = spelled(name, True), spelled(name, False)
            wanted = {place: str(name) in tags for place, tags in labels.items()}
            cells[name] = {
                at: yes if has else no for at, has in wanted.items() if has != (old[at] == 1)
            }
        return cells


@dataclass(frozen=True)
class ClassNames(Shape):
    """Hugging Face stores a class as its place among `names`, and no label as -1."""

    needs: tuple[Hashable]
    names: tuple[str, ...]

    @property
    def of_codes(self) -> dict[str, str]:
        return {str(code): name for code, name in enumerate(self.names)}

    def values(self, rows: pd.DataFrame) -> pd.Series:
        name_of: dict[str, Any] = {**self.of_codes, "-1": None}

        def named(cell: Any) -> Any:
            if isinstance(cell, SEQUENCES):
                return [name for name in map(named, cell) if name is not None]
            return name_of.get(spell(cell), cell)

        return _objects(map(named, rows[self.needs[0]]), rows)

    def written_back(self, rows: pd.DataFrame, labels: Mapping[int, Any]) -> Cells:
        def coded(label: Any) -> Any:
            return (
                list(map(coded, label)) if isinstance(label, SEQUENCES) else self.names.index(label)
            )

        return {self.needs[0]: {place: coded(label) for place, label in labels.items()}}
