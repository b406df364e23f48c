"""The default method, without the columns that would hide wrong labels."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from gx_label_noise.detectors import ConsensusDetector
from gx_label_noise.engine.models.consensus import ConsensusModel
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.hotspots import hotspots
from gx_label_noise.features.leaks import kept_leak_findings
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import name_some

_LEAK = "a leak: it gives the label away"
_UNEVEN = "it tells where labels go wrong, not which is right"
_HIDDEN_NOISE = 0.01
_AS_WELL = 1.15
_CREDIBLE = 0.4
"""Weak columns make any labels look noisy, so they are believed up to this share of chance's rate."""


def fit_screened(table: Table, settings: ConsensusDetector) -> ConsensusModel:
    """Columns with hotspots are left out if the rest predict as well, and show more noise."""
    model = _without_leaks(table, settings)
    findings, sentences = list(model.findings), {}
    if model.noise_rate.known:
        used = [column for column in table.features if column.name in model.encoder.blocks]
        rows, codes = table.encoded.sample.rows, table.encoded.codes
        sentences = hotspots(
            rows.iloc[table.training], used, codes[table.training], model.disagrees
        )
    uneven = [name for name in sentences if name not in table.layout.roles]
    if 0 < len(uneven) < len(model.encoder.blocks):
        left_out = {**model.schema.left_out, **dict.fromkeys(uneven, _UNEVEN)}
        rest = ConsensusModel.fit(table, settings, left_out)
        if (
            rest.noise_rate.known
            and rest.noise_rate.estimate > model.noise_rate.estimate + _HIDDEN_NOISE
            and rest.disagrees.mean() <= model.disagrees.mean() * _AS_WELL
        ):
            model = rest
    for name, sentence in sentences.items():
        if name in model.schema.left_out:
            advice = (
                "It is left out, since it made those errors pass for overlap. Give it as by for a "
                "rate per value, or give it a role to keep it."
            )
        elif name in table.layout.roles:
            advice = "Its role keeps it as a feature, so those errors may pass for overlap."
        else:
            continue
        findings.append(Finding("uneven_errors", f"{sentence} {advice}"))
    return replace(model, findings=tuple(findings))


def _without_leaks(table: Table, settings: ConsensusDetector) -> ConsensusModel:
    """Copies of the label are left out. So are other giveaways, if the rest show noise they hide."""
    found = table.giveaways
    copies = [name for name in found.copies if name not in table.layout.roles]
    strong = [name for name in found.strong if name not in table.layout.roles]
    model = _without(table, settings, copies)
    doubted = found.copies + found.exact
    if strong and len(strong) < len(model.encoder.blocks):
        rest = _without(table, settings, copies + strong)
        if rest.noise_rate.known and rest.noise_rate.low > model.noise_rate.high + _HIDDEN_NOISE:
            shares = np.bincount(table.encoded.codes) / len(table.encoded.codes)
            if rest.noise_rate.high <= _CREDIBLE * (1 - shares @ shares):
                return rest
            doubted += strong
    kept = kept_leak_findings([name for name in dict.fromkeys(doubted) if name not in copies])
    return replace(model, findings=(*model.findings, *kept))


def _without(table: Table, settings: ConsensusDetector, leaks: list[Hashable]) -> ConsensusModel:
    if len(leaks) == len(table.features):
        raise LabelAuditError(
            f"There is no usable feature: {name_some(leaks)} is a leak that copies the label, so "
            "it cannot show wrong labels. Add other features, or give it a role to keep it.",
            "leak",
        )
    model = ConsensusModel.fit(table, settings, dict.fromkeys(leaks, _LEAK))
    if not leaks:
        return model
    message = (
        f"Left out as a leak: {name_some(leaks)} gives the label away, wrong labels included. "
        "If it is a real feature, give it a role to keep it."
    )
    return replace(model, findings=(*model.findings, Finding("leak", message)))
