"""`audit_labels` and `Audit`: one table's labels, examined on demand."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from gx_label_noise.audit.examination import Examination
from gx_label_noise.audit.export import export_suspects
from gx_label_noise.audit.opening import open_table
from gx_label_noise.audit.reporting import framed, report_on
from gx_label_noise.audit.rule import decide, sections_for
from gx_label_noise.audit.summary import STORED, result_of
from gx_label_noise.data.output import REPORT, Output
from gx_label_noise.declaring import takes
from gx_label_noise.detectors.cut_weight import Separability
from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.errors import LabelAuditError, require_choice, require_whole
from gx_label_noise.history.runs import add_run
from gx_label_noise.options import Day, Limits, Options, Path
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.result import AuditResult, Check, Section, bare_record
from gx_label_noise.results.verdict import Verdict, unchecked
from gx_label_noise.review.listing import QUEUE_COLUMNS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTS: dict[str, Section] = {
    **dict.fromkeys(["classes", "segments", "confusions"], "rates"),
    "scores": "scores",
    "separability": "separability",
    **dict.fromkeys(["map", "expected"], "neighbourhoods"),
}
"""Each chart, with the section of the result that it draws."""


class Audit:
    """What `audit_labels` found. Each result is computed when it is first asked for, and once."""

    def __init__(self, examination: Examination) -> None:
        self._examination = examination

    @takes(Limits)
    def verdict(self, limits: Limits) -> Verdict:
        """Whether the labels keep the limits. What is undecided or cannot be checked is no error."""
        try:
            return decide(result_of(self._examination, sections_for(limits)), limits)
        except LabelAuditError as error:
            return unchecked(error.code, str(error), self._examination.basis)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """label, suggested_label, score and status, in the frame's own index and order."""
        return self._examination.scored.rows()

    @property
    def sample_weight(self) -> pd.Series:
        """For training: the chance that each label is right, in the frame's own index and order.

        A row with no label weighs 0, and one that could not be assessed weighs 1.
        """
        is_labelled = self._examination.table.layout.format.is_present(self.rows["label"])
        return ((1 - self.rows["score"]).fillna(1) * is_labelled).rename("sample_weight")

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The suspect rows, worst first, with id and shown columns after the columns of `rows`."""
        return self._examination.scored.suspects.to_frame(self._examination.table.layout.listed)

    @cached_property
    def review_queue(self) -> pd.DataFrame:
        """Every assessed row, worst first, with its likeliest other class as alternative_label."""
        columns = self._examination.table.layout.listed
        return self._examination.scored.queue(None, columns).to_frame(columns, QUEUE_COLUMNS)

    @property
    def noise_rate(self) -> NoiseRate:
        """The estimated share of wrong labels: `.estimate`, `.low`, `.high`, `.known` and `.ceiling`."""
        return self._examination.rated.noise_rate

    @property
    def class_rates(self) -> pd.DataFrame:
        """For the rows given each label: rows, suspects, and the noise rate's estimate, low, high and ceiling."""
        return self._examination.rated.class_rates

    @property
    def segment_rates(self) -> pd.DataFrame:
        """The same for each value of `by`."""
        if self._examination.by == self._examination.table.layout.label:
            return self.class_rates
        return self._examination.rated.segment_rates

    @property
    def confusions(self) -> pd.DataFrame:
        """label, suggested_label, and the number of rows estimated to be so mislabelled."""
        return self._examination.rated.confusions

    @property
    def separability(self) -> Separability:
        """The cut edge weight J/(I+J) and its test against random labels."""
        return self._examination.separability

    @cached_property
    def near_copies(self) -> pd.Series:
        """For each row whose features repeat exactly or nearly: its group, from 1, largest first."""
        return self._examination.copies.numbered(self._examination.table)

    @property
    def columns(self) -> pd.DataFrame:
        """For each column but the label: its role, whether it was used, and if not, the reason."""
        found = self._examination.scored.columns
        index = pd.Index([column.name for column in found], dtype=object, tupleize_cols=False)
        cells = [(column.role, column.reason is None, column.reason) for column in found]
        return pd.DataFrame(cells, index, ["role", "used", "reason"])

    @property
    def findings(self) -> list[Finding]:
        """Notes on the table, such as leaks and likely misspelt classes, each a kind and a message."""
        return self._examination.scored.findings

    @cached_property
    def result(self) -> AuditResult:
        """All of the above but `rows`, frozen and apart from the table."""
        return result_of(self._examination, STORED)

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
        checks = [Check(replace(result_of(self._examination, {"scores"}), verdict=verdict))]
        page = report_on(checks, self._examination)
        if path is not None:
            Output(path, REPORT, [self._examination.table.origin.place]).write_text(page)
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
        verdict, options = self.verdict(max_noise_rate, bound), self._examination.options
        try:
            result = result_of(self._examination, {"scores", "rates", "suspects"})
        except LabelAuditError:
            result = AuditResult(record=bare_record(str(options.label), options.data_name))
        add_run(folder, replace(result, verdict=verdict).dated(batch_date or options.batch_date))

    def plot(self, name: str, *, max_noise_rate: float | None = None) -> "Figure":
        """One chart of the report, as a matplotlib figure that a notebook shows.

        Args:
            name: "classes", "segments", "confusions", "scores", "separability", "map", or for
                numbers "expected".
            max_noise_rate: A limit to draw beside the rates.
        """
        from gx_label_noise.report import charts

        require_choice("name", name, PLOTS)
        result = result_of(self._examination, {PLOTS[name], "scores"})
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
        if top is not None:
            require_whole("top", top, 1)
        export_suspects(self._examination, self._examination.table.layout.carried, path, top)

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    def __repr__(self) -> str:
        table, method = self._examination.table, self._examination.options.method
        return f"<Audit of {table.layout.label!r}: {table.census.n_rows:,} rows, method {method!r}>"


@takes(Options)
def audit_labels(frame: Any, options: Options) -> Audit:
    """Examine the labels in column `label` of a raw table. The table is never changed.

    It may be a pandas or Polars frame, an Arrow table or dataset, a DuckDB relation, or the path of
    a file or of a folder of images.

    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).frame
    >>> wine.loc[10, "target"] = 2
    >>> audit_labels(wine, "target").suspects[["label", "suggested_label"]]
        label  suggested_label
    10      2                0

    Raises:
        LabelAuditError: The labels could not be checked.
    """
    return Audit(open_table(frame, options))
