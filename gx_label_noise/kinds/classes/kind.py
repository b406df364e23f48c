"""Classes, as the engine sees them."""

from collections.abc import Hashable, Iterable

import pandas as pd

from gx_label_noise.data.classes import Classes, by_class, has_many_whole_numbers
from gx_label_noise.data.labels import Census, quantity_finding, small_class_findings
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.values import levels
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Kind, Settings
from gx_label_noise.kinds.classes.fit import ClassFit
from gx_label_noise.kinds.classes.judge import n_rows_in
from gx_label_noise.kinds.classes.notes import with_notes
from gx_label_noise.kinds.classes.rows import ClassRows, classes_of
from gx_label_noise.kinds.classes.suspicions import (
    ClassGuess,
    leak_suspicions,
    probability_suspicion,
)
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.suspicion import QuickGuess, Suspicion
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import name_some, spell


class ClassKind(Kind):
    def judged_strata(self, labels: pd.Series, census: Census) -> Array:
        return classes_of(census).codes(labels)

    def n_judgeable(self, census: Census) -> int:
        return n_rows_in(classes_of(census), census)

    def findings(self, census: Census) -> list[Finding]:
        is_a_quantity = has_many_whole_numbers(by_class(census.class_counts))
        return [quantity_finding(census.label)] if is_a_quantity else []

    def on_unjudgeable(self, census: Census) -> list[Finding]:
        return small_class_findings(by_class(census.class_counts))

    def require_classes_for(self, purpose: str) -> None:
        """There is nothing to refuse."""

    def probability_columns(self, layout: Layout, labels: pd.Series) -> list[Hashable]:
        if not (given := layout.probabilities):
            return []
        classes = Classes(levels(labels)[1]).values
        if absent := [value for value in classes if spell(value) not in given]:
            raise LabelAuditError(
                f"{option('probability_columns')} needs a column for each class, and has none for {name_some(absent)}."
            )
        return [given[spell(value)] for value in classes]

    def training_rows(self, training: TrainingRows) -> ClassRows:
        return ClassRows.of(training)

    def copies(self, training: TrainingRows) -> list[Hashable]:
        return ClassRows.of(training).giveaways.copies

    def near_copies(self, training: TrainingRows) -> list[Hashable]:
        giveaways = ClassRows.of(training).giveaways
        return [*giveaways.copies, *giveaways.exact]

    def quick_guess(self, training: TrainingRows) -> QuickGuess:
        return ClassGuess(ClassRows.of(training))

    def leak_suspicions(self, training: TrainingRows) -> Iterable[Suspicion]:
        return leak_suspicions(ClassRows.of(training))

    def probability_suspicions(self, training: TrainingRows) -> Iterable[Suspicion]:
        return [probability_suspicion(ClassRows.of(training))] if training.probabilities else ()

    def fit(self, training: TrainingRows, settings: Settings) -> Fit:
        rows = ClassRows.of(training)
        return with_notes(ClassFit.of(rows, settings), rows)
