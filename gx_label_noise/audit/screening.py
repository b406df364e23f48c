"""Which columns a table is judged by: all but those that would hide its wrong labels.

Quick searches raise suspicions, and one test settles them all, for every kind of label. The table is
fitted without the columns. If it then shows more errors, and the columns add little on the other rows,
it reads two ways: they are real features, or they explain the errors. The estimate takes one reading,
and the interval spans both. A column that the user gave a role is never left out.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gx_label_noise.audit.alike import find_alike_rows
from gx_label_noise.audit.hotspots import find_hotspots
from gx_label_noise.audit.sample import Table
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.suspicion import UNLIKELY, Suspicion
from gx_label_noise.naming import option, setting
from gx_label_noise.results.findings import Finding, Reading
from gx_label_noise.wording import agreeing, name_some, percent

_LEFT_OUT_FOR = {
    "leak": "a leak: it gives the label away",
    "uneven_errors": "it tells where labels go wrong, not which is right",
    "in_sample_probabilities": "probabilities from a model that seems to have seen these labels",
}
_LEAST_HIDDEN = 0.01
"""Two fits differ by about this much in their rate by chance."""
_MOST_LOSS = 0.6
"""Columns can judge labels if their loss is at most this share of a blind guess's."""
_LARGE_SPOT = 0.25
"""A fit learns the errors of a spot with this share of the rows, even without the column that marks it."""
_WHOLE_SPOT = 0.7
"""So it may those of a small spot with this much more of its labels contradicted, if they swamp a rare class."""
_LEAST_SEEN = 0.15
"""It has overlooked them if it finds wrong labels in less than this share of such a spot."""
_PLAIN_RATE = 0.1
"""A fit that is sure of this many wrong labels can judge them, whatever loss those cause it."""
_LEAST_PROVEN = 1 / 3
"""Errors may as well be chance if their low end, or the rows that are blamed, are under this share of them."""
_PLAIN_ERRORS = 0.75
"""Up to this figure of `_weight_of_columns`, a source adds nothing but its errors, and there is one reading."""
_REAL_FEATURE = 2.5
"""Above this figure of `_weight_of_columns`, they are plainly real features, and there is one reading."""


@dataclass(frozen=True, eq=False)
class Screening:
    """What the screening decided.

    Attributes:
        left_out: Columns with the reason. It holds every feature if all are leaks.
        in_doubt: Columns that stay, and have a reading against them.
        readings: How the table reads if each guess had gone the other way.
        fit: The fit without `left_out`, if the screening had to make it.
        quoted: The cells that the findings speak of, which only a report may show.
    """

    left_out: Mapping[Hashable, str] = field(default_factory=dict)
    in_doubt: tuple[Hashable, ...] = ()
    findings: tuple[Finding, ...] = ()
    readings: tuple[Reading, ...] = ()
    fit: Fit | None = None
    quoted: tuple[str, ...] = ()

    def noting(self, kind: str, message: str, *readings: Reading) -> "Screening":
        findings = (*self.findings, Finding(kind, message))
        return replace(self, findings=findings, readings=(*self.readings, *readings))


def screen(table: Table) -> Screening:
    return table.once("screening", _screened, table)


def columns_to_ignore(table: Table) -> Screening:
    """The screening for checks that need no model. They use every column where it would leave none."""
    try:
        screening = screen(table)
    except LabelAuditError:
        return Screening()
    if all(column.name in screening.left_out for column in table.features):
        message = (
            f"Possible leak: {name_some(list(screening.left_out))} gives the label away, and there is "
            "no other feature."
        )
        return Screening().noting("leak", message)
    return screening


@one_blas_thread()
def _screened(table: Table) -> Screening:
    kind, everything, screening = table.kind, table.training, Screening()
    if not table.has_only_probabilities:
        # Probabilities are tested last, and until then left out, as they could stand in for a leak.
        training = everything.without(everything.probabilities)
        screening = _without_copies(table, training)
        if len(screening.left_out) == len(table.features):
            return screening

        training = training.without(screening.left_out)
        for suspicion in kind.leak_suspicions(training):
            screening = _tested(table, training, screening, suspicion)
            if not screening.left_out.keys().isdisjoint(suspicion.columns):
                break
        screening = _noting_near_copies(table, training, screening)

        training = training.without(screening.left_out)
        screening = _fitted(table, training, screening)
        assert screening.fit is not None
        for suspicion in find_hotspots(training, kind.quick_guess(training), screening.fit):
            n_findings = len(screening.findings)
            screening = _tested(table, training, screening, suspicion)
            if suspicion.quoted and len(screening.findings) > n_findings:
                screening = replace(screening, quoted=(*screening.quoted, suspicion.quoted))
        screening = _with_alike_rows(table, training, screening)

    for suspicion in kind.probability_suspicions(everything):
        rest = screening.fit
        screening = _tested(table, everything, replace(screening, fit=None), suspicion, rest)
    return screening


