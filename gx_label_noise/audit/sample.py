"""A table read once: its sample, its columns' roles, their encoding, and all that was made from them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from os import fspath
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from gx_label_noise.audit.images import encode_where_they_are, how_to_encode, require_some_readable
from gx_label_noise.data.images import holds_images, names_only_absent_files, scale_of
from gx_label_noise.data.keys import hash_rows
from gx_label_noise.data.labels import label_findings
from gx_label_noise.data.layout import Layout, plan_layout
from gx_label_noise.data.sample import Sample, draw_sample
from gx_label_noise.data.source import Source
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder, in_order_of_values
from gx_label_noise.features.pretrained import Pictures, Sentences
from gx_label_noise.features.roles import Column, decide_role
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.registry import kind_for
from gx_label_noise.naming import option
from gx_label_noise.options import Options
from gx_label_noise.results.findings import Finding

Result = TypeVar("Result")


class Encoded(NamedTuple):
    """The sample's rows that can be judged, their matrix and their strata."""

    sample: Sample
    matrix: Array
    strata: Array


def _is_among(keys: Array, layout: Layout, seed: int, rows: pd.DataFrame) -> Array:
    return np.isin(hash_rows(rows, layout.content, seed), keys)


def _unused(encoder: str, role: str) -> LabelAuditError:
    return LabelAuditError(
        f"{option(encoder)} is given, but no feature has the role {role}. "
        f"Give that role to a column in {option('roles')}."
    )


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
        self.image_encoder = (
            None if options.image_encoder is None else fspath(options.image_encoder)
        )
        self.settings = Settings(
            options.random_state, options.n_jobs, real_values=tuple(options.real_values or ())
        )
        self.kind = kind_for(options.task, options.tag_separator)
        self.origin = source
        self._read(options)
        if image_ids := self._images_among(self.layout.ids if self.image_encoder else ()):
            # A path can both name a row and be its image.
            self._read(
                replace(options, roles=dict.fromkeys(image_ids, "image") | self.layout.roles)
            )
        self.census = self.sample.census
        if options.reference is None:  # else the reference says what the classes are
            self.layout.format.require_kind(self.census)
        self.columns = self._decide_roles()
        usable = [column for column in self.columns if column.reason is None]
        fitted = self._judged if options.reference is None else self.sample
        self.features = in_order_of_values(fitted.rows, usable)
        self.has_only_probabilities = bool(self.layout.probabilities) and not self.features
        if self.has_only_probabilities:
            given = self.layout.probabilities.values()
            self.features = [Column(name, "number") for name in dict.fromkeys(given)]
            self.columns = [c for c in self.columns if c.name not in given] + self.features
        if options.reference is None:
            self._require_features()
        self._results: dict[Hashable, Any] = {}

    def _read(self, options: Options) -> None:
        self.layout = plan_layout(self.origin, options, self.kind.format)
        self.source = self.origin.select(self.layout.read)
        self.sample = draw_sample(self.source, self.layout, self.max_fit_rows, self.random_state)

    def _images_among(self, names: Iterable[Hashable]) -> list[Hashable]:
        return [name for name in names if holds_images(self.sample.rows[name])]

    def once(self, key: Hashable, compute: Callable[..., Result], *arguments: Any) -> Result:
        """`compute(*arguments)`, remembered under `key` for every later check of this table."""
        if key not in self._results:
            self._results[key] = compute(*arguments)
        result: Result = self._results[key]
        return result

    def _require_features(self) -> None:
        if not self.features:
            if self.census.n_rows < 2:
                raise LabelAuditError(
                    "One row cannot be checked by itself. Give a reference.", "few_classes"
                )
            images = self._images_among([*self.layout.candidates, *self.layout.ids])
            if images and not self.image_encoder:
                raise LabelAuditError(how_to_encode(images), "no_features")
            reasons = "; ".join(f"{c.name!r}: {c.reason}" for c in self.columns[:8])
            by_role = f", or set a column's role in {option('roles')}" if reasons else ""
            raise LabelAuditError(
                f"There is no usable feature to check {self.layout.label!r} against "
                f"({reasons or 'it is the only column'}). Add features{by_role}.",
                "no_features",
            )

    @property
    def _image_columns(self) -> list[Hashable]:
        """Unless an encoder is given, names of files that are not there are taken as any other text."""
        rows, folder = self.sample.rows, self.origin.folder
        return [
            name
            for name in self._images_among(self.layout.candidates)
            if self.image_encoder or not names_only_absent_files(rows[name], folder)
        ]

    @property
    def images(self) -> list[Hashable]:
        """The features that are images."""
        return [column.name for column in self.features if column.role == "image"]

    def _decide_roles(self) -> list[Column]:
        layout, sample = self.layout, self.sample
        sampled = sample.copies.sum() / self.census.n_labelled
        decide = partial(decide_role, named=layout.named_features, sampled=sampled)
        roles = dict.fromkeys(self._image_columns, "image") | layout.roles
        read = [decide(sample.rows[name], roles.get(name)) for name in layout.candidates]
        if not self.image_encoder:
            reason = f"images, and no {option('image_encoder')} is given"
            read = [replace(c, reason=reason) if c.role == "image" else c for c in read]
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
        if unused := [c.name for c in self.columns if c.role == "image" and not self.image_encoder]:
            notes.append(Finding("unread_values", how_to_encode(unused)))
        notes += self.kind.findings(self.census)
        notes += [Finding(*note) for note in self.origin.notes]
        return label_findings(self.census) + notes

    @property
    def n_graph_rows(self) -> int:
        """The rows that a graph of the whole table would have, as far as the sample shows."""
        blank = self._judged.copies.sum() - self.encoded.sample.copies.sum()
        return self.kind.n_judgeable(self.census) - int(blank)

    def _strata(self, sample: Sample) -> Array:
        return self.kind.judged_strata(sample.rows[self.layout.label], self.census)

    @cached_property
    def _judged(self) -> Sample:
        return self.sample.take(np.flatnonzero(self._strata(self.sample) >= 0))

    @cached_property
    def sentences(self) -> Sentences | None:
        return None if self.text_encoder is None else Sentences(self.text_encoder)

    @cached_property
    def pictures(self) -> Pictures | None:
        """It has encoded the sample's images."""
        if self.image_encoder is None:
            return None
        if not self.images:
            raise _unused("image_encoder", "image")
        scale = scale_of((self.sample.rows[name] for name in self.images), self.origin.folder)
        pictures = Pictures(self.image_encoder, self.origin.folder, scale)
        if self.source.is_distributed:
            wanted = partial(
                _is_among, self.keys_of(self.sample.rows), self.layout, self.random_state
            )
            encode_where_they_are(pictures, self.source, self.images, wanted)
        for name in self.images:
            require_some_readable(pictures, self.sample.rows, name, self.layout.ids)
        return pictures

    @cached_property
    def encoder(self) -> Encoder:
        self._require_features()
        if self.text_encoder and not any(column.role == "text" for column in self.features):
            raise _unused("text_encoder", "text")
        chosen = self._judged.repeats(self._strata(self._judged), self.max_fit_rows)
        return Encoder(self._judged.rows.iloc[chosen], self.features, self.sentences, self.pictures)

    @cached_property
    def encoded(self) -> Encoded:
        matrix, filled = self.encoder.encode(self._judged.rows)
        sample = self._judged.take(np.flatnonzero(filled))
        strata = self._strata(sample)
        if len(np.unique(strata)) < min(2, self._strata(self._judged).max() + 1):
            raise LabelAuditError(
                f"Only one class of {self.layout.label!r} has any feature values. Add features.",
                "no_features",
            )
        return Encoded(sample, matrix if filled.all() else matrix[filled], strata)

    @cached_property
    def training(self) -> TrainingRows:
        sample, matrix, strata = self.encoded
        chosen = sample.repeats(strata, self.max_fit_rows)
        if not np.array_equal(chosen, np.arange(len(strata))):
            sample, matrix = sample.take(chosen), matrix[chosen]
        training = TrainingRows(
            rows=sample.rows,
            matrix=matrix,
            encoder=self.encoder,
            features=self.features,
            probabilities=self.kind.probability_columns(
                self.layout, sample.rows[self.layout.label]
            ),
            layout=self.layout,
            census=self.census,
            is_whole=self.sample.is_whole,
        )
        return self.kind.training_rows(training)
