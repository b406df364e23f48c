"""What reviewers said of some rows, how several opinions are settled, and what that means for a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.data.keys import id_texts
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.findings import Finding
from gx_label_noise.wording import name_some, on_disputes, spell

DECISIONS = ("keep", "relabel", "drop", "unsure")
OF_A_FRAME = "given as a DataFrame"
"""What messages call a review that has no path."""
BY_PLACE = "Without ids, a file's rows count from 1 and a frame's by its index, so make and use a review in one way."
KEEP_THE_LABEL = "Keep label as it was exported, and write the right class under corrected_label."


def bad_review(message: str) -> LabelAuditError:
    return LabelAuditError(message, "bad_review")


class Matches(NamedTuple):
    """How some rows stand to a review.

    Attributes:
        line: Each row's line, or -1.
        settled: Whether it has the label that the reviewer settled on.
        rejected: Whether it still has the label that they rejected.
    """

    line: Array
    settled: Array
    rejected: Array

    @property
    def decided(self) -> Array:
        return np.asarray(self.settled | self.rejected)


@dataclass(frozen=True, eq=False)
class Decisions:
    """A line for each reviewed row, whichever kind of file held it. Every cell is text.

    Attributes:
        name: What messages call the review.
        seen: The label that the reviewer saw.
        suggested: The label that was suggested to them, or "".
        row_check: What earlier releases wrote in place of `content_check`, or "".
        decision: One of `DECISIONS`, or "" if they have not decided. It is "disputed" where several
            reviewers reject the label, and differ on what to do.
        chosen: The label that they settled on, or "".
        reviewer, reviewed_at: Who decided and when, or "".
        content_check: Digests of the cells that the reviewer saw, or "".
        planned_reviews, second_opinion, drawn_by: In a spot check: the reviews planned for each segment,
            a mark on a second opinion, and the column of segments. Each may be "".
        draw: In a spot check, each line's number in the draw.
        is_by_place: Whether the table has no id columns.
        is_of_labels: Whether it was a table of right labels, whose rows were chosen in an unknown way.
        n_left_out: Decisions that were blanked, since their rows hold other content now.
    """

    name: str
    ids: pd.MultiIndex
    seen: Array
    suggested: Array
    row_check: Array
    decision: Array
    chosen: Array
    reviewer: Array
    reviewed_at: Array
    content_check: Array
    planned_reviews: Array
    second_opinion: Array
    drawn_by: Array
    draw: Array | None = None
    is_by_place: bool = False
    is_of_labels: bool = False
    n_left_out: int = 0

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def rejects(self) -> Array:
        """The lines that say that the label seen is wrong."""
        return np.isin(self.decision, ["relabel", "drop", "disputed"])

    @property
    def corrections(self) -> Array:
        """The class that each line relabels to, or ""."""
        return np.where(self.decision == "relabel", self.chosen, "")

    def without(self, lines: Array) -> "Decisions":
        """With those lines undecided."""
        blanked: dict[str, Any] = {
            name: np.where(lines, "", getattr(self, name)).astype(object)
            for name in ("decision", "chosen", "reviewer", "reviewed_at")
        }
        return replace(self, **blanked, n_left_out=int(lines.sum()))

    def n_dropped(self, matches: Matches) -> int:
        """How many of the rows that the reviewer dropped are gone."""
        return int(np.sum((self.decision == "drop") & (self.rows_per_line(matches) == 0)))

    def refuse(self, faulty: Array, fault: str, fix: str, *, by_place: bool = False) -> None:
        """Raise if any line is `faulty`, naming a few. `by_place` adds how rows without ids are named."""
        if faulty.any():
            named = name_some(["/".join(parts) for parts in self.ids[faulty]])
            fix += f" {BY_PLACE}" * by_place
            raise bad_review(f"The review {self.name} {fault} {named}. {fix}")

    def require_classes(self, classes: Iterable[Any]) -> None:
        known = sorted(set(map(spell, classes)))
        if unknown := sorted(set(self.corrections) - {"", *known}):
            self.refuse_label("unknown class", unknown, f"The classes are {name_some(known, 20)}.")

    def refuse_label(self, fault: str, labels: list[str], valid: str) -> None:
        raise bad_review(f"The review {self.name} names the {fault} {name_some(labels)}. {valid}")

    def require_matched(self, rows_per_line: Array, *, allow_unknown: bool) -> None:
        self.refuse(
            (rows_per_line == 0) & ~np.isin(self.decision, ["", "drop"]) & (not allow_unknown),
            "has an unknown id, which no row of the table has:",
            "If a spreadsheet rounded long ids, review in .xlsx or the page. "
            + f"{BY_PLACE} " * self.is_by_place
            + f"If the review covers other batches too, set {option('allow_unknown_ids')}.",
        )
        self.refuse(
            (rows_per_line > 1) & ~np.isin(self.decision, ["", "unsure"]),
            "has an id that is repeated in the table:",
            "Name id columns that tell the rows apart.",
        )

    def lines_of(self, rows: pd.DataFrame, layout: Layout) -> Array:
        """Each row's line, or -1."""
        ids = pd.MultiIndex.from_arrays(list(id_texts(rows, layout.ids).values()))
        return np.asarray(self.ids.get_indexer(ids))

    def rows_in(self, read: Source, layout: Layout) -> pd.DataFrame:
        """Those that a line names, without any whose id is repeated."""
        named = read.select(list(dict.fromkeys([layout.label, *layout.ids])))
        rows = named.rows_where(lambda chunk: self.lines_of(chunk, layout) >= 0)
        return rows[~pd.Index(self.lines_of(rows, layout)).duplicated(keep=False)]

    def match(self, rows: pd.DataFrame, layout: Layout) -> Matches:
        line = self.lines_of(rows, layout)
        seen, chosen = (np.append(labels, "")[line] for labels in (self.seen, self.chosen))
        labels = layout.kind.texts(rows[layout.label])
        settled = (chosen != "") & (labels == chosen)
        return Matches(line, settled, np.append(self.rejects, False)[line] & (labels == seen))

    def rows_per_line(self, matches: Matches) -> Array:
        return np.bincount(matches.line[matches.line >= 0], minlength=len(self))


