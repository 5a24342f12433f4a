"""Make an assignment's `release/` folder, and tell the gradebook its cells, with nbgrader's own converter."""

import copy
import logging
import shutil

from nbgrader.converters import GenerateAssignment
from nbgrader.converters.base import NbGraderException
from nbgrader.coursedir import CourseDirectory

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
