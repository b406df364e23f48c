"""Lists of rows to look at, and the review format: from a list to a sheet of text, and back to `Decisions`."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gx_label_noise.data.files import names_in
from gx_label_noise.data.images import without_image_bytes
from gx_label_noise.data.keys import heading, id_texts
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.data.values import as_shown, as_text, stack
from gx_label_noise.declaring import STATUSES, SUSPECT
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.kinds.base import Kind
from gx_label_noise.old_formats import says_correct_for_relabel
from gx_label_noise.review.content import checked_columns, content_checks
from gx_label_noise.review.decisions import DECISIONS, KEEP_THE_LABEL, Decisions, bad_review
from gx_label_noise.wording import label_text, name_some, score_digits

GRADE_COLUMNS = ("label", "suggested_label", "score", "status")
QUEUE_COLUMNS = ("label", "suggested_label", "alternative_label", "score", "status")


def grades_frame(
    labels: pd.Series, kind: Kind, suggested: Array, score: Array, status: Array
) -> pd.DataFrame:
    """`GRADE_COLUMNS`, in the labels' own index. `status` holds positions in `STATUSES`."""
    columns = {
        "label": labels.array,
        "suggested_label": kind.suggestions(pd.Series(suggested, dtype=object), labels).array,
        "score": score,
        "status": np.array(STATUSES, object)[status],
    }
    return pd.DataFrame(columns).set_axis(labels.index)


def priority(score: Array, suspect: Array) -> Array:
    """Higher is worse. Rounding makes ties alike on every engine, and keeps the ends apart."""
    log_odds = np.log(score + 1e-100) - np.log(1 - score + 1e-14)
    return np.asarray(log_odds.round(7) + 1000 * suspect)


@dataclass(frozen=True, eq=False)
class Listing:
    """Rows with their grades. The user's columns are kept apart, so that names cannot clash.

    Attributes:
        keys: A hash of each row's content, which orders equal scores the same way on every engine.
    """

    grades: pd.DataFrame
    cells: pd.DataFrame
    keys: Array

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Listing") -> "Listing":
        grades, cells = stack([self.grades, other.grades]), stack([self.cells, other.cells])
        return Listing(grades, cells, np.r_[self.keys, other.keys])

    def take(self, chosen: Array | slice) -> "Listing":
        return Listing(self.grades.iloc[chosen], self.cells.iloc[chosen], self.keys[chosen])

    def worst(self, most: int | None, ids: Sequence[Hashable]) -> "Listing":
        """The first `most`: suspects first, and then by score."""
        names = [as_text(self.cells[name]) for name in reversed(ids)]
        suspect = (self.grades["status"] == STATUSES[SUSPECT]).to_numpy()
        rank = priority(self.grades["score"].to_numpy(float), suspect)
        return self.take(np.lexsort([*names, self.keys, -rank])[:most])

    @property
    def details(self) -> list[str]:
        """The columns that say what is wrong, for kinds of label that have any."""
        return [name for name in self.grades if name not in QUEUE_COLUMNS]

    @property
    def suspects(self) -> "Listing":
        return self.take((self.grades["status"] == STATUSES[SUSPECT]).to_numpy())

    def with_columns(
        self, source: Source, ids: Sequence[Hashable], names: Sequence[Hashable]
    ) -> "Listing":
        """With further columns, read from `source` by id. They are blank where an id is repeated."""
        found = columns_of(self.cells, ids, source, names)
        return replace(self, cells=pd.concat([self.cells, found], axis=1))

    def to_frame(
        self, columns: Sequence[Hashable], own: Sequence[str] = GRADE_COLUMNS
    ) -> pd.DataFrame:
        """Those of its `own` columns and any details, then some of the user's."""
        frame = self.grades[[*own, *self.details]].copy()
        for name in columns:
            frame[heading(name, [*own, *self.details])] = self.cells[name].array
        return frame


