"""`audit_labels` and `Audit`: one table's labels, examined on demand."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd
import scipy.stats  # noqa: F401  Deep in scikit-learn's imports, it loads 0.4 s slower on CPython 3.11.

from gx_label_noise.audit import summary
from gx_label_noise.audit.conflicts import numbered_copies
from gx_label_noise.audit.graphs import separability_of
from gx_label_noise.audit.model import grader_for, require_fitting_options, reviews_for
from gx_label_noise.audit.neighbourhoods import export_suspects
from gx_label_noise.audit.random_review import ReviewedRows, source_of_rates
from gx_label_noise.audit.reference import FittedReference, trusted_for
from gx_label_noise.audit.rule import cannot_tell, decide, sections_for
from gx_label_noise.audit.sample import Samples
from gx_label_noise.audit.screening import screen_columns
from gx_label_noise.audit.steps import fit_model, run_steps
from gx_label_noise.audit.summary import result_of
from gx_label_noise.audit.totals import Totals
from gx_label_noise.data.arrow import source_of
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.output import REPORT, Output
from gx_label_noise.data.shapes import shaped_for
from gx_label_noise.data.source import FrameSource, Source
from gx_label_noise.declaring import accepts, declared, takes
from gx_label_noise.detectors.cut_weight import Separability
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.errors import LabelAuditError, import_extra, require_choice, require_whole
from gx_label_noise.findings import Finding, messages
from gx_label_noise.history.runs import add_run
from gx_label_noise.kinds.opening import as_given, is_spark_frame
from gx_label_noise.options import Day, Limits, Options, Path
from gx_label_noise.report.words import framed
from gx_label_noise.results.result import AuditResult, Check, Verdict, new_record, unchecked
from gx_label_noise.results.sections import KEPT_ROWS, Basis
from gx_label_noise.review.shares import shares_frame
from gx_label_noise.review.sheet import QUEUE_COLUMNS
from gx_label_noise.review.spot_check import judge_spot_check
from gx_label_noise.wording import name_some

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Audit:
    """What `audit_labels` found. Each result is computed when it is first asked for, and once."""

    def __init__(self, source: Source, options: Options, samples: Samples | None = None) -> None:
        """`samples` are those of other checks on the same batch."""
        # The audit must not see the caller's later edits.
        if isinstance(options.reference, pd.DataFrame):
            options = replace(options, reference=FrameSource(options.reference.copy()))
        elif not isinstance(options.reference, str | PathLike | FittedReference | None):
            options = replace(options, reference=source_of(options.reference))
        self.source = shaped_for(source, options)
        self.options = options
        self.samples = samples or Samples()
        self.sample = self.samples.take(self.source, options)
        self.created = datetime.now(timezone.utc)
        read = self.sample.layout.read
        self.by = None if options.by is None else find_column(options.by, read, "by")
        self.basis: Basis = "features" if options.reference is None else "reference"
        self.reviews = reviews_for(self.sample, options)
        require_fitting_options(self.sample.kind, options)

    @cached_property
    def scored(self) -> Totals:
        """By the chosen method."""
        return run_steps(self, self.options)

    @cached_property
    def ranked(self) -> Totals:
        """By the default method, whose scores are probabilities."""
        if self.options.method == Options.method:
            return self.scored
        default = replace(self.options, method=Options.method, method_params=None, threshold=None)
        return run_steps(self, default)

    @cached_property
    def rated(self) -> Totals:
        """The same, without the evidence that may only rank rows. The errors that it shows still count."""
        totals = run_steps(self, self.ranked.options, for_rates=True)
        return totals.knowing(self.ranked.tally.n_rejected)

    @cached_property
    def rates(self) -> Totals | ReviewedRows:
        """What gives the rates: a random review, or else the model."""
        return source_of_rates(self.rated, self.by)

    @takes(Limits)
    def verdict(self, limits: Limits) -> Verdict:
        """Whether the labels keep the limits. What is undecided or cannot be checked is no error."""
        try:
            return decide(result_of(self, sections_for(limits)), limits)
        except LabelAuditError as error:
            return unchecked(error.code, str(error), self.basis)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """label, suggested_label, score and status, in the frame's own index and order."""
        return self.scored.rows()

    @property
    def sample_weight(self) -> pd.Series:
        """For training: the chance that each label is right, in the frame's own index and order.

        A row with no label weighs 0, and one that could not be assessed weighs 1.
        """
        is_labelled = self.sample.layout.kind.is_present(self.rows["label"])
        return ((1 - self.rows["score"]).fillna(1) * is_labelled).rename("sample_weight")

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The suspect rows, worst first, with id and shown columns after the columns of `rows`."""
        return self.scored.suspects.to_frame(self.sample.layout.listed)

    @cached_property
    def review_queue(self) -> pd.DataFrame:
        """Every assessed row, worst first, with its likeliest other class as alternative_label."""
        columns = self.sample.layout.listed
        return self.scored.queue(None, columns).to_frame(columns, QUEUE_COLUMNS)

    @property
    def noise_rate(self) -> NoiseRate:
        """The estimated share of wrong labels: `.estimate`, `.low`, `.high`, `.known` and `.ceiling`."""
        return self.rates.noise_rate

    @property
    def class_rates(self) -> pd.DataFrame:
        """For the rows given each label: rows, suspects, and the noise rate's estimate, low, high and ceiling."""
        return self.rates.class_rates

    @property
    def segment_rates(self) -> pd.DataFrame:
        """The same for each value of `by`."""
        if self.by == self.sample.layout.label:
            return self.class_rates
        return self.rates.segment_rates

    @property
    def confusions(self) -> pd.DataFrame:
        """label, suggested_label, and the number of rows estimated to be so mislabelled."""
        return self.rates.confusions

    @property
    def true_class_shares(self) -> pd.DataFrame:
        """By a random review or a spot check: each class's given share, and its true estimate, low and high."""
        if isinstance(self.rates, ReviewedRows):
            return shares_frame(self.rates.true_classes)
        for doubt in self.rates.doubts:
            raise LabelAuditError(doubt.why, doubt.code)
        if not self.reviews or any(review.draw is None for review in self.reviews):
            return shares_frame(None)
        options = self.options
        label, review, ids = options.label, options.review, options.id_columns
        return judge_spot_check(self.source, label, review, id_columns=ids).true_class_shares

    @property
    def progress(self) -> pd.DataFrame:
        """For each review, in the order given: the rows that were reviewed, and those that were wrong."""
        rounds = map(vars, summary.rounds_of(self.scored))
        return pd.DataFrame(rounds, columns=["review", "reviewed", "wrong"]).set_index("review")

    def expected_finds(self, n_rows: int = summary.NEXT_ROWS) -> float:
        """The wrong labels to expect among the next `n_rows` rows of the queue that nobody has reviewed."""
        require_whole("n_rows", n_rows, 1)
        return summary.progress_of(self.ranked, n_rows).expected_finds

    @property
    def separability(self) -> Separability:
        """The cut edge weight J/(I+J) and its test against random labels."""
        return separability_of(self.sample, self.options)

    @cached_property
    def near_copies(self) -> pd.Series:
        """For each row whose features repeat exactly or nearly: its group, from 1, largest first."""
        return numbered_copies(self.sample)

    @property
    def columns(self) -> pd.DataFrame:
        """For each column but the label: its role, whether it was used, and if not, the reason."""
        found = self.scored.columns
        index = pd.Index([column.name for column in found], dtype=object, tupleize_cols=False)
        cells = [(column.role, column.reason is None, column.reason) for column in found]
        return pd.DataFrame(cells, index, ["role", "used", "reason"])

    @property
    def findings(self) -> list[Finding]:
        """Notes on the table, such as leaks and likely misspelt classes, each a kind and a message."""
        return self.scored.findings

    @cached_property
    def result(self) -> AuditResult:
        """All of the above but `rows`, frozen and apart from the table."""
        return result_of(self, summary.STORED)

    def to_dict(self) -> dict[str, Any]:
        """`result` as plain JSON values; see docs/formats.md."""
        return self.result.to_dict()

    def to_html(
        self,
        path: Path | None = None,
        *,
        max_noise_rate: float | None = Limits.max_noise_rate,
        bound: str = Limits.bound,
    ) -> str:
        """The report as one self-contained page, written to `path` if one is given."""
        verdict = self.verdict(max_noise_rate, bound)
        page = report_on([Check(replace(result_of(self, {"scores"}), verdict=verdict), audit=self)])
        if path is not None:
            Output(path, REPORT, [self.sample.origin.place]).write_text(page)
        return page

    def to_history(
        self,
        folder: Path,
        *,
        batch_date: Day | None = None,
        max_noise_rate: float | None = Limits.max_noise_rate,
        bound: str = Limits.bound,
    ) -> None:
        """Keep the result and its verdict. It replaces any earlier check of the same batch."""
        verdict, options = self.verdict(max_noise_rate, bound), self.options
        try:
            result = result_of(self, {"scores", "rates", "suspects"}, KEPT_ROWS)
        except LabelAuditError:
            result = AuditResult(record=new_record(options.label, options.data_name))
        add_run(folder, replace(result, verdict=verdict).dated(batch_date or options.batch_date))

    def plot(self, name: str, *, max_noise_rate: float | None = None) -> "Figure":
        """One chart of the report, as a matplotlib figure that a notebook shows.

        Args:
            name: "classes", "segments", "confusions", "scores", "separability", "map", or for
                numbers "expected".
            max_noise_rate: A limit to draw beside the rates.
        """
        from gx_label_noise.report import charts

        require_choice("name", name, summary.PLOTS)
        result = result_of(self, {summary.PLOTS[name], "scores"})
        drawn = charts.of_result(result, max_noise_rate, only=name)
        if name not in drawn:
            raise LabelAuditError(
                f"There is no {name!r} to plot. Segments need by, confusions need wrong labels, "
                "rates need features that say something about the label, and expected values need numbers."
            )
        return drawn[name]

    def export_suspects(self, path: Path, *, top: int | None = None) -> None:
        """Write every suspect, or the `top` worst rows, for review.

        `path` is a .csv, .xlsx, .parquet or .jsonl file, which is never overwritten once it holds
        decisions; an .html page that saves such a file; or a .json file of tasks for Label Studio.
        """
        export_suspects(self.scored, self.options, self.sample.layout.carried, path, top)

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    def __repr__(self) -> str:
        label, n_rows = self.sample.layout.label, self.sample.census.n_rows
        return f"<Audit of {label!r}: {n_rows:,} rows, method {self.options.method!r}>"


