"""A trusted table's model: fitting it, saving it, and getting it from the option `reference`."""

import json
import zlib
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo, is_zipfile

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.trusted import Trusted
from gx_label_noise.data.arrow import source_of
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.files import Wanted, read_table
from gx_label_noise.data.output import Output, OutputKind
from gx_label_noise.data.places import is_file, local, name_of
from gx_label_noise.data.shapes import shaped_for
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import kind_of, plain
from gx_label_noise.declaring import accepts, declared
from gx_label_noise.errors import LabelAuditError, option, setting
from gx_label_noise.features.blocks import vectorizer
from gx_label_noise.features.pretrained import without_revision
from gx_label_noise.findings import Finding
from gx_label_noise.kinds.opening import as_given
from gx_label_noise.old_formats import migrated_model, migrated_part
from gx_label_noise.options import Options, Path
from gx_label_noise.saving import SAVED_TYPES
from gx_label_noise.version import __version__
from gx_label_noise.wording import count_of, name_some

_TOLERATED_LOSS_RATIO = 1.15
"""Without a lost column, the loss may grow by this factor. Two fits differ by almost as much."""
_TOLERATED_EXTRA_LOSS = 0.01
"""It may also grow by this much, since the ratio of two tiny losses means nothing."""


class FittedReference:
    """A trusted table's model. Give it, or the path that it was saved to, as `reference`."""

    def __init__(self, trusted: Trusted, origin: Path | None = None) -> None:
        self.trusted, self._origin = trusted, origin

    @classmethod
    def load(cls, path: Path) -> "FittedReference":
        return cls(read_model(path))

    def save(self, path: Path) -> None:
        """The file holds the training rows in encoded form; see docs/formats.md."""
        write_model(self.trusted, Output(path, MODEL, [self._origin]))

    @property
    def findings(self) -> list[Finding]:
        """Notes on the trusted table."""
        return list(self.trusted.findings)

    def __repr__(self) -> str:
        trusted = self.trusted
        sizes = [count_of(trusted.n_fitted, "row"), count_of(len(trusted.recognised), "column")]
        sizes += trusted.knowledge.sizes
        return f"A model of {trusted.label!r}, from {', '.join(sizes)}"


@accepts(*declared(Options, "table"))
def fit_reference(frame: Any, label: Hashable, **options: Any) -> FittedReference:
    """Learn from a table whose labels are trusted, to judge many batches.

    Args:
        frame: Any table that `audit_labels` takes, a Spark DataFrame, or a GX batch. Exclude any
            column that a batch will give as `by`.
        label: Its column of labels.

    Returns:
        The model. Give it as `reference`, or `save` it and give its path.

    >>> from sklearn.datasets import load_iris
    >>> fit_reference(load_iris(as_frame=True).frame, "target")
    A model of 'target', from 150 rows, 4 columns, 3 classes
    """
    given = Options(label, **options)
    sample = Sample(shaped_for(as_given(frame, given), given), given)
    return FittedReference(Trusted.fit(sample, given), sample.origin.place)


