"""With real models, downloaded by name. These need the extras `images` and `text`."""

import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels, fit_reference, score_spark_frame
from gx_label_noise.features import pretrained
from gx_label_noise.features.pretrained import Pictures, Sentences
from tests.features.shapes import drawn, encoded, write_folder
from tests.support import ROOT, missing

pytestmark = pytest.mark.xdist_group("spark")  # so that one worker loads PyTorch
DINO, MINI = pretrained.IMAGES.example, pretrained.TEXT.example
WORDS = {
    "animal": """dog cat horse sheep goat tiger lion wolf fox bear otter rabbit zebra camel donkey panda
        leopard badger monkey giraffe""",
    "tool": """hammer wrench drill chisel pliers screwdriver shovel rake axe spanner trowel clamp crowbar
        mallet hacksaw scissors pickaxe sander lathe ladder""",
}
THINGS = pd.DataFrame(
    [(f"I saw the {word}", kind) for kind, words in WORDS.items() for word in words.split()],
    columns=["text", "label"],
)


@pytest.fixture(autouse=True)
def _extras():
    find_spec("sentence_transformers") or missing("The extras for encoders")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("shapes") / "photos")


@pytest.fixture(scope="module")
def files(photos):
    paths = sorted(photos.glob("*/*"))
    return pd.DataFrame({"image": list(map(str, paths)), "label": [p.parent.name for p in paths]})


@pytest.fixture
def encoded_images(monkeypatch):
    """Counts the images that reach the real model."""
    counted, load = [], pretrained.image_model

    def counting(*arguments):
        return lambda images: (counted.extend(images), load(*arguments)(images))[1]

    monkeypatch.setattr(pretrained, "image_model", counting)
    return counted


def test_a_folder_fails_for_its_stray_image_and_shows_it(cli, photos, tmp_path):
    flags = "--image-encoder", DINO, "--max-noise-rate", 0.01, "--suspects", "r.csv", "--json"
    done = cli("check", photos, *flags, "--report", "report.html")
    assert done.code == 1
    (suspect,) = json.loads(done.out)["suspects"]
    assert (suspect["id"], suspect["suggested_label"]) == ({"file": "disc/stray.PNG"}, "square")
    assert (tmp_path / "report.html").read_text().count("data:image/jpeg") == 6


def test_vectors_are_those_of_the_librarys_plain_use(files):
    from transformers import AutoImageProcessor, AutoModel

    images = [Image.open(path) for path in files["image"][:2]]
    inputs = AutoImageProcessor.from_pretrained(DINO)(images, return_tensors="pt")
    plain = AutoModel.from_pretrained(DINO)(**inputs).pooler_output.detach().numpy()
    plain /= np.linalg.norm(plain, axis=1, keepdims=True)
    np.testing.assert_allclose(Pictures(DINO, None)(files["image"][:2]), plain, atol=1e-3)


@pytest.mark.parametrize(
    "as_cell",
    [Path.read_bytes, lambda p: {"bytes": p.read_bytes(), "path": p.name}, Image.open, Path],
    ids=["bytes", "pair", "PIL", "Path"],
)
def test_every_kind_of_cell_finds_the_same_suspect(files, as_cell):
    cells = pd.Series([as_cell(Path(path)) for path in files["image"]], dtype=object)
    audit = audit_labels(files.assign(image=cells), "label", image_encoder=DINO)
    assert files["image"][audit.suspects.index].str.endswith("stray.PNG").tolist() == [True]


def test_a_second_run_encodes_only_what_is_new_and_names_what_is_broken(
    photos, tmp_path, rng, encoded_images
):
    audit_labels(photos, "label", image_encoder=DINO).verdict()
    encoded_images.clear()
    copy = shutil.copytree(photos, tmp_path / "moved")
    drawn("disc", rng).save(copy / "disc/new.jpg")
    (copy / "disc/cut.jpg").write_bytes((copy / "disc/new.jpg").read_bytes()[:900])
    (copy / "disc/notes.txt").write_text("no image")
    audit = audit_labels(copy, "label", image_encoder=DINO)
    notes = dict(audit.findings)
    assert len(encoded_images) == 1
    assert audit.rows.query("status == 'unassessed'").index.tolist() == ["disc/cut.jpg"]
    assert "row disc/cut.jpg is truncated" in notes["unreadable_images"]
    assert "disc/notes.txt" in notes["skipped_lines"]


def test_paths_start_from_the_table_and_can_name_rows_beside_other_columns(photos, rng):
    paths = [path.relative_to(photos) for path in sorted(photos.glob("*/*"))]
    rows = pd.DataFrame({"path": paths, "label": [p.parent.name for p in paths]})
    rows.loc[0, "path"] = "gone.png"
    rows.assign(weight=rng.normal(size=len(rows))).to_csv(photos / "t.csv", index=False)
    batch = gx.get_context().data_sources.pandas_default.read_csv(photos / "t.csv")
    check = gxl.ExpectColumnLabelsToNotBeSuspicious(
        column="label", id_columns=["path"], image_encoder=DINO
    )
    result = batch.validate(check)
    assert result.result, result.exception_info
    details = result.result["details"]
    assert {c["name"] for c in details["columns"] if c["used"]} == {"path", "weight"}
    assert details["statuses"]["unassessed"] == 1
    assert any("row gone.png is missing" in each["message"] for each in details["findings"])


