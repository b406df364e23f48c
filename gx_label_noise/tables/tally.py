"""Counts over scored rows. Tallies of chunks add up, so no process needs every row."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.choices import STATUSES, SUSPECT
from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.consensus.rates import SIGNALS, signal_bins
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.layout import Layout
from gx_label_noise.tables.listing import Listing
from gx_label_noise.tables.review import Review
from gx_label_noise.tables.scoring import Scored, Scorer
from gx_label_noise.tables.values import as_text, hash_rows, plain

SCORE_BINS = 20
MAX_SEGMENTS = 10_000
MAX_LISTED = 1_000_000
WORST = 1000


@dataclass(frozen=True, eq=False)
class Tally:
    """What is counted.

    Attributes:
        statuses: Rows with each of `STATUSES`.
        by_class: (classes, 4) rows assessed, suspects, the sum of scores and of their squares.
        flows: (classes, classes) the sum of scores, by given label and best other class.
        histogram: Rows in each of `SCORE_BINS` equal bins of score.
        segments: For each value of `by`: suspects, then rows in each bin of signal.
        suspects: Every suspect, with the columns that name it.
        worst: The worst suspects, with every column that was read.
        reviewed: How many rows matched each entry of the review.
    """

    statuses: Array
    by_class: Array
    flows: Array
    histogram: Array
    segments: dict[str, Array]
    suspects: Listing
    worst: Listing
    n_novel: int
    n_confirmed: int
    reviewed: Array


@dataclass(frozen=True, eq=False)
class Counting:
    """How to tally: it goes to each chunk, wherever that is."""

    scorer: Scorer
    layout: Layout
    threshold: float
    by: Hashable | None
    review: Review | None
    shown: tuple[Hashable, ...]
    most_listed: int | None

    def reviewed(self, chunk: pd.DataFrame, scored: Scored) -> tuple[Scored, Array, int]:
        """The scores with confirmed rows cleared, the matches per entry, and the rows confirmed."""
        if self.review is None:
            return scored, np.zeros(0, int), 0
        entry, confirmed = self.review.match(chunk, self.layout)
        matches = np.bincount(entry[entry >= 0], minlength=len(self.review))
        return scored.cleared(confirmed), matches, int(confirmed[scored.assessed].sum())

    def rows(self, chunk: pd.DataFrame, scored: Scored) -> pd.DataFrame:
        return self.scorer.rows(chunk, self.reviewed(chunk, scored)[0], self.threshold)

    def of_chunk(self, chunk: pd.DataFrame, scored: Scored) -> Tally:
        scored, matches, n_confirmed = self.reviewed(chunk, scored)
        verdicts = self.scorer.rows(chunk, scored, self.threshold)
        status = self.scorer.verdicts(scored, self.threshold)[1]
        suspect = status == SUSPECT
        listing = Listing(
            verdicts[suspect], chunk[suspect], hash_rows(chunk[suspect], self.layout.content)
        )
        codes, score, size = scored.codes, scored.evidence.score, len(self.scorer.classes)
        sums = (None, suspect[scored.assessed], score, score**2)
        flows = np.bincount(codes * size + scored.evidence.alternative, score, size**2)
        return Tally(
            statuses=np.bincount(status, minlength=len(STATUSES)),
            by_class=np.column_stack([np.bincount(codes, weights, size) for weights in sums]),
            flows=flows.reshape(size, size),
            histogram=np.histogram(score, SCORE_BINS, (0, 1))[0],
            segments=self._segments(chunk, scored, suspect),
            suspects=Listing(listing.verdicts, listing.cells[list(self.shown)], listing.keys),
            worst=listing.worst(WORST, self.layout.ids),
            n_novel=scored.n_novel,
            n_confirmed=n_confirmed,
            reviewed=matches,
        )

    def _segments(self, chunk: pd.DataFrame, scored: Scored, suspect: Array) -> dict[str, Array]:
        if self.by is None:
            return {}
        segment, names = pd.factorize(as_text(plain(chunk[self.by])))
        self._require_few(len(names))
        segment = segment[scored.assessed]
        bins = count_matrix(segment, signal_bins(scored.signal), (len(names), len(SIGNALS)))
        suspects = np.bincount(segment, suspect[scored.assessed], len(names))
        return dict(zip(names, np.column_stack([suspects, bins.toarray()]), strict=True))

    def _require_few(self, n_segments: int) -> None:
        if n_segments > MAX_SEGMENTS:
            raise LabelAuditError(
                f"Column {self.by!r}, given as by, has more than {MAX_SEGMENTS:,} values. "
                "Name a coarser one, such as the day in place of a timestamp."
            )

    def merged(self, a: Tally, b: Tally) -> Tally:
        segments = a.segments | {n: a.segments.get(n, 0) + part for n, part in b.segments.items()}
        self._require_few(len(segments))
        suspects = a.suspects + b.suspects
        if self.most_listed and len(suspects) > 1.5 * self.most_listed:
            suspects = suspects.worst(self.most_listed, self.layout.ids)
        return Tally(
            statuses=a.statuses + b.statuses,
            by_class=a.by_class + b.by_class,
            flows=a.flows + b.flows,
            histogram=a.histogram + b.histogram,
            segments=segments,
            suspects=suspects,
            worst=(a.worst + b.worst).worst(WORST, self.layout.ids),
            n_novel=a.n_novel + b.n_novel,
            n_confirmed=a.n_confirmed + b.n_confirmed,
            reviewed=a.reviewed + b.reviewed,
        )
