"""The papers' methods over a table. They judge only the rows they see, so they see them all."""

import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import MAX_CELLS, Array, hash_matrix, look_up, mix
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE, Detector, Evidence
from gx_label_noise.engine.graphs import MAX_GRAPH_ROWS, Points, sample_points, shared_graph
from gx_label_noise.engine.models.base import Judgement, LabelModel, Schema
from gx_label_noise.engine.screening import Screening
from gx_label_noise.engine.table import Table
from gx_label_noise.engine.workspace import Workspace
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding, small_class_findings
from gx_label_noise.tables.classes import Classes
from gx_label_noise.tables.source import table_changed
from gx_label_noise.wording import count_of


@dataclass(frozen=True, eq=False, kw_only=True)
class TransductiveModel(LabelModel):
    """Fitted on every row; it finds each row's evidence again by the row's values.

    Attributes:
        keys, evidence: The sorted keys of the distinct rows, and the evidence on each.
    """

    keys: Array
    evidence: Evidence

    @classmethod
    def fit(cls, work: Workspace, detector: Detector, screening: Screening) -> "TransductiveModel":
        table, params = work.table, detector.get_params()
        encoder = table.encoder.without(screening.left_out)
        threshold = params.get("theta2", params.get("threshold", DEFAULT_THRESHOLD))
        points = work.once("all points", lambda: _all_points(work, encoder))
        approximate = False
        if "graph" in params:
            graph = shared_graph(work, points, params["graph"], params)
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
        return cls(
            schema=Schema(table.layout.label, table.classes, screening.left_out),
            encoder=encoder,
            keys=keys,
            evidence=Evidence(*(values[order[first]] for values in found)),
            threshold=threshold,
            doubtful_above=params.get("theta1", DOUBTFUL_ABOVE),
            n_fitted=len(codes),
            approximate=approximate,
            n_past_budget=n_past_budget,
            findings=(*screening.findings, *_findings(table, n_past_budget, ran_out)),
        )

    def _judge_encoded(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Judgement:
        place = look_up(self.keys, _keys(matrix, codes))
        if (place < 0).any():
            raise table_changed()
        evidence = Evidence(*(values[place] for values in self.evidence))
        return Judgement(np.ones(len(codes), bool), codes, evidence, np.zeros(len(codes)))


def _keys(matrix: Array, codes: Array) -> Array:
    return mix(hash_matrix(matrix), codes)


def _findings(table: Table, n_past_budget: int, ran_out: bool) -> Iterator[Finding]:
    yield from small_class_findings(table.class_counts)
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


def _all_points(work: Workspace, encoder: Encoder) -> Points:
    if (points := sample_points(work)).is_whole:
        return points
    table = work.table
    most = min(MAX_GRAPH_ROWS, MAX_CELLS // encoder.width)
    if table.sample.n_rows > most:
        raise LabelAuditError(
            f"This method holds every row in memory, and at this width takes at most {most:,}; the "
            f"table has {table.sample.n_rows:,}. Use the default method, which takes any number.",
            "too_large",
        )
    encode = partial(_encode, table.layout.label, table.classes, encoder)
    matrices, codes = zip(*table.source.fold(encode, add) or [], strict=True)
    return Points(np.concatenate(matrices), np.concatenate(codes), np.zeros(0, int), True)


def _encode(
    label: Hashable, classes: Classes, encoder: Encoder, chunk: pd.DataFrame, _: None
) -> list[tuple[Array, Array]]:
    codes = classes.codes(chunk[label])
    matrix, filled = encoder.encode(chunk)
    assessed = filled & (codes >= 0)
    return [(matrix[assessed], codes[assessed])]
