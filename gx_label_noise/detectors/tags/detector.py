"""The chance that each list of tags is wrong. Tags are a (rows, tags) matrix of booleans.

Each tag's chance of belonging comes from the features and from the row's other tags. A tag that belongs
is left off at one rate, and one that does not is put on at another. A whole list may also be wrong.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from gx_label_noise.detectors import rates
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import RowScores
from gx_label_noise.detectors.consensus.mapping import SEEN, find_shift, share_changed
from gx_label_noise.detectors.learners.forest import RegressionForest, Smoothers
from gx_label_noise.detectors.learners.rows import Arranged, Features, HeldOut, Rows
from gx_label_noise.detectors.parallel import blocks, one_blas_thread, side_by_side
from gx_label_noise.detectors.rates import Z_90, NoiseRate
from gx_label_noise.detectors.tags import weights as single_tags
from gx_label_noise.detectors.tags.lists import ListLikelihood, ListModel, by_group
from gx_label_noise.detectors.tags.weights import N_FEATURE_CLUES, Company, Weights, list_keys
from gx_label_noise.saving import saved

MAX_TAGS = 500
"""Time and memory grow with rows times tags."""
EXPECTED_RATE = 0.1
"""The share of wrong lists at which a misfit is measured. It is near the usual limits."""
MODEL_ERROR = 0.3
"""The share of the estimate that is added to the interval, since overlap and noise are hard to part."""
_REPLACED = 2.0
"""A tag put in the place of another is one error, and not two. This makes it as common as a tag that
is only missing, or only extra."""
_MISFIT = 0.01
"""For each row, the log likelihood that wrong lists gain on honest tables, whose odd lists they absorb."""
_CONFIRMED = 0.5
"""Of that share. A real accident is found nearly whole once it has been taught."""
_FITTED_CELLS = 150_000
"""The weights are fitted on about this many pairs of row and tag. They are few, and settle early."""
_LIST_ROWS = 1500
"""The model of whole lists is fitted on this many rows, which fix its shares to about a point."""
_PLAIN_Z = 3.0
"""Whole lists count as wrong only if that fits better by this many standard errors."""
_BLOCK_ROWS = 2000
"""Rows whose clues are held at once."""


class Smoothed(NamedTuple):
    """Some rows' (rows, tags, views) predictions, and the fold that each must not learn from."""

    predictions: Array
    folds: Array

    def take(self, chosen: Array | slice) -> "Smoothed":
        return Smoothed(self.predictions[chosen], self.folds[chosen])


