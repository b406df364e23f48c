"""`draw_spot_check` and `judge_spot_check`: proving a noise rate by reviewing random rows."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from gx_label_noise.audit.opening import reviews_of
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shaped import shaped_for
from gx_label_noise.data.source import Source
from gx_label_noise.declaring import Names, as_paths
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.opening import as_given
from gx_label_noise.kinds.registry import layout_for
from gx_label_noise.naming import option
from gx_label_noise.options import Limits, Options, Path, Paths, SpotCheckOptions
from gx_label_noise.review.decisions import Panel
from gx_label_noise.review.draw import Draw
from gx_label_noise.review.export_draw import export_draw
from gx_label_noise.review.identity import as_reviewed
from gx_label_noise.review.proof import Proof
from gx_label_noise.review.spot_check import places_in, spot_check_result, unrounded_ids


def _draw(source: Source, options: Options, *, formerly: bool = False) -> Draw:
    """The first format drew by codes, where a table has class names."""
    source = shaped_for(source, options, class_names=not formerly)
    by = None if options.by is None else find_column(options.by, source.columns, option("by"))
    layout = layout_for(source, replace(options, by=None))
    return Draw(source, layout, options.max_unassessed, by, formerly=formerly)


def _reviewed(
    source: Source, options: Options, paths: Paths, *, is_extended: bool = False
) -> tuple[Draw, Panel]:
    """The draw that the files were made from, and what they say together.

    In an extension, the rows that have changed are to be reviewed again.
    """

    def read(draw: Draw) -> tuple[Draw, Panel]:
        classes, restore = draw.census.class_counts, partial(unrounded_ids, draw)
        reviews = reviews_of(paths, draw.origin, draw.source, draw.layout, classes, restore)
        for review in reviews:
            places_in(draw, review)
        table = draw.origin, draw.source, draw.layout
        return draw, Panel.of(
            [as_reviewed(each, *table, leave_out=is_extended) for each in reviews]
        )

    try:
        return read(_draw(source, options))
    except LabelAuditError as error:
        if error.code != "other_draw":
            raise
        return read(_draw(source, options, formerly=True))


def draw_spot_check(
    frame: Any,
    label: Hashable,
    path: Path,
    *,
    id_columns: Names = None,
    task: str = Options.task,
    tag_separator: str | None = None,
    rows: int = SpotCheckOptions.rows,
    max_noise_rate: float | None = Limits.max_noise_rate,
    confidence: float = SpotCheckOptions.confidence,
    show_columns: Names = None,
    exclude_columns: Names = None,
    extend: Paths | None = None,
    max_unassessed: float = Options.max_unassessed,
    data_name: str | None = None,
    by: Hashable | None = None,
    second_opinion: Paths | None = None,
) -> None:
    """Write random rows for a person to review in order, as .html, .csv or .xlsx.

    Args:
        frame: Any table that `audit_labels` takes, a Spark DataFrame, or a GX batch or batch definition on any engine.
        rows: How many to write. The reviewer stops as soon as the limit is proved or disproved.
        max_noise_rate, confidence: By these a page says when enough have been reviewed.
        show_columns, exclude_columns: What the reviewer sees; by default, every column.
        extend: A shorter spot check of the same labels, and any second opinions. Their decisions are carried over.
        by: Draw `rows` from each value of this column.
        second_opinion: Reviewed files. Their unsettled rows are drawn, among kept ones, with no decision shown.
    """
    settings = SpotCheckOptions(
        confidence=confidence, rows=rows, extend=extend, second_opinion=second_opinion
    )
    limits = Limits(max_noise_rate)
    options = Options(
        label,
        (),
        task=task,
        tag_separator=tag_separator,
        id_columns=id_columns,
        by=by,
        show_columns=show_columns,
        exclude_columns=exclude_columns,
        max_unassessed=max_unassessed,
        data_name=data_name,
    )
    source = as_given(frame, options, features=False)
    paths = second_opinion if extend is None else extend
    draw, earlier = (
        (_draw(source, options), None)
        if paths is None
        else _reviewed(source, options, paths, is_extended=extend is not None)
    )
    export_draw(draw, draw.origin, options, settings, limits, earlier, path)


def judge_spot_check(
    frame: Any,
    label: Hashable,
    path: Paths,
    *,
    id_columns: Names = None,
    task: str = Options.task,
    tag_separator: str | None = None,
    max_noise_rate: float | None = Limits.max_noise_rate,
    confidence: float = SpotCheckOptions.confidence,
    max_unassessed: float = Options.max_unassessed,
    data_name: str | None = None,
    by: Hashable | None = None,
) -> Proof:
    """Whether the decisions in a spot-check file, or in several, prove that `frame` keeps the limit.

    It may be asked after every review: the risk of a wrong outcome stays under 1 - `confidence`.

    Raises:
        LabelAuditError: The file was drawn from other labels, or its lines were changed.
    """
    settings, limits = SpotCheckOptions(confidence=confidence), Limits(max_noise_rate)
    options = Options(
        label,
        (),
        task=task,
        tag_separator=tag_separator,
        id_columns=id_columns,
        by=by,
        max_unassessed=max_unassessed,
    )
    source = as_given(frame, options, features=False)
    draw, panel = _reviewed(source, options, as_paths("spot_check", path))
    result = spot_check_result(draw, panel, settings.confidence, data_name)
    return Proof.of(result, limits)
