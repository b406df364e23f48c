"""Which columns a table is judged by: all but those that would hide its wrong labels.

The searches in `features/` only raise suspicions. One test settles them all: the table is fitted
without the columns, and they are left out if the others then show clear errors that were not seen.
A column that the user gave a role is never left out.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.base import LEFT_OUT_FOR, Screening, Settings
from gx_label_noise.kinds.classes.fit import ClassFit
from gx_label_noise.kinds.classes.hotspots import find_hotspots, may_have_hotspots
from gx_label_noise.kinds.classes.joint_leaks import find_joint_leaks
from gx_label_noise.kinds.classes.leaks import find_giveaways
from gx_label_noise.kinds.classes.rows import ClassRows, Suspicion
from gx_label_noise.naming import option
from gx_label_noise.wording import name_some

_HIDDEN_NOISE = 0.01
_AS_WELL = 1.15
_INFORMED = 0.6
"""Columns can judge labels if they contradict at most this share of what chance would."""
_CREDIBLE = 0.4
"""Weak columns make any labels look noisy, so they are believed up to this share of chance's rate."""
_CLEAR = 0.5
"""The least share of the contradicted labels that must be errors and not overlap."""
_MISSED = 0.4
_LOST_CLASSES, _LOST_CLASSES_BY_DESIGN = 0.25, 0.1
"""The most rows that may be in classes of which the other columns contradict more than `_MISSED`."""
_SURELY_NOT, _WORTH_A_FIT = 0.2, 0.015


def screen(training: ClassRows, copies: Screening, settings: Settings) -> Screening:
    if {column.name for column in training.features} == set(training.layout.probabilities.values()):
        return _doubt_probabilities(training, copies)
    screener = _Screener(training, settings)
    return screener.probabilities(screener.hotspots(screener.leaks(copies)))


