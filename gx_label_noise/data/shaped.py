"""A source with the columns that the options name, whatever shape they have in the user's table."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import or_
from typing import Any

import pandas as pd

from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shapes import (
    Cells,
    ClassNames,
    Field,
    OtherMessages,
    Shape,
    YesNoColumns,
    as_object,
    fields_in,
    is_a_place,
    require_no_pairs,
    speaker_of,
)
from gx_label_noise.data.source import Annotator, Clashes, Part, Source, whole
from gx_label_noise.declaring import as_names
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option, parts_of, setting
from gx_label_noise.options import Options
from gx_label_noise.wording import name_some

_MOST_FIELDS = 10_000
_SHARED = (
    *("index_names", "has_index", "index_headings", "in_memory", "is_a_file", "is_distributed"),
    *("notes", "folder", "place", "export", "scratch"),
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
        self,
        summarise: Callable[[pd.DataFrame, Any], Part],
        merge: Callable[[Part, Part], Part],
        annotate: Annotator | None = None,
    ) -> Part | None:
        return self._inner.fold(self._shaped(summarise), merge, annotate and self._shaped(annotate))

    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        return self._inner.clashes(self._shaped(keyed), most)

    def names_of_codes(self, column: Hashable) -> Mapping[str, str]:
        shape = self.shapes.get(column)
        return (
            shape.of_codes if isinstance(shape, ClassNames) else self._inner.names_of_codes(column)
        )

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
            source = ShapedSource(
                source, {label: ClassNames((label,), tuple(names))}, source.columns
            )
    elif len(parts := parts_of(label)) > 1:
        source = _with_tag_columns(with_fields(source, parts), label, parts, options.task)
    others = options.feature_columns, options.id_columns, options.show_columns, options.roles
    named = [
        label,
        options.by,
        options.group_column,
        *(n for each in others for n in as_names(each)),
    ]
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
    leaves = sorted(source.fold(_fields_of, or_) or (), key=str)
    # A list that holds a named field would give that field away.
    others: list[Any] = [
        leaf for leaf in leaves if not any(_overlap(leaf, path) for path in wanted)
    ]
    # A field that no row has is left out, and so is reported as a column that is not there.
    wanted = [path for path in wanted if _may_exist(path, leaves)]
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
    return {
        ".".join([str(root), *chat.steps[:-1], each]): replace(chat, speaker=each)
        for each in speakers
    }


def _overlap(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return a[: len(b)] == b[: len(a)]


def _may_exist(path: tuple[Any, ...], leaves: Sequence[tuple[Any, ...]]) -> bool:
    return is_a_place(path[1]) or any(_overlap(path, leaf) for leaf in leaves)


def _fields_of(chunk: pd.DataFrame, _: None) -> set[tuple[Any, ...]]:
    nested = (name for name in chunk if chunk[name].dtype.kind not in "biufMm")
    paths = {(n, *path) for n in nested for cell in chunk[n] for path in fields_in(as_object(cell))}
    if len(paths) > _MOST_FIELDS:
        raise LabelAuditError(
            f"The table's objects have more than {_MOST_FIELDS:,} fields. Pick those that matter first.",
            "too_large",
        )
    return paths
