"""The chance that each number is wrong, from its held-out prediction and a mixture of errors.

docs/noise-model.md describes the steps.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special, stats

from gx_label_noise.detectors import rates
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import RowScores
from gx_label_noise.detectors.learners.rows import Arranged, Features, HeldOut, Rows, TrainingSet
from gx_label_noise.detectors.numbers import errors
from gx_label_noise.detectors.numbers.errors import FACTORS, in_another_unit, related_to_features
from gx_label_noise.detectors.numbers.mixture import SWAPPED, VISIBLE_SPREADS, Mixture, Scale
from gx_label_noise.detectors.numbers.regression import Expected, Regression, Repeat, RepeatChances
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.saving import saved

_PASSES = 2
"""The second pass fits the regression again, with less weight on the rows that looked wrong."""
_LEAST_PILE = 0.02
"""Round numbers gather a smaller share of unexpected rows than this in honest tables."""
_LEAST_CHANGE = 0.003
"""A further pass is not worth its time unless the weights moved by this much on average."""


@dataclass(frozen=True, eq=False)
class NumberErrors:
    """How some labels err: a table's own, or a batch's."""

    mixture: Mixture
    noise_rate: rates.NoiseRate
    most_unrelated: float

    def judge(self, values: Array, expected: Expected) -> RowScores:
        """The alternative is the expected value. A detail gives any factor that a label seems multiplied by."""
        mixture = self.mixture
        log_odds, surprise = mixture.log_odds(values, expected), mixture.surprise(values, expected)
        densities = replace(mixture, counts_hidden=True).log_densities(values, expected)
        at_worst = special.logit(self.most_unrelated) + densities[SWAPPED] - densities[0]
        support = special.expit(-np.logaddexp(log_odds, at_worst))
        support = np.minimum(support, 1 / (1 + (surprise / VISIBLE_SPREADS) ** 4))

        likeliest = mixture.scale.back(expected.value)
        for value, chances in zip(mixture.repeated, expected.repeats.T, strict=True):
            likeliest[chances > 0.5] = value

        factor = np.full(len(values), np.nan)
        far = ((surprise > VISIBLE_SPREADS) | (log_odds > 0)) & ~np.isin(values, mixture.defaults)
        factor[far] = errors.factor_of_each(mixture, values[far], expected.take(far))
        scores = RowScores.of_log_odds(log_odds, support, likeliest)
        return scores._replace(details={"unit_factor": factor})


@saved("number predictor", "magnitude", "regression", "repeats", "mixture")
@dataclass(frozen=True, eq=False)
class NumberPredictor:
    """What is learnt of right labels. It says what to expect of rows that it has not seen."""

    magnitude: float
    regression: Regression
    repeats: RepeatChances | None
    mixture: Mixture

    def expected(self, features: Features) -> Expected:
        return self.of_rows(Rows.of(features, self.magnitude))

    def of_rows(self, rows: Rows) -> Expected:
        with one_blas_thread():
            expected = self.regression(rows)
            return expected._replace(repeats=self.repeats(rows)) if self.repeats else expected


@dataclass(frozen=True, eq=False)
class NumberNoise(NumberErrors):
    """It judges any rows, and gives a fitted row the answer that it got when it was held out."""

    predictor: NumberPredictor
    fitted: HeldOut
    piles: list[Repeat]

    @classmethod
    def fit(
        cls,
        features: Features,
        values: Array,
        *,
        real_values: Collection[float] = (),
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> "NumberNoise":
        """`values` are finite, and not all equal. None of `real_values` is taken for a default."""
        rows = Rows.of(features, features.magnitude)
        arranged = Arranged.of(features, rows, _keys(values), random_state, n_jobs)
        values = values[arranged.chosen]
        repeats = Repeat.among(values)
        repeated = np.array([repeat.value for repeat in repeats])
        has_value = values[:, None] == repeated
        is_scattered = 1.0 - has_value.any(axis=1)
        training = arranged.teaching(values[:, None], is_scattered)

        with one_blas_thread():
            regression, expected, mixture = _fit_scattered(training, values, n_jobs)
            chances, piles = None, list[Repeat]()
            if repeats:
                in_units = mixture.has_a_cause(values, expected)
                chances, held_out = RepeatChances.fit(training, has_value, n_jobs)
                pairs = zip(repeats, held_out.T, strict=True)
                piles = [errors.pile_of(*pair, mixture, values, expected) for pair in pairs]
                real: Any = {"share": 0.0, "is_counted": False}
                piles = [p._replace(**real) if p.value in real_values else p for p in piles]
                # The whole of a default's share goes, so that chance differences leave no row trusted.
                chances = replace(chances, floors=np.array([0.999 * d.is_counted for d in piles]))
                expected = expected._replace(repeats=chances.less_defaults(held_out))
                defaults = [pile.value for pile in piles if pile.is_counted]
                sources = values[~np.isin(values, defaults) & ~in_units]
                start = replace(
                    Mixture.start(mixture.scale, sources, repeated, errors.TAILS),
                    width=mixture.width,
                    shares=mixture.shares,
                    counts_hidden=mixture.counts_hidden,
                )
                mixture = errors.fitted_mixture(start, values, expected, defaults)
            return cls(
                mixture,
                errors.rate_of(mixture, values, expected),
                errors.most_unrelated(mixture, values, expected),
                NumberPredictor(features.magnitude, regression, chances, mixture),
                HeldOut.of(arranged, np.column_stack(expected)),
                [pile for pile in piles if pile.is_counted or pile.share >= _LEAST_PILE],
            )

    def expected(self, features: Features, values: Array) -> Expected:
        """With neither a row nor its unit allowed to vouch for it."""
        predictor, rows = self.predictor, Rows.of(features, self.predictor.magnitude)
        columns, _ = self.fitted.recall(
            features, rows, _keys(values), lambda new, _: np.column_stack(predictor.of_rows(new))
        )
        return Expected(columns[:, 0], columns[:, 1], columns[:, 2:])


def _keys(values: Array) -> Array:
    """Whole numbers that are equal for equal values, and in their order."""
    bits = (values + 0.0).view(np.int64)
    return np.where(bits < 0, ~bits ^ np.int64(-(2**63)), bits)


def _fit_scattered(
    training: TrainingSet, values: Array, n_jobs: int | None
) -> tuple[Regression, Expected, Mixture]:
    """The regression and the mixture of the rows that have a weight, with every row's prediction."""
    assert training.weights is not None
    usable = training.weights > 0
    in_one_unit = usable & ~in_another_unit(training, values)
    weights = related_to_features(replace(training, weights=in_one_unit * 1.0), values)
    scale = Scale.of(values[in_one_unit])
    scaled = scale(values)
    weights = weights / (1 + (scaled / 4) ** 4)

    training = replace(training, targets=np.clip(scaled, -30, 30)[:, None])
    start = Mixture.start(scale, values[in_one_unit], np.zeros(0), errors.TAILS)
    for _ in range(_PASSES):
        weighted = replace(training, weights=weights)
        regression, expected = Regression.fit(weighted, start.least_spread, n_jobs)
        seen = values[usable], expected.take(usable)
        mixture = errors.counting_hidden(errors.fitted_mixture(start, *seen, ()), *seen)
        before = weights
        weights = usable * special.expit(-mixture.log_odds(values, expected)).round(3)
        if np.abs(weights - before).mean() < _LEAST_CHANGE or not weights.any():
            break
    return regression, expected, mixture


