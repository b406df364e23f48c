"""A table of ids and right labels, as the review that it amounts to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.keys import id_texts
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.places import Place
from gx_label_noise.data.shapes import shaped_for
from gx_label_noise.data.source import Source, whole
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
        ids, right = _ids_and_labels(table, options)
    except LabelAuditError as error:
        message = (
            f"The review {name} has no column 'decision', so it needs ids and right labels. {error}"
        )
        raise LabelAuditError(message, "bad_review") from error

    blank: dict[str, Any] = dict.fromkeys(LINE_FIELDS, np.full(len(ids), "", object))
    lines = Decisions(name=name, ids=ids, is_of_labels=True, **blank)
    lines = restored(lines, read, layout, classes)
    lines.refuse(lines.ids.duplicated(), "lists more than once the id", "Keep one line for each.")
    right = as_the_table_spells(right, layout, classes, f"The review {name}")

    rows, seen = lines.rows_in(read, layout), lines.seen.copy()
    seen[lines.lines_of(rows, layout)] = layout.kind.texts(rows[layout.label])
    given_keys, right_keys = (layout.kind.keys(pd.Series(t, dtype=object)) for t in (seen, right))
    decision = np.select([right == "", given_keys == right_keys], ["unsure", "keep"], "relabel")
    chosen = np.where(decision == "keep", seen, right)
    return replace(lines, seen=seen, chosen=chosen, decision=decision.astype(object))


def _ids_and_labels(table: Place | pd.DataFrame, options: Options) -> tuple[pd.MultiIndex, Array]:
    """It is read as the table itself is, so its labels may have any of the same shapes."""
    own = Options(
        options.label,
        id_columns=options.id_columns,
        task=options.task,
        tag_separator=options.tag_separator,
    )
    source = shaped_for(as_given(table, own, features=False), own)
    layout = layout_for(source, own)
    rows = whole(source, [layout.label, *layout.ids])
    ids = pd.MultiIndex.from_arrays(list(id_texts(rows, layout.ids).values()))
    return ids, layout.kind.texts(rows[layout.label])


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
