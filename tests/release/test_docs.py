"""Every example in the manual runs. A page's blocks run in order, in one folder."""

import os
import re
import shlex
import shutil
from contextlib import nullcontext

import pytest

from benchmarks import servers
from tests.support import ROOT, missing

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "path", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run_and_print_what_the_page_shows(path, cli):
    needs_spark = "SparkSession" in path.read_text()
    if needs_spark and not shutil.which("java"):
        missing("Java")
    names = {}
    with servers.spark(**{"spark.master": "local[1]"}) if needs_spark else nullcontext():
        for language, block in BLOCK.findall(path.read_text()):
            if language == "python":
                exec(block, names)
                continue
            for command, shown in re.findall(
                r"^\$ gx-label-noise (.*)\n((?:[^$].*\n|\n)*)", block, re.MULTILINE
            ):
                done = cli(*shlex.split(command))
                assert done.code in (0, 1), done.err
                assert set(re.findall(r"[A-Za-z]{4,}", shown)) <= set(
                    re.findall(r"[A-Za-z]{4,}", done.out)
                )


@pytest.mark.parametrize("path", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    assert [target for target in targets if not os.path.exists(path.parent / target)] == []
