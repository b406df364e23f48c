"""Judging tags: by a table's own rows, or by a trusted table."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.detectors.tags.detector import Smoothed, TagErrors, TagNoise, TagPredictor
from gx_label_noise.detectors.tags.transfer import TagTransfer
from gx_label_noise.detectors.tags.twins import twins_among
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.judging import Batch, Fit, Judge, Judgement, Knowledge, PartCounts
from gx_label_noise.kinds.tags.format import cells_in
from gx_label_noise.kinds.tags.vocabulary import Cell, Vocabulary, require_split, values_in
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.plain import plain_value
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
        scores, doubts = (
            shares * each[:, None] for each in (judgement.score, 1 - judgement.support)
        )
        return PartCounts(
            rows=np.full(n_tags, len(shares)),
            suspects=np.bincount(shares[suspect].argmax(axis=1), minlength=n_tags),
            scores=scores.sum(axis=0),
            squared_scores=(scores**2).sum(axis=0),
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
        twins = twins_among(given, chances)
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
            blamed=detector.predictor.errors.judge(given, smoothed).log_odds > 0,
            n_copies=detector.fitted.n_copies,
            unverified=float(given[:, [rarer for _, rarer in twins]].any(axis=1).mean()),
            findings=(
                *vocabulary.findings,
                *_on_settled(vocabulary.marked(detector.faulty)),
                *_on_twins(vocabulary, twins),
            ),
        )

    def _smoothed(self, features: Features, given: Array) -> Smoothed:
        return self.detector.smoothed(features, given)

    @property
    def knowledge(self) -> "TagKnowledge":
        tags = {text: plain_value(tag) for text, tag in self.vocabulary.tags.items()}
        return TagKnowledge(tags, self.vocabulary.rare, self.detector.predictor)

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

    def judge_for(self, batch: Batch) -> Judge:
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
        transfer = TagTransfer.fit(self.predictor.errors, vocabulary.matrix(cells), smoothed)
        with_new = float(np.mean([not cell.keys().isdisjoint(new) for cell in cells]))
        return _ReferenceJudge(
            format=batch.format,
            vocabulary=vocabulary,
            predictor=self.predictor,
            errors=transfer.errors,
            noise_rate=transfer.noise_rate,
            unverified=with_new,
            findings=(*_on_new_tags(new, with_new), *_on_batch(vocabulary, transfer)),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _ReferenceJudge(_TagJudge):
    predictor: TagPredictor

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        given = self.vocabulary.matrix(cells_in(labels, self.format))
        doubt, sureness = self.predictor.errors.doubt(given, self._smoothed(features, given))
        return super().judge(features, labels)._replace(doubt=doubt, sureness=sureness)

    def _smoothed(self, features: Features, given: Array) -> Smoothed:
        return self.predictor.smoothed(features)


def _on_settled(tags: list[str]) -> Iterator[Finding]:
    if tags:
        message = (
            f"The features divide the rows into those that should have {name_some(tags)} and those that "
            "should not, so every exception counts as an error. If it may be chance, use a spot check."
        )
        yield Finding("chance_or_noise", message)


def _on_twins(vocabulary: Vocabulary, twins: list[tuple[int, int]]) -> Iterator[Finding]:
    if twins:
        tags = list(vocabulary.tags.values())
        named = "; ".join(name_some([tags[place] for place in pair]) for pair in twins[:10])
        message = (
            f"The features cannot tell {named} apart, and no row has both. If they are one tag under two "
            "names, spell them alike: as they are, they hide wrong labels."
        )
        yield Finding("split_classes", message)


def _on_new_tags(new: list[str], share: float) -> Iterator[Finding]:
    if new:
        message = (
            f"Not judged: the new tag {name_some(new)}, which {share:.0%} of the rows have and the "
            "reference lacks. It may be a wrong or renamed tag. If it is real, add it to the reference."
        )
        yield Finding("unknown_classes", message)


def _on_batch(vocabulary: Vocabulary, transfer: TagTransfer) -> Iterator[Finding]:
    if faulty := vocabulary.marked(transfer.faulty):
        message = f"The tag {name_some(faulty)} disagrees with the reference far more often than the others."
        yield Finding("faulty_tags", message)
    if drifted := vocabulary.marked(transfer.drifted):
        message = (
            f"The mix of tags has changed: {name_some(drifted)} is more or less common than the reference "
            "expects, on rows where the features are unsure. That is not counted as wrong labels."
        )
        yield Finding("class_mix", message)