LINE_FIELDS = tuple(each.name for each in fields(Decisions) if each.type == Array)
"""The fields of `Decisions` that every line has."""
PANEL = "(several reviewers)"
"""The reviewer of a line that holds what earlier opinions settled."""
_LEAST_KEPT_ROWS = 10
"""A second reviewer sees this many kept rows at least, or a first who rejects none would go unchecked."""
_USUAL_SLIPS = 0.05
"""How often a careful reviewer rejects a right label."""
_BY_CHANCE = 0.02
"""A careful reviewer is warned of less often than this."""


class Panel(NamedTuple):
    """Some reviews as one.

    Attributes:
        settled: A line for each row. Most of those who saw it must agree, and a tie is "unsure".
        n_keeping, n_opinions: For each line, those who kept the label, and all who decided.
    """

    settled: Decisions
    n_keeping: Array
    n_opinions: Array
    findings: list[Finding]

    @classmethod
    def of(cls, reviews: Sequence[Decisions]) -> "Panel":
        if len(reviews) == 1:
            (only,) = reviews
            return cls(only, 1 * (only.decision == "keep"), 1 * (only.decision != ""), [])
        lines = _lines(reviews)
        opinions = _opinions(lines)
        settled = lines.drop_duplicates("row").set_index("row")
        for row, said in opinions.groupby("row"):
            settled.loc[row] = _settled(said)
        n_opinions = np.bincount(opinions["row"], minlength=len(settled))
        keeping = opinions["row"][opinions["decision"] == "keep"]
        n_keeping = np.bincount(keeping, minlength=len(settled))
        are_draws = all(review.draw is not None for review in reviews)
        ids = pd.MultiIndex.from_tuples(settled["id"].tolist()) if len(settled) else reviews[0].ids
        together = replace(
            reviews[0],
            n_left_out=sum(review.n_left_out for review in reviews),
            name=" + ".join(review.name for review in reviews),
            ids=ids,
            draw=settled["draw"].to_numpy(object) if are_draws else None,
            **{name: settled[name].to_numpy(object) for name in LINE_FIELDS},
        )
        panel = cls(together, n_keeping, n_opinions, [])
        return panel._replace(findings=[*panel._on_disputes(), *panel._on_leniency(opinions)])

    @property
    def n_compared(self) -> int:
        return int(np.sum(self.n_opinions > 1))

    @property
    def n_disputed(self) -> int:
        return int(np.sum((self.n_keeping > 0) & (self.n_keeping < self.n_opinions)))

    def for_another_opinion(self, order: Array) -> Array:
        """Marks the lines that are not settled, and as many kept ones, taken in that random `order`.

        The kept rows stop a reviewer from knowing what the others said. Once some have been checked,
        they are rows on which two agree, so that they cannot start a new dispute.
        """
        decision, is_alone = self.settled.decision, self.n_opinions == 1
        chosen = (decision == "unsure") | (self.settled.rejects & is_alone)
        is_kept, n_kept = decision == "keep", int(chosen.sum())
        if not np.any(is_kept & ~is_alone):
            n_kept = max(n_kept, _LEAST_KEPT_ROWS)
        agreed_first = np.lexsort([order, is_alone])
        chosen[agreed_first[is_kept[agreed_first]][:n_kept]] = True
        return np.asarray(chosen)

    def _on_disputes(self) -> Iterator[Finding]:
        if self.n_compared:
            message = on_disputes(self.n_disputed, self.n_compared)
            if n_tied := int(np.sum((self.settled.decision == "unsure") & (self.n_opinions > 1))):
                message += f" With no majority, {n_tied:,} of them count as unsure until another opinion settles them."
            yield Finding("disagreement", message)

    def _on_leniency(self, opinions: pd.DataFrame) -> Iterator[Finding]:
        """A second opinion is asked for because one reviewer rejected, so there it takes two others."""
        n_rejecting = np.bincount(opinions["row"], opinions["rejects"], len(self.settled))
        for who, kept in opinions[opinions["decision"] == "keep"].groupby("who"):
            rows = kept["row"].to_numpy()
            n_others = self.n_opinions[rows] - 1
            is_checked = n_others >= np.where(kept["second_opinion"] == "", 1, 2)
            n_checked = is_checked.sum()
            n_overruled = np.sum(is_checked & (2 * n_rejecting[rows] > n_others))
            chance = stats.binom.sf(n_overruled - 1, n_checked, _USUAL_SLIPS)
            if n_overruled > 1 and chance < _BY_CHANCE:
                message = (
                    f"The reviewer {who!r} keeps labels that others reject: {n_overruled:,} of the "
                    f"{n_checked:,} that were checked. Have the rest of their rows reviewed again."
                )
                yield Finding("lenient_reviewer", message)


