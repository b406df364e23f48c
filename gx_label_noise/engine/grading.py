"""From a model's evidence to each row's score, status and suggested label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.choices import STATUSES, SUSPECT, UNASSESSED
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import Evidence
from gx_label_noise.detectors.consensus.recalibration import Recalibration
from gx_label_noise.engine.listing import Listing, priority
from gx_label_noise.engine.models.base import Judgement, LabelModel
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.tables.hashing import hash_rows
from gx_label_noise.tables.layout import Layout
from gx_label_noise.tables.target import Target


class Grades(NamedTuple):
    """For every row: its score, its position in `STATUSES`, and any other label to suggest.

    Attributes:
        suggests, proposal: Whether there is one, and that label.
        details: Further columns that say what is wrong, for the rows that have a suggestion.
    """

    score: Array
    status: Array
    suggests: Array
    proposal: Array
    details: Mapping[str, Array] = {}

    @classmethod
    def of_suspects(cls, score: Array, proposal: Array) -> "Grades":
        return cls(score, np.full(len(score), SUSPECT), np.ones(len(score), bool), proposal)

    def take(self, places: Array) -> "Grades":
        details = {name: values[places] for name, values in self.details.items()}
        return Grades(
            self.score[places],
            self.status[places],
            self.suggests[places],
            self.proposal[places],
            details,
        )

    def to_frame(self, labels: pd.Series, target: Target) -> pd.DataFrame:
        """label, suggested_label, score, status and any details. A row with no suggestion keeps its label."""
        values = np.where(self.suggests, self.proposal, labels.to_numpy(object))
        columns = {
            "label": labels.array,
            "suggested_label": target.suggestions(pd.Series(values, dtype=object), labels).array,
            "score": self.score,
            "status": np.array(STATUSES, object)[self.status],
            **self.details,
        }
        return pd.DataFrame(columns).set_axis(labels.index)


class Graded(NamedTuple):
    """A chunk's grades, with the judgement behind them once a review has had its say."""

    grades: Grades
    judgement: Judgement
    rows_per_line: Array
    n_confirmed: int
    n_rejected: int


@dataclass(frozen=True, eq=False)
class Grader:
    """Applies a threshold, a review and what was learnt from it. It goes to each chunk, wherever that is."""

    model: LabelModel
    layout: Layout
    threshold: float
    decisions: Decisions | None
    learnt: Recalibration | None

    def grade(self, chunk: pd.DataFrame, judgement: Judgement) -> Graded:
        """`judgement` is the model's, of this chunk."""
        if self.decisions is None:
            return Graded(self._grades(judgement), judgement, np.zeros(0, int), 0, 0)
        if self.learnt is not None:
            evidence, log_ratio = self.learnt.applied(judgement.evidence, judgement.codes)
            judgement = judgement._replace(evidence=evidence, log_ratio=log_ratio)
        matches = self.decisions.match(chunk, self.layout)
        assessed = judgement.assessed
        right, wrong = matches.settled[assessed], matches.rejected[assessed]
        chosen = pd.Series(self.decisions.chosen[matches.line[assessed][wrong]], dtype=object)
        judgement = _overruled(judgement, right, wrong, self.model.schema.classes.codes(chosen))
        rows_per_line = self.decisions.rows_per_line(matches)
        grades = self._grades(judgement)
        return Graded(grades, judgement, rows_per_line, int(right.sum()), int(wrong.sum()))

    def grades_of(self, chunk: pd.DataFrame) -> Grades:
        return self.grade(chunk, self.model.judge(chunk)).grades

    def frame(self, chunk: pd.DataFrame, grades: Grades) -> pd.DataFrame:
        return grades.to_frame(chunk[self.layout.label], self.layout.target)

    def listing(self, chunk: pd.DataFrame, graded: Graded, chosen: Array) -> Listing:
        """The `chosen` ones of the assessed rows, each with its likeliest other class."""
        places = np.flatnonzero(graded.judgement.assessed)[chosen]
        cells, grades = chunk.iloc[places], graded.grades.take(places)
        details = {name: values[chosen] for name, values in graded.judgement.details.items()}
        alternative = self.frame(cells, grades._replace(suggests=np.ones(len(places), bool)))
        frame = self.frame(cells, grades._replace(details=details))
        frame = frame.assign(alternative_label=alternative["suggested_label"].array)
        return Listing(frame, cells, hash_rows(cells, self.layout.content))

    def worst(self, chunk: pd.DataFrame, graded: Graded, most: int | None) -> Listing:
        """A chunk's worst rows, suspect or not."""
        suspect = graded.grades.status[graded.judgement.assessed] == SUSPECT
        rank = priority(graded.judgement.evidence.score, suspect)
        least = np.sort(rank)[-most] if most and len(rank) > most else -np.inf
        return self.listing(chunk, graded, rank >= least).worst(most, self.layout.ids)

    def _grades(self, judgement: Judgement) -> Grades:
        evidence, assessed = judgement.evidence, judgement.assessed
        status = evidence.status(self.threshold, self.model.doubtful_above)
        suggests = ~evidence.keeps_label | (status == SUSPECT)

        def of_every_row(values: Array, otherwise: Any, rows: Array = assessed) -> Array:
            whole = np.full(len(rows), otherwise, object if otherwise is None else None)
            whole[rows] = values
            return whole

        with_suggestion = of_every_row(suggests, False)
        return Grades(
            score=of_every_row(evidence.score, np.nan),
            status=of_every_row(status, UNASSESSED),
            suggests=with_suggestion,
            proposal=of_every_row(self.model.proposals(judgement), None),
            details={
                name: of_every_row(
                    values[suggests], None if values.dtype == object else np.nan, with_suggestion
                )
                for name, values in judgement.details.items()
            },
        )


def _overruled(judgement: Judgement, right: Array, wrong: Array, chosen: Array) -> Judgement:
    """The same, with some labels known to be right, and some known to be wrong for `chosen`."""
    before = judgement.evidence
    alternative = before.alternative.copy()
    alternative[wrong] = np.where(chosen >= 0, chosen, alternative[wrong])
    evidence = Evidence(
        score=np.select([right, wrong], [0, 1], before.score),
        firm_score=np.select([right, wrong], [0, np.inf], before.firm_score),
        cleared=(before.cleared | right) & ~wrong,
        alternative=alternative,
        keeps_label=(before.keeps_label | right) & ~wrong,
        support=np.select([right, wrong], [1, 0], before.support),
    )
    log_ratio = np.select([right, wrong], [-np.inf, np.inf], judgement.log_ratio)
    return judgement._replace(evidence=evidence, log_ratio=log_ratio)
