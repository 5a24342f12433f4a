"""Write scores into nbgrader's gradebook, and read back what people have added.

It goes through nbgrader's tables and not its objects, each of which works out a dozen totals when it is loaded.
"""

import contextlib
import os
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sql
from nbgrader import api
from nbgrader.plugins import LateSubmissionPlugin

from grader.errors import RlbookError
from grader.scoring.results import Item, Result

STUDENTS, SUBMISSIONS, NOTEBOOKS, GRADES, COMMENTS = (
    model.__table__ for model in (api.Student, api.SubmittedAssignment, api.SubmittedNotebook, api.Grade, api.Comment)
)


@dataclass(frozen=True)
class Marks:
    """One notebook of one student, as the gradebook has it. `scores` lacks the cells that await a person."""

    scores: dict[str, float]
    by_hand: list[str]  # cells whose score a person set
    comments: dict[str, str]
    to_mark: int
    penalty: float

    @property
    def total(self) -> float:
        return sum(self.scores.values()) - self.penalty


@dataclass
class Total:
    """One student's whole assignment. `cells` goes by notebook and cell."""

    seconds_late: float
    cells: dict[tuple[str, str], float] = field(default_factory=dict)
    penalties: dict[str, float] = field(default_factory=dict)
    to_mark: int = 0

    @property
    def score(self) -> float:
        return max(sum(self.cells.values()) - sum(self.penalties.values()), 0.0)


@contextlib.contextmanager
def open_gradebook(url: str, course_id: str) -> Iterator[api.Gradebook]:
    # A new gradebook runs `alembic`, which is on the PATH only if this environment was activated.
    scripts = sysconfig.get_path("scripts")
    if scripts not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])
    try:
        with api.Gradebook(url, course_id) as gradebook:
            yield gradebook
    except sql.exc.DatabaseError as error:
        cause = str(error.orig)
        cure = "Close the program that is using it" if "locked" in cause else "Put that right"
        raise RlbookError(
            f"The gradebook cannot be used: {cause}. No grade was lost. {cure}, and run this again."
        ) from error


