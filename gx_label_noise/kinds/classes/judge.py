"""What every judge of classes shares: rates by class, and confusions between classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Classes, by_class
from gx_label_noise.data.labels import Census
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import Evidence
from gx_label_noise.kinds.judging import Judge, Judgement, PartCounts
from gx_label_noise.wording import spell


def n_rows_in(classes: Classes, census: Census) -> int:
    counts = census.class_counts
    known = classes.codes(pd.Series(list(counts), dtype=object)) >= 0
    return int(np.sum(list(counts.values()), where=known))


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassJudge(Judge):
    classes: Classes

    def _judgement(self, evidence: Evidence, codes: Array, log_ratio: Array) -> Judgement:
        return Judgement(
            evidence.score,
            evidence.firm_score,
            evidence.support,
            log_ratio,
            proposal=self.classes.values[evidence.alternative],
            suggests=~evidence.keeps_label,
            part=codes,
            cleared=evidence.cleared,
        )

    def can_judge(self, labels: pd.Series) -> Array:
        return self.classes.codes(labels) >= 0

    def n_judgeable(self, census: Census) -> int:
        return n_rows_in(self.classes, census)

    def corrected(self, proposal: Array, chosen: Array) -> Array:
        codes = self.classes.codes(pd.Series(chosen, dtype=object))
        return np.where(codes >= 0, self.classes.values[codes], proposal)

    @property
    def choices(self) -> list[object]:
        return list(self.classes.values)

    @property
    def parts(self) -> Array:
        return self.classes.values

    def count_parts(self, judgement: Judgement, suspect: Array) -> PartCounts:
        assert judgement.part is not None
        scores = judgement.chance_score, judgement.chance_score**2, judgement.peoples_score
        weights = None, suspect, *scores, judgement.support
        return PartCounts(
            *(np.bincount(judgement.part, each, len(self.classes)) for each in weights)
        )

    def count_confusions(self, judgement: Judgement) -> Array:
        assert judgement.part is not None
        size = len(self.classes)
        pairs = judgement.part * size + self.classes.codes(
            pd.Series(judgement.proposal, dtype=object)
        )
        return np.bincount(pairs, judgement.score, size**2).reshape(size, size)

    def unassessed_by_part(self, census: Census, counts: PartCounts) -> dict[str, float]:
        sizes = by_class(census.class_counts)
        assessed = np.append(counts.rows, 0)[
            self.classes.codes(pd.Series(list(sizes), dtype=object))
        ]
        return {spell(value): 1 - assessed[at] / n for at, (value, n) in enumerate(sizes.items())}
