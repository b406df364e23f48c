"""Judging a batch's classes by a trusted table's.

Drift is kept apart from noise: classes that the reference lacks are not assessed, and the classes'
shares are estimated afresh.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from gx_label_noise.data.classes import Classes, by_class, class_key, label_keys, typed_like
from gx_label_noise.data.labels import Census, LabelFormat
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.detector import Predictor
from gx_label_noise.detectors.consensus.noise_model import Transfer
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import BY_CHANCE, Z_90, Misfit
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.classes.judge import ClassJudge
from gx_label_noise.kinds.judging import Batch, JudgedBatch, Judgement, Knowledge
from gx_label_noise.results.findings import Finding, Reading
from gx_label_noise.saving import saved
from gx_label_noise.wording import count_of, name_some, not_assessed

_MIX_BY_CHANCE = 0.02
"""The share of batches like the reference in which some class may seem too common."""
_MIX_VARIANCE = 1.5
"""The reference's own shares are a sample too, and add about half of a batch's variance."""
_CHANGED_MIX = 0.1
"""The share of rows that must have moved between classes before a change of mix is worth a finding."""


@saved("class knowledge", "classes", "rare_classes", "predictor", "contradicted", "transition")
@dataclass(frozen=True, eq=False)
class ClassKnowledge(Knowledge):
    """What a trusted table's classes look like.

    Attributes:
        classes, rare_classes: The classes that it can predict, and those with too few rows for that.
        contradicted: The share of its own labels that the features speak against.
        transition: The chance that a row which looks like each class has each label there. A model that
            was saved before format 3 has none.
    """

    classes: list[Any]
    rare_classes: list[Any]
    predictor: Predictor
    contradicted: float
    transition: Array | None

    @property
    def sizes(self) -> list[str]:
        return [count_of(len(self.classes), "class")]

    def label_chances(self, probabilities: Array) -> Array:
        """Trusted labels are right, so what its own fit took for noise is overlap."""
        return probabilities if self.transition is None else probabilities @ self.transition

    @property
    def shares(self) -> Array:
        return self.label_chances(self.predictor.class_shares)

    def misfit(self, chances: Array, codes: Array) -> Misfit:
        """A wrong label is any other class, in proportion to the classes' shares. `codes` are its own."""
        shares, own = self.shares, chances[np.arange(len(codes)), codes]
        if_wrong = shares[codes] * (chances @ (1 / (1 - shares)) - own / (1 - shares[codes]))
        return Misfit.of(np.log(if_wrong.clip(1e-12) / own.clip(1e-12)), own)

    def with_names(self, name_of: Mapping[str, str]) -> "ClassKnowledge":
        if not set(map(class_key, self.classes)).isdisjoint(name_of.values()):
            return self
        classes, rare = (
            [name_of.get(class_key(value), value) for value in values]
            for values in (self.classes, self.rare_classes)
        )
        return replace(self, classes=classes, rare_classes=rare)

    def can_judge(self, labels: pd.Series, format: LabelFormat, census: Census) -> Array:
        return Classes(self._in_values_of(census)).codes(labels) >= 0

    def judge_for(self, batch: Batch) -> JudgedBatch:
        values = self._in_values_of(batch.census)
        classes = Classes(values)
        own, codes = classes.codes(pd.Series(values, dtype=object)), classes.codes(batch.labels)
        chances = self.label_chances(
            self.predictor.class_probabilities(batch.features, batch.n_jobs)
        )
        transfer = Transfer(chances, self.shares, own, codes, len(classes))
        on_unknown, readings = self._unknown_classes(batch)
        given = np.argsort(own)[codes]
        judge = _ReferenceJudge(
            format=batch.format,
            classes=classes,
            knowledge=self,
            transfer=transfer,
            n_jobs=batch.n_jobs,
            noise_rate=transfer.noise_rate,
            readings=(*readings, *self._unexpected_mix(chances, given)),
            findings=(*on_unknown, *self._changed_mix(transfer, len(batch.labels))),
        )
        return JudgedBatch(
            judge, transfer.judge(chances, codes)[0].score, self.misfit(chances, given)
        )

    def _in_values_of(self, census: Census) -> list[Any]:
        """The classes as a batch's own values. They match by text, since a file's "1" is a table's 1."""
        own = list(by_class(census.class_counts))
        value_of = {class_key(value): value for value in own}
        keys = list(map(class_key, self.classes))
        if not value_of.keys() & set(keys):
            raise LabelAuditError(
                f"The reference's classes ({name_some(self.classes)}) are not the batch's "
                f"({name_some(own)}). Spell them alike, or add those to the reference.",
                "unassessed",
            )
        return [value_of.get(key, typed_like(own, key)) for key in keys]

    def _unknown_classes(self, batch: Batch) -> tuple[list[Finding], list[Reading]]:
        """The findings on classes that cannot be judged, and the reading that some are wrong labels."""
        known, rare = (set(map(class_key, values)) for values in (self.classes, self.rare_classes))
        counts = {class_key(value): n for value, n in by_class(batch.census.class_counts).items()}
        findings, labels = [], label_keys(batch.every_label)
        if too_few := sorted(counts.keys() & rare):
            message = f"The reference has too few rows to judge the class {name_some(too_few)}."
            findings.append(Finding("small_classes", message))

        new = sorted(counts.keys() - known - rare)
        alike = [c for c in new if c in labels and np.median(batch.remoteness[labels == c]) <= 0]
        if new:
            message = (
                not_assessed(
                    sum(counts[name] for name in new), "row", f"of the new class {name_some(new)}"
                )
                + " The reference lacks it. If it is real, add it there."
            )
            if alike:
                message += (
                    f" The rows of {name_some(alike)} look like the reference's own, so it may be a "
                    "wrong or renamed label."
                )
            findings.append(Finding("unknown_classes", message))
        if not alike:
            return findings, []
        # Those rows are not judged, so the interval spans them already.
        share = sum(counts[name] for name in alike) / sum(counts.values())
        return findings, [
            Reading(code="unknown_classes", why=message, low=0, high=0, unverified=share)
        ]

    def _unexpected_mix(self, chances: Array, codes: Array) -> Iterator[Reading]:
        """Labels that moved to a common class fit well one by one. Only their number shows it."""
        excess = np.bincount(codes, minlength=len(self.classes)) - chances.sum(axis=0)
        error = np.sqrt((chances * (1 - chances)).sum(axis=0) * _MIX_VARIANCE + 1)
        is_too_common = excess > -special.ndtri(_MIX_BY_CHANCE / len(excess)) * error
        if is_too_common.any():
            why = (
                f"More rows have the label {name_some(list(compress(self.classes, is_too_common)))} than the "
                "reference expects of them. That is a change of mix, or a default."
            )
            share = float((excess + Z_90 * error)[is_too_common].sum() / len(codes))
            yield Reading(code="class_mix", why=why, low=0, high=share)

    def _changed_mix(self, transfer: Transfer, n_rows: int) -> Iterator[Finding]:
        """By the classes that the rows really have, so that wrong labels do not look like it."""
        before, now = self.shares, transfer.true_shares
        statistic = n_rows * ((now - before) ** 2 / before).sum() * (1 - self.contradicted) ** 2
        moved = np.abs(now - before).sum() / 2
        if moved > _CHANGED_MIX and stats.chi2.sf(statistic, len(now) - 1) < BY_CHANCE:
            most = int(np.argmax(now - before))
            message = (
                f"The mix of classes has changed: {name_some([self.classes[most]])} seems to be {now[most]:.0%} of "
                f"the rows, and {before[most]:.0%} of the reference's. That is not counted as wrong labels."
            )
            yield Finding("class_mix", message)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReferenceJudge(ClassJudge):
    knowledge: ClassKnowledge
    transfer: Transfer
    n_jobs: int | None

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        codes = self.classes.codes(labels)
        probabilities = self.knowledge.predictor.class_probabilities(features, self.n_jobs)
        evidence, log_ratio = self.transfer.judge(
            self.knowledge.label_chances(probabilities), codes
        )
        sureness = probabilities.max(axis=1)
        doubt = sureness - (probabilities * (self.transfer.own == codes[:, None])).sum(axis=1)
        return self._judgement(evidence, codes, log_ratio)._replace(doubt=doubt, sureness=sureness)
