"""The page in which a person reviews rows: one file that needs no network and no server."""

import hashlib
import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timezone
from itertools import zip_longest
from typing import Any

import pandas as pd

from gx_label_noise.data.classes import Classes
from gx_label_noise.data.images import MAX_PAGE_BYTES, Gallery
from gx_label_noise.data.keys import row_names
from gx_label_noise.data.output import Output
from gx_label_noise.data.places import name_of
from gx_label_noise.data.values import as_shown
from gx_label_noise.kinds.base import Entry
from gx_label_noise.results.sections import Neighbour
from gx_label_noise.review.files import guarded
from gx_label_noise.review.sheet import WORDS, is_a_spot_check
from gx_label_noise.wording import score_text, spell

MAX_PAGE_ROWS = 5000
"""A browser keeps the decisions on this many rows, and stays quick."""


def write_page(
    output: Output,
    sheet: pd.DataFrame,
    rows: pd.DataFrame,
    ids: Sequence[Hashable],
    columns: Sequence[Hashable],
    gallery: Gallery,
    *,
    label: Hashable,
    data_name: str | None,
    classes: Iterable[Any],
    entry: Entry,
    neighbours: Sequence[Sequence[Neighbour]] = (),
    details: Sequence[str] = (),
    n_left_out: int = 0,
    scope: str = "",
    stopping: Mapping[str, Any] | None = None,
    is_comparison: bool = False,
) -> None:
    """A page that fills in `sheet`, and saves it as CSV under the page's own name.

    Args:
        rows, ids, columns: For each line of the sheet: its row, what names it, and the cells to show.
        classes, entry: The classes to pick from. Without any, a correction is typed.
        neighbours, details: For each line, the nearest rows, and what is wrong besides the score.
        n_left_out: Rows that were asked for, and that a page has no room for.
        scope: Names the draw. A browser keeps decisions for one scope and one file.
        stopping: For a spot check that may end early: its limit, its confidence and its boundaries.
        is_comparison: Whether the rows are those on which two models differ.
    """
    from gx_label_noise.report.page import environment  # slow to import

    is_spot_check, names = is_a_spot_check(sheet), row_names(rows, ids)
    others = list(dict.fromkeys(other for around in neighbours for other in around))
    place_of = {other: place for place, other in enumerate(others)}
    lines = {
        "name": names,
        "label": sheet["label"],
        # The browser keeps a decision under this and the row's content check, so it outlives the page.
        "key": [_digest([*pair]) for pair in zip(names, sheet["label"], strict=True)],
        "cells": as_shown(rows[list(columns)]),
        "pictures": gallery.within(MAX_PAGE_BYTES, len(rows)).large(rows),
        "suggested": sheet.get("suggested_label", ()),
        "score": [
            "; ".join(filter(None, [score_text(score), more]))
            for score, more in zip_longest(() if is_spot_check else sheet["score"], details)
        ],
        "neighbours": [[place_of[n] for n in around] for around in neighbours or [()] * len(rows)],
    }
    class_names, safe = [spell(value) for value in Classes(classes).values], guarded(sheet)
    created = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    data = {
        "key": _digest([is_spot_check, str(label), scope]),
        "isSpotCheck": is_spot_check,
        "created": created,
        "fileName": f"{name_of(output.path).stem}.csv",
        "columns": list(map(str, columns)),
        "rows": [dict(zip(lines, line, strict=True)) for line in zip_longest(*lines.values())],
        "neighbours": [vars(other) for other in others],
        "entry": entry._asdict(),
        "sheet": {
            "header": list(safe.columns),
            "lines": safe.astype(str).to_numpy().tolist(),
            "classes": class_names,
            "class_cells": guarded(pd.DataFrame({"class": class_names}))["class"].tolist(),
            "words": WORDS,
        },
        "boundaries": stopping and stopping["boundaries"],
    }
    about: dict[str, Any] = {"label": str(label), "data_name": data_name, "n_left_out": n_left_out}
    about |= {"data": data, "stopping": stopping, "is_comparison": is_comparison}
    output.write_text(environment.get_template("review.html").render(about))


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
