"""What the cut edge weight J/(I+J) would be in other batches like a trusted table."""

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.cleaning import corrupt_labels
from gx_label_noise.detectors.cut_weight import separability
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.engine.graphs import sample_points, shared_graph
from gx_label_noise.engine.table import Table
from gx_label_noise.progress import tracked

_SPLITS = 12
"""Enough random halves or batches to know a standard deviation to about a fifth."""


def weight_of_batches(table: Table, weight: float, batch_size: int) -> tuple[float, float]:
    """The mean and standard deviation in batches of that size. `weight` is the table's own."""
    points, generator = sample_points(table), np.random.default_rng(table.random_state)
    if batch_size >= len(points.codes) / 2:
        return weight, _spread_between_tables(table) * max(
            1, table.census.n_rows / batch_size
        ) ** 0.5

    weights = []
    for _ in tracked(range(4 * _SPLITS if batch_size <= 1000 else _SPLITS), "Drawing batches"):
        rows = generator.choice(len(points.codes), batch_size, replace=False)
        if np.ptp(points.codes[rows]):
            batch = separability(points.matrix[rows], points.codes[rows], n_jobs=table.n_jobs)
            weights.append(batch.cut_edge_weight)
    return float(np.mean(weights)), float(np.std(weights, ddof=1))


def _spread_between_tables(table: Table) -> float:
    """The standard deviation of the difference between two tables of this size.

    Two halves of one table differ by sqrt(2) times that.
    """
    points, generator = sample_points(table), np.random.default_rng(table.random_state)

    def weight_of(half: Array) -> float:
        return separability(points.matrix[half], points.codes[half], n_jobs=1).cut_edge_weight

    gaps, n_splits = [], _SPLITS if len(points.codes) <= 5000 else _SPLITS // 2
    for _ in tracked(range(n_splits), "Splitting the table"):
        order = np.lexsort((generator.random(len(points.codes)), points.codes))
        first, second = run_all(weight_of, (order[::2], order[1::2]), table.n_jobs)
        gaps.append(first - second)
    return float(np.sqrt(np.mean(np.square(gaps)) / 2))


def weight_with_errors(table: Table, graph: str, share: float, seed: int) -> float:
    """The table's own weight once `share` of its labels are flipped at random."""
    points = sample_points(table)
    flipped = corrupt_labels(points.codes, share, random_state=seed)
    return separability(
        points.matrix, flipped, shared_graph(table, points, graph, {})
    ).cut_edge_weight
