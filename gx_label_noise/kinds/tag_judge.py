"""Judging tags: by a table's own rows, or by a trusted table."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.data.classes import MIN_CLASS_ROWS, spelling_groups
from gx_label_noise.data.values import plain_value
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, RowScores
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate, peoples_chance
from gx_label_noise.detectors.tags import detector as tag_detector
from gx_label_noise.detectors.tags.detector import Smoothed, TagErrors, TagNoise, TagTransfer
from gx_label_noise.detectors.tags.lists import twins_among
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.findings import Finding, Reading, unchecked_rows
from gx_label_noise.kinds.base import LEAST_ROWS, Batch, Fit, Judge, Kind, Knowledge, findings_from
from gx_label_noise.options import Options
from gx_label_noise.saving import saved
from gx_label_noise.wording import count_of, name_some

Cell = dict[str, Any]
"""One row's tags: each tag's value, by its text."""
ScoreMarks = Callable[[Features, Array], RowScores]
"""Scores rows by their (rows, tags) marks, and marks the tags to switch."""
_USUAL_SEPARATORS = "|;,/+& "


def cells_in(labels: pd.Series, kind: Any) -> list[Cell]:
    """For rows that have a label: their tags, by their text. `kind` is a `TagKind`."""
    return [tags or {} for tags in kind.tags_in(labels)]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The tags that are judged, and the texts of those that too few rows have, or lack."""

    tags: Cell
    rare: list[str]

    @classmethod
    def of(cls, label: Hashable, cells: list[Cell]) -> "Vocabulary":
        require_split(label, cells)
        counts = Counter(text for cell in cells for text in cell)
        most = len(cells) - MIN_CLASS_ROWS
        judged = sorted(text for text, n in counts.items() if MIN_CLASS_ROWS <= n <= most)
        if not 0 < len(judged) <= tag_detector.MAX_TAGS or len(cells) < LEAST_ROWS:
            raise LabelAuditError(
                f"The label {label!r} has {len(judged):,} tags that at least {MIN_CLASS_ROWS} rows have and as many "
                f"lack, in {len(cells):,} rows. It takes 1 to {tag_detector.MAX_TAGS} such tags, and at least "
                f"{LEAST_ROWS} rows. Judge a small batch by a reference.",
                "few_classes",
            )
        value_of = values_in(cells)
        return cls({text: value_of[text] for text in judged}, sorted(counts.keys() - set(judged)))

    @property
    def findings(self) -> Iterator[Finding]:
        if self.rare:
            rare = f"Tags that under {MIN_CLASS_ROWS} rows have, or lack,"
            yield Finding("small_classes", f"{rare} were not judged: {name_some(self.rare, 25)}.")
        if groups := spelling_groups([*self.tags, *self.rare]):
            listed = "; ".join(map(name_some, groups[:10]))
            message = f"These were kept apart, but look like spellings of one tag: {listed}."
            yield Finding("spellings", message)

    def matrix(self, cells: list[Cell]) -> Array:
        """(rows, tags) which rows have each judged tag."""
        place_of = {text: place for place, text in enumerate(self.tags)}
        given = np.zeros((len(cells), len(self.tags)), bool)
        for row, cell in enumerate(cells):
            given[row, [place_of[text] for text in cell if text in place_of]] = True
        return given

    def marked(self, marks: Array) -> list[Any]:
        return list(compress(self.tags.values(), marks))

    def lists(self, matrix: Array) -> Array:
        return np.fromiter(map(self.marked, matrix), object, len(matrix))

    def corrected(self, cell: Cell, switch: Array) -> list[Any]:
        """A row's tags with some switched. It keeps any tags that are not judged."""
        switched = {text: self.tags[text] for text in compress(self.tags, switch)}
        every = cell | switched
        return [tag for text, tag in every.items() if (text in cell) != (text in switched)]


def values_in(cells: list[Cell]) -> Cell:
    return {text: tag for cell in cells for text, tag in cell.items()}


def require_split(label: Hashable, cells: list[Cell], known: Cell | None = None) -> None:
    """With the wrong separator every list is read as one tag, and most errors cannot be seen."""
    if any(len(cell) > 1 for cell in cells):
        return
    texts = values_in(cells).keys()
    alone = texts | (known or {}).keys()
    for mark in _USUAL_SEPARATORS:
        joined = [t for t in texts if mark in t and set(map(str.strip, t.split(mark))) <= alone]
        if joined := sorted(set(joined) - (known or {}).keys()):
            raise LabelAuditError(
                f"No row of {label!r} has two tags, yet {name_some(joined, 3)} joins other tags by "
                f"{mark!r}. Give that as {option('tag_separator')}, or check them as classes.",
                "not_tags",
            )


def _score_labels(
    kind: Kind, vocabulary: Vocabulary, score_marks: ScoreMarks, rows: Features, labels: pd.Series
) -> RowScores:
    """With lists of tags in place of the marks on those to switch."""
    cells = cells_in(labels, kind)
    given = vocabulary.matrix(cells)
    scores = score_marks(rows, given)
    switch = scores.alternative
    missing, extra = vocabulary.lists(switch & ~given), vocabulary.lists(switch & given)
    return scores._replace(
        alternative=np.fromiter(map(vocabulary.corrected, cells, switch), object, len(cells)),
        details={"missing_tags": missing, "extra_tags": extra},
        part=scores.part.astype(np.float32),
    )


