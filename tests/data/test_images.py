"""Images as they are read, shown and corrected. None of this needs an encoder."""

import base64
import io
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from gx_label_noise import audit_labels, draw_spot_check, judge_spot_check
from gx_label_noise.data import images
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table
from tests.features.shapes import drawn, encoded, write_folder
from tests.support import table

GREY = np.arange(0, 256, 4, dtype=np.uint8).reshape(8, 8)


def pixels(data):
    return np.asarray(images.decoded(data, None, 600)).astype(int)


def pictures_in(page):
    found = re.findall(r"data:image/jpeg;base64,([\w+/=]+)", page)
    return [Image.open(io.BytesIO(base64.b64decode(each))) for each in found]


@pytest.mark.parametrize(
    ("image", "format"),
    [
        (Image.fromarray(GREY), "PNG"),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "TIFF"),
        (Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
        (Image.fromarray(GREY).convert("P"), "GIF"),
        (Image.fromarray(np.dstack([0 * GREY, 255 - GREY])), "PNG"),  # black, ever more transparent
    ],
)
def test_every_depth_and_transparency_gives_the_same_colours(image, format):
    assert np.abs(pixels(encoded(image, format)) - GREY[:, :, None]).max() <= 1


def test_a_photograph_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 6
    on_its_side = encoded(Image.fromarray(np.rot90(GREY)), exif=exif)
    assert (pixels(on_its_side)[:, :, 0] == GREY).all()


def test_what_is_no_image_says_why(tmp_path, rng):
    os.mkfifo(tmp_path / "pipe.png")
    cells = {
        "is missing": ["gone.png", "pipe.png", "x" * 5000],
        "never fetched": ["https://example.invalid/cat.png"],
        "truncated": [encoded(drawn("disc", rng), "JPEG")[:900], b"%!PS-Adobe-3.0 EPSF-3.0"],
        "pixels": [encoded(Image.new("1", (9000, 9000)))],
    }
    for why, contents in cells.items():
        for content in contents:
            with pytest.raises(images.UnreadableImage, match=why):
                images.decoded(content, tmp_path, 100)


def test_a_folder_without_an_encoder_gives_the_flag(cli, tmp_path):
    done = cli("check", write_folder(tmp_path / "photos"))
    assert done.code == 2
    assert "--image-encoder facebook/dinov2-small" in done.err


def rows_in(folder):
    return read_table(folder, FileOptions(), Wanted("label")).frame


def test_splits_and_subfolders_do_not_become_classes(cli, tmp_path):
    for split in ("train", "test"):
        write_folder(tmp_path / "splits" / split, each=1)
    (tmp_path / "splits/train/disc/more").mkdir()
    (tmp_path / "splits/train/disc/0.png").rename(tmp_path / "splits/train/disc/more/0.png")
    labels = rows_in("splits")["label"]
    assert (sorted(set(labels)), labels["train/disc/more/0.png"]) == (
        ["cross", "disc", "square"],
        "disc",
    )
    Path("r.csv").write_text(
        "file,label,decision,corrected_label\ntest/disc/stray.PNG,disc,relabel,square\n"
    )
    assert cli("apply", "splits", "--review", "r.csv", "--output", "fixed").code == 0
    assert Path("fixed/test/square/stray.PNG").exists()


def test_metadata_gives_the_labels_and_an_image_that_it_lacks_has_none(tmp_path, rng):
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        for name in "ab":
            drawn("disc", rng).save(tmp_path / split / f"{name}.png")
    (tmp_path / "train/metadata.csv").write_text("file_name,label\na.png,old\nb.png,new\n")
    (tmp_path / "test/metadata.jsonl").write_text('{"file_name": "a.png", "label": "new"}')
    expected = {"train/a.png": "old", "train/b.png": "new", "test/a.png": "new", "test/b.png": ""}
    assert rows_in(tmp_path)["label"].fillna("").to_dict() == expected


def test_every_file_that_may_be_an_image_is_a_row(tmp_path, rng):
    write_folder(tmp_path, each=1)
    for name, format in (("a.ppm", "PPM"), ("b.jfif", "JPEG"), ("c", "PNG")):
        (tmp_path / "disc" / name).write_bytes(data := encoded(drawn("disc", rng), format))
        assert images.looks_like_image(data)
        assert images.decoded(f"disc/{name}", tmp_path, 100).size == (96, 96)
    for name in ("d.heic", "notes.txt", "Thumbs.db"):
        (tmp_path / "disc" / name).write_bytes(b"something else")
    names = {Path(path).name for path in rows_in(tmp_path).index}
    assert names == {"0.png", "stray.PNG", "a.ppm", "b.jfif", "c", "d.heic"}


@pytest.mark.parametrize(("top", "kind"), [(4095, np.uint16), (7.5, np.float32)])
def test_deep_images_share_one_scale(top, kind):
    cells = [
        encoded(Image.fromarray((GREY / 255 * top * share).astype(kind)), "TIFF")
        for share in (1, 0.05)
    ]
    scale = images.scale_of([pd.Series(cells)], None)
    bright, dim = (np.asarray(images.decoded(cell, None, 600, scale))[:, :, 0] for cell in cells)
    np.testing.assert_allclose(bright, GREY, atol=4)
    np.testing.assert_allclose(dim, GREY * 0.05, atol=2)


