"""From an examination to its `AuditResult`."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import fields
from typing import Any, NamedTuple

import pandas as pd

from gx_label_noise.audit.conflicts import ConflictSearch
from gx_label_noise.audit.examination import Examination
from gx_label_noise.audit.graphs import graph_findings
from gx_label_noise.audit.neighbourhoods import neighbourhoods
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.totals import Assessment
from gx_label_noise.data.keys import sketch_text
from gx_label_noise.data.values import plain_value, records
from gx_label_noise.declaring import as_names
from gx_label_noise.detectors.cut_weight import Separability
from gx_label_noise.features.roles import Column
from gx_label_noise.results.findings import Finding
from gx_label_noise.results.result import AuditResult, Json, Section
from gx_label_noise.results.sections import (
    ClassCut,
    ClassRate,
    ColumnUse,
    Conflicts,
    Confusion,
    CutEdges,
    Doubt,
    DoubtPart,
    Rates,
    Record,
    Scores,
    SegmentRate,
    Statuses,
    TableRate,
)
from gx_label_noise.review.listing import listed
from gx_label_noise.version import __version__

STORED: frozenset[Section] = frozenset({"scores", "rates", "separability", "suspects"})
"""The sections of the JSON result."""
DRAWN: frozenset[Section] = frozenset({"scores", "rates", "separability", "neighbourhoods"})
"""The sections of the HTML report."""


def result_of(examination: Examination, sections: Collection[Section]) -> AuditResult:
    """Only these sections are computed. The default method's scores and rates come together."""
    wanted, table = set(sections), examination.table
    if examination.options.method == "consensus" and wanted & {"scores", "rates"}:
        wanted |= {"scores", "rates"}
    if "separability" in wanted and len(wanted) > 1 and not examination.has_a_graph:
        wanted.remove("separability")

    # The costly steps run here, in this order. The record only describes them.
    built: dict[str, Any] = {}
    if "scores" in wanted:
        built["scores"] = _scores(examination.scored, examination.options.method)
    if "rates" in wanted:
        built["rates"] = _rates(examination)
        built["doubt"] = _doubt(examination.rated)
    if "separability" in wanted:
        built["separability"] = _cut_edges(examination.separability, table)
    if "conflicts" in wanted:
        built["conflicts"] = _conflicts(examination.conflicts, table)
    if "suspects" in wanted:
        built["suspects"] = listed(examination.scored.suspects, table)
    if "neighbourhoods" in wanted:
        built["neighbourhoods"] = neighbourhoods(examination.scored, examination.by)
    return AuditResult(record=_record(examination, wanted), **built).dated(
        examination.options.batch_date
    )


class _Coverage(NamedTuple):
    """What one kind of check used and noticed."""

    columns: list[Column]
    findings: list[Finding]
    n_assessed: int
    sample_rows: int | None = None
    approximate: bool = False


def _of_assessment(found: Assessment) -> _Coverage:
    model = found.model
    sample_rows = model.n_fitted if model.sampled else None
    return _Coverage(
        found.columns, found.findings, found.n_assessed, sample_rows, model.approximate
    )


def _coverages(examination: Examination, wanted: set[Section]) -> Iterator[_Coverage]:
    table = examination.table
    if "scores" in wanted:
        yield _of_assessment(examination.scored)
    if "rates" in wanted:
        yield _of_assessment(examination.rated)
    if "separability" in wanted:
        found, findings = examination.separability, []
        if not wanted & {"scores", "rates"}:
            findings = table.findings + table.kind.on_unjudgeable(table.census)
            findings += examination.screening.findings
        findings += graph_findings(found)
        sample_rows = found.n_rows if found.n_rows < table.n_graph_rows else None
        columns = table.columns_without(examination.screening.left_out)
        yield _Coverage(columns, findings, table.n_graph_rows, sample_rows, found.approximate)
    if "conflicts" in wanted:
        conflicts, screening = examination.conflicts, examination.screening
        findings = [*table.findings, *screening.findings, *conflicts.findings]
        yield _Coverage(table.columns_without(screening.left_out), findings, conflicts.n_compared)


