"""`audit_labels` and `Audit`: one table's labels, examined on demand."""

import html
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from gx_label_noise.choices import BOUNDS
from gx_label_noise.detectors import ConsensusDetector, NoiseRate, Separability
from gx_label_noise.errors import LabelAuditError, import_extra, require_choice
from gx_label_noise.report import summary, verdict
from gx_label_noise.sources.files import read_like
from gx_label_noise.sources.local import FrameSource
from gx_label_noise.sources.output import write_text
from gx_label_noise.sources.review_file import read_review, write_review
from gx_label_noise.tables.assessment import Assessment, require_assessed
from gx_label_noise.tables.findings import Finding, small_class_findings
from gx_label_noise.tables.layout import find_column
from gx_label_noise.tables.methods import make_detector, scorer_for
from gx_label_noise.tables.options import (
    MAX_NOISE_RATE,
    CheckOptions,
    Names,
    TableOptions,
    as_names,
    require_share,
)
from gx_label_noise.tables.reference import ReferenceScorer, reference_table
from gx_label_noise.tables.review import Review, review_sheet
from gx_label_noise.tables.scoring import Scorer
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.structure import separability_of
from gx_label_noise.tables.table import Table
from gx_label_noise.tables.tally import MAX_LISTED, Counting

if TYPE_CHECKING:
    from gx_label_noise.report.page import Outcome

Path = str | PathLike[str]


