"""`audit_votes` and `Crowd`: several annotators' votes on each item."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.audit.audit import report_on
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table
from gx_label_noise.data.images import MAX_PICTURED_ROWS, Gallery
from gx_label_noise.data.keys import heading
from gx_label_noise.data.layout import for_reviewers
from gx_label_noise.data.output import REPORT, Output
from gx_label_noise.data.source import FrameSource, Source, columns_of
from gx_label_noise.data.values import records
from gx_label_noise.declaring import as_names, takes
from gx_label_noise.errors import require_whole
from gx_label_noise.history.runs import add_run
from gx_label_noise.kinds.opening import any_source
from gx_label_noise.options import Day, Options, Path, VoteLimits, VoteOptions
from gx_label_noise.report.words import framed
from gx_label_noise.results.result import AuditResult, Check, Reason, Verdict, new_record
from gx_label_noise.results.sections import Annotator, ListedRow, VoteSummary, against_limit
from gx_label_noise.review.files import is_page, review_output, write_review
from gx_label_noise.review.page import MAX_PAGE_ROWS, write_page
from gx_label_noise.review.sheet import Listing, review_sheet, with_checks
from gx_label_noise.votes import counting
from gx_label_noise.wording import agreeing, count_of, exact_percent, name_some, percent, spell

_LISTED_ITEMS = 100

_ENOUGH_SHARED_ITEMS = 30
"""With fewer, Krippendorff's alpha is uncertain by about 0.2, and says little of the other items."""
_LEAST_TO_PASS = 10
"""Even careless annotators may agree on fewer items than this."""


class Crowd:
    """What `audit_votes` found.

    Attributes:
        items: By item: label (the consensus), score (the chance that it is wrong), n_votes,
            alternative_label, and needs_vote.
        annotators: By annotator: n_votes, error_rate, and its 90% interval from low to high.
        agreement: Krippendorff's alpha.
        findings: Notes on repeated votes, items with one vote and annotators with few.
    """

    def __init__(self, votes: Source, options: VoteOptions, features: Source | None) -> None:
        self._options, self._features = options, features
        self._inputs = [votes.place, features.place if features else None]
        self._ballots = ballots = counting.ballots_in(votes, options)
        self._consensus = consensus = counting.consensus_of(ballots, options, features)
        self.items = counting.item_table(ballots, consensus)
        self.annotators = counting.annotator_table(ballots, consensus.agreed)
        self.agreement = consensus.alpha_among(ballots.votes.is_shared)
        on_few = counting.on_few_votes(self.items, self.annotators)
        self.findings = [*ballots.findings, *consensus.findings, *on_few]

    @cached_property
    def _worst_first(self) -> pd.DataFrame:
        return self.items.iloc[(-self.items["score"].to_numpy()).argsort(kind="stable")]

    @cached_property
    def result(self) -> AuditResult:
        """Frozen, with the annotators and the most doubtful items."""
        ballots, worst = self._ballots, self._worst_first[:_LISTED_ITEMS]
        error = counting.sampling_error(self._consensus.alpha_among, ballots.votes.is_shared)
        record = new_record(
            self._options.label,
            self._options.data_name,
            basis="votes",
            id_columns=(str(self.items.index.name),),
            random_state=self._options.random_state,
            n_rows=ballots.n_rows,
            n_assessed=len(ballots.votes.item),
            findings=tuple(self.findings),
        )
        annotators = records(self.annotators.rename_axis("annotator").reset_index())
        votes = VoteSummary(
            agreement=self.agreement,
            agreement_low=self.agreement - error,
            agreement_high=min(1.0, self.agreement + error),
            level=ballots.scale,
            n_items=len(self.items),
            n_needing_votes=int(self.items["needs_vote"].sum()),
            mean_score=float(self.items["score"].mean()),
            low=self._consensus.agreed.least_wrong,
            high=self._consensus.agreed.most_wrong,
            n_shared_items=int(ballots.votes.is_shared.sum()),
            annotators=tuple(Annotator(**line) for line in annotators),
        )
        names = records(worst.index.to_frame())
        grades = records(worst[["label", "alternative_label", "score"]])
        listed = tuple(
            ListedRow(name, *line.values(), details={"next": "another vote"} if needs_vote else {})
            for name, line, needs_vote in zip(names, grades, worst["needs_vote"], strict=True)
        )
        result = AuditResult(record=record, votes=votes, worst_rows=listed)
        return result.dated(self._options.batch_date)

    @takes(VoteLimits)
    def verdict(self, limits: VoteLimits) -> Verdict:
        """Whether the votes keep the limits."""
        votes = self.result.votes
        assert votes
        # An annotator fails only if their whole interval is above the limit, since many have few votes.
        most, worst = limits.max_annotator_error, sorted(votes.annotators, key=lambda a: -a.low)
        failing = tuple(spell(a.annotator) for a in worst if most is not None and a.low > most)
        reasons = _given_the_overlap(votes, limits, tuple(_on_votes(votes, limits, failing)))
        return Verdict.of(reasons, basis="votes", failing=failing, **vars(limits))

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict()

    def to_history(
        self, folder: Path, *, batch_date: Day | None = None, **limits: float | None
    ) -> None:
        """Keep the result and its verdict. `limits` are those of `verdict`."""
        add_run(folder, replace(self.result, verdict=self.verdict(**limits)).dated(batch_date))

    def to_html(self, path: Path | None = None, **limits: float | None) -> str:
        """The report as one self-contained page. `limits` are those of `verdict`."""
        page = report_on([Check(replace(self.result, verdict=self.verdict(**limits)))])
        if path is not None:
            Output(path, REPORT, self._inputs).write_text(page)
        return page

    def export_suspects(self, path: Path, *, top: int | None = None) -> None:
        """Write the items that need another vote, or the `top` most doubtful, as a review of `items`."""
        if top is not None:
            require_whole("top", top, 1)
        items, features, consensus = self._worst_first, self._features, self._consensus
        items, item = items[items["needs_vote"]] if top is None else items[:top], items.index.name
        output, n_votes = review_output(path, self._inputs), heading("n_votes", [str(item)])
        cells = items.index.to_frame(index=False).assign(**{str(n_votes): items["n_votes"].array})
        if features is not None:
            allowed = for_reviewers(features.columns, as_names(self._options.exclude_columns))
            further = [n for n in allowed if n not in cells]
            cells = cells.join(columns_of(cells, [item], features, further))
        columns = list(cells.columns[1:])
        grades = items.reset_index(drop=True)[["label", "alternative_label", "score"]]
        rows = Listing(grades, cells, np.zeros(len(cells)))
        shown = [] if is_page(path) else columns
        sheet = review_sheet(rows, [item], shown, consensus.kind, named=True)
        if features is not None:
            sheet = with_checks(sheet, cells, [item], features, cells[columns[1:]])
        if not is_page(path):
            write_review(sheet, output)
            return
        gallery = Gallery.of(cells, features.folder if features else None)
        most = MAX_PICTURED_ROWS if gallery.columns else MAX_PAGE_ROWS
        entry = consensus.kind.entry(FrameSource(items[["label"]].astype(object)), "label")
        write_page(
            *(output, sheet[:most], cells[:most], [item], columns, gallery),
            label=self._options.label,
            data_name=self._options.data_name,
            classes=consensus.choices,
            entry=entry._replace(tags=consensus.tags),
            scope=self._options.data_name or "",
            n_left_out=max(0, len(items) - most),
        )

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    def __repr__(self) -> str:
        return f"<Crowd of {len(self.annotators):,} on {len(self.items):,} items, agreement {self.agreement:.3f}>"