# The noise in a batch of numbers, given what a trusted table expects of its rows.
#
# The reference fixes how right labels scatter, so every row of the batch may be wrong at once.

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
class NumberTransfer(NumberErrors):
    """How a batch's labels err.

    Attributes:
        drift: What is added to every expected value, on the scale, for a small shift of all labels.
        common_ratio: The typical ratio of a label to its expected value, or 1 if chance explains that.
    """

    drift: float
    common_ratio: float

    @classmethod
    def fit(cls, trusted: Mixture, values: Array, expected: Expected) -> "NumberTransfer":
        mixture = trusted.with_parts(_defaults(trusted, values, expected), np.zeros(0))
        is_scattered = ~np.isin(values, [*trusted.repeated, *mixture.defaults])
        scattered = values[is_scattered], expected.take(is_scattered)
        has_shifted, small_shift = _shift(trusted, *scattered)
        ratio = _common_ratio(trusted, *scattered) if is_scattered.any() else 1.0
        near = FACTORS[np.abs(np.log(ratio / FACTORS)) < _UNIT_TOLERANCE]
        units = near[errors.spreads_moved(trusted, expected, near) >= _LEAST_UNIT_SPREADS]
        drift = 0.0 if len(units) else small_shift
        expected = expected._replace(value=expected.value + drift)

        candidates = FACTORS if len(units) else np.r_[FACTORS, ratio]
        is_plain = errors.spreads_moved(trusted, expected, candidates) > _MOST_DRIFT_SPREADS
        mixture = mixture.with_fitted_shares(values, expected)
        tried = np.r_[units, candidates[is_plain]]
        factors = errors.common_factors(mixture, values, expected, tried)
        mixture = mixture.with_parts(mixture.defaults, factors).with_fitted_shares(values, expected)
        rate = rates.rate_of_batch(special.expit(mixture.log_odds(values, expected)))
        unrelated = errors.most_unrelated(mixture, values, expected)
        return cls(mixture, rate, unrelated, drift, ratio if has_shifted else 1.0)

    def adjusted(self, expected: Expected) -> Expected:
        return expected._replace(value=expected.value + self.drift)


