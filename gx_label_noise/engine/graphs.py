"""A table's proximity graph and its separability."""

from collections.abc import Mapping
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.cut_edge import CutEdgeDetector
from gx_label_noise.detectors.cut_weight import Separability, separability
from gx_label_noise.detectors.graphs.build import build_graph
from gx_label_noise.detectors.graphs.graph import Graph
from gx_label_noise.engine.grading import Grades
from gx_label_noise.engine.listing import Listing
from gx_label_noise.engine.screening import columns_to_ignore
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import require_parameters
from gx_label_noise.kinds.classes.rows import classes_of
from gx_label_noise.naming import option
from gx_label_noise.options import Options
from gx_label_noise.results.findings import Finding

MAX_GRAPH_ROWS = 1_000_000
_MAX_REPEATED_CELLS = 25_000_000


class Points(NamedTuple):
    """Encoded rows, repeats included. `origin` is each one's position in the encoded sample."""

    matrix: Array
    codes: Array
    origin: Array
    is_whole: bool


def sample_points(table: Table) -> Points:
    """The sample with its repeats, which a graph carries at no cost, on the screened columns."""

    def expand() -> Points:
        sample, matrix, codes = table.encoded
        used = table.encoder.without(columns_to_ignore(table).left_out)
        matrix = table.encoder.select(matrix, used.blocks)
        most = min(MAX_GRAPH_ROWS, _MAX_REPEATED_CELLS // matrix.shape[1])
        origin = sample.repeats(codes, max(most, table.max_fit_rows))
        whole = table.sample.is_whole and len(origin) == sample.copies.sum()
        return Points(matrix[origin], codes[origin], origin, bool(whole))

    return table.once("sample points", expand)


def shared_graph(table: Table, points: Points, kind: str, params: Mapping[str, Any]) -> Graph:
    """One graph for every check that asks for the same one."""
    defaults = signature(build_graph).parameters
    shape = {name: params.get(name, defaults[name].default) for name in ("metric", "n_neighbors")}
    build = partial(build_graph, points.matrix, kind, approximate=None, n_jobs=table.n_jobs)
    return table.once(("graph", points.is_whole, kind, *shape.values()), lambda: build(**shape))


def separability_of(table: Table, options: Options) -> Separability:
    params = dict(options.separability_params or {})
    allowed = signature(separability).parameters.keys() - {"X", "y", "graph", "weights"}
    require_parameters(option("separability_params"), params, allowed)

    def measure() -> Separability:
        points = sample_points(table)
        graph = shared_graph(table, points, options.graph, params)
        labels = classes_of(table.census).values[points.codes]
        seeded_params = {"random_state": options.random_state, **params}
        return separability(points.matrix, labels, graph, options.weights, **seeded_params)

    key = "separability", options.graph, options.weights, repr(sorted(params.items()))
    return table.once(key, measure)


def graph_findings(found: Separability) -> list[Finding]:
    if found.repeated_share <= 0.5:
        return []
    message = (
        f"Edges between equal rows hold {found.repeated_share:.0%} of the graph's weight, so they "
        f"dominate the cut edge weight. Set count_repeats_once in {option('separability_params')} to count each once."
    )
    return [Finding("repeated_rows", message)]


def most_cut_rows(table: Table, options: Options) -> Listing:
    """The sampled rows that the cut edge test suspects most: where to look when J/(I+J) is high."""
    points = sample_points(table)
    graph = shared_graph(table, points, options.graph, options.separability_params or {})
    present, codes = np.unique(points.codes, return_inverse=True)
    found = CutEdgeDetector(graph=graph).fit(points.matrix, codes)

    suspects = np.flatnonzero(found.suspect_)
    suspects = suspects[np.unique(points.origin[suspects], return_index=True)[1]]
    sample = table.encoded.sample.take(points.origin[suspects])
    proposals = classes_of(table.census).values[present[found.suggested_labels_[suspects]]]
    grades = Grades.of_suspects(found.scores_[suspects], proposals)
    frame = grades.to_frame(sample.rows[table.layout.label], table.layout.format)
    return Listing(frame, sample.rows, sample.keys).worst(None, table.layout.ids)
