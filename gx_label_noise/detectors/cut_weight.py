"""Separability (Rico et al., 2.2 to 4): the cut edge weight J/(I+J) with its tests, and the classical indices."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, sparse, special, stats
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.pairwise import rbf_kernel

from gx_label_noise.declaring import TESTS
from gx_label_noise.detectors import arrays
from gx_label_noise.detectors.arrays import Array, as_matrix, count_matrix, encode_labels
from gx_label_noise.detectors.graphs.graph import Graph, resolve_graph
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.errors import LabelAuditError, require_choice


@dataclass(frozen=True, eq=False)
class Separability:
    """How much of a graph's weight joins different classes, and how that compares with chance.

    Attributes:
        cut_edge_weight: J/(I+J).
        expected: Its mean under random labels.
        uncut_weight, cut_weight: I and J.
        mean, variance: Of J, under labels drawn independently with the table's class shares.
        z: (J - mean) / sqrt(variance). Separable classes give a negative z.
        p_value: The chance of a J this small under random labels, by `test`.
        p_value_two_sided: The chance of a J this far out on either side.
        critical_value: The J/(I+J) below which the one-sided test rejects, at `level`.
        critical_values: The lower and upper J/(I+J) of the two-sided test.
        pair_weights: Class by class: I_r on the diagonal and J_rs off it.
        per_class: Of the weight on edges that touch each class, the share that is cut.
        clusters: (rows,) the component of each row once cut edges are removed.
        repeated_share: The share of the weight that joins equal rows.
    """

    cut_edge_weight: float
    expected: float
    uncut_weight: float
    cut_weight: float
    mean: float
    variance: float
    z: float
    p_value: float
    p_value_two_sided: float
    critical_value: float
    critical_values: tuple[float, float]
    n_clusters: int
    repeated_share: float
    n_rows: int
    graph: str
    weights: str
    test: str
    level: float
    approximate: bool
    pair_weights: pd.DataFrame = field(repr=False)
    per_class: pd.Series = field(repr=False)
    clusters: Array = field(repr=False)


def separability(
    X: ArrayLike,
    y: ArrayLike,
    graph: str | Graph = "rng",
    weights: str = "connection",
    *,
    metric: str = "euclidean",
    n_neighbors: int = 10,
    test: str = "normal",
    level: float = 0.05,
    n_draws: int = 999,
    count_repeats_once: bool = False,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Separability:
    """Measure how separable the classes `y` are among the rows of `X`.

    Args:
        X, y: (rows, features) numbers, used as they are, and (rows,) labels.
        graph, metric, n_neighbors, n_jobs: See `build_graph`. `graph` may be a built graph.
        weights: "connection" (1), "distance" (1 / (1 + d)) or "rank" (1 / rank, from both ends).
        test: "normal"; "simulation", which draws labels with the table's shares; or
            "permutation", which keeps the class counts and is exact.
        level: The significance level of the critical values.
        n_draws: Random labellings for "simulation" and "permutation".
        count_repeats_once: Count rows that are equal in features and label as one row.

    Returns:
        J/(I+J), its test against random labels, and its parts by class.

    >>> separability([[0.0], [1.0], [2.0], [9.0], [10.0]], list("aaabb")).cut_edge_weight
    0.25
    """
    require_choice("test", test, TESTS)
    if not 0 < level < 1 or n_draws < 1:
        raise LabelAuditError(f"Need 0 < level < 1 and n_draws >= 1; got {level} and {n_draws}.")
    built = resolve_graph(X, graph, metric=metric, n_neighbors=n_neighbors, n_jobs=n_jobs)
    classes, codes = encode_labels(y, len(built.point_of))
    cells, cell_of = np.unique(built.point_of * len(classes) + codes, return_inverse=True)
    if count_repeats_once:
        built, codes = replace(built, point_of=cells // len(classes)), cells % len(classes)
    matrix = built.weight_matrix(weights)
    pairs = _pair_weights(matrix, built.point_of, codes, len(classes))
    uncut, cut = float(np.trace(pairs)), float(np.triu(pairs, 1).sum())
    total = uncut + cut

    shares = np.bincount(codes) / len(codes)
    mean, variance = _moments(built, matrix, shares)
    z = (cut - mean) / np.sqrt(variance)
    levels = np.array([level, level / 2, 1 - level / 2])
    if test == "normal":
        left, right = special.ndtr(z), special.ndtr(-z)
        critical = mean + special.ndtri(levels) * np.sqrt(variance)
    else:
        draws = total - _random_uncut(built, matrix, codes, test, n_draws, random_state)
        left = (1 + np.sum(draws <= cut + 1e-9 * total)) / (n_draws + 1)
        right = (1 + np.sum(draws >= cut - 1e-9 * total)) / (n_draws + 1)
        critical = np.quantile(draws, levels, method="weibull")

    n_clusters, cluster_of = _clusters(matrix, cells, len(classes))
    repeated = matrix.diagonal() @ (built.counts * (built.counts - 1) / 2)
    touching = np.maximum(pairs.sum(axis=1), np.finfo(float).tiny)
    return Separability(
        cut_edge_weight=cut / total,
        expected=mean / total,
        uncut_weight=uncut,
        cut_weight=cut,
        mean=mean,
        variance=variance,
        z=float(z),
        p_value=float(left),
        p_value_two_sided=float(min(1, 2 * min(left, right))),
        critical_value=float(critical[0] / total),
        critical_values=(float(critical[1] / total), float(critical[2] / total)),
        n_clusters=n_clusters,
        repeated_share=float(repeated / total),
        n_rows=len(codes),
        graph=built.kind,
        weights=weights,
        test=test,
        level=level,
        approximate=built.approximate,
        pair_weights=pd.DataFrame(pairs, index=classes, columns=classes),
        per_class=pd.Series(1 - np.diag(pairs) / touching, index=classes),
        clusters=cluster_of[cell_of],
    )


def _pair_weights(matrix: sparse.csr_array, point_of: Array, codes: Array, n_classes: int) -> Array:
    members = count_matrix(point_of, codes, (matrix.shape[0], n_classes))
    pairs = (members.T @ matrix @ members).toarray()
    np.fill_diagonal(pairs, (np.diag(pairs) - members.T @ matrix.diagonal()) / 2)
    return np.asarray(pairs)


def _moments(graph: Graph, matrix: sparse.csr_array, shares: Array) -> tuple[float, float]:
    """Table 3 and equations 14-16, in a form that is linear in the number of classes."""
    degree = graph.row_sums(matrix)
    s0 = graph.counts @ degree
    s1 = 2 * graph.counts @ graph.row_sums(matrix.power(2))
    s2 = 4 * graph.counts @ degree**2
    a, b = (shares**2).sum(), (shares**3).sum()
    return float(s0 / 2 * (1 - a)), float(s1 / 4 * a * (1 - a) + (s2 / 4 - s1 / 2) * (b - a * a))


def _random_uncut(
    graph: Graph, matrix: sparse.csr_array, codes: Array, test: str, n_draws: int, seed: int | None
) -> Array:
    """I under random labels. Rows and classes are put in order first, so theirs decides nothing."""
    generator = np.random.default_rng(seed)
    pool = np.sort(np.argsort(arrays.class_order(codes, graph.point_of))[codes])
    point_of = np.sort(graph.point_of)
    links = sparse.triu(matrix).tocoo()
    uncut = np.empty(n_draws)
    for draw in range(n_draws):
        labels = generator.choice(pool, len(pool), replace=test == "simulation")
        if len(point_of) == len(graph.counts):
            uncut[draw] = links.data[labels[links.row] == labels[links.col]].sum()
        else:
            uncut[draw] = np.trace(_pair_weights(matrix, point_of, labels, pool[-1] + 1))
    return uncut


def _clusters(matrix: sparse.csr_array, cells: Array, n_classes: int) -> tuple[int, Array]:
    """Components among the (point, class) cells, joined where points are linked and classes equal."""
    points, codes = np.divmod(cells, n_classes)
    reach = matrix[points].tocoo()
    wanted = reach.col.astype(np.int64) * n_classes + codes[reach.row]
    found = arrays.look_up(cells, wanted)
    same = found >= 0
    joined = count_matrix(reach.row[same], found[same], (len(cells), len(cells)))
    count, component = connected_components(joined, directed=False)
    return int(count), component


MAX_KERNEL_ROWS = 100_000
_ERROR_LINES = {
    "mean": (0.780, 0.00823),
    "random_forest": (0.748, -0.0253),
    "svm": (0.788, -0.0266),
    "1nn": (0.902, -0.00953),
    "c45": (0.737, 0.0376),
    "lmt": (0.789, -0.00971),
    "adaboost": (0.742, 0.103),
    "logitboost": (0.731, 0.0272),
    "majority": (0.748, -0.0247),
}


class WilksLambda(NamedTuple):
    """Lambda, and two tests that the classes have equal means: chi-squared and F."""

    value: float
    bartlett: float
    bartlett_p_value: float
    rao: float
    rao_p_value: float


def wilks_lambda(X: ArrayLike, y: ArrayLike) -> WilksLambda:
    """|within-class scatter| / |total scatter|: near 0 for separable classes.

    Equation 3 misprints the divisor. Columns that others determine are not counted.

    Args:
        X, y: (rows, features) numbers and (rows,) labels.

    Returns:
        The value, with Bartlett's and Rao's tests.

    >>> round(wilks_lambda([[0], [2], [4], [6]], list("aabb")).value, 3)
    0.2
    """
    matrix = as_matrix(X)
    classes, codes = encode_labels(y, len(matrix))
    varying = matrix[:, np.ptp(matrix, axis=0) > 0]
    basis = linalg.orth(stats.zscore(varying), rcond=1e-9) if varying.size else varying
    (n, p), q = basis.shape, len(classes) - 1
    if not 0 < p <= n - len(classes):
        raise LabelAuditError(
            f"Wilks' lambda needs from 1 to {n - len(classes)} independent features for these rows; "
            f"got {p}. Reduce the features."
        )
    means = np.array([basis[codes == code].mean(axis=0) for code in range(len(classes))])
    within = basis - means[codes]
    log_value = max(np.linalg.slogdet(within.T @ within)[1], -700)
    rows = n - 1 - (p + q + 1) / 2
    root = np.sqrt((p**2 * q**2 - 4) / (p**2 + q**2 - 5)) if p**2 + q**2 > 5 else 1
    freedom = rows * root - p * q / 2 + 1
    bartlett, rao = -rows * log_value, np.expm1(-log_value / root) * freedom / (p * q)
    tests = bartlett, stats.chi2.sf(bartlett, p * q), rao, stats.f.sf(rao, p * q, freedom)
    return WilksLambda(float(np.exp(log_value)), *map(float, tests))


def _kernel_sums(X: ArrayLike, y: ArrayLike, gamma: float) -> tuple[Array, Array, float]:
    """The class codes, each row's kernel summed over each class, and the sum of its squares."""
    matrix = as_matrix(X)
    classes, codes = encode_labels(y, len(matrix))
    if len(matrix) > MAX_KERNEL_ROWS:
        raise LabelAuditError(f"Kernel indices take up to {MAX_KERNEL_ROWS:,} rows. Sample them.")
    matrix, members = matrix - matrix.mean(axis=0), np.eye(len(classes))[codes]
    sums, squares = np.empty(members.shape), 0.0
    for part in blocks(len(matrix), 256):
        kernel = rbf_kernel(matrix[part], matrix, gamma)
        sums[part], squares = kernel @ members, squares + (kernel**2).sum()
    return codes, sums, squares


