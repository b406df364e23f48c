"""The papers' methods over a table. They judge only the rows they see, so they see them all."""

from functools import partial
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import MAX_CELLS, Array, hash_matrix, look_up, mix
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE, Detector, Evidence
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.findings import Finding, count_of, small_class_findings
from gx_label_noise.tables.leaks import leak_findings
from gx_label_noise.tables.scoring import Scored, Scorer
from gx_label_noise.tables.structure import MAX_GRAPH_ROWS, Points, sample_points, shared_graph
from gx_label_noise.tables.table import Table


class WholeTableScorer(Scorer):
    """Fits on every row, then finds each row's result again by its values."""

    def __init__(self, table: Table, detector: Detector) -> None:
        super().__init__(table.layout.label, table.classes, table.encoder)
        params = detector.get_params()
        self.threshold = params.get("theta2", params.get("threshold", DEFAULT_THRESHOLD))
        self.doubtful_above = params.get("theta1", DOUBTFUL_ABOVE)
        points = table.once("all points", lambda: self._all_points(table))
        if "graph" in params:
            graph = shared_graph(table, points, params["graph"], params)
            self.approximate = graph.approximate
            detector.set_params(graph=graph)
        present, codes = np.unique(points.codes, return_inverse=True)
        found = detector.fit(points.matrix, codes).evidence_
        found = found._replace(alternative=present[found.alternative])

        # Equal rows must get one verdict, even where a fixed number of suspects splits them.
        order = np.argsort(-found.firm_score, kind="stable")
        self.keys, first = np.unique(
            mix(hash_matrix(points.matrix), points.codes)[order], return_index=True
        )
        self.evidence = Evidence(*(values[order[first]] for values in found))
        self.n_fitted = len(codes)
        self.findings = small_class_findings(table.sample.class_counts) + leak_findings(table)
        firm = (found.firm_score > self.threshold).sum()
        if params.get("n_suspects", "auto") != "auto" and firm == detector.suspect_.sum():
            self.n_past_budget = int((found.score > self.threshold).sum() - firm)
        if self.n_past_budget:
            message = (
                f"The list stops at n_suspects, with {count_of(self.n_past_budget, 'more row')} "
                "on the wrong side of the margin."
            )
            self.findings.append(Finding("list_cut", message))
        if table.layout.group is not None or table.layout.probabilities:
            message = "Only the consensus method uses group_column and probability_columns."
            self.findings.append(Finding("unused_option", message))

    def _all_points(self, table: Table) -> Points:
        if (points := sample_points(table)).is_whole:
            return points
        n_rows, limit = table.sample.n_rows, min(MAX_GRAPH_ROWS, MAX_CELLS // self.encoder.width)
        if n_rows > limit:
            raise LabelAuditError(
                f"This method holds every row in memory, and at this width takes at most {limit:,}; "
                f"the table has {n_rows:,}. Use the default method, which has no limit on rows."
            )
        parts = table.source.fold(partial(_encode, self), add) or []
        matrix, codes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Points(matrix, codes, np.zeros(0, int), True)

    def judge(self, rows: pd.DataFrame, matrix: Array, codes: Array) -> Scored:
        place = look_up(self.keys, mix(hash_matrix(matrix), codes))
        if (place < 0).any():
            raise LabelAuditError(
                "The table changed while it was checked. Check a stable copy of it."
            )
        evidence = Evidence(*(values[place] for values in self.evidence))
        return Scored(np.ones(len(codes), bool), codes, evidence, np.zeros(len(codes)))


def _encode(scorer: Scorer, chunk: pd.DataFrame, _: Any) -> list[tuple[Array, Array]]:
    codes = scorer.classes.codes(chunk[scorer.label])
    matrix, filled = scorer.encoder.encode(chunk)
    return [(matrix[filled & (codes >= 0)], codes[filled & (codes >= 0)])]
