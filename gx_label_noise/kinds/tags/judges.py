"""Judging tags: by a table's own rows, or by a trusted table."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.data.values import plain_value
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate, moved_to
from gx_label_noise.detectors.tags.detector import (
    EXPECTED_RATE,
    Smoothed,
    TagErrors,
    TagEvidence,
    TagNoise,
    TagPredictor,
    TagTransfer,
)
from gx_label_noise.detectors.tags.groups import twins_among
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.judging import (
    Batch,
    Fit,
    Judge,
    JudgedBatch,
    Judgement,
    Knowledge,
    PartCounts,
)
from gx_label_noise.kinds.tags.format import cells_in
from gx_label_noise.kinds.tags.vocabulary import Cell, Vocabulary, require_split, values_in
from gx_label_noise.results.findings import Finding, Reading, unchecked_rows
from gx_label_noise.saving import saved
from gx_label_noise.wording import count_of, name_some


@dataclass(frozen=True, eq=False, kw_only=True)
class _TagJudge(Judge):
    vocabulary: Vocabulary
    errors: TagErrors
    noise_rate: NoiseRate
    method: str | None = "tags"

    @abstractmethod
    def _smoothed(self, features: Features, given: Array) -> Smoothed: ...

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        cells, vocabulary = cells_in(labels, self.format), self.vocabulary
        given = vocabulary.matrix(cells)
        log_odds, support, by_tag, switch = self.errors.judge(
            given, self._smoothed(features, given)
        )
        proposal = np.fromiter(map(vocabulary.corrected, cells, switch), object, len(cells))
        details = {
            "missing_tags": vocabulary.lists(switch & ~given),
            "extra_tags": vocabulary.lists(switch & given),
        }
        judgement = Judgement.of_log_odds(log_odds, self.noise_rate, support, proposal)
        return judgement._replace(details=details, by_part=by_tag.astype(np.float32))

    @property
    def parts(self) -> Array:
        return np.fromiter(self.vocabulary.tags.values(), object)

    def count_parts(self, judgement: Judgement, suspect: Array) -> PartCounts:
        """A tag's rate is the share of all rows in which it is missing or extra."""
        shares, n_tags = judgement.by_part, len(self.vocabulary.tags)
        assert shares is not None
        by_row = judgement.chance_score, judgement.peoples_score, 1 - judgement.support
        scores, peoples_scores, doubts = (shares * each[:, None] for each in by_row)
        return PartCounts(
            rows=np.full(n_tags, len(shares)),
            suspects=np.bincount(shares[suspect].argmax(axis=1), minlength=n_tags),
            chance_scores=scores.sum(axis=0),
            squared_scores=(scores**2).sum(axis=0),
            peoples_scores=peoples_scores.sum(axis=0),
            support=(1 - doubts).sum(axis=0),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TagFit(_TagJudge, Fit):
    detector: TagNoise

    @classmethod
    def of(cls, training: TrainingRows, settings: Settings) -> "TagFit":
        cells, features = cells_in(training.labels, training.layout.format), training.for_detector()
        vocabulary = Vocabulary.of(training.layout.label, cells)
        given = vocabulary.matrix(cells)
        detector = TagNoise.fit(
            features, given, random_state=settings.random_state, n_jobs=settings.n_jobs
        )
        smoothed = detector.smoothed(features, given)
        chances, blind = smoothed.predictions.mean(axis=-1).clip(0, 1), given.var(axis=0).sum()
        evidence = detector.predictor.errors.judge(given, smoothed)
        readings = [
            *_as_chance(vocabulary, detector, evidence),
            *_as_twins(vocabulary, given, twins_among(given, chances), detector.noise_rate),
        ]
        return cls(
            format=training.layout.format,
            vocabulary=vocabulary,
            detector=detector,
            errors=detector.predictor.errors,
            noise_rate=detector.noise_rate,
            prior_rate=detector.predictor.errors.prior_rate,
            # Another row's list is twice as far from the prediction as a blind guess is.
            losses=np.minimum(((given - chances) ** 2).sum(axis=1) / (2 * blind), 1),
            blind_loss=0.5,
            blamed=evidence.log_odds > 0,
            n_copies=detector.fitted.n_copies,
            readings=tuple(readings),
            findings=(*vocabulary.findings, *(Finding(each.code, each.why) for each in readings)),
        )

    def _smoothed(self, features: Features, given: Array) -> Smoothed:
        return self.detector.smoothed(features, given)

    @property
    def knowledge(self) -> "TagKnowledge":
        tags = {text: plain_value(tag) for text, tag in self.vocabulary.tags.items()}
        return TagKnowledge(tags, self.vocabulary.rare, self.detector.predictor)

    def baseline(self, features: Features, labels: pd.Series) -> Baseline:
        """A wrong list has one tag switched: as often one that it has as one that it lacks."""
        given = self.vocabulary.matrix(cells_in(labels, self.format))
        smoothed, generator = self._smoothed(features, given), np.random.default_rng(0)
        drops = generator.random((len(given), 1)) < 0.5
        chosen = np.argmax((given == drops) + generator.random(given.shape), axis=1)
        wrong = given ^ (np.arange(given.shape[1]) == chosen[:, None])
        return Baseline.of(*(_misfit(self.errors, each, smoothed) for each in (given, wrong)))

    def rate_with_errors(
        self, features: Features, labels: pd.Series, share: float, seed: int
    ) -> float:
        """Each wrong list has one tag switched."""
        given = self.vocabulary.matrix(cells_in(labels, self.format))
        smoothed, generator = self._smoothed(features, given), np.random.default_rng(seed)
        rows = generator.permutation(len(given))[: round(share * len(given))]
        given[rows, generator.integers(given.shape[1], size=len(rows))] ^= True
        return TagTransfer.fit(self.errors, given, smoothed).noise_rate.estimate


@saved("tag knowledge", "tags", "rare_tags", "predictor")
@dataclass(frozen=True, eq=False)
class TagKnowledge(Knowledge):
    """Which tags a trusted table gives to which rows. It cannot predict its `rare_tags`."""

    tags: Cell
    rare_tags: list[str]
    predictor: TagPredictor

    @property
    def sizes(self) -> list[str]:
        return [count_of(len(self.tags), "tag")]

    def judge_for(self, batch: Batch) -> JudgedBatch:
        cells = cells_in(batch.labels, batch.format)
        require_split(batch.census.label, cells, self.tags)
        own = values_in(cells)
        new = sorted(own.keys() - self.tags.keys() - set(self.rare_tags))
        if new and not own.keys() & self.tags.keys():
            raise LabelAuditError(
                f"The reference's tags ({name_some(list(self.tags))}) are not the batch's "
                f"({name_some(new)}). Spell them alike, or add those to the reference.",
                "unassessed",
            )
        vocabulary = Vocabulary({text: own.get(text, tag) for text, tag in self.tags.items()}, [])
        smoothed = self.predictor.smoothed(batch.features)
        given = vocabulary.matrix(cells)
        transfer = TagTransfer.fit(self.predictor.errors, given, smoothed)
        readings = [*_as_new_tags(new, cells), *_as_drift(vocabulary, given, smoothed, transfer)]
        judge = _ReferenceJudge(
            format=batch.format,
            vocabulary=vocabulary,
            predictor=self.predictor,
            errors=transfer.errors,
            noise_rate=transfer.noise_rate,
            readings=tuple(readings),
            findings=(
                *_on_faults(vocabulary, transfer),
                *(Finding(r.code, r.why) for r in readings),
            ),
        )
        scores = special.expit(transfer.errors.judge(given, smoothed).log_odds)
        return JudgedBatch(judge, scores, _misfit(self.predictor.errors, given, smoothed))


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReferenceJudge(_TagJudge):
    predictor: TagPredictor

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        given = self.vocabulary.matrix(cells_in(labels, self.format))
        doubt, sureness = self.predictor.errors.doubt(given, self._smoothed(features, given))
        return super().judge(features, labels)._replace(doubt=doubt, sureness=sureness)

    def _smoothed(self, features: Features, given: Array) -> Smoothed:
        return self.predictor.smoothed(features)


def _misfit(trusted: TagErrors, given: Array, smoothed: Smoothed) -> Misfit:
    log_odds = trusted.expecting_errors().judge(given, smoothed).log_odds
    return Misfit.of(log_odds - special.logit(EXPECTED_RATE), 1 - trusted.doubt(given, smoothed)[0])


def _as_chance(
    vocabulary: Vocabulary, detector: TagNoise, evidence: TagEvidence
) -> Iterator[Reading]:
    """A tag that is dropped from some rows of a group looks like one that only most of the group has.

    Chance would not strike most tags alike, nor several tags of one row.
    """
    faulty, rate = detector.faulty, detector.noise_rate
    if not 0 < faulty.mean() <= 0.5:
        return
    why = (
        f"The features divide the rows into those that should have {name_some(vocabulary.marked(faulty))} "
        "and those that should not. The exceptions count as errors, and may be chance."
    )
    is_exception = (evidence.switch.sum(axis=1) == 1) & evidence.switch[:, faulty].any(axis=1)
    rest = moved_to(rate, float(np.mean(special.expit(evidence.log_odds) * ~is_exception)))
    yield Reading(code="chance_or_noise", why=why, low=rest.low, high=rest.high)


def _as_twins(
    vocabulary: Vocabulary, given: Array, twins: list[tuple[int, int]], rate: NoiseRate
) -> Iterator[Reading]:
    if twins:
        tags = list(vocabulary.tags.values())
        named = "; ".join(name_some([tags[place] for place in pair]) for pair in twins[:10])
        why = (
            f"The features cannot tell {named} apart, and no row has both. If they are one tag under two "
            "names, spell them alike: as they are, they hide wrong labels."
        )
        share = given[:, [rarer for _, rarer in twins]].any(axis=1).mean()
        yield unchecked_rows("split_classes", why, rate, share)


def _as_new_tags(new: list[str], cells: list[Cell]) -> Iterator[Reading]:
    if new:
        share = float(np.mean([not cell.keys().isdisjoint(new) for cell in cells]))
        why = (
            f"Not judged: the new tag {name_some(new)}, which {share:.0%} of the rows have and the "
            "reference lacks. It may be a wrong or renamed tag. If it is real, add it to the reference."
        )
        yield Reading(code="unknown_classes", why=why, low=0, high=share, unverified=share)


def _as_drift(
    vocabulary: Vocabulary, given: Array, smoothed: Smoothed, transfer: TagTransfer
) -> Iterator[Reading]:
    if drifted := vocabulary.marked(transfer.drifted):
        why = (
            f"The mix of tags has changed: {name_some(drifted)} is more or less common than the reference "
            "expects, on rows where the features are unsure. The estimate takes that for drift."
        )
        gaps = given.mean(axis=0) - smoothed.predictions.mean(axis=(0, 2))
        yield Reading(code="class_mix", why=why, low=0, high=float(np.abs(gaps) @ transfer.drifted))


def _on_faults(vocabulary: Vocabulary, transfer: TagTransfer) -> Iterator[Finding]:
    if faulty := vocabulary.marked(transfer.faulty):
        message = f"The tag {name_some(faulty)} disagrees with the reference far more often than the others."
        yield Finding("faulty_tags", message)
