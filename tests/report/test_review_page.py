"""Reviewing in Chromium, from the page to a corrected table."""

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import apply_review, audit_labels, draw_spot_check, judge_spot_check
from tests.review.reviewer import TEXT, labelled
from tests.support import table

pytestmark = pytest.mark.xdist_group("browser")
HOSTILE = '=1+1</script><img src=x onerror="window.ran=1"> {{猫}}'
PHONE = {"width": 375, "height": 700}


def saved(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return path


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_suspects_are_decided_undone_reloaded_and_saved(page, tmp_path):
    frame = table(200, 3, noise=0.1, apart=8)[0].replace({"cat": HOSTILE})
    frame["story"] = [f"{HOSTILE} {'word ' * 300}end of {name}" for name in frame["id"]]
    audit = audit_labels(
        frame, "label", id_columns="id", exclude_columns="story", show_columns="story"
    )
    audit.export_suspects(tmp_path / "review.html")
    worst = audit.suspects
    page.goto((tmp_path / "review.html").as_uri())
    first = frame.loc[worst.index[0]]
    assert first["story"] in page.inner_text("#content")
    assert str(first["x0"]) in page.inner_text("#content")
    assert page.inner_text("#neighbours").count("end of r") == 5

    page.fill("#reviewer", "@desk 2")
    page.click("#accept")
    for key in "kdd":
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#progress").startswith("4 of")
    page.keyboard.press("z")
    page.keyboard.press("u")
    other = page.locator("#classes button:enabled").first
    chosen = other.get_attribute("title")
    other.click()
    path = saved(page, tmp_path / "review.csv")
    assert (page.evaluate("window.ran"), page.outside) == (None, [])

    sheet = pd.read_csv(path, **TEXT)
    assert sheet["decision"][:6].tolist() == ["relabel", "keep", "drop", "unsure", "relabel", ""]
    assert not sheet.map(lambda cell: cell.startswith(("=", "@"))).any(axis=None)
    expected = frame.drop(worst.index[2])
    expected.loc[worst.index[[0, 4]], "label"] = [worst["suggested_label"].iloc[0], chosen]
    pd.testing.assert_frame_equal(apply_review(frame, "label", path, id_columns="id"), expected)
    page.set_viewport_size(PHONE)
    assert fits(page)


@pytest.mark.parametrize(("wrong", "outcome"), [(0, "passed"), (0.3, "failed")])
def test_a_spot_check_says_enough_exactly_when_it_is(page, tmp_path, wrong, outcome):
    frame, truth = labelled(wrong=wrong)
    draw_spot_check(frame, "label", tmp_path / "spot.html", id_columns="id")
    page.goto((tmp_path / "spot.html").as_uri())
    assert "score" not in page.inner_text("body").lower()
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#place").startswith("Draw 1 of")
    while "Enough" not in page.inner_text("#progress"):
        right = truth[page.inner_text("#place").split()[-1]]
        page.keyboard.press("k" if right == page.inner_text("#label") else "12"[right == "spam"])

    def judged():
        path = saved(page, tmp_path / "spot.csv")
        return judge_spot_check(frame, "label", path, id_columns="id").outcome

    assert page.get_attribute("#progress", "class") == f"banner {outcome}"
    assert judged() == outcome
    page.keyboard.press("z")
    assert judged() == "undecided"


def test_one_of_many_classes_is_typed(page, tmp_path):
    names = [f"species {n:03d} of a very long family name" for n in range(300)]
    frame = pd.DataFrame({"label": names, "size": np.float32(0.1)})
    draw_spot_check(frame, "label", tmp_path / "spot.html", rows=3)
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "spot.html").as_uri())
    assert page.inner_text("#content dd") == "0.1"
    page.keyboard.press("r")
    page.keyboard.type("species 12")
    page.keyboard.press("Enter")
    assert page.inner_text("#progress").startswith("0 reviewed")
    page.keyboard.type("7")
    page.keyboard.press("Enter")
    assert pd.read_csv(saved(page, tmp_path / "spot.csv"))["corrected_label"][0] == names[127]
    assert fits(page)


