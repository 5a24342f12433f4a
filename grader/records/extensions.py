"""Extensions. nbgrader keeps one with the submission, so one that is granted earlier waits in a file until then."""

import json
from datetime import timedelta
from pathlib import Path

from nbgrader import api

from grader.errors import RlbookError
from grader.files import write_json


def grant_extension(gradebook: api.Gradebook, private: Path, assignment: str, student: str, length: timedelta) -> None:
    if gradebook.find_assignment(assignment).duedate is None:
        raise RlbookError(f"{assignment} has no due date to extend. Set one with --due.")
    try:
        gradebook.find_student(student)
    except api.MissingEntry:
        raise RlbookError(
            f"The gradebook has no student {student}. `nbgrader db student list` shows their ids."
        ) from None
    try:
        gradebook.find_submission(assignment, student).extension = length
        gradebook.db.commit()
    except api.MissingEntry:
        waiting = waiting_extensions(private, assignment) | {student: length}
        write_json(_path(private, assignment), {name: time.total_seconds() for name, time in waiting.items()})


def waiting_extensions(private: Path, assignment: str) -> dict[str, timedelta]:
    path = _path(private, assignment)
    seconds = json.loads(path.read_bytes()) if path.exists() else {}
    return {student: timedelta(seconds=value) for student, value in seconds.items()}


def _path(private: Path, assignment: str) -> Path:
    return private / "extensions" / f"{assignment}.json"
