"""Counts over graded rows. Tallies of chunks add up, so no process needs every row."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from gx_label_noise.choices import STATUSES, SUSPECT
from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.consensus.rates import LOG_RATIOS, ratio_bins
from gx_label_noise.engine.grading import Graded, Grader
from gx_label_noise.engine.listing import Listing
from gx_label_noise.engine.models.base import Judgement, LabelModel, PartCounts
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.tables.values import as_text, plain

SCORE_BINS = 20
MAX_SEGMENTS = 10_000
MAX_LISTED = 1_000_000
N_WORST = 1000

Summable = TypeVar("Summable")


def _summed(a: Summable, b: Summable) -> Summable:
    """Two dataclasses of counts, added field by field."""
    return type(a)(**{name: count + getattr(b, name) for name, count in vars(a).items()})


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts over a table's rows.

    Attributes:
        statuses: Rows with each of `STATUSES`.
        score, support: Their sums over the assessed rows.
        histogram: Rows in each of `SCORE_BINS` equal bins of score.
        rows_per_line: How many rows matched each line of the review.
    """

    statuses: Array
    score: float
    support: float
    parts: PartCounts
    histogram: Array
    n_novel: int
    n_confirmed: int
    n_rejected: int
    rows_per_line: Array

    @classmethod
    def of(cls, graded: Graded, model: LabelModel) -> "Counts":
        judgement, status = graded.judgement, graded.grades.status
        score = judgement.evidence.score
        return cls(
            statuses=np.bincount(status, minlength=len(STATUSES)),
            score=score.sum(),
            support=judgement.evidence.support.sum(),
            parts=model.count_parts(judgement, status[judgement.assessed] == SUSPECT),
            histogram=np.histogram(score, SCORE_BINS, (0, 1))[0],
            n_novel=judgement.n_novel,
            n_confirmed=graded.n_confirmed,
            n_rejected=graded.n_rejected,
            rows_per_line=graded.rows_per_line,
        )


@dataclass(frozen=True, eq=False)
class SegmentCounts:
    """One value of `by`: its rows, its suspects, and its assessed rows' support and bins of `LOG_RATIOS`."""

    rows: int
    suspects: int
    support: float
    rows_by_ratio: Array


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


@dataclass(frozen=True, eq=False)
class Tallier:
    """How to tally: it goes to each chunk, wherever that is."""

    grader: Grader
    by: Hashable | None
    most_listed: int | None

    def of_chunk(self, chunk: pd.DataFrame, judgement: Judgement) -> Tally:
        layout, graded = self.grader.layout, self.grader.grade(chunk, judgement)
        suspect = graded.grades.status[judgement.assessed] == SUSPECT
        suspects = self.grader.listing(chunk, graded, suspect)
        return Tally(
            counts=Counts.of(graded, self.grader.model),
            segments=self._segments(chunk, graded),
            suspects=replace(suspects, cells=suspects.cells[list(layout.listed)]),
            worst=self.grader.worst(chunk, graded, N_WORST),
        )

    def merged(self, a: Tally, b: Tally) -> Tally:
        segments = dict(a.segments)
        for name, counts in b.segments.items():
            segments[name] = _summed(segments[name], counts) if name in segments else counts
        self._require_few(len(segments))
        ids, suspects = self.grader.layout.ids, a.suspects + b.suspects
        if self.most_listed and len(suspects) > 1.5 * self.most_listed:  # so it is seldom sorted
            suspects = suspects.worst(self.most_listed, ids)
        worst = (a.worst + b.worst).worst(N_WORST, ids)
        return Tally(_summed(a.counts, b.counts), segments, suspects, worst)

    def _segments(self, chunk: pd.DataFrame, graded: Graded) -> dict[str, SegmentCounts]:
        if self.by is None:
            return {}
        segment, names = pd.factorize(as_text(plain(chunk[self.by])))
        self._require_few(len(names))
        rows = np.bincount(segment)
        suspects = np.bincount(segment, graded.grades.status == SUSPECT, len(names))
        bins, assessed = ratio_bins(graded.judgement.log_ratio), graded.judgement.assessed
        by_ratio = count_matrix(segment[assessed], bins, (len(names), len(LOG_RATIOS))).toarray()
        support = np.bincount(segment[assessed], graded.judgement.evidence.support, len(names))
        return {
            n: SegmentCounts(int(rows[at]), int(suspects[at]), support[at], by_ratio[at])
            for at, n in enumerate(names)
        }

    def _require_few(self, n_segments: int) -> None:
        if n_segments > MAX_SEGMENTS:
            raise LabelAuditError(
                f"Column {self.by!r}, given as {option('by')}, has more than {MAX_SEGMENTS:,} values. "
                "Name a coarser one, such as the day in place of a timestamp.",
                "too_large",
            )
