"""A table read once: its sample, its columns' roles and their encoding."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from os import fspath
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.roles import Column, decide_role
from gx_label_noise.features.screened import Screened
from gx_label_noise.features.sentences import Sentences
from gx_label_noise.naming import option
from gx_label_noise.options import Options
from gx_label_noise.results.findings import Finding, label_findings, quantity_finding
from gx_label_noise.tables.classes import (
    Classes,
    by_class,
    has_many_whole_numbers,
    judged_classes,
)
from gx_label_noise.tables.hashing import hash_rows
from gx_label_noise.tables.sample import Sample, draw_sample
from gx_label_noise.tables.source import Source
from gx_label_noise.targets import layout_for


class Encoded(NamedTuple):
    """The sample's rows that can be judged, their matrix and their class codes."""

    sample: Sample
    matrix: Array
    codes: Array


class Table:
    """Everything that the checks on one table share. Building it refuses what cannot be checked.

    Attributes:
        origin, source: All of the table's columns, and those that are read.
        columns, features: What was made of each column but the label, and those that are usable.
    """

    def __init__(self, source: Source, options: Options) -> None:
        self.max_fit_rows = options.max_fit_rows
        self.random_state = options.random_state
        self.n_jobs = options.n_jobs
        self.text_encoder = None if options.text_encoder is None else fspath(options.text_encoder)
        self.layout = layout_for(source, options)
        self.origin, self.source = source, source.select(self.layout.read)
        self.sample = draw_sample(self.source, self.layout, self.max_fit_rows, self.random_state)
        if options.reference is None:  # else the reference says what the classes are
            self.layout.target.require_kind(self.layout.label, self.sample.class_counts)
        self.class_counts = by_class(self.sample.class_counts)
        self.columns = self._decide_roles()
        self.features = [column for column in self.columns if column.reason is None]
        self.has_only_probabilities = bool(self.layout.probabilities) and not self.features
        if self.has_only_probabilities:
            given = self.layout.probabilities.values()
            self.features = [Column(name, "number") for name in dict.fromkeys(given)]
            self.columns = [c for c in self.columns if c.name not in given] + self.features
        if options.reference is None:
            self._require_features()

    def _require_features(self) -> None:
        if not self.features:
            if self.sample.n_rows < 2:
                raise LabelAuditError(
                    "One row cannot be checked by itself. Give a reference.", "few_classes"
                )
            reasons = "; ".join(f"{c.name!r}: {c.reason}" for c in self.columns[:8])
            raise LabelAuditError(
                f"There is no usable feature to check {self.layout.label!r} against "
                f"({reasons or 'it is the only column'}). Add features, or set a column's role in {option('roles')}.",
                "no_features",
            )

    def _decide_roles(self) -> list[Column]:
        layout, sample = self.layout, self.sample
        sampled = sample.copies.sum() / sample.class_counts.total()
        decide = partial(decide_role, named=layout.named_features, sampled=sampled)
        read = [decide(sample.rows[name], layout.roles.get(name)) for name in layout.candidates]
        return read + [Column(name, None, reason) for name, reason in layout.set_aside.items()]

    def columns_without(self, left_out: Mapping[Hashable, str]) -> list[Column]:
        """`columns`, with the reasons that a model has for leaving out more of them."""
        return [replace(c, reason=left_out.get(c.name, c.reason)) for c in self.columns]

    def keys_of(self, rows: pd.DataFrame) -> Array:
        """The keys that these rows have, or would have, in the sample."""
        return hash_rows(rows, self.layout.content, self.random_state)

    @property
    def names_rows(self) -> bool:
        """Whether a row can be told to the user: by its id columns or by its index."""
        return bool(self.layout.ids) or self.source.has_index

    @property
    def findings(self) -> list[Finding]:
        notes = [Finding("unread_values", c.note) for c in self.features if c.note]
        if has_many_whole_numbers(self.class_counts):
            notes.append(quantity_finding(self.layout.label))
        notes += [Finding(*note) for note in self.origin.notes]
        return label_findings(self.sample.class_counts, self.sample.n_rows) + notes

    @cached_property
    def classes(self) -> Classes:
        """The classes with enough rows to be judged. Other kinds of label have one stratum."""
        if not self.layout.target.has_classes:
            return Classes(self.class_counts)
        return judged_classes(self.layout.label, self.class_counts)

    def n_rows_of(self, classes: Classes) -> int:
        counts = self.class_counts
        known = classes.codes(pd.Series(list(counts), dtype=object)) >= 0
        return int(np.sum(list(counts.values()), where=known))

    @property
    def n_graph_rows(self) -> int:
        """The rows that a graph of the whole table would have, as far as the sample shows."""
        blank = self._judged.copies.sum() - self.encoded.sample.copies.sum()
        return self.n_rows_of(self.classes) - int(blank)

    def _codes(self, sample: Sample) -> Array:
        return self.classes.codes(self.layout.strata(sample.rows))

    @cached_property
    def _judged(self) -> Sample:
        return self.sample.take(np.flatnonzero(self._codes(self.sample) >= 0))

    @property
    def _sentences(self) -> Sentences | None:
        if self.text_encoder is None:
            return None
        if not any(column.role == "text" for column in self.features):
            raise LabelAuditError(
                f"{option('text_encoder')} is given, but no column is read as text. Give one the role text."
            )
        return Sentences(self.text_encoder, self.n_jobs, len(self.sample.rows))

    @cached_property
    def encoder(self) -> Encoder:
        self._require_features()
        chosen = self._judged.repeats(self._codes(self._judged), self.max_fit_rows)
        return Encoder(self._judged.rows.iloc[chosen], self.features, self._sentences)

    @cached_property
    def encoded(self) -> Encoded:
        matrix, filled = self.encoder.encode(self._judged.rows)
        sample = self._judged.take(np.flatnonzero(filled))
        codes = self._codes(sample)
        if len(np.unique(codes)) < min(2, len(self.classes)):
            raise LabelAuditError(
                f"Only one class of {self.layout.label!r} has any feature values. Add features.",
                "no_features",
            )
        return Encoded(sample, matrix if filled.all() else matrix[filled], codes)

    @cached_property
    def training(self) -> Array:
        """The positions in `encoded` of the rows to fit on, repeated as they are in the table."""
        return self.encoded.sample.repeats(self.encoded.codes, self.max_fit_rows)

    @cached_property
    def screened(self) -> Screened:
        """The training rows, for the searches for misleading columns."""
        (sample, matrix, codes), chosen = self.encoded, self.training
        if len(chosen) != len(codes) or (chosen != np.arange(len(codes))).any():
            sample, matrix, codes = sample.take(chosen), matrix[chosen], codes[chosen]
        spans = self.encoder.spans()
        return Screened(
            sample.rows, matrix, codes, self.features, spans, self.encoder, self.classes
        )