def kernel_target_alignment(X: ArrayLike, y: ArrayLike, *, gamma: float = 1.0) -> float:
    """Equation 4, with the kernel exp(-gamma * d²) between the rows `X`, whose labels are `y`.

    Returns:
        The alignment, which is near 1 for separable classes.

    >>> round(kernel_target_alignment([[0], [0], [9], [9]], list("aabb")), 2)
    1.0
    """
    codes, sums, squares = _kernel_sums(X, y, gamma)
    own = sums[np.arange(len(codes)), codes].sum()
    return float(own / np.sqrt(squares * (np.bincount(codes) ** 2.0).sum()))


def feature_space_measure(X: ArrayLike, y: ArrayLike, *, gamma: float = 1.0) -> float:
    """FSM (equation 5), for two classes: their spread along the line between their centres, over its length.

    Args:
        X, y: (rows, features) numbers and (rows,) labels.
        gamma: Of the kernel exp(-gamma * d²).

    Returns:
        The measure, which is near 0 for separable classes.

    >>> round(feature_space_measure([[0], [0], [9], [9]], list("aabb")), 2)
    0.0
    """
    codes, sums, _ = _kernel_sums(X, y, gamma)
    if sums.shape[1] != 2:
        raise LabelAuditError(f"FSM is defined for two classes; got {sums.shape[1]}.")
    along = (sums / np.bincount(codes)) @ [-1, 1]
    first, second = along[codes == 0], along[codes == 1]
    squared_length = second.mean() - first.mean()
    return float((first.std() + second.std()) / squared_length) if squared_length > 0 else np.inf


def expected_error(cut_edge_weight: float, classifier: str = "mean") -> float:
    """Return a classifier's likely error rate at this `cut_edge_weight`, by the lines of Table 7.

    `classifier` is "mean", "random_forest", "svm", "1nn", "c45", "lmt", "adaboost", "logitboost" or
    "majority". The lines assume the default graph and weights on standardised features.

    >>> round(expected_error(0.25), 3)
    0.203
    """
    require_choice("classifier", classifier, _ERROR_LINES)
    if not 0 <= cut_edge_weight <= 1:
        raise LabelAuditError(f"cut_edge_weight must be from 0 to 1; got {cut_edge_weight!r}.")
    slope, intercept = _ERROR_LINES[classifier]
    return max(0.0, slope * cut_edge_weight + intercept)