@takes(Options)
def audit_labels(frame: Any, options: Options) -> Audit:
    """Examine the labels of a raw table. The table is never changed.

    Args:
        frame: A pandas or Polars frame, an Arrow table or dataset, a DuckDB relation, or the path of a
            file or of a folder of images.
        label: Its column of labels.

    Returns:
        The audit. Each of its results is computed when it is first asked for.

    Raises:
        LabelAuditError: The labels could not be checked.

    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).frame
    >>> wine.loc[10, "target"] = 2
    >>> audit_labels(wine, "target").suspects[["label", "suggested_label"]]
        label  suggested_label
    10      2                0
    """
    return open_audit(frame, options)


def open_audit(table: Any, options: Options) -> Audit:
    """Refuses at once what the labels alone show cannot be checked."""
    source = as_given(table, options) if isinstance(table, str | PathLike) else source_of(table)
    audit = Audit(source, options)
    audit.sample.require_enough_labels(options.max_unassessed)
    return audit


def report_on(
    checks: Sequence[Check], notes: Sequence[str] = (), about: Check | None = None
) -> str:
    """The HTML report. Below the verdicts, it draws the audit of the check that it is `about`: by default the first."""
    from gx_label_noise.report import page  # matplotlib is slow to import

    about = about or checks[0]
    if about.audit is None:
        return page.render(checks, notes=notes)
    try:
        result = result_of(about.audit, summary.DRAWN)
    except LabelAuditError as error:  # a separability check can pass where rows cannot be scored
        return page.render(checks, notes=[*notes, str(error)])
    notes = [*notes, *messages(about.result.record.findings, "not_run")]
    if messages(result.record.findings, "uneven_errors") and about.audit.basis == "features":
        notes = [*notes, *screen_columns(about.audit.sample).quoted]
    return page.render(checks, replace(result, verdict=about.verdict), notes)


