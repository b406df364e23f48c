"""Which columns a table is judged by: all but those that would hide its wrong labels.

A column that the user gave a role is never left out.
"""

from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.base import LEFT_OUT_FOR, Screening
from gx_label_noise.naming import option
from gx_label_noise.wording import name_some


def screen(table: Table) -> Screening:
    return table.once("screening", _screened, table)


def _screened(table: Table) -> Screening:
    training, screening = table.training, Screening()
    with one_blas_thread():
        copies = [] if table.has_only_probabilities else table.kind.copies(training)
        if copies := [name for name in copies if name not in table.layout.roles]:
            message = (
                f"Left out as a leak: {name_some(copies)} gives away the label, or some of its classes, wrong labels "
                f"included. If it is a real feature, give it a role in {option('roles')} to keep it."
            )
            screening = Screening(dict.fromkeys(copies, LEFT_OUT_FOR["leak"])).noting(
                "leak", message
            )
        if len(copies) == len(table.features):
            return screening
        return table.kind.screen(training, screening, table.settings)


def columns_to_ignore(table: Table) -> Screening:
    """The screening for checks that need no model. They use every column where it would leave none."""
    try:
        screening = screen(table)
    except LabelAuditError:
        return Screening()
    if all(column.name in screening.left_out for column in table.features):
        message = (
            f"Possible leak: {name_some(list(screening.left_out))} gives the label away, and there is "
            "no other feature."
        )
        return Screening().noting("leak", message)
    return screening
