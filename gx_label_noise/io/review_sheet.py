"""The review format: from listed rows to a sheet of text, and from such a sheet to `Decisions`."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.engine.listing import Listing
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.review.decisions import KEEP_THE_LABEL, Decisions
from gx_label_noise.tables.identity import heading, id_texts
from gx_label_noise.tables.values import as_text
from gx_label_noise.wording import name_some

REVIEW_VERSION = "1"
HEADINGS = ("label", "suggested_label", "score", "decision", "corrected_label", "review_format")
DECISIONS = ("confirm", "correct")


def _under_headings(rows: pd.DataFrame, names: Sequence[Hashable]) -> dict[str, Array]:
    return {str(heading(n, HEADINGS)): texts for n, texts in id_texts(rows, names).items()}


def id_headings(rows: pd.DataFrame, ids: Sequence[Hashable]) -> list[str]:
    """The headings under which a sheet names such rows."""
    return list(_under_headings(rows.iloc[:0], ids))


def review_sheet(
    rows: Listing, ids: Sequence[Hashable], shown: Sequence[Hashable], *, named: bool
) -> pd.DataFrame:
    """The rows as text, with empty cells for the reviewer, then any columns shown for context."""
    own = {
        "label": as_text(rows.grades["label"]),
        "suggested_label": as_text(rows.grades["suggested_label"]),
        "score": rows.grades["score"].to_numpy().round(4),
        "decision": "",
        "corrected_label": "",
        "review_format": REVIEW_VERSION,
    }
    names = _under_headings(rows.cells, ids) if named else {}
    context = _under_headings(rows.cells, shown) if shown else {}
    return pd.DataFrame({**names, **own, **context})


def typed_over(sheet: pd.DataFrame) -> Array:
    """Lines whose label is their suggested label, as none is when it is exported."""
    return np.asarray((sheet["label"] == sheet["suggested_label"]) & (sheet["label"] != ""), bool)


def decisions_in(sheet: pd.DataFrame, name: str, id_columns: Sequence[str]) -> Decisions:
    """What a sheet says, unless it contradicts itself."""
    if absent := [c for c in (*id_columns, "label", "decision") if c not in sheet.columns]:
        raise LabelAuditError(
            f"The review {name} has no column {name_some(absent)}; it has {name_some(list(sheet.columns))}. "
            "Use the id columns that it was exported with, and keep its header.",
            "bad_review",
        )
    wanted = dict.fromkeys([*id_columns, *HEADINGS, "reviewer", "reviewed_at"])
    sheet = sheet.reindex(columns=list(wanted), fill_value="")
    if not sheet["review_format"].isin([REVIEW_VERSION, ""]).all():
        raise LabelAuditError(
            f"The review {name} is in a later format. Upgrade gx-label-noise.", "bad_review"
        )

    cells = {column: values.to_numpy(object) for column, values in sheet.items()}
    seen = cells["label"]
    word = sheet["decision"].str.strip().str.lower().str.removesuffix("ed").to_numpy(object)
    typed = np.where(sheet["corrected_label"].str.strip() == "", "", cells["corrected_label"])
    chosen = np.select(
        [typed != "", word == "confirm", word == "correct"],
        [typed, seen, cells["suggested_label"]],
        "",
    )
    found = Decisions(
        name=name,
        ids=pd.MultiIndex.from_arrays([cells[column] for column in id_columns]),
        seen=seen,
        decision=np.select([chosen == "", chosen == seen], ["", "keep"], "relabel"),
        chosen=chosen,
        reviewer=cells["reviewer"],
        time=cells["reviewed_at"],
    )
    found.refuse(found.ids.duplicated(), "lists more than once the id", "Keep one line for each.")
    found.refuse(typed_over(sheet), "has a label that was typed over, for", KEEP_THE_LABEL)
    found.refuse(
        ~np.isin(word, ["", *DECISIONS]),
        "has a decision that it cannot read for",
        "Write confirm (the label is right) or correct (it is wrong), or leave it empty.",
    )
    found.refuse(
        (word == "confirm") & (chosen != seen),
        "both confirms and corrects",
        "Clear decision or corrected_label.",
    )
    found.refuse(
        (word == "correct") & (chosen == ""), "gives no corrected_label for", "Fill it in."
    )
    return found
