"""List the files in a student's or an assignment's folder."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase, translate
from pathlib import Path

from grader.sandbox.limits import MB, Limits
from grader.submission.read import Unreadable

LITTER = (
    ".ipynb_checkpoints",
    "__pycache__",
    "__MACOSX",
    ".DS_Store",
    "._*",
    "Thumbs.db",
    "desktop.ini",
    ".git",
    ".venv",
)
ENVIRONMENT_MARK = "pyvenv.cfg"  # a folder that holds it is a virtual environment, whatever its name
MAX_FILES = 5000
TIMESTAMP = "timestamp.txt"


def is_litter(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in LITTER)


def list_files(folder: Path, ignore: Iterable[str] = (), limits: Limits | None = None) -> dict[str, Path]:
    """The files by relative name. With `limits`, the folder is a student's, and links in it are not followed."""
    ignored = re.compile("|".join(map(translate, (*LITTER, *ignore))))
    files, size = {}, 0
    for parent, folders, names in os.walk(folder, followlinks=limits is None):
        folders[:] = sorted(
            n for n in folders if not ignored.match(n) and not Path(parent, n, ENVIRONMENT_MARK).exists()
        )
        for path in (Path(parent, name) for name in sorted(names) if not ignored.match(name)):
            status = path.stat(follow_symlinks=limits is None)
            if stat.S_ISREG(status.st_mode):
                files[path.relative_to(folder).as_posix()] = path
                size += status.st_size
            if limits and (size > limits.folder_mb * MB or len(files) > MAX_FILES):
                raise Unreadable(f"The submission holds more than {limits.folder_mb:g} MB or {MAX_FILES} files.")
    return files


def fingerprint(files: Mapping[str, Path]) -> str:
    """Changes whenever a file's name or content does."""
    total = hashlib.sha256()
    for name, path in sorted(files.items()):
        with path.open("rb") as file:
            total.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
