"""Bring a student's rows in the gradebook, their feedback pages and their stored result into line."""

import hashlib
import json
import shutil

from grader.course.folder import Course
from grader.files import write_json, write_text
from grader.records.extensions import waiting_extensions
from grader.records.feedback import feedback_page
from grader.records.gradebook import Ledger, Marks
from grader.scoring.results import Result
from grader.submission.folder import TIMESTAMP


class Publisher:
    """A result is stored last, so a run that is killed leaves nothing half done that looks done."""

    def __init__(self, course: Course, assignment: str, ledger: Ledger) -> None:
        self._course, self._assignment, self._ledger = course, assignment, ledger
        self._results = course.private / "results" / assignment
        self._extensions = waiting_extensions(course.private, assignment)

    def stored(self, student: str) -> Result | None:
        try:
            return Result.from_json(json.loads((self._results / f"{student}.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError, KeyError):  # it is only a cache: the student is graded again
            return None

    def store(self, result: Result) -> None:
        write_json(self._results / f"{result.student}.json", result)

    def publish(self, result: Result, *, resubmitted: bool = False) -> dict[str, Marks]:
        """Writes only what has changed, as after a mark given by hand or a new due date."""
        student = result.student
        marks = self._ledger.record(result, self._extensions.get(student), resubmitted=resubmitted)
        folder = self._course.path("feedback", self._assignment, student)
        if result.published != digest(marks) or not all((folder / f"{name}.html").exists() for name in marks):
            for name, notebook in result.notebooks.items():
                write_text(folder / f"{name}.html", feedback_page(student, name, notebook, marks[name]))
            if result.timestamp:  # `nbgrader release_feedback` finds the submission by it
                shutil.copyfile(
                    self._course.path("submitted", self._assignment, student) / TIMESTAMP, folder / TIMESTAMP
                )
            result.published = digest(marks)
            self.store(result)
        return marks


def digest(data: object) -> str:
    return hashlib.sha256(ascii(data).encode()).hexdigest()
