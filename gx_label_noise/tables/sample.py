"""A seeded, stratified sample drawn in one pass, whatever the order or engine of the rows.

Each row's key is a hash of its values and the seed. The sample is each class's distinct rows with
the lowest keys, so samples of chunks merge into exactly the sample of the whole.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.classes import Classes, count_labels, require_classes, require_few
from gx_label_noise.tables.layout import Layout
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.values import hash_rows

CLASS_FLOOR = 100
_MAX_CELLS = 40_000_000
_SPARE = 1.25


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct labelled rows in key order, and counts over the whole table.

    Attributes:
        copies: How many rows of the table equal each of `rows` in content and label.
    """

    rows: pd.DataFrame
    keys: Array
    copies: Array
    class_counts: Counter[Any]
    n_rows: int

    @property
    def is_whole(self) -> bool:
        return int(self.copies.sum()) == self.class_counts.total()

    def take(self, chosen: Array) -> "Sample":
        rows = self.rows.iloc[chosen]
        return replace(self, rows=rows, keys=self.keys[chosen], copies=self.copies[chosen])

    def repeats(self, codes: Array, limit: int) -> Array:
        """Positions in `rows`, repeated as in the table but thinned to about `limit` in all.

        The commonest contents are thinned first, and each keeps the proportions of its labels.
        """
        copies = self.copies
        if copies.sum() > max(limit, len(copies)):
            content = np.unique(self.keys, return_inverse=True)[1]
            totals = np.bincount(content, copies)
            ordered = np.sort(totals)
            caps = (limit - np.cumsum(ordered) + ordered) / np.arange(len(ordered), 0, -1)
            share = np.minimum(1, max(1, caps[np.argmax(caps <= ordered)]) / totals[content])
            share = np.maximum(
                share, np.minimum(1, CLASS_FLOOR / np.bincount(codes, copies))[codes]
            )
            chance = mix(self.keys, np.array([1])) / 2.0**64
            copies = np.floor(copies * share + chance).astype(np.int64)
        return np.repeat(np.arange(len(copies)), copies)


def _rank_in_class(codes: Array) -> Array:
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()


def _lowest(sample: Sample, layout: Layout, size: int) -> Sample:
    """Merge equal rows and keep those that the final sample could want."""
    codes = Classes(sample.class_counts).codes(sample.rows[layout.label])
    order = np.flatnonzero(codes >= 0)
    order = order[np.lexsort((codes[order], sample.keys[order]))]
    keys, codes = sample.keys[order], codes[order]
    new_key = np.r_[True, keys[1:] != keys[:-1]][: len(keys)]
    first = new_key | (np.diff(codes, prepend=-1) != 0)
    copies = np.bincount(np.cumsum(first) - 1, sample.copies[order]).astype(np.int64)
    wanted = np.cumsum(new_key)[first] <= size * _SPARE
    wanted |= _rank_in_class(codes[first]) < CLASS_FLOOR
    return replace(sample.take(order[first][wanted]), copies=copies[wanted])


def _of_chunk(layout: Layout, size: int, seed: int, chunk: pd.DataFrame, _: None) -> Sample:
    counts = count_labels(chunk[layout.label])
    keys = hash_rows(chunk, layout.content, seed)
    whole = Sample(chunk, keys, np.ones(len(chunk), np.int64), counts, len(chunk))
    return _lowest(whole, layout, size)


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """`pd.concat` that never changes a value, as it would by making floats of large integers."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    mixed = {
        name: object
        for name, *dtypes in zip(frames[0].columns, *(f.dtypes for f in frames), strict=True)
        if any(dtype != dtypes[0] for dtype in dtypes)
    }
    return pd.concat([frame.astype(mixed) for frame in frames] if mixed else frames)


def _merged(layout: Layout, size: int, a: Sample, b: Sample) -> Sample:
    counts = a.class_counts + b.class_counts
    require_few(layout.label, len(counts))
    keys, copies = np.r_[a.keys, b.keys], np.r_[a.copies, b.copies]
    both = Sample(stack([a.rows, b.rows]), keys, copies, counts, a.n_rows + b.n_rows)
    return _lowest(both, layout, size)


def draw_sample(source: Source, layout: Layout, size: int, seed: int) -> Sample:
    """About `size` distinct rows: each class in proportion, but with at least `CLASS_FLOOR`."""
    size = min(size, _MAX_CELLS // max(1, len(layout.content)))
    pool = source.fold(partial(_of_chunk, layout, size, seed), partial(_merged, layout, size))
    if pool is None:
        raise LabelAuditError("The table has no rows. Check the data and any row condition.")
    require_classes(layout.label, pool.class_counts)
    if pool.is_whole and len(np.unique(pool.keys)) <= size:
        return pool
    classes = Classes(pool.class_counts)
    codes = classes.codes(pool.rows[layout.label])
    if pool.copies.mean() > 1.1:  # one cut-off for all classes keeps a content's labels together
        quota = np.bincount(codes[pool.keys <= pool.keys[size - 1]], minlength=len(classes))
    else:
        shares = np.array([pool.class_counts[value] for value in classes.values])
        quota = np.rint(size * shares / shares.sum())
    floor = min(CLASS_FLOOR, max(10, size // len(classes)))
    return pool.take(np.flatnonzero(_rank_in_class(codes) < np.maximum(quota, floor)[codes]))
