"""The chance that each list of tags is wrong. Tags are a (rows, tags) matrix of booleans.

Each tag's chance of belonging comes from the features and from the row's other tags. A tag that belongs
is left off at one rate, and one that does not is put on at another.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.held_out import HeldOut, arrange
from gx_label_noise.detectors.learners.rows import Features, Rows, TrainingSet
from gx_label_noise.detectors.learners.smoothers import RegressionForest, Smoothers
from gx_label_noise.detectors.parallel import blocks, one_blas_thread
from gx_label_noise.detectors.rates import INFORMED_Z, Z_90, NoiseRate, mixing_error, widened
from gx_label_noise.detectors.tags.clues import N_FEATURE_CLUES, STRAIGHT_CLUES, Company, list_keys
from gx_label_noise.detectors.tags.lists import ListModel
from gx_label_noise.detectors.tags.own_rates import with_own_rates
from gx_label_noise.detectors.tags.weights import Weights, maximum_likelihood
from gx_label_noise.saving import saved

MAX_TAGS = 500
"""Time and memory grow with rows times tags."""
MODEL_ERROR = 0.3
"""The share of the estimate that is added to the interval, since overlap and noise are hard to part."""
_FITTED_CELLS = 150_000
"""The weights are fitted on about this many pairs of row and tag. They are few, and settle early."""
_BLOCK_ROWS = 2000
"""Rows whose clues are held at once."""


class Smoothed(NamedTuple):
    """Some rows' (rows, tags, views) predictions, and the fold that each must not learn from."""

    predictions: Array
    folds: Array

    def take(self, chosen: Array | slice) -> "Smoothed":
        return Smoothed(self.predictions[chosen], self.folds[chosen])


class TagEvidence(NamedTuple):
    """What the model says of each list.

    Attributes:
        support: From 0 to 1, how well the features vouch for it.
        by_tag: (rows, tags) each tag's share of the doubt.
        switch: (rows, tags) the tags to add or to remove.
    """

    log_odds: Array
    support: Array
    by_tag: Array
    switch: Array


@saved("tag errors", "company", "weights", "lists", "unrelated")
@dataclass(frozen=True, eq=False)
class TagErrors:
    """How a table's tags go wrong. `unrelated` is the share of lists that belong to other rows."""

    company: Company
    weights: Weights
    lists: ListModel
    unrelated: float

    @property
    def prior_rate(self) -> float:
        """The chance that a row has a wrong tag, before its clues are seen."""
        off, on, shares = self.weights.off[:, 0], self.weights.on[:, 0], self.company.shares
        return float(1 - np.prod(1 - shares * off - (1 - shares) * on))

    def judge(self, tags: Array, smoothed: Smoothed) -> TagEvidence:
        with one_blas_thread():
            parts = [
                self._of_block(tags[b], smoothed.take(b)) for b in blocks(len(tags), _BLOCK_ROWS)
            ]
        return TagEvidence(*map(np.concatenate, zip(*parts, strict=True)))

    def _odds(self, tags: Array, clues: Array) -> Array:
        """(rows, tags) that each tag is wrong, given that the others are right."""
        right, wrong = self.weights.right_and_wrong(self.weights.chances(clues), tags.T)
        return np.asarray((wrong / (right + 1e-300) + 1e-300).T)

    def _of_block(self, tags: Array, smoothed: Smoothed) -> TagEvidence:
        clues = self.company.clues(tags, *smoothed)
        odds, chances = self._odds(tags, clues), self.weights.chances(clues).T
        switch = np.arange(tags.shape[1]) == odds.argmax(axis=1)[:, None]
        # Switching one tag may explain another, so a second is switched only if it still looks wrong.
        if (again := np.flatnonzero((odds > 1).sum(axis=1) > 1)).size:
            switched = (tags ^ switch)[again]
            then = self._odds(switched, self.company.clues(switched, *smoothed.take(again)))
            then *= ~switch[again]
            switch[again, then.argmax(axis=1)] |= then.max(axis=1) > 1
        log_odds, by_tag = np.log(odds.sum(axis=1)), odds / odds.sum(axis=1, keepdims=True)

        log_ratio, expected = self.lists.judge(clues[..., :N_FEATURE_CLUES], tags)
        of_list = special.logit(self.unrelated) - log_ratio
        # A tag that the features say nothing of is left as it is.
        shares = self.company.shares
        is_unlikely = np.where(tags, expected / shares, (1 - expected) / (1 - shares)) < 0.5
        differs = is_unlikely & (tags != (expected > 0.5))
        whole = (of_list > log_odds) & differs.any(axis=1)
        switch[whole] = differs[whole]
        by_tag[whole] = differs[whole] / differs[whole].sum(axis=1, keepdims=True)
        support = np.where(tags, chances, 1 - chances).min(axis=1)
        return TagEvidence(np.maximum(log_odds, of_list), support, by_tag, switch)


