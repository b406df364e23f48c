"""Which columns could give classes away. `engine/screening.py` puts each suspicion to the test."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

import numpy as np

from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.consensus.ensemble import ForestView
from gx_label_noise.detectors.consensus.views import ClassTrainingSet
from gx_label_noise.detectors.learners.rows import Rows
from gx_label_noise.kinds.classes.joint_leaks import find_joint_leak
from gx_label_noise.kinds.classes.rows import ClassRows
from gx_label_noise.kinds.suspicion import EVEN, LIKELY, POSSIBLE, QuickGuess, Suspicion
from gx_label_noise.wording import name_some

_CONTRADICTED_ODDS = 0.4
"""The quick guess contradicts a label whose chance is under this share of the likeliest class's."""
_WORTH_A_FIT = 0.015
"""If it contradicts fewer of the labels than this without some columns, a fit would show nothing."""
_TOO_FEW_ERRORS = 8
"""Honest probabilities err about as often as they expect to, and not this many times less."""
_LEAST_HIDDEN = 0.01
"""The screening passes over a smaller share of hidden errors too."""


def _forest_contradicts(training: ClassRows) -> Array:
    features, everyone = training.for_detector(), np.arange(len(training))
    rows = replace(
        Rows.of(features, features.magnitude),
        units=distinct_rows(features.matrix)[1],
        folds=everyone,
    )
    known = ClassTrainingSet.of(rows, training.codes, len(training.classes), False, 0)
    return np.asarray(
        ForestView(searched=False, small=True).fit(known)[0].argmax(axis=1) != training.codes
    )


class ClassGuess(QuickGuess):
    def __init__(self, training: ClassRows) -> None:
        self._training = training
        self._codes, self._discriminant = training.codes, training.discriminant

    @property
    def label_groups(self) -> Array:
        return self._codes

    def guessed_groups(self, without: Collection[Hashable]) -> Array:
        return self._discriminant.guess(without)

    def contradicts(self, without: Collection[Hashable]) -> Array:
        return np.asarray(self._discriminant.guess(without) != self._codes)

    def loss(self, without: Collection[Hashable]) -> float:
        chances = self._discriminant.probabilities(without)
        return float(1 - chances[np.arange(len(chances)), self._codes].mean())

    def may_hide_errors(self, names: Collection[Hashable], rows: Array) -> bool:
        """A line also errs wherever the classes curve. Small forests with and without the columns do not."""
        fewer = self._training.without(names)
        if not fewer.features:
            return True
        lost = 1.0 * _forest_contradicts(fewer) - _forest_contradicts(self._training)
        return bool((lost[rows].mean() - lost[~rows].mean()) * rows.mean() > _LEAST_HIDDEN)

    def importance(self, name: Hashable) -> float:
        return self._discriminant.importance(name)


def leak_suspicions(training: ClassRows) -> Iterator[Suspicion]:
    def candidates() -> Iterator[tuple[list[Hashable], str, float]]:
        alone = "gives away the label, or some of its classes"
        discrete, measured = training.giveaways.discrete, training.giveaways.measured
        yield discrete, alone, EVEN
        yield measured and measured + discrete, alone, POSSIBLE
        names, are_discrete = find_joint_leak(training)
        yield names, "together give the label away", EVEN if are_discrete else POSSIBLE

    if quoting := training.giveaways.quoting:
        sentence = (
            f"The texts in {name_some(quoting)} hold their label, or a word that stands for it."
        )
        yield Suspicion("leak", tuple(quoting), sentence, LIKELY, at_most=1.0)
    settles_labels = not set(training.giveaways.exact).isdisjoint(training.giveaways.discrete)
    for names, verb, tolerance in candidates():
        if names and _others_contradict(training, names):
            # If nothing else can judge the labels, a column that settles them all has checked none.
            at_most = 1.0 * settles_labels
            yield Suspicion(
                "leak", tuple(names), f"{name_some(names, 9)} {verb}.", tolerance, at_most=at_most
            )


def _others_contradict(training: ClassRows, names: list[Hashable]) -> bool:
    chances = training.discriminant.probabilities(names)
    own = chances[np.arange(len(chances)), training.codes]
    return bool(np.mean(own < _CONTRADICTED_ODDS * chances.max(axis=1)) >= _WORTH_A_FIT)


def probability_suspicion(training: ClassRows) -> Suspicion:
    """That the user's probabilities come from a model that saw these labels."""
    given = training.inputs.given_probabilities(training.rows)
    n_errors = int(np.sum(given.argmax(axis=1) != training.codes))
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
