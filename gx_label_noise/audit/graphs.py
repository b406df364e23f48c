"""The papers' methods over a table: its proximity graph, its separability, and their per-row detectors."""

import time
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.audit.grading import Grades
from gx_label_noise.audit.model import Model
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.screening import Screening, columns_to_ignore
from gx_label_noise.data.classes import Classes
from gx_label_noise.data.source import table_changed
from gx_label_noise.detectors.arrays import MAX_CELLS, Array, hash_matrix, look_up, mix
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE, Detector, Evidence
from gx_label_noise.detectors.cleaning import corrupt_labels
from gx_label_noise.detectors.cut_edge import CutEdgeDetector
from gx_label_noise.detectors.cut_weight import Separability, separability
from gx_label_noise.detectors.graphs.build import build_graph
from gx_label_noise.detectors.graphs.graph import Graph
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.errors import LabelAuditError, require_parameters
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.training import Inputs
from gx_label_noise.kinds.classes.judge import ClassJudge
from gx_label_noise.kinds.classes.rows import classes_of
from gx_label_noise.kinds.judging import Judgement
from gx_label_noise.naming import option
from gx_label_noise.options import Options
from gx_label_noise.progress import tracked
from gx_label_noise.results.findings import Finding
from gx_label_noise.review.listing import Listing
from gx_label_noise.wording import count_of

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


_SPLITS = 12
"""Enough random halves or batches to know a standard deviation to about a fifth."""


def weight_of_batches(table: Table, weight: float, batch_size: int) -> tuple[float, float]:
    """The mean and standard deviation in batches of that size. `weight` is the table's own."""
    points, generator = sample_points(table), np.random.default_rng(table.random_state)
    if batch_size >= len(points.codes) / 2:
        return weight, _spread_between_tables(table) * max(
            1, table.census.n_rows / batch_size
        ) ** 0.5

    weights = []
    for _ in tracked(range(4 * _SPLITS if batch_size <= 1000 else _SPLITS), "Drawing batches"):
        rows = generator.choice(len(points.codes), batch_size, replace=False)
        if np.ptp(points.codes[rows]):
            batch = separability(points.matrix[rows], points.codes[rows], n_jobs=table.n_jobs)
            weights.append(batch.cut_edge_weight)
    return float(np.mean(weights)), float(np.std(weights, ddof=1))


def _spread_between_tables(table: Table) -> float:
    """The standard deviation of the difference between two tables of this size.

    Two halves of one table differ by sqrt(2) times that.
    """
    points, generator = sample_points(table), np.random.default_rng(table.random_state)

    def weight_of(half: Array) -> float:
        return separability(points.matrix[half], points.codes[half], n_jobs=1).cut_edge_weight

    gaps, n_splits = [], _SPLITS if len(points.codes) <= 5000 else _SPLITS // 2
    for _ in tracked(range(n_splits), "Splitting the table"):
        order = np.lexsort((generator.random(len(points.codes)), points.codes))
        first, second = run_all(weight_of, (order[::2], order[1::2]), table.n_jobs)
        gaps.append(first - second)
    return float(np.sqrt(np.mean(np.square(gaps)) / 2))


def weight_with_errors(table: Table, graph: str, share: float, seed: int) -> float:
    """The table's own weight once `share` of its labels are flipped at random."""
    points = sample_points(table)
    flipped = corrupt_labels(points.codes, share, random_state=seed)
    return separability(
        points.matrix, flipped, shared_graph(table, points, graph, {})
    ).cut_edge_weight


@dataclass(frozen=True, eq=False, kw_only=True)
class _Lookup(ClassJudge):
    """Finds each row's evidence again by the row's values, among the sorted `keys` of all rows."""

    keys: Array
    evidence: Evidence

    def judge(self, features: Features, labels: pd.Series) -> Judgement:
        codes = self.classes.codes(labels)
        place = look_up(self.keys, _keys(features.matrix, codes))
        if (place < 0).any():
            raise table_changed()
        evidence = Evidence(*(values[place] for values in self.evidence))
        return self._judgement(evidence, codes, np.zeros(len(codes)))


def fit_transductive(table: Table, screening: Screening, detector: Detector) -> Model:
    params, encoder = detector.get_params(), table.encoder.without(screening.left_out)
    threshold = params.get("theta2", params.get("threshold", DEFAULT_THRESHOLD))
    points = table.once("all points", _all_points, table, encoder)
    approximate = False
    if "graph" in params:
        graph = shared_graph(table, points, params["graph"], params)
        approximate = graph.approximate
        detector.set_params(graph=graph)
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
    evidence = Evidence(*(values[order[first]] for values in found))
    classes, format = classes_of(table.census), table.layout.format
    return Model(
        label=table.layout.label,
        inputs=Inputs(encoder),
        judge=_Lookup(format=format, classes=classes, keys=keys, evidence=evidence),
        left_out=screening.left_out,
        threshold=threshold,
        doubtful_above=params.get("theta1", DOUBTFUL_ABOVE),
        n_fitted=len(codes),
        approximate=approximate,
        n_past_budget=n_past_budget,
        findings=(*screening.findings, *_findings(table, n_past_budget, ran_out)),
    )


def _keys(matrix: Array, codes: Array) -> Array:
    return mix(hash_matrix(matrix), codes)


def _findings(table: Table, n_past_budget: int, ran_out: bool) -> Iterator[Finding]:
    yield from table.kind.on_unjudgeable(table.census)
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
    if table.layout.group is not None or table.layout.probabilities:
        message = f"Only the consensus method uses {option('group_column')} and {option('probability_columns')}."
        yield Finding("unused_option", message)


def _all_points(table: Table, encoder: Encoder) -> Points:
    if (points := sample_points(table)).is_whole:
        return points
    most = min(MAX_GRAPH_ROWS, MAX_CELLS // encoder.width)
    if table.census.n_rows > most:
        raise LabelAuditError(
            f"This method holds every row in memory, and at this width takes at most {most:,}; the "
            f"table has {table.census.n_rows:,}. Use the default method, which takes any number.",
            "too_large",
        )
    encode = partial(_encode, table.layout.label, classes_of(table.census), encoder)
    matrices, codes = zip(*table.source.fold(encode, add) or [], strict=True)
    return Points(np.concatenate(matrices), np.concatenate(codes), np.zeros(0, int), True)


def _encode(
    label: Hashable, classes: Classes, encoder: Encoder, chunk: pd.DataFrame, _: None
) -> list[tuple[Array, Array]]:
    codes = classes.codes(chunk[label])
    matrix, filled = encoder.encode(chunk)
    assessed = filled & (codes >= 0)
    return [(matrix[assessed], codes[assessed])]
