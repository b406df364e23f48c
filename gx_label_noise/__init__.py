"""Assert the quality of training labels in Great Expectations.

Importing this package registers its expectations, whether Great Expectations is imported before or
after it, without loading Great Expectations itself.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.version import __version__

if TYPE_CHECKING:
    from gx_label_noise.api.audit import Audit, audit_labels
    from gx_label_noise.api.corrections import apply_review
    from gx_label_noise.api.fitting import FittedReference, fit_reference
    from gx_label_noise.api.history import judge_history, read_history
    from gx_label_noise.api.proof import Proof
    from gx_label_noise.api.spark import score_spark_frame
    from gx_label_noise.api.spot_check import draw_spot_check, judge_spot_check
    from gx_label_noise.api.votes import Crowd, audit_votes
    from gx_label_noise.expectations.suggest import suggest_suite
    from gx_label_noise.results.period import Period
    from gx_label_noise.results.result import AuditResult
    from gx_label_noise.results.verdict import Verdict

# Loaded on first use, so that the command line starts at once.
_LAZY = {
    "Audit": "api.audit",
    "AuditResult": "results.result",
    "FittedReference": "api.fitting",
    "fit_reference": "api.fitting",
    "read_history": "api.history",
    "judge_history": "api.history",
    "Period": "results.period",
    "Crowd": "api.votes",
    "audit_votes": "api.votes",
    "Proof": "api.proof",
    "Verdict": "results.verdict",
    "draw_spot_check": "api.spot_check",
    "judge_spot_check": "api.spot_check",
    "audit_labels": "api.audit",
    "score_spark_frame": "api.spark",
    "apply_review": "api.corrections",
    "suggest_suite": "expectations.suggest",
}

__all__ = [
    "Audit",
    "AuditResult",
    "Crowd",
    "FittedReference",
    "LabelAuditError",
    "Period",
    "Proof",
    "Verdict",
    "__version__",
    "apply_review",
    "audit_labels",
    "audit_votes",
    "draw_spot_check",
    "fit_reference",
    "judge_history",
    "judge_spot_check",
    "read_history",
    "score_spark_frame",
    "suggest_suite",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


wrapt.register_post_import_hook(
    lambda _: import_module(f"{__name__}.expectations"), "great_expectations"
)
