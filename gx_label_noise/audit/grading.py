"""From a model's evidence to each row's score, status and suggested label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.audit.model import ChunkScores, Model
from gx_label_noise.choices import DOUBTFUL, STATUSES, SUSPECT, TRUSTED, UNASSESSED
from gx_label_noise.data.keys import hash_rows
from gx_label_noise.data.labels import LabelFormat
from gx_label_noise.data.layout import Layout
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import statuses
from gx_label_noise.kinds.judging import Judgement
from gx_label_noise.review.decisions import Decisions
from gx_label_noise.review.listing import Listing, priority
from gx_label_noise.review.recalibration import Recalibration, Scored, peoples_chance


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

    def to_frame(self, labels: pd.Series, format: LabelFormat) -> pd.DataFrame:
        """label, suggested_label, score, status and any details. A row with no suggestion keeps its label."""
        values = np.where(self.suggests, self.proposal, labels.to_numpy(object))
        columns = {
            "label": labels.array,
            "suggested_label": format.suggestions(pd.Series(values, dtype=object), labels).array,
            "score": self.score,
            "status": np.array(STATUSES, object)[self.status],
            **self.details,
        }
        return pd.DataFrame(columns).set_axis(labels.index)


class ChunkResult(NamedTuple):
    """A chunk's grades, with the judgement on its assessed rows once a review has had its say."""

    grades: Grades
    assessed: Array
    judgement: Judgement
    n_novel: int
    rows_per_line: Array
    n_confirmed: int
    n_rejected: int


@dataclass(frozen=True, eq=False)
class Grader:
    """Applies a threshold, a review and what was learnt from it. It goes to each chunk, wherever that is.

    Attributes:
        counts_ambiguous: Whether scores take ambiguous rows to hold errors.
    """

    model: Model
    layout: Layout
    threshold: float
    decisions: Decisions | None
    learnt: Recalibration | None
    labelled_by: str | None
    counts_ambiguous: bool

    def grade(self, chunk: pd.DataFrame, scores: ChunkScores) -> ChunkResult:
        """`scores` are the model's, of this chunk."""
        assessed, judgement = scores.assessed, scores.judgement
        if self.learnt is not None:
            judgement = _recalibrated(judgement, self.learnt)
        elif self.counts_ambiguous:
            judgement = _with_peoples_errors(judgement)
        if self.decisions is None:
            grades = self._grades(assessed, judgement)
            return ChunkResult(grades, assessed, judgement, scores.n_novel, np.zeros(0, int), 0, 0)

        matches = self.decisions.match(chunk, self.layout)
        right, wrong = matches.settled[assessed], matches.rejected[assessed]
        proposal = judgement.proposal.copy()
        chosen = self.decisions.chosen[matches.line[assessed][wrong]]
        proposal[wrong] = self.model.judge.corrected(proposal[wrong], chosen)
        judgement = _overruled(judgement, right, wrong)._replace(proposal=proposal)
        return ChunkResult(
            self._grades(assessed, judgement),
            *scores._replace(judgement=judgement),
            self.decisions.rows_per_line(matches),
            int(right.sum()),
            int(wrong.sum()),
        )

    def grades_of(self, chunk: pd.DataFrame) -> Grades:
        return self.grade(chunk, self.model.score(chunk)).grades

    def frame(self, chunk: pd.DataFrame, grades: Grades) -> pd.DataFrame:
        return grades.to_frame(chunk[self.layout.label], self.layout.format)

    def listing(self, chunk: pd.DataFrame, graded: ChunkResult, chosen: Array) -> Listing:
        """The `chosen` ones of the assessed rows, each with its likeliest other label."""
        places = np.flatnonzero(graded.assessed)[chosen]
        cells, grades = chunk.iloc[places], graded.grades.take(places)
        details = {name: values[chosen] for name, values in graded.judgement.details.items()}
        alternative = self.frame(cells, grades._replace(suggests=np.ones(len(places), bool)))
        frame = self.frame(cells, grades._replace(details=details))
        frame = frame.assign(alternative_label=alternative["suggested_label"].array)
        return Listing(frame, cells, hash_rows(cells, self.layout.content))

    def worst(self, chunk: pd.DataFrame, graded: ChunkResult, most: int | None) -> Listing:
        """A chunk's worst rows, suspect or not."""
        suspect = graded.grades.status[graded.assessed] == SUSPECT
        rank = priority(graded.judgement.score, suspect)
        least = np.sort(rank)[-most] if most and len(rank) > most else -np.inf
        return self.listing(chunk, graded, rank >= least).worst(most, self.layout.ids)

    def _grades(self, assessed: Array, judgement: Judgement) -> Grades:
        figures = judgement.score, judgement.firm_score, judgement.support
        status = statuses(*figures, self.threshold, self.model.doubtful_above)
        if judgement.cleared is not None:
            status[judgement.cleared & (status == DOUBTFUL)] = TRUSTED
        suggests = judgement.suggests | (status == SUSPECT)

        def of_every_row(values: Array, otherwise: Any, rows: Array = assessed) -> Array:
            whole = np.full(len(rows), otherwise, object if otherwise is None else None)
            whole[rows] = values
            return whole

        with_suggestion = of_every_row(suggests, False)
        return Grades(
            score=of_every_row(judgement.score, np.nan),
            status=of_every_row(status, UNASSESSED),
            suggests=with_suggestion,
            proposal=of_every_row(judgement.proposal, None),
            details={
                name: of_every_row(
                    values[suggests], None if values.dtype == object else np.nan, with_suggestion
                )
                for name, values in judgement.details.items()
            },
        )


def as_scored(judgement: Judgement) -> Scored:
    """For a recalibration. Rows that belong to no one part all share a stratum."""
    strata = np.zeros(len(judgement.score), int) if judgement.part is None else judgement.part
    return Scored(judgement.score, judgement.support, strata)


def _recalibrated(judgement: Judgement, learnt: Recalibration) -> Judgement:
    rows = as_scored(judgement)
    score = learnt.applied(rows)
    firm_score = learnt.applied(rows._replace(score=judgement.firm_score))
    return judgement._replace(score=score, firm_score=firm_score, log_ratio=learnt.log_ratio(score))


def _with_peoples_errors(judgement: Judgement) -> Judgement:
    firm_score = peoples_chance(judgement.firm_score, judgement.support)
    return judgement._replace(
        score=judgement.peoples_score, firm_score=firm_score, plain_score=judgement.score
    )


def _overruled(judgement: Judgement, right: Array, wrong: Array) -> Judgement:
    """The judgement, with some labels known to be right and some known to be wrong."""
    return judgement._replace(
        score=np.select([right, wrong], [0, 1], judgement.score),
        plain_score=np.select([right, wrong], [0, 1], judgement.chance_score),
        firm_score=np.select([right, wrong], [0, np.inf], judgement.firm_score),
        support=np.select([right, wrong], [1, 0], judgement.support),
        log_ratio=np.select([right, wrong], [-np.inf, np.inf], judgement.log_ratio),
        suggests=(judgement.suggests & ~right) | wrong,
    )
