"""The set-up cell, and its three ways of getting `rlbook_helpers` where it is not installed."""

import base64
import re

from nbformat import NotebookNode, v4

from grader.errors import RlbookError
from grader.notebook import keys
from rlbook_helpers.checks.key import Key

_EXPLAIN = """    raise ModuleNotFoundError(
        "This notebook needs the course's package. In Colab, open the single-file handout from your instructor. On your"
        " own computer, run `make lab` or `pip install '.[lab]'` in the course's folder, and restart the kernel."
    )
"""
_INSTALL = """    import subprocess, sys

    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", {requirement!r}], check=True)
    importlib.invalidate_caches()
"""
_UNPACK = """    import base64, io, sys, tempfile, zipfile

    sys.path.append(tempfile.mkdtemp(prefix="rlbook-"))
    zipfile.ZipFile(io.BytesIO(base64.b64decode("{bundle}"))).extractall(sys.path[-1])
"""
_SUPPORT = """#@title The files that this notebook needs
import base64, io, os, zipfile

with zipfile.ZipFile(io.BytesIO(base64.b64decode("{bundle}"))) as _files:
    _files.extractall(members=[name for name in _files.namelist() if not os.path.exists(name)])"""
_CELL = f"""#@title Set-up: run this cell first
import importlib.util

if importlib.util.find_spec("rlbook_helpers") is None:
{_EXPLAIN}
from rlbook_helpers.checks import Exercises

# What the checks compare your results with. There is no need to read it.
"""
FOLDED = {"jupyter": {"source_hidden": True}, "cellView": "form"}


def cell_text(key: Key) -> str:
    return _CELL + keys.visible_statement(key)


def install_from(notebook: NotebookNode, name: str, repository: str) -> None:
    """`repository` is a git URL, which may end in `@branch`. One on GitHub also gives the notebook a Colab badge."""
    url = repository.removeprefix("git+")
    if not re.fullmatch(r"(https?|ssh|file)://[^\s'\"]+", url):
        raise RlbookError(f"{repository} is not a git URL. Give one that begins with https://, ssh:// or file://.")
    if re.match(r"https?://[^/]*@", url):
        raise RlbookError("That URL holds a password or a token, which every reader would get. Leave it out.")
    _replace(notebook, _INSTALL.format(requirement=f"git+{url}"))
    if place := re.fullmatch(r"https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?(?:@(.+))?", url):
        colab = "https://colab.research.google.com"
        link = f"{colab}/github/{place[1]}/blob/{place[2] or 'main'}/notebooks/{name}.ipynb"
        notebook.cells[0].source += f"\n\n[![Open in Colab]({colab}/assets/colab-badge.svg)]({link})"


def embed(notebook: NotebookNode, helpers: bytes, supporting: bytes) -> None:
    """Put zips of the helpers and of any supporting files into the notebook itself."""
    _replace(notebook, _UNPACK.format(bundle=base64.b64encode(helpers).decode()))
    if supporting:
        source = _SUPPORT.format(bundle=base64.b64encode(supporting).decode())
        cell = v4.new_code_cell(source, id="supporting-files", metadata=FOLDED)
        if notebook.nbformat_minor < 5:
            del cell["id"]
        notebook.cells.insert(0, cell)


def _replace(notebook: NotebookNode, way: str) -> None:
    for cell in notebook.cells:
        if keys.holds_key(cell.source):
            cell.source = re.sub(r"(?<= is None:\n)(    .*\n)+", lambda _: way, cell.source, count=1)
