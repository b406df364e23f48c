"""`apply_review`: a copy of a table with a reviewer's corrections."""

from collections.abc import Hashable
from os import PathLike

import pandas as pd

from gx_label_noise.io.review_file import read_decisions
from gx_label_noise.io.review_sheet import id_headings
from gx_label_noise.options import Names, Options
from gx_label_noise.review.decisions import Corrections
from gx_label_noise.sources.local import FrameSource
from gx_label_noise.tables.layout import plan_layout
from gx_label_noise.tables.values import levels


def corrected_labels(
    frame: pd.DataFrame,
    label: Hashable,
    review: str | PathLike[str],
    id_columns: Names,
    allow_unknown_ids: bool,
) -> Corrections:
    source = FrameSource(frame)
    layout = plan_layout(source, Options(label, feature_columns=(), id_columns=id_columns))
    rows = source.select(layout.read).frame
    decisions = read_decisions(review, id_headings(rows, layout.ids))
    return decisions.corrected(
        rows, layout, levels(rows[layout.label])[1], allow_unknown=allow_unknown_ids
    )


def apply_review(
    frame: pd.DataFrame,
    label: Hashable,
    review: str | PathLike[str],
    *,
    id_columns: Names = None,
    allow_unknown_ids: bool = Options.allow_unknown_ids,
) -> pd.DataFrame:
    """A copy of `frame` with the decisions of a review or spot check: relabelled, and without dropped rows.

    Raises:
        LabelAuditError: The review has unknown or repeated ids, or names an unknown class.
    """
    labels, dropped, *_ = corrected_labels(frame, label, review, id_columns, allow_unknown_ids)
    corrected = frame.copy()
    corrected[labels.name] = labels.array
    return corrected[~dropped].copy() if dropped.any() else corrected
