"""The package as users get it, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from gx_label_noise import LabelAuditError, score_spark_frame
from gx_label_noise.detectors import MarginDetector
from tests.support import ROOT, blobs


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.xdist_group("wheel")
def test_the_wheel_runs_the_example_project(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    shipped = {name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist()}
    assert shipped >= {"py.typed", "LICENSE", "result.schema.json", "report.html", "review.js"}
    assert "gx_label_noise_startup.pth" in shipped
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wheel)
    shutil.copytree(
        ROOT / "example_project",
        tmp_path / "example_project",
        ignore=shutil.ignore_patterns("output", "uncommitted"),
    )

    elsewhere = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    assert str(tmp_path) in run(
        sys.executable, "-c", "import gx_label_noise as p; print(p.__file__)", **elsewhere
    )
    printed = run(sys.executable, "-m", "example_project", **elsewhere)
    outcomes = "PASSED PASSED FAILED FAILED PASSED PASSED UNDECIDED FAILED FAILED PASSED FAILED"
    assert re.findall("PASSED|FAILED|UNDECIDED", printed) == outcomes.split()
    assert "higher for 'south' from 2026-02-15 to 2026-02-21" in printed
    pages = tmp_path.glob(
        "example_project/gx/uncommitted/data_docs/*/validations/training_gate/**/*.html"
    )
    assert "Suggested label" in max(pages).read_text()
    assert len(list(tmp_path.glob("example_project/output/*/*.html"))) == 9


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    for module in ("pyscipopt", "pyspark.sql"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(LabelAuditError, match=r'pip install "\.\[scip\]"'):
        MarginDetector(1, solver="miqp").fit(*blobs(20)[:2])
    with pytest.raises(LabelAuditError, match=r'pip install "\.\[spark\]"'):
        score_spark_frame(None, "label")
