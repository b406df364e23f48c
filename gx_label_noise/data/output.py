"""The one rule for every output, and writing whole or not at all.

An output replaces only an earlier output of its own kind that holds no person's work, and it never goes
into an input. What is there is judged by its content, so no other name for it gets round the rule.
"""

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from gx_label_noise.data import places
from gx_label_noise.data.places import Place, as_path, is_url
from gx_label_noise.errors import LabelAuditError

_OTHER_USERS = {stat.S_IRGRP: stat.S_IRWXG, stat.S_IROTH: stat.S_IRWXO}
"""For the group and for everyone else: the right to read, and all their rights."""


class OutputKind(NamedTuple):
    """What messages call it, and whether a file on this machine is one that nobody has worked on."""

    noun: str
    is_untouched: Callable[[Path], bool]


class Output(NamedTuple):
    """A file to write.

    Attributes:
        kind: None if nothing can be lost, as under a random name. Then nothing is read.
        inputs: The files and folders that it is made from. It is as private as they are.
    """

    path: Place
    kind: OutputKind | None
    inputs: Sequence[Place | None] = ()

    def require_free(self) -> None:
        path = as_path(self.path)
        require_outside(path, self.inputs)
        with _explained(path):
            folder = Path(path).resolve().parent
            has_a_folder = is_url(path) or (folder.is_dir() and os.access(folder, os.W_OK))
            if not has_a_folder or (self.kind and places.is_folder(path)):
                raise LabelAuditError(
                    f"{path} cannot be written. Name a file in a folder that exists and is writable."
                )
            if self.kind and places.has_content(path) and not _is_of_kind(path, self.kind):
                raise LabelAuditError(
                    f"{path} exists, and what it holds would be lost: it cannot be shown to be an earlier "
                    f"{self.kind.noun} that nobody has worked on. Name a new file, or check the paths."
                )

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """A scratch file of the same name, which takes the path only if the block completes."""
        self.require_free()
        path = as_path(self.path)
        beside = None if is_url(path) else Path(path).resolve().parent
        with _explained(path), TemporaryDirectory(prefix=".writing-", dir=beside) as folder:
            yield (scratch := Path(folder, places.name_of(path)))
            if is_url(path):
                places.upload(scratch, path)
            else:
                self._move(scratch, Path(path).resolve())

    def _move(self, scratch: Path, target: Path) -> None:
        """A file that is there keeps its mode, and a symbolic link keeps pointing to it."""
        if target.exists() and not target.is_file():  # a device or a pipe
            target.write_bytes(scratch.read_bytes())
            return
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.chmod(scratch.stat().st_mode & ~_denied_by(self.inputs))
        scratch.replace(target)

    def write_text(self, text: str) -> None:
        with self.replacing() as scratch:
            scratch.write_text(text, "utf-8", "replace")

    def discard(self) -> None:
        """Empty an earlier output that cannot be replaced, as on a full disk."""
        self.require_free()
        if not is_url(path := as_path(self.path)) and Path(path).is_file():
            with _explained(path):
                os.truncate(path, 0)


def require_outside(path: Place, inputs: Sequence[Place | None]) -> None:
    for other in filter(None, inputs):
        if places.is_within(path, other):
            raise LabelAuditError(
                f"{path} is an input or another output, or lies in one, and that is never overwritten "
                f"or added to. Name a place outside {other}."
            )


@contextmanager
def _explained(path: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LabelAuditError(f"{path} cannot be written: {error.strerror or error}.") from error


def _is_of_kind(path: Place, kind: OutputKind) -> bool:
    copy, _scratch = places.local(path)
    try:
        return kind.is_untouched(Path(copy))
    except (ValueError, KeyError, TypeError):  # it cannot be read as one
        return False


def _denied_by(inputs: Sequence[Place | None]) -> int:
    """The rights of those users who cannot read every input."""
    paths = (as_path(each) for each in inputs if each)
    modes = [os.stat(path).st_mode for path in paths if os.path.exists(path)]
    others = _OTHER_USERS.items()
    return sum(rights for to_read, rights in others if any(not m & to_read for m in modes))


def make_folder(folder: Place) -> None:
    """A store has no folders to make."""
    try:
        if not is_url(folder := as_path(folder)):
            Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LabelAuditError(f"{folder} must be a folder: {error.strerror}.") from error


_FIRST_BYTES = 2000
"""A page's title comes within these."""
_PAGE = r"\s*<!DOCTYPE html>.*default-src 'none'.*<title>"
_STATE = "(Passed|Failed|Undecided|Could not check)"
_SEAL = "suggested"


def _starting(noun: str, pattern: str) -> OutputKind:
    def is_untouched(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern.encode(), file.read(_FIRST_BYTES), re.DOTALL))

    return OutputKind(noun, is_untouched)


NO_ROWS = "<!DOCTYPE html><title>Review</title><p>This run has no rows to review.</p>"
REPORT = _starting("report", f"{_PAGE}{_STATE}: labels in")
TREND = _starting("report on a history", f"{_PAGE}Label quality over time")
REVIEW_PAGE = _starting("review page", f"{_PAGE}Review: labels in|{NO_ROWS}")
SPOT_CHECK_PAGE = _starting("spot-check page", f"{_PAGE}Spot check: labels in")
JUNIT = _starting("JUnit file", r'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="gx-label-noise"')
MARKDOWN = _starting("Markdown summary", f"## {_STATE}: labels in")


def sealed(suite: dict[str, Any]) -> dict[str, Any]:
    """With a digest of itself, which shows whether a person has edited it since."""
    meta = {name: value for name, value in suite["meta"].items() if name != _SEAL}
    content = json.dumps(suite | {"meta": meta}, sort_keys=True).encode()
    return suite | {"meta": meta | {_SEAL: hashlib.sha256(content).hexdigest()[:16]}}


def _is_as_suggested(path: Path) -> bool:
    suite = json.loads(path.read_bytes())
    return bool(isinstance(suite["meta"], dict) and sealed(suite) == suite)


SUITE = OutputKind("suggested suite", _is_as_suggested)
