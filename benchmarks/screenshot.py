"""The manual's pictures: python -m benchmarks.screenshot."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from playwright.sync_api import sync_playwright

from benchmarks.datasets import load
from benchmarks.images import ENCODER, images
from benchmarks.output import IMAGES, save
from gx_label_noise import audit_labels

COLOURS = {"box": "#2a6f9e", "letter": "#d98a1c"}


def concepts():
    """It draws the example of that page, by running the page's first block."""
    names = {}
    exec((IMAGES.parent / "concepts.md").read_text().split("```")[1].removeprefix("python"), names)
    rows, rate = names["parcels"].join(names["audit"].rows), names["rate"]
    figure = Figure(figsize=(8.5, 6.5), layout="constrained")
    top, bottom = figure.subplots(2, height_ratios=(5, 1))
    for kind, colour in COLOURS.items():
        given = rows[rows["kind"] == kind]
        top.scatter(given["weight"], given["length"], 14, colour, label=f"labelled {kind}")
    for status, colour, width in (("doubtful", "#888888", 0.8), ("suspect", "#c8372d", 1.8)):
        chosen = rows[rows["status"] == status]
        ring = {"facecolors": "none", "edgecolors": colour, "linewidths": width}
        top.scatter(chosen["weight"], chosen["length"], 90, label=status, **ring)
    top.set(xlabel="weight", ylabel="length")
    top.legend(frameon=False, loc="upper left")

    bottom.hlines(0, rate.low, rate.high, "#9db8cc", linewidth=9)
    bottom.scatter([rate.estimate, rate.ceiling], [0, 0], 60, "#222222", zorder=3)
    for name in ("low", "estimate", "high", "ceiling"):
        bottom.text(getattr(rate, name), 0.4, name, ha="center")
    bottom.set(xlim=(0, 1.15 * rate.ceiling), ylim=(-0.6, 1), yticks=[])
    bottom.set(xlabel="share of wrong labels")
    bottom.xaxis.set_major_formatter(PercentFormatter(1))
    bottom.spines[["left", "top", "right"]].set_visible(False)
    save(figure, "concepts")


def report(page):
    songs = load("music_genre").drop(columns="true_label")
    page.set_content(audit_labels(songs, "label").to_html())
    page.screenshot(path=IMAGES / "report.png")


def review(page):
    audit = audit_labels(images("trashnet")[["image", "label"]], "label", image_encoder=ENCODER)
    with TemporaryDirectory() as folder:
        audit.export_suspects(path := Path(folder, "review.html"))
        page.goto(path.as_uri())
        page.screenshot(path=IMAGES / "review.jpg", quality=80)


if __name__ == "__main__":
    concepts()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for draw in (report, review):
            draw(browser.new_page(viewport={"width": 1160, "height": 900}))
