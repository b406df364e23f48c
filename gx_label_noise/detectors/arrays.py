"""Checks on the matrix and labels that every detector takes, and their order-free forms."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.errors import LabelAuditError

Array = NDArray[Any]

MAX_CELLS = 200_000_000
MAX_CLASSES = 1_000
_MAX_MAGNITUDE = 1e100


def as_matrix(X: ArrayLike) -> Array:
    """A finite, C-ordered float64 matrix. Sparse input is made dense, within `MAX_CELLS`."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[0] * shape[1] > MAX_CELLS:
        raise LabelAuditError(
            f"X has {shape[0]:,} x {shape[1]:,} cells and the limit is {MAX_CELLS:,}. "
            "Reduce its columns (with TruncatedSVD, say) or use audit_labels, which samples rows."
        )
    try:
        matrix = check_array(X, dtype=np.float64, order="C", accept_sparse="csr", input_name="X")
    except ValueError as error:
        raise LabelAuditError(
            f"{error}\nDetectors take finite numbers; audit_labels takes a raw table."
        ) from error
    matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
    if max(matrix.max(), -matrix.min()) > _MAX_MAGNITUDE:
        raise LabelAuditError(
            f"X holds a value beyond {_MAX_MAGNITUDE:g}, so distances overflow. "
            "Clip it, or use audit_labels, which does."
        )
    return np.require(matrix, requirements=["C", "W"])


def as_labels(y: ArrayLike, n_rows: int | None = None) -> Array:
    """The labels as a 1-D array of the user's own values."""
    if y is None:
        raise LabelAuditError("This requires y to be passed, but the target y is None.")
    # numpy alone would turn the list [1, "a"] into two strings.
    labels = np.asarray(pd.Series(y) if isinstance(y, list) and np.ndim(y) == 1 else y)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if n_rows is not None and len(labels) != n_rows:
        raise LabelAuditError(f"X has {n_rows} rows but y has {len(labels)} labels.")
    if pd.isna(labels).any():
        raise LabelAuditError("y holds missing labels (NaN). Drop those rows, or use audit_labels.")
    return labels


def encode_labels(y: ArrayLike, n_rows: int | None = None) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    labels = as_labels(y, n_rows)
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) < 2:
        raise LabelAuditError("y holds one class only; at least two are needed.")
    fractional = labels.dtype.kind == "f" and bool((classes != np.round(classes)).any())
    if len(classes) > MAX_CLASSES or (fractional and len(classes) > len(labels) / 2):
        raise LabelAuditError(
            f"y holds {len(classes):,} different values in {len(labels):,} rows: it is continuous "
            f"or past the limit of {MAX_CLASSES:,} classes. Give one class per row."
        )
    return np.asarray(classes), codes


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """The distinct rows in lexicographic order, and each row's position among them."""
    for width in (1, 4, X.shape[1]):  # the first few columns usually settle the order
        order = np.lexsort(X.T[:width][::-1])
        leading = X[order, :width]
        if (leading[1:] != leading[:-1]).any(axis=1).all():
            break
    ordered = X[order]
    starts = np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)]
    point_of = np.empty(len(X), np.intp)
    point_of[order] = np.cumsum(starts) - 1
    return (ordered if starts.all() else ordered[starts]), point_of


def class_order(codes: Array, point_of: Array) -> Array:
    """Classes from largest to smallest, ties settled by where they lie and not by their names."""
    place = point_of.astype(np.float64)
    keys = np.bincount(codes, place**2), np.bincount(codes, place), -np.bincount(codes)
    return np.lexsort(keys)


def count_matrix(
    rows: Array, columns: Array, shape: tuple[int, int], weights: Array | None = None
) -> sparse.csr_array:
    """How often each (row, column) pair occurs, or the sum of its weights."""
    weights = np.ones(len(rows)) if weights is None else weights
    return sparse.csr_array((weights, (rows, columns)), shape=shape)


def hash_matrix(X: Array) -> Array:
    """A 64-bit key per row, equal for equal rows."""
    factors = mix(np.zeros(X.shape[1], np.uint64), np.arange(1, X.shape[1] + 1)) | np.uint64(1)
    keys = np.empty(len(X), np.uint64)
    for part in blocks(len(X), max(1, 50_000 // X.shape[1])):
        bits = (X[part] + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
        for _ in range(2):
            bits ^= bits >> np.uint64(32)
            bits *= factors
        keys[part] = bits.sum(axis=1)
    return mix(keys, np.ones(1))


def mix(keys: Array, more: Array) -> Array:
    """Fold further integers into 64-bit keys."""
    return np.asarray(pd.util.hash_array(keys * np.uint64(1_000_003) + more.astype(np.uint64)))


def look_up(sorted_keys: Array, keys: Array) -> Array:
    """Each key's position in `sorted_keys`, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    place = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[place] == keys, place, -1)


def count_table(rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
    """How often each pair occurs, for a table that is small enough to be dense."""
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def differ_by_chance(codes: Array) -> float:
    """The chance that two rows, taken at random, have different labels."""
    shares = np.bincount(codes) / len(codes)
    return float(1 - shares @ shares)
