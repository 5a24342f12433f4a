"""`rlbook lab`: a folder of notebooks to work in, opened in JupyterLab."""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import zlib
from pathlib import Path
from urllib.parse import quote

from grader.content import content_root
from grader.errors import RlbookError
from grader.files import write_json
from grader.notebook.keys import exercise_checked_by
from grader.sandbox.limits import Limits
from grader.submission.folder import list_files
from grader.submission.read import Unreadable, read_cells

INDEX = "index.ipynb"
WELCOME = """# Reinforcement Learning: From Curiosity to Mastery

Click a chapter to open it. Each builds on those before it.

| Chapter | Exercises |
|:--|--:|"""
ADVICE = """
These notebooks are yours: rlbook never overwrites one. To start a chapter afresh, rename your copy and run `rlbook lab`
again. To see how far you have come, run `rlbook check` on this folder in a terminal."""


def prepare(folder: Path) -> list[Path]:
    """Copy in the files that `folder` lacks, and return them. No file that is there is ever touched."""
    source = content_root() / "notebooks"
    if folder.resolve() == source:
        raise RlbookError(f"{folder} holds the course's own copies. Name another folder to work in.")
    folder.mkdir(parents=True, exist_ok=True)
    files = list_files(source)
    new = [name for name in files if not (folder / name).exists()]
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(files[name], folder / name)
    _write_index(folder)
    return [folder / name for name in new]


def _write_index(folder: Path) -> None:
    """It is renewed only while it is as rlbook left it."""
    path = folder / INDEX
    if path.exists():
        try:
            cells = read_cells(path, Limits())
        except Unreadable:
            return
        if [cell.cell_id for cell in cells] != [_index_id(cells[0].text)]:
            return
    text = "\n".join([WELCOME, *filter(None, map(_index_row, sorted(folder.glob("[0-9][0-9]_*.ipynb")))), ADVICE])
    cell = {"cell_type": "markdown", "id": _index_id(text), "metadata": {}, "source": text}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    write_json(path, {"cells": [cell], "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5})


def _index_row(path: Path) -> str:
    try:
        cells = read_cells(path, Limits())
    except Unreadable:
        return ""
    title = next((cell.text for cell in cells if cell.text.startswith("# ") and not cell.is_code), path.stem)
    exercises = sum(bool(exercise_checked_by(cell.text)) for cell in cells)
    return f"| [{title.splitlines()[0].removeprefix('# ')}]({quote(path.name)}) | {exercises} |"


def _index_id(text: str) -> str:
    return f"index-{zlib.crc32(text.encode()):08x}"


def open_lab(folder: Path, arguments: list[str]) -> int:
    """Returns JupyterLab's exit status."""
    if importlib.util.find_spec("jupyterlab") is None:
        raise ModuleNotFoundError(name="jupyterlab")
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{INDEX}", *arguments]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")  # as in a container, where JupyterLab would refuse to start
    # So that `rlbook` is found in JupyterLab's terminal, also when this environment was never activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"PATH": path}) as lab:
        while True:
            try:
                return lab.wait()
            except KeyboardInterrupt:  # JupyterLab got it too, and asks whether to stop
                continue
