"""Columns that give classes away, alone or together. `audit/screening.py` puts each suspicion to the test."""

import warnings
from collections.abc import Hashable, Iterable, Iterator
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from gx_label_noise.data.classes import class_key, label_keys
from gx_label_noise.data.values import as_text, kind_of
from gx_label_noise.detectors.arrays import Array, count_matrix, count_table, differ_by_chance
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.features.roles import WIDE_ROLES, Column, beginnings
from gx_label_noise.kinds.guess import EVEN, LIKELY, POSSIBLE, QuickGuess, Suspicion
from gx_label_noise.wording import name_some

_SEARCHED_ROWS = 4000
"""A leak shows as plainly in this many rows as in more."""
_LEAST_ROWS = 20
"""In fewer rows, a column can match the labels by chance."""
_EXACT = 0.99
"""A column that removes this share of a blind guess's errors gives the label away."""
_STRONG = 0.9
"""A column that removes this share may do so, with a few slips of its own."""
_QUOTED = 0.95
"""The mean F1 of each class's best word. It allows for texts that also name another class."""
_NOT_TRIED = -2
_PURE_BY_CHANCE = 1e-6
"""Small, since every value of every column is tried against every class."""
_LEAST_OF_A_CLASS = 0.3
"""The values that mark a class must hold this share of it, or they could hide few errors."""
_MOST_COLUMNS = 9
"""Labels are seldom counted or summed from more columns than this."""
_MOST_PAIRED = 16
"""Every pair of this many columns is tried, which makes 120 tries."""
_NEARLY_EXACT = 0.975
"""The share of a blind guess's errors that a rule must remove. It allows for ties and rounding."""
_ROWS_PER_PARAMETER = 8
"""With fewer rows, a weighted sum can fit any labels."""
_FITTED_ROWS = 1500
"""Enough to show an exact rule, and quick to fit several times."""
_ROW_WEIGHT = 1000.0
"""Weakens the penalty, whose own parameter is `C` before scikit-learn 1.10 and `alpha` from then on."""
_CONTRADICTED_ODDS = 0.4
"""The quick guess contradicts a label whose chance is under this share of the likeliest class's."""
_WORTH_A_FIT = 0.015
"""If it contradicts fewer of the labels than this without some columns, a fit would show nothing."""
_TOO_FEW_ERRORS = 8
"""Honest probabilities err about as often as they expect to, and not this many times less."""


def find_class_leaks(training: TrainingRows) -> Iterator[Suspicion]:
    giveaways = training.once(find_giveaways)

    def candidates() -> Iterator[tuple[list[Hashable], str, float]]:
        alone = "gives away the label, or some of its classes"
        discrete, measured = giveaways.discrete, giveaways.measured
        yield discrete, alone, EVEN
        yield measured and measured + discrete, alone, POSSIBLE
        names, are_discrete = training.once(find_joint_leak)
        yield names, "together give the label away", EVEN if are_discrete else POSSIBLE

    if quoting := giveaways.quoting:
        seen = f"The texts in {name_some(quoting)} hold their label, or a word that stands for it."
        yield Suspicion("leak", tuple(quoting), seen, LIKELY, at_most=1.0)
    settles_labels = not set(giveaways.exact).isdisjoint(giveaways.discrete)
    for names, verb, tolerance in candidates():
        if names and _others_contradict(training, names):
            # If nothing else can judge the labels, a column that settles them all has checked none.
            at_most = 1.0 * settles_labels
            sentence = f"{name_some(names, 9)} {verb}."
            yield Suspicion("leak", tuple(names), sentence, tolerance, at_most=at_most)


def _others_contradict(training: TrainingRows, names: list[Hashable]) -> bool:
    chances = training.once(QuickGuess).chances(names)
    own = chances[np.arange(len(chances)), training.codes]
    return bool(np.mean(own < _CONTRADICTED_ODDS * chances.max(axis=1)) >= _WORTH_A_FIT)


def suspect_probabilities(training: TrainingRows) -> Suspicion:
    """That the user's probabilities come from a model that saw these labels."""
    given = training.inputs.given_probabilities(training.rows)
    n_errors = int(np.sum(given.argmax(axis=1) != training.classes.codes(training.labels)))
    expected = float((1 - given.max(axis=1)).sum())
    sentence = (
        f"The probabilities in {name_some(training.probabilities)} favour the given label in all but "
        f"{n_errors:,} of {len(given):,} rows, and expect {expected:,.0f} errors. Their model may have been "
        "trained on these labels; give out-of-sample ones."
    )
    unverified = expected / len(given) if n_errors + 1 <= expected / _TOO_FEW_ERRORS else 0.0
    unverified = 1.0 if n_errors == expected == 0 else unverified
    names = tuple(training.probabilities)
    return Suspicion("in_sample_probabilities", names, sentence, LIKELY, unverified=unverified)