@accepts(*declared(Options))
def score_spark_frame(frame: Any, label: str, *, prefix: str = "", **options: Any) -> Any:
    """Score a Spark DataFrame's labels where its rows are. The model is fitted now, on a sample.

    Args:
        frame, label: The DataFrame, and its column of labels.
        prefix: Put before the name of each new column.

    Returns:
        The DataFrame with the columns suggested_label, score and status, computed when it is used.

    >>> from sklearn.datasets import load_iris
    >>> from pyspark.sql import SparkSession
    >>> iris = SparkSession.builder.getOrCreate().createDataFrame(load_iris(as_frame=True).frame)
    >>> score_spark_frame(iris, "target").columns[-3:]
    ['suggested_label', 'score', 'status']
    """
    import_extra("pyspark.sql", "spark", "score_spark_frame")
    if not is_spark_frame(frame):
        raise LabelAuditError(
            f"Expected a Spark DataFrame; got {type(frame).__name__}. Use audit_labels."
        )
    from gx_label_noise.data.spark import SparkSource

    audit = open_audit(SparkSource(frame), Options(label, **options))
    sample, layout = audit.sample, audit.sample.layout
    if made := [name for name in layout.read if name not in frame.columns]:
        raise LabelAuditError(
            f"score_spark_frame needs plain columns, and {name_some(made)} is made from others. "
            "Add it with withColumn, or check the frame with an expectation."
        )
    basis = trusted_for(sample, audit.options) or screen_columns(sample)
    model = fit_model(sample, basis, audit.options)
    if audit.options.method == Options.method and not model.judge.noise_rate.known:
        reason = cannot_tell(label, model.findings)
        raise LabelAuditError(reason.message, reason.code)
    grades_of = grader_for(sample, model, audit.options).frame
    return SparkSource(frame, layout.read).graded(layout, grades_of, prefix)
