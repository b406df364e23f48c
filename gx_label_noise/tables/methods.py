"""From the name of a method to its fitted scorer."""

from gx_label_noise.detectors import (
    ConsensusDetector,
    CutEdgeDetector,
    MarginDetector,
    RelaxationDetector,
)
from gx_label_noise.detectors.base import Detector
from gx_label_noise.tables.consensus import consensus_scorer
from gx_label_noise.tables.options import CheckOptions, TableOptions
from gx_label_noise.tables.paper_methods import WholeTableScorer
from gx_label_noise.tables.scoring import Scorer
from gx_label_noise.tables.structure import require_known
from gx_label_noise.tables.table import Table

_DETECTORS: dict[str, type[Detector]] = {
    "consensus": ConsensusDetector,
    "cut_edge": CutEdgeDetector,
    "relaxation": RelaxationDetector,
    "margin": MarginDetector,
}


def make_detector(options: TableOptions, check: CheckOptions) -> Detector:
    """The method's detector, with the audit's own options wherever it takes them."""
    detector = _DETECTORS[check.method]()
    takes = set(detector.get_params())
    require_known(f"method_params for {check.method!r}", check.method_params or {}, takes)
    shared = {
        "graph": check.graph,
        "weights": check.weights,
        "random_state": options.random_state,
        "n_jobs": options.n_jobs,
    }
    params = {name: value for name, value in shared.items() if name in takes}
    detector.set_params(**{**params, **(check.method_params or {})})
    return detector


def scorer_for(table: Table, check: CheckOptions) -> Scorer:
    detector = make_detector(table.options, check)

    def fit() -> Scorer:
        if isinstance(detector, ConsensusDetector):
            return consensus_scorer(table, detector)
        return WholeTableScorer(table, detector)

    return table.once((check.method, repr(detector.get_params())), fit)
