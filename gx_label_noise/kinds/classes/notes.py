"""Findings on what a fitted rate of wrong classes cannot show."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.kinds.classes.carriers import lone_carriers
from gx_label_noise.kinds.classes.fit import ClassFit
from gx_label_noise.kinds.classes.rows import ClassRows
from gx_label_noise.results.findings import Finding, quantity_finding
from gx_label_noise.tables.classes import confuses_neighbours, spelling_groups
from gx_label_noise.wording import name_some

_LEAST_NOTED_RATE = 0.005
"""Below this rate it does not matter whether the errors may be chance."""
_CONFUSED_SHARE = 0.2
"""Two spellings are one class to the features if this share of the rarer one's rows are confused."""


def with_notes(fit: ClassFit, training: ClassRows) -> ClassFit:
    for note in (_note_split_classes, _note_chance, _note_quantity):
        fit = note(fit, training)
    return fit


def _noting(fit: ClassFit, kind: str, message: str, **changes: Any) -> ClassFit:
    return replace(fit, findings=(*fit.findings, Finding(kind, message)), **changes)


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
    return _noting(fit, "split_classes", message, unverified=n_stray / len(codes))


def _note_chance(fit: ClassFit, training: ClassRows) -> ClassFit:
    rate = fit.noise_rate
    if not rate.known or rate.estimate < _LEAST_NOTED_RATE or training.probabilities:
        return fit
    if not training.levels or not (carriers := lone_carriers(training, fit.losses > 0)):
        return fit
    message = (
        f"Only {name_some(carriers)} says anything about the label, so labels that differ among rows "
        "with the same value may be chance and not errors. The interval reaches down to no noise."
    )
    return _noting(fit, "chance_or_noise", message, noise_rate=rate._replace(low=0.0))


def _note_quantity(fit: ClassFit, training: ClassRows) -> ClassFit:
    if not confuses_neighbours(fit.classes, training.codes, fit.likeliest):
        return fit
    return _noting(fit, *quantity_finding(training.layout.label))
