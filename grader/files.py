"""Write a file so that a crash or a full disk leaves the old one whole, and remove a scratch folder."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Any


def write_bytes(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(data, default=vars))


def remove_tree(folder: Path | str) -> None:
    """Also where a submission has made folders that their owner may not read."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
        for parent, folders, _ in os.walk(folder):
            for path in (Path(parent, name) for name in folders):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
