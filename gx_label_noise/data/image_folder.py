"""A folder of images, laid out as torchvision or Hugging Face read one, as a table of paths and labels."""

import mimetypes
import os
import shutil
from itertools import count
from pathlib import Path, PurePosixPath

import pandas as pd

from gx_label_noise.data.data_file import DataFile, Edits, files_under, skipped
from gx_label_noise.data.file_options import FileOptions
from gx_label_noise.data.places import contents
from gx_label_noise.data.text_files import DelimitedFile, JsonFile
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.wording import name_some, spell

_SPLITS = {"train", "training", "validation", "valid", "val", "dev", "test", "testing", "eval"}
_METADATA = ("metadata.csv", "metadata.jsonl")
_FILE_NAME = "file_name"
_BESIDE_IMAGES = (".jsonl", ".yaml", ".yml", ".xmp", ".db", ".ini", ".md")
"""With text, JSON and XML: what tools and systems leave in such a folder."""


class ImageFolder(DataFile):
    """Rows are named by their file, so a review still fits once images have been added.

    Any file that may be an image is a row. So one that Pillow cannot read counts as unassessed.
    """

    folder: Path

    def __init__(self, path: str | os.PathLike[str], options: FileOptions) -> None:
        self.folder = Path(path).resolve()
        files = sorted(f.relative_to(self.folder).as_posix() for f in files_under(self.folder))
        metadata = [file for file in files if PurePosixPath(file).name in _METADATA]
        images = [file for file in files if _may_be_an_image(file) and (metadata or "/" in file)]
        strays = sorted(set(files) - {*images, *metadata})
        which = f"besides the images in the classes' folders: {name_some(strays)}"
        self.findings = skipped(len(strays), "file", which)
        # The class's place in a path. Labels from a table have none.
        has_splits = {i.partition("/")[0].lower() for i in images} <= _SPLITS
        self._depth = None if metadata else int(has_splits)
        if self._depth is None:
            rows = pd.concat([self._described_in(file, options) for file in metadata])
            unlisted = pd.DataFrame({"path": sorted(set(images) - set(rows["path"]))})
            rows = pd.concat([rows, unlisted])
        else:
            folders = [PurePosixPath(image).parent.parts[self._depth :] for image in images]
            if not any(folders):
                raise LabelAuditError(
                    "A folder of images needs a subfolder for each class, or a metadata.csv with the "
                    f"columns {_FILE_NAME} and label. Arrange it so, or give a table of paths."
                )
            rows = pd.DataFrame({"path": images, "label": [next(iter(f), None) for f in folders]})
        self.cells = rows.astype(object).set_axis(pd.Index(rows["path"].tolist(), name="file"))

    def _described_in(self, file: str, options: FileOptions) -> pd.DataFrame:
        data = contents(self.folder / file)
        is_csv = file.endswith(".csv")
        table = DelimitedFile(data, options, _FILE_NAME) if is_csv else JsonFile(data, options)
        if _FILE_NAME not in table.cells:
            raise LabelAuditError(f"{file} has no column {_FILE_NAME}. Put image paths in it.")
        names = table.cells[_FILE_NAME]
        paths = [PurePosixPath(file).parent.joinpath(name).as_posix() for name in names]
        rows = table.cells.drop(columns=[_FILE_NAME, "path"], errors="ignore").astype(object)
        rows.insert(0, "path", paths)
        return rows

    def corrected(self, edits: Edits) -> bytes:
        """A table, whose paths are absolute so that it may be kept anywhere."""
        rows = self.cells.assign(path=[self.folder / path for path in self.cells.index])
        for path, label in edits.labels.items():
            rows.loc[path, rows.columns[edits.column]] = spell(label)
        text = str(rows.drop(list(edits.dropped)).to_csv(index=False))
        return text.encode(errors="surrogateescape")

    def write_corrected(self, edits: Edits, path: Path) -> None:
        """A table if `path` is named like one, and else a new folder of copies."""
        if ".csv" in map(str.lower, path.suffixes):
            super().write_corrected(edits, path)
            return
        if self._depth is None:
            raise LabelAuditError("These images have their labels in a table. Write a .csv.")
        # Files that stay go first, and so keep their names.
        kept = set(self.cells.index) - edits.dropped
        for file in sorted(kept, key=lambda f: (f in edits.labels, f)):
            parts = list(PurePosixPath(file).parts)
            if file in edits.labels:
                parts[self._depth] = label = spell(edits.labels[file])
                if Path(label).name != label or label.startswith("."):
                    raise LabelAuditError(f"The class {label!r} cannot name a folder. Use a .csv.")
            copy = _free(path.joinpath(*parts))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.folder / file, copy)


def _may_be_an_image(file: str) -> bool:
    kind = mimetypes.guess_type(file)[0] or ""
    is_a_note = kind.startswith("text/") or kind in ("application/json", "application/xml")
    return not is_a_note and not file.lower().endswith(_BESIDE_IMAGES)


def _free(path: Path) -> Path:
    """Two classes may each have a file of this name."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(each for each in numbered if not each.exists()) if path.exists() else path
