"""Ask the costly views only about the rows whose label the cheaper ones leave in doubt.

Before each costly kind of view, a rough stacker imitates the full one from the views asked so far. A row
is settled there if it supports the label enough. How much is enough is learnt from the fitted rows, for
which both answers are known.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.consensus.ensemble import ForestView, HeldOutByView
from gx_label_noise.detectors.consensus.noise_model import Stacker, standardise
from gx_label_noise.detectors.consensus.views import NeighbourView
from gx_label_noise.detectors.learners.ridge import KernelView
from gx_label_noise.detectors.learners.rows import Rows, View
from gx_label_noise.detectors.parallel import blocks, run_all

_COSTLY = (ForestView, KernelView, NeighbourView)
_LEAST_ROWS = 5000
"""A shorter fit is seldom of a sample, so few rows are ever asked about. They get every view."""
_TOLERANCE = 0.003
"""The most that a stage moves a label's support, as a mean over all rows. Nine tenths of that cancels."""
_LEAST_SUPPORT = 0.8
"""A row that could be a suspect always gets every view."""
_LEAST_SETTLED = 0.1
"""A stage that settles a smaller share of the rows saves less than its stacker costs."""
_IMITATED_CELLS = 100_000
"""A rough stacker learns from this many predictions. It has a dozen weights at most."""


class Stage(NamedTuple):
    """Once the first `n_views` have been asked, `stacker` settles the labels with this support."""

    n_views: int
    stacker: Stacker
    least_support: float


class Cascade(NamedTuple):
    """Its last stage has every view, and settles every row."""

    views: list[View]
    stages: list[Stage]

    @classmethod
    def fit(cls, held_out: HeldOutByView, full: Stacker, codes: Array) -> "Cascade":
        """`codes` are the training rows' labels."""
        views, last = list(held_out), Stage(len(held_out), full, 0.0)
        if len(codes) < _LEAST_ROWS:
            return cls(views, [last])
        some = slice(None, None, 1 + len(codes) * len(full.bias) // _IMITATED_CELLS)
        by_view = [[each[some] for each in predictions] for predictions in held_out.values()]
        exact = full(list(chain(*by_view)))
        labels, is_open = (np.arange(len(exact)), codes[some]), np.ones(len(exact), bool)
        stages = []
        for n_views, view in enumerate(views):
            if not isinstance(view, _COSTLY) or type(view) is type(views[n_views - 1]):
                continue
            asked = list(chain(*by_view[:n_views]))
            rough = _imitation(asked, exact)
            support = rough(asked)[labels]
            least = _least_support(support, np.abs(support - exact[labels]) * is_open)
            if np.mean(is_open & (support >= least)) >= _LEAST_SETTLED:
                stages.append(Stage(n_views, rough, least))
                is_open &= support < least
        return cls(views, [*stages, last])

    def ask(self, rows: Rows, codes: Array, n_jobs: int | None) -> Array:
        """(rows, classes) Q for rows that are labelled `codes`."""
        found = np.empty((len(codes), len(self.stages[-1].stacker.bias)))
        parts = blocks(len(codes), 4096 if found.shape[1] <= 20 else 1024)
        run_all(lambda part: self._fill(found[part], rows.take(part), codes[part]), parts, n_jobs)
        return found

    def _fill(self, found: Array, rows: Rows, codes: Array) -> None:
        unsettled, asked, n_asked = np.arange(len(codes)), list[Array](), 0
        for stage in self.stages:
            for view in self.views[n_asked : stage.n_views]:
                asked += view.predict(rows.take(unsettled))
            found[unsettled] = stage.stacker(asked)
            in_doubt = found[unsettled, codes[unsettled]] < stage.least_support
            if not in_doubt.any():
                return
            unsettled, asked = unsettled[in_doubt], [each[in_doubt] for each in asked]
            n_asked = stage.n_views


def _imitation(predictions: list[Array], exact: Array) -> Stacker:
    """By least squares on the log probabilities."""
    standardised, centres, scales = standardise([*predictions, np.log(exact + 1e-6)])
    *design, target = standardised.reshape(len(standardised), -1).astype(np.float64)
    weights = np.linalg.lstsq(np.transpose(design), target, rcond=1e-4)[0]
    return Stacker(centres[:-1], scales[:-1], weights * scales[-1], bias=centres[-1])


def _least_support(support: Array, errors: Array) -> float:
    """The lowest cut-off above which the `errors` stay within the tolerance."""
    order = np.argsort(-support, kind="stable")
    is_too_much = np.cumsum(errors[order]) > _TOLERANCE * len(support)
    return float(support[order][is_too_much].max(initial=_LEAST_SUPPORT))