@saved("tag predictor", "magnitude", "smoothers", "errors")
@dataclass(frozen=True, eq=False)
class TagPredictor:
    """What is learnt of right lists. It predicts the tags of rows that it has not seen."""

    magnitude: float
    smoothers: Smoothers
    errors: TagErrors

    def smoothed(self, features: Features) -> Smoothed:
        rows = Rows.of(features, self.magnitude)
        with one_blas_thread():
            return Smoothed(self.smoothers(rows).astype(np.float32), rows.folds)


@dataclass(frozen=True, eq=False)
class TagNoise:
    """It judges any rows, and gives a fitted row the answer that it got when it was held out.

    Attributes:
        settled: Marks the tags that the features settle, and that go wrong more often than the rest.
    """

    predictor: TagPredictor
    fitted: HeldOut
    settled: Array
    noise_rate: NoiseRate

    @classmethod
    def fit(
        cls,
        features: Features,
        tags: Array,
        *,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> "TagNoise":
        seed = int(np.random.default_rng(random_state).integers(2**30))
        rows = Rows.of(features, features.magnitude)
        arranged = arrange(features, rows, list_keys(tags)[0], seed, n_jobs)
        tags, folds = tags[arranged.chosen], arranged.rows.folds
        training = TrainingSet(arranged.rows, tags * 1.0, arranged.units.grouped, seed)
        forest = RegressionForest(120 if len(tags) <= 5000 else 70, 3, 0.4, n_jobs)
        n_fitted = max(1000, _FITTED_CELLS // tags.shape[1])
        some = np.random.default_rng(seed).permutation(len(tags))[:n_fitted]
        with one_blas_thread():
            smoothers, predictions = Smoothers.fit(training, forest)
            predictions = predictions.astype(np.float32)
            company = Company.fit(tags, predictions, folds)
            smoothed, seen = Smoothed(predictions, folds).take(some), tags[some]
            clues = company.clues(seen, *smoothed)
            weights, sureness = maximum_likelihood(clues, seen.T, company.shares)
            weights, settled = with_own_rates(weights, clues, seen.T, STRAIGHT_CLUES)
            lists = ListModel.fit(clues[:, :2000, :N_FEATURE_CLUES], seen[:2000])
        errors = TagErrors(company, weights, lists, 0.0)
        scores = special.expit(errors.judge(seen, smoothed).log_odds)
        return cls(
            TagPredictor(features.magnitude, smoothers, errors),
            HeldOut.of(arranged, predictions.reshape(len(tags), -1)),
            settled,
            _rate(scores, clues, seen.T, sureness),
        )

    def smoothed(self, features: Features, tags: Array) -> Smoothed:
        """With neither a row nor its unit allowed to vouch for it."""

        def predict(rows: Rows) -> Array:
            with one_blas_thread():
                return self.predictor.smoothers(rows).reshape(len(rows.X), -1)

        rows = Rows.of(features, self.predictor.magnitude)
        predictions, member = self.fitted.recall(features, rows, list_keys(tags)[0], predict)
        return Smoothed(predictions.reshape(*tags.shape, -1), member.folds)


def _rate(scores: Array, clues: Array, tags: Array, sureness: float) -> NoiseRate:
    """Where overlap explains the tags about as well as noise does, the interval reaches no noise."""
    centred, signal = tags - tags.mean(axis=1, keepdims=True), clues.mean(axis=-1)
    signal = signal - signal.mean(axis=1, keepdims=True)
    by_row = (centred * signal).sum(axis=0)
    estimate = float(scores.mean())
    if by_row.sum() < INFORMED_Z * np.sqrt((by_row**2).sum() + 1e-12):
        return NoiseRate(estimate, 0.0, 1.0, False)
    error = np.hypot(
        mixing_error(len(scores), scores.sum(), float(scores @ scores)), MODEL_ERROR * estimate
    )
    below = max(error, estimate * Z_90 / max(sureness, Z_90))
    return widened(estimate, below, error + 0.5 / len(scores))
