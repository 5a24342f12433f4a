"""A copy of rlbook that pip can install, made from the one that is running. It never holds the solutions."""

import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from types import ModuleType

import grader
import rlbook_helpers
from grader.submission.folder import list_files

PROJECT = """[build-system]
requires = ["hatchling>=1.27"]
build-backend = "hatchling.build"

[project]
name = "rlbook"
version = "{version}"
requires-python = "{python}"
dependencies = {base}

[project.optional-dependencies]
lab = {lab}
sandbox = {sandbox}

[project.scripts]
rlbook = "grader.cli:main"

[tool.hatch.build.targets.wheel]
packages = ["grader", "rlbook_helpers"]
shared-data = {{ notebooks = "share/rlbook/notebooks" }}
"""


def files_of(package: ModuleType) -> dict[str, bytes]:
    files = list_files(Path(package.__path__[0]))
    return {f"{package.__name__}/{name}": path.read_bytes() for name, path in files.items()}


def project_files(notebooks: Mapping[str, bytes]) -> dict[str, bytes]:
    """The two packages, with `notebooks` as their only chapters."""
    needs = defaultdict(list)
    for line in metadata.requires("rlbook") or ():
        extra = line.partition("extra == ")[2].strip("'\"")
        needs[extra].append(line.partition("extra == ")[0].removesuffix(" and ").rstrip("; "))
    about = metadata.metadata("rlbook")
    lists = {"base": needs[""], "lab": needs["lab"], "sandbox": needs["sandbox"]}
    project = PROJECT.format(
        version=about["Version"], python=about["Requires-Python"], **{k: json.dumps(v) for k, v in lists.items()}
    )
    licence = metadata.distribution("rlbook").read_text("licenses/LICENSE") or ""
    own = {f"notebooks/{name}": data for name, data in notebooks.items()}
    return {
        "pyproject.toml": project.encode(),
        "LICENSE": licence.encode(),
        **own,
        **files_of(grader),
        **files_of(rlbook_helpers),
    }


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes. A script keeps its right to run."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
