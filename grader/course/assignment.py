"""An assignment of a course: its source notebooks and its supporting files."""

import re
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.preprocessors import IncludeHeaderFooter

from grader.course.folder import Course, quiet_log
from grader.errors import RlbookError
from grader.notebook.template import Template
from grader.records.gradebook import Ledger
from grader.submission.folder import list_files


@dataclass(frozen=True)
class Assignment:
    """`files` replace a student's of the same names, except those in `editable`."""

    name: str
    templates: list[Template]
    files: dict[str, Path]
    editable: list[str]

    @property
    def modules(self) -> set[str]:
        """What to import in advance. A supporting file of the same name must win over an installed module."""
        local = {Path(name).parts[0].removesuffix(".py") for name in self.files}
        return {
            module for template in self.templates for module in template.modules if module.split(".")[0] not in local
        }

    def files_with(self, handed: dict[str, Path]) -> dict[str, Path]:
        ours = {name: path for name, path in self.files.items() if name not in self.editable or name not in handed}
        # One of the student's files may stand where ours need a folder, or the reverse.
        folders = {parent.as_posix() for name in ours for parent in Path(name).parents}
        theirs = {
            name: path
            for name, path in handed.items()
            if name not in folders and not any(parent.as_posix() in ours for parent in Path(name).parents)
        }
        return theirs | ours


def read_source(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise RlbookError(f"{path} is not a valid notebook: {str(error).splitlines()[0]}") from error


def supporting_files(course: Course, name: str) -> dict[str, Path]:
    return list_files(course.path("source", name), [*course.layout.ignore, "*.ipynb"])


def load_assignment(course: Course, name: str, ledger: Ledger) -> Assignment:
    """Raises an error unless the source has the cells and points that the gradebook knows."""
    templates = []
    for path in sorted(course.path("source", name).glob("*.ipynb")):
        frame = IncludeHeaderFooter(config=course.config, log=quiet_log)
        frame.header, frame.footer = (part and str(course.root / part) for part in (frame.header, frame.footer))
        notebook, _ = frame.preprocess(read_source(path), {})
        if (language := notebook.metadata.get("kernelspec", {}).get("language", "python")).lower() != "python":
            raise RlbookError(f"{path.name} is in {language}, and rlbook runs only Python. Use `nbgrader autograde`.")
        for cell in notebook.cells:
            # nbgrader writes such tests out when it releases an assignment, and keeps them in the gradebook.
            if re.search(r"^\s*###.*AUTOTEST", cell.source, re.MULTILINE):
                grade_id = cell.metadata.get("nbgrader", {}).get("grade_id")
                cell.source = ledger.locked_text.get(path.stem, {}).get(grade_id, cell.source)
        templates.append(Template(path.stem, notebook, course.dialect))
    points = {t.name: {cell.grade_id: cell.points for cell in t.cells if cell.points is not None} for t in templates}
    if points != ledger.points:
        raise RlbookError(f"The cells or points of {name} differ from the gradebook's. Run `rlbook update {name}`.")
    editable = course.config.Autograde.get("exclude_overwriting", {}).get(name, [])
    return Assignment(name, templates, supporting_files(course, name), editable)
