"""The papers' methods over a table. They judge only the rows they see, so they see them all."""

import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Classes
from gx_label_noise.data.source import table_changed
from gx_label_noise.detectors.arrays import MAX_CELLS, Array, hash_matrix, look_up, mix
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE, Detector, Evidence
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.engine.graphs import MAX_GRAPH_ROWS, Points, sample_points, shared_graph
from gx_label_noise.engine.model import Model
from gx_label_noise.engine.screening import Screening
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.training import Inputs
from gx_label_noise.kinds.classes.judge import ClassJudge
from gx_label_noise.kinds.classes.rows import classes_of
from gx_label_noise.kinds.judging import Judgement
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import count_of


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