REVIEW_VERSION = "1"
HEADINGS = ("label", "suggested_label", "score", "decision", "corrected_label", "review_format")
DRAW = "draw"
ROW_CHECK, CONTENT_CHECK = "row_check", "content_check"
WHO = ("reviewer", "reviewed_at")
OF_A_DRAW = ("planned_reviews", "drawn_by", "second_opinion", CONTENT_CHECK)
_TAKEN_AS_WRITTEN = (ROW_CHECK, *WHO, *OF_A_DRAW)
WORDS = {
    **{word: word for word in ("", *DECISIONS)},
    **dict.fromkeys(["confirm", "confirmed", "kept"], "keep"),
    **dict.fromkeys(["correct", "corrected", "relabelled", "relabeled"], "relabel"),
    "dropped": "drop",
}
"""What a reviewer may write, and the decision that it stands for."""
RestoreIds = Callable[[Array, list[Array]], list[Array]]
"""From the lines' numbers in the draw, and their ids, to the ids as they were drawn."""


def _under_headings(rows: pd.DataFrame, names: Sequence[Hashable]) -> dict[str, Array]:
    return {str(heading(n, HEADINGS)): texts for n, texts in id_texts(rows, names).items()}


def review_sheet(
    rows: Listing, ids: Sequence[Hashable], shown: Sequence[Hashable], kind: Kind, *, named: bool
) -> pd.DataFrame:
    """The rows as text, with empty cells for the reviewer, then any columns shown for context."""
    given, suggested = (kind.texts(rows.grades[name]) for name in ("label", "alternative_label"))
    own = {
        "label": given,
        "suggested_label": np.where(suggested == given, "", suggested),
        "score": [round(score, max(4, score_digits(score))) for score in rows.grades["score"]],
        "decision": "",
        "corrected_label": "",
        "review_format": REVIEW_VERSION,
    }
    names = _under_headings(rows.cells, ids) if named else {}
    context = _under_headings(without_image_bytes(rows.cells, shown), shown) if shown else {}
    details = {name: [label_text(cell, "") for cell in rows.grades[name]] for name in rows.details}
    return pd.DataFrame({**names, **own, **details, **context})


def spot_check_sheet(rows: pd.DataFrame, layout: Layout, content: pd.DataFrame) -> pd.DataFrame:
    """Drawn rows in order, with empty cells for the reviewer, then their content."""
    taken: tuple[str, ...] = (*HEADINGS, DRAW)
    own = {
        DRAW: np.arange(1, len(rows) + 1),
        **{heading(n, taken): texts for n, texts in id_texts(rows, layout.ids).items()},
        "label": layout.kind.texts(rows[layout.label]),
        "decision": "",
        "corrected_label": "",
    }
    taken = (*taken, *map(str, own), *WHO, *OF_A_DRAW)
    names = [heading(str(name), taken) for name in content.columns]
    shown = pd.DataFrame(as_shown(content), columns=names, index=range(len(rows)))
    return pd.concat([pd.DataFrame(own), shown], axis=1).assign(review_format=REVIEW_VERSION)


def with_checks(
    sheet: pd.DataFrame,
    rows: pd.DataFrame,
    ids: Sequence[Hashable],
    source: Source,
    seen: pd.DataFrame,
) -> pd.DataFrame:
    """With a check of each of the sheet's `rows`, on some of the columns that its reviewer has `seen`."""
    set_apart = {name: heading(name, [name]) for name in (ROW_CHECK, CONTENT_CHECK)}
    sheet = sheet.rename(columns=set_apart)
    checks = content_checks(rows, ids, source, checked_columns(seen))
    sheet.insert(list(sheet.columns).index("review_format") + 1, CONTENT_CHECK, checks)
    return sheet


