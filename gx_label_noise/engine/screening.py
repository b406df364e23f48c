"""Which columns a table is judged by: all but those that would hide its wrong labels.

Quick searches raise suspicions, and one test settles them all, for every kind of label. The table is
fitted without the columns. If it then shows more errors, and the columns add little on the other rows,
it reads two ways: they are real features, or they explain the errors. The estimate takes one reading,
and the interval spans both. A column that the user gave a role is never left out.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.engine.hotspots import find_hotspots
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.judging import Fit
from gx_label_noise.kinds.suspicion import Suspicion
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import name_some, percent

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
_LEAST_SEEN = 0.15
"""It has overlooked them if it finds wrong labels in less than this share of such a spot."""
_PLAIN_RATE = 0.1
"""A fit that is sure of this many wrong labels can judge them, whatever loss those cause it."""
_REAL_FEATURE = 2.5
"""Above this figure of `_weight_of_columns`, they are plainly real features, and there is one reading."""


@dataclass(frozen=True, eq=False)
class Screening:
    """What the screening decided.

    Attributes:
        left_out: Columns with the reason. It holds every feature if all are leaks.
        other_readings: The rates that the table would have if each guess had gone the other way.
        unverified: The share of rows whose labels the table gives cause to doubt, and cannot check.
        fit: The fit without `left_out`, if the screening had to make it.
    """

    left_out: Mapping[Hashable, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    other_readings: tuple[NoiseRate, ...] = ()
    unverified: float = 0.0
    fit: Fit | None = None

    def noting(self, kind: str, message: str, unverified: float = 0.0) -> "Screening":
        findings = (*self.findings, Finding(kind, message))
        return replace(self, findings=findings, unverified=max(self.unverified, unverified))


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
            screening = _tested(table, training, screening, suspicion)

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
    if not kept or screening.other_readings:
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
    names = [
        n for n in suspicion.columns if n not in table.layout.roles and n not in screening.left_out
    ]
    if not names:
        return screening
    screening = _fitted(table, training, screening)
    full, rest = (
        screening.fit,
        rest or _fit_or_none(table, training.without([*screening.left_out, *names])),
    )
    assert full is not None

    # So large an accident can spoil the fit without the columns too, which then finds little.
    if rest is None or not _can_judge(rest, suspicion) or _overlooks(rest, suspicion):
        return _unsettled(screening, suspicion, names, full.noise_rate)

    weight = _weight_of_columns(full, rest, suspicion)
    if weight > _REAL_FEATURE:
        return screening
    leaves_out = weight <= suspicion.tolerance or rest.shows_cause
    # Without a very good feature, any weak ones show errors that may as well be chance.
    if not leaves_out and suspicion.rows is None and rest.noise_rate.low == 0:
        return screening
    message = _both_readings(suspicion, names, full.noise_rate, rest.noise_rate, leaves_out)
    screening = screening.noting(suspicion.kind, message)
    readings = (*screening.other_readings, (full if leaves_out else rest).noise_rate)
    if not leaves_out:
        return replace(screening, other_readings=readings)
    left_out = {**screening.left_out, **dict.fromkeys(names, _LEFT_OUT_FOR[suspicion.kind])}
    return replace(screening, left_out=left_out, other_readings=readings, fit=rest)


def _overlooks(rest: Fit, suspicion: Suspicion) -> bool:
    is_large = suspicion.at_most >= _LARGE_SPOT
    return is_large and rest.noise_rate.estimate < _LEAST_SEEN * suspicion.at_most


def _unsettled(
    screening: Screening, suspicion: Suspicion, names: list[Hashable], rate: NoiseRate
) -> Screening:
    """The columns stay, and the rows that they single out stay in doubt."""
    if max(suspicion.unverified, suspicion.at_most) <= rate.estimate:
        return screening
    advice = (
        "The other columns cannot tell whether those labels are wrong. Check them, or give "
        f"{name_some(names)} a role in {option('roles')} to say that they can be trusted."
    )
    unverified = max(suspicion.unverified - rate.estimate, 0.0)
    screening = screening.noting(suspicion.kind, f"{suspicion.sentence} {advice}", unverified)
    at_worst = rate._replace(high=max(rate.high, suspicion.at_most))
    return replace(screening, other_readings=(*screening.other_readings, at_worst))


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
    doubt = min(rest.noise_rate.estimate - rest.noise_rate.low, hidden)
    return (max(saved, 0) + doubt) / hidden


def _both_readings(
    suspicion: Suspicion,
    names: list[Hashable],
    kept: NoiseRate,
    without: NoiseRate,
    leaves_out: bool,
) -> str:
    named = name_some(names)
    with_them = f"about {percent(kept.estimate)} are" if kept.known else "the rate cannot be told"
    by = f" or {option('by')}" if suspicion.rows is not None and len(names) == 1 else ""
    return (
        f"{suspicion.sentence} The table reads two ways. If {named} only follows the errors, about "
        f"{percent(without.estimate)} of the labels are wrong; if it is a real feature, {with_them}. "
        f"The estimate {'leaves it out' if leaves_out else 'keeps it'}, and the interval spans both "
        f"readings. To settle it, give it as {option('exclude_columns')}{by}, or give it a role in "
        f"{option('roles')} to keep it."
    )
