"""Step 2, screen: which columns a table is judged by. All but those that would hide its wrong labels.

Quick searches raise suspicions, and one test settles them all, for every kind of label: a trial fit
without the columns. If the table then shows more errors, and the columns add little on the other rows,
it reads two ways: they are real features, or they explain the errors. The estimate takes one reading,
and the interval spans both. A column that the user gave a role is never left out.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from gx_label_noise.audit.hotspots import find_hotspots, is_a_time
from gx_label_noise.audit.sample import Sample
from gx_label_noise.data.values import as_text, plain
from gx_label_noise.detectors.arrays import Array, count_matrix, differ_by_chance, distinct_rows
from gx_label_noise.detectors.lineage import index_of, narrowed
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.detectors.rates import LEAST_HIDDEN, NoiseRate
from gx_label_noise.errors import LabelAuditError, option, setting
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.findings import Finding, Reading
from gx_label_noise.kinds.base import Fit
from gx_label_noise.kinds.class_leaks import suspect_probabilities
from gx_label_noise.kinds.guess import UNLIKELY, Suspicion
from gx_label_noise.wording import agreeing, name_some, percent

_LEFT_OUT_FOR = {
    "leak": "a leak: it gives the label away",
    "uneven_errors": "it tells where labels go wrong, not which is right",
    "in_sample_probabilities": "probabilities from a model that seems to have seen these labels",
}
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


@dataclass(eq=False)
class Screening:
    """What the screening decided.

    Attributes:
        left_out: Columns with the reason. It holds every feature if all are leaks.
        in_doubt: Columns that stay, and have a reading against them.
        readings: How the table reads if each guess had gone the other way.
        quoted: The cells that the findings speak of, which only a report may show.
    """

    left_out: dict[Hashable, str] = field(default_factory=dict)
    in_doubt: list[Hashable] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    quoted: list[str] = field(default_factory=list)

    def note(self, suspicion: Suspicion, message: str, *readings: Reading) -> None:
        self.findings.append(Finding(suspicion.kind, message))
        self.readings += readings
        self.quoted += filter(None, [suspicion.quoted])

    def leaves_nothing(self, sample: Sample) -> bool:
        return all(column.name in self.left_out for column in sample.features)


def screen_columns(sample: Sample, *, for_a_rate: bool = True) -> Screening:
    """Unless it is `for_a_rate`, nothing is fitted until a quick search has suspected a column.

    Where no trial can be fitted, the screening ends early. The model's own fit then says why.
    """
    if (key := ("screening", for_a_rate)) in sample.made:
        return cast(Screening, sample.made[key])
    screening = Screening()
    with one_blas_thread(), suppress(LabelAuditError):
        # Probabilities are tested last, and until then left out, as they could stand in for a leak.
        probabilities = sample.training.probabilities
        if not sample.has_only_probabilities:
            for suspicion in _suspicions(sample, screening, for_a_rate):
                _settle(sample, screening, suspicion, probabilities)
            if for_a_rate:
                _test_alike_rows(sample, screening)
        if probabilities and not screening.leaves_nothing(sample):
            _settle(sample, screening, suspect_probabilities(sample.training), ())
    sample.forget_fits(but=screening.left_out)
    sample.made[key] = screening
    return screening


def columns_to_ignore(sample: Sample) -> Screening:
    """The screening for checks that need no model. They use every column where it would leave none."""
    screening = screen_columns(sample, for_a_rate=False)
    if not screening.left_out or not screening.leaves_nothing(sample):
        return screening
    message = (
        f"Possible leak: {name_some(list(screening.left_out))} gives the label away, and there is "
        "no other feature."
    )
    return Screening(findings=[Finding("leak", message)])


def _suspicions(sample: Sample, screening: Screening, for_a_rate: bool) -> Iterator[Suspicion]:
    """Each search sees the columns that are left once the earlier suspicions are settled."""
    kind, training = sample.kind, sample.training.without(sample.training.probabilities)
    _leave_out_copies(sample, screening, kind.find_copies(training))
    if screening.leaves_nothing(sample):
        return
    training = training.without(screening.left_out)
    for suspicion in kind.find_leaks(training):
        yield suspicion
        if not screening.left_out.keys().isdisjoint(suspicion.columns):
            break
    _note_near_copies(screening, kind.find_near_copies(training))

    training = training.without(screening.left_out)
    unused = [*screening.left_out, *sample.training.probabilities]
    by_a_fit = [sample.fit_without(unused).losses > 0.5] if for_a_rate else []
    yield from find_hotspots(training, by_a_fit, sample.n_jobs)


def _leave_out_copies(sample: Sample, screening: Screening, columns: list[Hashable]) -> None:
    """A copy of the label needs no test."""
    if copies := [name for name in columns if name not in sample.layout.roles]:
        message = (
            f"Left out as a leak: {name_some(copies)} gives away the label, wrong labels included. "
            f"If it is a real feature, give it a role in {option('roles')} to keep it."
        )
        screening.left_out |= dict.fromkeys(copies, _LEFT_OUT_FOR["leak"])
        screening.findings.append(Finding("leak", message))


def _note_near_copies(screening: Screening, columns: list[Hashable]) -> None:
    """Columns that nearly give the label away are named, even where the others could show nothing."""
    kept = [name for name in columns if name not in screening.left_out]
    if kept and not screening.readings:
        message = (
            f"Possible leak: {name_some(kept)} can predict the label almost perfectly. If such a column is "
            f"derived from the label it hides wrong labels: leave it out with {option('exclude_columns')}."
        )
        screening.findings.append(Finding("leak", message))


def _settle(
    sample: Sample, screening: Screening, suspicion: Suspicion, aside: Sequence[Hashable]
) -> None:
    """Fit with the suspected columns and without, and note what that shows. Neither fit has those `aside`."""
    settled = {*sample.layout.roles, *screening.left_out, *screening.in_doubt}
    if not (names := [name for name in suspicion.columns if name not in settled]):
        return
    full, rest = sample.fit_without([*screening.left_out, *aside]), None
    with suppress(LabelAuditError):
        rest = sample.fit_without([*screening.left_out, *aside, *names])
    kind, seen, to_keep = suspicion.kind, suspicion.sentence, _step_to_keep(sample, names)

    # So large an accident can spoil the fit without the columns too, which then finds little.
    if rest is None or not _can_judge(rest, suspicion) or _overlooks(rest, suspicion):
        _leave_in_doubt(screening, suspicion, full.noise_rate, to_keep)
        return
    weight = _weight_of_columns(full, rest, suspicion)
    # Without a very good feature, any weak ones show errors that may as well be chance.
    looks_real = suspicion.rows is None or suspicion.tolerance == UNLIKELY
    proven = min(rest.judge.least_rate, rest.blamed.mean())
    may_be_chance = looks_real and proven < _LEAST_PROVEN * rest.noise_rate.estimate
    is_tolerated = weight > suspicion.tolerance
    if weight > _REAL_FEATURE or (may_be_chance and is_tolerated and not rest.shows_cause):
        return

    kept, without = full.noise_rate, rest.noise_rate
    both = (
        f"{seen} The table reads two ways. If {name_some(names)} only follows the errors, "
        f"{_how_many(without)}; if it is a real feature, {_how_many(kept)}."
    )
    to_exclude = (
        f"If {name_some(names)} only {agreeing(len(names), 'follows', 'follow')} the labels or their "
        f"errors, add {setting('exclude_columns', names)}."
    )
    if not rest.shows_cause and (may_be_chance or is_tolerated):
        screening.in_doubt += names
        why = f"{seen} Without it, about {percent(without.estimate)} look wrong."
        reading = Reading.of(without, kind, why, ruled_out_by=(to_keep,), confirmed_by=to_exclude)
        screening.note(suspicion, f"{both} The estimate keeps it. {to_exclude}", reading)
        return
    screening.left_out |= dict.fromkeys(names, _LEFT_OUT_FOR[kind])
    if rest.shows_cause or (suspicion.marks_a_source and weight <= _PLAIN_ERRORS):
        if_right = _step_to_keep(sample, names, "they are right")
        screening.note(suspicion, f"{seen} Those labels count as wrong. {if_right}")
    else:
        why = f"{seen} The estimate leaves it out. If it is kept, {_how_many(kept)}."
        reading = Reading.of(kept, kind, why, ruled_out_by=(to_exclude,), confirmed_by=to_keep)
        screening.note(suspicion, f"{both} The estimate leaves it out. {to_keep}", reading)


def _overlooks(rest: Fit, suspicion: Suspicion) -> bool:
    """Whether the fit has learnt a large spot, or takes a small one's labels for a class with no place."""
    if suspicion.rows is None:
        return False
    may_mislead = suspicion.at_most >= _LARGE_SPOT or suspicion.gap >= _WHOLE_SPOT
    return may_mislead and rest.noise_rate.estimate < _LEAST_SEEN * suspicion.at_most


