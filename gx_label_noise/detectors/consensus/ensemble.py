"""The ensemble of views: which ones a table gets, fitted side by side.

Forests, kernels and neighbours cost the most. On all but small tables they are first tried at a
fraction of their size, and are fitted in full only if they then add to the parametric views.
Neighbours, which cost most to ask about a large table's rows, must add to all the others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus import views
from gx_label_noise.detectors.consensus.views import ClassTrainingSet, log_of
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
_LANDMARKS = 400
"""A kernel's time grows with the square of this. Twice as many rank a long table's errors no better."""
_TRIAL_LANDMARKS = 150
"""Enough to show whether a kernel helps, at a fifth of its cost."""
_LEAST_GAIN = 0.003
"""The share of the labels' variance that the small views must explain, beyond what chance would."""
_COMPARED_CELLS = 200_000
"""The trial is judged on this many predictions, which fix that share to well under itself."""

HeldOutByView = dict[View, list[Array]]
"""Fitted views, each with its predictions for the training rows whose unit it has not seen."""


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


def fit_views(training: ClassTrainingSet, classifier: Any, n_jobs: int | None) -> HeldOutByView:
    """The views that pay on these rows, cheapest first."""
    rows, held_out = training.rows, HeldOutByView()
    with one_blas_thread():
        axes, variances = ridge.principal_axes(rows.X)
        relevant = ridge.relevant_space(rows.X, training.codes, rows.units)
    leading = variances[: ridge.width_for(len(training.codes))]
    whitened = axes.scaled(1 / np.sqrt(leading + _WHITENING_RIDGE))

    def predictions(asked: list[View]) -> list[Array]:
        new = [view for view in asked if view not in held_out]
        held_out.update(zip(new, run_all(lambda v: v.fit(training), new, n_jobs), strict=True))
        return [each for view in asked for each in held_out[view]]

    def pays(more: list[View], base: list[View]) -> bool:
        predictions(base + more)  # side by side
        return _adds_to(predictions(base), predictions(more), training)

    is_short = len(training.codes) < _TRIED_FROM_ROWS
    chosen: list[View] = [] if classifier is None else [views.ClassifierView(classifier)]
    chosen += [] if rows.words is None else [views.WordView()]
    chosen += [views.LogisticView(axes, variances), views.QuadraticView(axes, variances)]
    chosen += [] if rows.probabilities is None else [views.ProbabilityView()]
    in_full: list[View] = [ForestView(searched=each, n_jobs=n_jobs) for each in (True, False)]
    # A short table can afford more landmarks, and its noise rate is steadier with them.
    n_landmarks = _LANDMARKS * (2 if is_short else 1)
    in_full += [ridge.KernelView(*each, n_landmarks) for each in ((relevant, 0.5), (whitened, 1.0))]
    if is_short:
        chosen += [*in_full, views.NeighbourView(relevant)]
    else:
        trial: list[View] = [ForestView(searched=each, small=True) for each in (True, False)]
        trial.append(ridge.KernelView(relevant, 0.5, _TRIAL_LANDMARKS))
        few_neighbours = views.NeighbourView(relevant, small=True)
        chosen += in_full if pays([*trial, few_neighbours], chosen) else trial
        if pays([few_neighbours], chosen):
            chosen.append(views.NeighbourView(relevant, n_jobs=n_jobs))
    predictions(chosen)
    return {view: held_out[view] for view in chosen}


@saved("ensemble", "views")
@dataclass(frozen=True)
class Ensemble:
    """Fitted views."""

    views: list[View]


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
def _node_shares(splits: Array, spans: Array, labels: Array, shares: Array, shrunk: Array) -> None:
    """Fill in each node's plain and shrunk shares of the classes. `labels` follow `spans`."""
    n_classes = shares.shape[1]
    for node in range(len(splits) - 1, -1, -1):
        left, right, size = splits[node, 1], splits[node, 2], spans[node, 1] - spans[node, 0]
        if left == node:
            for at in range(spans[node, 0], spans[node, 1]):
                shares[node, labels[at]] += np.float32(1 / size)
        else:
            part = np.float32((spans[left, 1] - spans[left, 0]) / size)
            for code in range(n_classes):
                lean = shares[left, code] - shares[right, code]
                shares[node, code] = shares[right, code] + part * lean

    for code in range(n_classes):
        shrunk[0, code] = shares[0, code]
    for node in range(len(splits)):
        if splits[node, 1] == node:
            continue
        kept = np.float32(1 / (1 + _SHRINKAGE_ROWS / (spans[node, 1] - spans[node, 0])))
        for child in (splits[node, 1], splits[node, 2]):
            for code in range(n_classes):
                change = shares[child, code] - shares[node, code]
                shrunk[child, code] = shrunk[node, code] + kept * change


@saved("forest", "searched", "trees", shares="mean")
class ForestView(Forest):
    """Extremely randomised trees, or (`searched`) trees that search for their cuts."""

    def __init__(self, *, searched: bool, small: bool = False, n_jobs: int | None = 1) -> None:
        self.searched, self.small, self.n_jobs = searched, small, n_jobs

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
        return Plan(rule, self.searched, n_trees, most_rows, _FIFTHS_LEFT_OUT, seed, self.n_jobs)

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
        shares, shrunk = np.zeros((2, len(grown.splits), training.n_classes), np.float32)
        _node_shares(grown.splits, grown.spans, labels, shares, shrunk)
        is_leaf = grown.splits[:, 1] == np.arange(len(shares))
        return grown, np.hstack([shrunk[is_leaf], *([] if self.searched else [shares[is_leaf]])])

    def predict(self, rows: Rows) -> list[Array]:
        shrunk, *plain = self.mean_votes(rows, 1 if self.searched else 2)
        return [log_of(np.maximum(shrunk, 0)), *plain]
