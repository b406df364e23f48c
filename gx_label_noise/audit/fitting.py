"""The default method, fitted on a table's own rows and on the columns that passed the screening."""

from collections.abc import Iterator

from gx_label_noise.audit.model import Model
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.screening import Screening
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.roles import WIDE_ROLES
from gx_label_noise.features.training import TrainingRows
from gx_label_noise.kinds.base import Settings
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import name_some

_NOTED_COPIES = 0.02
"""A smaller share of copies changes no figure enough to mention."""


def fit(table: Table, screening: Screening, settings: Settings, threshold: float) -> Model:
    if all(column.name in screening.left_out for column in table.features):
        raise LabelAuditError(
            f"There is no usable feature: {name_some(list(screening.left_out))} is a leak that copies "
            "the label, so it cannot show wrong labels. Add other features, "
            f"or give it a role in {option('roles')} to keep it.",
            "leak",
        )
    training, judge = table.training.without(screening.left_out), screening.fit
    if judge is None or settings != table.settings:
        judge = table.kind.fit(training, settings)
    return Model(
        label=table.layout.label,
        inputs=training.inputs,
        judge=judge,
        left_out=screening.left_out,
        threshold=threshold,
        n_fitted=len(training),
        sampled=bool(
            not table.sample.is_whole or len(training) < table.encoded.sample.copies.sum()
        ),
        noise_rate=judge.noise_rate,
        readings=(*screening.readings, *judge.readings),
        reads_media=_reads_media(table, training),
        findings=(
            *table.kind.on_unjudgeable(table.census),
            *screening.findings,
            *_on_copies(judge.n_copies, len(training)),
            *judge.findings,
        ),
    )


def _reads_media(table: Table, training: TrainingRows) -> bool:
    """An embedding counts, since it nearly always stands for a text or an image."""
    media = [column.name for column in training.features if column.role in WIDE_ROLES]
    others = [column.name for column in training.features if column.name not in media]
    if not media or not others:
        return bool(media)
    guess = table.kind.quick_guess(training)
    return guess.loss(without=others) < guess.loss(without=media)


def _on_copies(n_copies: int, n_rows: int) -> Iterator[Finding]:
    if n_copies >= _NOTED_COPIES * n_rows:
        message = (
            f"{n_copies:,} of {n_rows:,} rows are copies or near copies of other rows, or were "
            "made from them. Each is judged with its original, and neither vouches for the other."
        )
        yield Finding("near_copies", message)