def guess_by_columns(training: TrainingRows, names: Iterable[Hashable]) -> Array:
    """Each row's class by the other rows that share its values in these columns of few values."""
    columns = (training.levels[name][0] for name in names)
    cell = reduce(lambda a, b: pd.factorize(a * (b.max() + 1) + b)[0], columns)
    return guess_by_cell(cell, training.codes)


def guess_by_cell(cell: Array, codes: Array) -> Array:
    """The commonest class among the other rows of each row's cell; -1 if there are none."""
    counts = count_table(cell, codes, (cell.max() + 1, codes.max() + 1))
    top, most = counts.argmax(axis=1), counts.max(axis=1)
    counts[np.arange(len(top)), top] = 0
    second, next_most = counts.argmax(axis=1), counts.max(axis=1)
    outvoted = (codes == top[cell]) & (most <= next_most)[cell]
    alone = (most + next_most == 1)[cell]
    return np.where(alone, -1, np.where(outvoted, second[cell], top[cell]))


def errors_removed(is_missed: Array, codes: Array) -> float:
    """The share of the commonest-class guess's errors that a guess does not make."""
    return float(1 - is_missed.sum() / (len(codes) - np.bincount(codes).max()))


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


def find_giveaways(training: TrainingRows) -> Giveaways:
    training = training.first(None if training.is_whole else _SEARCHED_ROWS)
    codes, found = training.codes, Giveaways([], [], [], [], [])
    if len(codes) < _LEAST_ROWS:
        return found
    for column in training.features:
        name = column.name
        guess, is_discrete = _guess_from(training, codes, column)
        overall, best_class = _agreement(guess, codes)
        if column.role == "text" and _quotes_the_label(training, codes, name):
            found.quoting.append(name)
        if overall >= _EXACT and is_discrete and _has_a_value_a_class(training, codes, name):
            found.copies.append(name)
            continue
        if overall >= _EXACT:
            found.exact.append(name)
        if _marks_a_class(training, codes, name):
            found.discrete.append(name)
        elif overall >= _STRONG or best_class >= _EXACT:
            (found.discrete if is_discrete else found.measured).append(name)
    return found


def _guess_from(training: TrainingRows, codes: Array, column: Column) -> tuple[Array, bool]:
    """Each row's class by this column in the other rows, and whether it holds only a few values."""
    span = training.spans[column.name]
    guess = np.full(len(codes), _NOT_TRIED)
    if column.role in WIDE_ROLES:
        # A lone text or embedding is meant to predict the label.
        if others := training.spans.keys() - {column.name}:
            alone = training.first(_SEARCHED_ROWS).without(others)
            groups = QuickGuess(alone).chances((), held_out=True).round(9).argmax(axis=1)
            guess[: len(alone)] = np.unique(codes[: len(alone)])[groups]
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
    return bool(sizes[-(codes.max() + 1) :].sum() >= _EXACT * sizes.sum())


def _quotes_the_label(training: TrainingRows, codes: Array, name: Hashable) -> bool:
    """Whether each class has a word that nearly all of its texts hold, and nearly no other text."""
    has_word = CountVectorizer(token_pattern=r"\w+", binary=True)
    try:
        words = has_word.fit_transform(beginnings(training.values(name))[:_SEARCHED_ROWS])
    except ValueError:  # no text holds a word
        return False
    codes = codes[:_SEARCHED_ROWS]
    sizes, members = np.bincount(codes), np.arange(len(codes))
    hits = (count_matrix(codes, members, (len(sizes), len(codes))) @ words).tocoo()
    f1 = 2 * hits.data / (sizes[hits.row] + words.sum(axis=0).A1[hits.col])
    best = np.zeros(len(sizes))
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
        partitions.append(training.levels[name][0])
    sizes = np.bincount(codes)
    for cell in partitions:
        counts = count_table(cell, codes, (cell.max() + 1, len(sizes)))
        totals = counts.sum(axis=1, keepdims=True)
        marked = (counts * (counts >= _EXACT * totals) * (totals > 2)).sum(axis=0)
        exceptions = (totals * (counts >= _EXACT * totals) * (totals > 2)).sum(axis=0) - marked
        chance = special.bdtrc(marked - 1, marked + exceptions, sizes / len(codes))
        enough = (marked >= _LEAST_OF_A_CLASS * sizes) & (chance < _PURE_BY_CHANCE)
        # An end of a scale is often pure, so a quantity must mark nearly all of the class.
        is_scale = cell.max() > 1 and kind_of(training.values(name)) == "number"
        if (enough & (marked >= _STRONG * sizes) if is_scale else enough).any():
            return True
    return False


