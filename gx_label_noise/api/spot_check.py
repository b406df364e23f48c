"""`draw_spot_check` and `judge_spot_check`: proving a noise rate by reviewing random rows."""

from collections.abc import Hashable
from typing import Any

from gx_label_noise.api.export import export_draw
from gx_label_noise.api.opening import decisions_on
from gx_label_noise.api.sources import any_source
from gx_label_noise.kinds.registry import layout_for
from gx_label_noise.options import Limits, Names, Options, Path, SpotCheckOptions
from gx_label_noise.results.proof import Proof
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.review.draw import Draw
from gx_label_noise.review.spot_check import spot_check_result
from gx_label_noise.tables.source import Source


def _decisions(draw: Draw, source: Source, path: Path) -> Decisions:
    return decisions_on(path, source, draw.source, draw.layout, draw.census.class_counts)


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
    extend: Path | None = None,
    max_unassessed: float = Options.max_unassessed,
    data_name: str | None = None,
) -> None:
    """Write random rows for a person to review in order, as .html, .csv or .xlsx.

    Args:
        frame: Any table that `audit_labels` takes, a Spark DataFrame, or a GX batch or batch definition on any engine.
        rows: How many to write. The reviewer stops as soon as the limit is proved or disproved.
        max_noise_rate, confidence: By these a page says when enough have been reviewed.
        show_columns, exclude_columns: What the reviewer sees; by default, every column.
        extend: A shorter spot check of the same labels, whose decisions are carried over.
    """
    settings = SpotCheckOptions(confidence=confidence, rows=rows, extend=extend)
    limits, source = Limits(max_noise_rate), any_source(frame)
    options = Options(
        label,
        (),
        task=task,
        tag_separator=tag_separator,
        id_columns=id_columns,
        show_columns=show_columns,
        exclude_columns=exclude_columns,
        max_unassessed=max_unassessed,
        data_name=data_name,
    )
    draw = Draw(source, layout_for(source, options), max_unassessed)
    earlier = None if extend is None else _decisions(draw, source, extend)
    export_draw(draw, source, options, settings, limits, earlier, path)


def judge_spot_check(
    frame: Any,
    label: Hashable,
    path: Path,
    *,
    id_columns: Names = None,
    task: str = Options.task,
    tag_separator: str | None = None,
    max_noise_rate: float | None = Limits.max_noise_rate,
    confidence: float = SpotCheckOptions.confidence,
    max_unassessed: float = Options.max_unassessed,
    data_name: str | None = None,
) -> Proof:
    """Whether the decisions in a spot-check file prove that `frame` keeps the limit.

    It may be asked after every review: the risk of a wrong outcome stays under 1 - `confidence`.

    Raises:
        LabelAuditError: The file was drawn from other labels, or its lines were changed.
    """
    settings, limits = SpotCheckOptions(confidence=confidence), Limits(max_noise_rate)
    source = any_source(frame)
    options = Options(
        label,
        (),
        task=task,
        tag_separator=tag_separator,
        id_columns=id_columns,
        max_unassessed=max_unassessed,
    )
    draw = Draw(source, layout_for(source, options), max_unassessed)
    result = spot_check_result(draw, _decisions(draw, source, path), settings.confidence, data_name)
    return Proof.of(result, limits)
