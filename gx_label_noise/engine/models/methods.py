"""From the name of a method to its fitted model."""

from gx_label_noise.detectors import (
    ConsensusDetector,
    CutEdgeDetector,
    MarginDetector,
    RelaxationDetector,
)
from gx_label_noise.detectors.base import Detector
from gx_label_noise.engine.models.base import LabelModel
from gx_label_noise.engine.models.numbers import NumberModel
from gx_label_noise.engine.models.reference import ReferenceModel
from gx_label_noise.engine.models.referring import Reference, trusted_for
from gx_label_noise.engine.models.screened import columns_to_ignore, fit_screened
from gx_label_noise.engine.models.tags import TagModel
from gx_label_noise.engine.models.transductive import TransductiveModel
from gx_label_noise.engine.workspace import Workspace
from gx_label_noise.errors import require_parameters
from gx_label_noise.naming import option
from gx_label_noise.options import Options

_DETECTORS: dict[str, type[Detector]] = {
    "consensus": ConsensusDetector,
    "cut_edge": CutEdgeDetector,
    "relaxation": RelaxationDetector,
    "margin": MarginDetector,
}
_OTHER_KINDS: dict[str, type[NumberModel | TagModel]] = {"number": NumberModel, "tags": TagModel}
_PASSED_ON = ("graph", "weights", "random_state", "n_jobs")


def make_detector(options: Options) -> Detector:
    """The method's detector, with the audit's own options wherever it takes them."""
    detector, given = _DETECTORS[options.method](), options.method_params or {}
    takes = detector.get_params()
    require_parameters(f"{option('method_params')} for {options.method!r}", given, takes)
    shared = {name: getattr(options, name) for name in _PASSED_ON if name in takes}
    detector.set_params(**{**shared, **given})
    return detector


def model_for(work: Workspace, options: Options, reference: Reference | None) -> LabelModel:
    detector = make_detector(options)

    def fit() -> LabelModel:
        if (kind := _OTHER_KINDS.get(options.task)) is not None:
            return kind.fit(work.table, detector.get_params()["threshold"])
        if not isinstance(detector, ConsensusDetector):
            return TransductiveModel.fit(work, detector, columns_to_ignore(work))
        if reference is None:
            return fit_screened(work, detector)
        trusted = trusted_for(work.table, options, reference, detector)
        return ReferenceModel.fit(work.table, trusted, detector.threshold)

    key = options.method, repr(detector.get_params()), reference and reference.key
    return work.once(key, fit)
