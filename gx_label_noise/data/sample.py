"""A seeded, stratified sample drawn in one pass, whatever the order or engine of the rows.

It is a bottom-k sample. Each row's key is a hash of its content (its values but for the label) and
the seed, and the sample is each stratum's distinct rows with the lowest keys. So samples of chunks
merge into exactly the sample of the whole. A stratum is a class, or all labelled rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Census
from gx_label_noise.data.keys import hash_cells, lowest_keys, seeded
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.source import Source, no_rows
from gx_label_noise.data.values import stack
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.errors import LabelAuditError

CLASS_FLOOR = 100
"""A rare class keeps this many rows, if it has them."""
_MAX_CELLS = 40_000_000
"""A wide table gets fewer rows, so that its sample fits in memory."""
_SPARE = 1.25
"""Chunks keep more than the sample's size, since each class's quota is known only at the end."""
_OFTEN_REPEATED = 1.1
"""The mean number of copies from which repeats, and so conflicts between them, matter to the fit."""


@dataclass(frozen=True, eq=False)
class Drawn:
    """Distinct labelled rows in key order, and counts over the whole table.

    Attributes:
        copies: How many rows of the table equal each of `rows` in content and label.
        fingerprint: A hash of every row's content and label, whatever their order.
        sketch: The lowest hashes of the rows' content.
    """

    rows: pd.DataFrame
    keys: Array
    copies: Array
    census: Census
    fingerprint: int
    sketch: Array

    @property
    def is_whole(self) -> bool:
        return int(self.copies.sum()) == self.census.n_labelled

    def take(self, chosen: Array) -> "Drawn":
        rows = self.rows.iloc[chosen]
        return replace(self, rows=rows, keys=self.keys[chosen], copies=self.copies[chosen])

    def repeats(self, strata: Array, most: int) -> Array:
        """Positions in `rows`, repeated as in the table but thinned to about `most` in all."""
        copies = self.copies
        if copies.sum() > max(most, len(copies)):
            copies = self._thinned(strata, most)
        return np.repeat(np.arange(len(copies)), copies)

    def _thinned(self, strata: Array, most: int) -> Array:
        """The commonest contents are thinned first, and each keeps the proportions of its labels."""
        content = np.unique(self.keys, return_inverse=True)[1]
        content_sizes = np.bincount(content, self.copies)
        kept = np.minimum(1, _cap(content_sizes, most) / content_sizes[content])
        for_class_floor = np.minimum(1, CLASS_FLOOR / np.bincount(strata, self.copies))
        kept = np.maximum(kept, for_class_floor[strata])
        uniform = seeded(self.keys, 1) / 2.0**64  # rounds at random, and the same way every time
        return np.floor(self.copies * kept + uniform).astype(np.int64)


def _cap(sizes: Array, total: int) -> float:
    """The c for which min(size, c) sums to `total`, but at least 1."""
    ascending = np.sort(sizes)
    sum_of_smaller = np.cumsum(ascending) - ascending
    n_not_smaller = np.arange(len(ascending), 0, -1)
    caps = (total - sum_of_smaller) / n_not_smaller
    first_that_binds = np.argmax(caps <= ascending)
    return float(max(1, caps[first_that_binds]))


def draw_sample(source: Source, layout: Layout, size: int, seed: int) -> Drawn:
    """About `size` distinct rows: each stratum in proportion, but with at least `CLASS_FLOOR`."""
    size = min(size, _MAX_CELLS // max(1, len(layout.content)))
    pool = source.fold(partial(_of_chunk, layout, size, seed), partial(_merged, layout, size))
    if pool is None:
        raise no_rows()
    if not pool.census.n_labelled:
        raise LabelAuditError(f"Every label in column {layout.label!r} is missing. Name another.")
    if pool.is_whole and len(np.unique(pool.keys)) <= size:
        return pool
    strata = layout.kind.strata(pool.rows[layout.label], pool.census)
    quotas = _quotas(pool, layout.kind.stratum_sizes(pool.census), strata, size)
    return pool.take(np.flatnonzero(_rank_in_stratum(strata) < quotas[strata]))


def _quotas(pool: Drawn, sizes: Array, strata: Array, size: int) -> Array:
    """How many distinct rows each stratum gets."""
    if pool.copies.mean() > _OFTEN_REPEATED:
        # One cut-off for all classes keeps a content's labels together.
        cut_off = pool.keys[size - 1]
        quotas = np.bincount(strata[pool.keys <= cut_off], minlength=len(sizes))
    else:
        quotas = np.rint(size * sizes / sizes.sum())
    floor = min(CLASS_FLOOR, max(10, size // len(sizes)))
    return np.asarray(np.maximum(quotas, floor))


def _of_chunk(layout: Layout, size: int, seed: int, chunk: pd.DataFrame, _: None) -> Drawn:
    census = layout.kind.census(chunk[layout.label])
    content, labels = hash_cells(chunk, layout.content), layout.kind.hashes(chunk[layout.label])
    whole = Drawn(
        rows=chunk,
        keys=seeded(layout.kind.sample_keys(content, labels), seed),
        copies=np.ones(len(chunk), np.int64),
        census=census,
        fingerprint=int(mix(content, labels).sum()),
        sketch=lowest_keys(content),
    )
    return _pruned(whole, layout, size)


def _merged(layout: Layout, size: int, a: Drawn, b: Drawn) -> Drawn:
    both = Drawn(
        rows=stack([a.rows, b.rows]),
        keys=np.r_[a.keys, b.keys],
        copies=np.r_[a.copies, b.copies],
        census=a.census.plus(b.census),
        fingerprint=(a.fingerprint + b.fingerprint) % 2**64,
        sketch=lowest_keys(a.sketch, b.sketch),
    )
    return _pruned(both, layout, size)


def _pruned(sample: Drawn, layout: Layout, size: int) -> Drawn:
    """Merge equal rows, and keep those that the final sample could want."""
    strata = layout.kind.strata(sample.rows[layout.label], sample.census)
    labelled = np.flatnonzero(strata >= 0)
    order = labelled[np.lexsort((strata[labelled], sample.keys[labelled]))]
    keys, strata = sample.keys[order], strata[order]

    starts_content = _differs_from_previous(keys)
    starts_row = starts_content | _differs_from_previous(strata)
    distinct_row = np.cumsum(starts_row) - 1
    copies = np.bincount(distinct_row, sample.copies[order]).astype(np.int64)

    has_low_key = np.cumsum(starts_content)[starts_row] <= size * _SPARE
    within_floor = _rank_in_stratum(strata[starts_row]) < CLASS_FLOOR
    wanted = has_low_key | within_floor
    return replace(sample.take(order[starts_row][wanted]), copies=copies[wanted])


def _differs_from_previous(values: Array) -> Array:
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def _rank_in_stratum(strata: Array) -> Array:
    return pd.Series(strata).groupby(strata).cumcount().to_numpy()
