"""How far cleaning has come: what each review found, and what the next one would."""

from collections.abc import Iterator

import numpy as np

from gx_label_noise.audit.model import reviews_for
from gx_label_noise.audit.totals import Totals
from gx_label_noise.data.places import name_of
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.results.sections import Progress, Round
from gx_label_noise.review.decisions import OF_A_FRAME, Decisions

NEXT_ROWS = 100
_WORTH_REVIEWING = 0.1
"""Below one find in ten rows, a spot check's 80 or so reviews are better spent."""


def _finds(totals: Totals) -> Iterator[tuple[Decisions, Array]]:
    """Each review, and whether each row that it was the first to decide was wrong."""
    decided: set[object] = set()
    for review in reviews_for(totals.sample, totals.options):
        is_new = (review.decision != "") & np.array(
            [each not in decided for each in review.ids], bool
        )
        decided.update(review.ids[is_new])
        yield review, review.rejects[is_new]


def rounds_of(totals: Totals) -> tuple[Round, ...]:
    rounds = []
    for number, (review, wrong) in enumerate(_finds(totals), 1):
        name = f"review {number}" if review.name == OF_A_FRAME else name_of(review.name).name
        rounds.append(Round(name, len(wrong), int(wrong.sum())))
    return tuple(rounds)


def _next_scores(totals: Totals, n_rows: int) -> Array:
    """Of the first rows in the queue that nobody has decided."""
    decisions, layout = totals.grader.decisions, totals.sample.layout
    rows = totals.queue(n_rows + len(decisions or ()), layout.ids)
    scores = rows.grades["score"].to_numpy(float)
    if decisions is not None:
        is_open = np.append(decisions.decision == "", True)
        scores = scores[is_open[decisions.lines_of(rows.cells, layout)]]
    return np.asarray(scores[:n_rows])


def expected_finds(totals: Totals, n_rows: int) -> float:
    """Wrong labels among the next rows of the queue.

    Finds grow rarer down the queue, so no more are expected than where the last round ended.
    """
    scores, rounds = _next_scores(totals, n_rows), list(_finds(totals))
    if not rounds:
        return float(scores.sum())
    last, wrong = rounds[-1]
    # A spot check is of random rows, and a lone table of right labels may be.
    is_of_the_queue = last.draw is None and (len(rounds) > 1 or not last.is_of_labels)
    end = wrong[len(wrong) // 2 :]
    most = (end.sum() + 1) / (len(end) + 1) if is_of_the_queue else 1.0
    return float(min(scores.sum(), most * len(scores)))


def progress_of(totals: Totals) -> Progress:
    n_next, finds = len(_next_scores(totals, NEXT_ROWS)), expected_finds(totals, NEXT_ROWS)
    return Progress(
        rounds=rounds_of(totals),
        n_next=n_next,
        expected_finds=finds,
        next_step="review" if finds > _WORTH_REVIEWING * n_next else "spot_check",
    )
