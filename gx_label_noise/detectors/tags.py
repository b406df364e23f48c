"""Missing and extra tags.

Each tag's probability comes from the features, through smoothers that all tags share, and from the
row's other tags. A tag that belongs is left off at one rate, and one that does not is put on at
another. The rates and every tag's weights are fitted together, by maximum likelihood.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from gx_label_noise.detectors.arrays import Array, look_up, mix
from gx_label_noise.detectors.base import Evidence
from gx_label_noise.detectors.consensus.model import Features
from gx_label_noise.detectors.consensus.rates import NoiseRate, mixing_error, widened
from gx_label_noise.detectors.parallel import blocks, one_blas_thread
from gx_label_noise.detectors.smoothing.folds import N_FOLDS, Folds
from gx_label_noise.detectors.smoothing.smoothers import Smoothers, Training
from gx_label_noise.detectors.tag_weights import Weights, maximum_likelihood, with_own_rates

MAX_TAGS = 500
_FITTED_CELLS = 150_000
_UNSTRETCHED = np.array([0, 0, 0, 0, 0, 1.0, 1.0, 0])
"""Which of the clues are the kernel's and the ridge's plain predictions."""
_MODEL_ERROR = 0.3
_Z_90 = 1.645
_INFORMED_Z = 3.3


def _keys(tags: Array) -> tuple[Array, Array]:
    """A key for each row's set, and (rows, tags) for that set with one tag switched."""
    each = mix(np.arange(tags.shape[1], dtype=np.uint64), np.ones(1))
    own = np.bitwise_xor.reduce(np.where(tags, each, np.uint64(0)), axis=1)
    return own, own[:, None] ^ each


def _logit(chance: Array, least: float) -> Array:
    return np.asarray(special.logit(np.clip(chance, least, 1 - least)))


class Company:
    """What a row's other tags say of each tag, learnt from the other folds."""

    def __init__(self, tags: Array, chances: Array, folds: Array) -> None:
        self.sets, self.slopes = [], []
        keys = _keys(tags)[0]
        for fold in range(N_FOLDS):
            kept = folds != fold
            self.sets.append(np.unique(np.r_[keys[kept], np.uint64(0)], return_counts=True))
            self.slopes.append(_on_the_others((tags - chances)[kept]))

    def __call__(self, tags: Array, chances: Array, folds: Array) -> tuple[Array, Array, Array]:
        """The chances given the other tags, and how often those were seen with each tag and without."""
        given, same, switched = chances.copy(), np.zeros(tags.shape), np.zeros(tags.shape)
        for fold, ((keys, counts), slopes) in enumerate(zip(self.sets, self.slopes, strict=True)):
            rows, counts = folds == fold, np.append(counts, 0)
            given[rows] += (tags - chances)[rows] @ slopes
            own, others = _keys(tags[rows])
            same[rows], switched[rows] = (
                counts[look_up(keys, own), None],
                counts[look_up(keys, others)],
            )
        return given, np.where(tags, same, switched), np.where(tags, switched, same)


def _on_the_others(residuals: Array) -> Array:
    """(tags, tags) the ridge regression of each column on the rest, from one inverse."""
    precision = linalg.inv(residuals.T @ residuals + 5 * np.eye(residuals.shape[1]))
    return np.asarray(np.eye(len(precision)) - precision / np.diag(precision))


def _clues(each: Array, company: Company, tags: Array, folds: Array, shares: Array) -> Array:
    """(tags, rows, clues) log odds of each tag, from the smoothers and from its company."""
    least = 0.1 * np.minimum(shares, 1 - shares)
    chances = each.mean(axis=-1)
    given, with_it, without = company(tags, chances, folds)
    prior = np.clip(given, least, 1 - least)
    counted = np.log(with_it + 2 * prior) - np.log(without + 2 * (1 - prior))
    base = special.logit(shares)
    logits = [*(_logit(part, least) for part in (*np.moveaxis(each, -1, 0), given)), counted]
    # A logit stretches a linear smoother's ends, which noise would then have to pull back.
    unstretched = np.moveaxis(each[..., 1:] - shares[:, None], -1, 0)
    clues = [*(logit - base for logit in logits), *(4 * unstretched), 4 * (given - chances)]
    return np.ascontiguousarray(np.stack(clues, axis=-1).transpose(1, 0, 2))


class TagEvidence(NamedTuple):
    """`by_tag` is (rows, tags): each one's share of the row's odds. `switch` marks those to change."""

    evidence: Evidence
    log_ratio: Array
    by_tag: Array
    switch: Array


