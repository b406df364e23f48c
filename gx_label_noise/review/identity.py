"""Whether a review's lines still name a table's rows, once a spreadsheet or a sort has had its way."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.keys import id_texts
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.naming import option
from gx_label_noise.review.content import changed_columns
from gx_label_noise.review.decisions import BY_PLACE, Decisions
from gx_label_noise.review.former_checks import require_in_place, require_unmoved
from gx_label_noise.tables.resaved import as_resaved, may_be_rewritten, restored_texts
from gx_label_noise.wording import name_some


def as_reviewed(
    decisions: Decisions, origin: Source, read: Source, layout: Layout, *, leave_out: bool
) -> Decisions:
    """Refuse decisions on rows that hold other content now, or else `leave_out` those decisions."""
    require_in_place(decisions, origin, layout)
    require_unmoved(decisions, origin, layout)
    changed = changed_columns(decisions, origin, read, layout)
    if not changed:
        return decisions
    is_other = np.any(list(changed.values()), axis=0) & (decisions.decision != "")
    if leave_out:
        return decisions.without(is_other)
    if decisions.draw is not None:
        fix = f"Use the table that was drawn from, or have those rows reviewed again with {option('extend')}."
    else:
        fix = "Use the table that was reviewed, or delete those lines."
    by_place = f" If the rows were sorted, give {option('id_columns')} next time. {BY_PLACE}"
    decisions.refuse(
        is_other,
        f"is of other rows than the table has now: {name_some(list(changed))} has changed or moved, for",
        fix + by_place * (not layout.ids),
    )
    return decisions


def restored(
    decisions: Decisions, source: Source, layout: Layout, classes: Iterable[Any]
) -> Decisions:
    """With ids and labels spelled as the table spells them: 007 for 7, and true for TRUE."""
    known = list(classes)
    texts: tuple[Array, ...] = decisions.seen, decisions.suggested, decisions.chosen
    name_of = source.names_of_codes(layout.label)
    if name_of and set(decisions.seen).isdisjoint(name_of.values()):  # it was written with codes
        texts = tuple(np.array([name_of.get(t, t) for t in each], object) for each in texts)
    seen, suggested, chosen = (layout.format.canonical(typed, known) for typed in texts)
    kept = (decisions.decision == "relabel") & (seen == chosen)
    return replace(
        decisions,
        is_by_place=not layout.ids,
        ids=_restored_ids(decisions, source, layout.ids),
        seen=seen,
        suggested=suggested,
        chosen=chosen,
        decision=np.where(kept, "keep", decisions.decision),
    )


def _restored_ids(decisions: Decisions, source: Source, ids: Sequence[Hashable]) -> pd.MultiIndex:
    parts = [
        decisions.ids.get_level_values(at).to_numpy(object) for at in range(decisions.ids.nlevels)
    ]
    at_risk = any(may_be_rewritten(text) for part in parts for text in part)
    if not ids or not at_risk:
        return decisions.ids
    wanted = {as_resaved(text) for part in parts for text in part}

    def of_chunk(chunk: pd.DataFrame, _: None) -> list[tuple[int, str]]:
        textual = [(at, name) for at, name in enumerate(ids) if chunk[name].dtype.kind not in "iu"]
        return [
            (at, text)
            for at, name in textual
            for text in set(id_texts(chunk, [name])[str(name)])
            if as_resaved(text) in wanted
        ]

    found = source.fold(of_chunk, add) or []
    originals = ([text for level, text in found if level == at] for at in range(len(parts)))
    restored_ids = pd.MultiIndex.from_arrays(list(map(restored_texts, parts, originals)))
    return decisions.ids if restored_ids.has_duplicates else restored_ids
