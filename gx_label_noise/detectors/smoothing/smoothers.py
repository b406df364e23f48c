"""Forests, kernel ridge and ridge regression. The costly part of each is shared by all targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.tree import ExtraTreeRegressor

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.consensus.spaces import Projection, principal_axes
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.detectors.smoothing.folds import N_FOLDS

_SPLIT_TARGETS = 4
_TREE_ROWS = 4000
_LANDMARKS = 500
_PENALTIES = 10.0 ** np.arange(-2.5, 4)


@dataclass(frozen=True, eq=False)
class Training:
    """`targets` is (rows, targets). Rows that are probably wrong have low `weights`."""

    X: Array
    folds: Array
    targets: Array
    weights: Array
    seed: int
    n_jobs: int | None

    @property
    def mean(self) -> Array:
        return np.asarray(np.average(self.targets, axis=0, weights=self.weights))


class Forest:
    """Extremely randomised trees. Each splits on a few mixtures of the targets, and its leaves hold all."""

    def __init__(self, training: Training, n_trees: int, leaf: int, tried: float = 1.0) -> None:
        X, self.mean = training.X.astype(np.float32), training.mean
        centred = training.targets - self.mean
        # A branch ends when every split tried leaves too small a leaf, so several are always tried.
        width = X.shape[1]
        n_tried = max(min(width, 3), min(round(tried * width), round(5 * width**0.5)))

        def grown(fold: int) -> list[tuple[Any, Array]]:
            generator, trees = np.random.default_rng([training.seed, fold]), []
            kept = np.flatnonzero((training.folds != fold) & (training.weights > 0))
            for _ in range(n_trees if len(kept) else 0):
                rows = generator.permutation(kept)[:_TREE_ROWS]
                aims = centred[rows]
                if aims.shape[1] > _SPLIT_TARGETS:
                    aims = aims @ generator.normal(size=(aims.shape[1], _SPLIT_TARGETS))
                tree = ExtraTreeRegressor(
                    min_samples_leaf=leaf,
                    max_features=n_tried,
                    random_state=generator.integers(2**31),
                )
                tree.fit(X[rows], aims, training.weights[rows])
                members = count_matrix(tree.apply(X[kept]), kept, (tree.tree_.node_count, len(X)))
                sums = members @ (centred * training.weights[:, None])
                trees.append(
                    (tree, (sums / (members @ training.weights + 1e-9)[:, None]).astype(np.float32))
                )
            return trees

        self.by_fold = run_all(grown, range(N_FOLDS), training.n_jobs)

    def __call__(self, X: Array, folds: Array) -> Array:
        found = np.tile(self.mean, (len(X), 1))
        for fold, trees in enumerate(self.by_fold):
            rows = X[folds == fold].astype(np.float32)
            if len(rows) and trees:
                found[folds == fold] += sum(
                    leaves[tree.apply(rows)] for tree, leaves in trees
                ) / len(trees)
        return found

    @property
    def importances(self) -> Array:
        return np.asarray(
            np.mean(
                [tree.feature_importances_ for trees in self.by_fold for tree, _ in trees], axis=0
            )
        )


class Ridge:
    """Ridge regression on `basis(X)`, with the penalty that predicts best out of fold."""

    def __init__(self, training: Training, basis: Any) -> None:
        self.basis, self.mean = basis, training.mean
        root = np.sqrt(training.weights)[:, None]
        design, targets = basis(training.X) * root, (training.targets - self.mean) * root
        gram, moments = design.T @ design, design.T @ targets

        def of_fold(fold: int) -> tuple[list[Array], list[float]]:
            rows, aims = design[training.folds == fold], targets[training.folds == fold]
            spectrum, axes = linalg.eigh(gram - rows.T @ rows)
            rotated = axes.T @ (moments - rows.T @ aims)
            tried = [axes @ (rotated / (np.maximum(spectrum, 0) + p)[:, None]) for p in _PENALTIES]
            return tried, [float(((rows @ weights - aims) ** 2).sum()) for weights in tried]

        found = run_all(of_fold, range(N_FOLDS), training.n_jobs)
        best = int(np.argmin(np.sum([errors for _, errors in found], axis=0)))
        self.by_fold = [tried[best] for tried, _ in found]

    def __call__(self, X: Array, folds: Array) -> Array:
        design, found = self.basis(X), np.tile(self.mean, (len(X), 1))
        for fold, weights in enumerate(self.by_fold):
            found[folds == fold] += design[folds == fold] @ weights
        return found


class KernelBasis:
    """Nyström features of a Gaussian kernel, with each column weighted by its importance."""

    def __init__(self, X: Array, importances: Array, seed: int) -> None:
        weights = np.sqrt(importances + 0.1 / len(importances)) / (X.std(axis=0) + 1e-9)
        self.space = Projection(X.mean(axis=0), np.where(X.std(axis=0) > 0, weights, 0))
        chosen = np.random.default_rng(seed).permutation(len(X))[:_LANDMARKS]
        self.landmarks = np.unique(self.space(X[chosen]), axis=0)
        between = pdist(self.landmarks, "sqeuclidean")
        self.gamma = 1 / np.median(between) if between.size else 1.0
        spectrum, axes = linalg.eigh(rbf_kernel(self.landmarks, gamma=self.gamma))
        self.whiten = axes[:, spectrum > 1e-6] / np.sqrt(spectrum[spectrum > 1e-6])

    def __call__(self, X: Array) -> Array:
        return np.asarray(rbf_kernel(self.space(X), self.landmarks, gamma=self.gamma) @ self.whiten)


class Smoothers:
    """One of each."""

    def __init__(self, training: Training, *, leaf: int, tried: float) -> None:
        forest = Forest(training, 24 if len(training.X) <= 5000 else 14, leaf, tried)
        kernel = Ridge(training, KernelBasis(training.X, forest.importances, training.seed))
        self.members: list[Forest | Ridge] = [
            forest,
            kernel,
            Ridge(training, principal_axes(training.X, 400)[0]),
        ]

    def __call__(self, X: Array, folds: Array) -> Array:
        """(rows, targets, smoothers) each row's predictions by the models that left out its fold."""
        return np.stack([member(X, folds) for member in self.members], axis=-1)
