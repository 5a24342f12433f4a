"""`rlbook init` and `rlbook update`: put chapters into an nbgrader course, and keep their keys true."""

import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from grader.content import content_root
from grader.course.assignment import read_source, supporting_files
from grader.course.folder import CONFIG, Course
from grader.course.release import release
from grader.errors import RlbookError
from grader.files import write_text
from grader.notebook.build import as_text, source_notebook
from grader.notebook.record import record
from grader.notebook.template import CODE_STUB, SKIP_TAG, Template
from grader.source.chapter import Chapter
from grader.source.read import read_chapter

SETTINGS = f"""
# The chapters need these settings under nbgrader's own commands.
c.ClearSolutions.code_stub = {{"python": "{CODE_STUB}"}}
c.Execute.skip_cells_with_tag = "{SKIP_TAG}"
c.Autograde.sanitize_preprocessors = [
    "nbgrader.preprocessors.ClearOutput",
    "nbgrader.preprocessors.DeduplicateIds",
    "nbgrader.preprocessors.OverwriteKernelspec",
    "nbgrader.preprocessors.OverwriteCells",
    "grader.records.stock.RestoreTags",
    "nbgrader.preprocessors.CheckCellMetadata",
]
c.GenerateFeedback.preprocessors = [
    "nbgrader.preprocessors.GetGrades",
    "nbgrader.preprocessors.ClearHiddenTests",
    "nbgrader.preprocessors.ClearMarkScheme",
    "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
]

# Limits for `rlbook grade` go here too, as in: c.Rlbook.check_seconds = 10
"""


def init(folder: Path, sources: list[Path], *, written: bool) -> Iterator[str]:
    """Add the chapters that the course lacks, and say what became of each."""
    chapters = [read_chapter(path) for path in sources]
    _configure(folder / CONFIG)
    course = Course(folder)
    with course.locked():
        for chapter in chapters:
            path = _notebook_path(course, chapter.name)
            if path.exists() and course.path("release", chapter.name).exists():
                yield f"{chapter.name}: already there, and left as it is"
                continue
            if not path.exists():
                notebook = source_notebook(chapter, content_root() / "notebooks", _secret(course), written=written)
                # The course keeps the mistakes and alternatives that fit its notebook, whatever later versions bring.
                if not (copy := chapter_path(course, chapter.name)).exists():
                    write_text(copy, chapter.path.read_text(encoding="utf-8"))
                write_text(path, as_text(notebook))
            release(course, chapter.name)
            yield f"{chapter.name}: {len(chapter.variants)} exercises proven and released{reveals(chapter)}"


def update(course: Course, assignment: str) -> None:
    """Record and prove the keys of the source as it now stands, and release it again."""
    with course.locked():
        for path in sorted(course.path("source", assignment).glob("*.ipynb")):
            notebook = read_source(path)
            if key := Template(path.stem, notebook, course.dialect).key:
                copy = chapter_path(course, path.stem)
                chapter = read_chapter(copy) if copy.exists() else Chapter(copy, ())
                record(notebook, chapter, _secret(course), key, supporting_files(course, assignment))
                write_text(path, as_text(notebook))
        release(course, assignment)


def chapter_path(course: Course, name: str) -> Path:
    return course.root / "chapters" / f"{name}.py"


def reveals(chapter: Chapter) -> str:
    return f"; it shows these earlier answers: {', '.join(chapter.reveals)}" if chapter.reveals else ""


def _notebook_path(course: Course, name: str) -> Path:
    return course.path("source", name) / f"{name}.ipynb"


def _configure(path: Path) -> None:
    if path.parent.is_file():
        raise RlbookError(f"{path.parent} is a file. Name a folder for the course.")
    text = path.read_text(encoding="utf-8") if path.exists() else "c = get_config()  # noqa: F821\n"
    if "grader.records.stock" not in text:
        if path.exists():
            shutil.copyfile(path, path.with_suffix(".py.before-rlbook"))
        write_text(path, text + SETTINGS)


def _secret(course: Course) -> str:
    path = course.private / "secret"
    if not path.exists():
        write_text(path, secrets.token_hex(16))
        path.chmod(0o600)
    return path.read_text(encoding="utf-8").strip()
