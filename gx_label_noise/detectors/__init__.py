"""Label-noise detectors over a numeric matrix. Nothing here loads Great Expectations."""

from gx_label_noise.detectors.consensus.detector import ConsensusDetector
from gx_label_noise.detectors.consensus.rates import NoiseRate
from gx_label_noise.detectors.corruption import corrupt_labels
from gx_label_noise.detectors.cut_edge import CutEdgeDetector
from gx_label_noise.detectors.cut_weight import Separability, separability
from gx_label_noise.detectors.graphs.build import build_graph
from gx_label_noise.detectors.graphs.graph import Graph
from gx_label_noise.detectors.relaxation import RelaxationDetector

__all__ = [
    "ConsensusDetector",
    "CutEdgeDetector",
    "Graph",
    "NoiseRate",
    "RelaxationDetector",
    "Separability",
    "build_graph",
    "corrupt_labels",
    "separability",
]
