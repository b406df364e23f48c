"""Step 1, sample: a table read once, with its columns' roles, their encoding and all that is made from them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os import fspath
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Classes, label_findings
from gx_label_noise.data.images import holds_images, names_only_absent_files, scale_of
from gx_label_noise.data.keys import hash_rows, id_values, row_names
from gx_label_noise.data.sample import Drawn, draw_sample
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import levels, records
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, option, setting
from gx_label_noise.features.encoding import Encoder, TrainingRows, in_order_of_values
from gx_label_noise.features.pretrained import IMAGES, Pictures, Sentences
from gx_label_noise.features.roles import Column, decide_role
from gx_label_noise.findings import UNASSESSED_KINDS, Finding, messages
from gx_label_noise.kinds.base import Fit
from gx_label_noise.kinds.opening import layout_for
from gx_label_noise.options import Options
from gx_label_noise.results.sections import ListedRow
from gx_label_noise.review.sheet import Listing
from gx_label_noise.wording import name_some, spell

Result = TypeVar("Result")

_SHAPING_A_SAMPLE = (
    *("max_fit_rows", "random_state", "n_jobs"),
    *("text_encoder", "image_encoder", "real_values"),
)
"""The options that a sample depends on, besides its layout."""


def _unused(encoder: str, role: str) -> LabelAuditError:
    return LabelAuditError(
        f"{option(encoder)} is given, but no feature has the role {role}. "
        f"Give that role to a column in {option('roles')}."
    )


def _how_to_encode(names: Sequence[Hashable]) -> str:
    return (
        f"Column {name_some(names)} holds images, which need a pretrained model. "
        f"Give {setting('image_encoder', IMAGES.example)}, which is downloaded once. "
        'It runs with the extra that pip install ".[images]" adds.'
    )


def described_problems(
    rows: pd.DataFrame, problems: Sequence[tuple[int, str]], ids: Sequence[Hashable]
) -> list[str]:
    """Each image that cannot be read, by its row's name and in that order."""
    names = row_names(rows, ids) if problems else []
    return sorted(f"that of row {names[place]} {problem}" for place, problem in problems)


