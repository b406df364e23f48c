"""What a fitted rate of wrong classes cannot show: its other readings, and findings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import confuses_neighbours, spelling_groups
from gx_label_noise.data.labels import quantity_finding
from gx_label_noise.kinds.classes.carriers import lone_carriers
from gx_label_noise.kinds.classes.fit import ClassFit
from gx_label_noise.kinds.classes.rows import ClassRows
from gx_label_noise.results.findings import AMBIGUOUS_ROWS, Finding, Reading, unchecked_rows
from gx_label_noise.wording import name_some, percent

_LEAST_NOTED_RATE = 0.005
"""Below this rate it does not matter whether the errors may be chance."""
_CONCENTRATED = 1.5
"""A class has a place of its own if it is this many times commoner around its rows than in the table."""
_CONFUSED_SHARE = 0.2
"""Two spellings are one class to the features if this share of the rarer one's rows are confused."""


def with_notes(fit: ClassFit, training: ClassRows) -> ClassFit:
    for note in (_note_split_classes, _note_absorbed_classes, _note_chance, _note_quantity):
        fit = note(fit, training)
    return fit


def _with_reading(fit: ClassFit, reading: Reading) -> ClassFit:
    findings = (*fit.findings, Finding(reading.code, reading.why))
    return replace(fit, findings=findings, readings=(*fit.readings, reading))


def _note_split_classes(fit: ClassFit, training: ClassRows) -> ClassFit:
    """Spellings that the features confuse split one class, and its overlap then hides any errors."""
    codes, split, n_stray = training.codes, [], 0
    for spellings in spelling_groups(fit.classes.values):
        members = fit.classes.codes(pd.Series(spellings, dtype=object))
        rows = np.isin(codes, members)
        sizes, likeliest = np.bincount(codes[rows]), fit.likeliest[rows]
        n_confused = np.sum(likeliest != codes[rows], where=np.isin(likeliest, members))
        if n_confused > _CONFUSED_SHARE * (sizes.sum() - sizes.max()):
            split.append(name_some(spellings))
            n_stray += sizes.sum() - sizes.max()
    if not split:
        return fit
    message = (
        f"The features cannot tell {'; '.join(split[:10])} apart. If they are one class, spell them "
        "alike: as they are, they hide wrong labels."
    )
    return _with_reading(
        fit, unchecked_rows("split_classes", message, fit.noise_rate, n_stray / len(codes))
    )


def _note_absorbed_classes(fit: ClassFit, training: ClassRows) -> ClassFit:
    """A class that lost most of its rows to another still has a place of its own, where it is outnumbered."""
    sizes = np.bincount(training.codes)
    at_home = np.bincount(training.codes, fit.label_chances) / sizes
    is_absorbed = (at_home < 0.5) & (at_home >= _CONCENTRATED * sizes / sizes.sum())
    if not is_absorbed.any() or not fit.noise_rate.known:
        return fit
    lost = float(np.max(sizes * (1 / at_home - 1), where=is_absorbed, initial=0) / sizes.sum())
    why = (
        f"Most of the rows that look like {name_some(fit.classes.values[is_absorbed].tolist())} have another "
        f"label. If that is no chance, about {percent(lost)} are wrong."
    )
    reading = Reading(code=AMBIGUOUS_ROWS, why=why, low=fit.noise_rate.low, high=min(lost, 1.0))
    return replace(fit, readings=(*fit.readings, reading))


def _note_chance(fit: ClassFit, training: ClassRows) -> ClassFit:
    rate = fit.noise_rate
    if not rate.known or rate.estimate < _LEAST_NOTED_RATE or training.probabilities:
        return fit
    if not training.levels or not (carriers := lone_carriers(training, fit.losses > 0)):
        return fit
    message = (
        f"Only {name_some(carriers)} says anything about the label, so labels that differ among rows "
        "with the same value may be chance and not errors."
    )
    return _with_reading(
        fit, Reading(code="chance_or_noise", why=message, low=0.0, high=rate.high - rate.estimate)
    )


def _note_quantity(fit: ClassFit, training: ClassRows) -> ClassFit:
    if not confuses_neighbours(fit.classes, training.codes, fit.likeliest):
        return fit
    return replace(fit, findings=(*fit.findings, quantity_finding(training.layout.label)))
