"""The short summary for a terminal."""

from collections.abc import Iterable, Sequence

import pandas as pd

from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import ListedRow, Rates
from gx_label_noise.results.verdict import Verdict
from gx_label_noise.wording import percent, score_text, spell

_ROWS = 10


def printable(text: str) -> str:
    """Without the control characters by which a cell could rewrite the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> list[str]:
    cells = [[spell(cell)[:36] for cell in row] for row in rows]
    lines = pd.DataFrame(cells, columns=header).to_string(index=False).splitlines()
    return ["", *(f"  {line}" for line in lines)]


def render(result: AuditResult) -> str:
    """`result` is a stored result with its verdict."""
    verdict = result.verdict
    assert verdict is not None
    lines = [
        *(_of_spot_check(result, verdict) if result.spot_check else _of_audit(result, verdict)),
        "",
        verdict.rests_on,
        words.method_sentence(result),
        *words.left_out(result.record),
        *(f"Note: {finding.message}" for finding in result.record.findings),
    ]
    return printable("\n".join(lines))


def _of_spot_check(result: AuditResult, verdict: Verdict) -> list[str]:
    assert result.spot_check
    outcome = "undecided" if verdict.outcome == "unchecked" else verdict.outcome
    return [
        f"{outcome.upper()}: {words.spot_check_sentence(result.spot_check)}",
        verdict.explanation,
    ]


def _of_audit(result: AuditResult, verdict: Verdict) -> list[str]:
    assert result.rates
    assert result.scores
    counts = [words.status_sentence(result.scores)]
    counts += [words.separability_sentence(result.separability)] if result.separability else []
    return [
        f"{verdict.outcome.upper()}: {words.noise_sentence(result.rates.noise_rate)}",
        verdict.explanation,
        " ".join(counts),
        *_parts(result.rates),
        *(_rows(result.worst_rows or result.suspects or ())),
    ]


def _parts(rates: Rates) -> list[str]:
    worst = sorted(rates.parts, key=lambda part: -part.estimate)[:_ROWS]
    rows = [
        [p.name, p.rows, percent(p.estimate), words.interval(p), percent(p.ceiling)] for p in worst
    ]
    return _table([str(rates.by), "rows", "wrong", "90% interval", "ceiling"], rows) if rows else []


def _rows(suspects: Sequence[ListedRow]) -> list[str]:
    if not suspects:
        return []
    rows = [[r.name, r.label, r.suggested_label, score_text(r.score)] for r in suspects[:_ROWS]]
    lines = _table([" / ".join(suspects[0].id), "given", "suggested", "score"], rows)
    if more := len(suspects) - len(rows):
        lines.append(f"  ... and {more:,} more; --suspects writes them all.")
    return lines
