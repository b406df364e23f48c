"""The architecture page, against the code."""

import inspect
import re
from itertools import takewhile

import pytest

import gx_label_noise
from gx_label_noise import Audit, audit_labels, detectors, expectations
from gx_label_noise.detectors.consensus.detector import Consensus
from tests.support import ROOT, table

PACKAGE = ROOT / "gx_label_noise"
PAGE = (ROOT / "docs" / "architecture.md").read_text().partition("## Same table")[0]
SOURCE = "\n".join(path.read_text() for path in PACKAGE.rglob("*.py"))


def test_the_page_names_every_package():
    packages = {f"`{path.parent.name}/`" for path in PACKAGE.glob("*/__init__.py")}
    assert {name for name in packages if name not in PAGE} == set()


def test_each_path_on_the_page_exists():
    paths = set(re.findall(r"`([\w/]+(?:/|\.py))`", PAGE)) - {"startup/"}
    assert [
        path
        for path in paths
        if not ((PACKAGE / path).exists() or (PACKAGE.parent / path).exists())
    ] == []


def test_each_name_on_the_page_is_defined():
    names = set(re.findall(r"`(?:\w+\.)?(\w+)(?<!py)`", PAGE))
    defined = set(re.findall(r"(?m)^ *(?:def |class )?(\w+)(?:\(|:| =)", SOURCE))
    assert len(names) > 20
    assert names - defined == set()


@pytest.mark.parametrize("has_a_reference", [False, True])
def test_a_fit_is_at_most_nine_calls_below_the_verdict(has_a_reference, monkeypatch):
    fit, verdict, depths = Consensus.fit, inspect.unwrap(Audit.verdict).__code__, []

    def counted(*arguments, **options):
        below = takewhile(lambda each: each.frame.f_code is not verdict, inspect.stack(0))
        depths.append(len(list(below)))
        return fit(*arguments, **options)

    monkeypatch.setattr(Consensus, "fit", counted)
    frame = table(200)[0].drop(columns="id")
    audit_labels(frame, "label", reference=frame if has_a_reference else None).verdict()
    assert 0 < max(depths) <= 9


@pytest.mark.parametrize("package", [gx_label_noise, detectors, expectations])
def test_every_public_name_loads(package):
    assert all(getattr(package, name) for name in package.__all__)
