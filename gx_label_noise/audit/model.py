"""Step 3, fit: `LabelModel`, which scores any rows, and `Grader`, which adds the user's threshold and review."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise import detectors
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import Screening
from gx_label_noise.data.keys import hash_rows
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.places import identity_of
from gx_label_noise.declaring import SUSPECT, UNASSESSED, as_paths
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DOUBTFUL_ABOVE, Detector, RowScores
from gx_label_noise.detectors.rates import peoples_chance
from gx_label_noise.errors import LabelAuditError, option, require_parameters, require_share
from gx_label_noise.features.encoding import Inputs, TrainingRows
from gx_label_noise.features.roles import WIDE_ROLES
from gx_label_noise.findings import Finding, Reading
from gx_label_noise.kinds.base import Fit, Judge, Kind
from gx_label_noise.kinds.guess import QuickGuess
from gx_label_noise.options import Options
from gx_label_noise.review.decisions import Decisions, Panel
from gx_label_noise.review.files import reviews_on
from gx_label_noise.review.recalibration import Recalibration, best_threshold
from gx_label_noise.review.right_labels import as_the_table_spells
from gx_label_noise.review.sheet import Listing, grades_frame, priority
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
_SAMPLED_ROWS = 4000
"""Unreviewed rows that stand for all the others. Their mean score is then good to half a point."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelModel:
    """It is immutable, pickles, and holds nothing of the table's source.

    Attributes:
        left_out: Usable columns that it does not use, with the reason.
        threshold, doubtful_above: The method's own cut-offs.
        n_fitted, sampled: How many rows it learned from, and whether those were a sample.
        approximate: Whether it used an approximate graph.
        n_past_budget: Rows that could be suspect, had a fixed number of suspects not been reached.
        readings: Other ways to explain the fitted rows than the one that gives the judge's rate.
        reads_media: Whether texts or images say more about the label than the other columns do.
        reference_key: Tells the reference that it judges by from any other.
        is_novel: With a reference, marks the rows of a matrix that are unlike any of its own.
        shift: Added to the judge's log odds, so that the mean score is the estimate.
    """

    layout: Layout
    inputs: Inputs
    judge: Judge
    left_out: Mapping[Hashable, str]
    threshold: float
    doubtful_above: float = DOUBTFUL_ABOVE
    n_fitted: int
    sampled: bool = False
    approximate: bool = False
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
        return self.judge.noise_rate.known and not self.reference_key

    def score(self, rows: pd.DataFrame) -> RowScores:
        """A row is assessed if it has a feature and a label that can be judged, and is not novel."""
        matrix, filled = self.inputs.encoder.encode(rows)
        usable = filled & self.judge.can_judge(rows[self.layout.label], self.layout.kind)
        assessed = usable if self.is_novel is None else usable & ~self.is_novel(matrix)
        if not assessed.all():
            rows, matrix = rows[assessed], matrix[assessed]
        if assessed.any():
            scores = self.judge.score(self.inputs.features(rows, matrix), rows[self.layout.label])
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


def require_fitting_options(kind: Kind, options: Options) -> None:
    is_another_method = options.method != Options.method
    if is_another_method:
        kind.require_classes_for(f"The {option('method')} {options.method!r}")
    if options.probability_columns:
        kind.require_classes_for(option("probability_columns"))
    if options.prediction_columns:
        kind.require_classes_for(option("prediction_columns"))
    if options.review_is_random and options.by == options.label:
        kind.require_classes_for(f"The label as {option('by')}, with a random review,")
    if (options.method_params or {}).get("classifier") is not None:
        kind.require_classes_for("A classifier")
    make_detector(options)  # refuses unknown parameters before any work
    advice = f"leave {option('method')} out."
    if is_another_method and options.reference is not None:
        raise LabelAuditError(f"A reference is judged by the consensus method; {advice}")
    if is_another_method and options.prediction_columns:
        raise LabelAuditError(f"Other models' labels join the consensus method; {advice}")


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
    training = sample.training.without(screening.left_out)
    if options.fit_params == sample.options.fit_params:
        fit = sample.fit_without(screening.left_out)
    else:
        fit = sample.kind.fit(training, options)
    on_copies = (
        f"{fit.n_copies:,} of {len(training):,} rows are copies or near copies of other rows, or were "
        "made from them. Each is judged with its original, and neither vouches for the other."
    )
    model = LabelModel(
        layout=sample.layout,
        inputs=training.inputs,
        judge=fit.judge,
        left_out=screening.left_out,
        threshold=threshold,
        n_fitted=len(training),
        sampled=bool(not sample.drawn.is_whole or len(training) < sample.judgeable.copies.sum()),
        readings=(*screening.readings, *fit.judge.readings),
        reads_media=_reads_media(training),
        findings=(
            *sample.kind.on_unjudgeable(sample.census),
            *screening.findings,
            *[Finding("near_copies", on_copies)] * (fit.n_copies >= _NOTED_COPIES * len(training)),
            *fit.judge.findings,
        ),
    )
    return model, fit


