"""What CI systems and pull requests show: JUnit XML and Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from gx_label_noise.report import text, words
from gx_label_noise.results.check import Check, by_label
from gx_label_noise.results.verdict import overall
from gx_label_noise.wording import spell

_TAGS = {"failed": "failure", "unchecked": "error"}


def junit(checks: Sequence[Check]) -> str:
    """A test case for each check. One that is undecided or could not check is an error."""
    outcomes = [check.verdict.outcome for check in checks]
    counts = {
        "tests": len(checks),
        "failures": outcomes.count("failed"),
        "errors": outcomes.count("unchecked"),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": "gx-label-noise"} | {k: str(n) for k, n in counts.items()}
    )
    times_named = Counter[str]()
    for check in checks:
        record, verdict = check.result.record, check.verdict
        name = f"{record.label}: {check.demand or ('agreement' if check.result.votes else 'noise rate')}"
        times_named[name] += 1
        # GitLab keeps only the first of the tests that share a name.
        name += f" ({times_named[name]})" * (times_named[name] > 1)
        names = {"classname": record.data_name or "labels", "name": name}
        case = ElementTree.SubElement(
            suite, "testcase", {k: text.printable(v) for k, v in names.items()}
        )
        if verdict.outcome in _TAGS:
            fault = ElementTree.SubElement(
                case, _TAGS[verdict.outcome], message=text.printable(verdict.explanation)
            )
            fault.text = text.render(check)
        else:
            ElementTree.SubElement(case, "system-out").text = text.render(check)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _plain(value: object) -> str:
    """Text that no renderer takes for markup, a link or a mention."""
    flat = " ".join(text.printable(spell(value)).split())
    flat = re.sub(
        r"[<>&]", lambda found: f"&#{ord(found[0])};", re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", flat)
    )
    return re.sub(r"@|://|(?<=www)\.", lambda found: f"{found[0][0]}&#8203;{found[0][1:]}", flat)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in (header, *rows)]
    return ["\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])] if lines[1:] else []


def markdown(checks: Sequence[Check]) -> str:
    record = checks[0].result.record
    state = words.STATES[overall(check.verdict.state for check in checks)]
    labels = list(by_label(checks))
    blocks = [f"## {state}: labels in {_plain(record.data_name or ', '.join(labels))}"]
    for check in checks:
        verdict, result = check.verdict, check.result
        column = f"Column {result.record.label!r}." * (len(labels) > 1)
        lead = [
            column,
            check.demand,
            *words.headlines(result),
            verdict.explanation,
            verdict.rests_on,
        ]
        blocks.append(f"**{words.STATES[verdict.state]}.** {_plain(' '.join(filter(None, lead)))}")
        for header, rows in text.tables(result):
            blocks += _table(header, rows)
    notes = dict.fromkeys(f.message for check in checks for f in check.result.record.findings)
    blocks += ["\n".join(f"- {_plain(note)}" for note in notes)] if notes else []
    return "\n\n".join(blocks) + "\n"
