"""The README's picture: python -m benchmarks.screenshot."""

import shutil

from playwright.sync_api import sync_playwright

from benchmarks.datasets import load
from benchmarks.output import IMAGES
from gx_label_noise import audit_labels

songs = load("music_genre").drop(columns="true_label")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 1160, "height": 900})
    page.set_content(audit_labels(songs, "label").to_html())
    page.screenshot(path=IMAGES / "report.png")