def _reads_media(training: TrainingRows) -> bool:
    """An embedding counts, since it nearly always stands for a text or an image."""
    media = [column.name for column in training.features if column.role in WIDE_ROLES]
    others = [column.name for column in training.features if column.name not in media]
    if not media or not others:
        return bool(media)
    guess = training.once(QuickGuess)
    return guess.loss(without=others) < guess.loss(without=media)


# Other models' labels, as evidence on which rows are wrong. No rate ever rests on them.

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
    def fit(cls, sample: Sample, model: LabelModel) -> "Predictions":
        """From some of the table's rows, and their scores."""
        rows, layout = sample.rows.iloc[:_SAMPLED_ROWS], sample.layout
        scores, classes = model.score(rows), list(sample.census.class_counts)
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
        log_odds = special.logit(_doubt(scores)) + evidence.sum(axis=1) / np.sqrt(n_models)
        score = special.expit(log_odds)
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
    kind, columns = layout.kind, []
    for name in layout.predictions:
        owner = f"Column {name!r}" * are_checked
        columns.append(as_the_table_spells(kind.texts(rows[name]), layout, classes, owner))
    said = np.column_stack(columns)
    return said, (said != "") & (said != kind.texts(rows[layout.label])[:, None])


@dataclass(frozen=True, eq=False)
class Grader:
    """Turns scores into statuses and suggested labels. It goes to each chunk, wherever that is.

    Attributes:
        learnt: What the review teaches about the rows that nobody reviewed.
        counts_ambiguous: Whether scores take ambiguous rows to hold errors.
    """

    model: LabelModel
    threshold: float
    decisions: Decisions | None
    learnt: Recalibration | None
    counts_ambiguous: bool
    predictions: Predictions | None = None

    def graded(self, chunk: pd.DataFrame, scores: RowScores) -> RowScores:
        """The model's `scores` of a chunk, once people's errors, other models and the review have had their say."""
        if self.predictions is not None:
            scores = self.predictions.applied(chunk, scores, self.model.judge)
        if self.learnt is not None:
            scores = self.learnt.applied(scores)
        elif self.counts_ambiguous and self.predictions is None:
            score, firm = (peoples_chance(each, scores.support) for each in scores[:2])
            scores = scores._replace(score=score, firm_score=firm, plain_score=scores.score)
        if self.decisions is None:
            return scores

        matches = self.decisions.match(chunk, self.model.layout)
        right, wrong = matches.settled[scores.assessed], matches.rejected[scores.assessed]
        chosen = self.decisions.chosen[matches.line[scores.assessed][wrong]]
        alternative = scores.alternative.copy()
        alternative[wrong] = self.model.judge.corrected(alternative[wrong], chosen)
        return scores._replace(
            score=np.select([right, wrong], [0, 1], scores.score),
            plain_score=np.select([right, wrong], [0, 1], scores.chance_score),
            firm_score=np.select([right, wrong], [0, np.inf], scores.firm_score),
            support=np.select([right, wrong], [1, 0], scores.support),
            log_ratio=np.select([right, wrong], [-np.inf, np.inf], scores.log_ratio),
            alternative=alternative,
            keeps_label=(scores.keeps_label | right) & ~wrong,
        )

    def status(self, graded: RowScores) -> Array:
        return graded.status(self.threshold, self.model.doubtful_above)

    def frame(self, chunk: pd.DataFrame, scores: RowScores | None = None) -> pd.DataFrame:
        """For every row of a chunk: label, suggested_label, score and status, and details beside a suggestion."""
        graded = self.graded(chunk, self.model.score(chunk) if scores is None else scores)
        labels, status = chunk[self.model.layout.label], self.status(graded)
        suggests = ~graded.keeps_label | (status == SUSPECT)

        def of_every_row(values: Array, blank: Any, chosen: Array | slice = slice(None)) -> Array:
            whole = np.full(len(chunk), blank, object if values.dtype == object else None)
            whole[np.flatnonzero(graded.assessed)[chosen]] = values[chosen]
            return whole

        details = {
            name: of_every_row(values, None if values.dtype == object else np.nan, suggests)
            for name, values in graded.details.items()
        }
        other = graded.alternative.astype(object)
        suggested = of_every_row(other, labels.to_numpy(object), suggests)
        figures = of_every_row(graded.score, np.nan), of_every_row(status, UNASSESSED)
        return grades_frame(labels, self.model.layout.kind, suggested, *figures).assign(**details)

    def listing(self, chunk: pd.DataFrame, graded: RowScores, chosen: Array) -> Listing:
        """The `chosen` ones of the assessed rows, each with its likeliest other label."""
        layout, status = self.model.layout, self.status(graded)
        cells, kind = chunk[graded.assessed][chosen], layout.kind
        labels, other = cells[layout.label], graded.alternative[chosen].astype(object)
        keeps = (graded.keeps_label & (status != SUSPECT))[chosen]
        suggested = np.where(keeps, labels.to_numpy(object), other)
        frame = grades_frame(labels, kind, suggested, graded.score[chosen], status[chosen]).assign(
            **{name: values[chosen] for name, values in graded.details.items()},
            alternative_label=kind.suggestions(pd.Series(other, dtype=object), labels).array,
        )
        return Listing(frame, cells, hash_rows(cells, layout.content))

    def worst(self, chunk: pd.DataFrame, graded: RowScores, most: int | None) -> Listing:
        """A chunk's worst rows, suspect or not."""
        rank = priority(graded.score, self.status(graded) == SUSPECT)
        least = np.sort(rank)[-most] if most and len(rank) > most else -np.inf
        return self.listing(chunk, graded, rank >= least).worst(most, self.model.layout.ids)


