"""Counts over graded rows. Tallies of chunks add up, so no process needs every row."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from gx_label_noise.audit.grading import ChunkResult, Grader
from gx_label_noise.audit.images import Unreadable
from gx_label_noise.audit.model import ChunkScores
from gx_label_noise.audit.sample import Table
from gx_label_noise.choices import STATUSES, SUSPECT
from gx_label_noise.data.source import table_changed
from gx_label_noise.data.values import as_text, plain
from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.rates import LOG_RATIOS, ratio_bins
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.history.alarms import doubt_sums
from gx_label_noise.kinds.judging import Judge, Judgement, PartCounts
from gx_label_noise.naming import option
from gx_label_noise.review.listing import Listing

SCORE_BINS = 20
"""The bins of the stored histogram of scores."""
MAX_SEGMENTS = 10_000
"""Each segment keeps a histogram, and has a line in every output."""
MAX_LISTED = 1_000_000
"""The most suspects that are brought into one process from a table that is not in memory."""
N_WORST = 1000
"""The rows that are kept with all their columns, for reports."""

Summable = TypeVar("Summable")


def _summed(a: Summable, b: Summable) -> Summable:
    """Two dataclasses of counts, added field by field. A count that is None was not taken."""
    sums = {name: count for name, count in vars(a).items() if count is not None}
    for name, count in vars(b).items():
        if count is not None:
            sums[name] = sums[name] + count if name in sums else count
    return type(a)(**vars(a) | sums)


def _doubt_of(judgement: Judgement, rows: Array | slice = slice(None)) -> Array | None:
    if judgement.doubt is None or judgement.sureness is None:
        return None
    return doubt_sums(judgement.doubt[rows], judgement.sureness[rows])


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts over a table's rows.

    Attributes:
        statuses: Rows with each of `STATUSES`.
        score, peoples_score, support: Their sums over the assessed rows.
        parts, confusions: What the judge counts for each class or tag, and for each pair of classes.
        histogram: Rows in each of `SCORE_BINS` equal bins of score.
        rows_per_line: How many rows matched each line of the review.
        doubt: The sums by which a history sees a rise, if a reference judged the rows.
    """

    statuses: Array
    score: float
    peoples_score: float
    support: float
    parts: PartCounts | None
    confusions: Array | None
    histogram: Array
    n_novel: int
    n_confirmed: int
    n_rejected: int
    rows_per_line: Array
    doubt: Array | None

    @classmethod
    def of(cls, graded: ChunkResult, judge: Judge) -> "Counts":
        judgement, status = graded.judgement, graded.grades.status
        score, suspect = judgement.score, status[graded.assessed] == SUSPECT
        return cls(
            statuses=np.bincount(status, minlength=len(STATUSES)),
            score=score.sum(),
            peoples_score=judgement.peoples_score.sum(),
            support=judgement.support.sum(),
            parts=judge.count_parts(judgement, suspect) if len(score) else None,
            confusions=judge.count_confusions(judgement) if len(score) else None,
            histogram=np.histogram(score, SCORE_BINS, (0, 1))[0],
            n_novel=graded.n_novel,
            n_confirmed=graded.n_confirmed,
            n_rejected=graded.n_rejected,
            rows_per_line=graded.rows_per_line,
            doubt=_doubt_of(judgement),
        )


@dataclass(frozen=True, eq=False)
class SegmentCounts:
    """One value of `by`: counts of its rows, and its assessed rows' sums and bins of `LOG_RATIOS`."""

    rows: int
    labelled: int
    suspects: int
    peoples_extra: float
    support: float
    rows_by_ratio: Array
    doubt: Array | None


class Tally(NamedTuple):
    """All that is kept of a pass over the table.

    Attributes:
        suspects: Every suspect, with the columns that name it.
        worst: The worst rows, suspect or not, with every column that was read.
    """

    counts: Counts
    segments: dict[str, SegmentCounts]
    suspects: Listing
    worst: Listing
    unreadable: Unreadable


def most_listed(table: Table) -> int | None:
    return None if table.source.in_memory else MAX_LISTED


def tally_rows(table: Table, grader: Grader, by: Hashable | None) -> Tally:
    """Grade every row of the table, in one pass."""
    merged = partial(_merged, table.layout.ids, by, most_listed(table))
    tally = table.source.fold(partial(_of_chunk, grader, by), merged, grader.model.score)
    if tally is None or tally.counts.statuses.sum() != table.census.n_rows:
        raise table_changed()
    return tally


def _of_chunk(
    grader: Grader, by: Hashable | None, chunk: pd.DataFrame, scores: ChunkScores
) -> Tally:
    graded = grader.grade(chunk, scores)
    suspects = grader.listing(chunk, graded, graded.grades.status[graded.assessed] == SUSPECT)
    unassessed = chunk[~graded.assessed]
    problems = grader.model.inputs.encoder.problems(unassessed)
    return Tally(
        counts=Counts.of(graded, grader.model.judge),
        segments={} if by is None else _segments(chunk, by, grader, graded),
        suspects=replace(suspects, cells=suspects.cells[list(grader.layout.listed)]),
        worst=grader.worst(chunk, graded, N_WORST),
        unreadable=Unreadable.among(unassessed, problems, grader.layout.ids),
    )


def _merged(ids: Sequence[Hashable], by: Hashable, most: int | None, a: Tally, b: Tally) -> Tally:
    segments = dict(a.segments)
    for name, counts in b.segments.items():
        segments[name] = _summed(segments[name], counts) if name in segments else counts
    _require_few(by, len(segments))

    suspects = a.suspects + b.suspects
    if most and len(suspects) > 1.5 * most:  # so that it is seldom sorted
        suspects = suspects.worst(most, ids)
    worst = (a.worst + b.worst).worst(N_WORST, ids)
    unreadable = a.unreadable.plus(b.unreadable)
    return Tally(_summed(a.counts, b.counts), segments, suspects, worst, unreadable)


def _segments(
    chunk: pd.DataFrame, by: Hashable, grader: Grader, graded: ChunkResult
) -> dict[str, SegmentCounts]:
    segment, names = pd.factorize(as_text(plain(chunk[by])))
    _require_few(by, len(names))
    rows, layout = np.bincount(segment), grader.layout
    labelled = np.bincount(segment, layout.format.is_present(chunk[layout.label]))
    suspects = np.bincount(segment, graded.grades.status == SUSPECT, len(names))
    segment, bins = segment[graded.assessed], ratio_bins(graded.judgement.log_ratio)
    by_ratio = count_matrix(segment, bins, (len(names), len(LOG_RATIOS))).toarray()
    support = np.bincount(segment, graded.judgement.support, len(names))
    extra = graded.judgement.peoples_score - graded.judgement.chance_score
    extra = np.bincount(segment, extra, len(names))
    return {
        name: SegmentCounts(
            int(rows[at]),
            int(labelled[at]),
            int(suspects[at]),
            extra[at],
            support[at],
            by_ratio[at],
            _doubt_of(graded.judgement, segment == at),
        )
        for at, name in enumerate(names)
    }


def _require_few(by: Hashable, n_segments: int) -> None:
    if n_segments > MAX_SEGMENTS:
        raise LabelAuditError(
            f"Column {by!r}, given as {option('by')}, has more than {MAX_SEGMENTS:,} values. "
            "Name a coarser one, such as the day in place of a timestamp.",
            "too_large",
        )
