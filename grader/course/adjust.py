"""An instructor's changes to an assignment: its points, its due date and students' extensions."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import api

from grader.course.folder import Course
from grader.errors import RlbookError
from grader.files import write_json
from grader.notebook.assemble import points_label
from grader.records.extensions import grant_extension

_STATED_POINTS = re.compile(r"^\*([\d.]+ points?|No points)", re.MULTILINE)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def set_points(notebooks: Mapping[str, NotebookNode], points: Mapping[str, str]) -> dict[tuple[str, str], float]:
    """`points` goes by the id of an exercise or of any cell with points. Returns each change as a ratio."""
    graded = {
        cell.metadata.nbgrader.grade_id.removesuffix("-check"): (name, cell.metadata.nbgrader)
        for name, notebook in notebooks.items()
        for cell in notebook.cells
        if "points" in cell.metadata.get("nbgrader", {})
    }
    ratios = {}
    for exercise, value in points.items():
        if exercise not in graded:
            raise RlbookError(f"There is no exercise {exercise}. There are: {', '.join(graded)}.")
        if not re.fullmatch(r"\d+(\.\d+)?", value):
            raise RlbookError(f"Give points as in {exercise}=2.5, not as {exercise}={value}.")
        name, marks = graded[exercise]
        if marks.points and marks.points != float(value):
            ratios[name, marks.grade_id] = float(value) / marks.points
        marks.points = float(value) if "." in value else int(value)
        for cell in (cell for cell in notebooks[name].cells if cell.get("id") == f"{exercise}-task"):
            cell.source = _STATED_POINTS.sub(f"*{points_label(marks.points)}", cell.source, count=1)
    return ratios


def scale_manual_marks(course: Course, assignment: str, ratios: Mapping[tuple[str, str], float], backup: Path) -> int:
    """Two marks out of two must not become two out of none. Returns how many were changed."""
    with course.gradebook() as gradebook:
        marked = gradebook.db.query(api.Grade).filter(api.Grade.manual_score.is_not(None)) if ratios else []
        grades = [g for g in marked if g.assignment.name == assignment and (g.notebook.name, g.name) in ratios]
        if grades:
            write_json(backup, [[g.student.id, g.notebook.name, g.name, g.manual_score] for g in grades])
        for grade in grades:
            grade.manual_score = round(grade.manual_score * ratios[grade.notebook.name, grade.name], 4)
        gradebook.db.commit()
    return len(grades)


def give_written_points(notebook: NotebookNode, with_points: NotebookNode) -> None:
    """Take the written answers' cells from another layout of the chapter, and leave all else as it is."""
    answers = {c.id: c for c in with_points.cells if c.cell_type == "markdown" and "nbgrader" in c.metadata}
    notebook.cells = [c if "nbgrader" in c.metadata else answers.get(c.get("id"), c) for c in notebook.cells]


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
