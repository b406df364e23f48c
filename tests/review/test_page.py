"""Reviewing in Chromium, from the page to a corrected table."""

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import apply_review, audit_labels, draw_spot_check, judge_spot_check
from tests.review.reviewer import TEXT, answer, labelled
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
    assert (n_reviewed(page), page.input_value("#chosen")) == (1, "12")
    page.click("#keep")
    assert (n_reviewed(page), page.input_value("#chosen")) == (2, "")
    opened(page, frame.assign(label=0.5), tmp_path / "fractions.html", task="number")
    page.fill("#chosen", "1e999")
    page.keyboard.press("Enter")
    assert n_reviewed(page) == 0

    frame["label"] = [["folk"]] * 29 + [["folk", "live"]]
    opened(page, frame[::-1], tmp_path / "tags.html", task="tags")
    page.uncheck("#tags input[value=folk]")
    page.check("#tags input[value=live]")
    page.click("#keep")
    assert "would drop your correction" in page.inner_text("#notice")
    page.click("#chooser button")
    fixed = apply_review(
        frame, "label", saved(page, tmp_path / "tags.csv"), id_columns="id", task="tags"
    )
    assert fixed["label"].tolist().count(["live"]) == 1


def loaded(page, path):
    """What the page says of the file."""
    page.evaluate("document.getElementById('notice').textContent = ''")
    page.set_input_files("#file", path)
    page.wait_for_function("() => document.getElementById('notice').textContent")
    return page.inner_text("#notice")


def test_no_decision_is_taken_over_for_other_content(page, tmp_path):
    frame = labelled(100)[0].assign(note=[f"text {n}" for n in range(100)])
    opened(page, frame, tmp_path / "spot.html")
    for key in "kkk":
        page.keyboard.press(key)
    path = saved(page, tmp_path / "spot.csv")
    opened(page, frame.assign(note=np.roll(frame["note"], 1)), tmp_path / "spot.html")
    assert "held other content" in loaded(page, path)
    assert n_reviewed(page) == 0
    assert page.is_disabled("#undo")
    page.keyboard.press("d")
    opened(page, frame, tmp_path / "spot.html")
    assert page.inner_text("#progress").startswith("3 reviewed, 0 wrong")


def test_unsaved_decisions_outlive_a_partial_apply(page, tmp_path):
    frame, path = table(200, 3, noise=0.1, apart=8)[0], tmp_path / "review.html"
    audit_labels(frame, "label", id_columns="id").export_suspects(path)
    page.goto(path.as_uri())
    page.keyboard.press("a")
    fixed = apply_review(frame, "label", saved(page, tmp_path / "one.csv"), id_columns="id")
    page.keyboard.press("d")
    audit_labels(fixed, "label", id_columns="id").export_suspects(path)
    page.reload()
    assert (n_reviewed(page), page.inner_text("#saved")) == (1, "Not saved yet")


def test_load_takes_a_file_that_a_spreadsheet_saved(page, tmp_path):
    frame = labelled(60)[0].assign(id=[f"{n:04d}" for n in range(60)], label=["true", "false"] * 30)
    draw_spot_check(frame, "label", path := tmp_path / "spot.csv", id_columns="id", rows=12)
    sheet = pd.read_csv(path).assign(decision="Confirm").rename(columns={"decision": "Decision"})
    sheet.assign(label=sheet["label"].astype(str).str.upper()).to_csv(path, sep=";", index=False)
    opened(page, frame, tmp_path / "spot.html")
    assert loaded(page, path).startswith("Loaded 12 of")
    assert judge_spot_check(frame, "label", path, id_columns="id").n_reviewed == 12


def test_the_page_and_the_gate_agree_after_second_opinions(page, tmp_path):
    (frame, truth), how = labelled(), {"id_columns": "id"}
    paths = [tmp_path / f"{name}.csv" for name in ("spot", "second", "third")]
    draw_spot_check(frame, "label", spot := tmp_path / "spot.html", rows=90, **how)
    page.goto(spot.as_uri())
    for key in "dddddk":
        page.keyboard.press(key)
    saved(page, paths[0])
    assert "the labels fail" in page.inner_text("#progress")
    for n in (1, 2):
        draw_spot_check(frame, "label", paths[n], second_opinion=paths[:n], **how)
        answer(paths[n], truth)
    assert "--extend" in loaded(page, paths[1])

    draw_spot_check(frame, "label", spot, rows=90, extend=paths, **how)
    page.reload()
    assert page.inner_text("#progress").startswith("6 reviewed, 0 wrong. Keep going")
    while "Enough" not in page.inner_text("#progress"):
        page.keyboard.press("k")
    longer = saved(page, tmp_path / "longer.csv")
    for files in ([longer], [longer, *paths[1:]], [*paths, longer]):
        proof = judge_spot_check(frame, "label", files, **how)
        assert (proof.outcome, proof.n_reviewed) == ("passed", n_reviewed(page))


@pytest.mark.parametrize("size", [(375, 553), (667, 331)])
def test_on_a_small_screen_the_row_comes_first_and_the_keys_scroll_it(page, tmp_path, size):
    frame = labelled(40)[0].assign(note="a few words " * 400)
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    opened(page, frame, tmp_path / "spot.html")
    row, keep = (page.locator(part).bounding_box() for part in ("main", "#keep"))
    assert row["height"] > 0.6 * size[1]
    assert max(row["y"] + row["height"], keep["y"] + keep["height"]) <= size[1]
    tops = [0]
    for keys in (["PageDown"], ["ArrowDown"], ["Tab", "Space"]):
        for key in keys:
            page.keyboard.press(key)
        tops.append(page.evaluate("document.querySelector('main').scrollTop"))
    assert (tops == sorted(set(tops)), n_reviewed(page), fits(page)) == (True, 0, True)


