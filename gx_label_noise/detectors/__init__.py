"""Label-noise detectors over a numeric matrix. Nothing here loads Great Expectations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gx_label_noise.detectors.classical import (
        expected_error,
        feature_space_measure,
        kernel_target_alignment,
        wilks_lambda,
    )
    from gx_label_noise.detectors.cleaning import CleanedClassifier, LabelCleaner, corrupt_labels
    from gx_label_noise.detectors.consensus.detector import ConsensusDetector
    from gx_label_noise.detectors.cut_edge import CutEdgeDetector, RelaxationDetector
    from gx_label_noise.detectors.cut_weight import Separability, separability
    from gx_label_noise.detectors.graphs.build import build_graph
    from gx_label_noise.detectors.graphs.graph import Graph
    from gx_label_noise.detectors.margin.detector import MarginDetector
    from gx_label_noise.detectors.rates import NoiseRate
    from gx_label_noise.detectors.streaming import StreamingSeparability

# Loaded on first use, so that a command pays only for the detector that it runs.
_LAZY = {
    "expected_error": "classical",
    "feature_space_measure": "classical",
    "kernel_target_alignment": "classical",
    "wilks_lambda": "classical",
    "CleanedClassifier": "cleaning",
    "LabelCleaner": "cleaning",
    "ConsensusDetector": "consensus.detector",
    "corrupt_labels": "cleaning",
    "CutEdgeDetector": "cut_edge",
    "Separability": "cut_weight",
    "separability": "cut_weight",
    "build_graph": "graphs.build",
    "Graph": "graphs.graph",
    "MarginDetector": "margin.detector",
    "NoiseRate": "rates",
    "RelaxationDetector": "cut_edge",
    "StreamingSeparability": "streaming",
}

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


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
