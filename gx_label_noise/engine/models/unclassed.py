"""What the models of numbers and of tags share."""

from collections.abc import Hashable

from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.naming import option
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import name_some

MIN_ROWS = 30


def without_leaks(
    table: Table, copies: list[Hashable]
) -> tuple[Encoder, dict[Hashable, str], list[Finding]]:
    """The encoder without the columns that copy the label, the reasons, and a finding."""
    leaks = [name for name in copies if name not in table.layout.roles]
    if not leaks:
        return table.encoder, {}, []
    message = (
        f"Left out as a leak: {name_some(leaks)} copies the label, wrong labels included. If it is a real "
        f"feature, give it a role in {option('roles')} to keep it."
    )
    if len(leaks) == len(table.features):
        raise LabelAuditError(f"There is no usable feature. {message}", "leak")
    reasons = dict.fromkeys(leaks, "a leak: it gives the label away")
    return table.encoder.without(leaks), reasons, [Finding("leak", message)]
