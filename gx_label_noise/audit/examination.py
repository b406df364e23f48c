"""One set of options applied to one table. Each part is computed when first asked for, and once."""

from collections.abc import Hashable
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property

from gx_label_noise.audit.conflicts import ConflictSearch, Copies, find_conflicts, find_copies
from gx_label_noise.audit.grading import Grader
from gx_label_noise.audit.graphs import separability_of
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.screening import Screening, columns_to_ignore
from gx_label_noise.audit.steps import assess, grader_of, make_detector, model_of
from gx_label_noise.audit.totals import Assessment
from gx_label_noise.audit.trusted import Reference
from gx_label_noise.data.classes import by_class, require_two_classes
from gx_label_noise.data.layout import find_column
from gx_label_noise.declaring import Names, as_names
from gx_label_noise.detectors.cut_weight import Separability
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.options import Options
from gx_label_noise.results.findings import UNASSESSED_KINDS, Finding, messages
from gx_label_noise.results.sections import Basis
from gx_label_noise.review.decisions import Decisions

_LEAST_GRAPH_ROWS = 20
"""The cut edge weight of a smaller batch is mostly chance, so a report leaves it out."""


def _require_options_for_the_kind(table: Table, options: Options) -> None:
    if options.method != Options.method:
        table.kind.require_classes_for(f"The {option('method')} {options.method!r}")
    if options.probability_columns:
        table.kind.require_classes_for(option("probability_columns"))
    if (options.method_params or {}).get("classifier") is not None:
        table.kind.require_classes_for("A classifier")


class Examination:
    """What an `Audit` and the expectations draw on."""

    def __init__(
        self,
        table: Table,
        options: Options,
        reference: Reference | None = None,
        decisions: Decisions | None = None,
    ) -> None:
        self.table, self.options = table, options
        self.reference, self.decisions = reference, decisions
        self.created = datetime.now(timezone.utc)
        read = self.table.layout.read
        self.by = None if options.by is None else find_column(options.by, read, "by")
        _require_options_for_the_kind(self.table, options)
        make_detector(options)  # refuses unknown parameters before any work
        if reference is not None and options.method != "consensus":
            raise LabelAuditError(
                f"A reference is judged by the consensus method; leave {option('method')} out."
            )

    @property
    def basis(self) -> Basis:
        return "features" if self.reference is None else "reference"

    def columns_named(self, names: Names) -> list[Hashable]:
        """The named columns and the segment column, spelled as in the table."""
        named = [find_column(name, self.table.layout.read, "shown") for name in as_names(names)]
        return list(as_names([*named, *([] if self.by is None else [self.by])]))

    def require_enough_labels(self) -> None:
        """Without a reference, only the table's own larger classes can be judged."""
        if self.reference is None:
            table = self.table
            findings = table.findings + table.kind.on_unjudgeable(table.census)
            self._require_assessed(table.kind.n_judgeable(table.census), findings)

    def _require_assessed(self, n_assessed: int, findings: list[Finding]) -> None:
        """Refuse a verdict that would rest on too little of the table."""
        n_rows, most = self.table.census.n_rows, self.options.max_unassessed
        if n_assessed == 0 or (n_rows - n_assessed) / n_rows > most:
            has_drifted = bool(messages(findings, "novel_rows", "unknown_classes"))
            advice = "Add such rows to the reference" if has_drifted else "Filter those rows out"
            reasons = " ".join(messages(findings, *UNASSESSED_KINDS))
            raise LabelAuditError(
                f"{n_rows - n_assessed:,} of {n_rows:,} rows are unassessed, more than {option('max_unassessed')} "
                f"({most:g}) allows. {reasons} {advice}, or raise {option('max_unassessed')}.",
                "unassessed",
            )

    def _assess(self, options: Options) -> Assessment:
        self.require_enough_labels()
        by = None if self.by == self.table.layout.label else self.by
        assessment = assess(self.table, options, self.reference, self.decisions, by)
        self._require_assessed(assessment.n_assessed, assessment.findings)
        if self.decisions is not None:
            rows_per_line = assessment.counts.rows_per_line
            self.decisions.require_matched(rows_per_line, allow_unknown=options.allow_unknown_ids)
        return assessment

    @property
    def grader(self) -> Grader:
        """The chosen method, fitted but not yet applied to the table."""
        self.require_enough_labels()
        model = model_of(self.table, self.options, self.reference)
        return grader_of(self.table, self.options, model, self.decisions)

    @cached_property
    def scored(self) -> Assessment:
        """By the chosen method."""
        return self._assess(self.options)

    @cached_property
    def rated(self) -> Assessment:
        """Rates always come from the default method, whose scores are probabilities."""
        if self.options.method == "consensus":
            return self.scored
        default = replace(self.options, method="consensus", method_params=None, threshold=None)
        return self._assess(default)

    @property
    def unjudged_parts(self) -> tuple[str, ...]:
        """The values of `by` with more unassessed rows than the table itself may have."""
        if self.by is None:
            return ()
        by_class = self.by == self.table.layout.label
        if by_class and not len(self.rated.model.judge.parts):
            self.table.kind.require_classes_for(f"The label as {option('by')}")
        shares = self.rated.unassessed_by_class if by_class else self.rated.unassessed_by_segment
        most = self.options.max_unassessed
        return tuple(
            name or "(missing)" for name, share in shares.items() if share > most or share == 1
        )

    @property
    def separability(self) -> Separability:
        self.table.kind.require_classes_for("The cut edge weight")
        self.require_enough_labels()
        self._require_assessed(self.table.n_graph_rows, self.table.findings)
        return separability_of(self.table, self.options)

    @property
    def conflicts(self) -> ConflictSearch:
        table = self.table
        require_two_classes(table.layout.label, by_class(table.census.class_counts))
        left_out, near = self.screening.left_out, self.options.near
        found = table.once(
            ("conflicts", near),
            lambda: find_conflicts(table, left_out, self.copies if near else None),
        )
        self._require_assessed(found.n_compared, table.findings + found.findings)
        return found

    @property
    def copies(self) -> Copies:
        return self.table.once("copies", lambda: find_copies(self.table, self.screening.left_out))

    @property
    def screening(self) -> Screening:
        """The columns that the graph and the conflicts leave out."""
        return columns_to_ignore(self.table)

    @property
    def has_a_graph(self) -> bool:
        """Not every kind of label has one, and a batch may have too few classes or features."""
        if self.reference is not None and self.table.census.n_rows < _LEAST_GRAPH_ROWS:
            return False
        try:
            self.table.kind.require_classes_for("A graph")
            return self.reference is None or self.separability is not None
        except LabelAuditError:
            return False