def trusted_for(batch: Sample, options: Options) -> Trusted | None:
    """A table is fitted without the columns that the batch has lost, unless it needs them."""
    if (which := options.reference) is None:
        return None
    key = str(which) if isinstance(which, PathLike) else which, repr(options.fit_params)
    known: dict[Hashable, Trusted] = batch.once("references", dict)
    if key in known:
        return known[key]
    given = _opened(batch, options)
    columns = set(map(str, given.columns))
    if absent := [column.name for column in batch.features if str(column.name) not in columns]:
        raise LabelAuditError(
            f"The reference has no column {name_some(absent)}. Add it there, or list it in "
            f"{option('exclude_columns')}."
        )
    if isinstance(given, Trusted):
        _require_same_choices(batch, given)
        if lost := given.lost_in(batch):
            raise _lost(lost, f"fit the model again with it in {option('exclude_columns')}")
        return known.setdefault(key, given)
    features = _features(batch, given)
    try:
        trusted = Trusted.fit(_sample_of(given, features, batch, options), options)
    except LabelAuditError as error:
        raise LabelAuditError(f"In the reference: {error}", error.code) from error
    if not (lost := trusted.lost_in(batch)):
        return known.setdefault(key, trusted)
    with suppress(LabelAuditError):  # no other column may be left
        others = [name for name in features if str(name) not in lost]
        rest = Trusted.fit(_sample_of(given, others, batch, options), options)
        if rest.loss <= _TOLERATED_LOSS_RATIO * trusted.loss + _TOLERATED_EXTRA_LOSS:
            message = f"{_what_is_lost(lost)}. The other columns judge it as well."
            note = Finding("lost_columns", message)
            left_out = rest.left_out | dict.fromkeys(lost, "unlike in the batch")
            known[key] = replace(rest, left_out=left_out, findings=[*rest.findings, note])
            return known[key]
    raise _lost(lost, f"list it in {option('exclude_columns')} to judge without it")


def _opened(batch: Sample, options: Options) -> Source | Trusted:
    given = options.reference
    if isinstance(given, FittedReference):
        return given.trusted
    if isinstance(given, str | PathLike) and is_model_file(given):
        return read_model(given)
    source = _read_like(given, batch) if isinstance(given, str | PathLike) else source_of(given)
    # A batch that has only codes is compared with the reference's codes.
    classes = batch.census.class_counts
    has_codes = bool(classes) and all(str(each).isdecimal() for each in classes)
    return shaped_for(source, options, class_names=not has_codes)


def _read_like(path: Path, sample: Sample) -> Source:
    """A reference file, parsed but for the columns that `table` holds as text."""
    rows = sample.rows
    candidates = [c.name for c in sample.columns if c.role not in ("number", "date")]
    as_text = {str(n) for n in candidates if n in rows and kind_of(plain(rows[n])) == "string"}
    probabilities = set(map(str, sample.layout.probabilities.values()))
    as_text |= set(map(str, sample.layout.set_aside)) - probabilities
    label, named = str(sample.layout.label), list(map(str, sample.layout.read))
    wanted = Wanted(label, named, lambda name: name not in as_text, sample.kind)
    return read_table(path, FileOptions(), wanted)


def _what_is_lost(names: list[str]) -> str:
    return f"The batch lacks {name_some(names)}, or holds blanks, one value or another type there"


def _lost(names: list[str], otherwise: str) -> LabelAuditError:
    cause = f"{_what_is_lost(names)}, and the reference judges by that."
    return LabelAuditError(f"{cause} Restore it, or {otherwise}.", "lost_columns")


def _require_same_choices(batch: Sample, model: Trusted) -> None:
    if batch.layout.kind.task != model.task:
        raise LabelAuditError(
            f"The saved model was fitted with {setting('task', model.task)}. Give the same."
        )
    aside = set(map(str, batch.layout.set_aside)) - set(map(str, batch.layout.carried))
    if used := sorted(aside & set(model.recognised)):
        raise LabelAuditError(
            f"The saved model uses {name_some(used)} as a feature, which this check sets aside. Fit "
            "it again with the same options."
        )
    for name in ("text_encoder", "image_encoder"):  # so that a file alone never starts a download
        given, fitted = getattr(batch, name), getattr(model, name)
        if without_revision(given or "") != without_revision(fitted or ""):
            how = f"with {setting(name, fitted)}" if fitted else f"without {option(name)}"
            raise LabelAuditError(f"The saved model was fitted {how}. Give the same.")
    if batch.layout.probabilities:
        raise LabelAuditError(
            f"A saved model cannot use {option('probability_columns')}. Give the table."
        )


