"""The short summary for a terminal."""

import pandas as pd

from gx_label_noise.report import verdict, words
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.values import spell

_ROWS = 10


def printable(text: str) -> str:
    """Without the control characters by which a cell could rewrite the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _table(header: list[str], rows: list[list[object]]) -> list[str]:
    cells = [[spell(cell)[:36] for cell in row] for row in rows]
    lines = pd.DataFrame(cells, columns=header).to_string(index=False).splitlines()
    return ["", *(f"  {line}" for line in lines)]


def render(result: Json) -> str:
    """`result` is a summary with its verdict."""
    decided = result["verdict"]
    lines = [
        f"{'PASSED' if decided['passed'] else 'FAILED'}: {words.noise_sentence(result['noise_rate'])}",
        verdict.explanation(decided),
        f"{words.status_sentence(result)} {words.separability_sentence(result['separability'])}",
    ]
    if parts := sorted(verdict.parts_of(result), key=lambda part: -part["estimate"])[:_ROWS]:
        rows = [
            [words.part_name(p), p["rows"], words.percent(p["estimate"]), words.interval(p)]
            for p in parts
        ]
        lines += _table([result["by"], "rows", "wrong", "90% interval"], rows)
    if worst := result["suspects"][:_ROWS]:
        rows = [
            [words.row_name(r), r["label"], r["suggested_label"], f"{r['score']:.3f}"]
            for r in worst
        ]
        lines += _table([" / ".join(worst[0]["id"]), "given", "suggested", "score"], rows)
        if more := len(result["suspects"]) - len(worst):
            lines.append(f"  ... and {more:,} more; --suspects writes them all.")
    lines += ["", words.method_sentence(result), *words.left_out(result)]
    lines += [f"Note: {finding['message']}" for finding in result["findings"]]
    return printable("\n".join(lines))
