"""`rlbook lab`: a folder of notebooks to work in, opened in JupyterLab."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from grader.content import content_root
from grader.errors import RlbookError


def prepare(folder: Path) -> list[Path]:
    """Copy in the chapters that `folder` lacks, and return them. No file that is there is ever touched."""
    source = content_root() / "notebooks"
    if folder.resolve() == source:
        raise RlbookError(f"{folder} holds the course's own copies. Name another folder to work in.")
    folder.mkdir(parents=True, exist_ok=True)
    new = [folder / path.name for path in sorted(source.glob("*.ipynb")) if not (folder / path.name).exists()]
    for path in new:
        shutil.copyfile(source / path.name, path)
    return new


def open_lab(folder: Path, arguments: list[str]) -> int:
    """Returns JupyterLab's exit status."""
    if importlib.util.find_spec("jupyterlab") is None:
        raise ModuleNotFoundError(name="jupyterlab")
    first = sorted(folder.glob("*.ipynb"))[0]
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{first.name}", *arguments]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # as in a container, where JupyterLab would refuse to start
    with subprocess.Popen(command, cwd=folder) as lab:
        while True:
            try:
                return lab.wait()
            except KeyboardInterrupt:  # JupyterLab got it too, and asks whether to stop
                continue
