"""What the report shows beyond the summary: each suspect's neighbours, and a map of the rows."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.report import summary, words
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.assessment import Assessment
from gx_label_noise.tables.review import identities
from gx_label_noise.tables.values import as_text, hash_text, plain

_NEIGHBOURS = 5
_SHOWN_COLUMNS = 6
_MAP_ROWS, _MAP_SUSPECTS = 1200, 100


class Evidence:
    """The worst suspects among the sampled rows, in the space that the method used."""

    def __init__(self, found: Assessment) -> None:
        self.found, self.table, self.worst = found, found.table, found.tally.worst
        sample, label = self.table.sample, self.table.layout.label
        self.matrix, self.labels = (
            found.scorer.encoder.encode(sample.rows)[0],
            as_text(sample.rows[label]),
        )
        self.suspects = (
            found.scorer.encoder.encode(self.worst.cells)[0] if len(self.worst) else self.matrix[:0]
        )
        self.suspect_labels = as_text(self.worst.cells[label])
        self.keys = mix(sample.keys, hash_text(self.labels))
        self.suspect_keys = mix(
            self.table.keys_of(self.worst.cells), hash_text(self.suspect_labels)
        )

    def rows(self) -> list[Json]:
        """Each suspect with a few of its values, and the nearest rows other than its own copies."""
        if not len(self.worst):
            return []
        table, n_jobs = self.table, self.table.options.n_jobs
        groups = self.suspect_keys.view(np.int64), self.keys.view(np.int64)
        near = nearest(self.suspects, self.matrix, _NEIGHBOURS, groups=groups, n_jobs=n_jobs).rows
        parts = (
            list(identities(table.sample.rows, table.layout.ids).values())
            if table.names_rows
            else []
        )
        used = [c for c in self.found.columns if c.reason is None and c.role != "embedding"]
        shown = sorted(used, key=lambda column: column.role != "text")[:_SHOWN_COLUMNS]
        cells = {c.name: plain(self.worst.cells[c.name]) for c in shown}
        values = {
            n: as_text(c.map("{:.5g}".format, na_action="ignore") if c.dtype.kind == "f" else c)
            for n, c in cells.items()
        }
        return [
            {
                **row,
                "name": words.row_name(row),
                "cells": [(name, texts[place]) for name, texts in values.items()],
                "neighbours": [
                    (" / ".join(part[other] for part in parts), self.labels[other])
                    for other in near[place]
                    if other >= 0
                ],
            }
            for place, row in enumerate(summary.listed(self.worst, table))
        ]

    def map(self) -> tuple[Array, Array, Array]:
        """Places, labels and which are suspects, for some sampled rows and some suspects."""
        scored = self.found.scorer(self.table.sample.rows.iloc[:_MAP_ROWS])
        scored = self.found.counting.reviewed(self.table.sample.rows.iloc[:_MAP_ROWS], scored)[0]
        suspect = np.zeros(len(scored.assessed), bool)
        suspect[scored.assessed] = scored.evidence.firm_score > self.found.counting.threshold
        extra = np.flatnonzero(~np.isin(self.suspect_keys, self.keys[:_MAP_ROWS]))[
            : max(0, _MAP_SUSPECTS - suspect.sum())
        ]
        points = np.vstack([self.matrix[:_MAP_ROWS], self.suspects[extra]])
        labels = np.r_[self.labels[:_MAP_ROWS], self.suspect_labels[extra]]
        return (
            _flatten(points),
            labels,
            np.r_[suspect, np.ones(len(extra), bool)],
        )


def _flatten(points: Array) -> Array:
    """t-SNE, or the points themselves if they are flat already. Jitter shows equal rows."""
    jitter = np.random.default_rng(0).normal(size=(len(points), max(2, points.shape[1])))
    points = (
        np.pad(points, [(0, 0), (0, jitter.shape[1] - points.shape[1])])
        + 0.01 * jitter * points.std()
    )
    with one_blas_thread(), threadpool_limits(1, "openmp"):  # threads would change the picture
        points = PCA(min(30, *points.shape), random_state=0).fit_transform(points)
        if points.shape[1] == 2 or len(points) < 50:
            return points[:, :2]
        return np.asarray(
            TSNE(perplexity=min(30, len(points) / 5), max_iter=450, random_state=0).fit_transform(
                points
            )
        )
