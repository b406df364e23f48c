"""Step 3, fit: `LabelModel`, which scores any rows in whichever process holds them."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise import detectors
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import Screening
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DOUBTFUL_ABOVE, Detector, RowScores
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.errors import LabelAuditError, require_parameters, require_share
from gx_label_noise.features.roles import WIDE_ROLES
from gx_label_noise.features.training import Inputs, TrainingRows
from gx_label_noise.findings import Finding, Reading
from gx_label_noise.kinds.guess import QuickGuess
from gx_label_noise.kinds.judge import Fit, Judge
from gx_label_noise.naming import option
from gx_label_noise.options import Options
from gx_label_noise.wording import name_some

_DETECTORS = {
    "consensus": "ConsensusDetector",
    "cut_edge": "CutEdgeDetector",
    "relaxation": "RelaxationDetector",
    "margin": "MarginDetector",
}
_PASSED_ON = ("graph", "weights", "random_state", "n_jobs")
_NOTED_COPIES = 0.02
"""A smaller share of copies changes no figure enough to mention."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelModel:
    """It is immutable, pickles, and holds nothing of the table's source.

    Attributes:
        left_out: Usable columns that it does not use, with the reason.
        threshold, doubtful_above: The method's own cut-offs.
        n_fitted, sampled: How many rows it learned from, and whether those were a sample.
        approximate: Whether it used an approximate graph.
        n_past_budget: Rows that could be suspect, had a fixed number of suspects not been reached.
        noise_rate, readings: The rate by the likeliest reading of the fitted rows, and the other readings.
            The papers' methods have none.
        reads_media: Whether texts or images say more about the label than the other columns do.
        reference_key: Tells the reference that it judges by from any other.
        is_novel: With a reference, marks the rows of a matrix that are unlike any of its own.
        shift: Added to the judge's log odds, so that the mean score is the estimate.
    """

    label: Hashable
    inputs: Inputs
    judge: Judge
    left_out: Mapping[Hashable, str]
    threshold: float
    doubtful_above: float = DOUBTFUL_ABOVE
    n_fitted: int
    sampled: bool = False
    approximate: bool = False
    noise_rate: NoiseRate | None = None
    n_past_budget: int = 0
    readings: tuple[Reading, ...] = ()
    reads_media: bool = False
    reference_key: str = ""
    is_novel: Callable[[Array], Array] | None = None
    shift: float = 0.0
    findings: tuple[Finding, ...] = ()

    @property
    def weighs_ambiguity(self) -> bool:
        """Whether it must guess what ambiguous rows hold. A reference shows that."""
        return self.noise_rate is not None and self.noise_rate.known and not self.reference_key

    def score(self, rows: pd.DataFrame) -> RowScores:
        """A row is assessed if it has a feature and a label that can be judged, and is not novel."""
        matrix, filled = self.inputs.encoder.encode(rows)
        usable = filled & self.judge.can_judge(rows[self.label])
        assessed = usable if self.is_novel is None else usable & ~self.is_novel(matrix)
        if not assessed.all():
            rows, matrix = rows[assessed], matrix[assessed]
        if assessed.any():
            scores = self.judge.score(self.inputs.features(rows, matrix), rows[self.label])
        else:
            scores = RowScores.of_log_odds(np.zeros(0), np.zeros(0), np.zeros(0, object))
        if self.shift:
            score = special.expit(special.logit(scores.score) + self.shift)
            scores = scores._replace(score=score, firm_score=score)
        return scores._replace(assessed=assessed, n_novel=int(usable.sum() - assessed.sum()))


def make_detector(options: Options) -> Detector:
    """The method's detector, with the audit's own options wherever it takes them."""
    detector: Detector = getattr(detectors, _DETECTORS[options.method])()
    given = options.method_params or {}
    takes = detector.get_params()
    require_parameters(f"{option('method_params')} for {options.method!r}", given, takes)
    shared = {name: getattr(options, name) for name in _PASSED_ON if name in takes}
    detector.set_params(**{**shared, **given})
    if options.method == Options.method:
        require_share("threshold", detector.threshold)
    return detector


def fit_consensus(
    sample: Sample, screening: Screening, options: Options, threshold: float
) -> tuple[LabelModel, Fit]:
    """The default method, on the table's own rows and the columns that passed the screening."""
    if screening.left_out and screening.leaves_nothing(sample):
        raise LabelAuditError(
            f"There is no usable feature: {name_some(list(screening.left_out))} is a leak that copies "
            "the label, so it cannot show wrong labels. Add other features, "
            f"or give it a role in {option('roles')} to keep it.",
            "leak",
        )
    training, is_as_tried = (
        sample.training.without(screening.left_out),
        options.fit_params == sample.options.fit_params,
    )
    fit = (
        sample.fit_without(screening.left_out)
        if is_as_tried
        else sample.kind.fit(training, options)
    )
    model = LabelModel(
        label=sample.layout.label,
        inputs=training.inputs,
        judge=fit.judge,
        left_out=screening.left_out,
        threshold=threshold,
        n_fitted=len(training),
        sampled=bool(not sample.drawn.is_whole or len(training) < sample.judgeable.copies.sum()),
        noise_rate=fit.noise_rate,
        readings=(*screening.readings, *fit.judge.readings),
        reads_media=_reads_media(sample, training),
        findings=(
            *sample.kind.on_unjudgeable(sample.census),
            *screening.findings,
            *_on_copies(fit.n_copies, len(training)),
            *fit.judge.findings,
        ),
    )
    return model, fit


def _reads_media(sample: Sample, training: TrainingRows) -> bool:
    """An embedding counts, since it nearly always stands for a text or an image."""
    media = [column.name for column in training.features if column.role in WIDE_ROLES]
    others = [column.name for column in training.features if column.name not in media]
    if not media or not others:
        return bool(media)
    guess = training.once(QuickGuess)
    return guess.loss(without=others) < guess.loss(without=media)


def _on_copies(n_copies: int, n_rows: int) -> Iterator[Finding]:
    if n_copies >= _NOTED_COPIES * n_rows:
        message = (
            f"{n_copies:,} of {n_rows:,} rows are copies or near copies of other rows, or were "
            "made from them. Each is judged with its original, and neither vouches for the other."
        )
        yield Finding("near_copies", message)