class Sample:
    """Some rows of a table, and counts over all. The checks on that table share it.

    Building it refuses what cannot be checked.

    Attributes:
        origin, source: All of the table's columns, and those that are read.
        drawn, rows: The distinct rows that were drawn, with their counts and without.
        columns, features: What was made of each column but the label, and those that are usable.
        made: What the later steps have made of it, by a key of theirs.
    """

    def __init__(self, source: Source, options: Options) -> None:
        self.options, self.n_jobs = replace(options, method_params=None), options.n_jobs
        self.text_encoder = fspath(options.text_encoder or "") or None
        self.image_encoder = fspath(options.image_encoder or "") or None
        self.origin = source
        self._read(options)
        if image_ids := self._images_among(self.layout.ids if self.image_encoder else ()):
            # A path can both name a row and be its image.
            roles = dict.fromkeys(image_ids, "image") | self.layout.roles
            self._read(replace(options, roles=roles))
        self.kind, self.census = self.layout.kind, self.drawn.census
        if options.reference is None:  # else the reference says what the classes are
            self.kind.require_kind(self.census)
        self.columns = self._decide_roles()
        usable = [column for column in self.columns if column.reason is None]
        fitted = self._judged if options.reference is None else self.drawn
        self.features = in_order_of_values(fitted.rows, usable)
        self.has_only_probabilities = bool(self.layout.probabilities) and not self.features
        if self.has_only_probabilities:
            given = self.layout.probabilities.values()
            self.features = [Column(name, "number") for name in dict.fromkeys(given)]
            self.columns = [c for c in self.columns if c.name not in given] + self.features
        if options.reference is None:
            self._require_features()
        self._fits: dict[frozenset[Hashable], Fit] = {}
        self.made: dict[Hashable, Any] = {}

    def _read(self, options: Options) -> None:
        self.layout = layout_for(self.origin, options)
        self.source = self.origin.select(self.layout.read)
        size, seed = options.max_fit_rows, options.random_state
        self.drawn = draw_sample(self.source, self.layout, size, seed)
        self.rows = self.drawn.rows

    def _images_among(self, names: Iterable[Hashable]) -> list[Hashable]:
        return [name for name in names if holds_images(self.rows[name])]

    def once(self, key: Hashable, compute: Callable[..., Result], *arguments: Any) -> Result:
        """`compute(*arguments)`, remembered under `key` for every later check of this table."""
        if key not in self.made:
            self.made[key] = compute(*arguments)
        result: Result = self.made[key]
        return result

    def _require_features(self) -> None:
        if not self.features:
            if self.census.n_rows < 2:
                raise LabelAuditError("One row alone needs a reference. Give one.", "few_classes")
            images = self._images_among([*self.layout.candidates, *self.layout.ids])
            if images and not self.image_encoder:
                raise LabelAuditError(_how_to_encode(images), "no_features")
            reasons = "; ".join(f"{c.name!r}: {c.reason}" for c in self.columns[:8])
            by_role = f", or set a column's role in {option('roles')}" if reasons else ""
            raise LabelAuditError(
                f"There is no usable feature to check {self.layout.label!r} against "
                f"({reasons or 'it is the only column'}). Add features{by_role}.",
                "no_features",
            )

    @property
    def images(self) -> list[Hashable]:
        """The features that are images."""
        return [column.name for column in self.features if column.role == "image"]

    def _decide_roles(self) -> list[Column]:
        layout, drawn = self.layout, self.drawn
        sampled = drawn.copies.sum() / self.census.n_labelled
        decide = partial(decide_role, named=layout.named_features, sampled=sampled)
        images, folder = self._images_among(layout.candidates), self.origin.folder
        if not self.image_encoder:
            # Names of files that are not there are then taken as any other text.
            images = [n for n in images if not names_only_absent_files(self.rows[n], folder)]
        roles = dict.fromkeys(images, "image") | layout.roles
        read = [decide(drawn.rows[name], roles.get(name)) for name in layout.candidates]
        if not self.image_encoder:
            reason = f"images, and no {option('image_encoder')} is given"
            read = [replace(c, reason=reason) if c.role == "image" else c for c in read]
        return read + [Column(name, None, reason) for name, reason in layout.set_aside.items()]

    def columns_without(self, left_out: Mapping[Hashable, str]) -> list[Column]:
        """`columns`, with the reasons that a model has for leaving out more of them."""
        return [replace(c, reason=left_out.get(c.name, c.reason)) for c in self.columns]

    def keys_of(self, rows: pd.DataFrame) -> Array:
        """The keys that these rows have, or would have, in the sample."""
        return hash_rows(rows, self.layout.content, self.options.random_state)

    @property
    def names_rows(self) -> bool:
        """Whether a row can be told to the user: by its id columns or by its index."""
        return bool(self.layout.ids) or self.source.has_index

    @property
    def findings(self) -> list[Finding]:
        notes = [Finding("unread_values", c.note) for c in self.features if c.note]
        if unused := [c.name for c in self.columns if c.role == "image" and not self.image_encoder]:
            notes.append(Finding("unread_values", _how_to_encode(unused)))
        notes += self.kind.findings(self.census)
        notes += [Finding(*note) for note in self.origin.notes]
        return label_findings(self.census) + notes

    @property
    def n_graph_rows(self) -> int:
        """The rows that a graph of the whole table would have, as far as the sample shows."""
        if self.options.reference is not None:
            return self.census.n_labelled
        blank = self._judged.copies.sum() - self.judgeable.copies.sum()
        return self.kind.n_judgeable(self.census) - int(blank)

    def _strata(self, drawn: Drawn) -> Array:
        return self.kind.judged_strata(drawn.rows[self.layout.label], self.census)

    @cached_property
    def _judged(self) -> Drawn:
        return self.drawn.take(np.flatnonzero(self._strata(self.drawn) >= 0))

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
        scale = scale_of((self.rows[name] for name in self.images), self.origin.folder)
        pictures = Pictures(self.image_encoder, self.origin.folder, scale)
        if self.source.is_distributed:
            content, seed, images = self.layout.content, self.options.random_state, self.images
            keys = self.keys_of(self.rows)

            def encoded_where_they_are(chunk: pd.DataFrame) -> Iterator[Any]:
                rows = chunk[np.isin(hash_rows(chunk, content, seed), keys)]
                return (item for name in images for item in pictures.known_of(rows[name]).items())

            pictures.known.update(self.source.collect(encoded_where_they_are))
        for name in self.images:
            self._require_some_readable(pictures, name)
        return pictures

    def _require_some_readable(self, pictures: Pictures, name: Hashable) -> None:
        results = pictures(self.rows[name])
        if any(isinstance(each, np.ndarray) for each in results):
            return
        problems = [(at, each) for at, each in enumerate(results) if isinstance(each, str)]
        described = described_problems(self.rows, problems, self.layout.ids)
        examples = "; ".join(described[:3]) or "every cell is blank"
        raise LabelAuditError(
            f"No image of column {name!r} can be read: {examples}. A cell holds an image, or the path of a "
            f"file, which starts from {pictures.folder or 'the working folder'} unless it is absolute.",
            "no_features",
        )

    @cached_property
    def encoder(self) -> Encoder:
        self._require_features()
        if self.text_encoder and not any(column.role == "text" for column in self.features):
            raise _unused("text_encoder", "text")
        chosen = self._judged.repeats(self._strata(self._judged), self.options.max_fit_rows)
        return Encoder(self._judged.rows.iloc[chosen], self.features, self.sentences, self.pictures)

    @cached_property
    def encoded(self) -> tuple[Drawn, Array, Array]:
        """The drawn rows that can be judged, their matrix and their strata."""
        matrix, filled = self.encoder.encode(self._judged.rows)
        drawn = self._judged.take(np.flatnonzero(filled))
        strata = self._strata(drawn)
        if len(np.unique(strata)) < min(2, self._strata(self._judged).max() + 1):
            raise LabelAuditError(
                f"Only one class of {self.layout.label!r} has any feature values. Add features.",
                "no_features",
            )
        return drawn, matrix if filled.all() else matrix[filled], strata

    @property
    def judgeable(self) -> Drawn:
        return self.encoded[0]

    @cached_property
    def training(self) -> TrainingRows:
        drawn, matrix, strata = self.encoded
        chosen = drawn.repeats(strata, self.options.max_fit_rows)
        if not np.array_equal(chosen, np.arange(len(strata))):
            drawn, matrix = drawn.take(chosen), matrix[chosen]
        return TrainingRows(
            rows=drawn.rows,
            matrix=matrix,
            encoder=self.encoder,
            features=self.features,
            probabilities=self._probability_columns(drawn.rows[self.layout.label]),
            layout=self.layout,
            census=self.census,
            is_whole=self.drawn.is_whole,
        )

    def fit_without(self, names: Collection[Hashable], groups: Array | None = None) -> Fit:
        """The kind's fit on the other columns. Rows that share one of the `groups` cannot vouch for each other."""
        key, training = frozenset(names), self.training.without(names)
        if not training.features:
            raise LabelAuditError("There is no usable feature.", "no_features")
        if groups is not None:
            return self.kind.fit(replace(training, groups=groups), self.options)
        if key not in self._fits:
            self._fits[key] = self.kind.fit(training, self.options)
        return self._fits[key]

    def forget_fits(self, but: Collection[Hashable]) -> None:
        self._fits = {key: fit for key, fit in self._fits.items() if key == frozenset(but)}

    def _probability_columns(self, labels: pd.Series) -> list[Hashable]:
        """Those of the user's probabilities, in the order of the classes among `labels`."""
        if not (given := self.layout.probabilities):
            return []
        classes = Classes(levels(labels)[1]).values
        if absent := [value for value in classes if spell(value) not in given]:
            raise LabelAuditError(
                f"{option('probability_columns')} needs a column for each class, and has none for {name_some(absent)}."
            )
        return [given[spell(value)] for value in classes]

    def require_enough_labels(self, max_unassessed: float) -> None:
        """Without a reference, only the table's own larger classes can be judged."""
        if self.options.reference is None:
            findings = self.findings + self.kind.on_unjudgeable(self.census)
            self.require_assessed(self.kind.n_judgeable(self.census), findings, max_unassessed)

    def require_assessed(self, n_assessed: int, findings: list[Finding], most: float) -> None:
        """Refuse a verdict that would leave more than the share `most` of the table unassessed."""
        n_rows = self.census.n_rows
        if n_assessed == 0 or (n_rows - n_assessed) / n_rows > most:
            has_drifted = bool(messages(findings, "novel_rows", "unknown_classes"))
            advice = "Add such rows to the reference" if has_drifted else "Filter those rows out"
            reasons = " ".join(messages(findings, *UNASSESSED_KINDS))
            raise LabelAuditError(
                f"{n_rows - n_assessed:,} of {n_rows:,} rows are unassessed, more than {option('max_unassessed')} "
                f"({most:g}) allows. {reasons} {advice}, or raise {option('max_unassessed')}.",
                "unassessed",
            )