class Audit:
    """What `audit_labels` found. Each result is computed when it is first asked for, and once."""

    def __init__(
        self,
        table: Table,
        check: CheckOptions,
        reference: Source | Path | None = None,
        review: Path | None = None,
    ) -> None:
        self._table, self._check, self._reference = table, check, reference
        make_detector(table.options, check)  # refuses unknown parameters before any work
        layout = table.layout
        self._by = None if check.by is None else find_column(check.by, layout.read, "by")
        self._review: Review | None = None if review is None else read_review(review, table)
        if reference is not None and check.method != "consensus":
            raise LabelAuditError(
                "A reference is judged by the consensus method; leave method out."
            )
        if reference is None:
            counts = table.sample.class_counts
            judged = sum(counts[value] for value in table.classes.values)
            self._require_assessed(judged, table.findings + small_class_findings(counts))

    def _require_assessed(self, n_assessed: int, findings: list[Finding]) -> None:
        require_assessed(
            n_assessed, self._table.sample.n_rows, self._check.max_unassessed, findings
        )

    def _scorer(self, check: CheckOptions) -> Scorer:
        table, reference = self._table, self._reference
        if reference is None:
            return scorer_for(table, check)
        detector = make_detector(table.options, check)
        assert isinstance(detector, ConsensusDetector)

        def fit() -> Scorer:
            source = (
                reference
                if isinstance(reference, Source)
                else FrameSource(read_like(reference, table))
            )
            return ReferenceScorer(table, reference_table(table, source), detector)

        name = reference if isinstance(reference, Source) else str(reference)
        return table.once(("reference", name, repr(detector)), fit)

    def _counting(self, check: CheckOptions) -> Counting:
        table, scorer = self._table, self._scorer(check)
        threshold = scorer.threshold if check.threshold is None else check.threshold
        by = None if self._by == table.layout.label else self._by
        most = None if table.source.has_index else MAX_LISTED
        if self._review is not None:
            self._review.require_classes([*table.sample.class_counts, *scorer.classes.values])
        return Counting(
            scorer, table.layout, threshold, by, self._review, table.listed_columns, most
        )

    def _assess(self, check: CheckOptions) -> Assessment:
        counting = self._counting(check)
        key = counting.scorer, counting.threshold, counting.by, counting.review
        found = self._table.once(key, lambda: Assessment(self._table, counting))
        self._require_assessed(found.n_assessed, found.findings)
        if self._review is not None:
            self._review.require_matched(
                found.tally.reviewed, allow_unknown=check.allow_unknown_ids
            )
        return found

    @cached_property
    def _assessment(self) -> Assessment:
        return self._assess(self._check)

    @cached_property
    def _consensus(self) -> Assessment:
        """Rates always come from the default method, whose scores are probabilities."""
        if self._check.method == "consensus":
            return self._assessment
        return self._assess(
            replace(self._check, method="consensus", method_params=None, threshold=None)
        )

    def _require_known(self) -> None:
        """For gates: refuse a verdict when the features say nothing about the label."""
        self._consensus.scorer.require_known()

    @cached_property
    def rows(self) -> pd.DataFrame:
        """label, suggested_label, score and status, in the frame's own index and order."""
        return self._assessment.rows()

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The suspect rows, worst first, with id and shown columns after the columns of `rows`."""
        return self._assessment.suspects.to_frame(self._table.listed_columns)

    @property
    def noise_rate(self) -> NoiseRate:
        """The estimated share of wrong labels: `.estimate`, `.low`, `.high` and `.known`."""
        return self._consensus.noise_rate

    @property
    def class_rates(self) -> pd.DataFrame:
        """For the rows given each label: rows, suspects, and the noise rate's estimate, low and high."""
        return self._consensus.class_rates

    @property
    def segment_rates(self) -> pd.DataFrame:
        """The same for each value of `by`."""
        return (
            self.class_rates
            if self._by == self._table.layout.label
            else self._consensus.segment_rates
        )

    @property
    def confusions(self) -> pd.DataFrame:
        """label, suggested_label, and the number of rows estimated to be so mislabelled."""
        return self._consensus.confusions

    @property
    def separability(self) -> Separability:
        """The cut edge weight J/(I+J) and its test against random labels."""
        return separability_of(self._table, self._check)

    @property
    def columns(self) -> pd.DataFrame:
        """For each column but the label: its role, whether it was used, and if not, the reason."""
        found = self._assessment.columns
        index = pd.Index([column.name for column in found], dtype=object, tupleize_cols=False)
        cells = [(column.role, column.reason is None, column.reason) for column in found]
        return pd.DataFrame(cells, index, ["role", "used", "reason"])

    @property
    def findings(self) -> list[Finding]:
        """Notes on the table, such as leaks and likely misspelt classes, each a kind and a message."""
        return self._assessment.findings

    def _summary(self, *, with_suspects: bool) -> dict[str, Any]:
        parts = self._assessment, self._consensus, self.separability
        return summary.whole(self._check, *parts, with_suspects=with_suspects)

    def to_dict(self) -> dict[str, Any]:
        """Every result as plain JSON values; see docs/formats.md."""
        return self._summary(with_suspects=True)

    def _page(self, outcome: "Outcome") -> str:
        from gx_label_noise.report import page

        label = str(self._table.layout.label)
        return page.render(label, outcome, self._summary(with_suspects=False), self._assessment)

    def to_html(
        self,
        path: Path | None = None,
        *,
        max_noise_rate: float = MAX_NOISE_RATE,
        bound: str = BOUNDS[0],
    ) -> str:
        """The report as one self-contained page, written to `path` if one is given.

        Its verdict compares the noise rate's `bound` ("estimate", "low" or "high") with the limit.
        """
        from gx_label_noise.report.page import Outcome  # matplotlib is slow to import

        require_share("max_noise_rate", max_noise_rate)
        require_choice("bound", bound, BOUNDS)
        decided = verdict.decide(
            summary.of_rates(self._consensus, self._by), max_noise_rate, bound=bound
        )
        outcome = Outcome(decided["passed"], [verdict.explanation(decided)], max_noise_rate)
        page = self._page(outcome if self.noise_rate.known else Outcome(None, []))
        if path is not None:
            write_text(page, path)
        return page

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and the notebook's stay apart."""
        style = "width:100%;height:760px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def _export(self, path: Path, shown: Sequence[Hashable]) -> None:
        table, suspects = self._table, self._assessment.suspects
        if unread := [name for name in shown if name not in table.listed_columns]:
            suspects = suspects.with_columns(table.origin, table.layout.ids, unread)
        write_review(review_sheet(suspects, table.layout.ids, shown, named=table.names_rows), path)

    def export_suspects(self, path: Path) -> None:
        """Write every suspect to a .csv or .xlsx review file. One with decisions is never overwritten."""
        self._export(path, self._table.layout.carried)

    def __repr__(self) -> str:
        layout, rows = self._table.layout, self._table.sample.n_rows
        return f"<Audit of {layout.label!r}: {rows:,} rows, method {self._check.method!r}>"


