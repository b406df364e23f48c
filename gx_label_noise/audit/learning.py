"""What a review teaches about the rows that nobody reviewed."""

from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.audit.grading import as_scored
from gx_label_noise.audit.model import Model
from gx_label_noise.audit.sample import Table
from gx_label_noise.data.values import stack
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.kinds.judging import Judgement
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.review.recalibration import (
    Recalibration,
    Scored,
    best_threshold,
    peoples_chance,
)

_SAMPLED_ROWS = 4000
"""Unreviewed rows that stand for all the others. Their mean score is then good to half a point."""


class _Reviewed(NamedTuple):
    """The decided rows with the labels that their reviewers saw, and which of those were rejected."""

    as_seen: pd.DataFrame
    wrong: Array
    n_corrected: int


def peoples_threshold(table: Table, model: Model) -> float:
    """The default for suspects where ambiguous rows hold errors, and no review says how many."""
    rows = _scored(model, table.sample.rows.iloc[:_SAMPLED_ROWS])[0]
    return best_threshold(peoples_chance(rows.score, rows.support))


def learn(
    table: Table, model: Model, decisions: Decisions, by_people: bool
) -> Recalibration | None:
    """None where the model has no rate to recalibrate, or there is nothing to learn from or for."""
    if model.noise_rate is None or not model.noise_rate.known:
        return None
    as_seen, wrong, n_corrected = _reviewed(table, decisions)
    reviewed, assessed = _scored(model, as_seen)

    sampled = table.sample.rows.iloc[: _SAMPLED_ROWS + len(as_seen)]
    rest = _scored(model, sampled[~decisions.match(sampled, table.layout).decided])[0]
    if not assessed.any() or not len(rest.score):
        return None
    return Recalibration.fit(
        reviewed,
        wrong[assessed],
        rest,
        n_rest=max(model.judge.n_judgeable(table.census) - len(as_seen), len(rest.score)),
        n_corrected=n_corrected,
        n_strata=max(1, len(model.judge.parts)),
        prior_rate=model.judge.prior_rate,
        by_people=by_people,
    )


def _reviewed(table: Table, decisions: Decisions) -> _Reviewed:
    layout, no_rows = table.layout, table.sample.rows.iloc[:0]

    def decided_in(chunk: pd.DataFrame, _: None) -> list[pd.DataFrame]:
        return [chunk[decisions.match(chunk, layout).decided]]

    rows = stack(table.source.fold(decided_in, add) or [no_rows]).copy()
    matches = decisions.match(rows, layout)
    rows[layout.label] = pd.array(decisions.seen[matches.line], object)
    wrong = decisions.rejects[matches.line]
    return _Reviewed(
        rows, wrong, int(np.sum(wrong & matches.settled)) + decisions.n_dropped(matches)
    )


def _scored(model: Model, rows: pd.DataFrame) -> tuple[Scored, Array]:
    """The assessed rows, and which they are."""
    if not len(rows):
        return as_scored(Judgement.of_no_rows()), np.zeros(0, bool)
    assessed, judgement, _ = model.score(rows)
    return as_scored(judgement), assessed
