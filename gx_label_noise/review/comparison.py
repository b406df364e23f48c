"""Which of two models is truly better, from a review of the rows on which they differ.

A row on which both agree adds nothing to the gap between them, whatever its true label.
"""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Census
from gx_label_noise.data.shapes import shaped_for
from gx_label_noise.data.source import FrameSource, Source, columns_of, no_rows
from gx_label_noise.declaring import accepts, as_names, declared, picked
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.kinds.opening import as_given, layout_for
from gx_label_noise.options import Options, Path, SpotCheckOptions
from gx_label_noise.review.draw import Draw
from gx_label_noise.review.right_labels import as_the_table_spells
from gx_label_noise.review.sequential import least_total
from gx_label_noise.review.spot_check import write_draw
from gx_label_noise.wording import count_of, exact_percent, spell


class Comparison:
    """Two models on one test set. The bounds hold together with the confidence, however often one looks.

    Attributes:
        winner: The better model's column, or None while that is undecided.
        gap, low, high: The first model's true accuracy less the second's, and its bounds. The gap is
            NaN before the first review.
        n_disagreements: The labelled rows on which the models differ.
        n_reviewed, n_unsure: The unbroken run of decisions from the first draw, and those in it that
            give no right label. Such a row counts against whichever model would win.
    """

    def __init__(self, source: Source, options: Options, confidence: float) -> None:
        self._options, self._confidence = options, confidence
        self._layout = layout = layout_for(source, options)
        layout.kind.require_classes_for("A comparison")
        self._models = layout.predictions
        read = source.select(as_names([layout.label, *layout.ids, *self._models]))
        census = read.fold(lambda chunk, _: layout.kind.census(chunk[layout.label]), Census.plus)
        if census is None or not census.n_labelled:
            raise no_rows()
        self._classes, self._n_rows = list(census.class_counts), census.n_labelled
        disputed = read.rows_where(self._is_disputed)
        self.n_disagreements, self._disputed = len(disputed), FrameSource(disputed)
        self._draw = Draw(source, layout, 0.0, among=self._disputed) if len(disputed) else None
        if self._draw is not None:
            said = set(self._said(disputed, are_checked=True).flat)
            self._draw.classes = self._classes + sorted(said - {"", *map(spell, self._classes)})
            self._draw.take_reviews(options.review)
        self._worst, self._best = self._outcomes()
        self.n_reviewed, self.n_unsure = len(self._worst), int(np.sum(self._worst != self._best))
        low, high = self._totals(self._worst, self._best)
        self.low, self.high = low / self._n_rows, high / self._n_rows
        self.winner = self._models[0] if low > 0 else self._models[1] if high < 0 else None

    def _said(self, rows: pd.DataFrame, *, are_checked: bool = False) -> Array:
        """(rows, 2) each model's label, or ""."""
        layout = self._layout
        texts = (layout.kind.texts(rows[name]) for name in self._models)
        owners = (f"Column {name!r}" * are_checked for name in self._models)
        pairs = zip(texts, owners, strict=True)
        return np.column_stack([as_the_table_spells(t, layout, self._classes, o) for t, o in pairs])

    def _is_disputed(self, chunk: pd.DataFrame) -> Array:
        first, second = self._said(chunk).T
        is_labelled = self._layout.kind.is_present(chunk[self._layout.label])
        return np.asarray((first != second) & is_labelled)

    def _outcomes(self) -> tuple[Array, Array]:
        """For each reviewed row, at worst and at best: 1 if the first model is right, and -1 if the second is."""
        if self._draw is None or self._draw.panel is None:
            return np.zeros(0, int), np.zeros(0, int)
        decisions, places, layout = self._draw.panel.settled, self._draw.places, self._layout
        decided = np.sort(places[decisions.decision != ""])
        n_reviewed = int(np.sum(decided == np.arange(len(decided))))
        lines = np.argsort(places)[:n_reviewed]
        rows = self._draw.first(max(n_reviewed, 1))
        said = self._said(columns_of(rows, layout.ids, self._disputed, self._models))[:n_reviewed]
        right = as_the_table_spells(decisions.chosen[lines], layout, self._draw.classes, "")
        outcomes = ((said == right[:, None]) & (said != "")) @ np.array([1, -1])
        is_open = (right == "") & (decisions.decision[lines] != "drop")
        return np.where(is_open, -1, outcomes), np.where(is_open, 1, outcomes)

    def _totals(self, worst: Array, best: Array) -> tuple[int, int]:
        """Bounds on the first model's lead in rows. Either end can name a winner, so they share the risk."""
        n_rows, risk = self.n_disagreements, (1 - self._confidence) / 2
        return least_total(worst, n_rows, risk), -least_total(-best, n_rows, risk)

    @property
    def gap(self) -> float:
        if not self.n_reviewed:
            return np.nan if self.n_disagreements else 0.0
        mean = np.mean(self._worst + self._best) / 2
        return float(np.clip(mean * self.n_disagreements / self._n_rows, self.low, self.high))

    @property
    def reviews_needed(self) -> int:
        """About how many more reviews would decide it, if they go as those so far."""

        def decides(n_reviews: int) -> bool:
            outcomes = np.resize(self._worst, n_reviews), np.resize(self._best, n_reviews)
            low, high = self._totals(*outcomes)
            return low > 0 or high < 0

        counts = range(self.n_reviewed, self.n_disagreements)
        return 0 if self.winner else bisect_left(counts, True, key=decides)

    def draw(self, path: Path, *, rows: int = SpotCheckOptions.rows) -> None:
        """Write that many disputed rows as an .html page or a sheet, with the decisions made so far.

        The file holds nothing of what either model said.
        """
        if self._draw is None:
            message = "The models agree on every labelled row, so there is nothing to review."
            raise LabelAuditError(message)
        write_draw(self._draw, path, self._options, SpotCheckOptions(rows=rows), None)

    def __str__(self) -> str:
        first, second = self._models
        differ = f"The models differ on {self.n_disagreements:,} of {count_of(self._n_rows, 'row')}"
        counted = f"{differ}, and {self.n_reviewed:,} of those are reviewed."
        if self.low == self.high == 0:
            return f"TIED: {first!r} and {second!r} are equally accurate. {counted}"
        panel = self._draw.panel if self._draw else None
        n_decided = 0 if panel is None else int(np.sum(panel.settled.decision != ""))
        if n_later := n_decided - self.n_reviewed:
            later = count_of(n_later, "later decision")
            counted += f" Draw {self.n_reviewed + 1:,} is skipped, so {later} cannot count."
        if not self.n_reviewed:
            return f"UNDECIDED: {counted} Review them in order, from the first that is drawn."
        sign = -1 if self.winner == second else 1
        low, high = sorted([100 * sign * self.low, 100 * sign * self.high])
        leader, other = self._models[::sign]
        lead = (
            f"{leader!r} leads {other!r} by {100 * sign * self.gap:.1f} points of accuracy "
            f"({low:.1f} to {high:.1f}, with {exact_percent(self._confidence)} confidence). {counted}"
        )
        if self.winner is not None:
            return f"DECIDED: {lead}"
        if self.n_reviewed < self.n_disagreements:
            lead += f" Go on from draw {self.n_reviewed + 1:,}: it needs about {self.reviews_needed:,} more."
        if self.n_unsure:
            lead += f" Give a label to the {self.n_unsure:,} that have none."
        return f"UNDECIDED: {lead}"

    def __repr__(self) -> str:
        return f"<Comparison, winner {self.winner!r}: {self.n_reviewed:,} of {self.n_disagreements:,} reviewed>"


@accepts(
    *declared(Options, "id_columns", "review", "show_columns", "exclude_columns", "data_name"),
    *declared(SpotCheckOptions, "confidence"),
)
def compare_models(
    frame: Any, label: Hashable, prediction_columns: Sequence[Hashable], **given: Any
) -> Comparison:
    """Compare two classifiers on a test set whose own labels may be wrong.

    Args:
        frame, label: The test set, and its column of labels.
        prediction_columns: The two columns that hold the models' labels. A blank one is wrong.

    Returns:
        The comparison. `draw` writes the rows to review, and `review` takes the filled file.

    >>> test = pd.DataFrame({"label": list("ab") * 50, "old": list("aa") * 50, "new": list("ab") * 50})
    >>> compare_models(test, "label", ["new", "old"])
    <Comparison, winner None: 0 of 50 reviewed>
    """
    if len(models := as_names(prediction_columns)) != 2:
        raise LabelAuditError(
            f"Give two different columns as {option('prediction_columns')}; got {len(models)}."
        )
    options = replace(picked(Options, given, label, ()), prediction_columns=models)
    source = shaped_for(as_given(frame, options, features=False), options)
    return Comparison(source, options, picked(SpotCheckOptions, given).confidence)