def _record(examination: Examination, wanted: set[Section]) -> Record:
    """The first check's coverage, and every check's findings."""
    table, coverages = examination.table, list(_coverages(examination, wanted))
    first = coverages[0]
    columns = (ColumnUse(str(c.name), c.role, c.reason is None, c.reason) for c in first.columns)
    return Record(
        package_version=__version__,
        created=examination.created.isoformat(timespec="seconds"),
        data_name=examination.options.data_name,
        fingerprint=f"{table.sample.fingerprint:016x}",
        row_sketch=sketch_text(table.sample.sketch, table.layout.content),
        label=str(table.layout.label),
        task=examination.options.task,
        tag_separator=examination.options.tag_separator,
        id_columns=tuple(map(str, table.layout.ids)),
        excluded_columns=tuple(map(str, as_names(examination.options.exclude_columns))),
        basis=examination.basis,
        labelled_by=examination.options.labelled_by,
        random_state=int(table.random_state),
        n_rows=table.census.n_rows,
        n_unjudged=table.census.n_labelled - first.n_assessed,
        n_assessed=first.n_assessed,
        sampled=first.sample_rows is not None,
        sample_rows=first.sample_rows,
        approximate_graph=first.approximate,
        columns=tuple(columns),
        findings=tuple(dict.fromkeys(f for coverage in coverages for f in coverage.findings)),
    )


def _scores(found: Assessment, method: str) -> Scores:
    counts, table = found.counts, found.table
    return Scores(
        method=found.model.judge.method or method,
        threshold=float(found.grader.threshold),
        statuses=Statuses(*counts.statuses.tolist()),
        n_novel=counts.n_novel,
        n_confirmed=counts.n_confirmed,
        n_rejected=counts.n_rejected,
        recalibrated=found.grader.learnt is not None and found.grader.decisions is not None,
        n_past_budget=found.model.n_past_budget,
        score_histogram=tuple(counts.histogram.tolist()),
        chance_rate=table.layout.format.chance_rate(
            table.census, table.sample.rows[table.layout.label]
        ),
    )


def _each(kind: Callable[..., Any], frame: pd.DataFrame) -> tuple[Any, ...]:
    return tuple(kind(**line) for line in records(frame))


def _rates(examination: Examination) -> Rates:
    found, by = examination.rated, examination.options.by
    named: Json = {"method": found.model.judge.method or "consensus"}
    return Rates(
        noise_rate=TableRate(**vars(found.noise_rate), **named),
        classes=_each(ClassRate, found.class_rates.reset_index().assign(**named)),
        by=None if by is None else str(by),
        segments=_each(SegmentRate, found.segment_rates.reset_index().assign(**named)),
        unjudged=examination.unjudged_parts,
        unverified=max(float(reading.unverified) for reading in found.readings),
        readings=tuple(found.readings),
        confusions=_each(Confusion, found.confusions),
    )


def _doubt(found: Assessment) -> Doubt | None:
    segments = sorted(found.tally.segments.items())
    sums = [(None, found.counts.doubt), *((name, counts.doubt) for name, counts in segments)]
    parts = tuple(
        DoubtPart(name, tuple(map(tuple, each.round(4).tolist())))
        for name, each in sums
        if each is not None and each.any()
    )
    return Doubt(found.model.reference_key, parts) if parts else None


def _cut_edges(found: Separability, table: Table) -> CutEdges:
    by_class = found.per_class.rename("cut_edge_weight").rename_axis("label").reset_index()
    own: Json = {"sampled": found.n_rows < table.n_graph_rows, "classes": _each(ClassCut, by_class)}
    shared = (f.name for f in fields(CutEdges) if f.name not in own)
    figures = {name: plain_value(getattr(found, name)) for name in shared}
    return CutEdges(**figures | own)


def _conflicts(found: ConflictSearch, table: Table) -> Conflicts:
    return Conflicts(
        n_conflicts=found.n_conflicts,
        n_conflicting=found.n_rows,
        n_compared=found.n_compared,
        confusions=_each(Confusion, found.dissent(table.layout.format)),
    )
