"""Wrong values in a numeric label: those of other rows, wrong units and defaults.

Each row's value and spread are predicted without it. A label is then either a Student t around the
prediction, or an error: drawn from the labels' own density or from a wide Cauchy, or a default. An error that lies
within the row's spread cannot be seen, and is not counted.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize, special, stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import Evidence
from gx_label_noise.detectors.consensus.model import Features
from gx_label_noise.detectors.consensus.rates import NoiseRate, mixing_error, widened
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.detectors.smoothing.folds import Folds
from gx_label_noise.detectors.smoothing.smoothers import Forest, Smoothers, Training

_FACTORS = (10, 100, 1000, 1e6, 2.2046, 2.54, 1.609, 3.281, 12, 60)
_UNUSUAL_FACTOR = 4.0
"""How much less likely, as a log, a factor is than a power of ten."""
_TAILS, _HEAVY_TAILS, _LIGHT_TAILS = 5, 3, 10
"""Degrees of freedom: for the estimate, and for the two ends of its interval."""
_VISIBLE = 2.5
_AT_A_POINT = 10.0
"""The density that stands for a point mass."""
_PASSES = 3
_INFORMED_Z = 3.3
_GRID = np.linspace(-12, 12, 961)


@dataclass(frozen=True)
class Scale:
    """asinh where that makes the labels more symmetric, then centred and scaled robustly."""

    bend: float | None
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, values: Array) -> "Scale":
        typical = float(np.median(np.abs(values[values != 0])))

        def skew(bend: float | None) -> float:
            low, middle, high = cls(bend)(np.quantile(values, [0.1, 0.5, 0.9]))
            return float(
                abs(high + low - 2 * middle) / (high - low + 1e-300) + 0.03 * (bend is not None)
            )

        bend = min([None, typical, typical / 10], key=skew)
        bent = cls(bend)(values)
        spread = (
            np.ptp(np.quantile(bent, [0.16, 0.84])) / 2 or np.abs(bent - np.median(bent)).mean()
        )
        return cls(bend, float(np.median(bent)), float(spread))

    def __call__(self, values: Array) -> Array:
        bent = values if self.bend is None else np.arcsinh(values / self.bend)
        return np.asarray(np.clip((bent - self.centre) / self.unit, -1e12, 1e12))

    def back(self, scaled: Array) -> Array:
        bent = scaled * self.unit + self.centre
        return np.asarray(
            bent if self.bend is None else np.sinh(np.clip(bent, -600, 600)) * self.bend
        )


class Expected(NamedTuple):
    """Each row's predicted value and spread, on the scale."""

    value: Array
    spread: Array


@dataclass(frozen=True, eq=False)
class Mixture:
    """`shares` are those of right labels, of other rows' values, of wild ones and of `defaults`."""

    density: Array
    defaults: Array
    tails: float
    width: float
    shares: Array

    @classmethod
    def fit(cls, scaled: Array, expected: Expected, tails: float) -> "Mixture":
        """By expectation-maximisation."""
        counts = np.histogram(scaled, len(_GRID), (_GRID[0], _GRID[-1]))[0] / len(scaled)
        step = _GRID[1] - _GRID[0]
        density = ndimage.gaussian_filter1d(counts, 0.9 * len(scaled) ** -0.2 / step) / step
        found = cls(density, _defaults(scaled), tails, 1.0, np.array([0.95, 0.02, 0.02, 0.01]))
        squared = ((scaled - expected.value) / expected.spread) ** 2
        for _ in range(25):
            parts = special.softmax(found.log_parts(scaled, expected), axis=0)
            pull = (tails + 1) / (tails + squared / found.width**2)
            width = np.sqrt(np.average(pull * squared, weights=parts[0] + 1e-12))
            found = replace(
                found, width=max(width, 0.3), shares=(parts.sum(axis=1) + 0.5) / (len(scaled) + 2)
            )
        return found

    def distance(self, scaled: Array, expected: Expected) -> Array:
        return np.asarray(np.abs(scaled - expected.value) / (self.width * expected.spread))

    def log_parts(self, scaled: Array, expected: Expected) -> Array:
        distance = self.distance(scaled, expected)
        right = stats.t.logpdf(distance, self.tails) - np.log(self.width * expected.spread)
        visible = -np.logaddexp(0, -6 * np.log(distance / _VISIBLE + 1e-9))
        swapped = np.log(np.interp(scaled, _GRID, self.density, 0, 0) + 1e-30)
        default = np.where(np.isin(scaled, self.defaults), np.log(_AT_A_POINT), -np.inf)
        wild = -np.log(np.pi * 3 * (1 + (scaled / 3) ** 2))
        return np.asarray(
            np.log(self.shares)[:, None]
            + [right, swapped + visible, wild + visible, default + visible]
        )

    def log_odds(self, scaled: Array, expected: Expected) -> Array:
        right, *wrong = self.log_parts(scaled, expected)
        return np.asarray(special.logsumexp(wrong, axis=0) - right)