@saved("tag errors", "company", "weights", "lists")
@dataclass(frozen=True, eq=False)
class TagErrors:
    """How a table's tags go wrong: one at a time, or as whole lists."""

    company: Company
    weights: Weights
    lists: ListModel

    @property
    def prior_rate(self) -> float:
        """The chance that a row has a wrong tag, before its clues are seen."""
        off, on, shares = self.weights.off[:, 0], self.weights.on[:, 0], self.company.shares
        return float(1 - np.prod(1 - shares * off - (1 - shares) * on))

    def expecting_errors(self) -> "TagErrors":
        """The same, with `EXPECTED_RATE` of the lists wrong: by a missing tag, an extra one, or as a whole."""
        shares, each = self.company.shares[:, None], EXPECTED_RATE / 3
        counts = (shares.sum(), (1 - shares).sum())
        off, on = (np.full(shares.shape, each / max(n, 1.0)) for n in counts)
        weights = replace(self.weights, off=self.weights.off + off, on=self.weights.on + on)
        lists = replace(self.lists.without_errors(), unrelated=special.logit(each))
        return TagErrors(self.company, weights, lists)

    def judge(self, tags: Array, smoothed: Smoothed) -> RowScores:
        """The alternative is (rows, tags), and marks the tags to add or to remove."""
        with one_blas_thread():
            spans = blocks(len(tags), _BLOCK_ROWS)
            parts = [self._of_block(tags[b], smoothed.take(b)) for b in spans]
        log_odds, support, by_tag, switch = map(np.concatenate, zip(*parts, strict=True))
        return RowScores.of_log_odds(log_odds, support, switch)._replace(part=by_tag)

    def doubt(self, tags: Array, smoothed: Smoothed) -> tuple[Array, Array]:
        """For a history's alarm: each row's most doubtful tag, and the sureness of its least sure one."""
        chances = self.weights.chances(self.company.clues(tags, *smoothed)).T
        doubt = np.where(tags, 1 - 2 * chances, 2 * chances - 1).max(axis=1).clip(0)
        by_features = smoothed.predictions.mean(axis=-1).clip(0, 1)
        return doubt**2, np.maximum(by_features, 1 - by_features).min(axis=1)

    def _odds(self, tags: Array, clues: Array) -> Array:
        """(rows, tags) that each tag is wrong, given that the others are right."""
        right, wrong = self.weights.right_and_wrong(self.weights.chances(clues), tags.T)
        return np.asarray((wrong / (right + 1e-300) + 1e-300).T)

    def _of_block(self, tags: Array, smoothed: Smoothed) -> tuple[Array, ...]:
        clues = self.company.clues(tags, *smoothed)
        odds = self._odds(tags, clues)
        switch = np.arange(tags.shape[1]) == odds.argmax(axis=1)[:, None]
        # Switching one tag may explain another, so a second is switched only if it still looks wrong.
        if (again := np.flatnonzero((odds > 1).sum(axis=1) > 1)).size:
            switched = (tags ^ switch)[again]
            then = self._odds(switched, self.company.clues(switched, *smoothed.take(again)))
            then *= ~switch[again]
            switch[again, then.argmax(axis=1)] |= then.max(axis=1) > 1
        extra, missing = (odds.sum(axis=1, where=marks) for marks in (tags, ~tags))
        replaced = _REPLACED * extra * missing / self.prior_rate
        log_odds = np.log(extra + missing + replaced)
        by_tag = odds / odds.sum(axis=1, keepdims=True)

        evidence = self.lists.judge(clues[..., :N_FEATURE_CLUES], tags)
        of_list, expected = evidence.log_odds, self.lists.expected(evidence, tags)
        # A tag that the features say nothing of is left as it is.
        shares = self.company.shares
        is_unlikely = np.where(tags, expected / shares, (1 - expected) / (1 - shares)) < 0.5
        differs = is_unlikely & (tags != (expected > 0.5))
        whole = (of_list > log_odds) & differs.any(axis=1)
        switch[whole] = differs[whole]
        by_tag[whole] = differs[whole] / differs[whole].sum(axis=1, keepdims=True)
        support = np.where(tags, expected, 1 - expected).min(axis=1)
        return np.maximum(log_odds, of_list), support, by_tag, switch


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
        faulty: Marks the tags that the features settle, and that go wrong more often than the rest.
    """

    predictor: TagPredictor
    fitted: HeldOut
    faulty: Array
    noise_rate: NoiseRate

    @classmethod
    def fit(
        cls, features: Features, tags: Array, *, random_state: int | None, n_jobs: int | None
    ) -> "TagNoise":
        rows = Rows.of(features, features.magnitude)
        arranged = Arranged.of(features, rows, list_keys(tags)[0], random_state, n_jobs)
        tags = tags[arranged.chosen]
        with one_blas_thread():
            fit, chances = _learn(features, arranged, tags, tags, n_jobs)
            learn = fit.predictor.smoothers.by_kernel
            if (restored := find_shift(tags, chances)) is tags:
                restored = by_group(tags, chances, lambda marks: learn(arranged.teaching(marks)))
            enough = SEEN * share_changed(tags, restored)
            if fit.noise_rate.estimate >= enough:
                return fit
            again = _learn(features, arranged, tags, restored, n_jobs)[0]
        # If even a fit that was taught those lists finds few of them wrong, they were a false lead.
        return again if again.noise_rate.estimate >= _CONFIRMED * enough else fit

    def smoothed(self, features: Features, tags: Array) -> Smoothed:
        """With neither a row nor its unit allowed to vouch for it."""

        def predict(rows: Rows, _: Array) -> Array:
            with one_blas_thread():
                return self.predictor.smoothers(rows).reshape(len(rows.X), -1)

        rows = Rows.of(features, self.predictor.magnitude)
        predictions, member = self.fitted.recall(features, rows, list_keys(tags)[0], predict)
        return Smoothed(predictions.reshape(*tags.shape, -1), member.folds)


def _learn(
    features: Features, arranged: Arranged, tags: Array, taught: Array, n_jobs: int | None
) -> tuple[TagNoise, Array]:
    """Learn what right lists look like from `taught`, and how they go wrong from `tags`.

    Returns the noise model, and each tag's chance in each row.
    """
    forest = RegressionForest(120 if len(tags) <= 5000 else 70, 3, 0.4, n_jobs)
    smoothers, predictions = Smoothers.fit(arranged.teaching(taught), forest)
    predictions, folds = predictions.astype(np.float32), arranged.rows.folds
    company = Company.fit(taught, predictions, folds)

    n_fitted = max(1000, _FITTED_CELLS // tags.shape[1])
    some = np.random.default_rng(arranged.seed).permutation(len(tags))[:n_fitted]
    smoothed, seen = Smoothed(predictions, folds).take(some), tags[some]
    clues = company.clues(seen, *smoothed)
    of_tags = partial(single_tags.maximum_likelihood, clues, seen.T, company.shares)
    of_lists = partial(_list_model, clues[:, :_LIST_ROWS, :N_FEATURE_CLUES], seen[:_LIST_ROWS])
    (weights, sureness), (lists, list_sureness) = side_by_side(n_jobs, of_tags, of_lists)
    own, settled, faulty = single_tags.with_own_rates(weights, clues, seen.T)
    if list_sureness > max(sureness, _PLAIN_Z) and faulty.mean() > 0.5:
        # Whole lists that are wrong make every tag look faulty, and the list model counts them better.
        own, settled, faulty = weights, np.zeros_like(settled), np.zeros_like(faulty)
    errors = TagErrors(company, own, lists)
    scores = errors.judge(seen, smoothed).score
    # Groups that the features settle cannot overlap, so their exceptions are surely no overlap.
    sureness = np.inf if settled.mean() > 0.5 or faulty.any() else max(sureness, list_sureness)
    predictor = TagPredictor(features.magnitude, smoothers, errors)
    held_out = HeldOut.of(arranged, predictions.reshape(len(tags), -1))
    noise = TagNoise(predictor, held_out, faulty, _rate(scores, clues, seen.T, sureness))
    return noise, predictions.mean(axis=-1).clip(0, 1)


def _list_model(clues: Array, tags: Array) -> tuple[ListModel, float]:
    """It has errors only if they plainly fit better than none. With that gain, in standard errors."""
    likelihood = ListLikelihood(clues, tags)
    (clean, clean_fit), (noisy, noisy_fit) = (likelihood.best(with_errors=e) for e in (False, True))
    sureness = float(np.sqrt(2 * max(noisy_fit - clean_fit - _MISFIT * len(tags), 0)))
    return (noisy, sureness) if sureness > _PLAIN_Z else (clean, 0.0)


def _rate(scores: Array, clues: Array, tags: Array, sureness: float) -> NoiseRate:
    """Where overlap explains the tags about as well as noise does, the interval reaches no noise."""
    centred, signal = tags - tags.mean(axis=1, keepdims=True), clues.mean(axis=-1)
    signal = signal - signal.mean(axis=1, keepdims=True)
    by_row = (centred * signal).sum(axis=0)
    estimate = float(scores.mean())
    if by_row.sum() < rates.INFORMED_Z * np.sqrt((by_row**2).sum() + 1e-12):
        return NoiseRate(estimate, 0.0, 1.0, False)
    own = rates.mixing_error(len(scores), scores.sum(), float(scores @ scores))
    error = np.hypot(own, MODEL_ERROR * estimate)
    below = max(error, estimate * Z_90 / max(sureness, Z_90))
    return NoiseRate.around(estimate, below, error + 0.5 / len(scores))


# The noise in a batch of tags, given what a trusted table expects of its rows.
#
# The reference fixes each tag's chance of belonging, so a tag may be wrong in every row, as when two
# are swapped. A tag that has only become more or less common is drift.

_FITTED_ROWS = 2000
"""Enough to fix a few rates to a point or two."""
_LEVELS = np.linspace(-7, 3, 21)
"""The log odds of the shared noise level that are tried."""
_OWN_RATES = np.array(list(product([0.001, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 0.97], repeat=2)))
"""The chances of being left off, and of being put on, that are tried for one tag."""
_SHIFTS = np.linspace(-3, 3, 13)
"""The changes in a tag's log odds that are tried as drift."""
_LEAST_GAIN = 7.0
"""The log likelihood that a tag's own rates or drift must add, besides the log of the number of tags."""
_FAULT_MARGIN = 2.0
"""The log likelihood by which a fault must beat drift, so that a tie raises no alarm."""
_UNRELATED_SHARES = np.linspace(0.01, 0.99, 50) ** 2
"""The shares of unrelated lists that are tried."""


