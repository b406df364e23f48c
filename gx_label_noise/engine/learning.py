"""What a review teaches about the rows that nobody reviewed."""

from operator import add

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.recalibration import Recalibration, Scored
from gx_label_noise.engine.models.base import Judgement, LabelModel
from gx_label_noise.engine.table import Table
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.tables.values import stack

_SAMPLED_ROWS = 4000


def learn(table: Table, model: LabelModel, decisions: Decisions) -> Recalibration | None:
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
    if not assessed.any() or not len(rest.codes):
        return None
    wrong = decisions.rejects[matches.line]
    return Recalibration.fit(
        reviewed,
        wrong[assessed],
        rest,
        n_rest=max(table.n_rows_of(model.schema.classes) - len(rows), len(rest.codes)),
        n_corrected=int(np.sum(wrong & matches.settled)) + decisions.n_dropped(matches),
        n_classes=len(model.schema.classes),
        prior_rate=model.prior_rate,
    )


def _scored(model: LabelModel, rows: pd.DataFrame) -> tuple[Scored, Array]:
    """The assessed rows, and which they are."""
    found = model.judge(rows) if len(rows) else Judgement.of_none(0)
    return Scored(found.evidence.score, found.evidence.support, found.codes), found.assessed
