"""What `collect` has learned about each student's submission, for `export` and `report`."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from grader.files import write_json

FORMAT = 1


@dataclass
class Receipt:
    """`lms` is empty for a plain folder. `seen` holds the fingerprints of all the attempts, the current one last."""

    lms: str
    key: str
    name: str
    prefix: str = ""
    late: bool = False
    time: str = ""  # in UTC
    order: int = 0
    login: str = ""  # their id on the roster, which may have come after they got their id in the course
    seen: list[str] = field(default_factory=list)


def read_register(private: Path, assignment: str) -> dict[str, Receipt]:
    path = _path(private, assignment)
    students = json.loads(path.read_bytes())["students"] if path.exists() else {}
    return {student: Receipt(**fields) for student, fields in students.items()}


def write_register(private: Path, assignment: str, receipts: dict[str, Receipt]) -> None:
    write_json(_path(private, assignment), {"format": FORMAT, "students": receipts})


def all_registers(private: Path) -> list[dict[str, Receipt]]:
    return [read_register(private, path.stem) for path in sorted(_path(private, "any").parent.glob("*.json"))]


def _path(private: Path, assignment: str) -> Path:
    return private / "collected" / f"{assignment}.json"
