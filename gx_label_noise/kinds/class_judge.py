"""Judging classes: by a table's own rows, or by a trusted table's.

Against a trusted table, drift is kept apart from noise: classes that it lacks are not assessed, and
the classes' shares are estimated afresh.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from gx_label_noise.data import classes as class_labels
from gx_label_noise.data.classes import Census, Classes, class_key, label_keys, typed_like
from gx_label_noise.data.values import plain_value
from gx_label_noise.detectors import rates
from gx_label_noise.detectors.arrays import Array, differ_by_chance
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, RowScores
from gx_label_noise.detectors.consensus.detector import Consensus, Predictor
from gx_label_noise.detectors.consensus.noise_model import Transfer
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.findings import AMBIGUOUS_ROWS, Finding, Reading
from gx_label_noise.kinds.base import Batch, Fit, Judge, Kind, Knowledge, findings_from
from gx_label_noise.kinds.class_leaks import errors_removed, guess_by_columns
from gx_label_noise.kinds.guess import QuickGuess
from gx_label_noise.options import Options
from gx_label_noise.saving import saved
from gx_label_noise.wording import count_of, name_some, not_assessed, percent, spell

_LOST_SHARE = 0.4
"""If more of a class is contradicted, the features cannot tell it apart, and its labels are not to blame."""
_MIX_BY_CHANCE = 0.02
"""The share of batches like the reference in which some class may seem too common."""
_MIX_VARIANCE = 1.5
"""The reference's own shares are a sample too, and add about half of a batch's variance."""
_CHANGED_MIX = 0.1
"""The share of rows that must have moved between classes before a change of mix is worth a finding."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassJudge(Judge):
    """`held_out` gives the class probabilities of rows, if it was fitted on a table's own."""

    classes: Classes
    held_out: Any = None

    @classmethod
    def of(
        cls, classes: Classes, score_codes: Callable[..., RowScores], **fields: Any
    ) -> "ClassJudge":
        """`score_codes` takes each label as its position among the classes, and gives alternatives so."""
        score = partial(_score_labels, classes, score_codes)
        return cls(classes=classes, parts=classes.values, score=score, **fields)

    def can_judge(self, labels: pd.Series, kind: Kind) -> Array:
        return self.classes.codes(labels) >= 0

    def n_judgeable(self, census: Census) -> int:
        return census.n_rows_in(self.classes)

    def corrected(self, alternative: Array, chosen: Array) -> Array:
        codes = self.classes.codes(pd.Series(chosen, dtype=object))
        return np.where(codes >= 0, self.classes.values[codes], alternative)

    @property
    def choices(self) -> list[object]:
        return list(self.classes.values)

    def count_parts(self, scores: RowScores, suspect: Array) -> Array:
        by_chance = scores.chance_score
        by_people = rates.peoples_chance(scores.score, scores.support)
        weights = None, suspect, by_chance, by_chance**2, by_people, scores.support
        sums = [np.bincount(scores.part, each, len(self.parts)) for each in weights]
        return np.column_stack(sums)

    def count_confusions(self, scores: RowScores) -> Array:
        size = len(self.parts)
        likely = self.classes.codes(pd.Series(scores.alternative, dtype=object))
        return np.bincount(scores.part * size + likely, scores.score, size**2).reshape(size, size)

    def unassessed_by_part(self, census: Census, n_assessed: Array) -> dict[str, float]:
        sizes = census.class_sizes
        codes = self.classes.codes(pd.Series(list(sizes), dtype=object))
        assessed = np.append(n_assessed, 0)[codes]
        return {spell(value): 1 - assessed[at] / n for at, (value, n) in enumerate(sizes.items())}


def _score_labels(
    classes: Classes, score_codes: Callable[..., RowScores], features: Features, labels: pd.Series
) -> RowScores:
    codes = classes.codes(labels)
    scores = score_codes(features, codes)
    return scores._replace(alternative=classes.values[scores.alternative], part=codes)


