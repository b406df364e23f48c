"""From a reference, a table or a saved model, to what can judge one batch."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from gx_label_noise.data.source import Source
from gx_label_noise.engine.reference.trusted import Trusted
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.hub import without_revision
from gx_label_noise.kinds.base import Settings
from gx_label_noise.naming import option, setting
from gx_label_noise.options import Options
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import name_some

_TOLERATED_LOSS_RATIO = 1.15
"""Without a lost column, the loss may grow by this factor. Two fits differ by almost as much."""
_TOLERATED_EXTRA_LOSS = 0.01
"""It may also grow by this much, since the ratio of two tiny losses means nothing."""


class Reference(NamedTuple):
    """A trusted table or a saved model, not yet read. References with one `key` are the same."""

    key: Hashable
    load: Callable[[], Source | Trusted]


def trusted_for(
    batch: Table, options: Options, reference: Reference, settings: Settings
) -> Trusted:
    """A table is fitted without the columns that the batch has lost, unless it needs them."""
    given = reference.load()
    _require_known_features(batch, set(map(str, given.columns)))
    if isinstance(given, Trusted):
        _require_same_choices(batch, given)
        if lost := given.lost_in(batch):
            raise _lost(lost, f"fit the model again with it in {option('exclude_columns')}")
        return given
    features = _features(batch, given)
    trusted = _fit(batch, options, given, features, settings)
    if not (lost := trusted.lost_in(batch)):
        return trusted
    if len(lost) < len(trusted.recognised):
        rest = _fit_or_none(
            batch, options, given, [n for n in features if str(n) not in lost], settings
        )
        if rest and rest.loss <= _TOLERATED_LOSS_RATIO * trusted.loss + _TOLERATED_EXTRA_LOSS:
            note = Finding(
                "lost_columns", f"{_what_is_lost(lost)}. The other columns judge it as well."
            )
            left_out = rest.left_out | dict.fromkeys(lost, "unlike in the batch")
            return replace(rest, left_out=left_out, findings=[*rest.findings, note])
    raise _lost(lost, f"list it in {option('exclude_columns')} to judge without it")


def _what_is_lost(names: list[str]) -> str:
    return f"The batch lacks {name_some(names)}, or holds blanks, one value or another type there"


def _lost(names: list[str], otherwise: str) -> LabelAuditError:
    message = (
        f"{_what_is_lost(names)}, and the reference judges by that. Restore it, or {otherwise}."
    )
    return LabelAuditError(message, "lost_columns")


def _require_known_features(batch: Table, known: set[str]) -> None:
    if absent := [column.name for column in batch.features if str(column.name) not in known]:
        raise LabelAuditError(
            f"The reference has no column {name_some(absent)}. Add it there, or list it in "
            f"{option('exclude_columns')}."
        )


def _require_same_choices(batch: Table, model: Trusted) -> None:
    if batch.layout.format.task != model.task:
        raise LabelAuditError(
            f"The saved model was fitted with {setting('task', model.task)}. Give the same."
        )
    aside = set(map(str, batch.layout.set_aside)) - set(map(str, batch.layout.carried))
    if used := sorted(aside & set(model.recognised)):
        raise LabelAuditError(
            f"The saved model uses {name_some(used)} as a feature, which this check sets aside. Fit "
            "it again with the same options."
        )
    for name in ("text_encoder", "image_encoder"):  # so that a file alone never starts a download
        given, fitted = getattr(batch, name), getattr(model, name)
        if without_revision(given or "") != without_revision(fitted or ""):
            how = f"with {setting(name, fitted)}" if fitted else f"without {option(name)}"
            raise LabelAuditError(f"The saved model was fitted {how}. Give the same.")
    if batch.layout.probabilities:
        raise LabelAuditError(
            f"A saved model cannot use {option('probability_columns')}. Give the table."
        )


def _features(batch: Table, source: Source) -> list[Hashable]:
    """The reference's columns, but for those that the options set aside."""
    layout = batch.layout
    if layout.named_features:
        return [name for name in source.columns if str(name) in set(map(str, layout.candidates))]
    aside = set(map(str, [layout.label, *layout.set_aside]))
    return [name for name in source.columns if str(name) not in aside]


def _fit(
    batch: Table,
    options: Options,
    source: Source,
    features: list[Hashable],
    settings: Settings,
) -> Trusted:
    layout, names = batch.layout, set(map(str, source.columns))
    own = replace(
        options,
        feature_columns=features if layout.named_features else None,
        exclude_columns=[name for name in source.columns if name not in features],
        group_column=layout.group if str(layout.group) in names else None,
        roles={name: role for name, role in layout.roles.items() if str(name) in names},
        id_columns=None,
        by=None,
        show_columns=None,
        reference=None,
    )
    try:
        return Trusted.fit(Table(source, own), settings)
    except LabelAuditError as error:
        raise LabelAuditError(f"In the reference: {error}", error.code) from error


def _fit_or_none(*arguments: Any) -> Trusted | None:
    try:
        return _fit(*arguments)
    except LabelAuditError:
        return None
