"""From an audit to its `AuditResult`."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.audit.conflicts import ConflictSearch, conflicts_in
from gx_label_noise.audit.graphs import graph_findings, has_a_graph, separability_of
from gx_label_noise.audit.model import reviews_for
from gx_label_noise.audit.neighbourhoods import neighbourhoods
from gx_label_noise.audit.random_review import ReviewedRows
from gx_label_noise.audit.sample import Sample, listed
from gx_label_noise.audit.screening import Screening, columns_to_ignore
from gx_label_noise.audit.steps import run_steps
from gx_label_noise.audit.totals import Totals
from gx_label_noise.data.keys import sketch_text
from gx_label_noise.data.places import name_of
from gx_label_noise.data.values import plain_value, records
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.cut_weight import Separability
from gx_label_noise.errors import option
from gx_label_noise.features.roles import Column
from gx_label_noise.findings import Finding
from gx_label_noise.options import Options
from gx_label_noise.results import sections
from gx_label_noise.results.result import AuditResult, Json, Section, new_record
from gx_label_noise.review.decisions import OF_A_FRAME, Decisions

if TYPE_CHECKING:
    from gx_label_noise.audit.audit import Audit

STORED: frozenset[Section] = frozenset({"scores", "rates", "separability", "suspects"})
"""The sections of the JSON result."""
DRAWN: frozenset[Section] = frozenset({"scores", "rates", "separability", "neighbourhoods"})
"""The sections of the HTML report."""
PLOTS: dict[str, Section] = {
    **dict.fromkeys(["classes", "segments", "confusions"], "rates"),
    "scores": "scores",
    "separability": "separability",
    **dict.fromkeys(["map", "expected"], "neighbourhoods"),
}
"""Each chart, with the section of the result that it draws."""
_BY_REVIEW: Final = "random_review"
"""The method and the basis of rates that such a review gave."""


class _Coverage(NamedTuple):
    """What one kind of check used and noticed. `n_fitted` is given for a sample."""

    columns: list[Column]
    findings: list[Finding]
    n_assessed: int
    n_fitted: int | None = None
    approximate: bool = False


def _coverage_of(totals: Totals) -> _Coverage:
    n_fitted = totals.model.n_fitted if totals.model.sampled else None
    approximate = totals.model.approximate
    return _Coverage(totals.columns, totals.findings, totals.n_assessed, n_fitted, approximate)


def result_of(audit: "Audit", asked: Collection[Section], most: int | None = None) -> AuditResult:
    """Only these sections, with at `most` so many suspects. The default method's scores and rates come together."""
    wanted, sample, options = set(asked), audit.sample, audit.options
    if options.method == Options.method and wanted & {"scores", "rates"}:
        wanted |= {"scores", "rates"}
    if "separability" in wanted and len(wanted) > 1 and not has_a_graph(sample, options):
        wanted.remove("separability")

    built: dict[str, Any] = {}
    coverages = []
    if wanted & {"scores", "suspects", "neighbourhoods"}:
        scored = run_steps(audit, options)
        built["scores"] = _scores(audit, scored) if "scores" in wanted else None
        if "suspects" in wanted:
            built["suspects"] = listed(scored.suspects.take(slice(most)), sample)
        if "neighbourhoods" in wanted:
            built["neighbourhoods"] = neighbourhoods(scored, audit.by)
        coverages.append(_coverage_of(scored))
    if "rates" in wanted:
        rates = audit.rates
        built |= {"rates": _rates(audit, rates), "doubt": _doubt(audit.rated)}
        coverages.append(_coverage_of(rates if isinstance(rates, Totals) else audit.rated))
        if isinstance(rates, ReviewedRows):
            built["true_classes"] = rates.true_classes or None
        elif len(audit.reviews) > 1:
            built["progress"] = progress_of(audit.ranked)
    if "separability" in wanted:
        graph, by_itself = separability_of(sample, options), options.reference is None
        screening = columns_to_ignore(sample) if by_itself else Screening()
        built["separability"] = _cut_edges(graph, sample)
        unjudgeable = sample.kind.on_unjudgeable(sample.census) if by_itself else []
        on_table = [*sample.findings, *unjudgeable, *screening.findings]
        findings = [*([] if coverages else on_table), *graph_findings(graph)]
        n_fitted = graph.n_rows if graph.n_rows < sample.n_graph_rows else None
        columns = sample.columns_without(screening.left_out)
        covered = _Coverage(columns, findings, sample.n_graph_rows, n_fitted, graph.approximate)
        coverages.append(covered)
    if "conflicts" in wanted:
        search, screening = conflicts_in(sample, options), columns_to_ignore(sample)
        built["conflicts"] = _conflicts(search, sample)
        findings = [*sample.findings, *screening.findings, *search.findings]
        columns = sample.columns_without(screening.left_out)
        coverages.append(_Coverage(columns, findings, search.n_compared))
    record = _record(audit, coverages, "rates" in wanted and isinstance(audit.rates, ReviewedRows))
    return AuditResult(record=record, **built).dated(options.batch_date)


