"""How to know an earlier page or summary of ours, whichever release wrote it."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from gx_label_noise.io.output import OutputKind

_FIRST_BYTES = 2000
"""A page's title comes within these."""
_PAGE = r"\s*<!DOCTYPE html>.*default-src 'none'.*<title>"
_STATE = "(Passed|Failed|Undecided|Could not check)"
_SEAL = "suggested"


def _starting(noun: str, pattern: str) -> OutputKind:
    def is_untouched(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern.encode(), file.read(_FIRST_BYTES), re.DOTALL))

    return OutputKind(noun, is_untouched)


NO_ROWS = "<!DOCTYPE html><title>Review</title><p>This run has no rows to review.</p>"
REPORT = _starting("report", f"{_PAGE}{_STATE}: labels in")
TREND = _starting("report on a history", f"{_PAGE}Label quality over time")
REVIEW_PAGE = _starting("review page", f"{_PAGE}Review: labels in|{NO_ROWS}")
SPOT_CHECK_PAGE = _starting("spot-check page", f"{_PAGE}Spot check: labels in")
JUNIT = _starting("JUnit file", r'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="gx-label-noise"')
MARKDOWN = _starting("Markdown summary", f"## {_STATE}: labels in")


def sealed(suite: dict[str, Any]) -> dict[str, Any]:
    """With a digest of itself, which shows whether a person has edited it since."""
    meta = {name: value for name, value in suite["meta"].items() if name != _SEAL}
    content = json.dumps(suite | {"meta": meta}, sort_keys=True).encode()
    return suite | {"meta": meta | {_SEAL: hashlib.sha256(content).hexdigest()[:16]}}


def _is_as_suggested(path: Path) -> bool:
    suite = json.loads(path.read_bytes())
    return bool(isinstance(suite["meta"], dict) and sealed(suite) == suite)


SUITE = OutputKind("suggested suite", _is_as_suggested)
