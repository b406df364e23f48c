"""`fit_reference`: fit a trusted table once, to judge many batches."""

from collections.abc import Hashable
from typing import Any

from gx_label_noise.audit.model_file import MODEL, read_model, write_model
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.trusted import Reference, Trusted
from gx_label_noise.data.output import Output
from gx_label_noise.data.shaped import shaped_for
from gx_label_noise.declaring import declared
from gx_label_noise.errors import require_parameters
from gx_label_noise.kinds.opening import as_given
from gx_label_noise.options import Options, Path
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import count_of


class FittedReference:
    """A trusted table's model. Give it, or the path that it was saved to, as `reference`."""

    def __init__(self, trusted: Trusted, origin: Path | None = None) -> None:
        self._trusted, self._origin = trusted, origin

    @classmethod
    def load(cls, path: Path) -> "FittedReference":
        return cls(read_model(path))

    def save(self, path: Path) -> None:
        """The file holds the training rows in encoded form; see docs/formats.md."""
        write_model(self._trusted, Output(path, MODEL, [self._origin]))

    @property
    def findings(self) -> list[Finding]:
        """Notes on the trusted table."""
        return list(self._trusted.findings)

    def as_reference(self) -> Reference:
        """For the engine."""
        return Reference(self, lambda: self._trusted)

    def __repr__(self) -> str:
        found = self._trusted
        sizes = (
            count_of(found.n_fitted, "row"),
            count_of(len(found.recognised), "column"),
            *found.knowledge.sizes,
        )
        return f"A model of {found.label!r}, from {', '.join(sizes)}"


def fit_reference(frame: Any, label: Hashable, **options: Any) -> FittedReference:
    """Learn from a table whose labels are trusted.

    `options` are those of `audit_labels` that every expectation takes. Exclude any column that a
    batch will give as `by`.
    """
    require_parameters(
        "fit_reference", options, [each.name for each, _ in declared(Options, "table")]
    )
    given = Options(label, **options)
    table = Table(shaped_for(as_given(frame, given), given), given)
    return FittedReference(Trusted.fit(table, table.settings), table.origin.place)
