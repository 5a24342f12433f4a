"""An instructor's changes to an assignment: its points, its due date and students' extensions."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo

from nbformat import NotebookNode

from grader.course.folder import Course
from grader.errors import RlbookError
from grader.notebook.assemble import points_label
from grader.records.extensions import grant_extension

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def set_points(notebooks: list[NotebookNode], points: Mapping[str, str]) -> None:
    """`points` goes by the id of an exercise or of any cell that carries points."""
    cells = [cell for notebook in notebooks for cell in notebook.cells]
    marks = [cell.metadata.nbgrader for cell in cells if "points" in cell.metadata.get("nbgrader", {})]
    by_name = {mark.grade_id.removesuffix("-check"): mark for mark in marks}
    for name, value in points.items():
        if name not in by_name:
            raise RlbookError(f"There is no exercise {name}. There are: {', '.join(by_name)}.")
        if not re.fullmatch(r"\d+(\.\d+)?", value):
            raise RlbookError(f"Give points as in {name}=2.5, not as {name}={value}.")
        by_name[name].points = float(value) if "." in value else int(value)
        for cell in cells:
            if cell.get("id") == f"{name}-task":
                cell.source = re.sub(
                    r"^\*([\d.]+ points?|No points)",
                    f"*{points_label(float(value))}",
                    cell.source,
                    count=1,
                    flags=re.MULTILINE,
                )


def set_due_date(course: Course, assignment: str, text: str, zone: tzinfo | None) -> datetime:
    """Returns the date in UTC, which is how nbgrader keeps it."""
    if not re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d", text):
        raise RlbookError(f'Write the due date with its time, as in "2027-03-01 17:00", not as "{text}".')
    try:
        due = datetime.fromisoformat(text)
    except ValueError as error:
        raise RlbookError(f"{text} is not a date and time: {error}.") from error
    due = (due if due.tzinfo else due.replace(tzinfo=zone)).astimezone(UTC)
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(assignment, duedate=due.replace(tzinfo=None))
    return due


def extend(course: Course, assignment: str, student: str, length: str) -> None:
    if not (match := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) *([mhdw])", length)):
        raise RlbookError(f"Give an extension as in {student}=36h or {student}=2d, not as {student}={length}.")
    with course.gradebook() as gradebook:
        grant_extension(
            gradebook, course.private, assignment, student, timedelta(**{_UNITS[match[2]]: float(match[1])})
        )
