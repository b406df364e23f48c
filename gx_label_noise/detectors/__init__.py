"""Label-noise detectors over a numeric matrix. Nothing here loads Great Expectations."""

from gx_label_noise.detectors.classical import (
    expected_error,
    feature_space_measure,
    kernel_target_alignment,
    wilks_lambda,
)
from gx_label_noise.detectors.cleaning import CleanedClassifier, LabelCleaner
from gx_label_noise.detectors.consensus.detector import ConsensusDetector
from gx_label_noise.detectors.corruption import corrupt_labels
from gx_label_noise.detectors.cut_edge import CutEdgeDetector
from gx_label_noise.detectors.cut_weight import Separability, separability
from gx_label_noise.detectors.graphs.build import build_graph
from gx_label_noise.detectors.graphs.graph import Graph
from gx_label_noise.detectors.margin.detector import MarginDetector
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.detectors.relaxation import RelaxationDetector
from gx_label_noise.detectors.streaming import StreamingSeparability

__all__ = [
    "CleanedClassifier",
    "ConsensusDetector",
    "CutEdgeDetector",
    "Graph",
    "LabelCleaner",
    "MarginDetector",
    "NoiseRate",
    "RelaxationDetector",
    "Separability",
    "StreamingSeparability",
    "build_graph",
    "corrupt_labels",
    "expected_error",
    "feature_space_measure",
    "kernel_target_alignment",
    "separability",
    "wilks_lambda",
]