def _leave_in_doubt(screening: Screening, suspicion: Suspicion, rate: NoiseRate, step: str) -> None:
    """The columns stay, and the rows that they single out stay in doubt."""
    if (at_most := max(suspicion.unverified, suspicion.at_most)) > rate.estimate:
        reading = Reading(
            code=suspicion.kind,
            why=f"{suspicion.sentence} The other columns cannot tell whether those labels are wrong.",
            low=rate.low,
            high=max(rate.high, at_most),
            unverified=max(suspicion.unverified - rate.estimate, 0.0),
            ruled_out_by=(step,),
        )
        screening.note(suspicion, f"{reading.why} {step}", reading)


def _test_alike_rows(sample: Sample, screening: Screening) -> None:
    """A fit in which such rows cannot vouch for each other may show errors that they share."""
    unused = [*screening.left_out, *sample.training.probabilities]
    training = sample.training.without(unused)
    if not training.features or not (alike := find_alike_rows(training, sample.n_jobs)):
        return
    groups, columns, sentence, step = alike
    rate = NoiseRate(1.0, 0.0, 1.0, False)
    with suppress(LabelAuditError):
        rate = sample.fit_without([*unused, *columns], groups=groups).noise_rate
    hidden = rate.estimate - sample.fit_without(unused).noise_rate.estimate
    if rate.known and hidden <= LEAST_HIDDEN:
        return
    counted = f"about {percent(rate.estimate)} are wrong"
    wrong = counted if rate.known else "nothing else can judge them"
    why = f"{sentence} If such rows were labelled as one, {wrong}."
    to_keep = tuple(_step_to_keep(sample, [name]) for name in columns)
    reading = Reading.of(rate, "alike_rows", why, ruled_out_by=to_keep, confirmed_by=step)
    screening.readings.append(reading)
    screening.findings.append(Finding("alike_rows", " ".join(filter(None, [why, step]))))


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
    # Where the columns mark rows in another unit, a fit with them distorts both the rate and the factor.
    if rest.shows_cause and suspicion.rows is not None and rest.blamed[suspicion.rows].mean() > 0.5:
        return 0.0
    hidden = rest.noise_rate.estimate - full.noise_rate.estimate * full.noise_rate.known
    if hidden <= LEAST_HIDDEN:
        return np.inf
    undoubted = ~rest.blamed if suspicion.rows is None else ~suspicion.rows
    saved = float(np.sum(rest.losses - full.losses, where=undoubted) / len(undoubted))
    doubt = min(rest.noise_rate.estimate - rest.judge.least_rate, hidden)
    return (max(saved, 0) + doubt) / hidden


