"""`apply_review`: a copy of a table with a reviewer's decisions carried out."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.api.opening import decisions_on
from gx_label_noise.declaring import Names
from gx_label_noise.kinds.registry import layout_for
from gx_label_noise.options import Options, Paths
from gx_label_noise.review.decisions import Corrections
from gx_label_noise.sources.arrow import collected, edited, of_the_kind, source_of
from gx_label_noise.tables.layout import find_column
from gx_label_noise.tables.source import Source, whole


def corrections_of(source: Source, options: Options) -> Corrections:
    """What `options.review` does to each row. Only the ids and labels are held."""
    assert options.review is not None
    layout = layout_for(source, options)
    rows, more = whole(source, layout.read), []
    if options.reference is not None:
        reference = source_of(options.reference)
        label = find_column(layout.label, reference.columns, "the reference's label")
        more = sorted(set(layout.format.texts(whole(reference, [label])[label])))
    known = [*layout.format.census(rows[layout.label]).class_counts, *more]
    decisions = decisions_on(options.review, source, source.select(layout.read), layout, known)
    return decisions.corrected(rows, layout, more, allow_unknown=options.allow_unknown_ids)


def apply_review(
    frame: Any,
    label: Hashable,
    review: Paths,
    *,
    id_columns: Names = None,
    allow_unknown_ids: bool = Options.allow_unknown_ids,
    reference: Any = None,
    task: str = Options.task,
    tag_separator: str | None = None,
) -> Any:
    """A copy of `frame`, of the same kind, with the decisions of a review or spot check carried out.

    A correction may name a class of the table, one that was suggested, or one of the table `reference`.

    Raises:
        LabelAuditError: The review has unknown or repeated ids, or names an unknown class.
    """
    options = Options(
        label,
        (),
        id_columns=id_columns,
        review=review,
        allow_unknown_ids=allow_unknown_ids,
        reference=reference,
        task=task,
        tag_separator=tag_separator,
    )
    rows = frame if isinstance(frame, pd.DataFrame) else collected(frame)
    found = corrections_of(source_of(rows), options)
    if found.n_stale:
        warnings.warn(found.on_stale_lines, stacklevel=2)
    if isinstance(frame, pd.DataFrame):
        return _corrected_frame(frame, found)
    return of_the_kind(edited(rows, str(found.label), found.labels, found.dropped), frame)


def _corrected_frame(frame: pd.DataFrame, found: Corrections) -> pd.DataFrame:
    corrected, labels = frame.copy(), frame[found.label].copy()
    if isinstance(labels.dtype, pd.CategoricalDtype):
        new = [v for v in dict.fromkeys(found.labels.values()) if v not in labels.cat.categories]
        labels = labels.cat.add_categories(new) if new else labels
    if found.labels:
        labels.iloc[list(found.labels)] = (
            pd.Series(list(found.labels.values()), dtype=object).astype(labels.dtype).array
        )
    corrected[found.label] = labels.array
    return (
        corrected.iloc[np.delete(np.arange(len(frame)), found.dropped)].copy()
        if found.dropped
        else corrected
    )
