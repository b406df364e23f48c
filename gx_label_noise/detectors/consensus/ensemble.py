"""The ensemble of views: which ones a table gets, fitted side by side.

Forests, kernels and neighbours cost the most. On all but small tables they are first tried at a
fraction of their size, and are fitted in full only if they then add to the parametric views.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.views import (
    ClassifierView,
    ClassTrainingSet,
    LogisticView,
    NeighbourView,
    ProbabilityView,
    QuadraticView,
    WordView,
    log_of,
)
from gx_label_noise.detectors.learners import ridge
from gx_label_noise.detectors.learners.forest import ROUND, Forest, Lot, Plan
from gx_label_noise.detectors.learners.growing import ENTROPY, GINI, Columns, Grown, Rule, grow
from gx_label_noise.detectors.learners.rows import Rows, View
from gx_label_noise.detectors.parallel import kernel, one_blas_thread, run_all
from gx_label_noise.saving import saved

_WHITENING_RIDGE = 0.03
"""Added to each axis's variance, so that whitening does not blow up axes that hold only rounding."""
_TRIED_FROM_ROWS = 1500
"""With fewer rows the full views cost little more than their trial."""
_LEAST_GAIN = 0.003
"""The share of the labels' variance that the small views must explain, beyond what chance would."""
_COMPARED_CELLS = 200_000
"""The trial is judged on this many predictions, which fix that share to well under itself."""


def _flexible_views(
    relevant: ridge.Projection, whitened: ridge.Projection, *, small: bool
) -> list[View]:
    """Slowest first, so that the threads finish together."""
    forests = ForestView(searched=True, small=small), ForestView(searched=False, small=small)
    if small:
        return [*forests, ridge.KernelView(relevant, 0.5, 150), NeighbourView(relevant, small=True)]
    kernels = ridge.KernelView(relevant, width=0.5), ridge.KernelView(whitened, width=1.0)
    return [*forests, *kernels, NeighbourView(relevant)]


def _other_views(
    training: ClassTrainingSet, axes: ridge.Projection, variances: Array, classifier: Any
) -> list[View]:
    return [
        *([] if classifier is None else [ClassifierView(classifier)]),
        *([] if training.rows.words is None else [WordView()]),
        LogisticView(axes, variances),
        QuadraticView(axes, variances),
        *([] if training.rows.probabilities is None else [ProbabilityView()]),
    ]