def _features(batch: Sample, source: Source) -> list[Hashable]:
    """The reference's columns, but for those that the options set aside."""
    layout = batch.layout
    if layout.named_features:
        return [name for name in source.columns if str(name) in set(map(str, layout.candidates))]
    aside = set(map(str, [layout.label, *layout.set_aside]))
    return [name for name in source.columns if str(name) not in aside]


def _sample_of(source: Source, features: list[Hashable], batch: Sample, options: Options) -> Sample:
    """The reference, read as the batch was."""
    layout, names = batch.layout, set(map(str, source.columns))
    own = replace(
        options,
        feature_columns=features if layout.named_features else None,
        exclude_columns=[name for name in source.columns if name not in features],
        group_column=layout.group if str(layout.group) in names else None,
        roles={name: role for name, role in layout.roles.items() if str(name) in names},
        id_columns=None,
        by=None,
        prediction_columns=None,
        show_columns=None,
        reference=None,
    )
    return Sample(source, own)


# The saved model: a zip archive of JSON and plain numbers. Opening one runs none of its content.
#
# `model.json` is a tree of values. Arrays are spans of `arrays.bin`, and an object is the fields that its
# class declares with `@saved`. Those names are the format: to change one, add a migration to old_formats.py.

MODEL_VERSION = 3
MAX_MODEL_BYTES = 2**32
_ALIGNMENT = 64
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, KeyError, TypeError)


def is_model_file(path: str | PathLike[str]) -> bool:
    """By its ending, or else by what it holds."""
    return name_of(path).suffix == ".model" or _holds_a_model(path)


def _holds_a_model(path: str | PathLike[str]) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return "arrays.bin" in archive.namelist()


MODEL = OutputKind("saved model", _holds_a_model)


def write_model(model: Trusted, output: Output) -> None:
    numbers = bytearray()
    tree = _written(model, numbers)
    header = {"format_version": MODEL_VERSION, "package_version": __version__, "model": tree}
    with output.replacing() as scratch, ZipFile(scratch, "w") as archive:
        # With no date on them, the same model gives the same bytes.
        archive.writestr(ZipInfo("model.json"), json.dumps(header), ZIP_DEFLATED)
        archive.writestr(ZipInfo("arrays.bin"), numbers)


def _written(value: Any, numbers: bytearray) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        order: Any = "F" if value.flags.f_contiguous and value.ndim > 1 else "C"
        numbers += bytes(-len(numbers) % _ALIGNMENT)
        span = {"array": value.dtype.str, "shape": value.shape, "order": order}
        span["start"] = len(numbers)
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
        terms = value.get_feature_names_out().tolist()
        return {"terms": terms, "idf": _written(value.idf_, numbers)}
    name = next(name for name, (cls, _) in SAVED_TYPES.items() if cls is type(value))
    attributes = SAVED_TYPES[name][1].items()
    fields = {key: _written(getattr(value, attribute), numbers) for key, attribute in attributes}
    return {"kind": name, "fields": fields}


def read_model(path: str | PathLike[str]) -> Trusted:
    if not is_file(path):
        advice = "If it lies beside a suggested suite, open that suite with load_suite."
        raise LabelAuditError(f"The saved model {path} does not exist. {advice}", "bad_model")
    copy, _scratch = local(path)
    try:
        with ZipFile(copy) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_MODEL_BYTES >> 30} GB")
            header = json.loads(archive.read("model.json"))
            is_later = header["format_version"] > MODEL_VERSION
            numbers = bytearray(archive.read("arrays.bin"))
        if not is_later:
            if not isinstance(model := _read(migrated_model(header), numbers), Trusted):
                raise ValueError("parts of it are missing")
            return model
    except _DAMAGE as error:
        raise LabelAuditError(
            f"{path} is damaged, or is not a saved model ({error}). Copy it again, or fit it again.",
            "bad_model",
        ) from error
    message = f"The model {path} is in a later format. Upgrade gx-label-noise."
    raise LabelAuditError(message, "bad_model")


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
