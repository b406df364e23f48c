"""Writing files whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.io.places import identity_of, is_folder, is_url, name_of, upload


def require_writable(
    path: str | PathLike[str], inputs: Iterable[str | PathLike[str] | None] = ()
) -> None:
    """Refuse an output that is one of the inputs, or that has no folder to go in."""
    target = Path(path)
    for other in filter(None, inputs):
        same = os.path.exists(path) and os.path.exists(other) and target.samefile(other)
        if same or identity_of(path) == identity_of(other):
            raise LabelAuditError(
                f"{path} is also an input or another output, and is never overwritten. Name a new file."
            )
    folder = target.resolve().parent
    if is_folder(path) or not (is_url(path) or (os.access(folder, os.W_OK) and folder.is_dir())):
        raise LabelAuditError(
            f"{path} cannot be written. Name a file in a folder that exists and is writable."
        )


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A scratch file of the same name, which becomes `path` only if the block completes.

    A file that is there keeps its mode, and a symbolic link keeps pointing to it.
    """
    require_writable(path)
    if is_url(path):
        with TemporaryDirectory() as folder:
            yield (scratch := Path(folder, name_of(path)))
            upload(scratch, path)
        return
    target = Path(path).resolve()
    try:
        with TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            scratch = Path(folder, Path(path).name)
            yield scratch
            if target.exists() and not target.is_file():  # a device or a pipe
                target.write_bytes(scratch.read_bytes())
                return
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise LabelAuditError(f"{path} cannot be written: {error.strerror or error}.") from error


def make_folder(folder: str | PathLike[str]) -> None:
    """A store has no folders to make."""
    try:
        if not is_url(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LabelAuditError(f"{folder} must be a folder: {error.strerror}.") from error


def write_text(text: str, path: str | PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "replace")