class _Screener:
    """Probabilities are tried last, and until then left out, as they could stand in for a leak."""

    def __init__(self, training: ClassRows, settings: Settings) -> None:
        self.training, self.settings, self.protected = training, settings, training.layout.roles
        self.giveaways = find_giveaways(training)

    def _fit(self, left_out: Iterable[Hashable]) -> ClassFit:
        unused = [*left_out, *self.training.probabilities]
        return ClassFit.of(self.training.without(unused), self.settings)

    def _fitted(self, found: Screening) -> tuple[Screening, ClassFit]:
        model = found.fit or self._fit(found.left_out)
        return replace(found, fit=model), model

    def _free(self, names: Iterable[Hashable], found: Screening) -> list[Hashable]:
        return [
            n for n in dict.fromkeys(names) if n not in self.protected and n not in found.left_out
        ]

    def _without(self, found: Screening, names: list[Hashable]) -> ClassFit | None:
        """The fit without these columns too, if any others are left and they say something."""
        if not names or len(names) + len(found.left_out) >= len(self.training.features):
            return None
        try:
            rest = self._fit([*found.left_out, *names])
        except LabelAuditError:
            return None
        return rest if rest.noise_rate.known else None

    def _leaving_out(
        self, found: Screening, names: Sequence[Hashable], kind: str, model: ClassFit | None
    ) -> Screening:
        left_out = {**found.left_out, **dict.fromkeys(names, LEFT_OUT_FOR[kind])}
        return replace(found, left_out=left_out, fit=model)

    def _drop_leak(
        self, found: Screening, suspicion: Suspicion, model: ClassFit | None
    ) -> Screening:
        message = (
            f"Left out as a leak: {suspicion.sentence}, wrong labels included. "
            f"If it is a real feature, give it a role in {option('roles')} to keep it."
        )
        names = self._free(suspicion.columns, found)
        return self._leaving_out(found, names, "leak", model).noting("leak", message)

    def _leak_suspicions(self, found: Screening) -> Iterator[Suspicion]:
        discrete = self._free(self.giveaways.discrete, found)
        measured = self._free(self.giveaways.measured, found)
        if discrete:
            yield _alone(discrete)
        if measured:
            yield _alone(measured + discrete)._replace(by_design=True)
        yield from find_joint_leaks(self.training.without(found.left_out))

    def leaks(self, found: Screening) -> Screening:
        doubted = [*self.giveaways.copies, *self.giveaways.exact]
        for suspicion in self._leak_suspicions(found):
            names = self._free(suspicion.columns, found)
            if not names or not self._others_contradict(found, names):
                continue
            found, full = self._fitted(found)
            rest = self._without(found, names)
            if rest is None or not _shows_more_noise(rest, full):
                continue
            if self._is_convincing(rest, full, suspicion):
                found = self._drop_leak(found, suspicion, rest)
                break
            doubted += names
        if kept := [name for name in dict.fromkeys(doubted) if name not in found.left_out]:
            message = (
                f"Possible leak: {name_some(kept)} can predict the label almost perfectly. If such a "
                "column is derived from the label it hides wrong labels: "
                f"leave it out with {option('exclude_columns')}."
            )
            return found.noting("leak", message)
        return found

    def _others_contradict(self, found: Screening, names: list[Hashable]) -> bool:
        """Whether a fit without these columns could show anything."""
        training = self.training
        chances = training.discriminant.probabilities([*found.left_out, *names])
        own = chances[np.arange(len(chances)), training.codes]
        return bool(np.mean(own < _SURELY_NOT * 2 * chances.max(axis=1)) >= _WORTH_A_FIT)

    def _is_convincing(self, rest: ClassFit, full: ClassFit, suspicion: Suspicion) -> bool:
        """Whether the other columns tell every class apart, and see errors rather than overlap."""
        training, rate = self.training, rest.noise_rate
        sizes = np.bincount(training.codes)
        missed = np.bincount(training.codes, rest.disagrees) / sizes
        most_lost = _LOST_CLASSES_BY_DESIGN if suspicion.by_design else _LOST_CLASSES
        confuses_classes = np.average(missed > _MISSED, weights=sizes) > most_lost
        if confuses_classes or rest.disagrees.mean() > _INFORMED * training.chance_error:
            return False
        if not suspicion.by_design:
            return rate.estimate >= _CLEAR / 2 * rest.disagrees.mean()
        return (
            rate.estimate >= _CLEAR * rest.disagrees.mean()
            and rate.low > full.noise_rate.high + _HIDDEN_NOISE
            and rate.high <= _CREDIBLE * training.chance_error
        )

    def hotspots(self, found: Screening) -> Screening:
        training = self.training.without(found.left_out)
        if not may_have_hotspots(training):
            return found
        found, full = self._fitted(found)
        suspicions = find_hotspots(training, full.disagrees) if full.noise_rate.known else []
        for suspicion in suspicions:
            if not self._free(suspicion.columns, found):
                advice = "Its role keeps it as a feature, so those errors may pass unseen."
                found = found.noting("uneven_errors", f"{suspicion.sentence} {advice}")
        for by_design in (False, True):
            open_ones = [
                s for s in suspicions if s.by_design == by_design and self._free(s.columns, found)
            ]
            found = self._try_hotspots(found, open_ones) if open_ones else found
        return found

    def _try_hotspots(self, found: Screening, suspicions: list[Suspicion]) -> Screening:
        """The columns go if the rest predict as well outside the spots, and show more noise."""
        found, full = self._fitted(found)
        names = self._free((name for s in suspicions for name in s.columns), found)
        spot = np.any([s.rows for s in suspicions if s.rows is not None], axis=0)
        rest, training = self._without(found, names), self.training
        contradicted = training.discriminant.guess([*found.left_out, *names]) != training.codes
        contradicted = contradicted if rest is None else rest.disagrees
        elsewhere = contradicted[~spot].mean() if not spot.all() else 1.0
        before = full.disagrees[~spot].mean() if not spot.all() else 0.0
        by_design = suspicions[0].by_design
        can_judge = elsewhere <= before * _AS_WELL + _HIDDEN_NOISE or (
            not by_design and elsewhere <= _CREDIBLE * training.chance_error
        )
        if rest is not None and can_judge and _shows_more_noise(rest, full):
            advice = (
                f"It is left out, since it made those errors pass unseen. Give it as {option('by')} for a rate "
                f"per value, or give it a role in {option('roles')} to keep it."
            )
            found = self._leaving_out(found, names, "uneven_errors", rest)
            unverified = 0.0
        elif by_design:
            return found
        else:
            advice = (
                "The other columns cannot tell whether those labels are wrong. Check those rows, "
                f"or give it a role in {option('roles')} if it is a real feature."
            )
            excess = spot.mean() * (contradicted[spot].mean() - elsewhere)
            unverified = max(0.0, excess - full.noise_rate.estimate)
        for suspicion in suspicions:
            found = found.noting("uneven_errors", f"{suspicion.sentence} {advice}", unverified)
        return found

    def probabilities(self, found: Screening) -> Screening:
        """They go if they side with the label where the features alone find it clearly wrong."""
        names = list(self.training.layout.probabilities.values())
        if not names:
            return found
        if self._free(names, found) == names:
            found, rest = self._fitted(found)
            agrees = given_probabilities(self.training).argmax(axis=1) == self.training.codes
            suspects = rest.scores > DEFAULT_THRESHOLD
            many = suspects.sum() >= max(3, _HIDDEN_NOISE * len(suspects))
            clear = rest.noise_rate.estimate >= _CLEAR * rest.disagrees.mean()
            if rest.noise_rate.known and many and clear and agrees[suspects].mean() > 0.5:
                message = (
                    f"The probabilities in {name_some(names)} back {agrees[suspects].mean():.0%} of the "
                    "labels that the features clearly contradict, as if their model had been trained on "
                    "these labels. They are left out. Give out-of-sample ones, "
                    f"or a role in {option('roles')} to keep them."
                )
                found = self._leaving_out(found, names, "in_sample_probabilities", rest)
                return found.noting("in_sample_probabilities", message)
            if not (rest.noise_rate.known and rest.disagrees.mean() <= _HIDDEN_NOISE * 5):
                found = _doubt_probabilities(self.training, found)
        return replace(found, fit=None)


def _alone(names: list[Hashable]) -> Suspicion:
    return Suspicion(
        tuple(names), f"{name_some(names)} gives away the label, or some of its classes"
    )


def _shows_more_noise(rest: ClassFit, full: ClassFit) -> bool:
    return rest.noise_rate.estimate > full.noise_rate.estimate + _HIDDEN_NOISE


def given_probabilities(training: ClassRows) -> Array:
    return training.inputs.given_probabilities(training.rows)


def _doubt_probabilities(training: ClassRows, found: Screening) -> Screening:
    """With nothing to check them by: honest probabilities err about as often as they expect to."""
    names = list(training.layout.probabilities.values())
    given = given_probabilities(training)
    n_errors = int(np.sum(given.argmax(axis=1) != training.codes))
    expected = float((1 - given.max(axis=1)).sum())
    never_errs = n_errors == 0 and expected == 0
    if set(names) & set(training.layout.roles) or not (never_errs or n_errors + 1 <= expected / 8):
        return found
    message = (
        f"The probabilities in {name_some(names)} favour the given label in all but {n_errors:,} of "
        f"{len(given):,} rows, though they expect {expected:,.0f} errors, as if their model had been "
        f"trained on these labels. Give out-of-sample ones, or a role in {option('roles')} to say that they are."
    )
    return found.noting(
        "in_sample_probabilities", message, 1.0 if never_errs else expected / len(given)
    )
