"""`rlbook handout`: what students get, as one notebook for Colab and as a zip to install."""

from pathlib import Path

import rlbook_helpers
from grader.course.assignment import read_source
from grader.course.folder import Course
from grader.distribute.package import files_of, project_files, zipped
from grader.errors import RlbookError
from grader.files import write_bytes, write_text
from grader.notebook import setup
from grader.notebook.build import as_text
from grader.submission.folder import list_files

README = """# {name}

With Python 3.11, 3.12 or 3.13, in this folder:

    python -m venv .venv
    source .venv/bin/activate       # on Windows: .venv\\Scripts\\activate
    pip install ".[lab]"
    rlbook lab

Your work is saved in `my-course/`. `rlbook check my-course` scores it from a clean start.
"""


def write_handout(course: Course, name: str, out: Path) -> list[Path]:
    released = list_files(course.path("release", name))
    notebooks = [file for file in released if file.endswith(".ipynb")]
    if not notebooks:
        raise RlbookError(f"{name} has not been released. Run `rlbook update {name}`.")
    if any(out.resolve().is_relative_to(course.path(step, name)) for step in ("source", "release")):
        raise RlbookError(f"{out} holds the course's own notebooks. Choose another --out.")
    contents = {file: path.read_bytes() for file, path in released.items()}
    supporting = {file: data for file, data in contents.items() if file not in notebooks}
    bundle, written = zipped(files_of(rlbook_helpers)), []
    for file in notebooks:
        notebook = read_source(released[file])
        setup.embed(notebook, bundle, zipped(supporting) if supporting else b"")
        written.append(out / file)
        write_text(out / file, as_text(notebook))
    project = project_files(contents) | {"README.md": README.format(name=name).encode()}
    write_bytes(out / f"{name}.zip", zipped({f"{name}/{file}": data for file, data in project.items()}))
    return [*written, out / f"{name}.zip"]
