"""The consensus method, fitted on a table's own classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.detectors import corrupt_labels
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.model import Consensus
from gx_label_noise.detectors.consensus.transfer import Transfer
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import moved_to
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.classes.judge import ClassJudge
from gx_label_noise.kinds.classes.reference import ClassKnowledge
from gx_label_noise.kinds.classes.rows import ClassRows
from gx_label_noise.kinds.judging import Fit, Judgement
from gx_label_noise.results.plain import plain_value
from gx_label_noise.tables.classes import by_class
from gx_label_noise.wording import name_some


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassFit(Fit, ClassJudge):
    """The fitted consensus, with what it made of its own training rows.

    Attributes:
        rare_classes: The table's classes that have too few rows to be judged.
        scores, likeliest: Each training row's score, and the code of the class that it most
            resembles before its label is seen.
        disagrees: Whether its features speak against its label.
    """

    detector: Consensus
    rare_classes: list[object]
    scores: Array
    likeliest: Array
    disagrees: Array

    @classmethod
    def of(cls, training: ClassRows, settings: Settings) -> "ClassFit":
        classes, codes, features = training.classes, training.codes, training.for_detector()
        if len(absent := np.setdiff1d(np.arange(len(classes)), codes)):
            raise LabelAuditError(
                f"No row of class {name_some(classes.values[absent].tolist())} has a feature "
                "value. Add features, or filter those rows out.",
                "no_features",
            )
        detector = Consensus.fit(features, codes, **settings._asdict())
        evidence, log_ratio, likeliest = detector.judge(features, codes)
        judged = classes.values.tolist()
        return cls(
            format=training.layout.format,
            classes=classes,
            rare_classes=[c for c in by_class(training.census.class_counts) if c not in judged],
            detector=detector,
            noise_rate=moved_to(detector.noise_rate, evidence.score.mean()),
            scores=evidence.score,
            likeliest=likeliest,
            disagrees=log_ratio > 0,
            loss=float(np.mean(log_ratio > 0)),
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
        return ClassKnowledge(classes, rare, self.detector.predictor, self.loss)

    def rate_with_errors(
        self, features: Features, labels: pd.Series, share: float, seed: int
    ) -> float:
        codes, own = self.classes.codes(labels), np.arange(len(self.classes))
        probabilities = self.detector.held_out(features, codes)
        flipped = corrupt_labels(codes, share, random_state=seed)
        shares = self.detector.predictor.class_shares
        return Transfer(probabilities, shares, own, flipped, len(own)).noise_rate.estimate