def _adds_to(base: list[Array], more: list[Array], training: ClassTrainingSet) -> bool:
    """By least squares on the labels, with one weight for each prediction."""
    rows = slice(None, None, 1 + len(training.codes) * training.n_classes // _COMPARED_CELLS)

    def centred(values: Array) -> Array:
        values = values[rows] - values[rows].mean(axis=0)
        return np.asarray((values - values.mean(axis=1, keepdims=True)).ravel())

    target, design = centred(training.targets), np.column_stack(list(map(centred, base + more)))

    def error(columns: Array) -> float:
        weights = linalg.lstsq(columns.T @ columns, columns.T @ target)[0]
        return float(((target - columns @ weights) ** 2).sum())

    by_chance = 2 * len(more) / len(training.codes[rows]) / (training.n_classes - 1)
    with one_blas_thread():
        without = error(design[:, : len(base)])
        return (1 - by_chance) * without - error(design) > _LEAST_GAIN * float(target @ target)


@saved("ensemble", "views")
@dataclass(frozen=True)
class Ensemble:
    """Fitted views."""

    views: list[View]

    @classmethod
    def fit(
        cls, training: ClassTrainingSet, classifier: Any, n_jobs: int | None
    ) -> tuple["Ensemble", list[Array]]:
        """The ensemble, and its predictions for the training rows with each one's unit held out."""
        rows, small = training.rows, len(training.codes) >= _TRIED_FROM_ROWS
        with one_blas_thread():
            (axes, variances) = ridge.principal_axes(rows.X)
            relevant = ridge.relevant_space(rows.X, training.codes, rows.units)

        def fitted(views: list[View]) -> list[list[Array]]:
            return run_all(lambda view: view.fit(training), views, n_jobs)

        others = _other_views(training, axes, variances, classifier)
        leading = variances[: ridge.width_for(len(training.codes))]
        whitened = axes.scaled(1 / np.sqrt(leading + _WHITENING_RIDGE))
        flexible = _flexible_views(relevant, whitened, small=small)
        by_view = fitted([*others, *flexible])
        base, more = list(chain(*by_view[: len(others)])), list(chain(*by_view[len(others) :]))
        if small and _adds_to(base, more, training):
            flexible = _flexible_views(relevant, whitened, small=False)
            more = list(chain(*fitted(flexible)))
        return cls([*others, *flexible]), base + more

    def predict(self, rows: Rows) -> list[Array]:
        return [prediction for view in self.views for prediction in view.predict(rows)]


# The forests that vote on classes.
#
# A node's vote is shrunk towards the votes of its ancestors (hierarchical shrinkage), which keeps a leaf
# from repeating one wrong label.

_SHRINKAGE_ROWS = 10.0
"""A split among this many rows is believed by half."""
_FIFTHS_LEFT_OUT = 2
"""More than one, so that fewer trees give each row enough votes."""
_TRIAL_TREES = {True: 2 * ROUND, False: 4 * ROUND}
"""The trees of a small forest, by whether they search. A searching tree costs about twice as much."""
_TRIAL_ROWS = 6000
"""The most rows in a small forest's tree. That is enough to show whether trees help."""
_MOST_NODE_VALUES = 20_000_000
"""Leaves grow so that a forest holds about this many numbers at most, which bounds its memory."""


@kernel
def _leaf_votes(
    splits: Array, spans: Array, labels: Array, n_classes: int, with_plain: bool
) -> Array:
    """Each leaf's shrunk shares of the classes, and beside them its plain ones. `labels` follow `spans`."""
    shares = np.zeros((len(splits), n_classes), np.float32)
    for node in range(len(splits) - 1, -1, -1):
        left, right, size = splits[node, 1], splits[node, 2], spans[node, 1] - spans[node, 0]
        if left == node:
            for at in range(spans[node, 0], spans[node, 1]):
                shares[node, labels[at]] += np.float32(1 / size)
        else:
            part = np.float32((spans[left, 1] - spans[left, 0]) / size)
            for code in range(n_classes):
                lean = shares[left, code] - shares[right, code]
                shares[node, code] = shares[right, code] + part * (lean)

    shrunk = np.empty_like(shares)
    votes = np.empty(((len(splits) + 1) // 2, n_classes * (1 + with_plain)), np.float32)
    for code in range(n_classes):
        shrunk[0, code] = shares[0, code]
    for node in range(len(splits)):
        if splits[node, 1] == node:
            for code in range(n_classes):
                votes[splits[node, 3], code] = shrunk[node, code]
            for code in range(n_classes * with_plain):
                votes[splits[node, 3], n_classes + code] = shares[node, code]
            continue
        kept = np.float32(1 / (1 + _SHRINKAGE_ROWS / (spans[node, 1] - spans[node, 0])))
        for child in (splits[node, 1], splits[node, 2]):
            for code in range(n_classes):
                change = shares[child, code] - shares[node, code]
                shrunk[child, code] = shrunk[node, code] + kept * (change)
    return votes


@saved("forest", "searched", "trees", shares="mean")
class ForestView(Forest):
    """Extremely randomised trees, or (`searched`) trees that search for their cuts."""

    def __init__(self, *, searched: bool, small: bool = False) -> None:
        self.searched, self.small = searched, small

    def _plan(self, training: ClassTrainingSet) -> Plan:
        (n_rows, width), n_classes = training.rows.X.shape, training.n_classes
        # Small tables get more trees. Large or wide ones get fewer, and fewer rows for each.
        effort = 2 if n_rows <= 1000 else 1 if n_rows <= 5000 else 0.6
        effort /= 1 if n_classes <= 40 else 3
        n_trees = ROUND * round((15 if self.searched else 25) * effort)
        most_rows = int((16_000 if self.searched else 64_000) / np.sqrt(max(width, 16)))
        most_rows = min(most_rows, _TRIAL_ROWS) if self.small else most_rows
        rule = self._rule(min(most_rows, n_rows), width, n_classes, n_trees)
        n_trees = min(n_trees, _TRIAL_TREES[self.searched]) if self.small else n_trees
        seed = training.seed + self.searched
        return Plan(rule, self.searched, n_trees, most_rows, _FIFTHS_LEFT_OUT, seed)

    def _rule(self, n_rows: int, width: int, n_classes: int, n_trees: int) -> Rule:
        leaf = int(np.ceil(max(n_rows * n_classes * n_trees / _MOST_NODE_VALUES, n_rows / 4000)))
        if self.searched:
            impurity = ENTROPY if n_classes < 5 else GINI
            return Rule(impurity, int(1.3 * width**0.5), least_leaf=max(2, leaf), least_split=2)
        return Rule(GINI, int(2 * width**0.5), least_leaf=1, least_split=4 * leaf)

    def _grow(
        self, columns: Columns, rule: Rule, lot: Lot, training: ClassTrainingSet
    ) -> tuple[Grown, Array]:
        grown = grow(columns, lot.rows, training.codes, np.zeros((0, 0), np.int64), rule, lot.seed)
        labels = training.codes[grown.rows].astype(np.uint16)
        return grown, _leaf_votes(
            grown.splits, grown.spans, labels, training.n_classes, not self.searched
        )

    def predict(self, rows: Rows) -> list[Array]:
        shrunk, *plain = self.mean_votes(rows, 1 if self.searched else 2)
        return [log_of(np.maximum(shrunk, 0)), *plain]