@dataclass(frozen=True, eq=False)
class TagNoise:
    """Fitted on some rows, it judges any. Tags are a (rows, tags) matrix of booleans.

    `settled` marks the tags that the features settle, and that go wrong more often than the rest.
    """

    folds: Folds
    smoothers: Smoothers
    company: Company
    shares: Array
    weights: Weights
    settled: Array
    noise_rate: NoiseRate

    @classmethod
    def fit(
        cls, features: Features, tags: Array, *, random_state: int = 0, n_jobs: int | None = None
    ) -> "TagNoise":
        folds, rows = Folds.of(features, _keys(tags)[0], random_state, n_jobs)
        X, fold_of, tags = (part[rows] for part in (*folds.place(features), tags))
        shares = (tags.sum(axis=0) + 0.5) / (len(tags) + 1)
        with one_blas_thread():
            smoothers = Smoothers(
                Training(X, fold_of, tags * 1.0, np.ones(len(X)), random_state, n_jobs),
                leaf=3,
                tried=0.4,
            )
            each = smoothers(X, fold_of)
            company = Company(tags, each.mean(axis=-1), fold_of)
            some = np.random.default_rng(random_state).permutation(len(X))[
                : max(1000, _FITTED_CELLS // len(shares))
            ]
            clues, seen = (
                _clues(each[some], company, tags[some], fold_of[some], shares),
                tags[some].T,
            )
            weights, sureness = maximum_likelihood(clues, seen, shares)
            weights, settled = with_own_rates(weights, clues, seen, _UNSTRETCHED)
        right, wrong = weights.right_and_wrong(weights.chances(clues), seen)
        scores = special.expit(_row_log_odds(wrong / right))
        rate = _rate(scores, clues, seen, sureness)
        return cls(folds, smoothers, company, shares, weights, settled, rate)

    @property
    def prior_rate(self) -> float:
        """The chance that a row has a wrong tag, before its clues are seen."""
        off, on = self.weights.off[:, 0], self.weights.on[:, 0]
        return float(1 - np.prod(1 - self.shares * off - (1 - self.shares) * on))

    def judge(self, features: Features, tags: Array) -> TagEvidence:
        X, folds = self.folds.place(features)
        with one_blas_thread():
            parts = [self._of_block(X[b], folds[b], tags[b]) for b in blocks(len(X), 2000)]
        odds, support, switch = map(np.concatenate, zip(*parts, strict=True))
        log_odds = _row_log_odds(odds.T)
        score, never = special.expit(log_odds), np.zeros(len(X), bool)
        firm_score = score * self.noise_rate.known
        evidence = Evidence(
            score, firm_score, never, np.zeros(len(X), int), ~never, support.min(axis=1)
        )
        by_tag = odds / odds.sum(axis=1, keepdims=True)
        log_ratio = log_odds - special.logit(np.clip(self.noise_rate.estimate, 1e-4, 0.9))
        return TagEvidence(evidence, log_ratio, by_tag, switch)

    def _of_block(self, X: Array, folds: Array, tags: Array) -> tuple[Array, Array, Array]:
        """Switching one tag may explain another, so a second is switched only if it still looks wrong."""
        each, rows = self.smoothers(X, folds), np.arange(len(X))

        def judged(some: Array, given: Array) -> tuple[Array, Array]:
            chances = self.weights.chances(
                _clues(each[some], self.company, given, folds[some], self.shares)
            )
            right, wrong = self.weights.right_and_wrong(chances, given.T)
            return (wrong / (right + 1e-300) + 1e-300).T, np.where(given, chances.T, 1 - chances.T)

        odds, support = judged(rows, tags)
        switch = np.arange(tags.shape[1]) == odds.argmax(axis=1)[:, None]
        again = np.flatnonzero((odds > 1).sum(axis=1) > 1)
        if len(again):
            then = judged(again, (tags ^ switch)[again])[0] * ~switch[again]
            switch[again, then.argmax(axis=1)] |= then.max(axis=1) > 1
        return odds, support, switch


def _row_log_odds(odds: Array) -> Array:
    """That any tag is wrong, from each one's (tags, rows) odds given that the others are right."""
    return np.asarray(np.log(odds.sum(axis=0) + 1e-300))


def _rate(scores: Array, clues: Array, tags: Array, sureness: float) -> NoiseRate:
    """Where overlap explains the tags about as well as noise does, the interval reaches no noise."""
    centred, signal = tags - tags.mean(axis=1, keepdims=True), clues.mean(axis=-1)
    signal = signal - signal.mean(axis=1, keepdims=True)
    by_row = (centred * signal).sum(axis=0)
    estimate = float(scores.mean())
    if by_row.sum() < _INFORMED_Z * np.sqrt((by_row**2).sum() + 1e-12):
        return NoiseRate(estimate, 0.0, 1.0, False)
    error = np.hypot(
        mixing_error(len(scores), scores.sum(), (scores**2).sum()), _MODEL_ERROR * estimate
    )
    below = max(error, estimate * _Z_90 / max(sureness, _Z_90))
    return widened(estimate, below, error + 0.5 / len(scores))