def _lines(reviews: Sequence[Decisions]) -> pd.DataFrame:
    """Every line of every review, with the number of its row, and who decided: a name, or else the file."""
    tables = [
        pd.DataFrame({name: getattr(review, name) for name in LINE_FIELDS}, dtype=object).assign(
            id=list(review.ids),
            draw=review.draw,
            rejects=review.rejects,
            file=review.name,
            who=np.where(review.reviewer == "", review.name, review.reviewer),
        )
        for review in reviews
    ]
    lines = pd.concat(tables, ignore_index=True)
    return lines.assign(row=pd.factorize(lines["id"])[0])


def _opinions(lines: pd.DataFrame) -> pd.DataFrame:
    """Each person's last decision on each row. A review of a label that has since changed gives way."""
    decided = lines[lines["decision"] != ""]
    decided = decided[decided["seen"] == decided.groupby("row")["seen"].transform("last")]
    in_time = _without_settled(decided).sort_values("reviewed_at", kind="stable")
    # A file that was extended or loaded repeats its lines, to the millisecond.
    has_a_time = in_time["reviewed_at"] != ""
    is_a_copy = has_a_time & in_time.duplicated(["row", "reviewed_at", "decision"])
    last = in_time[~is_a_copy].drop_duplicates(["row", "who"], keep="last")
    _require_no_lost_rejection(in_time[~is_a_copy], last)
    return last.sort_index()


def _without_settled(decided: pd.DataFrame) -> pd.DataFrame:
    """A panel's line stands for the opinions before it. Its tie gives way to opinions that can be counted."""
    is_panel = decided["who"] == PANEL
    n_others = (~is_panel).groupby(decided["row"]).transform("sum")
    decided = decided[~(is_panel & (decided["decision"] == "unsure") & (n_others > 1))]
    settled_at = decided[decided["who"] == PANEL].groupby("row")["reviewed_at"].max()
    return decided[decided["reviewed_at"] >= [settled_at.get(row, "") for row in decided["row"]]]


def _require_no_lost_rejection(opinions: pd.DataFrame, last: pd.DataFrame) -> None:
    """One person may have changed their mind, or two may have shared a browser and so a name."""
    rejections = opinions[opinions["rejects"] & (opinions["who"] != PANEL)]
    lost = rejections.merge(last[~last["rejects"]], on=["row", "who"], suffixes=("", " later"))
    if len(lost):
        first, ids = lost.iloc[0], ["/".join(parts) for parts in lost["id"]]
        raise bad_review(
            f"In {first['file']} the reviewer {first['who']!r} rejects labels that they do not reject in "
            f"{first['file later']}: {name_some(ids)}. If that is one person, give only the later file. If "
            "it is two, give each a name of their own under reviewer."
        )


def _settled(said: pd.DataFrame) -> pd.Series:
    """One row's line. If those who reject it name different labels, it is wrong and has no correction."""
    keeping, rejecting = said[said["decision"] == "keep"], said[said["rejects"]]
    if 2 * len(keeping) > len(said):
        return keeping.iloc[0]
    line = said.iloc[0].copy()
    if 2 * len(rejecting) <= len(said):
        line[["decision", "chosen"]] = "unsure", ""
        return line
    counts = Counter(zip(rejecting["decision"], rejecting["chosen"], strict=True))
    # One who only says that the label is wrong does not contradict one who corrects it.
    (best, most), *others = (counts - Counter({("relabel", ""): len(said)}) or counts).most_common()
    line[["decision", "chosen"]] = ("disputed", "") if others and others[0][1] == most else best
    return line
