"""`audit_labels` and `Audit`: one table's labels, examined on demand."""

import html
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from gx_label_noise.api.declared import takes
from gx_label_noise.api.export import export_rows
from gx_label_noise.api.opening import open_table
from gx_label_noise.detectors import NoiseRate, Separability
from gx_label_noise.engine.examination import Examination
from gx_label_noise.engine.summary import DRAWN, STORED, result_of
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.output import write_text
from gx_label_noise.options import Limits, Options, Path
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.rule import decide, sections_for
from gx_label_noise.results.verdict import Verdict, unchecked


class Audit:
    """What `audit_labels` found. Each result is computed when it is first asked for, and once."""

    def __init__(self, examination: Examination) -> None:
        self._examination = examination

    @takes(Limits)
    def verdict(self, limits: Limits) -> Verdict:
        """Whether the labels keep the limits. What cannot be checked is "unchecked", not an error."""
        try:
            return decide(result_of(self._examination, sections_for(limits)), limits)
        except LabelAuditError as error:
            return unchecked(error.code, str(error), self._examination.basis)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """label, suggested_label, score and status, in the frame's own index and order."""
        return self._examination.scored.rows()

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The suspect rows, worst first, with id and shown columns after the columns of `rows`."""
        return self._examination.scored.suspects.to_frame(self._examination.table.layout.listed)

    @property
    def noise_rate(self) -> NoiseRate:
        """The estimated share of wrong labels: `.estimate`, `.low`, `.high` and `.known`."""
        return self._examination.rated.noise_rate

    @property
    def class_rates(self) -> pd.DataFrame:
        """For the rows given each label: rows, suspects, and the noise rate's estimate, low and high."""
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
        from gx_label_noise.report.page import Check, render  # matplotlib is slow to import

        verdict = self.verdict(max_noise_rate, bound)
        result = result_of(self._examination, DRAWN)
        page = render(result.record.label, [Check(verdict)], replace(result, verdict=verdict))
        if path is not None:
            write_text(page, path)
        return page

    def export_suspects(self, path: Path) -> None:
        """Write every suspect to a .csv or .xlsx review file. One with decisions is never overwritten."""
        table = self._examination.table
        export_rows(table, self._examination.scored.suspects, table.layout.carried, path)

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and the notebook's stay apart."""
        style = "width:100%;height:760px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        table, method = self._examination.table, self._examination.options.method
        return f"<Audit of {table.layout.label!r}: {table.sample.n_rows:,} rows, method {method!r}>"


@takes(Options)
def audit_labels(frame: pd.DataFrame, options: Options) -> Audit:
    """Examine the labels in column `label` of a raw table. The table is never changed.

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
