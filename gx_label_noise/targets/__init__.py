"""The kinds of label, one module for each."""

from gx_label_noise.options import Options
from gx_label_noise.tables.layout import Layout, plan_layout
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.target import Target
from gx_label_noise.targets.classes import ClassTarget
from gx_label_noise.targets.numbers import NumberTarget
from gx_label_noise.targets.tags import TagTarget


def target_for(task: str, tag_separator: str | None) -> Target:
    kinds = ClassTarget(), NumberTarget(), TagTarget(tag_separator)
    return next(kind for kind in kinds if kind.task == task)


def layout_for(source: Source, options: Options) -> Layout:
    return plan_layout(source, options, target_for(options.task, options.tag_separator))
