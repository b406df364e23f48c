import os
import shutil

import pytest

from tests.support import missing

os.environ["GX_ANALYTICS_ENABLED"] = "false"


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
