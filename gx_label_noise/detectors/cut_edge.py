"""The per-row detectors of Rico et al.: the cut edge test (section 5.1) and label relaxation (5.2)."""

import warnings
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special, stats
from scipy.sparse.linalg import cg
from sklearn.exceptions import ConvergenceWarning

from gx_label_noise.detectors import base
from gx_label_noise.detectors.arrays import Array, class_order, count_matrix
from gx_label_noise.detectors.graphs.graph import Graph, resolve_graph
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.errors import LabelAuditError, require_choice

_MAX_OUTCOMES = 2**16


@dataclass(eq=False, repr=False, kw_only=True)
class CutEdgeDetector(base.Detector):
    """Suspect a row whose edges are cut more than random labels would cut them.

    The score is the paper's left p-value P(J_i <= observed). Two rules depart from the paper, since
    a row whose neighbours all agree scores share**degree, which is high in a dominant class: a
    suspect's J_i must also exceed its expectation, and a row with no cut edge is trusted.
    The suggestion is the vote of the neighbours that are not suspect themselves.

    Args:
        graph, metric, n_neighbors, n_jobs: See `build_graph`. `graph` may be a built graph.
        weights: See `separability`.
        law: "exact", "normal" or "simulation". With unequal weights "exact" lists every outcome,
            and simulates the rows that have more than 65,536 of them.
        theta1, theta2: Scores above these are doubtful and suspect.
        n_draws, random_state: For simulation.

    >>> X, y = [[float(x)] for x in range(10)], list("aabaaabbbb")
    >>> CutEdgeDetector(theta2=0.9).fit(X, y).status_[:4].tolist()
    ['trusted', 'doubtful', 'suspect', 'doubtful']
    """

    graph: str | Graph = "rng"
    weights: str = "connection"
    metric: str = "euclidean"
    n_neighbors: int = 10
    law: str = "exact"
    theta1: float = base.DOUBTFUL_ABOVE
    theta2: float = 0.75
    n_draws: int = 2000
    random_state: int | None = 0
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> "CutEdgeDetector":
        """Score the labels `y` of the rows `X`."""
        require_choice("law", self.law, ("exact", "normal", "simulation"))
        matrix, codes = self._inputs(X, y, ("theta1", "theta2"))
        if self.theta1 > self.theta2 or self.n_draws < 1:
            raise LabelAuditError(
                "Need theta1 <= theta2 and n_draws >= 1; "
                f"got {self.theta1}, {self.theta2} and {self.n_draws}."
            )
        self.graph_ = graph = resolve_graph(
            matrix, self.graph, metric=self.metric, n_neighbors=self.n_neighbors, n_jobs=self.n_jobs
        )
        weights = graph.weight_matrix(self.weights)
        votes = neighbour_votes(graph, weights, codes, np.ones(len(codes), bool))
        degree = graph.row_sums(weights)[graph.point_of]
        cut = degree - votes[np.arange(len(codes)), codes]
        cut[cut < 1e-9 * degree] = 0
        chance = 1 - (np.bincount(codes) / len(codes))[codes]

        if self.law == "normal":
            spread = chance * (1 - chance) * graph.row_sums(weights.power(2))[graph.point_of]
            score = special.ndtr((cut - chance * degree) / np.sqrt(spread))
        elif self.law == "exact" and self.weights == "connection":
            score = stats.binom.cdf(np.rint(cut), np.rint(degree), chance)
        else:
            score = self._weighted_law(weights, codes, cut + 1e-9 * degree, chance)
        score = np.round(score, 12)  # so that a p-value equal to a threshold does not exceed it
        firm = np.where(cut > chance * degree * (1 + 1e-9), score, 0.0)

        # Suspects speak only where no other neighbour does.
        support = neighbour_votes(graph, weights, codes, firm <= self.theta2) + 1e-6 * votes
        alternative = base.best_other(support, codes, class_order(codes, graph.point_of))
        scores = base.RowScores.of(score, firm, alternative)._replace(cleared=cut == 0)
        self._conclude(scores, codes, self.theta2, self.theta1)
        return self

    def _weighted_law(
        self, weights: sparse.csr_array, codes: Array, cut: Array, chance: Array
    ) -> Array:
        graph = self.graph_
        cells = graph.point_of * len(self.classes_) + codes
        _, first, cell_of = np.unique(cells, return_index=True, return_inverse=True)
        entropy = np.random.SeedSequence(self.random_state).entropy
        score = np.empty(len(first))
        for cell, row in enumerate(first):
            point = graph.point_of[row]
            span = slice(weights.indptr[point], weights.indptr[point + 1])
            others = weights.indices[span]
            sizes, values = graph.counts[others] - (others == point), weights.data[span]
            if self.law == "exact" and np.log(sizes + 1).sum() <= np.log(_MAX_OUTCOMES):
                score[cell] = _enumerate(sizes, values, chance[row], cut[row])
            else:
                seed = np.random.SeedSequence(entropy, spawn_key=[point])
                generator = np.random.default_rng(seed)
                draws = generator.binomial(sizes, chance[row], (self.n_draws, len(sizes))) @ values
                score[cell] = (1 + np.sum(draws <= cut[row])) / (self.n_draws + 1)
        return np.asarray(score[cell_of])