def fit_classes(training: TrainingRows, options: Options) -> Fit:
    """The consensus method, on a table's own rows."""
    classes, features = training.classes, training.for_detector()
    codes = classes.codes(training.labels)
    detector = Consensus.fit(features, codes, **options.fit_params)
    scores, chances = detector.judge(features, codes), detector.held_out(features, codes)
    rate, disagrees = detector.noise_rate.moved_to(scores.score.mean()), scores.log_ratio > 0
    by_size = detector.canonical.code_of_rank  # which settles ties
    likeliest = by_size[chances[:, by_size].round(9).argmax(axis=1)]
    noted = list(read_sole_predictors(training, disagrees, rate))
    label_chances = (chances * detector.transition.T[codes]).sum(axis=1)
    absorbed = read_absorbed_classes(classes, codes, label_chances, rate)
    findings = findings_from(noted)
    if class_labels.confuses_neighbours(classes, codes, likeliest):
        findings.append(class_labels.quantity_finding(training.layout.label))

    judged = classes.values.tolist()
    knowledge = ClassKnowledge(
        classes=list(map(plain_value, judged)),
        rare_classes=[plain_value(c) for c in training.census.class_sizes if c not in judged],
        predictor=detector.predictor,
        contradicted=float(disagrees.mean()),
        transition=detector.transition,
    )

    is_lost = np.bincount(codes, disagrees) > _LOST_SHARE * np.bincount(codes)
    judge = ClassJudge.of(
        classes,
        detector.judge,
        held_out=detector.held_out,
        noise_rate=rate,
        readings=[*noted, *absorbed],
        findings=findings,
    )
    return Fit(
        judge=judge,
        knowledge=knowledge,
        losses=disagrees * 1.0,
        blind_loss=differ_by_chance(codes),
        blamed=(scores.score > DEFAULT_THRESHOLD) & ~is_lost[codes],
        n_copies=detector.fitted.n_copies,
        baseline=partial(knowledge.baseline, chances, codes),
    )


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

    def baseline(self, probabilities: Array, codes: Array) -> Baseline:
        """From the trusted rows' held-out probabilities, and their labels."""
        chances = self.label_chances(probabilities)
        # Each row's wrong label is the first of the other classes to finish an exponential race.
        times = np.random.default_rng(0).exponential(size=chances.shape) / self.shares
        times[np.arange(len(codes)), codes] = np.inf
        return Baseline.of(self.misfit(chances, codes), self.misfit(chances, times.argmin(axis=1)))

    def with_names(self, name_of: Mapping[str, str]) -> "ClassKnowledge":
        if not set(map(class_key, self.classes)).isdisjoint(name_of.values()):
            return self
        classes = [name_of.get(class_key(value), value) for value in self.classes]
        rare = [name_of.get(class_key(value), value) for value in self.rare_classes]
        return replace(self, classes=classes, rare_classes=rare)

    def can_judge(self, labels: pd.Series, kind: Kind, census: Census) -> Array:
        return Classes(self._in_values_of(census)).codes(labels) >= 0

    def judge_for(self, batch: Batch) -> tuple[Judge, Array, Misfit]:
        values = self._in_values_of(batch.census)
        classes = Classes(values)
        own, codes = classes.codes(pd.Series(values, dtype=object)), classes.codes(batch.labels)
        probabilities = self.predictor.class_probabilities(batch.features, batch.n_jobs)
        chances = self.label_chances(probabilities)
        transfer = Transfer(chances, self.shares, own, codes, len(classes))
        given = np.argsort(own)[codes]
        on_unknown, readings = self._unknown_classes(batch)
        judge = ClassJudge.of(
            classes,
            partial(self._score, transfer, batch.n_jobs),
            noise_rate=transfer.noise_rate,
            readings=(*readings, *self._unexpected_mix(chances, given)),
            findings=(*on_unknown, *self._changed_mix(transfer, len(batch.labels))),
        )
        return judge, transfer.judge(chances, codes).score, self.misfit(chances, given)

    def _score(
        self, transfer: Transfer, n_jobs: int | None, features: Features, codes: Array
    ) -> RowScores:
        probabilities = self.predictor.class_probabilities(features, n_jobs)
        sureness = probabilities.max(axis=1)
        doubt = sureness - (probabilities * (transfer.own == codes[:, None])).sum(axis=1)
        scores = transfer.judge(self.label_chances(probabilities), codes)
        return scores._replace(doubt=doubt, sureness=sureness)

    def _in_values_of(self, census: Census) -> list[Any]:
        """The classes as a batch's own values. They match by text, since a file's "1" is a table's 1."""
        own = list(census.class_sizes)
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
        counts = {class_key(value): n for value, n in batch.census.class_sizes.items()}
        findings, labels = [], label_keys(batch.every_label)
        if too_few := sorted(counts.keys() & rare):
            message = f"The reference has too few rows to judge the class {name_some(too_few)}."
            findings.append(Finding("small_classes", message))

        new = sorted(counts.keys() - known - rare)
        alike = [c for c in new if c in labels and np.median(batch.remoteness[labels == c]) <= 0]
        if new:
            n_rows = sum(counts[name] for name in new)
            message = not_assessed(n_rows, "row", f"of the new class {name_some(new)}")
            message += " The reference lacks it. If it is real, add it there."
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
        reading = Reading(code="unknown_classes", why=message, low=0, high=0, unverified=share)
        return findings, [reading]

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
            share = float((excess + rates.Z_90 * error)[is_too_common].sum() / len(codes))
            yield Reading(code="class_mix", why=why, low=0, high=share)

    def _changed_mix(self, transfer: Transfer, n_rows: int) -> Iterator[Finding]:
        """By the classes that the rows really have, so that wrong labels do not look like it."""
        before, now = self.shares, transfer.true_shares
        statistic = n_rows * ((now - before) ** 2 / before).sum() * (1 - self.contradicted) ** 2
        moved = np.abs(now - before).sum() / 2
        if moved > _CHANGED_MIX and stats.chi2.sf(statistic, len(now) - 1) < rates.BY_CHANCE:
            most = int(np.argmax(now - before))
            message = (
                f"The mix of classes has changed: {name_some([self.classes[most]])} seems to be {now[most]:.0%} of "
                f"the rows, and {before[most]:.0%} of the reference's. That is not counted as wrong labels."
            )
            yield Finding("class_mix", message)


