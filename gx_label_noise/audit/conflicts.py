"""Rows that repeat: conflicts, found by hashing in linear time, and near copies, for which every row is held."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import columns_to_ignore
from gx_label_noise.audit.tally import most_listed
from gx_label_noise.data.images import UnreadableImage, content_of, decoded, digest_of, scale_of
from gx_label_noise.data.keys import has_any_value, hash_rows, hash_text
from gx_label_noise.data.values import as_text, plain_value, stack
from gx_label_noise.declaring import SUSPECT
from gx_label_noise.detectors.arrays import MAX_CELLS, Array, look_up
from gx_label_noise.detectors.lineage import copy_groups
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.blocks import vectorizer
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.roles import beginnings
from gx_label_noise.findings import Finding, blank_rows_finding
from gx_label_noise.kinds.base import Kind
from gx_label_noise.options import Options
from gx_label_noise.review.sheet import Listing, grades_frame

MAX_CONFLICTS = 100_000
"""The most conflicts whose rows are brought into one process from a table that is not in memory."""
_LISTED_PAIRS = 20
"""Twice as many as a chart shows."""
MAX_ROWS = 1_000_000
_TEXT_WIDTH = 256
_OUTLINE_SIDE = 12
"""A crop of a twentieth then shifts an image by about half a pixel."""
_DECODED_SIDE = 20 * _OUTLINE_SIDE
_OUTLINE_WIDTH = 3 * _OUTLINE_SIDE**2

Copies = Callable[[pd.DataFrame], Array]
"""Gives some rows a key each, which is equal for near copies, and 0 for a row with no value."""


@dataclass(frozen=True)
class ConflictSearch:
    """The conflicts of a table, and their rows.

    Attributes:
        n_compared, n_blank: The labelled rows that have a feature value, and those that have none.
        rows: The rows of the listed conflicts, largest conflict first and within it the dissenters. The
            suggestion is the conflict's commonest label, and the score the share of it that disagrees.
        number: Each listed row's conflict, counted from 1.
    """

    n_conflicts: int
    n_rows: int
    n_compared: int
    n_blank: int
    rows: Listing
    number: Array

    @property
    def findings(self) -> list[Finding]:
        findings = [blank_rows_finding(self.n_blank)] if self.n_blank else []
        if len(self.rows) < self.n_rows:
            message = f"Only {len(self.rows):,} of the conflicting rows are listed."
            findings.append(Finding("list_cut", message))
        return findings

    def first_rows(self, conflicts: int | None, each: int | None) -> Array:
        """Positions of at most `each` rows of the first `conflicts` conflicts. None is no limit."""
        within = np.arange(len(self.number)) - np.searchsorted(self.number, self.number)
        is_listed = self.number <= (np.inf if conflicts is None else conflicts)
        return np.flatnonzero(is_listed & (within < (np.inf if each is None else each)))

    def dissent(self, kind: Kind) -> pd.DataFrame:
        """The commonest pairs of a row's label and its conflict's commonest label."""
        names, grades = ["label", "suggested_label"], self.rows.grades
        labels = (map(plain_value, kind.parsed(grades[name]).astype(object)) for name in names)
        differs = np.not_equal(*(kind.keys(grades[name]) for name in names))
        counts = Counter(compress(zip(*labels, strict=True), differs))
        pairs = [(*pair, rows) for pair, rows in counts.most_common(_LISTED_PAIRS)]
        return pd.DataFrame(pairs, columns=[*names, "rows"])


def conflicts_in(sample: Sample, options: Options) -> ConflictSearch:
    sample.census.require_two_classes()
    copies = copies_in(sample) if options.near else None
    search = sample.once(("conflicts", options.near), _find_conflicts, sample, copies)
    findings = sample.findings + search.findings
    sample.require_assessed(search.n_compared, findings, options.max_unassessed)
    return search


def copies_in(sample: Sample) -> Copies:
    return sample.once("copies", _find_copies, sample)


def numbered_copies(sample: Sample) -> pd.Series:
    """The group of each row that has a copy, counted from 1, largest first."""
    heads_of = copies_in(sample)
    by_chunk = sample.source.collect(lambda chunk: [pd.Series(heads_of(chunk), chunk.index)])
    heads = pd.concat(by_chunk)
    heads = heads[heads != 0]
    _, group, sizes = np.unique(heads, return_inverse=True, return_counts=True)
    number = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    return pd.Series(number[group], heads.index, name="group")[sizes[group] > 1]


def _find_conflicts(sample: Sample, copies: Copies | None) -> ConflictSearch:
    """With `copies`, rows count as equal to their near copies."""
    layout, images, folder = sample.layout, sample.images, sample.origin.folder
    left_out = columns_to_ignore(sample).left_out
    features = [column.name for column in sample.features if column.name not in left_out]
    columns = list(dict.fromkeys([layout.label, *layout.ids, *layout.carried]))
    most_rows = most_listed(sample)

    def keyed(chunk: pd.DataFrame) -> pd.DataFrame:
        labels = layout.kind.keys(chunk[layout.label])
        chunk = chunk if copies else _by_content(chunk, images, folder)
        keys = copies(chunk) if copies else hash_rows(chunk, features)
        both = pd.DataFrame({"key": keys.view(np.int64), "label": hash_text(labels).view(np.int64)})
        return both[(labels != "") & has_any_value(chunk, features)]

    most = sample.census.n_rows if sample.source.in_memory else MAX_CONFLICTS
    n_conflicts, n_rows, keys = sample.source.clashes(keyed, most)
    wanted = np.sort(keys)

    def pick(chunk: pd.DataFrame, _: None) -> tuple[Any, ...]:
        """The keys and labels of the rows in listed conflicts, their cells, and a count of all rows compared."""
        compared = keyed(chunk.reset_index(drop=True))
        picked = compared[look_up(wanted, compared["key"].to_numpy()) >= 0]
        return picked, chunk.iloc[picked.index][columns], len(compared)

    def joined(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
        members, cells = stack([a[0], b[0]]), stack([a[1], b[1]])
        return members.iloc[:most_rows], cells.iloc[:most_rows], a[2] + b[2]

    picked = sample.source.fold(pick, joined)
    assert picked is not None
    members, cells, n_compared = picked
    members = members.reset_index(drop=True)

    number = pd.Index(keys).get_indexer(members["key"]) + 1
    agreeing = members.groupby(["key", "label"])["key"].transform("size")
    # Of labels that are as common as each other, the first class wins, or else the lowest hash.
    strata = layout.kind.strata(cells[layout.label], sample.census)
    commonest_first = np.lexsort([members["label"], strata, -agreeing])
    ranked = members.iloc[commonest_first].reset_index(names="row")
    commonest = ranked.groupby("key")["row"].first()[members["key"]].to_numpy()
    score = 1 - (agreeing / members.groupby("key")["key"].transform("size")).to_numpy(float)
    labels, status = cells[layout.label], np.full(len(score), SUSPECT)
    grades = grades_frame(labels, layout.kind, labels.to_numpy(object)[commonest], score, status)
    order = np.lexsort([*(as_text(cells[name]) for name in reversed(layout.ids)), -score, number])
    rows = Listing(grades, cells, members["key"].to_numpy()).take(order)
    n_blank = sample.census.n_labelled - n_compared
    return ConflictSearch(n_conflicts, n_rows, n_compared, n_blank, rows, number[order])


def _find_copies(sample: Sample) -> Copies:
    """A copy may have been made at another time, so dates count only if there is nothing else."""
    left_out = columns_to_ignore(sample).left_out
    usable = [column for column in sample.features if column.name not in left_out]
    columns = [column for column in usable if column.role != "date"] or usable
    if not columns:
        raise LabelAuditError("There is no usable feature to compare rows by.", "no_features")
    names = [column.name for column in columns]
    texts, images = ([c for c in columns if c.role == role] for role in ("text", "image"))
    encoder = Encoder(sample.rows, [c for c in columns if c not in (*texts, *images)])
    width = encoder.width + _TEXT_WIDTH * len(texts) + _OUTLINE_WIDTH * len(images)
    if sample.census.n_rows > (most := min(MAX_ROWS, MAX_CELLS // width)):
        raise LabelAuditError(
            f"Near copies are sought among all rows at once, and at this width among at most {most:,}; "
            f"the table has {sample.census.n_rows:,}. Check a part of it.",
            "too_large",
        )
    weight, folder = np.sqrt(max(1, len(encoder.blocks))), sample.origin.folder

    def of_chunk(chunk: pd.DataFrame) -> list[tuple[Array, Array]]:
        rows = chunk[has_any_value(chunk, names)]
        if not len(rows):
            return []
        parts = [_terms(rows[column.name]) for column in texts]
        parts += [_outlines(rows[column.name], folder) for column in images]
        matrix = np.hstack([encoder.encode(rows)[0], *(weight * part for part in parts)])
        is_readable = np.isfinite(matrix).all(axis=1)
        return [(hash_rows(rows, names)[is_readable], matrix[is_readable])]

    keys, matrix = map(np.concatenate, zip(*sample.source.collect(of_chunk), strict=True))
    keys, first = np.unique(keys, return_index=True)
    group = copy_groups(matrix[first], sample.n_jobs)
    heads = keys[np.unique(group, return_index=True)[1][group]]

    def heads_of(rows: pd.DataFrame) -> Array:
        place = look_up(keys, own := hash_rows(rows, names))
        return np.asarray(np.where(place >= 0, heads[place], own) * has_any_value(rows, names))

    return heads_of


def _terms(texts: pd.Series) -> Array:
    """Texts go by their own words and word pairs, which a model's few dimensions would blur."""
    terms_of = vectorizer().build_analyzer()
    hasher = FeatureHasher(_TEXT_WIDTH, input_type="string")
    counts = hasher.transform({"", *terms_of(text)} for text in beginnings(texts))
    return np.asarray(normalize(counts).toarray())