def _without_copies(table: Table, training: TrainingRows) -> Screening:
    """A copy of the label needs no test."""
    copies = [name for name in table.kind.copies(training) if name not in table.layout.roles]
    if not copies:
        return Screening()
    message = (
        f"Left out as a leak: {name_some(copies)} gives away the label, wrong labels included. "
        f"If it is a real feature, give it a role in {option('roles')} to keep it."
    )
    return Screening(dict.fromkeys(copies, _LEFT_OUT_FOR["leak"])).noting("leak", message)


def _noting_near_copies(table: Table, training: TrainingRows, screening: Screening) -> Screening:
    """Columns that nearly give the label away are named, even where the others could show nothing."""
    kept = [name for name in table.kind.near_copies(training) if name not in screening.left_out]
    if not kept or screening.readings:
        return screening
    message = (
        f"Possible leak: {name_some(kept)} can predict the label almost perfectly. If such a column is "
        f"derived from the label it hides wrong labels: leave it out with {option('exclude_columns')}."
    )
    return screening.noting("leak", message)


def _fitted(table: Table, training: TrainingRows, screening: Screening) -> Screening:
    if screening.fit is not None:
        return screening
    return replace(
        screening, fit=table.kind.fit(training.without(screening.left_out), table.settings)
    )


def _fit_or_none(table: Table, training: TrainingRows) -> Fit | None:
    try:
        return table.kind.fit(training, table.settings) if training.features else None
    except LabelAuditError:
        return None


def _tested(
    table: Table,
    training: TrainingRows,
    screening: Screening,
    suspicion: Suspicion,
    rest: Fit | None = None,
) -> Screening:
    """The screening once this suspicion is settled. `rest` is the fit without its columns, if at hand."""
    settled = {*table.layout.roles, *screening.left_out, *screening.in_doubt}
    names = [name for name in suspicion.columns if name not in settled]
    if not names:
        return screening
    screening, doubted = _fitted(table, training, screening), _Doubted(suspicion, names, training)
    full = screening.fit
    rest = rest or _fit_or_none(table, training.without([*screening.left_out, *names]))
    assert full is not None

    # So large an accident can spoil the fit without the columns too, which then finds little.
    if rest is None or not _can_judge(rest, suspicion) or _overlooks(rest, suspicion):
        return _unsettled(screening, doubted, full.noise_rate)

    weight = _weight_of_columns(full, rest, suspicion)
    if weight > _REAL_FEATURE:
        return screening
    # Without a very good feature, any weak ones show errors that may as well be chance.
    looks_real = suspicion.rows is None or suspicion.tolerance == UNLIKELY
    proven = min(rest.least_rate, rest.blamed.mean())
    may_be_chance = looks_real and proven < _LEAST_PROVEN * rest.noise_rate.estimate
    if may_be_chance and weight > suspicion.tolerance and not rest.shows_cause:
        return screening
    both = doubted.both_readings(full.noise_rate, rest.noise_rate)
    if not rest.shows_cause and (may_be_chance or weight > suspicion.tolerance):
        screening = replace(screening, in_doubt=(*screening.in_doubt, *names))
        message = f"{both} The estimate keeps it. {doubted.step_to_exclude}"
        return screening.noting(suspicion.kind, message, doubted.as_errors(rest.noise_rate))

    left_out = {**screening.left_out, **dict.fromkeys(names, _LEFT_OUT_FOR[suspicion.kind])}
    screening = replace(screening, left_out=left_out, fit=rest)
    if rest.shows_cause or (suspicion.marks_a_source and weight <= _PLAIN_ERRORS):
        message = f"{suspicion.sentence} Those labels count as wrong. {doubted.step_to_keep}"
        return screening.noting(suspicion.kind, message)
    message = f"{both} The estimate leaves it out. {doubted.step_to_keep}"
    return screening.noting(suspicion.kind, message, doubted.as_features(full.noise_rate))


def _overlooks(rest: Fit, suspicion: Suspicion) -> bool:
    """Whether the fit has learnt a large spot, or takes a small one's labels for a class with no place."""
    if suspicion.rows is None:
        return False
    may_mislead = suspicion.at_most >= _LARGE_SPOT or suspicion.gap >= _WHOLE_SPOT
    return may_mislead and rest.noise_rate.estimate < _LEAST_SEEN * suspicion.at_most


def _unsettled(screening: Screening, doubted: "_Doubted", rate: NoiseRate) -> Screening:
    """The columns stay, and the rows that they single out stay in doubt."""
    suspicion = doubted.suspicion
    at_most = max(suspicion.unverified, suspicion.at_most)
    if at_most <= rate.estimate:
        return screening
    reading = Reading(
        code=suspicion.kind,
        why=f"{suspicion.sentence} The other columns cannot tell whether those labels are wrong.",
        low=rate.low,
        high=max(rate.high, at_most),
        unverified=max(suspicion.unverified - rate.estimate, 0.0),
        ruled_out_by=(doubted.step_to_keep,),
    )
    return screening.noting(suspicion.kind, f"{reading.why} {doubted.step_to_keep}", reading)


