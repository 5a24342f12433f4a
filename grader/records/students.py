"""The gradebook's list of students."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from nbgrader import api

from grader.records.gradebook import STUDENTS


@dataclass(frozen=True)
class Details:
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    lms_user_id: str = ""

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()


def read_students(gradebook: api.Gradebook) -> dict[str, Details]:
    with gradebook.engine.connect() as connection:
        rows = connection.execute(STUDENTS.select().order_by(STUDENTS.c.id)).mappings()
        return {row["id"]: Details(**{name: row[name] or "" for name in asdict(Details())}) for row in rows}


def save_students(gradebook: api.Gradebook, students: Mapping[str, Details]) -> None:
    """Add the students who are new. A detail that is empty here keeps what the gradebook has."""
    known = read_students(gradebook)
    with gradebook.engine.begin() as connection:
        for student, details in students.items():
            values = {name: value for name, value in asdict(details).items() if value}
            if student not in known:
                connection.execute(STUDENTS.insert(), {"id": student, **values})
            elif values:
                connection.execute(STUDENTS.update().where(STUDENTS.c.id == student).values(values))