def opened(page, frame, path, **options):
    draw_spot_check(frame, "label", path, id_columns="id", rows=12, **options)
    page.goto(path.as_uri())


def n_reviewed(page):
    return int(page.inner_text("#progress").split()[0])


def test_a_review_is_handed_over_and_pages_keep_their_decisions_apart(page, tmp_path):
    frame = labelled(100)[0].assign(more="x")
    opened(page, frame, tmp_path / "first.html")
    page.fill("#reviewer", "desk 1")
    page.click("#keep")
    page.keyboard.press("d")
    assert page.inner_text("#status").split(", ")[1].split() == ["drop.", "Not", "saved", "yet"]
    path = saved(page, tmp_path / "first.csv")
    assert page.inner_text("#saved") == "Saved"
    opened(page, frame, tmp_path / "first.html", show_columns="note")
    assert n_reviewed(page) == 2

    opened(page, frame, tmp_path / "other.html")
    assert n_reviewed(page) == 0
    page.set_input_files("#file", path)
    page.wait_for_function("() => document.getElementById('notice').textContent")
    page.keyboard.press("k")
    sheet = pd.read_csv(saved(page, tmp_path / "other.csv"), **TEXT)
    assert sheet["reviewer"][:3].tolist() == ["desk 1", "desk 1", ""]

    sheet.loc[0, ["decision", "reviewed_at"]] = "unsure", "2999-01-01T00:00:00Z"
    sheet.to_csv(path, index=False)
    opened(page, frame, tmp_path / "first.html", extend=path)
    assert page.inner_text("#progress").startswith("3 reviewed, 1 wrong, 1 unsure")
    opened(page, frame[1:], tmp_path / "first.html")
    page.set_input_files("#file", path)
    page.wait_for_function("() => document.getElementById('notice').textContent")
    assert (n_reviewed(page), page.inner_text("#notice")[:18]) == (0, "Nothing was loaded")


def test_no_row_is_decided_unseen_and_digits_are_their_own_keys(page, tmp_path):
    opened(page, labelled(99)[0].assign(label=[0, 1, 2] * 33), tmp_path / "spot.html")
    page.dblclick("#keep")
    for key in ("Space", "Enter"):
        page.keyboard.press(key)
    page.focus("#keep")
    for _ in range(4):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    assert n_reviewed(page) == 2
    other = str((int(page.inner_text("#label")) + 1) % 3)
    page.keyboard.press(other)
    assert page.inner_text("#last").endswith(f"relabel as {other}.")


def test_on_a_phone_long_classes_can_be_read_and_buttons_stay_put(page, tmp_path):
    frame = labelled(40)[0].assign(note=["a few words " * n**2 for n in range(40)])
    frame["label"] = "a complaint about the delivery of an order, " + frame["label"]
    page.set_viewport_size(PHONE)
    opened(page, frame, tmp_path / "spot.html")
    places = set()
    for _ in range(5):
        places.add(tuple(page.locator("#keep").bounding_box().values()))
        page.keyboard.press("k")
    assert len(places) == 1
    assert page.evaluate(
        "[...document.querySelectorAll('#classes button')].every(b => b.scrollWidth <= b.clientWidth)"
    )


def test_only_corrections_that_can_be_applied_are_taken(page, tmp_path):
    frame = labelled(30)[0].assign(label=288000)
    opened(page, frame, tmp_path / "numbers.html", task="number")
    for typed in ("7.5", "288000.0"):
        page.fill("#chosen", typed)
        page.keyboard.press("Enter")
    assert page.inner_text("#progress").startswith("1 reviewed, 0 wrong")
    page.fill("#chosen", "12")
    page.click("#keep")
    assert page.input_value("#chosen") == ""

    frame["label"] = [["folk"]] * 29 + [["folk", "live"]]
    opened(page, frame[::-1], tmp_path / "tags.html", task="tags")
    page.uncheck("#tags input[value=folk]")
    page.check("#tags input[value=live]")
    page.click("#chooser button")
    fixed = apply_review(
        frame, "label", saved(page, tmp_path / "tags.csv"), id_columns="id", task="tags"
    )
    assert fixed["label"].tolist().count(["live"]) == 1