def grader_for(
    sample: Sample, model: LabelModel, options: Options, *, for_rates: bool = False
) -> Grader:
    """The user's own threshold comes first, then one learnt from a review, then the method's.

    With `for_rates`, it leaves out the evidence that may only rank rows.
    """
    reviews, threshold, learnt = reviews_for(sample, options), model.threshold, None
    for review in reviews if model.judge.choices else ():
        # In a spot check or a table of right labels, any other class makes a label wrong.
        if review.draw is None and not review.is_of_labels:
            review.require_classes([*sample.census.class_counts, *model.judge.choices])
    if for_rates:
        # Chosen rows say nothing of the rate, and random ones give it without the model.
        reviews = [each for each in reviews if not (each.is_of_labels or options.review_is_random)]
    decisions = sample.once(tuple(reviews), Panel.of, reviews).settled if reviews else None
    # Whether the estimate and the suspects take ambiguous rows to hold errors.
    counts_them = options.labelled_by != "records" if options.labelled_by else model.reads_media
    by_people = model.weighs_ambiguity and counts_them
    predictions = None
    if sample.layout.predictions and not for_rates:
        predictions = sample.once((model, "predictions"), Predictions.fit, sample, model)
    grader = Grader(model, threshold, decisions, None, by_people, predictions)
    if decisions is not None:
        evidence = model, decisions, by_people, predictions
        learnt = sample.once(evidence, _learn, sample, grader, decisions)
    if options.threshold is not None:
        threshold = options.threshold
    elif "threshold" not in (options.method_params or {}):
        if learnt is not None:
            threshold = learnt.threshold
        elif by_people:
            threshold = sample.once((model, "threshold"), _peoples_threshold, sample, model)
    return replace(grader, threshold=threshold, learnt=learnt)


def reviews_for(sample: Sample, options: Options) -> list[Decisions]:
    """The reviews of a table's rows, read once for all its checks."""
    if options.review is None:
        return []
    key = "review", options.allow_unknown_ids, *map(identity_of, as_paths("review", options.review))
    table = sample.origin, sample.source, sample.layout, sample.census.class_counts
    return sample.once(key, reviews_on, options, *table)


def _peoples_threshold(sample: Sample, model: LabelModel) -> float:
    """The default for suspects where ambiguous rows hold errors, and no review says how many."""
    scores = model.score(sample.rows.iloc[:_SAMPLED_ROWS])
    return best_threshold(peoples_chance(scores.score, scores.support))


def _learn(sample: Sample, grader: Grader, decisions: Decisions) -> Recalibration | None:
    """None where the model has no rate to recalibrate, or there is nothing to learn from or for."""
    model, layout, predictions = grader.model, sample.layout, grader.predictions
    if not model.judge.noise_rate.known:
        return None
    as_seen = sample.source.rows_where(lambda chunk: decisions.match(chunk, layout).decided).copy()
    matches = decisions.match(as_seen, layout)
    as_seen[layout.label] = pd.array(decisions.seen[matches.line], object)
    others = sample.rows.iloc[: _SAMPLED_ROWS + len(as_seen)]
    others = others[~decisions.match(others, layout).decided]
    if as_seen.empty or others.empty:
        return None
    reviewed, rest = model.score(as_seen), model.score(others)
    wrong = decisions.rejects[matches.line]
    if not len(reviewed.score) or not len(rest.score):
        return None
    if predictions is not None:
        reviewed = predictions.applied(as_seen, reviewed, model.judge)
        rest = predictions.applied(others, rest, model.judge)
    n_corrected = int(np.sum(wrong & matches.settled)) + decisions.n_dropped(matches)
    return Recalibration.fit(
        reviewed,
        wrong[reviewed.assessed],
        rest,
        n_rest=max(model.judge.n_judgeable(sample.census) - len(as_seen), len(rest.score)),
        n_corrected=n_corrected if layout.kind.counts_unseen else 0,
        n_strata=max(1, len(model.judge.parts)),
        prior_rate=model.judge.prior_rate,
        by_people=grader.counts_ambiguous,
    )
