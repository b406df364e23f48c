"""A table read once: its sample, its columns' roles and their encoding."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.classes import Classes, judged_classes
from gx_label_noise.tables.encoding import Encoder
from gx_label_noise.tables.findings import Finding, label_findings
from gx_label_noise.tables.layout import plan_layout
from gx_label_noise.tables.options import Names, TableOptions, as_names
from gx_label_noise.tables.roles import Column, decide_role
from gx_label_noise.tables.sample import Sample, draw_sample
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.values import hash_rows

Result = TypeVar("Result")


class Encoded(NamedTuple):
    """The sample's rows that can be judged, their matrix and their class codes."""

    sample: Sample
    matrix: Array
    codes: Array


class Table:
    """Everything that the checks on one table share. Building it refuses what cannot be checked."""

    def __init__(self, source: Source, options: TableOptions, carried: Names = None) -> None:
        self.options = options
        self.layout = plan_layout(source, options, carried)
        self.origin, self.source = source, source.select(self.layout.read)
        self.sample = draw_sample(
            self.source, self.layout, options.max_fit_rows, options.random_state
        )
        self.columns = self._decide_roles()
        self.features = [column for column in self.columns if column.reason is None]
        if not self.features:
            reasons = "; ".join(f"{c.name!r}: {c.reason}" for c in self.columns[:8])
            raise LabelAuditError(
                f"There is no usable feature to check {self.layout.label!r} against "
                f"({reasons or 'it is the only column'}). Add features, or set a column's role."
            )
        self._results: dict[Hashable, Any] = {}

    def _decide_roles(self) -> list[Column]:
        layout, sample = self.layout, self.sample
        sampled = sample.copies.sum() / sample.class_counts.total()
        read = [
            decide_role(
                sample.rows[name],
                layout.roles.get(name),
                named=layout.named_features,
                sampled=sampled,
            )
            for name in layout.candidates
        ]
        return read + [Column(name, None, reason) for name, reason in layout.set_aside.items()]

    def keys_of(self, rows: pd.DataFrame) -> Array:
        """The keys that these rows have, or would have, in the sample."""
        return hash_rows(rows, self.layout.content, self.options.random_state)

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """`compute()`, remembered under `key`."""
        if key not in self._results:
            self._results[key] = compute()
        result: Result = self._results[key]
        return result

    @property
    def names_rows(self) -> bool:
        """Whether a row can be told to the user: by its id columns or by its index."""
        return bool(self.layout.ids) or self.source.has_index

    @property
    def listed_columns(self) -> tuple[Hashable, ...]:
        """The columns kept beside every listed row."""
        return as_names([*self.layout.ids, *self.layout.carried])

    @property
    def findings(self) -> list[Finding]:
        notes = [Finding("unread_values", c.note) for c in self.features if c.note]
        return label_findings(self.sample.class_counts, self.sample.n_rows) + notes

    @cached_property
    def classes(self) -> Classes:
        return judged_classes(self.layout.label, self.sample.class_counts)

    @property
    def n_graph_rows(self) -> int:
        """The rows that a graph of the whole table would have, as far as the sample shows."""
        blank = self._judged.copies.sum() - self.encoded.sample.copies.sum()
        return int(sum(self.sample.class_counts[value] for value in self.classes.values) - blank)

    @cached_property
    def _judged(self) -> Sample:
        codes = self.classes.codes(self.sample.rows[self.layout.label])
        return self.sample.take(np.flatnonzero(codes >= 0))

    @cached_property
    def encoder(self) -> Encoder:
        sample = self._judged
        codes = self.classes.codes(sample.rows[self.layout.label])
        return Encoder(
            sample.rows.iloc[sample.repeats(codes, self.options.max_fit_rows)], self.features
        )

    @cached_property
    def encoded(self) -> Encoded:
        matrix, filled = self.encoder.encode(self._judged.rows)
        sample = self._judged.take(np.flatnonzero(filled))
        codes = self.classes.codes(sample.rows[self.layout.label])
        if len(np.unique(codes)) < 2:
            raise LabelAuditError(
                f"Only one class of {self.layout.label!r} has any feature values. Add features."
            )
        return Encoded(sample, matrix if filled.all() else matrix[filled], codes)
