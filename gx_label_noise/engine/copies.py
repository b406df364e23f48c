"""Which of a table's rows are copies or near copies of each other. Every row is held at once."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from operator import add

import numpy as np
import pandas as pd
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from gx_label_noise.data.keys import has_any_value, hash_rows
from gx_label_noise.detectors.arrays import MAX_CELLS, Array, look_up
from gx_label_noise.detectors.lineage.near import copy_groups
from gx_label_noise.engine.images import OUTLINE_WIDTH, outlines
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.blocks import vectorizer
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.roles import beginnings

MAX_ROWS = 1_000_000
_TEXT_WIDTH = 256


@dataclass(frozen=True, eq=False)
class Copies:
    """For each distinct content, by its sorted key, the key that stands for its group."""

    columns: list[Hashable]
    keys: Array
    heads: Array

    def heads_of(self, rows: pd.DataFrame) -> Array:
        keys = hash_rows(rows, self.columns)
        place = look_up(self.keys, keys)
        return np.where(place >= 0, self.heads[place], keys)

    def numbered(self, table: Table) -> pd.Series:
        """The group of each row that has a copy, counted from 1, largest first."""

        def of_chunk(chunk: pd.DataFrame, _: None) -> list[pd.Series]:
            filled = chunk[has_any_value(chunk, self.columns)]
            return [pd.Series(self.heads_of(filled), filled.index)]

        heads = pd.concat(table.source.fold(of_chunk, add) or [])
        _, group, sizes = np.unique(heads, return_inverse=True, return_counts=True)
        number = np.argsort(np.argsort(-sizes, kind="stable")) + 1
        return pd.Series(number[group], heads.index, name="group")[sizes[group] > 1]


def find_copies(table: Table, left_out: Collection[Hashable]) -> Copies:
    """A copy may have been made at another time, so dates count only if there is nothing else."""
    usable = [column for column in table.features if column.name not in left_out]
    columns = [column for column in usable if column.role != "date"] or usable
    if not columns:
        raise LabelAuditError("There is no usable feature to compare rows by.", "no_features")
    names = [column.name for column in columns]
    texts, images = ([c for c in columns if c.role == role] for role in ("text", "image"))
    encoder = Encoder(table.sample.rows, [c for c in columns if c not in (*texts, *images)])
    width = encoder.width + _TEXT_WIDTH * len(texts) + OUTLINE_WIDTH * len(images)
    _require_room(table.census.n_rows, width)
    weight, folder = np.sqrt(max(1, len(encoder.blocks))), table.origin.folder

    def of_chunk(chunk: pd.DataFrame, _: None) -> list[tuple[Array, Array]]:
        rows = chunk[has_any_value(chunk, names)]
        if not len(rows):
            return []
        parts = [_terms(rows[c.name]) for c in texts] + [
            outlines(rows[c.name], folder) for c in images
        ]
        matrix = np.hstack([encoder.encode(rows)[0], *(weight * part for part in parts)])
        is_readable = np.isfinite(matrix).all(axis=1)
        return [(hash_rows(rows, names)[is_readable], matrix[is_readable])]

    keys, matrix = map(np.concatenate, zip(*table.source.fold(of_chunk, add) or [], strict=True))
    keys, first = np.unique(keys, return_index=True)
    group = copy_groups(matrix[first], table.n_jobs)
    return Copies(names, keys, keys[np.unique(group, return_index=True)[1][group]])


def _terms(texts: pd.Series) -> Array:
    """Texts go by their own words and word pairs, which a model's few dimensions would blur."""
    terms_of = vectorizer().build_analyzer()
    hasher = FeatureHasher(_TEXT_WIDTH, input_type="string")
    counts = hasher.transform({"", *terms_of(text)} for text in beginnings(texts))
    return np.asarray(normalize(counts).toarray())


def _require_room(n_rows: int, width: int) -> None:
    if n_rows > (most := min(MAX_ROWS, MAX_CELLS // width)):
        raise LabelAuditError(
            f"Near copies are sought among all rows at once, and at this width among at most {most:,}; "
            f"the table has {n_rows:,}. Check a part of it.",
            "too_large",
        )
