"""The default method on the columns that passed the screening, with what its result cannot show."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.engine.models.consensus import ConsensusModel
from gx_label_noise.engine.screening import Screening, screen
from gx_label_noise.engine.table import Table
from gx_label_noise.engine.workspace import Workspace
from gx_label_noise.errors import LabelAuditError, require_share
from gx_label_noise.features.carriers import lone_carriers
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding, quantity_finding
from gx_label_noise.tables.classes import confuses_neighbours, spelling_groups
from gx_label_noise.wording import name_some

_NOTED_COPIES = 0.02
_NOTED_RATE = 0.005
_TOLD_APART = 0.1


def screening_of(work: Workspace) -> Screening:
    return work.once("screening", lambda: screen(work.table))


def fit_screened(work: Workspace, settings: ConsensusDetector) -> ConsensusModel:
    table, screening = work.table, screening_of(work)
    if all(column.name in screening.left_out for column in table.features):
        raise LabelAuditError(
            f"There is no usable feature: {name_some(list(screening.left_out))} is a leak that copies "
            "the label, so it cannot show wrong labels. Add other features, "
            f"or give it a role in {option('roles')} to keep it.",
            "leak",
        )
    require_share("threshold", settings.threshold)
    model = screening.model
    if (
        model is None
        or settings.classifier is not None
        or settings.random_state != table.random_state
    ):
        model = ConsensusModel.fit(table, settings, screening.left_out)
    model = replace(
        model,
        schema=model.schema._replace(left_out=screening.left_out),
        threshold=settings.threshold,
        findings=(*model.findings, *screening.findings),
        unverified=screening.unverified,
    )
    for note in (_note_copies, _note_split_classes, _note_chance, _note_quantity):
        model = note(table, model)
    return model


def _noting(model: ConsensusModel, kind: str, message: str, **changes: Any) -> ConsensusModel:
    return replace(model, findings=(*model.findings, Finding(kind, message)), **changes)


def _note_copies(table: Table, model: ConsensusModel) -> ConsensusModel:
    n_copies = model.detector.n_copies
    if n_copies < _NOTED_COPIES * model.n_fitted:
        return model
    message = (
        f"{n_copies:,} of {model.n_fitted:,} rows are copies or near copies of other rows, or were "
        "made from them. Each is judged with its original, and neither vouches for the other."
    )
    return _noting(model, "near_copies", message)


def _note_split_classes(table: Table, model: ConsensusModel) -> ConsensusModel:
    """Spellings that the features confuse split one class, and its overlap then hides any errors."""
    codes, split, n_stray = table.screened.codes, [], 0
    for spellings in spelling_groups(table.classes.values):
        members = table.classes.codes(pd.Series(spellings, dtype=object))
        rows = np.isin(codes, members)
        sizes = np.bincount(codes[rows])
        n_confused = np.sum(
            model.likeliest[rows] != codes[rows], where=np.isin(model.likeliest[rows], members)
        )
        if n_confused > 2 * _TOLD_APART * (sizes.sum() - sizes.max()):
            split.append(name_some(spellings))
            n_stray += sizes.sum() - sizes.max()
    if not split:
        return model
    message = (
        f"The features cannot tell {'; '.join(split[:10])} apart. If they are one class, spell them "
        "alike: as they are, they hide wrong labels."
    )
    return _noting(
        model, "split_classes", message, unverified=max(model.unverified, n_stray / len(codes))
    )


def _note_chance(table: Table, model: ConsensusModel) -> ConsensusModel:
    rate, screened = model.noise_rate, table.screened.without(model.schema.left_out)
    if not rate.known or rate.estimate < _NOTED_RATE or model.side_columns.probabilities:
        return model
    if not screened.levels or not (carriers := lone_carriers(screened, model.disagrees)):
        return model
    message = (
        f"Only {name_some(carriers)} says anything about the label, so labels that differ among rows "
        "with the same value may be chance and not errors. The interval reaches down to no noise."
    )
    return _noting(model, "chance_or_noise", message, noise_rate=rate._replace(low=0.0))


def _note_quantity(table: Table, model: ConsensusModel) -> ConsensusModel:
    if not confuses_neighbours(table.classes, table.screened.codes, model.likeliest):
        return model
    return _noting(model, *quantity_finding(table.layout.label))


def columns_to_ignore(work: Workspace) -> Screening:
    """The screening for checks that need no model: they use every column where it leaves none."""
    try:
        found = screening_of(work)
    except LabelAuditError:
        return Screening()
    if all(column.name in found.left_out for column in work.table.features):
        message = (
            f"Possible leak: {name_some(list(found.left_out))} gives the label away, and there is "
            "no other feature."
        )
        return Screening().noting("leak", message)
    return found