def with_our_headings(sheet: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet may have changed the case of a heading."""
    headings = names_in(sheet.columns, (*HEADINGS, DRAW, ROW_CHECK, CONTENT_CHECK))
    return sheet.set_axis(headings, axis=1)


def is_a_spot_check(sheet: pd.DataFrame) -> bool:
    return DRAW in sheet.columns and "suggested_label" not in sheet.columns


def _typed_over(sheet: pd.DataFrame) -> Array:
    """Lines whose label is their suggested label, as none is when it is exported."""
    return np.asarray((sheet["label"] == sheet["suggested_label"]) & (sheet["label"] != ""), bool)


def holds_decisions(sheet: pd.DataFrame) -> bool:
    own = sheet.reindex(columns=HEADINGS, fill_value="")
    is_filled_in = (own[["decision", "corrected_label"]] != "").any(axis=None)
    return bool(is_filled_in or _typed_over(own).any() or (own["label"] == "").any())


def decisions_in(
    sheet: pd.DataFrame, name: str, id_columns: Sequence[str], restore: RestoreIds | None = None
) -> Decisions:
    """What a sheet says, unless it contradicts itself. `restore` mends a spot check's ids."""
    sheet = sheet.set_axis(names_in(sheet.columns, [*id_columns, *HEADINGS]), axis=1)
    is_spot_check = is_a_spot_check(sheet)
    if is_spot_check and heading(DRAW, [DRAW]) in sheet.columns:
        id_columns = [str(heading(column, [DRAW])) for column in id_columns]
    if absent := [c for c in (*id_columns, "label", "decision") if c not in sheet.columns]:
        raise bad_review(
            f"The review {name} has no column {name_some(absent)}; it has {name_some(list(sheet.columns))}. "
            "Use the id columns that it was exported with, and keep its header."
        )
    wanted = dict.fromkeys([*id_columns, *HEADINGS, DRAW, *_TAKEN_AS_WRITTEN])
    sheet = sheet.reindex(columns=list(wanted), fill_value="")
    if not sheet["review_format"].str.fullmatch(rf"({REVIEW_VERSION}([.,]0*)?)?").all():
        raise bad_review(f"The review {name} is in a later format. Upgrade gx-label-noise.")

    cells = {column: values.to_numpy(object) for column, values in sheet.items()}
    seen = cells["label"]
    written = sheet["decision"].str.strip().str.lower()
    word = written.map(WORDS).fillna("unreadable").to_numpy(object)
    typed = np.where(sheet["corrected_label"].str.strip() == "", "", cells["corrected_label"])
    is_truth = np.array([text.lower() in ("true", "false") for text in typed], bool)
    is_same = sheet["corrected_label"].str.lower() == sheet["label"].str.lower()
    typed = np.where(is_truth & is_same, seen, typed)
    cases = [typed != "", word == "keep", word == "relabel"]
    chosen = np.select(cases, [typed, seen, cells["suggested_label"]], "")
    ids = [cells[column] for column in id_columns]
    if restore and is_spot_check:
        ids = restore(cells[DRAW], ids)
    found = Decisions(
        name=name,
        ids=pd.MultiIndex.from_arrays(ids),
        seen=seen,
        suggested=cells["suggested_label"],
        decision=np.select([chosen == "", chosen == seen], [word, "keep"], "relabel"),
        chosen=chosen,
        draw=cells[DRAW] if is_spot_check else None,
        **{column: cells[column] for column in _TAKEN_AS_WRITTEN},
    )
    found.refuse(found.ids.duplicated(), "lists more than once the id", "Keep one line for each.")
    found.refuse(_typed_over(sheet), "has a label that was typed over, for", KEEP_THE_LABEL)
    found.refuse(
        word == "unreadable",
        "has a decision that it cannot read for",
        "Write keep (the label is right), relabel (it is wrong), drop or unsure, or leave it empty.",
    )
    clear_one = "Clear decision or corrected_label."
    found.refuse((word == "keep") & (chosen != seen), "both confirms and corrects", clear_one)
    has_no_use = np.isin(word, ["drop", "unsure"]) & (typed != "")
    found.refuse(has_no_use, "gives a corrected_label beside drop or unsure, for", clear_one)
    found.refuse(
        (written == "relabel").to_numpy(bool) & (chosen == seen),
        "relabels to the same label, for",
        "Write keep, or another class under corrected_label.",
    )
    is_plain = says_correct_for_relabel(written, cells[CONTENT_CHECK])
    found.refuse(
        (written == "correct").to_numpy(bool) & (typed == "") & (not is_plain),
        'says "correct", which can be read in two ways, for',
        "Write keep if the label is correct, or relabel to correct it.",
    )
    found.refuse(
        written.str.startswith("correct").to_numpy(bool) & (chosen == ""),
        "gives no corrected_label for",
        "Fill it in. If the label is right, write keep.",
    )
    return found
