"""Judging numbers: by a table's own rows, or by a trusted table."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.numbers.detector import (
    NumberEvidence,
    NumberNoise,
    NumberPredictor,
    NumberTransfer,
)
from gx_label_noise.detectors.numbers.errors import is_power_of_ten
from gx_label_noise.detectors.numbers.mixture import VISIBLE_SPREADS, Mixture
from gx_label_noise.detectors.numbers.regression import Expected
from gx_label_noise.detectors.numbers.start import normal_scores
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate, moved_to
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.judging import Batch, Fit, Judge, JudgedBatch, Judgement, Knowledge
from gx_label_noise.kinds.numbers.format import numbers_in
from gx_label_noise.kinds.numbers.readings import (
    batch_readings,
    gap_reading,
    pile_finding,
    pile_reading,
    spread_reading,
)
from gx_label_noise.results.findings import Finding
from gx_label_noise.saving import saved
from gx_label_noise.wording import agreeing, count_of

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
        values = numbers_in(labels)
        evidence = self._evidence(features, values)
        proposal = evidence.expected.round(self.decimals)
        # A label in another unit still holds the right value. A power of ten keeps its digits.
        converted = values / evidence.factor
        keeps_digits = is_power_of_ten(evidence.factor)
        converted = np.where(
            keeps_digits & (self.decimals > 0), converted.round(12), converted.round(self.decimals)
        )
        proposal = np.where(np.isnan(converted) | (evidence.log_odds < 0), proposal, converted)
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
            features,
            values,
            real_values=settings.real_values,
            random_state=settings.random_state,
            n_jobs=settings.n_jobs,
        )
        mixture, expected = detector.predictor.mixture, detector.expected(features, values)
        evidence = NumberEvidence.of(mixture, values, expected, detector.most_unrelated)
        rate = moved_to(detector.noise_rate, special.expit(evidence.log_odds).mean())
        piles = detector.piles if rate.known else []
        gap = gap_reading(features.matrix, values, rate, settings.real_values)
        losses, blind_loss = _losses(values, evidence.expected)
        return cls(
            format=training.layout.format,
            detector=detector,
            decimals=_decimals(values),
            noise_rate=rate,
            readings=(
                *(pile_reading(rate, each) for each in piles if not each.is_sure),
                *gap,
                *spread_reading(rate, detector.most_unrelated),
            ),
            losses=losses,
            blind_loss=blind_loss,
            blamed=evidence.log_odds > 0,
            shows_cause=any(d.is_sure for d in detector.piles)
            or any(is_power_of_ten(mixture.factors)),
            n_copies=detector.fitted.n_copies,
            findings=(
                *_findings(mixture, evidence, rate),
                *(pile_finding(rate, each) for each in piles),
                *(Finding(each.code, each.why) for each in gap),
            ),
        )

    def _evidence(self, features: Features, values: Array) -> NumberEvidence:
        expected = self.detector.expected(features, values)
        return NumberEvidence.of(
            self.detector.predictor.mixture, values, expected, self.detector.most_unrelated
        )

    @property
    def knowledge(self) -> "NumberKnowledge":
        return NumberKnowledge(self.detector.predictor, self.decimals)

    def baseline(self, features: Features, labels: pd.Series) -> Baseline:
        values, mixture = numbers_in(labels), self.detector.predictor.mixture
        expected, others = self.detector.expected(features, values), np.roll(values, 1)
        differs = others != values
        wrong = _misfit(mixture, others[differs], expected.take(differs))
        return Baseline.of(_misfit(mixture, values, expected), wrong)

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

    def judge_for(self, batch: Batch) -> JudgedBatch:
        values, expected = numbers_in(batch.labels), self.predictor.expected(batch.features)
        transfer = NumberTransfer.fit(self.predictor.mixture, values, expected)
        evidence = NumberEvidence.of(
            transfer.mixture, values, transfer.adjusted(expected), transfer.most_unrelated
        )
        judge = _ReferenceJudge(
            format=batch.format,
            predictor=self.predictor,
            transfer=transfer,
            decimals=self.decimals,
            noise_rate=transfer.noise_rate,
            readings=tuple(batch_readings(transfer, self.predictor.mixture, values)),
            findings=(
                *_findings(transfer.mixture, evidence, transfer.noise_rate),
                *_on_drift(transfer, expected),
            ),
        )
        misfit = _misfit(self.predictor.mixture, values, transfer.adjusted(expected))
        return JudgedBatch(judge, special.expit(evidence.log_odds), misfit)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReferenceJudge(_NumberJudge):
    predictor: NumberPredictor
    transfer: NumberTransfer

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        trusted, expected = self.predictor.mixture, self.predictor.expected(features)
        surprise = trusted.surprise(numbers_in(labels), self.transfer.adjusted(expected))
        doubt = 1 - 1 / (1 + (surprise / VISIBLE_SPREADS) ** 4)
        sureness = 1 / (1 + trusted.spread(expected))
        return super().judge(features, labels)._replace(doubt=doubt, sureness=sureness)

    def _evidence(self, features: Features, values: Array) -> NumberEvidence:
        expected = self.transfer.adjusted(self.predictor.expected(features))
        return NumberEvidence.of(
            self.transfer.mixture, values, expected, self.transfer.most_unrelated
        )


def _misfit(trusted: Mixture, values: Array, expected: Expected) -> Misfit:
    """A wrong label is another row's value, or a wild one."""
    right, swapped, wild, *_ = replace(trusted, counts_hidden=True).log_densities(values, expected)
    support = 1 / (1 + (trusted.surprise(values, expected) / VISIBLE_SPREADS) ** 4)
    return Misfit.of(np.logaddexp(swapped, wild) - right, support)


def _decimals(values: Array) -> int:
    """The fewest decimals that nine labels in ten are written with."""
    fitting = (n for n in range(15) if np.mean(np.isclose(values, values.round(n), 1e-7, 0)) > 0.9)
    return next(fitting, 15)


def _two_digits(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def _findings(mixture: Mixture, evidence: NumberEvidence, rate: NoiseRate) -> Iterator[Finding]:
    message = (
        "Only errors larger than a row's own spread are counted: typically "
        f"{_two_digits(np.median(evidence.spread))} either side of its expected value."
    )
    yield Finding("visible_errors", message)
    suspect = rate.known & (special.expit(evidence.log_odds) > DEFAULT_THRESHOLD)
    factors = evidence.factor[suspect & ~np.isnan(evidence.factor)]
    for factor, count in Counter(factors.tolist()).most_common(3):
        is_likely = factor in mixture.factors or is_power_of_ten(factor)
        if is_likely and count >= max(_LEAST_ROWS_IN_A_UNIT, suspect.sum() / 5):
            message = (
                f"{count_of(count, 'suspect')} {agreeing(count, 'is', 'are')} about {factor:.4g} times the "
                "expected value, as in another unit."
            )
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


def _losses(values: Array, expected: Array) -> tuple[Array, float]:
    """Each row's loss, and a blind guess's. They compare ranks, which no wrong unit can stretch."""
    distinct, first = np.unique(values, return_index=True)
    scores = normal_scores(values)
    losses = np.minimum((scores - np.interp(expected, distinct, scores[first])) ** 2 / 2, 1)
    return losses, float(np.minimum((scores - np.median(scores)) ** 2 / 2, 1).mean())