def open_table(
    source: Source, options: TableOptions, by: Hashable | None, carried: Names = None
) -> Table:
    """The table that an audit with this `by` reads: that column is carried, and never a feature."""
    segments = () if by is None else (by,)
    options = replace(options, exclude_columns=(*as_names(options.exclude_columns), *segments))
    return Table(source, options, (*as_names(carried), *segments))


def audit_labels(
    frame: pd.DataFrame,
    label: Hashable,
    feature_columns: Names = None,
    *,
    exclude_columns: Names = None,
    id_columns: Names = None,
    group_column: Hashable | None = None,
    by: Hashable | None = None,
    show_columns: Names = None,
    roles: Mapping[Any, str] | None = None,
    probability_columns: Mapping[Any, Hashable] | None = None,
    method: str = CheckOptions.method,
    method_params: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    graph: str = CheckOptions.graph,
    weights: str = CheckOptions.weights,
    separability_params: Mapping[str, Any] | None = None,
    reference: pd.DataFrame | Path | None = None,
    review: Path | None = None,
    allow_unknown_ids: bool = CheckOptions.allow_unknown_ids,
    max_unassessed: float = CheckOptions.max_unassessed,
    max_fit_rows: int = TableOptions.max_fit_rows,
    random_state: int = TableOptions.random_state,
    n_jobs: int | None = None,
) -> Audit:
    """Examine the labels in column `label` of a raw table. The table is never changed.

    Args:
        feature_columns: By default, every usable column.
        exclude_columns, id_columns, group_column, by: Never features. Ids name the rows; rows of a
            group never vouch for each other; `by` gives a noise rate for each of its values.
        show_columns: Put beside each row in `suspects` and in the review file.
        roles: Column to role, in place of the role that would be inferred.
        probability_columns: Class to the column of its out-of-sample probability, as one more view.
        method, method_params: "consensus", "cut_edge", "relaxation" or "margin", and the
            parameters of its detector.
        threshold: Scores above it are suspect. By default 0.5, and 0.75 for "cut_edge".
        graph, weights, separability_params: See `detectors.separability`.
        reference: A trusted table, or its file, to judge the labels by.
        review, allow_unknown_ids: A review file, whose confirmed rows are trusted, and whether it
            may list rows that the table lacks.
        max_unassessed: The largest share of rows that may go unassessed.
        max_fit_rows: Larger tables are fitted on a sample of this size. Every row is scored.
        n_jobs: Threads; None uses every core.

    Raises:
        LabelAuditError: The labels could not be checked.

    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).frame
    >>> wine.loc[10, "target"] = 2
    >>> audit_labels(wine, "target").suspects[["label", "suggested_label"]]
        label  suggested_label
    10      2                0
    """
    options = TableOptions(
        label, feature_columns, exclude_columns, id_columns, group_column,
        roles, probability_columns, max_fit_rows, random_state, n_jobs,
    )  # fmt: skip
    check = CheckOptions(
        method, method_params, threshold, graph, weights, separability_params,
        by, max_unassessed, allow_unknown_ids,
    )  # fmt: skip
    table = open_table(
        frame if isinstance(frame, Source) else FrameSource(frame), options, by, show_columns
    )
    trusted = FrameSource(reference.copy()) if isinstance(reference, pd.DataFrame) else reference
    return Audit(table, check, trusted, review)


def score_spark_frame(frame: Any, label: str, *, prefix: str = "", **options: Any) -> Any:
    """A Spark DataFrame with the columns suggested_label, score and status added, each after `prefix`.

    The model is fitted now, on a sample; rows are scored on the executors when the result is used.
    `options` are those of `audit_labels`.
    """
    if not isinstance(frame, import_extra("pyspark.sql", "spark", "score_spark_frame").DataFrame):
        raise LabelAuditError(
            f"Expected a Spark DataFrame; got {type(frame).__name__}. Use audit_labels."
        )
    from gx_label_noise.sources.spark import SparkSource

    audit = audit_labels(SparkSource(frame), label, **options)
    counting = audit._counting(audit._check)
    counting.scorer.require_known()
    return SparkSource(frame, counting.layout.read).scored(counting, prefix)
