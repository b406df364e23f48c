"""The chance that each number is wrong, from its held-out prediction and a mixture of errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.held_out import HeldOut, arrange
from gx_label_noise.detectors.learners.rows import Features, Rows, TrainingSet
from gx_label_noise.detectors.numbers.factors import factor_of_each
from gx_label_noise.detectors.numbers.mixture import VISIBLE_SPREADS, Mixture, defaults_among
from gx_label_noise.detectors.numbers.regression import Expected, Regression
from gx_label_noise.detectors.numbers.scale import Scale
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.detectors.rates import INFORMED_Z, NoiseRate, mixing_error, widened
from gx_label_noise.saving import saved

_TAILS = 5
"""The degrees of freedom of right labels. Real residuals have heavier tails than a normal."""
_HEAVY_TAILS = 3
"""The same for the low end of the interval. The data hardly tell such tails from errors."""
_LIGHT_TAILS = 10
"""The same for the high end."""
_PASSES = 3
"""Each pass fits the regression again, with less weight on the rows that looked wrong."""


class NumberEvidence(NamedTuple):
    """What a mixture says of each label.

    Attributes:
        support: From 0 to 1, how well the features alone vouch for it.
        expected, spread: Its expected value, and the least error that would show, in its own units.
        factor: What it seems to have been multiplied by, or NaN.
    """

    log_odds: Array
    support: Array
    expected: Array
    spread: Array
    factor: Array

    @classmethod
    def of(cls, mixture: Mixture, values: Array, expected: Expected) -> "NumberEvidence":
        log_odds, distance = mixture.log_odds(values, expected), mixture.distance(values, expected)
        support = special.expit(-log_odds) / (1 + (distance / VISIBLE_SPREADS) ** 4)
        reach, back = VISIBLE_SPREADS * mixture.width * expected.spread, mixture.scale.back
        spread = (back(expected.value + reach) - back(expected.value - reach)) / 2

        factor, far = np.full(len(values), np.nan), (distance > VISIBLE_SPREADS) | (log_odds > 0)
        factor[far] = factor_of_each(mixture, values[far], expected.take(far))
        return cls(log_odds, support, back(expected.value), spread, factor)


@saved("number predictor", "magnitude", "regression", "mixture")
@dataclass(frozen=True, eq=False)
class NumberPredictor:
    """What is learnt of right labels. It gives the expected value of rows that it has not seen."""

    magnitude: float
    regression: Regression
    mixture: Mixture

    def expected(self, features: Features) -> Expected:
        with one_blas_thread():
            return self.regression(Rows.of(features, self.magnitude))


@dataclass(frozen=True, eq=False)
class NumberNoise:
    """It judges any rows, and gives a fitted row the answer that it got when it was held out."""

    predictor: NumberPredictor
    fitted: HeldOut
    noise_rate: NoiseRate

    @classmethod
    def fit(
        cls,
        features: Features,
        values: Array,
        *,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> "NumberNoise":
        """`values` are finite, and not all equal."""
        seed = int(np.random.default_rng(random_state).integers(2**30))
        rows = Rows.of(features, features.magnitude)
        arranged = arrange(features, rows, _keys(values), seed, n_jobs)
        scale, values = Scale.of(values), values[arranged.chosen]
        scaled = scale(values)
        # Rounded labels, such as ratings, differ by a step without being wrong.
        least_spread = max(0.3 * float(np.median(np.diff(np.unique(scaled)))), 0.005)
        weights, targets = 1 / (1 + (scaled / 4) ** 4), np.clip(scaled, -30, 30)[:, None]
        with one_blas_thread():
            for _ in range(_PASSES if len(values) <= 5000 else _PASSES - 1):
                training = TrainingSet(
                    arranged.rows, targets, arranged.units.grouped, seed, weights + 1e-6
                )
                regression, expected = Regression.fit(training, least_spread, n_jobs)
                mixture = _mixture(scale, values, expected, _TAILS)
                weights = special.expit(-mixture.log_odds(values, expected)).round(3)
        return cls(
            NumberPredictor(features.magnitude, regression, mixture),
            HeldOut.of(arranged, np.column_stack(expected)),
            _rate(values, expected, mixture),
        )

    def expected(self, features: Features, values: Array) -> Expected:
        """With neither a row nor its unit allowed to vouch for it."""

        def predict(rows: Rows) -> Array:
            with one_blas_thread():
                return np.column_stack(self.predictor.regression(rows))

        rows = Rows.of(features, self.predictor.magnitude)
        return Expected(*self.fitted.recall(features, rows, _keys(values), predict)[0].T)


def _keys(values: Array) -> Array:
    """Whole numbers that are equal for equal values, and in their order."""
    bits = (values + 0.0).view(np.int64)
    return np.where(bits < 0, ~bits ^ np.int64(-(2**63)), bits)


def _mixture(scale: Scale, values: Array, expected: Expected, tails: float) -> Mixture:
    start = Mixture.start(scale, values, tails)
    return start.with_parts(defaults_among(values, scale), np.zeros(0)).fitted(values, expected)


def _rate(values: Array, expected: Expected, mixture: Mixture) -> NoiseRate:
    scores = special.expit(mixture.log_odds(values, expected))
    ranks = stats.rankdata([values, expected.value], axis=1)
    association = np.corrcoef(ranks)[0, 1] if np.ptp(ranks, axis=1).all() else 0.0
    if association * np.sqrt(len(values)) < INFORMED_Z:
        return NoiseRate(float(scores.mean()), 0.0, 1.0, False)

    heavy, light = (
        special.expit(_mixture(mixture.scale, values, expected, tails).log_odds(values, expected))
        for tails in (_HEAVY_TAILS, _LIGHT_TAILS)
    )
    estimate, error = scores.mean(), mixing_error(len(scores), scores.sum(), float(scores @ scores))
    below = max(estimate - heavy.mean(), 0) + error
    return widened(estimate, below, max(light.mean() - estimate, 0) + error + 0.5 / len(scores))
