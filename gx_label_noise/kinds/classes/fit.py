"""The consensus method, fitted on a table's own classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import by_class
from gx_label_noise.data.values import plain_value
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD
from gx_label_noise.detectors.cleaning import corrupt_labels
from gx_label_noise.detectors.consensus.detector import Consensus
from gx_label_noise.detectors.consensus.noise_model import Transfer
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import Baseline, moved_to
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.classes.judge import ClassJudge
from gx_label_noise.kinds.classes.reference import ClassKnowledge
from gx_label_noise.kinds.classes.rows import ClassRows
from gx_label_noise.kinds.judging import Fit, Judgement

_LOST_SHARE = 0.4
"""If more of a class is contradicted, the features cannot tell it apart, and its labels are not to blame."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassFit(Fit, ClassJudge):
    """The fitted consensus, with what it made of its own training rows.

    Attributes:
        rare_classes: The table's classes that have too few rows to be judged.
        likeliest: The code of the class that each training row most resembles before its label is seen.
        label_chances: The chance that such a row has the label that it has, rightly or not.
    """

    detector: Consensus
    rare_classes: list[object]
    likeliest: Array
    label_chances: Array

    @classmethod
    def of(cls, training: ClassRows, settings: Settings) -> "ClassFit":
        classes, codes, features = training.classes, training.codes, training.for_detector()
        detector = Consensus.fit(
            features,
            codes,
            classifier=settings.classifier,
            random_state=settings.random_state,
            n_jobs=settings.n_jobs,
        )
        evidence, log_ratio, likeliest = detector.judge(features, codes)
        judged, disagrees = classes.values.tolist(), log_ratio > 0
        is_lost = np.bincount(codes, disagrees) > _LOST_SHARE * np.bincount(codes)
        return cls(
            format=training.layout.format,
            classes=classes,
            rare_classes=[c for c in by_class(training.census.class_counts) if c not in judged],
            detector=detector,
            noise_rate=moved_to(detector.noise_rate, evidence.score.mean()),
            likeliest=likeliest,
            label_chances=(detector.held_out(features, codes) * detector.transition.T[codes]).sum(
                axis=1
            ),
            losses=disagrees * 1.0,
            blind_loss=training.chance_error,
            blamed=(evidence.score > DEFAULT_THRESHOLD) & ~is_lost[codes],
            n_copies=detector.fitted.n_copies,
        )

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        codes = self.classes.codes(labels)
        evidence, log_ratio, _ = self.detector.judge(features, codes)
        return self._judgement(evidence, codes, log_ratio)

    @property
    def knowledge(self) -> ClassKnowledge:
        classes, rare = (
            list(map(plain_value, c)) for c in (self.classes.values, self.rare_classes)
        )
        predictor, transition = self.detector.predictor, self.detector.transition
        return ClassKnowledge(classes, rare, predictor, float(self.losses.mean()), transition)

    def baseline(self, features: Features, labels: pd.Series) -> Baseline:
        codes, knowledge = self.classes.codes(labels), self.knowledge
        chances = knowledge.label_chances(self.detector.held_out(features, codes))
        # Each row's wrong label is the first of the other classes to finish an exponential race.
        times = np.random.default_rng(0).exponential(size=chances.shape) / knowledge.shares
        times[np.arange(len(codes)), codes] = np.inf
        return Baseline.of(
            *(knowledge.misfit(chances, each) for each in (codes, times.argmin(axis=1)))
        )

    def rate_with_errors(
        self, features: Features, labels: pd.Series, share: float, seed: int
    ) -> float:
        codes, own = self.classes.codes(labels), np.arange(len(self.classes))
        probabilities = self.detector.held_out(features, codes)
        flipped = corrupt_labels(codes, share, random_state=seed)
        shares = self.detector.predictor.class_shares
        return Transfer(probabilities, shares, own, flipped, len(own)).noise_rate.estimate