class TagJudge(Judge):
    @classmethod
    def of(cls, kind: Kind, vocabulary: Vocabulary, scoring: ScoreMarks, **fields: Any) -> Judge:
        score = partial(_score_labels, kind, vocabulary, scoring)
        parts = np.fromiter(vocabulary.tags.values(), object)
        return cls(score=score, method="tags", parts=parts, **fields)

    def count_parts(self, scores: RowScores, suspect: Array) -> Array:
        """A tag's rate is the share of all rows in which it is missing or extra."""
        shares, n_tags = scores.part, len(self.parts)
        if_people_err = peoples_chance(scores.score, scores.support)
        by_row = (scores.chance_score, if_people_err, 1 - scores.support)
        by_chance, by_people, doubts = (shares * each[:, None] for each in by_row)
        suspects = np.bincount(shares[suspect].argmax(axis=1), minlength=n_tags)
        sums = (each.sum(axis=0) for each in (by_chance, by_chance**2, by_people, 1 - doubts))
        return np.column_stack([np.full(n_tags, len(shares)), suspects, *sums])


def fit_tags(training: TrainingRows, options: Options) -> Fit:
    """Smoothers and a model of missing and extra tags, on a table's own rows."""
    kind, features = training.layout.kind, training.for_detector()
    cells = cells_in(training.labels, kind)
    vocabulary = Vocabulary.of(training.layout.label, cells)
    given = vocabulary.matrix(cells)
    detector = TagNoise.fit(features, given, **options.fit_params)
    smoothed, errors = detector.smoothed(features, given), detector.predictor.errors
    chances, scores = smoothed.predictions.mean(axis=-1).clip(0, 1), errors.judge(given, smoothed)
    readings = [
        *_as_chance(vocabulary, detector, scores),
        *_as_twins(vocabulary, given, twins_among(given, chances), detector.noise_rate),
    ]
    judge = TagJudge.of(
        kind,
        vocabulary,
        partial(_score_own_rows, detector),
        noise_rate=detector.noise_rate,
        prior_rate=errors.prior_rate,
        readings=readings,
        findings=(*vocabulary.findings, *findings_from(readings)),
    )

    def baseline() -> Baseline:
        """A wrong list has one tag switched: as often one that it has as one that it lacks."""
        generator = np.random.default_rng(0)
        drops = generator.random((len(given), 1)) < 0.5
        chosen = np.argmax((given == drops) + generator.random(given.shape), axis=1)
        wrong = given ^ (np.arange(given.shape[1]) == chosen[:, None])
        return Baseline.of(_misfit(errors, given, smoothed), _misfit(errors, wrong, smoothed))

    tags = {text: plain_value(tag) for text, tag in vocabulary.tags.items()}
    return Fit(
        judge=judge,
        knowledge=TagKnowledge(tags, vocabulary.rare, detector.predictor),
        # Another row's list is twice as far from the prediction as a blind guess is.
        losses=np.minimum(((given - chances) ** 2).sum(axis=1) / (2 * given.var(axis=0).sum()), 1),
        blind_loss=0.5,
        blamed=scores.score > DEFAULT_THRESHOLD,
        n_copies=detector.fitted.n_copies,
        baseline=baseline,
    )


def _score_own_rows(detector: TagNoise, features: Features, given: Array) -> RowScores:
    scores = detector.predictor.errors.judge(given, detector.smoothed(features, given))
    return scores.under(detector.noise_rate)


@saved("tag knowledge", "tags", "rare_tags", "predictor")
@dataclass(frozen=True, eq=False)
class TagKnowledge(Knowledge):
    """Which tags a trusted table gives to which rows. It cannot predict its `rare_tags`."""

    tags: Cell
    rare_tags: list[str]
    predictor: tag_detector.TagPredictor

    @property
    def sizes(self) -> list[str]:
        return [count_of(len(self.tags), "tag")]

    def judge_for(self, batch: Batch) -> tuple[Judge, Array, Misfit]:
        cells = cells_in(batch.labels, batch.kind)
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
        faulty = vocabulary.marked(transfer.faulty)
        message = f"The tag {name_some(faulty)} disagrees with the reference far more often than is usual."
        judge = TagJudge.of(
            batch.kind,
            vocabulary,
            partial(self._score, transfer),
            noise_rate=transfer.noise_rate,
            readings=readings,
            findings=(*[Finding("faulty_tags", message)] * bool(faulty), *findings_from(readings)),
        )
        scores = transfer.errors.judge(given, smoothed).score
        return judge, scores, _misfit(self.predictor.errors, given, smoothed)

    def _score(self, transfer: TagTransfer, features: Features, given: Array) -> RowScores:
        smoothed = self.predictor.smoothed(features)
        scores = transfer.errors.judge(given, smoothed).under(transfer.noise_rate)
        doubt, sureness = self.predictor.errors.doubt(given, smoothed)
        return scores._replace(doubt=doubt, sureness=sureness)


def _misfit(trusted: TagErrors, given: Array, smoothed: Smoothed) -> Misfit:
    log_odds = trusted.expecting_errors().judge(given, smoothed).log_ratio
    log_ratio = log_odds - special.logit(tag_detector.EXPECTED_RATE)
    return Misfit.of(log_ratio, 1 - trusted.doubt(given, smoothed)[0])


def _as_chance(vocabulary: Vocabulary, detector: TagNoise, scores: RowScores) -> Iterator[Reading]:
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
    is_exception = (scores.alternative.sum(axis=1) == 1) & scores.alternative[:, faulty].any(axis=1)
    rest = rate.moved_to(float(np.mean(scores.score * ~is_exception)))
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
