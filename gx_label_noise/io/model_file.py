"""The saved model: a zip archive of JSON and plain numbers. Opening one runs none of its content.

`model.json` is a tree of values. Arrays are spans of `arrays.bin`, and objects are the fields of one of
the kinds in `_KINDS`. Those names and fields are the format: to change one, add a migration here.
"""

import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from gx_label_noise.detectors.consensus.model import SAVED_KINDS as DETECTOR_KINDS
from gx_label_noise.engine.models.trusted import Territory, Trusted
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.encoding import SAVED_KINDS as ENCODER_KINDS
from gx_label_noise.features.encoding import vectorizer
from gx_label_noise.features.sentences import Sentences
from gx_label_noise.io.output import replacing
from gx_label_noise.results.findings import Finding
from gx_label_noise.version import __version__

MODEL_VERSION = 1
MAX_MODEL_BYTES = 2**32
_KINDS: dict[str, type] = {
    "trusted": Trusted,
    "territory": Territory,
    **ENCODER_KINDS,
    **DETECTOR_KINDS,
}
_NAME_OF = {kind: name for name, kind in _KINDS.items()}
_ALIGNMENT = 64


def is_model_file(path: str | PathLike[str]) -> bool:
    """By its ending, or else by what it holds."""
    if Path(path).suffix == ".model":
        return True
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "arrays.bin" in archive.namelist()


def write_model(model: Trusted, path: str | PathLike[str]) -> None:
    numbers = bytearray()
    tree = _written(model.for_saving(), numbers)
    header = {"format_version": MODEL_VERSION, "package_version": __version__, "model": tree}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # With no date on them, the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header), zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("arrays.bin"), numbers)


def _written(value: Any, numbers: bytearray) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        order: Any = "F" if value.flags.f_contiguous and value.ndim > 1 else "C"
        numbers += bytes(-len(numbers) % _ALIGNMENT)
        span = {
            "array": value.dtype.str,
            "shape": value.shape,
            "order": order,
            "start": len(numbers),
        }
        numbers += value.tobytes(order)
        return span
    if isinstance(value, Finding):
        return {"finding": list(value)}
    if isinstance(value, list | tuple):
        return [_written(item, numbers) for item in value]
    if isinstance(value, pd.Index):
        return {"levels": value.tolist()}
    if isinstance(value, dict):
        return {"map": {key: _written(item, numbers) for key, item in value.items()}}
    if isinstance(value, Sentences):
        return {"sentences": value.name}
    if isinstance(value, TfidfVectorizer):
        return {
            "terms": value.get_feature_names_out().tolist(),
            "idf": _written(value.idf_, numbers),
        }
    return {"kind": _NAME_OF[type(value)], "fields": _written(vars(value), numbers)["map"]}


def read_model(path: str | PathLike[str]) -> Trusted:
    if not Path(path).is_file():
        raise LabelAuditError(f"The saved model {path} does not exist.", "bad_model")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_MODEL_BYTES >> 30} GB")
            header = json.loads(archive.read("model.json"))
            is_later = header["format_version"] > MODEL_VERSION
            model = (
                None if is_later else _read(header["model"], bytearray(archive.read("arrays.bin")))
            )
        if not is_later and (
            not isinstance(model, Trusted) or vars(model).keys() != Trusted.__annotations__.keys()
        ):
            raise ValueError("parts of it are missing")
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
        KeyError,
        TypeError,
    ) as error:
        raise LabelAuditError(
            f"{path} is damaged, or is not a saved model ({error}). Copy it again, or fit it again.",
            "bad_model",
        ) from error
    if model is None:
        raise LabelAuditError(
            f"The model {path} is in a later format. Upgrade gx-label-noise.", "bad_model"
        )
    return model


def _read(tree: Any, numbers: bytearray) -> Any:
    if isinstance(tree, list):
        return [_read(item, numbers) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        if (dtype := np.dtype(tree["array"])).kind not in "biuf":
            raise ValueError("an array does not hold numbers")
        flat = np.frombuffer(numbers, dtype, int(np.prod(tree["shape"])), tree["start"])
        return flat.reshape(tree["shape"], order=tree["order"])
    if "finding" in tree:
        return Finding(*tree["finding"])
    if "levels" in tree:
        return pd.Index(tree["levels"], dtype=object)
    if "map" in tree:
        return {key: _read(item, numbers) for key, item in tree["map"].items()}
    if "sentences" in tree:
        return Sentences(tree["sentences"], None, 100_000)
    if "terms" in tree:
        words = vectorizer(vocabulary=tree["terms"])
        words.idf_ = _read(tree["idf"], numbers)
        return words
    made: Any = object.__new__(_KINDS[tree["kind"]])
    vars(made).update(_read({"map": tree["fields"]}, numbers))
    return made