class Samples:
    """The samples of one batch. Checks that read it in the same way share one.

    Args:
        are_shared: Whether several checks will use them. In memory every column is then read, so
            that checks which differ only in `by` can share.
    """

    def __init__(self, *, are_shared: bool = False) -> None:
        self._are_shared = are_shared
        self._taken: dict[str, Sample | LabelAuditError] = {}

    def take(self, source: Source, options: Options) -> Sample:
        if self._are_shared and source.in_memory:
            every_column = [*as_names(options.show_columns), *source.columns]
            options = replace(options, show_columns=every_column)
        layout = replace(layout_for(source, options), set_aside={})
        settings = [getattr(options, name) for name in _SHAPING_A_SAMPLE]
        key = repr([layout, *settings, options.reference is None])
        if key not in self._taken:
            try:
                self._taken[key] = Sample(source, options)
            except LabelAuditError as error:
                self._taken[key] = error
        if isinstance(sample := self._taken[key], LabelAuditError):
            raise sample
        return sample


def listed(
    rows: Listing,
    sample: Sample,
    ids: Sequence[Hashable] | None = None,
    suggesting: str = "suggested_label",
) -> tuple[ListedRow, ...]:
    """The rows as a result holds them, named by `ids` or else as the table names them."""
    ids = sample.layout.ids if ids is None else ids
    names: list[dict[str, Any]] = [{}] * len(rows)
    if ids or sample.names_rows:
        columns = {name: values.array for name, values in id_values(rows.cells, ids).items()}
        names = records(pd.DataFrame(columns))
    labels = sample.layout.kind.parsed(rows.grades["label"])
    grades = records(rows.grades[["label", suggesting, "score"]].assign(label=labels.array))
    details = records(rows.grades[rows.details]) or [{}] * len(rows)
    known = ({k: v for k, v in more.items() if v not in (None, ())} for more in details)
    lines = zip(names, grades, known, strict=True)
    return tuple(ListedRow(name, *grade.values(), details=more) for name, grade, more in lines)