def _record(audit: "Audit", coverages: list[_Coverage], is_by_review: bool) -> sections.Record:
    """The first check's coverage, and every check's findings."""
    sample, options = audit.sample, audit.options
    columns, _, n_assessed, n_fitted, approximate = coverages[0]
    findings = dict.fromkeys(finding for each in coverages for finding in each.findings)
    excluded = [*as_names(options.exclude_columns), *sample.layout.predictions]
    uses = (sections.ColumnUse(str(c.name), c.role, c.reason is None, c.reason) for c in columns)
    return new_record(
        sample.layout.label,
        options.data_name,
        created=audit.created.isoformat(timespec="seconds"),
        fingerprint=f"{sample.drawn.fingerprint:016x}",
        row_sketch=sketch_text(sample.drawn.sketch, sample.layout.content),
        task=options.task,
        tag_separator=options.tag_separator,
        id_columns=tuple(map(str, sample.layout.ids)),
        excluded_columns=tuple(map(str, excluded)),
        basis=_BY_REVIEW if is_by_review else audit.basis,
        labelled_by=options.labelled_by,
        random_state=int(options.random_state),
        n_rows=sample.census.n_rows,
        n_assessed=n_assessed,
        n_unjudged=0 if is_by_review else sample.census.n_labelled - n_assessed,
        columns=tuple(uses),
        findings=tuple(findings),
        sampled=n_fitted is not None,
        sample_rows=n_fitted,
        approximate_graph=approximate,
    )


def _scores(audit: "Audit", totals: Totals) -> sections.Scores:
    sample, options = audit.sample, audit.options
    counts, unaided = totals.tally, run_steps(audit, options, for_rates=True)
    return sections.Scores(
        method=totals.model.judge.method or options.method,
        threshold=float(totals.grader.threshold),
        statuses=sections.Statuses(*counts.statuses.tolist()),
        n_novel=counts.n_novel,
        n_confirmed=counts.n_confirmed,
        n_rejected=counts.n_rejected,
        recalibrated=totals.grader.learnt is not None,
        n_past_budget=totals.model.n_past_budget,
        n_cleared=max(unaided.n_suspects - totals.n_suspects, 0),
        score_histogram=tuple(counts.histogram.tolist()),
        chance_rate=sample.layout.kind.chance_rate(sample.census, sample.rows[sample.layout.label]),
    )


def _each(kind: Callable[..., Any], frame: pd.DataFrame) -> tuple[Any, ...]:
    return tuple(kind(**line) for line in records(frame))


def _rates(audit: "Audit", totals: Totals | ReviewedRows) -> sections.Rates:
    by, is_by_model = audit.options.by, isinstance(totals, Totals)
    method = (audit.rated.model.judge.method or "consensus") if is_by_model else _BY_REVIEW
    unjudged = _unjudged_parts(audit) if is_by_model else ()
    named: Json = {"method": method}
    return sections.Rates(
        noise_rate=sections.TableRate(**vars(totals.noise_rate), **named),
        classes=_each(sections.ClassRate, totals.class_rates.reset_index().assign(**named)),
        by=None if by is None else str(by),
        segments=_each(sections.SegmentRate, totals.segment_rates.reset_index().assign(**named)),
        unjudged=unjudged,
        unverified=max(float(reading.unverified) for reading in totals.readings),
        readings=tuple(totals.readings),
        confusions=_each(sections.Confusion, totals.confusions),
    )


