"""The classical separability indices, and the error that J/(I+J) predicts (Rico et al., 3.1 and 4)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats
from sklearn.metrics.pairwise import rbf_kernel

from gx_label_noise.detectors.arrays import Array, as_matrix, encode_labels
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.errors import LabelAuditError, require_choice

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
        raise LabelAuditError(
            f"Kernel indices take at most {MAX_KERNEL_ROWS:,} rows. Use a sample."
        )
    matrix, members = matrix - matrix.mean(axis=0), np.eye(len(classes))[codes]
    sums, squares = np.empty(members.shape), 0.0
    for part in blocks(len(matrix), 256):
        kernel = rbf_kernel(matrix[part], matrix, gamma)
        sums[part], squares = kernel @ members, squares + (kernel**2).sum()
    return codes, sums, squares


def kernel_target_alignment(X: ArrayLike, y: ArrayLike, *, gamma: float = 1.0) -> float:
    """Equation 4, with the kernel exp(-gamma * d²): near 1 for separable classes."""
    codes, sums, squares = _kernel_sums(X, y, gamma)
    return float(
        sums[np.arange(len(codes)), codes].sum()
        / np.sqrt(squares * (np.bincount(codes) ** 2.0).sum())
    )


def feature_space_measure(X: ArrayLike, y: ArrayLike, *, gamma: float = 1.0) -> float:
    """FSM (equation 5), for two classes: their spread along the line between their centres, over its length."""
    codes, sums, _ = _kernel_sums(X, y, gamma)
    if sums.shape[1] != 2:
        raise LabelAuditError(f"FSM is defined for two classes; got {sums.shape[1]}.")
    along = (sums / np.bincount(codes)) @ [-1, 1]
    first, second = along[codes == 0], along[codes == 1]
    squared_length = second.mean() - first.mean()
    return float((first.std() + second.std()) / squared_length) if squared_length > 0 else np.inf


def expected_error(cut_edge_weight: float, classifier: str = "mean") -> float:
    """A classifier's likely error rate, from the lines that Table 7 fits to 22 data sets.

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