def _defaults(trusted: Mixture, values: Array, expected: Expected) -> Array:
    """The values that the batch repeats far more often than the reference expects of these rows."""
    defaults = list(trusted.defaults)
    for value, chances in zip(trusted.repeated, expected.repeats.T, strict=True):
        n_rows, n_expected = int(np.sum(values == value)), chances.sum()
        drift = _DRIFT_OF_A_REPEAT * min(n_expected, len(values) - n_expected)
        n_allowed = min(n_expected + drift, len(values))
        if stats.binom.sf(n_rows - 1, len(values), n_allowed / len(values)) < rates.BY_CHANCE:
            defaults.append(value)
    for repeat in Repeat.among(values, least_other_rows=0):
        is_far = np.median(trusted.surprise(values, expected)[values == repeat.value]) > 1
        n_rows = np.sum(values == repeat.value)
        if repeat.value not in trusted.repeated and is_far and n_rows >= _LEAST_DEFAULT_ROWS:
            defaults.append(repeat.value)
    return np.unique(defaults)


def _common_ratio(mixture: Mixture, values: Array, expected: Expected) -> float:
    """The median ratio of label to expected value, to three digits. It is 1 where signs differ."""
    predicted = mixture.scale.back(expected.value)
    ratio = np.median(np.divide(values, predicted, np.ones(len(values)), where=predicted != 0))
    return float(f"{ratio:.3g}") if 0 < ratio < np.inf else 1.0


def _shift(mixture: Mixture, values: Array, expected: Expected) -> tuple[bool, float]:
    """Whether the labels have shifted, by the sign test; and by how much, if that is small beside their spread."""
    gaps = mixture.scale(values) - expected.value
    if not len(gaps) or stats.binomtest(int(np.sum(gaps > 0)), len(gaps)).pvalue >= rates.BY_CHANCE:
        return False, 0.0
    spreads = abs(np.median(gaps / mixture.spread(expected)))
    is_small = _LEAST_DRIFT_SPREADS <= spreads <= _MOST_DRIFT_SPREADS
    return True, float(np.median(gaps)) if is_small else 0.0