def _doubt(totals: Totals) -> sections.Doubt | None:
    segments = sorted(totals.tally.segments.items())
    sums = [(None, totals.tally.doubt), *((name, counts["doubt"]) for name, counts in segments)]
    filled = [(name, each.round(4)) for name, each in sums if each is not None and each.any()]
    parts = [sections.DoubtPart(name, tuple(map(tuple, each.tolist()))) for name, each in filled]
    return sections.Doubt(totals.model.reference_key, tuple(parts)) if parts else None


def _cut_edges(graph: Separability, sample: Sample) -> sections.CutEdges:
    by_class = graph.per_class.rename("cut_edge_weight").rename_axis("label").reset_index()
    is_sampled = graph.n_rows < sample.n_graph_rows
    own: Json = {"sampled": is_sampled, "classes": _each(sections.ClassCut, by_class)}
    shared = (f.name for f in fields(sections.CutEdges) if f.name not in own)
    figures = {name: plain_value(getattr(graph, name)) for name in shared}
    return sections.CutEdges(**figures | own)


def _conflicts(search: ConflictSearch, sample: Sample) -> sections.Conflicts:
    counts: Json = {"n_conflicts": search.n_conflicts, "n_compared": search.n_compared}
    pairs = _each(sections.Confusion, search.dissent(sample.kind))
    return sections.Conflicts(**counts, n_conflicting=search.n_rows, confusions=pairs)


def _unjudged_parts(audit: "Audit") -> tuple[str, ...]:
    """The values of `by` with more unassessed rows than the table itself may have."""
    rated, most = audit.rated, audit.options.max_unassessed
    by_class = audit.by == audit.sample.layout.label
    if by_class and not len(rated.model.judge.parts):
        audit.sample.kind.require_classes_for(f"The label as {option('by')}")
    shares = rated.unassessed_by_class if by_class else rated.unassessed_by_segment
    unjudged = (name for name, share in shares.items() if share > most or share == 1)
    return tuple(name or "(missing)" for name in unjudged)


# How far cleaning has come: what each review found, and what the next one would.

NEXT_ROWS = 100
_WORTH_REVIEWING = 0.1
"""Below one find in ten rows, a spot check's 80 or so reviews are better spent."""


def _finds(totals: Totals) -> Iterator[tuple[Decisions, Array]]:
    """Each review, and whether each row that it was the first to decide was wrong."""
    decided: set[object] = set()
    for review in reviews_for(totals.sample, totals.options):
        is_undecided = np.array([each not in decided for each in review.ids], bool)
        is_new = (review.decision != "") & is_undecided
        decided.update(review.ids[is_new])
        yield review, review.rejects[is_new]


def rounds_of(totals: Totals) -> tuple[sections.Round, ...]:
    rounds = []
    for number, (review, wrong) in enumerate(_finds(totals), 1):
        name = f"review {number}" if review.name == OF_A_FRAME else name_of(review.name).name
        rounds.append(sections.Round(name, len(wrong), int(wrong.sum())))
    return tuple(rounds)


def _next_scores(totals: Totals, n_rows: int) -> Array:
    """Of the first rows in the queue that nobody has decided."""
    decisions, layout = totals.grader.decisions, totals.sample.layout
    rows = totals.queue(n_rows + len(decisions or ()), layout.ids)
    scores = rows.grades["score"].to_numpy(float)
    if decisions is not None:
        is_open = np.append(decisions.decision == "", True)
        scores = scores[is_open[decisions.lines_of(rows.cells, layout)]]
    return np.asarray(scores[:n_rows])


def progress_of(totals: Totals, n_rows: int = NEXT_ROWS) -> sections.Progress:
    """What each review found, and the wrong labels to expect among the next rows of the queue.

    Finds grow rarer down the queue, so no more are expected than where the last round ended.
    """
    scores, rounds = _next_scores(totals, n_rows), list(_finds(totals))
    finds = float(scores.sum())
    if rounds:
        last, wrong = rounds[-1]
        # A spot check is of random rows, and a lone table of right labels may be.
        is_of_the_queue = last.draw is None and (len(rounds) > 1 or not last.is_of_labels)
        end = wrong[len(wrong) // 2 :]
        most = (end.sum() + 1) / (len(end) + 1) if is_of_the_queue else 1.0
        finds = float(min(finds, most * len(scores)))
    return sections.Progress(
        rounds=rounds_of(totals),
        n_next=len(scores),
        expected_finds=finds,
        next_step="review" if finds > _WORTH_REVIEWING * len(scores) else "spot_check",
    )
