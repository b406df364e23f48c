"""What is learnt from a trusted table, which is all that a saved model holds, and which batches it can judge."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.audit.fitting import fit
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.screening import screen
from gx_label_noise.data.source import Source
from gx_label_noise.detectors.arrays import Array, distinct_rows
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD
from gx_label_noise.detectors.graphs.neighbours import nearest
from gx_label_noise.detectors.rates import Baseline
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.hub import without_revision
from gx_label_noise.features.training import Inputs
from gx_label_noise.kinds.base import Settings
from gx_label_noise.kinds.judging import Fit, Knowledge
from gx_label_noise.naming import option, setting
from gx_label_noise.options import Options
from gx_label_noise.results.findings import Finding, noisy_reference_findings
from gx_label_noise.saving import saved
from gx_label_noise.wording import name_some

_MEASURED_GAPS = 5000
"""Enough gaps to place their 99th percentile."""


@saved("territory", "points", "gaps")
@dataclass(frozen=True, eq=False)
class Territory:
    """Where the reference has rows.

    Attributes:
        gaps: The sorted distances from some of the `points` to the nearest other one.
    """

    points: Array
    gaps: Array

    @classmethod
    def around(cls, matrix: Array, n_jobs: int | None) -> "Territory":
        points = distinct_rows(matrix)[0]
        everyone = np.arange(len(points))
        some = everyone[:: 1 + len(points) // _MEASURED_GAPS]
        squared = nearest(points[some], points, 1, groups=(some, everyone), n_jobs=n_jobs).squared
        return cls(points, np.sqrt(np.sort(squared[:, 0])))

    @property
    def usual_gap(self) -> float:
        """99% of the reference's rows are this near to another."""
        return float(np.quantile(self.gaps, 0.99))

    def distances(self, matrix: Array, n_jobs: int | None) -> Array:
        return np.sqrt(nearest(matrix, self.points, 1, n_jobs=n_jobs).squared[:, 0])

    def offsets(self, matrix: Array, n_jobs: int | None) -> Array:
        """From each row's nearest point to the row."""
        return np.asarray(
            matrix - self.points[nearest(matrix, self.points, 1, n_jobs=n_jobs).rows[:, 0]]
        )


_MOST_LOST = 0.2
"""A batch has lost a column if this much more of it is blank or unreadable than in the reference."""
_LEAST_MEASURED_VALUES = 60
"""A column with more values than this, and no common one, cannot be constant in a batch by chance."""
_COMMON_SHARE = 0.3
"""A value that this share of the rows have is a common one."""
_LEAST_STUCK_ROWS = 20
"""A smaller batch may repeat one value because its rows belong together."""


def _is_spread(column: pd.Series) -> bool:
    shares = column.value_counts(normalize=True)
    return bool(len(shares) > _LEAST_MEASURED_VALUES and shares.iloc[0] < _COMMON_SHARE)


def _is_stuck(column: pd.Series) -> bool:
    return bool(column.count() >= _LEAST_STUCK_ROWS and column.nunique() == 1)


@saved(
    "trusted",
    *("label", "task", "columns", "left_out", "recognised", "measured", "probabilities"),
    *(
        "text_encoder",
        "image_encoder",
        "encoder",
        "knowledge",
        "territory",
        "loss",
        "own_rate",
        "baseline",
        "n_fitted",
        "sampled",
        "findings",
    ),
)
@dataclass(frozen=True, eq=False, kw_only=True)
class Trusted:
    """Columns go by their names as text.

    Attributes:
        columns, left_out: All the columns that the table had, and the reasons for not using some.
        recognised: For each feature, the share of rows that have a readable value.
        measured: The features that hold many different numbers.
        probabilities: The columns of the user's own probabilities.
        loss: How poorly the features predict its own labels.
        own_rate: The most that its own noise rate may be.
        baseline: How well right labels fit. Models that were saved before format 3 have none.
    """

    label: str
    task: str
    columns: list[str]
    left_out: dict[str, str]
    recognised: dict[str, float]
    measured: list[str]
    probabilities: list[str]
    text_encoder: str | None
    image_encoder: str | None
    encoder: Encoder
    knowledge: Knowledge
    territory: Territory
    loss: float
    own_rate: float
    baseline: Baseline | None
    n_fitted: int
    sampled: bool
    findings: list[Finding]

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> "Trusted":
        model = fit(table, screen(table), settings, DEFAULT_THRESHOLD)
        judge, encoder, rows = model.judge, model.inputs.encoder, table.sample.rows
        assert isinstance(judge, Fit)
        assert model.noise_rate is not None
        if not judge.noise_rate.known:
            raise LabelAuditError(
                "Cannot tell: the features say nothing about the label. Add features that do.",
                "cannot_tell",
            )
        least_rate = min([judge.noise_rate.low, *(reading.low for reading in model.readings)])
        unused = {c.name: c.reason for c in table.columns if c.reason} | dict(model.left_out)
        return cls(
            label=str(table.layout.label),
            task=table.layout.format.task,
            columns=list(map(str, table.origin.columns)),
            left_out={str(name): reason for name, reason in unused.items()},
            recognised={str(n): float(encoder.recognises(rows, n).mean()) for n in encoder.blocks},
            measured=[
                str(c.name)
                for c in table.features
                if c.role == "number" and _is_spread(rows[c.name])
            ],
            probabilities=list(map(str, model.inputs.probabilities)),
            text_encoder=table.text_encoder,
            image_encoder=table.image_encoder,
            encoder=encoder.renamed({str(name): str(name) for name in encoder.blocks}),
            knowledge=judge.knowledge,
            territory=Territory.around(encoder.encode(table.encoded.sample.rows)[0], table.n_jobs),
            loss=float(judge.losses.mean()),
            own_rate=judge.noise_rate.high,
            baseline=judge.baseline(
                table.training.without(model.left_out).for_detector(), table.training.labels
            ),
            n_fitted=model.n_fitted,
            sampled=model.sampled,
            findings=[*model.findings, *noisy_reference_findings(least_rate)],
        )

    @property
    def key(self) -> str:
        """The same for a table and its saved model. Figures are rounded, since processors differ a little."""
        figures = [f"{each:.3g}" for each in (self.loss, self.own_rate, self.territory.gaps.mean())]
        described = repr([self.task, self.n_fitted, sorted(self.recognised), figures])
        return hashlib.sha256(described.encode(errors="replace")).hexdigest()[:16]

    def lost_in(self, batch: Table) -> list[str]:
        """The features that the batch lacks, or has mostly blank, in another type or stuck at one value."""
        rows, lost = batch.sample.rows.rename(columns=str), []
        segments = set(map(str, batch.layout.carried)) & set(map(str, batch.layout.set_aside))
        for name, there in self.recognised.items():
            if name not in rows or (name in self.measured and _is_stuck(rows[name])):
                lost.append(name)
            elif name not in segments:
                here = self.encoder.recognises(rows, name)
                # A small batch may be blank by chance.
                by_chance = 3 * np.sqrt(there * (1 - there) / len(here))
                lost += [name] * bool(here.mean() < there * (1 - _MOST_LOST) - by_chance)
        return lost

    def inputs_for(self, batch: Table) -> Inputs:
        """How to encode a batch, whose names may be integers."""
        by_text: dict[str, Hashable] = {str(name): name for name in batch.layout.read}
        given = tuple(by_text[name] for name in self.probabilities)
        encoder = self.encoder.renamed(by_text).with_models(batch.sentences, batch.pictures)
        return Inputs(encoder, None, given)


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
