"""From the option `task` to its kind of label."""

from gx_label_noise.data.layout import Layout, plan_layout
from gx_label_noise.data.source import Source
from gx_label_noise.kinds.base import Kind
from gx_label_noise.kinds.classes.format import ClassFormat
from gx_label_noise.kinds.classes.kind import ClassKind
from gx_label_noise.kinds.numbers.format import NumberFormat
from gx_label_noise.kinds.numbers.kind import NumberKind
from gx_label_noise.kinds.tags.format import TagFormat
from gx_label_noise.kinds.tags.kind import TagKind
from gx_label_noise.options import Options


def kind_for(task: str, tag_separator: str | None) -> Kind:
    kinds = ClassKind(ClassFormat()), NumberKind(NumberFormat()), TagKind(TagFormat(tag_separator))
    return next(kind for kind in kinds if kind.format.task == task)


def layout_for(source: Source, options: Options) -> Layout:
    return plan_layout(source, options, kind_for(options.task, options.tag_separator).format)