def _step_to_keep(sample: Sample, names: list[Hashable], condition: str = "") -> str:
    role_of = {column.name: column.role for column in sample.features}
    roles = {name: role_of.get(name, "number") for name in names}
    are_real = agreeing(len(names), "is a real feature", "are real features")
    condition = condition or f"{name_some(names)} {are_real}"
    return f"If {condition}, add {setting('roles', roles)}."


def _how_many(rate: NoiseRate) -> str:
    if not rate.known:
        return "the rate cannot be told"
    return f"about {percent(rate.estimate)} of the labels are wrong"


# Rows that may be one observation: a patient's visits, an episode's windows, or many near copies.
#
# Such rows share one label, right or wrong, and so vouch for each other. A column, the time or their
# closeness shows them. The detectors find small families of copies by themselves.

_LEAST_GROUPS = 20
"""Fewer are the values of a real category, or the classes' own clusters."""
_GROUPS_PER_CLASS = 3
"""With fewer groups for each class, no group is left to judge a wrong one."""
_LEAST_GROUP_ROWS = 2.0
"""On average. Smaller groups lend a row too few votes to hide its error."""
_MOST_SPLIT = 0.1
"""Two rows of a group differ in their label at most this often, beside any two rows."""
_LEAST_RUN_RATIO = 2.5
"""Runs of one label in time are this many times longer than chance makes them."""
_NEIGHBOURS = 6
"""Enough to link the rows of a family, and fewer than any family that the detectors miss."""


