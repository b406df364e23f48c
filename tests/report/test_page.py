import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore

from gx_label_noise import LabelAuditError, audit_labels
from tests.support import blobs, table

pytestmark = pytest.mark.xdist_group("browser")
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
    assert visible.locator("small").all_text_contents() == nearest.tolist()
    assert str(frame["x0"][nearest.index[0]]) in visible.locator("details").text_content()
    assert str(frame["x1"][row]) in visible.inner_text()


def test_the_list_narrows_sorts_prints_and_fits_a_phone(page):
    frame = table(1500, 3, noise=0.15, apart=4)[0].drop(columns="id")
    frame["site"] = np.resize(["north", "south"], 1500)
    audit = audit_labels(frame, "label", by="site", data_name="visits")
    suspects = audit.suspects
    page.set_content(audit.to_html())
    assert f"of visits, checked {audit.result.record.created[:10]}" in page.inner_text("header")

    def ids():
        return list(map(int, page.locator("#suspects td.id:visible").all_inner_texts()))

    assert page.locator("td.rank").all_inner_texts()[:3] == ["1", "2", "3"]
    assert max(map(len, page.locator("td.score").all_inner_texts())) <= 6
    page.fill("#exact", str(suspects.index.min()))
    assert ids() == [suspects.index.min()]
    page.fill("#exact", "")
    for column, value in (("given", "cat"), ("suggested", "eel"), ("segment", "north")):
        page.select_option(f"select[data-column={column}]", value)
    chosen = suspects.query("label == 'cat' and suggested_label == 'eel' and site == 'north'")
    assert ids() == chosen.index.tolist()
    page.click("th[data-column=id]")
    assert ids() == sorted(chosen.index)

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.set_content(audit.to_html())
    page.emulate_media(media="print")
    assert page.eval_on_selector(".scroll", "list => list.scrollHeight <= list.offsetHeight")


def test_one_plot_at_a_time(tmp_path):
    audit = audit_labels(table(200)[0], "label")
    figure = audit.plot("classes", max_noise_rate=0.03)
    assert "limit 3%" in figure._repr_svg_()
    figure.savefig(tmp_path / "classes.png")
    with pytest.raises(LabelAuditError, match="Segments need by"):
        audit.plot("segments")


def test_many_classes_and_long_text_stay_under_five_megabytes(page):
    X, y, _ = blobs(5000, 60, 7, 0.25, features=60)
    frame = pd.DataFrame(X).assign(
        label=[f"{code} {'猫<' * 60}" for code in y], id=[f"{n}{'猫<' * 99}" for n in range(5000)]
    )
    audit = audit_labels(frame, "label", id_columns="id", max_fit_rows=2000)
    html = audit.to_html()
    assert len(html.encode()) < 5_000_000
    page.set_content(html)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1200
    assert page.locator("#suspects tbody tr").count() == len(audit.suspects) > 1000
    assert "neighbours are shown for the worst" in page.inner_text("#suspects")


def test_a_notebook_shows_the_report_and_cannot_tell_is_no_pass(page):
    page.set_content(audit_labels(table(200, noise=0, apart=0)[0], "label")._repr_html_())
    assert page.frame_locator("iframe").locator("h1").inner_text() == "Could not check"
    assert "Cannot tell" in page.frame_locator("iframe").locator("header").inner_text()


def test_a_row_with_no_features_is_nobodys_neighbour():
    frame, _ = table(80, noise=0.1, features=30, apart=9)
    frame.loc[:5, frame.columns.str.startswith("x")] = np.nan  # encoded as the mean of all rows
    html = audit_labels(frame, "label", id_columns="id").to_html()
    assert "<small>r000" in html
    assert not any(f"<small>{name}" in html for name in frame["id"][:6])