@pytest.mark.parametrize(
    ("task", "labels"),
    [
        ("number", {"cross": 1.0, "disc": 5.0, "square": 9.0}),
        ("tags", {"cross": ["corners", "thin"], "disc": ["full"], "square": ["corners", "full"]}),
    ],
)
def test_numbers_and_tags_of_images(files, task, labels, rng):
    given = files["label"].map(labels)
    given += rng.normal(0, 0.2, len(given)) if task == "number" else pd.Series([[]] * len(given))
    audit = audit_labels(files.assign(label=given), "label", task=task, image_encoder=DINO)
    assert files["image"][audit.rows["score"].idxmax()].endswith("stray.PNG")


def test_a_saved_model_judges_images_and_names_another_revision(files, tmp_path):
    is_stray = files["image"].str.contains("stray")
    fit_reference(files[~is_stray], "label", image_encoder=DINO).save(model := tmp_path / "m.model")
    batch = files[is_stray].assign(image=lambda f: f["image"].map(lambda p: Path(p).read_bytes()))
    audit = audit_labels(batch, "label", reference=model, image_encoder=DINO)
    assert audit.suspects["suggested_label"].tolist() == ["square"]
    unnamed = audit_labels(batch, "label", reference=model).verdict()
    assert f'image_encoder="{DINO}"' in unnamed.explanation

    (local := tmp_path / "encoder").mkdir()
    for name in ("config.json", "preprocessor_config.json", "model.safetensors"):
        (local / name).symlink_to(
            pretrained.IMAGES.library("huggingface_hub").hf_hub_download(DINO, name)
        )
    settings = json.loads((local / "preprocessor_config.json").read_text())
    (local / "preprocessor_config.json").unlink()
    small = {"crop_size": {"height": 56, "width": 56}, "size": {"shortest_edge": 56}}
    (local / "preprocessor_config.json").write_text(json.dumps(settings | small))
    fit_reference(files, "label", image_encoder=local).save(model)
    (local / "preprocessor_config.json").write_text(json.dumps(settings))
    verdict = audit_labels(batch, "label", reference=model, image_encoder=local).verdict()
    assert verdict.outcome == "unchecked"
    assert "fitted with revision" in verdict.explanation


def test_near_copies_are_found_across_splits(files):
    first, second, third = map(Image.open, files["image"][[0, 15, 30]])
    copies = [
        encoded(first.resize((64, 64))),
        encoded(second, "JPEG", quality=50),
        encoded(third.crop((3, 3, 93, 93))),
    ]
    cells = [*(Path(path).read_bytes() for path in files["image"]), *copies]
    frame = pd.DataFrame({"image": cells, "split": ["train"] * 40 + ["test"] * 6})
    groups = audit_labels(frame, "split", image_encoder=DINO).near_copies
    found = sorted(map(list, groups.groupby(groups).groups.values()))
    assert found == [[0, 43], [15, 44], [30, 45]]


def test_one_image_under_two_names_and_labels_is_a_conflict(files, tmp_path):
    copy = shutil.copy(files["image"][0], tmp_path / "copy.png")
    frame = pd.concat([files, pd.DataFrame({"image": [str(copy)], "label": "disc"})])
    verdict = audit_labels(frame, "label", image_encoder=DINO).verdict(None, mostly_unconflicted=1)
    assert "2 of 44 rows (4.5%) are in a conflict" in verdict.explanation


def test_on_spark_the_executors_encode(spark, files, encoded_images, rng):
    cells = [*(Path(p).read_bytes() for p in files["image"]), encoded(drawn("cross", rng))]
    frame = pd.DataFrame({"id": range(44), "image": cells, "label": [*files["label"], "cross"]})
    scored = score_spark_frame(spark.createDataFrame(frame), "label", image_encoder=DINO)
    (suspect,) = scored.where("status = 'suspect'").select("id").collect()
    assert files["image"][suspect.id].endswith("stray.PNG")
    assert scored.where("status = 'unassessed'").count() == len(encoded_images) == 0


