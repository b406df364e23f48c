"""The noise in a batch of tags, given what a trusted table expects of its rows.

The reference fixes each tag's chance of belonging, so a tag may be wrong in every row, as when two
are swapped. A tag that has only become more or less common is drift.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.rates import (
    PRIOR_RIGHT_ROWS,
    PRIOR_WRONG_ROWS,
    NoiseRate,
    rate_of_batch,
)
from gx_label_noise.detectors.tags.clues import N_FEATURE_CLUES
from gx_label_noise.detectors.tags.detector import MODEL_ERROR, Smoothed, TagErrors
from gx_label_noise.detectors.tags.weights import level_prior, rates_at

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

        at_level = np.array([fit_of(*rates_at(level, shares)) for level in _LEVELS])
        as_trusted = trusted.weights.off, trusted.weights.on
        as_fault = np.array([fit_of(*rates) for rates in _OWN_RATES])
        as_drift = np.array([fit_of(*as_trusted, special.expit(logits + s)) for s in _SHIFTS])
        bar = fit_of(*as_trusted) + _LEAST_GAIN + np.log(len(shares))
        faulty = as_fault.max(axis=0) > np.maximum(bar, as_drift.max(axis=0) + _FAULT_MARGIN)
        drifted = (as_drift.max(axis=0) > bar) & ~faulty

        # The shared level is that of the tags which neither a fault nor drift explains.
        usual = at_level[:, ~faulty & ~drifted].sum(axis=1) + level_prior(_LEVELS)
        off, on = rates_at(_LEVELS[usual.argmax()], shares)
        off[faulty, 0], on[faulty, 0] = _OWN_RATES[as_fault.argmax(axis=0)[faulty]].T
        shift = _SHIFTS[as_drift.argmax(axis=0)] * drifted
        weights = replace(trusted.weights, bias=trusted.weights.bias + shift, off=off, on=on)
        lists = replace(
            trusted.lists.without_errors(), bias=trusted.lists.bias + np.append(shift, 0)
        )
        unrelated = _unrelated_share(lists.judge(clues[..., :N_FEATURE_CLUES], tags).log_right)
        # A fault in a few tags also makes lists look unrelated, and must not be counted twice.
        if unrelated and not 0 < faulty.mean() <= 0.5:
            lists = replace(lists, unrelated=special.logit(unrelated))
        errors = TagErrors(trusted.company, weights, lists)
        scores = special.expit(errors.judge(tags, smoothed).log_odds)
        return cls(errors, faulty, drifted, rate_of_batch(scores, MODEL_ERROR))


def _unrelated_share(log_ratio: Array) -> float:
    """The likeliest share of unrelated lists, or 0 unless it clearly fits better than none."""
    shares = _UNRELATED_SHARES[:, None]
    gains = np.logaddexp(np.log1p(-shares), np.log(shares) - log_ratio).sum(axis=1)
    prior = PRIOR_RIGHT_ROWS * np.log1p(-shares[:, 0]) + PRIOR_WRONG_ROWS * np.log(shares[:, 0])
    best = np.argmax(gains + prior)
    return float(shares[best, 0]) if gains[best] > min(_LEAST_GAIN, len(log_ratio)) else 0.0
