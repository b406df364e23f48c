"""Judging numbers: by a table's own rows, or by a trusted table."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.numbers.detector import NumberEvidence, NumberNoise, NumberPredictor
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.numbers.transfer import NumberTransfer
from gx_label_noise.detectors.rates import NoiseRate, moved_to
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.judging import Batch, Fit, Judge, Judgement, Knowledge
from gx_label_noise.kinds.numbers.format import numbers_in
from gx_label_noise.results.findings import Finding
from gx_label_noise.saving import saved

_LEAST_ROWS_IN_A_UNIT = 3
"""Fewer suspects with one factor may be a coincidence, and get no finding of their own."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _NumberJudge(Judge):
    """`decimals` are those that the labels are written with. Proposals are rounded to them."""

    decimals: int
    noise_rate: NoiseRate
    method: str | None = "regression"

    @abstractmethod
    def _evidence(self, features: Features, values: Array) -> NumberEvidence: ...

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        evidence = self._evidence(features, numbers_in(labels))
        proposal = evidence.expected.round(self.decimals)
        judgement = Judgement.of_log_odds(
            evidence.log_odds, self.noise_rate, evidence.support, proposal
        )
        factor = np.where(judgement.score > DOUBTFUL_ABOVE, evidence.factor, np.nan)
        return judgement._replace(suggests=~judgement.suggests, details={"unit_factor": factor})


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberFit(_NumberJudge, Fit):
    detector: NumberNoise

    @classmethod
    def of(cls, training: TrainingRows, values: Array, settings: Settings) -> "NumberFit":
        features = training.for_detector()
        detector = NumberNoise.fit(
            features, values, random_state=settings.random_state, n_jobs=settings.n_jobs
        )
        mixture, expected = detector.predictor.mixture, detector.expected(features, values)
        evidence = NumberEvidence.of(mixture, values, expected)
        rate = moved_to(detector.noise_rate, special.expit(evidence.log_odds).mean())
        return cls(
            format=training.layout.format,
            detector=detector,
            decimals=_decimals(values),
            noise_rate=rate,
            loss=float(np.minimum((mixture.scale(values) - expected.value) ** 2, 4).mean()),
            n_copies=detector.fitted.n_copies,
            findings=tuple(_findings(evidence, rate)),
        )

    def _evidence(self, features: Features, values: Array) -> NumberEvidence:
        expected = self.detector.expected(features, values)
        return NumberEvidence.of(self.detector.predictor.mixture, values, expected)

    @property
    def knowledge(self) -> "NumberKnowledge":
        return NumberKnowledge(self.detector.predictor, self.decimals)

    def rate_with_errors(
        self, features: Features, labels: pd.Series, share: float, seed: int
    ) -> float:
        """The wrong labels are other rows' values."""
        values, generator = numbers_in(labels), np.random.default_rng(seed)
        expected = self.detector.expected(features, values)
        chosen = generator.permutation(len(values)) < share * len(values)
        swapped = np.where(chosen, generator.permutation(values), values)
        return NumberTransfer.fit(
            self.detector.predictor.mixture, swapped, expected
        ).noise_rate.estimate


@saved("number knowledge", "predictor", "decimals")
@dataclass(frozen=True, eq=False)
class NumberKnowledge(Knowledge):
    """What a trusted table expects of a row, and how far right labels stray from that."""

    predictor: NumberPredictor
    decimals: int

    def judge_for(self, batch: Batch) -> Judge:
        values, expected = numbers_in(batch.labels), self.predictor.expected(batch.features)
        transfer = NumberTransfer.fit(self.predictor.mixture, values, expected)
        evidence = NumberEvidence.of(transfer.mixture, values, transfer.adjusted(expected))
        return _ReferenceJudge(
            format=batch.format,
            predictor=self.predictor,
            transfer=transfer,
            decimals=self.decimals,
            noise_rate=transfer.noise_rate,
            findings=(*_findings(evidence, transfer.noise_rate), *_on_drift(transfer, expected)),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReferenceJudge(_NumberJudge):
    predictor: NumberPredictor
    transfer: NumberTransfer

    def _evidence(self, features: Features, values: Array) -> NumberEvidence:
        expected = self.transfer.adjusted(self.predictor.expected(features))
        return NumberEvidence.of(self.transfer.mixture, values, expected)


def _decimals(values: Array) -> int:
    """The fewest decimals that nine labels in ten are written with."""
    fitting = (n for n in range(15) if np.mean(np.isclose(values, values.round(n), 1e-7, 0)) > 0.9)
    return next(fitting, 15)


def _two_digits(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def _findings(evidence: NumberEvidence, rate: NoiseRate) -> Iterator[Finding]:
    message = (
        "Only errors larger than a row's own spread are counted: typically "
        f"{_two_digits(np.median(evidence.spread))} either side of its expected value."
    )
    yield Finding("visible_errors", message)
    suspect = rate.known & (special.expit(evidence.log_odds) > DEFAULT_THRESHOLD)
    factors = evidence.factor[suspect & ~np.isnan(evidence.factor)]
    for factor, count in Counter(factors.tolist()).most_common(3):
        if count >= max(_LEAST_ROWS_IN_A_UNIT, len(factors) / 5):
            message = f"{count:,} suspects are about {factor:.4g} times their expected value, as in another unit."
            yield Finding("unit_factor", message)


def _on_drift(transfer: NumberTransfer, expected: Expected) -> Iterator[Finding]:
    if transfer.drift:
        back = transfer.mixture.scale.back
        shift = np.median(back(transfer.adjusted(expected).value) - back(expected.value))
        message = (
            f"The labels have drifted: they are typically {_two_digits(abs(shift))} "
            f"{'above' if shift > 0 else 'below'} what the reference expects. That is within a row's "
            "own spread, and is not counted as wrong labels."
        )
        yield Finding("label_drift", message)