@takes(VoteOptions)
def audit_votes(votes: Any, options: VoteOptions) -> Crowd:
    """Examine a table with one row for each vote, or with one column for each annotator.

    Args:
        votes: Any table that `audit_labels` takes, a Spark DataFrame, or a GX batch.
        label: Its column of votes, or a list with a column for each annotator.

    Returns:
        Each item's consensus, each annotator's error rate, and their agreement.

    Raises:
        LabelAuditError: The votes could not be checked.

    >>> votes = pd.DataFrame({"ann": list("aabb"), "bo": list("aabb"), "cy": list("abbb")})
    >>> audit_votes(votes, ["ann", "bo", "cy"]).items["label"].tolist()
    ['a', 'a', 'b', 'b']
    """
    given, features = options.features, None
    if isinstance(given, str | PathLike):
        item = str(options.item_column)
        features = read_table(given, FileOptions(), Wanted(item, (), lambda name: name != item))
    elif given is not None:
        features = any_source(given)
    return Crowd(any_source(votes), options, features)


def _on_votes(votes: VoteSummary, limits: VoteLimits, failing: Sequence[str]) -> Iterator[Reason]:
    if (least := limits.min_agreement) is not None:
        yield _on_agreement(votes, least)
    if (most := limits.max_annotator_error) is not None:
        who = f"Annotator {name_some(failing)} is" if failing else "No annotator is"
        message = f"{who} surely wrong in more than {exact_percent(most)} of their votes."
        yield Reason.on_limit("annotator_error", not failing, message)


def _on_agreement(votes: VoteSummary, least: float) -> Reason:
    """Where only some items have several votes, their agreement is an estimate, with an interval."""
    low, high = votes.agreement_low, votes.agreement_high
    if low is None or high is None or against_limit(-high, -low, -least) != "undecided":
        kept, alpha = votes.agreement >= least, votes.agreement
        message = f"The agreement, {alpha:.3f}, is {'not ' * kept}below the limit of {least:g}."
        return Reason.on_limit("agreement", kept, message)
    message = (
        f"The limit is {least:g}, and the agreement is from {low:.3f} to {high:.3f}, since only "
        f"{votes.n_shared_items:,} of {count_of(votes.n_items, 'item')} have several votes. Get a second "
        "vote on more of them."
    )
    return Reason.of("undecided", "", message)


def _given_the_overlap(
    votes: VoteSummary, limits: VoteLimits, reasons: tuple[Reason, ...]
) -> tuple[Reason, ...]:
    """Agreement shows only on items with several votes, so a verdict needs enough of those."""
    n_shared = votes.n_items if votes.n_shared_items is None else votes.n_shared_items
    passes = all(reason.outcome != "failed" for reason in reasons)
    alone = [a for a in votes.annotators if a.error_rate is None]
    share_alone = sum(a.n_votes for a in alone) / sum(a.n_votes for a in votes.annotators)
    enough = min(_ENOUGH_SHARED_ITEMS, votes.n_items / 2)
    if n_shared < enough or (passes and n_shared < _LEAST_TO_PASS):
        have = agreeing(n_shared, "has", "have")
        message = (
            f"Cannot check: only {n_shared:,} of {count_of(votes.n_items, 'item')} {have} more than one vote. "
            f"Have several annotators vote on at least {_ENOUGH_SHARED_ITEMS} of the same items."
        )
    elif passes and limits.max_annotator_error is not None and share_alone > Options.max_unassessed:
        message = (
            f"Cannot check: nobody else voted on the items of {name_some([a.annotator for a in alone])}, "
            f"who cast {percent(share_alone)} of the votes. Give some of their items to another annotator."
        )
    else:
        return reasons
    return (Reason("little_overlap", "unchecked", message),)
