"""The panel of views: fitted together, and asked about any row without that row's own say."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gx_label_noise.detectors.arrays import Array, count_matrix, hash_matrix, look_up, mix
from gx_label_noise.detectors.consensus.forest import ForestView
from gx_label_noise.detectors.consensus.kernel import KernelView
from gx_label_noise.detectors.consensus.parametric import LogisticView, QuadraticView, WordView
from gx_label_noise.detectors.consensus.spaces import principal_axes, relevant_space, width_for
from gx_label_noise.detectors.consensus.units import are_copies, assign_folds, join_units
from gx_label_noise.detectors.consensus.views import (
    ClassifierView,
    Lesson,
    NeighbourView,
    ProbabilityView,
    Rows,
    View,
)
from gx_label_noise.detectors.parallel import one_blas_thread, run_all


def _choose_views(lesson: Lesson, classifier: Any) -> list[View]:
    """Slowest first, so that the threads finish together."""
    with one_blas_thread():
        axes, variances = principal_axes(lesson.rows.X)
        relevant = relevant_space(lesson.rows.X, lesson.codes, lesson.rows.units)
    views = [
        *([] if classifier is None else [ClassifierView(classifier)]),
        *([] if lesson.rows.words is None else [WordView()]),
        ForestView(searched=True),
        ForestView(searched=False),
        LogisticView(axes, variances),
        KernelView(relevant, 0.5),
        KernelView(axes.scaled(1 / np.sqrt(variances[: width_for(len(lesson.codes))] + 0.03)), 1.0),
        NeighbourView(relevant),
        QuadraticView(axes, variances),
    ]
    return views + ([] if lesson.rows.probabilities is None else [ProbabilityView()])


class Panel:
    """Learns from rows given in a canonical order.

    Attributes:
        taught: The rows learned from. Of copies with one label, only the first is.
        held_out: Each view's support for those rows, with their units left out.
    """

    def __init__(
        self, rows: Rows, point_of: Array, codes: Array, groups: Array | None,
        classifier: Any, seed: int, n_jobs: int | None,
    ) -> None:  # fmt: skip
        first_at = np.unique(point_of, return_index=True)[1]
        is_copy = are_copies(rows.X[first_at], np.bincount(point_of))[point_of]
        group_of, names = pd.factorize(np.full(len(codes), None) if groups is None else groups)
        units = join_units(point_of, is_copy, group_of)
        folds = assign_folds(units, codes, seed)
        n_classes = int(codes.max()) + 1
        repeat = pd.Series(point_of * n_classes + codes).duplicated().to_numpy()
        self.taught = np.flatnonzero(~(is_copy & repeat))
        taught = Rows(rows.X, units, folds[units], rows.words, rows.probabilities).take(self.taught)
        lesson = Lesson(taught, codes[self.taught], n_classes, len(names) > 0, seed)
        self.views = _choose_views(lesson, classifier)
        found = run_all(lambda view: view.learn(lesson), self.views, n_jobs)
        self.held_out = [support for parts in found for support in parts]

        # In each of these tables the last entry answers for a row that is not found.
        self._folds = np.append(folds, -1)
        self._groups = pd.Index(names, dtype=object)
        self._unit_of_group = np.full(len(names) + 1, -1)
        self._unit_of_group[group_of[group_of >= 0]] = units[group_of >= 0]
        keys = hash_matrix(rows.X)
        self._points, first, point = np.unique(keys, return_index=True, return_inverse=True)
        self._unit_of_point = np.append(
            np.where(is_copy | (np.bincount(point) == 1)[point], units, -1)[first], -1
        )
        self._is_copy = np.append(is_copy[first], False)
        labels = count_matrix(point[is_copy], codes[is_copy], (len(first) + 1, n_classes))
        self._disputes = (sparse.diags_array((np.diff(labels.indptr) > 1) * 1.0) @ labels).tocsr()
        cells = self._cell_keys(keys, codes, point, group_of)[self.taught]
        self._cells, self._cell_of = np.unique(cells, return_inverse=True)

    def _cell_keys(self, keys: Array, codes: Array, point: Array, group: Array) -> Array:
        """Rows with one key must get one answer: they are alike in features, label and unit."""
        return mix(mix(keys, codes), np.where(self._is_copy[point], -1, group))

    def remember(self, looks: Array) -> None:
        """Keep the taught rows' held-out class probabilities, averaged over alike rows."""
        members = count_matrix(self._cell_of, np.arange(len(looks)), (len(self._cells), len(looks)))
        self._looks = members @ looks / members.sum(axis=1)[:, None]
        del self.held_out, self._cell_of

    def recall(
        self, rows: Rows, codes: Array, groups: Array | None
    ) -> tuple[Array, Array, Rows, sparse.csr_array]:
        """Look rows up among those taught.

        Returns:
            Which rows were taught, and what they looked like then; the other rows, with the units
            that must not vouch for them; and for every row, the labels of copies that disagree.
        """
        keys = hash_matrix(rows.X)
        point = look_up(self._points, keys)
        group = np.full(len(keys), -1)
        if groups is not None:
            group = self._groups.get_indexer(pd.Index(groups, dtype=object))
        cell = look_up(self._cells, self._cell_keys(keys, codes, point, group))
        units = np.where(group >= 0, self._unit_of_group[group], self._unit_of_point[point])
        others = Rows(rows.X, units, self._folds[units], rows.words, rows.probabilities)
        known = cell >= 0
        return (
            known,
            self._looks[cell[known]],
            others.take(np.flatnonzero(~known)),
            self._disputes[point],
        )

    def support(self, rows: Rows) -> list[Array]:
        return [support for view in self.views for support in view.support(rows)]
