"""What a review teaches about the rows that nobody reviewed."""

from operator import add

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.recalibration import Recalibration, Scored
from gx_label_noise.engine.grading import as_scored
from gx_label_noise.engine.model import Model
from gx_label_noise.engine.table import Table
from gx_label_noise.kinds.judging import Judgement
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.tables.values import stack

_SAMPLED_ROWS = 4000
"""Unreviewed rows that stand for all the others. Their mean score is then good to half a point."""


def learn(table: Table, model: Model, decisions: Decisions) -> Recalibration | None:
    """None where the model has no rate to recalibrate, or no row is reviewed, or every row is."""
    if model.noise_rate is None or not model.noise_rate.known:
        return None
    layout = table.layout

    def decided_in(chunk: pd.DataFrame, _: None) -> list[pd.DataFrame]:
        return [chunk[decisions.match(chunk, layout).decided]]

    rows = stack(table.source.fold(decided_in, add) or [table.sample.rows.iloc[:0]])
    matches = decisions.match(rows, layout)
    as_seen = rows.copy()
    as_seen[layout.label] = pd.array(decisions.seen[matches.line], object)
    reviewed, assessed = _scored(model, as_seen)

    sampled = table.sample.rows.iloc[: _SAMPLED_ROWS + len(rows)]
    rest = _scored(model, sampled[~decisions.match(sampled, layout).decided])[0]
    if not assessed.any() or not len(rest.score):
        return None
    wrong = decisions.rejects[matches.line]
    return Recalibration.fit(
        reviewed,
        wrong[assessed],
        rest,
        n_rest=max(model.judge.n_judgeable(table.census) - len(rows), len(rest.score)),
        n_corrected=int(np.sum(wrong & matches.settled)) + decisions.n_dropped(matches),
        n_strata=max(1, len(model.judge.parts)),
        prior_rate=model.judge.prior_rate,
    )


def _scored(model: Model, rows: pd.DataFrame) -> tuple[Scored, Array]:
    """The assessed rows, and which they are."""
    if not len(rows):
        return as_scored(Judgement.of_no_rows()), np.zeros(0, bool)
    assessed, judgement, _ = model.score(rows)
    return as_scored(judgement), assessed
