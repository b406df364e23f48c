"""The expectations and the checkpoint action. Importing this module registers them with Great Expectations."""

from gx_label_noise.expectations.action import WriteLabelReportAction
from gx_label_noise.expectations.agree_with_reference import ExpectColumnLabelsToAgreeWithReference
from gx_label_noise.expectations.alerts import (
    LabelEmailRenderer,
    LabelSlackRenderer,
    LabelTeamsRenderer,
)
from gx_label_noise.expectations.noise_rate import ExpectColumnLabelNoiseRateToBeBetween
from gx_label_noise.expectations.not_conflict import ExpectColumnLabelsToNotConflict
from gx_label_noise.expectations.not_rise import ExpectColumnLabelNoiseToNotRise
from gx_label_noise.expectations.not_suspicious import ExpectColumnLabelsToNotBeSuspicious
from gx_label_noise.expectations.pass_spot_check import ExpectColumnLabelsToPassSpotCheck
from gx_label_noise.expectations.separable import ExpectColumnLabelsToBeSeparable
from gx_label_noise.expectations.votes_agree import ExpectColumnVotesToAgree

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
