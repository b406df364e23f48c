import gc
import os
import shutil
from types import SimpleNamespace

import pytest

from gx_label_noise.cli.commands import run
from tests.support import missing

os.environ["GX_ANALYTICS_ENABLED"] = "false"
# Spark's JVMs live too briefly here to repay their optimising compiler.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
# Each full collection walks every object of GX, pandas and numba.
gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


@pytest.fixture
def page(browser):
    """An offline page. `page.outside` lists the addresses it asked for."""
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    page.outside = []

    def refuse(route):
        page.outside.append(route.request.url)
        route.abort()

    page.route("http*://**", refuse)
    yield page
    page.close()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in a scratch folder; gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        code = run([str(argument) for argument in arguments])
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run_command
