"""Every example in the manual runs. A page's blocks run in order, in one folder."""

import os
import re

import pytest

from tests.release.examples import BLOCK, run_examples, to_the_digits_shown
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def needs_spark(path):
    return "SparkSession" in path.read_text()


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, marks=[pytest.mark.xdist_group("spark")] * needs_spark(path))
        for path in PAGES
        if BLOCK.search(path.read_text())
    ],
    ids=lambda path: path.name,
)
def test_examples_print_the_figures_and_exit_codes_that_the_page_shows(path, cli, request):
    if needs_spark(path):
        request.getfixturevalue("spark")
    for example in run_examples(path.read_text(), cli):
        assert to_the_digits_shown(example.printed, example.shown) == example.shown, example.source
        assert example.code == example.shown_code, example.source


def test_a_figure_that_differs_by_more_than_its_last_digit_is_noticed():
    assert to_the_digits_shown("7.1% of 12, 0.5", "7.0% of 13, 0.3") == "7.0% of 12, 0.5"


@pytest.mark.parametrize("path", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    assert [target for target in targets if not os.path.exists(path.parent / target)] == []
