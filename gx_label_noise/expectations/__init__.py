"""The expectations and the checkpoint action. Importing this module registers them with Great Expectations."""

from gx_label_noise.expectations.action import WriteLabelReportAction
from gx_label_noise.expectations.alerts import (
    LabelEmailRenderer,
    LabelSlackRenderer,
    LabelTeamsRenderer,
)
from gx_label_noise.expectations.of_evidence import (
    ExpectColumnLabelNoiseToNotRise,
    ExpectColumnLabelsToAgreeWithReference,
    ExpectColumnLabelsToPassSpotCheck,
    ExpectColumnVotesToAgree,
)
from gx_label_noise.expectations.of_features import (
    ExpectColumnLabelNoiseRateToBeBetween,
    ExpectColumnLabelsToBeSeparable,
    ExpectColumnLabelsToNotBeSuspicious,
    ExpectColumnLabelsToNotConflict,
)

__all__ = [
    "ExpectColumnLabelNoiseRateToBeBetween",
    "ExpectColumnLabelNoiseToNotRise",
    "ExpectColumnLabelsToAgreeWithReference",
    "ExpectColumnLabelsToBeSeparable",
    "ExpectColumnLabelsToNotBeSuspicious",
    "ExpectColumnLabelsToNotConflict",
    "ExpectColumnLabelsToPassSpotCheck",
    "ExpectColumnVotesToAgree",
    "LabelEmailRenderer",
    "LabelSlackRenderer",
    "LabelTeamsRenderer",
    "WriteLabelReportAction",
]