def test_a_digit_means_its_class_and_a_broken_image_says_so(page, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"no image")
    frame = labelled(30)[0].assign(label=[-1, 0, 1] * 10, picture=str(tmp_path / "broken.png"))
    opened(page, frame, tmp_path / "spot.html")
    assert page.inner_text("#pictures") == "The image cannot be read."
    while page.inner_text("#label") == "1":
        page.keyboard.press("k")
    page.keyboard.press("1")
    assert page.inner_text("#last").endswith("relabel as 1.")


class Model:
    """What a reviewer expects of the page: each key is about the row that they see."""

    def __init__(self, labels, is_spot_check):
        self.labels, self.is_spot_check = labels, is_spot_check
        self.made, self.steps, self.place = [None] * len(labels), [], 0

    @property
    def first_open(self):
        return [*self.made, None].index(None)

    def go(self, place):
        self.place = max(0, min(place, self.first_open if self.is_spot_check else len(self.made)))

    def decide(self, decision, chosen=""):
        if self.place < len(self.made) and chosen != self.labels[self.place]:
            self.steps.append((self.place, self.made[self.place]))
            self.made[self.place] = decision, chosen
            self.go(self.place + 1)

    def undo(self):
        if self.steps:
            place, before = self.steps.pop()
            self.made[place] = before
            self.go(place)

    def load(self, place):
        self.made[place] = "unsure", ""
        self.steps = [step for step in self.steps if step[0] != place]
        self.go(self.first_open)

    def press(self, key):
        if key in DECIDING:
            self.decide(*DECIDING[key])
        elif key == "z":
            self.undo()
        elif key == "ArrowLeft":
            self.go(self.place - 1)
        elif key == "ArrowRight" and self.place + 1 < len(self.made):
            self.go(self.place + 1)


DECIDING = {
    "k": ("keep",),
    "d": ("drop",),
    "u": ("unsure",),
    "1": ("relabel", "cat"),
    "2": ("relabel", "dog"),
}
BUTTONS = {
    "k": "#keep",
    "d": "#drop",
    "z": "#undo",
    "ArrowLeft": "#previous",
    "ArrowRight": "#next",
}
IDLE = (["Space"], ["PageDown"], ["Tab", "Space", "Escape"], ["r", "Escape"], ["x"])


@pytest.mark.parametrize("seed", range(4))
def test_random_keys_clicks_reloads_and_loads_save_what_a_model_expects(page, tmp_path, seed):
    rng, is_spot_check, path = np.random.default_rng(seed), seed % 2, tmp_path / "page.html"
    frame = table(120, 2, noise=0.1, apart=8)[0]
    frame["label"] = np.array(["cat", "dog"])[pd.factorize(frame["label"])[0]]
    if is_spot_check:
        draw_spot_check(frame, "label", path, id_columns="id", rows=7, max_noise_rate=0.4)
    else:
        audit_labels(frame, "label", id_columns="id").export_suspects(path, top=7)
    page.goto(path.as_uri())
    blank = pd.read_csv(saved(page, tmp_path / "blank.csv"), **TEXT)
    model = Model(blank["label"].tolist(), is_spot_check)

    for step in range(70):
        key = rng.choice([*DECIDING, *BUTTONS])
        match rng.choice(
            ["key", "click", "idle", "reload", "load"], p=[0.5, 0.22, 0.15, 0.05, 0.08]
        ):
            case "click" if key in BUTTONS and page.is_enabled(BUTTONS[key]):
                page.click(BUTTONS[key])
                page.keyboard.press(rng.choice(["Space", "Enter"]))
                model.press(key)
            case "idle":
                for each in IDLE[rng.integers(len(IDLE))]:
                    page.keyboard.press(each)
            case "reload":
                page.reload()
                model.go(model.first_open)
            case "load":
                place = int(rng.integers(len(blank)))
                later = f"2999-01-01T00:{step // 60:02d}:{step % 60:02d}Z"
                line = blank[place : place + 1].assign(
                    decision="unsure", reviewer="desk 2", reviewed_at=later
                )
                line.to_csv(tmp_path / "colleague.csv", index=False)
                loaded(page, tmp_path / "colleague.csv")
                model.load(place)
            case _:
                page.keyboard.press(key)
                model.press(key)
        on_screen = page.inner_text("#place").split()[-1] if page.is_visible("#row") else None
        assert on_screen == [*blank["id"], None][model.place], step

    page.fill("#reviewer", "desk 1")
    page.keyboard.press("Escape")
    assert page.inner_text("#saved") == "Not saved yet"
    sheet = pd.read_csv(saved(page, tmp_path / "saved.csv"), **TEXT)
    assert list(zip(sheet["decision"], sheet["corrected_label"], strict=True)) == [
        made or ("", "") for made in model.made
    ]
    assert set(sheet["reviewer"][sheet["decision"] != ""]) <= {"desk 1", "desk 2"}
    if is_spot_check:
        proof = judge_spot_check(
            frame, "label", tmp_path / "saved.csv", id_columns="id", max_noise_rate=0.4
        )
        tone = page.get_attribute("#progress", "class").removeprefix("banner").strip()
        assert (tone if tone in ("passed", "failed") else "undecided") == proof.outcome
