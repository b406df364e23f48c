"""Paths and URLs, and their bytes within the limits on size. What a URL names is copied to a temporary folder."""

import os
import posixpath
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path, PurePath, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from pandas.io.common import get_handle, infer_compression

from gx_label_noise.errors import LabelAuditError, without_secrets
from gx_label_noise.wording import name_some

Place = str | PathLike[str]


def is_url(place: object) -> bool:
    return isinstance(place, str) and bool(re.match(r"[A-Za-z][\w+.-]+://", place))


def name_of(place: Place) -> PurePosixPath:
    """Its last part, without a URL's query."""
    return PurePosixPath(PurePosixPath(without_secrets(place) if is_url(place) else place).name)  # type: ignore[arg-type]


def inside(folder: Place, name: str) -> Place:
    return f"{str(folder).rstrip('/')}/{name}" if is_url(folder) else Path(folder, name)


def beside(place: Place, name: str) -> str:
    """The file of that name in the same folder."""
    folder = str(place).rpartition("/")[0] if is_url(place) else Path(place).parent
    return str(inside(folder, name))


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


def size_of(url: Place) -> int:
    """In bytes. It is 0 for what is no file, or does not tell."""
    return int(_entry(url).get("size") or 0)


def has_content(place: Place) -> bool:
    """A file that does not tell its size may have some."""
    if is_url(place):
        return _entry(place).get("size", 0) != 0
    return is_file(place) and Path(place).stat().st_size > 0


def local(place: Place) -> tuple[Place, Any]:
    """A path on this machine, and for a copy, the object that it lasts as long as."""
    if not is_url(place := as_path(place)):
        return place, None
    scratch = TemporaryDirectory(prefix="gx-label-noise-")
    copy = Path(scratch.name, name_of(place))
    with _remote(place) as (system, path):
        if not is_folder(place):
            system.get_file(path, str(copy))
            return copy, scratch
        copy.mkdir()
        files = [file for file in system.find(path) if not file.endswith("/")]
        copies = [(copy / PurePosixPath(file).relative_to(path.rstrip("/"))) for file in files]
        if not all(each.resolve().is_relative_to(copy.resolve()) for each in copies):
            raise LabelAuditError(f"{place} holds a name that leads outside it. Remove that file.")
        for each in copies:
            each.parent.mkdir(parents=True, exist_ok=True)
        if files:
            system.get(files, list(map(str, copies)))
    return copy, scratch


def read_bytes(place: Place) -> bytes:
    copy, _scratch = local(place)
    return Path(copy).read_bytes()


def read_files(folder: Place, pattern: str) -> dict[str, bytes]:
    """By name: the files directly in a folder whose names match. One that goes meanwhile is left out."""
    contents = {}
    with _remote(folder if is_url(folder) else Path(folder).absolute()) as (system, path):
        entries = system.ls(path, detail=True)
        for file in sorted(each["name"] for each in entries if each["type"] != "directory"):
            with suppress(FileNotFoundError):
                if fnmatchcase(name := PurePosixPath(file).name, pattern):
                    contents[name] = system.cat_file(file)
    return contents


def remove(file: Place) -> None:
    with _remote(file if is_url(file) else Path(file).absolute()) as (system, path):
        system.rm_file(path)


def upload(path: Path, url: Place) -> None:
    """A file, or all the files in a folder."""
    with _remote(url) as (system, target):
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        for file in files:
            name = f"{target}/{file.relative_to(path).as_posix()}" if path.is_dir() else target
            system.put_file(str(file), name)


MAX_FILE_BYTES = 2**30
MAX_FILE_COLUMNS = 50_000


def require_width(n_columns: int) -> None:
    """pandas takes minutes to build a frame of a million columns, however few its rows."""
    if n_columns > MAX_FILE_COLUMNS:
        raise LabelAuditError(
            f"The file has {n_columns:,} columns, past the limit of {MAX_FILE_COLUMNS:,}. "
            "Save it with one row per example, and with fewer columns."
        )


def require_size(path: Place, n_bytes: int, limit: int = MAX_FILE_BYTES) -> None:
    if n_bytes > limit:
        raise LabelAuditError(
            f"{path} is past the limit of {limit >> 20:,} MB. Save it as Parquet, which is read in batches.",
            "too_large",
        )


def contents(path: Place, limit: int = MAX_FILE_BYTES) -> bytes:
    """The file's bytes, decompressed as its name says."""
    if path != "-":
        require_size(path, Path(path).stat().st_size, limit)
    with ExitStack() as stack:
        # An open file, since pandas would fetch a path that looks like a URL.
        raw = stack.enter_context(sys.stdin.buffer if path == "-" else Path(path).open("rb"))  # noqa: SIM115
        method, pieces = infer_compression(str(path), "infer"), []
        if method == "zip":
            unpacked = stack.enter_context(_only_member(raw, str(path)))
        else:
            handles = get_handle(raw, "rb", compression=method, is_text=False)
            unpacked = stack.enter_context(handles).handle
        while piece := unpacked.read(2**24):
            pieces.append(piece)
            require_size(path, sum(map(len, pieces)), limit)
    return b"".join(pieces)


def _only_member(raw: IO[bytes], name: str) -> Any:
    """Archivers add folders and hidden files of their own."""
    archive = zipfile.ZipFile(raw)
    members = [member for member in archive.namelist() if not member.endswith("/")]
    files = [member for member in members if not PurePosixPath(member).name.startswith(".")]
    if len(files) != 1:
        raise LabelAuditError(f"{name} must hold one file, and holds {name_some(files) or 'none'}.")
    return archive.open(files[0])
