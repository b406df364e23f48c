"""The papers' methods over a table: its proximity graph, its separability, and their per-row detectors."""

import time
from collections.abc import Iterator, Mapping
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.audit.model import LabelModel
from gx_label_noise.audit.reference import trusted_for
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import columns_to_ignore
from gx_label_noise.data.classes import Classes
from gx_label_noise.data.sample import Drawn
from gx_label_noise.data.source import table_changed
from gx_label_noise.declaring import SUSPECT
from gx_label_noise.detectors.arrays import MAX_CELLS, Array, hash_matrix, look_up, mix
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE, Detector, RowScores
from gx_label_noise.detectors.cut_edge import CutEdgeDetector
from gx_label_noise.detectors.cut_weight import Separability, separability
from gx_label_noise.detectors.graphs.graph import Graph, build_graph
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.errors import LabelAuditError, option, require_parameters
from gx_label_noise.features.encoding import Encoder, Inputs
from gx_label_noise.findings import Finding
from gx_label_noise.kinds.class_judge import ClassJudge
from gx_label_noise.options import Options
from gx_label_noise.review.sheet import Listing, grades_frame
from gx_label_noise.wording import count_of

MAX_GRAPH_ROWS = 1_000_000
_MAX_REPEATED_CELLS = 25_000_000

_LEAST_GRAPH_ROWS = 20
"""The cut edge weight of a smaller batch is mostly chance, so a report leaves it out."""


class Points(NamedTuple):
    """Encoded rows, repeats included. `origin` is each one's position in `drawn`, and `codes` in `classes`."""

    matrix: Array
    codes: Array
    origin: Array
    is_whole: bool
    drawn: Drawn
    classes: Classes


