"""Any number of tags for each row: how they are read, spelled and shown. An empty list is a label."""

import ast
import json
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.shapes import require_one_label
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import NUMBERS
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option, setting
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.kinds.base import Entry, Kind
from gx_label_noise.kinds.tag_judge import Vocabulary, cells_in, fit_tags, values_in
from gx_label_noise.wording import SEQUENCES, name_some, spell

_COLLECTIONS = (*SEQUENCES, set, frozenset)
_LONGEST_TEXT = 100_000
_EXAMPLES = 200
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|:|[^\s,:]+""")
_NUMPY_SCALAR = re.compile(r"""np\.\w+\(('[^']*'|"[^"]*"|[^)]*)\)""")
_ROWS_PER_LEVEL = 10
"""A column with fewer rows for each value settles a tag by chance."""
_LEAST_TAGGED_ROWS = 20
"""A tag that fewer rows have, or lack, is settled by chance."""


def _listed(text: str) -> Any:
    """A list or an object as JSON, Python or NumPy writes it, or None."""
    text = text.strip()
    if text[:1] not in ("[", "{", "(") or len(text) >= _LONGEST_TEXT:
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # NumPy prints no commas, and Python would join 'a' 'b' into one tag.
    items = _ITEM.findall(_NUMPY_SCALAR.sub(r"\1", text[1:-1]))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        read = ast.literal_eval(text if ":" in items else f"[{','.join(items)}]")
        if text[0] == "[" or isinstance(read, dict) or all(isinstance(tag, str) for tag in read):
            return None if Ellipsis in read else read
    return None


def _is_mark(value: Any) -> bool:
    return isinstance(value, NUMBERS) and value in (0, 1)


def _is_multi_hot(cell: Any) -> bool:
    """A list of tags holds no tag twice, so a longer list of only 0 and 1 marks the tags by position."""
    if not isinstance(cell, SEQUENCES) or not len(cell) or not all(map(_is_mark, cell)):
        return False
    return len(cell) > 2 or isinstance(cell[0], bool | np.bool_)


def _is_pair_of_marks(cell: Any) -> bool:
    is_pair = len(cell) == 2 and all(map(_is_mark, cell))
    return is_pair and cell[0] == cell[1] and not _is_multi_hot(cell)


def _advice(cell: Any, name: object) -> str:
    if isinstance(cell, Mapping):
        return f"Name one of its fields as {option('label')}, as in {name}.{next(iter(cell))}."
    return (
        f"If plain text holds one tag, or several as in rock|jazz, give {setting('tag_separator', '|')}. "
        f"If every row has one class, give {setting('task', 'class')}."
    )


def _unpacked(cell: Any) -> Any:
    """The tags of a multi-hot list, of an object of marks, or of an object with one list in it."""
    if _is_multi_hot(cell):
        return [place for place, mark in enumerate(cell) if mark]
    if isinstance(cell, Mapping) and all(map(_is_mark, cell.values())):
        return [tag for tag, mark in cell.items() if mark]
    return next(iter(cell.values())) if isinstance(cell, Mapping) and len(cell) == 1 else cell


def _packed(like: Any, tags: list[Any]) -> Any:
    """The reverse of `_unpacked`."""
    if _is_multi_hot(like):
        return [type(mark)(place in tags) for place, mark in enumerate(np.asarray(like).tolist())]
    if isinstance(like, Mapping) and all(map(_is_mark, like.values())):
        mark = type(next(iter(like.values()), True))
        return {tag: mark(tag in tags) for tag in (*like, *tags)}
    if isinstance(like, Mapping):
        return dict.fromkeys(like, tags)
    return type(like)(tags) if isinstance(like, tuple | set | frozenset) else tags


def _written(tags: Iterable[Any]) -> str:
    return json.dumps(sorted(map(spell, tags)), ensure_ascii=False)


@dataclass(frozen=True)
class TagKind(Kind):
    """Cells are lists, multi-hot lists or objects of marks; those as text; or text that `separator` splits."""

    separator: str | None = None
    task = "tags"

    def tags_in(self, labels: pd.Series) -> list[dict[str, Any] | None]:
        """For each row, its tags by their text; None if the label is missing."""
        cells = labels.to_numpy(object)
        of_texts = cache(lambda texts: self._tags(texts, labels.name))

        def read(cell: Any) -> dict[str, Any] | None:
            """Rows repeat their lists, so each list of texts is read once."""
            if isinstance(cell, list) and all(type(tag) is str for tag in cell):
                return of_texts(tuple(cell))
            return of_texts(cell) if isinstance(cell, str) else self._tags(cell, labels.name)

        pairs = zip(cells, pd.isna(cells), strict=True)
        return [None if absent else read(cell) for cell, absent in pairs]

    def _tags(self, cell: Any, name: Hashable) -> dict[str, Any] | None:
        if self.separator and isinstance(cell, NUMBERS) and float(cell).is_integer():
            cell = spell(cell)  # a spreadsheet takes a lone code for a number
        is_a_list = isinstance(cell, SEQUENCES)
        if not is_a_list or (len(cell) and not isinstance(cell[0], (str, *NUMBERS))):
            require_one_label(name, cell)
        if isinstance(cell, str):
            if not cell.strip() and self.separator is None:
                return None
            cell = self._split(cell, self.separator)
        if isinstance(cell, SEQUENCES) and _is_pair_of_marks(cell):
            raise LabelAuditError(
                f"The label {name!r} holds {list(cell)}, so it may be a multi-hot list of two tags, in which "
                "[0, 1] reads two ways. Write the marks as true and false, or give each tag a column.",
                "not_tags",
            )
        if not isinstance(cell := _unpacked(cell), _COLLECTIONS):
            raise LabelAuditError(
                f"The label {name!r} holds {name_some([cell])}, which is no list of tags. "
                + _advice(cell, name),
                "not_tags",
            )
        tags = [tag.item() if isinstance(tag, np.generic) else tag for tag in cell]
        if any(isinstance(tag, (*_COLLECTIONS, dict)) or pd.isna(tag) for tag in tags):
            raise LabelAuditError(
                f"The label {name!r} holds a list with a nested list or a null in it, {str(tags)[:60]}. Make "
                "each cell one flat list of tags.",
                "not_tags",
            )
        require_one_label(name, tags)
        return {spell(tag): tag for tag in tags}

    @staticmethod
    def _split(text: str, separator: str | None) -> Any:
        if (listed := _listed(text)) is not None:
            return listed
        is_cut_short = text.lstrip().startswith("[") and "..." in text  # as NumPy prints it
        if is_cut_short or separator is None:
            return text
        return list(filter(None, map(str.strip, text.split(separator))))

    def texts(self, labels: pd.Series) -> Array:
        lists = self.tags_in(labels)
        return np.array(["" if tags is None else _written(tags) for tags in lists], object)

    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        """Without a separator of the table's, a reviewer may split tags with |."""
        separator = self.separator or "|"
        texts = [text and _written(_unpacked(self._split(text, separator))) for text in typed]
        return np.array(texts, object)

    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        present = labels.dropna()
        # An empty list, or a plain text among lists, does not show how lists are written.
        examples = present.iloc[:_EXAMPLES]
        like = max(examples, key=lambda cell: len(self._tags(cell, labels.name) or ()))
        known = self._known(labels)
        wanted = {text: json.loads(text) for text in texts}
        valid = {text: tags for text, tags in wanted.items() if set(tags) <= known.keys()}
        return {text: self._like(like, [known[t] for t in tags]) for text, tags in valid.items()}

    def _like(self, cell: Any, tags: list[Any]) -> Any:
        if not isinstance(cell, str):
            return _packed(cell, tags)
        if (listed := _listed(cell)) is None:
            return (self.separator or "|").join(map(spell, tags))
        packed = _packed(listed, tags)
        if isinstance(packed, list) and len(listed) > 1 and "," not in cell:
            return f"[{' '.join(map(repr, packed))}]"
        is_python = cell.strip()[1:2] == "'" or "True" in cell
        return repr(packed) if is_python else json.dumps(packed, ensure_ascii=False)

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        lists = (None if tags is None else list(tags.values()) for tags in self.tags_in(values))
        return pd.Series(np.fromiter(lists, object, len(values)))

    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        list_type = label_type if label_type.startswith("array") else "array<string>"
        return f"cast(from_json({text}, 'array<string>') as {list_type})"

    def _known(self, labels: pd.Series) -> dict[str, Any]:
        return values_in(cells_in(labels, self))

    def valid(self, labels: pd.Series) -> str:
        return (
            f"The tags are {name_some(sorted(self._known(labels)), 20)}. Separate them with "
            f"{self.separator or '|'!r}, or write [] for none."
        )

    fit = staticmethod(fit_tags)

    def find_copies(self, training: TrainingRows) -> list[Hashable]:
        """Columns of a few values that settle some tag in every row, or the number of tags."""
        given = self.targets(training)
        is_common = np.minimum(given.sum(axis=0), (~given).sum(axis=0)) >= _LEAST_TAGGED_ROWS
        n_tags = pd.Series(map(len, cells_in(training.labels, self)))
        settled = pd.DataFrame(given[:, is_common])
        if len(n_tags) - n_tags.value_counts().max() >= _LEAST_TAGGED_ROWS:
            settled["n_tags"] = n_tags
        return [
            name
            for name, (cell, names) in training.levels.items()
            if len(names) <= len(cell) / _ROWS_PER_LEVEL
            and (settled.groupby(cell).nunique() == 1).all().any()
        ]

    def targets(self, training: TrainingRows) -> Array:
        cells = cells_in(training.labels, self)
        return Vocabulary.of(training.layout.label, cells).matrix(cells)

    def entry(self, source: Source, label: Hashable) -> Entry:
        tags = source.select([label]).fold(lambda chunk, _: set(self._known(chunk[label])), or_)
        return Entry("", "", tags=tuple(sorted(tags or ())))
