import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import zscore

from gx_label_noise import audit_labels
from tests.support import blobs, table

HOSTILE = "</td><script>window.ran=1</script>$x$ 猫"


def test_the_report_works_offline_and_shows_true_neighbours(page, tmp_path):
    frame, _ = table(300, 3, noise=0.1)
    frame = frame.replace({"cat": HOSTILE}).assign(**{HOSTILE: np.resize([HOSTILE, "south"], 300)})
    audit = audit_labels(frame, "label", id_columns="id", by=HOSTILE)
    audit.to_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.inner_text("h1") == "Failed"
    assert f"{audit.noise_rate.low:.1%} to {audit.noise_rate.high:.1%}" in page.inner_text("header")
    assert f"Wrong labels by {HOSTILE}" in page.inner_text("body")
    assert page.evaluate("window.ran") is None
    assert page.outside == []
    assert (
        page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth > 300)") == [True] * 6
    )

    visible = page.locator("#suspects tbody tr:visible")
    assert visible.count() == len(audit.suspects)
    row = audit.suspects.index[3]
    page.fill("#search", frame["id"][row].upper())
    assert visible.count() == 1
    X = zscore(frame.filter(regex=r"^x\d").to_numpy())
    nearest = frame["id"][cdist(X[[row]], X)[0].argsort()[1:6]]
    assert visible.locator("small").all_inner_texts() == nearest.tolist()


def test_many_classes_and_long_text_stay_under_five_megabytes(page):
    X, y, _ = blobs(5000, 60, 7, 0.25, features=60)
    frame = pd.DataFrame(X).assign(
        label=[f"{code} {'猫<' * 60}" for code in y], id=[f"{n}{'猫<' * 99}" for n in range(5000)]
    )
    html = audit_labels(frame, "label", id_columns="id").to_html()
    assert len(html.encode()) < 5_000_000
    page.set_content(html)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1200
    assert "The worst" in page.inner_text("#suspects")


def test_a_notebook_shows_the_report_and_cannot_tell_is_no_pass(page):
    page.set_content(audit_labels(table(200, noise=0, apart=0)[0], "label")._repr_html_())
    assert page.frame_locator("iframe").locator("h1").inner_text() == "Could not check"
    assert "Cannot tell" in page.frame_locator("iframe").locator("header").inner_text()
