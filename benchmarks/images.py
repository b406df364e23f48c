"""Images: python -m benchmarks.images [quality] [copies] [speed]."""

import io
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score

from benchmarks.datasets import DATA
from benchmarks.measure import alone, timed
from benchmarks.output import show
from gx_label_noise import audit_labels
from gx_label_noise.detectors import corrupt_labels
from gx_label_noise.features.pretrained import Pictures

ENCODER = "facebook/dinov2-small"
WITH_REAL_ERRORS = ("cifar10h_single", "cifar10n_aggregate", "bluebirds")
SMALL_SIDE = 42


def images(name):
    """TrashNet's true labels are not known, so errors are planted in 1,000 of its rows."""
    known = pd.read_parquet(DATA / "images" / f"{name}.parquet")
    if "true_label" not in known:
        known = known[:1000].assign(true_label=lambda rows: rows["label"])
        known["label"] = corrupt_labels(known["label"].to_numpy(object), 0.1, random_state=0)
    return known


def vectors_of(known):
    return np.array(Pictures(ENCODER, None)(known["image"]), float)


def datalab(vectors, labels, issue="label"):
    from cleanlab import Datalab

    lab = Datalab({"label": list(labels)}, label_name="label", verbosity=0)
    lab.find_issues(features=vectors, issue_types={issue: {}})
    return lab.get_issues(issue)


def quality():
    lines = {}
    for name in (*WITH_REAL_ERRORS, "trashnet"):
        known = images(name)
        wrong = known["label"] != known["true_label"]
        rows = audit_labels(known[["image", "label"]], "label", image_encoder=ENCODER).rows
        issues = datalab(vectors_of(known), known["label"])
        lines[name] = {
            "Wrong": wrong.mean(),
            "Average precision": average_precision_score(wrong, rows["score"]),
            "Datalab's": average_precision_score(wrong, -issues["label_score"]),
            "F1": f1_score(wrong, rows["status"] == "suspect"),
            "Datalab's F1": f1_score(wrong, issues["is_label_issue"]),
        }
    table = pd.DataFrame(lines).T
    table.loc["Mean, real errors"] = table.loc[list(WITH_REAL_ERRORS)].mean()
    show("Beside Datalab on the same vectors", table.map("{:.3f}".format))


def as_jpeg(image, quality=90):
    image.save(out := io.BytesIO(), "JPEG", quality=quality)
    return out.getvalue()


ALTERATIONS = {
    "Resized to 60%": lambda i: as_jpeg(i.resize((i.width * 3 // 5, i.height * 3 // 5))),
    "Recompressed at quality 40": lambda i: as_jpeg(i, 40),
    "Cropped by 5%": lambda i: as_jpeg(
        i.crop((0.025 * i.width, 0.05 * i.height, 0.975 * i.width, i.height))
    ),
    "Cropped by 10%": lambda i: as_jpeg(
        i.crop((0.1 * i.width, 0.05 * i.height, i.width, 0.95 * i.height))
    ),
}


def copies(each=25):
    lines = {}
    for name in ("trashnet", "cifar10n_aggregate"):
        known = images(name)[:1000]
        changes = np.repeat(list(ALTERATIONS), each)
        originals = (Image.open(io.BytesIO(cell)) for cell in known["image"])
        cells = [ALTERATIONS[how](image) for how, image in zip(changes, originals, strict=False)]
        frame = pd.concat([known, known[: len(cells)].assign(image=cells)], ignore_index=True)
        groups = audit_labels(frame[["image", "label"]], "label", image_encoder=ENCODER).near_copies
        groups = groups.reindex(frame.index).to_numpy()
        sets = datalab(vectors_of(frame), frame["label"], "near_duplicate")["near_duplicate_sets"]
        ours = groups[: len(cells)] == groups[len(known) :]
        theirs = [len(known) + row in sets[row] for row in range(len(cells))]
        others = slice(len(cells), len(known))
        for tool, found, grouped in (
            ("", ours, ~np.isnan(groups[others])),
            (", Datalab", theirs, sets[others].map(len) > 0),
        ):
            line = pd.Series(found).groupby(changes, sort=False).mean()
            lines[name + tool] = {**line, "Other rows grouped": np.mean(grouped)}
    show("Near copies found", pd.DataFrame(lines).map("{:.0%}".format))


def plain_loop(folder, model):
    """What the library's documentation does, in batches of 32."""
    with timed() as watch:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        processor, network = (
            AutoImageProcessor.from_pretrained(model),
            AutoModel.from_pretrained(model),
        )
        files, parts = sorted(Path(folder).glob("*/*")), []
        for start in range(0, len(files), 32):
            batch = [Image.open(file).convert("RGB") for file in files[start : start + 32]]
            with torch.inference_mode():
                parts.append(network(**processor(batch, return_tensors="pt")).pooler_output.numpy())
    frame = pd.DataFrame({"image": list(np.vstack(parts)), "label": [f.parent.name for f in files]})
    with timed() as fit:
        audit_labels(frame, "label").verdict()
    return {"seconds": watch.seconds, "fit": fit.seconds}


def audit_of(folder, model):
    with timed() as watch:
        audit_labels(folder, "label", image_encoder=model).verdict().require_checked()
    return {"seconds": watch.seconds}


def small_model(folder):
    """The same weights on smaller images. A quick model makes our own share of the time larger."""
    from huggingface_hub import hf_hub_download

    folder.mkdir()
    for name in ("config.json", "model.safetensors"):
        (folder / name).symlink_to(hf_hub_download(ENCODER, name))
    settings = json.loads(Path(hf_hub_download(ENCODER, "preprocessor_config.json")).read_text())
    settings["size"] = {"shortest_edge": SMALL_SIDE}
    settings["crop_size"] = {"height": SMALL_SIDE, "width": SMALL_SIDE}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


def speed():
    known, lines, generator = images("trashnet"), {}, np.random.default_rng(0)
    for n_images in (2000, 20_000):
        with TemporaryDirectory() as scratch:
            os.environ["GX_LABEL_NOISE_CACHE"] = scratch
            folder, model = Path(scratch, "photos"), small_model(Path(scratch, "model"))
            for number, row in enumerate(
                known.sample(n_images, replace=True, random_state=0).itertuples()
            ):
                image = Image.open(io.BytesIO(row.image)).rotate(generator.uniform(0, 360))
                (folder / row.label).mkdir(parents=True, exist_ok=True)
                image.save(folder / row.label / f"{number}.jpg")
            plain = alone(plain_loop, folder, model)
            first, second = (alone(audit_of, folder, model) for _ in range(2))
        lines[f"{n_images:,} images"] = {
            "Plain loop, s": plain.seconds,
            "Fit, s": plain.fit,
            "Audit, s": first.seconds,
            "Less the fit, over the loop": (first.seconds - plain.fit) / plain.seconds,
            "Second run, s": second.seconds,
            "Memory, GB": first.gigabytes,
            "Loop and fit, GB": plain.gigabytes,
        }
    show("Encoding", pd.DataFrame(lines).T.map("{:.2f}".format))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, copies, speed)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
