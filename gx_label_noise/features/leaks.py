"""Columns that give the label away."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.roles import Column
from gx_label_noise.results.findings import Finding
from gx_label_noise.tables.values import as_text, plain
from gx_label_noise.wording import name_some

_MIN_ROWS = 20
SEARCHED_ROWS = 4000
_EXACT = 0.99
_STRONG = 0.9
_NOT_TRIED = -2


class Giveaways(NamedTuple):
    """Columns that predict the label on their own.

    Attributes:
        copies: A few repeated values that each mean one class: the label under another name.
        exact: Others that are almost never wrong. They may be leaks, or just very good features.
        strong: Those, and any that are nearly as good or that single out one class exactly.
    """

    copies: list[Hashable]
    exact: list[Hashable]
    strong: list[Hashable]


def find_giveaways(
    rows: pd.DataFrame, matrix: Array, codes: Array, features: list[Column], encoder: Encoder
) -> Giveaways:
    found = Giveaways([], [], [])
    if len(rows) < _MIN_ROWS:
        return found
    roles = {column.name: column.role for column in features}
    for name, span in encoder.spans().items():
        if encoder.blocks[name].is_wide:
            if len(roles) == 1 or span.stop - span.start > SEARCHED_ROWS / 2:
                continue  # a lone text or embedding is meant to predict the label
            guess, discrete = _linear_guess(matrix[:SEARCHED_ROWS, span], codes), False
        else:
            column, ordered = plain(rows[name]), roles[name] != "category"
            values = matrix[:, span.start] if ordered else pd.factorize(as_text(column))[0]
            present, guess = (
                encoder.blocks[name].encode(column)[1],
                np.full(len(rows), _NOT_TRIED),
            )
            if not present.any():
                continue
            guess[present], discrete = _guess_by_value(
                values[present], codes[present], ordered=ordered
            )
        overall, best_class = _agreement(guess, codes)
        if overall >= _EXACT:
            (found.copies if discrete else found.exact).append(name)
        if (overall >= _STRONG or best_class >= _EXACT) and name not in found.copies:
            found.strong.append(name)
    return found


def _guess_by_value(values: Array, codes: Array, *, ordered: bool) -> tuple[Array, bool]:
    """The commonest class among the other rows with the same or a close value; -1 if there are none."""
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    n_classes = codes.max() + 1
    discrete = len(sizes) <= (2 * n_classes + 1 if ordered else len(codes) / 3)
    if ordered and not discrete:
        width = int(np.clip(len(codes) // (50 * n_classes), 3, 20))
        level = np.unique((np.cumsum(sizes) - sizes) // width, return_inverse=True)[1][level]
    counts = count_matrix(level, codes, (level.max() + 1, n_classes)).toarray()
    top = counts.argmax(axis=1)
    most = counts.max(axis=1)
    counts[np.arange(len(top)), top] = 0
    second, next_most = counts.argmax(axis=1), counts.max(axis=1)
    outvoted = (codes == top[level]) & (most <= next_most)[level]
    alone = (most + next_most == 1)[level]
    return np.where(alone, -1, np.where(outvoted, second[level], top[level])), bool(discrete)


def _linear_guess(block: Array, codes: Array) -> Array:
    """Leave-one-out ridge regression."""
    block, codes_in = block[:SEARCHED_ROWS], codes[:SEARCHED_ROWS]
    design = np.column_stack([block / (block.std() or 1), np.ones(len(block))])
    solved = linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T, assume_a="pos")
    leverage = np.einsum("ij,ji->i", design, solved)[:, None]
    target = np.eye(codes.max() + 1)[codes_in]
    guess = ((design @ (solved @ target) - leverage * target) / (1 - leverage)).argmax(axis=1)
    return np.r_[guess, np.full(len(codes) - len(guess), _NOT_TRIED)]


def _agreement(guess: Array, codes: Array) -> tuple[float, float]:
    """The share of the commonest-class guess's errors that are removed, and the best class's F1."""
    tried = guess >= 0
    if tried.sum() < max(_MIN_ROWS, 0.5 * np.sum(guess != _NOT_TRIED)):
        return 0.0, 0.0
    guess, codes = guess[tried], codes[tried]
    size = max(guess.max(), codes.max()) + 1
    sizes, guessed = np.bincount(codes, minlength=size), np.bincount(guess, minlength=size)
    hits = np.bincount(codes[guess == codes], minlength=size)
    overall = (hits.sum() - sizes.max()) / max(1, len(codes) - sizes.max())
    per_class = 2 * hits / np.maximum(sizes + guessed, 1)
    return float(overall), float(
        per_class[(sizes >= _MIN_ROWS / 2) & (sizes < sizes.sum() * 0.9)].max(initial=0)
    )


def kept_leak_findings(names: list[Hashable]) -> list[Finding]:
    if not names:
        return []
    message = (
        f"Possible leak: {name_some(names)} alone can predict the label almost perfectly. If such a "
        "column is derived from the label it hides wrong labels: leave it out with exclude_columns."
    )
    return [Finding("leak", message)]


def leak_findings(found: Giveaways) -> list[Finding]:
    """For checks that use every column as it is."""
    return kept_leak_findings(found.copies + found.exact)
