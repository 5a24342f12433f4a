"""The files in a zip or a folder, and a way to unpack them that stays inside its folder and its size."""

import contextlib
import functools
import io
import os
import re
import shutil
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from grader.errors import RlbookError
from grader.sandbox.limits import MB
from grader.submission.folder import ENVIRONMENT_MARK, MAX_FILES, TIMESTAMP, is_litter
from grader.submission.read import Unreadable

MAX_ENTRIES, MAX_DEPTH, MAX_ZIPS_IN_ZIPS = 200_000, 20, 2
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)  # the last is for a password


@dataclass(frozen=True)
class Entry:
    name: str
    size: int
    time: float  # when it was last saved, which decides between a student's several notebooks
    open: Callable[[], IO[bytes]]


@contextlib.contextmanager
def entries_in(download: Path) -> Iterator[list[Entry]]:
    """Everything but folders, links and system litter."""
    if download.is_dir():
        files = (path for path in sorted(download.rglob("*")) if path.is_file() and not path.is_symlink())
        found = [
            Entry(
                path.relative_to(download).as_posix(),
                status.st_size,
                status.st_mtime,
                functools.partial(io.FileIO, path),
            )
            for path in files
            if (status := path.stat())
        ]
        yield _tidied(found)
        return
    try:
        archive = zipfile.ZipFile(download, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise RlbookError(
            f"The names in {download} are not UTF-8. Unzip it yourself, and collect the folder."
        ) from None
    except zipfile.BadZipFile:
        raise RlbookError(f"{download} is not a folder or a whole zip file. Download it again.") from None
    with archive:
        if len(archive.infolist()) > MAX_ENTRIES:
            raise RlbookError(f"{download} holds more than {MAX_ENTRIES} files.")
        yield _zip_entries(archive)


def _zip_entries(archive: zipfile.ZipFile) -> list[Entry]:
    members = (info for info in archive.infolist() if not info.filename.endswith(("/", "\\")))
    return _tidied(
        [
            Entry(
                info.filename,
                info.file_size,
                time.mktime((*info.date_time, 0, 0, -1)),
                functools.partial(archive.open, info),
            )
            for info in members
        ]
    )


def _tidied(entries: list[Entry]) -> list[Entry]:
    named = [replace(entry, name=unicodedata.normalize("NFC", entry.name).replace("\\", "/")) for entry in entries]
    environments = tuple(
        e.name.removesuffix(ENVIRONMENT_MARK) for e in named if e.name.endswith(f"/{ENVIRONMENT_MARK}")
    )
    return [e for e in named if not e.name.startswith(environments) and not any(map(is_litter, e.name.split("/")))]


class Unpacker:
    """Fills one student's folder. `refused` lists what was left out, and why."""

    def __init__(self, folder: Path, megabytes: float) -> None:
        self.refused: list[str] = []
        self._folder, self._megabytes = folder, megabytes
        self._bytes = self._files = 0
        folder.mkdir(parents=True)

    def add(self, entry: Entry, name: str, zips: int = 0) -> None:
        """Raises `Unreadable` once the student's files pass a limit."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not parts or ".." in parts or name.startswith("/") or len(parts) > MAX_DEPTH:
            self.refused.append(f"{entry.name}: its path is not a safe one")
            return
        if parts == [TIMESTAMP]:
            self.refused.append(f"{entry.name}: a student's own {TIMESTAMP} is not believed")
            return
        # zipfile stops at the size that an entry declares, so the declared sizes bound what is written.
        self._bytes, self._files = self._bytes + entry.size, self._files + 1
        if self._bytes > self._megabytes * MB or self._files > MAX_FILES:
            raise Unreadable(f"it unpacks to more than {self._megabytes:g} MB or {MAX_FILES} files")
        path = self._free_path(
            [re.sub(r'[\x00-\x1f<>:"|?*]', "_", part).encode()[-200:].decode(errors="ignore") for part in parts]
        )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with entry.open() as source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
            os.utime(path, (entry.time, entry.time))
        except (*_DAMAGE, FileExistsError, NotADirectoryError) as error:
            if path.is_file():
                path.unlink()
            self.refused.append(f"{entry.name}: it cannot be unpacked ({error})")
            return
        if path.suffix.lower() == ".zip" and zips < MAX_ZIPS_IN_ZIPS and zipfile.is_zipfile(path):
            self._open_zip(entry, path, zips + 1)

    def _open_zip(self, entry: Entry, path: Path, zips: int) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                for inner in _zip_entries(archive):
                    self.add(replace(inner, name=f"{entry.name}/{inner.name}"), inner.name, zips)
        except (*_DAMAGE, UnicodeDecodeError) as error:
            self.refused.append(f"{entry.name}: it cannot be unpacked ({error})")
        else:
            path.unlink()

    def _free_path(self, parts: list[str]) -> Path:
        wanted = path = self._folder.joinpath(*parts)
        for number in range(2, MAX_FILES + 2):
            if not path.exists():
                break
            path = wanted.with_stem(f"{wanted.stem} ({number})")
        return path
