"""`apply_review`: a copy of a table with a reviewer's decisions carried out."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.arrow import collected, corrected_like, does_not_fit, source_of
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shapes import shaped_for
from gx_label_noise.data.source import Source, whole
from gx_label_noise.data.values import Cells
from gx_label_noise.declaring import accepts, declared
from gx_label_noise.kinds.opening import as_given, layout_for
from gx_label_noise.options import Options, Paths
from gx_label_noise.review.decisions import KEEP_THE_LABEL, Panel
from gx_label_noise.review.files import reviews_on
from gx_label_noise.wording import count_of


class Corrections(NamedTuple):
    """New labels and rows to drop, by position, and how many lines could say nothing.

    Attributes:
        index: The index of the rows at each position.
        cells: `labels` as the table's own columns hold them.
        n_unapplied: For each thing that keeps a line from counting, how many lines have it.
        has_checks: Whether the review could show that a row holds other content now.
        on_stale_lines: A note on any undecided lines that have another label than their row, or "".
        n_estimated: How many of the new labels are a quantity's expected value.
    """

    index: pd.Index
    labels: dict[int, Any]
    dropped: list[int]
    cells: Cells
    n_unapplied: dict[str, int]
    has_checks: bool
    on_stale_lines: str
    n_estimated: int


def corrections_of(source: Source, options: Options) -> Corrections:
    """What `options.review` does to each row. Only the ids and labels are held."""
    source = shaped_for(source, options)
    layout = layout_for(source, options)
    rows, more = whole(source, layout.read), list(source.names_of_codes(layout.label).values())
    if options.reference is not None:
        given = as_given(options.reference, options, features=False)
        reference = shaped_for(given, replace(options, id_columns=None))
        label = find_column(layout.label, reference.columns, "the reference's label")
        more = more or sorted(set(layout.kind.texts(whole(reference, [label])[label])))
    known = [*layout.kind.census(rows[layout.label]).class_counts, *more]
    reviews = reviews_on(options, source, source.select(layout.read), layout, known)
    decisions = Panel.of(reviews).settled

    # Corrections may name the table's labels, those of a reference, or any suggested one.
    wanted = sorted(set(decisions.corrections) - {""})
    allowed = sorted({*more, *decisions.suggested} - {""})
    value_of = layout.kind.corrections(wanted, rows[layout.label], allowed)
    if unknown := [text for text in wanted if text not in value_of]:
        valid = layout.kind.valid(rows[layout.label])
        decisions.refuse_label(f"unknown {layout.kind.noun}", unknown, valid)
    lacks_label = (decisions.decision == "relabel") & (decisions.chosen == "")
    decisions.refuse(lacks_label, "gives no corrected_label for", "Fill it in, or write drop.")
    matches = decisions.match(rows, layout)
    rows_per_line = decisions.rows_per_line(matches)
    decisions.require_matched(rows_per_line, allow_unknown=options.allow_unknown_ids)

    labels = rows[layout.label]
    is_named_once = np.append(rows_per_line == 1, False)[matches.line]
    open_rows = np.flatnonzero(is_named_once & ~matches.settled)
    lines = matches.line[open_rows]
    differing = lines[layout.kind.texts(labels.iloc[open_rows]) != decisions.seen[lines]]
    is_stale, is_decided = np.isin(np.arange(len(decisions)), differing), decisions.decision != ""
    decisions.refuse(
        # An undecided line holds up no decision. Where there is none, the labels were likely typed over.
        is_stale & (is_decided | ~is_decided.any()),
        "and the table give different labels for",
        f"{KEEP_THE_LABEL} If the table has changed since, delete those lines.",
    )
    relabelled = zip(open_rows.tolist(), decisions.chosen[lines], strict=True)
    as_suggested = (decisions.corrections != "") & (decisions.corrections == decisions.suggested)
    new = {place: value_of[text] for place, text in relabelled if text}
    is_dropped = np.append(decisions.decision == "drop", False)[matches.line]
    n_with = Counter(decisions.decision)
    n_unapplied = {
        "the decision unsure, left as it is": n_with["unsure"] + n_with["disputed"],
        "no decision": max(0, n_with[""] - decisions.n_left_out),
        "an id that no row has": int(np.sum(rows_per_line == 0)),
        "a decision on other content than its row has now, left as it is": decisions.n_left_out,
    }
    on_stale_lines = (
        f"The review has {count_of(int(is_stale.sum()), 'line')} with no decision, and with another label "
        f"than the table's. Nothing was changed there. {KEEP_THE_LABEL}"
    )
    return Corrections(
        index=rows.index,
        labels=new,
        dropped=np.flatnonzero(is_dropped).tolist(),
        cells=source.written_back(layout.label, new),
        n_unapplied=n_unapplied,
        has_checks=bool(np.any((decisions.content_check != "") | (decisions.row_check != ""))),
        on_stale_lines=on_stale_lines if is_stale.any() else "",
        n_estimated=int(np.sum(as_suggested[lines])) if layout.kind.suggests_estimates else 0,
    )


@accepts(
    *declared(Options, "id_columns", "allow_unknown_ids", "reference", "task", "tag_separator")
)
def apply_review(frame: Any, label: Hashable, review: Paths, **options: Any) -> Any:
    """Carry out the decisions of a review or a spot check, on a copy.

    Args:
        frame, label: The table that was reviewed, and its column of labels.
        review: The reviewed file or table, or several. A correction may name a class of the table, one
            that was suggested, or one of the table `reference`.

    Returns:
        A table of the same kind as `frame`, with rows relabelled or dropped.

    Raises:
        LabelAuditError: The review has unknown or repeated ids, or names an unknown class.

    >>> pets = pd.DataFrame({"id": [1, 2, 3], "kind": ["cat", "dog", "dog"]})
    >>> review = pd.DataFrame({"id": [2], "label": ["dog"], "decision": "relabel", "corrected_label": "cat"})
    >>> apply_review(pets, "kind", review, id_columns="id")["kind"].tolist()
    ['cat', 'cat', 'dog']
    """
    rows = frame if isinstance(frame, pd.DataFrame) else collected(frame)
    corrections = corrections_of(source_of(rows), Options(label, (), review=review, **options))
    if corrections.on_stale_lines:
        warnings.warn(corrections.on_stale_lines, stacklevel=2)
    if not isinstance(frame, pd.DataFrame):
        return corrected_like(frame, rows, corrections.cells, corrections.dropped)
    corrected = frame.copy()
    for name, cells in corrections.cells.items():
        if cells:
            corrected[name] = _with_cells(frame[name].copy(), cells).array
    return corrected.iloc[np.delete(np.arange(len(frame)), corrections.dropped)].copy()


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