@dataclass(frozen=True, eq=False)
class TagTransfer:
    """How a batch's tags err.

    Attributes:
        faulty, drifted: Mark the tags that have error rates of their own, and a frequency of their own.
    """

    errors: TagErrors
    faulty: Array
    drifted: Array
    noise_rate: NoiseRate

    @classmethod
    def fit(cls, trusted: TagErrors, tags: Array, smoothed: Smoothed) -> "TagTransfer":
        tags, smoothed = tags[:_FITTED_ROWS], smoothed.take(slice(_FITTED_ROWS))
        clues, shares = trusted.company.clues(tags, *smoothed), trusted.company.shares
        logits = trusted.weights.logits(clues)
        chances = special.expit(logits)

        def fit_of(off: Array, on: Array, chances: Array = chances) -> Array:
            """Each tag's log likelihood."""
            seen = on + chances * (1 - off - on)
            return np.asarray(np.log(np.where(tags.T, seen, 1 - seen)).sum(axis=1))

        at_level = np.array([fit_of(*single_tags.rates_at(level, shares)) for level in _LEVELS])
        as_trusted = trusted.weights.off, trusted.weights.on
        as_fault = np.array([fit_of(*own) for own in _OWN_RATES])
        as_drift = np.array([fit_of(*as_trusted, special.expit(logits + s)) for s in _SHIFTS])
        bar = fit_of(*as_trusted) + _LEAST_GAIN + np.log(len(shares))
        faulty = as_fault.max(axis=0) > np.maximum(bar, as_drift.max(axis=0) + _FAULT_MARGIN)
        drifted = (as_drift.max(axis=0) > bar) & ~faulty

        # The shared level is that of the tags which neither a fault nor drift explains.
        usual = at_level[:, ~faulty & ~drifted].sum(axis=1) + single_tags.level_prior(_LEVELS)
        off, on = single_tags.rates_at(_LEVELS[usual.argmax()], shares)
        off[faulty, 0], on[faulty, 0] = _OWN_RATES[as_fault.argmax(axis=0)[faulty]].T
        shift = _SHIFTS[as_drift.argmax(axis=0)] * drifted
        weights = replace(trusted.weights, bias=trusted.weights.bias + shift, off=off, on=on)
        bias = trusted.lists.bias + np.append(shift, 0)
        lists = replace(trusted.lists.without_errors(), bias=bias)
        unrelated = _unrelated_share(lists.judge(clues[..., :N_FEATURE_CLUES], tags).log_right)
        # A fault in a few tags also makes lists look unrelated, and must not be counted twice.
        if unrelated and not 0 < faulty.mean() <= 0.5:
            lists = replace(lists, unrelated=special.logit(unrelated))
        errors = TagErrors(trusted.company, weights, lists)
        scores = errors.judge(tags, smoothed).score
        return cls(errors, faulty, drifted, rates.rate_of_batch(scores, MODEL_ERROR))


def _unrelated_share(log_ratio: Array) -> float:
    """The likeliest share of unrelated lists, or 0 unless it clearly fits better than none."""
    right, wrong = np.log1p(-_UNRELATED_SHARES), np.log(_UNRELATED_SHARES)
    gains = np.logaddexp(right, wrong - log_ratio[:, None]).sum(axis=0)
    best = np.argmax(gains + rates.PRIOR_RIGHT_ROWS * right + rates.PRIOR_WRONG_ROWS * wrong)
    return float(_UNRELATED_SHARES[best]) if gains[best] > min(_LEAST_GAIN, len(log_ratio)) else 0.0
