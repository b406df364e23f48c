"""A table's graph and separability."""

from collections.abc import Mapping
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.choices import SUSPECT
from gx_label_noise.detectors import CutEdgeDetector, Graph, Separability, build_graph, separability
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.findings import Finding
from gx_label_noise.tables.listing import Listing
from gx_label_noise.tables.options import CheckOptions
from gx_label_noise.tables.scoring import verdict_frame
from gx_label_noise.tables.table import Table

MAX_GRAPH_ROWS = 1_000_000
_MAX_REPEATED_CELLS = 25_000_000


class Points(NamedTuple):
    """Encoded rows, repeats included. `origin` is each one's position in the encoded sample."""

    matrix: Array
    codes: Array
    origin: Array
    is_whole: bool


def sample_points(table: Table) -> Points:
    """The sample with its repeats, which a graph carries at no cost."""

    def expand() -> Points:
        sample, matrix, codes = table.encoded
        limit = min(MAX_GRAPH_ROWS, _MAX_REPEATED_CELLS // matrix.shape[1])
        origin = sample.repeats(codes, max(limit, table.options.max_fit_rows))
        whole = table.sample.is_whole and len(origin) == sample.copies.sum()
        return Points(matrix[origin], codes[origin], origin, bool(whole))

    return table.once("sample points", expand)


def shared_graph(table: Table, points: Points, kind: str, params: Mapping[str, Any]) -> Graph:
    """One graph for every check that asks for the same one."""
    defaults = signature(build_graph).parameters
    shape = {name: params.get(name, defaults[name].default) for name in ("metric", "n_neighbors")}
    return table.once(
        ("graph", points.is_whole, kind, *shape.values()),
        lambda: build_graph(
            points.matrix, kind, **shape, approximate=None, n_jobs=table.options.n_jobs
        ),
    )


def separability_of(table: Table, check: CheckOptions) -> Separability:
    params = dict(check.separability_params or {})
    allowed = signature(separability).parameters.keys() - {"X", "y", "graph", "weights"}
    require_known("separability_params", params, allowed)

    def measure() -> Separability:
        points = sample_points(table)
        graph = shared_graph(table, points, check.graph, params)
        labels = table.classes.values[points.codes]
        options = {"random_state": table.options.random_state, **params}
        return separability(points.matrix, labels, graph, check.weights, **options)

    return table.once(
        ("separability", check.graph, check.weights, repr(sorted(params.items()))), measure
    )


def require_known(option: str, params: Mapping[str, Any], allowed: set[str]) -> None:
    if unknown := sorted(params.keys() - allowed):
        raise LabelAuditError(
            f"{option} has no {unknown[0]!r}. It takes {', '.join(sorted(allowed))}."
        )


def structure_findings(result: Separability) -> list[Finding]:
    if result.repeated_share <= 0.5:
        return []
    message = (
        f"Edges between equal rows hold {result.repeated_share:.0%} of the graph's weight, so they "
        "dominate the cut edge weight. Set count_repeats_once to count each once."
    )
    return [Finding("repeated_rows", message)]


def most_cut_rows(table: Table, check: CheckOptions) -> Listing:
    """The sampled rows that the cut edge test suspects most: where to look when J/(I+J) is high."""
    points, sample = sample_points(table), table.encoded.sample
    graph = shared_graph(table, points, check.graph, check.separability_params or {})
    present, codes = np.unique(points.codes, return_inverse=True)
    found = CutEdgeDetector(graph=graph).fit(points.matrix, codes)
    chosen = np.flatnonzero(found.suspect_)
    chosen = chosen[np.unique(points.origin[chosen], return_index=True)[1]]
    rows: pd.DataFrame = sample.rows.iloc[points.origin[chosen]]
    suggestion = present[found.suggested_labels_[chosen]]
    verdicts = verdict_frame(
        rows[table.layout.label], table.classes, suggestion, found.scores_[chosen], SUSPECT
    )
    return Listing(verdicts, rows, sample.keys[points.origin[chosen]]).worst(None, table.layout.ids)