def _agreement(guess: Array, codes: Array) -> tuple[float, float]:
    """The share of the commonest-class guess's errors that are removed, and the best class's F1."""
    tried = guess >= 0
    if tried.sum() < max(_LEAST_ROWS, 0.5 * np.sum(guess != _NOT_TRIED)):
        return 0.0, 0.0
    guess, codes = guess[tried], codes[tried]
    size = max(guess.max(), codes.max()) + 1
    sizes, guessed = np.bincount(codes, minlength=size), np.bincount(guess, minlength=size)
    hits = np.bincount(codes[guess == codes], minlength=size)
    overall = (hits.sum() - sizes.max()) / max(1, len(codes) - sizes.max())
    f1 = 2 * hits / np.maximum(sizes + guessed, 1)
    counts_as_a_class = (sizes >= _LEAST_ROWS / 2) & (sizes < sizes.sum() * 0.9)
    return float(overall), float(f1[counts_as_a_class].max(initial=0))


def find_joint_leak(training: TrainingRows) -> tuple[list[Hashable], bool]:
    """The fewest columns that some rule needs to give the label, and whether each has few values."""
    training = training.first(_SEARCHED_ROWS)
    if len(training.codes) < _LEAST_ROWS or len(training.features) < 3:
        return [], False
    narrow = [c.name for c in training.features if c.role not in (*WIDE_ROLES, "date")]
    ranked = training.once(QuickGuess).by_importance(narrow)
    most_levels = 2 * (training.codes.max() + 1) + 6
    levelled = [name for name in ranked if name in training.levels]
    discrete = [name for name in levelled if len(training.levels[name][1]) <= most_levels]
    found = _find_votes(training, discrete) or _find_pair(training, discrete)
    found = found or _find_sum(training, discrete)
    found = found or _find_sum(training, ranked)
    return found, set(found) <= set(discrete)


def _find_votes(training: TrainingRows, discrete: list[Hashable]) -> list[Hashable]:
    """Columns that hold classes, and whose commonest value is the label."""
    labels = np.unique(label_keys(training.labels))
    votes = {}
    for name in discrete:
        cell, names = training.levels[name]
        vote = pd.Index(labels).get_indexer([class_key(text) for text in names])[cell]
        cast = vote >= 0
        holds_classes = (cast | (names[cell] == "")).all()
        by_chance = differ_by_chance(training.codes)
        if holds_classes and np.mean(vote[cast] != training.codes[cast]) < 0.8 * by_chance:
            votes[name] = vote[:, None] == np.arange(len(labels))
    if len(votes) < 2:
        return []
    tally = np.sum(list(votes.values()), axis=0)
    own = tally[np.arange(len(tally)), training.codes]
    return list(votes) if np.mean(own == tally.max(axis=1)) >= _NEARLY_EXACT else []


def _find_pair(training: TrainingRows, discrete: list[Hashable]) -> list[Hashable]:
    """Two columns whose combination is the label, though neither need say anything alone."""
    for pair in combinations(discrete[:_MOST_PAIRED], 2):
        is_missed = guess_by_columns(training, pair) != training.codes
        if errors_removed(is_missed, training.codes) >= _NEARLY_EXACT:
            return list(pair)
    return []


def _find_sum(training: TrainingRows, ranked: list[Hashable]) -> list[Hashable]:
    """The leading columns, if a weighted sum of them decides the label."""
    training = training.first(_FITTED_ROWS)
    most = min(_MOST_COLUMNS, len(ranked), len(training.features) - 1)
    found: list[Hashable] = []
    for size in range(most, 1, -1):
        X = np.hstack([training.matrix[:, training.spans[name]] for name in ranked[:size]])
        if X.shape[1] * training.codes.max() * _ROWS_PER_PARAMETER > len(X):
            continue
        with warnings.catch_warnings():
            # An exact rule has no finite optimum.
            warnings.simplefilter("ignore", ConvergenceWarning)
            weights = np.full(len(X), _ROW_WEIGHT)
            model = LogisticRegression(max_iter=60).fit(X, training.codes, weights)
        if errors_removed(model.predict(X) != training.codes, training.codes) < _NEARLY_EXACT:
            break
        found = ranked[:size]
    return found
