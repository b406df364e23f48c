"""Several reviewers' decisions on the same rows: how they are settled, and who should look next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.results.findings import Finding
from gx_label_noise.review.decisions import LINE_FIELDS, Decisions
from gx_label_noise.wording import count_of, name_some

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
        n_keeping, n_opinions = (
            np.bincount(opinions["row"], weights, len(settled)).astype(int)
            for weights in (opinions["decision"] == "keep", None)
        )
        are_draws = all(review.draw is not None for review in reviews)
        together = replace(
            reviews[0],
            n_left_out=sum(review.n_left_out for review in reviews),
            name=" + ".join(review.name for review in reviews),
            ids=pd.MultiIndex.from_tuples(settled["id"].tolist())
            if len(settled)
            else reviews[0].ids,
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
            compared = count_of(self.n_compared, "row")
            message = (
                f"Reviewers disagreed on {self.n_disputed:,} of the {compared} that several saw."
            )
            if n_tied := int(np.sum((self.settled.decision == "unsure") & (self.n_opinions > 1))):
                message += f" With no majority, {n_tied:,} of them count as unsure until another opinion settles them."
            yield Finding("disagreement", message)

    def _on_leniency(self, opinions: pd.DataFrame) -> Iterator[Finding]:
        """A second opinion is asked for because one reviewer rejected, so there it takes two others."""
        n_rejecting = np.bincount(opinions["row"], opinions["rejects"], len(self.settled))
        for who, kept in opinions[opinions["decision"] == "keep"].groupby("who"):
            rows = kept["row"].to_numpy()
            n_others = self.n_opinions[rows] - 1
            is_checked = n_others >= np.where(kept["opinion"] == "", 1, 2)
            n_checked, n_overruled = (
                is_checked.sum(),
                np.sum(is_checked & (2 * n_rejecting[rows] > n_others)),
            )
            if (
                n_overruled > 1
                and stats.binom.sf(n_overruled - 1, n_checked, _USUAL_SLIPS) < _BY_CHANCE
            ):
                message = (
                    f"The reviewer {who!r} keeps labels that others reject: {n_overruled:,} of the "
                    f"{n_checked:,} that were checked. Have the rest of their rows reviewed again."
                )
                yield Finding("lenient_reviewer", message)


def _lines(reviews: Sequence[Decisions]) -> pd.DataFrame:
    """Every line of every review, with the number of its row, and who decided: a name, or else the file."""
    lines = pd.concat(
        [
            pd.DataFrame(
                {name: getattr(review, name) for name in LINE_FIELDS}, dtype=object
            ).assign(
                id=list(review.ids),
                draw=review.draw,
                rejects=review.rejects,
                file=review.name,
                who=np.where(review.reviewer == "", review.name, review.reviewer),
            )
            for review in reviews
        ],
        ignore_index=True,
    )
    return lines.assign(row=pd.factorize(lines["id"])[0])


def _opinions(lines: pd.DataFrame) -> pd.DataFrame:
    """Each person's last decision on each row. A review of a label that has since changed gives way."""
    decided = lines[lines["decision"] != ""]
    decided = decided[decided["seen"] == decided.groupby("row")["seen"].transform("last")]
    in_time = _without_settled(decided).sort_values("time", kind="stable")
    # A file that was extended or loaded repeats its lines, to the millisecond.
    is_a_copy = in_time.duplicated(["row", "time", "decision"]) & (in_time["time"] != "")
    last = in_time[~is_a_copy].drop_duplicates(["row", "who"], keep="last")
    _require_no_lost_rejection(in_time[~is_a_copy], last)
    return last.sort_index()


def _without_settled(decided: pd.DataFrame) -> pd.DataFrame:
    """A panel's line stands for the opinions before it. Its tie gives way to opinions that can be counted."""
    is_panel = decided["who"] == PANEL
    n_others = (~is_panel).groupby(decided["row"]).transform("sum")
    decided = decided[~(is_panel & (decided["decision"] == "unsure") & (n_others > 1))]
    settled_at = decided[decided["who"] == PANEL].groupby("row")["time"].max()
    return decided[decided["time"] >= [settled_at.get(row, "") for row in decided["row"]]]


def _require_no_lost_rejection(opinions: pd.DataFrame, last: pd.DataFrame) -> None:
    """One person may have changed their mind, or two may have shared a browser and so a name."""
    rejections = opinions[opinions["rejects"] & (opinions["who"] != PANEL)]
    lost = rejections.merge(last[~last["rejects"]], on=["row", "who"], suffixes=("", " later"))
    if len(lost):
        first, ids = lost.iloc[0], ["/".join(parts) for parts in lost["id"]]
        raise LabelAuditError(
            f"In {first['file']} the reviewer {first['who']!r} rejects labels that they do not reject in "
            f"{first['file later']}: {name_some(ids)}. If that is one person, give only the later file. If "
            "it is two, give each a name of their own under reviewer.",
            "bad_review",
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
