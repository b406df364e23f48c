"""A reviewer's decisions on suspects: the review format, and what it means for a table."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.layout import Layout, name_some
from gx_label_noise.tables.listing import Listing, heading
from gx_label_noise.tables.values import as_text, plain, spell

REVIEW_VERSION = "1"
HEADINGS = ("label", "suggested_label", "score", "decision", "corrected_label", "review_format")
DECISIONS = ("confirm", "correct")
_KEEP_LABEL = "Keep label as it was exported, and write the right class under corrected_label."


def id_values(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, pd.Series]:
    """What names each row: its id columns, or else its index."""
    if ids:
        return {str(name): rows[name] for name in ids}
    index = rows.index
    names = [
        name or ("row" if index.nlevels == 1 else f"row_{at}")
        for at, name in enumerate(index.names)
    ]
    return {str(name): index.get_level_values(at).to_series() for at, name in enumerate(names)}


def identities(rows: pd.DataFrame, ids: Sequence[Hashable]) -> dict[str, Array]:
    """The same as text, under the review's headings."""
    return {
        str(heading(n, HEADINGS)): as_text(plain(values))
        for n, values in id_values(rows, ids).items()
    }


def review_sheet(
    suspects: Listing, ids: Sequence[Hashable], shown: Sequence[Hashable], *, named: bool
) -> pd.DataFrame:
    """The suspects as text, with empty cells for the reviewer, then any columns shown for context."""
    verdicts = suspects.verdicts
    own = [as_text(verdicts["label"]), as_text(verdicts["suggested_label"])]
    cells = [*own, verdicts["score"].to_numpy().round(4), "", "", REVIEW_VERSION]
    sheet = identities(suspects.cells, ids) if named else {}
    context = identities(suspects.cells, shown) if shown else {}
    return pd.DataFrame({**sheet, **dict(zip(HEADINGS, cells, strict=True)), **context})


def typed_over(sheet: pd.DataFrame) -> Array:
    """Lines whose label is their suggested label, as none is when it is exported."""
    return np.asarray((sheet["label"] == sheet["suggested_label"]) & (sheet["label"] != ""), bool)


class Corrections(NamedTuple):
    """The corrected label column, and how many lines of the review could say nothing."""

    labels: pd.Series
    n_undecided: int
    n_unknown: int


class Review:
    """The entries of a review sheet whose cells are all text.

    Attributes:
        given: Each entry's label when it was exported.
        right: The label that the reviewer settled on, or "" if they have not decided.
    """

    def __init__(self, sheet: pd.DataFrame, name: str, id_headings: Sequence[str]) -> None:
        self.name = name
        needed = [*id_headings, "label", "decision"]
        if absent := [column for column in needed if column not in sheet.columns]:
            raise LabelAuditError(
                f"The review {name} has no column {name_some(absent)}; it has {name_some(list(sheet.columns))}. "
                "Use the id columns that it was exported with, and keep its header."
            )
        sheet = sheet.reindex(columns=[*id_headings, *HEADINGS], fill_value="")
        if not sheet["review_format"].isin([REVIEW_VERSION, ""]).all():
            raise LabelAuditError(
                f"The review {name} is in a later format. Upgrade gx-label-noise."
            )
        self.ids = pd.MultiIndex.from_arrays(
            [sheet[column].to_numpy(object) for column in id_headings]
        )
        self._refuse(
            self.ids.duplicated(), "lists more than once the id", "Keep one line for each."
        )
        self._refuse(typed_over(sheet), "has a label that was typed over, for", _KEEP_LABEL)
        decision = sheet["decision"].str.strip().str.lower().str.removesuffix("ed").to_numpy(object)
        self.given, typed, suggested = (
            sheet[column].to_numpy(object)
            for column in ("label", "corrected_label", "suggested_label")
        )
        typed = np.where(sheet["corrected_label"].str.strip() == "", "", typed)
        self._refuse(
            ~np.isin(decision, ["", *DECISIONS]),
            "has a decision that it cannot read for",
            "Write confirm (the label is right) or correct (it is wrong), or leave it empty.",
        )
        self._refuse(
            (decision == "confirm") & (typed != "") & (typed != self.given),
            "both confirms and corrects",
            "Clear decision or corrected_label.",
        )
        self.right = np.select(
            [typed != "", decision == "confirm", decision == "correct"],
            [typed, self.given, suggested],
            "",
        )
        self._refuse(
            (decision == "correct") & (self.right == ""),
            "gives no corrected_label for",
            "Fill it in.",
        )

    def __len__(self) -> int:
        return len(self.ids)

    def _refuse(self, faulty: Array, fault: str, fix: str) -> None:
        if faulty.any():
            named = name_some(["/".join(parts) for parts in self.ids[faulty]])
            raise LabelAuditError(f"The review {self.name} {fault} {named}. {fix}")

    def require_classes(self, classes: Iterable[Any]) -> None:
        known = sorted(map(spell, classes))
        if unknown := sorted(set(self.right[self.right != self.given]) - {"", *known}):
            raise LabelAuditError(
                f"The review {self.name} names the unknown class {name_some(unknown)}. "
                f"The classes are {name_some(known, 20)}."
            )

    def require_matched(self, matches: Array, *, allow_unknown: bool) -> None:
        """`matches` counts the table's rows for each entry."""
        self._refuse(
            (matches == 0) & (not allow_unknown),
            "has an unknown id, which no row of the table has:",
            "If ids lost their text (007 as 7) in a spreadsheet or when the table was read, restore it. "
            "If the review covers other batches too, set allow_unknown_ids.",
        )
        self._refuse(
            (matches > 1) & (self.right != ""),
            "has an id that is repeated in the table:",
            "Name id columns that tell the rows apart.",
        )

    def match(self, rows: pd.DataFrame, layout: Layout) -> tuple[Array, Array]:
        """Each row's entry or -1, and whether it now has the label that the reviewer settled on."""
        ids = pd.MultiIndex.from_arrays(list(identities(rows, layout.ids).values()))
        entry = self.ids.get_indexer(ids)
        right = np.append(self.right, "")[entry]
        return entry, (right != "") & (right == as_text(rows[layout.label]))

    def corrected(
        self, rows: pd.DataFrame, layout: Layout, classes: Iterable[Any], *, allow_unknown: bool
    ) -> Corrections:
        """`classes` are the values that corrections may name."""
        value_of = {spell(value): value for value in classes}
        self.require_classes(value_of)
        entry, settled = self.match(rows, layout)
        matches = np.bincount(entry[entry >= 0], minlength=len(self))
        self.require_matched(matches, allow_unknown=allow_unknown)
        labels = rows[layout.label].copy()
        open_rows = np.flatnonzero(np.append(matches == 1, False)[entry] & ~settled)
        lines = entry[open_rows]
        stale = lines[as_text(labels.iloc[open_rows]) != self.given[lines]]
        self._refuse(
            np.isin(np.arange(len(self)), stale),
            "and the table give different labels for",
            f"{_KEEP_LABEL} If the table has changed since, delete those lines.",
        )
        if (decided := self.right[lines] != "").any():
            labels.iloc[open_rows[decided]] = [value_of[t] for t in self.right[lines[decided]]]
        return Corrections(labels, int((self.right == "").sum()), int((matches == 0).sum()))
