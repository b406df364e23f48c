"""Step 4, score: one pass over every row. Tallies of chunks add up, so no process needs all the rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.audit.model import Grader
from gx_label_noise.audit.sample import Sample, described_problems
from gx_label_noise.data.source import table_changed
from gx_label_noise.data.values import as_text, plain
from gx_label_noise.declaring import SUSPECT, UNASSESSED
from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.base import RowScores
from gx_label_noise.detectors.rates import LOG_RATIOS, peoples_chance, ratio_bins
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.history.alarms import doubt_sums
from gx_label_noise.results.result import Json
from gx_label_noise.review.sheet import Listing

SCORE_BINS = 20
"""The bins of the stored histogram of scores."""
MAX_SEGMENTS = 10_000
"""Each segment keeps a histogram, and has a line in every output."""
MAX_LISTED = 1_000_000
"""The most suspects that are brought into one process from a table that is not in memory."""
N_WORST = 1000
"""The rows that are kept with all their columns, for reports."""
NAMED_IMAGES = 20
"""The unreadable images that a finding names. `Audit.rows` shows all of them as unassessed."""


@dataclass(frozen=True, eq=False)
class Tally:
    """All that is kept of a pass over the table.

    Attributes:
        statuses: Rows with each of `STATUSES`.
        score, peoples_score, support: Their sums over the assessed rows.
        parts, confusions: What the judge counts for each class or tag, and for each pair of classes.
        histogram: Rows in each of `SCORE_BINS` equal bins of score.
        rows_per_line: How many rows matched each line of the review.
        doubt: The sums by which a history sees a rise, if a reference judged the rows.
        segments: For each value of `by`: counts of its rows, and sums over those that were assessed.
        unreadable, n_unreadable: The first images that cannot be read, each with its problem, and their number.
        suspects: Every suspect, with the columns that name it.
        worst: The worst rows, suspect or not, with every column that was read.
    """

    statuses: Array
    score: float
    peoples_score: float
    support: float
    parts: Array | None
    confusions: Array | None
    histogram: Array
    n_novel: int
    doubt: Array | None
    segments: dict[str, Json]
    suspects: Listing
    worst: Listing
    unreadable: list[str]
    n_unreadable: int
    n_confirmed: int = 0
    n_rejected: int = 0
    rows_per_line: Array | None = None


def most_listed(sample: Sample) -> int | None:
    return None if sample.source.in_memory else MAX_LISTED


def score_rows(sample: Sample, grader: Grader, by: Hashable | None) -> Tally:
    """The grader goes to each chunk of rows, wherever that is."""
    evidence = grader.decisions, grader.counts_ambiguous, grader.predictions
    key = grader.model, grader.threshold, by, *evidence
    merged = partial(_merged, sample.layout.ids, by, most_listed(sample))
    of_chunk = partial(_of_chunk, grader, by)
    tally = sample.once(key, sample.source.fold, of_chunk, merged, grader.model.score)
    if tally is None or tally.statuses.sum() != sample.census.n_rows:
        raise table_changed()
    return tally


def _of_chunk(grader: Grader, by: Hashable | None, chunk: pd.DataFrame, scores: RowScores) -> Tally:
    graded, judge, layout = grader.graded(chunk, scores), grader.model.judge, grader.model.layout
    status, unassessed = grader.status(graded), chunk[~graded.assessed]
    suspects = grader.listing(chunk, graded, status == SUSPECT)
    problems = grader.model.inputs.encoder.problems(unassessed)
    unreadable = described_problems(unassessed, problems, layout.ids)
    tally = Tally(
        statuses=np.append(np.bincount(status, minlength=UNASSESSED), len(unassessed)),
        score=graded.score.sum(),
        peoples_score=peoples_chance(graded.score, graded.support).sum(),
        support=graded.support.sum(),
        parts=judge.count_parts(graded, status == SUSPECT) if len(status) else None,
        confusions=judge.count_confusions(graded) if len(status) else None,
        histogram=np.histogram(graded.score, SCORE_BINS, (0, 1))[0],
        n_novel=graded.n_novel,
        doubt=_doubt_of(graded),
        segments={} if by is None else _segments(chunk, by, grader, graded),
        suspects=replace(suspects, cells=suspects.cells[list(layout.listed)]),
        worst=grader.worst(chunk, graded, N_WORST),
        unreadable=unreadable[:NAMED_IMAGES],
        n_unreadable=len(unreadable),
    )
    if grader.decisions is None:
        return tally
    matches = grader.decisions.match(chunk, layout)
    return replace(
        tally,
        n_confirmed=int(matches.settled[graded.assessed].sum()),
        n_rejected=int(matches.rejected[graded.assessed].sum()),
        rows_per_line=grader.decisions.rows_per_line(matches),
    )


def _merged(ids: Sequence[Hashable], by: Hashable, most: int | None, a: Tally, b: Tally) -> Tally:
    both: Tally = _summed(a, b)
    _require_few(by, len(both.segments))
    is_long = most and len(both.suspects) > 1.5 * most  # so that it is seldom sorted
    suspects = both.suspects.worst(most, ids) if is_long else both.suspects
    unreadable = sorted(both.unreadable)[:NAMED_IMAGES]
    worst = both.worst.worst(N_WORST, ids)
    return replace(both, suspects=suspects, worst=worst, unreadable=unreadable)


def _summed(a: Any, b: Any) -> Any:
    """Counts, added field by field and key by key. A count that is None was not taken."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, Tally):
        return type(a)(**_summed(vars(a), vars(b)))
    return {key: _summed(a.get(key), b.get(key)) for key in a | b} if isinstance(a, dict) else a + b


def _doubt_of(graded: RowScores, rows: Array | slice = slice(None)) -> Array | None:
    if graded.doubt is None or graded.sureness is None:
        return None
    return doubt_sums(graded.doubt[rows], graded.sureness[rows])


def _segments(chunk: pd.DataFrame, by: Hashable, grader: Grader, graded: RowScores) -> Json:
    segment, names = pd.factorize(as_text(plain(chunk[by])))
    _require_few(by, len(names))
    layout, assessed, size = grader.model.layout, segment[graded.assessed], len(names)
    by_ratio = count_matrix(assessed, ratio_bins(graded.log_ratio), (size, len(LOG_RATIOS)))
    extra = peoples_chance(graded.score, graded.support) - graded.chance_score
    sums: Json = {
        "rows": np.bincount(segment),
        "labelled": np.bincount(segment, layout.kind.is_present(chunk[layout.label])),
        "suspects": np.bincount(assessed, grader.status(graded) == SUSPECT, size),
        "peoples_extra": np.bincount(assessed, extra, size),
        "support": np.bincount(assessed, graded.support, size),
        "rows_by_ratio": by_ratio.toarray(),
        "doubt": [_doubt_of(graded, assessed == at) for at in range(size)],
    }
    return {name: {key: each[at] for key, each in sums.items()} for at, name in enumerate(names)}


def _require_few(by: Hashable, n_segments: int) -> None:
    if n_segments > MAX_SEGMENTS:
        raise LabelAuditError(
            f"Column {by!r}, given as {option('by')}, has more than {MAX_SEGMENTS:,} values. "
            "Name a coarser one, such as the day in place of a timestamp.",
            "too_large",
        )
