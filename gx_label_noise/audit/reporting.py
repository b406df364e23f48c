"""The HTML report on some checks."""

import html
from collections.abc import Sequence
from dataclasses import replace

from gx_label_noise.audit.examination import Examination
from gx_label_noise.audit.summary import DRAWN, result_of
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.results.findings import messages
from gx_label_noise.results.result import Check


def report_on(
    checks: Sequence[Check],
    examination: Examination | None,
    notes: Sequence[str] = (),
    about: Check | None = None,
) -> str:
    """Below the verdicts it draws `examination`, which is that of the check that it is `about`."""
    from gx_label_noise.report import page  # matplotlib is slow to import

    if examination is None:
        return page.render(checks, notes=notes)
    try:
        result = result_of(examination, DRAWN)
    except LabelAuditError as error:  # a separability check can pass where rows cannot be scored
        return page.render(checks, notes=[*notes, str(error)])
    if messages(result.record.findings, "uneven_errors"):
        notes = [*notes, *examination.screening.quoted]
    return page.render(checks, replace(result, verdict=(about or checks[0]).verdict), notes)


def framed(page: str) -> str:
    """For a notebook: in a frame of its own, so that their styles stay apart."""
    style = "width:100%;height:760px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
