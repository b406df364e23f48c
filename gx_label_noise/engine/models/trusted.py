"""A reference's own model, on the columns that the batch can supply."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.engine.models.consensus import ConsensusModel
from gx_label_noise.engine.models.screened import fit_screened
from gx_label_noise.engine.table import Table
from gx_label_noise.engine.workspace import Workspace
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.options import Options
from gx_label_noise.results.findings import Finding
from gx_label_noise.tables.source import Source
from gx_label_noise.wording import name_some

_MOST_LOST = 0.2
"""A batch has lost a column if this much more of it is blank or unreadable than in the reference."""
_AS_WELL, _SLACK = 1.15, 0.01


def fit_trusted(
    batch: Table, options: Options, source: Source, settings: ConsensusDetector
) -> tuple[Table, ConsensusModel]:
    """Columns that the batch has lost are left out, unless the reference needs them."""
    features = _features(batch, source)
    reference, model = _fit(batch, options, source, features, settings)
    if not model.noise_rate.known:
        raise LabelAuditError(
            "Cannot tell: in the reference, the features say nothing about the label. Add features that do.",
            "cannot_tell",
        )
    lost = [
        name for name in model.encoder.blocks if _is_lost(name, batch, reference, model.encoder)
    ]
    if not lost:
        return reference, model
    what = f"The batch lacks {name_some(lost)}, or holds blanks or another type of value there"
    if len(lost) < len(model.encoder.blocks):
        kept = [name for name in features if name not in lost]
        reference, rest = _fit(batch, options, source, kept, settings)
        if (
            rest.noise_rate.known
            and rest.disagrees.mean() <= _AS_WELL * model.disagrees.mean() + _SLACK
        ):
            note = Finding("lost_columns", f"{what}. The other columns judge it as well.")
            left_out = {**rest.schema.left_out, **dict.fromkeys(lost, "unlike in the batch")}
            schema = rest.schema._replace(left_out=left_out)
            return reference, replace(rest, schema=schema, findings=(*rest.findings, note))
    raise LabelAuditError(
        f"{what}, and the reference needs that to tell the classes apart. Restore it, or list it in "
        "exclude_columns to judge without it.",
        "lost_columns",
    )


def _features(batch: Table, source: Source) -> list[Hashable]:
    """The reference's columns, but for those that the options set aside."""
    layout, names = batch.layout, set(map(str, source.columns))
    if absent := [column.name for column in batch.features if str(column.name) not in names]:
        raise LabelAuditError(
            f"The reference has no column {name_some(absent)}. Add it there, or list it in exclude_columns."
        )
    if layout.named_features:
        return [name for name in source.columns if str(name) in set(map(str, layout.candidates))]
    aside = set(map(str, [layout.label, *layout.set_aside]))
    return [name for name in source.columns if str(name) not in aside]


def _fit(
    batch: Table,
    options: Options,
    source: Source,
    features: list[Hashable],
    settings: ConsensusDetector,
) -> tuple[Table, ConsensusModel]:
    layout, names = batch.layout, set(map(str, source.columns))
    identifiers = {c.name: "identifier" for c in batch.columns if c.role == "identifier"}
    own = replace(
        options,
        feature_columns=features if layout.named_features else None,
        exclude_columns=[name for name in source.columns if name not in features],
        group_column=layout.group if str(layout.group) in names else None,
        roles={n: role for n, role in {**identifiers, **layout.roles}.items() if str(n) in names},
        id_columns=None,
        by=None,
        show_columns=None,
        reference=None,
    )
    try:
        reference = Table(source, own)
        return reference, fit_screened(Workspace(reference), settings)
    except LabelAuditError as error:
        raise LabelAuditError(f"In the reference: {error}", error.code) from error


def _is_lost(name: Hashable, batch: Table, reference: Table, encoder: Encoder) -> bool:
    rows = batch.sample.rows.rename(columns=str)
    if str(name) not in rows:
        return True
    here = encoder.recognises(rows[[str(name)]].set_axis([name], axis=1), name)
    there = encoder.recognises(reference.sample.rows, name).mean()
    # A small batch may be blank by chance.
    by_chance = 3 * np.sqrt(there * (1 - there) / len(here))
    return bool(here.mean() < there * (1 - _MOST_LOST) - by_chance)