def _with_alike_rows(table: Table, training: TrainingRows, screening: Screening) -> Screening:
    """A fit in which such rows cannot vouch for each other may show errors that they share."""
    alike, full = find_alike_rows(training, table.n_jobs), screening.fit
    if alike is None or full is None:
        return screening
    apart = replace(training.without([*screening.left_out, *alike.columns]), groups=alike.groups)
    grouped = _fit_or_none(table, apart)
    rate = grouped.noise_rate if grouped else NoiseRate(1.0, 0.0, 1.0, False)
    if rate.known and rate.estimate - full.noise_rate.estimate <= _LEAST_HIDDEN:
        return screening
    wrong = (
        f"about {percent(rate.estimate)} are wrong" if rate.known else "nothing else can judge them"
    )
    reading = Reading(
        code="alike_rows",
        why=f"{alike.sentence} If such rows were labelled as one, {wrong}.",
        low=rate.low,
        high=rate.high,
        ruled_out_by=tuple(_step_to_keep([name], training) for name in alike.columns),
        confirmed_by=alike.step,
    )
    return screening.noting(
        "alike_rows", " ".join(filter(None, [reading.why, alike.step])), reading
    )


def _can_judge(rest: Fit, suspicion: Suspicion) -> bool:
    """Whether the other columns predict the labels that the suspicion does not doubt."""
    undoubted = ~rest.blamed if suspicion.rows is None else ~suspicion.rows
    is_informed = undoubted.any() and rest.losses[undoubted].mean() <= _MOST_LOSS * rest.blind_loss
    return bool(rest.noise_rate.known and (is_informed or rest.noise_rate.low >= _PLAIN_RATE))


def _weight_of_columns(full: Fit, rest: Fit, suspicion: Suspicion) -> float:
    """What speaks for the columns being real features, for each wrong label that they would hide.

    Two things do: the held-out loss that they save on rows that are not in doubt, and any doubt about
    the errors that appear without them.
    """
    hidden = rest.noise_rate.estimate - full.noise_rate.estimate * full.noise_rate.known
    if hidden <= _LEAST_HIDDEN:
        return np.inf
    undoubted = ~rest.blamed if suspicion.rows is None else ~suspicion.rows
    saved = float(np.sum(rest.losses - full.losses, where=undoubted) / len(undoubted))
    doubt = min(rest.noise_rate.estimate - rest.least_rate, hidden)
    return (max(saved, 0) + doubt) / hidden


def _step_to_keep(names: list[Hashable], training: TrainingRows) -> str:
    role_of = {column.name: column.role for column in training.features}
    roles = {name: role_of.get(name, "number") for name in names}
    are_real = agreeing(len(names), "is a real feature", "are real features")
    return f"If {name_some(names)} {are_real}, add {setting('roles', roles)}."


class _Doubted(NamedTuple):
    """The columns of a suspicion that are in use, and the two ways to read them."""

    suspicion: Suspicion
    names: list[Hashable]
    training: TrainingRows

    @property
    def step_to_keep(self) -> str:
        return _step_to_keep(self.names, self.training)

    @property
    def step_to_exclude(self) -> str:
        follows = agreeing(len(self.names), "follows", "follow")
        excluding = setting("exclude_columns", self.names)
        return f"If {name_some(self.names)} only {follows} the labels or their errors, add {excluding}."

    def as_errors(self, without: NoiseRate) -> Reading:
        return Reading(
            code=self.suspicion.kind,
            why=f"{self.suspicion.sentence} Without it, about {percent(without.estimate)} look wrong.",
            low=without.low,
            high=without.high,
            ruled_out_by=(self.step_to_keep,),
            confirmed_by=self.step_to_exclude,
        )

    def as_features(self, kept: NoiseRate) -> Reading:
        return Reading(
            code=self.suspicion.kind,
            why=f"{self.suspicion.sentence} The estimate leaves it out. If it is kept, {_how_many(kept)}.",
            low=kept.low,
            high=kept.high,
            ruled_out_by=(self.step_to_exclude,),
            confirmed_by=self.step_to_keep,
        )

    def both_readings(self, kept: NoiseRate, without: NoiseRate) -> str:
        return (
            f"{self.suspicion.sentence} The table reads two ways. If {name_some(self.names)} only follows "
            f"the errors, {_how_many(without)}; if it is a real feature, {_how_many(kept)}."
        )


def _how_many(rate: NoiseRate) -> str:
    if not rate.known:
        return "the rate cannot be told"
    return f"about {percent(rate.estimate)} of the labels are wrong"