def test_any_error_in_decoding_leaves_one_image_unread(monkeypatch, rng):
    def as_with_odd_exif(_):
        raise TypeError

    monkeypatch.setattr(images.ImageOps, "exif_transpose", as_with_odd_exif)
    with pytest.raises(images.UnreadableImage):
        pixels(encoded(drawn("disc", rng), "JPEG"))


def test_names_of_files_that_are_elsewhere_stay_an_identifier():
    frame, _ = table(100)
    audit = audit_labels(frame.assign(id=frame["id"] + ".jpg"), "label")
    assert audit.columns.loc["id", "role"] == "identifier"


def test_a_spot_check_shows_images_and_no_other_file(tmp_path, monkeypatch):
    folder = write_folder(tmp_path / "data")
    (folder / "secret.png").write_text("a password")
    paths = [*(f"disc/{number}.png" for number in range(9)), "secret.png"]
    pd.DataFrame({"file": paths, "label": ["a", "b"] * 5}).to_csv(folder / "t.csv", index=False)
    monkeypatch.chdir(tmp_path)
    draw_spot_check("data/t.csv", "label", "spot.html", id_columns="file")
    page = (tmp_path / "spot.html").read_text()
    assert [image.size for image in pictures_in(page)] == [(96, 96)] * 9
    assert "password" not in page


def test_images_shrink_to_the_size_that_a_page_may_have(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("gx_label_noise.review.page.MAX_PAGE_BYTES", 200_000)
    noise = [Image.fromarray(rng.integers(0, 255, (400, 400, 3), np.uint8)) for _ in range(10)]
    frame = pd.DataFrame({"image": pd.Series(noise, dtype=object), "label": ["a", "b"] * 5})
    draw_spot_check(frame, "label", tmp_path / "spot.html")
    assert len(pictures_in((tmp_path / "spot.html").read_text())) == 10
    assert (tmp_path / "spot.html").stat().st_size < 200_000


def test_a_spot_check_of_pil_images_fits_the_same_images_loaded_again(tmp_path):
    files = sorted(write_folder(tmp_path / "data").glob("*/*"))

    def loaded():
        return pd.DataFrame(
            [{"image": Image.open(f).copy(), "label": f.parent.name} for f in files]
        )

    draw_spot_check(loaded(), "label", spot := tmp_path / "spot.csv")
    sheet = pd.read_csv(spot)
    assert set(sheet["image"]) == {"(image)"}
    sheet.assign(decision="keep").to_csv(spot, index=False)
    assert judge_spot_check(loaded(), "label", spot).outcome == "passed"


def test_apply_copies_a_folder_and_leaves_the_originals(cli, tmp_path):
    folder = write_folder(tmp_path / "photos", each=3)
    before = {path: path.read_bytes() for path in folder.glob("*/*")}
    lines = ["disc/0.png,disc,relabel,square", "disc/1.png,disc,drop,"]
    (tmp_path / "r.csv").write_text("\n".join(["file,label,decision,corrected_label", *lines]))
    for output in ("fixed", "fixed.csv"):
        assert cli("apply", "photos", "--review", "r.csv", "--output", output).code == 0
    assert {path: path.read_bytes() for path in folder.glob("*/*")} == before
    assert sorted(os.listdir("fixed/disc")) == ["2.png", "stray.PNG"]
    assert (tmp_path / "fixed/square/0-2.png").read_bytes() == before[folder / "disc/0.png"]
    assert (tmp_path / "fixed/square/0.png").read_bytes() == before[folder / "square/0.png"]
    labels = pd.read_csv("fixed.csv", index_col="path")["label"]
    assert (labels[str(folder / "disc/0.png")], len(labels)) == ("square", 9)


def test_a_reviewer_scans_a_grid_and_enlarges_a_suspect(page, tmp_path, rng):
    """The features are the user's own, and the images are only shown."""
    frame, _ = table(120, noise=0.1)
    frame["image"] = [encoded(drawn("disc", rng)) for _ in range(len(frame))]
    audit = audit_labels(frame, "label", id_columns="id")
    audit.export_suspects(tmp_path / "review.html", top=8)
    page.goto((tmp_path / "review.html").as_uri())
    assert page.locator("#neighbours img").count() == 5
    assert (
        page.locator("#pictures img").evaluate("i => i.decode().then(() => i.naturalWidth)") == 96
    )

    page.keyboard.press("g")
    assert page.locator("#grid img:visible").count() == 8
    page.keyboard.press("k")  # decides nothing, since no one row is shown
    page.locator("#grid img").nth(2).click()
    assert page.locator("dialog img").bounding_box()["width"] > 600
    page.keyboard.press("Escape")
    page.locator("#grid article").nth(2).get_by_text("Accept").click()
    with page.expect_download() as saving:
        page.keyboard.press("s")
    saved = pd.read_csv(saving.value.path()).dropna(subset="decision")
    assert saved["id"].tolist() == [audit.review_queue["id"].iloc[2]]

    page.set_content(audit.to_html())
    assert page.locator("#suspects tbody tr").first.locator("img").count() == 6
    assert page.outside == []
