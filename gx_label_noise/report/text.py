"""The short summary for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from gx_label_noise.report import words
from gx_label_noise.results.check import Check
from gx_label_noise.results.period import Period
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.verdict import Verdict, overall
from gx_label_noise.wording import count_of, label_text, percent, score_text, shortened

_ROWS = 10
_CELL_WIDTH = 36


def printable(text: str) -> str:
    """Without the control characters by which a cell could rewrite the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def tables(result: AuditResult) -> Iterator[tuple[list[str], list[list[object]]]]:
    """The header and the first rows of the worst parts, and of the rows to look at."""
    if result.rates and result.rates.parts:
        worst = sorted(result.rates.parts, key=lambda part: -part.estimate)[:_ROWS]
        header = [str(result.rates.by), "rows", "wrong", "90% interval", "ceiling"]
        yield (
            header,
            [
                [p.name, p.rows, percent(p.estimate), words.interval(p), percent(p.ceiling)]
                for p in worst
            ],
        )
    if result.spot_check and result.spot_check.by:
        yield (
            [result.spot_check.by, "reviewed", "wrong", "bounds"],
            [
                [
                    p.segment or "(missing)",
                    p.n_reviewed,
                    p.n_wrong,
                    f"{percent(p.low)} to {percent(p.high)}",
                ]
                for p in sorted(result.spot_check.parts, key=lambda part: -part.n_wrong)[:_ROWS]
            ],
        )
    if result.votes:
        worst_first = sorted(result.votes.annotators, key=lambda annotator: -annotator.low)[
            : _ROWS // 2
        ]
        yield (
            ["annotator", "votes", "wrong", "90% interval"],
            [
                [
                    a.annotator,
                    a.n_votes,
                    percent(a.error_rate or 0),
                    words.interval(a),
                ]
                for a in worst_first
            ],
        )
    if listed := (result.worst_rows or result.suspects or ())[:_ROWS]:
        width = None if any(row.details for row in listed) else -1
        header = ["rank", " / ".join(listed[0].id), "given", "suggested", "score", "why"]
        rows: list[list[object]] = [
            [
                rank,
                r.name,
                label_text(r.label),
                label_text(r.suggested_label),
                score_text(r.score),
                words.details(r),
            ]
            for rank, r in enumerate(listed, 1)
        ]
        yield header[:width], [row[:width] for row in rows]


def _aligned(header: list[str], rows: Iterable[Iterable[object]]) -> list[str]:
    columns = (shortened(list(column), _CELL_WIDTH) for column in zip(*rows, strict=True))
    cells = list(zip(*columns, strict=True))
    lines = pd.DataFrame(cells, columns=header).to_string(index=False).splitlines()
    return ["", *(f"  {line}" for line in lines)]


def render(check: Check, *, has_list: bool = False) -> str:
    """The verdict, the reason and the next step; then the rows; then how it was checked."""
    result, verdict = check.result, check.verdict
    demand = check.demand and f"Column {result.record.label!r}. {check.demand}"
    lead = " ".join(filter(None, [demand, *words.headlines(result)[:1]]))
    lines = [
        f"{verdict.state.upper()}: {lead}",
        verdict.explanation,
        *filter(None, [words.next_step(result, has_list=has_list)]),
        *(line for table in tables(result) for line in _aligned(*table)),
    ]
    n_listed = len(result.worst_rows or result.suspects or ())
    n_suspects = result.scores.statuses.suspect if result.scores and n_listed else 0
    if (more := max(n_listed, n_suspects) - _ROWS) > 0:
        flags = "--suspects with --top" if result.votes else "--suspects"
        where = " in the list of suspects" if has_list else f"; {flags} writes them"
        lines.append(f"  ... and {more:,} more{where}.")
    if result.record.n_rows:
        counts = [words.status_sentence(result.scores)] if result.scores else []
        counts += [words.score_meaning(result)] if n_listed else []
        counts += [words.separability_sentence(result.separability)] if result.separability else []
        lines += ["", *filter(None, [" ".join(counts)]), verdict.rests_on]
        lines += [" ".join([words.method_sentence(result), *words.left_out(result.record)])]
        lines += [f"Note: {finding.message}" for finding in result.record.findings]
    return printable("\n".join(lines))


def of_suite(checks: Sequence[Check]) -> str:
    outcomes = [check.verdict.state for check in checks]
    n_passed = outcomes.count("passed")
    return (
        f"Suite {overall(outcomes).upper()}: {n_passed} of {count_of(len(checks), 'check')} passed."
    )


def of_period(period: Period) -> str:
    header = ["segment", "outcome", "reviewed", "wrong", "estimate", "bounds"]
    segments = _aligned(header, words.segment_lines(period)) if len(period.segments) else []
    lines = [
        f"{period.outcome.upper()}: labels in {period.label!r}, from {period.since} to {period.until}.",
        period.verdict.explanation,
        *segments,
        "",
        *(f"Alarm: {sentence}" for sentence in period.alarm_sentences),
        period.verdict.rests_on,
        *(f"Note: {finding.message}" for finding in period.findings),
    ]
    return printable("\n".join(lines))


def _causes(verdict: Verdict) -> str:
    """The parts that fail, or the codes of what could not be checked."""
    codes = [reason.code for reason in verdict.reasons if reason.state == "unchecked"]
    return ", ".join(verdict.failing or codes)


def of_runs(runs: Sequence[AuditResult], most: int = 30) -> str:
    """A line for each of the last runs."""
    rows = [
        [
            run.record.day,
            run.record.data_name or "",
            "" if run.verdict is None else run.verdict.state,
            percent(run.rate.estimate) if run.rate else "",
            words.interval(run.rate) if run.rate else "",
            "" if run.verdict is None else _causes(run.verdict),
        ]
        for run in runs[-most:]
    ]
    lines = _aligned(["date", "data", "outcome", "wrong", "interval", "cause"], rows)[1:]
    earlier = [f"  ... {count_of(len(runs) - most, 'earlier run')}"] if len(runs) > most else []
    return printable("\n".join([*earlier, *(line.rstrip() for line in lines)]))
