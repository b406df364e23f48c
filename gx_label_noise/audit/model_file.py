"""The saved model: a zip archive of JSON and plain numbers. Opening one runs none of its content.

`model.json` is a tree of values. Arrays are spans of `arrays.bin`, and an object is the fields that its
class declares with `@saved`. Those names are the format: to change one, add a migration to old_formats.py.
"""

import json
import zipfile
import zlib
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from gx_label_noise.audit.trusted import Trusted
from gx_label_noise.data.output import Output, OutputKind
from gx_label_noise.data.places import is_file, local, name_of
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features.blocks import vectorizer
from gx_label_noise.findings import Finding
from gx_label_noise.old_formats import migrated_model, migrated_part
from gx_label_noise.saving import SAVED_TYPES
from gx_label_noise.version import __version__

MODEL_VERSION = 3
MAX_MODEL_BYTES = 2**32
_ALIGNMENT = 64


def is_model_file(path: str | PathLike[str]) -> bool:
    """By its ending, or else by what it holds."""
    return name_of(path).suffix == ".model" or _holds_a_model(path)


def _holds_a_model(path: str | PathLike[str]) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "arrays.bin" in archive.namelist()


MODEL = OutputKind("saved model", _holds_a_model)


def write_model(model: Trusted, output: Output) -> None:
    numbers = bytearray()
    tree = _written(model, numbers)
    header = {"format_version": MODEL_VERSION, "package_version": __version__, "model": tree}
    with output.replacing() as scratch, zipfile.ZipFile(scratch, "w") as archive:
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
    if isinstance(value, TfidfVectorizer):
        return {
            "terms": value.get_feature_names_out().tolist(),
            "idf": _written(value.idf_, numbers),
        }
    name = next(name for name, (cls, _) in SAVED_TYPES.items() if cls is type(value))
    attributes = SAVED_TYPES[name][1].items()
    fields = {
        field: _written(getattr(value, attribute), numbers) for field, attribute in attributes
    }
    return {"kind": name, "fields": fields}


def read_model(path: str | PathLike[str]) -> Trusted:
    if not is_file(path):
        raise LabelAuditError(f"The saved model {path} does not exist.", "bad_model")
    copy, _scratch = local(path)
    try:
        with zipfile.ZipFile(copy) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_MODEL_BYTES >> 30} GB")
            header = json.loads(archive.read("model.json"))
            is_later = header["format_version"] > MODEL_VERSION
            numbers = bytearray(archive.read("arrays.bin"))
        model = None if is_later else _read(migrated_model(header), numbers)
        if not is_later and not isinstance(model, Trusted):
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
    tree = migrated_part(tree)
    if "terms" in tree:
        words = vectorizer(vocabulary=tree["terms"])
        words.idf_ = _read(tree["idf"], numbers)
        return words
    cls, attributes = SAVED_TYPES[tree["kind"]]
    if absent := sorted(attributes.keys() - tree["fields"].keys()):
        raise ValueError(f"its {tree['kind']} lacks the field {absent[0]!r}")
    made: Any = object.__new__(cls)
    for field, attribute in attributes.items():
        object.__setattr__(made, attribute, _read(tree["fields"][field], numbers))
    return made
