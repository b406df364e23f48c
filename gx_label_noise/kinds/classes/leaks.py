"""Columns that each give the label away, or some of its classes."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special
from sklearn.feature_extraction.text import CountVectorizer

from gx_label_noise.data.values import as_text, kind_of
from gx_label_noise.detectors.arrays import Array, count_matrix, count_table
from gx_label_noise.features.roles import WIDE_ROLES, Column, beginnings
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.classes.cells import guess_by_cell

SEARCHED_ROWS = 4000
"""A leak shows as plainly in this many rows as in more."""
MIN_ROWS = 20
"""In fewer rows, a column can match the labels by chance."""
EXACT = 0.99
"""A column that removes this share of a blind guess's errors gives the label away."""
STRONG = 0.9
"""A column that removes this share may do so, with a few slips of its own."""
_QUOTED = 0.95
"""The mean F1 of each class's best word. It allows for texts that also name another class."""
_NOT_TRIED = -2
_PURE_BY_CHANCE = 1e-6
"""Small, since every value of every column is tried against every class."""
_LEAST_OF_A_CLASS = 0.3
"""The values that mark a class must hold this share of it, or they could hide few errors."""


class Giveaways(NamedTuple):
    """Columns that predict the label on their own.

    Attributes:
        copies: One value for each class: the label under another name.
        exact: Others that are almost never wrong. They may be leaks, or just very good features.
        discrete, measured: Those, and any that are nearly as good or that single out one class
            exactly; by whether they hold a few values or a measurement.
        quoting: Texts that have a word for each class, as when the label is written in them.
    """

    copies: list[Hashable]
    exact: list[Hashable]
    discrete: list[Hashable]
    measured: list[Hashable]
    quoting: list[Hashable]


def find_giveaways(training: TrainingRows, codes: Array) -> Giveaways:
    found = Giveaways([], [], [], [], [])
    if len(codes) < MIN_ROWS:
        return found
    for column in training.features:
        name = column.name
        guess, is_discrete = _guess_from(training, codes, column)
        overall, best_class = _agreement(guess, codes)
        if column.role == "text" and _quotes_the_label(training, codes, name):
            found.quoting.append(name)
        if overall >= EXACT and is_discrete and _has_a_value_a_class(training, codes, name):
            found.copies.append(name)
            continue
        if overall >= EXACT:
            found.exact.append(name)
        if _marks_a_class(training, codes, name):
            found.discrete.append(name)
        elif overall >= STRONG or best_class >= EXACT:
            (found.discrete if is_discrete else found.measured).append(name)
    return found


