"""The gradebook files of the four systems: how to write a new one, and where a downloaded one takes a score."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from grader.errors import RlbookError
from grader.lms.people import Person, is_worksheet, split_name
from grader.lms.table import Table, number, squash

SYSTEMS = ("canvas", "moodle", "blackboard", "brightspace")
_GRADE_COLUMN = {
    "canvas": r"(?P<title>.+) \(\d+\)",
    "blackboard": r"(?P<title>.+?) *\[[^:\]]*: *[^\d\]]*(?P<points>[\d.,]+)[^\]]*\] *\|\d+",
    "brightspace": r"(?P<title>.+) Points Grade(?: *<.*?MaxPoints:(?P<points>[\d.,]+).*>)?",
}
_MOODLE_GRADE = ("grade", "bewertung", "note", "calificación", "cijfer", "valutazione", "nota", "avaliação", "betyg")

Cells = list[str | float | None]


@dataclass(frozen=True)
class Column:
    index: int
    title: str
    points: float | None


def find_column(lms: str, table: Table, assignment: str, asked: str | None) -> Column | None:
    """The column whose title is `asked`, or else holds the assignment's name. Raises an error if several do."""
    if lms == "moodle":
        return _moodle_column(table, asked)
    columns = grade_columns(lms, table)
    wanted = squash(asked or assignment)
    exact = [column for column in columns if wanted in (squash(column.title), squash(table.header[column.index]))]
    fitting = exact or [
        column for column in columns if re.search(rf"(?<!\d){re.escape(wanted)}(?!\d)", squash(column.title))
    ]
    if len(fitting) > 1:
        raise RlbookError(f"Several columns fit {asked or assignment}: {_titles(fitting)}. Choose one with --column.")
    return fitting[0] if fitting else None


def no_column(lms: str, table: Table, wanted: str) -> RlbookError:
    titles = ", ".join(table.header.cells) if lms == "moodle" else _titles(grade_columns(lms, table))
    if not titles:
        return RlbookError(f"{table.path} has no grade column as {lms.title()} writes them. Is it from another system?")
    return RlbookError(f"No column of {table.path} is called {wanted}. Choose one with --column: {titles}.")


def grade_columns(lms: str, table: Table) -> list[Column]:
    possible = next((row for row in table.rows[:3] if "pointspossible" in map(squash, row.cells)), None)
    columns = []
    for index, heading in enumerate(table.header.cells):
        if match := re.fullmatch(_GRADE_COLUMN[lms], heading.strip(), re.IGNORECASE):
            points = match.groupdict().get("points") or (possible[index] if possible else "")
            columns.append(Column(index, match["title"], _points(points)))
    return columns


def _moodle_column(table: Table, asked: str | None) -> Column | None:
    index = table.column(*([asked] if asked else _MOODLE_GRADE))
    if index is None or not table.rows or not is_worksheet(table.rows[0].cells):
        return None
    return Column(index, table.header[index], _points(table.rows[0][index + 1]))  # "Maximum Grade" follows "Grade"


def _points(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None


def _titles(columns: Sequence[Column]) -> str:
    return ", ".join(column.title for column in columns)


def identity(lms: str, person: Person) -> Cells | None:
    """The cells by which a new file names a student, or None if the system could not tell who is meant."""
    own = person.lms == lms and person.key.isdigit()
    login = person.key if person.lms == "blackboard" else next(iter(person.ids), "")
    if lms == "canvas" and (own or login):
        first, last = split_name(person.name)
        return [", ".join(filter(None, (last, first))), person.key if own else "", "" if own else login, ""]
    if lms == "moodle" and own:
        return [f"Participant {person.key}", person.name]
    return [login] if login and lms in ("blackboard", "brightspace") else None


def new_file(lms: str, points: Mapping[str, float], rows: Sequence[tuple[Cells, Cells]]) -> list[Cells]:
    """`points` has each assignment's maximum, and each row a student's identity and scores."""
    if lms == "canvas":
        top: list[Cells] = [
            ["Student", "ID", "SIS Login ID", "Section", *points],
            ["Points Possible", "", "", "", *points.values()],
        ]
        return top + [who + scores for who, scores in rows]
    if lms == "moodle":
        top = [["Identifier", "Full name", "Grade", "Maximum Grade", "Last modified (grade)"]]
        return top + [[*who, *scores, *points.values(), "-"] for who, scores in rows]
    if lms == "blackboard":
        return [["Username", *points], *(who + scores for who, scores in rows)]
    headings = [f"{name} Points Grade <Numeric MaxPoints:{number(most)}>" for name, most in points.items()]
    return [["Username", *headings, "End-of-Line Indicator"], *([*who, *scores, "#"] for who, scores in rows)]
