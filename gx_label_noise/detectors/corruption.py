"""Seeded label noise, for tests and for choosing limits."""

import numpy as np
from numpy.typing import ArrayLike

from gx_label_noise.detectors.arrays import Array, encode_labels
from gx_label_noise.errors import LabelAuditError, require_choice


def corrupt_labels(
    y: ArrayLike,
    rate: float | None = None,
    *,
    kind: str = "proportional",
    matrix: ArrayLike | None = None,
    random_state: int | None = 0,
) -> Array:
    """A copy of `y` in which some labels are moved to another class.

    Args:
        y: (rows,) labels.
        rate: The share of rows to move; exactly `round(rate * rows)` are.
        kind: The new class is drawn "proportional" to class size, or "uniform".
        matrix: Instead of `rate`: (classes, classes) in sorted class order, where entry (a, b) is
            the chance that a row of class a is labelled b.

    >>> y = np.repeat(["a", "b"], 50)
    >>> int((corrupt_labels(y, 0.1) != y).sum())
    10
    """
    require_choice("kind", kind, ("proportional", "uniform"))
    classes, codes = encode_labels(y)
    generator = np.random.default_rng(random_state)
    if matrix is not None and rate is None:
        chances, rows = np.asarray(matrix, float), np.arange(len(codes))
        square = chances.shape == (len(classes),) * 2
        if not square or (chances < 0).any() or not np.allclose(chances.sum(axis=1), 1):
            raise LabelAuditError(
                f"matrix must be {len(classes)} x {len(classes)}, with rows of chances that sum to 1."
            )
    elif matrix is None and rate is not None and 0 <= rate <= 1:
        sizes = np.bincount(codes) if kind == "proportional" else np.ones(len(classes))
        chances = sizes * (1 - np.eye(len(classes)))
        rows = generator.choice(len(codes), round(rate * len(codes)), replace=False)
    else:
        raise LabelAuditError(f"Give either a rate from 0 to 1 or a matrix; got rate={rate!r}.")
    moved = codes.copy()
    for code, chance in enumerate(chances):
        members = rows[codes[rows] == code]
        moved[members] = generator.choice(len(classes), len(members), p=chance / chance.sum())
    return np.asarray(classes[moved])
