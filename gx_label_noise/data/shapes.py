"""The shapes that a label may have in a table, a source that undoes them, and the shapes that are refused."""

import json
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.images import looks_like_image
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.source import Annotator, Clashes, Merger, Part, Source, Summariser, whole
from gx_label_noise.data.values import NUMBERS, Cells, levels
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option, parts_of, setting
from gx_label_noise.options import Options
from gx_label_noise.wording import SEQUENCES, name_some, spell

_ANSWERS = {"1": "0", "true": "false", "yes": "no", "y": "n", "t": "f", "x": ""}
"""Each way to write yes, with the no that goes with it."""
_MESSAGE_KEYS = (("role", "content"), ("from", "value"))


def _objects(values: Iterable[Any], like: pd.DataFrame) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(like)), like.index, object)


def as_object(cell: Any) -> Any:
    """A CSV file or a database holds a nested value as JSON text. A language model may fence its own."""
    text = cell.strip().removeprefix("```json").strip("`").lstrip() if isinstance(cell, str) else ""
    if text[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return cell


def fields_in(cell: Any) -> Iterator[tuple[str, ...]]:
    """The path to each value inside an object. A list or an image is one value."""
    if isinstance(cell, Mapping) and not ("bytes" in cell and looks_like_image(cell)):
        for key, inner in cell.items():
            yield from ((str(key), *path) for path in list(fields_in(inner)) or [()])


@dataclass(frozen=True)
class Field:
    """A step that is a number picks from a list, and -1 picks its last. A step may lead into JSON text."""

    needs: tuple[Hashable]
    steps: tuple[str, ...]

    def values(self, rows: pd.DataFrame) -> pd.Series:
        return _objects((_inside(cell, self.steps) for cell in rows[self.needs[0]]), rows)

    def written_back(self, rows: pd.DataFrame, labels: Mapping[int, Any]) -> Cells:
        cells = rows[self.needs[0]]
        changed = {at: _with(cells.iloc[at], self.steps, label) for at, label in labels.items()}
        return {self.needs[0]: changed}


def is_a_place(step: str) -> bool:
    return step.removeprefix("-").isdecimal()


def _inside(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        value = as_object(value)
        is_an_index = isinstance(value, SEQUENCES) and is_a_place(step)
        if is_an_index and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, Mapping) else None
    return value


def _with(old: Any, steps: Sequence[str], label: Any) -> Any:
    """A copy with the label at the end of those steps. What was JSON text is so again."""
    if not steps:
        return label
    new = copy(as_object(old))
    key = steps[0] if isinstance(new, Mapping) else int(steps[0])
    new[key] = _with(_inside(new, steps[:1]), steps[1:], label)
    return json.dumps(new, ensure_ascii=False) if isinstance(old, str) else new


def speaker_of(message: Any) -> str | None:
    """None unless it is a message of a chat, as OpenAI's format or ShareGPT's has them."""
    if isinstance(message, Mapping):
        for who, what in _MESSAGE_KEYS:
            if who in message and what in message:
                return str(message[who])
    return None


def text_key_of(message: Mapping[str, Any]) -> str:
    return next(what for who, what in _MESSAGE_KEYS if who in message and what in message)


@dataclass(frozen=True)
class OtherMessages:
    """What one speaker says in a chat. The last of `steps` is the place of the message that is the label."""

    needs: tuple[Hashable]
    steps: tuple[str, ...]
    speaker: str = ""

    def others_in(self, cell: Any) -> list[Any]:
        chat, place = as_object(_inside(cell, self.steps[:-1])), int(self.steps[-1])
        if not isinstance(chat, SEQUENCES):
            return []
        others = (each for at, each in enumerate(chat) if place not in (at, at - len(chat)))
        return list(filter(speaker_of, others))

    def values(self, rows: pd.DataFrame) -> pd.Series:
        def said(cell: Any) -> str:
            own = [m[text_key_of(m)] for m in self.others_in(cell) if speaker_of(m) == self.speaker]
            parts = [p for each in own for p in (each if isinstance(each, SEQUENCES) else [each])]
            texts = (part.get("text") if isinstance(part, Mapping) else part for part in parts)
            return "\n".join(text for text in texts if isinstance(text, str))

        return _objects(map(said, rows[self.needs[0]]), rows)

    def written_back(self, rows: pd.DataFrame, labels: Mapping[int, Any]) -> Cells:
        raise LabelAuditError("Name one message as the label, by its place in the chat.")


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
class YesNoColumns:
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
            examples = (rows[n][answers[n] == answer].tolist() for n in (name, *self.needs))
            return next((found[0] for found in examples if found), None)

        cells: Cells = {}
        for name, old in answers.items():
            yes, no = spelled(name, True), spelled(name, False)
            wanted = {place: str(name) in tags for place, tags in labels.items()}
            changed = {at: has for at, has in wanted.items() if has != (old[at] == 1)}
            cells[name] = {at: yes if has else no for at, has in changed.items()}
        return cells


@dataclass(frozen=True)
class ClassNames:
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
            is_list = isinstance(label, SEQUENCES)
            return list(map(coded, label)) if is_list else self.names.index(label)

        return {self.needs[0]: {place: coded(label) for place, label in labels.items()}}


_SEQUENCE_REPEATS = 3
"""Nearly every sentence has this many more tokens than different tags, and a careless list does not."""
_BOX_KEYS = {"bbox", "bboxes", "box", "boxes"}
_CORNER_KEYS = ({"xmin", "ymin"}, {"x_min", "y_min"}, {"x1", "y1"}, {"x", "y", "width"})
_BOX_NUMBERS = (4, 5)
"""Its corners, or its centre and size, with its class or without."""
_PAIR = {"chosen", "rejected"}


def require_one_label(name: Hashable, cell: Any) -> None:
    """Refuse a cell that labels the parts of an example."""
    cell = as_object(cell)
    if _holds_boxes(cell):
        raise LabelAuditError(
            f"Column {name!r} holds boxes, which are not checked: crop each box to an image with its own "
            "row and class, and check that table.",
            "boxes",
        )
    if isinstance(cell, SEQUENCES) and _is_a_sequence(tags := list(cell)):
        raise LabelAuditError(
            f"Column {name!r} holds a sequence with one tag for each token, as in {name_some(tags)}, which is "
            "not checked: make a table with a row for each token, and check that.",
            "sequences",
        )


def require_no_pairs(label: Hashable, columns: Collection[str]) -> None:
    """A table that has a label of its own beside a pair is checked as any other."""
    column = str(label).partition(".")[0]
    if set(columns) >= _PAIR and (column in _PAIR or not {column, str(label)} & set(columns)):
        raise LabelAuditError(
            "Pairs of a chosen and a rejected answer are not checked as they are: give each answer a row with "
            'frame.melt(frame.columns.difference(["chosen", "rejected"]), var_name="label", value_name="answer"), '
            "and check that table's label.",
            "pairs",
        )


def _holds_boxes(cell: Any) -> bool:
    inner = cell[0] if isinstance(cell, SEQUENCES) and len(cell) else cell
    if isinstance(inner, Mapping):
        return bool(_BOX_KEYS & inner.keys()) or any(keys <= inner.keys() for keys in _CORNER_KEYS)
    is_nested = inner is not cell and isinstance(inner, SEQUENCES)
    return is_nested and len(inner) in _BOX_NUMBERS and all(isinstance(n, NUMBERS) for n in inner)


def _is_a_sequence(tags: Sequence[Any]) -> bool:
    """A list that names a tag again and again has one for each token. A slip may repeat a tag once."""
    is_marks = all(isinstance(tag, NUMBERS) and tag in (0, 1) for tag in tags)
    return not is_marks and len(tags) - len(set(map(spell, tags))) >= _SEQUENCE_REPEATS


Shape = Field | OtherMessages | YesNoColumns | ClassNames
"""Each says how one column is made from those that it `needs`, and how a correction goes back into them."""


_MOST_FIELDS = 10_000
_SHARED = (
    *("index_names", "has_index", "index_headings", "in_memory", "is_a_file", "is_distributed"),
    *("states_types", "notes", "folder", "place", "export", "scratch"),
)


@dataclass(frozen=True)
class _OnShaped:
    """Calls a function on a chunk once it is shaped. Equal ones share what a source keeps for them."""

    columns: tuple[tuple[Hashable, Shape | None], ...]
    function: Callable[..., Any]

    def __call__(self, chunk: pd.DataFrame, *more: Any) -> Any:
        rows = chunk[[name for name, shape in self.columns if shape is None]].copy()
        for place, (name, shape) in enumerate(self.columns):
            if shape is not None:
                rows.insert(place, name, shape.values(chunk))
        return self.function(rows, *more)


class ShapedSource(Source):
    def __init__(
        self, inner: Source, shapes: Mapping[Hashable, Shape], columns: Sequence[Hashable]
    ) -> None:
        self._inner, self.shapes, self.columns = inner, shapes, columns
        for name in _SHARED:
            setattr(self, name, getattr(inner, name))

    @property
    def as_written(self) -> "ShapedSource":
        return ShapedSource(self._inner.as_written, self.shapes, self.columns)

    def select(self, columns: Sequence[Hashable]) -> "ShapedSource":
        needs = (self.shapes[name].needs if name in self.shapes else (name,) for name in columns)
        inner = self._inner.select(as_names([name for each in needs for name in each]))
        return ShapedSource(inner, self.shapes, columns)

    def _shaped(self, function: Callable[..., Any]) -> _OnShaped:
        return _OnShaped(tuple((name, self.shapes.get(name)) for name in self.columns), function)

    def fold(
        self, summarise: Summariser[Part], merge: Merger[Part], annotate: Annotator | None = None
    ) -> Part | None:
        return self._inner.fold(self._shaped(summarise), merge, annotate and self._shaped(annotate))

    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        return self._inner.clashes(self._shaped(keyed), most)

    def names_of_codes(self, column: Hashable) -> Mapping[str, str]:
        shape = self.shapes.get(column)
        if isinstance(shape, ClassNames):
            return shape.of_codes
        return self._inner.names_of_codes(column)

    def written_back(self, column: Hashable, labels: Mapping[int, Any]) -> Cells:
        if (shape := self.shapes.get(column)) is None:
            return self._inner.written_back(column, labels)
        return shape.written_back(whole(self._inner.as_written, shape.needs), labels)


def shaped_for(source: Source, options: Options, *, class_names: bool = True) -> Source:
    """The source itself, unless the options name something that it does not have as a plain column."""
    label, columns = options.label, list(map(str, source.columns))
    require_no_pairs(label, columns)
    if str(label) in columns:
        label = find_column(label, source.columns, "the label")
        if class_names and (names := source.class_names.get(str(label))):
            shapes = {label: ClassNames((label,), tuple(names))}
            source = ShapedSource(source, shapes, source.columns)
    elif len(parts := parts_of(label)) > 1:
        source = _with_tag_columns(with_fields(source, parts), label, parts, options.task)
    others = options.feature_columns, options.id_columns, options.show_columns, options.roles
    named = [label, options.by, options.group_column]
    named += [name for each in others for name in as_names(each)]
    return with_fields(source, named)


def _with_tag_columns(source: Source, label: Hashable, parts: list[str], task: str) -> Source:
    needs = tuple(find_column(part, source.columns, "the label") for part in parts)
    if task != "tags":
        raise LabelAuditError(
            f"Several columns are given as {option('label')}: {name_some(parts)}. If each is one tag, give "
            f"{setting('task', 'tags')}. If each is one annotator's, check the votes. Else check one at a time.",
            "not_classes",
        )
    kept = [name for name in source.columns if name not in needs]
    return ShapedSource(source, {label: YesNoColumns(needs)}, [*kept, label])


def with_fields(source: Source, names: Iterable[Hashable]) -> Source:
    """Once a nested field is named, every object is spread into a column for each of its fields."""
    root_of = {str(name): name for name in source.columns}
    wanted: list[Any] = [
        (root_of[root], *steps)
        for root, *steps in (str(name).split(".") for name in names if str(name) not in root_of)
        if steps and root in root_of
    ]
    if not wanted:
        return source
    leaves: list[Any] = sorted(source.fold(_fields_of, or_) or (), key=str)
    # A list that holds a named field would give that field away.
    others = [leaf for leaf in leaves if not _overlaps(leaf, wanted)]
    # A field that no row has is left out, and so is reported as a column that is not there.
    wanted = [path for path in wanted if is_a_place(path[1]) or _overlaps(path, leaves)]
    shapes: dict[Hashable, Shape] = {
        ".".join(map(str, path)): Field(path[:1], path[1:]) for path in (*others, *wanted)
    }
    shapes = _other_messages(source, wanted) | shapes
    spread = {path[0] for path in (*leaves, *wanted)}
    kept = [name for name in source.columns if name not in spread and name not in shapes]
    return ShapedSource(source, shapes, [*kept, *shapes])


def _other_messages(source: Source, wanted: Sequence[tuple[Any, ...]]) -> dict[Hashable, Shape]:
    """Where the first field is in a message of a chat: a column for each speaker of the other messages."""
    root, *steps = wanted[0] if wanted else (None,)
    if not (places := [at for at, step in enumerate(steps) if is_a_place(step)]):
        return {}
    chat = OtherMessages((root,), tuple(steps[: places[0] + 1]))

    def speakers_in(chunk: pd.DataFrame, _: None) -> set[Any]:
        return {speaker_of(message) for cell in chunk[root] for message in chat.others_in(cell)}

    speakers = sorted(source.select([root]).fold(speakers_in, or_) or ())
    names = {each: ".".join([str(root), *chat.steps[:-1], each]) for each in speakers}
    return {name: replace(chat, speaker=each) for each, name in names.items()}


def _overlaps(path: tuple[Any, ...], others: Sequence[tuple[Any, ...]]) -> bool:
    return any(path[: len(other)] == other[: len(path)] for other in others)


def _fields_of(chunk: pd.DataFrame, _: None) -> set[tuple[Any, ...]]:
    nested = (name for name in chunk if chunk[name].dtype.kind not in "biufMm")
    paths = {(n, *path) for n in nested for cell in chunk[n] for path in fields_in(as_object(cell))}
    if len(paths) > _MOST_FIELDS:
        raise LabelAuditError(
            f"The table's objects have more than {_MOST_FIELDS:,} fields. Pick those that matter first.",
            "too_large",
        )
    return paths