def _by_content(rows: pd.DataFrame, names: Sequence[Hashable], folder: Path | None) -> pd.DataFrame:
    """With a digest in place of each image, so that equal images are equal whatever their paths."""

    def digest(cell: Any) -> str | None:
        with suppress(UnreadableImage):
            content = content_of(cell)
            return None if content is None else digest_of(content, folder).hex()
        return None

    rows = rows.copy(deep=False)
    for name in names:
        rows[name] = list(map(digest, rows[name]))
    return rows


def _outlines(cells: pd.Series, folder: Path | None) -> Array:
    """(rows, `_OUTLINE_WIDTH`) each image as a few blurred pixels; NaN if it cannot be read.

    Resizing, compression and a slight crop hardly move these. A model's vector follows the sharpness,
    and is as near to another photograph of the same thing.
    """
    pixels = np.zeros((len(cells), _OUTLINE_SIDE, _OUTLINE_SIDE, 3))
    scale = scale_of([cells], folder)
    for place, content in enumerate(map(content_of, cells)):
        try:
            if content is not None:
                image = decoded(content, folder, _DECODED_SIDE, scale)
                pixels[place] = np.asarray(image.resize(pixels.shape[1:3], Image.Resampling.BOX))
        except UnreadableImage:
            pixels[place] = np.nan
    blurred = ndimage.gaussian_filter(pixels, (0, 1, 1, 0), mode="nearest").reshape(len(cells), -1)
    centred = blurred - blurred.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9))