def test_similarities_are_the_published_ones():
    """From the quickstart of the sentence-transformers documentation."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = Sentences(MINI)(np.array(texts, object))
    np.testing.assert_allclose(
        (vectors @ vectors.T)[np.triu_indices(3, 1)], [0.6660, 0.1046, 0.1411], atol=2e-3
    )


def test_meaning_finds_what_words_cannot_in_any_language():
    assert not audit_labels(THINGS, "label").noise_rate.known
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    mixed = pd.DataFrame({"text": ["I saw the Elefant", "I saw the martillo"], "label": "tool"})
    audit = audit_labels(pd.concat([THINGS, mixed], ignore_index=True), "label", text_encoder=name)
    assert audit.rows["score"].idxmax() == len(THINGS)


def test_a_released_model_with_a_text_encoder_gives_its_scores():
    folder = ROOT / "tests/release/3ccf31d"
    stored = pd.read_csv(folder / "things_scores.csv")
    audit = audit_labels(
        stored[["text", "label"]], "label", reference=folder / "things.model", text_encoder=MINI
    )
    np.testing.assert_allclose(audit.rows["score"], stored["score"], atol=0.02)
    assert audit.rows["status"].tolist() == stored["status"].tolist()


def test_a_models_own_code_is_not_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: pass")
    modules = [{"idx": 0, "name": "0", "path": "", "type": "own.Own"}]
    (tmp_path / "modules.json").write_text(json.dumps(modules))
    verdict = audit_labels(THINGS, "label", text_encoder=tmp_path).verdict()
    assert "cannot be loaded" in verdict.explanation
    assert not (tmp_path / "ran").exists()


def test_a_missing_model_or_extra_gives_the_fix(tmp_path, monkeypatch):
    verdict = audit_labels(THINGS, "label", text_encoder=tmp_path).verdict()
    assert "a folder with modules.json" in verdict.explanation
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    verdict = audit_labels(THINGS, "label", text_encoder=MINI).verdict()
    assert 'pip install ".[text]"' in verdict.explanation


def test_a_corrected_folder_is_checked_again_with_its_review(cli, photos):
    cli("check", photos, "--image-encoder", DINO, "--suspects", "r.csv")
    pd.read_csv("r.csv").assign(decision="relabel").to_csv("r.csv", index=False)
    assert cli("apply", photos, "--review", "r.csv", "--output", "fixed").code == 0
    again = "check", "fixed", "--image-encoder", DINO, "--review", "r.csv"
    assert "--allow-unknown-ids" in cli(*again).err
    assert cli(*again, "--allow-unknown-ids", "--bound", "estimate").code == 0


def tiny(kind, folder):
    """A model of that architecture, with random weights."""
    import transformers as t

    small = {
        "hidden_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    }
    sides, processor = (
        {"image_size": 32, "patch_size": 8},
        t.AutoImageProcessor.from_pretrained(DINO),
    )
    processor.size, processor.crop_size = {"shortest_edge": 32}, {"height": 32, "width": 32}
    if kind == "Siglip2":
        model = t.Siglip2Model(
            t.Siglip2Config(text_config=small | {"vocab_size": 50}, vision_config=small)
        )
        processor = t.Siglip2ImageProcessor()
    elif kind == "Segformer":
        model = t.SegformerModel(t.SegformerConfig(depths=[1] * 4))
    else:
        model = getattr(t, f"{kind}Model")(getattr(t, f"{kind}Config")(**small, **sides))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval(), processor


@pytest.mark.parametrize(
    ("kind", "pooled"),
    [
        ("ViTMAE", lambda model, inputs: model(**inputs).last_hidden_state[:, 0]),
        ("IJepa", lambda model, inputs: model(**inputs).last_hidden_state.mean(1)),
        ("Segformer", lambda model, inputs: model(**inputs).last_hidden_state.mean((2, 3))),
        ("Siglip2", lambda model, inputs: model.get_image_features(**inputs).pooler_output),
    ],
)
def test_each_architecture_is_pooled_in_its_own_way(kind, pooled, files, tmp_path):
    model, processor = tiny(kind, tmp_path)
    model.config.mask_ratio = 0.0
    inputs = processor([Image.open(path) for path in files["image"][:3]], return_tensors="pt")
    plain = pooled(model, inputs).detach().numpy()
    plain /= np.linalg.norm(plain, axis=1, keepdims=True)
    np.testing.assert_allclose(Pictures(str(tmp_path), None)(files["image"][:3]), plain, atol=2e-3)


def test_an_encoder_whose_vectors_do_not_repeat_is_refused_before_any_is_cached(
    files, tmp_path, monkeypatch
):
    import torch

    tiny("IJepa", tmp_path / "model")
    monkeypatch.setenv("GX_LABEL_NOISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(pretrained, "_pooled", lambda states, _: torch.rand(len(states), 8))
    pictures = Pictures(str(tmp_path / "model"), None)
    with pytest.raises(LabelAuditError, match="differ from one run to the next"):
        pictures(files["image"][:3])
    assert not pictures.known


def test_a_sentence_model_may_be_named_without_its_owner():
    texts = THINGS["text"].to_numpy()[:2]
    np.testing.assert_allclose(
        Sentences(MINI.partition("/")[2])(texts), Sentences(MINI)(texts), atol=1e-3
    )


def test_a_network_error_is_called_one(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(LabelAuditError, match="Check the network"):
        Pictures("facebook/dinov2-giant", None)
