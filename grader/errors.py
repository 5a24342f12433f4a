"""The errors that a command reports in one line."""

import errno
from pathlib import Path

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class RlbookError(Exception):
    """Something the user can put right. The message names the cause and the cure."""


class SourceError(RlbookError):
    """A fault at one place in a chapter's source."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}")