def _defaults(scaled: Array) -> Array:
    """The lowest or highest value, if a few rows repeat it and it stands apart from the rest, as 0 or 999 may."""
    values, counts = np.unique(scaled, return_counts=True)
    gaps = np.diff(values)
    if len(gaps) < 10:
        return values[:0]
    stands_apart = gaps[[0, -1]] > max(5 * np.median(gaps), 0.1)
    return np.asarray(
        values[[0, -1]][
            stands_apart & (counts[[0, -1]] >= 3) & (counts[[0, -1]] <= 0.2 * len(scaled))
        ]
    )


@dataclass(frozen=True, eq=False)
class Regression:
    """A blend of smoothers for the value, and a forest for the size of its residual."""

    smoothers: Smoothers
    blend: Array
    sizes: Forest
    floor: float

    @classmethod
    def fit(cls, training: Training, floor: float) -> "Regression":
        smoothers, root = Smoothers(training, leaf=2, tried=0.7), np.sqrt(training.weights)
        each, scaled = smoothers(training.X, training.folds)[:, 0], training.targets[:, 0]
        centre = training.mean[0]
        blend = optimize.nnls((each - centre) * root[:, None], (scaled - centre) * root)[0]
        value = centre + (each - centre) @ blend
        residuals = np.abs(scaled - value)
        residuals = np.minimum(residuals, 8 * np.median(residuals) + floor)
        beside = replace(training, X=np.c_[training.X, value], targets=residuals[:, None])
        return cls(smoothers, np.r_[blend, centre], Forest(beside, 10, 15), floor)

    def __call__(self, X: Array, folds: Array) -> Expected:
        centre = self.blend[-1]
        value = centre + (self.smoothers(X, folds)[:, 0] - centre) @ self.blend[:-1]
        size = 0.85 * self.sizes(np.c_[X, value], folds)[:, 0] + 0.15 * self.sizes.mean[0]
        return Expected(value, np.hypot(size, self.floor))


class NumberEvidence(NamedTuple):
    """`factor` is what a label seems to have been multiplied by, or NaN. `spread` is in its units."""

    evidence: Evidence
    log_ratio: Array
    expected: Array
    spread: Array
    factor: Array


