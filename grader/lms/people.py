"""Say which row of a roster or a gradebook is which student. A doubtful match is no match."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from grader.errors import RlbookError
from grader.lms.table import Row, Table, read_table, squash

# In the order in which they are preferred as a student's id in the course.
IDS = (
    "username",
    "user name",
    "login",
    "netid",
    "sis login id",
    "student id",
    "student number",
    "orgdefinedid",
    "sis user id",
    "id number",
    "id",
)
EMAILS = ("email", "email address", "mail")
FIRST, LAST = ("first name", "given name", "forename"), ("last name", "family name", "surname")
NAMES = ("full name", "name", "student name", "student")
# Where each system's own number for a student stands.
KEYS = {
    "canvas": ("lms user id", "canvas id", "id"),
    "blackboard": ("username",),
    "brightspace": ("lms user id", "user id"),
}


@dataclass(frozen=True)
class Person:
    """What is known of a student. `key` is what the system `lms` calls them, and `ids` are their other ids."""

    lms: str = ""
    key: str = ""
    name: str = ""
    ids: tuple[str, ...] = ()


class Directory:
    """The students in a table."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._ids = [column for name in (*IDS, *EMAILS) if (column := table.column(name)) is not None]
        self._first, self._last, self._name = table.column(*FIRST), table.column(*LAST), table.column(*NAMES)
        self._email = table.column(*EMAILS)
        self._worksheet = is_worksheet(table.rows[0].cells if table.rows else [])
        if self._worksheet and self._name is None:  # its headings are in the site's language, but its order is fixed
            self._name = 1
            self._email = next((n for n, cell in enumerate(table.rows[0].cells) if "@" in cell), None)
            self._ids = [] if self._email is None else [self._email]
        # Canvas puts a row of points, with no id, under the header.
        self.rows = [
            row
            for row in table.rows
            if self._worksheet or any(row[column] for column in self._ids) or (not self._ids and self.name(row))
        ]
        for row in self.rows:
            for column in self._ids:
                if re.fullmatch(r"\d([.,]\d+)?E\+\d+", row[column], re.IGNORECASE):
                    cause = f"a spreadsheet has rounded the id {row[column]}"
                    raise RlbookError(f"{table.path}:{row.line}: {cause}. Download the file again.")

    def match(self, people: Sequence[Person]) -> list[Row | None]:
        """Each person's row, if exactly one row fits them and it fits nobody else."""
        indexes: dict[str, _Index] = {}
        by_name = _Index(self.rows, lambda row: _name_forms(self.name(row)))
        by_id = _Index(self.rows, lambda row: [row[column] for column in self._ids] + [self.email(row).split("@")[0]])
        namesakes = Counter(_folded(person.name) for person in people)
        found = []
        for person in people:
            keys = self._keys(person.lms) if person.key else None
            if keys:  # the system's own number settles it, one way or the other
                index = indexes.get(person.lms) or indexes.setdefault(person.lms, _Index(self.rows, keys))
                rows = index.find([person.key])
            else:
                rows = by_id.find([*person.ids, *([person.key] if person.lms in ("", "blackboard") else [])])
                # A name is used only where it is all there is: someone with another id may share it.
                real_ids = [known for known in person.ids if _folded(known) != _folded(person.name)]
                if not rows and not real_ids and person.name and namesakes[_folded(person.name)] == 1:
                    rows = by_name.find([_folded(person.name)])
            found.append(rows[0] if len(rows) == 1 else None)
        claims = Counter(id(row) for row in found)
        return [row if claims[id(row)] == 1 else None for row in found]

    def student_id(self, row: Row) -> str:
        return next((row[column].lstrip("#") for column in self._ids if row[column].lstrip("#")), self.name(row))

    def name(self, row: Row) -> str:
        return " ".join(filter(None, self.first_and_last(row)))

    def first_and_last(self, row: Row) -> tuple[str, str]:
        if self._first is not None or self._last is not None:
            return row[self._first], row[self._last]
        return split_name(row[self._name])

    def email(self, row: Row) -> str:
        return row[self._email]

    def _keys(self, lms: str) -> Callable[[Row], list[str]] | None:
        if lms == "moodle" and self._worksheet:
            return lambda row: re.findall(r"\d+$", row[0])
        names = KEYS.get(lms, ())
        if lms == "canvas" and self.table.column("section") is None:
            names = names[:-1]  # outside Canvas's own gradebook, "id" is the school's
        column = self.table.column(*names)
        return None if column is None else lambda row: [row[column]]


class _Index:
    def __init__(self, rows: Iterable[Row], values: Callable[[Row], Iterable[str]]) -> None:
        self._exact: dict[str, dict[int, Row]] = defaultdict(dict)
        self._loose: dict[str, dict[int, Row]] = defaultdict(dict)
        for row in rows:
            for value in filter(None, map(_tidy, values(row))):
                self._exact[value][row.line] = self._loose[_unpadded(value)][row.line] = row

    def find(self, values: Iterable[str]) -> list[Row]:
        """A spreadsheet drops the zeros in front of an id, so they count only where they tell two rows apart."""
        wanted = list(filter(None, map(_tidy, values)))
        exact = {line: row for value in wanted for line, row in self._exact.get(value, {}).items()}
        loose = {line: row for value in wanted for line, row in self._loose.get(_unpadded(value), {}).items()}
        return list((exact or loose).values())


def read_directory(path: Path) -> Directory:
    known = set(map(squash, (*IDS, *EMAILS, *LAST, *NAMES)))

    def is_header(cells: Sequence[str], below: Sequence[str]) -> bool:
        wide_enough = len([cell for cell in cells if cell.strip()]) > 1 or not any(below[1:])
        return wide_enough and (bool(known.intersection(map(squash, cells))) or is_worksheet(below))

    return Directory(read_table(path, is_header, "a column such as username, id, email or name"))


def is_worksheet(first_row: Sequence[str]) -> bool:
    """Moodle's grading worksheet has rows that begin "Participant 123", in some language."""
    return (
        len(first_row) >= 3
        and re.fullmatch(r"\s*[^\W\d][^\d]{3,}\d+\s*", first_row[0]) is not None
        and any(re.fullmatch(r"\s*(-|\d+[.,]\d\d)\s*", cell) for cell in first_row)
    )


def split_name(name: str) -> tuple[str, str]:
    if "," in name:
        last, first = name.split(",", 1)
        return first.strip(), last.strip()
    first, _, last = name.strip().rpartition(" ")
    return first, last


def _name_forms(name: str) -> list[str]:
    """Canvas's file names run the family name and the given name together. Any word may begin the family name."""
    words = name.split()
    return [_folded(" ".join(words[cut:] + words[:cut])) for cut in range(len(words))]


def _folded(name: str) -> str:
    return squash(unicodedata.normalize("NFC", name))


def _tidy(value: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", value).strip().lstrip("#'").casefold())


def _unpadded(value: str) -> str:
    return value.lstrip("0") if value.isdigit() else value
