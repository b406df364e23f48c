"""Paths and URLs. What a URL names is copied to a temporary folder, and read there as any file is."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path, PurePath, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import without_secrets

Place = str | PathLike[str]


def is_url(place: object) -> bool:
    return isinstance(place, str) and bool(re.match(r"[A-Za-z][\w+.-]+://", place))


def name_of(place: Place) -> PurePosixPath:
    """Its last part, without a URL's query."""
    return PurePosixPath(PurePosixPath(without_secrets(place) if is_url(place) else place).name)  # type: ignore[arg-type]


def inside(folder: Place, name: str) -> Place:
    return f"{str(folder).rstrip('/')}/{name}" if is_url(folder) else Path(folder, name)


def identity_of(place: Any) -> object:
    """Equal for two names of one file. A table that stands for a file is only itself."""
    if not isinstance(place, str | PathLike):
        return id(place)
    if not is_url(place := as_path(place)):
        return os.path.realpath(place)
    from fsspec.registry import known_implementations

    protocol, _, path = str(place).partition("://")
    system = known_implementations.get(protocol.lower(), {}).get("class", protocol)  # s3a is s3
    return f"{system}://{posixpath.normpath(path.strip('/'))}"


def is_within(place: Place, other: Place) -> bool:
    """Whether it is `other`, or lies in that folder."""
    return PurePath(str(identity_of(place))).is_relative_to(str(identity_of(other)))


def as_path(place: Place) -> Place:
    """A URL of a file on this machine, as its path."""
    if not is_url(place) or not str(place).startswith(("file://", "local://")):
        return place
    with _remote(place) as (_, path):
        return path


@contextmanager
def _remote(url: Place) -> Iterator[tuple[Any, str]]:
    """Its file system, and its path there. Each protocol's library has errors of its own."""
    import fsspec

    try:
        system, path = fsspec.url_to_fs(str(url))
        system.invalidate_cache()
        yield system, path
    except (LabelAuditError, MemoryError):
        raise
    except Exception as error:
        # A library may repeat a part of the URL, and so a part of a password.
        has_secrets = without_secrets(str(url)) != url
        cause = type(error).__name__ if has_secrets else f"{type(error).__name__}: {error}"
        advice = (
            'For S3, install the extra with pip install ".[s3]".'
            if isinstance(error, ImportError)
            else "Check the address, and the credentials in the environment."
        )
        raise LabelAuditError(f"{url} cannot be reached ({cause}). {advice}") from None


def _entry(url: Place) -> dict[str, Any]:
    """Empty only if the store says "not found". fsspec's own `isfile` takes any error for that."""
    with _remote(url) as (system, path):
        try:
            return dict(system.info(path))
        except FileNotFoundError:
            return {}


def is_folder(place: Place) -> bool:
    if not is_url(place):
        return Path(place).is_dir()
    # A web page would be taken for a folder of all that it links to.
    return not str(place).startswith("http") and _entry(place).get("type") == "directory"


def is_file(place: Place) -> bool:
    return _entry(place).get("type") == "file" if is_url(place) else Path(place).is_file()


def size_of(place: Place) -> int:
    """In bytes. It is 0 for what is no file, or does not tell."""
    if is_url(place):
        return int(_entry(place).get("size") or 0)
    return Path(place).stat().st_size if is_file(place) else 0


def has_content(place: Place) -> bool:
    """A file that does not tell its size may have some."""
    return _entry(place).get("size", 0) != 0 if is_url(place) else size_of(place) > 0


class Local(NamedTuple):
    """A path on this machine. If it is a copy, that lasts as long as `scratch` does."""

    path: Place
    scratch: Any = None


def local(place: Place) -> Local:
    if not is_url(place := as_path(place)):
        return Local(place)
    scratch = TemporaryDirectory(prefix="gx-label-noise-")
    copy = Path(scratch.name, name_of(place))
    with _remote(place) as (system, path):
        if not is_folder(place):
            system.get_file(path, str(copy))
            return Local(copy, scratch)
        copy.mkdir()
        files = [file for file in system.find(path) if not file.endswith("/")]
        copies = [(copy / PurePosixPath(file).relative_to(path.rstrip("/"))) for file in files]
        if not all(each.resolve().is_relative_to(copy.resolve()) for each in copies):
            raise LabelAuditError(f"{place} holds a name that leads outside it. Remove that file.")
        for each in copies:
            each.parent.mkdir(parents=True, exist_ok=True)
        if files:
            system.get(files, list(map(str, copies)))
    return Local(copy, scratch)


def read_bytes(place: Place) -> bytes:
    copy = local(place)
    return Path(copy.path).read_bytes()


def read_files(folder: Place, pattern: str) -> dict[str, bytes]:
    """By name: the files directly in a folder whose names match. Nothing else is fetched."""
    if not is_url(folder := as_path(folder)):
        return {path.name: path.read_bytes() for path in sorted(Path(folder).glob(pattern))}
    with _remote(folder) as (system, path):
        files = [
            each["name"] for each in system.ls(path, detail=True) if each["type"] != "directory"
        ]
        names = {file: PurePosixPath(file).name for file in sorted(files)}
        wanted = [file for file, name in names.items() if fnmatchcase(name, pattern)]
        return {names[file]: system.cat_file(file) for file in wanted}


def upload(path: Path, url: Place) -> None:
    """A file, or all the files in a folder."""
    with _remote(url) as (system, target):
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        for file in files:
            name = f"{target}/{file.relative_to(path).as_posix()}" if path.is_dir() else target
            system.put_file(str(file), name)