def _enumerate(sizes: Array, values: Array, chance: float, cut: float) -> float:
    """P(sum of values * Binomial(sizes, chance) <= cut)."""
    totals, mass = np.zeros(1), np.ones(1)
    for size, value in zip(sizes, values, strict=True):
        hits = np.arange(size + 1)
        law = [1 - chance, chance] if size == 1 else stats.binom.pmf(hits, size, chance)
        totals, mass = np.add.outer(totals, value * hits).ravel(), np.outer(mass, law).ravel()
        totals, mass = totals[totals <= cut], mass[totals <= cut]
    return float(mass.sum())


def neighbour_votes(graph: Graph, weights: sparse.csr_array, codes: Array, voters: Array) -> Array:
    """(rows, classes) the weight of each row's edges to the voters of each class."""
    shape = (len(graph.counts), int(codes.max()) + 1)
    members = count_matrix(graph.point_of[voters], codes[voters], shape)
    votes = (weights @ members).toarray()[graph.point_of]
    votes[np.arange(len(codes)), codes] -= weights.diagonal()[graph.point_of] * voters
    return np.asarray(votes)


@dataclass(eq=False, repr=False)
class RelaxationDetector(base.Detector):
    """Smooth each row's neighbours' class shares over the graph, and compare with its label.

    Solves equation 26. The score is 1 minus the relaxed share of the row's own class.

    Args:
        alpha: From 0 up to 1: the weight of smoothness against staying near the first shares.
        threshold: Scores above it are suspect.
        graph, metric, n_neighbors, n_jobs: See `build_graph`. `graph` may be a built graph.

    Attributes:
        profiles_: (rows, classes) the relaxed shares L'.

    >>> X, y = [[float(x)] for x in range(12)], list("aaabaaabbbbb")
    >>> int(RelaxationDetector().fit(X, y).scores_.argmax())
    3
    """

    alpha: float = 0.5
    _: KW_ONLY
    threshold: float = base.DEFAULT_THRESHOLD
    graph: str | Graph = "rng"
    metric: str = "euclidean"
    n_neighbors: int = 10
    n_jobs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> "RelaxationDetector":
        """Score the labels `y` of the rows `X`."""
        matrix, codes = self._inputs(X, y, ("alpha", "threshold"))
        if self.alpha == 1:
            raise LabelAuditError("alpha must be below 1, or the labels count for nothing.")
        self.graph_ = graph = resolve_graph(
            matrix, self.graph, metric=self.metric, n_neighbors=self.n_neighbors, n_jobs=self.n_jobs
        )
        self.profiles_ = self._relax(graph, codes)
        score = np.round(np.clip(1 - self.profiles_[np.arange(len(codes)), codes], 0, 1), 9)
        alternative = base.best_other(self.profiles_, codes, class_order(codes, graph.point_of))
        self._conclude(base.RowScores.of(score, score, alternative), codes, self.threshold)
        return self

    def _relax(self, graph: Graph, codes: Array) -> Array:
        """Solve (alpha * Laplacian + (1 - alpha) I) L' = (1 - alpha) L, one class at a time."""
        joined = graph.weight_matrix()
        degree = graph.row_sums(joined)
        start = neighbour_votes(graph, joined, codes, np.ones(len(codes), bool))
        start /= degree[graph.point_of, None]
        coupling = sparse.diags_array(1 / degree) @ joined
        coupling = self.alpha * (coupling + coupling.T)
        diagonal = 1 - self.alpha + coupling @ graph.counts

        # Equal rows are coupled alike, so the system is solved for their mean. Each row's
        # departure from that mean is only damped by its own diagonal entry.
        root = sparse.diags_array(np.sqrt(graph.counts))
        system = (sparse.diags_array(diagonal) - root @ coupling @ root).tocsr()
        inverse = sparse.diags_array(1 / system.diagonal())

        def solve(shares: Array) -> Array:
            mean = np.bincount(graph.point_of, shares) / graph.counts
            solution, failed = cg(system, root @ mean * (1 - self.alpha), rtol=1e-12, M=inverse)
            if failed:
                warnings.warn("Relaxation did not converge; lower alpha.", ConvergenceWarning, 2)
            gaps = shares - mean[graph.point_of]
            departure = gaps * (1 - self.alpha) / diagonal[graph.point_of]
            return np.asarray((solution / root.diagonal())[graph.point_of] + departure)

        return np.column_stack(run_all(solve, start.T, self.n_jobs))
