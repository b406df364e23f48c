"""Running a manual page's examples.

A `python` block that prints is followed by a `text` block with its output. In a `console` block each
command is followed by its output, and `echo $?` by the exit code; a command without one exits 0.
"""

import contextlib
import io
import re
import shlex
from typing import NamedTuple

BLOCK = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)
COMMAND = re.compile(
    r"^\$ gx-label-noise (.*)\n((?:[^$\n].*\n|\n)*)(?:\$ echo \$\?\n(\d+)\n)?", re.M
)
NUMBER = re.compile(r"(\d+\.\d+)")


class Example(NamedTuple):
    source: str
    shown: str
    printed: str
    shown_code: int = 0
    code: int = 0


def run_examples(page, cli):
    names = {}
    for language, block, shown in BLOCK.findall(page):
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(block, names)
            yield Example(block, shown, printed.getvalue())
            continue
        for command, shown, code in COMMAND.findall(block):
            done = cli(*shlex.split(command))
            yield Example(command, shown, done.out + done.err, int(code or 0), done.code)


def to_the_digits_shown(printed, shown):
    """`printed`, where a decimal may be one off in its last digit: processors round differently."""
    parts, expected = NUMBER.split(printed), NUMBER.split(shown)
    for place in range(1, min(len(parts), len(expected)), 2):
        last_digit = 10.0 ** -len(expected[place].partition(".")[2])
        if abs(float(parts[place]) - float(expected[place])) < 1.5 * last_digit:
            parts[place] = expected[place]
    return "".join(parts)
