"""Other models' labels, as evidence on which rows are wrong. No rate ever rests on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.data.layout import Layout
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import RowScores
from gx_label_noise.detectors.rates import peoples_chance
from gx_label_noise.kinds.base import Judge
from gx_label_noise.review.right_labels import as_the_table_spells

_DIFFERS_IF_WRONG = 0.6
"""A second model repeats a fifth to three quarters of the first one's errors, and so differs on the rest."""
_LEAST_IF_RIGHT = 0.03
"""Even a good model differs on this share of the right labels."""
_LEAST_CHANCE = 0.01
"""Added to the features' doubt, so that their certainty cannot silence another model."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """How much each model's word counts.

    Attributes:
        differs_if_right: For each, how often it differs from a right label. One that differs
            everywhere has no say.
    """

    layout: Layout
    classes: list[Any]
    differs_if_right: Array

    @classmethod
    def fit(
        cls, rows: pd.DataFrame, scores: RowScores, layout: Layout, classes: list[Any]
    ) -> "Predictions":
        """From some of the table's rows, and their scores."""
        said, differs = _said(rows[scores.assessed], layout, classes, are_checked=True)
        share = differs.sum(axis=0) / np.maximum(np.sum(said != "", axis=0), 1)
        rate = min(float(_doubt(scores).mean()), 0.5) if len(said) else 0.0
        if_right = (share - rate * _DIFFERS_IF_WRONG) / (1 - rate)
        return cls(layout, classes, np.clip(if_right, _LEAST_IF_RIGHT, _DIFFERS_IF_WRONG))

    def applied(self, chunk: pd.DataFrame, scores: RowScores, judge: Judge) -> RowScores:
        """The same rows, with new scores. The most trusted model that differs gives the suggestion."""
        said, differs = _said(chunk[scores.assessed], self.layout, self.classes)
        against = np.log(_DIFFERS_IF_WRONG / self.differs_if_right)
        in_favour = np.log((1 - _DIFFERS_IF_WRONG) / (1 - self.differs_if_right))
        evidence = np.select([differs, said != ""], [against, in_favour], 0.0)
        # Models err alike, so several count for less than their number.
        n_models = np.maximum(np.sum(said != "", axis=1), 1)
        score = special.expit(
            special.logit(_doubt(scores)) + evidence.sum(axis=1) / np.sqrt(n_models)
        )
        other = said[np.arange(len(said)), np.argmax(differs * against, axis=1)]
        other = np.where(np.any(differs * against > 0, axis=1), other, "")
        alternative = judge.corrected(scores.alternative, other)
        return scores._replace(score=score, firm_score=score, alternative=alternative)


def _doubt(scores: RowScores) -> Array:
    """Where models differ, a row that the features leave open is the likelier error."""
    chance = np.maximum(scores.score, peoples_chance(scores.chance_score, scores.support))
    return np.asarray(_LEAST_CHANCE + (1 - 2 * _LEAST_CHANCE) * chance)


def _said(
    rows: pd.DataFrame, layout: Layout, classes: list[Any], *, are_checked: bool = False
) -> tuple[Array, Array]:
    """(rows, models) each one's label or "", and whether that is another than the row's."""
    said = np.column_stack(
        [
            as_the_table_spells(
                layout.kind.texts(rows[name]), layout, classes, f"Column {name!r}" * are_checked
            )
            for name in layout.predictions
        ]
    )
    return said, (said != "") & (said != layout.kind.texts(rows[layout.label])[:, None])