_LEAST_NOTED_RATE = 0.005
"""Below this rate it does not matter whether the errors may be chance."""
_CONCENTRATED = 1.5
"""A class has a place of its own if it is this many times commoner around its rows than in the table."""
_MOST_PREDICTORS = 3
"""More columns than this make enough combinations to vouch for each other."""
_MOST_TRIED = 8
"""The most important columns, among which the sole predictors are sought."""
_AS_GOOD = 0.9
"""The sole predictors must remove this share of the errors that the whole model removes."""
_LITTLE = 0.25
"""The other columns may remove at most this share of what the sole predictors do."""


def read_absorbed_classes(
    classes: Classes, codes: Array, label_chances: Array, rate: NoiseRate
) -> Iterator[Reading]:
    """A class that lost most of its rows to another still has a place of its own, where it is outnumbered.

    `label_chances` are those that each row has the label that it has, rightly or not.
    """
    sizes = np.bincount(codes)
    at_home = np.bincount(codes, label_chances) / sizes
    is_absorbed = (at_home < 0.5) & (at_home >= _CONCENTRATED * sizes / sizes.sum())
    if is_absorbed.any() and rate.known:
        lost = float(np.max(sizes * (1 / at_home - 1), where=is_absorbed, initial=0) / sizes.sum())
        why = (
            f"Most of the rows that look like {name_some(classes.values[is_absorbed].tolist())} have another "
            f"label. If that is no chance, about {percent(lost)} are wrong."
        )
        yield Reading(code=AMBIGUOUS_ROWS, why=why, low=rate.low, high=min(lost, 1.0))


def read_sole_predictors(
    training: TrainingRows, disagrees: Array, rate: NoiseRate
) -> Iterator[Reading]:
    """That 80% of the rows with a good record say yes may be chance, or 20% noise.

    Only a second source of evidence on the same rows could tell which.
    """
    matters = rate.known and rate.estimate >= _LEAST_NOTED_RATE and not training.probabilities
    if matters and training.levels and (columns := _find_sole_predictors(training, disagrees)):
        why = (
            f"Only {name_some(columns)} says anything about the label, so labels that differ among rows "
            "with the same value may be chance and not errors."
        )
        yield Reading(code="chance_or_noise", why=why, low=0.0, high=rate.high - rate.estimate)


def _find_sole_predictors(training: TrainingRows, disagrees: Array) -> list[Hashable]:
    """Up to three columns of few values that hold all the signal. `disagrees` is where a fit doubts a label."""
    codes, guess = training.codes, training.once(QuickGuess)
    by_model = max(errors_removed(guess.contradicts(()), codes), errors_removed(disagrees, codes))
    candidates = guess.by_importance(training.levels)[:_MOST_TRIED]

    def by_cells(names: Sequence[Hashable]) -> float:
        return errors_removed(guess_by_columns(training, names) != codes, codes)

    for size in range(1, min(_MOST_PREDICTORS, len(candidates)) + 1):
        columns = max(combinations(candidates, size), key=by_cells)
        removed, by_the_rest = by_cells(columns), errors_removed(guess.contradicts(columns), codes)
        if removed > 0 and removed >= _AS_GOOD * by_model and by_the_rest <= _LITTLE * removed:
            return list(columns)
    return []
