"""The Graph type and its edge weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gx_label_noise.choices import WEIGHTS
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import TIE
from gx_label_noise.errors import LabelAuditError, require_choice

MAX_EDGES = 50_000_000


@dataclass(frozen=True, eq=False)
class Graph:
    """A proximity graph, stored over distinct points so that repeated rows cost nothing.

    Equal rows are all joined to each other, and share their point's neighbours.

    Attributes:
        kind: The rule that joined the rows.
        point_of: (rows,) each row's point. Points are numbered in lexicographic order.
        links: (links, 2) joined points, lower number first.
        lengths: (links,) the distance across each link.
        approximate: Whether edges may be missing because neighbours were searched approximately.
    """

    kind: str
    point_of: Array
    links: Array
    lengths: Array
    approximate: bool = False

    @cached_property
    def counts(self) -> Array:
        """(points,) the number of rows at each point."""
        return np.bincount(self.point_of)

    @property
    def n_edges(self) -> int:
        """The number of edges between rows, without listing them."""
        within = self.counts * (self.counts - 1) // 2
        return int(within.sum() + self.counts[self.links].prod(axis=1).sum())

    @cached_property
    def edges(self) -> Array:
        """(edges, 2) sorted pairs of rows, i < j."""
        if self.n_edges > MAX_EDGES:
            raise LabelAuditError(
                f"The graph has {self.n_edges:,} edges and at most {MAX_EDGES:,} are listed. "
                "Use .links and .point_of, which name each set of equal rows once."
            )
        rows = np.arange(len(self.point_of))
        member = sparse.csr_array((np.ones(len(rows), bool), (rows, self.point_of)))
        joined = sparse.triu(member @ self.weight_matrix().astype(bool) @ member.T, 1).tocsr()
        joined.sort_indices()
        return np.column_stack(joined.nonzero()).astype(np.intp)

    def weight_matrix(self, weights: str = "connection") -> sparse.csr_array:
        """(points, points) the weight of one edge between rows of two points.

        The diagonal holds the weight between two copies at one point, and 0 where there are none.
        """
        require_choice("weights", weights, WEIGHTS)
        repeated = np.flatnonzero(self.counts > 1)
        source = np.r_[self.links[:, 0], self.links[:, 1], repeated]
        target = np.r_[self.links[:, 1], self.links[:, 0], repeated]
        lengths = np.r_[self.lengths, self.lengths, np.zeros(len(repeated))]
        if weights == "rank":
            values = 1 / _ranks(source, lengths, self.counts[target] - (source == target))
        else:
            values = 1 / (1 + lengths) if weights == "distance" else np.ones(len(source))
        matrix = sparse.csr_array((values, (source, target)), shape=(len(self.counts),) * 2)
        return (matrix + matrix.T) / 2 if weights == "rank" else matrix


def row_sums(graph: Graph, matrix: sparse.csr_array) -> Array:
    """(points,) the sum of `matrix` over the edges of one row at each point."""
    return np.asarray(matrix @ graph.counts - matrix.diagonal())


def _ranks(source: Array, lengths: Array, rows: Array) -> Array:
    """Each neighbour's rank by distance from its source, tied rows sharing their mean rank."""
    order = np.lexsort((lengths, source))
    source, lengths, rows = source[order], lengths[order], rows[order]
    new_source = np.diff(source, prepend=-1) != 0
    new_tie = new_source | (np.diff(lengths, prepend=0) > TIE * lengths / 2)
    before = np.cumsum(rows) - rows
    before -= before[new_source][np.cumsum(new_source) - 1]
    tie = np.cumsum(new_tie) - 1
    ranks = np.empty(len(order))
    ranks[order] = (before[new_tie] + (np.bincount(tie, rows) + 1) / 2)[tie]
    return ranks
