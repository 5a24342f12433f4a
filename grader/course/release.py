"""Make an assignment's `release/` folder, and tell the gradebook its cells, with nbgrader's own converter."""

import copy
import logging
import shutil
from collections.abc import Mapping

from nbformat import NotebookNode
from nbgrader import utils
from nbgrader.converters import GenerateAssignment
from nbgrader.converters.base import NbGraderException
from nbgrader.coursedir import CourseDirectory

from grader.course.assignment import with_header_and_footer
from grader.course.folder import Course
from grader.errors import RlbookError


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.causes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("Traceback"):
            self.causes.append(record.getMessage().strip().splitlines()[-1])


def release(course: Course, assignment: str) -> None:
    """nbgrader deletes its output when it fails, so it works in another folder, which then replaces the old one."""
    config = copy.deepcopy(course.config)
    config.CourseDirectory.assignment_id = assignment
    config.CourseDirectory.release_directory = str((course.private / "release").relative_to(course.root))
    errors, log = _Errors(), logging.Logger("nbgrader")
    log.addHandler(errors)
    layout = CourseDirectory(config=config, log=log)
    try:
        with course.gradebook():
            GenerateAssignment(coursedir=layout, config=config, force=True, log=log).start()
    except NbGraderException as error:
        raise RlbookError(f"nbgrader cannot release {assignment}: {(errors.causes or [error])[0]}") from error
    target = course.path("release", assignment)
    shutil.rmtree(target, ignore_errors=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(layout.format_path(layout.release_directory, ".", assignment), target)
    shutil.rmtree(course.private / "release")


def admit_new_cells(course: Course, assignment: str, notebooks: Mapping[str, NotebookNode]) -> list[str]:
    """Once there are grades, nbgrader refuses any change to the list of cells. But adding one loses nothing."""
    added = []
    with course.gradebook() as gradebook:
        known = [
            notebook for found in gradebook.assignments if found.name == assignment for notebook in found.notebooks
        ]
        for stored in (notebook for notebook in known if notebook.submissions and notebook.name in notebooks):
            frame = with_header_and_footer(course, copy.deepcopy(notebooks[stored.name]))
            cells = {
                cell.metadata.nbgrader.grade_id: cell
                for cell in frame.cells
                if cell.metadata.get("nbgrader", {}).get("grade_id")
            }
            old = {cell.name for cell in stored.source_cells}
            if gone := sorted(old - cells.keys()):
                raise RlbookError(
                    f"{', '.join(gone)} cannot be removed, since {assignment} has grades. Put it back, and give it no "
                    "points with --drop."
                )
            for name in sorted(cells.keys() - old):
                added.append(name)
                cell, place = cells[name], (name, stored.name, assignment)
                points = {"max_score": float(cell.metadata.nbgrader.get("points", 0)), "cell_type": cell.cell_type}
                if utils.is_grade(cell):
                    gradebook.add_grade_cell(*place, **points)
                if utils.is_task(cell):
                    gradebook.add_task_cell(*place, **points)
                if utils.is_solution(cell):
                    gradebook.add_solution_cell(*place)
                gradebook.add_source_cell(*place, cell_type=cell.cell_type)
    return added
