"""`apply_review`: a copy of a table with a reviewer's decisions carried out."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.audit.opening import decisions_on
from gx_label_noise.data.arrow import collected, corrected_like, does_not_fit, source_of
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shaped import shaped_for
from gx_label_noise.data.source import Source, whole
from gx_label_noise.declaring import Names
from gx_label_noise.kinds.opening import as_given
from gx_label_noise.kinds.registry import layout_for
from gx_label_noise.options import Options, Paths
from gx_label_noise.review.decisions import Corrections


def corrections_of(source: Source, options: Options) -> Corrections:
    """What `options.review` does to each row. Only the ids and labels are held."""
    assert options.review is not None
    source = shaped_for(source, options)
    layout = layout_for(source, options)
    rows, more = whole(source, layout.read), list(source.names_of_codes(layout.label).values())
    if options.reference is not None:
        reference = shaped_for(
            as_given(options.reference, options, features=False), replace(options, id_columns=None)
        )
        label = find_column(layout.label, reference.columns, "the reference's label")
        more = more or sorted(set(layout.format.texts(whole(reference, [label])[label])))
    known = [*layout.format.census(rows[layout.label]).class_counts, *more]
    decisions = decisions_on(
        options.review,
        source,
        source.select(layout.read),
        layout,
        known,
        allow_unknown=options.allow_unknown_ids,
    )
    found = decisions.corrected(rows, layout, more, allow_unknown=options.allow_unknown_ids)
    return found._replace(cells=source.written_back(found.label, found.labels))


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
    return corrected_like(frame, rows, found.cells, found.dropped)


def _corrected_frame(frame: pd.DataFrame, found: Corrections) -> pd.DataFrame:
    corrected = frame.copy()
    for name, cells in found.cells.items():
        if cells:
            corrected[name] = _with_cells(frame[name].copy(), cells).array
    return corrected.iloc[np.delete(np.arange(len(frame)), found.dropped)].copy()


def _with_cells(column: pd.Series, cells: Mapping[int, Any]) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        new = [v for v in dict.fromkeys(cells.values()) if v not in column.cat.categories]
        column = column.cat.add_categories(new) if new else column
    values = pd.Series(np.fromiter(cells.values(), object, len(cells)), dtype=object)
    try:
        column.iloc[list(cells)] = values.astype(column.dtype).array
    except (OverflowError, TypeError, ValueError) as error:
        raise does_not_fit(values.tolist(), column.name, column.dtype) from error
    return column
