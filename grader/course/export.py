"""`rlbook export`: the scores as a file that an LMS takes, and the feedback as a zip."""

import io
import math
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from grader.course.folder import Course
from grader.course.standing import Standing, standings
from grader.errors import RlbookError
from grader.files import write_bytes
from grader.lms import formats
from grader.lms.people import read_directory
from grader.lms.table import new_csv, number

Class = dict[str, tuple[float, list[Standing]]]


@dataclass(frozen=True)
class Request:
    """`into` is a gradebook that the instructor downloaded. With `scale`, scores are stretched to its maximum."""

    to: str
    into: Path | None = None
    column: str | None = None
    scale: bool = False
    out: Path | None = None


@dataclass
class Exported:
    files: list[Path] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def export(course: Course, assignment: str | None, request: Request) -> Exported:
    """Without an `assignment`, all that have grades."""
    with course.gradebook() as gradebook:
        names = [assignment] if assignment else [found.name for found in gradebook.assignments]
    marks = {name: standings(course, name) for name in names}
    marks = {name: marked for name, marked in marks.items() if any(standing.total for standing in marked[1])}
    if not marks:
        raise RlbookError("There are no grades to export. Run `rlbook grade` first.")
    if len(marks) > 1 and (request.to == "moodle" or request.column):
        raise RlbookError(f"This export takes one assignment at a time. Name one of: {', '.join(marks)}.")
    if request.into and request.to == "csv":
        raise RlbookError(f"Say which system {request.into} is from, with --to {' or '.join(formats.SYSTEMS)}.")
    label = next(iter(marks)) if len(marks) == 1 else "grades"
    out = (
        request.out
        or course.root / "exports" / f"{label}-{request.to}{request.into.suffix if request.into else '.csv'}"
    )
    result = Exported([out])
    if request.into and out.resolve() == request.into.resolve():
        raise RlbookError(f"The export would overwrite {request.into}. Choose another --out.")
    if request.into:
        write_bytes(out, _filled(marks, request, request.into, result))
    else:
        write_bytes(out, _plain(marks) if request.to == "csv" else _fresh(marks, request.to, result))
    for name, (_, everyone) in marks.items():
        result.notes += [f"{name}: {standing.student} {doubt}." for standing in everyone for doubt in standing.doubts]
        result.files.append(out.with_name(f"{name}-feedback.zip"))
        write_bytes(result.files[-1], _feedback(course, name, everyone))
    return result


def _scores(marks: Class) -> list[tuple[Standing, formats.Cells]]:
    by_student: dict[str, tuple[Standing, formats.Cells]] = {}
    for column, (_, everyone) in enumerate(marks.values()):
        for standing in everyone:
            scores = by_student.setdefault(standing.student, (standing, [None] * len(marks)))[1]
            scores[column] = standing.total.score if standing.total else None
    return list(by_student.values())


def _plain(marks: Class) -> bytes:
    late = {(name, standing.student) for name, (_, everyone) in marks.items() for standing in everyone if standing.late}
    rows: list[formats.Cells] = [["student", "first name", "last name", "email", "lms user id"]]
    rows[0] += [f"{name} (of {number(possible)})" for name, (possible, _) in marks.items()] + ["late"]
    for standing, scores in _scores(marks):
        details, lateness = standing.details, " ".join(name for name in marks if (name, standing.student) in late)
        rows.append(
            [
                standing.student,
                details.first_name,
                details.last_name,
                details.email,
                details.lms_user_id,
                *scores,
                lateness,
            ]
        )
    return new_csv(rows)


def _fresh(marks: Class, lms: str, result: Exported) -> bytes:
    rows = []
    for standing, scores in _scores(marks):
        if who := formats.identity(lms, standing.person):
            rows.append((who, scores))
        elif any(score is not None for score in scores):
            result.unmatched.append(_unmatched(standing, scores))
    if not rows:
        raise RlbookError(
            f"The course does not know the ids that {lms.title()} needs. Pass its gradebook with --gradebook."
        )
    return new_csv(formats.new_file(lms, {name: possible for name, (possible, _) in marks.items()}, rows))


def _filled(marks: Class, request: Request, path: Path, result: Exported) -> bytes:
    directory = read_directory(path)
    table = directory.table
    columns = {name: formats.find_column(request.to, table, name, request.column) for name in marks}
    if not any(columns.values()):
        raise formats.no_column(request.to, table, request.column or " or ".join(marks))
    for name, column in columns.items():
        if column is None:
            result.notes.append(f"{name} was left out: no column of {path.name} has its name.")
            continue
        possible, everyone = marks[name]
        factor = 1.0
        if column.points is not None and not math.isclose(column.points, possible):
            if not request.scale or not possible:
                raise RlbookError(
                    f"{column.title} is out of {number(column.points)} in {path.name}, and {name} is out of "
                    f"{number(possible)}. Change it in {request.to.title()}, or pass --scale."
                )
            factor = column.points / possible
        graded = [(standing, standing.total.score) for standing in everyone if standing.total]
        for (standing, score), row in zip(graded, directory.match([standing.person for standing, _ in graded])):
            if row:
                table.set(row, column.index, table.number(round(score * factor, 2)))
            else:
                result.unmatched.append(_unmatched(standing, [round(score * factor, 2)]))
    return table.to_bytes()


def _unmatched(standing: Standing, scores: formats.Cells) -> str:
    shown = ", ".join(number(score) for score in scores if isinstance(score, int | float))
    return f"{standing.student}{f' ({standing.person.name})' if standing.person.name else ''}: {shown}"


def _feedback(course: Course, assignment: str, everyone: list[Standing]) -> bytes:
    """Each page is named as the LMS named that student's files, which is how it sorts an upload."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for standing in everyone:
            receipt = standing.receipt
            prefix = receipt.prefix if receipt and receipt.lms and receipt.prefix else f"{standing.student}/"
            for page in sorted(course.path("feedback", assignment, standing.student).glob("*.html")):
                archive.write(page, f"{prefix}{page.stem}-feedback.html")
    return buffer.getvalue()
