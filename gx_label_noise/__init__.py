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
    from gx_label_noise.audit import Audit, audit_labels

# Loaded on first use, so that the command line starts at once.
_LAZY = {"Audit": "audit", "audit_labels": "audit"}

__all__ = ["Audit", "LabelAuditError", "__version__", "audit_labels"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


wrapt.register_post_import_hook(
    lambda _: import_module(f"{__name__}.expectations"), "great_expectations"
)
