"""A table of ids and right labels, as the review that it amounts to."""

from collections.abc import Sequence
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.keys import id_texts
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.places import Place
from gx_label_noise.data.shapes import shaped_for
from gx_label_noise.data.source import Source, whole
from gx_label_noise.data.values import as_text, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option, without_secrets
from gx_label_noise.kinds.opening import as_given, layout_for
from gx_label_noise.options import Options
from gx_label_noise.review.content import restored
from gx_label_noise.review.decisions import LINE_FIELDS, OF_A_FRAME, Decisions
from gx_label_noise.wording import name_some, spell


def right_labels_in(
    table: Place | pd.DataFrame,
    options: Options,
    origin: Source,
    read: Source,
    layout: Layout,
    classes: Sequence[Any],
) -> Decisions:
    """Each line keeps or relabels the label that its row has now. A blank one is unsure."""
    is_a_frame = isinstance(table, pd.DataFrame)
    name = OF_A_FRAME if is_a_frame else without_secrets(str(table))
    if not layout.ids and not is_a_frame:
        raise LabelAuditError(
            f"The review {name} has no column 'decision', so it is read as a table of right labels. "
            f"Give {option('id_columns')}, which match its rows to the table's.",
            "bad_review",
        )
    try:
        ids, right, others = _columns_of(table, options)
    except LabelAuditError as error:
        raise LabelAuditError(
            f"The review {name} has no column 'decision', so it must name its ids and right labels as the "
            f"table does, with the labels under {layout.label!r}. In the review: {error}",
            "bad_review",
        ) from error

    blank: dict[str, Any] = dict.fromkeys(LINE_FIELDS, np.full(len(ids), "", object))
    lines = Decisions(name=name, ids=ids, is_of_labels=True, **blank)
    lines = restored(lines, read, layout, classes)
    lines.refuse(lines.ids.duplicated(), "lists more than once the id", "Keep one line for each.")
    right = as_the_table_spells(right, layout, classes, f"The review {name}")

    rows, seen = lines.rows_in(read, layout), lines.seen.copy()
    seen[lines.lines_of(rows, layout)] = layout.kind.texts(rows[layout.label])
    given_keys, right_keys = (layout.kind.keys(pd.Series(t, dtype=object)) for t in (seen, right))
    decision = np.select([right == "", given_keys == right_keys], ["unsure", "keep"], "relabel")
    if not np.any((decision == "relabel") & (seen != "")):
        _require_a_persons_labels(name, others, origin, layout, classes)
    chosen = np.where(decision == "keep", seen, right)
    return replace(lines, seen=seen, chosen=chosen, decision=decision.astype(object))


def _require_a_persons_labels(
    name: str, others: pd.DataFrame, origin: Source, layout: Layout, classes: Sequence[Any]
) -> None:
    """Of a review that confirms every label. It may hold the table's own, with the right ones beside them."""
    added = others.drop(columns=origin.columns, errors="ignore")
    known = {spell(each).casefold() for each in classes}
    for column, cells in added.items():
        texts = {text.strip().casefold() for text in as_text(plain(cells))} - {""}
        if texts & known if known else texts:
            raise LabelAuditError(
                f"In the review {name}, {layout.label!r} only repeats the table's labels, and {column!r} may "
                f"hold the right ones. Keep just the ids, and the right labels as {layout.label!r}.",
                "bad_review",
            )
    has_every_column = set(origin.columns) <= {*others, layout.label, *layout.ids}
    ids = origin.select([layout.label, *layout.ids])
    if has_every_column and len(others) == ids.fold(lambda chunk, _: len(chunk), add):
        raise LabelAuditError(
            f"The review {name} is the table itself. Give the ids and labels that a person checked.",
            "bad_review",
        )


def _columns_of(
    table: Place | pd.DataFrame, options: Options
) -> tuple[pd.MultiIndex, Array, pd.DataFrame]:
    """Its ids, its labels and the rest. It is read as the table is, so its labels may have the same shapes."""
    own = Options(
        options.label,
        id_columns=options.id_columns,
        task=options.task,
        tag_separator=options.tag_separator,
    )
    source = shaped_for(as_given(table, own, features=False), own)
    layout = layout_for(source, own)
    rows = whole(source, source.columns)
    ids = pd.MultiIndex.from_arrays(list(id_texts(rows, layout.ids).values()))
    others = rows.drop(columns=[layout.label, *layout.ids], errors="ignore")
    return ids, layout.kind.texts(rows[layout.label]), others


def as_the_table_spells(texts: Array, layout: Layout, classes: Sequence[Any], owner: str) -> Array:
    """Somebody else's labels. Case and spaces make no other class, and some class must be the table's."""
    known = set(map(spell, classes))
    if not known:
        return texts
    class_of = {name.strip().casefold(): name for name in sorted(known)}
    places, distinct = pd.factorize(texts)
    spelled = [
        text if text in known else class_of.get(text.strip().casefold(), text.strip())
        for text in layout.kind.canonical(distinct, classes)
    ]
    if owner and any(spelled) and known.isdisjoint(spelled):
        raise LabelAuditError(
            f"{owner} has none of the table's classes, which are {name_some(sorted(known), 20)}. "
            "Spell the classes alike in both."
        )
    return np.asarray(np.array(spelled, object)[places])
