import gc
import json
import os
import shutil
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import servers
from gx_label_noise.cli.commands import run
from tests.support import missing

os.environ["GX_ANALYTICS_ENABLED"] = "false"
# Test workers inherit these. They share the cores, so idle BLAS and OpenMP threads must sleep, not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
# One core for each worker, unless a test asks for threads.
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")
# Spark's JVMs live too briefly here to repay their optimising compiler.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
# Each full collection walks every object of GX, pandas and numba.
gc.set_threshold(50_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Workers take one test function at a time, so that its cases share their fitted models.

    Tests that share a server name a group of their own. They are the slowest, and go first.
    """
    for item in items:
        if item.name.endswith(".score_spark_frame"):  # its example, which takes the running session
            item.add_marker(pytest.mark.xdist_group("spark"))
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)
    for item in items:
        if item.get_closest_marker("xdist_group") is None:
            name = getattr(item, "originalname", item.name)
            item.add_marker(pytest.mark.xdist_group(f"{zlib.crc32(name.encode()):x}"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache_of_vectors(tmp_path_factory):
    os.environ["GX_LABEL_NOISE_CACHE"] = str(tmp_path_factory.mktemp("vectors"))


@pytest.fixture
def rng(request):
    """A generator seeded by the test's own name, so that no other test affects its draws."""
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))


@pytest.fixture(scope="session")
def spark():
    shutil.which("java") or missing("Java")
    # The limit would stop a driver that was sent a whole table.
    settings = {"spark.driver.maxResultSize": "4m", "spark.sql.session.timeZone": "Asia/Tokyo"}
    settings["spark.master"] = "local[1]"  # one Python worker, which is still a process of its own
    with servers.spark(**settings) as session:
        yield session


@pytest.fixture(autouse=True)
def _spark_for_an_example(request):
    if request.node.name.endswith(".score_spark_frame"):
        request.getfixturevalue("spark")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if firefox := os.environ.get("GX_LABEL_NOISE_FIREFOX"):
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
            return
        path = shutil.which("chromium") or missing("Chromium")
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


@pytest.fixture
def webhook():
    """Its address, and the messages that it got by path."""
    received = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()