def _guess_from(training: TrainingRows, codes: Array, column: Column) -> tuple[Array, bool]:
    """Each row's class by this column in the other rows, and whether it holds only a few values."""
    span = training.spans[column.name]
    guess = np.full(len(codes), _NOT_TRIED)
    if column.role in WIDE_ROLES:
        # A lone text or embedding is meant to predict the label.
        if len(training.features) > 1 and span.stop - span.start <= SEARCHED_ROWS / 2:
            tried = slice(SEARCHED_ROWS)
            # A text's later axes can each fit a pair of rows, which drowns what its first ones say.
            block = training.matrix[tried, span]
            guesses = (
                _linear_guess(part, codes[tried]) for part in (block, block[:, : codes.max() + 2])
            )
            guess[tried] = max(guesses, key=lambda found: np.sum(found == codes[tried]))
        return guess, False
    present = ~training.blanks.get(column.name, np.zeros(len(codes), bool))
    if not present.any():
        return guess, False
    n_classes, ordered = codes[present].max() + 1, column.role != "category"
    if ordered:
        values = training.matrix[present, span.start]
    else:
        values = pd.factorize(as_text(training.values(column.name)))[0][present]
    _, cell, sizes = np.unique(values, return_inverse=True, return_counts=True)
    is_discrete = len(sizes) <= (2 * n_classes + 1 if ordered else len(values) / 3)
    if ordered and not is_discrete:
        rows_per_bin = int(np.clip(len(values) // (50 * n_classes), 3, 20))
        cell = np.unique((np.cumsum(sizes) - sizes) // rows_per_bin, return_inverse=True)[1][cell]
    guess[present] = guess_by_cell(cell, codes[present])
    return guess, bool(is_discrete)


def _has_a_value_a_class(training: TrainingRows, codes: Array, name: Hashable) -> bool:
    """A column with more values, such as a word or a merchant, may be what the label was decided by."""
    values = as_text(training.values(name))
    sizes = np.sort(np.unique(values[values != ""], return_counts=True)[1])
    return bool(sizes[-(codes.max() + 1) :].sum() >= EXACT * sizes.sum())


def _quotes_the_label(training: TrainingRows, codes: Array, name: Hashable) -> bool:
    """Whether each class has a word that nearly all of its texts hold, and nearly no other text."""
    has_word = CountVectorizer(token_pattern=r"\w+", binary=True)
    try:
        words = has_word.fit_transform(beginnings(training.values(name))[:SEARCHED_ROWS])
    except ValueError:  # no text holds a word
        return False
    codes = codes[:SEARCHED_ROWS]
    sizes, members = np.bincount(codes), np.arange(len(codes))
    hits = (count_matrix(codes, members, (len(sizes), len(codes))) @ words).tocoo()
    f1, best = (
        2 * hits.data / (sizes[hits.row] + words.sum(axis=0).A1[hits.col]),
        np.zeros(len(sizes)),
    )
    np.maximum.at(best, hits.row, f1)
    return bool(best @ sizes >= _QUOTED * len(codes))


def _marks_a_class(training: TrainingRows, codes: Array, name: Hashable) -> bool:
    """Whether some of its values, or having a value at all, occur under one label without exception.

    A real feature cannot do that where labels are noisy, as it does not know which went wrong.
    """
    partitions = []
    if name in training.blanks:
        partitions.append(training.blanks[name] * 1)
    if name in training.levels:
        partitions.append(training.levels[name].codes)
    sizes = np.bincount(codes)
    for cell in partitions:
        counts = count_table(cell, codes, (cell.max() + 1, len(sizes)))
        totals = counts.sum(axis=1, keepdims=True)
        marked = (counts * (counts >= EXACT * totals) * (totals > 2)).sum(axis=0)
        exceptions = (totals * (counts >= EXACT * totals) * (totals > 2)).sum(axis=0) - marked
        chance = special.bdtrc(marked - 1, marked + exceptions, sizes / len(codes))
        enough = (marked >= _LEAST_OF_A_CLASS * sizes) & (chance < _PURE_BY_CHANCE)
        # An end of a scale is often pure, so a quantity must mark nearly all of the class.
        is_scale = cell.max() > 1 and kind_of(training.values(name)) == "number"
        if (enough & (marked >= STRONG * sizes) if is_scale else enough).any():
            return True
    return False


def _linear_guess(block: Array, codes: Array) -> Array:
    """Leave-one-out ridge regression."""
    design = np.column_stack([block / (block.std() or 1), np.ones(len(block))])
    solved = linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T, assume_a="pos")
    leverage = np.einsum("ij,ji->i", design, solved)[:, None]
    target = np.eye(codes.max() + 1)[codes]
    held_out = (design @ (solved @ target) - leverage * target) / (1 - leverage)
    return np.asarray(held_out.argmax(axis=1))


def _agreement(guess: Array, codes: Array) -> tuple[float, float]:
    """The share of the commonest-class guess's errors that are removed, and the best class's F1."""
    tried = guess >= 0
    if tried.sum() < max(MIN_ROWS, 0.5 * np.sum(guess != _NOT_TRIED)):
        return 0.0, 0.0
    guess, codes = guess[tried], codes[tried]
    size = max(guess.max(), codes.max()) + 1
    sizes, guessed = np.bincount(codes, minlength=size), np.bincount(guess, minlength=size)
    hits = np.bincount(codes[guess == codes], minlength=size)
    overall = (hits.sum() - sizes.max()) / max(1, len(codes) - sizes.max())
    f1 = 2 * hits / np.maximum(sizes + guessed, 1)
    counts_as_a_class = (sizes >= MIN_ROWS / 2) & (sizes < sizes.sum() * 0.9)
    return float(overall), float(f1[counts_as_a_class].max(initial=0))
