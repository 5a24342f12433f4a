"""`rlbook init` and `rlbook update`: put chapters into an nbgrader course, and keep their keys true."""

import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from grader.content import content_root
from grader.course.adjust import set_points
from grader.course.assignment import read_source, supporting_files
from grader.course.folder import CONFIG, Course
from grader.course.release import admit_new_cells, release
from grader.errors import RlbookError
from grader.files import write_text
from grader.notebook.assemble import assemble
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


def update(
    course: Course,
    assignment: str,
    points: Mapping[str, str] | None = None,
    *,
    anew: bool = False,
    written: bool = False,
) -> None:
    """Record and prove the keys of the source as it now stands, and release it again.

    With `anew` or `written`, a chapter is first laid out again from the course's copy of its file.
    """
    with course.locked():
        paths = sorted(course.path("source", assignment).glob("*.ipynb"))
        notebooks = [read_source(path) for path in paths]
        before = [as_text(notebook) for notebook in notebooks]
        chapters = {}
        for number, path in enumerate(paths):
            template, copy = Template(path.stem, notebooks[number], course.dialect), chapter_path(course, path.stem)
            if template.key:
                chapters[path] = read_chapter(copy) if copy.exists() else Chapter(copy, ()), template.key
            if anew or written:
                if not copy.exists():
                    raise RlbookError(f"{path.name} cannot be laid out again: there is no {copy}.")
                graded = written or any(cell.points is not None for cell in template.answers.values())
                notebooks[number] = assemble(read_chapter(copy), written=graded)
        set_points(notebooks, points or {})
        for path, notebook in zip(paths, notebooks):
            if path in chapters:
                chapter, key = chapters[path]
                record(notebook, chapter, _secret(course), key, supporting_files(course, assignment))
        admit_new_cells(course, assignment, {path.stem: notebook for path, notebook in zip(paths, notebooks)})
        for path, notebook, old in zip(paths, notebooks, before):
            if as_text(notebook) != old:
                write_text(
                    course.private / "before-update" / assignment / f"{time.strftime('%Y%m%d-%H%M%S')}-{path.name}", old
                )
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
