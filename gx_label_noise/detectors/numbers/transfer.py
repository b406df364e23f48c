"""The noise in a batch of numbers, given what a trusted table expects of its rows.

The reference fixes how right labels scatter, so every row of the batch may be wrong at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.numbers.errors import most_unrelated
from gx_label_noise.detectors.numbers.factors import FACTORS, common_factors, spreads_moved
from gx_label_noise.detectors.numbers.mixture import Mixture
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.numbers.repeated import repeats_among
from gx_label_noise.detectors.rates import (
    BY_CHANCE,
    PRIOR_RIGHT_ROWS,
    PRIOR_WRONG_ROWS,
    NoiseRate,
    rate_of_batch,
)

_LEAST_DRIFT_SPREADS = 0.4
"""A smaller common shift changes no score enough to mention."""
_MOST_DRIFT_SPREADS = 2.0
"""A larger common shift cannot be told from a wrong unit, and counts as one."""
_LEAST_UNIT_SPREADS = 1.0
"""A shift that matches a known unit counts as that unit from this size on."""
_DRIFT_OF_A_REPEAT = 0.25
"""A real repeated value, such as a count's zero, may become this much commoner and still be drift."""
_LEAST_DEFAULT_ROWS = 8
"""Rounded labels often repeat a value a few times by chance."""
_UNIT_TOLERANCE = 0.1
"""A batch's ratio matches a unit's factor if their logs are this near."""


@dataclass(frozen=True, eq=False)
class NumberTransfer:
    """How a batch's labels err.

    Attributes:
        drift: What is added to every expected value, on the scale, for a small shift of all labels.
        common_ratio: The typical ratio of a label to its expected value, or 1 if chance explains that.
    """

    mixture: Mixture
    drift: float
    common_ratio: float
    noise_rate: NoiseRate
    most_unrelated: float

    @classmethod
    def fit(cls, trusted: Mixture, values: Array, expected: Expected) -> "NumberTransfer":
        mixture = trusted.with_parts(_defaults(trusted, values, expected), np.zeros(0))
        is_scattered = ~np.isin(values, [*trusted.repeated, *mixture.defaults])
        scattered = values[is_scattered], expected.take(is_scattered)
        ratio = _common_ratio(trusted, *scattered) if is_scattered.any() else 1.0
        whole_unit = [
            factor
            for factor in FACTORS
            if abs(np.log(ratio / factor)) < _UNIT_TOLERANCE
            and spreads_moved(trusted, expected, factor) >= _LEAST_UNIT_SPREADS
        ]
        drift = _drift(trusted, *scattered) if is_scattered.any() and not whole_unit else 0.0
        is_common = is_scattered.any() and _have_shifted(trusted, *scattered)
        expected = expected._replace(value=expected.value + drift)

        candidates = FACTORS if whole_unit else np.r_[FACTORS, ratio]
        plain = [f for f in candidates if spreads_moved(trusted, expected, f) > _MOST_DRIFT_SPREADS]
        mixture = _with_shares(mixture, values, expected)
        factors = common_factors(mixture, values, expected, [*whole_unit, *plain])
        mixture = _with_shares(mixture.with_parts(mixture.defaults, factors), values, expected)
        rate = rate_of_batch(special.expit(mixture.log_odds(values, expected)))
        return cls(
            mixture,
            drift,
            ratio if is_common else 1.0,
            rate,
            most_unrelated(mixture, values, expected),
        )

    def adjusted(self, expected: Expected) -> Expected:
        return expected._replace(value=expected.value + self.drift)


def _defaults(trusted: Mixture, values: Array, expected: Expected) -> Array:
    """The values that the batch repeats far more often than the reference expects of these rows."""
    defaults = list(trusted.defaults)
    for value, chances in zip(trusted.repeated, expected.repeats.T, strict=True):
        n_rows, n_expected = int(np.sum(values == value)), chances.sum()
        n_allowed = min(
            n_expected + _DRIFT_OF_A_REPEAT * min(n_expected, len(values) - n_expected), len(values)
        )
        if stats.binom.sf(n_rows - 1, len(values), n_allowed / len(values)) < BY_CHANCE:
            defaults.append(value)
    for repeat in repeats_among(values, least_other_rows=0):
        is_far = np.median(trusted.surprise(values, expected)[values == repeat.value]) > 1
        n_rows = np.sum(values == repeat.value)
        if repeat.value not in trusted.repeated and is_far and n_rows >= _LEAST_DEFAULT_ROWS:
            defaults.append(repeat.value)
    return np.unique(defaults)


def _with_shares(mixture: Mixture, values: Array, expected: Expected) -> Mixture:
    n_wrong_parts = len(mixture.shares) - 1
    prior_rows = np.r_[PRIOR_RIGHT_ROWS, np.full(n_wrong_parts, PRIOR_WRONG_ROWS / n_wrong_parts)]
    return mixture.with_fitted_shares(values, expected, prior_rows)


def _common_ratio(mixture: Mixture, values: Array, expected: Expected) -> float:
    """The median ratio of label to expected value, to three digits. It is 1 where signs differ."""
    predicted = mixture.scale.back(expected.value)
    ratio = np.median(np.divide(values, predicted, np.ones(len(values)), where=predicted != 0))
    return float(f"{ratio:.3g}") if 0 < ratio < np.inf else 1.0


def _have_shifted(mixture: Mixture, values: Array, expected: Expected) -> bool:
    """By the sign test."""
    n_above = int(np.sum(mixture.scale(values) > expected.value))
    return bool(stats.binomtest(n_above, len(values)).pvalue < BY_CHANCE)


def _drift(mixture: Mixture, values: Array, expected: Expected) -> float:
    """The labels' common shift, if they have one, and it is small beside their spread."""
    gaps = mixture.scale(values) - expected.value
    spreads = abs(np.median(gaps / mixture.spread(expected)))
    is_common = _have_shifted(mixture, values, expected)
    is_small = _LEAST_DRIFT_SPREADS <= spreads <= _MOST_DRIFT_SPREADS
    return float(np.median(gaps)) if is_common and is_small else 0.0