@dataclass(frozen=True, eq=False)
class NumberNoise:
    """Fitted on some rows, it judges any."""

    folds: Folds
    scale: Scale
    regression: Regression
    mixture: Mixture
    noise_rate: NoiseRate

    @classmethod
    def fit(
        cls, features: Features, values: Array, *, random_state: int = 0, n_jobs: int | None = None
    ) -> "NumberNoise":
        """`values` are finite, and not all equal."""
        folds, rows = Folds.of(features, values, random_state, n_jobs)
        X, fold_of = (part[rows] for part in folds.place(features))
        scale = Scale.of(values)
        scaled = scale(values[rows])
        # Rounded labels, such as ratings, differ by a step without being wrong.
        floor = max(0.3 * float(np.median(np.diff(np.unique(scale(values))))), 0.005)
        weights = 1 / (1 + (scaled / 4) ** 4)
        with one_blas_thread():
            for _ in range(_PASSES if len(rows) <= 5000 else _PASSES - 1):
                training = Training(
                    X, fold_of, np.clip(scaled, -30, 30)[:, None], weights, random_state, n_jobs
                )
                regression = Regression.fit(training, floor)
                expected = regression(X, fold_of)
                mixture = Mixture.fit(scaled, expected, _TAILS)
                weights = special.expit(-mixture.log_odds(scaled, expected)).round(3)
        return cls(folds, scale, regression, mixture, _rate(scaled, expected, mixture))

    def judge(self, features: Features, values: Array) -> NumberEvidence:
        with one_blas_thread():
            expected = self.regression(*self.folds.place(features))
        scaled = self.scale(values)
        log_odds = self.mixture.log_odds(scaled, expected)
        score, distance = special.expit(log_odds), self.mixture.distance(scaled, expected)
        support = (1 - score) / (1 + (distance / _VISIBLE) ** 4)
        never = np.zeros(len(values), bool)
        firm_score = score * self.noise_rate.known
        evidence = Evidence(score, firm_score, never, np.zeros(len(values), int), never, support)
        reach = _VISIBLE * self.mixture.width * expected.spread
        spread = (
            self.scale.back(expected.value + reach) - self.scale.back(expected.value - reach)
        ) / 2
        log_ratio = log_odds - special.logit(np.clip(self.noise_rate.estimate, 1e-4, 0.5))
        factor = np.full(len(values), np.nan)
        far = np.flatnonzero(distance > _VISIBLE)
        factor[far] = self._factors(
            values[far], Expected(expected.value[far], expected.spread[far])
        )
        return NumberEvidence(evidence, log_ratio, self.scale.back(expected.value), spread, factor)

    def _factors(self, values: Array, expected: Expected) -> Array:
        """The factor that best brings each value back near its expected one, if any does."""
        factors = np.array([*_FACTORS, *(1 / factor for factor in _FACTORS)])
        distances = self.mixture.distance(self.scale(values / factors[:, None]), expected)
        unusual = np.abs(np.log10(factors) - np.log10(factors).round()) > 1e-9
        best = (distances**2 / 2 + _UNUSUAL_FACTOR * unusual[:, None]).argmin(axis=0)
        fits = distances[best, np.arange(len(values))] < 2 * _VISIBLE
        # Near zero every factor fits, and so none means anything.
        telling = self.mixture.distance(self.scale(0 * values), expected) > _VISIBLE
        closer = (
            distances[best, np.arange(len(values))]
            < self.mixture.distance(self.scale(values), expected) / 3
        )
        return np.where(fits & closer & telling, factors[best], np.nan)


def _rate(scaled: Array, expected: Expected, mixture: Mixture) -> NoiseRate:
    """The interval spans heavier and lighter tails for right labels, which the data hardly tell apart."""
    scores = special.expit(mixture.log_odds(scaled, expected))
    ranks = stats.rankdata([scaled, expected.value], axis=1)
    association = np.corrcoef(ranks)[0, 1] if np.ptp(ranks, axis=1).all() else 0.0
    if association * np.sqrt(len(scaled)) < _INFORMED_Z:
        return NoiseRate(float(scores.mean()), 0.0, 1.0, False)
    heavy, light = (
        special.expit(Mixture.fit(scaled, expected, tails).log_odds(scaled, expected)).mean()
        for tails in (_HEAVY_TAILS, _LIGHT_TAILS)
    )
    estimate, error = scores.mean(), mixing_error(len(scores), scores.sum(), scores @ scores)
    return widened(
        estimate,
        max(estimate - heavy, 0) + error,
        max(light - estimate, 0) + error + 0.5 / len(scores),
    )
