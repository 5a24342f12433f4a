"""An assignment of a course: its source notebooks and its supporting files."""

import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.preprocessors import IncludeHeaderFooter

from grader.course.folder import Course, quiet_log
from grader.errors import RlbookError
from grader.notebook.template import Template
from grader.records.gradebook import Ledger
from grader.scoring.assignment import Assignment
from grader.submission.folder import list_files


def read_source(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise RlbookError(f"{path} is not a valid notebook: {str(error).splitlines()[0]}") from error


def with_header_and_footer(course: Course, notebook: NotebookNode) -> NotebookNode:
    frame = IncludeHeaderFooter(config=course.config, log=quiet_log)
    frame.header, frame.footer = (part and str(course.root / part) for part in (frame.header, frame.footer))
    return frame.preprocess(notebook, {})[0]


def supporting_files(course: Course, name: str) -> dict[str, Path]:
    return list_files(course.path("source", name), [*course.layout.ignore, "*.ipynb"])


def load_assignment(course: Course, name: str, ledger: Ledger) -> Assignment:
    """Raises an error unless the source has the cells and points that the gradebook knows."""
    templates = []
    for path in sorted(course.path("source", name).glob("*.ipynb")):
        notebook = with_header_and_footer(course, read_source(path))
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
