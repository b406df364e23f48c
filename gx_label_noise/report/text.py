"""Results as text: for a terminal, as JUnit XML for CI systems, and as Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from xml.etree import ElementTree

import pandas as pd

from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Check, by_label, overall, worst_first
from gx_label_noise.wording import count_of, label_text, percent, score_text, shortened, spell

_ROWS = 10
_CELL_WIDTH = 36


def printable(text: str) -> str:
    """Without the control characters by which a cell could rewrite the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def tables(result: AuditResult) -> Iterator[list[list[object]]]:
    """The header and the first rows of the worst parts, and of the rows to look at."""
    if result.rates and result.rates.parts:
        parts = sorted(result.rates.parts, key=lambda part: -part.estimate)[:_ROWS]
        lines = (
            [p.name, p.rows, percent(p.estimate), words.interval(p), percent(p.ceiling)]
            for p in parts
        )
        yield [[result.rates.by, "rows", "wrong", "90% interval", "ceiling"], *lines]
    if result.spot_check and result.spot_check.by:
        drawn = sorted(result.spot_check.parts, key=lambda part: -part.n_wrong)[:_ROWS]
        lines = (
            [p.segment or "(missing)", p.n_reviewed, p.n_wrong, words.interval(p)] for p in drawn
        )
        yield [[result.spot_check.by, "reviewed", "wrong", "bounds"], *lines]
    if result.true_classes:
        yield words.true_class_table(result.true_classes)[: _ROWS + 1]
    if result.votes:
        voters = sorted(result.votes.annotators, key=lambda one: -one.low)[: _ROWS // 2]
        lines = (
            [a.annotator, a.n_votes, percent(a.error_rate or 0), words.interval(a)] for a in voters
        )
        yield [["annotator", "votes", "wrong", "90% interval"], *lines]
    if listed := (result.worst_rows or result.suspects or ())[:_ROWS]:
        ids = " / ".join(listed[0].id)
        rows: list[list[object]] = [["rank", ids, "given", "suggested", "score", "why"]]
        for rank, row in enumerate(listed, 1):
            labels = label_text(row.label), label_text(row.suggested_label)
            rows.append([rank, row.name, *labels, score_text(row.score), words.details(row)])
        if not words.has_scores(result):
            rows = [["rank", ids, "given", "neighbours", ""], *(row[:5] for row in rows[1:])]
        yield rows if any(row.details for row in listed) else [row[:-1] for row in rows]


def table_lines(header: Sequence[object], rows: Iterable[Iterable[object]]) -> list[str]:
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
        *map(words.progress_sentence, filter(None, [result.progress])),
        *filter(None, [words.next_step(result, has_list=has_list)]),
        *(line for table in tables(result) for line in table_lines(table[0], table[1:])),
    ]
    n_listed = len(result.worst_rows or result.suspects or ())
    is_by_top = result.worst_rows and result.suspects is not None  # then it lists only those
    n_suspects = result.scores.statuses.suspect if result.scores and not is_by_top else 0
    if n_listed and (more := max(n_listed, n_suspects) - min(n_listed, _ROWS)) > 0:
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
    checked = count_of(len(checks), "check")
    return f"Suite {overall(outcomes).upper()}: {outcomes.count('passed')} of {checked} passed."


_TAGS = {"failed": "failure", "unchecked": "error"}


def junit(checks: Sequence[Check]) -> str:
    """A test case for each check. One that is undecided or could not check is an error."""
    outcomes = [check.verdict.outcome for check in checks]
    counts = {"tests": len(checks), "failures": outcomes.count("failed")}
    counts["errors"] = outcomes.count("unchecked")
    root = ElementTree.Element("testsuites")
    attributes = {"name": "gx-label-noise"} | {k: str(n) for k, n in counts.items()}
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    times_named = Counter[str]()
    for check in checks:
        record, verdict = check.result.record, check.verdict
        name = f"{record.label}: {check.demand or ('agreement' if check.result.votes else 'noise rate')}"
        times_named[name] += 1
        # GitLab keeps only the first of the tests that share a name.
        name += f" ({times_named[name]})" * (times_named[name] > 1)
        names = {"classname": record.data_name or "labels", "name": name}
        names = {k: printable(v) for k, v in names.items()}
        case = ElementTree.SubElement(suite, "testcase", names)
        if verdict.outcome in _TAGS:
            message = printable(verdict.explanation)
            fault = ElementTree.SubElement(case, _TAGS[verdict.outcome], message=message)
            fault.text = render(check)
        else:
            ElementTree.SubElement(case, "system-out").text = render(check)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _plain(value: object) -> str:
    """Text that no renderer takes for markup, a link or a mention."""
    flat = " ".join(printable(spell(value)).split())
    flat = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", flat)
    flat = re.sub(r"[<>&]", lambda found: f"&#{ord(found[0])};", flat)
    return re.sub(r"@|://|(?<=www)\.", lambda found: f"{found[0][0]}&#8203;{found[0][1:]}", flat)


def _table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in (header, *rows)]
    return ["\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])] if lines[1:] else []


def markdown(checks: Sequence[Check]) -> str:
    record = checks[0].result.record
    state = words.STATES[overall(check.verdict.state for check in checks)]
    labels = list(by_label(checks))
    blocks = [f"## {state}: labels in {_plain(record.data_name or ', '.join(labels))}"]
    for check in worst_first(checks):
        verdict, result = check.verdict, check.result
        column = f"Column {result.record.label!r}." * (len(labels) > 1)
        lead = [column, check.demand, *words.headlines(result)]
        lead += [verdict.explanation, verdict.rests_on]
        lead += map(words.progress_sentence, filter(None, [result.progress]))
        blocks.append(f"**{words.STATES[verdict.state]}.** {_plain(' '.join(filter(None, lead)))}")
        for header, *rows in tables(result):
            blocks += _table(header, rows)
    notes = dict.fromkeys(f.message for check in checks for f in check.result.record.findings)
    blocks += ["\n".join(f"- {_plain(note)}" for note in notes)] if notes else []
    return "\n\n".join(blocks) + "\n"
