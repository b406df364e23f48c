"""From whatever table a user gives, and the option `task`, to a source of rows and its kind of label."""

from functools import singledispatch
from os import PathLike
from typing import Any

from gx_label_noise.data.arrow import source_of
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table
from gx_label_noise.data.layout import Layout, plan_layout
from gx_label_noise.data.source import Source
from gx_label_noise.errors import parts_of
from gx_label_noise.kinds.base import Kind
from gx_label_noise.kinds.classes import ClassKind
from gx_label_noise.kinds.numbers import NumberKind
from gx_label_noise.kinds.tags import TagKind
from gx_label_noise.options import Options

_TEXT_ROLES = ("category", "text", "image", "identifier", "constant")


def is_spark_frame(table: Any) -> bool:
    """Spark Connect's frames have a class of their own."""
    return type(table).__module__.startswith("pyspark.sql") and hasattr(table, "mapInArrow")


@singledispatch
def any_source(table: Any) -> Source:
    """A Spark DataFrame too. The expectations register GX's batches."""
    if is_spark_frame(table):
        from gx_label_noise.data.spark import SparkSource

        return SparkSource(table)
    return source_of(table)


def wanted_for(label: str, given: dict[str, Any], *, features: bool = True) -> Wanted:
    """Only features and probabilities are parsed. Ids, groups and segments keep their text."""
    roles, chosen = given.get("roles") or {}, given.get("feature_columns")
    probabilities = set((given.get("probability_columns") or {}).values())
    as_text = {
        *(given.get("id_columns") or ()),
        *(given.get("exclude_columns") or ()),
        *(given.get("prediction_columns") or ()),
        *filter(None, [given.get("group_column"), given.get("by")]),
        *(name for name, role in roles.items() if role in _TEXT_ROLES),
    }

    def is_parsed(name: str) -> bool:
        is_feature = name not in as_text and (chosen is None or name in chosen)
        return features and (is_feature or name in probabilities)

    named = {*parts_of(label), *as_text, *roles, *probabilities}
    named |= {*(chosen or ()), *(given.get("show_columns") or ())}
    kind = kind_for(given.get("task", Options.task), given.get("tag_separator"))
    return Wanted(label, named, is_parsed, kind)


def as_given(table: Any, options: Options, *, features: bool = True) -> Source:
    """A table, or the path or URL of a file or folder, which is read as the command line reads it."""
    if isinstance(table, str | PathLike):
        wanted = wanted_for(str(options.label), vars(options), features=features)
        return read_table(table, FileOptions(), wanted)
    return any_source(table)


def kind_for(task: str, tag_separator: str | None = None) -> Kind:
    kinds = ClassKind(), NumberKind(), TagKind(tag_separator)
    return next(kind for kind in kinds if kind.task == task)


def layout_for(source: Source, options: Options) -> Layout:
    return plan_layout(source, options, kind_for(options.task, options.tag_separator))