def sample_points(sample: Sample, options: Options) -> Points:
    """The sample with its repeats, which a graph carries at no cost.

    A batch is encoded as its reference is, so that their graphs can be compared.
    """
    trusted = trusted_for(sample, options)

    def expand() -> Points:
        if trusted is None:
            (drawn, matrix, codes), classes = sample.encoded, sample.census.judged_classes
            used = sample.encoder.without(columns_to_ignore(sample).left_out)
            matrix = sample.encoder.select(matrix, used.blocks)
        else:
            matrix, filled = trusted.inputs_for(sample).encoder.encode(sample.rows)
            drawn, matrix = sample.drawn.take(np.flatnonzero(filled)), matrix[filled]
            classes = Classes(sample.census.class_counts)
            codes = classes.codes(drawn.rows[sample.layout.label])
        most = min(MAX_GRAPH_ROWS, _MAX_REPEATED_CELLS // matrix.shape[1])
        origin = drawn.repeats(codes, max(most, sample.options.max_fit_rows))
        whole = sample.drawn.is_whole and len(origin) == drawn.copies.sum()
        return Points(matrix[origin], codes[origin], origin, bool(whole), drawn, classes)

    return sample.once(("sample points", trusted), expand)


def shared_graph(sample: Sample, points: Points, kind: str, params: Mapping[str, Any]) -> Graph:
    """One graph for every check that asks for the same one."""
    defaults = signature(build_graph).parameters
    shape = {name: params.get(name, defaults[name].default) for name in ("metric", "n_neighbors")}
    build = partial(build_graph, points.matrix, kind, approximate=None, n_jobs=sample.n_jobs)
    return sample.once(("graph", id(points.matrix), kind, *shape.values()), lambda: build(**shape))


def separability_of(sample: Sample, options: Options) -> Separability:
    sample.kind.require_classes_for("The cut edge weight")
    sample.require_enough_labels(options.max_unassessed)
    sample.census.require_two_classes()
    sample.require_assessed(sample.n_graph_rows, sample.findings, options.max_unassessed)
    points = sample_points(sample, options)
    params = dict(options.separability_params or {})
    allowed = signature(separability).parameters.keys() - {"X", "y", "graph", "weights"}
    require_parameters(option("separability_params"), params, allowed)

    def measure() -> Separability:
        graph = shared_graph(sample, points, options.graph, params)
        labels = points.classes.values[points.codes]
        seeded_params = {"random_state": options.random_state, **params}
        return separability(points.matrix, labels, graph, options.weights, **seeded_params)

    key = "separability", id(points), options.graph, options.weights, repr(sorted(params.items()))
    return sample.once(key, measure)


def has_a_graph(sample: Sample, options: Options) -> bool:
    """Not every kind of label has one, and a batch may have too few classes or features."""
    if options.reference is not None and sample.census.n_rows < _LEAST_GRAPH_ROWS:
        return False
    try:
        sample.kind.require_classes_for("A graph")
        return options.reference is None or separability_of(sample, options) is not None
    except LabelAuditError:
        return False


def graph_findings(found: Separability) -> list[Finding]:
    if found.repeated_share <= 0.5:
        return []
    message = (
        f"Edges between equal rows hold {found.repeated_share:.0%} of the graph's weight, so they "
        f"dominate the cut edge weight. Set count_repeats_once in {option('separability_params')} to count each once."
    )
    return [Finding("repeated_rows", message)]


def most_cut_rows(sample: Sample, options: Options) -> Listing:
    """The sampled rows that the cut edge test suspects most: where to look when J/(I+J) is high."""
    points = sample_points(sample, options)
    graph = shared_graph(sample, points, options.graph, options.separability_params or {})
    present, codes = np.unique(points.codes, return_inverse=True)
    found = CutEdgeDetector(graph=graph).fit(points.matrix, codes)

    suspects = np.flatnonzero(found.suspect_)
    suspects = suspects[np.unique(points.origin[suspects], return_index=True)[1]]
    drawn = points.drawn.take(points.origin[suspects])
    proposals = points.classes.values[present[found.suggested_labels_[suspects]]]
    labels, status = drawn.rows[sample.layout.label], np.full(len(suspects), SUSPECT)
    frame = grades_frame(labels, sample.kind, proposals, found.scores_[suspects], status)
    return Listing(frame, drawn.rows, drawn.keys).worst(None, sample.layout.ids)


def _look_up_scores(keys: Array, scores: RowScores, features: Features, codes: Array) -> RowScores:
    """The papers' methods judge only the rows that they saw. Each is found again among their sorted `keys`."""
    place = look_up(keys, _keys(features.matrix, codes))
    if (place < 0).any():
        raise table_changed()
    return scores.take(place)


def fit_transductive(sample: Sample, detector: Detector) -> LabelModel:
    screening = columns_to_ignore(sample)
    params, encoder = detector.get_params(), sample.encoder.without(screening.left_out)
    threshold = params.get("theta2", params.get("threshold", DEFAULT_THRESHOLD))
    points = sample.once("all points", _all_points, sample, encoder)
    if "graph" in params:
        detector.set_params(graph=shared_graph(sample, points, params["graph"], params))
    present, codes = np.unique(points.codes, return_inverse=True)
    started = time.monotonic()
    found = detector.fit(points.matrix, codes).evidence_
    ran_out = time.monotonic() - started >= (params.get("time_limit") or np.inf)
    ran_out = ran_out and not detector.optimal_
    found = found._replace(alternative=present[found.alternative])

    # Equal rows must get one status, even where a fixed number of suspects splits them.
    order = np.argsort(-found.firm_score, kind="stable")
    keys, first = np.unique(_keys(points.matrix, points.codes)[order], return_index=True)

    n_suspects, n_past_budget = (found.firm_score > threshold).sum(), 0
    if params.get("n_suspects", "auto") != "auto" and n_suspects == detector.suspect_.sum():
        n_past_budget = int((found.score > threshold).sum() - n_suspects)
    score = partial(_look_up_scores, keys, found.take(order[first]))
    return LabelModel(
        layout=sample.layout,
        inputs=Inputs(encoder),
        judge=ClassJudge.of(sample.census.judged_classes, score),
        left_out=screening.left_out,
        threshold=threshold,
        doubtful_above=params.get("theta1", DOUBTFUL_ABOVE),
        n_fitted=len(codes),
        approximate="graph" in params and detector.graph.approximate,
        n_past_budget=n_past_budget,
        findings=(*screening.findings, *_findings(sample, n_past_budget, ran_out)),
    )


def _keys(matrix: Array, codes: Array) -> Array:
    return mix(hash_matrix(matrix), codes)


def _findings(sample: Sample, n_past_budget: int, ran_out: bool) -> Iterator[Finding]:
    yield from sample.kind.on_unjudgeable(sample.census)
    if ran_out:
        message = (
            "The margin solver reached its time_limit, so these suspects are its best so far and may "
            "differ between runs. Raise time_limit, or use the heuristic solver."
        )
        yield Finding("time_limit", message)
    if n_past_budget:
        message = (
            f"The list stops at n_suspects, with {count_of(n_past_budget, 'more row')} "
            "on the wrong side of the margin."
        )
        yield Finding("list_cut", message)
    if sample.layout.group is not None or sample.layout.probabilities:
        message = f"Only the consensus method uses {option('group_column')} and {option('probability_columns')}."
        yield Finding("unused_option", message)


def _all_points(sample: Sample, encoder: Encoder) -> Points:
    if (points := sample_points(sample, sample.options)).is_whole:
        return points
    most = min(MAX_GRAPH_ROWS, MAX_CELLS // encoder.width)
    if sample.census.n_rows > most:
        raise LabelAuditError(
            f"This method holds every row in memory, and at this width takes at most {most:,}; the "
            f"table has {sample.census.n_rows:,}. Use the default method, which takes any number.",
            "too_large",
        )
    label, classes = sample.layout.label, sample.census.judged_classes

    def of_chunk(chunk: pd.DataFrame) -> Iterator[tuple[Array, Array]]:
        codes, (matrix, filled) = classes.codes(chunk[label]), encoder.encode(chunk)
        yield matrix[filled & (codes >= 0)], codes[filled & (codes >= 0)]

    matrix, codes = map(np.concatenate, zip(*sample.source.collect(of_chunk), strict=True))
    return points._replace(matrix=matrix, codes=codes, is_whole=True)
