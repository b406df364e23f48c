"""`audit_votes` and `Crowd`: several annotators' votes on each item."""

from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any

import pandas as pd

from gx_label_noise.audit.export import export_items
from gx_label_noise.audit.reporting import framed, report_on
from gx_label_noise.audit.rule import decide
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table
from gx_label_noise.data.output import REPORT, Output
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import records
from gx_label_noise.declaring import takes
from gx_label_noise.errors import require_whole
from gx_label_noise.history.runs import add_run
from gx_label_noise.kinds.opening import any_source
from gx_label_noise.options import Day, Path, VoteLimits, VoteOptions
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.result import AuditResult, Check, bare_record
from gx_label_noise.results.sections import Annotator, ListedRow, VoteSummary
from gx_label_noise.results.verdict import Verdict
from gx_label_noise.review.files import review_output
from gx_label_noise.votes.counting import CountedVotes, count_votes

_LISTED_ITEMS = 100


class Crowd:
    """What `audit_votes` found.

    Attributes:
        items: By item: label (the consensus), score (the chance that it is wrong), n_votes,
            alternative_label, and needs_vote.
        annotators: By annotator: n_votes, error_rate, and its 90% interval from low to high.
        agreement: Krippendorff's alpha.
        findings: Notes on repeated votes, items with one vote and annotators with few.
    """

    def __init__(
        self, counted: CountedVotes, options: VoteOptions, votes: Source, features: Source | None
    ) -> None:
        self._counted, self._options, self._features = counted, options, features
        self._inputs = [votes.place, features.place if features else None]
        self.items: pd.DataFrame = counted.items
        self.annotators: pd.DataFrame = counted.annotators
        self.agreement: float = counted.agreement
        self.findings: list[Finding] = counted.findings

    @cached_property
    def _worst_first(self) -> pd.DataFrame:
        return self.items.iloc[(-self.items["score"].to_numpy()).argsort(kind="stable")]

    @cached_property
    def result(self) -> AuditResult:
        """Frozen, with the annotators and the most doubtful items."""
        counted, worst = self._counted, self._worst_first[:_LISTED_ITEMS]
        record = replace(
            bare_record(str(self._options.label), self._options.data_name),
            basis="votes",
            id_columns=(str(self.items.index.name),),
            random_state=self._options.random_state,
            n_rows=counted.n_rows,
            n_assessed=counted.n_votes,
            findings=tuple(self.findings),
        )
        votes = VoteSummary(
            agreement=self.agreement,
            agreement_low=self.agreement - counted.agreement_error,
            agreement_high=min(1.0, self.agreement + counted.agreement_error),
            level=counted.scale,
            n_items=len(self.items),
            n_needing_votes=int(self.items["needs_vote"].sum()),
            mean_score=float(self.items["score"].mean()),
            low=counted.consensus_errors[0],
            high=counted.consensus_errors[1],
            n_shared_items=int((self.items["n_votes"] > 1).sum()),
            annotators=tuple(
                Annotator(**line)
                for line in records(self.annotators.rename_axis("annotator").reset_index())
            ),
        )
        lines = zip(
            records(worst.index.to_frame()),
            records(worst[["label", "alternative_label", "score"]]),
            strict=True,
        )
        listed = tuple(ListedRow(name, *grades.values()) for name, grades in lines)
        return AuditResult(record=record, votes=votes, worst_rows=listed).dated(
            self._options.batch_date
        )

    @takes(VoteLimits)
    def verdict(self, limits: VoteLimits) -> Verdict:
        """Whether the votes keep the limits."""
        return decide(self.result, limits)

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict()

    def to_history(
        self, folder: Path, *, batch_date: Day | None = None, **limits: float | None
    ) -> None:
        """Keep the result and its verdict. `limits` are those of `verdict`."""
        add_run(folder, replace(self.result, verdict=self.verdict(**limits)).dated(batch_date))

    def to_html(self, path: Path | None = None, **limits: float | None) -> str:
        """The report as one self-contained page. `limits` are those of `verdict`."""
        page = report_on([Check(replace(self.result, verdict=self.verdict(**limits)))], None)
        if path is not None:
            Output(path, REPORT, self._inputs).write_text(page)
        return page

    def export_suspects(self, path: Path, *, top: int | None = None) -> None:
        """Write the items that need another vote, or the `top` most doubtful, as a review of `items`."""
        if top is not None:
            require_whole("top", top, 1)
        items = self._worst_first
        chosen = items[items["needs_vote"]] if top is None else items[:top]
        export_items(
            chosen, self._counted, self._features, self._options, review_output(path, self._inputs)
        )

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    def __repr__(self) -> str:
        return f"<Crowd of {len(self.annotators):,} on {len(self.items):,} items, agreement {self.agreement:.3f}>"


@takes(VoteOptions)
def audit_votes(votes: Any, options: VoteOptions) -> Crowd:
    """Examine a table with one row for each vote, or with one column for each annotator.

    For the second, `label` lists those columns. `features` has one row for each item.

    Raises:
        LabelAuditError: The votes could not be checked.
    """
    given, features = options.features, None
    if isinstance(given, str | PathLike):
        item = str(options.item_column)
        features = read_table(given, FileOptions(), Wanted(item, (), lambda name: name != item))
    elif given is not None:
        features = any_source(given)
    source = any_source(votes)
    return Crowd(count_votes(source, options, features), options, source, features)
