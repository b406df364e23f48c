"""How far cleaning has come: what each review found, and what the next one would."""

import numpy as np

from gx_label_noise.audit.model import reviews_for
from gx_label_noise.audit.totals import Totals
from gx_label_noise.data.places import name_of
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.results.sections import Progress, Round
from gx_label_noise.review.decisions import OF_A_FRAME

NEXT_ROWS = 100
_WORTH_REVIEWING = 0.1
"""Below one find in ten rows, a spot check's 80 or so reviews are better spent."""


def rounds_of(totals: Totals) -> tuple[Round, ...]:
    return tuple(
        Round(
            f"review {number}" if review.name == OF_A_FRAME else name_of(review.name).name,
            int(np.sum(review.decision != "")),
            int(review.rejects.sum()),
        )
        for number, review in enumerate(reviews_for(totals.sample, totals.options), 1)
    )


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
    """Wrong labels among the next rows of the queue."""
    return float(_next_scores(totals, n_rows).sum())


def progress_of(totals: Totals) -> Progress:
    n_next, finds = len(_next_scores(totals, NEXT_ROWS)), expected_finds(totals, NEXT_ROWS)
    return Progress(
        rounds=rounds_of(totals),
        n_next=n_next,
        expected_finds=finds,
        next_step="review" if finds > _WORTH_REVIEWING * n_next else "spot_check",
    )
