"""Results as plain JSON values: the stored format, and the source of every page and chart."""

import math
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.choices import STATUSES
from gx_label_noise.detectors import NoiseRate, Separability
from gx_label_noise.tables.assessment import Assessment
from gx_label_noise.tables.findings import Finding
from gx_label_noise.tables.listing import Listing
from gx_label_noise.tables.options import CheckOptions
from gx_label_noise.tables.review import id_values
from gx_label_noise.tables.roles import Column
from gx_label_noise.tables.structure import structure_findings
from gx_label_noise.tables.table import Table
from gx_label_noise.tables.values import spell
from gx_label_noise.version import __version__

FORMAT_VERSION = 1
Json = dict[str, Any]


def plain_value(value: Any) -> Any:
    """A user's value as JSON: itself if it can be, null if it is missing, else its text."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, Decimal):
        value = int(value) if spell(value).lstrip("-").isdigit() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, str | int) else spell(value)


def records(frame: pd.DataFrame) -> list[Json]:
    names = [str(name) for name in frame.columns]
    columns = [map(plain_value, column.astype(object)) for _, column in frame.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def listed(rows: Listing, table: Table, ids: Sequence[Hashable] | None = None) -> list[Json]:
    """Each row's id (empty if rows have no names), label, suggested label and score."""
    ids = table.layout.ids if ids is None else ids
    names: list[Json] = [{}] * len(rows)
    if ids or table.names_rows:
        names = records(
            pd.DataFrame(
                {name: values.array for name, values in id_values(rows.cells, ids).items()}
            )
        )
    verdicts = records(rows.verdicts[["label", "suggested_label", "score"]])
    return [{"id": name, **verdict} for name, verdict in zip(names, verdicts, strict=True)]


def record(
    table: Table, columns: list[Column], findings: list[Finding], *,
    n_assessed: int, sample_rows: int | None, approximate: bool,
) -> Json:  # fmt: skip
    """What was done: every result carries this."""
    return {
        "package_version": __version__,
        "label": str(table.layout.label),
        "random_state": int(table.options.random_state),
        "n_rows": table.sample.n_rows,
        "n_assessed": n_assessed,
        "sampled": sample_rows is not None,
        "sample_rows": sample_rows,
        "approximate_graph": approximate,
        "columns": [
            {"name": str(c.name), "role": c.role, "used": c.reason is None, "reason": c.reason}
            for c in columns
        ],
        "findings": [finding._asdict() for finding in findings],
    }


def of_assessment(found: Assessment, method: str) -> Json:
    scorer, counts = found.scorer, found.tally.by_class[:, 0]
    return {
        **record(
            found.table, found.columns, found.findings, n_assessed=found.n_assessed,
            sample_rows=scorer.n_fitted if scorer.sampled else None, approximate=scorer.approximate,
        ),
        "method": method,
        "threshold": float(found.counting.threshold),
        "statuses": dict(zip(STATUSES, found.tally.statuses.tolist(), strict=True)),
        "n_novel": found.tally.n_novel,
        "n_confirmed": found.tally.n_confirmed,
        "score_histogram": found.tally.histogram.tolist(),
        "chance_rate": float(1 - ((counts / counts.sum()) ** 2).sum()),
    }  # fmt: skip


def of_rate(rate: NoiseRate) -> Json:
    return {name: plain_value(value) for name, value in rate._asdict().items()}


def of_rates(found: Assessment, by: Hashable | None) -> Json:
    return {
        "noise_rate": of_rate(found.noise_rate),
        "classes": records(found.class_rates.reset_index()),
        "by": None if by is None else str(by),
        "segments": records(found.segment_rates.reset_index()),
        "confusions": records(found.confusions),
    }


def of_separability(result: Separability, n_assessed: int) -> Json:
    names = "cut_edge_weight expected z p_value n_clusters n_rows graph weights test approximate"
    return {
        **{name: plain_value(getattr(result, name)) for name in names.split()},
        "sampled": result.n_rows < n_assessed,
        "classes": records(
            result.per_class.rename("cut_edge_weight").rename_axis("label").reset_index()
        ),
    }


def whole(
    check: CheckOptions, found: Assessment, rated: Assessment, separability: Separability,
    *,
    with_suspects: bool,
) -> Json:  # fmt: skip
    """Format 1 of the JSON result."""
    result = of_assessment(found, check.method)
    findings = [f for f in rated.findings if f not in found.findings] + structure_findings(
        separability
    )
    result["findings"] += [finding._asdict() for finding in findings]
    return {
        "format_version": FORMAT_VERSION,
        **result,
        **of_rates(rated, check.by),
        "separability": of_separability(separability, found.table.n_graph_rows),
        "suspects": listed(found.suspects, found.table) if with_suspects else [],
    }