class Ledger:
    """The gradebook's pages for one assignment."""

    def __init__(self, gradebook: api.Gradebook, assignment: str, late_policy: LateSubmissionPlugin) -> None:
        try:
            found = gradebook.find_assignment(assignment)
        except api.MissingEntry:
            raise RlbookError(f"The gradebook does not know {assignment}. Run `rlbook update {assignment}`.") from None
        self._engine, self._late_policy = gradebook.engine, late_policy
        self._id, self._due = found.id, found.duedate
        self._notebooks = {notebook.name: notebook.id for notebook in found.notebooks}
        self._graded = {
            n.name: {cell.name: cell.id for cell in (*n.grade_cells, *n.task_cells)} for n in found.notebooks
        }
        self._commented = {n.name: {c.name: c.id for c in (*n.solution_cells, *n.task_cells)} for n in found.notebooks}
        self.points = {
            n.name: {cell.name: cell.max_score for cell in (*n.grade_cells, *n.task_cells)} for n in found.notebooks
        }
        self.locked_text = {n.name: {cell.name: cell.source for cell in n.source_cells} for n in found.notebooks}
        self.possible: float = sum(sum(points.values()) for points in self.points.values())
        gradebook.db.rollback()  # ends the read, which would otherwise hold a lock

    def record(self, result: Result, extension: timedelta | None, *, resubmitted: bool) -> dict[str, Marks]:
        """Bring the student's rows into line with `result`, all or nothing. What a person entered is never changed."""
        timestamp = datetime.fromisoformat(result.timestamp) if result.timestamp else None
        with self._engine.begin() as connection:
            _row(connection, STUDENTS, id=result.student)
            submission = _row(connection, SUBMISSIONS, assignment_id=self._id, student_id=result.student)
            extension = extension if submission["extension"] is None else submission["extension"]
            _update(connection, SUBMISSIONS, submission, timestamp=timestamp, extension=extension)
            late = self._seconds_late(datetime.fromisoformat(result.handed_at) if result.handed_at else None, extension)
            marks = {}
            for name, graded in result.notebooks.items():
                notebook = _row(
                    connection, NOTEBOOKS, notebook_id=self._notebooks[name], assignment_id=submission["id"]
                )
                items = {item.name: item for item in graded.items}
                grades = self._grades(connection, name, notebook["id"], items, resubmitted)
                comments = self._comments(connection, name, notebook["id"], items)
                scores = {cell: score for cell, row in grades.items() if (score := _score(row)) is not None}
                penalty = self._penalty(result.student, sum(scores.values()), late)
                _update(connection, NOTEBOOKS, notebook, late_submission_penalty=penalty)
                by_hand = [
                    cell for cell, row in grades.items() if row["manual_score"] is not None or row["extra_credit"]
                ]
                to_mark = sum(row["needs_manual_grade"] for row in grades.values())
                marks[name] = Marks(scores, by_hand, comments, to_mark, penalty or 0.0)
        return marks

    def fits(self, result: Result) -> bool:
        """Whether `result` is for the cells and points that the assignment has now."""
        notebooks = result.notebooks.items()
        return self.points == {
            n: {i.name: i.points for i in found.items if i.points is not None} for n, found in notebooks
        }

    def totals(self) -> dict[str, Total]:
        """Every graded student's score, with the late penalty that `rlbook grade` or nbgrader last recorded."""
        names = {cell_id: (name, cell) for name, cells in self._graded.items() for cell, cell_id in cells.items()}
        columns = SUBMISSIONS.c["student_id", "timestamp", "extension"]
        query = sql.select(*columns, NOTEBOOKS.c.late_submission_penalty, GRADES)
        query = query.select_from(SUBMISSIONS.join(NOTEBOOKS).join(GRADES)).where(
            SUBMISSIONS.c.assignment_id == self._id
        )
        totals: dict[str, Total] = {}
        with self._engine.connect() as connection:
            for row in connection.execute(query).mappings():
                late = self._seconds_late(row["timestamp"], row["extension"])
                total = totals.setdefault(row["student_id"], Total(late))
                total.penalties[row["notebook_id"]] = row["late_submission_penalty"] or 0.0
                total.to_mark += row["needs_manual_grade"]
                if (score := _score(row)) is not None:
                    total.cells[names[row["cell_id"]]] = score
        return totals

    def _seconds_late(self, time: datetime | None, extension: timedelta | None) -> float:
        return (time - self._due - (extension or timedelta())).total_seconds() if time and self._due else 0.0

    def _grades(
        self, connection: sql.Connection, name: str, notebook_id: str, items: dict[str, Item], resubmitted: bool
    ) -> dict[str, dict[str, Any]]:
        def fresh(cell: str) -> dict[str, Any]:
            return {"auto_score": items[cell].earned, "needs_manual_grade": items[cell].earned is None}

        rows = _cell_rows(connection, GRADES, notebook_id, self._graded[name], fresh)
        for cell, row in rows.items():
            wanted = fresh(cell)
            if row["manual_score"] is not None:
                # The mark stays, but it was given for other work if the student has handed in again.
                wanted["needs_manual_grade"] = resubmitted or row["needs_manual_grade"]
            _update(connection, GRADES, row, **wanted)
        return rows

    def _comments(
        self, connection: sql.Connection, name: str, notebook_id: str, items: dict[str, Item]
    ) -> dict[str, str]:
        def fresh(cell: str) -> dict[str, Any]:
            return {"auto_comment": "No response." if cell in items and not items[cell].attempted else None}

        rows = _cell_rows(connection, COMMENTS, notebook_id, self._commented[name], fresh)
        for cell, row in rows.items():
            _update(connection, COMMENTS, row, **fresh(cell))
        return {cell: row["manual_comment"] for cell, row in rows.items() if row["manual_comment"]}

    def _penalty(self, student: str, score: float, seconds_late: float) -> float | None:
        penalty = self._late_policy.late_submission_penalty(student, score, seconds_late) if seconds_late > 0 else None
        return None if penalty is None else min(max(float(penalty), 0.0), score)


def _score(grade: Mapping[Any, Any]) -> float | None:
    score = grade["auto_score"] if grade["manual_score"] is None else grade["manual_score"]
    return None if score is None else float(score + (grade["extra_credit"] or 0))


def _row(connection: sql.Connection, table: sql.Table, **identity: str) -> dict[str, Any]:
    """The row with these values, which is added if there is none."""
    if row := connection.execute(table.select().filter_by(**identity)).mappings().first():
        return dict(row)
    values = {"id": api.new_uuid(), **identity}
    connection.execute(table.insert(), values)
    return dict.fromkeys(table.c.keys()) | values


def _cell_rows(
    connection: sql.Connection, table: sql.Table, notebook_id: str, cells: dict[str, str], fresh: Any
) -> dict[str, dict[str, Any]]:
    # Naming the cells lets the query use nbgrader's index. Without them it would read every student's rows.
    query = table.select().where(table.c.cell_id.in_(cells.values()), table.c.notebook_id == notebook_id)
    rows = {row["cell_id"]: dict(row) for row in connection.execute(query).mappings()}
    new = [
        {"id": api.new_uuid(), "cell_id": cell_id, "notebook_id": notebook_id, **fresh(name)}
        for name, cell_id in cells.items()
        if cell_id not in rows
    ]
    if new:
        connection.execute(table.insert(), new)
        rows |= {row["cell_id"]: dict.fromkeys(table.c.keys()) | row for row in new}
    return {name: rows[cell_id] for name, cell_id in cells.items()}


def _update(connection: sql.Connection, table: sql.Table, row: dict[str, Any], **values: Any) -> None:
    if changes := {column: value for column, value in values.items() if row[column] != value}:
        connection.execute(table.update().where(table.c.id == row["id"]).values(changes))
        row.update(changes)
