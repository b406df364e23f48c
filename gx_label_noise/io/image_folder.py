"""A folder of images with a subfolder for each class, as a table with the columns path and label."""

import os
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath

import pandas as pd

from gx_label_noise.choices import IMAGE_SUFFIXES
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.data_file import DataFile, Edits
from gx_label_noise.io.file_options import files_under
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import count_of, name_some, spell


class ImageFolder(DataFile):
    """Rows are named by their file, so a review still fits once images have been added."""

    folder: Path

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.folder = Path(path).resolve()
        files = [file.relative_to(self.folder) for file in files_under(self.folder)]
        images = {f for f in files if f.suffix.lower() in IMAGE_SUFFIXES and len(f.parts) > 1}
        self._strays = sorted(file.as_posix() for file in files if file not in images)
        if not any(len(image.parts) == 2 for image in images):
            inner = {image.parts[0] for image in images}
            advice = f"name one of {name_some(sorted(inner))}" if inner else "give a table of paths"
            raise LabelAuditError(
                "A folder of images needs a subfolder for each class, with the images directly in it. "
                f"Arrange it so, or {advice}."
            )
        paths = sorted(image.as_posix() for image in images)
        columns = {"path": paths, "label": [each.partition("/")[0] for each in paths]}
        self.cells = pd.DataFrame(columns, pd.Index(paths, name="file"), dtype=object)

    @property
    def findings(self) -> list[Finding]:
        if not self._strays:
            return []
        message = (
            f"The reader skipped {count_of(len(self._strays), 'file')} besides the images in the classes' folders: "
            f"{name_some(self._strays)}."
        )
        return [Finding("skipped_lines", message)]

    def _kept(self, edits: Edits) -> Iterator[tuple[str, str]]:
        for path, label in self.cells["label"].items():
            if path not in edits.dropped:
                yield path, spell(edits.labels.get(path, label))

    def corrected(self, edits: Edits) -> bytes:
        """A table, whose paths are absolute so that it may be kept anywhere."""
        lines = [(self.folder / path, label) for path, label in self._kept(edits)]
        table = pd.DataFrame(lines, columns=self.cells.columns).to_csv(index=False)
        return str(table).encode(errors="surrogateescape")

    def write_corrected(self, edits: Edits, path: Path) -> None:
        """A table if `path` is named like one, and else a new folder of copies."""
        if ".csv" in map(str.lower, path.suffixes):
            super().write_corrected(edits, path)
            return
        # Files that stay go first, and so keep their names.
        for file, label in sorted(self._kept(edits), key=lambda kept: kept[0] in edits.labels):
            if Path(label).name != label or label.startswith("."):
                raise LabelAuditError(f"The class {label!r} cannot name a folder. Write a .csv.")
            copy = _free(path.joinpath(label, *PurePosixPath(file).parts[1:]))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.folder / file, copy)


def _free(path: Path) -> Path:
    """Two classes may each have a file of this name."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(each for each in numbered if not each.exists()) if path.exists() else path
