"""Writing files whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from gx_label_noise.errors import LabelAuditError


def require_writable(
    path: str | PathLike[str], inputs: Iterable[str | PathLike[str] | None] = ()
) -> None:
    """Refuse an output that is one of the inputs, or that has no folder to go in."""
    target = Path(path)
    for other in filter(None, inputs):
        same = target.exists() and Path(other).exists() and target.samefile(other)
        if same or target.resolve() == Path(other).resolve():
            raise LabelAuditError(
                f"{path} is also an input or another output, and is never overwritten. Name a new file."
            )
    folder = target.resolve().parent
    if target.is_dir() or not os.access(folder, os.W_OK) or not folder.is_dir():
        raise LabelAuditError(
            f"{path} cannot be written. Name a file in a folder that exists and is writable."
        )


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A scratch file of the same name, which becomes `path` only if the block completes.

    A file that is there keeps its mode, and a symbolic link keeps pointing to it.
    """
    require_writable(path)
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


def write_text(text: str, path: str | PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "replace")