AlikeRows = tuple[Array, list[Hashable], str, str | None]
"""Each row's group, the features that show it, a sentence on it, and the step by which a user names it."""


def find_alike_rows(training: TrainingRows, n_jobs: int | None) -> AlikeRows | None:
    """The first grouping whose groups each have one label, unless the user has named the groups."""
    if training.layout.group is not None:
        return None
    labels = training.codes
    least = max(_LEAST_GROUPS, _GROUPS_PER_CLASS * len(training.census.class_counts))
    candidates = _groupings(training, labels, n_jobs)
    return next((each for each in candidates if _share_their_labels(each[0], labels, least)), None)


def _groupings(training: TrainingRows, labels: Array, n_jobs: int | None) -> Iterator[AlikeRows]:
    features = [column for column in training.features if column.name not in training.layout.roles]
    narrow = [column.name for column in features if column.role in ("category", "number")]
    for name in [*training.layout.ids, *narrow]:
        values = plain(training.rows[name])
        if _LEAST_GROUPS <= values.nunique() <= len(values) / _LEAST_GROUP_ROWS:
            sentence = f"Rows with the same {name_some([name])} have the same label."
            step = f"If they belong together, add {setting('group_column', name)}."
            groups = pd.factorize(as_text(values), sort=True)[0]
            yield groups, [name] * (name in narrow), sentence, step

    for name in (column.name for column in features if is_a_time(training, column)):
        sentence = f"Rows that follow each other in {name_some([name])} have the same label."
        if (runs := _runs(training.matrix[:, training.spans[name].start], labels)) is not None:
            yield runs, [name], sentence, None

    sentence = "The rows lie in many tight clusters, each with one label."
    yield _clusters(training, n_jobs), [], sentence, None


def _share_their_labels(groups: Array, labels: Array, least_groups: int) -> bool:
    sizes, by_chance = np.bincount(groups), differ_by_chance(labels)
    n_groups = len(groups) ** 2 / (sizes @ sizes)  # as if all had one size
    if n_groups < least_groups or len(groups) < _LEAST_GROUP_ROWS * len(sizes):
        return False
    counts = count_matrix(groups, labels, (len(sizes), labels.max() + 1))
    differ = 1 - (np.sum(counts.data**2) - len(groups)) / (sizes @ (sizes - 1))
    return bool(differ <= _MOST_SPLIT * by_chance)


def _runs(times: Array, labels: Array) -> Array | None:
    """Each row's run of one label, unless chance explains their length. Equal times are in no order."""
    order = np.argsort(times, kind="stable")  # the sample's own order is random
    starts = np.diff(labels[order], prepend=-1) != 0
    if starts.mean() * _LEAST_RUN_RATIO > differ_by_chance(labels):
        return None
    return np.asarray((np.cumsum(starts) - 1)[np.argsort(order)])


def _clusters(training: TrainingRows, n_jobs: int | None) -> Array:
    """Each row's part of the graph that links distinct rows to their nearest."""
    matrix = training.encoder.select(training.matrix, training.spans)
    points, point_of = distinct_rows(narrowed(matrix))
    if len(points) < _LEAST_GROUPS * _NEIGHBOURS:
        return np.zeros(len(point_of), int)
    nearest = index_of(points, n_jobs).of_points(_NEIGHBOURS).rows
    tails = np.repeat(np.arange(len(points)), _NEIGHBOURS)
    links = count_matrix(tails, nearest.ravel(), (len(points),) * 2)
    return np.asarray(connected_components(links, directed=False)[1][point_of])
